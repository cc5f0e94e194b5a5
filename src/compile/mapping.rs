//! What the user asks for beyond the profile.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Profile;
use crate::proto::FieldType;
use crate::schema::{Column, Kind, Mode, Type};
use crate::source::Position;

/// Column types by proto type: a scalar's name, a full name, or `enum`.
pub(crate) type TypeMap = BTreeMap<String, (Type, Position)>;

#[derive(Clone, Default)]
pub(crate) struct Mapping {
    pub profile: Profile,
    /// Strongest first.
    pub types: Vec<Arc<TypeMap>>,
    /// How many more times a message that refers to itself is expanded.
    pub recursion_depth: usize,
    pub columns: Overrides,
    pub extra_columns: Vec<Column>,
}

/// The overrides of one message's fields, by field name.
pub(crate) type Overrides = BTreeMap<String, ColumnOverride>;

/// An empty `default` or `policy_tag` takes away the proto's.
#[derive(Clone, Default)]
pub(crate) struct ColumnOverride {
    pub name: Option<String>,
    pub ty: Option<Type>,
    pub mode: Option<Mode>,
    pub description: Option<String>,
    pub default: Option<String>,
    pub policy_tag: Option<String>,
    pub ignore: Option<bool>,
    pub inner: Overrides,
    pub position: Option<Position>,
}

impl Mapping {
    /// The column type of a field that has no override of its own.
    pub(super) fn column_type(&self, field: FieldType) -> Type {
        let keys: &[&str] = match field {
            FieldType::Enum(_) => &[field.name(), "enum"],
            _ => &[field.name()],
        };
        for types in &self.types {
            if let Some((ty, _)) = keys.iter().find_map(|key| types.get(*key)) {
                return *ty;
            }
        }
        keys.iter().find_map(|key| self.profile.kind_of(key)).unwrap_or(Kind::Record).into()
    }

    /// A message that repeats itself is stored as a Struct is.
    pub(super) fn json_type(&self) -> Type {
        let chosen = self.types.iter().find_map(|types| types.get("google.protobuf.Struct"));
        chosen.map(|(ty, _)| *ty).filter(|ty| ty.kind == Kind::Json).unwrap_or(Kind::String.into())
    }
}
