//! From an old schema and a new one to the changes between them and a merged schema.

mod change;
mod differ;
mod dropped;
mod fields;
mod finding;
mod help;
mod kind;
mod meaning;
mod metadata;
mod paste;
mod path;
mod remedy;
mod report;
mod rules;
mod sharing;
mod twins;
mod union;
mod wording;

use crate::schema::Schema;
pub use change::Change;
pub(crate) use change::Permission;
pub(crate) use differ::Differ;
pub(crate) use dropped::Dropped;
pub(crate) use fields::Reservation;
pub use kind::ChangeKind;
pub(crate) use metadata::Descriptions;
pub(crate) use path::Path;
pub(crate) use remedy::{ConfigTable, Remedy, Situation};
pub(crate) use report::Refusal;
pub use report::{Report, TableReport};
pub(crate) use rules::Target;
pub use rules::{Rule, Severity};
pub(crate) use union::{Take, annotate, take_columns};
#[cfg(feature = "cli")]
pub(crate) use {
    fields::field_successors, finding::Finding, meaning::between as change_of_conversion,
    meaning::change as change_of_meaning, paste::to_allow, report::diff,
};
#[cfg(feature = "bigquery")]
pub(crate) use {kind::Effect, wording::headline};

/// What [`evolve`] found.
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

/// Judges the change from `old` to `new`.
///
/// Columns pair by name, ignoring case and order, at every depth. Adding a NULLABLE or REPEATED
/// column and relaxing a REQUIRED one are the only safe changes of shape. Where both schemas
/// were compiled from messages, each column must also keep its field and its meaning.
///
/// ```
/// use bqschemaupdater::{Rule, Schema, evolve};
///
/// let old = Schema::from_json(r#"[{"name": "id", "type": "INTEGER"}]"#)?;
/// let new = Schema::from_json(r#"[{"name": "id", "type": "STRING"}]"#)?;
/// let evolution = evolve(&old, &new);
/// assert!(!evolution.is_safe());
/// assert_eq!(evolution.changes[0].rule(), Rule::TypeChanged);
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
pub fn evolve(old: &Schema, new: &Schema) -> Evolution {
    Differ::offline(old, new, &std::sync::Arc::default())
}
