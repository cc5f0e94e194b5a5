//! Profiles. These tables are frozen: a change here would retype users' columns.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, problem_kind};
use crate::proto::Field;
use crate::schema::Kind;
use crate::text::{serde_as_text, suggest};

/// A named set of choices for mapping proto types to columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// `luci`: the columns of LUCI's Go tool.
    #[default]
    Luci,
    /// `protoc-gen-bq-schema`: the columns of that protoc plugin.
    ProtocGenBqSchema,
    /// `storage-write`: the types that the Storage Write API accepts for each field.
    StorageWrite,
    /// `pubsub`: the types that a Pub/Sub subscription accepts for each field.
    PubSub,
}

/// One of Google's writers, which take plain messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Writer {
    StorageWrite,
    PubSub,
}

impl Writer {
    pub fn name(self) -> &'static str {
        match self {
            Self::StorageWrite => "the Storage Write API",
            Self::PubSub => "a Pub/Sub subscription",
        }
    }

    /// What must be added to any advice to rename a column, or to ignore a field.
    pub fn caveat(self) -> String {
        format!(
            "{} matches fields to columns by name, so with `name` or `ignore` your writers must convert each row",
            self.name()
        )
    }
}

type Types = &'static [(&'static str, Kind)];

const SCALARS: Types = &[
    ("string", Kind::String),
    ("bool", Kind::Bool),
    ("int64", Kind::Int64),
    ("int32", Kind::Int64),
    ("enum", Kind::String),
    ("double", Kind::Float64),
    ("float", Kind::Float64),
    ("bytes", Kind::Bytes),
    ("uint32", Kind::Int64),
    ("uint64", Kind::Int64),
    ("sint32", Kind::Int64),
    ("sint64", Kind::Int64),
    ("fixed32", Kind::Int64),
    ("fixed64", Kind::Int64),
    ("sfixed32", Kind::Int64),
    ("sfixed64", Kind::Int64),
];
const JSON_TEXT: Types = &[
    ("google.protobuf.Struct", Kind::String),
    ("google.protobuf.Value", Kind::String),
    ("google.protobuf.ListValue", Kind::String),
];
const WRAPPERS: Types = &[
    ("google.protobuf.DoubleValue", Kind::Float64),
    ("google.protobuf.FloatValue", Kind::Float64),
    ("google.protobuf.Int32Value", Kind::Int64),
    ("google.protobuf.Int64Value", Kind::Int64),
    ("google.protobuf.UInt32Value", Kind::Int64),
    ("google.protobuf.BoolValue", Kind::Bool),
    ("google.protobuf.StringValue", Kind::String),
    ("google.protobuf.BytesValue", Kind::Bytes),
];
const TIMESTAMP: Types = &[("google.protobuf.Timestamp", Kind::Timestamp)];
const DURATION_IN_SECONDS: Types = &[("google.protobuf.Duration", Kind::Float64)];
const DURATION_AS_INTERVAL: Types = &[("google.protobuf.Duration", Kind::Interval)];
const ENUM_NUMBERS: Types = &[("enum", Kind::Int64)];
const UNSIGNED_AS_NUMERIC: Types = &[("uint64", Kind::Numeric), ("fixed64", Kind::Numeric)];
const PLUGIN_UNSIGNED: Types =
    &[("uint64", Kind::Numeric), ("google.protobuf.UInt64Value", Kind::Int64)];

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("unknown profile `{0}`")]
#[diagnostic(help("{}", suggest(&self.0, Profile::NAMES.map(|(name, _)| name))))]
struct UnknownProfile(String);
problem_kind!(UnknownProfile, Config);

impl Profile {
    pub(crate) const NAMES: [(&str, Self); 4] = [
        ("luci", Self::Luci),
        ("protoc-gen-bq-schema", Self::ProtocGenBqSchema),
        ("storage-write", Self::StorageWrite),
        ("pubsub", Self::PubSub),
    ];

    /// Strongest first.
    fn types(self) -> &'static [Types] {
        match self {
            Self::Luci => &[SCALARS, TIMESTAMP, DURATION_IN_SECONDS, JSON_TEXT],
            Self::ProtocGenBqSchema => {
                &[ENUM_NUMBERS, PLUGIN_UNSIGNED, SCALARS, TIMESTAMP, DURATION_AS_INTERVAL, WRAPPERS]
            }
            Self::StorageWrite => &[
                UNSIGNED_AS_NUMERIC,
                SCALARS,
                TIMESTAMP,
                DURATION_AS_INTERVAL,
                WRAPPERS,
                JSON_TEXT,
            ],
            Self::PubSub => &[ENUM_NUMBERS, UNSIGNED_AS_NUMERIC, SCALARS, JSON_TEXT],
        }
    }

    pub(super) fn kind_of(self, proto_type: &str) -> Option<Kind> {
        look_up(self.types(), proto_type)
    }

    /// The column that the Storage Write API fills from a well-known message.
    pub(super) fn converted_by_storage_write(message: &str) -> Option<Kind> {
        look_up(&[TIMESTAMP, DURATION_AS_INTERVAL, WRAPPERS], message)
    }

    /// Every proto type that some profile maps.
    pub(crate) fn mapped_types() -> impl Iterator<Item = &'static str> {
        let types = Self::NAMES.iter().flat_map(|(_, profile)| profile.types()).copied().flatten();
        types.map(|(name, _)| *name)
    }

    /// The plugin leaves out a field that re-enters its message, adds trailing comments to
    /// descriptions, and gives the table no description.
    pub(crate) fn follows_plugin(self) -> bool {
        self == Self::ProtocGenBqSchema
    }

    /// The name of the profile's writer, if that pairs fields with columns by their names.
    pub(crate) fn writer_by_name(self) -> Option<&'static str> {
        self.writer().map(Writer::name)
    }

    /// The column that the field's own option points the profile's writer at.
    pub(super) fn column_name_option(self, field: &Field) -> Option<&String> {
        field.options.as_ref()?.storage_write_name.as_ref().filter(|_| self == Self::StorageWrite)
    }

    /// Whether a top-level field of this name tells the writer what to do with the row, and is not stored.
    pub(crate) fn is_pseudo_column(self, name: &str) -> bool {
        self == Self::StorageWrite
            && ["_CHANGE_TYPE", "_CHANGE_SEQUENCE_NUMBER"]
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name))
    }

    pub(super) fn writer(self) -> Option<Writer> {
        match self {
            Self::StorageWrite => Some(Writer::StorageWrite),
            Self::PubSub => Some(Writer::PubSub),
            Self::Luci | Self::ProtocGenBqSchema => None,
        }
    }
}

fn look_up(tables: &[Types], proto_type: &str) -> Option<Kind> {
    tables.iter().copied().flatten().find(|(name, _)| *name == proto_type).map(|(_, kind)| *kind)
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        known.map(|(_, profile)| *profile).ok_or_else(|| UnknownProfile(name.to_owned()).into())
    }
}
serde_as_text!(Profile);

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = Self::NAMES.iter().find(|(_, profile)| profile == self);
        f.write_str(known.map_or("", |(name, _)| name))
    }
}
