//! Reads the time that a field stands for: a count, text, or one of Google's messages.

use chrono::NaiveDateTime;

use super::cursor::Bits;
use super::decoder::{Datum, Decoder, Item};
use super::fault::{Cause, Result};
use super::json_text::utf8;
use super::time;
use super::types::{self, Message, Shape};
use crate::schema::{EpochUnit, Kind, Type};

/// So many microseconds lie between 1970 and either late 1966 or early 1973. A real time in seconds
/// or milliseconds falls into that span if it is read as microseconds.
const SUSPECT_MICROSECONDS: u64 = 100_000_000_000_000;

impl Decoder<'_> {
    /// The value for a column of type `ty`. An empty string stands for none.
    #[inline]
    pub fn time(
        &mut self,
        kind: types::Kind,
        item: Item,
        ty: Type,
        unit: Option<EpochUnit>,
    ) -> Result<Option<NaiveDateTime>> {
        let Some(message) = self.types.message_of(kind) else {
            return of_scalar(self.datum(kind, item.bits), ty, unit);
        };
        let time = match message.shape {
            Shape::Timestamp => Some(time::of_timestamp(self.fields(message, item)?)?),
            Shape::Date => time::of_date(self.fields(message, item)?),
            Shape::TimeOfDay => time::of_time_of_day(self.fields(message, item)?),
            Shape::DateTime => self.date_time(message, item, ty)?,
            _ => {
                let [wrapped] = self.fields(message, item)?;
                return of_scalar(self.datum(message.fields[0].kind, wrapped), ty, unit);
            }
        };
        Ok(Some(time.ok_or(Cause::DoesNotFit(ty))?))
    }

    #[inline(never)]
    fn date_time(
        &mut self,
        message: &Message,
        item: Item,
        ty: Type,
    ) -> Result<Option<NaiveDateTime>> {
        const UTC_OFFSET: usize = 7;
        const TIME_ZONE: usize = 8;
        let frame = self.open(message, item)?;
        let part = |index| self.get(frame, index).unwrap_or_default().bits;
        let (date, clock) =
            (time::of_date([0, 1, 2].map(part)), time::of_time_of_day([3, 4, 5, 6].map(part)));
        let local = date.zip(clock).map(|(date, clock)| date.date().and_time(clock.time()));

        let zone = [UTC_OFFSET, TIME_ZONE].into_iter().find_map(|index| {
            Some((self.types.message_of(message.fields[index].kind)?, self.get(frame, index)?))
        });
        let offset_seconds = match zone {
            _ if ty.kind == Kind::DateTime => {
                if zone.is_some() {
                    self.skip(|| Cause::ZoneHasNoColumn);
                }
                0
            }
            Some((duration, offset)) if duration.shape == Shape::Duration => {
                let [seconds]: [Bits; 1] = self.fields(duration, offset)?;
                seconds.0.cast_signed()
            }
            Some((zone, name)) if self.is_utc(zone, name)? => 0,
            _ => return Err(Cause::NoOffset.into()),
        };
        self.close(frame);
        Ok(local.and_then(|local| time::in_utc(local, offset_seconds)))
    }

    fn is_utc(&mut self, zone: &Message, item: Item) -> Result<bool> {
        let [id] = self.fields(zone, item)?;
        let name = zone.fields.first().map(|field| self.datum(field.kind, id));
        Ok(matches!(name, Some(Datum::Text(b"UTC" | b"Etc/UTC"))))
    }
}

fn of_scalar(datum: Datum, ty: Type, unit: Option<EpochUnit>) -> Result<Option<NaiveDateTime>> {
    let count = match datum {
        Datum::Text([]) => return Ok(None),
        Datum::Text(text) => {
            let parse = match ty.kind {
                Kind::Timestamp => time::parse_timestamp,
                Kind::DateTime => time::parse_datetime,
                Kind::Date => time::parse_date,
                _ => time::parse_time,
            };
            return Ok(Some(parse(utf8(text)?).ok_or(Cause::DoesNotFit(ty))?));
        }
        Datum::Signed(count) => count,
        Datum::Unsigned(count) => count.try_into().map_err(|_| Cause::DoesNotFit(ty))?,
        _ => return Err(Cause::DoesNotFit(ty).into()),
    };
    let time = match unit {
        _ if ty.kind == Kind::Date => time::of_days(count).ok_or(Cause::DoesNotFit(ty))?,
        Some(unit) => time::of_count(count, unit).ok_or(Cause::DoesNotFit(ty))?,
        None if count != 0 && count.unsigned_abs() < SUSPECT_MICROSECONDS => {
            return Err(Cause::NoUnit("between 1967 and 1973").into());
        }
        None => time::of_count(count, EpochUnit::Microseconds)
            .ok_or(Cause::NoUnit("outside the years 1 to 9999"))?,
    };
    Ok(Some(time))
}
