//! What judging a table, and advising on it, must know of its project.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Dropped;
use crate::schema::fold_case;
use crate::source::Position;

#[derive(Clone, Debug, Default)]
pub(crate) struct Situation {
    /// `None` where there is no config, so that only field options can help.
    pub config: Option<ConfigTable>,
    pub reservation: Reservation,
    pub descriptions: Descriptions,
    pub dropped: Dropped,
    /// The columns that the table is partitioned or clustered by, which cannot be retired.
    pub layout_columns: Vec<String>,
    /// The profile's writer, if that pairs fields with columns by name and so knows no overrides.
    pub writer_by_name: Option<&'static str>,
    /// The arguments that make another command see what this run sees.
    pub arguments: Vec<String>,
    /// Those that make it choose the same tables.
    pub selection: Vec<String>,
}

impl Situation {
    pub fn is_layout_column(&self, column: &str) -> bool {
        self.layout_columns.iter().any(|own| fold_case(own) == fold_case(column))
    }
}

/// What retires a column, beside ignoring its field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reservation {
    /// Only reserving its name, since with no lock nothing else remembers that the name is taken.
    #[default]
    Name,
    /// Reserving its number is enough too, since the lock remembers the name.
    NameOrNumber,
}

/// A table's entry in a config.
#[derive(Clone, Debug)]
pub(crate) struct ConfigTable {
    pub file_name: String,
    pub key: String,
    pub env: Option<String>,
    pub inline_values: Arc<InlineValues>,
    /// The config's `[types]`, if it has that.
    pub types_line: Option<Position>,
    /// The config's `[policy_tags]`.
    pub named_tags: Arc<BTreeMap<String, String>>,
    /// Every table of the config is being judged, so it is known what a shared entry would change.
    pub is_among_all: bool,
}

/// The tables and lists that a config writes in braces or brackets, by their keys. TOML lets no later
/// section extend them.
pub(crate) type InlineValues = BTreeMap<Vec<String>, Position>;

/// What becomes of the description of a table or column that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Descriptions {
    #[default]
    Update,
    Keep,
}
