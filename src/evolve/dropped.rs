//! Columns that a project has chosen to forget.

use crate::ordered_map::OrderedMap;
use crate::schema::{ByName, Column, Schema, Standing, fold_case};
use crate::source::Position;
use crate::text::dotted;

/// An entry of the config's top-level `dropped`, which names a field by its message.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{message}.{name}")]
pub(crate) struct DroppedField {
    pub message: String,
    pub name: String,
    pub line: Position,
}

impl DroppedField {
    /// Whether it fills the column, or did.
    pub fn owns(&self, column: &Column) -> bool {
        column.source().is_some_and(|source| source.message() == self.message) && self.names(column)
    }

    fn names(&self, column: &Column) -> bool {
        let Some(source) = column.source() else {
            return fold_case(&column.name) == fold_case(&self.name);
        };
        let mut former = column.past().former_fields.iter();
        source.field() == self.name
            || (!column.is_filled() && former.any(|(_, name)| **name == self.name))
    }
}

/// A table's dropped columns, each by its path in lower case.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dropped(OrderedMap<String, Entry>);

#[derive(Clone, Debug)]
struct Entry {
    line: Position,
    /// The index of the top level's field that it stands for. There is none for a table's own entry.
    field: Option<usize>,
}

impl Dropped {
    pub fn add(&mut self, path: &str, line: Position) {
        self.0.insert(fold_case(path).into_owned(), Entry { line, field: None });
    }

    /// Adds the columns that these fields have had in the RECORD at the path `parent`. `recorded` is
    /// what a lock knows of that RECORD, and `today` is what it compiles to.
    pub fn add_fields(
        &mut self,
        fields: &[DroppedField],
        recorded: &Schema,
        today: &Schema,
        parent: &str,
    ) {
        let (old_columns, new_columns) = (ByName::new(recorded), ByName::new(today));
        let message = today.origin.as_ref().map(|message| &*message.name);
        for (index, field) in fields.iter().enumerate() {
            // The message may have had another name when the lock was written.
            let is_here = message == Some(&field.message);
            let is_own = |column: &&Column| field.owns(column) || (is_here && field.names(column));
            let mut names: Vec<_> =
                recorded.columns.iter().filter(is_own).map(Column::name).collect();
            // A table may have a column that no lock knows.
            if is_here && old_columns.get(&field.name).is_none() {
                names.push(&field.name);
            }
            for name in names.into_iter().filter(|name| new_columns.get(name).is_none()) {
                let entry = Entry { line: field.line.clone(), field: Some(index) };
                self.0.entry(fold_case(&dotted(parent, name)).into_owned()).or_insert(entry);
            }
        }
        let added = today.columns.iter().filter(|column| old_columns.get(&column.name).is_none());
        for record in recorded.columns.iter().chain(added).filter(|column| column.is_record()) {
            let [old, new] = [&old_columns, &new_columns]
                .map(|columns| columns.get(&record.name).map_or(Schema::EMPTY, |own| &own.fields));
            self.add_fields(fields, old, new, &dotted(parent, &record.name));
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = (&str, &Position)> {
        self.0.iter().map(|(path, entry)| (path.as_str(), &entry.line))
    }

    /// Those that the table's own entry lists.
    pub fn own_paths(&self) -> impl Iterator<Item = (&str, &Position)> {
        self.paths().filter(|(path, _)| self.0[*path].field.is_none())
    }

    /// Those that stand for the top level's field at this index.
    pub fn paths_of(&self, field: usize) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |(_, entry)| entry.field == Some(field))
            .map(|(path, _)| path.as_str())
    }

    /// Whether the column is dropped, or is inside a RECORD that is.
    pub fn covers(&self, path: &str) -> bool {
        let path = fold_case(path);
        let mut outwards =
            std::iter::successors(Some(&*path), |path| Some(path.rsplit_once('.')?.0));
        outwards.any(|path| self.0.contains_key(path))
    }

    /// Marks the dropped columns of a RECORD at the path `parent`, and any RECORD that has no others.
    /// `nested` is what becomes of one that is inside a RECORD which stays.
    pub fn mark(&self, record: &mut Schema, parent: &str, nested: Standing) {
        for column in &mut record.columns {
            let path = dotted(parent, &column.name);
            if self.covers(&path) {
                let standing = if parent.is_empty() { Standing::Dropped } else { nested };
                let mut mark = |own: &mut Column| own.standing = own.standing.max(standing);
                mark(column);
                column.fields.edit_each(&mut mark);
            } else {
                self.mark(&mut column.fields, &path, nested);
            }
            if column.is_record() && column.fields.size() == 0 {
                column.standing = Standing::Dropped;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
