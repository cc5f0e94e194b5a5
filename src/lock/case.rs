//! One table as it is today, with all that is known of its past.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Acceptance, Later, TableFacts};
use crate::evolve::Situation;

#[derive(Default)]
pub(crate) struct Case {
    /// What the config and the protos say.
    pub declared: TableFacts,
    pub situation: Arc<Situation>,
    /// What it must fit. A new table has none. There are several if the parents of a merge disagree,
    /// or if its environments reach tables with different histories.
    pub baselines: Vec<TableFacts>,
    /// The table that its entry is leaving.
    pub predecessor: Option<TableFacts>,
    /// In a merge, what only some of the parents have accepted.
    pub merged_acceptances: BTreeSet<Acceptance>,
    pub laters: Vec<Later<TableFacts>>,
}

impl Case {
    pub fn earlier(&self) -> impl Iterator<Item = &TableFacts> {
        self.baselines.iter().chain(&self.predecessor)
    }

    /// Whether a baseline records that the nested column at this path has been emptied.
    pub fn has_erased(&self, path: &str) -> bool {
        self.earlier().any(|earlier| earlier.has_erased(path))
    }

    /// A lock that is up to date is not parsed. Its baseline then shares today's columns.
    pub(super) fn is_unchanged_from(&self, baseline: &TableFacts) -> bool {
        Arc::ptr_eq(&baseline.columns, &self.declared.columns)
    }

    pub(super) fn changed(&self) -> impl Iterator<Item = &TableFacts> {
        self.baselines.iter().filter(|old| !self.is_unchanged_from(old))
    }
}
