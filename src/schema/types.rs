//! Column types and modes, with every spelling that BigQuery takes.

use std::str::FromStr;

use super::SchemaError;
use crate::error::Error;
use crate::text::{serde_as_text, suggest};

/// Whether a column holds at most one value, exactly one, or a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{}", self.name())]
pub enum Mode {
    /// At most one value.
    Nullable,
    /// Exactly one value.
    Required,
    /// A list of values.
    Repeated,
}

impl Mode {
    pub(crate) fn parse(text: &str) -> Result<Self, SchemaError> {
        [Self::Nullable, Self::Required, Self::Repeated]
            .into_iter()
            .find(|mode| mode.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| SchemaError::UnknownMode(text.to_owned()))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Nullable => "NULLABLE",
            Self::Required => "REQUIRED",
            Self::Repeated => "REPEATED",
        }
    }
}

/// A column's type without its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are BigQuery's types of the same names")]
#[display("{}", self.name())]
pub enum Kind {
    String,
    Bytes,
    Int64,
    Float64,
    Numeric,
    BigNumeric,
    Bool,
    Timestamp,
    Date,
    Time,
    DateTime,
    Interval,
    Geography,
    Json,
    Range,
    Record,
    Foreign,
    /// A type of a live column that is newer than this program.
    Unknown,
}

/// The first spelling of a kind is the one that we write.
const SPELLINGS: &[(&str, Kind)] = &[
    ("STRING", Kind::String),
    ("INT64", Kind::Int64),
    ("RECORD", Kind::Record),
    ("BOOL", Kind::Bool),
    ("TIMESTAMP", Kind::Timestamp),
    ("FLOAT64", Kind::Float64),
    ("BYTES", Kind::Bytes),
    ("NUMERIC", Kind::Numeric),
    ("BIGNUMERIC", Kind::BigNumeric),
    ("DATE", Kind::Date),
    ("TIME", Kind::Time),
    ("DATETIME", Kind::DateTime),
    ("INTERVAL", Kind::Interval),
    ("GEOGRAPHY", Kind::Geography),
    ("JSON", Kind::Json),
    ("RANGE", Kind::Range),
    ("FOREIGN", Kind::Foreign),
    ("INTEGER", Kind::Int64),
    ("INT", Kind::Int64),
    ("SMALLINT", Kind::Int64),
    ("BIGINT", Kind::Int64),
    ("TINYINT", Kind::Int64),
    ("BYTEINT", Kind::Int64),
    ("FLOAT", Kind::Float64),
    ("BOOLEAN", Kind::Bool),
    ("STRUCT", Kind::Record),
    ("DECIMAL", Kind::Numeric),
    ("BIGDECIMAL", Kind::BigNumeric),
];

impl Kind {
    pub(crate) fn parse(text: &str) -> Result<Self, SchemaError> {
        let known = SPELLINGS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        known.map(|(_, kind)| *kind).ok_or_else(|| {
            let names =
                SPELLINGS.iter().map(|(name, _)| *name).take_while(|name| *name != "FOREIGN");
            SchemaError::UnknownType { name: text.to_owned(), help: suggest(text, names) }
        })
    }

    pub(crate) fn name(self) -> &'static str {
        SPELLINGS.iter().find(|(_, kind)| *kind == self).map_or("UNKNOWN", |(name, _)| name)
    }
}

/// What follows the name of a column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[non_exhaustive]
pub enum Parameters {
    /// Nothing, as in `INT64`.
    #[display("")]
    None,
    /// As in `STRING(64)` or `BYTES(16)`.
    #[display("({_0})")]
    MaxLength(u64),
    /// As in `NUMERIC(10,2)`.
    #[display("({precision},{scale})")]
    Decimal {
        /// The number of digits.
        precision: u64,
        /// The number of them that follow the point.
        scale: u64,
    },
    /// As in `TIMESTAMP(12)`: the digits of a second. Without it there are six.
    #[display("({_0})")]
    SecondDigits(u64),
    /// As in `RANGE<DATE>`.
    #[display("<{_0}>")]
    Element(Kind),
}

/// A column's type with its parameters. It prints as `INT64`, `NUMERIC(10,2)` or `RANGE<DATE>`.
///
/// ```
/// use bqschemaupdater::{Type, TypeKind, TypeParameters};
///
/// let price: Type = "decimal(10, 2)".parse()?;
/// assert!(matches!(
///     price,
///     Type { kind: TypeKind::Numeric, parameters: TypeParameters::Decimal { scale: 2, .. }, .. }
/// ));
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[non_exhaustive]
#[display("{kind}{parameters}")]
pub struct Type {
    /// Which of BigQuery's types it is.
    pub kind: Kind,
    /// Its length, its precision and scale, or its element.
    pub parameters: Parameters,
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Self {
        Self { kind, parameters: Parameters::None }
    }
}

impl Type {
    /// Reads a type as GoogleSQL spells it, and checks its parameters.
    pub(crate) fn parse(text: &str) -> Result<Self, SchemaError> {
        let ty = Self::parse_unchecked(text)?;
        if ty.is_valid() { Ok(ty) } else { Err(SchemaError::BadParameters(text.to_owned())) }
    }

    /// Reads back whatever a type prints as.
    pub(crate) fn parse_unchecked(text: &str) -> Result<Self, SchemaError> {
        let (name, rest) = text.split_at(text.find(['(', '<']).unwrap_or(text.len()));
        let kind = Kind::parse(name)?;
        let parameters = parse_parameters(kind, rest.trim())
            .ok_or_else(|| SchemaError::BadParameters(text.to_owned()))?;
        Ok(Self { kind, parameters })
    }

    /// Refuses a type that a server has given, and that no config could state.
    pub(crate) fn check(self) -> Result<(), SchemaError> {
        if self.kind != Kind::Unknown && self.is_valid() {
            Ok(())
        } else {
            Err(SchemaError::BadParameters(self.to_string()))
        }
    }

    /// The digits that an exact number may have before its point, and after it.
    pub(crate) fn digits(self) -> Option<(u64, u64)> {
        match (self.kind, self.parameters) {
            (_, Parameters::Decimal { precision, scale }) => {
                Some((precision.saturating_sub(scale), scale))
            }
            (Kind::Int64, _) => Some((19, 0)),
            (Kind::Numeric, _) => Some((29, 9)),
            (Kind::BigNumeric, _) => Some((39, 38)),
            _ => None,
        }
    }

    /// Whether `ALTER COLUMN SET DATA TYPE` can turn it into `wider`.
    pub(crate) fn widens_to(self, wider: Self) -> bool {
        use Kind::{BigNumeric, Bytes, Float64, Int64, Numeric, String};
        match (self.kind, wider.kind) {
            (Int64 | Numeric, Float64) => true,
            (Int64 | Numeric, Numeric | BigNumeric) | (BigNumeric, BigNumeric) => self
                .digits()
                .zip(wider.digits())
                .is_some_and(|(old, new)| new.0 >= old.0 && new.1 >= old.1),
            (String, String) | (Bytes, Bytes) => match (self.parameters, wider.parameters) {
                (Parameters::MaxLength(old), Parameters::MaxLength(new)) => new >= old,
                (_, new) => new == Parameters::None,
            },
            _ => false,
        }
    }

    /// Whether a column of this type can stay as it is when `declared` is asked for. To leave out
    /// the parameters, or to spell out the usual ones, changes nothing.
    pub(crate) fn takes(self, declared: Self) -> bool {
        let is_spelt_out = (self.parameters, declared.parameters)
            == (Parameters::None, Parameters::SecondDigits(6));
        self == declared
            || (self.kind == declared.kind
                && (declared.parameters == Parameters::None || is_spelt_out))
    }

    fn is_valid(&self) -> bool {
        let fits = |precision: u64, scale, max_scale, max_whole| {
            scale <= max_scale && (1..=max_whole).contains(&precision.saturating_sub(scale))
        };
        match (self.kind, self.parameters) {
            (kind, Parameters::None) => !matches!(kind, Kind::Range | Kind::Foreign),
            (Kind::String | Kind::Bytes, Parameters::MaxLength(length)) => length > 0,
            (Kind::Timestamp, Parameters::SecondDigits(digits)) => matches!(digits, 6 | 12),
            (Kind::Numeric, Parameters::Decimal { precision, scale }) => {
                fits(precision, scale, 9, 29)
            }
            (Kind::BigNumeric, Parameters::Decimal { precision, scale }) => {
                fits(precision, scale, 38, 38)
            }
            (Kind::Range, Parameters::Element(element)) => {
                matches!(element, Kind::Date | Kind::DateTime | Kind::Timestamp)
            }
            _ => false,
        }
    }
}

fn parse_parameters(kind: Kind, text: &str) -> Option<Parameters> {
    if text.is_empty() {
        return Some(Parameters::None);
    }
    if let Some(element) = text.strip_prefix('<') {
        return Kind::parse(element.strip_suffix('>')?).ok().map(Parameters::Element);
    }
    let list = text.strip_prefix('(')?.strip_suffix(')')?;
    let numbers: Vec<u64> =
        list.split(',').map(|n| n.trim().parse().ok()).collect::<Option<_>>()?;
    match (kind, &numbers[..]) {
        (Kind::String | Kind::Bytes, &[length]) => Some(Parameters::MaxLength(length)),
        (Kind::Timestamp, &[digits]) => Some(Parameters::SecondDigits(digits)),
        (_, &[precision]) => Some(Parameters::Decimal { precision, scale: 0 }),
        (_, &[precision, scale]) => Some(Parameters::Decimal { precision, scale }),
        _ => None,
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self::parse(text)?)
    }
}
serde_as_text!(Mode);

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self::parse(text)?)
    }
}
serde_as_text!(Type);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_read_as_one_type() {
        for (text, canonical) in [
            ("integer", "INT64"),
            (" Boolean ", "BOOL"),
            ("decimal( 10 , 2 )", "NUMERIC(10,2)"),
            ("NUMERIC(10)", "NUMERIC(10,0)"),
            ("BIGDECIMAL(76,38)", "BIGNUMERIC(76,38)"),
            ("string(5)", "STRING(5)"),
            ("range<date>", "RANGE<DATE>"),
        ] {
            assert_eq!(Type::parse(text).unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn parameters_outside_the_documented_ranges_are_refused() {
        for text in ["NUMERIC(40,2)", "NUMERIC(12,10)", "NUMERIC(2,2)", "INT64(3)", "STRING(0)"] {
            assert!(matches!(Type::parse(text), Err(SchemaError::BadParameters(_))), "{text}");
        }
        for text in ["RANGE", "RANGE<INT64>", "STRING(1", "STRING(1,2)", "STRING(1); DROP"] {
            assert!(matches!(Type::parse(text), Err(SchemaError::BadParameters(_))), "{text}");
        }
    }
}
