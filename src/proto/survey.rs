//! The messages of every file that a search covers, for when no message is named.

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use super::custom_options::{check_lookalikes, with_custom_options};
use super::file::File;
use super::imports::ImportGraph;
use super::model::{Definition, Message};
use super::names::Names;
use super::origin::Filter;
use super::search;
use super::workspace::Workspace;
use crate::error::{Problem, Result};
use crate::parallel::TryCollect;

/// A file that was found, and perhaps not parsed yet.
pub(crate) struct Surveyed {
    pub path: PathBuf,
    file: Arc<File>,
}

impl Surveyed {
    fn new(file: Arc<File>) -> Self {
        Self { path: file.source.path.clone(), file }
    }

    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.file.outline.imports.iter().map(|import| import.name.as_str())
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.file.mentions(word)
    }
}

impl Workspace<'_> {
    /// Every file that a search covers, with the messages that it declares.
    pub fn survey(&self) -> Result<Vec<Surveyed>> {
        Ok(search::everywhere(&self.0, Filter::Any)
            .complete()?
            .into_iter()
            .map(Surveyed::new)
            .collect())
    }

    /// Links a message of a file that a survey found.
    pub fn link_surveyed(&self, home: &Surveyed, name: &str) -> Result<super::Linked> {
        Ok(self.link_from(vec![home.file.clone()], &[name])?.0)
    }

    /// The file's messages in the order of their lines, with their options, and not linked.
    pub fn messages_of(&self, surveyed: &Surveyed) -> Result<Vec<Arc<Message>>> {
        let (file, mut messages) = (&surveyed.file, Vec::new());
        let definitions = file.definitions()?;
        for name in &file.outline.messages {
            if let Some(Definition::Message(message)) = definitions.types.get(name.as_str()) {
                messages.push(message.clone());
            }
        }
        // Reading every file's imports would be slow. What is said of the table itself matters most here.
        let has_own_options = |message: &Arc<Message>| {
            message.custom_options.iter().any(|element| element.field.is_none())
        };
        if definitions.lookalikes.is_empty() && !messages.iter().any(has_own_options) {
            return Ok(messages);
        }
        let graph = ImportGraph::load(&self.0, std::slice::from_ref(file))?;
        let (names, id) = (Names::new(&self.0, &graph), graph.starts[0]);
        check_lookalikes(&graph, id, definitions)?;
        for message in messages.iter_mut().filter(|message| has_own_options(message)) {
            *message = with_custom_options(&names, id, message)?;
        }
        Ok(messages)
    }

    /// The messages that name their table in `bigquery_opts`.
    pub fn table_messages(&self, files: &[Surveyed]) -> Result<Vec<Arc<Message>>> {
        let messages = files
            .par_iter()
            .map(|surveyed| {
                let mentions = |word| surveyed.file.mentions(word);
                if !mentions("table_name") {
                    return Ok(Vec::new());
                }
                let messages = match self.messages_of(surveyed) {
                    // A broken file that only has a field of that name is no concern of ours.
                    Err(_) if !mentions("bigquery") && !mentions("gen_bq_schema") => {
                        return Ok(Vec::new());
                    }
                    messages => messages?,
                };
                // Even where it is declared, that option names a table which would be missed.
                match surveyed
                    .file
                    .definitions()?
                    .lookalikes
                    .iter()
                    .find(|(option, _)| option.is_old_table_name())
                {
                    Some((option, position)) => Err(option.problem().at(position)),
                    None => Ok(messages),
                }
            })
            .try_collect_in_order()?;
        Ok(messages
            .into_iter()
            .flatten()
            .filter(|message| message.options.table_name.is_some())
            .collect())
    }
}
