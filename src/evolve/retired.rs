//! Whether a message accounts for a column that it no longer has.

use foldhash::{HashMap, HashSet};

use crate::schema::{Column, LeftOut, MessageOrigin, Schema, fold_case};

/// The columns of one RECORD by name, ignoring case.
pub(super) struct ByName<'a>(HashMap<std::borrow::Cow<'a, str>, &'a Column>);

impl<'a> ByName<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self(schema.columns.iter().map(|column| (fold_case(&column.name), column)).collect())
    }

    pub fn get(&self, name: &str) -> Option<&'a Column> {
        self.0.get(&*fold_case(name)).copied()
    }
}

/// What one message says about the columns that it lacks.
pub(super) struct Ledger<'a> {
    uses_json_names: bool,
    reserved: HashSet<String>,
    left_out: HashMap<String, &'a LeftOut>,
    /// What the baseline's protos compiled to, where that is known.
    former: Option<ByName<'a>>,
    /// Some reserved name is no column's name, so it may be that of a field whose column had another.
    has_spare_name: bool,
    by_number: HashMap<i32, &'a Column>,
    by_field_name: HashMap<String, &'a Column>,
}

impl<'a> Ledger<'a> {
    pub fn of(old: &Schema, new: &'a Schema, former: Option<&'a Schema>) -> Self {
        let mut ledger = Self::new(old, new.origin.as_deref(), former);
        for (column, field) in
            new.columns.iter().filter_map(|column| Some((column, column.source.as_ref()?)))
        {
            ledger.by_number.insert(field.number, column);
            ledger.by_field_name.insert(ledger.key(&field.field), column);
        }
        ledger
    }

    fn new(old: &Schema, message: Option<&'a MessageOrigin>, former: Option<&'a Schema>) -> Self {
        let mut ledger = Self {
            uses_json_names: message.is_some_and(|message| message.uses_json_names),
            reserved: HashSet::default(),
            left_out: HashMap::default(),
            former: former.map(ByName::new),
            has_spare_name: false,
            by_number: HashMap::default(),
            by_field_name: HashMap::default(),
        };
        if let Some(message) = message {
            ledger.reserved = message.reserved_names.iter().map(|name| ledger.key(name)).collect();
            for left_out in &message.left_out {
                ledger.left_out.insert(ledger.key(&left_out.field), left_out);
                ledger.left_out.insert(ledger.key(&left_out.column), left_out);
            }
        }
        let taken: HashSet<_> = old.columns.iter().map(|column| ledger.key(&column.name)).collect();
        ledger.has_spare_name = !ledger.reserved.is_subset(&taken);
        ledger
    }

    fn key(&self, name: &str) -> String {
        if self.uses_json_names {
            fold_case(name).replace('_', "")
        } else {
            fold_case(name).into_owned()
        }
    }

    /// The column as the baseline's protos had it.
    pub fn former(&self, column: &Column) -> Option<&'a Column> {
        self.former.as_ref()?.get(&column.name)
    }

    /// The column that the same field makes now: known by its number, or else by its name.
    pub fn successor(&self, column: &Column) -> Option<&'a Column> {
        let number = self.former(column).and_then(|former| Some(former.source.as_ref()?.number));
        let by_number = number.and_then(|number| self.by_number.get(&number));
        by_number.or_else(|| self.by_field_name.get(&self.key(&column.name))).copied()
    }

    /// The name of the column's former field, if that was another, and then its own.
    pub fn names_of<'c>(&self, column: &'c Column) -> Vec<&'c str>
    where
        'a: 'c,
    {
        let field = self.former(column).and_then(|former| former.source.as_ref());
        let other = field.map(|field| &*field.field).filter(|name| *name != column.name);
        other.into_iter().chain([column.name()]).collect()
    }

    /// For a RECORD whose field is still there but has been emptied: the names that are still to be
    /// reserved inside it, and the message to reserve them in.
    pub fn emptied<'c>(
        &self,
        column: &'c Column,
    ) -> Option<(Vec<&'c str>, Option<&'a std::sync::Arc<MessageOrigin>>)> {
        let field = self.left_out.get(&self.key(&column.name)).filter(|_| column.is_record())?;
        let message = field.empty_message.as_ref()?;
        let inner = Ledger::new(
            &column.fields,
            Some(message),
            self.former(column).map(|former| &former.fields),
        );
        let missing = || column.fields().iter().filter(|column| !inner.accounts_for(column));
        let deeper = missing().find_map(|column| inner.emptied(column));
        Some(deeper.unwrap_or_else(|| (missing().map(Column::name).collect(), Some(message))))
    }

    pub fn accounts_for(&self, column: &Column) -> bool {
        let former = self.former(column);
        let by_name = self.names_of(column).into_iter().map(|name| self.key(name)).any(|key| {
            self.reserved.contains(&key)
                || self.left_out.get(&key).is_some_and(|field| explains(field, column, former))
        });
        // Once a retirement is committed, nothing ties the column to its former field's name.
        let retired_earlier = self.former.is_some() && former.is_none() && self.has_spare_name;
        by_name || retired_earlier
    }
}

fn explains(field: &LeftOut, column: &Column, former: Option<&Column>) -> bool {
    let Some(message) = &field.empty_message else { return true };
    let inner = Ledger::new(&column.fields, Some(message), former.map(|former| &former.fields));
    column.is_record() && column.fields().iter().all(|column| inner.accounts_for(column))
}

/// Appends to `merged` the columns of `donor` that it lacks and that `declared` accounts for.
pub(crate) fn adopt_retired(merged: &mut Schema, donor: &Schema, declared: &Schema) {
    adopt(merged, donor, Some(declared));
}

/// Appends to `merged` all the columns of `donor` that it lacks.
pub(crate) fn adopt_all(merged: &mut Schema, donor: &Schema) {
    adopt(merged, donor, None);
}

fn adopt(merged: &mut Schema, donor: &Schema, declared: Option<&Schema>) {
    let places: HashMap<_, _> = merged
        .columns
        .iter()
        .enumerate()
        .map(|(i, c)| (fold_case(&c.name).into_owned(), i))
        .collect();
    let declared_columns = declared.map(ByName::new);
    let ledger = std::cell::LazyCell::new(|| {
        declared.map(|declared| Ledger::new(donor, declared.origin.as_deref(), None))
    });
    for column in &donor.columns {
        match places.get(&*fold_case(&column.name)).map(|&place| &mut merged.columns[place]) {
            Some(own) if own.is_record() && column.is_record() => {
                // Inside a retired RECORD nothing is declared, and everything stays.
                let inner = declared_columns.as_ref().and_then(|columns| columns.get(&column.name));
                adopt(&mut own.fields, &column.fields, inner.map(|inner| &inner.fields));
            }
            None if ledger.as_ref().is_none_or(|ledger| ledger.accounts_for(column)) => {
                merged.columns.push(super::differ::kept(column));
            }
            _ => {}
        }
    }
}
