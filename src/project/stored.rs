//! One table's two files in `schema_dir`, as some tree of files holds them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::lock::{Header, Lock, LockError};
use crate::error::Result;
use crate::files::{Files, MAX_DATA_MIB};
use crate::schema::{Column, Schema, fold_case};
use crate::source::Source;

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

/// The columns of both files together, and the rest of the lock if there is one.
pub(super) struct Contents {
    pub schema: Schema,
    pub header: Option<Header>,
}

impl StoredTable {
    pub fn read(files: &dyn Files, paths: &TablePaths) -> Result<Self> {
        Ok(Self {
            schema: files.read_text(&paths.schema, MAX_DATA_MIB)?,
            lock: files.read_text(&paths.lock, MAX_DATA_MIB)?,
        })
    }

    /// `None` if neither file exists.
    pub fn contents(&self) -> Result<Option<Contents>> {
        let lock = self.lock.as_ref().map(Lock::read).transpose()?;
        Ok(combine(self.schema.as_ref().map(Schema::from_source).transpose()?, lock))
    }

    /// What can be saved of files that may be broken, as in a merge conflict.
    pub fn salvage(&self) -> Option<Contents> {
        let schema = self.schema.as_ref().and_then(|source| Schema::from_source(source).ok());
        combine(schema, self.lock.as_ref().map(Lock::salvage))
    }

    /// Whether there is a lock, and either file holds both sides of a merge. Any other fault in
    /// the lock is an error.
    pub fn is_conflicted(&self) -> Result<bool> {
        let Some(lock) = &self.lock else { return Ok(false) };
        match Lock::read(lock) {
            Ok(_) => Ok(self.schema.as_ref().is_some_and(|file| file.conflict_marker().is_some())),
            Err(error) if matches!(error.problem(), Some(LockError::Conflicted)) => Ok(true),
            Err(error) => Err(error),
        }
    }
}

fn combine(file: Option<Schema>, lock: Option<Lock>) -> Option<Contents> {
    match (file, lock) {
        (None, None) => None,
        (Some(schema), None) => Some(Contents { schema, header: None }),
        (file, Some(lock)) => {
            let mut schema = file.unwrap_or_default();
            overlay(&mut schema, lock.schema);
            Some(Contents { schema, header: Some(lock.header) })
        }
    }
}

/// The schema file gives the order, descriptions and defaults. Where the two differ, the lock is right.
fn overlay(file: &mut Schema, lock: Schema) {
    let names = file.columns.iter().map(|column| fold_case(&column.name).into_owned());
    let places: HashMap<_, _> = names.zip(0..).collect();
    for locked in lock.columns {
        let Some(&place) = places.get(&*fold_case(&locked.name)) else {
            file.columns.push(locked);
            continue;
        };
        let column: &mut Column = &mut file.columns[place];
        if column.policy_tags() != locked.policy_tags() {
            column.policy_tags.clone_from(&locked.policy_tags);
        }
        if !locked.is_record() {
            column.fields = Schema::default();
        }
        (column.ty, column.mode, column.is_retired) = (locked.ty, locked.mode, locked.is_retired);
        column.source = locked.source;
        column.former_tags = locked.former_tags;
        column.exposed_fields = locked.exposed_fields;
        overlay(&mut column.fields, locked.fields);
    }
}
