//! Hands parsed TOML to serde.
//!
//! toml's own deserializer turns each mistake into a sentence. This one keeps it as data, so that
//! a misspelt key can be given a suggestion.

use std::fmt::Display;
use std::sync::Arc;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};
use serde_spanned::de::{SpannedDeserializer, is_spanned};
use toml::Spanned;
use toml::de::{DeString, DeValue};

use super::ConfigError;
use crate::error::{Error, Problem};
use crate::source::Source;
use crate::text::{quoted, suggest};

#[derive(Debug, thiserror::Error)]
pub(super) enum Mistake {
    #[error("expected {0}")]
    Expected(String),
    #[error(transparent)]
    Unplaced(ConfigError),
    #[error(transparent)]
    Placed(Error),
}

impl de::Error for Mistake {
    fn custom<T: Display>(message: T) -> Self {
        Self::Unplaced(ConfigError::Syntax(message.to_string()))
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::Expected(expected.to_string())
    }

    fn invalid_value(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::Expected(expected.to_string())
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        let help = suggest(key, known.iter().copied());
        Self::Unplaced(ConfigError::UnknownKey { key: key.to_owned(), help })
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Unplaced(ConfigError::MissingKey(key))
    }
}

/// A value of the config, with the key that holds it.
pub(super) struct Value<'a> {
    pub source: &'a Arc<Source>,
    pub key: DeString<'a>,
    pub toml: Spanned<DeValue<'a>>,
}

impl<'de> Value<'_> {
    /// Places a mistake at this value, unless it is about one inside. `expected` words what a value
    /// of the wrong kind should have been, in place of serde's name for the Rust type.
    fn read<V: Visitor<'de>>(
        self,
        expected: Option<&str>,
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        let Self { source, key, toml } = self;
        let start = toml.span().start;
        let inner = |key, toml| Value { source, key, toml };
        let result = match toml.into_inner() {
            DeValue::String(text) => visitor.visit_str(&text),
            DeValue::Boolean(value) => visitor.visit_bool(value),
            DeValue::Integer(number)
                if let Ok(number) = i64::from_str_radix(number.as_str(), number.radix()) =>
            {
                visitor.visit_i64(number)
            }
            DeValue::Array(items) => visitor.visit_seq(SeqDeserializer::new(
                items.into_iter().map(|item| inner(key.clone(), item)),
            )),
            DeValue::Table(table) => {
                visitor.visit_map(MapDeserializer::new(table.into_iter().map(|(key, value)| {
                    let name = Spanned::new(key.span(), DeValue::String(key.get_ref().clone()));
                    (inner(DeString::default(), name), inner(key.into_inner(), value))
                })))
            }
            _ => Err(de::Error::invalid_type(Unexpected::Unit, &visitor)),
        };
        result.map_err(|mistake| {
            let problem = match mistake {
                Mistake::Expected(by_serde) => ConfigError::WrongType {
                    key: key.to_string(),
                    expected: expected.map_or(by_serde, str::to_owned),
                },
                Mistake::Unplaced(problem) => problem,
                placed => return placed,
            };
            Mistake::Placed(problem.at(&source.at_offset(start)))
        })
    }

    fn refuse(self, expected: String) -> Mistake {
        let line = self.source.at_offset(self.toml.span().start);
        Mistake::Placed(ConfigError::WrongType { key: self.key.to_string(), expected }.at(&line))
    }
}

macro_rules! expecting {
    ($($method:ident $expected:expr;)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
            self.read($expected, visitor)
        })*
    };
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Mistake;

    expecting! {
        deserialize_any None;
        deserialize_bool Some("true or false");
        deserialize_i64 Some("an integer that INT64 can hold");
        deserialize_u8 Some("an integer from 0 to 255");
        deserialize_string Some("text in quotes");
        deserialize_seq Some("a list in square brackets");
        deserialize_map Some("a table");
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_some(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        let span = self.toml.span();
        match self.toml.get_ref() {
            _ if is_spanned(name) => visitor.visit_map(SpannedDeserializer::new(self, span)),
            // Configs of format 1 may give all the numbers of a `range` as a list.
            DeValue::Array(items) if items.len() != keys.len() => {
                Err(self.refuse("a table".to_owned()))
            }
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        words: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        match self.toml.get_ref().as_str() {
            Some(word) if words.contains(&word) => visitor.visit_enum(word.into_deserializer()),
            _ => {
                Err(self.refuse(Vec::from_iter(words.iter().map(|word| quoted(word))).join(" or ")))
            }
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Mistake> for Value<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
