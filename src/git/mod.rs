//! The git revisions that serve as baselines, through the `git` program.

mod filters;
mod history;
mod objects;
mod repository;
mod revision;

use std::path::PathBuf;

use crate::error::problem_kind;
use crate::source::shown;
pub(crate) use history::{History, staged_files};
pub(crate) use revision::Revision;

/// This depth is git's word for all of the history. `--unshallow` would fail in a clone that has it.
const FETCH_ALL: &str = "fetch every branch with its history:
git fetch --depth=2147483647 origin '+refs/heads/*:refs/remotes/origin/*'
In GitHub Actions, check out with `fetch-depth: 0`";

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(super) enum GitError {
    #[error("cannot run git in {}: {reason}", shown(.folder))]
    #[diagnostic(help("install git, and see that `git status` works there"))]
    Failed { folder: PathBuf, reason: String },
    #[error("--against needs a git repository with a commit")]
    #[diagnostic(help("leave it out to compare with the schema files on disk"))]
    NoCommit,
    #[error("`{0}` is not a commit in this clone")]
    #[diagnostic(help("check the name, or {FETCH_ALL}"))]
    UnknownRevision(String),
    #[error("HEAD and `{0}` have no merge base in this clone")]
    #[diagnostic(help("{FETCH_ALL}"))]
    NoMergeBase(String),
    #[error("git has no object {id} in {}", shown(.folder))]
    #[diagnostic(help("run `git fetch` there, with --unshallow if the clone is shallow"))]
    MissingObject { id: String, folder: PathBuf },
    #[error("submodule {} is not checked out", shown(.0))]
    #[diagnostic(help("run `git submodule update --init --recursive`"))]
    NoSubmodule(PathBuf),
    #[error("{} is in a loop of symbolic links", shown(.0))]
    #[diagnostic(help("check against another revision with --against REV"))]
    LinkLoop(PathBuf),
    #[error("{} is new and several configs have gone, so its past is unknown", shown(.0))]
    #[diagnostic(help(
        "commit the moves on their own, with `git mv`, so that git can follow them"
    ))]
    AmbiguousMove(PathBuf),
    #[error("--staged needs a git repository")]
    #[diagnostic(help("leave it out to judge the files on disk"))]
    NoIndex,
    #[error("cannot read what is staged: {0}")]
    #[diagnostic(help("resolve every conflict and `git add` the files, or leave out --staged"))]
    UnreadableIndex(String),
    #[error("cannot read the baseline at {revision}: {cause}")]
    #[diagnostic(help("{help}"))]
    Unreadable { revision: String, cause: String, help: String },
}
problem_kind!(GitError, Baseline);
