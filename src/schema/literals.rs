//! The text inside GoogleSQL's literals, which its analyzer checks when a default is set.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

use super::Kind;

/// The text of a quoted token, or `None` if it has a prefix or an escape that GoogleSQL lacks.
pub(super) fn unquote(token: &str) -> Option<String> {
    let (prefix, rest) = token.split_once(['"', '\''])?;
    let (prefix, inside) = (prefix.to_ascii_lowercase(), &rest[..rest.len() - 1]);
    let is_bytes = match &*prefix {
        "r" | "rb" | "br" => return Some(inside.to_owned()),
        "b" => true,
        "" => false,
        _ => return None,
    };
    let (mut text, mut rest) = (String::new(), inside);
    while let Some((plain, escape)) = rest.split_once('\\') {
        text += plain;
        let (skipped, digits, radix) = match escape.chars().next()? {
            '0'..='3' => (0, 3, 8),
            'x' | 'X' => (1, 2, 16),
            'u' if !is_bytes => (1, 4, 16),
            'U' if !is_bytes => (1, 8, 16),
            letter => {
                let index = "abfnrtv\\?\"'`".find(letter)?;
                text.push("\x07\x08\x0c\n\r\t\x0b\\?\"'`".chars().nth(index)?);
                rest = &escape[1..];
                continue;
            }
        };
        let code = escape.get(skipped..skipped + digits).filter(|code| !code.starts_with('+'))?;
        text.push(char::from_u32(u32::from_str_radix(code, radix).ok()?)?);
        rest = &escape[skipped + digits..];
    }
    Some(text + rest)
}

/// Whether the text spells a value of this type.
pub(super) fn spells(text: &str, kind: Kind) -> bool {
    match kind {
        Kind::Date => date(text).is_some(),
        Kind::Time => time(text).is_some(),
        Kind::DateTime => datetime(text).is_some(),
        Kind::Timestamp => datetime(without_zone(text)).is_some(),
        Kind::Numeric => is_decimal_below(text.trim(), 1e29),
        Kind::BigNumeric => is_decimal_below(text.trim(), 5.789_604_461_865_81e38),
        Kind::Json => serde_json::from_str::<serde_json::Value>(text).is_ok(),
        _ => true,
    }
}

/// As in `[2020-01-01, UNBOUNDED)`.
pub(super) fn spells_range(text: &str, bound: Kind) -> bool {
    let inside = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(')'));
    let Some((start, end)) = inside.and_then(|inside| inside.split_once(',')) else { return false };
    let (start, end) = (start.trim(), end.trim());
    let is_open = |text: &str| ["UNBOUNDED", "NULL"].contains(&&*text.to_ascii_uppercase());
    let is_in_order = match (datetime(start), datetime(end)) {
        (Some(start), Some(end)) => start < end,
        _ => true,
    };
    is_in_order && [start, end].iter().all(|text| is_open(text) || spells(text, bound))
}

/// As the `1:2` of `INTERVAL '1:2' HOUR TO MINUTE`. The units count from YEAR, which is 0, to SECOND.
pub(super) fn spells_interval(text: &str, first: usize, last: usize) -> bool {
    const BEFORE_UNIT: [&str; 6] = ["", "-", " ", " ", ":", ":"];
    const SECOND: usize = 5;
    let mut rest = text;
    for (unit, separator) in BEFORE_UNIT.into_iter().enumerate().take(last + 1).skip(first) {
        let separator = if unit == first { "" } else { separator };
        let Some(mut number) = rest.strip_prefix(separator) else { return false };
        if matches!(separator, "" | " ") {
            number = number.strip_prefix(['+', '-']).unwrap_or(number);
        }
        rest =
            number.trim_start_matches(|c: char| c.is_ascii_digit() || (c, unit) == ('.', SECOND));
        if number[..number.len() - rest.len()].parse::<f64>().is_err() {
            return false;
        }
    }
    rest.is_empty()
}

fn is_decimal_below(text: &str, limit: f64) -> bool {
    // As a float, a NUMERIC of all nines rounds up to the limit, which itself starts with a one.
    let is_rounded = !text.trim_start_matches(['+', '-']).starts_with('1');
    text.parse::<f64>()
        .is_ok_and(|number| number.abs() < limit || (number.abs() == limit && is_rounded))
}

/// The numbers between the separators, of which the first has at most `first_digits` digits.
fn numbers<const N: usize>(text: &str, separator: char, first_digits: usize) -> Option<[u32; N]> {
    let mut numbers = Vec::new();
    for part in text.split(separator) {
        let most = if numbers.is_empty() { first_digits } else { 2 };
        if part.len() > most || !part.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        numbers.push(part.parse().ok()?);
    }
    numbers.try_into().ok()
}

fn date(text: &str) -> Option<NaiveDate> {
    let [year, month, day] = numbers(text, '-', 5)?;
    let has_whole_year = text.find('-') >= Some(4) && (1..=9999).contains(&year);
    NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day).filter(|_| has_whole_year)
}

fn time(text: &str) -> Option<NaiveTime> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let ([hour, minute, second], [_]) = (numbers(whole, ':', 2)?, numbers(fraction, '.', 6)?);
    let micros = format!("{fraction:0<6}").parse().ok()?;
    // GoogleSQL takes a leap second.
    NaiveTime::from_hms_micro_opt(hour, minute, second - u32::from(second == 60), micros)
}

fn datetime(text: &str) -> Option<NaiveDateTime> {
    let (day, of_day) = text.split_once([' ', 'T', 't']).unwrap_or((text, "0:0:0"));
    Some(date(day)?.and_time(time(of_day)?))
}

/// Takes off `Z`, an offset, or a zone's name. Whether a zone of that name exists is left to BigQuery.
fn without_zone(text: &str) -> &str {
    if let Some((rest, name)) = text.rsplit_once(' ')
        && (name.starts_with(char::is_uppercase) && name.len() > 2 && rest.contains(':'))
    {
        return rest;
    }
    let is_offset = |offset: &str| {
        let hours = numbers(offset, ':', 2).map(|[hours, _]| hours);
        let digits =
            || numbers(offset, ':', 4).map(|[all]| if offset.len() > 2 { all / 100 } else { all });
        hours.or_else(digits).is_some_and(|hours| hours <= 14)
    };
    match text.rsplit_once(['+', '-']) {
        Some((rest, offset)) if is_offset(offset) && rest.contains(':') => rest,
        _ => text.strip_suffix(['Z', 'z']).filter(|rest| rest.contains(':')).unwrap_or(text),
    }
}
