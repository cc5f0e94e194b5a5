//! A commit may hold a file encrypted or otherwise filtered. This gives it as a checkout would.

use std::io::{self, BufRead, Write};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use super::repository::{Batch, Repository};
use crate::error::Result;

/// Line endings are left out, since they make no difference to us.
const ATTRIBUTES: [&str; 2] = ["filter", "working-tree-encoding"];

pub(super) struct Filters {
    repository: Repository,
    commit: String,
    /// `git check-attr`, once it has been needed.
    attributes: Mutex<Option<Batch>>,
}

impl Filters {
    pub fn new(repository: &Repository, commit: &str) -> Self {
        Self {
            repository: repository.clone(),
            commit: commit.to_owned(),
            attributes: Mutex::default(),
        }
    }

    /// The blob's content, if a filter applies to its path from the top of the repository.
    pub fn apply(&self, path: &str, blob: &str) -> Result<Option<Vec<u8>>> {
        if !self.is_filtered(path).map_err(|error| self.repository.failed(error))? {
            return Ok(None);
        }
        let mut command = self.git(&["cat-file", "--filters", &format!("--path={path}"), blob]);
        let content = self.repository.output(&mut command)?;
        content
            .map(Some)
            .ok_or_else(|| self.repository.failed(format!("the filter of {path} failed")))
    }

    /// Git before 2.40 ignores the variable, and takes the attributes from the work tree.
    fn git(&self, arguments: &[&str]) -> Command {
        let mut command = self.repository.git(arguments);
        command.env("GIT_ATTR_SOURCE", &self.commit);
        command
    }

    fn is_filtered(&self, path: &str) -> io::Result<bool> {
        let mut process = self.attributes.lock().unwrap_or_else(PoisonError::into_inner);
        let process = match &mut *process {
            Some(process) => process,
            None => process
                .insert(Batch::start(self.git(&["check-attr", "--stdin", "-z"]).args(ATTRIBUTES))?),
        };
        process.questions()?.write_all(format!("{path}\0").as_bytes())?;
        let mut is_filtered = false;
        for _ in ATTRIBUTES {
            // The answer is the path, the attribute and its value.
            let value =
                (&mut process.answers).split(0).nth(2).ok_or(io::ErrorKind::UnexpectedEof)??;
            is_filtered |= !matches!(&value[..], b"unspecified" | b"unset");
        }
        Ok(is_filtered)
    }
}
