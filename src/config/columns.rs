//! `columns`, `[fields]` and `extra_columns`.

use serde::Deserialize;

use super::ConfigError;
use super::reader::{Map, Reader, Text};
use crate::compile::{ColumnOverride, Mapping, Overrides};
use crate::error::{Problem, Result};
use crate::ordered_map::OrderedMap;
use crate::schema::description::{MAX_COLUMN_CHARS, truncate};
use crate::schema::limits::{MAX_DEPTH, check_names};
use crate::schema::{Column, EpochUnit, Mode, Schema, SchemaError, Type};
use crate::source::Position;
use crate::text::dotted;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ColumnToml {
    name: Option<String>,
    r#type: Option<Text>,
    mode: Option<Text>,
    description: Option<String>,
    default: Option<String>,
    policy_tag: Option<String>,
    ignore: Option<bool>,
    unit: Option<EpochUnit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExtraColumnToml {
    name: Text,
    r#type: Text,
    mode: Option<Text>,
    description: Option<String>,
    default: Option<String>,
    policy_tag: Option<String>,
    #[serde(default)]
    fields: Vec<ExtraColumnToml>,
}

impl Reader<'_> {
    pub(super) fn overrides(self, columns: Map<ColumnToml>) -> Result<Overrides> {
        let mut root = ColumnOverride::default();
        for (path, toml) in columns {
            let line = self.line(&path);
            let names = self.path(&path)?;
            let entry = names.iter().fold(&mut root, |outer, &name| {
                let blank =
                    || ColumnOverride { position: Some(line.clone()), ..ColumnOverride::default() };
                outer.inner.entry(name.to_owned()).or_insert_with(blank)
            });
            *entry = ColumnOverride {
                inner: std::mem::take(&mut entry.inner),
                ..self.column_override(toml, line)?
            };
        }
        Ok(root.inner)
    }

    pub(super) fn shared_overrides(
        self,
        fields: Map<ColumnToml>,
    ) -> Result<OrderedMap<String, Overrides>> {
        let mut messages: OrderedMap<_, Overrides> = OrderedMap::default();
        for (key, toml) in fields {
            let line = self.line(&key);
            let Some((message, field)) = key.get_ref().trim_start_matches('.').rsplit_once('.')
            else {
                return Err(ConfigError::BadFieldKey(key.into_inner()).at(&line));
            };
            let entry = self.column_override(toml, line.clone())?;
            if messages
                .entry(message.to_owned())
                .or_default()
                .insert(field.to_owned(), entry)
                .is_some()
            {
                return Err(
                    ConfigError::Syntax(format!("duplicate key `{message}.{field}`")).at(&line)
                );
            }
        }
        Ok(messages)
    }

    fn column_override(self, toml: ColumnToml, line: Position) -> Result<ColumnOverride> {
        Ok(ColumnOverride {
            name: toml.name,
            ty: self.parse_optional(toml.r#type, Type::parse)?,
            mode: self.parse_optional(toml.mode, Mode::parse)?,
            description: toml.description,
            default: toml.default,
            policy_tag: toml.policy_tag,
            ignore: toml.ignore,
            unit: toml.unit,
            inner: Overrides::new(),
            position: Some(line),
            is_written: true,
        })
    }

    pub(super) fn extra_columns(
        self,
        mapping: &Mapping,
        parent: &str,
        columns: Vec<ExtraColumnToml>,
    ) -> Result<Vec<Column>> {
        let columns = columns
            .into_iter()
            .map(|column| self.extra_column(mapping, parent, column))
            .collect::<Result<Vec<_>>>()?;
        check_names(parent, &columns)?;
        Ok(columns)
    }

    fn extra_column(
        self,
        mapping: &Mapping,
        parent: &str,
        toml: ExtraColumnToml,
    ) -> Result<Column> {
        let (path, line) = (dotted(parent, toml.name.get_ref()), self.line(&toml.name));
        if parent.split('.').count() >= MAX_DEPTH {
            return Err(SchemaError::TooDeep(path).at(&line));
        }
        let mode = self.parse_optional(toml.mode, Mode::parse)?.unwrap_or(Mode::Nullable);
        let tags = toml.policy_tag.map(|tag| mapping.resolve_tags(tag)).transpose();
        let column = Column {
            description: truncate(toml.description.unwrap_or_default(), MAX_COLUMN_CHARS),
            default: toml.default.filter(|default| !default.trim().is_empty()),
            policy_tags: tags.map_err(|problem| problem.at(&line))?,
            fields: Schema::new(self.extra_columns(mapping, &path, toml.fields)?),
            position: Some(line),
            ..Column::new(toml.name.into_inner(), self.parse(&toml.r#type, Type::parse)?, mode)
        };
        if column.is_record() == column.fields().is_empty() {
            return Err(SchemaError::BadFields(path).at(&column.position));
        }
        Ok(column)
    }
}
