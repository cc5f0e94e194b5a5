//! What a caller asks of `adopt`, and what it is told.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Request, adopt};
use crate::config::{Config, FILE_NAME};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::files::{all_existing, current_dir};
use crate::table::{Selection, Store};

/// Writes the config and the files for tables that exist, as `adopt` does. It changes no table.
#[derive(Clone, Debug)]
pub struct Adopt {
    pub(crate) source: String,
    pub(crate) config: Option<PathBuf>,
    pub(crate) env: Option<String>,
    pub(crate) messages: Vec<String>,
    pub(crate) include: Vec<PathBuf>,
}

impl Adopt {
    /// Adopts `project.dataset`, or the one table `project.dataset.table`.
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            config: None,
            env: None,
            messages: Vec::new(),
            include: Vec::new(),
        }
    }

    /// Creates or extends this config, and not the nearest `bqschema.toml`.
    pub fn config(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.config = Some(path.into());
        self
    }

    /// Takes the tables for this environment of those that the config has, and records their place,
    /// tags, labels and expiry.
    pub fn env(&mut self, name: impl Into<String>) -> &mut Self {
        self.env = Some(name.into());
        self
    }

    /// Considers only the messages that are named so. One table takes one message, however it fits.
    pub fn message(&mut self, full_name: impl Into<String>) -> &mut Self {
        self.messages.push(full_name.into());
        self
    }

    /// Adds an import root to the config.
    pub fn include(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.include.push(folder.into());
        self
    }

    /// Reads the tables and writes the files. If no table is adopted or known, it writes nothing.
    pub async fn run(&self, store: &Store) -> Result<Adoption> {
        self.run_with_progress(store, &|| {}).await
    }

    pub(crate) async fn run_with_progress(
        &self,
        store: &Store,
        progress: &(dyn Fn() + Sync),
    ) -> Result<Adoption> {
        let here = current_dir()?;
        let request = Request {
            selection: Selection::parse(&self.source)?,
            config: match &self.config {
                Some(path) => Config::locate(path)?,
                None => Config::nearest(&here).unwrap_or_else(|_| here.join(FILE_NAME)),
            },
            env: self.env.clone(),
            messages: self
                .messages
                .iter()
                .map(|name| name.trim_start_matches('.').into())
                .collect(),
            include: all_existing(&self.include)?,
        };
        adopt(&request, store.read(&request.selection, progress).await?)
    }
}

/// What [`Adopt::run`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Adoption {
    /// The config that it created or extended.
    pub config: PathBuf,
    /// What became of each name in the dataset.
    pub tables: BTreeMap<String, Fate>,
    /// The number of schema and lock files that it wrote.
    pub files_written: usize,
    /// What to look at before committing.
    pub warnings: Vec<Diagnostic>,
}

/// What became of one table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Fate {
    /// It has an entry now.
    Adopted {
        /// The full name of its message.
        message: String,
        /// The columns that `apply` would add.
        lacking_columns: Vec<String>,
    },
    /// The project had it already.
    Known {
        /// Its key in the config.
        key: String,
        /// The environment that it is in, unless it is the top level's.
        env: Option<String>,
    },
    /// It was not adopted.
    LeftOut(Omission),
}

/// Why a table was not adopted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Omission {
    /// It is a view or the like, of this type.
    NotATable(String),
    /// No message fits its columns.
    NoMessage,
    /// These messages fit equally well.
    Ambiguous(Vec<String>),
    /// It or its message could not be read, or its entry would be refused.
    Failed(Error),
}
