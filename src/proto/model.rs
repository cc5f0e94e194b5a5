//! Messages and enums, reduced to what a column depends on.

use std::sync::Arc;

use super::options::{FieldOptions, MessageOptions};
use crate::source::Position;

/// The scalar types, at the number that `FieldDescriptorProto.Type` gives each.
pub(crate) const SCALARS: [(i32, &str); 15] = [
    (1, "double"),
    (2, "float"),
    (3, "int64"),
    (4, "uint64"),
    (5, "int32"),
    (6, "fixed64"),
    (7, "fixed32"),
    (8, "bool"),
    (9, "string"),
    (12, "bytes"),
    (13, "uint32"),
    (15, "sfixed32"),
    (16, "sfixed64"),
    (17, "sint32"),
    (18, "sint64"),
];

#[derive(Clone, Default)]
pub(crate) struct Comments {
    pub leading: Box<str>,
    pub trailing: Box<str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Label {
    Optional,
    Required,
    Repeated,
}

pub(super) enum TypeName {
    Scalar(&'static str),
    /// A message or an enum, as the file spells it.
    Named(String),
}

pub(crate) struct Field {
    pub name: Arc<str>,
    pub number: i32,
    pub json_name: Option<String>,
    pub label: Label,
    /// In a oneof that the file declares; proto3's `optional` is not one.
    pub in_oneof: bool,
    pub comments: Comments,
    pub position: Option<Position>,
    pub options: Option<Box<FieldOptions>>,
    pub(super) type_name: TypeName,
}

impl Field {
    /// The name of its message or enum, as the file spells it.
    pub fn type_spelling(&self) -> Option<&str> {
        match &self.type_name {
            TypeName::Named(spelling) => Some(spelling),
            TypeName::Scalar(_) => None,
        }
    }
}

pub(crate) struct Message {
    pub name: Arc<str>,
    pub fields: Vec<Field>,
    pub reserved_names: Arc<[String]>,
    pub uses_editions: bool,
    pub comments: Comments,
    pub position: Option<Position>,
    pub options: MessageOptions,
}

pub(crate) struct Enum {
    pub name: Arc<str>,
    /// The names of its values in order, joined by commas.
    pub values: String,
}

#[derive(Clone)]
pub(super) enum Definition {
    Message(Arc<Message>),
    Enum(Arc<Enum>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TypeId(pub(super) usize);

pub(super) struct Node {
    pub definition: Definition,
    /// The types that a message names, by spelling.
    pub references: foldhash::HashMap<String, TypeId>,
}

#[derive(Clone, Copy)]
pub(crate) enum FieldType<'a> {
    Scalar(&'static str),
    Enum(&'a Enum),
    Message(TypeId, &'a Message),
}

impl<'a> FieldType<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Scalar(name) => name,
            Self::Enum(definition) => &definition.name,
            Self::Message(_, definition) => &definition.name,
        }
    }
}

/// Some messages, and every type that they reach.
pub(crate) struct Linked {
    pub(super) nodes: Vec<Node>,
    /// The messages that were asked for, in that order.
    pub roots: Vec<TypeId>,
}

impl Linked {
    pub fn get(&self, id: TypeId) -> FieldType<'_> {
        match &self.nodes[id.0].definition {
            Definition::Message(message) => FieldType::Message(id, message),
            Definition::Enum(definition) => FieldType::Enum(definition),
        }
    }

    /// The type that `spelling` means inside `message`, where a field or an extra field has it.
    pub fn named(&self, message: TypeId, spelling: &str) -> FieldType<'_> {
        self.get(self.nodes[message.0].references[spelling])
    }

    pub fn type_of(&self, message: TypeId, field: &Field) -> FieldType<'_> {
        match &field.type_name {
            TypeName::Scalar(name) => FieldType::Scalar(name),
            TypeName::Named(spelling) => self.named(message, spelling),
        }
    }

    pub fn type_names(&self) -> impl Iterator<Item = &str> {
        (0..self.nodes.len()).map(|index| self.get(TypeId(index)).name())
    }
}
