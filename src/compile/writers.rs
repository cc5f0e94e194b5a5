//! Which column types each of Google's writers fills from each proto type, as its docs list them.

use super::profile::{Profile, Writer};
use crate::proto::{FieldType, Scalar, Wire};
use crate::schema::Kind;

impl Writer {
    /// Why the writer cannot fill a column of this kind from the field, if it cannot.
    pub fn objection(self, wire: Wire, ty: FieldType, column: Kind) -> Option<String> {
        if self == Self::PubSub && wire.oneof.is_some() {
            return Some("it cannot map a oneof".to_owned());
        }
        if self == Self::PubSub && ty.name().starts_with("google.protobuf.") {
            return Some(format!("a topic's schema cannot import {}", ty.name()));
        }
        if self.accepts(ty, column) {
            return None;
        }
        Some(format!("it does not write {} to {}", ty.name(), column.name()))
    }

    fn accepts(self, ty: FieldType, column: Kind) -> bool {
        use Kind::*;
        let scalar = match ty {
            FieldType::Scalar(scalar) => scalar,
            FieldType::Enum(_) => {
                return column == Int64 || (column == String && self == Self::StorageWrite);
            }
            FieldType::Message(_, message) => {
                let is_range = message.fields.iter().map(|field| &*field.name).eq(["start", "end"]);
                let is_converted =
                    Profile::converted_by_storage_write(&message.name) == Some(column);
                let is_decimal_bytes = &*message.name == "google.protobuf.BytesValue"
                    && matches!(column, Numeric | BigNumeric);
                return column == Record
                    || (self == Self::StorageWrite
                        && (is_converted || is_decimal_bytes || (is_range && column == Range)));
            }
        };
        let is_decimal = matches!(column, Numeric | BigNumeric);
        let others: &[Kind] = match (self, scalar) {
            (_, Scalar::Bool) => return column == Bool,
            (_, Scalar::Double | Scalar::Float) => &[Float64],
            (_, Scalar::Bytes) => &[Bytes],
            (Self::StorageWrite, Scalar::String) => {
                &[String, Bytes, Json, Geography, Date, DateTime, Time, Interval]
            }
            (Self::StorageWrite, Scalar::Int32 | Scalar::Sint32 | Scalar::Sfixed32) => {
                &[Int64, Bool, Date, Timestamp]
            }
            (Self::StorageWrite, Scalar::Uint32 | Scalar::Fixed32) => &[Int64, Bool, Timestamp],
            (Self::StorageWrite, Scalar::Uint64 | Scalar::Fixed64) => &[Bool],
            (Self::StorageWrite, _) => &[Int64, Bool, Date, Timestamp, DateTime, Time],
            (Self::PubSub, Scalar::String) => &[String, Json, Timestamp, DateTime, Date, Time],
            (Self::PubSub, Scalar::Sint32) => &[Int64],
            (Self::PubSub, Scalar::Int32 | Scalar::Sfixed32 | Scalar::Uint32 | Scalar::Fixed32) => {
                &[Int64, Date]
            }
            (Self::PubSub, Scalar::Uint64 | Scalar::Fixed64) => &[],
            (Self::PubSub, _) => &[Int64, Date, DateTime, Timestamp],
        };
        is_decimal || others.contains(&column)
    }
}
