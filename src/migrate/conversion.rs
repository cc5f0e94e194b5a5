//! The SQL that turns one stored value into what the encoder would now write for it.

use foldhash::HashMap;

use crate::enum_value::stored_names;
use crate::evolve::meaning;
use crate::schema::{Column, Conversion, FieldKind, Kind, Parameters, Type};
use crate::text::quoted;

/// `None` if no faithful conversion is known. `value` is NULL, or one value of `old`.
pub(super) fn convert(value: &str, old: &Column, new: &Column) -> Option<String> {
    use Conversion::*;
    let (from, to) = (old.ty.kind, new.ty.kind);
    let after = new.source().map_or(Value, |source| source.conversion.clone());
    let before = match (old.source().map(|source| &source.conversion), &new.origin) {
        (Some(known), _) if *known != Unknown => known.clone(),
        // With nothing to say otherwise, the field has kept its type.
        _ if from == to => after.clone(),
        (_, Some(field)) => field.value_type.conversion_to(from),
        (_, None) => Value,
    };
    let call = |function: &str| Some(format!("{function}({value})"));
    match (&before, &after, from, to) {
        (EnumName(old), EnumNumber(_) | Value, Kind::String, Kind::Int64) => {
            let pairs = old.iter().map(|value| (quoted(&value.name), value.number.to_string()));
            Some(case(value, pairs, &cast(value, to)))
        }
        (EnumNumber(_) | Value, EnumName(new), Kind::Int64, Kind::String) => {
            let pairs = stored_names(new)
                .into_values()
                .map(|value| (value.number.to_string(), quoted(&value.name)));
            Some(case(value, pairs, &cast(value, to)))
        }
        (EnumName(_), Value, Kind::String, Kind::String)
        | (EnumNumber(_), Value, Kind::Int64, Kind::Int64)
        | (Value, EnumNumber(_), Kind::Int64, Kind::Int64) => Some(value.to_owned()),
        (Value, Microseconds, Kind::Int64, _) => call("TIMESTAMP_MICROS"),
        (Microseconds, Value, _, Kind::Int64) => call("UNIX_MICROS"),
        (Value, Milliseconds, Kind::Int64, _) => call("TIMESTAMP_MILLIS"),
        (Milliseconds, Value, _, Kind::Int64) => call("UNIX_MILLIS"),
        (Value, Seconds, Kind::Int64, _) => call("TIMESTAMP_SECONDS"),
        (Seconds, Value, _, Kind::Int64) => call("UNIX_SECONDS"),
        // The encoder cuts nanoseconds towards the past, also before 1970.
        (Value, Nanoseconds, Kind::Int64, _) if new.ty == Kind::Timestamp.into() => {
            Some(format!("TIMESTAMP_MICROS(DIV({value}, 1000) - IF(MOD({value}, 1000) < 0, 1, 0))"))
        }
        (Value, Days, Kind::Int64, _) => call("DATE_FROM_UNIX_DATE"),
        (Days, Value, _, Kind::Int64) => call("UNIX_DATE"),
        (Value, Base64, Kind::Bytes, Kind::String) => call("TO_BASE64"),
        (Base64, Value, Kind::String, Kind::Bytes) => call("FROM_BASE64"),
        (Value, Timestamp, Kind::String, Kind::Timestamp) => retype(value, &Value, old.ty, new.ty),
        (Value, JsonText, Kind::String, _) => Some(parse_json(&format!("NULLIF({value}, '')"))),
        _ if before == Unknown => retype(value, &after, old.ty, new.ty).filter(|_| from == to),
        _ if meaning::between(&before, &after).is_some() => None,
        _ => match (rewritten_values(&before, &after), &after) {
            (pairs, _) if pairs.is_empty() => retype(value, &after, old.ty, new.ty),
            (pairs, EnumName(_)) if (from, to) == (Kind::String, Kind::String) => {
                Some(case(value, pairs.into_iter(), value))
            }
            (pairs, EnumNumber(_)) if from == to => Some(case(value, pairs.into_iter(), value)),
            _ => None,
        },
    }
}

pub(super) fn has_other_enum_values(old: &Column, new: &Column) -> bool {
    let conversions = old.source().zip(new.source());
    conversions
        .is_some_and(|(old, new)| !rewritten_values(&old.conversion, &new.conversion).is_empty())
}

/// Each enum value that is stored as something else now, as literals before and after.
fn rewritten_values(before: &Conversion, after: &Conversion) -> Vec<(String, String)> {
    let (Some(old), Some(new)) = (before.enum_values(), after.enum_values()) else {
        return Vec::new();
    };
    let mut pairs = Vec::new();
    if matches!(after, Conversion::EnumNumber(_)) {
        let numbers: HashMap<_, _> = new.iter().map(|value| (&value.name, value.number)).collect();
        for value in old.iter() {
            let now = numbers.get(&value.name).filter(|now| **now != value.number);
            pairs.extend(now.map(|now| (value.number.to_string(), now.to_string())));
        }
    } else {
        let names = stored_names(new);
        for value in old.iter() {
            let now = names.get(&value.number).filter(|now| now.name != value.name);
            pairs.extend(now.map(|now| (quoted(&value.name), quoted(&now.name))));
        }
    }
    pairs
}

/// The same value in another type.
fn retype(value: &str, conversion: &Conversion, old: Type, new: Type) -> Option<String> {
    use Conversion::{ListJson, MapJson, MessageJson, RecursionJson, StructJson, Value};
    use Kind::*;
    let is_json =
        matches!(conversion, StructJson | MessageJson | RecursionJson | ListJson(_) | MapJson(_));
    let has_fewer_decimals = new.digits().is_some_and(|(_, scale)| match old.digits() {
        Some((_, old_scale)) => scale < old_scale,
        None => (old.kind, new.kind) == (Float64, Int64),
    });
    // As in a row, an empty string is no value.
    let text = format!("NULLIF({value}, '')");
    Some(match (old.kind, new.kind) {
        // CAST would round without a word.
        _ if has_fewer_decimals => {
            let (rounded, error) = (
                format!("ROUND({value}, {})", new.digits()?.1),
                quoted(&format!("a value has more decimals than {new} holds")),
            );
            format!(
                "CASE WHEN {value} != {rounded} THEN ERROR({error}) ELSE {} END",
                cast(value, new.kind)
            )
        }
        (Range, Range) if old != new => return None,
        (Timestamp, Timestamp) if old != new && old.parameters == Parameters::SecondDigits(12) => {
            return None;
        }
        (from, to) if from == to => value.to_owned(),
        (Float64, Numeric | BigNumeric) => parse_decimal(&shortest_digits(value), new),
        (Int64 | Float64 | Numeric | BigNumeric, Float64 | Numeric | BigNumeric | Int64) => {
            cast(value, new.kind)
        }
        (String, Json) if is_json => parse_json(value),
        (Json, String) if is_json => format!("IF({value} IS NULL, NULL, TO_JSON_STRING({value}))"),
        // A CAST would use the project's default time zone.
        (Timestamp, Date | DateTime) | (DateTime, Timestamp) => {
            format!("{}({value}, 'UTC')", new.kind)
        }
        (DateTime, Date) => cast(value, new.kind),
        (String, Timestamp) if *conversion == Conversion::Timestamp => parse_time(value, new),
        _ if *conversion != Value => return None,
        (Int64 | Numeric | BigNumeric | Bool | Date | Bytes, String)
        | (Bool, Int64)
        | (String, Bytes) => cast(value, new.kind),
        (String, Int64 | Float64 | Bool | Date) => cast(&text, new.kind),
        (String, Numeric | BigNumeric) => parse_decimal(&text, new),
        (String, Time | DateTime | Timestamp) => parse_time(&text, new),
        _ => return None,
    })
}

/// By default, `PARSE_JSON` stops at a number such as 67.174118, which a load job takes.
fn parse_json(text: &str) -> String {
    format!("PARSE_JSON({text}, wide_number_mode => 'round')")
}

/// The shortest decimal that reads back as a FLOAT64, which is what the encoder rounds. A CAST would
/// keep the binary error, and make 19.98999… of 19.99.
fn shortest_digits(value: &str) -> String {
    let attempt =
        |digits| format!("WHEN CAST(FORMAT('%.{digits}g', {value}) AS FLOAT64) THEN {digits}");
    format!("FORMAT('%.*g', CASE {value} {} {} ELSE 17 END, {value})", attempt(15), attempt(16))
}

fn parse_decimal(text: &str, ty: Type) -> String {
    match ty.digits() {
        // Otherwise the CAST would round to nine decimals, and the column would round that again.
        Some((_, scale)) if ty.kind == Kind::Numeric && ty != Kind::Numeric.into() => {
            cast(&format!("ROUND({}, {scale})", cast(text, Kind::BigNumeric)), ty.kind)
        }
        _ => cast(text, ty.kind),
    }
}

/// Like the encoder, this cuts a second to six digits, and takes a time with no zone to be in UTC.
fn parse_time(text: &str, ty: Type) -> String {
    // This type should keep the digits. A CAST cannot, so such a value is left to stop the copy.
    let cut = if ty.parameters == Parameters::SecondDigits(12) {
        text.to_owned()
    } else {
        format!(r"REGEXP_REPLACE({text}, r'(\.\d{{6}})\d+', r'\1')")
    };
    if ty.kind != Kind::Timestamp {
        return cast(&cut, ty.kind);
    }
    let (zoned, plain) = (cast(&cut, Kind::Timestamp), cast(&cut, Kind::DateTime));
    format!("IF(REGEXP_CONTAINS({text}, r':.*[-+A-Za-z]'), {zoned}, TIMESTAMP({plain}, 'UTC'))")
}

/// What the column holds in a row whose field was unset, unless that is NULL.
pub(super) fn unset_value(column: &Column) -> Option<String> {
    let source = column.source().filter(|source| !source.has_presence)?;
    let text = match (source.kind.as_ref(), &source.conversion, column.ty.kind) {
        (Some(FieldKind::Message(_)), ..) | (.., Kind::Json | Kind::Record) => return None,
        (_, Conversion::EnumName(values), _) => stored_names(values).get(&0)?.name.clone(),
        (Some(FieldKind::Text | FieldKind::Bytes) | None, _, Kind::String | Kind::Bytes) => {
            String::new()
        }
        (Some(FieldKind::Text), ..) => return None,
        (_, _, Kind::Bool) | (Some(FieldKind::Bool), _, Kind::String) => "false".to_owned(),
        (Some(FieldKind::Float), _, Kind::String) => "0.0".to_owned(),
        (Some(_), _, Kind::Timestamp) => "1970-01-01 00:00:00+00".to_owned(),
        (Some(_), _, Kind::Date) => "1970-01-01".to_owned(),
        (.., Kind::String | Kind::Int64 | Kind::Float64 | Kind::Numeric | Kind::BigNumeric) => {
            "0".to_owned()
        }
        _ => return None,
    };
    Some(cast(&quoted(&text), column.ty.kind))
}

/// The column itself enforces a length or a precision, which a CAST cannot state.
fn cast(value: &str, kind: Kind) -> String {
    format!("CAST({value} AS {kind})")
}

fn case(value: &str, pairs: impl Iterator<Item = (String, String)>, otherwise: &str) -> String {
    let branches: String = pairs.map(|(old, new)| format!(" WHEN {old} THEN {new}")).collect();
    if branches.is_empty() {
        otherwise.to_owned()
    } else {
        format!("CASE {value}{branches} ELSE {otherwise} END")
    }
}
