//! Protobuf's scalar types.

use prost_types::field_descriptor_proto::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Scalar {
    Double,
    Float,
    Int64,
    Uint64,
    Int32,
    Fixed64,
    Fixed32,
    Bool,
    String,
    Bytes,
    Uint32,
    Sfixed32,
    Sfixed64,
    Sint32,
    Sint64,
}

/// In the order of the enum, so that a scalar is its own index.
const SCALARS: [(Scalar, Type, &str); 15] = [
    (Scalar::Double, Type::Double, "double"),
    (Scalar::Float, Type::Float, "float"),
    (Scalar::Int64, Type::Int64, "int64"),
    (Scalar::Uint64, Type::Uint64, "uint64"),
    (Scalar::Int32, Type::Int32, "int32"),
    (Scalar::Fixed64, Type::Fixed64, "fixed64"),
    (Scalar::Fixed32, Type::Fixed32, "fixed32"),
    (Scalar::Bool, Type::Bool, "bool"),
    (Scalar::String, Type::String, "string"),
    (Scalar::Bytes, Type::Bytes, "bytes"),
    (Scalar::Uint32, Type::Uint32, "uint32"),
    (Scalar::Sfixed32, Type::Sfixed32, "sfixed32"),
    (Scalar::Sfixed64, Type::Sfixed64, "sfixed64"),
    (Scalar::Sint32, Type::Sint32, "sint32"),
    (Scalar::Sint64, Type::Sint64, "sint64"),
];

impl Scalar {
    pub(super) fn of(ty: Type) -> Option<Self> {
        SCALARS.iter().find(|(_, known, _)| *known == ty).map(|(scalar, ..)| *scalar)
    }

    pub(super) fn names() -> [&'static str; 15] {
        SCALARS.map(|(.., name)| name)
    }

    pub fn descriptor_type(self) -> Type {
        SCALARS[self as usize].1
    }

    /// The keyword in a `.proto` file.
    pub fn name(self) -> &'static str {
        SCALARS[self as usize].2
    }
}
