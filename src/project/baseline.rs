//! What each table was at a git revision: its schema file there, or else its protos compiled.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::config::{Config, Entry, Sources};
use super::git::Revision;
use super::review::{Past, read_schema, try_map};
use super::{Project, ProjectTable, compile_entries, entries, open_workspace};
use crate::error::{Error, Problem, Result, problem_kind};
use crate::evolve::{Rule, evolve};
use crate::files::{Files, MAX_SOURCE_MIB};
use crate::proto::Workspace;
use crate::schema::Schema;

#[derive(Debug, thiserror::Error)]
#[error("cannot read the baseline at {revision}: {cause}\nhelp: {help}")]
struct Unreadable {
    revision: String,
    cause: String,
    help: String,
}
problem_kind!(Unreadable, Baseline);

pub(super) struct Baseline {
    /// For each of the project's tables.
    pub pasts: Vec<Option<Past>>,
    /// The entries that the config had then and has no more.
    pub removed: Vec<Entry>,
}

impl Baseline {
    /// `overrides` are the command line's, which hold for every revision.
    pub fn at(revision: &Revision, project: &Project, overrides: &Sources) -> Result<Self> {
        Self::read(revision, project, overrides).map_err(|error| unreadable(revision, &error))
    }

    fn read(revision: &Revision, project: &Project, overrides: &Sources) -> Result<Self> {
        let config = config_at(revision, &project.config, overrides)?;
        let workspace = std::cell::LazyCell::new(|| {
            open_workspace(&config, revision, Some(&project.cache)).map(|(workspace, _)| workspace)
        });
        let workspace = || workspace.as_ref().map_err(Clone::clone);
        let mut entries = if config.discover {
            entries::of(&config, workspace()?)?.0
        } else {
            config.entries.clone()
        };
        if config.path.is_none() {
            let workspace = workspace()?;
            entries.retain(|entry| {
                entry.message.as_ref().is_some_and(|name| workspace.declares(name))
            });
        }
        let pairing = Pairing::new(&config, &entries);
        let counterpart = |entry: &Entry| pairing.counterpart(&project.config, entry);

        let mut pasts = try_map(&project.tables, |table| {
            let entry = counterpart(&table.entry);
            let path = entry
                .and_then(|entry| config.schema_file(&entry.key))
                .or(project.schema_file(table));
            let settings = entry.map(|entry| entry.settings.clone());
            Ok(read_schema(revision, path.as_deref())?.map(|schema| Past {
                schema,
                former: None,
                settings,
            }))
        })?;
        let where_past =
            |pasts: &[Option<Past>], holds: fn(&Option<Past>, &ProjectTable) -> bool| -> Vec<_> {
                let tables = project
                    .tables
                    .iter()
                    .zip(pasts)
                    .enumerate()
                    .filter(|(_, (table, past))| holds(past, table));
                tables
                    .filter_map(|(index, (table, _))| Some((index, counterpart(&table.entry)?)))
                    .collect()
            };

        // Field numbers tell a rename from a removal. Without them it is refused all the same.
        let lacking = where_past(&pasts, |past, table| {
            past.as_ref().is_some_and(|past| loses_columns(&past.schema, &table.schema))
        });
        for ((index, _), former) in
            lacking.iter().zip(compile(workspace, &lacking).unwrap_or_default())
        {
            pasts[*index].iter_mut().for_each(|past| past.former = Some(former.clone()));
        }
        let unfiled = where_past(&pasts, |past, _| past.is_none());
        for ((index, entry), schema) in unfiled.iter().zip(compile(workspace, &unfiled)?) {
            pasts[*index] =
                Some(Past { schema, former: None, settings: Some(entry.settings.clone()) });
        }

        let current = project.tables.iter().map(|table| &table.entry).chain(&project.unselected);
        let continued: HashSet<_> =
            current.filter_map(counterpart).map(|entry| entry.key.as_str()).collect();
        let removed = entries
            .iter()
            .filter(|entry| !continued.contains(entry.key.as_str()))
            .cloned()
            .collect();
        Ok(Self { pasts, removed })
    }
}

fn unreadable(revision: &Revision, error: &Error) -> Error {
    let (cause, help) = error.cause_and_help();
    let help = match help {
        Some(help) if error.kind() == crate::ErrorKind::Baseline => help,
        _ => "check against an earlier revision with --against REV, then commit the repair with this hook skipped. \
            If the protos are not in git, commit schema files to compare with: `bqschemaupdater schema TABLE` prints one"
            .to_owned(),
    };
    Unreadable { revision: revision.name.clone(), cause, help }.at(error.position())
}

fn config_at(revision: &Revision, current: &Config, overrides: &Sources) -> Result<Config> {
    let Some(path) = &current.path else { return Ok(current.clone()) };
    let read = |path| revision.read_text(path, MAX_SOURCE_MIB);
    let former_path;
    let source: Option<Arc<_>> = match read(path)? {
        Some(source) => Some(source),
        None => {
            former_path = revision.former_path(path)?;
            former_path.as_deref().map(read).transpose()?.flatten()
        }
    };
    let mut config = match source {
        Some(source) => Config::parse(&source)?,
        None => Config { path: Some(path.clone()), ..Config::default() },
    };
    config.sources = overrides.clone().or(config.sources);
    Ok(config)
}

fn loses_columns(old: &Schema, new: &Schema) -> bool {
    !new.covers(old)
        && evolve(old, new).changes.iter().any(|change| change.rule == Rule::ColumnRemoved)
}

fn compile<'a>(
    workspace: impl Fn() -> Result<&'a Workspace<'a>>,
    entries: &[(usize, &Entry)],
) -> Result<Vec<Schema>> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let compiled =
        compile_entries(workspace()?, entries.iter().map(|(_, entry)| (*entry).clone()).collect())?;
    Ok(compiled.tables.into_iter().map(|table| table.schema).collect())
}

/// Finds a table's earlier entry: by where the table is, or else by its key.
struct Pairing<'a> {
    by_place: HashMap<String, &'a Entry>,
    by_key: HashMap<&'a str, &'a Entry>,
}

impl<'a> Pairing<'a> {
    fn new(config: &Config, entries: &'a [Entry]) -> Self {
        Self {
            by_place: entries
                .iter()
                .filter_map(|entry| Some((config.place_of(entry, None).ok()?.to_string(), entry)))
                .collect(),
            by_key: entries.iter().map(|entry| (entry.key.as_str(), entry)).collect(),
        }
    }

    fn counterpart(&self, config: &Config, entry: &Entry) -> Option<&'a Entry> {
        let place = config.place_of(entry, None).ok()?.to_string();
        self.by_place.get(&place).or(self.by_key.get(entry.key.as_str())).copied()
    }
}
