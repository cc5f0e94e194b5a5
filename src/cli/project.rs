//! From arguments to a compiled project.

use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use super::args::ProjectArgs;
use super::{UsageError, output};
use crate::error::Result;
use crate::files::existing;
use crate::project::Project;
use crate::project::config::{Config, Entry, SetSource, Sources};
use crate::proto::Roots;
use crate::table::TableId;
use crate::text::{short_name, suggest};

pub(super) fn current_dir() -> Result<PathBuf> {
    existing(Path::new("."))
}

/// `shop.OrderEvent` makes the table `order_event`, unless it is told otherwise.
pub(super) fn table_name_of(message: &str) -> String {
    heck::AsSnakeCase(short_name(message)).to_string()
}

impl ProjectArgs {
    pub fn folders(&self) -> Result<Vec<PathBuf>> {
        self.include.iter().map(|folder| existing(folder)).collect()
    }

    /// What the command line says about where messages are.
    fn sources(&self) -> Result<Sources> {
        let folders = self.folders()?;
        Ok(Sources {
            roots: (!folders.is_empty()).then(|| Roots::of(&folders)),
            message_dir: self.message_dir.as_deref().map(existing).transpose()?,
            descriptor_set: self
                .descriptor_set
                .as_deref()
                .map(existing)
                .transpose()?
                .map(SetSource::File),
        })
    }

    pub fn load_config(&self) -> Result<Config> {
        let mut config = match (&self.message, &self.config) {
            (Some(message), _) => self.config_for(message.trim_start_matches('.'))?,
            (None, Some(path)) => Config::load(path)?,
            (None, None) => Config::load_nearest(&current_dir()?)?,
        };
        config.override_sources(self.sources()?);
        config.env(self.env.as_deref())?;
        Ok(config)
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

    /// Compiles the selected tables, and prints the warnings.
    pub fn compile(&self, config: Config) -> Result<&'static Project> {
        let [only, exclude] = [&self.only, &self.exclude]
            .map(|patterns| patterns.iter().map(|p| WildMatch::new(p)).collect::<Vec<_>>());
        let matches = |pattern: &WildMatch, entry: &Entry| {
            pattern.matches(&entry.key)
                || entry.place.table.as_ref().is_some_and(|id| pattern.matches(id))
        };
        let any = |patterns: &[WildMatch], entry: &Entry| {
            patterns.iter().any(|pattern| matches(pattern, entry))
        };
        let project = Project::compile(config, |entry| {
            (only.is_empty() || any(&only, entry)) && !any(&exclude, entry)
        })?;

        // A misspelt pattern would skip a table that was meant, or touch one that was not.
        let all = || project.entries();
        if let Some(pattern) =
            only.iter().chain(&exclude).find(|pattern| !all().any(|entry| matches(pattern, entry)))
        {
            let pattern = pattern.to_string();
            return Err(UsageError::NoMatch {
                help: suggest(&pattern, all().map(|entry| entry.key.as_str())),
                pattern,
            }
            .into());
        }
        project.warnings.iter().for_each(output::warn);
        // The process is about to end, and freeing a large project piece by piece would be felt.
        Ok(Box::leak(Box::new(project)))
    }
}
