//! Turns the files of the first two releases into facts, and tells whether they still hold.

use std::mem::discriminant;
use std::sync::Arc;

use super::retirement::Retirements;
use super::text::{Reading, TableLock, read_table};
use super::{StoredType, TableFacts, identify};
use crate::evolve::Reservation;
use crate::schema::{ByName, Column, Conversion, Partitioning, Schema, Standing};
use crate::source::Source;

/// Gives the columns of a schema file that has no lock what the protos of its time say of them.
pub(crate) fn annotate(file: &mut Schema, protos: &Schema) {
    let (compiled, filed) = (ByName::new(protos), ByName::new(file));
    let message = Retirements::of(protos, Reservation::Name);
    // A column that was named by an override is retired by reserving its field's name, and only a
    // lock ties the two together. If the file is otherwise up to date, nothing was renamed.
    let may_be_retired = message.reserves_other_than(file)
        && protos.columns.iter().all(|column| filed.get(&column.name).is_some());
    let is_retired: Vec<_> = identify::columns(file, protos)
        .iter()
        .map(|found| may_be_retired || message.retires(found, &filed))
        .collect();
    for (column, is_retired) in file.columns.iter_mut().zip(is_retired) {
        match compiled.get(&column.name) {
            Some(now) if now.ty.kind == column.ty.kind => {
                column.source.clone_from(&now.source);
                if column.is_record() {
                    annotate(&mut column.fields, &now.fields);
                }
            }
            None if is_retired => {
                // It is relaxed when it is judged, so that the report says so.
                let mode = column.mode;
                column.retire();
                column.mode = mode;
                column.source = message.ignored_field_of(column);
            }
            _ => {}
        }
    }
}

/// Whether a lock of version 1 says all that such a lock can say of `wanted`.
pub(crate) fn still_holds(lock: &Arc<Source>, wanted: &TableFacts) -> bool {
    let Ok(TableLock { facts: old, .. }) = read_table(lock, Reading::Strict) else { return false };
    let partitioning = |facts: &TableFacts| {
        facts.layout.clone()?.partitioning.filter(|by| *by != Partitioning::Unpartitioned)
    };
    let expiry = |facts: &TableFacts| facts.layout.as_ref()?.expiry;
    old.places == wanted.places
        && (partitioning(&old), expiry(&old)) == (partitioning(wanted), expiry(wanted))
        && columns_still_hold(&old.columns, &wanted.columns)
}

/// Whether today's columns can stand for a lock of version 1. They cannot for an open column that
/// holds a whole message, since the lock lists what that held.
pub(crate) fn says_no_more(lock: &Arc<Source>, today: &TableFacts) -> bool {
    let is_whole = |column: &Column| StoredType::of(column).is_some_and(|ty| !ty.is_enum());
    !today.columns.has(&is_whole) && still_holds(lock, today)
}

fn columns_still_hold(old: &Schema, wanted: &Schema) -> bool {
    let old_columns = ByName::new(old);
    let kept = wanted.columns.iter().filter(|column| column.standing != Standing::Dropped);
    kept.clone().count() == old.columns.len()
        && kept.into_iter().all(|new| {
            let Some(old) = old_columns.get(&new.name) else { return false };
            let values = |column: &Column| column.source()?.conversion.enum_values().cloned();
            (old.ty, old.mode, old.standing) == (new.ty, new.mode, new.standing)
                && (old.policy_tags(), old.known_tags()) == (new.policy_tags(), new.known_tags())
                && (!new.is_filled() || (has_same_field(old, new) && values(old) == values(new)))
                && columns_still_hold(&old.fields, &new.fields)
        })
}

/// Whether each of today's columns was filled before, by the same field of the same message.
pub(super) fn has_same_fields(old: &Schema, today: &Schema) -> bool {
    let old_columns = ByName::new(old);
    today.columns.iter().all(|new| {
        let Some(old) = old_columns.get(&new.name) else { return false };
        let kind = |column: &Column| column.source()?.kind.clone();
        old.is_filled()
            && old.past().side.is_none()
            && has_same_field(old, new)
            && kind(old).is_none_or(|old| Some(old) == kind(new))
            && has_same_fields(&old.fields, &new.fields)
    })
}

fn has_same_field(old: &Column, new: &Column) -> bool {
    match (old.source(), new.source()) {
        (Some(old), Some(new)) => {
            // A later release may know a conversion that the lock's writer did not.
            let converts_alike = old.conversion == Conversion::Unknown
                || discriminant(&old.conversion) == discriminant(&new.conversion);
            (&old.message, &old.field, old.number) == (&new.message, &new.field, new.number)
                && converts_alike
        }
        (old, new) => old.is_none() && new.is_none(),
    }
}
