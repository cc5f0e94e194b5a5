//! Works out the conversion from a field to its column.

use crate::proto::{Field, FieldType, Label, Linked, Message, Scalar};
use crate::schema::{
    Column, Conversion, FieldKind, Kind, Mode, Parameters, TypeKey, ValueType, is_well_known,
};

pub(super) fn conversion(
    linked: &Linked,
    field: &Field,
    ty: FieldType,
    column: &Column,
) -> Conversion {
    if field.label != Label::Repeated || column.mode == Mode::Repeated {
        return match column.ty.parameters {
            Parameters::Element(element) => {
                to_range(linked, ty, element).unwrap_or(Conversion::Unknown)
            }
            _ => value_type(ty).conversion_to(column.ty.kind),
        };
    }
    match map_value(linked, ty) {
        Some(value) => Conversion::MapJson(Box::new(inside_json(value))),
        None => Conversion::ListJson(Box::new(inside_json(ty))),
    }
}

/// The two fields of a message that is nothing but a start and an end.
pub(crate) fn range_bounds(message: &Message) -> Option<[&Field; 2]> {
    let is_interval = &*message.name == "google.type.Interval";
    let names = if is_interval { ["start_time", "end_time"] } else { ["start", "end"] };
    let [start, end] = names.map(|name| {
        message.fields.iter().find(|field| &*field.name == name && field.label != Label::Repeated)
    });
    (message.fields.len() == 2).then_some([start?, end?])
}

fn to_range(linked: &Linked, ty: FieldType, element: Kind) -> Option<Conversion> {
    let FieldType::Message(id, message) = ty else { return None };
    let [start, end] = range_bounds(message)?
        .map(|bound| value_type(linked.type_of(id, bound)).conversion_to(element));
    (start == end && start != Conversion::Unknown).then(|| Conversion::Range(Box::new(start)))
}

fn map_value<'a>(linked: &'a Linked, ty: FieldType<'a>) -> Option<FieldType<'a>> {
    match ty {
        FieldType::Message(id, entry) if entry.is_map_entry => {
            Some(linked.type_of(id, entry.fields.last()?))
        }
        _ => None,
    }
}

/// The kind of a field whose values this conversion stores.
pub(super) fn stored_kind(linked: &Linked, ty: FieldType, conversion: &Conversion) -> FieldKind {
    match (ty, conversion) {
        (FieldType::Message(_, message), Conversion::Record) => {
            FieldKind::Message(message.name.clone())
        }
        (_, Conversion::MapJson(_)) => field_kind(map_value(linked, ty).unwrap_or(ty)),
        _ => field_kind(ty),
    }
}

pub(crate) fn field_kind(ty: FieldType) -> FieldKind {
    match (ty, value_type(ty)) {
        (FieldType::Enum(definition), _) => FieldKind::Enum(definition.name.clone()),
        (_, ValueType::Bool) => FieldKind::Bool,
        (_, ValueType::Float) => FieldKind::Float,
        (_, ValueType::Text) => FieldKind::Text,
        (_, ValueType::Bytes) => FieldKind::Bytes,
        (FieldType::Scalar(_), _) | (_, ValueType::Integer) => FieldKind::Integer,
        (FieldType::Message(_, message), _) => FieldKind::Message(message.name.clone()),
    }
}

/// Protobuf's JSON form writes each value as it would be written to a STRING.
fn inside_json(ty: FieldType) -> Conversion {
    value_type(ty).conversion_to(Kind::String)
}

pub(crate) fn value_type(ty: FieldType) -> ValueType {
    let message = match ty {
        FieldType::Scalar(Scalar::Bool) => return ValueType::Bool,
        FieldType::Scalar(Scalar::Double | Scalar::Float) => return ValueType::Float,
        FieldType::Scalar(Scalar::String) => return ValueType::Text,
        FieldType::Scalar(Scalar::Bytes) => return ValueType::Bytes,
        FieldType::Scalar(_) => return ValueType::Integer,
        FieldType::Enum(definition) => return ValueType::Enum(definition.values.clone()),
        FieldType::Message(_, message) if message.is_map_entry => return ValueType::MapEntry,
        FieldType::Message(_, message) => message,
    };
    match message.name.rsplit_once('.') {
        Some(("google.protobuf", name)) => match name {
            "Timestamp" => ValueType::Timestamp,
            "Duration" => ValueType::Duration,
            "Struct" | "Value" | "ListValue" => ValueType::Struct,
            "BoolValue" => ValueType::Bool,
            "Int32Value" | "Int64Value" | "UInt32Value" | "UInt64Value" => ValueType::Integer,
            "FloatValue" | "DoubleValue" => ValueType::Float,
            "StringValue" => ValueType::Text,
            "BytesValue" => ValueType::Bytes,
            _ => ValueType::Message,
        },
        Some(("google.type", "Date")) => ValueType::Date,
        Some(("google.type", "TimeOfDay")) => ValueType::TimeOfDay,
        Some(("google.type", "DateTime")) => ValueType::DateTime,
        Some(("google.type", "LatLng")) => ValueType::LatLng,
        Some(("google.type", "Decimal")) => ValueType::Decimal,
        _ => ValueType::Message,
    }
}

pub(crate) fn general_type(ty: FieldType) -> Option<TypeKey> {
    match ty {
        FieldType::Enum(_) => Some(TypeKey::Enum),
        FieldType::Scalar(Scalar::Uint64) => Some(TypeKey::Uint64),
        FieldType::Scalar(Scalar::Fixed64) => Some(TypeKey::Fixed64),
        FieldType::Message(_, message) if is_well_known(&message.name) => {
            Some(TypeKey::Message(message.name.clone()))
        }
        _ => None,
    }
}
