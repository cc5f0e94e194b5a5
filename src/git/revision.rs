//! A commit's files, under the paths that they would have in the working tree.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use sha1::{Digest, Sha1};

use super::GitError;
use super::filters::Filters;
use super::objects::Objects;
use super::repository::Repository;
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::files::{Disk, Entry, EntryKind, Files, check_size, in_name_order, join};
use crate::ordered_map::OrderedMap;

const MAX_LINKS: usize = 40;

pub(crate) struct Revision {
    pub name: String,
    pub(super) commit: String,
    root: Node,
}

/// The commit of the repository, or of a submodule, that a tree belongs to.
struct Commit {
    objects: Arc<Objects>,
    filters: Filters,
}

impl Commit {
    fn new(objects: Arc<Objects>, id: &str) -> Arc<Self> {
        Arc::new(Self { filters: Filters::new(&objects.repository, id), objects })
    }
}

/// An entry of a tree object. A folder's own entries are read when they are first needed.
struct Node {
    mode: Mode,
    id: String,
    commit: Arc<Commit>,
    children: OnceLock<Result<OrderedMap<String, Node>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    File,
    Link,
    Folder,
    Submodule,
}

impl Node {
    fn new(mode: Mode, id: String, commit: &Arc<Commit>) -> Self {
        Self { mode, id, commit: commit.clone(), children: OnceLock::new() }
    }

    fn children(&self, path: &Path) -> Result<&OrderedMap<String, Node>> {
        let read = || {
            let commit = match self.mode {
                Mode::File | Mode::Link => return Ok(OrderedMap::default()),
                Mode::Folder => self.commit.clone(),
                Mode::Submodule if path.join(".git").exists() => {
                    Commit::new(Objects::open(Repository::at(path))?, &self.id)
                }
                Mode::Submodule => return Err(GitError::NoSubmodule(path.into()).into()),
            };
            let tree = commit.objects.require(&format!("{}^{{tree}}", self.id))?;
            Ok(parse_tree(&tree.bytes, tree.id.len() / 2, &commit))
        };
        self.children.get_or_init(read).as_ref().map_err(Clone::clone)
    }
}

/// A tree object is a run of `<octal mode> <name>\0<id as bytes>`.
fn parse_tree(mut bytes: &[u8], id_bytes: usize, commit: &Arc<Commit>) -> OrderedMap<String, Node> {
    let mut children = OrderedMap::default();
    while let Some(end) = memchr::memchr(0, bytes)
        && let Some((id, rest)) = bytes[end + 1..].split_at_checked(id_bytes)
        && let Some((mode, name)) = String::from_utf8_lossy(&bytes[..end]).split_once(' ')
    {
        let mode = match mode.trim_start_matches('0') {
            "40000" => Mode::Folder,
            "120000" => Mode::Link,
            "160000" => Mode::Submodule,
            _ => Mode::File,
        };
        children.insert(name.to_owned(), Node::new(mode, hex::encode(id), commit));
        bytes = rest;
    }
    children
}

fn blob_id(bytes: &[u8]) -> String {
    hex::encode(
        Sha1::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize(),
    )
}

impl Revision {
    pub(super) fn new(name: String, commit: String, objects: &Arc<Objects>) -> Self {
        let root = Node::new(Mode::Folder, commit.clone(), &Commit::new(objects.clone(), &commit));
        Self { name, commit, root }
    }

    fn repository(&self) -> &Repository {
        &self.root.commit.objects.repository
    }

    /// Whether no tracked file differs from this revision. `known` is a folder that does not.
    pub fn matches_working_tree(&self, known: Option<&Path>) -> bool {
        let inside = known.and_then(|folder| folder.strip_prefix(&self.repository().top).ok());
        let mut command =
            self.repository().git(&["diff", "--quiet", "--no-ext-diff", &self.commit, "--"]);
        command.args(inside.map(|folder| format!(":(exclude,literal){}", folder.display())));
        matches!(self.repository().output(&mut command), Ok(Some(_)))
    }

    /// Words an error that was met in this revision's files, which cannot be edited.
    pub fn unreadable(&self, error: &Error) -> Error {
        let help = match error.help() {
Some(help) if error.kind() == ErrorKind::Baseline => help,
_ => "check against an earlier revision with --against REV, then commit the repair with this hook skipped. \
                If the protos are not in git, commit schema files to compare with: `bqschemaupdater schema TABLE` prints one".to_owned(),
};
        GitError::Unreadable { revision: self.name.clone(), cause: error.message(), help }
            .at(error.position())
    }

    /// Where a config that this revision lacks was then: git's guess, or else the one file of its
    /// name that has gone since.
    pub fn path_before_move(&self, path: &Path) -> Result<Option<PathBuf>> {
        let repository = self.repository();
        let changed = |flags: [&str; 3]| -> Result<Vec<PathBuf>> {
            // Unlike `git diff`, this takes nothing from the user's settings.
            let arguments =
                [&["diff-index", "-z"], &flags[..], &[&self.commit, "--", "*.toml"]].concat();
            let output = repository.ask(&arguments)?.unwrap_or_default();
            Ok(output.split_terminator('\0').map(|field| repository.top.join(field)).collect())
        };
        let renames = changed(["--name-status", "--find-renames", "--diff-filter=R"])?;
        if let Some([_, old, _]) = renames.chunks_exact(3).find(|rename| rename[2] == path) {
            return Ok(Some(old.clone()));
        }
        let mut gone = changed(["--name-only", "--find-renames", "--diff-filter=D"])?;
        gone.retain(|old| old.file_name() == path.file_name());
        if gone.len() > 1 {
            return Err(GitError::AmbiguousMove(path.into()).into());
        }
        Ok(gone.pop())
    }

    /// The entry at `path`, and its path with links resolved. Nothing is found outside the repository.
    fn find(&self, path: &Path) -> Result<Option<(&Node, PathBuf)>> {
        let mut path = path.to_owned();
        'links: for _ in 0..MAX_LINKS {
            let Ok(inside) = path.strip_prefix(&self.repository().top) else { return Ok(None) };
            let (mut node, mut reached) = (&self.root, self.repository().top.clone());
            let mut names = inside.iter();
            while let Some(name) = names.next() {
                let Some(child) = node.children(&reached)?.get(&*name.to_string_lossy()) else {
                    return Ok(None);
                };
                if child.mode == Mode::Link {
                    let target = child.commit.objects.require(&child.id)?.bytes;
                    path =
                        join(&join(&reached, &*String::from_utf8_lossy(&target)), names.as_path());
                    continue 'links;
                }
                node = child;
                reached.push(name);
            }
            return Ok(Some((node, reached)));
        }
        Err(GitError::LinkLoop(path).into())
    }
}

impl Files for Revision {
    fn read(&self, path: &Path, limit_mib: u64) -> Result<Option<Vec<u8>>> {
        let Some((node, real)) = self.find(path)?.filter(|(node, _)| node.mode == Mode::File)
        else {
            return Ok(None);
        };
        // Most files are unchanged, and hashing one is much quicker than having git unpack it.
        if let Ok(Some(bytes)) = Disk.read(path, limit_mib)
            && blob_id(&bytes) == node.id
        {
            return Ok(Some(bytes));
        }
        let Commit { objects, filters } = &*node.commit;
        let inside = real.strip_prefix(&objects.repository.top).unwrap_or(&real);
        let names: Vec<_> = inside.iter().map(|name| name.to_string_lossy()).collect();
        let bytes = match filters.apply(&names.join("/"), &node.id)? {
            Some(bytes) => bytes,
            None => objects.require(&node.id)?.bytes,
        };
        check_size(path, bytes.len() as u64, limit_mib)?;
        Ok(Some(bytes))
    }

    fn holds(&self, path: &Path, text: &str) -> bool {
        matches!(self.find(path), Ok(Some((node, _))) if node.id == blob_id(text.as_bytes()))
    }

    fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        let Some((node, real)) = self.find(folder)? else { return Ok(Vec::new()) };
        // The working tree shows nothing there either.
        if node.mode == Mode::Submodule && !real.join(".git").exists() {
            return Ok(Vec::new());
        }
        let entry = |(name, node): (&String, &Node)| {
            let kind = match node.mode {
                Mode::File => EntryKind::File,
                Mode::Link => EntryKind::Link,
                Mode::Folder | Mode::Submodule => EntryKind::Folder,
            };
            Entry { name: name.clone(), kind }
        };
        Ok(in_name_order(node.children(&real)?.iter().map(entry).collect()))
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        Some(self.find(path).ok()??.1)
    }
}
