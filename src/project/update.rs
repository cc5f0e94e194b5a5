//! Whether a table's files say what its verdict does, and writing them if they do not.

use std::path::PathBuf;

use super::lock::{self, Header};
use super::stored::{StoredTable, TablePaths};
use super::verdict::Verdict;
use crate::error::Result;
use crate::evolve::{Change, ChangeKind, Descriptions, Remedy, Target};
use crate::files::{holds_text, write_file};
use crate::schema::{ByName, Schema, description};
use crate::source::Source;

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Current,
    /// It passes, though `generate` would write it.
    Incomplete,
    Stale,
    Missing,
}

/// How a table's two files differ from what they should hold.
pub(super) struct Update {
    paths: TablePaths,
    schema: State,
    lock: State,
}

impl Update {
    pub fn of(verdict: &Verdict, paths: TablePaths, stored: &StoredTable) -> Self {
        let schema = match &stored.schema {
            None => State::Missing,
            Some(file) if holds_text(&file.text, &verdict.schema.to_json()) => State::Current,
            // The layout and the order are left as they are, since a formatter may have chosen them.
            Some(file) => match Schema::from_source(file) {
                Ok(filed) => compare(&filed, &verdict.schema, verdict.table.settings.descriptions),
                Err(_) => State::Stale,
            },
        };
        let lock = match &stored.lock {
            None => State::Missing,
            Some(file)
                if holds_text(&file.text, &lock::write(&verdict.header, &verdict.schema)) =>
            {
                State::Current
            }
            Some(file) => {
                // Adding or removing an environment is no reason to stop a commit.
                let places = Header::salvage(file).places;
                let is_in_place = places.top_level() == verdict.header.places.top_level()
                    && verdict.header.places.first_move(&places).is_none();
                let with_its_places =
                    lock::write(&Header { places, ..verdict.header.clone() }, &verdict.schema);
                if is_in_place && holds_text(&file.text, &with_its_places) {
                    State::Incomplete
                } else {
                    State::Stale
                }
            }
        };
        Self { paths, schema, lock }
    }

    pub fn is_current(&self) -> bool {
        (self.schema, self.lock) == (State::Current, State::Current)
    }

    #[cfg(feature = "cli")]
    pub fn has_current_schema(&self) -> bool {
        self.schema == State::Current
    }

    /// A table that had a lock must not lose it. One that never had one is only warned of.
    pub fn findings(&self, verdict: &Verdict, target: Target) -> Vec<Change> {
        let (schema, lock) = (&self.paths.schema, &self.paths.lock);
        let mut found = Vec::new();
        match (self.schema, self.lock) {
            (State::Missing, _) => found.push((ChangeKind::FileMissing(schema.clone()), schema)),
            (State::Stale, _) => found.push((ChangeKind::FileStale(schema.clone()), schema)),
            (_, State::Stale) => found.push((ChangeKind::FileStale(lock.clone()), lock)),
            (_, State::Missing) if verdict.had_lock() => {
                found.push((ChangeKind::FileMissing(lock.clone()), lock))
            }
            _ => {}
        }
        if self.lock == State::Missing && self.schema != State::Missing && !verdict.had_lock() {
            found.push((ChangeKind::LockMissing(schema.clone()), schema));
        }
        let change = |(kind, path): (ChangeKind, &PathBuf)| {
            let change = Change::to_table(kind, target).at(&Source::new(path, "").at_line(1));
            change.with_remedy(Remedy::new(&verdict.situation))
        };
        found.into_iter().map(change).collect()
    }

    /// Returns the paths that it wrote.
    pub fn write(&self, verdict: &Verdict) -> Result<Vec<PathBuf>> {
        let mut written = Vec::new();
        if self.schema != State::Current {
            write_file(&self.paths.schema, &verdict.schema.to_json())?;
            written.push(self.paths.schema.clone());
        }
        if self.lock != State::Current {
            write_file(&self.paths.lock, &lock::write(&verdict.header, &verdict.schema))?;
            written.push(self.paths.lock.clone());
        }
        Ok(written)
    }
}

/// Order, letter case and white space do not count. Nor do descriptions that are kept, since they
/// depend on the baseline.
fn compare(filed: &Schema, wanted: &Schema, descriptions: Descriptions) -> State {
    if filed.columns.len() != wanted.columns.len() {
        return State::Stale;
    }
    let (columns, mut state) = (ByName::new(filed), State::Current);
    for new in &wanted.columns {
        let Some(old) = columns.get(&new.name) else { return State::Stale };
        if (old.ty, old.mode, old.default_expression(), old.policy_tags())
            != (new.ty, new.mode, new.default_expression(), new.policy_tags())
        {
            return State::Stale;
        }
        if descriptions == Descriptions::Update
            && !description::same(&old.description, &new.description)
        {
            let is_old_cut = description::is_cut_by_bytes(&old.description, &new.description);
            state = state.max(if is_old_cut { State::Incomplete } else { State::Stale });
        }
        state = state.max(compare(&old.fields, &new.fields, descriptions));
    }
    state
}
