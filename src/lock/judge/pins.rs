//! The `name` overrides that would keep a renamed field in its column, or give a field a new one.
//!
//! They are offered only where they work, and where they cannot send one field's data to another's
//! column. A number alone is weak evidence when the numbers around it have moved too.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::evolve::{NewColumn, Path, Pin, Remedy, Situation};
use crate::lock::identify::{self, Identified, Successor};
use crate::lock::retirement::{Fate, Retirements, fits, starts_anew};
use crate::schema::{ByName, Column, FieldKind, Mode, Schema, fold_case};

/// Among more fields of one type than this, names are not compared, as that would take too long.
const MOST_RIVALS: usize = 100;

/// What one edit has done to the fields of one RECORD.
pub(super) struct Pins<'a> {
    situation: &'a Arc<Situation>,
    /// The fields that have come or gone, or been renamed, by their kinds.
    unsettled: HashMap<Option<&'a FieldKind>, Unsettled<'a>>,
    /// Whether a field has a new number, or a number has both a new name and a new type.
    has_shifted: bool,
}

#[derive(Default)]
struct Unsettled<'a> {
    old_names: Vec<&'a str>,
    new_names: Vec<&'a str>,
    /// Whether one of them is simply new, or simply gone.
    has_stranger: bool,
}

impl<'a> Pins<'a> {
    pub fn of(
        identified: &[Identified<'a, 'a>],
        old: &Schema,
        new: &'a Schema,
        situation: &'a Arc<Situation>,
    ) -> Self {
        let mut pins = Self { situation, unsettled: HashMap::default(), has_shifted: false };
        let mut continued = HashSet::default();
        for found in identified.iter().filter(|found| found.column.is_filled()) {
            let Some(before) = found.column.source() else { continue };
            let successor = match found.successor {
                Some(Successor::Column(successor)) => successor,
                Some(Successor::LeftOut(_)) => continue,
                None => {
                    let gone = pins.unsettled.entry(before.kind.as_ref()).or_default();
                    gone.old_names.push(&before.field);
                    gone.has_stranger = true;
                    continue;
                }
            };
            let Some(after) = successor.source() else { continue };
            continued.insert(after.number);
            pins.has_shifted |= before.number != after.number;
            if before.field != after.field {
                pins.has_shifted |= !found.column.ty.takes(successor.ty);
                pins.unsettled
                    .entry(before.kind.as_ref())
                    .or_default()
                    .old_names
                    .push(&before.field);
                pins.unsettled.entry(after.kind.as_ref()).or_default().new_names.push(&after.field);
            }
        }
        let old_columns = ByName::new(old);
        for column in new.columns.iter().filter(|column| old_columns.get(&column.name).is_none()) {
            if let Some(source) =
                column.source().filter(|source| !continued.contains(&source.number))
            {
                let added = pins.unsettled.entry(source.kind.as_ref()).or_default();
                added.new_names.push(&source.field);
                added.has_stranger = true;
            }
        }
        pins
    }

    /// The overrides that keep `old` as the column of the field that fills `new`, and likewise for
    /// all that was renamed inside it. There are none if anything would still be refused.
    pub fn to_keep(&self, old: &Column, new: &Column, parent: &Path) -> Vec<Pin> {
        let mut pins = Vec::new();
        if self.add_pins(old, new, parent, &mut pins).is_none() {
            pins.clear();
        }
        pins
    }

    fn add_pins(
        &self,
        old: &Column,
        new: &Column,
        parent: &Path,
        pins: &mut Vec<Pin>,
    ) -> Option<()> {
        let kind_of = |column: &Column| column.source()?.kind.clone();
        let is_other_type = kind_of(old).zip(kind_of(new)).is_some_and(|(old, new)| old != new);
        if !fits(old, new) || is_other_type {
            return None;
        }
        let path = parent.child(new);
        if fold_case(&old.name) != fold_case(&new.name) {
            if !self.is_surely_same_field(old, new) {
                return None;
            }
            pins.push(Pin::new(old, new, &path)?);
        }

        let (old, new) = (&old.fields, &new.fields);
        let (identified, message) =
            (identify::columns(old, new), Retirements::of(new, self.situation.reservation));
        let inner = Pins::of(&identified, old, new, self.situation);
        let (old_columns, new_columns) = (ByName::new(old), ByName::new(new));
        let mut kept = HashSet::default();
        for found in &identified {
            let successor = match (new_columns.get(&found.column.name), found.successor) {
                (Some(namesake), Some(Successor::Column(own))) if std::ptr::eq(namesake, own) => {
                    own
                }
                (Some(namesake), _) if found.column.source.is_none() => namesake,
                (Some(_), _) => return None,
                (None, _) => match message.fate(found, &old_columns) {
                    Fate::Retired => continue,
                    Fate::Renamed(successor) if starts_anew(successor, &old_columns) => successor,
                    Fate::Renamed(_) | Fate::Removed => return None,
                },
            };
            inner.add_pins(found.column, successor, &path, pins)?;
            kept.insert(&successor.name);
        }
        let mut added = new.columns.iter().filter(|column| !kept.contains(&column.name));
        added.all(|column| column.mode != Mode::Required).then_some(())
    }

    fn is_surely_same_field(&self, old: &Column, new: &Column) -> bool {
        let (Some(before), Some(after)) = (old.source(), new.source()) else { return true };
        if before.field == after.field {
            return true;
        }
        let Some(rivals) = self.unsettled.get(&after.kind.as_ref()) else { return false };
        let is_disturbed = self.has_shifted || rivals.has_stranger;
        if rivals.old_names.len().max(rivals.new_names.len()) > MOST_RIVALS {
            return !is_disturbed;
        }
        let own = resemblance(&before.field, &after.field);
        let new_names = rivals.new_names.iter().map(|name| resemblance(&before.field, name));
        let old_names = rivals.old_names.iter().map(|name| resemblance(name, &after.field));
        if new_names.chain(old_names).any(|other| other > own && other >= RELATED) {
            return false;
        }
        !is_disturbed || own >= RELATED
    }
}

/// The override that gives the column's field a column that no other has had.
pub(in crate::lock) fn to_new_column(
    column: &Column,
    path: &Path,
    is_taken: &dyn Fn(&str) -> bool,
    situation: &Arc<Situation>,
) -> Remedy {
    let remedy = Remedy::new(situation);
    let Some(source) = column.source().filter(|_| !situation.is_layout_column(&path.columns))
    else {
        return remedy;
    };
    let mut names = (2..).map(|version| format!("{}_v{version}", source.field));
    let name = names.find(|name| !is_taken(name)).expect("a RECORD has only so many columns");
    remedy
        .overriding(column, path)
        .starting(NewColumn { name, is_required: column.mode == Mode::Required })
}

/// The resemblance from which two names count as forms of one, such as `stop` and `stop_time`.
const RELATED: f64 = 0.6;

/// From 0 to 1: how much of the shorter name stands in the longer one, in one piece.
fn resemblance(a: &str, b: &str) -> f64 {
    let (a, b) = (fold_case(a), fold_case(b));
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let has_piece = |length: &usize| {
        let mut pieces = short.as_bytes().windows(*length);
        pieces.any(|piece| memchr::memmem::find(long.as_bytes(), piece).is_some())
    };
    let longest = (1..=short.len().min(64)).take_while(has_piece).count();
    longest as f64 / short.len().clamp(1, 64) as f64
}
