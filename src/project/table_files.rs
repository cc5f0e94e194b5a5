//! The files in `schema_dir`, as some tree of files holds them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Result;
use crate::files::{Files, MAX_DATA_MIB};
use crate::lock::text::{LockError, Reading, read_shared, read_table};
use crate::lock::{Later, Origin, SharedFacts, TableFacts};
use crate::schema::{ByName, Column, Schema};
use crate::source::Source;

/// The lock of the facts that all tables share. No table's key has a dot, so none has this name.
pub(crate) const SHARED_LOCK: &str = "bqschema.shared.lock";

#[derive(Clone)]
pub(crate) struct TablePaths {
    pub schema: PathBuf,
    pub lock: PathBuf,
}

impl TablePaths {
    pub fn new(schema_dir: &Path, key: &str) -> Self {
        Self {
            schema: schema_dir.join(format!("{key}.json")),
            lock: schema_dir.join(format!("{key}.lock")),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct StoredTable {
    pub schema: Option<Arc<Source>>,
    pub lock: Option<Arc<Source>>,
}

impl StoredTable {
    pub fn read(files: &dyn Files, paths: &TablePaths) -> Result<Self> {
        Ok(Self {
            schema: files.read_text(&paths.schema, MAX_DATA_MIB)?,
            lock: files.read_text(&paths.lock, MAX_DATA_MIB)?,
        })
    }

    /// The facts of both files together; `None` if neither exists.
    pub fn facts(&self) -> Result<Option<TableFacts>> {
        let lock = self.lock.as_ref().map(|lock| read_table(lock, Reading::Strict)).transpose()?;
        let file = self.schema.as_ref().map(Schema::from_source).transpose()?;
        Ok(combine(file, lock.map(|lock| lock.facts)))
    }

    /// What these files say that is worth keeping when they are replaced. Of a merge conflict, that
    /// is both sides. A broken schema file says nothing, but a damaged lock is an error.
    pub fn versions(&self) -> Result<Vec<Later<TableFacts>>> {
        let mut locks = match &self.lock {
            Some(lock) => {
                sides_of(lock, |source, reading| Ok(Some(read_table(source, reading)?.facts)))?
            }
            None => vec![Later { facts: None, origin: Origin::Uncommitted }],
        };
        if self.lock.is_some()
            && self.schema.as_ref().is_some_and(|file| file.conflict_marker().is_some())
        {
            locks.iter_mut().for_each(|lock| lock.origin = Origin::Incoming);
        }
        let mut versions = Vec::new();
        for Later { facts, origin } in locks {
            let file = self.schema.as_ref().and_then(|file| Schema::from_source(file).ok());
            versions.extend(combine(file, facts).map(|facts| Later { facts, origin }));
        }
        Ok(versions)
    }
}

pub(super) fn shared_versions(source: &Arc<Source>) -> Result<Vec<Later<SharedFacts>>> {
    sides_of(source, read_shared)
}

/// The lock's facts or, if it is conflicted, those of each side. Git alone writes conflicts, so both
/// sides were committed.
fn sides_of<T>(
    source: &Arc<Source>,
    read: fn(&Arc<Source>, Reading) -> Result<T>,
) -> Result<Vec<Later<T>>> {
    match read(source, Reading::Strict) {
        Ok(facts) => Ok(vec![Later { facts, origin: Origin::Uncommitted }]),
        Err(error) if matches!(error.problem(), Some(LockError::Conflicted)) => {
            let side = |reading| {
                read(source, reading).map(|facts| Later { facts, origin: Origin::Incoming })
            };
            Ok(vec![side(Reading::Ours)?, side(Reading::Theirs)?])
        }
        Err(error) => Err(error),
    }
}

fn combine(file: Option<Schema>, lock: Option<TableFacts>) -> Option<TableFacts> {
    match (file, lock) {
        (None, lock) => lock,
        (Some(file), None) => Some(TableFacts { columns: Arc::new(file), ..TableFacts::default() }),
        (Some(mut file), Some(lock)) => {
            overlay(&mut file, Arc::unwrap_or_clone(lock.columns));
            Some(TableFacts { columns: Arc::new(file), ..lock })
        }
    }
}

/// The schema file gives the order, descriptions and defaults. Where the two differ, the lock is right.
fn overlay(file: &mut Schema, lock: Schema) {
    let filed = ByName::new(file);
    let places: Vec<_> = lock.columns.iter().map(|column| filed.index_of(&column.name)).collect();
    for (locked, place) in lock.columns.into_iter().zip(places) {
        let Some(place) = place else {
            file.columns.push(locked);
            continue;
        };
        let column: &mut Column = &mut file.columns[place];
        if !locked.is_record() {
            column.fields = Schema::default();
        }
        (column.ty, column.mode, column.standing) = (locked.ty, locked.mode, locked.standing);
        (column.policy_tags, column.source, column.past) =
            (locked.policy_tags, locked.source, locked.past);
        overlay(&mut column.fields, locked.fields);
    }
}
