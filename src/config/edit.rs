//! Writes a config, or adds to one. What is there stays as it is, with its comments.

use std::fmt;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::{Config, ConfigError};
use crate::error::Result;
use crate::source::Source;

pub(crate) const SCHEMA_DIR: &str = "schemas";

#[derive(Clone)]
pub(crate) struct ConfigText {
    path: PathBuf,
    document: DocumentMut,
    line_end: &'static str,
}

impl ConfigText {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), document: DocumentMut::new(), line_end: "\n" }
    }

    pub fn of(source: &std::sync::Arc<Source>) -> Result<Self> {
        // Every other method counts on the sections being what a config has there.
        Config::parse(source)?;
        let document = source.text.parse().map_err(|error: toml_edit::TomlError| {
            ConfigError::Syntax(error.message().to_owned())
        })?;
        let line_end = if source.text.contains("\r\n") { "\r\n" } else { "\n" };
        Ok(Self { path: source.path.clone(), document, line_end })
    }

    pub fn parse(&self) -> Result<Config> {
        Config::parse(&Source::new(&self.path, self.to_string()))
    }

    /// Makes the section if need be. One that stays empty is not written, but keeps its place.
    pub fn section(&mut self, path: &[&str]) -> &mut dyn TableLike {
        let mut section: &mut dyn TableLike = self.document.as_table_mut();
        for key in path {
            if !section.contains_key(key) {
                let mut table = Table::new();
                table.set_implicit(true);
                section.insert(key, Item::Table(table));
            }
            section = section
                .get_mut(key)
                .and_then(Item::as_table_like_mut)
                .expect("the config was parsed");
        }
        section
    }

    /// Leaves a key that is there already, and returns `true` if it was not.
    pub fn set(&mut self, section: &[&str], key: &str, value: impl Into<Value>) -> bool {
        let section = self.section(section);
        let is_new = !section.contains_key(key);
        if is_new {
            section.insert(key, Item::Value(value.into()));
        }
        is_new
    }

    /// `comment` goes before the key, and has its own `#` and line breaks.
    pub fn set_with_comment(
        &mut self,
        section: &[&str],
        comment: &str,
        key: &str,
        value: impl Into<Value>,
    ) {
        if self.set(section, key, value)
            && let Some(mut key) = self.section(section).key_mut(key)
        {
            key.leaf_decor_mut().set_prefix(comment);
        }
    }

    /// Sets a key of `entry`, which takes one line if it is new.
    pub fn set_in_entry(
        &mut self,
        section: &[&str],
        entry: &str,
        key: &str,
        value: impl Into<Value>,
    ) -> bool {
        self.set(section, entry, InlineTable::new());
        self.set(&[section, &[entry]].concat(), key, value)
    }

    /// The name that `[policy_tags]` has for a tag.
    pub fn name_of_tag(&self, tag: &str) -> Option<&str> {
        let mut named = self.document.get("policy_tags")?.as_table_like()?.iter();
        named.find(|(_, value)| value.as_str() == Some(tag)).map(|(name, _)| name)
    }

    pub fn set_place(&mut self, project: &str, dataset: &str) {
        let comment =
            if self.document.is_empty() { "# Where the tables are in BigQuery.\n" } else { "" };
        self.set_with_comment(&[], comment, "project", project);
        self.set(&[], "dataset", dataset);
    }

    /// Gives the tag a name in `[policy_tags]`, unless it has one.
    pub fn name_tag(&mut self, tag: &str) {
        let mut number = 0;
        while self.name_of_tag(tag).is_none() {
            number += 1;
            self.set(&["policy_tags"], &format!("tag{number}"), tag);
        }
    }

    pub fn set_schema_dir(&mut self, folder: &str) {
        let comment = "\n# Commit these files: they remember every column that a table has had.\n";
        self.set_with_comment(&[], comment, "schema_dir", folder);
    }

    /// Adds import roots, whose paths are absolute.
    pub fn include(&mut self, folders: &[PathBuf]) {
        for folder in folders {
            let from_config =
                pathdiff::diff_paths(folder, self.path.parent().unwrap_or(&self.path));
            let folder = path_clean::clean(from_config.as_ref().unwrap_or(folder));
            let folder = folder.to_string_lossy().replace(MAIN_SEPARATOR, "/");
            self.set_with_comment(
                &[],
                "\n# The folders that import paths start from.\n",
                "include",
                Array::new(),
            );
            if let Some(roots) = self.document["include"].as_array_mut()
                && !roots.iter().any(|root| {
                    root.as_str().is_some_and(|root| Path::new(root) == Path::new(&folder))
                })
            {
                roots.push(folder);
            }
        }
    }
}

impl fmt::Display for ConfigText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in self.document.to_string().lines() {
            write!(f, "{line}{}", self.line_end)?;
        }
        Ok(())
    }
}
