//! What a type's name means in a file, by protoc's rules, and without guessing.

use foldhash::{HashMap, HashSet};

use super::ProtoError;
use super::absent::Absent;
use super::imports::{FileId, ImportGraph};
use super::origin::Origin;
use super::scalar::Scalar;
use super::scope::candidates;
use crate::error::{Error, Result};
use crate::source::shown;
use crate::text::nearest;

/// A type's file and its full name.
pub(super) type Declaration = (FileId, String);

pub(super) struct Names<'a> {
    origin: &'a Origin<'a>,
    pub graph: &'a ImportGraph,
    declared_in: HashMap<&'a str, Vec<FileId>>,
    /// Every package, and every one around those.
    packages: HashSet<&'a str>,
}

fn with_outer_packages(package: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(package), |package| Some(package.rsplit_once('.')?.0))
}

impl<'a> Names<'a> {
    pub fn new(origin: &'a Origin<'a>, graph: &'a ImportGraph) -> Self {
        // Growing the map would hash every long name again.
        let types = graph.files.iter().map(|file| file.outline.types().count()).sum();
        let declared_in = HashMap::with_capacity_and_hasher(types, Default::default());
        let mut names = Self { origin, graph, declared_in, packages: HashSet::default() };
        for (id, file) in graph.files.iter().enumerate() {
            file.outline
                .types()
                .for_each(|name| names.declared_in.entry(name).or_default().push(id));
            names.packages.extend(with_outer_packages(&file.outline.package));
        }
        names
    }

    pub fn absent(&self, file: FileId) -> Absent<'a> {
        Absent::of(self.origin, self.graph, file)
    }

    /// The innermost scope that has the name's first part decides, even if it lacks the rest.
    pub fn resolve(&self, file: FileId, scope: &str, spelling: &str) -> Result<Declaration> {
        let rest = spelling.find('.').filter(|&dot| dot > 0).map_or("", |dot| &spelling[dot..]);
        for name in candidates(scope, spelling) {
            if let Some(home) = self.home_of(file, &name)? {
                self.check_not_hidden(file, spelling, &name, &name[..name.len() - rest.len()])?;
                return Ok((home, name));
            }
            let first_part = &name[..name.len() - rest.len()];
            if !rest.is_empty()
                && (self.home_of(file, first_part)?.is_some()
                    || self.sees_package(file, first_part))
            {
                return Err(self.unknown(file, scope, spelling, Some(first_part)));
            }
        }
        Err(self.unknown(file, scope, spelling, None))
    }

    /// protoc-gen-bq-schema lets `extra_fields` name one of Google's types without importing it.
    pub fn resolve_extra_field(
        &self,
        file: FileId,
        scope: &str,
        spelling: &str,
    ) -> Result<Declaration> {
        let name = spelling.trim_start_matches('.');
        self.resolve(file, scope, spelling).or_else(|error| match self.declared_in.get(name) {
            _ if !name.starts_with("google.protobuf.") => Err(error),
            Some(homes) => Ok((homes[0], name.to_owned())),
            None => Err(ProtoError::UnknownExtraType(name.to_owned()).into()),
        })
    }

    /// The file that declares this full name, among those that `file` can see.
    fn home_of(&self, file: FileId, name: &str) -> Result<Option<FileId>> {
        let here = self.graph.files[file].definition(name)?.map(|_| file);
        let declaring = self.declared_in.get(name).into_iter().flatten().copied();
        let mut homes = here
            .into_iter()
            .chain(declaring.filter(|&id| id != file && self.graph.can_see(file, id)));
        let Some(home) = homes.next() else { return Ok(None) };
        let source = |id: FileId| &self.graph.files[id].source;
        match homes.find(|&other| source(other).text != source(home).text) {
            None => Ok(Some(home)),
            Some(other) => {
                let (first, second) = (source(home).path.clone(), source(other).path.clone());
                Err(ProtoError::DefinedTwice { name: name.to_owned(), first, second }.into())
            }
        }
    }

    /// For this, protoc counts the files of `import option` too.
    fn sees_package(&self, file: FileId, name: &str) -> bool {
        let is_in_it = |id: FileId| {
            with_outer_packages(&self.graph.files[id].outline.package)
                .any(|package| package == name)
        };
        self.packages.contains(name) && self.graph.option_sources(file).any(is_in_it)
    }

    /// Refuses a type that is `local` to another file.
    pub fn check_exported(&self, file: FileId, (home, name): &Declaration) -> Result<()> {
        let declaring = &self.graph.files[*home];
        if *home != file && declaring.outline.local_types.binary_search(name).is_ok() {
            return Err(ProtoError::LocalType {
                name: name.clone(),
                file: declaring.source.path.clone(),
            }
            .into());
        }
        Ok(())
    }

    /// Refuses to take `found` for `spelling` where a nearer type may be in a file that is absent or
    /// broken. `first_part` is what the name's first part was found to be.
    fn check_not_hidden(
        &self,
        file: FileId,
        spelling: &str,
        found: &str,
        first_part: &str,
    ) -> Result<()> {
        let package = &self.graph.files[file].outline.package;
        // Inside the file's own messages, no other file can declare anything.
        let is_in_package = package.is_empty() || found.len() > package.len() + spelling.len();
        if is_in_package || spelling.starts_with('.') {
            return Ok(());
        }
        let starts_with_type = self.declared_in.contains_key(first_part);
        if starts_with_type && let Some(error) = self.syntax_error_in_reach(file) {
            return Err(error);
        }
        if self.graph.is_complete() {
            return Ok(());
        }
        let absent = self.absent(file);
        for nearer in candidates(package, spelling).take_while(|name| name != found) {
            let doubt = if starts_with_type {
                absent.may_hide_type(&nearer)
            } else {
                absent.may_hide_package(&nearer)
            };
            if let Some(error) = doubt {
                return Err(error);
            }
        }
        Ok(())
    }

    /// A syntax error can hide a declaration from the skim.
    pub fn syntax_error_in_reach(&self, file: FileId) -> Option<Error> {
        let mut in_reach = [file].into_iter().chain(self.graph.visible_from(file));
        in_reach.find_map(|id| self.graph.files[id].definitions().err())
    }

    /// `nearer` is the message or package that took the name's first part, if one did.
    pub fn unknown(
        &self,
        file: FileId,
        scope: &str,
        spelling: &str,
        nearer: Option<&str>,
    ) -> Error {
        if let Some(error) = self.syntax_error_in_reach(file) {
            return error;
        }
        let in_reach: Vec<_> = [file].into_iter().chain(self.graph.visible_from(file)).collect();
        let elsewhere = candidates(scope, spelling)
            .find_map(|name| Some((self.declared_in.get(name.as_str())?[0], name)));
        let known = || in_reach.iter().flat_map(|&id| self.graph.files[id].outline.types());
        let near = nearest(spelling, 2, Scalar::names())
            .or_else(|| candidates(scope, spelling).find_map(|name| nearest(&name, 2, known())));
        let help = match (elsewhere, nearer) {
            (Some((home, name)), Some(nearer)) if in_reach.contains(&home) => {
                format!("its first part means `{nearer}` here. For the outer type, write `.{name}`")
            }
            (Some((home, _)), _) => {
                format!("import {}, which declares it", shown(&self.graph.files[home].source.path))
            }
            (None, _) => match (self.absent(file).may_declare_type(spelling), near) {
                (Some(error), None) => return error,
                (Some(error), Some(near)) => {
                    format!("did you mean `{near}`? Otherwise, {}", error.message())
                }
                (None, Some(near)) => format!("did you mean `{near}`?"),
                (None, None) => "declare it, or import the file that does".to_owned(),
            },
        };
        ProtoError::UnknownType { name: spelling.to_owned(), help }.into()
    }
}
