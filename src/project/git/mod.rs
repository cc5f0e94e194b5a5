//! The git revisions that serve as baselines, through the `git` program.

mod objects;
mod revision;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use crate::error::{Result, problem_kind};
use crate::files::repository_root;
use crate::source::shown;
use objects::Objects;
pub(super) use revision::Revision;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(super) enum GitError {
    #[error("cannot run git in {}: {reason}", shown(.folder))]
    #[diagnostic(help("install git, and see that `git status` works there"))]
    Failed { folder: PathBuf, reason: String },
    #[error("--against needs a git repository with a commit")]
    #[diagnostic(help("leave it out to compare with the schema files on disk"))]
    NoCommit,
    #[error("`{0}` is not a commit in this clone")]
    #[diagnostic(help(
        "check the name, or fetch it:\ngit fetch origin '+refs/heads/*:refs/remotes/origin/*'\nA shallow clone also needs `git fetch --unshallow`; in GitHub Actions, check out with `fetch-depth: 0`"
    ))]
    UnknownRevision(String),
    #[error("HEAD and `{0}` have no merge base in this clone")]
    #[diagnostic(help(
        "fetch their history:\ngit fetch --unshallow\nIn GitHub Actions, check out with `fetch-depth: 0`"
    ))]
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
}
problem_kind!(GitError, Baseline);

/// Git sets these for a hook. They would point a call in a submodule at the outer repository.
const HOOK_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null());
    for variable in HOOK_VARIABLES {
        command.env_remove(variable);
    }
    command
}

/// The output, or `None` for exit code 1, which is how git says no.
fn ask(folder: &Path, arguments: &[&str]) -> Result<Option<String>> {
    let failed = |reason: String| GitError::Failed { folder: folder.into(), reason }.into();
    let Output { status, stdout, stderr } =
        git(folder).args(arguments).output().map_err(|error| failed(error.to_string()))?;
    match status.code() {
        Some(0) => Ok(Some(String::from_utf8_lossy(&stdout).trim_end().to_owned())),
        Some(1) => Ok(None),
        _ => Err(failed(
            String::from_utf8_lossy(&stderr).lines().next().unwrap_or_default().to_owned(),
        )),
    }
}

pub(super) struct Repository(Arc<Objects>);

impl Repository {
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        repository_root(folder).map(|top| Ok(Self(Objects::open(top)?))).transpose()
    }

    /// `HEAD` and, during a merge, the other parent. None before the first commit.
    pub fn parents(&self) -> Result<Vec<Revision>> {
        let mut parents = Vec::new();
        for name in ["HEAD", "MERGE_HEAD"] {
            parents.extend(
                self.0.read(name)?.map(|commit| Revision::new(name.to_owned(), commit.id, &self.0)),
            );
        }
        // A branch that has no commit yet must not be confused with one whose commit is lost.
        let top = &self.0.folder;
        if parents.is_empty() {
            let id = ask(top, &["rev-parse", "--verify", "--quiet", "HEAD"])?;
            if id.is_some() || ask(top, &["symbolic-ref", "--quiet", "HEAD"])?.is_none() {
                return Err(GitError::MissingObject {
                    id: id.unwrap_or("HEAD".to_owned()),
                    folder: top.clone(),
                }
                .into());
            }
        }
        Ok(parents)
    }

    pub fn merge_base(&self, branch: &str, parents: &[Revision]) -> Result<Revision> {
        // The name goes to git's standard input, where it cannot be taken for an option.
        let commit = if branch.contains(char::is_control) {
            None
        } else {
            self.0.read(&format!("{branch}^{{commit}}"))?
        };
        let commit = commit.ok_or_else(|| GitError::UnknownRevision(branch.to_owned()))?;
        let mut arguments = vec!["merge-base", &commit.id];
        arguments.extend(parents.iter().map(|parent| parent.commit.as_str()));
        let base = ask(&self.0.folder, &arguments)?
            .ok_or_else(|| GitError::NoMergeBase(branch.to_owned()))?;
        let name = if base == commit.id {
            branch.to_owned()
        } else {
            format!("{base:.10}, the merge base with {branch}")
        };
        Ok(Revision::new(name, base, &self.0))
    }
}
