//! Resolves type names, from some messages outwards, parsing each file when it is first reached.

use foldhash::{HashMap, HashSet};

use super::ProtoError;
use super::absent::Absent;
use super::file::File;
use super::imports::{FileId, ImportGraph};
use super::model::{Definition, Linked, Message, Node, TypeId};
use super::origin::Origin;
use super::scalar::Scalar;
use super::scope::candidates;
use crate::error::{Error, Problem, Result};
use crate::parallel;
use crate::source::shown;
use crate::text::nearest;

/// A type's file and its full name.
type Declaration = (FileId, String);

pub(super) fn link<'a>(
    origin: &Origin,
    graph: &ImportGraph,
    messages: impl Iterator<Item = (FileId, &'a str)>,
) -> Result<Linked> {
    let mut linker = Linker::new(origin, graph);
    let roots = messages.map(|(file, name)| linker.reach((file, name.to_owned()))).collect();
    let mut nodes = Vec::new();
    while nodes.len() < linker.reached.len() {
        let round = linker.reached[nodes.len()..].to_vec();
        linker.parse(round.iter().map(|(file, _)| *file))?;
        // Names are resolved on all cores. Ids are then given in order, so that they do not vary.
        for (definition, targets) in
            parallel::try_map(&round, |(file, name)| linker.resolve_all(*file, name))?
        {
            let references =
                targets.into_iter().map(|(spelling, target)| (spelling, linker.reach(target)));
            nodes.push(Node { definition, references: references.collect() });
        }
    }
    Ok(Linked { nodes, roots })
}

struct Linker<'a> {
    origin: &'a Origin<'a>,
    graph: &'a ImportGraph,
    declared_in: HashMap<&'a str, Vec<FileId>>,
    parsed: HashSet<FileId>,
    /// In the order of their ids.
    reached: Vec<Declaration>,
    ids: HashMap<Declaration, TypeId>,
}

impl<'a> Linker<'a> {
    fn new(origin: &'a Origin<'a>, graph: &'a ImportGraph) -> Self {
        let mut declared_in: HashMap<_, Vec<_>> = HashMap::default();
        for (id, file) in graph.files.iter().enumerate() {
            file.outline.types().for_each(|name| declared_in.entry(name).or_default().push(id));
        }
        Self {
            origin,
            graph,
            declared_in,
            parsed: HashSet::default(),
            reached: Vec::new(),
            ids: HashMap::default(),
        }
    }

    fn reach(&mut self, declaration: Declaration) -> TypeId {
        *self.ids.entry(declaration).or_insert_with_key(|key| {
            self.reached.push(key.clone());
            TypeId(self.reached.len() - 1)
        })
    }

    fn parse(&mut self, files: impl Iterator<Item = FileId>) -> Result<()> {
        let graph = self.graph;
        let new: Vec<_> = files.filter(|&file| self.parsed.insert(file)).collect();
        File::parse_all(new.iter().map(|&id| &graph.files[id]));
        let imported = |id| graph.visible_from(id).map(|id| &*graph.files[id]);
        new.into_iter().try_for_each(|id| check_lookalikes(&graph.files[id], || imported(id)))
    }

    /// The type's definition, and what each name in it means.
    fn resolve_all(
        &self,
        file: FileId,
        name: &str,
    ) -> Result<(Definition, Vec<(String, Declaration)>)> {
        let definition = self.graph.files[file].definitions()?.types.get(name).cloned();
        let definition = definition.ok_or_else(|| self.unknown(file, "", name))?;
        let mut targets = Vec::new();
        if let Definition::Message(message) = &definition {
            self.check_foreign_options(file, message)?;
            let mut seen = HashSet::default();
            for (spelling, position) in
                spellings(message).filter(|(spelling, _)| seen.insert(*spelling))
            {
                let target = self.resolve(file, name, spelling).map_err(|e| e.or_at(position))?;
                targets.push((spelling.to_owned(), target));
            }
        }
        Ok((definition, targets))
    }

    fn resolve(&self, file: FileId, scope: &str, spelling: &str) -> Result<Declaration> {
        let own = &self.graph.files[file].definitions()?.types;
        for name in candidates(scope, spelling) {
            let declaring = self.declared_in.get(name.as_str()).into_iter().flatten().copied();
            let imported = declaring.filter(|&id| id != file && self.graph.can_see(file, id));
            let here = if own.contains_key(name.as_str()) { Some(file) } else { None };
            let mut homes = here.into_iter().chain(imported);
            let Some(home) = homes.next() else { continue };
            let source = |id: FileId| &self.graph.files[id].source;
            return match homes.find(|&other| source(other).text != source(home).text) {
                None => self.check_not_hidden(file, spelling, &name).map(|()| (home, name)),
                Some(other) => {
                    let (first, second) = (source(home).path.clone(), source(other).path.clone());
                    Err(ProtoError::DefinedTwice { name, first, second }.into())
                }
            };
        }
        Err(self.unknown(file, scope, spelling))
    }

    fn absent(&self, file: FileId) -> Absent<'a> {
        Absent::of(self.origin, self.graph, file)
    }

    /// Refuses to take `found` for `spelling` where an absent file could declare a nearer type.
    fn check_not_hidden(&self, file: FileId, spelling: &str, found: &str) -> Result<()> {
        let package = &self.graph.files[file].outline.package;
        // Inside the file's own messages, no other file can declare anything.
        let is_in_package = found.len() > package.len() + spelling.len();
        if is_in_package || spelling.starts_with('.') || self.graph.is_complete() {
            return Ok(());
        }
        let (first_part, _) = spelling.split_once('.').unwrap_or((spelling, ""));
        let first_found = &found[..found.len() + first_part.len() - spelling.len()];
        let starts_with_type = self.declared_in.contains_key(first_found);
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

    /// Refuses an option that may be a copy of ours in an absent file, since it could hide a field.
    fn check_foreign_options(&self, file: FileId, message: &Message) -> Result<()> {
        if self.graph.is_complete() {
            return Ok(());
        }
        for option in &message.foreign_options {
            let is_declared = |id: FileId| {
                let Ok(definitions) = self.graph.files[id].definitions() else { return false };
                candidates(&message.name, &option.name)
                    .any(|name| definitions.extensions.contains(&name))
            };
            if let Some(error) = self.absent(file).may_declare_option(&option.name, option.key)
                && !self.graph.visible_from(file).chain([file]).any(is_declared)
            {
                return Err(error);
            }
        }
        Ok(())
    }

    fn unknown(&self, file: FileId, scope: &str, spelling: &str) -> Error {
        let mut in_reach = Vec::from_iter(self.graph.visible_from(file).chain([file]));
        in_reach.sort_unstable();
        let in_reach = || in_reach.iter().map(|&id| &self.graph.files[id]);
        // A syntax error can hide a declaration from the skim.
        if let Some(error) = in_reach().find_map(|file| file.definitions().err()) {
            return error;
        }
        let elsewhere =
            candidates(scope, spelling).find_map(|name| self.declared_in.get(name.as_str()));
        let known = || in_reach().flat_map(|file| file.outline.types());
        let near = nearest(spelling, 2, Scalar::names())
            .or_else(|| candidates(scope, spelling).find_map(|name| nearest(&name, 2, known())));
        let help = match (elsewhere, near) {
            (Some(homes), _) => format!(
                "import {}, which declares it",
                shown(&self.graph.files[homes[0]].source.path)
            ),
            (None, near) => match (self.absent(file).may_declare_type(spelling), near) {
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

/// The type names in a message's fields and extra fields.
fn spellings(message: &Message) -> impl Iterator<Item = (&str, Option<&crate::source::Position>)> {
    let fields = message
        .fields
        .iter()
        .filter_map(|field| Some((field.type_spelling()?, field.position.as_ref())));
    let extra = message.options.extra_fields.iter().filter_map(|extra| extra.message.as_deref());
    let with_fallback = fields.chain(extra.map(|spelling| (spelling, None)));
    with_fallback.map(|(spelling, position)| (spelling, position.or(message.position.as_ref())))
}

/// Refuses an option that is nearly ours, unless the file or one that it imports declares it.
pub(super) fn check_lookalikes<'a, I: Iterator<Item = &'a File>>(
    file: &'a File,
    imported: impl Fn() -> I,
) -> Result<()> {
    for (lookalike, position) in &file.definitions()?.lookalikes {
        let suffix = format!(".{}", lookalike.name);
        let declares = |file: &File| {
            let extensions =
                file.definitions().into_iter().flat_map(|definitions| &definitions.extensions);
            extensions
                .filter(|name| *name != lookalike.meant)
                .any(|name| *name == lookalike.name || name.ends_with(&suffix))
        };
        if !imported().chain([file]).any(declares) {
            return Err(ProtoError::MisspeltOption {
                name: lookalike.name.clone(),
                meant: lookalike.meant,
            }
            .at(position));
        }
    }
    Ok(())
}
