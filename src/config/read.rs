//! From the TOML to a [`Config`], with every mistake placed at its line.

use std::collections::BTreeMap;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::format::{AllowToml, ConfigToml, TableToml};
use super::values::{FromToml, Map, Text, Value};
use super::{Allow, Config, ConfigError, Entry, SetSource, Sources};
use crate::compile::{Mapping, TypeMap};
use crate::error::{Error, Problem, Result};
use crate::evolve::{Dropped, InlineValues, Rule};
use crate::files::join;
use crate::proto::Roots;
use crate::schema::limits::MAX_DEPTH;
use crate::schema::{Place, Type};
use crate::source::{Position, Source};
use crate::table::{IdPart, Settings};

impl Config {
    pub fn parse(source: &Arc<Source>) -> Result<Self> {
        let (mut toml, inline_values) = read_toml(source)?;
        let reader = Reader(source);
        let folder = source.path.parent().unwrap_or(&source.path).to_owned();
        let include = toml
            .include
            .map(|list| list.iter().map(|path| join(&folder, path.get_ref())).collect::<Vec<_>>());
        let mut mapping = Mapping {
            fields: Arc::new(reader.shared_overrides(toml.fields)?),
            policy_tags: Arc::new(reader.named_tags(&toml.policy_tags)?),
            ..Mapping::default()
        };
        let extra_columns = toml.defaults.extra_columns.take().unwrap_or_default();
        mapping.extra_columns = reader.extra_columns(&mapping, "", extra_columns)?;
        let settings =
            Settings { descriptions: toml.descriptions.unwrap_or_default(), ..Settings::default() };
        let mut envs = BTreeMap::new();
        for (name, env) in toml.env.0 {
            envs.insert(name.into_inner(), reader.env(env, &mapping.policy_tags)?);
        }
        let mut config = Self {
            path: Some(source.path.clone()),
            sources: Sources {
                roots: Roots::if_any(&include.unwrap_or_default()),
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
            envs,
            entries: Vec::new(),
            folder,
        };
        for (key, table) in toml.tables.0 {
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
    let toml = ConfigToml::read("", &document).map_err(|mistake| {
        let (problem, offset) = *mistake;
        problem.at(&source.at_offset(offset))
    })?;
    let mut inline_values = InlineValues::new();
    find_inline(source, &document, &mut Vec::new(), &mut inline_values);
    Ok((toml, inline_values))
}

/// Looks only as deep as a help adds to, which is `tables.NAME.columns`.
fn find_inline(
    source: &Arc<Source>,
    outer: &Value,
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

#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(&'a Arc<Source>);

impl Reader<'_> {
    pub fn line<T>(self, value: &Spanned<T>) -> Position {
        self.0.at_offset(value.span().start)
    }

    pub fn parse<T, E: Into<Error>>(
        self,
        text: &Text,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T> {
        parse(text.get_ref()).map_err(|error| error.into().or_at(Some(&self.line(text))))
    }

    pub fn parse_optional<T, E: Into<Error>>(
        self,
        text: Option<Text>,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        text.map(|text| self.parse(&text, parse)).transpose()
    }

    pub fn place(
        self,
        project: Option<Text>,
        dataset: Option<Text>,
        table: Option<Text>,
    ) -> Result<Place> {
        let id = |text, part: IdPart| {
            self.parse_optional(text, |id| part.check(id).map(|()| id.to_owned()))
        };
        Ok(Place {
            project: id(project, IdPart::Project)?,
            dataset: id(dataset, IdPart::Dataset)?,
            table: id(table, IdPart::Table)?,
        })
    }

    fn mapping(
        self,
        outer: &Mapping,
        profile: Option<Text>,
        recursion_depth: Option<u8>,
        types: Map<Text>,
    ) -> Result<Mapping> {
        let mut own = TypeMap::default();
        for (key, ty) in &types.0 {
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

    fn entry(self, config: &Config, key: &Text, mut toml: TableToml) -> Result<Entry> {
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

    /// The parts of a dotted path.
    pub fn path(self, path: &Text) -> Result<Vec<&str>> {
        let names: Vec<_> = path.get_ref().split('.').collect();
        if names.len() > MAX_DEPTH || names.contains(&"") {
            return Err(ConfigError::BadPath(path.get_ref().clone()).at(&self.line(path)));
        }
        Ok(names)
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
}
