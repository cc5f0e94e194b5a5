//! GoogleSQL's `CREATE TABLE`.

use itertools::Itertools;

use super::Exported;
use super::sql::identifier;
use crate::error::problem_kind;
use crate::schema::{Column, Kind, Mode, Schema};
use crate::schema::{Partitioning, TimeUnit};
use crate::table::Settings;
use crate::text::{printable, quoted};

const MILLIS_PER_DAY: f64 = 86_400_000.0;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("DDL cannot set policy tags, so it would leave these columns of `{table}` open: {}", .columns.join(", "))]
#[diagnostic(help(
    "create the table with `apply` or Terraform, or pass --allow-open-columns and run `apply` before writing rows"
))]
pub(crate) struct OpenColumns {
    table: String,
    columns: Vec<String>,
}
problem_kind!(OpenColumns, Refused);

impl OpenColumns {
    pub fn of(table: &Exported) -> Option<Self> {
        let tagged = table.schema.select(|column| !column.policy_tags().is_empty());
        let columns: Vec<_> = tagged.into_iter().map(|(path, _)| path).collect();
        if columns.is_empty() { None } else { Some(Self { table: table.key.to_owned(), columns }) }
    }

    pub fn reminder(&self) -> String {
        format!(
            "DDL cannot set policy tags. Run `bqschemaupdater apply` before writing to: {}",
            self.columns.join(", ")
        )
    }
}

pub(crate) fn create_table(table: &Exported) -> String {
    let mut sql = String::new();
    if let Some(open) = OpenColumns::of(table) {
        sql += &format!("-- {}\n", printable(&open.reminder()));
    }
    sql += &format!(
        "CREATE TABLE {} (\n{}\n)",
        identifier(&table.place.to_string()),
        columns(table.schema.columns(), 1)
    );
    if let Some(expression) =
        table.settings.partitioning.as_ref().and_then(|by| partition_expression(by, &table.schema))
    {
        sql += &format!("\nPARTITION BY {expression}");
    }
    if let Some(names) = &table.settings.clustering {
        sql += &format!("\nCLUSTER BY {}", names.iter().map(|name| identifier(name)).join(", "));
    }
    let options = options(&table.settings);
    if !options.is_empty() {
        sql += &format!("\nOPTIONS (\n  {}\n)", options.join(",\n  "));
    }
    sql + ";\n"
}

fn columns(list: &[Column], depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let line = |column: &Column| {
        let mut ty = if column.is_record() {
            format!("STRUCT<\n{}\n{indent}>", columns(column.fields(), depth + 1))
        } else {
            column.ty.to_string()
        };
        if column.mode == Mode::Repeated {
            ty = format!("ARRAY<{ty}>");
        }
        let mut line = format!("{indent}{} {ty}", identifier(column.name()));
        // A kept column's default comes from a file, and has not been checked yet.
        if let Some(default) = column
            .default
            .as_ref()
            .filter(|default| crate::schema::default_value::fault(column, default).is_none())
        {
            line += &format!(" DEFAULT {default}");
        }
        if column.mode == Mode::Required {
            line += " NOT NULL";
        }
        if !column.description.is_empty() {
            line += &format!(" OPTIONS(description={})", quoted(&column.description));
        }
        line
    };
    list.iter().map(line).join(",\n")
}

fn partition_expression(partitioning: &Partitioning, schema: &Schema) -> Option<String> {
    Some(match partitioning {
        Partitioning::Unpartitioned => return None,
        Partitioning::Time { column: None, unit: TimeUnit::Day } => "_PARTITIONDATE".to_owned(),
        Partitioning::Time { column: None, unit } => {
            format!("TIMESTAMP_TRUNC(_PARTITIONTIME, {})", unit.name())
        }
        Partitioning::Time { column: Some(column), unit } => {
            match (schema.find(column)?.ty.kind, unit) {
                (Kind::Date, TimeUnit::Day) => identifier(column),
                (kind, unit) => {
                    format!("{}_TRUNC({}, {})", kind.name(), identifier(column), unit.name())
                }
            }
        }
        Partitioning::Range { column, start, end, interval } => {
            format!(
                "RANGE_BUCKET({}, GENERATE_ARRAY({start}, {end}, {interval}))",
                identifier(column)
            )
        }
    })
}

fn options(settings: &Settings) -> Vec<String> {
    let labels: Vec<_> = settings
        .labels
        .iter()
        .map(|(key, value)| format!("({}, {})", quoted(key), quoted(value)))
        .collect();
    let days = settings.expiry.map(|expiry| match expiry.millis() {
        Some(milliseconds) => (milliseconds as f64 / MILLIS_PER_DAY).to_string(),
        None => "NULL".to_owned(),
    });
    let is_by_time = matches!(settings.partitioning, Some(Partitioning::Time { .. }));
    let options = [
        ("description", settings.description.as_deref().map(quoted)),
        ("friendly_name", settings.friendly_name.as_deref().map(quoted)),
        ("labels", if labels.is_empty() { None } else { Some(format!("[{}]", labels.join(", "))) }),
        ("partition_expiration_days", days.filter(|_| is_by_time)),
        (
            "require_partition_filter",
            settings.require_partition_filter.map(|flag| flag.to_string()),
        ),
        ("enable_change_history", settings.enable_change_history.map(|flag| flag.to_string())),
    ];
    options.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?))).collect()
}
