//! One column, one field: refuses a column that loses its field, or gets another's data.

use std::cell::LazyCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::pins::{Pins, to_new_column};
use crate::evolve::{
    Change, ChangeKind, Differ, Evolution, Path, Remedy, Rule, Situation, Target, meaning,
};
use crate::lock::Status;
use crate::lock::identify::{self, Identified, Successor};
use crate::lock::retirement::{Fate, Retirements, fits, starts_anew};
use crate::schema::{ByName, Column, Mode, Schema, fold_case};
use crate::text::dotted;

/// Judges the columns' shapes and fields. `status` is that of the table which `old` describes.
pub(in crate::lock) fn columns(
    old: &Schema,
    new: &Schema,
    status: &Status,
    situation: &Arc<Situation>,
) -> Evolution {
    let (changes, retiring, misfits) = Default::default();
    let mut judge = Judge { status, situation, changes, retiring, misfits };
    judge.record(&Path::root(), old, new);
    let mut evolution = Differ::offline(old, new, &judge.retiring, situation);
    // A column whose field is gone has been reported here, with its cause and its remedy.
    evolution.changes.retain(|change| !change.kind().abandons_column());
    evolution.changes.append(&mut judge.changes);
    if !judge.misfits.is_empty() {
        evolution.changes.iter_mut().for_each(|change| advise(change, &judge.misfits));
    }
    evolution
}

/// Fits the remedy of a change to what is wrong with its column, or with a RECORD around that.
fn advise(change: &mut Change, misfits: &HashMap<String, Misfit>) {
    let path = change.column();
    let mut outer = path.match_indices('.').map(|(end, _)| &path[..end]);
    // Once the RECORD has a new column, all inside it starts anew.
    if outer.any(|record| misfits.contains_key(record)) {
        change.edit_remedy(Remedy::without_override);
    } else if matches!(change.rule(), Rule::TypeChanged | Rule::ModeChanged) {
        match misfits.get(path) {
            Some(Misfit::OwnField(new_column)) => change.edit_remedy(|own| own.or(new_column)),
            Some(Misfit::OtherField) => change.edit_remedy(Remedy::without_override),
            None => {}
        }
    }
}

struct Judge<'a> {
    status: &'a Status,
    situation: &'a Arc<Situation>,
    changes: Vec<Change>,
    /// The paths of the columns that this change retires.
    retiring: HashSet<String>,
    /// The columns that cannot take what they would be given, by their paths.
    misfits: HashMap<String, Misfit>,
}

/// Whose values a column cannot take, which decides what a help may offer.
enum Misfit {
    /// Its own field's. The remedy gives that field a new column.
    OwnField(Box<Remedy>),
    /// To make this field fit would send its data to another's column.
    OtherField,
}

/// Whether a RECORD has a column of this name, or ever had.
type IsTaken<'a> = &'a dyn Fn(&str) -> bool;

impl Judge<'_> {
    fn record(&mut self, parent: &Path, old: &Schema, new: &Schema) {
        let (old_columns, new_columns) = (ByName::new(old), ByName::new(new));
        let identified = identify::columns(old, new);
        let message = LazyCell::new(|| Retirements::of(new, self.situation.reservation));
        let pins = LazyCell::new(|| Pins::of(&identified, old, new, self.situation));
        let is_taken = |name: &str| old_columns.get(name).or(new_columns.get(name)).is_some();
        for found in &identified {
            let (column, namesake) = (found.column, new_columns.get(&found.column.name));
            let path = dotted(&parent.columns, &column.name);
            if let Some(taker) = renumbered_taker(found, namesake, &old_columns) {
                self.report_move(&path, namesake, taker);
            }
            if let Some(namesake) = namesake {
                let path = Path { columns: path, ..parent.child(namesake) };
                self.shared_name(&path, found, namesake, &is_taken);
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
        self.reserved_names(parent, old, new, &is_taken);
    }

    /// Judges an old column, and the new one of the same name.
    fn shared_name(&mut self, path: &Path, found: &Identified, new: &Column, is_taken: IsTaken) {
        let (old, situation) = (found.column, self.situation);
        let new_column = || to_new_column(new, path, is_taken, situation).carrying_tags(old, new);
        let is_own_field = match found.successor {
            Some(Successor::Column(other)) if old.is_filled() && !std::ptr::eq(other, new) => {
                self.report_move(&path.columns, Some(new), other);
                false
            }
            _ if self.may_fill(found, new) => true,
            _ => {
                let (before, after) = (old.source.clone(), new.source.clone());
                let kind = ChangeKind::ColumnReused { before, after };
                self.report(&path.columns, kind, new, new_column());
                false
            }
        };
        let mut remedy = Remedy::new(situation);
        if !is_own_field {
            self.misfits.insert(path.columns.clone(), Misfit::OtherField);
        } else if !fits(old, new) {
            remedy = new_column();
            self.misfits.insert(path.columns.clone(), Misfit::OwnField(Box::new(remedy.clone())));
        }
        if keeps_shape(old, new)
            && let Some(kind) = meaning::change(old, new)
        {
            self.report(&path.columns, kind, new, remedy);
        }
        if old.is_record() && new.is_record() {
            self.record(path, &old.fields, &new.fields);
        }
    }

    /// Whether the new column's field is the one that the old column had.
    fn may_fill(&self, found: &Identified, new: &Column) -> bool {
        let old = found.column;
        let is_in_use = old.is_filled() && !matches!(self.status, Status::LeftBy(_));
        match (found.successor, new.field_number()) {
            _ if !is_in_use => old.field_number() == new.field_number(),
            (Some(Successor::Column(_)), _) | (_, None) => true,
            // An extra column may be given a field, but not another than it once had.
            (_, Some(number)) if old.source.is_none() => {
                old.past().former_fields.is_empty() || old.has_had_number(number)
            }
            _ => false,
        }
    }

    /// Protos alone list no retired columns. But where they reserved a name together with numbers,
    /// a field that takes the name under none of those numbers is not the one that had it.
    fn reserved_names(&mut self, parent: &Path, old: &Schema, new: &Schema, is_taken: IsTaken) {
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
                let path = parent.child(column);
                let remedy = to_new_column(column, &path, is_taken, self.situation);
                self.report(&path.columns, kind, column, remedy);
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
        // If the old column is retired, the field that has its number is simply a new one.
        None => found.column.is_filled() && namesake.is_some(),
    })
}

/// Where the type or the mode changes, that is the finding, and not what the values mean.
pub(super) fn keeps_shape(old: &Column, new: &Column) -> bool {
    old.ty.takes(new.ty) && (old.mode == Mode::Repeated) == (new.mode == Mode::Repeated)
}
