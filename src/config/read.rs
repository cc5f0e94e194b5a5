//! The config's top level, and the reading of the whole file.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::columns::ColumnToml;
use super::deserializer::{Mistake, Value};
use super::env::EnvToml;
use super::reader::{Map, Reader, Text};
use super::tables::{DefaultsToml, TableToml};
use super::{Config, ConfigError, SetSource, Sources};
use crate::compile::Mapping;
use crate::error::{Problem, Result};
use crate::evolve::{Descriptions, InlineValues};
use crate::files::join;
use crate::proto::Roots;
use crate::source::Source;
use crate::table::Settings;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConfigToml {
    include: Vec<String>,
    descriptor_set: Option<String>,
    schema_dir: Option<String>,
    against: Option<String>,
    discover: bool,
    project: Option<Text>,
    dataset: Option<Text>,
    location: Option<String>,
    profile: Option<Text>,
    recursion_depth: Option<u8>,
    types: Option<Spanned<Map<Text>>>,
    descriptions: Descriptions,
    dropped: Vec<Text>,
    policy_tags: Map<Text>,
    fields: Map<ColumnToml>,
    defaults: DefaultsToml,
    env: Map<EnvToml>,
    tables: Map<TableToml>,
}

impl Config {
    pub fn parse(source: &Arc<Source>) -> Result<Self> {
        let (mut toml, inline_values) = read_toml(source)?;
        let reader = Reader(source);
        let folder = source.path.parent().unwrap_or(&source.path).to_owned();
        let include: Vec<_> = toml.include.iter().map(|path| join(&folder, path)).collect();
        let mut mapping = Mapping {
            fields: Arc::new(reader.shared_overrides(toml.fields)?),
            policy_tags: Arc::new(reader.named_tags(&toml.policy_tags)?),
            ..Mapping::default()
        };
        let extra_columns = toml.defaults.extra_columns.take().unwrap_or_default();
        mapping.extra_columns = reader.extra_columns(&mapping, "", extra_columns)?;
        let settings = Settings { descriptions: toml.descriptions, ..Settings::default() };
        let mut envs = BTreeMap::new();
        for (name, env) in toml.env {
            envs.insert(name.into_inner(), reader.env(env, &mapping.policy_tags)?);
        }
        let mut config = Self {
            path: Some(source.path.clone()),
            sources: Sources {
                roots: Roots::if_any(&include),
                message_dir: None,
                descriptor_set: toml
                    .descriptor_set
                    .map(|path| SetSource::File(join(&folder, path))),
            },
            overrides: Sources::default(),
            schema_dir: toml.schema_dir.map(|path| join(&folder, path)),
            against: toml.against,
            discover: toml.discover,
            location: toml.location,
            place: reader.place(toml.project, toml.dataset, None)?,
            types_line: toml.types.as_ref().map(|types| reader.line(types)),
            inline_values: Arc::new(inline_values),
            mapping: reader.mapping(
                &mapping,
                toml.profile,
                toml.recursion_depth,
                toml.types.map(Spanned::into_inner).unwrap_or_default(),
            )?,
            settings: reader.layout(settings, toml.defaults)?,
            dropped: reader.dropped_fields(&toml.dropped)?,
            envs,
            entries: Vec::new(),
            folder,
        };
        for (key, table) in toml.tables {
            let entry = reader.entry(&config, &key, table)?;
            config.entries.push(entry);
        }
        Ok(config)
    }
}

fn read_toml(source: &Arc<Source>) -> Result<(ConfigToml, InlineValues)> {
    let table = DeTable::parse(&source.text).map_err(|error| {
        let line = source.at_offset(error.span().map_or(0, |span| span.start));
        ConfigError::Syntax(error.message().to_owned()).at(&line)
    })?;
    let document = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    let mut inline_values = InlineValues::new();
    find_inline(source, &document, &mut Vec::new(), &mut inline_values);
    match ConfigToml::deserialize(Value { source, key: "".into(), toml: document }) {
        Ok(toml) => Ok((toml, inline_values)),
        Err(Mistake::Placed(error)) => Err(error),
        Err(other) => Err(ConfigError::Syntax(other.to_string()).into()),
    }
}

/// Notes the tables and lists that are written inline, to which a help cannot append a section. No
/// help adds to anything deeper than `tables.NAME.columns`.
fn find_inline(
    source: &Arc<Source>,
    outer: &Spanned<DeValue>,
    path: &mut Vec<String>,
    found: &mut InlineValues,
) {
    const MOST_KEYS: usize = 3;
    for (key, value) in outer.get_ref().as_table().into_iter().flatten() {
        let text = &source.text[value.span().start..];
        let is_inline = match value.get_ref() {
            DeValue::Table(_) => text.starts_with('{'),
            DeValue::Array(_) => !text.starts_with("[["),
            _ => continue,
        };
        path.push(key.get_ref().to_string());
        if is_inline {
            found.insert(path.clone(), source.at_offset(value.span().start));
        }
        if path.len() < MOST_KEYS {
            find_inline(source, value, path, found);
        }
        path.pop();
    }
}
