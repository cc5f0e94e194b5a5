//! Copies a whole message in protobuf's binary form, without its ignored and retired fields.

use super::cursor::{Bits, Cursor};
use super::decoder::{Decoder, Item};
use super::fault::{Cause, Result};
use super::limits::MAX_DEPTH;
use super::protected::Access;
use super::types::{Message, Shape, WireType};
use super::wire::{end_value, push_tag, start_value};

pub(super) struct MessageBytes<'w, 'a> {
    pub decoder: &'w mut Decoder<'a>,
    pub out: &'w mut Vec<u8>,
    pub access: Access,
}

/// Where a message is being copied.
#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// An `Any`'s value is kept whole, so a field that the proto lacks is not lost there.
    is_in_payload: bool,
}

impl MessageBytes<'_, '_> {
    pub fn message(&mut self, message: &Message, item: Item) -> Result {
        self.pieces(message, item, Place { depth: 1, is_in_payload: false })
    }

    /// The `value` of an `Any` that has this URL.
    pub fn payload(&mut self, url: Bits, value: Bits) -> Result {
        self.payload_at(url, value, 1)
    }

    fn payload_at(&mut self, url: Bits, value: Bits, depth: usize) -> Result {
        let (types, bytes) = (self.decoder.types, self.decoder.bytes(value));
        match types.payload(self.decoder.bytes(url), self.access)? {
            Some(message) if message.may_hold_ignored => {
                self.pieces(message, value.into(), Place { depth, is_in_payload: true })
            }
            _ => types.check_opaque(bytes, self.access).map(|()| self.out.extend_from_slice(bytes)),
        }
    }

    /// The pieces of a message merge by being put one after another.
    fn pieces(&mut self, message: &Message, item: Item, place: Place) -> Result {
        if place.depth > MAX_DEPTH {
            return Err(Cause::TooDeep.into());
        }
        if message.shape == Shape::Any {
            return self.any(message, item, place);
        }
        let mut piece = Some(item);
        while let Some(item) = piece {
            self.fields(message, item.bits, place)?;
            piece = self.decoder.next_piece(item);
        }
        Ok(())
    }

    fn any(&mut self, any: &Message, item: Item, place: Place) -> Result {
        let [url, value] = self.decoder.fields(any, item)?;
        for (field, bits) in any.fields.iter().zip([url, value]) {
            if !bits.span().is_empty() {
                push_tag(self.out, field.number, WireType::Length);
                let start = start_value(self.out, field);
                match field.number {
                    1 => self.out.extend_from_slice(self.decoder.bytes(url)),
                    _ => self.payload_at(url, value, place.depth + 1)?,
                }
                end_value(self.out, field, start);
            }
        }
        Ok(())
    }

    fn fields(&mut self, message: &Message, bits: Bits, place: Place) -> Result {
        let mut cursor = Cursor::over(self.decoder.input, bits);
        while !cursor.is_at_end() {
            let start = cursor.position();
            let (number, wire_type) = cursor.tag()?;
            let value = cursor.value(number, wire_type)?;
            let whole = &self.decoder.input[start..cursor.position()];
            match message.find(number) {
                Some((_, field)) if field.is_ignored => {}
                Some((_, field)) if field.takes(wire_type) => {
                    match self.decoder.types.message_of(field.kind) {
                        Some(inner) => {
                            let depth = place.depth + usize::from(inner.shape != Shape::MapEntry);
                            push_tag(self.out, number, wire_type);
                            let start = start_value(self.out, field);
                            self.pieces(inner, value.into(), Place { depth, ..place })?;
                            end_value(self.out, field, start);
                        }
                        None => self.out.extend_from_slice(whole),
                    }
                }
                _ if place.is_in_payload && !message.has_retired(number) => {
                    self.out.extend_from_slice(whole)
                }
                _ => self.decoder.skip_number(message, number),
            }
        }
        Ok(())
    }
}
