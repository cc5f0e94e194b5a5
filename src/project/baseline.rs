//! What each table was at a git revision: its schema file there, or else its protos compiled.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

use super::config::{Config, Entry};
use super::git::Revision;
use super::review::{Past, read_schema};
use super::{Project, ProjectTable, compile_entries, entries, open_workspace};
use crate::error::{Error, ErrorKind, Problem, Result, problem_kind};
use crate::files::{Files, MAX_SOURCE_MIB};
use crate::proto::Workspace;
use crate::schema::Schema;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("cannot read the baseline at {revision}: {cause}")]
#[diagnostic(help("{help}"))]
struct Unreadable {
    revision: String,
    cause: String,
    help: String,
}
problem_kind!(Unreadable, Baseline);

pub(super) struct Baseline<'a> {
    revision: &'a Revision,
    project: &'a Project,
    /// The config at the revision.
    config: Config,
    workspace: OnceLock<Result<Workspace<'a>>>,
    /// For the key of each table that the project had then too, its entry then.
    earlier: HashMap<&'a str, Entry>,
    /// The keys that the config had then, for tables that it has no more.
    pub removed: Vec<String>,
    /// What the revision's protos compile to, for the tables that have needed it.
    compiled: HashMap<&'a str, Schema>,
}

impl<'a> Baseline<'a> {
    pub fn at(revision: &'a Revision, project: &'a Project) -> Result<Self> {
        let open = || {
            let mut baseline = Self {
                revision,
                project,
                config: config_at(revision, &project.config)?,
                workspace: OnceLock::new(),
                earlier: HashMap::default(),
                removed: Vec::new(),
                compiled: HashMap::default(),
            };
            baseline.pair(&baseline.entries()?)?;
            Ok(baseline)
        };
        open().map_err(|error| unreadable(revision, &error))
    }

    fn workspace(&self) -> Result<&Workspace<'a>> {
        let open = || Ok(open_workspace(&self.config, self.revision, Some(&self.project.cache))?.0);
        self.workspace.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        if self.config.discover {
            return Ok(entries::of(&self.config, self.workspace()?)?.0);
        }
        let mut entries = Vec::new();
        for entry in &self.config.entries {
            // With no config to say so, a table existed if its message did.
            let message = entry.message.as_deref().unwrap_or_default();
            if self.config.path.is_some() || self.workspace()?.declares(message)? {
                entries.push(entry.clone());
            }
        }
        Ok(entries)
    }

    /// Finds each table's earlier entry: by where the table is, or else by its key.
    fn pair(&mut self, entries: &[Entry]) -> Result<()> {
        let place =
            |config: &Config, entry| config.place_of(entry, None).map(|place| place.to_string());
        let by_place = entries.iter().map(|entry| Ok((place(&self.config, entry)?, entry)));
        let by_place: HashMap<_, _> = by_place.collect::<Result<_>>()?;
        let by_key: HashMap<_, _> = entries.iter().map(|entry| (&entry.key, entry)).collect();
        for entry in self.project.entries() {
            let earlier =
                by_place.get(&place(&self.project.config, entry)?).or(by_key.get(&entry.key));
            self.earlier.extend(earlier.map(|&earlier| (entry.key.as_str(), earlier.clone())));
        }
        let continued: HashSet<_> = self.earlier.values().map(|entry| &entry.key).collect();
        self.removed = entries
            .iter()
            .map(|entry| &entry.key)
            .filter(|key| !continued.contains(key))
            .cloned()
            .collect();
        Ok(())
    }

    pub fn had(&self, table: &ProjectTable) -> bool {
        self.earlier.contains_key(table.entry.key.as_str())
    }

    pub fn former(&self, table: &ProjectTable) -> Option<Schema> {
        self.compiled.get(table.entry.key.as_str()).cloned()
    }

    /// `None` for a table that is new, or that has no schema file and is not compiled yet.
    pub fn past(&self, table: &ProjectTable) -> Result<Option<Past>> {
        let key = table.entry.key.as_str();
        let filed = read_schema(self.revision, self.schema_file(table).as_deref());
        let filed = filed.map_err(|error| unreadable(self.revision, &error))?;
        let former = self.former(table);
        let settings = self.earlier.get(key).map(|entry| entry.settings.clone());
        Ok(filed.or_else(|| former.clone()).map(|schema| Past { schema, former, settings }))
    }

    fn schema_file(&self, table: &ProjectTable) -> Option<std::path::PathBuf> {
        let earlier = self.earlier.get(table.entry.key.as_str());
        earlier
            .and_then(|entry| self.config.schema_file(&entry.key))
            .or(self.project.schema_file(table))
    }

    /// Compiles the revision's protos for these tables.
    pub fn compile(&mut self, tables: &[&'a ProjectTable]) -> Result<()> {
        let is_filed = |table: &&ProjectTable| {
            self.schema_file(table).is_some_and(|path| self.revision.real_path(&path).is_some())
        };
        let (filed, unfiled): (Vec<_>, Vec<_>) =
            tables.iter().copied().filter(|table| self.had(table)).partition(is_filed);
        let needed =
            self.compile_now(&unfiled).map_err(|error| unreadable(self.revision, &error))?;
        // Beside a file, the protos only tell a rename from a removal, and either is refused.
        let helpful = self.compile_now(&filed).unwrap_or_default();
        self.compiled.extend(needed.into_iter().chain(helpful));
        Ok(())
    }

    fn compile_now(&self, tables: &[&'a ProjectTable]) -> Result<Vec<(&'a str, Schema)>> {
        if tables.is_empty() {
            return Ok(Vec::new());
        }
        let keys = tables.iter().map(|table| table.entry.key.as_str());
        let compiled = compile_entries(
            self.workspace()?,
            keys.clone().map(|key| self.earlier[key].clone()).collect(),
        )?;
        Ok(keys.zip(compiled.tables.into_iter().map(|table| table.schema)).collect())
    }
}

fn unreadable(revision: &Revision, error: &Error) -> Error {
    let (cause, help) = (error.message(), error.help());
    let help = match help {
        Some(help) if error.kind() == ErrorKind::Baseline => help,
        _ => "check against an earlier revision with --against REV, then commit the repair with this hook skipped. \
            If the protos are not in git, commit schema files to compare with: `bqschemaupdater schema TABLE` prints one"
            .to_owned(),
    };
    Unreadable { revision: revision.name.clone(), cause, help }.at(error.position())
}

fn config_at(revision: &Revision, current: &Config) -> Result<Config> {
    let Some(path) = &current.path else { return Ok(current.clone()) };
    let source: Option<Arc<_>> = match revision.read_text(path, MAX_SOURCE_MIB)? {
        Some(source) => Some(source),
        None => revision
            .former_path(path)?
            .map_or(Ok(None), |path| revision.read_text(&path, MAX_SOURCE_MIB))?,
    };
    let mut config = match source {
        Some(source) => Config::parse(&source)?,
        None => Config { path: Some(path.clone()), ..Config::default() },
    };
    config.override_sources(current.overrides.clone());
    Ok(config)
}
