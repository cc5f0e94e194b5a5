//! What a project's tables were, in the files on disk or at a git revision, as facts.

mod at_revision;
mod known_tables;

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Project;
use super::table_files::{SHARED_LOCK, StoredTable, TablePaths, shared_versions};
use crate::config::Entry;
use crate::error::Result;
use crate::files::{Files, MAX_DATA_MIB};
use crate::git::Revision;
use crate::lock::text::{self, Reading};
use crate::lock::{Origin, Places, SharedFacts, Status, TableFacts, merge, old_formats};
use crate::schema::Schema;
use crate::source::Source;
use crate::table::Settings;
use at_revision::ProjectAtRevision;
use known_tables::{KnownTable, Links, find_known_tables, link, shared_facts_of_old_locks};

/// What all the tables were at one time.
pub(super) struct Baseline<'a> {
    files: &'a dyn Files,
    revision: Option<&'a Revision>,
    conflicts: Conflicts,
    records: Vec<KnownTable>,
    /// For the key of each of the project's entries, what it has to do with the records.
    links: HashMap<&'a str, Links>,
    pub shared: SharedFacts,
    pub shared_file: Option<Arc<Source>>,
}

/// What becomes of a lock that holds both sides of a merge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Conflicts {
    Refuse,
    /// `generate` is about to rewrite the file, so the facts of both sides are read.
    Join,
}

/// What one entry's tables were.
#[derive(Default)]
pub(super) struct Earlier {
    /// The tables that it reaches now.
    pub continued: Vec<TableFacts>,
    /// The table that it had, if it now names another.
    pub predecessor: Option<TableFacts>,
}

impl<'a> Baseline<'a> {
    /// The files in `schema_dir` as they are now. No git is consulted.
    pub fn of_files(project: &'a Project, conflicts: Conflicts) -> Result<Self> {
        let folder = project.config.schema_dir.as_deref();
        Self::open(project, project.files(), None, conflicts, folder, Vec::new())
    }

    pub fn at(revision: &'a Revision, project: &'a Project) -> Result<Self> {
        let open = || {
            let earlier = ProjectAtRevision::new(revision, project)?;
            let entries = earlier
                .entries()?
                .into_iter()
                .map(|entry| (earlier.config.places_of(&entry), entry));
            let folder =
                earlier.config.schema_dir.as_deref().or(project.config.schema_dir.as_deref());
            let mut baseline = Self::open(
                project,
                revision,
                Some(revision),
                Conflicts::Refuse,
                folder,
                entries.collect(),
            )?;
            baseline.compile_unlocked(project, &earlier)?;
            Ok(baseline)
        };
        open().map_err(|error| revision.unreadable(&error))
    }

    fn open(
        project: &'a Project,
        files: &'a dyn Files,
        revision: Option<&'a Revision>,
        conflicts: Conflicts,
        folder: Option<&Path>,
        entries: Vec<(Places, Entry)>,
    ) -> Result<Self> {
        let shared_path = folder.map(|folder| folder.join(SHARED_LOCK));
        let read_shared = || -> Result<_> {
            let file = shared_path
                .as_ref()
                .map(|path| files.read_text(path, MAX_DATA_MIB))
                .transpose()?
                .flatten();
            Ok((file.as_ref().map(|file| shared_facts(file, conflicts)).transpose()?, file))
        };
        let (shared, records) =
            rayon::join(read_shared, || find_known_tables(project, files, folder, entries));
        let ((shared, shared_file), records) = (shared?, records?);
        let shared = shared.unwrap_or_else(|| shared_facts_of_old_locks(&records));
        let links = link(project, &records, &shared.left_tables);
        Ok(Self { files, revision, conflicts, records, links, shared, shared_file })
    }

    /// Compiles the revision's protos, for what no lock of that time says.
    fn compile_unlocked(&mut self, project: &Project, earlier: &ProjectAtRevision) -> Result<()> {
        let links = project.tables.iter().map(|table| &self.links[table.name()]);
        let judged: HashSet<_> =
            links.flat_map(|links| links.continued.iter().chain(&links.own)).collect();
        let (mut needed, mut helpful) = (Vec::new(), Vec::new());
        for (index, record) in self.records.iter_mut().enumerate() {
            let Some(entry) = &record.entry else { continue };
            let is_unlocked = record.lock.is_none() && judged.contains(&index);
            if is_unlocked && !record.has_schema_file {
                needed.push(record);
            } else if is_unlocked || (self.shared_file.is_none() && entry.protects_fields()) {
                helpful.push(record);
            }
        }
        let mut compile = |records: Vec<&mut KnownTable>| -> Result<()> {
            let entries = records.iter().filter_map(|record| record.entry.clone()).collect();
            let (schemas, shared) = earlier.compile(entries)?;
            records
                .into_iter()
                .zip(schemas)
                .for_each(|(record, schema)| record.compiled = Some(schema));
            merge::shared(&mut self.shared, &shared, &SharedFacts::default());
            Ok(())
        };
        compile(needed)?;
        // A project may keep its protos out of git and commit only schema files, which then suffice.
        let _ = compile(helpful);
        Ok(())
    }

    /// The record of the table that the entry reaches, or else of the one that it had.
    fn record_of(&self, key: &str) -> Option<&KnownTable> {
        let links = self.links.get(key)?;
        Some(&self.records[*links.continued.first().or(links.own.as_ref())?])
    }

    /// Whether the table had an entry or a lock. A schema file alone may be another tool's.
    pub fn knows(&self, key: &str) -> bool {
        self.record_of(key).is_some_and(|record| record.entry.is_some() || record.lock.is_some())
    }

    pub fn is_adopted(&self, key: &str) -> bool {
        self.record_of(key).is_some_and(|record| record.header.is_adopted)
    }

    pub fn lock_of(&self, key: &str) -> Option<&Arc<Source>> {
        self.record_of(key)?.lock.as_ref()
    }

    pub fn lock_version(&self, key: &str) -> Option<u32> {
        self.record_of(key)?.lock_version
    }

    /// The settings that the revision's config had for the entry.
    pub fn settings_of(&self, key: &str) -> Option<&Settings> {
        Some(&self.record_of(key)?.entry.as_ref()?.settings)
    }

    /// `today` is what the entry compiles to now.
    pub fn of(&self, key: &str, today: &Schema) -> Result<Earlier> {
        let Some(links) = self.links.get(key) else { return Ok(Earlier::default()) };
        let load = |index: usize| {
            let facts = self.load(&self.records[index], today);
            facts.map_err(|error| {
                self.revision.map_or(error.clone(), |revision| revision.unreadable(&error))
            })
        };
        let mut earlier = Earlier::default();
        for &index in &links.continued {
            earlier.continued.extend(load(index)?);
        }
        earlier
            .continued
            .extend(links.reentered.iter().map(|&index| self.shared.left_tables[index].clone()));
        if let Some(own) = links.own.filter(|own| !links.continued.contains(own)) {
            earlier.predecessor = load(own)?;
        }
        Ok(earlier)
    }

    /// Most tables have not changed, and it is much quicker to see that than to parse their files.
    /// This gives `declared` as its own baseline, if the files then and now are what it would write.
    pub fn of_unchanged(
        &self,
        project: &Project,
        key: &str,
        declared: &TableFacts,
    ) -> Option<TableFacts> {
        let links = self.links.get(key)?;
        let ([index], []) = (&links.continued[..], &links.reentered[..]) else { return None };
        let (record, now) =
            (&self.records[*index], TablePaths::new(project.config.schema_dir.as_ref()?, key));
        let (then, old_lock) = (record.paths.as_ref()?, record.lock.as_ref()?);
        let facts = TableFacts { is_adopted: record.header.is_adopted, ..declared.clone() };
        let is_same_file = self.revision.is_none() && record.key == key;
        let has_same_lock = || {
            let is_current = match record.lock_version {
                Some(text::VERSION) => old_lock.text == text::write_table(&facts),
                _ => old_formats::says_no_more(old_lock, &facts),
            };
            is_current && (is_same_file || project.files().holds(&now.lock, &old_lock.text))
        };
        let has_same_schema = || {
            let json = facts.columns.to_json();
            project.files().holds(&now.schema, &json)
                && (is_same_file || self.files.holds(&then.schema, &json))
        };
        (rayon::join(has_same_lock, has_same_schema) == (true, true)).then_some(facts)
    }

    fn load(&self, record: &KnownTable, today: &Schema) -> Result<Option<TableFacts>> {
        let mut stored = StoredTable { schema: None, lock: record.lock.clone() };
        if let Some(paths) = record.paths.as_ref().filter(|_| record.has_schema_file) {
            stored.schema = self.files.read_text(&paths.schema, MAX_DATA_MIB)?;
        }
        let facts = match stored.facts() {
            Err(error) if self.conflicts == Conflicts::Join => {
                let sides =
                    stored.versions()?.into_iter().filter(|side| side.origin == Origin::Incoming);
                let joined = sides
                    .map(|side| side.facts)
                    .reduce(|ours, theirs| merge::tables(ours, &theirs, None));
                Some(joined.ok_or(error)?)
            }
            facts => facts?,
        };
        if record.lock.is_some() {
            return Ok(facts);
        }
        let columns = match (facts, &record.compiled) {
            (Some(file), _) => Arc::new(record.complete(Arc::unwrap_or_clone(file.columns), today)),
            (None, Some(compiled)) => compiled.clone(),
            (None, None) => return Ok(None),
        };
        Ok(Some(TableFacts { columns, ..record.header.clone() }))
    }

    /// The tables whose facts are about to leave their own locks, or whose entries have gone.
    pub fn leaving(&self, project: &Project) -> Result<Vec<TableFacts>> {
        let selected: HashSet<_> = project.tables.iter().map(|table| table.name()).collect();
        let continued: HashSet<_> =
            selected.iter().flat_map(|key| &self.links[key].continued).collect();
        let mut leaving = Vec::new();
        for (_, record) in
            self.records.iter().enumerate().filter(|(index, _)| !continued.contains(index))
        {
            let (Some(lock), Some(folder)) = (&record.lock, &project.config.schema_dir) else {
                continue;
            };
            let is_leaving = if self.links.contains_key(&*record.key) {
                selected.contains(&*record.key)
            } else {
                let is_gone =
                    project.files().real_path(&TablePaths::new(folder, &record.key).lock).is_none();
                (record.entry.is_some() || is_gone) && !self.is_superseded(record)
            };
            if is_leaving {
                let facts = text::read_table(lock, Reading::Ours)?.facts;
                leaving.push(TableFacts { status: Status::LeftBy(record.key.clone()), ..facts });
            }
        }
        Ok(leaving)
    }

    /// Whether a lock that has no entry is an old copy of what an entry's lock, or a left table, says.
    fn is_superseded(&self, orphan: &KnownTable) -> bool {
        let Some(place) = orphan.header.places.in_env(None) else { return true };
        let entries = self.records.iter().filter(|record| self.links.contains_key(&*record.key));
        let mut known = entries.map(|record| &record.header).chain(&self.shared.left_tables);
        orphan.entry.is_none()
            && known.any(|facts| facts.places.tables().any(|own| own.may_be(place)))
    }

    /// The keys of the tables that the project had, and has no more.
    pub fn removed(&self, project: &Project) -> Vec<String> {
        let linked: HashSet<_> = self
            .links
            .values()
            .flat_map(|links| links.continued.iter().chain(&links.own))
            .collect();
        // Beside the config, or beside tables that have locks, a JSON file may be anything.
        let has_own_folder = project.config.schema_dir.as_ref() != Some(&project.config.folder)
            && self.records.iter().all(|record| record.lock.is_none());
        let was_table = |record: &KnownTable| match self.revision {
            Some(_) => record.entry.is_some(),
            None => record.lock.is_some() || (record.has_schema_file && has_own_folder),
        };
        let records = self.records.iter().enumerate();
        let removed =
            records.filter(|(index, record)| !linked.contains(index) && was_table(record));
        removed.map(|(_, record)| record.key.clone()).collect()
    }
}

fn shared_facts(file: &Arc<Source>, conflicts: Conflicts) -> Result<SharedFacts> {
    if conflicts == Conflicts::Refuse {
        return text::read_shared(file, Reading::Strict);
    }
    let mut facts = SharedFacts::default();
    for side in shared_versions(file)? {
        merge::shared(&mut facts, &side.facts, &SharedFacts::default());
    }
    Ok(facts)
}
