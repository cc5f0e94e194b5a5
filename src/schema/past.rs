//! What a lock remembers of a column, beyond its shape and its field.

use std::collections::BTreeSet;
use std::sync::Arc;

/// Whether a field still fills a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Filled,
    /// No field fills it any more, and no other field may.
    Retired,
    /// It is dropped, but is nested. BigQuery cannot remove it, so it stays in the files until the table is replaced.
    Emptied,
    /// It is retired, and has left the schema file and the exports too.
    Dropped,
}

/// The id of one risky change to a stored enum or message. A column lists the ids that it has been
/// judged against, so one that was retired at the time is judged when it comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Mark(pub u32);

/// The index of the only parent of a merge that has some fact. Facts from different parents have
/// never been checked against each other, so the merge must check them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Side(pub usize);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Past {
    /// The number and name of each other field that has filled the column.
    pub former_fields: BTreeSet<(i32, Arc<str>)>,
    /// Tags that the project no longer declares, and that its tables therefore still have.
    pub former_tags: Vec<String>,
    /// The marks of its enum, or of its whole message, that it has been judged against.
    pub seen_marks: Vec<Mark>,
    /// The tagged fields inside it, where a lock of version 1 lists those and not its message.
    pub exposed_fields: Vec<(i32, Arc<str>)>,
    pub side: Option<Side>,
}

pub(super) static NO_PAST: Past = Past {
    former_fields: BTreeSet::new(),
    former_tags: Vec::new(),
    seen_marks: Vec::new(),
    exposed_fields: Vec::new(),
    side: None,
};
