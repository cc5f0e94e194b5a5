//! The lock file: what a schema file cannot say of a table. `docs/lock-files.md` gives the format.

mod read;
mod words;
mod write;

use super::places::Places;
use crate::error::{ErrorKind, Problem};
use crate::schema::{Expiry, Partitioning, Schema};
pub(super) use write::write;

const VERSION: u32 = 1;
const FIRST_LINE: &str =
    "# Written by `bqschemaupdater generate`. Commit this file, and do not edit it.";

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(super) enum LockError {
    #[error("this lock file has format version {0}, and this release reads up to {VERSION}")]
    #[diagnostic(help("upgrade bqschemaupdater to the release that wrote the file"))]
    LaterVersion(u32),
    #[error("this lock file is damaged: {0}")]
    #[diagnostic(help(
        "restore it from version control, as with `git checkout HEAD -- FILE`. If there is no good copy, delete it and run `bqschemaupdater generate`"
    ))]
    Damaged(String),
    #[error("this lock file holds both sides of a merge")]
    #[diagnostic(help("resolve the protos, then run `bqschemaupdater generate`"))]
    Conflicted,
}

impl Problem for LockError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::LaterVersion(_) => ErrorKind::Baseline,
            Self::Damaged(_) | Self::Conflicted => ErrorKind::Schema,
        }
    }
}

/// What a lock records of a table beside its columns.
#[derive(Clone, Default)]
pub(super) struct Header {
    pub places: Places,
    pub partitioning: Option<Partitioning>,
    pub expiry: Option<Expiry>,
    /// The files began as a copy of a table that exists, so they are a baseline even before a commit.
    pub is_adopted: bool,
}

pub(super) struct Lock {
    pub header: Header,
    pub schema: Schema,
}

/// Other tools' files end in `.lock` too.
pub(super) fn is_ours(text: &str) -> bool {
    text.starts_with(FIRST_LINE)
}

/// A quick look, which saves parsing most locks when only their tags are wanted.
pub(super) fn may_hold_tags(text: &str) -> bool {
    text.contains("tag ")
}
