//! Refuses keys of `[types]` and `[fields]` that match nothing in the protos.

use foldhash::HashSet;

use super::{Config, ConfigError, Entry};
use crate::compile::{Profile, check_overrides};
use crate::error::{Error, Problem, Result};
use crate::ordered_map::OrderedMap;
use crate::proto::{FieldType, Linked};
use crate::text::{dotted, nearest, suggest};

/// `link_others` links the tables that are not selected. It is called only if a key may be theirs.
pub(crate) fn check_field_keys(
    config: &Config,
    linked: &Linked,
    link_others: impl FnOnce() -> Result<Linked>,
) -> Result<()> {
    let fields = &config.mapping.fields;
    if fields.is_empty() {
        return Ok(());
    }
    let others;
    let mut types: OrderedMap<_, _> = linked.types().map(|ty| (ty.name(), (linked, ty))).collect();
    if !fields.keys().all(|message| types.contains_key(message.as_str())) {
        others = link_others()?;
        types.extend(others.types().map(|ty| (ty.name(), (&others, ty))));
    }
    let mut errors = Vec::new();
    for (name, overrides) in fields.iter() {
        if let Some(&(linked, FieldType::Message(id, _))) = types.get(name.as_str()) {
            errors.extend(check_overrides(linked, id, name, overrides).err());
        } else {
            let messages = types
                .values()
                .filter(|(_, ty)| matches!(ty, FieldType::Message(..)))
                .map(|(_, ty)| ty.name());
            let help = suggest(name, messages);
            for (field, entry) in overrides {
                let (key, message, help) = (dotted(name, field), name.clone(), help.clone());
                errors.push(ConfigError::UnusedMessage { key, message, help }.at(&entry.position));
            }
        }
    }
    Error::first_of(errors).map_or(Ok(()), Err)
}

/// A `[types]` key that no table uses may be there for later, unless it looks like a slip.
pub(crate) fn check_type_keys<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    linked: &Linked,
) -> Result<()> {
    let used: HashSet<_> = linked.types().map(|ty| ty.name()).collect();
    let mut seen = HashSet::default();
    for (key, (_, line)) in
        entries.flat_map(|entry| &entry.mapping.types).flat_map(|types| types.iter())
    {
        let known = || used.iter().copied().chain(Profile::mapped_types().map(|name| name as &str));
        if !seen.insert(key)
            || used.contains(key.as_str())
            || Profile::mapped_types().any(|name| name == key)
        {
            continue;
        }
        // Two versions of one package are near each other on purpose.
        let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
        let help = match nearest(key, 2, known())
            .filter(|near| !key.contains('.') || letters(near) != letters(key))
        {
            Some(near) => format!("did you mean `{near}`?"),
            None if key.contains('.') => continue,
            None => "use a scalar type, `enum`, or a message's or enum's full name, in quotes"
                .to_owned(),
        };
        return Err(ConfigError::UnknownProtoType { name: key.clone(), help }.at(line));
    }
    Ok(())
}
