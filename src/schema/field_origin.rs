//! What a compiled column remembers of its field and of the config, beyond what a lock records.

use std::sync::Arc;

use super::{EpochUnit, ValueType};
use crate::source::Position;

#[derive(Clone, Debug)]
pub(crate) struct FieldOrigin {
    pub value_type: ValueType,
    pub is_deprecated: bool,
    /// The field's message, if this one column holds all of it.
    pub whole_message: Option<Arc<str>>,
    /// The unit that the config or an option states for an integer that is stored as a TIMESTAMP.
    pub unit: Option<EpochUnit>,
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
