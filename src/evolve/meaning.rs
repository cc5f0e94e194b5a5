//! Whether a column's values would mean something else, though its type stays.
//!
//! This looks at the column's own value. The lock judges enum values and the keys of whole messages.

use std::mem::discriminant;

use super::ChangeKind;
use crate::schema::{Column, ColumnSource, Conversion, FieldKind, Kind};

pub(crate) fn change(old: &Column, new: &Column) -> Option<ChangeKind> {
    if old.is_record() {
        // As RECORDs, these two have the same columns.
        let (before, after) = (time_in_record(old)?, time_in_record(new)?);
        return between(&before, &after);
    }
    of_sources(old.source()?, new.source()?, old.ty.kind)
}

pub(super) fn of_sources(
    old: &ColumnSource,
    new: &ColumnSource,
    column: Kind,
) -> Option<ChangeKind> {
    let (Some(before), Some(after)) = (&old.kind, &new.kind) else {
        // Nothing at all is known of a column that has neither a conversion nor a kind.
        let is_known = old.conversion != Conversion::Unknown;
        return between(&old.conversion, &new.conversion).filter(|_| is_known);
    };
    // An override may keep a column as it was, as when an integer becomes text that holds one.
    let is_kept_by_override = old.conversion == Conversion::Value
        && FieldKind::usual_for(column) == Some(before)
        && ![before, after].contains(&&FieldKind::Bool);
    let is_same =
        before.is_like(after) || is_kept_by_override || old.conversion == Conversion::StructJson;
    between(&old.conversion, &new.conversion).or_else(|| {
        (!is_same)
            .then(|| ChangeKind::FieldKindChanged { before: before.clone(), after: after.clone() })
    })
}

pub(crate) fn between(before: &Conversion, after: &Conversion) -> Option<ChangeKind> {
    use Conversion::*;
    match (before, after) {
        (ListJson(old), ListJson(new))
        | (MapJson(old), MapJson(new))
        | (Range(old), Range(new)) => between(old, new),
        // Earlier releases knew no conversion for these, and their locks say so.
        (Unknown, Range(_) | DateTime) => None,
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
