//! Where files come from: a tree of folders, in which each is opened once, or a descriptor set.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};

use super::built_in;
use super::descriptor_set::DescriptorSet;
use super::file::File;
use super::outline::MAX_NAME_BYTES;
use super::roots::Roots;
use crate::error::Result;
use crate::files::{Disk, Files, MAX_SOURCE_MIB, decode};

pub(super) enum Origin<'a> {
    Tree(Tree<'a>),
    Set(Arc<DescriptorSet>),
}

impl Origin<'_> {
    pub fn import(&self, import: &str) -> Result<Option<Arc<File>>> {
        let own = match self {
            Self::Tree(tree) => tree.import(import)?,
            Self::Set(set) => set.files.get(import).cloned(),
        };
        Ok(own.or_else(|| built_in::file(import)))
    }
}

/// Files that were opened, by path. A second tree reuses those whose text is the same.
#[derive(Default)]
pub(crate) struct FileCache(Mutex<HashMap<PathBuf, Arc<File>>>);

impl FileCache {
    fn lock(&self) -> std::sync::MutexGuard<'_, HashMap<PathBuf, Arc<File>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, path: &Path) -> Option<Arc<File>> {
        self.lock().get(path).cloned()
    }
}

/// Which files are worth a skim.
#[derive(Clone, Copy)]
pub(super) enum Filter<'a> {
    Any,
    /// Those that could declare a message with one of these short names.
    Declaring(&'a HashSet<&'a str>),
    /// Those that could tag or ignore a field by an option.
    Protecting,
}

impl Filter<'_> {
    pub fn admits(self, file: &[u8]) -> bool {
        let names = match self {
            Self::Any => return true,
            Self::Protecting => return sets_key(file, "ignore") || sets_key(file, "policy_tags"),
            Self::Declaring(names) => names,
        };
        let could_follow = |keyword: &str| {
            memchr::memmem::find_iter(file, keyword).any(|at| {
                let rest = file[at + keyword.len()..].trim_ascii_start();
                let name = rest
                    .iter()
                    .take(MAX_NAME_BYTES)
                    .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_');
                match str::from_utf8(&rest[..name.count()]) {
                    // A comment, or a rare kind of white space, may stand between the keyword and the name.
                    Ok("") => matches!(rest, [b'/' | b'\x0b', ..]),
                    name => name.is_ok_and(|name| names.contains(name)),
                }
            })
        };
        could_follow("message") || could_follow("group")
    }
}

/// Whether the text has `.key =`, `key:` or `key)`. A comment may stand in the place of either mark.
fn sets_key(file: &[u8], key: &str) -> bool {
    memchr::memmem::find_iter(file, key).any(|at| {
        let (before, after) =
            (file[..at].trim_ascii_end(), file[at + key.len()..].trim_ascii_start());
        match after.first() {
            Some(b':' | b')' | b'/' | b'\x0b') => true,
            // A field of this name has its type before it.
            Some(b'=') => !before.last().is_some_and(u8::is_ascii_alphanumeric),
            _ => false,
        }
    })
}

pub(super) struct Tree<'a> {
    pub files: &'a dyn Files,
    pub roots: Roots,
    /// The one folder to look for messages in, if the user named it.
    pub message_dir: Option<PathBuf>,
    pub opened: Arc<FileCache>,
    /// Files that another tree has opened, such as the working tree when this is an earlier revision.
    pub parsed: Option<&'a FileCache>,
}

impl Tree<'_> {
    /// `None` if there is no such file, or the filter passes over it.
    pub fn open(&self, path: &Path, filter: Filter) -> Result<Option<Arc<File>>> {
        if let Some(file) = self.opened.get(path) {
            return Ok(Some(file));
        }
        let bytes = self.files.read(path, MAX_SOURCE_MIB)?;
        let Some(bytes) = bytes.filter(|bytes| filter.admits(bytes)) else { return Ok(None) };
        let source = decode(path, bytes)?;
        let unchanged = self
            .parsed
            .and_then(|cache| cache.get(path))
            .filter(|file| file.source.text == source.text);
        let file = unchanged.unwrap_or_else(|| File::from_source(source));
        Ok(Some(self.opened.lock().entry(path.into()).or_insert(file).clone()))
    }

    fn import(&self, import: &str) -> Result<Option<Arc<File>>> {
        for path in self.roots.paths_of(import) {
            if let Some(file) = self.open(&path, Filter::Any)? {
                return Ok(Some(file));
            }
        }
        // Dependencies that are fetched or generated are in no revision; today's copy is all there is.
        for path in self.roots.paths_of(import) {
            if let Some(source) = Disk.read_text(&path, MAX_SOURCE_MIB)? {
                return Ok(Some(File::from_source(source)));
            }
        }
        Ok(None)
    }
}
