//! Brings together what several records know of one table's columns.

use std::cell::LazyCell;

use foldhash::HashMap;

use super::fields::{Fields, Reservation};
use crate::schema::{ByName, Column, Schema, fold_case};

/// Which of another record's columns to take over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Take {
    All,
    /// Those that are marked as retired.
    Retired,
    /// Also those that the protos retire now, if no lock knows which field filled them.
    RetiredOrUnlocked,
    /// Also all those that the protos retire now.
    RetiredByProtos,
}

/// Appends to `schema` some of the columns that only `other` has.
pub(crate) fn take_columns(schema: &mut Schema, other: &Schema, take: Take) {
    let names = schema.columns.iter().map(|column| fold_case(&column.name).into_owned());
    let places: HashMap<_, _> = names.zip(0..).collect();
    let message = Schema { columns: Vec::new(), origin: schema.origin.clone() };
    let fields = LazyCell::new(|| Fields::of(&message, Reservation::NameOrNumber));
    for column in &other.columns {
        if let Some(&place) = places.get(&*fold_case(&column.name)) {
            let own: &mut Column = &mut schema.columns[place];
            if own.is_record() && column.is_record() {
                take_columns(
                    &mut own.fields,
                    &column.fields,
                    if own.is_retired && take == Take::RetiredByProtos { Take::All } else { take },
                );
                // Inside a retired RECORD no proto has a say, and everything is retired.
                if own.is_retired {
                    own.retire();
                }
            }
            continue;
        }
        let is_retired = match take {
            Take::All => {
                schema.columns.push(column.clone());
                continue;
            }
            Take::Retired => column.is_retired,
            Take::RetiredOrUnlocked => {
                column.is_retired || (column.source.is_none() && fields.retires(column))
            }
            Take::RetiredByProtos => fields.retires(column),
        };
        if is_retired {
            schema.columns.push(fields.retired(column));
        }
    }
}

/// Gives the columns of a schema file that has no lock what the protos of its time say of them.
pub(crate) fn annotate(file: &mut Schema, protos: &Schema) {
    let (compiled, filed) = (ByName::new(protos), ByName::new(file));
    let fields = Fields::of(protos, Reservation::Name);
    // A column that was named by an override is retired by reserving its field's name, and only a
    // lock ties the two together. If the file is otherwise up to date, nothing was renamed.
    let may_be_retired = fields.reserves_other_than(file)
        && protos.columns.iter().all(|column| filed.get(&column.name).is_some());
    for column in &mut file.columns {
        match compiled.get(&column.name) {
            Some(now) if now.ty.kind == column.ty.kind => {
                column.source.clone_from(&now.source);
                if column.is_record() {
                    annotate(&mut column.fields, &now.fields);
                }
            }
            None if may_be_retired || fields.retires(column) => {
                // It is relaxed when it is judged, so that the report says so.
                *column = Column { mode: column.mode, ..fields.retired(column) };
            }
            _ => {}
        }
    }
}
