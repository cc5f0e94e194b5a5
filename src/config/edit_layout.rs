//! Writes a table's settings, where they differ from `[defaults]`.

use std::collections::BTreeMap;

use toml_edit::{Array, InlineTable, Value};

use super::ConfigText;
use crate::schema::{Column, Expiry, Mode, Partitioning, Schema};
use crate::table::Settings;

#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub partition: Option<(Partitioning, Option<Expiry>)>,
    pub requires_filter: bool,
    pub cluster: Vec<String>,
    pub labels: BTreeMap<String, String>,
    pub extra_columns: Vec<Column>,
    pub friendly_name: Option<String>,
}

impl Layout {
    pub fn of(settings: &Settings, extra_columns: &[Column]) -> Self {
        let expiry = settings.expiry.filter(|expiry| *expiry != Expiry::Never);
        let mut labels = settings.labels.clone();
        // Google's own tools set these, and would find them put back after each of their changes.
        labels.retain(|key, _| !key.starts_with("goog-"));
        Self {
            partition: settings.partitioning.clone().map(|partitioning| (partitioning, expiry)),
            requires_filter: settings.require_partition_filter == Some(true),
            cluster: settings.clustering.clone().unwrap_or_default(),
            labels,
            extra_columns: extra_columns.iter().map(declarable).collect(),
            friendly_name: settings.friendly_name.clone(),
        }
    }
}

/// The column without what its entry will not say.
fn declarable(column: &Column) -> Column {
    Column {
        default: column
            .default
            .clone()
            .filter(|default| crate::schema::default_value::fault(column, default).is_none()),
        policy_tags: column.policy_tags.clone().filter(|tags| !tags.is_empty()),
        fields: Schema::new(column.fields().iter().map(declarable).collect()),
        ..Column::new(column.name.as_str(), column.ty, column.mode)
    }
}

impl ConfigText {
    /// Sets the keys in which `layout` differs from `inherited`.
    pub fn set_layout(&mut self, section: &[&str], layout: &Layout, inherited: &Layout) {
        if layout.partition != inherited.partition {
            let partition = layout
                .partition
                .as_ref()
                .and_then(|(partitioning, expiry)| partition(partitioning, *expiry));
            self.set(section, "partition", partition.map_or(Value::from(false), Value::from));
        }
        if layout.requires_filter != inherited.requires_filter && layout.partition.is_some() {
            self.set(section, "require_partition_filter", layout.requires_filter);
        }
        if layout.cluster != inherited.cluster {
            self.set(section, "cluster", Array::from_iter(&layout.cluster));
        }
        let labels: InlineTable = layout
            .labels
            .iter()
            .filter(|(key, value)| inherited.labels.get(*key) != Some(value))
            .collect();
        if !labels.is_empty() {
            self.set(section, "labels", labels);
        }
        if layout.extra_columns != inherited.extra_columns {
            let mut columns = self.extra_columns(&layout.extra_columns);
            if columns.len() > 1 {
                columns.iter_mut().for_each(|column| column.decor_mut().set_prefix("\n  "));
                columns.set_trailing_comma(true);
                columns.set_trailing("\n");
            }
            self.set(section, "extra_columns", columns);
        }
        if let Some(name) = &layout.friendly_name {
            self.set(section, "friendly_name", name);
        }
    }

    fn extra_columns(&self, columns: &[Column]) -> Array {
        let mut list = Array::new();
        for column in columns {
            let mut entry = InlineTable::from_iter([
                ("name", column.name.clone()),
                ("type", column.ty.to_string()),
            ]);
            if column.mode != Mode::Nullable {
                entry.insert("mode", column.mode.name().into());
            }
            entry.extend(column.default_expression().map(|default| ("default", default)));
            entry.extend(
                column
                    .policy_tags()
                    .first()
                    .map(|tag| ("policy_tag", self.name_of_tag(tag).unwrap_or(tag))),
            );
            if column.is_record() {
                entry.insert("fields", self.extra_columns(column.fields()).into());
            }
            list.push(entry);
        }
        list
    }
}

fn partition(partitioning: &Partitioning, expiry: Option<Expiry>) -> Option<InlineTable> {
    let mut table = InlineTable::new();
    match partitioning {
        Partitioning::Time { column, unit } => {
            table.extend(column.as_ref().map(|column| ("field", column)));
            table.insert("unit", unit.name().to_lowercase().into());
            table.extend(expiry.map(|expiry| ("expiration", expiry.to_string())));
        }
        Partitioning::Range { column, start, end, interval } => {
            table.insert("field", column.into());
            table.insert(
                "range",
                InlineTable::from_iter([("start", *start), ("end", *end), ("interval", *interval)])
                    .into(),
            );
        }
        Partitioning::Unpartitioned => return None,
    }
    Some(table)
}
