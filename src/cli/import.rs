//! `import`, and `options`, which writes the files that its output may import.

use std::path::Path;

use serde_json::Value;

use super::args::ImportArgs;
use super::connection::Job;
use super::{Exit, UsageError, output};
use crate::compile::decompile::decompile;
use crate::error::Result;
use crate::files::{Disk, MAX_DATA_MIB, write_if_changed};
use crate::proto::options;
use crate::schema::Partitioning;
use crate::schema::Schema;
use crate::source::shown;
use crate::table::store::Store;
use crate::table::{Settings, TableId};
use crate::text::{counted, printable, quoted, toml_key};

struct ReadTable(TableId);

impl Job for ReadTable {
    type Output = Value;

    async fn run(self, store: &impl Store) -> Result<Value> {
        store
            .table(&self.0)
            .await?
            .ok_or_else(|| UsageError::NothingToImport(self.0.to_string()).into())
    }
}

pub(super) fn run(args: &ImportArgs) -> Result<Exit> {
    let path = Path::new(&args.source);
    let (schema, resource, id) = if path.exists() || args.source.ends_with(".json") {
        let source = Disk::read_named(path, MAX_DATA_MIB)?;
        let schema = Schema::from_source(&source)?;
        let resource = serde_json::from_str(&source.text).unwrap_or_default();
        let id = TableId::of_resource(&resource);
        (schema, resource, id)
    } else {
        let id = TableId::parse(&args.source)
            .map_err(|_| UsageError::NothingToImport(args.source.clone()))?;
        let resource = args.store.run(ReadTable(id.clone()))?;
        (Schema::from_resource(&resource)?, resource, Some(id))
    };
    let settings = Settings::from_resource(&resource)?;
    output::print(&decompile(
        &schema,
        &args.message,
        settings.description.as_deref().unwrap_or_default(),
    )?)?;
    let has_attributes = schema.select(|column| column.other.is_some());
    if let Some((path, _)) = has_attributes.first() {
        let columns = counted(has_attributes.len(), "column");
        output::note(&format!(
            "# No option holds the further attributes, such as collation, of {columns} ({} first). `apply` leaves them as they are.",
            printable(path)
        ));
    }
    if let Some(id) = id {
        output::note(&config_entry(&id, &args.message, &settings));
    }
    Ok(Exit::Fine)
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
        lines.extend(
            (settings.require_partition_filter == Some(true))
                .then(|| "require_partition_filter = true".to_owned()),
        );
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

pub(super) fn write_option_files(root: &Path) -> Result<Exit> {
    let files = options::FILES.map(|(import, text)| (root.join(import), text));
    let is_someone_elses = |path: &Path, text| {
        path.exists() && std::fs::read_to_string(path).ok().as_deref() != Some(text)
    };
    if let Some((path, _)) = files.iter().find(|(path, text)| is_someone_elses(path, *text)) {
        return Err(UsageError::Exists(path.clone()).into());
    }
    for (path, text) in files {
        write_if_changed(&path, text)?;
        output::say(&shown(&path))?;
    }
    Ok(Exit::Fine)
}
