//! What a compiled schema remembers of its protos and config, beyond what a lock file records.

use std::ops::Range;
use std::sync::Arc;

use super::{Column, FieldKind, ValueType};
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
    /// The field's message, if the reason is that it has no columns. Otherwise the field is ignored.
    pub empty_message: Option<Arc<MessageOrigin>>,
}

/// The field that a column was compiled from.
#[derive(Clone, Debug)]
pub(crate) struct FieldOrigin {
    pub value_type: ValueType,
    /// The field's message, if this one column holds all of it.
    pub whole_message: Option<Arc<str>>,
    /// The field's entry in the table's `columns`, if it has one.
    pub config_entry: Option<Box<ConfigEntry>>,
    /// Its entry in `[fields]`.
    pub shared_entry: Option<Box<ConfigEntry>>,
    /// The key under which `[types]` could retype the column, where only the profile chose its type.
    pub type_key: Option<TypeKey>,
}

/// A proto type that warehouses store in different ways. `string` and its like are not among them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TypeKey {
    Enum,
    Uint64,
    Fixed64,
    /// One of Google's messages.
    Message(Arc<str>),
}

impl TypeKey {
    pub fn name(&self) -> &str {
        match self {
            Self::Enum => "enum",
            Self::Uint64 => "uint64",
            Self::Fixed64 => "fixed64",
            Self::Message(name) => name,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ConfigEntry {
    pub position: Position,
    /// The keys that it sets.
    pub keys: Vec<OverrideKey>,
}

/// A key of an entry that overrides a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OverrideKey {
    Name,
    Type,
    Mode,
    Default,
    PolicyTag,
    Ignore,
}

impl OverrideKey {
    pub fn name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Type => "type",
            Self::Mode => "mode",
            Self::Default => "default",
            Self::PolicyTag => "policy_tag",
            Self::Ignore => "ignore",
        }
    }
}

/// Whether the message is one of Google's common types, whose fields are nobody's own.
pub(crate) fn is_well_known(message: &str) -> bool {
    ["google.protobuf.", "google.type.", "google.rpc."]
        .iter()
        .any(|package| message.starts_with(package))
}
