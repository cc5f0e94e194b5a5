//! All that a project's tables have ever held, and the rules that need that history.
//!
//! The lock is a set of facts, and a fact that was committed never leaves it. A change goes through
//! three steps, which `review.rs` takes in order:
//!
//! 1. `identify` says which of today's fields is which of the lock's.
//! 2. `judge` compares each field with the facts about it.
//! 3. `record` adds today's facts to the old ones.
//!
//! Nothing here reads a file, or asks where a fact came from. `docs/lock-files.md` gives the text.

mod accept;
mod case;
mod facts;
mod identify;
mod judge;
pub(crate) mod live;
pub(crate) mod merge;
pub(crate) mod old_formats;
mod places;
mod protected;
mod protos;
mod reach;
mod record;
mod renames;
mod request;
mod retirement;
mod review;
pub(crate) mod text;
pub(crate) mod trace;
mod types;

use std::sync::Arc;

use crate::evolve::{Evolution, Situation};
use crate::schema::Schema;
pub(crate) use accept::{Allow, Waivers};
pub(crate) use case::Case;
pub(crate) use facts::{
    Acceptance, Grounds, Later, Layout, Origin, SharedFacts, Status, TableFacts,
};
pub(crate) use judge::is_named_like;
pub(crate) use places::Places;
pub(crate) use protected::{FieldId, Protection, Reason, protections_in};
pub(crate) use protos::Protos;
pub(crate) use renames::{Rename, Renames};
pub use request::Accept;
pub(crate) use request::Requests;
pub(crate) use review::{Review, Scope};
pub(crate) use types::{
    Form, Member, StoredType, Types, holding_field, share_unchanged, stored_types,
};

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
    compare(old, new, &Arc::default())
}

/// Judges two schemas that have no lock between them, by what their own columns say.
pub(crate) fn compare(old: &Schema, new: &Schema, situation: &Arc<Situation>) -> Evolution {
    let mut evolution = judge::columns(old, new, &Status::InUse, situation);
    let (recorded, now) = (Types::new(), stored_types(&[new], &|_| None));
    let types = judge::TypeChanges::new(&recorded, &now, &[(old, new)]);
    evolution.changes.extend(types.findings(old, new, situation));
    evolution
}
