//! What the lock needs to know of today's protos, beyond the tables' columns.

use std::sync::Arc;

use super::{Member, Protection, StoredType};

pub(crate) trait Protos: Sync {
    /// `None` if no table reaches the type.
    fn members(&self, ty: &StoredType) -> Option<Vec<Member>>;

    /// Calls `visit` with the message, name and number of every field that a table reaches.
    fn for_each_field(&self, visit: &mut dyn FnMut(&Arc<str>, &str, i32));

    /// Whether any file has a message of this name, whether or not a table reaches it.
    fn declares(&self, message: &str) -> bool;

    /// The fields that are protected in every table, by their options or by `[fields]`.
    fn protections(&self) -> Vec<Protection>;
}
