//! `import`: a proto and a config entry for a table, and the option files that the proto may need.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::compile::decompile::decompile;
use crate::error::Result;
use crate::files::{Disk, FileError, MAX_DATA_MIB, write_if_changed};
use crate::proto::options;
use crate::schema::{Partitioning, Schema};
use crate::table::{Settings, TableId};
use crate::text::{quoted, toml_key};

pub(crate) struct Import {
    pub proto: String,
    /// The columns that have attributes, such as collation, which no option can hold.
    pub incomplete_columns: Vec<String>,
    /// The entry for `bqschema.toml`, if the source says which table it is.
    pub config_entry: Option<String>,
}

impl Import {
    pub fn of_file(path: &Path, message: &str) -> Result<Self> {
        let source = Disk::read_named(path, MAX_DATA_MIB)?;
        let schema = Schema::from_source(&source)?;
        let resource = serde_json::from_str(&source.text).unwrap_or_default();
        Self::new(&schema, &resource, TableId::of_resource(&resource).as_ref(), message)
    }

    pub fn of_table(id: &TableId, resource: &Value, message: &str) -> Result<Self> {
        Self::new(&Schema::from_resource(resource)?, resource, Some(id), message)
    }

    fn new(schema: &Schema, resource: &Value, id: Option<&TableId>, message: &str) -> Result<Self> {
        let settings = Settings::from_resource(resource)?;
        let incomplete = schema.select(|column| column.other.is_some());
        Ok(Self {
            proto: decompile(schema, message, settings.description.as_deref().unwrap_or_default())?,
            incomplete_columns: incomplete.into_iter().map(|(path, _)| path).collect(),
            config_entry: id.map(|id| config_entry(id, message, &settings)),
        })
    }
}

fn config_entry(id: &TableId, message: &str, settings: &Settings) -> String {
    let mut lines = vec![
        "# The table's entry for bqschema.toml:".to_owned(),
        format!("[tables.{}]", toml_key(&id.table)),
        format!("message = {}", quoted(message)),
        format!("project = {}", quoted(&id.project)),
        format!("dataset = {}", quoted(&id.dataset)),
    ];
    let partition = match &settings.partitioning {
        Some(Partitioning::Time { column, unit }) => {
            let field = column.as_ref().map(|column| format!("field = {}, ", quoted(column)));
            let expiry = settings.expiry.map(|expiry| format!(", expiration = \"{expiry}\""));
            Some(format!(
                "{}unit = \"{}\"{}",
                field.unwrap_or_default(),
                unit.name().to_lowercase(),
                expiry.unwrap_or_default()
            ))
        }
        Some(Partitioning::Range { column, start, end, interval }) => Some(format!(
            "field = {}, range = {{ start = {start}, end = {end}, interval = {interval} }}",
            quoted(column)
        )),
        Some(Partitioning::Unpartitioned) | None => None,
    };
    if let Some(partition) = partition {
        lines.push(format!("partition = {{ {partition} }}"));
        if settings.require_partition_filter == Some(true) {
            lines.push("require_partition_filter = true".to_owned());
        }
    }
    if let Some(columns) = &settings.clustering {
        lines.push(format!(
            "cluster = [{}]",
            columns.iter().map(|column| quoted(column)).collect::<Vec<_>>().join(", ")
        ));
    }
    if !settings.labels.is_empty() {
        let labels: Vec<_> = settings
            .labels
            .iter()
            .map(|(key, value)| format!("{} = {}", toml_key(key), quoted(value)))
            .collect();
        lines.push(format!("labels = {{ {} }}", labels.join(", ")));
    }
    lines.extend(
        settings.friendly_name.as_ref().map(|name| format!("friendly_name = {}", quoted(name))),
    );
    lines.join("\n")
}

/// Writes nothing if one of the files is there with other content.
pub(crate) fn write_option_files(root: &Path) -> Result<Vec<PathBuf>> {
    let files = options::FILES.map(|(import, text)| (root.join(import), text));
    for (path, text) in &files {
        if path.exists() && std::fs::read_to_string(path).ok().as_deref() != Some(text) {
            return Err(FileError::Exists(path.clone()).into());
        }
    }
    for (path, text) in &files {
        write_if_changed(path, text)?;
    }
    Ok(files.map(|(path, _)| path).into())
}
