//! A table as it should be.

use std::sync::Arc;

use super::{Settings, TableId};
use crate::error::Result;
use crate::evolve::{Change, Dropped, Situation};
use crate::lock::{Renames, Types};
use crate::schema::{Expiry, Partitioning, Schema, TimeUnit};

/// A table as it should be. Whatever is not set here is left as the table has it.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) id: TableId,
    pub(crate) schema: Arc<Schema>,
    pub(crate) settings: Settings,
    /// Every column that its project has had, which tells the retired ones from other people's.
    pub(crate) recorded: Arc<Schema>,
    /// What its whole messages hold.
    pub(crate) types: Arc<Types>,
    pub(crate) left: Vec<LeftTable>,
    pub(crate) renames: Renames,
    /// The paths of the nested columns whose erasure is recorded.
    pub(crate) erased: Vec<String>,
    /// What the offline check warns of.
    pub(crate) warnings: Vec<Change>,
    pub(crate) situation: Arc<Situation>,
}

/// A table that an entry has left.
#[derive(Clone, Debug)]
pub(crate) struct LeftTable {
    pub id: TableId,
    /// The columns that the project knows of it.
    pub recorded: Arc<Schema>,
    pub dropped: Dropped,
}

impl Table {
    /// A table with this schema, at `project.dataset.table` or `project:dataset.table`.
    pub fn new(id: &str, schema: Schema) -> Result<Self> {
        let schema = Arc::new(schema);
        Ok(Self {
            id: TableId::parse(id)?,
            recorded: schema.clone(),
            schema,
            settings: Settings::default(),
            types: Arc::default(),
            left: Vec::new(),
            renames: Renames::default(),
            erased: Vec::new(),
            warnings: Vec::new(),
            situation: Arc::default(),
        })
    }

    /// The id, as `project.dataset.table`.
    pub fn id(&self) -> String {
        self.id.to_string()
    }

    /// The columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Partitions the table by a DATE, TIMESTAMP or DATETIME column, or else by ingestion time.
    pub fn partition_by_time(mut self, column: Option<&str>, unit: TimeUnit) -> Self {
        self.settings.partitioning =
            Some(Partitioning::Time { column: column.map(str::to_owned), unit });
        self
    }

    /// Deletes partitions older than `age`. A new or shorter expiry on an existing table is refused.
    pub fn expire_partitions_after(mut self, age: std::time::Duration) -> Self {
        self.settings.expiry = Some(Expiry::after(age));
        self
    }

    /// Clusters the table by up to four columns.
    pub fn cluster_by(mut self, columns: &[&str]) -> Self {
        self.settings.clustering = Some(columns.iter().map(|&column| column.to_owned()).collect());
        self
    }

    /// Sets one label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.settings.labels.insert(key.to_owned(), value.to_owned());
        self
    }
}
