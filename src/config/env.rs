//! Environments, which change a table's place, expiry, labels and policy tags, and never its columns.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::ConfigError;
use super::reader::{Labels, Map, Reader, Text};
use crate::error::{Problem, Result};
use crate::ordered_map::OrderedMap;
use crate::schema::{Expiry, Partitioning, Place, Schema};
use crate::source::Position;
use crate::table::{Settings, is_tag_name};
use crate::text::suggest;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EnvToml {
    project: Option<Text>,
    dataset: Option<Text>,
    location: Option<String>,
    expiration: Option<Text>,
    labels: Option<Labels>,
    policy_tags: Map<Text>,
    tables: Map<EnvTableToml>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EnvTableToml {
    project: Option<Text>,
    dataset: Option<Text>,
    table: Option<Text>,
    expiration: Option<Text>,
    labels: Option<Labels>,
}

#[derive(Clone, Default)]
pub(crate) struct Env {
    pub all_tables: Restated,
    pub tables: OrderedMap<String, Restated>,
    pub location: Option<String>,
    /// For a tag of the top level, the one that takes its place here.
    tags: BTreeMap<String, String>,
}

/// What an environment says of one table, or of all.
#[derive(Clone, Default)]
pub(crate) struct Restated {
    pub place: Place,
    pub expiry: Option<(Expiry, Position)>,
    labels: Option<(BTreeMap<String, String>, Position)>,
    pub line: Option<Position>,
}

impl Env {
    pub fn adjust_settings(&self, table: &str, settings: &mut Settings) {
        for restated in [Some(&self.all_tables), self.tables.get(table)].into_iter().flatten() {
            if let Some((expiry, line)) = &restated.expiry
                && matches!(settings.partitioning, Some(Partitioning::Time { .. }))
            {
                settings.expiry = Some(*expiry);
                settings.lines.expiry = Some(line.clone());
            }
            if let Some((labels, line)) = &restated.labels {
                settings.labels.extend(labels.clone());
                settings.lines.labels = Some(line.clone());
            }
        }
    }

    /// Tags are matched by their values, since those are all that a lock has of a retired column.
    pub fn adjust_tags(&self, schema: &mut Schema) {
        for column in &mut schema.columns {
            let former_tags = column.past.iter_mut().flat_map(|past| &mut past.former_tags);
            for tag in column.policy_tags.iter_mut().flatten().chain(former_tags) {
                if let Some(own) = self.tags.get(tag) {
                    tag.clone_from(own);
                }
            }
            self.adjust_tags(&mut column.fields);
        }
    }
}

impl Reader<'_> {
    /// `named_tags` are those of the top level.
    pub(super) fn env(self, toml: EnvToml, named_tags: &BTreeMap<String, String>) -> Result<Env> {
        let mut tables = OrderedMap::default();
        for (key, table) in toml.tables {
            let place = self.place(table.project, table.dataset, table.table)?;
            let restated = self.restated(place, table.expiration, table.labels)?;
            let line = Some(self.line(&key));
            tables.insert(key.into_inner(), Restated { line, ..restated });
        }
        let place = self.place(toml.project, toml.dataset, None)?;
        Ok(Env {
            all_tables: self.restated(place, toml.expiration, toml.labels)?,
            tables,
            location: toml.location,
            tags: self.replaced_tags(&toml.policy_tags, named_tags)?,
        })
    }

    fn restated(
        self,
        place: Place,
        expiration: Option<Text>,
        labels: Option<Labels>,
    ) -> Result<Restated> {
        let mut restated = Restated { place, ..Restated::default() };
        if let Some(text) = expiration {
            restated.expiry = Some((self.parse(&text, str::parse)?, self.line(&text)));
        }
        if let Some(labels) = labels {
            restated.labels = Some((labels.get_ref().clone(), self.line(&labels)));
        }
        Ok(restated)
    }

    pub(super) fn named_tags(self, toml: &Map<Text>) -> Result<BTreeMap<String, String>> {
        let mut tags = BTreeMap::new();
        for (key, tag) in toml {
            let name = key.get_ref().clone();
            if name.is_empty() || name.contains('/') || !is_tag_name(tag.get_ref()) {
                return Err(ConfigError::BadNamedTag(name).at(&self.line(key)));
            }
            tags.insert(name, tag.get_ref().clone());
        }
        Ok(tags)
    }

    fn replaced_tags(
        self,
        toml: &Map<Text>,
        top_level: &BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, String>> {
        let own = self.named_tags(toml)?;
        let mut replaced = BTreeMap::new();
        for (key, replacement) in toml {
            let (name, line) = (key.get_ref(), self.line(key));
            let Some(tag) = top_level.get(name) else {
                let help = suggest(name, top_level.keys().map(String::as_str));
                return Err(ConfigError::UnknownNamedTag { name: name.clone(), help }.at(&line));
            };
            let mut synonyms = top_level.iter().filter(|(_, other)| *other == tag);
            if let Some((other, _)) =
                synonyms.find(|(other, _)| own.get(*other).unwrap_or(tag) != replacement.get_ref())
            {
                return Err(
                    ConfigError::SplitTag { name: name.clone(), other: other.clone() }.at(&line)
                );
            }
            replaced.insert(tag.clone(), replacement.get_ref().clone());
        }
        Ok(replaced)
    }
}
