//! `bqschema.toml` as it is written.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

pub(super) type Text = Spanned<String>;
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
    pub types: Map<Text>,
    pub env: BTreeMap<String, EnvToml>,
    pub tables: Map<TableToml>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EnvToml {
    pub project: Option<Text>,
    pub dataset: Option<Text>,
    pub location: Option<String>,
    pub tables: Map<PlaceToml>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PlaceToml {
    pub project: Option<Text>,
    pub dataset: Option<Text>,
    pub table: Option<Text>,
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
    pub partition: Option<Spanned<PartitionToml>>,
    pub require_partition_filter: Option<Spanned<bool>>,
    pub cluster: Option<Spanned<Vec<String>>>,
    pub labels: Option<Spanned<BTreeMap<String, String>>>,
    pub friendly_name: Option<String>,
    pub description: Option<String>,
    pub enable_change_history: Option<bool>,
    pub allow: Option<Spanned<Vec<AllowToml>>>,
    pub columns: Map<ColumnToml>,
    pub extra_columns: Vec<ExtraColumnToml>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { field = \"created_at\", unit = \"day\" }"
)]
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
