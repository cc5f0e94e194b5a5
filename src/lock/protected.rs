//! The fields that have ever had a policy tag or a data policy, or been ignored.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::schema::{Column, Conversion, MessageOrigin, Schema, Side, WhyLeftOut, is_well_known};

pub(crate) type Protected = BTreeMap<Protection, ProtectionState>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Protection {
    pub field: FieldId,
    pub reason: Reason,
}

/// A field, wherever its message is used.
///
/// The fields of a map's entry and of Google's well-known types are nobody's own. They are known by
/// the field that holds them, so that a tag on one `StringValue` says nothing of the others. A field
/// of a message that has no column at all is known in both ways, since no column leads to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FieldId {
    pub message: Arc<str>,
    pub number: i32,
    pub name: Arc<str>,
    /// The path of field numbers from that field into a map's entry or a well-known type.
    pub inner: Vec<i32>,
}

/// Why a field is protected. A finding names the first of these that holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    Tag(String),
    DataPolicy,
    Ignored,
    /// It is guarded in this column of a live table. No lock records this.
    Live(String),
    /// It is marked `debug_redact`. That is only warned of, and no lock records it.
    Redacted,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ProtectionState {
    /// The project no longer declares it.
    pub is_former: bool,
    /// The message of the protected field that this one was identified with.
    pub inherited_from: Option<Arc<str>>,
    pub side: Option<Side>,
}

/// The field of a RECORD, and how that is converted.
pub(super) type Holder<'a> = Option<(&'a FieldId, &'a Conversion)>;

impl FieldId {
    pub fn new(message: &Arc<str>, name: &Arc<str>, number: i32) -> Self {
        Self { message: message.clone(), number, name: name.clone(), inner: Vec::new() }
    }

    /// This field, as it is known inside the RECORD that `holder` fills.
    pub(super) fn within(self, holder: Holder) -> Self {
        match holder {
            Some((holder, conversion))
                if *conversion == Conversion::MapEntries || is_well_known(&self.message) =>
            {
                holder.part(self.number)
            }
            _ => self,
        }
    }

    /// The field of this number inside this one.
    pub(super) fn part(&self, number: i32) -> Self {
        Self { inner: [&self.inner[..], &[number]].concat(), ..self.clone() }
    }

    pub fn full_name(&self) -> String {
        format!("{}.{}", self.message, self.name)
    }
}

/// The fields that a table's columns guard, and those that it ignores.
pub(crate) fn protections_in(table: &Schema) -> Vec<Protection> {
    let mut found = Vec::new();
    if leaves_out_fields(table)
        || table.has(&|column| column.is_guarded() || leaves_out_fields(&column.fields))
    {
        add_protections(table, None, &mut found);
    }
    found
}

fn add_protections(record: &Schema, holder: Holder, found: &mut Vec<Protection>) {
    let message = record.message();
    for column in record.columns.iter().filter(|column| column.is_record() || column.is_guarded()) {
        let field = field_of(column, message, holder);
        if let Some(field) = &field {
            let tags = column.known_tags().iter().cloned().map(Reason::Tag);
            let reasons = tags.chain(column.has_data_policy().then_some(Reason::DataPolicy));
            found.extend(reasons.map(|reason| Protection { field: field.clone(), reason }));
        }
        add_protections(&column.fields, holder_of(column, &field), found);
    }
    if let Some(message) = &record.origin {
        add_ignored(message, holder, None, &mut Vec::new(), found);
    }
}

fn leaves_out_fields(record: &Schema) -> bool {
    record.origin.as_ref().is_some_and(|message| !message.left_out.is_empty())
}

/// `way_in` leads to the message, if that has no column. `seen` holds the empty messages that have
/// been searched, since one may be reached in many ways.
fn add_ignored(
    message: &MessageOrigin,
    holder: Holder,
    way_in: Option<&FieldId>,
    seen: &mut Vec<*const MessageOrigin>,
    found: &mut Vec<Protection>,
) {
    for left_out in &message.left_out {
        let field = FieldId::new(&message.name, &left_out.field, left_out.number).within(holder);
        let as_part = way_in.map(|outer| outer.part(left_out.number));
        match &left_out.why {
            WhyLeftOut::Ignored => {
                let fields = [field].into_iter().chain(as_part);
                found.extend(fields.map(|field| Protection { field, reason: Reason::Ignored }));
            }
            // It may be empty because all its fields are ignored.
            WhyLeftOut::Empty(inner)
                if !inner.left_out.is_empty() && !seen.contains(&Arc::as_ptr(inner)) =>
            {
                seen.push(Arc::as_ptr(inner));
                let (holder, way_in) =
                    ((&field, &Conversion::Record), as_part.as_ref().unwrap_or(&field));
                add_ignored(inner, Some(holder), Some(way_in), seen, found);
            }
            WhyLeftOut::Empty(_) => {}
        }
    }
}

pub(super) fn holder_of<'a>(record: &'a Column, field: &'a Option<FieldId>) -> Holder<'a> {
    Some((field.as_ref()?, &record.source()?.conversion))
}

/// `message` fills the column's RECORD today. A retired column may have an older name for it.
pub(super) fn field_of(
    column: &Column,
    message: Option<&Arc<str>>,
    holder: Holder,
) -> Option<FieldId> {
    let source = column.source()?;
    Some(FieldId::new(message?, &source.field, source.number).within(holder))
}
