//! Everything about a table but its columns.

use std::collections::BTreeMap;

use crate::evolve::Descriptions;
use crate::schema::{Expiry, Partitioning};
use crate::source::Position;

/// `None` is "not declared", which leaves the table's own value alone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub partitioning: Option<Partitioning>,
    pub expiry: Option<Expiry>,
    pub require_partition_filter: Option<bool>,
    /// An empty list removes clustering.
    pub clustering: Option<Vec<String>>,
    pub labels: BTreeMap<String, String>,
    pub friendly_name: Option<String>,
    pub description: Option<String>,
    pub descriptions: Descriptions,
    /// Only DDL can set this.
    pub enable_change_history: Option<bool>,
    /// As in the Go tool: partitioning, expiry and clustering do not touch an existing table.
    pub is_layout_for_creation_only: bool,
    pub lines: Lines,
}

/// Where the config declares the settings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lines {
    pub table: Option<Position>,
    pub partition: Option<Position>,
    pub expiry: Option<Position>,
    pub cluster: Option<Position>,
    pub labels: Option<Position>,
}

impl Settings {
    /// The columns that it is partitioned and clustered by.
    pub fn layout_columns(&self) -> impl Iterator<Item = &str> {
        let partition = self.partitioning.as_ref().and_then(Partitioning::column);
        self.clustering.iter().flatten().map(String::as_str).chain(partition)
    }

    /// The settings without those that only clear something, which a new table has no need of.
    pub fn for_new_table(&self) -> Self {
        Self {
            expiry: self.expiry.filter(|expiry| *expiry != Expiry::Never),
            clustering: self.clustering.clone().filter(|columns| !columns.is_empty()),
            friendly_name: self.friendly_name.clone().filter(|name| !name.is_empty()),
            description: self.description.clone().filter(|description| !description.is_empty()),
            ..self.clone()
        }
    }
}
