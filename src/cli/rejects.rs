//! The file that `encode --rejects` copies bad messages to, which must never destroy the input.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::{UsageError, output};
use crate::error::{Error, Result};
use crate::files::FileError;
use crate::rows::Stream;
use crate::source::shown;
use crate::text::counted;

pub(super) struct Rejects {
    pub count: u64,
    path: PathBuf,
    file: File,
    bytes: u64,
    staged: Option<Staged>,
}

/// A pipe may be fed from the very file that is to take the rejects, as in `cat f | encode --rejects f`.
/// So where that file has contents, the rejects are written beside it until the input has ended.
struct Staged {
    path: PathBuf,
    old_size: u64,
}

impl Rejects {
    /// An input of `-` is standard input.
    pub fn create(path: PathBuf, inputs: &[PathBuf]) -> Result<Self> {
        let failed = |cause| FileError::Write { path: path.clone(), cause };
        // Only a plain file is emptied by being created.
        if let Some(old) = path.metadata().ok().filter(fs::Metadata::is_file) {
            let (own, mut has_pipe) = (Handle::from_path(&path).ok(), false);
            // Each is closed again at once, since there may be thousands.
            let files = inputs
                .iter()
                .map(|input| plain_file(input))
                .inspect(|file| has_pipe |= file.is_none());
            if files.chain([Handle::stdout().ok()]).any(|other| other.is_some() && other == own) {
                return Err(UsageError::RejectsOverwrite(path).into());
            }
            if old.len() > 0 && has_pipe {
                let real = dunce::canonicalize(&path).map_err(failed)?;
                let prefix = format!("{}.", real.file_name().unwrap_or_default().display());
                let beside = tempfile::Builder::new()
                    .prefix(&prefix)
                    .tempfile_in(real.parent().unwrap_or(&real));
                let (file, beside) = beside.and_then(|file| Ok(file.keep()?)).map_err(failed)?;
                file.set_permissions(old.permissions()).map_err(failed)?;
                let staged = Some(Staged { path: beside, old_size: old.len() });
                return Ok(Self { count: 0, path: real, file, bytes: 0, staged });
            }
        }
        let file = File::create(&path).map_err(failed)?;
        Ok(Self { count: 0, path, file, bytes: 0, staged: None })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len() as u64;
        self.file.write_all(bytes).map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: io::Error) -> Error {
        FileError::Write { path: self.path.clone(), cause }.into()
    }

    /// Says where the bad messages are.
    pub fn finish(self, stream: &Stream, has_read_all: bool) -> Result<()> {
        let mut kept_in = &self.path;
        if let Some(Staged { path, old_size }) = &self.staged {
            let may_be_input = *old_size == stream.input_bytes() && self.bytes < *old_size;
            if self.count > 0 && has_read_all && !may_be_input {
                fs::rename(path, &self.path).map_err(|cause| self.failed(cause))?;
            } else {
                output::note(&format!(
                    "{} is left as it was, since the input may have come from it.",
                    shown(&self.path)
                ));
                kept_in = path;
            }
            if self.count == 0 {
                fs::remove_file(path).map_err(|cause| self.failed(cause))?;
            }
        }
        if self.count > 0 {
            let total = counted(stream.messages() as usize, "row");
            output::note(&format!("{} of {total} went to {}.", self.count, shown(kept_in)));
        }
        Ok(())
    }
}

/// There is none for a pipe, which is not even opened, since that would wait for its writer.
fn plain_file(input: &Path) -> Option<Handle> {
    if input != "-" {
        return input.is_file().then(|| Handle::from_path(input).ok())?;
    }
    Handle::stdin()
        .ok()
        .filter(|stdin| stdin.as_file().metadata().is_ok_and(|metadata| metadata.is_file()))
}
