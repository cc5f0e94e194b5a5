//! The messages and enums that an encoder reads, in a form that needs no `.proto` file.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::fast_copy::FixedText;
use super::json_text::key;
use crate::compile::{json_name, range_bounds};
use crate::proto::{self, Encoding, FieldType, Label, Linked, Presence, Scalar, TypeId};

/// A field whose number is below this is found by indexing.
const MAX_INDEXED_NUMBER: u32 = 4096;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Types {
    /// The table's own comes first.
    pub messages: Vec<Message>,
    pub enums: Vec<Enum>,
    #[serde(skip)]
    by_name: HashMap<String, usize>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Message {
    pub name: String,
    /// In the order of their numbers.
    pub fields: Vec<Field>,
    pub oneofs: usize,
    pub shape: Shape,
    /// The numbers of its `start` and `end`, if it can be a RANGE.
    pub range_bounds: Option<[u32; 2]>,
    /// For each small number, the index of its field, or one that is out of range.
    #[serde(skip)]
    indexes: Vec<u32>,
}

/// The messages that mean more than their fields say.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Shape {
    Plain,
    MapEntry,
    Any,
    Duration,
    FieldMask,
    ListValue,
    Struct,
    Timestamp,
    Value,
    Wrapper,
    Date,
    DateTime,
    Decimal,
    LatLng,
    TimeOfDay,
}

impl Shape {
    /// Whether protobuf's JSON form writes it as something else than an object of its fields.
    pub fn has_own_json_form(self) -> bool {
        use Shape::*;
        !matches!(self, Plain | MapEntry | Date | DateTime | Decimal | LatLng | TimeOfDay)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Field {
    pub name: String,
    pub json_name: String,
    /// What goes before its value where its message is stored as JSON.
    pub json_key: FixedText,
    pub number: u32,
    pub kind: Kind,
    pub cardinality: Cardinality,
    pub oneof: Option<usize>,
    /// What its tag says when it is not packed.
    pub wire_type: WireType,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    Scalar(Scalar),
    Enum(usize),
    Message(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Cardinality {
    /// If it is not set, it has its zero value.
    Always,
    Optional,
    Repeated,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum WireType {
    Varint = 0,
    Fixed64 = 1,
    Length = 2,
    StartGroup = 3,
    EndGroup = 4,
    Fixed32 = 5,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Enum {
    pub name: String,
    /// By number, and aliases in the order of the file.
    pub values: Vec<(i32, String)>,
}

impl Enum {
    /// The first name that the number has.
    #[inline]
    pub fn name_of(&self, number: i32) -> Option<&str> {
        // Most enums count up from zero, with no gap and no alias.
        let index = number as usize;
        if let Some((found, name)) = self.values.get(index)
            && *found == number
            && (index == 0 || self.values[index - 1].0 < number)
        {
            return Some(name);
        }
        let (found, name) =
            self.values.get(self.values.partition_point(|(other, _)| *other < number))?;
        if *found == number { Some(name) } else { None }
    }
}

impl Message {
    #[inline]
    pub fn find(&self, number: u32) -> Option<(usize, &Field)> {
        let index = match self.indexes.get(number as usize) {
            Some(&index) => index as usize,
            None => self.fields.binary_search_by_key(&number, |field| field.number).ok()?,
        };
        Some((index, self.fields.get(index)?))
    }

    /// A message has a special meaning only if it has Google's fields as well as Google's name.
    fn well_known_shape(&self) -> Option<Shape> {
        use Scalar::*;
        let has = |scalars: &[Scalar]| {
            let found = self.fields.iter().map(|field| (field.number, field.kind));
            found.eq((1..).zip(scalars.iter().map(|scalar| Kind::Scalar(*scalar))))
        };
        let has_fields = |count: u32| self.fields.iter().map(|field| field.number).eq(1..=count);
        let (shape, fits) = match self.name.strip_prefix("google.")? {
            "protobuf.Any" => (Shape::Any, has(&[String, Bytes])),
            "protobuf.Duration" => (Shape::Duration, has(&[Int64, Int32])),
            "protobuf.Timestamp" => (Shape::Timestamp, has(&[Int64, Int32])),
            "protobuf.FieldMask" => (Shape::FieldMask, has(&[String])),
            "protobuf.Struct" => (Shape::Struct, has_fields(1)),
            "protobuf.ListValue" => (Shape::ListValue, has_fields(1)),
            "protobuf.Value" => (Shape::Value, has_fields(6)),
            "type.Date" => (Shape::Date, has(&[Int32; 3])),
            "type.DateTime" => {
                let kinds = self.fields.iter().map(|field| field.kind);
                let has_numbers = kinds.clone().take(7).all(|kind| kind == Kind::Scalar(Int32));
                let has_offsets = kinds.skip(7).all(|kind| matches!(kind, Kind::Message(_)));
                (Shape::DateTime, has_fields(9) && has_numbers && has_offsets)
            }
            "type.TimeOfDay" => (Shape::TimeOfDay, has(&[Int32; 4])),
            "type.LatLng" => (Shape::LatLng, has(&[Double; 2])),
            "type.Decimal" => (Shape::Decimal, has(&[String])),
            name => {
                let wrapped = name.strip_prefix("protobuf.")?.strip_suffix("Value")?;
                let wraps = |field: &Field| matches!(field.kind, Kind::Scalar(scalar) if scalar.name().eq_ignore_ascii_case(wrapped));
                (Shape::Wrapper, has_fields(1) && wraps(&self.fields[0]))
            }
        };
        if fits { Some(shape) } else { None }
    }
}

impl Types {
    /// Writes no value for this string of the table's message when it is not set. An empty
    /// `_CHANGE_TYPE` or `_CHANGE_SEQUENCE_NUMBER` is not a valid one.
    pub fn omit_when_empty(&mut self, number: i32) {
        for field in self.messages[0]
            .fields
            .iter_mut()
            .filter(|field| field.number == number.cast_unsigned())
        {
            if field.cardinality == Cardinality::Always
                && matches!(field.kind, Kind::Scalar(Scalar::String))
            {
                field.cardinality = Cardinality::Optional;
            }
        }
    }

    /// The given messages, and all that they reach.
    pub fn of(linked: &Linked, roots: &[TypeId]) -> Self {
        let mut builder = Builder {
            linked,
            types: Self::default(),
            reached: Vec::new(),
            messages: HashMap::default(),
            enums: HashMap::default(),
        };
        for root in roots {
            builder.kind(linked.get(*root));
        }
        while let Some(&(id, message)) = builder.reached.get(builder.types.messages.len()) {
            let message = builder.message(id, message);
            builder.types.messages.push(message);
        }
        builder.types.index();
        builder.types
    }

    /// Fills in the tables that are not serialized.
    pub fn index(&mut self) {
        for (index, message) in self.messages.iter_mut().enumerate() {
            self.by_name.entry(message.name.clone()).or_insert(index);
            let largest = message.fields.last().map_or(0, |field| field.number);
            message.indexes = vec![u32::MAX; largest.min(MAX_INDEXED_NUMBER) as usize + 1];
            for (field, index) in message.fields.iter().zip(0..) {
                if let Some(entry) = message.indexes.get_mut(field.number as usize) {
                    *entry = index;
                }
            }
        }
    }

    pub fn named(&self, name: &str) -> Option<&Message> {
        Some(&self.messages[*self.by_name.get(name)?])
    }

    /// The message of a field that holds one.
    pub fn message_of(&self, kind: Kind) -> Option<&Message> {
        match kind {
            Kind::Message(index) => Some(&self.messages[index]),
            Kind::Scalar(_) | Kind::Enum(_) => None,
        }
    }

    /// Whether an `Any` is among these messages or inside one.
    pub fn reaches_any(&self, mut pending: Vec<usize>) -> bool {
        let mut seen = vec![false; self.messages.len()];
        while let Some(index) = pending.pop() {
            if self.messages[index].shape == Shape::Any {
                return true;
            }
            for field in &self.messages[index].fields {
                if let Kind::Message(inner) = field.kind
                    && !std::mem::replace(&mut seen[inner], true)
                {
                    pending.push(inner);
                }
            }
        }
        false
    }
}

struct Builder<'a> {
    linked: &'a Linked,
    types: Types,
    /// In the order of their indexes.
    reached: Vec<(TypeId, &'a proto::Message)>,
    messages: HashMap<&'a str, usize>,
    enums: HashMap<&'a str, usize>,
}

impl<'a> Builder<'a> {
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
                    self.types.enums.push(Enum { name: definition.name.to_string(), values });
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

    fn message(&mut self, id: TypeId, source: &'a proto::Message) -> Message {
        let mut oneofs = HashMap::default();
        let mut fields = Vec::new();
        for field in &source.fields {
            let (wire, kind) =
                (self.linked.wire_of(id, field), self.kind(self.linked.type_of(id, field)));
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
            indexes: Vec::new(),
        };
        if source.is_map_entry && message.fields.len() == 2 {
            message.shape = Shape::MapEntry;
        } else if let Some(shape) = message.well_known_shape() {
            message.shape = shape;
        }
        message
    }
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
