//! The ways out of a change that the user's project offers, as data. `help.rs` words them.

use std::sync::Arc;

use super::fields::Reservation;
use super::path::Path;
use crate::schema::{Column, MessageOrigin};
use crate::source::Position;

/// What judging a table, and advising on it, must know of its project.
#[derive(Debug, Default)]
pub(crate) struct Situation {
    /// `None` where there is no config, so that only field options can help.
    pub config: Option<ConfigTable>,
    pub reservation: Reservation,
    /// The profile's writer, if that pairs fields with columns by name and so knows no overrides.
    pub writer_by_name: Option<&'static str>,
    /// The arguments that make `generate` see what this run sees.
    pub generate_arguments: Vec<String>,
}

/// A table's entry in a config.
#[derive(Debug)]
pub(crate) struct ConfigTable {
    pub file_name: String,
    pub key: String,
    /// Its `allow` list, if that is written inline, where TOML lets no `[[…]]` section extend it.
    pub inline_allow: Option<Position>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Remedy {
    pub(super) situation: Option<Arc<Situation>>,
    /// Where to override the column's field, if that can help.
    pub(super) field: Option<OverridePlace>,
    /// The message that could retire the column, and the names that it can reserve to do so.
    pub(super) reserve: Option<(Arc<MessageOrigin>, Vec<String>)>,
    /// The tag that a renamed column has, and its successor lacks.
    pub(super) lost_tag: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum OverridePlace {
    Entry(Position),
    /// The field has no entry in the config yet.
    Path(String),
}

impl Remedy {
    pub fn new(situation: &Arc<Situation>) -> Self {
        Self { situation: Some(situation.clone()), ..Self::default() }
    }

    pub fn overriding(self, column: &Column, path: &Path) -> Self {
        let field = match column.config_entry() {
            Some(entry) => Some(OverridePlace::Entry(entry.position.clone())),
            None => path.fields.clone().map(OverridePlace::Path),
        };
        Self { field, ..self }
    }

    pub(super) fn reserving(self, reserve: Option<(&Arc<MessageOrigin>, Vec<String>)>) -> Self {
        Self { reserve: reserve.map(|(message, names)| (message.clone(), names)), ..self }
    }

    pub(super) fn carrying_tags(self, old: &Column, successor: &Column) -> Self {
        if successor.policy_tags.is_some() {
            return self;
        }
        Self { lost_tag: old.known_tags().first().cloned(), ..self }
    }
}
