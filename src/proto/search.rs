//! Finds the file that declares a message: in its package's folder first, then everywhere.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::ProtoError;
use super::file::File;
use super::origin::{Filter, Origin, Tree};
use crate::error::{Error, ErrorKind, Result};
use crate::files::{Entry, EntryKind};
use crate::source::{Position, shown};
use crate::text::{nearest, short_name};

/// A message to find, and the line that asks for it.
pub(crate) struct Wanted<'a> {
    pub name: &'a str,
    pub position: Option<&'a Position>,
}

/// The files of some folders. One that cannot be read matters only if a message is not found.
#[derive(Default)]
pub(super) struct Opened {
    files: Vec<Arc<File>>,
    unreadable: Vec<Error>,
}

impl Opened {
    fn all(tree: &Tree, paths: &[PathBuf], filter: Filter) -> Self {
        let mut opened = Self::default();
        for result in paths.par_iter().map(|path| tree.open(path, filter)).collect::<Vec<_>>() {
            match result {
                Ok(file) => opened.files.extend(file),
                Err(error) => opened.unreadable.push(error),
            }
        }
        opened
    }

    fn directly_in(tree: &Tree, folder: &Path, filter: Filter) -> Self {
        match tree.files.list(folder) {
            Ok(entries) => {
                let protos = entries.iter().filter(|entry| is_proto(entry));
                Self::all(
                    tree,
                    &protos.map(|entry| folder.join(&entry.name)).collect::<Vec<_>>(),
                    filter,
                )
            }
            Err(error) => Self { files: Vec::new(), unreadable: vec![error] },
        }
    }

    /// For when absence is to be believed. What git has lost of a revision may hide anything.
    pub fn complete(self) -> Result<Vec<Arc<File>>> {
        let lost = self.unreadable.into_iter().find(|error| error.kind() == ErrorKind::Baseline);
        lost.map_or(Ok(self.files), Err)
    }

    /// The files that declare each of the wanted names.
    fn homes<'a>(&'a self, wanted: &HashSet<&str>) -> HashMap<&'a str, Vec<&'a Arc<File>>> {
        let mut homes: HashMap<_, Vec<_>> = HashMap::default();
        for file in &self.files {
            for name in file.outline.messages.iter().filter(|name| wanted.contains(name.as_str())) {
                homes.entry(name.as_str()).or_default().push(file);
            }
        }
        homes
    }
}

fn is_proto(entry: &Entry) -> bool {
    Path::new(&entry.name)
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("proto"))
}

/// The file of each wanted message.
pub(super) fn find(origin: &Origin, wanted: &[Wanted]) -> Result<Vec<Arc<File>>> {
    let names: HashSet<&str> = wanted.iter().map(|wanted| wanted.name).collect();
    let package_folders = |name: &str| match origin {
        Origin::Tree(tree) if tree.message_dir.is_none() => package_folders(tree, name),
        _ => Vec::new(),
    };
    let mut nearby: HashMap<PathBuf, Opened> = HashMap::default();
    if let Origin::Tree(tree) = origin {
        let mut folders: HashMap<PathBuf, HashSet<&str>> = HashMap::default();
        for name in &names {
            for folder in package_folders(name) {
                folders.entry(folder).or_default().insert(short_name(name));
            }
        }
        let open = |(folder, names): &(PathBuf, HashSet<&str>)| {
            (folder.clone(), Opened::directly_in(tree, folder, Filter::Declaring(names)))
        };
        nearby.par_extend(Vec::from_iter(folders).par_iter().map(open));
    }
    let nearby: HashMap<_, _> =
        nearby.iter().map(|(folder, opened)| (folder, opened.homes(&names))).collect();
    let near =
        |name: &str| package_folders(name).into_iter().find_map(|folder| nearby[&folder].get(name));
    let missing: HashSet<_> =
        names.iter().filter(|name| near(name).is_none()).map(|name| short_name(name)).collect();
    let mut elsewhere = Opened::default();
    if !missing.is_empty() {
        // Walking the folders takes only one core, so the others parse what has been found.
        let found = names.iter().filter_map(|name| Some((near(name)?[0], *name)));
        (elsewhere, ()) = rayon::join(
            || everywhere(origin, Filter::Declaring(&missing)),
            || File::parse_all(found.clone()),
        );
    }
    let elsewhere = elsewhere.homes(&names);

    let find_one = |name: &str| match near(name).or_else(|| elsewhere.get(name)) {
        Some(homes) => only_one(origin, name, homes),
        None => Err(not_found(origin, name, &everywhere(origin, Filter::Any))),
    };
    wanted
        .iter()
        .map(|wanted| find_one(wanted.name).map_err(|error| error.or_at(wanted.position)))
        .collect()
}

/// A package is in lower case and a message is not, by convention; the wider search covers the rest.
fn package_folders(tree: &Tree, name: &str) -> Vec<PathBuf> {
    let (scope, _) = name.rsplit_once('.').unwrap_or_default();
    let package = scope.split('.').take_while(|part| !part.starts_with(char::is_uppercase));
    let folder: PathBuf = package.collect();
    let folders = tree.roots.searched().map(|root| root.folder.join(&folder));
    folders
        .filter(|folder| !tree.roots.excluded.iter().any(|excluded| folder.starts_with(excluded)))
        .collect()
}

fn only_one(origin: &Origin, name: &str, homes: &[&Arc<File>]) -> Result<Arc<File>> {
    let real_path = |file: &File| match origin {
        Origin::Tree(tree) => tree.files.real_path(&file.source.path),
        Origin::Set(_) => Some(file.source.path.clone()),
    };
    let first = homes[0];
    match homes[1..].iter().find(|other| real_path(other) != real_path(first)) {
        None => Ok(first.clone()),
        Some(second) => {
            let (first, second) = (first.source.path.clone(), second.source.path.clone());
            Err(ProtoError::DefinedTwice { name: name.to_owned(), first, second }.into())
        }
    }
}

pub(super) fn everywhere(origin: &Origin, filter: Filter) -> Opened {
    match origin {
        Origin::Tree(tree) => match &tree.message_dir {
            Some(folder) => Opened::directly_in(tree, folder, filter),
            None => {
                let (paths, unlisted) = walk(tree);
                let mut opened = Opened::all(tree, &paths, filter);
                opened.unreadable.extend(unlisted);
                opened
            }
        },
        Origin::Set(set) => {
            let mut files: Vec<_> = set.files.values().cloned().collect();
            files.sort_unstable_by(|a, b| a.source.path.cmp(&b.source.path));
            Opened { files, unreadable: Vec::new() }
        }
    }
}

/// Every `.proto` under the roots. Links are followed last, and to each folder once.
/// The errors are those of folders that could not be listed.
fn walk(tree: &Tree) -> (Vec<PathBuf>, Vec<Error>) {
    let (mut protos, mut unlisted) = (Vec::new(), Vec::new());
    let mut visited: HashSet<PathBuf> = HashSet::default();
    let mut starts: VecDeque<_> = tree.roots.searched().map(|root| root.folder.clone()).collect();
    let roots: Vec<_> = starts.iter().filter_map(|root| tree.files.real_path(root)).collect();
    while let Some(start) = starts.pop_front() {
        let Some(real) = tree.files.real_path(&start) else { continue };
        // A link to a folder above a root would pull in the whole disk.
        if !roots.contains(&real) && roots.iter().any(|root| root.starts_with(&real)) {
            continue;
        }
        let mut pending = vec![(start, real)];
        while let Some((folder, real)) = pending.pop() {
            if tree.roots.excluded.contains(&folder) || !visited.insert(real.clone()) {
                continue;
            }
            let entries =
                tree.files.list(&folder).map_err(|error| unlisted.push(error)).unwrap_or_default();
            // Cargo and other tools mark their output folders, which hold copies.
            if entries.iter().any(|entry| entry.name == "CACHEDIR.TAG") {
                continue;
            }
            if !roots.contains(&real)
                && entries.iter().any(|entry| entry.name == ".git")
                && is_worktree(tree, &folder)
            {
                continue;
            }
            for entry in entries.iter().filter(|entry| !is_skipped(entry)) {
                let path = || folder.join(&entry.name);
                match entry.kind {
                    EntryKind::Folder => pending.push((path(), real.join(&entry.name))),
                    EntryKind::Link if !is_proto(entry) => starts.push_back(path()),
                    _ => {}
                }
                if is_proto(entry) {
                    protos.push(path());
                }
            }
        }
    }
    protos.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    (protos, unlisted)
}

/// Another checkout of a repository has a `.git` file that leads into `worktrees`. A submodule's does not.
fn is_worktree(tree: &Tree, folder: &Path) -> bool {
    let Ok(Some(link)) = tree.files.read_text(&folder.join(".git"), 1) else { return false };
    Path::new(link.text.trim_end()).parent().is_some_and(|parent| parent.ends_with("worktrees"))
}

fn is_skipped(entry: &Entry) -> bool {
    let is_bazel_output = entry.kind == EntryKind::Link && entry.name.starts_with("bazel-");
    entry.name.starts_with('.') || entry.name == "node_modules" || is_bazel_output
}

/// A syntax error that may hide the message's declaration from the skim.
pub(super) fn hiding_error(name: &str, files: &[Arc<File>]) -> Option<Error> {
    const MOST_PARSED: usize = 20;
    let declaration = format!(" {}", short_name(name));
    let suspects = files.iter().filter(|file| file.source.text.contains(&declaration));
    suspects.take(MOST_PARSED).find_map(|file| file.definitions().err())
}

fn not_found(origin: &Origin, name: &str, searched: &Opened) -> Error {
    if let Some(error) = hiding_error(name, &searched.files) {
        return error;
    }

    let messages =
        || searched.files.iter().flat_map(|file| &file.outline.messages).map(String::as_str);
    let namesakes =
        messages().filter(|known| short_name(known).eq_ignore_ascii_case(short_name(name)));
    let near = nearest(name, 2, messages())
        .or_else(|| nearest(name, usize::MAX, namesakes))
        .or_else(|| nearest(name, 4, messages()));
    let is_enum =
        searched.files.iter().any(|file| file.outline.enums.iter().any(|known| known == name));
    let help = match (near, searched.unreadable.first()) {
        _ if is_enum => "that is an enum; name a message".to_owned(),
        (Some(near), None) => format!("did you mean `{near}`?"),
        (Some(near), Some(error)) => {
            format!(
                "did you mean `{near}`? Or it is in a file that was skipped: {}",
                error.message()
            )
        }
        (None, Some(error)) => {
            let (cause, help) = (error.message(), error.help().unwrap_or_default());
            format!("it may be in a file that was skipped: {cause}; {help}")
        }
        (None, None) => {
            "give the name with its package, and its folder with -I, --message-dir or `include`"
                .to_owned()
        }
    };
    let looked_in = match origin {
        Origin::Tree(Tree { message_dir: Some(folder), .. }) => {
            format!("the .proto files directly in `{}`", shown(folder))
        }
        Origin::Tree(tree) => tree.roots.describe(),
        Origin::Set(set) => shown(&set.path),
    };
    ProtoError::UnknownMessage { name: name.to_owned(), looked_in, help }.into()
}
