//! A project: `bqschema.toml`, its tables compiled, and their review against a baseline.

mod baseline;
mod builder;
pub(crate) mod config;
#[cfg(feature = "bigquery")]
mod deploy;
mod entries;
mod export;
mod git;
mod history;
#[cfg(feature = "cli")]
pub(crate) mod import;
#[cfg(feature = "cli")]
pub(crate) mod init;
mod review;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::compile::compile_message;
use crate::diagnostic::{Diagnostic, without_repeats};
use crate::error::{Problem, Result, problem_kind};
use crate::files::{Disk, Files};
use crate::parallel;
use crate::proto::{DescriptorSet, FileCache, Roots, Wanted, Workspace};
use crate::schema::Schema;
use crate::table::{Place, Settings, validate};
pub use builder::ProjectBuilder;
use config::{Config, ConfigError, Entry, SetSource};
pub use export::{Export, Format};
pub use history::{Check, Compared, Generated};

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum ProjectError {
    #[error("`{pattern}` matches no table")]
    #[diagnostic(help("{help}"))]
    NoMatch { pattern: String, help: String },
    #[error("there are no tables to work on")]
    #[diagnostic(help(
        "add one to bqschema.toml, or exclude fewer:\n[tables.orders]\nmessage = \"shop.Order\""
    ))]
    NoTables,
    #[error("JSON holds one schema, and there are several tables")]
    #[diagnostic(help("name one: {0}"))]
    WhichTable(String),
    #[error(
        "a project is either a config or one message, and a config gives its own ids, profiles and depths"
    )]
    #[diagnostic(help(
        "leave out `config`, or else `message`, `table_id`, `profile` and `recursion_depth`"
    ))]
    ConfigAndMessage,
}
problem_kind!(ProjectError, Config);

/// One table of a [`Project`].
pub struct ProjectTable {
    pub(crate) entry: Entry,
    pub(crate) schema: Schema,
    /// The entry's settings, with the message's comment as the description if it has none.
    pub(crate) settings: Settings,
}

impl ProjectTable {
    /// Its key in the config.
    pub fn name(&self) -> &str {
        &self.entry.key
    }

    /// The full name of its message.
    pub fn message(&self) -> &str {
        self.entry.message.as_deref().unwrap_or_default()
    }

    /// The message's columns, with every override, and without the retired ones.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The description that the config or the message's comment gives it.
    pub fn description(&self) -> Option<&str> {
        self.settings.description.as_deref()
    }
}

impl fmt::Debug for ProjectTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProjectTable").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// A config and its tables, compiled.
///
/// ```
/// use bqschemaupdater::{Format, Project};
///
/// let project = Project::load("examples/shop/bqschema.toml")?;
/// let orders = project.table("orders").unwrap();
/// assert_eq!(orders.message(), "shop.Order");
/// assert!(project.export(Format::Ddl)?.text.starts_with("CREATE TABLE"));
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
pub struct Project {
    pub(crate) config: Config,
    env: Option<String>,
    /// The revision that the caller names, in place of the config's.
    against: Option<String>,
    /// The tables that were selected.
    pub(crate) tables: Vec<ProjectTable>,
    unselected: Vec<Entry>,
    warnings: Vec<Diagnostic>,
    /// Every file that the tables depend on.
    pub(crate) inputs: Vec<PathBuf>,
    cache: Arc<FileCache>,
}

impl fmt::Debug for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Project").field("tables", &self.tables).finish_non_exhaustive()
    }
}

impl Project {
    /// Loads this `bqschema.toml`, and compiles all its tables.
    pub fn load(config: impl Into<PathBuf>) -> Result<Self> {
        Self::builder().config(config).load()
    }

    /// Starts from the nearest `bqschema.toml` at or above the current folder.
    pub fn builder() -> ProjectBuilder {
        ProjectBuilder::default()
    }

    /// The selected tables, in the order of the config.
    pub fn tables(&self) -> &[ProjectTable] {
        &self.tables
    }

    /// The table with this key, if it is selected.
    pub fn table(&self, name: &str) -> Option<&ProjectTable> {
        self.tables.iter().find(|table| table.name() == name)
    }

    /// What is doubtful in the protos, such as a field that the profile's writer cannot carry.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The `location` of the environment or of the config, for new datasets.
    pub fn location(&self) -> Option<&str> {
        let env = self.env.as_ref().and_then(|name| self.config.envs.get(name));
        env.and_then(|env| env.location.as_deref()).or(self.config.location.as_deref())
    }

    fn place_of(&self, table: &ProjectTable) -> Result<Place> {
        self.config.place_of(&table.entry, self.env.as_deref())
    }

    pub(crate) fn compile(config: Config, is_selected: impl Fn(&Entry) -> bool) -> Result<Self> {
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
        Ok(Self {
            cache: workspace.cache(),
            config,
            env: None,
            against: None,
            tables,
            unselected,
            warnings,
            inputs,
        })
    }

    /// Refuses settings, defaults and policy tags that BigQuery would refuse.
    pub(crate) fn validate(&self) -> Result<()> {
        self.tables.iter().try_for_each(|table| validate(&table.schema, &table.settings))
    }

    /// Every entry, selected or not.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.tables.iter().map(|table| &table.entry).chain(&self.unselected)
    }

    pub(crate) fn schema_file(&self, table: &ProjectTable) -> Option<PathBuf> {
        self.config.schema_file(&table.entry.key)
    }

    /// The table's key, if remedies can refer to a config.
    fn config_key<'a>(&self, table: &'a ProjectTable) -> Option<&'a str> {
        if self.config.path.is_some() { Some(table.name()) } else { None }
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
