//! Makes an encoder's types from linked protos, and from what the project knows beyond them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::json_text::key;
use super::types::{Cardinality, Enum, Field, Kind, Message, Shape, Types, WireType};
use crate::compile::{Mapping, json_name, range_bounds};
use crate::proto::{self, Encoding, FieldType, Label, Linked, Presence, Scalar, TypeId};
use crate::text::dotted;

/// For each message, the number and name of each field that a lock says it has had.
pub(crate) type FormerFields = HashMap<Arc<str>, Vec<(i32, Arc<str>)>>;

pub(super) struct Builder<'a> {
    mapping: &'a Mapping,
    former: &'a FormerFields,
    types: Types,
    /// In the order of their indexes.
    reached: Vec<(TypeId, &'a proto::Message)>,
    messages: HashMap<&'a str, usize>,
    enums: HashMap<&'a str, usize>,
}

impl<'a> Builder<'a> {
    pub fn new(mapping: &'a Mapping, former: &'a FormerFields) -> Self {
        let (messages, enums) = Default::default();
        Self { mapping, former, types: Types::default(), reached: Vec::new(), messages, enums }
    }

    /// Adds these messages and all that they reach.
    pub fn add(mut self, linked: &'a Linked, roots: &[TypeId]) -> Self {
        for root in roots {
            self.kind(linked.get(*root));
        }
        while let Some(&(id, message)) = self.reached.get(self.types.messages.len()) {
            let message = self.message(linked, id, message);
            self.types.messages.push(message);
        }
        self
    }

    /// The same for messages that are known only so that their ignored fields can be taken out.
    pub fn add_opaque(mut self, linked: &'a Linked, roots: &[TypeId]) -> Self {
        let known = self.types.messages.len();
        self = self.add(linked, roots);
        self.types.messages[known..].iter_mut().for_each(|message| message.is_spelt_out = false);
        self
    }

    /// `protected` has a protected field of each message that is known to hold one.
    pub fn finish(self, protected: &BTreeMap<String, String>) -> Types {
        let mut types = self.types;
        types.protected.extend(protected.clone());
        let held = types.holders_of(|message| types.protected.contains_key(&message.name));
        for (message, held) in types.messages.iter().zip(held) {
            if let Some(inner) = held {
                let field = types.protected[&types.messages[inner].name].clone();
                types.protected.insert(message.name.clone(), field);
            }
        }
        let ignores = |message: &Message| message.fields.iter().any(|field| field.is_ignored);
        if types.messages.iter().any(ignores) {
            let held = types.holders_of(|message| ignores(message) || message.shape == Shape::Any);
            for (message, held) in types.messages.iter_mut().zip(held) {
                message.may_hold_ignored = held.is_some();
            }
        }
        types.index();
        types
    }

    fn kind(&mut self, ty: FieldType<'a>) -> Kind {
        match ty {
            FieldType::Scalar(scalar) => Kind::Scalar(scalar),
            FieldType::Enum(definition) => {
                Kind::Enum(*self.enums.entry(&definition.name).or_insert_with(|| {
                    let mut values: Vec<_> = definition
                        .values
                        .iter()
                        .map(|value| (value.number, value.name.clone()))
                        .collect();
                    values.sort_by_key(|(number, _)| *number);
                    self.types.enums.push(Enum {
                        name: definition.name.to_string(),
                        values,
                        by_name: Default::default(),
                    });
                    self.types.enums.len() - 1
                }))
            }
            FieldType::Message(id, message) => {
                Kind::Message(*self.messages.entry(&message.name).or_insert_with(|| {
                    self.reached.push((id, message));
                    self.reached.len() - 1
                }))
            }
        }
    }

    fn message(&mut self, linked: &'a Linked, id: TypeId, source: &'a proto::Message) -> Message {
        let mut oneofs = HashMap::default();
        let mut fields = Vec::new();
        for field in &source.fields {
            let (wire, kind) = (linked.wire_of(id, field), self.kind(linked.type_of(id, field)));
            let is_ignored = self.mapping.ignores_everywhere(source, field);
            let tag = self.mapping.tag_everywhere(source, field);
            if is_ignored || tag.is_some_and(|tag| !tag.is_empty()) {
                self.types
                    .protected
                    .insert(source.name.to_string(), dotted(&source.name, &field.name));
            }
            let next_oneof = oneofs.len();
            fields.push(Field {
                name: field.name.to_string(),
                json_name: field.json_name.clone().unwrap_or_else(|| json_name(&field.name)),
                json_key: key(&field.name),
                number: field.number.cast_unsigned(),
                kind,
                cardinality: match (field.label, wire.presence) {
                    (Label::Repeated, _) => Cardinality::Repeated,
                    // An entry has its key and its value whatever the syntax.
                    _ if source.is_map_entry => Cardinality::Always,
                    (_, Presence::Implicit) => Cardinality::Always,
                    (_, Presence::Explicit) => Cardinality::Optional,
                },
                oneof: wire.oneof.map(|index| *oneofs.entry(index).or_insert(next_oneof)),
                wire_type: wire_type(kind, wire.encoding),
                is_ignored,
                is_hex_in_json: kind == Kind::Scalar(Scalar::Bytes)
                    && source.name.starts_with("opentelemetry.proto.")
                    && matches!(&*field.name, "trace_id" | "span_id" | "parent_span_id"),
            });
        }
        fields.sort_unstable_by_key(|field| field.number);
        let mut message = Message {
            name: source.name.to_string(),
            fields,
            oneofs: oneofs.len(),
            shape: Shape::Plain,
            range_bounds: range_bounds(source)
                .map(|bounds| bounds.map(|field| field.number.cast_unsigned())),
            retired_numbers: source.reserved_numbers.iter().map(unsigned).collect(),
            retired_names: source.reserved_names.iter().flat_map(|name| spellings(name)).collect(),
            extension_numbers: source.extension_numbers.iter().map(unsigned).collect(),
            is_spelt_out: true,
            may_hold_ignored: false,
            lookups: Default::default(),
        };
        add_removed(&mut message, self.former.get(&source.name).map_or(&[], Vec::as_slice));
        if source.is_map_entry && message.fields.len() == 2 {
            message.shape = Shape::MapEntry;
        } else if let Some(shape) = message.well_known_shape() {
            message.shape = shape;
        }
        message
    }
}

/// A field that still has its name or its number was not removed. To skip it under the other would
/// lose data that has a column.
fn add_removed(message: &mut Message, former: &[(i32, Arc<str>)]) {
    let mut numbers = Vec::new();
    for (number, name) in former.iter().map(|(number, name)| (number.cast_unsigned(), name)) {
        if message.find(number).is_none() && message.find_name(name).is_none() {
            message.retired_names.extend(spellings(name));
            numbers.extend((!message.has_retired(number)).then_some(number..number + 1));
        }
    }
    message.retired_numbers.extend(numbers);
    message.retired_numbers.sort_unstable_by_key(|range| range.start);
}

fn spellings(name: &str) -> [String; 2] {
    [name.to_owned(), json_name(name)]
}

fn unsigned(range: &Range<i32>) -> Range<u32> {
    range.start.cast_unsigned()..range.end.cast_unsigned()
}

fn wire_type(kind: Kind, encoding: Encoding) -> WireType {
    use Scalar::*;
    match kind {
        Kind::Message(_) if encoding == Encoding::Delimited => WireType::StartGroup,
        Kind::Message(_) | Kind::Scalar(String | Bytes) => WireType::Length,
        Kind::Scalar(Double | Fixed64 | Sfixed64) => WireType::Fixed64,
        Kind::Scalar(Float | Fixed32 | Sfixed32) => WireType::Fixed32,
        Kind::Scalar(_) | Kind::Enum(_) => WireType::Varint,
    }
}
