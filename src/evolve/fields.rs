//! What one message says of the columns that it no longer fills.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::schema::{
    ByName, Column, ColumnSource, Conversion, LeftOut, MessageOrigin, Schema, fold_case,
};
use crate::text::is_identifier;

/// What retires a column, beside ignoring its field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reservation {
    /// Nothing else will remember that the name is taken.
    #[default]
    Name,
    /// A lock file will.
    NameOrNumber,
}

/// What became of a column that no field fills under its name.
pub(super) enum Fate<'a> {
    Retired,
    /// Its field now fills this column.
    Renamed(&'a Column),
    Removed,
}

/// The fields of the message that one RECORD was compiled from.
pub(super) struct Fields<'a> {
    message: Option<&'a Arc<MessageOrigin>>,
    reservation: Reservation,
    reserved: HashSet<String>,
    by_number: HashMap<i32, &'a Column>,
    by_name: HashMap<String, &'a Column>,
    left_out_by_number: HashMap<i32, &'a LeftOut>,
    left_out_by_name: HashMap<String, &'a LeftOut>,
}

impl<'a> Fields<'a> {
    pub fn of(record: &'a Schema, reservation: Reservation) -> Self {
        let mut fields = Self::of_message(record.origin.as_ref(), reservation);
        for column in &record.columns {
            if let Some(source) = &column.source {
                fields.by_number.insert(source.number, column);
                fields.by_name.insert(fields.key(&source.field), column);
            }
        }
        fields
    }

    fn of_message(message: Option<&'a Arc<MessageOrigin>>, reservation: Reservation) -> Self {
        let mut fields = Self {
            message,
            reservation,
            reserved: HashSet::default(),
            by_number: HashMap::default(),
            by_name: HashMap::default(),
            left_out_by_number: HashMap::default(),
            left_out_by_name: HashMap::default(),
        };
        if let Some(message) = message {
            fields.reserved = message.reserved_names.iter().map(|name| fields.key(name)).collect();
            for field in &message.left_out {
                fields.left_out_by_number.insert(field.number, field);
                fields.left_out_by_name.insert(fields.key(&field.field), field);
                fields.left_out_by_name.insert(fields.key(&field.column), field);
            }
        }
        fields
    }

    /// The form in which a field's name is compared with a column's.
    fn key(&self, name: &str) -> String {
        if self.message.is_some_and(|message| message.uses_json_names) {
            fold_case(name).replace('_', "")
        } else {
            fold_case(name).into_owned()
        }
    }

    /// The column that the field with this number fills.
    pub fn column_of(&self, number: i32) -> Option<&'a Column> {
        self.by_number.get(&number).copied()
    }

    pub fn leaves_out(&self, number: i32) -> bool {
        self.left_out_by_number.contains_key(&number)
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

    /// `siblings` are the old columns that `column` is one of.
    pub fn fate(&self, column: &Column, siblings: &ByName) -> Fate<'a> {
        if column.is_retired {
            return Fate::Retired;
        }
        match self.successor(column) {
            Some(successor)
                if starts_anew(successor, siblings) && self.reserves_name_of(column) =>
            {
                Fate::Retired
            }
            Some(successor) => Fate::Renamed(successor),
            None if self.retires(column) => Fate::Retired,
            None => Fate::Removed,
        }
    }

    /// The column that the same field fills now. The field is known by its number, or else its name.
    fn successor(&self, column: &Column) -> Option<&'a Column> {
        let by_name = |name: &str| self.by_name.get(&self.key(name)).copied();
        match &column.source {
            Some(source) if self.leaves_out(source.number) => None,
            Some(source) => self.column_of(source.number).or_else(|| by_name(&source.field)),
            None => by_name(&column.name),
        }
    }

    /// Whether the message retires a column whose field fills no other.
    pub fn retires(&self, column: &Column) -> bool {
        let reserves_number = match (self.message, &column.source, self.reservation) {
            (Some(message), Some(source), Reservation::NameOrNumber) => {
                message.reserves(source.number)
            }
            _ => false,
        };
        if column.is_retired || reserves_number || self.reserves_name_of(column) {
            return true;
        }
        match self.emptied(column) {
            Some(inner) => column.fields().iter().all(|column| inner.retires(column)),
            None => self.left_out(column).is_some_and(|field| field.empty_message.is_none()),
        }
    }

    fn left_out(&self, column: &Column) -> Option<&'a LeftOut> {
        let by_number =
            column.source().and_then(|source| self.left_out_by_number.get(&source.number));
        by_number
            .or_else(|| {
                names_of(column).find_map(|name| self.left_out_by_name.get(&self.key(name)))
            })
            .copied()
    }

    /// For a RECORD whose field is still there, the field's message, which has no columns any more.
    fn emptied(&self, column: &Column) -> Option<Self> {
        if !column.is_record() {
            return None;
        }
        let message = self.left_out(column)?.empty_message.as_ref()?;
        Some(Self::of_message(Some(message), self.reservation))
    }

    /// The message to reserve names in so that it retires the column, and those names.
    pub fn to_reserve(&self, column: &Column) -> Option<(&'a Arc<MessageOrigin>, Vec<String>)> {
        let Some(inner) = self.emptied(column) else {
            return Some((self.message?, self.reservable_names(column)));
        };
        let mut names = Vec::new();
        for column in column.fields().iter().filter(|column| !inner.retires(column)) {
            if inner.emptied(column).is_some() {
                return inner.to_reserve(column);
            }
            let own = inner.reservable_names(column);
            if own.is_empty() {
                return Some((inner.message?, Vec::new()));
            }
            names.extend(own);
        }
        Some((inner.message?, names))
    }

    fn reservable_names(&self, column: &Column) -> Vec<String> {
        if self.message.is_none_or(|message| message.name.starts_with("google.protobuf.")) {
            return Vec::new();
        }
        let is_free = |name: &&str| {
            let key = self.key(name);
            is_identifier(name)
                && !self.by_name.contains_key(&key)
                && !self.left_out_by_name.contains_key(&key)
        };
        names_of(column).filter(is_free).map(str::to_owned).collect()
    }

    /// The column as it is kept. Its source follows what is left of its field, so that the field
    /// is still known if it comes back, or turns up elsewhere.
    pub fn retired(&self, column: &Column) -> Column {
        let mut kept = column.clone();
        kept.retire();
        let Some(message) = self.message else { return kept };
        // An ignored field that takes the name of a column retired earlier is not that column's field.
        if let Some(field) = self.left_out(column)
            && (!column.is_retired || field.empty_message.is_some())
        {
            let conversion =
                column.source().map_or(Conversion::Unknown, |source| source.conversion.clone());
            kept.source = Some(ColumnSource {
                message: message.name.clone(),
                field: field.field.clone(),
                number: field.number,
                conversion,
            });
        }
        self.follow_renamed_messages(&mut kept);
        kept
    }

    fn follow_renamed_messages(&self, column: &mut Column) {
        let (Some(message), Some(source)) = (self.message, &mut column.source) else { return };
        source.message = message.name.clone();
        if let Some(successor) = self.column_of(source.number)
            && successor.is_record()
            && column.is_record()
        {
            let inner = Fields::of(&successor.fields, self.reservation);
            column
                .fields
                .columns
                .iter_mut()
                .for_each(|column| inner.follow_renamed_messages(column));
        }
    }
}

/// Whether a field that moves to this column meets no other field's data there.
pub(super) fn starts_anew(column: &Column, old_columns: &ByName) -> bool {
    // Where a retired column is another field's, that is a finding of its own.
    old_columns.get(&column.name).is_none_or(|old| old.is_retired)
}

/// The name of the column's field, if that is another, and then its own.
fn names_of(column: &Column) -> impl Iterator<Item = &str> {
    let field = column.source().map(ColumnSource::field).filter(|field| *field != column.name);
    field.into_iter().chain([column.name()])
}

/// Each old column, and the new one that the same field fills, if any does. This is how the checker
/// pairs them: a reserved name ends a column, and a column with no known field goes by its name.
#[cfg(feature = "cli")]
pub(crate) fn field_successors<'o, 'n>(
    old: &'o Schema,
    new: &'n Schema,
) -> Vec<(&'o Column, Option<&'n Column>)> {
    let (fields, namesakes) = (Fields::of(new, Reservation::NameOrNumber), ByName::new(new));
    let live_numbers: HashSet<_> = old
        .columns
        .iter()
        .filter(|column| !column.is_retired)
        .filter_map(|column| Some(column.source()?.number))
        .collect();
    let successor = |column: &Column| {
        let namesake = namesakes.get(&column.name);
        let Some(source) = &column.source else {
            // A retired column's name is not enough to give its data to a field.
            return namesake.filter(|new| !column.is_retired || new.source.is_none());
        };
        let successor = fields.successor(column)?;
        let number = successor.source()?.number;
        let keeps_name = namesake.is_some_and(|namesake| std::ptr::eq(namesake, successor));
        if column.is_retired || fields.reserves_name_of(column) {
            return (keeps_name && number == source.number).then_some(successor);
        }
        // A field that has only the old name is not this one if another column had its number.
        (number == source.number || !live_numbers.contains(&number)).then_some(successor)
    };
    old.columns.iter().map(|column| (column, successor(column))).collect()
}
