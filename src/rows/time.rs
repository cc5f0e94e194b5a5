//! Times and durations: their ranges, and their text.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::cursor::Bits;
use super::fault::{Cause, Result};
use super::json_text::push_digits;
use crate::schema::EpochUnit;

const NANOS: i32 = 1_000_000_000;
/// Protobuf's limit, which is 10,000 years.
const MAX_DURATION_SECONDS: u64 = 315_576_000_000;

/// BigQuery and protobuf both take the years 1 to 9999, and neither takes a leap second.
fn in_range(time: NaiveDateTime) -> Option<NaiveDateTime> {
    Some(time).filter(|time| (1..=9999).contains(&time.year()) && time.nanosecond() < NANOS as u32)
}

pub(super) fn of_timestamp([seconds, nanos]: [Bits; 2]) -> Result<NaiveDateTime> {
    let time = DateTime::from_timestamp(seconds.0.cast_signed(), nanos.as_i32().cast_unsigned());
    time.and_then(|time| in_range(time.naive_utc()))
        .ok_or_else(|| Cause::Invalid("Timestamp, in the years 1 to 9999").into())
}

pub(super) fn of_count(count: i64, unit: EpochUnit) -> Option<NaiveDateTime> {
    let time = match unit {
        EpochUnit::Seconds => DateTime::from_timestamp(count, 0)?,
        EpochUnit::Milliseconds => DateTime::from_timestamp_millis(count)?,
        EpochUnit::Microseconds => DateTime::from_timestamp_micros(count)?,
        EpochUnit::Nanoseconds => DateTime::from_timestamp_nanos(count),
    };
    in_range(time.naive_utc())
}

/// The time in UTC of a local time that is so many seconds ahead of it.
pub(super) fn in_utc(local: NaiveDateTime, offset_seconds: i64) -> Option<NaiveDateTime> {
    in_range(local.checked_sub_offset(FixedOffset::east_opt(offset_seconds.try_into().ok()?)?)?)
}

pub(super) fn of_days(days: i64) -> Option<NaiveDateTime> {
    in_range(NaiveDate::from_epoch_days(days.try_into().ok()?)?.into())
}

pub(super) fn of_date([year, month, day]: [Bits; 3]) -> Option<NaiveDateTime> {
    let [month, day] = [month, day].map(|part| part.as_i32().cast_unsigned());
    in_range(NaiveDate::from_ymd_opt(year.as_i32(), month, day)?.into())
}

pub(super) fn of_time_of_day(parts: [Bits; 4]) -> Option<NaiveDateTime> {
    let [hours, minutes, seconds, nanos] = parts.map(|part| part.as_i32().cast_unsigned());
    in_range(
        NaiveDate::default()
            .and_time(NaiveTime::from_hms_nano_opt(hours, minutes, seconds, nanos)?),
    )
}

pub(super) fn parse_time(text: &str) -> Option<NaiveDateTime> {
    in_range(NaiveDate::default().and_time(text.parse().ok()?))
}

pub(super) fn parse_date(text: &str) -> Option<NaiveDateTime> {
    in_range(text.parse::<NaiveDate>().ok()?.into())
}

/// A date, and perhaps a time after a `T` or a space.
pub(super) fn parse_datetime(text: &str) -> Option<NaiveDateTime> {
    match text.split_once(['T', 't', ' ']) {
        Some((date, time)) => Some(parse_date(date)?.date().and_time(parse_time(time)?.time())),
        None => parse_date(text),
    }
}

/// As BigQuery does, this takes a time with no zone to be in UTC.
pub(super) fn parse_timestamp(text: &str) -> Option<NaiveDateTime> {
    if let Ok(time) = text.parse::<DateTime<FixedOffset>>() {
        return in_range(time.naive_utc());
    }
    // PostgreSQL and BigQuery itself leave out an offset's minutes, as in `+00` or `-8`.
    if let Some(sign) = text.rfind(['+', '-']).filter(|&sign| text[..sign].contains(':')) {
        let hours: i8 = text[sign..].parse().ok().filter(|_| text.len() - sign <= 3)?;
        return in_utc(parse_datetime(text[..sign].trim_end())?, i64::from(hours) * 3600);
    }
    parse_datetime(text)
}

/// How many digits of a second are kept.
#[derive(Clone, Copy)]
pub(super) enum Precision {
    /// BigQuery's.
    Microseconds,
    /// Protobuf's.
    Nanoseconds,
}

#[inline]
fn two_digits(number: u32) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}

#[inline]
pub(super) fn push_date(out: &mut Vec<u8>, date: NaiveDate) {
    let year = date.year().cast_unsigned();
    let [[a, b], [c, d], [e, f], [g, h]] =
        [year / 100, year, date.month(), date.day()].map(two_digits);
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

#[inline]
pub(super) fn push_time(out: &mut Vec<u8>, time: NaiveTime, precision: Precision) {
    let [[a, b], [c, d], [e, f]] = [time.hour(), time.minute(), time.second()].map(two_digits);
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    push_fraction(out, time.nanosecond(), precision);
}

/// RFC 3339, in UTC.
#[inline]
pub(super) fn push_timestamp(out: &mut Vec<u8>, time: NaiveDateTime, precision: Precision) {
    push_date(out, time.date());
    out.push(b'T');
    push_time(out, time.time(), precision);
    out.push(b'Z');
}

/// None, three, six or nine digits, as few as it takes.
#[inline]
fn push_fraction(out: &mut Vec<u8>, nanos: u32, precision: Precision) {
    let last = match precision {
        Precision::Microseconds => 0,
        Precision::Nanoseconds => nanos % 1000,
    };
    let groups = [nanos / 1_000_000, nanos / 1000 % 1000, last];
    let Some(end) = groups.iter().rposition(|group| *group != 0) else { return };
    out.push(b'.');
    for group in &groups[..=end] {
        let [tens, ones] = two_digits(*group);
        out.extend_from_slice(&[b'0' + (group / 100) as u8, tens, ones]);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Duration {
    is_negative: bool,
    seconds: u64,
    nanos: u32,
}

impl Duration {
    pub fn of([seconds, nanos]: [Bits; 2]) -> Result<Self> {
        let (seconds, nanos) = (seconds.0.cast_signed(), nanos.as_i32());
        let has_two_signs = (seconds < 0 && nanos > 0) || (seconds > 0 && nanos < 0);
        if has_two_signs
            || seconds.unsigned_abs() > MAX_DURATION_SECONDS
            || nanos.unsigned_abs() >= NANOS as u32
        {
            return Err(Cause::Invalid("Duration").into());
        }
        Ok(Self {
            is_negative: seconds < 0 || nanos < 0,
            seconds: seconds.unsigned_abs(),
            nanos: nanos.unsigned_abs(),
        })
    }

    pub fn as_seconds(self) -> f64 {
        const EXACT_SECONDS: u64 = (1 << 53) / NANOS as u64 - 1;
        // One division rounds once, so that 1.1 seconds is 1.1.
        let size = if self.seconds <= EXACT_SECONDS {
            (self.seconds * NANOS as u64 + u64::from(self.nanos)) as f64 / f64::from(NANOS)
        } else {
            self.seconds as f64 + f64::from(self.nanos) / f64::from(NANOS)
        };
        if self.is_negative { -size } else { size }
    }

    fn push_sign(self, out: &mut Vec<u8>) {
        if self.is_negative {
            out.push(b'-');
        }
    }

    /// The exact number of seconds.
    pub fn push_decimal(self, out: &mut Vec<u8>) {
        self.push_sign(out);
        push_digits(out, self.seconds);
        push_fraction(out, self.nanos, Precision::Nanoseconds);
    }

    fn hours_minutes_seconds(self) -> [u64; 3] {
        [self.seconds / 3600, self.seconds / 60 % 60, self.seconds % 60]
    }

    /// ISO 8601, as in `P0Y0M0DT0H0M1.500S`, where each part has its own sign.
    pub fn push_iso_interval(self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"P0Y0M0DT");
        for (part, unit) in self.hours_minutes_seconds().into_iter().zip(*b"HMS") {
            let nanos = if unit == b'S' { self.nanos } else { 0 };
            if part > 0 || nanos >= 1000 {
                self.push_sign(out);
            }
            push_digits(out, part);
            push_fraction(out, nanos, Precision::Microseconds);
            out.push(unit);
        }
    }

    /// GoogleSQL's canonical form, as in `0-0 0 0:0:1.500`.
    pub fn push_sql_interval(self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"0-0 0 ");
        self.push_sign(out);
        for part in self.hours_minutes_seconds() {
            push_digits(out, part);
            out.push(b':');
        }
        out.pop();
        push_fraction(out, self.nanos, Precision::Microseconds);
    }
}
