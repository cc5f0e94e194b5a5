//! The conditions that let one statement reach all of a table's partitions.

use super::comment;
use crate::export::sql::identifier;
use crate::schema::{Kind, Partitioning, TimeUnit};
use crate::table::LiveTable;

pub(super) const INGESTION_TIME: &str = "_PARTITIONTIME";
const MOST_PER_JOB: i128 = 4000;
/// A table has at most 10,000 partitions, so a third of them is well within a job's limit.
const PARTS: usize = 3;

/// Into how many statements the rewriting of a partitioned table is divided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Parts {
    #[default]
    One,
    Several,
}

/// The name of the column that the table is partitioned by, and its type.
pub(super) fn partition_column(table: &LiveTable) -> Option<(String, Kind)> {
    match table.settings.partitioning.as_ref()? {
        Partitioning::Unpartitioned => None,
        partitioning => match partitioning.column() {
            Some(name) => table.schema.find(name).map(|own| (identifier(&own.name), own.ty.kind)),
            None => Some((INGESTION_TIME.to_owned(), Kind::Timestamp)),
        },
    }
}

/// For a table that requires one, a filter that every row passes. `row` is the table's alias.
pub(super) fn required_filter(table: &LiveTable, row: &str) -> Option<String> {
    if table.settings.require_partition_filter != Some(true) {
        return None;
    }
    let (name, kind) = partition_column(table)?;
    let least = match kind {
        Kind::Int64 => &i64::MIN.to_string(),
        Kind::Date => "DATE '0001-01-01'",
        Kind::DateTime => "DATETIME '0001-01-01 00:00:00'",
        // With no zone, this would be in the project's own, and so later than some times.
        _ => "TIMESTAMP '0001-01-01 00:00:00+00'",
    };
    Some(format!("({row}.{name} >= {least} OR {row}.{name} IS NULL)"))
}

/// Finishes a statement that writes to `table`, once or for each part. `value` is what it writes to
/// the partition column, and is `None` if all its rows go to one partition.
pub(super) fn statements(
    start: &str,
    conditions: &[String],
    (table, value): (&LiveTable, Option<&str>),
    parts: Parts,
) -> String {
    let finish = |conditions: &[String]| match conditions {
        [] => format!("{start};\n"),
        _ => format!("{start}\nWHERE {};\n", conditions.join("\n  AND ")),
    };
    let Some(partition) = value.and_then(|value| partition_of(table, value)) else {
        return finish(conditions);
    };
    if parts == Parts::One {
        let advice = "One job can change 4,000 partitions. If BigQuery refuses this for more, run `migrate` again with --in-parts.";
        return comment(advice) + &finish(conditions);
    }
    let mut sql =
        comment("Each of these reaches other partitions. If one fails, repeat only that one.");
    for part in 0..PARTS {
        // A hash spreads the partitions evenly, however regular their times are.
        let own =
            format!("ABS(MOD(FARM_FINGERPRINT(TO_JSON_STRING({partition})), {PARTS})) = {part}");
        sql += &finish(&[conditions, &[own]].concat());
    }
    sql
}

/// SQL that has one result for each partition. There is none if the table cannot have too many.
fn partition_of(table: &LiveTable, value: &str) -> Option<String> {
    let (_, kind) = partition_column(table)?;
    let unit = match *table.settings.partitioning.as_ref()? {
        Partitioning::Range { start, end, interval, .. } => {
            // Two more partitions hold NULL and the values outside the range.
            let count = (i128::from(end) - i128::from(start)) / i128::from(interval.max(1)) + 3;
            let partition = format!("DIV(CAST({value} AS NUMERIC) - ({start}), {interval})");
            return (count > MOST_PER_JOB).then_some(partition);
        }
        Partitioning::Time { unit: TimeUnit::Hour, .. } => "HOUR",
        Partitioning::Time { unit: TimeUnit::Day, .. } => "DAY",
        _ => return None,
    };
    Some(match kind {
        Kind::Timestamp => format!("TIMESTAMP_TRUNC({value}, {unit}, 'UTC')"),
        _ => format!("{kind}_TRUNC({value}, {unit})"),
    })
}
