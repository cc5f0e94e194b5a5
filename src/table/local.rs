//! Tables as files in a folder, in the form of `bq show --format=prettyjson`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::TableId;
use super::reply::Written;
use super::resource::Resource;
use crate::error::{Error, Problem, Result, problem_kind};
use crate::files::{Disk, FileError, Files, MAX_DATA_MIB, write_if_changed};
use crate::schema::limits::check_json_size;
use crate::source::{Source, shown};

/// Windows has no colons in file names.
const ESCAPED: &AsciiSet = &CONTROLS.add(b':').add(b'%');

/// A run may need few of the tables in a large folder.
const MAX_KEPT_BYTES: usize = 8 << 20;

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

/// The files that say which table they hold, and those that could not be read to tell.
#[derive(Default)]
struct Index {
    tables: HashMap<TableId, Vec<PathBuf>>,
    unreadable: Option<Error>,
    /// Some of the tables, so that they need not be read twice.
    kept: Mutex<HashMap<PathBuf, Resource>>,
}

#[derive(derive_more::Debug)]
#[debug("{folder:?}")]
pub(crate) struct Local {
    folder: PathBuf,
    index: std::sync::OnceLock<Result<Index>>,
    /// Tables are written one at a time.
    turn: tokio::sync::Mutex<()>,
}

impl Local {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, index: Default::default(), turn: Default::default() }
    }

    pub fn describe(&self) -> String {
        format!("the local folder {}", shown(&self.folder))
    }

    /// Reads the folder now, so that it is ready when the tables are asked for.
    pub fn read_ahead(&self) {
        let _ = self.index();
    }

    pub fn read(&self, id: &TableId) -> Result<Option<Resource>> {
        let path = self.path(id)?;
        // A second read of one table must see what has been written since.
        let kept = self.index()?.kept.lock().unwrap_or_else(PoisonError::into_inner).remove(&path);
        match kept {
            Some(table) => Ok(Some(table)),
            None => read(&path),
        }
    }

    /// The names of the dataset's tables.
    pub fn list(&self, dataset: &super::DatasetId) -> Result<Vec<String>> {
        let mut ids: Vec<_> = self.index()?.tables.keys().cloned().collect();
        // A file under our own name for it need not say which table it holds.
        for entry in Disk.list(&self.folder)? {
            let name = percent_encoding::percent_decode_str(&entry.name).decode_utf8_lossy();
            ids.extend(name.strip_suffix(".json").and_then(|id| TableId::parse(id).ok()));
        }
        Ok(ids.into_iter().filter(|id| id.dataset_id() == *dataset).map(|id| id.table).collect())
    }

    fn own_path(&self, id: &TableId) -> PathBuf {
        self.folder.join(format!("{}.json", utf8_percent_encode(&id.to_string(), ESCAPED)))
    }

    fn path(&self, id: &TableId) -> Result<PathBuf> {
        let own = self.own_path(id);
        let index = self.index()?;
        let others = index.tables.get(id).into_iter().flatten().filter(|path| **path != own);
        let mut files = own.exists().then_some(&own).into_iter().chain(others).cloned();
        match (files.next(), files.next(), &index.unreadable) {
            (Some(first), Some(second), _) => {
                Err(LocalError::HeldTwice { table: id.clone(), first, second }.into())
            }
            (Some(path), ..) => Ok(path),
            // That file may be this very table's.
            (None, _, Some(error)) => Err(error.clone()),
            (None, _, None) => Ok(own),
        }
    }

    fn index(&self) -> Result<&Index> {
        let build = || {
            let names =
                Disk.list(&self.folder)?.into_iter().filter(|entry| entry.name.ends_with(".json"));
            let paths: Vec<_> = names.map(|entry| self.folder.join(entry.name)).collect();
            let (mut index, kept_bytes) = (Index::default(), AtomicUsize::new(0));
            let ids = paths
                .par_iter()
                .map(|path| {
                    let Some(table) = read(path)? else { return Ok(None) };
                    let id = TableId::of_resource(&table.other);
                    let bytes = table.schema_text().len();
                    if kept_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes <= MAX_KEPT_BYTES
                        && table.schema().is_ok()
                    {
                        index
                            .kept
                            .lock()
                            .unwrap_or_else(PoisonError::into_inner)
                            .insert(path.clone(), table);
                    }
                    Ok(id)
                })
                .collect::<Vec<_>>();
            for (path, id) in paths.into_iter().zip(ids) {
                match id {
                    Ok(Some(id)) => index.tables.entry(id).or_default().push(path),
                    Ok(None) => {}
                    Err(error) => drop(index.unreadable.get_or_insert(error)),
                }
            }
            Ok(index)
        };
        self.index.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// Another thread does the waiting, so that Ctrl-C is noticed and the runtime needs no timers.
    async fn lock_out_other_processes(&self) -> Result<fs::File> {
        let path = self.folder.join(".lock");
        let failed = |cause| FileError::Write { path: path.clone(), cause };
        let file = fs::create_dir_all(&self.folder)
            .and_then(|()| fs::File::create(&path))
            .map_err(failed)?;
        if file.try_lock().is_ok() {
            return Ok(file);
        }
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let wait = move || drop(sender.send(file.lock().map(|()| file)));
        std::thread::Builder::new().spawn(wait).map_err(failed)?;
        Ok(receiver.await.expect("the thread always answers").map_err(failed)?)
    }

    /// Applies `patch` if the table is still `expected`.
    pub async fn write(
        &self,
        id: &TableId,
        expected: Option<&Resource>,
        patch: &Value,
    ) -> Result<Written> {
        let _turn = self.turn.lock().await;
        // Nothing below waits, so this is where Ctrl-C can stop the run between two tables.
        tokio::task::yield_now().await;
        let _lock = self.lock_out_other_processes().await?;

        let path = self.path(id)?;
        let file = Disk.read_text(&path, MAX_DATA_MIB)?;
        if file.as_ref().map(parse).transpose()?.as_ref() != expected {
            return Ok(Written::Conflict);
        }
        let mut resource = match &file {
            Some(file) => parse(file)?,
            None => json!({ "kind": "bigquery#table", "type": "TABLE" }),
        };
        json_patch::merge(&mut resource, patch);
        let new_file = Source::new(&path, format!("{resource:#}\n"));
        let written = parse(&new_file)?;
        write_if_changed(&path, &new_file.text)?;
        Ok(Written::Done(written))
    }
}

fn read(path: &Path) -> Result<Option<Resource>> {
    Disk.read_text(path, MAX_DATA_MIB)?.as_ref().map(parse).transpose()
}

fn parse<T: DeserializeOwned>(source: &Arc<Source>) -> Result<T> {
    check_json_size(source.text.as_bytes()).map_err(|problem| problem.at(&source.at_line(1)))?;
    serde_json::from_str(&source.text).map_err(|error| {
        LocalError::NotAResource(error.to_string()).at(&source.at_line(error.line().max(1)))
    })
}
