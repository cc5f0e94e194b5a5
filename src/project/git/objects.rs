//! One `git cat-file --batch` process, which answers for every object of a repository.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use super::{GitError, ask, git};
use crate::error::Result;

pub(super) struct Object {
    pub id: String,
    pub bytes: Vec<u8>,
}

pub(super) struct Objects {
    pub folder: PathBuf,
    process: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl Objects {
    pub fn open(folder: &Path) -> Result<Arc<Self>> {
        let start = || {
            let mut command = git(folder);
            command
                .args(["cat-file", "--batch"])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            let mut child = command.spawn()?;
            let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
            io::Result::Ok((child, BufReader::new(output)))
        };
        let process = start().map_err(|error| GitError::Failed {
            folder: folder.into(),
            reason: error.to_string(),
        })?;
        Ok(Arc::new(Self { folder: folder.into(), process: Mutex::new(process) }))
    }

    /// The object that `name`, an id or a revision, stands for.
    pub fn read(&self, name: &str) -> Result<Option<Object>> {
        self.exchange(name).or_else(|error| {
            // Asking something simple gets git's own account of what is wrong.
            ask(&self.folder, &["rev-parse", "--git-dir"])?;
            Err(GitError::Failed {
                folder: self.folder.clone(),
                reason: format!("reading {name}: {error}"),
            }
            .into())
        })
    }

    pub fn require(&self, name: &str) -> Result<Object> {
        let missing =
            || GitError::MissingObject { id: name.to_owned(), folder: self.folder.clone() }.into();
        self.read(name)?.ok_or_else(missing)
    }

    fn exchange(&self, name: &str) -> io::Result<Option<Object>> {
        let (child, output) = &mut *self.process.lock().unwrap_or_else(PoisonError::into_inner);
        child
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write_all(format!("{name}\n").as_bytes())?;
        // "<id> <type> <size>", or "<name> missing".
        let mut header = String::new();
        if output.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let [id, _, size] = header.split_whitespace().collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let Ok(size) = size.parse::<usize>() else { return Ok(None) };
        let mut bytes = vec![0; size + 1];
        output.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(Some(Object { id: id.to_owned(), bytes }))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.get_mut().unwrap_or_else(PoisonError::into_inner).0.wait();
    }
}
