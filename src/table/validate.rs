//! Finds offline what BigQuery would refuse, so that a clean plan can be applied.

use foldhash::HashSet;
use itertools::Itertools;

use super::{Settings, SettingsError};
use crate::error::{Problem, Result};
use crate::schema::{Kind, Mode, Schema, default_value, fold_case};
use crate::schema::{Partitioning, TimeUnit};
use crate::text::suggest;

const MAX_CLUSTER_COLUMNS: usize = 4;
const MAX_RANGES: i128 = 10_000;
const MAX_LABELS: usize = 64;
const MAX_LABEL_CHARS: usize = 63;
const MAX_DISTINCT_TAGS: usize = 1000;
const MAX_FRIENDLY_NAME_CHARS: usize = 1024;

pub(crate) fn validate(schema: &Schema, settings: &Settings) -> Result<()> {
    let lines = &settings.lines;
    partitioning(schema, settings).map_err(|problem| problem.at(&lines.partition))?;
    validate_clustering(schema, settings)?;
    labels(settings).map_err(|problem| problem.at(&lines.labels))?;
    if settings
        .friendly_name
        .as_ref()
        .is_some_and(|name| name.chars().count() > MAX_FRIENDLY_NAME_CHARS)
    {
        return Err(SettingsError::LongFriendlyName.at(&lines.table));
    }
    columns(schema)
}

pub(super) fn validate_clustering(schema: &Schema, settings: &Settings) -> Result<()> {
    clustering(schema, settings.clustering.as_deref().unwrap_or_default())
        .map_err(|problem| problem.at(&settings.lines.cluster))
}

fn layout_column(
    schema: &Schema,
    role: &'static str,
    name: &str,
    allowed: &[Kind],
) -> Result<(), SettingsError> {
    let Some(column) = schema.find(name) else {
        if schema.origin.as_ref().is_some_and(|message| message.withholds(name)) {
            return Err(SettingsError::RetiredColumn { role, column: name.to_owned() });
        }
        let help = suggest(name, schema.columns().iter().map(|column| column.name()));
        return Err(SettingsError::NoSuchColumn { role, column: name.to_owned(), help });
    };
    if column.mode != Mode::Repeated && allowed.contains(&column.ty.kind) {
        return Ok(());
    }
    let allowed = allowed.iter().map(|kind| kind.name()).join(", ");
    Err(SettingsError::WrongColumnType {
        role,
        column: name.to_owned(),
        signature: column.signature(),
        allowed,
    })
}

fn partitioning(schema: &Schema, settings: &Settings) -> Result<(), SettingsError> {
    let refuse = |help| Err(SettingsError::BadPartitioning(help));
    match &settings.partitioning {
        Some(Partitioning::Time { column: None, .. }) => Ok(()),
        Some(Partitioning::Time { column: Some(column), unit }) => {
            let kinds = [Kind::Timestamp, Kind::DateTime, Kind::Date];
            layout_column(
                schema,
                "partition",
                column,
                if *unit == TimeUnit::Hour { &kinds[..2] } else { &kinds },
            )
        }
        _ if settings.expiry.is_some_and(|expiry| expiry.millis().is_some()) => {
            refuse("only a table that is partitioned by time can have a partition expiry")
        }
        Some(Partitioning::Range { column, start, end, interval }) => {
            let span = i128::from(*end) - i128::from(*start);
            if span <= 0 || *interval <= 0 || span > MAX_RANGES * i128::from(*interval) {
                return refuse(
                    "a range needs start < end, a positive interval, and at most 10,000 partitions",
                );
            }
            layout_column(schema, "partition", column, &[Kind::Int64])
        }
        Some(Partitioning::Unpartitioned) | None => Ok(()),
    }
}

fn clustering(schema: &Schema, names: &[String]) -> Result<(), SettingsError> {
    use Kind::*;
    let distinct: HashSet<_> = names.iter().map(|name| fold_case(name)).collect();
    if names.len() > MAX_CLUSTER_COLUMNS || distinct.len() < names.len() {
        return Err(SettingsError::BadClustering);
    }
    let kinds =
        [String, Int64, Bool, Numeric, BigNumeric, Date, DateTime, Timestamp, Geography, Range];
    for name in names {
        layout_column(schema, "clustering", name, &kinds)?;
        if schema
            .find(name)
            .and_then(|column| column.other_text("collation"))
            .is_some_and(|collation| !collation.is_empty())
        {
            return Err(SettingsError::Collated(name.clone()));
        }
    }
    Ok(())
}

fn labels(settings: &Settings) -> Result<(), SettingsError> {
    let is_valid = |text: &str| {
        let is_allowed =
            |c: char| (c.is_alphanumeric() && !c.is_uppercase()) || c == '_' || c == '-';
        text.chars().count() <= MAX_LABEL_CHARS && text.chars().all(is_allowed)
    };
    for (index, (key, value)) in settings.labels.iter().enumerate() {
        if index >= MAX_LABELS
            || !key.starts_with(char::is_alphabetic)
            || !is_valid(key)
            || !is_valid(value)
        {
            return Err(SettingsError::BadLabel(format!("{key} = {value:?}")));
        }
    }
    Ok(())
}

fn columns(schema: &Schema) -> Result<()> {
    let mut tags = HashSet::default();
    for (path, column) in
        schema.select(|column| column.default.is_some() || !column.policy_tags().is_empty())
    {
        let default_fault = match &column.default {
            None => None,
            Some(_) if path.contains('.') => {
                Some("only a top-level column can have one".to_owned())
            }
            Some(expression) => default_value::fault(column, expression),
        };
        if let Some(reason) = default_fault {
            return Err(SettingsError::BadDefault { column: path, reason }.at(column.declared_at()));
        }
        tags.extend(column.policy_tags());
        let help = match column.policy_tags() {
            [] => continue,
            _ if column.is_record() => "a RECORD cannot have one; tag the columns inside it",
            _ if tags.len() > MAX_DISTINCT_TAGS => "a table can use at most 1,000 different tags",
            [tag] if is_tag_name(tag) => continue,
            _ => {
                "give one tag, as projects/P/locations/L/taxonomies/T/policyTags/N, or a name from `[policy_tags]`"
            }
        };
        return Err(SettingsError::BadPolicyTag { column: path, help }.at(column.declared_at()));
    }
    Ok(())
}

pub(crate) fn is_tag_name(tag: &str) -> bool {
    let parts: Vec<_> = tag.split('/').collect();
    matches!(parts[..], ["projects", _, "locations", _, "taxonomies", _, "policyTags", _])
        && !parts.contains(&"")
}

pub(crate) fn location_of_tag(tag: &str) -> Option<&str> {
    tag.split('/').nth(3).filter(|_| is_tag_name(tag))
}
