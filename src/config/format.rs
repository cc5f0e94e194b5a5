//! `bqschema.toml` as it is written.

use std::collections::BTreeMap;

use toml::Spanned;
use toml::de::DeValue;

use super::values::{FromToml, Map, Mistake, Section, Text, Value, section, wrong_type};
use crate::evolve::Descriptions;

pub(super) type Labels = Spanned<BTreeMap<String, String>>;

section! {
    ConfigToml {
        optional include: Option<Vec<Text>>,
        optional descriptor_set: Option<String>,
        optional schema_dir: Option<String>,
        optional against: Option<String>,
        optional discover: bool,
        optional project: Option<Text>,
        optional dataset: Option<Text>,
        optional location: Option<String>,
        optional profile: Option<Text>,
        optional recursion_depth: Option<u8>,
        optional types: Option<Spanned<Map<Text>>>,
        optional descriptions: Option<Descriptions>,
        optional policy_tags: Map<Text>,
        optional fields: Map<ColumnToml>,
        optional defaults: DefaultsToml,
        optional env: Map<EnvToml>,
        optional tables: Map<TableToml>,
    }
}

section! {
    EnvToml {
        optional project: Option<Text>,
        optional dataset: Option<Text>,
        optional location: Option<String>,
        optional expiration: Option<Text>,
        optional labels: Option<Labels>,
        optional policy_tags: Map<Text>,
        optional tables: Map<EnvTableToml>,
    }
}

section! {
    EnvTableToml {
        optional project: Option<Text>,
        optional dataset: Option<Text>,
        optional table: Option<Text>,
        optional expiration: Option<Text>,
        optional labels: Option<Labels>,
    }
}

section! {
    /// The keys that `[defaults]` shares with a table.
    #[derive(Default)]
    DefaultsToml {
        optional partition: Option<Spanned<PartitionOrNone>>,
        optional require_partition_filter: Option<Spanned<bool>>,
        optional cluster: Option<Spanned<Vec<String>>>,
        optional labels: Option<Labels>,
        optional extra_columns: Option<Vec<ExtraColumnToml>>,
    }
}

section! {
    TableToml {
        optional message: Option<Text>,
        optional project: Option<Text>,
        optional dataset: Option<Text>,
        optional table: Option<Text>,
        optional profile: Option<Text>,
        optional recursion_depth: Option<u8>,
        optional types: Map<Text>,
        optional partition: Option<Spanned<PartitionOrNone>>,
        optional require_partition_filter: Option<Spanned<bool>>,
        optional cluster: Option<Spanned<Vec<String>>>,
        optional labels: Option<Labels>,
        optional friendly_name: Option<String>,
        optional description: Option<String>,
        optional descriptions: Option<Descriptions>,
        optional enable_change_history: Option<bool>,
        optional allow: Vec<AllowToml>,
        optional dropped: Vec<Text>,
        optional columns: Map<ColumnToml>,
        optional extra_columns: Option<Vec<ExtraColumnToml>>,
    }
}

section! {
    PartitionToml {
        optional field: Option<String>,
        optional unit: Option<Text>,
        optional expiration: Option<Text>,
        optional range: Option<Range>,
    }
}

section! {
    RangeToml {
        required start: i64,
        required end: i64,
        required interval: i64,
    }
}

section! {
    AllowToml {
        required rule: Text,
        optional column: Option<String>,
        optional reason: Option<String>,
    }
}

section! {
    ColumnToml {
        optional name: Option<String>,
        optional r#type: Option<Text>,
        optional mode: Option<Text>,
        optional description: Option<String>,
        optional default: Option<String>,
        optional policy_tag: Option<String>,
        optional ignore: Option<bool>,
    }
}

section! {
    ExtraColumnToml {
        required name: Text,
        required r#type: Text,
        optional mode: Option<Text>,
        optional description: Option<String>,
        optional default: Option<String>,
        optional policy_tag: Option<String>,
        optional fields: Vec<ExtraColumnToml>,
    }
}

/// `partition = false` takes away the default.
pub(super) struct PartitionOrNone(pub Option<PartitionToml>);

impl FromToml for PartitionOrNone {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        match value.get_ref() {
            DeValue::Boolean(false) => Ok(Self(None)),
            DeValue::Table(_) => Ok(Self(Some(PartitionToml::read(key, value)?))),
            _ => {
                Err(wrong_type(key, value, "false, or a table such as { field = \"created_at\" }"))
            }
        }
    }
}

/// Configs of format 1 may also have the three numbers as a list.
pub(super) struct Range(pub RangeToml);

impl FromToml for Range {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        if let Ok(&[start, end, interval]) = Vec::read(key, value).as_deref() {
            return Ok(Self(RangeToml { start, end, interval }));
        }
        RangeToml::read(key, value).map(Self)
    }
}

impl FromToml for Descriptions {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        match value.get_ref().as_str() {
            Some("update") => Ok(Self::Update),
            Some("keep") => Ok(Self::Keep),
            _ => Err(wrong_type(key, value, "\"update\" or \"keep\"")),
        }
    }
}
