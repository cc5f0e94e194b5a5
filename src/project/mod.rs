//! A project: `bqschema.toml`, its tables compiled, and their review against a baseline.

#[cfg(feature = "cli")]
mod baseline;
pub(crate) mod config;
mod entries;
#[cfg(feature = "cli")]
mod git;
#[cfg(feature = "cli")]
pub(crate) mod history;
pub(crate) mod review;

use std::path::PathBuf;
use std::sync::Arc;

use crate::compile::compile_message;
use crate::diagnostic::{Diagnostic, without_repeats};
use crate::error::{Problem, Result};
use crate::files::{Disk, Files};
use crate::parallel;
use crate::proto::{DescriptorSet, FileCache, Roots, Wanted, Workspace};
use crate::schema::Schema;
use crate::table::{Settings, Table, validate};
use config::{Config, ConfigError, Entry, SetSource};

/// One table of the project, compiled.
pub(crate) struct ProjectTable {
    pub entry: Entry,
    pub schema: Schema,
    /// The entry's settings, with the message's comment as the description if it has none.
    pub settings: Settings,
}

pub(crate) struct Project {
    pub config: Config,
    /// The tables that were selected.
    pub tables: Vec<ProjectTable>,
    unselected: Vec<Entry>,
    pub warnings: Vec<Diagnostic>,
    /// Every file that the tables depend on.
    pub inputs: Vec<PathBuf>,
    cache: Arc<FileCache>,
}

impl Project {
    pub fn compile(config: Config, is_selected: impl Fn(&Entry) -> bool) -> Result<Self> {
        let (workspace, set_warning) = open_workspace(&config, &Disk, None)?;
        let (all, surveyed) = entries::of(&config, &workspace)?;
        let (selected, unselected): (Vec<_>, Vec<_>) = all.into_iter().partition(is_selected);
        let Compilation { tables, mut warnings, mut inputs, type_names } =
            compile_entries(&workspace, selected)?;
        if unselected.is_empty() {
            entries::check_type_keys(tables.iter().map(|table| &table.entry), &type_names)?;
        }
        warnings.extend(set_warning);
        inputs.extend(config.path.iter().cloned().chain(surveyed));
        Ok(Self { cache: workspace.cache(), config, tables, unselected, warnings, inputs })
    }

    /// Refuses settings, defaults and policy tags that BigQuery would refuse.
    pub fn validate(&self) -> Result<()> {
        self.tables.iter().try_for_each(|table| validate(&table.schema, &table.settings))
    }

    /// Every entry, selected or not.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.tables.iter().map(|table| &table.entry).chain(&self.unselected)
    }

    pub fn schema_file(&self, table: &ProjectTable) -> Option<PathBuf> {
        self.config.schema_file(&table.entry.key)
    }

    /// The table's key, if remedies can refer to a config.
    fn config_key<'a>(&self, table: &'a ProjectTable) -> Option<&'a str> {
        self.config.path.as_ref().map(|_| table.entry.key.as_str())
    }

    /// The tables as they should be in the environment.
    pub fn tables_in(&self, env: Option<&str>) -> Result<Vec<Table>> {
        let locate = |table: &ProjectTable| {
            Ok(Table {
                id: self.config.place_of(&table.entry, env)?.id(&table.entry)?,
                schema: table.schema.clone(),
                settings: table.settings.clone(),
                config_key: self.config_key(table).map(str::to_owned),
            })
        };
        self.tables.iter().map(locate).collect()
    }
}

/// `current` holds the working tree's files, when `files` is an earlier revision.
fn open_workspace<'a>(
    config: &Config,
    files: &'a dyn Files,
    current: Option<&'a FileCache>,
) -> Result<(Workspace<'a>, Option<Diagnostic>)> {
    let set = match &config.sources.descriptor_set {
        Some(SetSource::File(path)) => Arc::new(DescriptorSet::read(files, path)?),
        Some(SetSource::Decoded(set)) => set.clone(),
        None => {
            let workspace = Workspace::of_tree(
                files,
                roots(config, files)?,
                config.sources.message_dir.clone(),
                current,
            );
            return Ok((workspace, None));
        }
    };
    let warning = set.warning();
    Ok((Workspace::of_set(set), warning))
}

pub(crate) fn roots(config: &Config, files: &dyn Files) -> Result<Roots> {
    match &config.sources.roots {
        Some(roots) => Ok(roots.clone()),
        None => Roots::detect(files, &config.folder),
    }
}

struct Compilation {
    tables: Vec<ProjectTable>,
    warnings: Vec<Diagnostic>,
    inputs: Vec<PathBuf>,
    type_names: entries::TypeNames,
}

fn compile_entries(workspace: &Workspace, entries: Vec<Entry>) -> Result<Compilation> {
    let wanted = entries.iter().map(|entry| match &entry.message {
        Some(name) => Ok(Wanted { name, position: entry.message_line.as_ref() }),
        None => Err(ConfigError::NoMessage(entry.key.clone()).at(&entry.settings.lines.table)),
    });
    let (linked, inputs) = workspace.link(&wanted.collect::<Result<Vec<_>>>()?)?;
    let jobs: Vec<_> = entries.iter().zip(&linked.roots).collect();
    let compiled = parallel::try_map(&jobs, |(entry, root)| {
        compile_message(&linked, **root, &entry.mapping)
            .map_err(|error| error.or_at(entry.message_line.as_ref()))
    })?;
    let (mut tables, mut warnings) = (Vec::new(), Vec::new());
    for (entry, compiled) in entries.into_iter().zip(compiled) {
        let mut settings = entry.settings.clone();
        settings.description =
            settings.description.or(Some(compiled.description).filter(|text| !text.is_empty()));
        settings.lines.table = settings.lines.table.or(compiled.schema.position().cloned());
        tables.push(ProjectTable { entry, schema: compiled.schema, settings });
        warnings.extend(compiled.warnings);
    }
    Ok(Compilation {
        tables,
        warnings: without_repeats(warnings),
        inputs,
        type_names: linked.type_names().map(str::to_owned).collect(),
    })
}
