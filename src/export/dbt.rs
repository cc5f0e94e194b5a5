//! A `sources` file for dbt.

use itertools::Itertools;

use super::{Exported, remark};
use crate::ordered_map::OrderedMap;
use crate::schema::{Column, Mode};
use crate::text::is_identifier;

/// The name of a source whose tables have no dataset.
const UNNAMED: &str = "bqschema";

/// One source for each dataset.
pub(crate) fn sources(tables: &[Exported]) -> String {
    let mut by_dataset: OrderedMap<_, Vec<_>> = OrderedMap::default();
    for table in tables {
        let place = (table.place.project.as_deref(), table.place.dataset.as_deref());
        by_dataset.entry(place).or_default().push(table);
    }
    let uses = by_dataset.keys().map(|(_, dataset)| *dataset).counts();
    let mut yaml =
        "# Written by `bqschemaupdater schema --format dbt`.\nversion: 2\n\nsources:\n".to_owned();
    for (&(project, dataset), tables) in &by_dataset {
        let name = [project.filter(|_| uses[&dataset] > 1), dataset.or(Some(UNNAMED))];
        yaml += &format!("  - name: {}\n", text(&name.into_iter().flatten().join("_")));
        yaml.extend(project.map(|project| format!("    database: {}\n", text(project))));
        yaml.extend(dataset.map(|dataset| format!("    schema: {}\n", text(dataset))));
        yaml += "    tables:\n";
        yaml.extend(tables.iter().map(|own| table(own)));
    }
    yaml
}

fn table(table: &Exported) -> String {
    let mut yaml = format!("      - name: {}\n", text(table.key));
    if let Some(id) = table.place.table.as_deref().filter(|id| *id != table.key) {
        yaml += &format!("        identifier: {}\n", text(id));
    }
    if let Some(description) = &table.settings.description {
        yaml += &format!("        description: {}\n", text(description));
    }
    yaml += "        columns:\n";
    for (path, column) in table.schema.flatten() {
        let mut keys = vec![("name", text(&path)), ("data_type", text(&data_type(column)))];
        // In quotes, a dotted path would be one name.
        if !path.contains('.') && !is_identifier(&path) {
            keys.push(("quote", "true".to_owned()));
        }
        if !column.description.is_empty() {
            keys.push(("description", text(&column.description)));
        }
        if !column.policy_tags().is_empty() {
            let tags = column.policy_tags().iter().map(|tag| text(tag)).join(", ");
            keys.push(("policy_tags", format!("[{tags}]")));
        }
        keys.extend(remark(column).map(|word| ("config", format!("{{ tags: [{word}] }}"))));
        let lines =
            keys.iter().map(|(key, value)| format!("{key}: {value}\n")).join("            ");
        yaml += &format!("          - {lines}");
    }
    yaml
}

fn data_type(column: &Column) -> String {
    let item = if column.is_record() { "STRUCT".to_owned() } else { column.ty.to_string() };
    if column.mode == Mode::Repeated { format!("ARRAY<{item}>") } else { item }
}

/// dbt runs each string of the file as a Jinja template, so one with Jinja's marks becomes a template
/// that only gives its text.
fn text(text: &str) -> String {
    if ["{{", "{%", "{#", "}}", "%}", "#}"].iter().any(|mark| text.contains(mark)) {
        return string(&format!("{{{{ {} }}}}", string(text)));
    }
    string(text)
}

/// YAML and Jinja both read JSON's strings. YAML takes a few more characters only as escapes.
fn string(text: &str) -> String {
    let mut quoted = String::new();
    for c in serde_json::Value::from(text).to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                quoted += &format!("\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
    }
    quoted
}
