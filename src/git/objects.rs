//! One `git cat-file --batch` process, which answers for every object of a repository.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::GitError;
use super::repository::{Batch, Repository};
use crate::error::Result;

pub(super) struct Object {
    pub id: String,
    pub bytes: Vec<u8>,
}

pub(super) struct Objects {
    pub repository: Repository,
    process: Mutex<Batch>,
}

impl Objects {
    pub fn open(repository: Repository) -> Result<Arc<Self>> {
        let process = Batch::start(&mut repository.git(&["cat-file", "--batch"]))
            .map_err(|error| repository.failed(error))?;
        Ok(Arc::new(Self { repository, process: Mutex::new(process) }))
    }

    /// The object that `name`, an id or a revision, stands for.
    pub fn read(&self, name: &str) -> Result<Option<Object>> {
        self.exchange(name).or_else(|error| {
            // Asking something simple gets git's own account of what is wrong.
            self.repository.ask(&["rev-parse", "--git-dir"])?;
            Err(self.repository.failed(format!("reading {name}: {error}")))
        })
    }

    pub fn require(&self, name: &str) -> Result<Object> {
        let missing = || {
            GitError::MissingObject { id: name.to_owned(), folder: self.repository.top.clone() }
                .into()
        };
        self.read(name)?.ok_or_else(missing)
    }

    fn exchange(&self, name: &str) -> io::Result<Option<Object>> {
        let mut process = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        process.questions()?.write_all(format!("{name}\n").as_bytes())?;
        let output = &mut process.answers;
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
