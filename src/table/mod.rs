//! Tables: their settings, the plan that brings one up to date, and the stores that hold them.

#[cfg(feature = "bigquery")]
mod acceptance;
#[cfg(feature = "bigquery")]
pub(crate) mod apply;
#[cfg(feature = "bigquery")]
pub(crate) mod bigquery;
mod id;
#[cfg(feature = "cli")]
pub(crate) mod local;
#[cfg(feature = "bigquery")]
pub(crate) mod plan;
pub(crate) mod settings;
mod settings_diff;
#[cfg(feature = "bigquery")]
pub(crate) mod store;
mod validate;

use crate::error::{Result, problem_kind};
use crate::schema::{Expiry, Partitioning, Schema, TimeUnit};
pub(crate) use id::{IdPart, TableId};
pub(crate) use settings::Settings;
pub(crate) use settings_diff::compare_settings;
pub(crate) use validate::validate;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum SettingsError {
    #[error("`{0}` is not a table id")]
    #[diagnostic(help("write it as project.dataset.table or project:dataset.table"))]
    BadId(String),
    #[error("`{id}` is not a valid {part} id")]
    #[diagnostic(help("use {allowed}"))]
    BadIdPart { part: &'static str, id: String, allowed: &'static str },
    #[error("the {role} column `{column}` is not a top-level column of the table")]
    #[diagnostic(help("{help}"))]
    NoSuchColumn { role: &'static str, column: String, help: String },
    #[error("`{column}` is {signature}, and cannot be this {role} column")]
    #[diagnostic(help("choose one that is not REPEATED, of type {allowed}"))]
    WrongColumnType { role: &'static str, column: String, signature: String, allowed: String },
    #[error("invalid partitioning")]
    #[diagnostic(help("{0}"))]
    BadPartitioning(&'static str),
    #[error("invalid clustering")]
    #[diagnostic(help("name at most 4 columns, each once"))]
    BadClustering,
    #[error("invalid label `{0}`")]
    #[diagnostic(help(
        "a table has up to 64 labels; keys and values hold up to 63 lower-case letters, digits, `_` and `-`, and a key starts with a letter"
    ))]
    BadLabel(String),
    #[error("the policy tag on `{column}` is invalid")]
    #[diagnostic(help("{help}"))]
    BadPolicyTag { column: String, help: &'static str },
    #[error("BigQuery would refuse the default of `{column}`: {reason}")]
    #[diagnostic(help("correct it, or take it away with the override `default = \"\"`"))]
    BadDefault { column: String, reason: String },
    #[error("the friendly name is longer than BigQuery's limit of 1,024 characters")]
    #[diagnostic(help("shorten it"))]
    LongFriendlyName,
}
problem_kind!(SettingsError, Config);

/// A table as it should be. Whatever is not set here is left as the table has it.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) id: TableId,
    pub(crate) schema: Schema,
    pub(crate) settings: Settings,
    /// The table's key in `bqschema.toml`, for remedies.
    pub(crate) config_key: Option<String>,
}

#[cfg(feature = "bigquery")]
impl Table {
    /// A table with this schema, at `project.dataset.table` or `project:dataset.table`.
    pub fn new(id: &str, schema: Schema) -> Result<Self> {
        Ok(Self {
            id: TableId::parse(id)?,
            schema,
            settings: Settings::default(),
            config_key: None,
        })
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
