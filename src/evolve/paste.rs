//! The part of a help that can be pasted into a config or a proto.

use foldhash::HashSet;
use itertools::Itertools;

use super::remedy::{OverridePlace, Overrides, Remedy};
use super::{Change, ChangeKind, ConfigTable};
use crate::schema::{Mode, OverrideKey};
use crate::text::{dotted, quoted, short_name, toml_key};

impl Change {
    /// What its field would have to be given, so that the change is no longer objected to.
    pub(super) fn overrides(&self) -> Overrides {
        use ChangeKind::*;
        use OverrideKey as Key;
        let name = short_name(self.column());
        match &self.kind {
            TypeChanged { before, .. } if self.remedy.can_keep_type => {
                vec![(Key::Type, before.to_string())]
            }
            ModeChanged { before: Mode::Nullable, after: Mode::Required }
            | RequiredColumnAdded(_) => {
                vec![(Key::Mode, Mode::Nullable.to_string())]
            }
            ColumnRenamed { .. } => self.remedy.to_name(name),
            TaggedFieldExposed { tag, .. } => vec![(Key::PolicyTag, tag.clone())],
            PolicyTagUndeclared(tags) => {
                tags.iter().map(|tag| (Key::PolicyTag, tag.clone())).collect()
            }
            TaggedColumnReplaced { .. } => {
                Vec::from_iter(self.remedy.lost_tag.clone().map(|tag| (Key::PolicyTag, tag)))
            }
            IgnoredFieldExposed { .. }
            | IgnoredFieldReplaced { .. }
            | MaskedFieldExposed { .. } => {
                vec![(Key::Ignore, true.to_string())]
            }
            RedactedFieldExposed { .. } => vec![(Key::PolicyTag, String::new())],
            _ => self.remedy.to_start_column(),
        }
    }
}

/// Some lines, and the words that say where they go.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Paste {
    /// Whether the lines go at the end of the config, and not into something that it has.
    is_section: bool,
    place: String,
    lines: String,
}

impl Paste {
    fn within(place: String, lines: String) -> Self {
        Self { is_section: false, place, lines }
    }

    fn section(config: &ConfigTable, lines: String) -> Self {
        Self { is_section: true, place: format!("add to {}", config.file_name), lines }
    }

    /// A new table with these keys, in the form that is valid beside what the config has.
    fn table(config: &ConfigTable, path: &[&str], keys: &[String]) -> Self {
        let (name, outer) = path.split_last().expect("a table has a name");
        let spelled = |outer: &[&str]| dotted(&spell(outer), &quoted(name));
        match innermost_inline(config, outer) {
            Some((place, depth)) => Self::within(
                place,
                format!("{} = {{ {} }},", spelled(&outer[depth..]), keys.join(", ")),
            ),
            None => Self::section(config, format!("[{}]\n{}", spelled(outer), keys.join("\n"))),
        }
    }
}

/// The words that say where to paste, and how many keys of `path` lead there.
fn innermost_inline(config: &ConfigTable, path: &[&str]) -> Option<(String, usize)> {
    let keys: Vec<_> = path.iter().map(|key| (*key).to_owned()).collect();
    (1..=keys.len()).rev().find_map(|depth| {
        let position = config.inline_values.get(&keys[..depth])?;
        Some((format!("add at the start of `{}` at {position}", keys[depth - 1]), depth))
    })
}

fn spell(path: &[&str]) -> String {
    path.iter().map(|key| toml_key(key)).join(".")
}

/// Says nothing twice, and puts last what goes at the end of the config.
fn join(pastes: impl Iterator<Item = Paste>) -> Option<String> {
    let (mut text, mut last_place, mut seen) = (String::new(), None, HashSet::default());
    let mut pastes: Vec<_> = pastes.filter(|paste| seen.insert(paste.clone())).collect();
    pastes.sort_by_key(|paste| paste.is_section);
    for paste in pastes {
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
    join(changes.iter().flat_map(|change| {
        let (remedy, config) = (&change.remedy, change.remedy.config());
        let mut pastes = Vec::from_iter(override_for(remedy, change.overrides(), config));
        for pin in &remedy.inner_pins {
            pastes.extend(override_for(&pin.remedy, pin.overrides(), config));
        }
        pastes
    }))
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
    Some(match place {
        OverridePlace::Entry(entry) => {
            Paste::within(format!("set in its entry at {entry}"), keys.join("\n"))
        }
        OverridePlace::Path(path) => {
            Paste::table(config, &["tables", &config.key, "columns", path], &keys)
        }
        OverridePlace::Field(name) => Paste::table(config, &["fields", name], &keys),
        OverridePlace::Type(key) => {
            let line = format!("{} = {}", toml_key(key.name()), quoted(first_value));
            match &config.types_line {
                Some(types) => Paste::within(format!("add to the `types` at {types}"), line),
                None => Paste::section(config, format!("[types]\n{line}")),
            }
        }
    })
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
    let lines = format!("[{}]", options.join(", "));
    Some(Paste::within("give the field this option".to_owned(), lines))
}

pub(super) fn to_reserve(changes: &[&Change]) -> Option<String> {
    join(changes.iter().filter_map(|change| {
        let (message, names) =
            change.remedy.reserve.as_ref().filter(|(_, names)| !names.is_empty())?;
        let spell = |name: &String| if message.uses_editions { name.clone() } else { quoted(name) };
        let names = names.iter().map(spell).join(", ");
        Some(Paste::within(format!("to message {}", message.name), format!("reserved {names};")))
    }))
}

pub(crate) fn to_allow(changes: &[&Change], reason: &str) -> Option<String> {
    let key_of = |change: &Change| change.remedy.config().map(|config| config.key.clone());
    let tables = changes.chunk_by(|a, b| key_of(a) == key_of(b));
    join(tables.filter_map(|own| Some(allow_entries(own[0].remedy.config()?, own, reason))))
}

fn allow_entries(config: &ConfigTable, changes: &[&Change], reason: &str) -> Paste {
    let mut entries = Vec::new();
    for change in changes {
        let keys = [("rule", change.rule().id()), ("column", change.column()), ("reason", reason)];
        let keys = keys.iter().filter(|(_, value)| !value.is_empty());
        entries.push(Vec::from_iter(keys.map(|(key, value)| format!("{key} = {}", quoted(value)))));
    }
    let path = ["tables", &config.key, "allow"];
    let Some((place, depth)) = innermost_inline(config, &path) else {
        let section = |keys: &Vec<String>| format!("[[{}]]\n{}", spell(&path), keys.join("\n"));
        return Paste::section(config, entries.iter().map(section).join("\n"));
    };
    let items: Vec<_> = entries.iter().map(|keys| format!("{{ {} }},", keys.join(", "))).collect();
    let lines = match &path[depth..] {
        [] => items.join("\n"),
        rest => format!("{} = [{}],", spell(rest), items.join(" ")),
    };
    Paste::within(place, lines)
}
