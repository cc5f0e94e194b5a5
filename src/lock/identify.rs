//! Step 1: which of a message's fields is which of those that it had.
//!
//! [`successors`] is the only place that decides this, for columns, JSON keys and enum values alike.

use foldhash::{HashMap, HashSet};

use super::Member;
use crate::schema::{Column, Conversion, FieldKind, LeftOut, Mode, Schema};

/// What a field is known by.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub name: &'a str,
    pub number: i32,
    kind: Option<&'a FieldKind>,
    is_list: bool,
}

/// Whether an old field was still in use when the lock last saw its message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tense {
    Present,
    Past,
}

/// How well the types of two fields agree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Different,
    /// One type is not known, or they may be one enum or message under two names.
    Possible,
    Same,
}

/// For each old field, the index of the new one that is the same field, if any is.
///
/// A field is known by its number. One that keeps its name and type under a new number is the same
/// field too, unless its old number now has a field of that type, for that may be a rename. A field
/// that is past can come back only under its own number.
pub(super) fn successors(olds: &[(Field, Tense)], news: &[Field]) -> Vec<Option<usize>> {
    let by_number: HashMap<_, _> = news.iter().map(|new| new.number).zip(0..).collect();
    let by_name: HashMap<_, _> = news.iter().map(|new| new.name).zip(0..).collect();
    let present = olds.iter().filter(|(_, tense)| *tense == Tense::Present).map(|(old, _)| old);
    let present_numbers: HashSet<_> = present.clone().map(|old| old.number).collect();
    let present_fields: HashSet<_> = present.map(|old| (old.name, old.number)).collect();

    let mut choices = Vec::with_capacity(olds.len());
    // For each new field that an old one has found by its name, how like that one it is.
    let mut claims = HashMap::default();
    for (old, tense) in olds {
        let rated = |index: &usize| (*index, old.likeness(&news[*index]));
        let at_number = by_number.get(&old.number).map(rated);
        let namesake = by_name.get(old.name).map(rated);
        // After a merge, two old fields can have one number. It stays with the one that kept its name.
        let taker = at_number
            .filter(|(index, _)| !present_fields.contains(&(news[*index].name, old.number)));
        choices.push(match (tense, taker, namesake) {
            _ if at_number.is_some() && at_number == namesake => at_number,
            (Tense::Past, Some((_, likeness)), _) if likeness > Likeness::Different => {
                taker.filter(|_| !present_numbers.contains(&old.number))
            }
            (Tense::Past, _, _) => None,
            (_, _, Some((index, likeness))) if taker.is_none_or(|taker| likeness > taker.1) => {
                claims.insert(index, likeness);
                namesake
            }
            _ => taker,
        });
    }
    let unless_claimed = |(index, likeness): (usize, Likeness)| {
        claims.get(&index).is_none_or(|claim| *claim <= likeness).then_some(index)
    };
    choices.into_iter().map(|choice| unless_claimed(choice?)).collect()
}

impl<'a> Field<'a> {
    pub fn of_column(column: &'a Column) -> Option<Self> {
        let source = column.source()?;
        let is_whole_list =
            matches!(source.conversion, Conversion::ListJson(_) | Conversion::MapJson(_));
        // Where the lock does not say, a plain value is most likely what such a column usually holds.
        let usual =
            FieldKind::usual_for(column.ty.kind).filter(|_| source.conversion == Conversion::Value);
        Some(Self {
            name: &source.field,
            number: source.number,
            kind: source.kind.as_ref().or(usual),
            is_list: is_whole_list || column.mode == Mode::Repeated,
        })
    }

    pub fn of_member(member: &'a Member) -> Self {
        let Member { name, number, kind, is_list } = member;
        Self { name, number: *number, kind: kind.as_ref(), is_list: *is_list }
    }

    fn of_left_out(field: &'a LeftOut) -> Self {
        let LeftOut { field: name, number, kind, is_list, .. } = field;
        Self { name, number: *number, kind: Some(kind), is_list: *is_list }
    }

    /// A field of the same type under another name and number.
    pub fn known_as(self, name: &'a str, number: i32) -> Self {
        Self { name, number, ..self }
    }

    fn likeness(&self, other: &Self) -> Likeness {
        match (self.kind, other.kind) {
            _ if self.is_list != other.is_list => Likeness::Different,
            (Some(own), Some(theirs)) if own == theirs => Likeness::Same,
            (Some(own), Some(theirs)) if !own.is_like(theirs) => Likeness::Different,
            _ => Likeness::Possible,
        }
    }
}

impl Tense {
    pub fn of(column: &Column) -> Self {
        if column.is_filled() { Self::Present } else { Self::Past }
    }
}

/// What a field has become in a compiled RECORD.
#[derive(Clone, Copy)]
pub(super) enum Successor<'a> {
    Column(&'a Column),
    LeftOut(&'a LeftOut),
}

/// One old column, and what has become of the fields that filled it.
pub(super) struct Identified<'o, 'n> {
    pub column: &'o Column,
    pub successor: Option<Successor<'n>>,
    /// The columns whose fields have taken the numbers of its former fields.
    pub takers: Vec<&'n Column>,
}

/// Follows each column of an old RECORD into a compiled one.
pub(super) fn columns<'o, 'n>(old: &'o Schema, new: &'n Schema) -> Vec<Identified<'o, 'n>> {
    let (mut news, mut places) = (Vec::new(), Vec::new());
    for column in &new.columns {
        let Some(field) = Field::of_column(column) else { continue };
        news.push(field);
        places.push(Successor::Column(column));
    }
    for field in new.origin.iter().flat_map(|message| &message.left_out) {
        news.push(Field::of_left_out(field));
        places.push(Successor::LeftOut(field));
    }
    let mut olds = Vec::new();
    for column in &old.columns {
        let Some(field) = Field::of_column(column) else { continue };
        olds.push((field, Tense::of(column)));
        for (number, name) in &column.past().former_fields {
            olds.push((field.known_as(name, *number), Tense::Past));
        }
    }

    let mut found = successors(&olds, &news).into_iter().map(|index| Some(places[index?]));
    let mut identified = Vec::with_capacity(old.columns.len());
    for column in &old.columns {
        let (mut successor, mut takers) = (None, Vec::new());
        if column.source.is_some() {
            successor = found.next().flatten();
            for former in found.by_ref().take(column.past().former_fields.len()) {
                if let Some(Successor::Column(taker)) = former {
                    takers.push(taker);
                }
            }
        }
        identified.push(Identified { column, successor, takers });
    }
    identified
}
