//! Tables: their settings, the plan that brings one up to date, and the stores that hold them.

#[cfg(feature = "bigquery")]
mod acceptance;
#[cfg(feature = "bigquery")]
mod applied;
#[cfg(feature = "bigquery")]
mod apply;
#[cfg(feature = "bigquery")]
mod bigquery;
#[cfg(feature = "bigquery")]
mod consent;
#[cfg(feature = "bigquery")]
mod deployment;
mod id;
#[cfg(feature = "bigquery")]
mod live;
#[cfg(feature = "bigquery")]
mod local;
#[cfg(feature = "bigquery")]
mod plan;
#[cfg(feature = "bigquery")]
mod reply;
#[cfg(feature = "bigquery")]
mod resource;
mod settings;
mod settings_diff;
#[cfg(feature = "bigquery")]
mod store;
mod validate;
#[cfg(feature = "bigquery")]
mod wanted;

use crate::error::problem_kind;
pub(crate) use id::{DatasetId, IdPart, TableId};
pub(crate) use settings::Settings;
pub(crate) use settings_diff::compare_settings;
pub(crate) use validate::{is_tag_name, location_of_tag, validate};
#[cfg(feature = "bigquery")]
pub use {
    applied::{Applied, Outcome},
    bigquery::BigQuery,
    consent::Consent,
    deployment::Plan,
    store::Store,
    wanted::Table,
};
#[cfg(feature = "bigquery")]
pub(crate) use {
    live::{Found, LiveTable, Selection},
    wanted::LeftTable,
};

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum SettingsError {
    #[error("`{0}` is not a table id")]
    #[diagnostic(help("write it as project.dataset.table or project:dataset.table"))]
    BadId(String),
    #[error("`{0}` is neither a dataset nor a table")]
    #[diagnostic(help("write it as project.dataset or project.dataset.table"))]
    BadSelection(String),
    #[error("`{id}` is not a valid {part} id")]
    #[diagnostic(help("use {allowed}"))]
    BadIdPart { part: &'static str, id: String, allowed: &'static str },
    #[error("the {role} column `{column}` is not a top-level column of the table")]
    #[diagnostic(help("{help}"))]
    NoSuchColumn { role: &'static str, column: String, help: String },
    #[error(
        "the {role} column `{column}` has no field any more, so it would be NULL in every new row"
    )]
    #[diagnostic(help(
        "restore the field. Otherwise take it out of `cluster`, or, to partition by another column, give the entry a new `table`"
    ))]
    RetiredColumn { role: &'static str, column: String },
    #[error("`{column}` is {signature}, and cannot be this {role} column")]
    #[diagnostic(help("choose one that is not REPEATED, of type {allowed}"))]
    WrongColumnType { role: &'static str, column: String, signature: String, allowed: String },
    #[error("invalid partitioning")]
    #[diagnostic(help("{0}"))]
    BadPartitioning(&'static str),
    #[error("invalid clustering")]
    #[diagnostic(help("name at most 4 columns, each once"))]
    BadClustering,
    #[error("`{0}` has a collation, and BigQuery cannot cluster by such a column")]
    #[diagnostic(help("choose another column"))]
    Collated(String),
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
