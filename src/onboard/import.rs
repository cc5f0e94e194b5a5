//! `import`: a proto and a config entry for a table, and the option files that the proto may need.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::decompile::decompile;
use crate::config::{ConfigText, FILE_NAME, Layout};
use crate::error::{Result, problem_kind};
use crate::files::{Disk, FileError, MAX_DATA_MIB, write_if_changed};
use crate::proto::options;
use crate::schema::Schema;
use crate::table::{Settings, Store, TableId};

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("there is no file or table `{0}`")]
#[diagnostic(help("give a schema file's path, or a table as PROJECT.DATASET.TABLE"))]
struct NothingToImport(String);
problem_kind!(NothingToImport, Config);

/// A `.proto` file that compiles to a table's columns, as `import` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Import {
    /// The file's text.
    pub proto: String,
    /// The columns that have attributes, such as collation, which no option can hold.
    pub incomplete_columns: Vec<String>,
    /// The entry for `bqschema.toml`, if the source says which table it is.
    pub config_entry: Option<String>,
}

impl Import {
    /// Makes a message of this full name from a schema file or a table resource.
    pub fn of_file(path: impl AsRef<Path>, message: &str) -> Result<Self> {
        let source = Disk::read_named(path.as_ref(), MAX_DATA_MIB)?;
        let schema = Schema::from_source(&source)?;
        let resource = serde_json::from_str(&source.text).unwrap_or_default();
        Self::new(&schema, &resource, TableId::of_resource(&resource).as_ref(), message)
    }

    /// The same from the table at `project.dataset.table`.
    pub async fn of_table(store: &Store, table: &str, message: &str) -> Result<Self> {
        let id = TableId::parse(table).map_err(|_| NothingToImport(table.to_owned()))?;
        let resource = store.connect().await?.table(&id).await?;
        let resource = resource.ok_or_else(|| NothingToImport(id.to_string()))?;
        Self::new(resource.schema()?, &resource.other, Some(&id), message)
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
    let (mut text, section) = (ConfigText::new(Path::new(FILE_NAME)), ["tables", &id.table]);
    text.set(&section, "message", message);
    text.set(&section, "project", &id.project);
    text.set(&section, "dataset", &id.dataset);
    text.set_layout(&section, &Layout::of(settings, &[]), &Layout::default());
    format!("# The table's entry for {FILE_NAME}:\n{}", text.to_string().trim())
}

/// Writes the option files that protoc and buf need under this import root, and returns their paths.
///
/// It writes nothing if one of them is there with other content.
pub fn write_option_files(root: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let files = options::FILES.map(|(import, text)| (root.as_ref().join(import), text));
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
