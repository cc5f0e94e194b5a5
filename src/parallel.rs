//! Errors from work on all cores.

use rayon::prelude::*;

use crate::error::Result;

pub(crate) trait TryCollect<T: Send>: ParallelIterator<Item = Result<T>> {
    /// Fails with the first item's error. rayon's own `collect` gives whichever a thread met first,
    /// so the same input could be given different errors.
    fn try_collect_in_order(self) -> Result<Vec<T>> {
        self.collect::<Vec<_>>().into_iter().collect()
    }
}

impl<T: Send, I: ParallelIterator<Item = Result<T>>> TryCollect<T> for I {}
