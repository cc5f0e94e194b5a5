//! What a lock holds: the facts of each table, and those that all tables share.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::protected::Protected;
use super::{Places, Protos, Reason, Types, protections_in, stored_types};
use crate::evolve::{Rule, Values};
use crate::schema::{Expiry, Partitioning, Schema};

/// The facts of one table, which may stand in several environments.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableFacts {
    pub places: Places,
    /// It is not known for a table that has a schema file and no lock.
    pub layout: Option<Layout>,
    /// The files began as a copy of a table that exists, so they are a baseline even before a commit.
    pub is_adopted: bool,
    pub status: Status,
    /// Every column that it has had, each with its field where that is known.
    pub columns: Arc<Schema>,
    /// The paths, in lower case, that were in `dropped` and of which no more is known.
    pub dropped_names: BTreeSet<String>,
    pub acceptances: BTreeSet<Acceptance>,
}

impl TableFacts {
    /// Whether the `UPDATE` that empties the nested column at this path is recorded as run.
    pub fn has_erased(&self, path: &str) -> bool {
        self.erased().any(|erased| erased == path)
    }

    pub fn erased(&self) -> impl Iterator<Item = &str> {
        let is_erasure = |one: &&Acceptance| {
            (one.rule, &one.grounds) == (Rule::ColumnDropped, &Grounds::Migrated)
        };
        self.acceptances.iter().filter(is_erasure).map(|one| one.column.as_str())
    }

    /// The key of the entry that has left it, if one has.
    pub fn left_by(&self) -> Option<&str> {
        match &self.status {
            Status::LeftBy(key) => Some(key),
            Status::InUse | Status::Uncommitted => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Layout {
    pub partitioning: Option<Partitioning>,
    pub expiry: Option<Expiry>,
}

/// Whether the project has been filling a table up to now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Status {
    #[default]
    InUse,
    /// The entry of this key has left it, so its fields may have changed unseen.
    LeftBy(String),
    /// `adopt` has seen the table, and no commit has it yet.
    Uncommitted,
}

/// The facts that stand once in a project.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedFacts {
    pub types: Types,
    pub protected: Protected,
    pub left_tables: Vec<TableFacts>,
}

impl SharedFacts {
    /// The facts of tables that have no past.
    pub fn of(tables: &[Arc<Schema>], protos: &dyn Protos) -> Self {
        let mut protections = protos.protections();
        protections.retain(|fact| fact.reason != Reason::Redacted);
        protections.extend(tables.iter().flat_map(|table| protections_in(table)));
        Self {
            types: stored_types(&Vec::from_iter(tables.iter().map(Arc::as_ref)), &|ty| {
                protos.members(ty)
            }),
            protected: protections.into_iter().map(|fact| (fact, Default::default())).collect(),
            left_tables: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.types.is_empty() && self.protected.is_empty() && self.left_tables.is_empty()
    }

    /// Forgets which types and protections are out of use. Only a run over all tables can tell.
    pub fn forget_disuse(&mut self) {
        for facts in self.types.values_mut().filter(|facts| facts.is_former) {
            Arc::make_mut(facts).is_former = false;
        }
        self.protected.values_mut().for_each(|state| state.is_former = false);
    }
}

/// Facts that were recorded after the baseline. Nothing is judged against them, but what they
/// remember must not be lost.
pub(crate) struct Later<T> {
    pub facts: T,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// `HEAD`, where the baseline is a commit before it. Its facts have grown from the baseline's.
    Descendant,
    /// A commit that is being brought in, as by a rebase, or a side of a conflict.
    Incoming,
    /// The files on disk, which are about to be replaced. What they mark as retired or removed was
    /// once committed and must be kept. The rest may never have been.
    Uncommitted,
}

/// One change that was meant. It covers no other, since it holds the change's values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Acceptance {
    /// The path in lower case, which is empty for a change to the table itself.
    pub column: String,
    pub rule: Rule,
    pub values: Values,
    /// How often the very same change had been accepted before.
    pub repeats: usize,
    pub grounds: Grounds,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grounds {
    Reason(String),
    /// The tables were changed by the SQL that `migrate` prints.
    Migrated,
    /// An `allow` entry, with its reason.
    Allowed(Option<String>),
}
