//! Work on all cores. rayon's iterators are used in one function that is not generic, since each
//! further use would be compiled again in every build script that depends on us.

use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::error::Result;

/// Starts the jobs in order, each when a thread is free.
fn run(jobs: usize, job: &(dyn Fn(usize) + Sync)) {
    if jobs > 1 { (0..jobs).par_bridge().for_each(job) } else { (0..jobs).for_each(job) }
}

pub(crate) fn map<'a, T: Sync, U: Send + Sync>(
    items: &'a [T],
    map: impl Fn(&'a T) -> U + Sync,
) -> Vec<U> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    run(items.len(), &|index| drop(results[index].set(map(&items[index]))));
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Fails with the first item's error, whichever thread met one first.
pub(crate) fn try_map<'a, T: Sync, U: Send + Sync>(
    items: &'a [T],
    try_map: impl Fn(&'a T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    map(items, try_map).into_iter().collect()
}

pub(crate) fn try_map_mut<T: Send, U: Send + Sync>(
    items: &mut [T],
    job: impl Fn(&mut T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    // Each item is locked once, by the one thread that gets it.
    let items: Vec<_> = items.iter_mut().map(Mutex::new).collect();
    try_map(&items, |item| job(&mut item.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// Freeing thousands of schemas on one core would be felt.
pub(crate) fn drop_all<T: Send>(items: Vec<T>) {
    let mut items: Vec<_> = items.into_iter().map(Some).collect();
    let _ = try_map_mut(&mut items, |item| Ok(item.take().map(drop)));
}
