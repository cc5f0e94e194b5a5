//! An enum's value, which both a parsed file and a column's source hold.

use std::hash::{Hash, Hasher};

use crate::ordered_map::OrderedMap;

/// One value of a protobuf enum.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EnumValue {
    pub(crate) name: String,
    pub(crate) number: i32,
}

impl EnumValue {
    /// The name, as the `.proto` file spells it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number.
    pub fn number(&self) -> i32 {
        self.number
    }
}

/// The value that rows hold for each number, which is the first of several aliases.
pub(crate) fn stored_names(values: &[EnumValue]) -> OrderedMap<i32, &EnumValue> {
    let mut names = OrderedMap::default();
    for value in values {
        names.entry(value.number).or_insert(value);
    }
    names
}

/// An enum's values as a map's key. Hashing only the ends of a long list keeps each use cheap. The
/// comparison is still exact.
#[derive(Clone, Copy, Eq)]
pub(crate) struct ValueList<'a>(pub &'a [EnumValue]);

impl Hash for ValueList<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.len(), self.0.first(), self.0.last()).hash(state);
    }
}

impl PartialEq for ValueList<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || self.0 == other.0
    }
}
