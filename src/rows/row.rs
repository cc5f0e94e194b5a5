//! Writes one message as a row, column by column.

use super::cast::{self, Written, cast};
use super::cursor::Bits;
use super::decoder::{Datum, Decoder, Frame, Item};
use super::fast_copy::FixedText;
use super::fault::{Cause, Result};
use super::json_text::push_digits;
use super::limits::MAX_ROW_MIB;
use super::message_bytes::MessageBytes;
use super::message_json::MessageJson;
use super::output::{Output, RowFormat};
use super::plan::{Action, Column, Gap, Record};
use super::time::{self, Duration, Precision};
use super::types::{Cardinality, Field, Message, Shape};
use crate::schema::{Kind, Mode, Type};
use crate::text::dotted;

pub(super) struct Row<'a, O> {
    pub output: O,
    pub decoder: Decoder<'a>,
    pub out: &'a mut Vec<u8>,
    /// Where the row starts in `out`.
    pub start: usize,
    /// Room for one value's text, before it is escaped.
    pub text: &'a mut Vec<u8>,
    /// The URL of the `Any` that was last opened as a RECORD.
    pub type_url: Bits,
    /// The messages that have no columns, which [`Gap::Hollow`] refers to.
    pub hollows: &'a [Record],
}

impl<'a, O: Output> Row<'a, O> {
    pub fn record(&mut self, record: &Record, item: Item) -> Result {
        let start = O::start_record(self.out);
        self.columns(record, item)?;
        O::end_record(self.out, start);
        Ok(())
    }

    pub fn columns(&mut self, record: &Record, item: Item) -> Result {
        let message = &self.decoder.types.messages[record.message];
        let frame = self.decoder.open(message, item)?;
        if message.shape == Shape::Any {
            self.type_url = self.decoder.get(frame, 0).unwrap_or_default().bits;
        }
        for (index, gap) in &record.gaps {
            if let Some(item) = self.decoder.get(frame, *index) {
                self.gap(gap, message, (frame, *index), item)?;
            }
        }
        for column in &record.columns {
            if let Err(fault) = self.column(column, &message.fields[column.field], frame) {
                return Err(fault.in_column(&column.name));
            }
        }
        self.decoder.close(frame);
        self.check_size()
    }

    /// Notes what is lost of a field that is set and has no column.
    #[cold]
    fn gap(
        &mut self,
        gap: &Gap,
        message: &Message,
        (frame, index): (Frame, usize),
        item: Item,
    ) -> Result {
        let field = &message.fields[index];
        let Gap::Hollow(hollow) = *gap else {
            self.decoder.skip(|| Cause::NoColumn(dotted(&message.name, &field.name)));
            return Ok(());
        };
        let hollow = &self.hollows[hollow];
        if field.cardinality != Cardinality::Repeated {
            return self.columns(hollow, item);
        }
        let mut items = self.decoder.items(frame, index, field);
        while let Some(item) = self.decoder.next_item(&mut items)? {
            self.columns(hollow, item)?;
        }
        Ok(())
    }

    #[inline]
    fn check_size(&self) -> Result {
        if self.out.len() - self.start > MAX_ROW_MIB << 20 {
            Err(Cause::RowTooLarge.into())
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn column(&mut self, column: &Column, field: &Field, frame: Frame) -> Result {
        match self.decoder.get(frame, column.field) {
            None if field.cardinality != Cardinality::Always && column.mode != Mode::Required => {
                Ok(())
            }
            None => self.unset(column, field, frame),
            Some(_) if field.cardinality == Cardinality::Repeated => {
                self.list(column, field, frame)
            }
            Some(item) => self.single(column, field, item),
        }
    }

    /// Most of a sparse message is zero values, so the bytes for each are worked out only once.
    #[inline(always)]
    fn unset(&mut self, column: &Column, field: &Field, frame: Frame) -> Result {
        match column.when_unset[self.output.format() as usize].get() {
            Some(bytes) => bytes.push_to(self.out),
            None => self.first_unset(column, field, frame)?,
        }
        Ok(())
    }

    #[cold]
    fn first_unset(&mut self, column: &Column, field: &Field, frame: Frame) -> Result {
        let start = self.out.len();
        match field.cardinality {
            Cardinality::Always => self.single(column, field, Item::default())?,
            Cardinality::Optional => self.missing(column)?,
            Cardinality::Repeated => self.list(column, field, frame)?,
        }
        let _ = column.when_unset[self.output.format() as usize]
            .set(FixedText::new(&self.out[start..]));
        Ok(())
    }

    fn missing(&self, column: &Column) -> Result {
        // A load job reads a missing key as NULL. The other two ways can fill in the default.
        let takes_default = column.has_default && self.output.format() != RowFormat::Load;
        if column.mode == Mode::Required && !takes_default {
            Err(Cause::Missing.into())
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn single(&mut self, column: &Column, field: &Field, item: Item) -> Result {
        let start = self.out.len();
        let is_list_of_one = column.mode == Mode::Repeated;
        if is_list_of_one {
            O::start_list(self.out, &column.key);
            O::start_item(self.out, &column.key);
        } else {
            O::start_value(self.out, &column.key);
        }
        let value_start = self.out.len();
        if self.value(column, field, item)? == Written::Nothing
            || (column.mode != Mode::Nullable && self.is_null(value_start))
        {
            self.out.truncate(start);
            return self.missing(column);
        }
        O::end_value(self.out);
        if is_list_of_one {
            O::end_list(self.out);
        }
        Ok(())
    }

    /// A load job takes JSON's `null` for no value at all.
    #[inline]
    fn is_null(&self, value_start: usize) -> bool {
        self.output.format() == RowFormat::Load && &self.out[value_start..] == b"null"
    }

    fn list(&mut self, column: &Column, field: &Field, frame: Frame) -> Result {
        let mut items = self.decoder.items(frame, column.field, field);
        if let Action::ListJson = column.action {
            self.text.clear();
            MessageJson { decoder: &mut self.decoder, out: self.text, access: column.access }
                .list(field, items)?;
            O::start_value(self.out, &column.key);
            cast::json(self.output, self.out, self.text, &column.ty)?;
            O::end_value(self.out);
            return Ok(());
        }
        O::start_list(self.out, &column.key);
        match self.decoder.types.message_of(field.kind) {
            Some(entry) if entry.shape == Shape::MapEntry => {
                for (_, entry) in self.decoder.map_entries(entry, items)? {
                    self.item(column, field, entry.into())?;
                }
            }
            _ => {
                while let Some(item) = self.decoder.next_item(&mut items)? {
                    self.item(column, field, item)?;
                }
            }
        }
        O::end_list(self.out);
        Ok(())
    }

    #[inline(always)]
    fn item(&mut self, column: &Column, field: &Field, item: Item) -> Result {
        O::start_item(self.out, &column.key);
        let start = self.out.len();
        if self.value(column, field, item)? == Written::Nothing || self.is_null(start) {
            return Err(Cause::NullItem.into());
        }
        O::end_value(self.out);
        self.check_size()
    }

    #[inline(always)]
    fn value(&mut self, column: &Column, field: &Field, item: Item) -> Result<Written> {
        match &column.action {
            Action::Text => {
                O::text_at_start(
                    self.out,
                    self.decoder.input_from(item.bits),
                    item.bits.span().len(),
                )?;
                Ok(Written::Value)
            }
            Action::Cast => {
                cast(self.output, self.out, self.decoder.datum(field.kind, item.bits), &column.ty)
            }
            Action::Record(record) => self.record(record, item).map(|()| Written::Value),
            _ => self.converted(column, field, item),
        }
    }

    #[inline(never)]
    fn converted(&mut self, column: &Column, field: &Field, item: Item) -> Result<Written> {
        let (types, ty) = (self.decoder.types, &column.ty);
        self.text.clear();
        match column.action {
            Action::EnumName(index) => match types.enums[index].name_of(item.bits.as_i32()) {
                Some(name) => return cast::word(self.output, self.out, name.as_bytes(), ty),
                None => push_digits(self.text, item.bits.as_i32()),
            },
            Action::Unwrap(index) => return self.unwrapped(&types.messages[index], item, ty),
            Action::Time(unit) => {
                let Some(time) = self.decoder.time(field.kind, item, *ty, unit)? else {
                    return Ok(Written::Nothing);
                };
                cast::time::<O>(self.out, time, ty);
                return Ok(Written::Value);
            }
            Action::Range(ref bounds) => return self.range(bounds, item).map(|()| Written::Value),
            Action::TimestampText(index) => {
                let time = time::of_timestamp(self.decoder.fields(&types.messages[index], item)?)?;
                time::push_timestamp(self.text, time, Precision::Nanoseconds);
            }
            Action::Duration(index) => {
                let duration = Duration::of(self.decoder.fields(&types.messages[index], item)?)?;
                return self.duration(duration, ty);
            }
            Action::LatLng(index) => return self.point(&types.messages[index], item),
            Action::MessageJson(index) => {
                MessageJson { decoder: &mut self.decoder, out: self.text, access: column.access }
                    .message(&types.messages[index], item)?;
                return cast::json(self.output, self.out, self.text, ty);
            }
            Action::MessageBytes(index) => {
                MessageBytes { decoder: &mut self.decoder, out: self.text, access: column.access }
                    .message(&types.messages[index], item)?;
                return cast(self.output, self.out, Datum::Bytes(self.text), ty);
            }
            Action::Payload => {
                MessageBytes { decoder: &mut self.decoder, out: self.text, access: column.access }
                    .payload(self.type_url, item.bits)?;
                return cast(self.output, self.out, Datum::Bytes(self.text), ty);
            }
            Action::Text | Action::Cast | Action::Record(_) | Action::ListJson => {
                unreachable!("the callers handle these")
            }
        }
        cast::word(self.output, self.out, self.text, ty)
    }

    /// A bound that has no value is left out, which makes the range unbounded on that side.
    fn range(&mut self, bounds: &Record, item: Item) -> Result {
        let message = &self.decoder.types.messages[bounds.message];
        let (frame, start) = (self.decoder.open(message, item)?, O::start_record(self.out));
        let mut earlier = None;
        for bound in &bounds.columns {
            let (field, Action::Time(unit)) = (&message.fields[bound.field], &bound.action) else {
                continue;
            };
            let zero = (field.cardinality == Cardinality::Always).then(Item::default);
            let Some(item) = self.decoder.get(frame, bound.field).or(zero) else { continue };
            let time = self.decoder.time(field.kind, item, bound.ty, *unit);
            let Some(time) = time.map_err(|fault| fault.in_column(&bound.name))? else { continue };
            let as_stored = match bound.ty.kind {
                Kind::Date => time.date().to_epoch_days().into(),
                _ => time.and_utc().timestamp_micros(),
            };
            if earlier.replace(as_stored).is_some_and(|start| start >= as_stored) {
                return Err(Cause::Invalid("RANGE, whose start must be before its end").into());
            }
            O::start_value(self.out, &bound.key);
            cast::time::<O>(self.out, time, &bound.ty);
            O::end_value(self.out);
        }
        O::end_record(self.out, start);
        self.decoder.close(frame);
        Ok(())
    }

    fn unwrapped(&mut self, message: &Message, item: Item, ty: &Type) -> Result<Written> {
        let [bits] = self.decoder.fields(message, item)?;
        let datum = match self.decoder.datum(message.fields[0].kind, bits) {
            // google.type.Decimal says that its empty string is zero.
            Datum::Text([]) if message.shape == Shape::Decimal => Datum::Signed(0),
            datum => datum,
        };
        cast(self.output, self.out, datum, ty)
    }

    fn duration(&mut self, duration: Duration, ty: &Type) -> Result<Written> {
        match ty.kind {
            Kind::Float64 => O::double(self.out, duration.as_seconds()),
            Kind::Interval => O::interval(self.out, duration),
            Kind::Numeric | Kind::BigNumeric => {
                duration.push_decimal(self.text);
                return cast(self.output, self.out, Datum::Text(self.text), ty);
            }
            _ => {
                duration.push_decimal(self.text);
                self.text.push(b's');
                return cast::word(self.output, self.out, self.text, ty);
            }
        }
        Ok(Written::Value)
    }

    fn point(&mut self, message: &Message, item: Item) -> Result<Written> {
        let [latitude, longitude] =
            self.decoder.fields(message, item)?.map(|bits| f64::from_bits(bits.0));
        if !(-90.0..=90.0).contains(&latitude) || !(-180.0..=180.0).contains(&longitude) {
            return Err(Cause::Invalid("LatLng").into());
        }
        O::text(self.out, format!("POINT({longitude} {latitude})").as_bytes())?;
        Ok(Written::Value)
    }
}
