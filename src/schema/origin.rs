//! What a compiled schema remembers of its protos and config, beyond what a lock file records.

use std::ops::Range;
use std::sync::Arc;

use super::ValueType;
use crate::source::Position;

/// The message that a table or a RECORD was compiled from.
#[derive(Debug)]
pub(crate) struct MessageOrigin {
    pub name: Arc<str>,
    pub position: Option<Position>,
    pub reserved_names: Arc<[String]>,
    /// In order of their starts.
    pub reserved_numbers: Arc<[Range<i32>]>,
    /// Columns are named in lowerCamelCase.
    pub uses_json_names: bool,
    pub uses_editions: bool,
    pub left_out: Vec<LeftOut>,
}

impl MessageOrigin {
    pub fn reserves(&self, number: i32) -> bool {
        let earlier = self.reserved_numbers.partition_point(|range| range.start <= number);
        self.reserved_numbers[..earlier].last().is_some_and(|range| range.contains(&number))
    }
}

/// A field that has no column.
#[derive(Debug)]
pub(crate) struct LeftOut {
    /// The name that its column would have.
    pub column: String,
    pub field: Arc<str>,
    pub number: i32,
    pub position: Option<Position>,
    /// The field's message, if the reason is that it has no columns. Otherwise the field is ignored.
    pub empty_message: Option<Arc<MessageOrigin>>,
}

/// The field that a column was compiled from.
#[derive(Clone, Debug)]
pub(crate) struct FieldOrigin {
    pub value_type: ValueType,
    /// The field's message, if this one column holds all of it.
    pub whole_message: Option<Arc<str>>,
    /// The field is marked `debug_redact`.
    pub is_redacted: bool,
    /// The field's own entry in the config, if it has one.
    pub config_entry: Option<Box<ConfigEntry>>,
}

#[derive(Clone, Debug)]
pub(crate) struct ConfigEntry {
    pub position: Position,
    /// It gives the column's name, default or policy tag, which are checked once the column is made.
    pub is_checked_later: bool,
}
