//! `bqschema.toml` as it is written.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::evolve::Descriptions;

pub(super) type Text = Spanned<String>;
pub(super) type Labels = Spanned<BTreeMap<String, String>>;
pub(super) type Map<T> = BTreeMap<Text, T>;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConfigToml {
    pub include: Option<Vec<Text>>,
    pub descriptor_set: Option<String>,
    pub schema_dir: Option<String>,
    pub against: Option<String>,
    pub discover: bool,
    pub project: Option<Text>,
    pub dataset: Option<Text>,
    pub location: Option<String>,
    pub profile: Option<Text>,
    pub recursion_depth: Option<u8>,
    pub types: Option<Spanned<Map<Text>>>,
    pub descriptions: Option<Descriptions>,
    pub policy_tags: Map<Text>,
    pub fields: Map<ColumnToml>,
    pub defaults: DefaultsToml,
    pub env: BTreeMap<String, EnvToml>,
    pub tables: Map<TableToml>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EnvToml {
    pub project: Option<Text>,
    pub dataset: Option<Text>,
    pub location: Option<String>,
    pub expiration: Option<Text>,
    pub labels: Option<Labels>,
    pub policy_tags: Map<Text>,
    pub tables: Map<EnvTableToml>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EnvTableToml {
    pub project: Option<Text>,
    pub dataset: Option<Text>,
    pub table: Option<Text>,
    pub expiration: Option<Text>,
    pub labels: Option<Labels>,
}

/// The keys that `[defaults]` shares with a table.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct DefaultsToml {
    pub partition: Option<Spanned<PartitionOrNone>>,
    pub require_partition_filter: Option<Spanned<bool>>,
    pub cluster: Option<Spanned<Vec<String>>>,
    pub labels: Option<Labels>,
    pub extra_columns: Option<Vec<ExtraColumnToml>>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TableToml {
    pub message: Option<Text>,
    pub project: Option<Text>,
    pub dataset: Option<Text>,
    pub table: Option<Text>,
    pub profile: Option<Text>,
    pub recursion_depth: Option<u8>,
    pub types: Map<Text>,
    pub partition: Option<Spanned<PartitionOrNone>>,
    pub require_partition_filter: Option<Spanned<bool>>,
    pub cluster: Option<Spanned<Vec<String>>>,
    pub labels: Option<Labels>,
    pub friendly_name: Option<String>,
    pub description: Option<String>,
    pub descriptions: Option<Descriptions>,
    pub enable_change_history: Option<bool>,
    pub allow: Option<Spanned<Vec<AllowToml>>>,
    pub dropped: Vec<Text>,
    pub columns: Map<ColumnToml>,
    pub extra_columns: Option<Vec<ExtraColumnToml>>,
}

/// `partition = false` takes away the default.
pub(super) struct PartitionOrNone(pub Option<PartitionToml>);

// serde's untagged enums would lose the lines of the values inside.
impl<'de> Deserialize<'de> for PartitionOrNone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PartitionVisitor)
    }
}

struct PartitionVisitor;

impl<'de> Visitor<'de> for PartitionVisitor {
    type Value = PartitionOrNone;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table such as { field = \"created_at\", unit = \"day\" }")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        if value {
            Err(E::invalid_value(Unexpected::Bool(value), &self))
        } else {
            Ok(PartitionOrNone(None))
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Ok(PartitionOrNone(Some(PartitionToml::deserialize(MapAccessDeserializer::new(map))?)))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PartitionToml {
    pub field: Option<String>,
    pub unit: Option<Text>,
    pub expiration: Option<Text>,
    pub range: Option<RangeToml>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with start, end and interval")]
pub(super) struct RangeToml {
    pub start: i64,
    pub end: i64,
    pub interval: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with rule, column and reason")]
pub(super) struct AllowToml {
    pub rule: Text,
    pub column: Option<String>,
    pub reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { type = \"JSON\" }")]
pub(super) struct ColumnToml {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub ty: Option<Text>,
    pub mode: Option<Text>,
    pub description: Option<String>,
    pub default: Option<String>,
    pub policy_tag: Option<String>,
    pub ignore: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a name and a type")]
pub(super) struct ExtraColumnToml {
    pub name: Text,
    #[serde(rename = "type")]
    pub ty: Text,
    pub mode: Option<Text>,
    pub description: Option<String>,
    pub default: Option<String>,
    pub policy_tag: Option<String>,
    #[serde(default)]
    pub fields: Vec<ExtraColumnToml>,
}
