//! What to do for each column, worked out once from its source.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::fast_copy::FixedText;
use super::json_text::key;
use super::output::Key;
use super::protected::Access;
use super::storage_write::tag;
use super::types::{Cardinality, Field, Kind, Message, Shape, Types};
use crate::error::{Problem, Result, problem_kind};
use crate::proto::Scalar;
use crate::schema::{
    self, Conversion, EpochUnit, MessageOrigin, Mode, Parameters, Schema, Type, WhyLeftOut,
};
use crate::text::dotted;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("there is no conversion from {field_type} to {column_type}, for column `{column}`")]
#[diagnostic(help(
    "choose another type for the column, or set `ignore = true` to give its field none"
))]
struct NoConversion {
    column: String,
    field_type: String,
    column_type: Type,
}
problem_kind!(NoConversion, Schema);

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub message: usize,
    pub columns: Vec<Column>,
    /// The fields that have no column and are not ignored, by their indexes.
    pub gaps: Vec<(usize, Gap)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Gap {
    /// The profile leaves the field out, so any value of it is lost.
    Lost,
    /// Its message has no columns, so only what is inside it can be lost. This indexes the hollows.
    Hollow(usize),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Column {
    pub name: String,
    pub ty: Type,
    pub mode: Mode,
    pub has_default: bool,
    pub access: Access,
    /// Its field's index in the RECORD's message.
    pub field: usize,
    pub action: Action,
    pub key: Key,
    /// For each format, all that is written when its field is not set, once that is known.
    #[serde(skip)]
    pub when_unset: [OnceLock<FixedText>; 3],
}

/// A [`Conversion`], with the index of the message or enum that it reads.
#[derive(Serialize, Deserialize)]
pub(super) enum Action {
    /// A string goes into a STRING of any length. It is the commonest action, so it has its own path.
    Text,
    /// A scalar, or an enum's number, is cast to the column's type.
    Cast,
    Unwrap(usize),
    EnumName(usize),
    Record(Record),
    /// Any value that stands for a time goes into a TIMESTAMP, DATETIME, DATE or TIME. An integer
    /// counts this unit, if one is stated.
    Time(Option<EpochUnit>),
    /// The RECORD's two columns are the `start` and the `end`.
    Range(Record),
    TimestampText(usize),
    Duration(usize),
    LatLng(usize),
    MessageJson(usize),
    MessageBytes(usize),
    /// The `value` of an `Any` that is stored as a RECORD.
    Payload,
    /// A whole list or map in one value.
    ListJson,
}

impl Column {
    fn new(name: &str, ty: Type, (index, field): (usize, &Field), action: Action) -> Self {
        Self {
            name: name.to_owned(),
            ty,
            mode: Mode::Nullable,
            has_default: false,
            access: Access::Open,
            field: index,
            action,
            key: Key { json: key(name), tag: tag(field.number, ty) },
            when_unset: Default::default(),
        }
    }
}

impl Record {
    /// The messages that its columns store in protobuf's JSON form.
    pub fn messages_stored_as_json(&self, types: &Types) -> Vec<usize> {
        let mut messages = Vec::new();
        for column in &self.columns {
            match (&column.action, types.messages[self.message].fields[column.field].kind) {
                (Action::Record(inner), _) => messages.extend(inner.messages_stored_as_json(types)),
                (Action::MessageJson(_) | Action::ListJson, Kind::Message(message)) => {
                    messages.push(message)
                }
                _ => {}
            }
        }
        messages
    }
}

pub(super) struct Planner<'a> {
    types: &'a Types,
    /// The messages that have no columns. One may be reached in very many ways, so each is planned once.
    pub hollows: Vec<Record>,
    hollow_indexes: HashMap<*const MessageOrigin, usize>,
}

impl<'a> Planner<'a> {
    pub fn new(types: &'a Types) -> Self {
        Self { types, hollows: Vec::new(), hollow_indexes: HashMap::default() }
    }

    pub fn record(&mut self, message: usize, schema: &Schema, parent: &str) -> Result<Record> {
        let types = self.types;
        let mut columns = Vec::new();
        for column in schema.columns() {
            // An extra column has no field, and is left to whoever fills it.
            let Some(source) = column.source() else { continue };
            let Some((index, field)) = types.messages[message].find(source.number.cast_unsigned())
            else {
                continue;
            };
            let path = dotted(parent, column.name());
            let Some(action) = self.action(field, column, &source.conversion, &path)? else {
                let field_type = type_name(types, field.kind).to_owned();
                let line =
                    column.config_entry().map(|entry| &entry.position).or(column.position.as_ref());
                return Err(
                    NoConversion { column: path, field_type, column_type: column.ty }.at(line)
                );
            };
            let mut planned = Column::new(column.name(), column.ty, (index, field), action);
            (planned.mode, planned.has_default) = (column.mode, column.default.is_some());
            if column.policy_tags.is_some() {
                planned.access = Access::Declared;
            }
            if types.messages[message].shape == Shape::Any
                && field.number == 2
                && matches!(planned.action, Action::Cast)
            {
                planned.action = Action::Payload;
            }
            columns.push(planned);
        }
        let gaps = schema.origin.as_ref().map(|origin| self.gaps(message, &columns, origin));
        Ok(Record { message, columns, gaps: gaps.unwrap_or_default() })
    }

    fn gaps(
        &mut self,
        message: usize,
        columns: &[Column],
        origin: &MessageOrigin,
    ) -> Vec<(usize, Gap)> {
        let message = &self.types.messages[message];
        let mut gaps: Vec<_> = message.fields.iter().map(|_| Some(Gap::Lost)).collect();
        columns.iter().for_each(|column| gaps[column.field] = None);
        for number in origin.pseudo_columns.iter().filter_map(schema::Column::field_number) {
            if let Some((index, _)) = message.find(number.cast_unsigned()) {
                gaps[index] = None;
            }
        }
        for left_out in &origin.left_out {
            let Some((index, field)) = message.find(left_out.number.cast_unsigned()) else {
                continue;
            };
            gaps[index] = match (&left_out.why, field.kind) {
                (WhyLeftOut::Empty(inner), Kind::Message(message)) => {
                    Some(Gap::Hollow(self.hollow(message, inner)))
                }
                _ => None,
            };
        }
        gaps.into_iter().enumerate().filter_map(|(index, gap)| Some((index, gap?))).collect()
    }

    fn hollow(&mut self, message: usize, origin: &Arc<MessageOrigin>) -> usize {
        if let Some(&index) = self.hollow_indexes.get(&Arc::as_ptr(origin)) {
            return index;
        }
        let gaps = self.gaps(message, &[], origin);
        self.hollows.push(Record { message, columns: Vec::new(), gaps });
        self.hollow_indexes.insert(Arc::as_ptr(origin), self.hollows.len() - 1);
        self.hollows.len() - 1
    }

    fn action(
        &mut self,
        field: &Field,
        column: &schema::Column,
        conversion: &Conversion,
        path: &str,
    ) -> Result<Option<Action>> {
        use Conversion as C;
        let types = self.types;
        let unit = column.origin.as_ref().and_then(|origin| origin.unit);
        let index = match (conversion, field.kind) {
            (C::Unknown, _) => return Ok(None),
            // A cut recursion keeps its own conversion, also where its list is stored whole.
            _ if field.cardinality == Cardinality::Repeated && column.mode != Mode::Repeated => {
                return Ok(Some(Action::ListJson));
            }
            (C::Range(_), Kind::Message(index)) => return Ok(range(types, index, column.ty, unit)),
            _ if is_time(column.ty) => return Ok(time(types, field, unit)),
            (C::EnumName(_), Kind::Enum(index)) => return Ok(Some(Action::EnumName(index))),
            (_, Kind::Scalar(Scalar::String)) if column.ty == schema::Kind::String.into() => {
                return Ok(Some(Action::Text));
            }
            (_, Kind::Scalar(_) | Kind::Enum(_)) => return Ok(Some(Action::Cast)),
            (_, Kind::Message(index)) => index,
        };
        let Message { shape, .. } = types.messages[index];
        Ok(Some(match (conversion, shape) {
            (C::Record | C::MapEntries, _) => {
                let mut record = self.record(index, &column.fields, path)?;
                // A RECORD cannot have a tag, but `policy_tag = ""` on an `Any` is meant for its value.
                if shape == Shape::Any && column.is_declared_open() {
                    record.columns.iter_mut().for_each(|inner| inner.access = Access::Declared);
                }
                Action::Record(record)
            }
            (C::Value | C::JsonText | C::Base64, Shape::Wrapper) | (C::Decimal, Shape::Decimal) => {
                Action::Unwrap(index)
            }
            (C::Timestamp, Shape::Timestamp) => Action::TimestampText(index),
            (C::DurationSeconds | C::DurationInterval | C::DurationText, Shape::Duration) => {
                Action::Duration(index)
            }
            (C::LatLng, Shape::LatLng) => Action::LatLng(index),
            (C::StructJson | C::MessageJson | C::RecursionJson, _) => Action::MessageJson(index),
            (C::MessageBytes, _) => Action::MessageBytes(index),
            _ => return Ok(None),
        }))
    }
}

fn is_time(ty: Type) -> bool {
    use schema::Kind::*;
    matches!(ty.kind, Timestamp | DateTime | Date | Time)
}

/// There is none for a message that has the name of one of Google's, and other fields.
fn time(types: &Types, field: &Field, unit: Option<EpochUnit>) -> Option<Action> {
    let is_readable = types.message_of(field.kind).is_none_or(|inner| inner.shape != Shape::Plain);
    is_readable.then_some(Action::Time(unit))
}

fn range(types: &Types, message: usize, ty: Type, unit: Option<EpochUnit>) -> Option<Action> {
    let Parameters::Element(element) = ty.parameters else { return None };
    let mut columns = Vec::new();
    for (name, number) in ["start", "end"].into_iter().zip(types.messages[message].range_bounds?) {
        let (index, field) = types.messages[message].find(number)?;
        columns.push(Column::new(name, element.into(), (index, field), time(types, field, unit)?));
    }
    Some(Action::Range(Record { message, columns, gaps: Vec::new() }))
}

fn type_name(types: &Types, kind: Kind) -> &str {
    match kind {
        Kind::Scalar(scalar) => scalar.name(),
        Kind::Enum(index) => &types.enums[index].name,
        Kind::Message(index) => &types.messages[index].name,
    }
}
