//! Follows the columns of a live table to today's fields, for the SQL that migrates it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::identify::{self, Successor};
use super::retirement::Retirements;
use super::{StoredType, Types};
use crate::enum_value::EnumValue;
use crate::evolve::Reservation;
use crate::schema::{ByName, Column, Conversion, Schema, fold_case};

/// No field has this number.
const NO_FIELD: i32 = 0;

/// Each old column, and the new one that goes on with its data, if any does. A reserved name ends a
/// column, and a column with no known field goes by its name.
pub(crate) fn field_successors<'o, 'n>(
    old: &'o Schema,
    new: &'n Schema,
) -> Vec<(&'o Column, Option<&'n Column>)> {
    let (message, namesakes) = (Retirements::of(new, Reservation::NameOrNumber), ByName::new(new));
    let mut pairs = Vec::new();
    for found in identify::columns(old, new) {
        let (column, namesake) = (found.column, namesakes.get(&found.column.name));
        pairs.push((
            column,
            match found.successor {
                // A retired column's name is not enough to give its data to a field.
                _ if column.source.is_none() => {
                    namesake.filter(|new| column.is_filled() || new.source.is_none())
                }
                Some(Successor::Column(own))
                    if column.is_filled() && !message.reserves_name_of(column) =>
                {
                    Some(own)
                }
                _ => namesake.filter(|new| new.field_number() == column.field_number()),
            },
        ));
    }
    pairs
}

/// Gives each column that stores an enum the values that its rows may hold, the latest first.
pub(crate) fn add_enum_values(columns: &mut Schema, types: &Types) {
    let mut known = HashMap::default();
    columns.edit_each(&mut |column| {
        let Some((ty, facts)) = StoredType::of(column).and_then(|ty| types.get_key_value(&ty))
        else {
            return;
        };
        let marks = column.past().seen_marks.clone();
        let Some(values) =
            column.source.as_mut().and_then(|source| source.conversion.enum_values_mut())
        else {
            return;
        };
        *values = Arc::clone(known.entry((ty, marks.clone())).or_insert_with(|| {
            let mut members: Vec<_> = facts.seen_with(&marks).collect();
            members.sort_by_key(|(_, state)| state.is_removed);
            let mut names = HashSet::default();
            members.retain(|(member, _)| names.insert(&member.name));
            members
                .iter()
                .map(|(member, _)| EnumValue {
                    name: member.name.to_string(),
                    number: member.number,
                })
                .collect()
        }));
    });
}

/// Gives a table's columns the fields that its baseline has for them. Where the table has been
/// renamed to `declared` already, each field goes with its new name.
pub(crate) fn add_sources(table: &mut Schema, baseline: &Schema, declared: &Schema) {
    let mut known: HashMap<_, _> = baseline
        .columns
        .iter()
        .map(|column| (fold_case(&column.name).into_owned(), column))
        .collect();
    let renamed = renames_done(table, baseline, declared);
    known.extend(renamed.into_iter().map(|(old, name)| (fold_case(name).into_owned(), old)));
    for column in &mut table.columns {
        let Some(known) = known.get(&*fold_case(&column.name)) else { continue };
        (column.source, column.standing) = (known.source.clone(), known.standing);
        // The conversion was for the baseline's type, which this table may not have.
        if let Some(source) = &mut column.source
            && known.ty.kind != column.ty.kind
        {
            (source.conversion, source.kind) = (Conversion::Unknown, None);
        }
        // No statement renames a nested column.
        add_sources(&mut column.fields, &known.fields, &Schema::default());
    }
}

/// Each baseline column that the table has under its new name. A rename shows in a name that is gone
/// and one that is new, with any number of others moved up between them.
fn renames_done<'b, 'd>(
    table: &Schema,
    baseline: &'b Schema,
    declared: &'d Schema,
) -> Vec<(&'b Column, &'d str)> {
    let (on_table, in_baseline) = (ByName::new(table), ByName::new(baseline));
    let successors: HashMap<_, _> = field_successors(baseline, declared)
        .into_iter()
        .filter_map(|(old, new)| Some((&old.name, new?)))
        .collect();
    let mut done = Vec::new();
    for gone in baseline.columns.iter().filter(|column| on_table.get(&column.name).is_none()) {
        let (mut chain, mut old) = (Vec::new(), gone);
        while let Some(new) =
            successors.get(&old.name).filter(|new| on_table.get(&new.name).is_some())
        {
            chain.push((old, new.name.as_str()));
            match in_baseline.get(&new.name).filter(|next| next.is_filled()) {
                Some(next) if chain.len() <= baseline.columns.len() => old = next,
                Some(_) => break,
                None => {
                    done.append(&mut chain);
                    break;
                }
            }
        }
    }
    done
}

/// Takes away the numbers that `old` shares with `recorded` only by chance, so that no copy follows
/// them. `recorded` is the new table with its retired columns.
pub(crate) fn forget_other_fields(
    old: &mut Schema,
    recorded: &Schema,
    still_exists: &impl Fn(&str) -> bool,
) {
    let (retired, live): (Vec<_>, Vec<_>) =
        recorded.columns.iter().partition(|column| !column.is_filled());
    let by_field: HashMap<_, _> = live
        .iter()
        .filter_map(|column| column.source())
        .map(|source| (&source.field, source))
        .collect();
    let by_number: HashMap<_, _> =
        live.iter().filter_map(|column| Some((column.source()?.number, *column))).collect();
    let names = ByName::new(old);
    // This field was renamed and then retired, so a field with its number today is another one.
    let renamed_and_retired: HashSet<_> = retired
        .iter()
        .filter(|column| names.get(&column.name).is_none())
        .filter_map(|column| Some(column.source()?.number))
        .collect();
    // A field that the new table has seen renumbered is known there by its old number too.
    let mut renumbered = HashMap::default();
    for column in &live {
        renumbered.extend(
            column
                .past()
                .former_fields
                .iter()
                .map(|former| (former.clone(), column.field_number())),
        );
    }
    let message = by_field.values().next().map(|source| &source.message);
    for column in &mut old.columns {
        let Some(source) = &mut column.source else { continue };
        let namesake = by_field.get(&source.field).map_or(NO_FIELD, |namesake| namesake.number);
        if let Some(&Some(number)) = renumbered.get(&(source.number, source.field.clone())) {
            source.number = number;
        } else if renamed_and_retired.contains(&source.number)
            || (message.is_some_and(|message| *message != source.message)
                && still_exists(&source.message))
        {
            // A message that is still there was not renamed, and another one's numbers mean other things.
            source.number = namesake;
        }
        if let Some(successor) = by_number.get(&source.number) {
            forget_other_fields(&mut column.fields, &successor.fields, still_exists);
        }
    }
}
