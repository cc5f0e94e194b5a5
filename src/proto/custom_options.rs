//! Options that go by other names than ours. Only their declarations say whether they are copies.

use std::sync::Arc;

use prost_types::UninterpretedOption;

use super::ProtoError;
use super::definitions::Definitions;
use super::imports::{FileId, ImportGraph};
use super::model::{Definition, Message};
use super::names::Names;
use super::options::{EXTENSIONS, Place, Values, Vocabulary, encoded_number, is_custom, key_of};
use super::outline::Extension;
use super::scalar::Scalar;
use super::scope::candidates;
use crate::error::{Problem, Result};

/// The message with what copies of our options say of it. An option that nothing declares is an error.
pub(super) fn with_custom_options(
    names: &Names,
    file: FileId,
    message: &Arc<Message>,
) -> Result<Arc<Message>> {
    let mut message = message.clone();
    for element in message.clone().custom_options.iter() {
        let (place, position) = match element.field {
            Some(index) => (Place::Field, message.fields[index].position.clone()),
            None => (Place::Message, message.position.clone()),
        };
        let mut copies = Vec::new();
        for option in element.options.iter().filter(|option| is_custom(option, &message.name)) {
            let vocabulary = vocabulary_of(names, file, &message.name, option, place);
            copies.extend(
                vocabulary
                    .map_err(|error| error.or_at(position.as_ref()))?
                    .map(|vocabulary| (vocabulary, option)),
            );
        }
        if copies.is_empty() {
            continue;
        }
        let message = Arc::make_mut(&mut message);
        let mut read = || {
            let mut values = Values::read(&element.options, place, &message.name)?;
            for (vocabulary, option) in &copies {
                values.merge_copy(vocabulary, option)?;
            }
            match element.field {
                Some(index) => message.fields[index].options = values.for_field(),
                None => message.options = values.for_message()?,
            }
            Ok(())
        };
        read().map_err(|problem: ProtoError| problem.at(&position))?;
    }
    Ok(message)
}

/// `None` for an option that is someone else's.
fn vocabulary_of(
    names: &Names,
    file: FileId,
    scope: &str,
    option: &UninterpretedOption,
    place: Place,
) -> Result<Option<Vocabulary>> {
    let name = &option.name[0].name_part;
    let find = |is_it: &dyn Fn(&Extension) -> bool| {
        names.graph.option_sources(file).find_map(|id| {
            Some((
                id,
                names.graph.files[id]
                    .outline
                    .extensions
                    .iter()
                    .find(|extension| is_it(extension))?,
            ))
        })
    };
    let declared = match encoded_number(option) {
        Some(number) => match find(&|extension| {
            extension.number == number && extension.extendee == place.extendee()
        }) {
            // The set was made without its imports.
            None => return Ok(Vocabulary::ours(number, place)),
            declared => declared,
        },
        None => candidates(scope, name).find_map(|full| find(&|extension| extension.name == full)),
    };
    let Some((home, extension)) = declared else {
        let absent = names.absent(file);
        if absent.is_empty() {
            let broken = names
                .graph
                .option_sources(file)
                .find_map(|id| names.graph.files[id].definitions().err());
            return Err(
                broken.unwrap_or_else(|| ProtoError::UndeclaredOption(format!("({name})")).into())
            );
        }
        // It may be a copy of ours, which could hide a field.
        return key_of(option, place)
            .and_then(|key| absent.may_declare_option(name, key))
            .map_or(Ok(None), Err);
    };
    let Some(ours) = Vocabulary::ours(extension.number, place) else { return Ok(None) };
    if EXTENSIONS.iter().any(|known| known.name == extension.name) {
        return Ok(Some(ours));
    }
    let scope = extension.name.rsplit_once('.').map_or("", |(scope, _)| scope);
    if extension.type_name.is_empty() || Scalar::names().contains(&&*extension.type_name) {
        return Ok(None);
    }
    let (home, type_name) = names.resolve(home, scope, &extension.type_name)?;
    Ok(match names.graph.files[home].definition(&type_name)? {
        Some(Definition::Message(declared)) => ours.copied_as(&declared.declared_fields()),
        _ => None,
    })
}

/// Refuses an option that is nearly ours, unless the file or one that it imports declares it.
pub(super) fn check_lookalikes(
    graph: &ImportGraph,
    file: FileId,
    parsed: &Definitions,
) -> Result<()> {
    for (lookalike, position) in &parsed.lookalikes {
        let suffix = format!(".{}", lookalike.name);
        let mut extensions =
            graph.option_sources(file).flat_map(|id| &graph.files[id].outline.extensions);
        let declares = |extension: &Extension| {
            extension.name != lookalike.meant
                && (extension.name == lookalike.name || extension.name.ends_with(&suffix))
        };
        if !extensions.any(declares) {
            return Err(lookalike.problem().at(position));
        }
    }
    Ok(())
}
