//! Messages and enums, reduced to what a column and its values depend on.

use std::ops::Range;
use std::sync::Arc;

use prost_types::UninterpretedOption;

use super::options::{DeclaredField, FieldOptions, MessageOptions};
use super::scalar::Scalar;
use crate::enum_value::EnumValue;
use crate::source::Position;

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

/// Whether a field that is not set can be told from one that is set to zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Explicit,
    Implicit,
}

/// How a message inside another is marked off on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    LengthPrefixed,
    /// Between a start tag and an end tag, as a proto2 group is.
    Delimited,
}

/// How a field's values are read from the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wire {
    pub presence: Presence,
    pub encoding: Encoding,
    /// The index of its oneof in the message. proto3's `optional` makes none.
    pub oneof: Option<i32>,
}

#[derive(Clone)]
pub(super) enum TypeName {
    Scalar(Scalar),
    /// A message or an enum, as the file spells it.
    Named(String),
}

#[derive(Clone)]
pub(crate) struct Field {
    pub name: Arc<str>,
    pub number: i32,
    pub json_name: Option<String>,
    pub label: Label,
    /// What the file says, before the field's type is known. [`Linked::wire_of`] completes it.
    pub(super) wire: Wire,
    /// It is marked `debug_redact`.
    pub is_redacted: bool,
    pub is_deprecated: bool,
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

#[derive(Clone)]
pub(crate) struct Message {
    pub name: Arc<str>,
    pub fields: Vec<Field>,
    pub reserved_names: Arc<[String]>,
    /// In order of their starts.
    pub reserved_numbers: Arc<[Range<i32>]>,
    pub extension_numbers: Vec<Range<i32>>,
    /// The message was made for a `map` field, and holds its `key` and `value`.
    pub is_map_entry: bool,
    pub uses_editions: bool,
    pub comments: Comments,
    pub position: Option<Position>,
    pub options: MessageOptions,
    /// What cannot be read before the file's imports are known.
    pub(super) custom_options: Arc<[CustomOptions]>,
}

/// All the options of a message or of one field, among which is one that goes by no name of ours.
pub(super) struct CustomOptions {
    /// The field's index in the message.
    pub field: Option<usize>,
    pub options: Vec<UninterpretedOption>,
}

impl Message {
    /// Its fields, for a message that is the type of an option.
    pub(super) fn declared_fields(&self) -> Vec<DeclaredField<'_>> {
        let mut fields = Vec::new();
        for field in &self.fields {
            let scalar = match field.type_name {
                TypeName::Scalar(scalar) => Some(scalar),
                TypeName::Named(_) => None,
            };
            fields.push(DeclaredField { name: &field.name, number: field.number, scalar });
        }
        fields
    }
}

pub(crate) struct Enum {
    pub name: Arc<str>,
    /// In the order of the file. Several may share a number.
    pub values: Arc<[EnumValue]>,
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
    Scalar(Scalar),
    Enum(&'a Enum),
    Message(TypeId, &'a Message),
}

impl<'a> FieldType<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Scalar(scalar) => scalar.name(),
            Self::Enum(definition) => &definition.name,
            Self::Message(_, definition) => &definition.name,
        }
    }

    pub fn is_map_entry(self) -> bool {
        matches!(self, Self::Message(_, message) if message.is_map_entry)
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
            TypeName::Scalar(scalar) => FieldType::Scalar(*scalar),
            TypeName::Named(spelling) => self.named(message, spelling),
        }
    }

    pub fn wire_of(&self, message: TypeId, field: &Field) -> Wire {
        let mut wire = field.wire;
        let inner = self.type_of(message, field);
        let is_message = matches!(inner, FieldType::Message(..));
        if field.label == Label::Repeated {
            wire.presence = Presence::Implicit;
        } else if is_message {
            wire.presence = Presence::Explicit;
        }
        // A file's default encoding is only for messages, and never reaches a map.
        if !is_message || inner.is_map_entry() || self.get(message).is_map_entry() {
            wire.encoding = Encoding::LengthPrefixed;
        }
        wire
    }

    pub fn types(&self) -> impl Iterator<Item = FieldType<'_>> {
        (0..self.nodes.len()).map(|index| self.get(TypeId(index)))
    }
}
