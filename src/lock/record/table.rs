//! Records the facts of one table.

use std::sync::Arc;

use foldhash::HashMap;

use crate::evolve::Reservation;
use crate::lock::retirement::Retirements;
use crate::lock::types::StoredType;
use crate::lock::{Case, Origin, Status, TableFacts, identify, merge};
use crate::schema::{ByName, Column, Mark, Schema, Standing};

/// `merged` has, for each baseline that differs from today's table, the columns of both.
pub(in crate::lock) fn table(case: &Case, merged: Vec<Schema>) -> TableFacts {
    let mut facts = case.declared.clone();
    let mut merged = merged.into_iter();
    if let Some(mut first) = merged.next() {
        merged.for_each(|other| merge::columns(&mut first, &other, Schema::EMPTY));
        for baseline in &case.baselines {
            remember_fields(&mut first, &baseline.columns);
        }
        facts.columns = Arc::new(first);
    } else if let (Some(predecessor), []) = (&case.predecessor, &case.baselines[..]) {
        // The new table's files go on listing what was retired, though the table starts without it.
        let columns = Arc::make_mut(&mut facts.columns);
        keep_in_record(columns, &predecessor.columns, &case.declared.columns, Origin::Uncommitted);
        columns.edit_each(&mut |column| {
            column.past.take_if(|_| column.standing == Standing::Filled);
        });
    }

    let laters =
        case.laters.iter().filter(|later| case.declared.places.continue_from(&later.facts.places));
    for later in laters.clone() {
        keep_past(&mut facts.columns, &later.facts.columns, case, later.origin);
        let former =
            later.facts.places.former.iter().filter(|table| !case.declared.places.include(table));
        facts.places.former.extend(former.cloned());
    }
    let committed = laters.filter(|later| later.origin != Origin::Uncommitted);
    let is_new_table = case.baselines.is_empty() && committed.clone().next().is_none();
    for earlier in committed.map(|later| &later.facts).chain(&case.baselines) {
        facts.dropped_names.extend(earlier.dropped_names.iter().cloned());
        // A table keeps its partitioning when the config stops declaring it.
        if let (Some(layout), Some(before)) = (&mut facts.layout, &earlier.layout) {
            layout.partitioning = layout.partitioning.take().or(before.partitioning.clone());
        }
    }
    for baseline in &case.baselines {
        facts.places.remember(&baseline.places);
    }
    facts.is_adopted = case.earlier().any(|earlier| earlier.is_adopted);

    let dropped = &case.situation.dropped;
    // A new table is made without its dropped columns, so its files need not keep the nested ones.
    let nested = if is_new_table { Standing::Dropped } else { Standing::Emptied };
    if is_new_table && facts.columns.has(&|column| column.standing == Standing::Emptied) {
        Arc::make_mut(&mut facts.columns).edit_each(&mut |column| {
            if column.standing == Standing::Emptied {
                column.standing = Standing::Dropped;
            }
        });
    }
    if !dropped.is_empty() && facts.columns.has(&|column| !column.is_filled()) {
        dropped.mark(Arc::make_mut(&mut facts.columns), "", nested);
    }
    facts.dropped_names.extend(dropped.own_paths().map(|(path, _)| path.to_owned()));
    facts.dropped_names.retain(|path| facts.columns.find_path(path).is_none());
    TableFacts { status: Status::InUse, ..facts }
}

/// Where a column's field has another name or number than before, the column remembers the old ones.
fn remember_fields(merged: &mut Schema, old: &Schema) {
    let old_columns = ByName::new(old);
    for column in &mut merged.columns {
        let Some(before) = old_columns.get(&column.name) else { continue };
        remember(column, before.source().map(|source| (source.number, source.field.clone())));
        remember_fields(&mut column.fields, &before.fields);
    }
}

fn remember(column: &mut Column, fields: impl IntoIterator<Item = (i32, Arc<str>)>) {
    let own = column.source().map(|source| (source.number, source.field.clone()));
    for field in fields.into_iter().filter(|field| Some(field) != own.as_ref()) {
        column.past_mut().former_fields.insert(field);
    }
    if let (Some(own), Some(past)) = (own, &mut column.past) {
        past.former_fields.remove(&own);
    }
}

fn keep_past(columns: &mut Arc<Schema>, later: &Schema, case: &Case, origin: Origin) {
    let has_past =
        |column: &Column| !column.is_filled() || column.past.is_some() || column.source.is_none();
    if origin != Origin::Uncommitted || later.has(&has_past) {
        keep_in_record(Arc::make_mut(columns), later, &case.declared.columns, origin);
    }
}

/// Takes from a later record of one RECORD what was committed, and `own` lacks. `now` is the RECORD as
/// it is compiled today. A column that was never committed leaves no trace.
fn keep_in_record(own: &mut Schema, later: &Schema, now: &Schema, origin: Origin) {
    let (message, siblings) = (Retirements::of(now, Reservation::NameOrNumber), ByName::new(later));
    let (own_columns, today) = (ByName::new(own), ByName::new(now));
    let places: Vec<_> =
        later.columns.iter().map(|column| own_columns.index_of(&column.name)).collect();
    for (found, place) in identify::columns(later, now).iter().zip(places) {
        let column = found.column;
        let Some(place) = place else {
            // A schema file that has no lock may be another tool's, whose columns exist.
            let was_committed = origin != Origin::Uncommitted || column.source.is_none();
            let is_retired = now.origin.is_none() || message.retires(found, &siblings);
            if !column.is_filled() || (was_committed && is_retired) {
                let mut kept = column.clone();
                kept.retire();
                own.columns.push(kept);
            }
            continue;
        };
        let ours = &mut own.columns[place];
        let mut former_fields = column.past().former_fields.clone();
        // The branch may have edited the field before it retired it.
        if origin == Origin::Descendant
            && !ours.is_filled()
            && ours.is_record() == column.is_record()
        {
            former_fields.extend(ours.past().former_fields.iter().cloned());
            former_fields.extend(ours.source().map(|source| (source.number, source.field.clone())));
            *ours = Column { fields: std::mem::take(&mut ours.fields), ..column.clone() };
            ours.retire();
        }
        remember(ours, former_fields);
        if origin != Origin::Uncommitted && !ours.is_filled() {
            ours.standing = ours.standing.max(column.standing);
        }
        if ours.policy_tags.is_none() && !column.past().former_tags.is_empty() {
            ours.past_mut().former_tags.clone_from(&column.past().former_tags);
        }
        if ours.is_record() {
            let inner = today.get(&column.name).map_or(Schema::EMPTY, |column| &column.fields);
            keep_in_record(&mut ours.fields, &column.fields, inner, origin);
        }
    }
}

/// Every column that is filled has now been judged against all the marks of its type.
pub(in crate::lock) fn note_marks(
    columns: &mut Arc<Schema>,
    marks: &HashMap<StoredType, Vec<Mark>>,
) {
    let wanted = |column: &Column| {
        StoredType::of(column).and_then(|ty| marks.get(&ty)).map_or(&[][..], Vec::as_slice)
    };
    let is_behind = |column: &Column| {
        let past = column.past();
        column.is_filled()
            && (!past.seen_marks.iter().eq(wanted(column)) || !past.exposed_fields.is_empty())
    };
    if !columns.has(&is_behind) {
        return;
    }
    Arc::make_mut(columns).edit_each(&mut |column| {
        if is_behind(column) {
            column.past_mut().seen_marks = wanted(column).to_vec();
            // This list came from a lock of version 1. The shared lock now has the message's fields instead.
            column.past_mut().exposed_fields.clear();
        }
    });
}
