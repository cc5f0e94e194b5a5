//! Where a table is.

use itertools::Itertools;

/// The parts of a table's id that are known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display("{}", [project, dataset, table].into_iter().flatten().format("."))]
pub(crate) struct Place {
    pub project: Option<String>,
    pub dataset: Option<String>,
    pub table: Option<String>,
}

impl Place {
    /// Whether the two can be one table. A project or a dataset that one leaves open matches any.
    pub fn may_be(&self, other: &Self) -> bool {
        let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        self.table == other.table
            && agree(&self.project, &other.project)
            && agree(&self.dataset, &other.dataset)
    }
}
