//! The part of a help that can be pasted into a config or a proto.

use foldhash::HashSet;

use super::Change;
use super::remedy::{ConfigTable, OverridePlace, Overrides, Remedy};
use crate::schema::OverrideKey;
use crate::text::{quoted, toml_key};

/// Some lines, and the words that say where they go.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Paste {
    place: String,
    lines: String,
}

/// What all of `changes` need, with nothing said twice.
fn join<P>(changes: &[&Change], pastes_for: impl Fn(&Change) -> P) -> Option<String>
where
    P: IntoIterator<Item = Paste>,
{
    let (mut text, mut last_place, mut seen) = (String::new(), None, HashSet::default());
    let pastes = changes.iter().flat_map(|change| pastes_for(change));
    for paste in pastes.filter(|paste| seen.insert(paste.clone())) {
        match &last_place {
            None => text += &format!("{}:", paste.place),
            Some(place) if *place != paste.place => text += &format!("\nand {}:", paste.place),
            Some(_) => {}
        }
        text += &format!("\n{}", paste.lines);
        last_place = Some(paste.place);
    }
    last_place.map(|_| text)
}

/// How to override the columns' fields: in the config if there is one, and else by options.
pub(super) fn to_override(changes: &[&Change]) -> Option<String> {
    join(changes, |change| {
        let (remedy, config) = (&change.remedy, change.remedy.config());
        let mut pastes = Vec::from_iter(override_for(remedy, change.overrides(), config));
        for pin in &remedy.inner_pins {
            pastes.extend(override_for(&pin.remedy, pin.overrides(), config));
        }
        pastes
    })
}

fn override_for(
    remedy: &Remedy,
    overrides: Overrides,
    config: Option<&ConfigTable>,
) -> Option<Paste> {
    let (place, (_, first_value)) = (remedy.place.as_ref()?, overrides.first()?);
    let Some(config) = config else { return as_options(&overrides) };
    let mut keys = Vec::new();
    for (key, value) in &overrides {
        let named_tag = config
            .named_tags
            .iter()
            .find(|(_, tag)| *key == OverrideKey::PolicyTag && *tag == value);
        let value = named_tag.map_or(value, |(name, _)| name);
        let value = if *key == OverrideKey::Ignore { value.clone() } else { quoted(value) };
        keys.push(format!("{} = {value}", key.name()));
    }
    let keys = keys.join("\n");
    let in_config = format!("add to {}", config.file_name);
    let (place, lines) = match place {
        OverridePlace::Entry(entry) => (format!("set in its entry at {entry}"), keys),
        OverridePlace::Path(path) => (
            in_config,
            format!("[tables.{}.columns.{}]\n{keys}", toml_key(&config.key), quoted(path)),
        ),
        OverridePlace::Field(name) => (in_config, format!("[fields.{}]\n{keys}", quoted(name))),
        OverridePlace::Type(key) => {
            let line = format!("{} = {}", toml_key(key.name()), quoted(first_value));
            match &config.types_line {
                Some(types) => (format!("add to the `types` at {types}"), line),
                None => (in_config, format!("[types]\n{line}")),
            }
        }
    };
    Some(Paste { place, lines })
}

fn as_options(overrides: &Overrides) -> Option<Paste> {
    let mut options = Vec::new();
    for (key, value) in overrides {
        let option = match key {
            OverrideKey::Name => "(gen_bq_schema.bigquery).name",
            OverrideKey::PolicyTag if !value.is_empty() => "(gen_bq_schema.bigquery).policy_tags",
            OverrideKey::Type => "(bqschema.options).bq_type",
            _ => return None,
        };
        options.push(format!("{option} = {}", quoted(value)));
    }
    Some(Paste {
        place: "give the field this option".to_owned(),
        lines: format!("[{}]", options.join(", ")),
    })
}

pub(super) fn to_reserve(changes: &[&Change]) -> Option<String> {
    join(changes, |change| {
        let (message, names) =
            change.remedy.reserve.as_ref().filter(|(_, names)| !names.is_empty())?;
        let spell = |name: &String| if message.uses_editions { name.clone() } else { quoted(name) };
        let names = names.iter().map(spell).collect::<Vec<_>>().join(", ");
        Some(Paste {
            place: format!("to message {}", message.name),
            lines: format!("reserved {names};"),
        })
    })
}

pub(crate) fn to_allow(changes: &[&Change], reason: &str) -> Option<String> {
    join(changes, |change| {
        let config = change.remedy.config()?;
        let keys = [("rule", change.rule().id()), ("column", change.column()), ("reason", reason)];
        let keys = keys.map(|(key, value)| format!("{key} = {}", quoted(value)));
        Some(match &config.inline_allow {
            Some(list) => Paste {
                place: format!("add to the `allow` list at {list}"),
                lines: format!("{{ {} }},", keys.join(", ")),
            },
            None => Paste {
                place: format!("add to {}", config.file_name),
                lines: format!("[[tables.{}.allow]]\n{}", toml_key(&config.key), keys.join("\n")),
            },
        })
    })
}
