//! Writes one JSON number, string or boolean as a field's value, by protobuf's JSON mapping.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use prost::Message as _;

use crate::proto::Scalar;
use crate::rows::fault::Cause;
use crate::rows::types::{Enum, Message, Shape, WireType};
use crate::rows::wire::{end_length, push_tag, push_varint, start_length};

const ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
const STANDARD: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, ANY_PADDING);
const URL_SAFE: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::URL_SAFE, ANY_PADDING);

#[derive(Clone, Copy)]
pub(super) enum Token<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(&'a str),
}

impl Token<'_> {
    fn integer<T: TryFrom<i128>>(self) -> Option<T> {
        const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;
        let whole = match self {
            Self::Integer(number) => number,
            // An integer just below the smallest `int64` is read as a float, and rounds to it.
            Self::Float(number) if number.fract() == 0.0 && number != i64::MIN as f64 => {
                number as i128
            }
            Self::Text(text) => match text.parse() {
                Ok(number) => number,
                Err(_) => Self::Float(self.float().filter(|number| number.abs() < LARGEST_EXACT)?)
                    .integer()?,
            },
            _ => return None,
        };
        whole.try_into().ok()
    }

    pub fn float(self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Text("NaN") => Some(f64::NAN),
            Self::Text("Infinity") => Some(f64::INFINITY),
            Self::Text("-Infinity") => Some(f64::NEG_INFINITY),
            Self::Text(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
            Self::Null | Self::Bool(_) => None,
        }
    }

    /// Writes no length before a string. It gives `None` if the field cannot take the value.
    #[inline]
    pub fn push_scalar(self, out: &mut Vec<u8>, scalar: Scalar) -> Option<()> {
        use Scalar::*;
        let zigzag = |number: i64| (number << 1 ^ number >> 63).cast_unsigned();
        match (scalar, self) {
            (String, Self::Text(text)) => out.extend_from_slice(text.as_bytes()),
            (Bytes, Self::Text(text)) => push_decoded_base64(out, text.as_bytes())?,
            (Bool, Self::Bool(value)) => out.push(value.into()),
            (String | Bytes | Bool, _) => return None,
            (Int32, _) => push_varint(out, i64::from(self.integer::<i32>()?).cast_unsigned()),
            (Int64, _) => push_varint(out, self.integer::<i64>()?.cast_unsigned()),
            (Uint32, _) => push_varint(out, self.integer::<u32>()?.into()),
            (Uint64, _) => push_varint(out, self.integer()?),
            (Sint32, _) => push_varint(out, zigzag(self.integer::<i32>()?.into())),
            (Sint64, _) => push_varint(out, zigzag(self.integer()?)),
            (Fixed32, _) => out.extend(self.integer::<u32>()?.to_le_bytes()),
            (Fixed64, _) => out.extend(self.integer::<u64>()?.to_le_bytes()),
            (Sfixed32, _) => out.extend(self.integer::<i32>()?.to_le_bytes()),
            (Sfixed64, _) => out.extend(self.integer::<i64>()?.to_le_bytes()),
            (Double, _) => out.extend(self.float()?.to_le_bytes()),
            (Float, _) => {
                let number =
                    self.float().filter(|wide| (*wide as f32).is_finite() == wide.is_finite())?;
                out.extend((number as f32).to_le_bytes());
            }
        }
        Some(())
    }

    pub fn push_enum(self, out: &mut Vec<u8>, definition: &Enum) -> Result<(), Cause> {
        let number = match self {
            Self::Null if definition.is_null_value() => 0,
            Self::Text(name) => definition
                .number_of(name)
                .or_else(|| self.integer())
                .ok_or_else(|| Cause::UnknownEnumName(definition.name.clone()))?,
            _ => self.integer().ok_or(Cause::WrongValue)?,
        };
        push_varint(out, i64::from(number).cast_unsigned());
        Ok(())
    }

    /// Writes the fields of one of Google's messages whose JSON form is a string.
    pub fn push_spelt_message(self, out: &mut Vec<u8>, message: &Message) -> Option<()> {
        let Self::Text(text) = self else { return None };
        match message.shape {
            Shape::Timestamp => {
                let time = chrono::DateTime::parse_from_rfc3339(text).ok()?;
                let nanos = time.timestamp_subsec_nanos().cast_signed();
                prost_types::Timestamp { seconds: time.timestamp(), nanos }.encode_raw(out);
            }
            Shape::Duration => text.parse::<prost_types::Duration>().ok()?.encode_raw(out),
            // A path with an underscore would come back under another spelling.
            Shape::FieldMask if !text.contains('_') => {
                for path in text.split(',').filter(|path| !path.is_empty()) {
                    push_tag(out, 1, WireType::Length);
                    let start = start_length(out);
                    for byte in path.bytes() {
                        out.extend(byte.is_ascii_uppercase().then_some(b'_'));
                        out.push(byte.to_ascii_lowercase());
                    }
                    end_length(out, start);
                }
            }
            _ => return None,
        }
        Some(())
    }
}

/// Takes either alphabet, with or without padding.
pub(super) fn push_decoded_base64(out: &mut Vec<u8>, text: &[u8]) -> Option<()> {
    let engine = if memchr::memchr2(b'-', b'_', text).is_some() { &URL_SAFE } else { &STANDARD };
    engine.decode_vec(text, out).ok()
}
