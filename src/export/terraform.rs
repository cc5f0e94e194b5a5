//! Terraform's `google_bigquery_table`.

use foldhash::HashSet;
use itertools::Itertools;

use super::Exported;
use crate::schema::Partitioning;
use crate::text::quoted;

pub(crate) fn resources(tables: &[Exported]) -> String {
    let mut blocks = Vec::new();
    if tables.iter().any(|table| table.place.dataset.is_none()) {
        blocks.push("variable \"dataset_id\" {\n  type = string\n}\n".to_owned());
    }
    let mut names = HashSet::default();
    for table in tables {
        let letters = table.key.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let mut name = if letters.starts_with(|c: char| c.is_ascii_alphabetic()) {
            letters
        } else {
            format!("table_{letters}")
        };
        while !names.insert(name.clone()) {
            name.push('_');
        }
        blocks.push(resource(&name, table));
    }
    blocks.join("\n")
}

/// Keeps `${…}` and `%{…}` from being evaluated.
fn untemplated(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

fn string(text: &str) -> String {
    untemplated(&quoted(text))
}

/// Aligned as `terraform fmt` would have them.
fn attributes<'a>(
    depth: usize,
    list: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> String {
    let list: Vec<_> = list.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let width = list.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    list.iter()
        .map(|(name, value)| format!("{}{name:width$} = {value}\n", "  ".repeat(depth)))
        .collect()
}

fn resource(name: &str, table: &Exported) -> String {
    let (place, settings) = (&table.place, &table.settings);
    let clustering = settings
        .clustering
        .as_ref()
        .map(|names| format!("[{}]", names.iter().map(|name| string(name)).join(", ")));
    let mut hcl = format!("resource \"google_bigquery_table\" \"{name}\" {{\n");
    hcl += &attributes(
        1,
        [
            ("project", place.project.as_deref().map(string)),
            (
                "dataset_id",
                place.dataset.as_deref().map(string).or(Some("var.dataset_id".to_owned())),
            ),
            ("table_id", place.table.as_deref().map(string)),
            ("friendly_name", settings.friendly_name.as_deref().map(string)),
            ("description", settings.description.as_deref().map(string)),
            ("clustering", clustering),
            (
                "require_partition_filter",
                settings.require_partition_filter.map(|flag| flag.to_string()),
            ),
            ("deletion_protection", Some("true".to_owned())),
        ],
    );
    if settings.enable_change_history.is_some() {
        hcl += "\n  # The REST API, and so Terraform, cannot set enable_change_history: use ALTER TABLE.\n";
    }
    if !settings.labels.is_empty() {
        let keys: Vec<_> = settings.labels.keys().map(|key| string(key)).collect();
        let labels = keys
            .iter()
            .zip(settings.labels.values())
            .map(|(key, value)| (key.as_str(), Some(string(value))));
        hcl += &format!("\n  labels = {{\n{}  }}\n", attributes(2, labels));
    }
    match &settings.partitioning {
        Some(Partitioning::Time { column, unit }) => {
            let expiry = settings.expiry.map(|expiry| expiry.millis().unwrap_or(0).to_string());
            let list = [
                ("type", Some(string(unit.name()))),
                ("field", column.as_deref().map(string)),
                ("expiration_ms", expiry),
            ];
            hcl += &format!("\n  time_partitioning {{\n{}  }}\n", attributes(2, list));
        }
        Some(Partitioning::Range { column, start, end, interval }) => {
            let range = [("start", start), ("end", end), ("interval", interval)]
                .map(|(name, number)| (name, Some(number.to_string())));
            hcl += &format!(
                "\n  range_partitioning {{\n    field = {}\n    range {{\n{}    }}\n  }}\n",
                string(column),
                attributes(3, range)
            );
        }
        Some(Partitioning::Unpartitioned) | None => {}
    }
    // No line of JSON can be the bare word that ends the heredoc.
    let schema: String =
        untemplated(&table.schema.to_json()).lines().map(|line| format!("    {line}\n")).collect();
    hcl + &format!(
        "\n  schema = <<-JSON\n{schema}  JSON\n\n  lifecycle {{\n    prevent_destroy = true\n  }}\n}}\n"
    )
}
