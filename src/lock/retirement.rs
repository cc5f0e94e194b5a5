//! What one message says of the columns that it no longer fills.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::identify::{self, Identified, Successor};
use crate::evolve::{Reservation, meaning};
use crate::schema::{
    ByName, Column, ColumnSource, Conversion, LeftOut, MessageOrigin, Mode, Schema, WhyLeftOut,
    fold_case,
};
use crate::text::is_identifier;

/// What became of a column that no field fills under its name.
pub(super) enum Fate<'a> {
    Retired,
    /// Its field now fills this column.
    Renamed(&'a Column),
    Removed,
}

/// The message that one RECORD was compiled from.
pub(super) struct Retirements<'a> {
    message: Option<&'a Arc<MessageOrigin>>,
    reservation: Reservation,
    reserved: HashSet<String>,
    /// For the columns whose fields no lock knows, and which therefore go by their names.
    by_name: HashMap<String, Successor<'a>>,
}

impl<'a> Retirements<'a> {
    pub fn of(record: &'a Schema, reservation: Reservation) -> Self {
        let (reserved, by_name) = Default::default();
        let mut this = Self { message: record.origin.as_ref(), reservation, reserved, by_name };
        if let Some(message) = this.message {
            this.reserved = message.reserved_names.iter().map(|name| this.key(name)).collect();
            for field in &message.left_out {
                this.by_name.insert(this.key(&field.field), Successor::LeftOut(field));
                this.by_name.insert(this.key(&field.column), Successor::LeftOut(field));
            }
        }
        for column in &record.columns {
            if let Some(source) = &column.source {
                this.by_name.insert(this.key(&source.field), Successor::Column(column));
            }
        }
        this
    }

    /// The form in which a field's name is compared with a column's.
    fn key(&self, name: &str) -> String {
        if self.message.is_some_and(|message| message.uses_json_names) {
            fold_case(name).replace('_', "")
        } else {
            fold_case(name).into_owned()
        }
    }

    pub fn successor(&self, old: &Identified<'_, 'a>) -> Option<Successor<'a>> {
        match old.column.source {
            Some(_) => old.successor,
            None => self.by_name.get(&self.key(&old.column.name)).copied(),
        }
    }

    /// The ignored field that has the name of a column whose own field no lock knows.
    pub fn ignored_field_of(&self, column: &Column) -> Option<ColumnSource> {
        let Successor::LeftOut(field) = self.by_name.get(&self.key(&column.name))? else {
            return None;
        };
        Some(ColumnSource {
            message: self.message?.name.clone(),
            field: field.field.clone(),
            number: field.number,
            conversion: Conversion::Unknown,
            kind: None,
            has_presence: false,
        })
    }

    pub fn reserves_name_of(&self, column: &Column) -> bool {
        names_of(column).any(|name| self.reserved.contains(&self.key(name)))
    }

    /// Whether the message reserves a name that none of these columns has.
    pub fn reserves_other_than(&self, columns: &Schema) -> bool {
        let taken: HashSet<_> =
            columns.columns.iter().map(|column| self.key(&column.name)).collect();
        !self.reserved.is_subset(&taken)
    }

    /// `siblings` are the old columns that this is one of.
    pub fn fate(&self, old: &Identified<'_, 'a>, siblings: &ByName) -> Fate<'a> {
        let column = old.column;
        let reserves_number = self.reservation == Reservation::NameOrNumber
            && self.message.zip(column.field_number()).is_some_and(|(m, n)| m.reserves(n));
        let is_retired = match self.successor(old) {
            _ if !column.is_filled() => true,
            Some(Successor::Column(successor)) => {
                let is_meant = self.reserves_name_of(column) || is_retyped(column, successor);
                if !(is_meant && starts_anew(successor, siblings)) {
                    return Fate::Renamed(successor);
                }
                true
            }
            _ if reserves_number || self.reserves_name_of(column) => true,
            Some(Successor::LeftOut(field)) => match emptied(column, field) {
                Some(record) => self.unretired_in(column, &record).is_empty(),
                None => matches!(field.why, WhyLeftOut::Ignored),
            },
            // A field that has taken this one's name has been given a column of its own.
            None => match self.by_name.get(&self.key(&column.name)) {
                Some(Successor::Column(taker)) => {
                    taker.name_override().is_some() && starts_anew(taker, siblings)
                }
                _ => false,
            },
        };
        if is_retired { Fate::Retired } else { Fate::Removed }
    }

    pub fn retires(&self, old: &Identified<'_, 'a>, siblings: &ByName) -> bool {
        matches!(self.fate(old, siblings), Fate::Retired)
    }

    /// The columns of a RECORD that its message, which has no columns any more, does not retire.
    fn unretired_in<'o, 'n>(&self, old: &'o Column, record: &'n Schema) -> Vec<Identified<'o, 'n>> {
        let (inner, siblings) =
            (Retirements::of(record, self.reservation), ByName::new(&old.fields));
        let mut columns = identify::columns(&old.fields, record);
        columns.retain(|column| !inner.retires(column, &siblings));
        columns
    }

    /// The message to reserve names in so that it retires the column, and those names.
    pub fn to_reserve(
        &self,
        old: &Identified<'_, 'a>,
    ) -> Option<(Arc<MessageOrigin>, Vec<String>)> {
        let record = match self.successor(old) {
            Some(Successor::LeftOut(field)) => emptied(old.column, field),
            _ => None,
        };
        let Some(record) = record else {
            return Some((self.message?.clone(), self.reservable_names(old.column)));
        };
        let (inner, mut names) = (Retirements::of(&record, self.reservation), Vec::new());
        for column in self.unretired_in(old.column, &record) {
            let (message, own) = inner.to_reserve(&column)?;
            if own.is_empty() || message.name != inner.message?.name {
                return Some((message, own));
            }
            names.extend(own);
        }
        Some((inner.message?.clone(), names))
    }

    fn reservable_names(&self, column: &Column) -> Vec<String> {
        if self.message.is_none_or(|message| message.name.starts_with("google.protobuf.")) {
            return Vec::new();
        }
        let is_free =
            |name: &&str| is_identifier(name) && !self.by_name.contains_key(&self.key(name));
        names_of(column).filter(is_free).map(str::to_owned).collect()
    }
}

/// For a RECORD whose field is still there, the field's message, which has no columns any more.
fn emptied(column: &Column, field: &LeftOut) -> Option<Schema> {
    let WhyLeftOut::Empty(message) = &field.why else { return None };
    let message = column.is_record().then(|| message.clone())?;
    Some(Schema { columns: Vec::new(), origin: Some(message) })
}

/// Whether the old column could take the new one's values, leaving aside what is inside a RECORD.
pub(super) fn fits(old: &Column, new: &Column) -> bool {
    let has_same_mode =
        old.mode == new.mode || (old.mode, new.mode) == (Mode::Required, Mode::Nullable);
    has_same_mode && old.ty.takes(new.ty) && meaning::change(old, new).is_none()
}

/// Whether a `name` override gives a new column to a field that no longer fits its old one.
fn is_retyped(old: &Column, new: &Column) -> bool {
    new.name_override().is_some() && !fits(old, new)
}

/// Whether a field that moves to this column meets no other field's data there.
pub(super) fn starts_anew(column: &Column, old_columns: &ByName) -> bool {
    // If a retired column is another field's, `column-reused` reports that, so it does not count here.
    old_columns.get(&column.name).is_none_or(|old| !old.is_filled())
}

/// The name of the column's field, if that is another, and then its own.
fn names_of(column: &Column) -> impl Iterator<Item = &str> {
    let field = column.source().map(ColumnSource::field).filter(|field| *field != column.name);
    field.into_iter().chain([column.name()])
}
