//! Loads a project: from a config or one message, with some or all of its tables.

use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use super::{Project, ProjectError};
use crate::compile::Profile;
use crate::config::{Config, Entry, SetSource, Sources};
use crate::error::Result;
use crate::files::{Files, MAX_SOURCE_MIB, all_existing, current_dir, existing};
use crate::git::{Revision, staged_files};
use crate::proto::{FileCache, Roots};
use crate::source::shown;
use crate::table::TableId;
use crate::text::{short_name, suggest};

/// Loads a [`Project`] with the CLI's options. Relative paths start at the current folder.
///
/// ```
/// use bqschemaupdater::Project;
///
/// let project = Project::builder().include("examples/shop/proto").message("shop.Order").load()?;
/// assert_eq!(project.tables()[0].schema().columns()[0].name(), "id");
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ProjectBuilder {
    pub(crate) config: Option<PathBuf>,
    pub(crate) env: Option<String>,
    pub(crate) against: Option<String>,
    pub(crate) is_staged: bool,
    pub(crate) only: Vec<String>,
    pub(crate) exclude: Vec<String>,
    pub(crate) message: Option<String>,
    pub(crate) table: Option<String>,
    pub(crate) profile: Option<Profile>,
    pub(crate) recursion_depth: Option<u8>,
    pub(crate) include: Vec<PathBuf>,
    pub(crate) message_dir: Option<PathBuf>,
    pub(crate) descriptor_set: Option<PathBuf>,
}

impl ProjectBuilder {
    /// Reads this config instead of the nearest `bqschema.toml`.
    pub fn config(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.config = Some(path.into());
        self
    }

    /// Places the tables in one of the config's environments.
    pub fn env(&mut self, name: impl Into<String>) -> &mut Self {
        self.env = Some(name.into());
        self
    }

    /// Makes `check` and `generate` compare with the merge base of `HEAD` and this revision.
    pub fn against(&mut self, revision: impl Into<String>) -> &mut Self {
        self.against = Some(revision.into());
        self
    }

    /// Reads the config, the protos and the files from the git index, and not from the disk.
    pub fn staged(&mut self) -> &mut Self {
        self.is_staged = true;
        self
    }

    /// Selects the tables whose names match. `*` and `?` are wildcards.
    pub fn only(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.only.push(pattern.into());
        self
    }

    /// Leaves out the tables whose names match.
    pub fn exclude(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.exclude.push(pattern.into());
        self
    }

    /// Makes a project of one message, and reads no config.
    pub fn message(&mut self, full_name: impl Into<String>) -> &mut Self {
        self.message = Some(full_name.into());
        self
    }

    /// Where that message's table is, as `project.dataset.table`.
    pub fn table_id(&mut self, id: impl Into<String>) -> &mut Self {
        self.table = Some(id.into());
        self
    }

    /// How that message's types become columns.
    pub fn profile(&mut self, profile: Profile) -> &mut Self {
        self.profile = Some(profile);
        self
    }

    /// How many more times a message inside that one is expanded inside itself.
    pub fn recursion_depth(&mut self, depth: u8) -> &mut Self {
        self.recursion_depth = Some(depth);
        self
    }

    /// Adds an import root, in place of the config's.
    pub fn include(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.include.push(folder.into());
        self
    }

    /// Looks for messages only in the files directly in this folder.
    pub fn message_dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.message_dir = Some(folder.into());
        self
    }

    /// Takes messages from a file that protoc or buf wrote.
    pub fn descriptor_set(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.descriptor_set = Some(path.into());
        self
    }

    /// Reads the config and the protos, and compiles the tables.
    pub fn load(&self) -> Result<Project> {
        self.load_with(|_| Ok(()))
    }

    /// `adjust` may change the config before its tables are compiled.
    pub(crate) fn load_with(
        &self,
        adjust: impl FnOnce(&mut Config) -> Result<()>,
    ) -> Result<Project> {
        let (mut config, index) = self.load_config()?;
        config.override_sources(self.sources()?);
        config.env(self.env.as_deref())?;
        adjust(&mut config)?;
        self.compile(config, index)
    }

    /// The config, and the git index if that is what is to be read.
    fn load_config(&self) -> Result<(Config, Option<Revision>)> {
        let describes_message =
            self.table.is_some() || self.profile.is_some() || self.recursion_depth.is_some();
        let index =
            |folder: &Path| if self.is_staged { staged_files(folder).map(Some) } else { Ok(None) };
        let path = match (&self.message, &self.config) {
            (Some(message), None) => {
                return Ok((
                    self.config_for(message.trim_start_matches('.'))?,
                    index(&current_dir()?)?,
                ));
            }
            (None, Some(path)) if !describes_message => Config::locate(path)?,
            (None, None) if !describes_message => Config::nearest(&current_dir()?)?,
            _ => return Err(ProjectError::ConfigAndMessage.into()),
        };
        let Some(index) = index(path.parent().unwrap_or(&path))? else {
            return Ok((Config::load(&path)?, None));
        };
        let source =
            index.read_text(&path, MAX_SOURCE_MIB)?.ok_or(ProjectError::NotStaged(path))?;
        Ok((Config::parse(&source)?, Some(index)))
    }

    fn generate_arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        if let Some(revision) = &self.against {
            arguments.extend(["--against".to_owned(), revision.clone()]);
        }
        let paths = [
            ("--config", self.config.as_slice()),
            ("-I", &self.include),
            ("--message-dir", self.message_dir.as_slice()),
            ("--descriptor-set", self.descriptor_set.as_slice()),
        ];
        for (flag, paths) in paths {
            arguments.extend(paths.iter().flat_map(|path| [flag.to_owned(), shown(path)]));
        }
        arguments
    }

    fn selection_arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        for (flag, patterns) in [("--only", &self.only), ("--exclude", &self.exclude)] {
            arguments.extend(patterns.iter().flat_map(|one| [flag.to_owned(), one.clone()]));
        }
        arguments
    }

    fn sources(&self) -> Result<Sources> {
        Ok(Sources {
            roots: Roots::if_any(&all_existing(&self.include)?),
            message_dir: self.message_dir.as_deref().map(existing).transpose()?,
            descriptor_set: self
                .descriptor_set
                .as_deref()
                .map(existing)
                .transpose()?
                .map(SetSource::File),
        })
    }

    fn config_for(&self, message: &str) -> Result<Config> {
        let id = self.table.as_deref().map(TableId::parse).transpose()?;
        let mut entry = Entry {
            key: id.as_ref().map_or_else(|| table_name_of(message), |id| id.table.clone()),
            message: Some(message.to_owned()),
            place: id.map(Into::into).unwrap_or_default(),
            ..Entry::default()
        };
        entry.mapping.profile = self.profile.unwrap_or_default();
        entry.mapping.recursion_depth = self.recursion_depth.unwrap_or(0).into();
        Ok(Config { folder: current_dir()?, entries: vec![entry], ..Config::default() })
    }

    fn compile(&self, config: Config, index: Option<Revision>) -> Result<Project> {
        let [only, exclude] = [&self.only, &self.exclude]
            .map(|patterns| patterns.iter().map(|p| WildMatch::new(p)).collect::<Vec<_>>());
        let any = |patterns: &[WildMatch], entry: &Entry| {
            patterns.iter().any(|pattern| matches(pattern, entry))
        };
        let project = Project::compile_some(config, index, &FileCache::default(), |entry| {
            (only.is_empty() || any(&only, entry)) && !any(&exclude, entry)
        })?;

        // A misspelt pattern would skip a table that was meant, or touch one that was not.
        for pattern in only.iter().chain(&exclude) {
            if !project.entries().any(|entry| matches(pattern, entry)) {
                let pattern = pattern.to_string();
                let help = suggest(&pattern, project.entries().map(|entry| entry.key.as_str()));
                return Err(ProjectError::NoMatch { pattern, help }.into());
            }
        }
        Ok(Project {
            env: self.env.clone(),
            against: self.against.clone(),
            generate_arguments: self.generate_arguments(),
            selection_arguments: self.selection_arguments(),
            ..project
        })
    }
}

fn matches(pattern: &WildMatch, entry: &Entry) -> bool {
    pattern.matches(&entry.key) || entry.place.table.as_ref().is_some_and(|id| pattern.matches(id))
}

/// `shop.OrderEvent` makes the table `order_event`, unless it is told otherwise.
pub(crate) fn table_name_of(message: &str) -> String {
    heck::AsSnakeCase(short_name(message)).to_string()
}
