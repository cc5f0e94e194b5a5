//! `[tables]`, and the `[defaults]` that they start from.

use std::fmt;
use std::sync::Arc;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::columns::{ColumnToml, ExtraColumnToml};
use super::reader::{Labels, Map, Reader, Text};
use super::{Config, ConfigError, Entry};
use crate::compile::{Mapping, TypeMap};
use crate::error::{Problem, Result};
use crate::evolve::{Descriptions, Dropped, DroppedField, Rule};
use crate::lock::Allow;
use crate::schema::description::{MAX_TABLE_CHARS, truncate};
use crate::schema::{Partitioning, TimeUnit, Type};
use crate::table::{IdPart, Settings, SettingsError};
use crate::text::is_identifier;

/// The keys that `[defaults]` shares with a table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct DefaultsToml {
    partition: Option<Spanned<Partition>>,
    require_partition_filter: Option<Spanned<bool>>,
    cluster: Option<Spanned<Vec<String>>>,
    labels: Option<Labels>,
    pub extra_columns: Option<Vec<ExtraColumnToml>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TableToml {
    message: Option<Text>,
    project: Option<Text>,
    dataset: Option<Text>,
    table: Option<Text>,
    profile: Option<Text>,
    recursion_depth: Option<u8>,
    types: Map<Text>,
    partition: Option<Spanned<Partition>>,
    require_partition_filter: Option<Spanned<bool>>,
    cluster: Option<Spanned<Vec<String>>>,
    labels: Option<Labels>,
    friendly_name: Option<String>,
    description: Option<String>,
    descriptions: Option<Descriptions>,
    enable_change_history: Option<bool>,
    allow: Vec<AllowToml>,
    dropped: Vec<Text>,
    columns: Map<ColumnToml>,
    extra_columns: Option<Vec<ExtraColumnToml>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AllowToml {
    rule: Text,
    column: Option<String>,
    reason: Option<String>,
}

enum Partition {
    /// `partition = false`, which takes away the default.
    Off,
    By(PartitionToml),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PartitionToml {
    field: Option<String>,
    unit: Option<Text>,
    expiration: Option<Text>,
    range: Option<RangeToml>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RangeToml {
    start: i64,
    end: i64,
    interval: i64,
}

/// serde's `untagged` would lose the lines of the values inside.
impl<'de> Deserialize<'de> for Partition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PartitionVisitor)
    }
}

struct PartitionVisitor;

impl<'de> Visitor<'de> for PartitionVisitor {
    type Value = Partition;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("false, or a table such as { field = \"created_at\" }")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Partition, E> {
        if value {
            Err(E::invalid_value(Unexpected::Bool(value), &self))
        } else {
            Ok(Partition::Off)
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Partition, A::Error> {
        PartitionToml::deserialize(MapAccessDeserializer::new(keys)).map(Partition::By)
    }
}

impl Reader<'_> {
    pub(super) fn mapping(
        self,
        outer: &Mapping,
        profile: Option<Text>,
        recursion_depth: Option<u8>,
        types: Map<Text>,
    ) -> Result<Mapping> {
        let mut own = TypeMap::default();
        for (key, ty) in &types {
            let name = key.get_ref().trim_start_matches('.').to_owned();
            own.insert(name, (self.parse(ty, Type::parse)?, self.line(key)));
        }
        let mut types = outer.types.clone();
        if !own.is_empty() {
            types.insert(0, Arc::new(own));
        }
        Ok(Mapping {
            profile: self.parse_optional(profile, str::parse)?.unwrap_or(outer.profile),
            recursion_depth: recursion_depth.map_or(outer.recursion_depth, usize::from),
            types,
            ..outer.clone()
        })
    }

    pub(super) fn entry(self, config: &Config, key: &Text, mut toml: TableToml) -> Result<Entry> {
        self.parse(key, |key| IdPart::Table.check(key))?;
        let settings = self.settings(&config.settings, key, &mut toml)?;
        let mut mapping =
            self.mapping(&config.mapping, toml.profile, toml.recursion_depth, toml.types)?;
        mapping.columns = self.overrides(toml.columns)?;
        if let Some(columns) = toml.extra_columns {
            mapping.extra_columns = self.extra_columns(&mapping, "", columns)?;
        }
        Ok(Entry {
            key: key.get_ref().clone(),
            settings,
            dropped: self.dropped(toml.dropped)?,
            message_line: toml.message.as_ref().map(|message| self.line(message)),
            message: toml
                .message
                .map(|message| message.get_ref().trim_start_matches('.').to_owned()),
            place: self.place(toml.project, toml.dataset, toml.table)?,
            mapping,
            allow: toml.allow.into_iter().map(|allow| self.allow(allow)).collect::<Result<_>>()?,
        })
    }

    fn dropped(self, paths: Vec<Text>) -> Result<Dropped> {
        let mut dropped = Dropped::default();
        for path in paths {
            self.path(&path)?;
            dropped.add(path.get_ref(), self.line(&path));
        }
        Ok(dropped)
    }

    pub(super) fn dropped_fields(self, names: &[Text]) -> Result<Vec<DroppedField>> {
        let mut fields = Vec::new();
        for text in names {
            let (full_name, line) = (text.get_ref().trim_start_matches('.'), self.line(text));
            match full_name.rsplit_once('.') {
                Some((message, name)) if full_name.split('.').all(is_identifier) => {
                    fields.push(DroppedField { message: message.into(), name: name.into(), line });
                }
                _ => return Err(ConfigError::DroppedNoField(text.get_ref().clone()).at(&line)),
            }
        }
        Ok(fields)
    }

    fn allow(self, toml: AllowToml) -> Result<Allow> {
        let rule: Rule = self.parse(&toml.rule, str::parse)?;
        let line = self.line(&toml.rule);
        let is_about_table = matches!(
            rule,
            Rule::PartitioningChanged | Rule::RetentionShortened | Rule::TooManyColumns
        );
        if toml.column.is_none() && !is_about_table {
            return Err(ConfigError::AllowNeedsColumn.at(&line));
        }
        Ok(Allow { rule, column: toml.column.unwrap_or_default(), reason: toml.reason, line })
    }

    fn settings(self, defaults: &Settings, key: &Text, toml: &mut TableToml) -> Result<Settings> {
        let own_filter = toml.require_partition_filter.clone().filter(|filter| *filter.get_ref());
        let own = DefaultsToml {
            partition: toml.partition.take(),
            require_partition_filter: toml.require_partition_filter.take(),
            cluster: toml.cluster.take(),
            labels: toml.labels.take(),
            extra_columns: None,
        };
        let mut settings = self.layout(defaults.clone(), own)?;
        if let Some(filter) = own_filter
            && settings.partitioning.is_none()
        {
            let problem =
                SettingsError::BadPartitioning("`require_partition_filter` needs a `partition`");
            return Err(problem.at(&self.line(&filter)));
        }
        settings.lines.table = Some(self.line(key));
        Ok(Settings {
            friendly_name: toml.friendly_name.take(),
            description: toml.description.take().map(|text| truncate(text, MAX_TABLE_CHARS)),
            descriptions: toml.descriptions.unwrap_or(defaults.descriptions),
            enable_change_history: toml.enable_change_history,
            ..without_idle_filter(settings)
        })
    }

    /// Each key replaces what `settings` has, except that labels are merged.
    pub(super) fn layout(self, mut settings: Settings, toml: DefaultsToml) -> Result<Settings> {
        if let Some(partition) = toml.partition {
            let line = self.line(&partition);
            (settings.partitioning, settings.expiry) = match partition.into_inner() {
                Partition::Off => (None, None),
                Partition::By(toml) => {
                    let expiry = self.parse_optional(toml.expiration.clone(), str::parse)?;
                    (
                        Some(self.partitioning(toml).map_err(|error| error.or_at(Some(&line)))?),
                        expiry,
                    )
                }
            };
            (settings.lines.partition, settings.lines.expiry) = (Some(line.clone()), Some(line));
        }
        if let Some(filter) = toml.require_partition_filter {
            settings.require_partition_filter = Some(filter.into_inner());
        }
        if let Some(cluster) = toml.cluster {
            settings.lines.cluster = Some(self.line(&cluster));
            settings.clustering = Some(cluster.into_inner());
        }
        if let Some(labels) = toml.labels {
            settings.lines.labels = Some(self.line(&labels));
            settings.labels.extend(labels.into_inner());
        }
        Ok(settings)
    }

    fn partitioning(self, toml: PartitionToml) -> Result<Partitioning> {
        Ok(match (toml.range, toml.field, toml.unit) {
            (None, column, unit) => Partitioning::Time {
                column,
                unit: self.parse_optional(unit, TimeUnit::parse)?.unwrap_or(TimeUnit::Day),
            },
            (Some(range), Some(column), None) => Partitioning::Range {
                column,
                start: range.start,
                end: range.end,
                interval: range.interval,
            },
            _ => {
                return Err(SettingsError::BadPartitioning(
                    "a `range` takes a `field` and no `unit`",
                )
                .into());
            }
        })
    }
}

/// A partition filter that the defaults require is only for the tables that have partitions.
pub(super) fn without_idle_filter(mut settings: Settings) -> Settings {
    if settings.partitioning.is_none() && settings.require_partition_filter == Some(true) {
        settings.require_partition_filter = None;
    }
    settings
}
