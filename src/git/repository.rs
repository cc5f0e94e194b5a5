//! Finds a repository, and runs git in it so that the user's environment changes no answer.

use std::env;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Output, Stdio};

use super::GitError;
use crate::error::{Error, Result};
use crate::files::{current_dir, existing, repository_root};

/// These say which repository is meant, and git sets some for a hook. A submodule must not see them.
const LOCATION_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
];
/// These change what a question means.
const MEANING_VARIABLES: [&str; 5] = [
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_ATTR_SOURCE",
];

#[derive(Clone)]
pub(super) struct Repository {
    /// The top of its work tree.
    pub top: PathBuf,
    /// Set where only `GIT_DIR` leads to it.
    git_dir: Option<PathBuf>,
    /// The location variables in our own environment are about this repository.
    is_the_callers: bool,
}

impl Repository {
    /// The repository whose `.git` is in `top`.
    pub fn at(top: &Path) -> Self {
        Self { top: top.into(), git_dir: None, is_the_callers: false }
    }

    /// The innermost repository that holds `folder`.
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        let found = repository_root(folder).map(Self::at);
        let Some(named) = Self::named_by_environment()? else {
            let current = current_dir()?;
            return Ok(found.map(|found| Self {
                is_the_callers: repository_root(&current) == Some(&found.top),
                ..found
            }));
        };
        let holds_folder = folder.starts_with(&named.top);
        Ok(match found {
            // With no GIT_WORK_TREE, git takes the current folder for the top, which a hook may have left.
            Some(found) if Some(existing(&found.git_dir()?)?) == named.git_dir => {
                Some(Self { is_the_callers: true, ..found })
            }
            Some(found)
                if !holds_folder
                    || (found.top.starts_with(&named.top) && found.top != named.top) =>
            {
                Some(found)
            }
            _ if holds_folder => Some(named),
            _ => None,
        })
    }

    fn named_by_environment() -> Result<Option<Self>> {
        if env::var_os("GIT_DIR").is_none_or(|value| value.is_empty()) {
            return Ok(None);
        }
        let here = Self::at(&current_dir()?);
        let path = |question| {
            let answer = here.answer(Command::new("git").args(["rev-parse", question]))?;
            existing(Path::new(&answer.unwrap_or_default()))
        };
        let git_dir = Some(path("--absolute-git-dir")?);
        // A bare repository has no top, and so holds no project.
        Ok(path("--show-toplevel").ok().map(|top| Self { top, git_dir, is_the_callers: true }))
    }

    pub fn git_dir(&self) -> Result<PathBuf> {
        let usual = self.top.join(".git");
        match &self.git_dir {
            Some(git_dir) => Ok(git_dir.clone()),
            None if usual.is_dir() => Ok(usual),
            None => Ok(self.ask(&["rev-parse", "--absolute-git-dir"])?.unwrap_or_default().into()),
        }
    }

    pub fn git(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(&self.top).stdin(Stdio::null());
        command.envs([
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_FLUSH", "1"),
        ]);
        let locations =
            if self.is_the_callers { &LOCATION_VARIABLES[..2] } else { &LOCATION_VARIABLES };
        for variable in locations.iter().chain(&MEANING_VARIABLES) {
            command.env_remove(variable);
        }
        if let Some(git_dir) = &self.git_dir {
            command.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", &self.top);
        }
        command
    }

    /// Git's output, or `None` for exit code 1, which is how git says no.
    pub fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        self.answer(&mut self.git(arguments))
    }

    fn answer(&self, command: &mut Command) -> Result<Option<String>> {
        Ok(self.output(command)?.map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned()))
    }

    pub fn output(&self, command: &mut Command) -> Result<Option<Vec<u8>>> {
        let Output { status, stdout, stderr } =
            command.output().map_err(|error| self.failed(error))?;
        match status.code() {
            Some(0) => Ok(Some(stdout)),
            Some(1) => Ok(None),
            _ => {
                let complaint = String::from_utf8_lossy(&stderr);
                let fatal = complaint.lines().find(|line| line.starts_with("fatal:"));
                Err(self.failed(fatal.or(complaint.lines().next()).unwrap_or_default()))
            }
        }
    }

    pub fn failed(&self, reason: impl ToString) -> Error {
        GitError::Failed { folder: self.top.clone(), reason: reason.to_string() }.into()
    }
}

/// A git process that answers one question after another.
pub(super) struct Batch {
    child: Child,
    pub answers: BufReader<ChildStdout>,
}

impl Batch {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let answers = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { child, answers })
    }

    pub fn questions(&mut self) -> io::Result<&mut ChildStdin> {
        self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe.into())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}
