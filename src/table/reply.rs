//! What a store answers.

use serde_json::Value;

use super::resource::Resource;
use crate::error::problem_kind;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum StoreError {
    #[error("dataset {0} does not exist")]
    #[diagnostic(help(
        "check its name, or create it with `apply --create-dataset --location LOCATION`"
    ))]
    NoDataset(String),
    #[error("{table} is of type {kind}, and only a TABLE is changed")]
    #[diagnostic(help("name another table"))]
    NotATable { table: String, kind: String },
    #[error("{subject}: access denied: {message}")]
    #[diagnostic(help("grant {permissions} to {identity}"))]
    Denied { subject: String, message: String, permissions: &'static str, identity: String },
    #[error("{subject}: {message}")]
    #[diagnostic(help("{help}"))]
    Failed { subject: String, message: String, help: &'static str },
    #[error("{subject}: the reply is not what BigQuery would send: {reason}")]
    #[diagnostic(help("check the endpoint, and any proxy on the way"))]
    BadReply { subject: String, reason: String },
    #[error("{table}: the server accepted the write, but the table does not show it: {changes}")]
    #[diagnostic(help(
        "run `plan` to see what is still to do; an emulator may not support this change"
    ))]
    Ignored { table: String, changes: String },
    #[error("{0} kept changing while we tried to write to it")]
    #[diagnostic(help("run again when the other writer has finished"))]
    Contended(String),
    #[error("`{0}` is not an endpoint")]
    #[diagnostic(help(
        "give the server's root, such as http://localhost:9050, with no user name or query"
    ))]
    BadEndpoint(String),
}
problem_kind!(StoreError, Table);

pub(crate) enum Written {
    /// The table as it now is.
    Done(Resource),
    /// The table is not as it was when we read it, and this request changed nothing.
    Conflict,
}

/// What is known of the dataset of a table that does not exist.
#[derive(Clone)]
pub(crate) enum Dataset {
    Present(Value),
    Missing,
    /// The caller may create tables in it without being allowed to read it.
    Unreadable,
}
