//! Applies protobuf's rules to one message at a time, without building it.
//!
//! Opening a message scans its fields once, and notes in a slot for each where its value is. The
//! caller then reads the slots in any order, and opens inner messages in turn. Slots are on one
//! stack that is reused, so nothing is allocated for a row.

use super::cursor::{Bits, Cursor};
use super::fault::{Cause, Fault, Result};
use super::limits::{MAX_DEPTH, MAX_ITEMS};
use super::types::{Cardinality, Field, Kind, Message, Shape, Types, WireType};
use crate::proto::Scalar;

#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    /// For a chain, the index of its last link.
    bits: Bits,
    /// The index of the next link, or of a chain's first. Zero is none.
    next: u32,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Unset,
    Value,
    /// Several numbers under one tag.
    Packed,
    /// The items of a list, or the pieces of a message that came in several, are further up the stack.
    Chain,
}

/// One value. The default is the zero of any type, and an empty message.
#[derive(Clone, Copy, Default)]
pub(super) struct Item {
    pub bits: Bits,
    /// For a message, the index of a further piece to merge into it.
    more: u32,
}

impl From<Bits> for Item {
    fn from(bits: Bits) -> Self {
        Self { bits, more: 0 }
    }
}

/// An open message: the index of its first slot.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    base: usize,
    outer_depth: usize,
}

/// A place in a list.
pub(super) struct Items<'a> {
    next: u32,
    packed: Cursor<'a>,
    wire_type: WireType,
}

/// A scalar, as far as its type matters once it is read.
#[derive(Clone, Copy)]
pub(super) enum Datum<'a> {
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
    /// It is not yet known to be UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
}

pub(super) struct Decoder<'a> {
    pub types: &'a Types,
    pub input: &'a [u8],
    slots: &'a mut Vec<Slot>,
    depth: usize,
    /// The first part of the message that is in no column, unless it was left out on purpose.
    pub skipped: Option<Fault>,
}

impl<'a> Decoder<'a> {
    pub fn new(types: &'a Types, input: &'a [u8], slots: &'a mut Vec<Slot>) -> Self {
        // The first slot is never used, so that an index of zero can mean none.
        slots.clear();
        slots.push(Slot::default());
        Self { types, input, slots, depth: 0, skipped: None }
    }

    pub fn open(&mut self, message: &Message, mut item: Item) -> Result<Frame> {
        let frame = Frame { base: self.slots.len(), outer_depth: self.depth };
        self.depth += usize::from(message.shape != Shape::MapEntry);
        if self.depth > MAX_DEPTH {
            return Err(Cause::TooDeep.into());
        }
        // After the fields comes a slot for each oneof, which holds the index of its member's slot.
        self.slots.resize(frame.base + message.fields.len() + message.oneofs, Slot::default());
        loop {
            self.scan(message, frame.base, item.bits)?;
            match self.next_piece(item) {
                Some(next) => item = next,
                None => return Ok(frame),
            }
        }
    }

    #[inline]
    pub fn close(&mut self, frame: Frame) {
        self.slots.truncate(frame.base);
        self.depth = frame.outer_depth;
    }

    #[inline]
    pub fn next_piece(&self, item: Item) -> Option<Item> {
        if item.more == 0 { None } else { Some(self.link(item.more)) }
    }

    fn link(&self, index: u32) -> Item {
        let link = self.slots[index as usize];
        Item { bits: link.bits, more: link.next }
    }

    #[inline(always)]
    fn scan(&mut self, message: &Message, base: usize, bits: Bits) -> Result {
        let mut cursor = Cursor::over(self.input, bits);
        while !cursor.is_at_end() {
            let (number, wire_type) = cursor.tag()?;
            let bits = cursor.value(number, wire_type)?;
            match message.find(number) {
                Some((index, field)) if wire_type == field.wire_type => {
                    if let Some(oneof) = field.oneof {
                        self.choose(base + message.fields.len() + oneof, base + index);
                    }
                    self.set(base + index, field, bits)?;
                }
                Some((index, field)) if field.takes(wire_type) => {
                    self.append(base + index, bits, State::Packed)?;
                }
                _ => self.skip_number(message, number),
            }
        }
        Ok(())
    }

    /// Notes that a part of the message is in no column.
    #[cold]
    pub fn skip(&mut self, cause: impl FnOnce() -> Cause) {
        self.skipped.get_or_insert_with(|| cause().into());
    }

    /// The same for a value that no field of the message takes.
    #[cold]
    #[inline(never)]
    pub fn skip_number(&mut self, message: &Message, number: u32) {
        let name = || message.name.clone();
        match message.find(number) {
            Some((_, field)) if field.is_ignored => {}
            Some(_) => self.skip(|| Cause::OtherWireType { message: name(), number }),
            None if message.has_retired(number) => {}
            None if message.extension_numbers.iter().any(|range| range.contains(&number)) => {
                self.skip(|| Cause::Extension { message: name(), field: number.to_string() })
            }
            None => self.skip(|| Cause::UnknownNumber { message: name(), number }),
        }
    }

    /// Setting one member of a oneof clears the one before.
    fn choose(&mut self, oneof: usize, member: usize) {
        let previous = std::mem::replace(&mut self.slots[oneof].next, member as u32) as usize;
        if previous != member {
            self.slots[previous] = Slot::default();
        }
    }

    /// A list grows, a message merges, and of any other field the last value wins.
    #[inline(always)]
    fn set(&mut self, index: usize, field: &Field, bits: Bits) -> Result {
        if field.cardinality == Cardinality::Repeated {
            return self.append(index, bits, State::Value);
        }
        let slot = &mut self.slots[index];
        if slot.state == State::Unset || !matches!(field.kind, Kind::Message(_)) {
            *slot = Slot { bits, next: 0, state: State::Value };
            return Ok(());
        }
        if slot.state == State::Value {
            let first = std::mem::take(slot);
            self.append(index, first.bits, State::Value)?;
        }
        self.append(index, bits, State::Value)
    }

    #[inline]
    fn append(&mut self, head: usize, bits: Bits, state: State) -> Result {
        let index = self.slots.len();
        if index >= MAX_ITEMS {
            return Err(Cause::RowTooLarge.into());
        }
        self.slots.push(Slot { bits, next: 0, state });
        let chain = &mut self.slots[head];
        let last = if chain.state == State::Chain { chain.bits.0 as usize } else { head };
        (chain.bits, chain.state) = (Bits(index as u64), State::Chain);
        self.slots[last].next = index as u32;
        Ok(())
    }

    /// The value of a field that is not repeated, if it is set.
    #[inline(always)]
    pub fn get(&self, frame: Frame, field: usize) -> Option<Item> {
        let slot = self.slots[frame.base + field];
        match slot.state {
            State::Unset => None,
            State::Chain => Some(self.link(slot.next)),
            State::Value | State::Packed => Some(slot.bits.into()),
        }
    }

    /// The values of a small message's first fields, each its zero if it is not set.
    #[inline]
    pub fn fields<const COUNT: usize>(
        &mut self,
        message: &Message,
        item: Item,
    ) -> Result<[Bits; COUNT]> {
        // These are single scalars, of which the last value wins, so they need no slots.
        let mut values = [Bits::default(); COUNT];
        let mut piece = Some(item);
        while let Some(item) = piece {
            let mut cursor = Cursor::over(self.input, item.bits);
            while !cursor.is_at_end() {
                let (number, wire_type) = cursor.tag()?;
                let bits = cursor.value(number, wire_type)?;
                match message.find(number) {
                    Some((index, field)) if wire_type == field.wire_type => {
                        if let Some(value) = values.get_mut(index) {
                            *value = bits;
                        }
                    }
                    _ => self.skip_number(message, number),
                }
            }
            piece = self.next_piece(item);
        }
        Ok(values)
    }

    #[inline]
    pub fn items(&self, frame: Frame, index: usize, field: &Field) -> Items<'a> {
        let packed = Cursor::over(self.input, Bits::default());
        Items { next: self.slots[frame.base + index].next, packed, wire_type: field.wire_type }
    }

    #[inline(always)]
    pub fn next_item(&self, items: &mut Items<'a>) -> Result<Option<Item>> {
        while items.packed.is_at_end() {
            if items.next == 0 {
                return Ok(None);
            }
            let link = self.slots[items.next as usize];
            items.next = link.next;
            if link.state == State::Value {
                return Ok(Some(link.bits.into()));
            }
            items.packed = Cursor::over(self.input, link.bits);
        }
        Ok(Some(items.packed.plain_value(items.wire_type)?.into()))
    }

    /// A map's entries in the order of their keys, and of several with one key the last.
    pub fn map_entries(
        &mut self,
        entry: &Message,
        mut items: Items<'a>,
    ) -> Result<Vec<(Bits, Bits)>> {
        let mut entries = Vec::new();
        while let Some(item) = self.next_item(&mut items)? {
            let [key] = self.fields(entry, item)?;
            entries.push((key, item.bits));
        }
        let kind = entry.fields[0].kind;
        let order = |a: &(Bits, Bits), b: &(Bits, Bits)| match (
            self.datum(kind, a.0),
            self.datum(kind, b.0),
        ) {
            (Datum::Text(a), Datum::Text(b)) => a.cmp(b),
            (Datum::Signed(a), Datum::Signed(b)) => a.cmp(&b),
            (Datum::Bool(a), Datum::Bool(b)) => a.cmp(&b),
            _ => a.0.0.cmp(&b.0.0),
        };
        // The sort is stable, so this puts the last of each key first.
        entries.reverse();
        entries.sort_by(order);
        entries.dedup_by(|a, b| order(a, b).is_eq());
        Ok(entries)
    }

    #[inline]
    pub fn bytes(&self, bits: Bits) -> &'a [u8] {
        &self.input[bits.span()]
    }

    /// A value's bytes, and all that follow them.
    #[inline]
    pub fn input_from(&self, bits: Bits) -> &'a [u8] {
        &self.input[bits.span().start..]
    }

    /// An enum is read as its number, and a message as its bytes.
    #[inline(always)]
    pub fn datum(&self, kind: Kind, bits: Bits) -> Datum<'a> {
        use Scalar::*;
        let (wide, narrow) = (bits.0, bits.0 as u32);
        let unzigzag = |number: u64| (number >> 1).cast_signed() ^ -(number & 1).cast_signed();
        match kind {
            Kind::Scalar(String) => Datum::Text(self.bytes(bits)),
            Kind::Scalar(Bytes) | Kind::Message(_) => Datum::Bytes(self.bytes(bits)),
            Kind::Scalar(Bool) => Datum::Bool(wide != 0),
            Kind::Scalar(Int32 | Sfixed32) | Kind::Enum(_) => {
                Datum::Signed(narrow.cast_signed().into())
            }
            Kind::Scalar(Int64 | Sfixed64) => Datum::Signed(wide.cast_signed()),
            Kind::Scalar(Uint32 | Fixed32) => Datum::Signed(narrow.into()),
            Kind::Scalar(Uint64 | Fixed64) => Datum::Unsigned(wide),
            Kind::Scalar(Sint32) => Datum::Signed(unzigzag(narrow.into())),
            Kind::Scalar(Sint64) => Datum::Signed(unzigzag(wide)),
            Kind::Scalar(Float) => Datum::Float(f32::from_bits(narrow)),
            Kind::Scalar(Double) => Datum::Double(f64::from_bits(wide)),
        }
    }
}
