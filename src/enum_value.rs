//! An enum's value, which both a parsed file and a column's source hold.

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
