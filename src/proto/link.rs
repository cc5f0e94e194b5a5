//! Links types from some messages outwards, parsing each when it is first reached.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::custom_options::{check_lookalikes, with_custom_options};
use super::file::File;
use super::imports::{FileId, ImportGraph};
use super::model::{Definition, Linked, Node, TypeId};
use super::names::{Declaration, Names};
use super::origin::Origin;
use crate::error::Result;
use crate::parallel::TryCollect;

pub(super) fn link<'a>(
    origin: &Origin,
    graph: &ImportGraph,
    messages: impl Iterator<Item = (FileId, &'a str)>,
) -> Result<Linked> {
    let (names, mut reached) = (Names::new(origin, graph), Reached::default());
    let roots = messages.map(|(file, name)| reached.add((file, name.to_owned()))).collect();
    let (mut nodes, mut parsed) = (Vec::new(), HashSet::default());
    while nodes.len() < reached.types.len() {
        let round = reached.types[nodes.len()..].to_vec();
        File::parse_all(round.iter().map(|(file, name)| (&graph.files[*file], name.as_str())));
        for (file, name) in &round {
            for part in graph.files[*file].parts_for(name) {
                if parsed.insert((*file, part)) {
                    check_lookalikes(graph, *file, graph.files[*file].parsed(part)?)?;
                }
            }
        }
        // Names are resolved on all cores. Ids are then given in order, so that they do not vary.
        for (definition, targets) in round
            .par_iter()
            .map(|(file, name)| resolve_all(&names, *file, name))
            .try_collect_in_order()?
        {
            let references =
                targets.into_iter().map(|(spelling, target)| (spelling, reached.add(target)));
            nodes.push(Node { definition, references: references.collect() });
        }
    }
    Ok(Linked { nodes, roots })
}

#[derive(Default)]
struct Reached {
    /// In the order of their ids.
    types: Vec<Declaration>,
    ids: HashMap<Declaration, TypeId>,
}

impl Reached {
    fn add(&mut self, declaration: Declaration) -> TypeId {
        *self.ids.entry(declaration).or_insert_with_key(|key| {
            self.types.push(key.clone());
            TypeId(self.types.len() - 1)
        })
    }
}

/// The type's definition, and what each name in it means.
fn resolve_all(
    names: &Names,
    file: FileId,
    name: &str,
) -> Result<(Definition, Vec<(String, Declaration)>)> {
    let message = match names.graph.files[file].definition(name)? {
        Some(Definition::Message(message)) => with_custom_options(names, file, message)?,
        Some(definition) => return Ok((definition.clone(), Vec::new())),
        None => return Err(names.unknown(file, "", name, None)),
    };
    let (mut targets, mut seen) = (Vec::new(), HashSet::default());
    for field in &message.fields {
        let Some(spelling) = field.type_spelling().filter(|spelling| seen.insert(*spelling)) else {
            continue;
        };
        let target = names
            .resolve(file, name, spelling)
            .and_then(|target| names.check_exported(file, &target).map(|()| target));
        let position = field.position.as_ref().or(message.position.as_ref());
        targets.push((spelling.to_owned(), target.map_err(|error| error.or_at(position))?));
    }
    for spelling in message.options.extra_fields.iter().filter_map(|extra| extra.message.as_deref())
    {
        let target = names.resolve_extra_field(file, name, spelling);
        targets.push((
            spelling.to_owned(),
            target.map_err(|error| error.or_at(message.position.as_ref()))?,
        ));
    }
    Ok((Definition::Message(message), targets))
}
