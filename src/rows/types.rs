//! The messages and enums that an encoder reads, in a form that needs no `.proto` file.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;
use prost_reflect::{DescriptorError, DescriptorPool};
use serde::{Deserialize, Serialize};

use super::fast_copy::FixedText;
use crate::proto::Scalar;

/// A field whose number is below this is found by indexing.
const MAX_INDEXED_NUMBER: u32 = 4096;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Types {
    /// The table's own comes first.
    pub messages: Vec<Message>,
    pub enums: Vec<Enum>,
    /// For each message that holds a protected field at any depth, the full name of one.
    pub protected: BTreeMap<String, String>,
    #[serde(skip)]
    by_name: HashMap<String, usize>,
    /// Only text input needs this.
    #[serde(skip)]
    pub pool: OnceLock<Result<DescriptorPool, DescriptorError>>,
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
    /// The numbers that are reserved or were removed, in the order of their starts.
    pub retired_numbers: Vec<Range<u32>>,
    /// The same for names, each also in its JSON spelling.
    pub retired_names: BTreeSet<String>,
    pub extension_numbers: Vec<Range<u32>>,
    /// An `Any` of this type is written as its fields, and not as base64.
    pub is_spelt_out: bool,
    /// An ignored field may be inside it, so its bytes cannot be copied as they are.
    pub may_hold_ignored: bool,
    #[serde(skip)]
    pub lookups: Lookups,
}

#[derive(Default)]
pub(super) struct Lookups {
    /// For each small number, the index of its field, or one that is out of range.
    by_number: Vec<u32>,
    /// Only JSON and text input need this.
    by_name: OnceLock<HashMap<String, usize>>,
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
    /// `[fields]` or an option ignores it, so it is left out of a message that is stored whole.
    pub is_ignored: bool,
    /// OTLP writes its trace and span ids so, where protobuf has base64.
    pub is_hex_in_json: bool,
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
    #[serde(skip)]
    pub by_name: OnceLock<HashMap<String, i32>>,
}

impl Field {
    /// Whether a value of this wire type is its own, alone or as a packed list.
    pub fn takes(&self, wire_type: WireType) -> bool {
        wire_type == self.wire_type || (wire_type == WireType::Length && self.is_packable())
    }

    pub fn is_packable(&self) -> bool {
        self.cardinality == Cardinality::Repeated
            && !matches!(self.wire_type, WireType::Length | WireType::StartGroup)
    }
}

impl Enum {
    pub fn is_null_value(&self) -> bool {
        self.name == "google.protobuf.NullValue"
    }

    pub fn number_of(&self, name: &str) -> Option<i32> {
        let index = || self.values.iter().map(|(number, name)| (name.clone(), *number)).collect();
        self.by_name.get_or_init(index).get(name).copied()
    }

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
        let index = match self.lookups.by_number.get(number as usize) {
            Some(&index) => index as usize,
            None => self.fields.binary_search_by_key(&number, |field| field.number).ok()?,
        };
        Some((index, self.fields.get(index)?))
    }

    /// The field that has this name or this JSON name. If two do, the JSON name counts.
    pub fn find_name(&self, name: &str) -> Option<(usize, &Field)> {
        let index = || {
            let names = self.fields.iter().map(|field| field.name.clone()).zip(0..);
            let json_names = self.fields.iter().enumerate().rev();
            names.chain(json_names.map(|(index, field)| (field.json_name.clone(), index))).collect()
        };
        let index = *self.lookups.by_name.get_or_init(index).get(name)?;
        Some((index, &self.fields[index]))
    }

    /// Whether JSON input may give it under the key `value` of an `Any`. Writers disagree about `Empty`.
    pub fn is_under_value_in_any(&self) -> bool {
        self.shape.has_own_json_form() || self.name == "google.protobuf.Empty"
    }

    pub fn has_retired(&self, number: u32) -> bool {
        let earlier = self.retired_numbers.partition_point(|range| range.start <= number);
        self.retired_numbers[..earlier].last().is_some_and(|range| range.contains(&number))
    }

    /// A message has a special meaning only if it has Google's fields as well as Google's name.
    pub fn well_known_shape(&self) -> Option<Shape> {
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

    /// Fills in the tables that are not serialized.
    pub fn index(&mut self) {
        for (index, message) in self.messages.iter_mut().enumerate() {
            self.by_name.entry(message.name.clone()).or_insert(index);
            let largest = message.fields.last().map_or(0, |field| field.number);
            message.lookups.by_number =
                vec![u32::MAX; largest.min(MAX_INDEXED_NUMBER) as usize + 1];
            for (field, index) in message.fields.iter().zip(0..) {
                if let Some(entry) = message.lookups.by_number.get_mut(field.number as usize) {
                    *entry = index;
                }
            }
        }
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn named(&self, name: &str) -> Option<&Message> {
        Some(&self.messages[self.index_of(name)?])
    }

    /// The message of a field that holds one.
    pub fn message_of(&self, kind: Kind) -> Option<&Message> {
        match kind {
            Kind::Message(index) => Some(&self.messages[index]),
            Kind::Scalar(_) | Kind::Enum(_) => None,
        }
    }

    /// For each message that is a target or holds one at any depth, that target.
    pub fn holders_of(&self, is_target: impl Fn(&Message) -> bool) -> Vec<Option<usize>> {
        let mut outer = vec![Vec::new(); self.messages.len()];
        let (mut held, mut pending) = (vec![None; self.messages.len()], Vec::new());
        for (index, message) in self.messages.iter().enumerate() {
            for field in &message.fields {
                if let Kind::Message(inner) = field.kind {
                    outer[inner].push(index);
                }
            }
            if is_target(message) {
                held[index] = Some(index);
                pending.push(index);
            }
        }
        while let Some(inner) = pending.pop() {
            for &index in &outer[inner] {
                if held[index].is_none() {
                    held[index] = held[inner];
                    pending.push(index);
                }
            }
        }
        held
    }
}
