//! Two shapes to typed changes, the rule catalogue, and the wording of both.

mod accepting;
mod change;
mod differ;
mod dropped;
mod finding;
mod help;
mod kind;
pub(crate) mod meaning;
mod metadata;
mod moved_tags;
mod paste;
mod path;
mod remedy;
mod report;
mod report_text;
mod rules;
mod shared_remedy;
mod situation;
mod wording;

use crate::schema::Schema;
pub use change::Change;
pub(crate) use change::{Permission, Values};
pub(crate) use differ::Differ;
pub(crate) use dropped::{Dropped, DroppedField};
pub use kind::{ChangeKind, KeyChange};
pub(crate) use path::Path;
pub(crate) use remedy::{NewColumn, Pin, Remedy};
pub(crate) use report::Refusal;
pub use report::{Report, TableReport};
pub(crate) use rules::Target;
pub use rules::{Rule, Severity};
pub(crate) use situation::{ConfigTable, Descriptions, InlineValues, Reservation, Situation};
pub(crate) use {
    accepting::migrated_command, finding::Finding, paste::to_allow, report_text::diff,
};
pub(crate) use {kind::Effect, wording::headline};

/// What [`evolve`](crate::evolve()) found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evolution {
    /// Every difference, safe or not.
    pub changes: Vec<Change>,
    /// The old columns in their order, then the new ones. Use it only if the evolution is safe.
    pub merged: Schema,
}

impl Evolution {
    /// Whether no change is refused.
    pub fn is_safe(&self) -> bool {
        !self.changes.iter().any(Change::is_refused)
    }
}
