//! Whether a column's values would mean something else, though its type stays.

use std::mem::discriminant;

use foldhash::HashMap;

use super::ChangeKind;
use crate::enum_value::{EnumValue, stored_names};
use crate::schema::{Column, Conversion};

pub(crate) fn change(old: &Column, new: &Column) -> Option<ChangeKind> {
    if old.is_record() {
        // As RECORDs, these two have the same columns.
        let (before, after) = (time_in_record(old)?, time_in_record(new)?);
        return between(&before, &after);
    }
    between(&old.source()?.conversion, &new.source()?.conversion)
}

pub(crate) fn between(before: &Conversion, after: &Conversion) -> Option<ChangeKind> {
    use Conversion::*;
    match (before, after) {
        (EnumName(old), EnumName(new)) => renamed_values(old, new),
        (EnumNumber(old), EnumNumber(new)) => renumbered_values(old, new),
        (ListJson(old), ListJson(new)) | (MapJson(old), MapJson(new)) => between(old, new),
        // Nothing is known of what the old values meant.
        (Unknown, _) => None,
        (MessageJson | RecursionJson, MessageJson | RecursionJson) => None,
        (Record | MapEntries, Record | MapEntries) => None,
        _ if discriminant(before) == discriminant(after) => None,
        _ => Some(ChangeKind::ConversionChanged { before: before.clone(), after: after.clone() }),
    }
}

fn time_in_record(column: &Column) -> Option<Conversion> {
    match column.fields().first()?.source()?.message() {
        "google.protobuf.Timestamp" => Some(Conversion::Timestamp),
        "google.protobuf.Duration" => Some(Conversion::DurationSeconds),
        _ => None,
    }
}

fn renamed_values(old: &[EnumValue], new: &[EnumValue]) -> Option<ChangeKind> {
    if old == new {
        return None;
    }
    let (before, after) = (stored_names(old), stored_names(new));
    let mut renamed = Vec::new();
    for value in old.iter().filter(|value| before[&value.number] == *value) {
        if let Some(&now) = after.get(&value.number)
            && now.name != value.name
        {
            renamed.push((value.clone(), now.clone()));
        }
    }
    if renamed.is_empty() { None } else { Some(ChangeKind::EnumValuesRenamed(renamed)) }
}

fn renumbered_values(old: &[EnumValue], new: &[EnumValue]) -> Option<ChangeKind> {
    if old == new {
        return None;
    }
    let after: HashMap<_, _> = new.iter().map(|value| (&value.name, value)).collect();
    let mut renumbered = Vec::new();
    for value in old {
        if let Some(&now) = after.get(&value.name)
            && now.number != value.number
        {
            renumbered.push((value.clone(), now.clone()));
        }
    }
    if renumbered.is_empty() { None } else { Some(ChangeKind::EnumValuesRenumbered(renumbered)) }
}
