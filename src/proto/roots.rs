//! Import roots: the folders that import paths start from.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::source::shown;

#[derive(Clone, PartialEq)]
pub(super) struct Root {
    pub folder: PathBuf,
    /// What import paths under this root start with: a Go module's path and a slash, or nothing.
    pub prefix: String,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It supplies imports, and is searched for a table's message.
    Searched,
    /// It only supplies imports.
    Dependency,
}

#[derive(Clone, Default)]
pub(crate) struct Roots {
    pub(super) roots: Vec<Root>,
    /// Folders that are not searched.
    pub(super) excluded: Vec<PathBuf>,
    /// The `buf.yaml` or `go.mod` that the roots came from.
    pub(super) read_from: Option<PathBuf>,
}

impl Roots {
    pub fn of(folders: &[PathBuf]) -> Self {
        let mut roots = Self::default();
        folders.iter().for_each(|folder| roots.add(folder));
        roots
    }

    /// An empty list names no roots, and so leaves them to be detected.
    pub fn if_any(folders: &[PathBuf]) -> Option<Self> {
        if folders.is_empty() { None } else { Some(Self::of(folders)) }
    }

    pub fn add(&mut self, folder: &Path) {
        self.push(Root { folder: folder.into(), prefix: String::new(), role: Role::Searched });
    }

    pub(super) fn push(&mut self, root: Root) {
        if !self.roots.contains(&root) {
            self.roots.push(root);
        }
    }

    /// Makes the message's folder a root, unless it is inside one.
    pub fn cover(&mut self, folder: &Path) {
        if !self.roots.iter().any(|root| root.prefix.is_empty() && folder.starts_with(&root.folder))
        {
            self.add(folder);
        }
    }

    /// Where the file with this import path could be, best first.
    pub fn paths_of<'a>(&'a self, import: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        self.roots
            .iter()
            .filter_map(move |root| Some(root.folder.join(import.strip_prefix(&root.prefix)?)))
    }

    pub(super) fn searched(&self) -> impl Iterator<Item = &Root> {
        self.roots.iter().filter(|root| root.role == Role::Searched)
    }

    pub(super) fn describe(&self) -> String {
        let describe = |root: &Root| match root.prefix.as_str() {
            "" => format!("`{}`", shown(&root.folder)),
            prefix => format!("`{}` (as {prefix})", shown(&root.folder)),
        };
        self.roots.iter().map(describe).join(", ")
    }
}
