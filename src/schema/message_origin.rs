//! What a compiled schema remembers of its message, beyond what a lock records.

use std::ops::Range;
use std::sync::Arc;

use super::{Column, FieldKind};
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
    /// Fields such as `_CHANGE_TYPE`, which go to the Storage Write API and into no column.
    pub pseudo_columns: Vec<Column>,
}

impl MessageOrigin {
    /// Whether the name is reserved, or is that of a field which has no column.
    pub fn withholds(&self, name: &str) -> bool {
        let left_out = self.left_out.iter().map(|field| &field.column);
        self.reserved_names.iter().chain(left_out).any(|own| own.eq_ignore_ascii_case(name))
    }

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
    pub kind: FieldKind,
    pub is_list: bool,
    pub position: Option<Position>,
    pub why: WhyLeftOut,
}

#[derive(Debug)]
pub(crate) enum WhyLeftOut {
    Ignored,
    /// It holds this message, which has no columns.
    Empty(Arc<MessageOrigin>),
}

/// Whether the message is one of Google's common types, whose fields are nobody's own.
pub(crate) fn is_well_known(message: &str) -> bool {
    ["google.protobuf.", "google.type.", "google.rpc."]
        .iter()
        .any(|package| message.starts_with(package))
}
