//! Reading and writing files. Readers take [`Files`], so that they work on a git revision too.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Result, problem_kind};
use crate::source::{Source, shown};

/// The most that is read of a schema file, a lock or a table resource.
pub(crate) const MAX_DATA_MIB: u64 = 64;
/// The most that is read of a file that people edit: a `.proto` or a config.
pub(crate) const MAX_SOURCE_MIB: u64 = 8;
const TEMPORARY_PREFIX: &str = ".bqschema-tmp";

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum FileError {
    #[error("cannot read {}: {cause}", shown(.path))]
    #[diagnostic(help("check the path, its permissions and any symbolic link on the way"))]
    Read {
        path: PathBuf,
        #[source]
        cause: io::Error,
    },
    #[error("cannot write {}: {cause}", shown(.path))]
    #[diagnostic(help("check the folder's permissions and free space"))]
    Write {
        path: PathBuf,
        #[source]
        cause: io::Error,
    },
    #[error("{} does not exist", shown(.0))]
    #[diagnostic(help("check the path"))]
    Missing(PathBuf),
    #[error("{} is a folder or a device, not a file", shown(.0))]
    #[diagnostic(help("put a file at this path"))]
    NotAFile(PathBuf),
    #[error("{} is larger than the limit of {limit_mib} MiB", shown(.path))]
    #[diagnostic(help("split it into smaller files"))]
    TooLarge { path: PathBuf, limit_mib: u64 },
    #[error("{} is not UTF-8 text: it is binary or UTF-16", shown(.0))]
    #[diagnostic(help("save it as UTF-8"))]
    NotText(PathBuf),
    #[error("{} exists, and is left as it is", shown(.0))]
    #[diagnostic(help("edit it, or move it away first"))]
    Exists(PathBuf),
}
problem_kind!(FileError, Io);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EntryKind {
    File,
    Folder,
    Link,
}

pub(crate) struct Entry {
    pub name: String,
    pub kind: EntryKind,
}

pub(crate) fn in_name_order(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    entries
}

/// A tree of files, addressed by absolute paths.
pub(crate) trait Files: Sync {
    /// The file's bytes, or `None` if there is no such file.
    fn read(&self, path: &Path, limit_mib: u64) -> Result<Option<Vec<u8>>>;

    /// The folder's entries in name order; none if it is not a folder.
    fn list(&self, folder: &Path) -> Result<Vec<Entry>>;

    /// The path with symbolic links resolved, if it exists.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;

    /// Whether the file is known to hold this text. `false` may also mean that it takes long to tell.
    fn holds(&self, path: &Path, text: &str) -> bool {
        matches!(self.read(path, MAX_DATA_MIB), Ok(Some(bytes)) if bytes == text.as_bytes())
    }

    fn read_text(&self, path: &Path, limit_mib: u64) -> Result<Option<Arc<Source>>> {
        self.read(path, limit_mib)?.map(|bytes| decode(path, bytes)).transpose()
    }
}

pub(crate) fn decode(path: &Path, mut bytes: Vec<u8>) -> Result<Arc<Source>> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    if memchr::memchr(0, &bytes).is_some() {
        return Err(FileError::NotText(path.into()).into());
    }
    if bytes.starts_with(BOM) {
        bytes.drain(..BOM.len());
    }
    // Lossy, since protoc takes any byte in a comment.
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned());
    Ok(Source::new(path, text))
}

pub(crate) fn check_size(path: &Path, bytes: u64, limit_mib: u64) -> Result<()> {
    if bytes > limit_mib << 20 {
        return Err(FileError::TooLarge { path: path.into(), limit_mib }.into());
    }
    Ok(())
}

pub(crate) struct Disk;

impl Disk {
    /// Reads a file that the user named, which may be a pipe.
    pub fn read_named(path: &Path, limit_mib: u64) -> Result<Arc<Source>> {
        let file = present(path, fs::File::open(path))?;
        let file = file.ok_or_else(|| FileError::Missing(path.into()))?;
        decode(path, read_limited(path, file, 0, limit_mib)?)
    }
}

fn read_limited(path: &Path, file: fs::File, size: u64, limit_mib: u64) -> Result<Vec<u8>> {
    check_size(path, size, limit_mib)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    present(path, file.take((limit_mib << 20) + 1).read_to_end(&mut bytes))?;
    check_size(path, bytes.len() as u64, limit_mib)?;
    Ok(bytes)
}

fn present<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(cause) => Err(FileError::Read { path: path.into(), cause }.into()),
    }
}

impl Files for Disk {
    fn read(&self, path: &Path, limit_mib: u64) -> Result<Option<Vec<u8>>> {
        let mut options = fs::File::options();
        // Opening a named pipe would otherwise wait for ever.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        let Some(file) = present(path, options.read(true).open(path))? else { return Ok(None) };
        match present(path, file.metadata())?.filter(fs::Metadata::is_file) {
            Some(metadata) => read_limited(path, file, metadata.len(), limit_mib).map(Some),
            None => Err(FileError::NotAFile(path.into()).into()),
        }
    }

    fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let kind = match entry.file_type()? {
                kind if kind.is_dir() => EntryKind::Folder,
                kind if kind.is_symlink() => EntryKind::Link,
                _ => EntryKind::File,
            };
            Ok(Entry { name: entry.file_name().to_string_lossy().into_owned(), kind })
        };
        let entries = fs::read_dir(folder).and_then(|entries| entries.map(describe).collect());
        Ok(in_name_order(present(folder, entries)?.unwrap_or_default()))
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        dunce::canonicalize(path).ok()
    }
}

/// Whether the file says what `text` does. Editors and checkouts change line endings, blank lines
/// and the spaces that end a line, so those do not count.
pub(crate) fn holds_text(file: &str, text: &str) -> bool {
    fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
        text.lines().map(str::trim_ascii_end).filter(|line| !line.is_empty())
    }
    file == text || filled_lines(file).eq(filled_lines(text))
}

/// Replaces the file in one step, unless it already holds `text`.
pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| holds_text(&old, text)) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)
        .and_then(|()| replace(path, text))
        .map_err(|cause| FileError::Write { path: path.into(), cause }.into())
}

/// A folder whose files this program keeps. Whenever the process is killed, each file is whole.
pub(crate) struct OwnFolder {
    path: PathBuf,
    /// If the folder does not exist, its files are written here, and it appears with them all at
    /// once. That is much quicker than renaming each.
    staging: Option<PathBuf>,
    _lock: Option<fs::File>,
}

impl OwnFolder {
    /// Waits for other processes that have it open, and removes what a killed one left half written.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let parent = path.parent().unwrap_or(path);
            fs::create_dir_all(parent)?;
            // Not every system can lock a folder. There, two runs at once may make one of them fail.
            let lock = fs::File::open(parent).ok().filter(|folder| folder.lock().is_ok());
            let staging = parent.join(format!(
                "{TEMPORARY_PREFIX}-{}",
                path.file_name().unwrap_or_default().display()
            ));
            if staging.exists() {
                fs::remove_dir_all(&staging)?;
            }
            if path.symlink_metadata().is_err() {
                fs::create_dir(&staging)?;
                return Ok(Self { path: path.into(), staging: Some(staging), _lock: lock });
            }
            for file in fs::read_dir(path)? {
                let file = file?;
                if file.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX)
                    && file.path().is_file()
                {
                    fs::remove_file(file.path())?;
                }
            }
            Ok(Self { path: path.into(), staging: None, _lock: lock })
        };
        open().map_err(|cause| FileError::Write { path: path.into(), cause }.into())
    }

    /// `path` is directly in the folder.
    pub fn write(&self, path: &Path, text: &str) -> Result<()> {
        let written = match &self.staging {
            Some(staging) => fs::write(staging.join(path.file_name().unwrap_or_default()), text),
            None => replace(path, text),
        };
        written.map_err(|cause| FileError::Write { path: path.into(), cause }.into())
    }

    pub fn close(self) -> Result<()> {
        let renamed = self.staging.map_or(Ok(()), |staging| fs::rename(staging, &self.path));
        renamed.map_err(|cause| FileError::Write { path: self.path, cause }.into())
    }
}

/// Replaces the file in one step, or the one that it is a link to.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    let path = &old.as_ref().and_then(|_| Disk.real_path(path)).unwrap_or_else(|| path.into());
    // Made with `create_new` to get the usual permissions; tempfile's own are private.
    let mut temporary = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .make_in(path.parent().unwrap_or(Path::new(".")), |path| fs::File::create_new(path))?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.write_all(text.as_bytes())?;
    temporary.persist(path)?;
    Ok(())
}

/// `path` under the absolute folder `base`, without `.` or `..`, so that equal paths compare equal.
pub(crate) fn join(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    path_clean::clean(base.join(path))
}

/// The real path of a file or folder that must exist.
pub(crate) fn existing(path: &Path) -> Result<PathBuf> {
    present(path, dunce::canonicalize(path))?.ok_or_else(|| FileError::Missing(path.into()).into())
}

pub(crate) fn all_existing(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    paths.iter().map(|path| existing(path)).collect()
}

pub(crate) fn current_dir() -> Result<PathBuf> {
    existing(Path::new("."))
}

/// The top of the git work tree that holds `path`.
pub(crate) fn repository_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// `start` and the folders above it, as far as the top of its repository.
pub(crate) fn upwards(start: &Path) -> impl Iterator<Item = &Path> {
    let top = repository_root(start);
    start.ancestors().take_while(move |folder| top.is_none_or(|top| folder.starts_with(top)))
}
