//! One column, one field: refuses a column that loses its field, or gets another's data.

use std::cell::LazyCell;
use std::sync::Arc;

use foldhash::HashSet;

use super::pins::Pins;
use crate::evolve::{
    Change, ChangeKind, Differ, Evolution, Path, Remedy, Situation, Target, meaning,
};
use crate::lock::Status;
use crate::lock::identify::{self, Identified, Successor};
use crate::lock::retirement::{Fate, Retirements, starts_anew};
use crate::schema::{ByName, Column, Mode, Schema, fold_case};
use crate::text::dotted;

/// Judges the columns' shapes and fields. `status` is that of the table which `old` describes.
pub(in crate::lock) fn columns(
    old: &Schema,
    new: &Schema,
    status: &Status,
    situation: &Arc<Situation>,
) -> Evolution {
    let mut judge = Judge { status, situation, changes: Vec::new(), retiring: HashSet::default() };
    judge.record(&Path::root(), old, new);
    let mut evolution = Differ::offline(old, new, &judge.retiring, situation);
    // A column whose field is gone has been reported here, with its cause and its remedy.
    evolution.changes.retain(|change| !change.kind().abandons_column());
    evolution.changes.append(&mut judge.changes);
    evolution
}

struct Judge<'a> {
    status: &'a Status,
    situation: &'a Arc<Situation>,
    changes: Vec<Change>,
    /// The paths of the columns that this change retires.
    retiring: HashSet<String>,
}

impl Judge<'_> {
    fn record(&mut self, parent: &Path, old: &Schema, new: &Schema) {
        let (old_columns, new_columns) = (ByName::new(old), ByName::new(new));
        let identified = identify::columns(old, new);
        let message = LazyCell::new(|| Retirements::of(new, self.situation.reservation));
        let pins = LazyCell::new(|| Pins::of(&identified, old, new, self.situation));
        for found in &identified {
            let (column, namesake) = (found.column, new_columns.get(&found.column.name));
            let path = dotted(&parent.columns, &column.name);
            if let Some(taker) = renumbered_taker(found, namesake, &old_columns) {
                self.report_move(&path, namesake, taker);
            }
            if let Some(namesake) = namesake {
                self.shared_name(
                    &Path { columns: path, ..parent.child(namesake) },
                    found,
                    namesake,
                );
                continue;
            }
            let remedy = Remedy::new(self.situation);
            match message.fate(found, &old_columns) {
                Fate::Retired if column.is_filled() => _ = self.retiring.insert(path),
                Fate::Retired => {}
                Fate::Renamed(successor) if !starts_anew(successor, &old_columns) => {
                    self.report_move(&path, None, successor);
                }
                Fate::Renamed(successor) => {
                    let remedy = remedy
                        .reserving(message.to_reserve(found))
                        .carrying_tags(column, successor)
                        .pinning(pins.to_keep(column, successor, parent));
                    let kind = ChangeKind::ColumnRenamed { to: successor.name.clone() };
                    self.report(&path, kind, successor, remedy);
                }
                Fate::Removed => {
                    let to_reserve = message.to_reserve(found);
                    let in_message =
                        to_reserve.as_ref().and_then(|(owner, _)| owner.position.as_ref());
                    let change = Change::to_column(
                        &path,
                        ChangeKind::ColumnRemoved(column.ty),
                        Target::File,
                    )
                    .at(in_message.or(column.position.as_ref()));
                    self.changes.push(change.with_remedy(remedy.reserving(to_reserve)));
                }
            }
        }
        self.reserved_names(parent, old, new);
    }

    /// Judges an old column, and the new one of the same name.
    fn shared_name(&mut self, path: &Path, found: &Identified, new: &Column) {
        let old = found.column;
        let is_in_use = old.is_filled() && !matches!(self.status, Status::LeftBy(_));
        let is_own_field = match (found.successor, new.field_number()) {
            (Some(Successor::Column(other)), _) if old.is_filled() && !std::ptr::eq(other, new) => {
                self.report_move(&path.columns, Some(new), other);
                true
            }
            _ if !is_in_use => old.field_number() == new.field_number(),
            (Some(Successor::Column(_)), _) | (_, None) => true,
            // An extra column may be given a field, but not another than it once had.
            (_, Some(number)) if old.source.is_none() => {
                old.past().former_fields.is_empty() || old.has_had_number(number)
            }
            _ => false,
        };
        if !is_own_field {
            let (before, after) = (old.source.clone(), new.source.clone());
            self.report_on(path, ChangeKind::ColumnReused { before, after }, new);
        }
        if keeps_shape(old, new)
            && let Some(kind) = meaning::change(old, new)
        {
            self.report_on(path, kind, new);
        }
        if old.is_record() && new.is_record() {
            self.record(path, &old.fields, &new.fields);
        }
    }

    /// Protos alone list no retired columns. But where they reserved a name together with numbers,
    /// a field that takes the name under none of those numbers is not the one that had it.
    fn reserved_names(&mut self, parent: &Path, old: &Schema, new: &Schema) {
        let Some(message) = old.origin.as_ref().filter(|old| !old.reserved_numbers.is_empty())
        else {
            return;
        };
        let reserved: HashSet<_> =
            message.reserved_names.iter().map(|name| fold_case(name)).collect();
        let old_columns = ByName::new(old);
        for column in &new.columns {
            if reserved.contains(&fold_case(&column.name))
                && old_columns.get(&column.name).is_none()
                && column.field_number().is_some_and(|number| !message.reserves(number))
            {
                let kind = ChangeKind::ColumnReused { before: None, after: column.source.clone() };
                self.report_on(&parent.child(column), kind, column);
            }
        }
    }

    /// Reports that the field of the column at `path` now fills `to`, which cannot be put right by
    /// starting a new column: either `to` has another's data, or `namesake` would get it.
    fn report_move(&mut self, path: &str, namesake: Option<&Column>, to: &Column) {
        let kind = match (namesake, to.field_number()) {
            (Some(_), Some(number)) => ChangeKind::ColumnDisplaced { number, to: to.name.clone() },
            _ => ChangeKind::ColumnMerged { into: to.name.clone() },
        };
        self.report(path, kind, to, Remedy::new(self.situation));
    }

    /// Reports a change whose remedy may override the column's field.
    fn report_on(&mut self, path: &Path, kind: ChangeKind, column: &Column) {
        let remedy = Remedy::new(self.situation).overriding(column, path);
        self.report(&path.columns, kind, column, remedy);
    }

    fn report(&mut self, path: &str, kind: ChangeKind, cause: &Column, remedy: Remedy) {
        let change = Change::to_column(path, kind, Target::File);
        self.changes.push(change.at(&cause.position).with_remedy(remedy));
    }
}

/// A column whose field takes a number that the old column has given up. Several harmless steps
/// could otherwise swap two fields, which one step is refused for.
fn renumbered_taker<'n>(
    found: &Identified<'_, 'n>,
    namesake: Option<&Column>,
    old_columns: &ByName,
) -> Option<&'n Column> {
    let mut takers = found.takers.clone();
    if let Some(Successor::Column(taker)) = found.successor.filter(|_| !found.column.is_filled()) {
        takers.push(taker);
    }
    takers.into_iter().find(|taker| match old_columns.get(&taker.name) {
        Some(own) if std::ptr::eq(own, found.column) => false,
        Some(own) => {
            own.is_filled() && taker.field_number().is_some_and(|n| !own.has_had_number(n))
        }
        // Beside a column that is no longer filled, this is a field that starts anew.
        None => found.column.is_filled() && namesake.is_some(),
    })
}

/// Where the type or the mode changes, that is the finding, and not what the values mean.
pub(super) fn keeps_shape(old: &Column, new: &Column) -> bool {
    old.ty.takes(new.ty) && (old.mode == Mode::Repeated) == (new.mode == Mode::Repeated)
}
