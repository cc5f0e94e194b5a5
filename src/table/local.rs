//! Tables as files in a folder, in the form of `bq show --format=prettyjson`.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use super::TableId;
use super::reply::Written;
use crate::error::{Problem, Result, problem_kind};
use crate::files::{Disk, FileError, Files, MAX_DATA_MIB, write_if_changed};
use crate::source::shown;

/// Windows has no colons in file names.
const ESCAPED: &AsciiSet = &CONTROLS.add(b':').add(b'%');

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum LocalError {
    #[error("this is not a table resource: {0}")]
    #[diagnostic(help("restore the file, as `bq show --format=prettyjson` prints it"))]
    NotAResource(String),
    #[error("{} and {} both hold table {table}", shown(.first), shown(.second))]
    #[diagnostic(help("move one out of the folder"))]
    HeldTwice { table: TableId, first: PathBuf, second: PathBuf },
}
problem_kind!(LocalError, Table);

pub(crate) struct Local {
    folder: PathBuf,
    /// Files that were saved under other names than we would give them, by the table that they hold.
    others: std::sync::OnceLock<Result<HashMap<TableId, PathBuf>>>,
}

impl Local {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, others: Default::default() }
    }

    pub fn describe(&self) -> String {
        format!("the local folder {}", shown(&self.folder))
    }

    pub fn read(&self, id: &TableId) -> Result<Option<Value>> {
        read(&self.path(id)?)
    }

    /// The names of the dataset's tables.
    #[cfg(feature = "cli")]
    pub fn list(&self, dataset: &super::DatasetId) -> Result<Vec<String>> {
        let mut ids: Vec<_> = self.index()?.into_keys().collect();
        // A file under our own name for it need not say which table it holds.
        for entry in Disk.list(&self.folder)? {
            let name = percent_encoding::percent_decode_str(&entry.name).decode_utf8_lossy();
            ids.extend(name.strip_suffix(".json").and_then(|id| TableId::parse(id).ok()));
        }
        Ok(ids.into_iter().filter(|id| id.dataset_id() == *dataset).map(|id| id.table).collect())
    }

    fn path(&self, id: &TableId) -> Result<PathBuf> {
        let own =
            self.folder.join(format!("{}.json", utf8_percent_encode(&id.to_string(), ESCAPED)));
        if own.exists() {
            return Ok(own);
        }
        let others = self.others.get_or_init(|| self.index()).as_ref().map_err(Clone::clone)?;
        Ok(others.get(id).cloned().unwrap_or(own))
    }

    fn index(&self) -> Result<HashMap<TableId, PathBuf>> {
        let mut index = HashMap::default();
        for entry in Disk.list(&self.folder)?.iter().filter(|entry| entry.name.ends_with(".json")) {
            let path = self.folder.join(&entry.name);
            let Some(table) = read(&path)?.as_ref().and_then(TableId::of_resource) else {
                continue;
            };
            if let Some(first) = index.insert(table.clone(), path.clone()) {
                return Err(LocalError::HeldTwice { table, first, second: path }.into());
            }
        }
        Ok(index)
    }

    /// Applies `patch` if the table is still `expected`, with other processes locked out.
    pub fn write(&self, id: &TableId, expected: Option<&Value>, patch: &Value) -> Result<Written> {
        let lock_path = self.folder.join(".lock");
        let lock = fs::create_dir_all(&self.folder).and_then(|()| fs::File::create(&lock_path));
        let lock = lock.and_then(|file| file.lock().map(|()| file));
        let _lock = lock.map_err(|cause| FileError::Write { path: lock_path, cause })?;

        let path = self.path(id)?;
        let current = read(&path)?;
        if current.as_ref() != expected {
            return Ok(Written::Conflict);
        }
        let mut resource = current
            .unwrap_or_else(|| serde_json::json!({ "kind": "bigquery#table", "type": "TABLE" }));
        json_patch::merge(&mut resource, patch);
        write_if_changed(&path, &format!("{resource:#}\n"))?;
        Ok(Written::Done(resource))
    }
}

fn read(path: &Path) -> Result<Option<Value>> {
    let Some(source) = Disk.read_text(path, MAX_DATA_MIB)? else { return Ok(None) };
    let resource = serde_json::from_str(&source.text);
    let invalid = |error: serde_json::Error| {
        LocalError::NotAResource(error.to_string()).at(&source.at_line(error.line().max(1)))
    };
    resource.map(|object| Some(Value::Object(object))).map_err(invalid)
}
