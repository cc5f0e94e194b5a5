//! What fills a column: a field, and the conversion from the field's type to the column's.

use std::mem::discriminant;
use std::sync::Arc;

use super::Kind;
use crate::enum_value::EnumValue;

/// The field that fills a column, and how its values are converted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnSource {
    pub(crate) message: Arc<str>,
    pub(crate) field: Arc<str>,
    pub(crate) number: i32,
    pub(crate) conversion: Conversion,
    /// It is not known for a column that was read from a lock of version 1.
    pub(crate) kind: Option<FieldKind>,
    /// It holds no message, and is NULL when it is unset. So a zero value in its column was set on purpose.
    pub(crate) has_presence: bool,
}

impl ColumnSource {
    /// The full name of the message that declares the field.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The field's name.
    pub fn field(&self) -> &str {
        &self.field
    }

    /// The field's number.
    pub fn number(&self) -> i32 {
        self.number
    }

    /// How the field's values become the column's.
    pub fn conversion(&self) -> &Conversion {
        &self.conversion
    }
}

/// What a field holds, or each item of a list or a map. A wrapper that is stored as its scalar
/// counts as that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FieldKind {
    /// A `bool`.
    Bool,
    /// An integer of any width.
    Integer,
    /// A `float` or a `double`.
    Float,
    /// A `string`.
    Text,
    /// `bytes`.
    Bytes,
    /// The enum of this full name.
    Enum(Arc<str>),
    /// The message of this full name.
    Message(Arc<str>),
}

impl FieldKind {
    /// The name of its enum or message, unless that is one of protobuf's own, which never change.
    pub(crate) fn own_type(&self) -> Option<&Arc<str>> {
        match self {
            Self::Message(name) if name.starts_with("google.protobuf.") => None,
            Self::Enum(name) | Self::Message(name) => Some(name),
            _ => None,
        }
    }

    /// Whether the two are the same, or may be one enum or message under two names.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let are_own_types = self.own_type().is_some() && other.own_type().is_some();
        self == other || (are_own_types && discriminant(self) == discriminant(other))
    }

    /// The scalar that a column of this kind holds if no override says otherwise.
    pub(crate) fn usual_for(column: Kind) -> Option<&'static Self> {
        Some(match column {
            Kind::Bool => &Self::Bool,
            Kind::Int64 => &Self::Integer,
            Kind::Float64 => &Self::Float,
            Kind::String => &Self::Text,
            Kind::Bytes => &Self::Bytes,
            _ => return None,
        })
    }
}

/// How a field's value becomes a column's. A wrapper such as `Int32Value` counts as its scalar.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conversion {
    /// A number, a boolean, text or bytes, with the same value in the column's type.
    Value,
    /// A string that holds JSON.
    JsonText,
    /// Bytes as base64 text.
    Base64,
    /// An integer as a TIMESTAMP, in seconds since 1970.
    Seconds,
    /// The same in milliseconds.
    Milliseconds,
    /// The same in microseconds, which is also taken where no `unit` is stated.
    Microseconds,
    /// The same in nanoseconds.
    Nanoseconds,
    /// An integer as a DATE, in days since 1970.
    Days,
    /// An enum with these values, by name.
    EnumName(Arc<[EnumValue]>),
    /// An enum with these values, by number.
    EnumNumber(Arc<[EnumValue]>),
    /// A `google.protobuf.Timestamp` as a time in UTC.
    Timestamp,
    /// A `google.protobuf.Duration` as a number of seconds.
    DurationSeconds,
    /// A `google.protobuf.Duration` as an INTERVAL.
    DurationInterval,
    /// A `google.protobuf.Duration` as text such as `1.5s`.
    DurationText,
    /// A `google.type.Date` as a DATE.
    Date,
    /// A `google.type.TimeOfDay` as a TIME.
    TimeOfDay,
    /// A `google.type.DateTime` as a DATETIME, or as a TIMESTAMP by its offset from UTC.
    DateTime,
    /// A message of `start` and `end` as a RANGE, whose bounds are converted so.
    Range(Box<Conversion>),
    /// A `google.type.LatLng` as a GEOGRAPHY point.
    LatLng,
    /// A `google.type.Decimal` as a number.
    Decimal,
    /// A message as a RECORD of its fields.
    Record,
    /// A map as a list of RECORDs, each with a `key` and a `value`.
    MapEntries,
    /// A `Struct`, `Value` or `ListValue` as the JSON that it stands for.
    StructJson,
    /// A whole message in protobuf's JSON form.
    MessageJson,
    /// The same, for a message that refers back to one around it.
    RecursionJson,
    /// A whole message in protobuf's binary form.
    MessageBytes,
    /// A whole list as a JSON array, whose items are converted so.
    ListJson(Box<Conversion>),
    /// A whole map as a JSON object, whose values are converted so.
    MapJson(Box<Conversion>),
    /// No conversion is known between the two types, so writers must supply their own.
    Unknown,
}

/// What an integer counts, where it is stored as a TIMESTAMP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum EpochUnit {
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "ms")]
    Milliseconds,
    #[serde(rename = "us")]
    Microseconds,
    #[serde(rename = "ns")]
    Nanoseconds,
}

impl Conversion {
    /// The same conversion for integers that count `unit`, if it is one from an integer to a TIMESTAMP.
    pub(crate) fn in_unit(&self, unit: EpochUnit) -> Option<Self> {
        match (self, unit) {
            (Self::Range(bound), _) => Some(Self::Range(Box::new(bound.in_unit(unit)?))),
            (Self::Microseconds, EpochUnit::Seconds) => Some(Self::Seconds),
            (Self::Microseconds, EpochUnit::Milliseconds) => Some(Self::Milliseconds),
            (Self::Microseconds, EpochUnit::Microseconds) => Some(Self::Microseconds),
            (Self::Microseconds, EpochUnit::Nanoseconds) => Some(Self::Nanoseconds),
            _ => None,
        }
    }

    /// The values of the enum that it converts, if it converts one.
    pub(crate) fn enum_values(&self) -> Option<&Arc<[EnumValue]>> {
        match self {
            Self::EnumName(values) | Self::EnumNumber(values) => Some(values),
            Self::ListJson(item) | Self::MapJson(item) => item.enum_values(),
            _ => None,
        }
    }

    pub(crate) fn enum_values_mut(&mut self) -> Option<&mut Arc<[EnumValue]>> {
        match self {
            Self::EnumName(values) | Self::EnumNumber(values) => Some(values),
            Self::ListJson(item) | Self::MapJson(item) => item.enum_values_mut(),
            _ => None,
        }
    }
}

/// A field's type, as far as it decides the conversion.
#[derive(Clone, Debug)]
pub(crate) enum ValueType {
    Bool,
    Integer,
    Float,
    Text,
    Bytes,
    Enum(Arc<[EnumValue]>),
    Timestamp,
    Duration,
    Struct,
    Date,
    TimeOfDay,
    DateTime,
    LatLng,
    Decimal,
    MapEntry,
    Message,
}

impl ValueType {
    /// The conversion of one such value for a column of this kind.
    pub fn conversion_to(&self, column: Kind) -> Conversion {
        use Kind as K;
        let is_number = matches!(column, K::Int64 | K::Float64 | K::Numeric | K::BigNumeric);
        let is_textual = matches!(column, K::String | K::Json);
        match (self, column) {
            (Self::MapEntry, K::Record) => Conversion::MapEntries,
            (_, K::Record) => Conversion::Record,
            (_, K::Range | K::Foreign | K::Unknown) => Conversion::Unknown,
            (Self::Text, K::Json) => Conversion::JsonText,
            (Self::Text, _) | (Self::Bytes, K::Bytes) => Conversion::Value,
            (Self::Bytes, _) if is_textual => Conversion::Base64,
            (Self::Integer, K::Timestamp) => Conversion::Microseconds,
            (Self::Integer, K::Date) => Conversion::Days,
            (Self::Bool | Self::Integer, K::Bool) => Conversion::Value,
            (Self::Bool | Self::Integer | Self::Float, _) if is_number || is_textual => {
                Conversion::Value
            }
            (Self::Enum(values), _) if is_textual => Conversion::EnumName(values.clone()),
            (Self::Enum(values), _) if is_number => Conversion::EnumNumber(values.clone()),
            (Self::Bool | Self::Integer | Self::Float | Self::Bytes | Self::Enum(_), _) => {
                Conversion::Unknown
            }

            (Self::Timestamp, K::Timestamp | K::DateTime | K::Date | K::String | K::Json) => {
                Conversion::Timestamp
            }
            (Self::Duration, K::Float64 | K::Numeric | K::BigNumeric) => {
                Conversion::DurationSeconds
            }
            (Self::Duration, K::Interval) => Conversion::DurationInterval,
            (Self::Duration, _) if is_textual => Conversion::DurationText,
            (Self::Date, K::Date) => Conversion::Date,
            (Self::TimeOfDay, K::Time) => Conversion::TimeOfDay,
            (Self::DateTime, K::DateTime | K::Timestamp) => Conversion::DateTime,
            (Self::LatLng, K::Geography) => Conversion::LatLng,
            (Self::Decimal, _) if is_number => Conversion::Decimal,
            (Self::Struct, _) if is_textual => Conversion::StructJson,
            _ if is_textual => Conversion::MessageJson,
            (_, K::Bytes) => Conversion::MessageBytes,
            _ => Conversion::Unknown,
        }
    }
}
