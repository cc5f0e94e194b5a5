//! Takes typed values out of parsed TOML.
//!
//! serde is not used, since it gives an unknown key only as a sentence, and it would compile the
//! reader of each section four times.

use std::collections::BTreeMap;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::ConfigError;
use crate::text::suggest;

pub(super) type Text = Spanned<String>;
pub(super) type Value<'a> = Spanned<DeValue<'a>>;

/// A table whose keys the user chooses, in the order of the file.
pub(super) struct Map<T>(pub Vec<(Text, T)>);

impl<T> Default for Map<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// A mistake, and the offset in the file at which it stands.
pub(super) type Mistake = Box<(ConfigError, usize)>;

pub(super) trait FromToml: Sized {
    /// `key` is the one that holds the value.
    fn read(key: &str, value: &Value) -> Result<Self, Mistake>;
}

pub(super) fn wrong_type(key: &str, value: &Value, expected: &'static str) -> Mistake {
    Box::new((ConfigError::WrongType { key: key.to_owned(), expected }, value.span().start))
}

/// A table whose keys are fixed.
pub(super) struct Section<'a> {
    table: &'a DeTable<'a>,
    start: usize,
}

impl<'a> Section<'a> {
    pub fn new(key: &str, value: &'a Value, known: &[&str]) -> Result<Self, Mistake> {
        let table = value.get_ref().as_table().ok_or_else(|| wrong_type(key, value, "a table"))?;
        for key in table.keys() {
            let name = key.get_ref();
            if !known.contains(&name.as_ref()) {
                let help = suggest(name, known.iter().copied());
                let problem = ConfigError::UnknownKey { key: name.to_string(), help };
                return Err(Box::new((problem, key.span().start)));
            }
        }
        Ok(Self { table, start: value.span().start })
    }

    pub fn optional<T: FromToml + Default>(&self, key: &str) -> Result<T, Mistake> {
        match self.table.get(key) {
            Some(value) => T::read(key, value),
            None => Ok(T::default()),
        }
    }

    pub fn required<T: FromToml>(&self, key: &'static str) -> Result<T, Mistake> {
        match self.table.get(key) {
            Some(value) => T::read(key, value),
            None => Err(Box::new((ConfigError::MissingKey(key), self.start))),
        }
    }
}

/// Declares a struct that is read from a [`Section`]. Each field is `optional` or `required`.
macro_rules! section {
    ($(#[$doc:meta])* $name:ident { $($need:ident $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        pub(super) struct $name {
            $(pub $field: $type,)*
        }

        impl FromToml for $name {
            fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
                let name = |field: &'static str| field.trim_start_matches("r#");
                let section = Section::new(key, value, &[$(name(stringify!($field))),*])?;
                Ok(Self { $($field: section.$need(name(stringify!($field)))?,)* })
            }
        }
    };
}
pub(super) use section;

impl FromToml for String {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        let text = value.get_ref().as_str();
        text.map(str::to_owned).ok_or_else(|| wrong_type(key, value, "text in quotes"))
    }
}

impl FromToml for bool {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        value.get_ref().as_bool().ok_or_else(|| wrong_type(key, value, "true or false"))
    }
}

fn integer(value: &Value) -> Option<i64> {
    let integer = value.get_ref().as_integer()?;
    i64::from_str_radix(integer.as_str(), integer.radix()).ok()
}

impl FromToml for i64 {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        integer(value).ok_or_else(|| wrong_type(key, value, "an integer that INT64 can hold"))
    }
}

impl FromToml for u8 {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        let number = integer(value).and_then(|number| number.try_into().ok());
        number.ok_or_else(|| wrong_type(key, value, "an integer from 0 to 255"))
    }
}

impl<T: FromToml> FromToml for Option<T> {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        T::read(key, value).map(Some)
    }
}

impl<T: FromToml> FromToml for Spanned<T> {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        Ok(Spanned::new(value.span(), T::read(key, value)?))
    }
}

impl<T: FromToml> FromToml for Vec<T> {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        let items = value.get_ref().as_array();
        let mut list = Vec::new();
        for item in items.ok_or_else(|| wrong_type(key, value, "a list in square brackets"))? {
            list.push(T::read(key, item)?);
        }
        Ok(list)
    }
}

impl<T: FromToml> FromToml for Map<T> {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        let table = value.get_ref().as_table().ok_or_else(|| wrong_type(key, value, "a table"))?;
        let mut entries = Vec::with_capacity(table.len());
        for (key, value) in table {
            let name = key.get_ref();
            entries.push((Spanned::new(key.span(), name.to_string()), T::read(name, value)?));
        }
        Ok(Self(entries))
    }
}

impl FromToml for BTreeMap<String, String> {
    fn read(key: &str, value: &Value) -> Result<Self, Mistake> {
        let mut map = Self::new();
        for (key, text) in Map::read(key, value)?.0 {
            map.insert(key.into_inner(), text);
        }
        Ok(map)
    }
}
