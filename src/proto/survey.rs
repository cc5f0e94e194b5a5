//! The messages of every file that a search covers, for when no message is named.

use std::path::PathBuf;
use std::sync::Arc;

use super::file::File;
use super::link;
use super::model::{Definition, Message};
use crate::error::Result;
use crate::parallel;

/// A file that was found, and perhaps not parsed yet.
pub(crate) struct Surveyed {
    pub path: PathBuf,
    pub(super) file: Arc<File>,
}

impl Surveyed {
    pub(super) fn new(file: Arc<File>) -> Self {
        Self { path: file.source.path.clone(), file }
    }

    #[cfg(feature = "cli")]
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.file.outline.imports.iter().map(|import| import.name.as_str())
    }

    #[cfg(feature = "cli")]
    pub fn mentions(&self, word: &str) -> bool {
        self.file.mentions(word)
    }

    /// The file's messages, in the order of their lines.
    pub fn messages(&self) -> Result<Vec<Arc<Message>>> {
        let types = &self.file.definitions()?.types;
        let messages =
            self.file.outline.messages.iter().filter_map(|name| match types.get(name.as_str()) {
                Some(Definition::Message(message)) => Some(message.clone()),
                _ => None,
            });
        Ok(messages.collect())
    }

    /// The messages that name their table in `bigquery_opts`.
    pub fn table_messages(files: &[Self]) -> Result<Vec<Arc<Message>>> {
        let messages = parallel::try_map(files, |surveyed| {
            let mentions = |word| surveyed.file.mentions(word);
            if !(mentions("table_name") && (mentions("bigquery") || mentions("gen_bq_schema"))) {
                return Ok(Vec::new());
            }
            link::check_lookalikes(&surveyed.file, std::iter::empty)?;
            surveyed.messages()
        })?;
        Ok(messages
            .into_iter()
            .flatten()
            .filter(|message| message.options.table_name.is_some())
            .collect())
    }
}
