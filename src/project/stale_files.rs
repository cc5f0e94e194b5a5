//! Whether the files in `schema_dir` say what a judgement does, and writing them if they do not.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use super::table_files::{SHARED_LOCK, StoredTable, TablePaths};
use super::verdict::{Judgement, Verdict};
use super::{Evidence, Project};
use crate::error::Result;
use crate::evolve::{Change, ChangeKind, Descriptions, Remedy, Target};
use crate::files::{MAX_DATA_MIB, OwnFolder, holds_text};
use crate::lock::text::{self, Reading};
use crate::lock::{Requests, SharedFacts, TableFacts, old_formats};
use crate::parallel::TryCollect;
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

/// How the files in `schema_dir` differ from what they should hold.
pub(crate) struct Update {
    folder: PathBuf,
    /// The tables that are not refused.
    tables: Vec<TableUpdate>,
    shared: State,
    shared_text: String,
}

struct TableUpdate {
    /// The index of its verdict.
    verdict: usize,
    paths: TablePaths,
    schema: State,
    lock: State,
    /// The version of the format that the lock has now.
    lock_version: Option<u32>,
}

impl Project {
    /// `None` if there is no `schema_dir`.
    pub(super) fn update_for(&self, judgement: &Judgement) -> Result<Option<Update>> {
        let Some(folder) = &self.config.schema_dir else { return Ok(None) };
        let passed = judgement.verdicts.par_iter().enumerate().filter(|(_, own)| !own.is_refused());
        let tables = passed.map(|(index, verdict)| self.table_update(folder, index, verdict));
        let (tables, shared_text) =
            rayon::join(|| tables.try_collect_in_order(), || text::write_shared(&judgement.shared));
        let tables = tables?;
        let is_upgraded = judgement.had_shared_lock
            || tables.iter().any(|table| table.lock_version == Some(text::VERSION));
        let shared = match self.files().read_text(&folder.join(SHARED_LOCK), MAX_DATA_MIB)? {
            None if is_upgraded && !judgement.shared.is_empty() => State::Missing,
            None => State::Incomplete,
            Some(file) if holds_text(&file.text, &shared_text) => State::Current,
            Some(file) => self.compare_shared(folder, &file, &judgement.shared),
        };
        Ok(Some(Update { folder: folder.clone(), tables, shared, shared_text }))
    }

    /// Writes the files of the tables that have none, and returns the number of new schema files.
    /// Files that say something else are a baseline, which only `generate` may replace.
    pub(crate) fn write_first_files(&self) -> Result<usize> {
        let judgement = self.judge(&Evidence::default(), &Requests::default())?;
        let Some(mut update) = self.update_for(&judgement)? else { return Ok(0) };
        let has_locks = update.tables.iter().any(|table| table.lock != State::Missing);
        if has_locks || update.shared == State::Stale {
            update.shared = State::Current;
        }
        update.tables.retain(|table| {
            table.lock == State::Missing && matches!(table.schema, State::Missing | State::Current)
        });
        update.write(&judgement.verdicts)?;
        Ok(update.tables.iter().filter(|table| table.schema == State::Missing).count())
    }

    /// Two differences do not make the shared lock stale, since no fact is lost: which types are out
    /// of use, which a run with `--only` cannot tell, and a removed table that still has its own lock.
    fn compare_shared(&self, folder: &Path, file: &Arc<Source>, wanted: &SharedFacts) -> State {
        let Ok(filed) = text::read_shared(file, Reading::Strict) else { return State::Stale };
        let keys: HashSet<_> = self.entries().map(|entry| entry.key.as_str()).collect();
        let has_own_lock = |key: &str| {
            !keys.contains(key)
                && self.files().real_path(&TablePaths::new(folder, key).lock).is_some()
        };
        let [filed, wanted] = [filed, wanted.clone()].map(|mut facts| {
            facts.forget_disuse();
            facts.left_tables.retain(|table| !table.left_by().is_some_and(has_own_lock));
            text::write_shared(&facts)
        });
        if filed == wanted { State::Incomplete } else { State::Stale }
    }

    fn table_update(&self, folder: &Path, index: usize, verdict: &Verdict) -> Result<TableUpdate> {
        let paths = TablePaths::new(folder, verdict.table.name());
        if verdict.is_unchanged() {
            let lock = if verdict.had_lock == Some(text::VERSION) {
                State::Current
            } else {
                State::Incomplete
            };
            return Ok(TableUpdate {
                verdict: index,
                paths,
                schema: State::Current,
                lock,
                lock_version: verdict.had_lock,
            });
        }
        let (stored, wanted) = (StoredTable::read(self.files(), &paths)?, verdict.schema());
        let schema = match &stored.schema {
            None => State::Missing,
            Some(file) if holds_text(&file.text, &wanted.to_json()) => State::Current,
            // The layout and the order are left as they are, since a formatter may have chosen them.
            Some(file) => match Schema::from_source(file) {
                Ok(filed) => compare(&filed, &wanted, verdict.table.settings.descriptions),
                Err(_) => State::Stale,
            },
        };
        let (lock, lock_version) = match &stored.lock {
            None => (State::Missing, None),
            Some(file) => {
                compare_lock(file, verdict).map(|(state, version)| (state, Some(version)))?
            }
        };
        Ok(TableUpdate { verdict: index, paths, schema, lock, lock_version })
    }
}

impl Update {
    /// Adds a finding for each table whose files do not pass. That of the shared lock goes to the first.
    pub fn report(&self, verdicts: &mut [Verdict], target: Target) {
        for table in &self.tables {
            let verdict = &mut verdicts[table.verdict];
            for (kind, path) in table.findings(verdict.had_lock.is_some()) {
                add_finding(verdict, kind, path, target);
            }
        }
        let path = self.folder.join(SHARED_LOCK);
        let kind = match self.shared {
            // What the shared lock should hold is not known while a change is refused.
            _ if self.tables.len() < verdicts.len() => return,
            State::Current | State::Incomplete => return,
            State::Stale => ChangeKind::FileStale(path.clone()),
            State::Missing => ChangeKind::FileMissing(path.clone()),
        };
        if let Some(first) = verdicts.first_mut() {
            add_finding(first, kind, &path, target);
        }
    }

    /// Returns the paths that it wrote. Whenever it is stopped, each file is whole, and no fact is
    /// lost: the shared lock comes first, since it takes over the tables that are left.
    pub fn write(&self, verdicts: &[Verdict]) -> Result<Vec<PathBuf>> {
        let (folder, mut shared) = (OwnFolder::open(&self.folder)?, None);
        if self.shared != State::Current {
            folder.write(shared.insert(self.folder.join(SHARED_LOCK)), &self.shared_text)?;
        }
        let write_table = |TableUpdate { verdict, paths, schema, lock, .. }: &TableUpdate| {
            let (verdict, mut written) = (&verdicts[*verdict], Vec::new());
            if *schema != State::Current {
                folder.write(&paths.schema, &verdict.schema().to_json())?;
                written.push(paths.schema.clone());
            }
            if *lock != State::Current {
                folder.write(&paths.lock, &text::write_table(&verdict.facts))?;
                written.push(paths.lock.clone());
            }
            Ok(written)
        };
        let written = self.tables.par_iter().map(write_table).try_collect_in_order()?;
        folder.close()?;
        Ok(written.into_iter().flatten().chain(shared).collect())
    }
}

fn add_finding(verdict: &mut Verdict, kind: ChangeKind, path: &Path, target: Target) {
    let change = Change::to_table(kind, target).at(&Source::new(path, "").at_line(1));
    verdict.changes.push(change.with_remedy(Remedy::new(verdict.situation())));
}

impl TableUpdate {
    /// A table that had a lock must not lose it. One that never had one is only warned of.
    fn findings(&self, had_lock: bool) -> Vec<(ChangeKind, &Path)> {
        let (schema, lock) = (&self.paths.schema, &self.paths.lock);
        let mut found = Vec::new();
        match (self.schema, self.lock) {
            (State::Missing, _) => found.push((ChangeKind::FileMissing(schema.clone()), &**schema)),
            (State::Stale, _) => found.push((ChangeKind::FileStale(schema.clone()), schema)),
            (_, State::Stale) => found.push((ChangeKind::FileStale(lock.clone()), lock)),
            (_, State::Missing) if had_lock => {
                found.push((ChangeKind::FileMissing(lock.clone()), lock))
            }
            _ => {}
        }
        if self.lock == State::Missing && self.schema != State::Missing && !had_lock {
            found.push((ChangeKind::LockMissing(schema.clone()), schema));
        }
        found
    }
}

/// The state of a table's lock, and the version of its format.
fn compare_lock(file: &Arc<Source>, verdict: &Verdict) -> Result<(State, u32)> {
    let wanted = &verdict.facts;
    if holds_text(&file.text, &text::write_table(wanted)) {
        return Ok((State::Current, text::VERSION));
    }
    // A damaged lock may hold facts that nothing else has, so it is an error and is not replaced.
    StoredTable { schema: None, lock: Some(file.clone()) }.versions()?;
    // Adding or removing an environment is no reason to stop a commit.
    let header = text::read_header(file)?;
    let places = header.facts.places;
    let is_in_place = places.in_env(None) == wanted.places.in_env(None)
        && wanted.places.first_move(&places).is_none()
        && wanted.places.former.iter().all(|table| places.include(table));
    let with_its_places = TableFacts { places, ..wanted.clone() };
    let passes = if header.version == text::VERSION {
        holds_text(&file.text, &text::write_table(&with_its_places))
    } else {
        verdict.had_lock != Some(text::VERSION) && old_formats::still_holds(file, &with_its_places)
    };
    Ok((if is_in_place && passes { State::Incomplete } else { State::Stale }, header.version))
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
