//! A table's settings, over those of `[defaults]`.

use super::format::{DefaultsToml, PartitionToml, Range, TableToml};
use super::read::Reader;
use super::values::Text;
use crate::error::{Problem, Result};
use crate::schema::description::{MAX_TABLE_CHARS, truncate};
use crate::schema::{Expiry, Partitioning, TimeUnit};
use crate::table::{Settings, SettingsError};

impl Reader<'_> {
    pub(super) fn settings(
        self,
        defaults: &Settings,
        key: &Text,
        toml: &mut TableToml,
    ) -> Result<Settings> {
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
            let partition = partition.into_inner().0.map(|partition| self.partition(partition));
            let (partitioning, expiry) =
                partition.transpose().map_err(|error| error.or_at(Some(&line)))?.unzip();
            (settings.partitioning, settings.expiry) = (partitioning, expiry.flatten());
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

    fn partition(self, toml: PartitionToml) -> Result<(Partitioning, Option<Expiry>)> {
        let expiry = self.parse_optional(toml.expiration, str::parse)?;
        let partitioning = match (toml.range, toml.field, toml.unit) {
            (None, column, unit) => Partitioning::Time {
                column,
                unit: self.parse_optional(unit, TimeUnit::parse)?.unwrap_or(TimeUnit::Day),
            },
            (Some(Range(range)), Some(column), None) => Partitioning::Range {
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
        };
        Ok((partitioning, expiry))
    }
}

/// A partition filter that the defaults require is only for the tables that have partitions.
pub(super) fn without_idle_filter(mut settings: Settings) -> Settings {
    if settings.partitioning.is_none() && settings.require_partition_filter == Some(true) {
        settings.require_partition_filter = None;
    }
    settings
}
