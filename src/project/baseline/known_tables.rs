//! Finds the tables that a baseline has, and which of them each entry continues.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::config::Entry;
use crate::error::Result;
use crate::evolve::Rule;
use crate::files::{Files, MAX_DATA_MIB};
use crate::lock::text::{self, Reading};
use crate::lock::{Places, SharedFacts, TableFacts, merge, old_formats, protections_in};
use crate::parallel::TryCollect;
use crate::project::Project;
use crate::project::table_files::{SHARED_LOCK, TablePaths};
use crate::schema::Schema;
use crate::source::Source;

/// What is known of one table, before its files are parsed.
pub(super) struct KnownTable {
    pub key: String,
    /// Its entry in the revision's config.
    pub entry: Option<Entry>,
    pub paths: Option<TablePaths>,
    pub has_schema_file: bool,
    pub lock: Option<Arc<Source>>,
    pub lock_version: Option<u32>,
    /// The facts that stand before the lock's first column.
    pub header: TableFacts,
    /// Where there is no lock, what the revision's protos compile to.
    pub compiled: Option<Arc<Schema>>,
}

#[derive(Default)]
pub(super) struct Links {
    /// The record of its own key.
    pub own: Option<usize>,
    /// The records of the tables that it reaches.
    pub continued: Vec<usize>,
    /// The indexes of the tables that it reaches again, among those that entries had left.
    pub reentered: Vec<usize>,
}

/// Before there was a shared lock, each table's own said which fields it had tagged.
pub(super) fn shared_facts_of_old_locks(records: &[KnownTable]) -> SharedFacts {
    let protections: Vec<_> = records
        .par_iter()
        .map(|record| {
            let lock = record.lock.as_ref().filter(|lock| text::may_hold_tags(&lock.text))?;
            Some(protections_in(&text::read_table(lock, Reading::Ours).ok()?.facts.columns))
        })
        .collect();
    let protected =
        protections.into_iter().flatten().flatten().map(|fact| (fact, Default::default()));
    SharedFacts { protected: protected.collect(), ..SharedFacts::default() }
}

/// A record for each of `entries`, and for each further file in the folder that may be a table's.
pub(super) fn find_known_tables(
    project: &Project,
    files: &dyn Files,
    folder: Option<&Path>,
    entries: Vec<(Places, Entry)>,
) -> Result<Vec<KnownTable>> {
    let mut listed = folder.map(|folder| files.list(folder)).transpose()?.unwrap_or_default();
    listed.retain(|file| file.name != SHARED_LOCK);
    let stems = |suffix| {
        listed.iter().filter_map(|file| file.name.strip_suffix(suffix)).collect::<HashSet<_>>()
    };
    let (locks, schemas) = (stems(".lock"), stems(".json"));
    let record = |key: &str, places, entry: Option<Entry>| KnownTable {
        key: key.to_owned(),
        header: TableFacts {
            places,
            layout: entry.as_ref().map(Entry::layout),
            ..TableFacts::default()
        },
        entry,
        paths: folder.map(|folder| TablePaths::new(folder, key)),
        has_schema_file: schemas.contains(key),
        lock: None,
        lock_version: None,
        compiled: None,
    };
    let (mut records, mut unclaimed) = (Vec::new(), &locks | &schemas);
    for (places, entry) in entries {
        unclaimed.remove(entry.key.as_str());
        records.push(record(&entry.key.clone(), places, Some(entry)));
    }
    for (key, _) in listed.iter().filter_map(|file| file.name.rsplit_once('.')) {
        if unclaimed.remove(key) {
            records.push(record(key, Places::default(), None));
        }
    }

    let keys: HashSet<_> = project.entries().map(|entry| &entry.key).collect();
    records
        .par_iter_mut()
        .map(|record| {
            let Some(paths) = record.paths.as_ref().filter(|_| locks.contains(&*record.key)) else {
                return Ok(());
            };
            let is_table = record.entry.is_some() || keys.contains(&record.key);
            record.lock = files
                .read_text(&paths.lock, MAX_DATA_MIB)?
                .filter(|lock| is_table || text::is_ours(&lock.text));
            if let Some(lock) = &record.lock {
                let header = text::read_header(lock)?;
                (record.header, record.lock_version) = (header.facts, Some(header.version));
            }
            Ok(())
        })
        .try_collect_in_order()?;
    Ok(records)
}

/// Finds each entry's past. That is the known table of its own key and, if the entry now names a
/// BigQuery table which that one did not, whichever known table did.
pub(super) fn link<'a>(
    project: &'a Project,
    records: &[KnownTable],
    left: &[TableFacts],
) -> HashMap<&'a str, Links> {
    fn by_table_name<'f>(
        all: impl Iterator<Item = &'f TableFacts>,
    ) -> HashMap<&'f Option<String>, Vec<(usize, &'f Places)>> {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
        for (index, TableFacts { places, .. }) in all.enumerate() {
            for place in places.tables().chain(&places.former) {
                by_name.entry(&place.table).or_default().push((index, places));
            }
        }
        by_name
    }
    let by_key: HashMap<_, _> = records.iter().map(|record| &record.key).zip(0..).collect();
    let (recorded, left) =
        (by_table_name(records.iter().map(|record| &record.header)), by_table_name(left.iter()));
    let mut all = HashMap::default();
    for entry in project.entries() {
        let (places, own) = (project.config.places_of(entry), by_key.get(&entry.key).copied());
        let own_places = own.map(|own: usize| &records[own].header.places);
        let mut links = Links { own, ..Links::default() };
        links
            .continued
            .extend(own.filter(|_| own_places.is_some_and(|own| places.continue_from(own))));
        for table in
            places.tables().filter(|table| !own_places.is_some_and(|own| own.include(table)))
        {
            for (candidates, found) in
                [(&recorded, &mut links.continued), (&left, &mut links.reentered)]
            {
                for (index, theirs) in candidates.get(&table.table).into_iter().flatten() {
                    if theirs.include(table) && !found.contains(index) {
                        found.push(*index);
                    }
                }
            }
        }
        all.insert(entry.key.as_str(), links);
    }
    all
}

impl KnownTable {
    /// Adds to a schema file what its lock would have said.
    pub fn complete(&self, mut file: Schema, today: &Schema) -> Schema {
        old_formats::annotate(&mut file, self.compiled.as_deref().unwrap_or(today));
        let (Some(compiled), Some(entry)) = (&self.compiled, &self.entry) else { return file };
        for allow in &entry.allow {
            if matches!(allow.rule, Rule::ColumnRemoved | Rule::ColumnRenamed)
                && compiled.find_path(&allow.column).is_none()
                && let Some(column) = file.find_path_mut(&allow.column)
            {
                column.retire();
            }
        }
        merge::columns(&mut file, compiled, Schema::EMPTY);
        file
    }
}
