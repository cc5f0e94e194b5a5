//! What a project's tables were: in the files on disk, or at a git revision.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::at_revision::ProjectAtRevision;
use super::config::Entry;
use super::git::Revision;
use super::lock::{self, Header, Lock};
use super::places::Places;
use super::stored::{Contents, StoredTable, TablePaths};
use super::{Project, ProjectTable};
use crate::error::Result;
use crate::evolve::{Rule, Take, annotate, take_columns};
use crate::files::{Files, MAX_DATA_MIB};
use crate::parallel;
use crate::schema::Schema;
use crate::source::Source;
use crate::table::Settings;

/// What one table was.
#[derive(Clone)]
pub(super) struct Baseline<'a> {
    /// Every column that it had, with its source where that is known.
    pub schema: Cow<'a, Schema>,
    pub places: Places,
    pub settings: Option<Settings>,
    pub knowledge: Knowledge,
    pub is_adopted: bool,
}

/// How much a baseline knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Knowledge {
    Lock,
    /// What `adopt` saw on a table that no commit has yet.
    Adoption,
    /// A schema file, and perhaps the protos of its time.
    SchemaFile,
    /// Only protos, which do not say what their reserved names stood for.
    Protos,
}

/// What all the tables were at one time.
pub(super) struct Baselines<'a> {
    files: &'a dyn Files,
    revision: Option<&'a Revision>,
    records: Vec<Record>,
    /// For the key of each of the project's entries, the record that it continues.
    continued: HashMap<&'a str, usize>,
    /// Whether a merge conflict is read for what it holds, since it is about to be mended.
    pub mends_conflicts: bool,
}

/// What is known of one table, before its files are parsed.
struct Record {
    key: String,
    /// Its entry in the revision's config.
    entry: Option<Entry>,
    paths: Option<TablePaths>,
    lock: Option<Arc<Source>>,
    has_schema_file: bool,
    places: Places,
    is_adopted: bool,
    /// Where there is no lock, what the revision's protos compile to.
    compiled: Option<Schema>,
}

impl<'a> Baselines<'a> {
    /// The files in `schema_dir` as they are now. No git is consulted.
    pub fn of_files(project: &'a Project) -> Result<Self> {
        let mut baselines = Self::new(project.files(), None);
        baselines.find_records(project, project.config.schema_dir.as_deref(), Vec::new())?;
        Ok(baselines)
    }

    pub fn at(revision: &'a Revision, project: &'a Project) -> Result<Self> {
        let open = || {
            let earlier = ProjectAtRevision::new(revision, project)?;
            let entries = earlier
                .entries()?
                .into_iter()
                .map(|entry| (Places::of(&earlier.config, &entry), entry));
            let schema_dir =
                earlier.config.schema_dir.as_ref().or(project.config.schema_dir.as_ref());
            let mut baselines = Self::new(revision, Some(revision));
            baselines.find_records(
                project,
                schema_dir.map(|folder| folder.as_path()),
                entries.collect(),
            )?;
            baselines.compile_unlocked(project, &earlier)?;
            Ok(baselines)
        };
        open().map_err(|error| revision.unreadable(&error))
    }

    fn new(files: &'a dyn Files, revision: Option<&'a Revision>) -> Self {
        Self {
            files,
            revision,
            records: Vec::new(),
            continued: HashMap::default(),
            mends_conflicts: false,
        }
    }

    fn find_records(
        &mut self,
        project: &'a Project,
        schema_dir: Option<&std::path::Path>,
        entries: Vec<(Places, Entry)>,
    ) -> Result<()> {
        let listed =
            schema_dir.map(|folder| self.files.list(folder)).transpose()?.unwrap_or_default();
        let stems = |suffix| {
            listed.iter().filter_map(|file| file.name.strip_suffix(suffix)).collect::<HashSet<_>>()
        };
        let (locks, schemas) = (stems(".lock"), stems(".json"));
        let record = |key: &str, places, entry| Record {
            key: key.to_owned(),
            entry,
            paths: schema_dir.map(|folder| TablePaths::new(folder, key)),
            lock: None,
            has_schema_file: schemas.contains(key),
            places,
            is_adopted: false,
            compiled: None,
        };
        let mut unclaimed: HashSet<&str> = locks.union(&schemas).copied().collect();
        for (places, entry) in entries {
            unclaimed.remove(entry.key.as_str());
            self.records.push(record(&entry.key.clone(), places, Some(entry)));
        }
        for file in &listed {
            if let Some((key, _)) = file.name.rsplit_once('.')
                && unclaimed.remove(key)
            {
                self.records.push(record(key, Places::default(), None));
            }
        }

        let sources = parallel::try_map(&self.records, |record| match &record.paths {
            Some(paths) if locks.contains(record.key.as_str()) => {
                self.files.read_text(&paths.lock, MAX_DATA_MIB)
            }
            _ => Ok(None),
        })?;
        let keys: HashSet<_> = project.entries().map(|entry| &entry.key).collect();
        for (record, source) in self.records.iter_mut().zip(sources) {
            let is_table = record.entry.is_some() || keys.contains(&record.key);
            if let Some(source) = source
                && (is_table || lock::is_ours(&source.text))
            {
                let header = Header::salvage(&source);
                (record.places, record.is_adopted) = (header.places, header.is_adopted);
                record.lock = Some(source);
            }
        }
        self.pair(project);
        Ok(())
    }

    /// An entry continues the record of its key, unless its table is that of another record.
    fn pair(&mut self, project: &'a Project) {
        let records = || self.records.iter().zip(0..);
        let by_key: HashMap<_, _> = records().map(|(record, index)| (&record.key, index)).collect();
        let mut by_place = HashMap::default();
        for (record, index) in records() {
            if let Some(place) = record.places.top_level() {
                by_place.entry(place).or_insert(index);
            }
        }
        for entry in project.entries() {
            let places = Places::of(&project.config, entry);
            let own: Option<usize> = by_key.get(&entry.key).copied();
            let index = match own {
                Some(own) if self.records[own].places.top_level() == places.top_level() => {
                    Some(own)
                }
                _ => places.top_level().and_then(|place| by_place.get(place)).copied().or(own),
            };
            self.continued.extend(index.map(|index| (entry.key.as_str(), index)));
        }
    }

    /// Compiles the revision's protos for the tables that have no lock, and are judged or have tags.
    fn compile_unlocked(&mut self, project: &Project, earlier: &ProjectAtRevision) -> Result<()> {
        let judged = self.judged(project);
        let (mut needed, mut helpful) = (Vec::new(), Vec::new());
        for (index, record) in self.records.iter_mut().enumerate() {
            let Some(entry) = &record.entry else { continue };
            if record.lock.is_some() || !(judged.contains(&index) || entry.protects_fields()) {
                continue;
            }
            if judged.contains(&index) && !record.has_schema_file {
                needed.push(record)
            } else {
                helpful.push(record)
            }
        }
        let compile = |records: Vec<&mut Record>| -> Result<()> {
            let schemas = earlier
                .compile(records.iter().filter_map(|record| record.entry.clone()).collect())?;
            records
                .into_iter()
                .zip(schemas)
                .for_each(|(record, schema)| record.compiled = Some(schema));
            Ok(())
        };
        compile(needed)?;
        // A project may keep its protos out of git and commit only schema files, which then suffice.
        let _ = compile(helpful);
        Ok(())
    }

    /// The records that the selected tables continue.
    fn judged(&self, project: &Project) -> HashSet<usize> {
        project
            .tables
            .iter()
            .filter_map(|table| self.continued.get(table.name()))
            .copied()
            .collect()
    }

    /// Whether the table had an entry or a lock. A schema file alone may be another tool's.
    pub fn knows(&self, table: &ProjectTable) -> bool {
        self.record_of(table).is_some_and(|record| record.entry.is_some() || record.lock.is_some())
    }

    pub fn is_adopted(&self, table: &ProjectTable) -> bool {
        self.record_of(table).is_some_and(|record| record.is_adopted)
    }

    fn record_of(&self, table: &ProjectTable) -> Option<&Record> {
        Some(&self.records[*self.continued.get(table.name())?])
    }

    /// `None` for a table that is new.
    pub fn of(&self, table: &ProjectTable) -> Result<Option<Baseline<'static>>> {
        let Some(record) = self.record_of(table) else { return Ok(None) };
        let baseline = self.load(record, table);
        baseline.map_err(|error| {
            self.revision.map_or(error.clone(), |revision| revision.unreadable(&error))
        })
    }

    /// Most tables have not changed, and it is much quicker to see that than to parse their files.
    /// If both the baseline's files and the current ones are what the table compiles to, this gives
    /// the table as its own baseline.
    pub fn of_unchanged<'t>(
        &self,
        project: &Project,
        table: &'t ProjectTable,
        header: Header,
    ) -> Option<Baseline<'t>> {
        let record = self.record_of(table)?;
        let (then, now) = (record.paths.as_ref()?, project.paths_of(table)?);
        let old_lock = record.lock.as_ref()?;
        let header = Header { is_adopted: record.is_adopted, ..header };
        let has_same_lock = || {
            let lock = lock::write(&header, &table.schema);
            old_lock.text == lock && project.files().holds(&now.lock, &lock)
        };
        let is_same_file = self.revision.is_none() && then.schema == now.schema;
        let has_same_schema = || {
            let json = table.schema.to_json();
            project.files().holds(&now.schema, &json)
                && (is_same_file || self.files.holds(&then.schema, &json))
        };
        if parallel::join(has_same_lock, has_same_schema) != (true, true) {
            return None;
        }
        let settings = Some(record.locked_settings(header, table));
        Some(Baseline {
            schema: Cow::Borrowed(&table.schema),
            places: record.places.clone(),
            settings,
            knowledge: Knowledge::Lock,
            is_adopted: record.is_adopted,
        })
    }

    fn load(&self, record: &Record, table: &ProjectTable) -> Result<Option<Baseline<'static>>> {
        let mut stored = StoredTable { schema: None, lock: record.lock.clone() };
        if let Some(paths) = &record.paths
            && record.has_schema_file
        {
            stored.schema = self.files.read_text(&paths.schema, MAX_DATA_MIB)?;
        }
        let contents = if self.mends_conflicts && stored.is_conflicted()? {
            stored.salvage()
        } else {
            stored.contents()?
        };
        let mut settings = record.entry.as_ref().map(|entry| entry.settings.clone());
        let (schema, knowledge) = match (contents, &record.compiled) {
            (Some(Contents { schema, header: Some(header) }), _) => {
                settings = Some(record.locked_settings(header, table));
                (schema, Knowledge::Lock)
            }
            (Some(Contents { schema, header: None }), _) => {
                (record.complete(schema, table), Knowledge::SchemaFile)
            }
            (None, Some(compiled)) => (compiled.clone(), Knowledge::Protos),
            (None, None) => return Ok(None),
        };
        Ok(Some(Baseline {
            schema: Cow::Owned(schema),
            places: record.places.clone(),
            settings,
            knowledge,
            is_adopted: record.is_adopted,
        }))
    }

    /// The schemas of the tables that are not being judged, where they may hold a tag.
    pub fn of_other_tables(&self, project: &Project) -> Vec<Schema> {
        let judged = self.judged(project);
        let others: Vec<_> =
            self.records.iter().enumerate().filter(|(index, _)| !judged.contains(index)).collect();
        let schemas = parallel::map(&others, |(_, record)| match &record.lock {
            Some(lock) if lock::may_hold_tags(&lock.text) => Some(Lock::salvage(lock).schema),
            _ => record.compiled.clone(),
        });
        schemas.into_iter().flatten().collect()
    }

    /// The keys of the tables that the project had, and has no more.
    pub fn removed(&self, project: &Project) -> Vec<String> {
        let continued: HashSet<_> = self.continued.values().copied().collect();
        // Beside the config, a JSON file may be anything.
        let has_own_folder = project.config.schema_dir.as_ref() != Some(&project.config.folder);
        let was_table = |record: &Record| match self.revision {
            Some(_) => record.entry.is_some(),
            None => record.lock.is_some() || (record.has_schema_file && has_own_folder),
        };
        let records = self.records.iter().enumerate();
        let removed =
            records.filter(|(index, record)| !continued.contains(index) && was_table(record));
        removed.map(|(_, record)| record.key.clone()).collect()
    }
}

impl Record {
    /// A lock holds only the layout. With no config to say otherwise, the rest has not changed.
    fn locked_settings(&self, header: Header, table: &ProjectTable) -> Settings {
        let settings = self.entry.as_ref().unwrap_or(&table.entry).settings.clone();
        Settings { partitioning: header.partitioning, expiry: header.expiry, ..settings }
    }

    /// Adds to a schema file what its lock would have said.
    fn complete(&self, mut file: Schema, table: &ProjectTable) -> Schema {
        annotate(&mut file, self.compiled.as_ref().unwrap_or(&table.schema));
        let (Some(compiled), Some(entry)) = (&self.compiled, &self.entry) else { return file };
        for allow in &entry.allow {
            if matches!(allow.rule, Rule::ColumnRemoved | Rule::ColumnRenamed)
                && compiled.find_path(&allow.column).is_none()
                && let Some(column) = file.find_path_mut(&allow.column)
            {
                column.retire();
            }
        }
        take_columns(&mut file, compiled, Take::All);
        file
    }
}
