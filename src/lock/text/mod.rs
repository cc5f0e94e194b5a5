//! The facts as text, which is sorted so that they always give the same file.

mod lines;
mod shared;
mod table;
pub(super) mod words;

use crate::error::{ErrorKind, Problem};
pub(crate) use lines::Reading;
pub(crate) use shared::{read_shared, write_shared};
pub(crate) use table::{TableLock, read_header, read_table, write_table};

pub(crate) const VERSION: u32 = 2;
const FIRST_LINE: &str =
    "# Written by `bqschemaupdater generate`. Commit this file, and do not edit it.";

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum LockError {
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

/// Other tools' files end in `.lock` too.
pub(crate) fn is_ours(text: &str) -> bool {
    text.starts_with(FIRST_LINE)
}

/// A quick look, which saves parsing most locks when only their tags are wanted.
pub(crate) fn may_hold_tags(text: &str) -> bool {
    text.contains("tag ")
}

/// The same for a lock that may say more than today's protos do.
pub(crate) fn may_hold_past(text: &str) -> bool {
    let words = [" retired", " emptied", " dropped", " was ", "former-", "accepted ", "<<<<<<<"];
    words.iter().any(|word| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some())
}

/// A file of the lines that `write` adds.
fn framed(write: impl FnOnce(&mut String)) -> String {
    let mut text = format!("{FIRST_LINE}\nversion {VERSION}\n");
    write(&mut text);
    text + "end\n"
}
