//! Writes a scalar as a column's type, if it fits.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::NaiveDateTime;

use super::decimal;
use super::decoder::Datum;
use super::fault::{Cause, Result};
use super::json_text::{float_text, one_value, push_plain, utf8};
use super::output::Output;
use super::time::{self, Precision};
use crate::schema::{Kind, Parameters, Type};

/// Whether a value was written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Written {
    Value,
    /// An empty string stands for no value in a column that is not text.
    Nothing,
}

/// The usual pairs of types are here, to be inlined, and all others in [`convert`].
#[inline(always)]
pub(super) fn cast<O: Output>(
    output: O,
    out: &mut Vec<u8>,
    datum: Datum,
    ty: &Type,
) -> Result<Written> {
    match (datum, ty.kind) {
        (Datum::Text(text), Kind::String) => return string::<O>(out, text, ty),
        (Datum::Signed(number), Kind::Int64) => O::integer(out, number),
        (Datum::Bool(value), Kind::Bool) => O::boolean(out, value),
        (Datum::Double(number), Kind::Float64) => O::double(out, number),
        (Datum::Float(number), Kind::Float64) => O::float(out, number),
        (Datum::Unsigned(number), Kind::Int64) => {
            O::integer(out, number.try_into().map_err(|_| Cause::UnsignedOverflow)?)
        }
        _ => return convert(output, out, datum, ty),
    }
    Ok(Written::Value)
}

#[inline(always)]
pub(super) fn string<O: Output>(out: &mut Vec<u8>, text: &[u8], ty: &Type) -> Result<Written> {
    if let Parameters::MaxLength(most) = ty.parameters
        && utf8(text)?.chars().count() as u64 > most
    {
        return Err(Cause::DoesNotFit(*ty).into());
    }
    O::text(out, text)?;
    Ok(Written::Value)
}

/// Valid JSON on one line, for a JSON or a STRING column.
pub(super) fn json<O: Output>(
    output: O,
    out: &mut Vec<u8>,
    text: &[u8],
    ty: &Type,
) -> Result<Written> {
    if ty.kind == Kind::String {
        return string::<O>(out, text, ty);
    }
    output.json(out, text)?;
    Ok(Written::Value)
}

/// ASCII that needs no escapes: as it is in a STRING column, and as a JSON string in a JSON one.
pub(super) fn word<O: Output>(
    output: O,
    out: &mut Vec<u8>,
    text: &[u8],
    ty: &Type,
) -> Result<Written> {
    if *ty == Kind::String.into() {
        O::plain_text(out, |out| out.extend_from_slice(text));
        return Ok(Written::Value);
    }
    if ty.kind == Kind::String {
        return string::<O>(out, text, ty);
    }
    let mut quoted = Vec::new();
    push_plain(&mut quoted, text);
    json(output, out, &quoted, ty)
}

/// Writes the part of a time that the column holds.
pub(super) fn time<O: Output>(out: &mut Vec<u8>, time: NaiveDateTime, ty: &Type) {
    match ty.kind {
        Kind::Date => O::date(out, time.date()),
        Kind::Time => {
            O::plain_text(out, |out| time::push_time(out, time.time(), Precision::Microseconds))
        }
        Kind::DateTime => O::plain_text(out, |out| {
            time::push_date(out, time.date());
            out.push(b' ');
            time::push_time(out, time.time(), Precision::Microseconds);
        }),
        _ if ty.parameters == Parameters::SecondDigits(12) => {
            O::plain_text(out, |out| time::push_timestamp(out, time, Precision::Nanoseconds))
        }
        _ => O::timestamp(out, time),
    }
}

fn convert<O: Output>(output: O, out: &mut Vec<u8>, datum: Datum, ty: &Type) -> Result<Written> {
    let (mut digits, mut decimals) = (itoa::Buffer::new(), zmij::Buffer::new());
    let text = match (datum, ty.kind) {
        (Datum::Text(bytes) | Datum::Bytes(bytes), Kind::Bytes) => {
            if matches!(ty.parameters, Parameters::MaxLength(most) if bytes.len() as u64 > most) {
                return Err(Cause::DoesNotFit(*ty).into());
            }
            O::bytes(out, bytes);
            return Ok(Written::Value);
        }
        (Datum::Bytes(bytes), _) => {
            return word(output, out, BASE64_STANDARD.encode(bytes).as_bytes(), ty);
        }
        (Datum::Text([]), _) => return Ok(Written::Nothing),
        (Datum::Text(text), Kind::Json) => return json(output, out, &one_value(text)?, ty),
        (Datum::Text(text), _) => utf8(text)?,

        (Datum::Signed(number), Kind::Bool) => {
            return cast(output, out, Datum::Bool(number != 0), ty);
        }
        (Datum::Unsigned(number), Kind::Bool) => {
            return cast(output, out, Datum::Bool(number != 0), ty);
        }
        (Datum::Signed(number), _) => digits.format(number),
        (Datum::Unsigned(number), _) => digits.format(number),

        (Datum::Bool(value), Kind::String | Kind::Json) => {
            if value {
                "true"
            } else {
                "false"
            }
        }
        (Datum::Bool(value), _) => digits.format(u8::from(value)),

        (Datum::Float(number), Kind::Int64) => {
            return convert(output, out, Datum::Double(number.into()), ty);
        }
        // The cast saturates, so only a whole number within range comes back the same.
        (Datum::Double(number), Kind::Int64) if number as i128 as f64 == number => {
            digits.format(number as i128)
        }
        (Datum::Float(number), _) => float_text(&mut decimals, number),
        (Datum::Double(number), _) => float_text(&mut decimals, number),
    };
    parse(output, out, text, ty)
}

/// Reads text, a field's own or that of a number, as the column's type.
fn parse<O: Output>(output: O, out: &mut Vec<u8>, text: &str, ty: &Type) -> Result<Written> {
    let misfit = || Cause::DoesNotFit(*ty);
    match ty.kind {
        Kind::Int64 => O::integer(out, text.parse().map_err(|_| misfit())?),
        Kind::Float64 => {
            let number: f64 = text.parse().map_err(|_| misfit())?;
            // Rust reads digits that are too large as an infinity.
            if number.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) {
                return Err(misfit().into());
            }
            O::double(out, number);
        }
        Kind::Bool => O::boolean(out, text.to_ascii_lowercase().parse().map_err(|_| misfit())?),
        Kind::Numeric | Kind::BigNumeric => {
            let digits = decimal::fit(text, *ty).ok_or_else(misfit)?;
            O::plain_text(out, |out| out.extend_from_slice(digits.as_bytes()));
        }
        // JSON has no numbers for these.
        Kind::Json if matches!(text, "NaN" | "Infinity" | "-Infinity") => {
            return word(output, out, text.as_bytes(), ty);
        }
        Kind::Json => return json(output, out, text.as_bytes(), ty),
        // Only BigQuery can judge a GEOGRAPHY or an INTERVAL.
        _ => return string::<O>(out, text.as_bytes(), ty),
    }
    Ok(Written::Value)
}
