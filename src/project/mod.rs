//! A project: `bqschema.toml`, its tables compiled, and their review against a baseline.

mod baseline;
mod before_use;
mod builder;
mod check;
#[cfg(feature = "bigquery")]
mod deploy;
mod dropped;
mod encode;
mod evidence;
mod export;
#[cfg(feature = "bigquery")]
mod left_tables;
mod linked_protos;
#[cfg(feature = "bigquery")]
mod migrate;
mod removed_tables;
mod stale_files;
mod table_files;
mod verdict;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use crate::compile::compile_message;
use crate::config::{Config, ConfigError, Entry, Env, SetSource, entries, unused_keys};
use crate::diagnostic::{Diagnostic, without_repeats};
use crate::error::{Error, Problem, Result, problem_kind};
use crate::files::{Disk, Files};
use crate::git::Revision;
use crate::parallel::TryCollect;
use crate::proto::{DescriptorSet, FileCache, Linked, Roots, TypeId, Wanted, Workspace};
use crate::schema::{Place, Schema};
use crate::table::{Settings, location_of_tag, validate};
pub use builder::ProjectBuilder;
pub use check::{Check, Compared, Generated};
pub use export::{Export, Format};
#[cfg(feature = "bigquery")]
pub use migrate::{Migrate, Migration};
pub(crate) use {
    before_use::report_of,
    builder::table_name_of,
    check::Review,
    encode::RowFacts,
    evidence::Evidence,
    table_files::{SHARED_LOCK, TablePaths},
    verdict::Verdict,
};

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
    #[error("this is for one table, and there are several")]
    #[diagnostic(help("name one: {0}"))]
    WhichTable(String),
    #[error(
        "a project is either a config or one message, and a config gives its own ids, profiles and depths"
    )]
    #[diagnostic(help(
        "leave out `config`, or else `message`, `table_id`, `profile` and `recursion_depth`"
    ))]
    ConfigAndMessage,
    #[error(
        "Terraform needs a `schema_dir`: without one the retired columns are not known, and Terraform would drop them"
    )]
    #[diagnostic(help(
        "add `schema_dir = \"schemas\"` to bqschema.toml, which `bqschemaupdater init` writes if there is none. Then run `bqschemaupdater generate`"
    ))]
    TerraformNeedsSchemaDir,
    #[error("{} is not staged", crate::source::shown(.0))]
    #[diagnostic(help("`git add` it, or leave out --staged"))]
    NotStaged(PathBuf),
    #[error("a project that was read from the git index cannot write its files")]
    #[diagnostic(help("load it without `staged`"))]
    GeneratingStaged,
}
problem_kind!(ProjectError, Config);

/// One table of a [`Project`].
#[derive(derive_more::Debug)]
#[debug("ProjectTable({})", entry.key)]
pub struct ProjectTable {
    pub(crate) entry: Entry,
    pub(crate) schema: Arc<Schema>,
    /// The entry's settings, with the message's comment as the description if it has none.
    pub(crate) settings: Settings,
    /// Its message, among those that were linked with it.
    root: TypeId,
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

    /// The message's columns, with every override and the top level's policy tags, and without the
    /// retired ones.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The description that the config or the message's comment gives it.
    pub fn description(&self) -> Option<&str> {
        self.settings.description.as_deref()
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
#[derive(derive_more::Debug)]
#[debug("Project({tables:?})")]
pub struct Project {
    pub(crate) config: Config,
    pub(crate) env: Option<String>,
    /// The revision that the caller names, in place of the config's.
    against: Option<String>,
    /// The tables that were selected.
    pub(crate) tables: Vec<ProjectTable>,
    unselected: Vec<Entry>,
    warnings: Vec<Diagnostic>,
    /// Every file that the tables depend on.
    pub(crate) inputs: Vec<PathBuf>,
    linked: Linked,
    pub(crate) cache: Arc<FileCache>,
    /// The git index, if the project was read from there and not from the disk.
    staged: Option<Revision>,
    /// The arguments that make `generate` see what this project was loaded with.
    generate_arguments: Vec<String>,
    /// The `--only` and `--exclude` that it was loaded with.
    selection_arguments: Vec<String>,
    /// What the files on disk say, once an encoder has asked. `generate` makes it ask again.
    row_facts: Mutex<Option<Arc<RowFacts>>>,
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
        self.env().and_then(|env| env.location.as_deref()).or(self.config.location.as_deref())
    }

    fn env(&self) -> Option<&Env> {
        self.config.envs.get(self.env.as_ref()?)
    }

    /// The table's settings, with the environment's expiry and labels.
    pub(crate) fn settings_in_env(&self, table: &ProjectTable) -> Settings {
        let mut settings = table.settings.clone();
        if let Some(env) = self.env() {
            env.adjust_settings(table.name(), &mut settings);
        }
        settings
    }

    /// The schema with the environment's policy tags.
    pub(crate) fn schema_in_env(&self, mut schema: Arc<Schema>) -> Arc<Schema> {
        if let Some(env) = self.env() {
            env.adjust_tags(Arc::make_mut(&mut schema));
        }
        schema
    }

    pub(crate) fn only_table(&self) -> Result<&ProjectTable> {
        const MOST_NAMED: usize = 20;
        match &self.tables[..] {
            [] => Err(ProjectError::NoTables.into()),
            [table] => Ok(table),
            tables => {
                let keys: Vec<_> = tables.iter().take(MOST_NAMED).map(ProjectTable::name).collect();
                Err(ProjectError::WhichTable(keys.join(", ")).into())
            }
        }
    }

    fn place_of(&self, table: &ProjectTable) -> Result<Place> {
        self.config.place_of(&table.entry, self.env.as_deref())
    }

    /// `parsed` holds files that need not be parsed again.
    pub(crate) fn compile(config: Config, parsed: &FileCache) -> Result<Self> {
        Self::compile_some(config, None, parsed, |_| true)
    }

    fn compile_some(
        config: Config,
        staged: Option<Revision>,
        parsed: &FileCache,
        is_selected: impl Fn(&Entry) -> bool,
    ) -> Result<Self> {
        let files: &dyn Files = match &staged {
            Some(index) => index,
            None => &Disk,
        };
        let (workspace, set_warning) = open_workspace(&config, files, parsed)?;
        let (all, surveyed) = entries::of(&config, &workspace)?;
        let (selected, unselected): (Vec<_>, Vec<_>) = all.into_iter().partition(is_selected);
        let (linked, mut inputs) = link_entries(&workspace, &selected)?;
        let link_others = || Ok(link_entries(&workspace, &unselected)?.0);
        let stale_fields = unused_keys::check_field_keys(&config, &linked, link_others).err();
        let compiled = compile_linked(linked, selected);
        // One run names every entry that an edit of the protos has left behind.
        if let Some(error) =
            Error::first_of(compiled.as_ref().err().cloned().into_iter().chain(stale_fields))
        {
            return Err(error);
        }
        let Compilation { tables, mut warnings, linked } = compiled?;
        dropped::refuse_declared(&config.dropped, &tables)?;
        if unselected.is_empty() {
            unused_keys::check_type_keys(tables.iter().map(|table| &table.entry), &linked)?;
        }
        warnings.extend(set_warning);
        inputs.extend(config.path.iter().cloned().chain(surveyed));
        let cache = workspace.cache();
        Ok(Self {
            config,
            env: None,
            against: None,
            tables,
            unselected,
            warnings,
            inputs,
            linked,
            cache,
            staged,
            generate_arguments: Vec::new(),
            selection_arguments: Vec::new(),
            row_facts: Mutex::default(),
        })
    }

    /// Opens the protos again, with those that were parsed already.
    fn workspace(&self) -> Result<Workspace<'_>> {
        Ok(open_workspace(&self.config, self.files(), &self.cache)?.0)
    }

    /// The files that the project was read from.
    fn files(&self) -> &dyn Files {
        match &self.staged {
            Some(index) => index,
            None => &Disk,
        }
    }

    /// Refuses settings, defaults and policy tags that BigQuery would refuse.
    pub(crate) fn validate(&self) -> Result<()> {
        self.tables
            .par_iter()
            .map(|table| {
                validate(&table.schema, &self.settings_in_env(table))?;
                self.check_tag_locations(table)
            })
            .try_collect_in_order()?;
        Ok(())
    }

    /// BigQuery takes only the tags of a table's own location.
    fn check_tag_locations(&self, table: &ProjectTable) -> Result<()> {
        // A table with a dataset of its own may be anywhere.
        let has_own_dataset =
            table.entry.place.project.is_some() || table.entry.place.dataset.is_some();
        let Some(location) = self.location().filter(|_| !has_own_dataset) else { return Ok(()) };
        let schema = self.schema_in_env(table.schema.clone());
        for (_, column) in schema.select(|column| !column.policy_tags().is_empty()) {
            let tag = &column.policy_tags()[0];
            if let Some(own) =
                location_of_tag(tag).filter(|own| !own.eq_ignore_ascii_case(location))
            {
                let name = self.config.mapping.policy_tags.iter().find(|(_, named)| *named == tag);
                let (tag, own) = (name.map_or(tag, |(name, _)| name).clone(), own.to_owned());
                let problem = ConfigError::TagElsewhere { tag, own, location: location.to_owned() };
                return Err(problem.at(&column.position));
            }
        }
        Ok(())
    }

    /// Every entry, selected or not.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.tables.iter().map(|table| &table.entry).chain(&self.unselected)
    }

    pub(crate) fn paths_of(&self, table: &ProjectTable) -> Option<TablePaths> {
        Some(TablePaths::new(self.config.schema_dir.as_ref()?, table.name()))
    }
}

/// A file in `parsed` is not parsed again if `files` has the same text.
pub(crate) fn open_workspace<'a>(
    config: &Config,
    files: &'a dyn Files,
    parsed: &'a FileCache,
) -> Result<(Workspace<'a>, Option<Diagnostic>)> {
    let set = match &config.sources.descriptor_set {
        Some(SetSource::File(path)) => Arc::new(DescriptorSet::read(files, path)?),
        Some(SetSource::Decoded(set)) => set.clone(),
        None => {
            let workspace = Workspace::of_tree(
                files,
                roots(config, files)?,
                config.sources.message_dir.clone(),
                Some(parsed),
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
    linked: Linked,
}

pub(crate) fn link_entries(
    workspace: &Workspace,
    entries: &[Entry],
) -> Result<(Linked, Vec<PathBuf>)> {
    let wanted = entries.iter().map(|entry| match &entry.message {
        Some(name) => Ok(Wanted { name, position: entry.message_line.as_ref() }),
        None => Err(ConfigError::NoMessage(entry.key.clone()).at(&entry.settings.lines.table)),
    });
    workspace.link(&wanted.collect::<Result<Vec<_>>>()?)
}

fn compile_entries(workspace: &Workspace, entries: Vec<Entry>) -> Result<Compilation> {
    compile_linked(link_entries(workspace, &entries)?.0, entries)
}

fn compile_linked(linked: Linked, entries: Vec<Entry>) -> Result<Compilation> {
    let compiled: Vec<_> = entries
        .par_iter()
        .zip(&linked.roots)
        .map(|(entry, root)| {
            compile_message(&linked, *root, &entry.mapping)
                .map_err(|error| error.or_at(entry.message_line.as_ref()))
        })
        .collect();
    if let Some(error) =
        Error::first_of(compiled.iter().filter_map(|one| one.as_ref().err().cloned()))
    {
        return Err(error);
    }
    let (mut tables, mut warnings) = (Vec::new(), Vec::new());
    for ((entry, compiled), &root) in
        entries.into_iter().zip(compiled.into_iter().flatten()).zip(&linked.roots)
    {
        if let Some((path, line)) =
            entry.dropped.paths().find(|(path, _)| compiled.schema.find_path(path).is_some())
        {
            return Err(ConfigError::DroppedButDeclared(path.to_owned()).at(line));
        }
        let mut settings = entry.settings.clone();
        settings.description =
            settings.description.or(Some(compiled.description).filter(|text| !text.is_empty()));
        settings.lines.table = settings.lines.table.or(compiled.schema.position().cloned());
        tables.push(ProjectTable { entry, schema: Arc::new(compiled.schema), settings, root });
        warnings.extend(compiled.warnings);
    }
    Ok(Compilation { tables, warnings: without_repeats(warnings), linked })
}
