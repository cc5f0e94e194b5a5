//! Columns that a project has chosen to forget.

use crate::ordered_map::OrderedMap;
use crate::schema::{Schema, Standing, fold_case};
use crate::source::Position;
use crate::text::dotted;

/// A table's `dropped`: each path in lower case, and its line.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dropped(OrderedMap<String, Position>);

impl Dropped {
    pub fn add(&mut self, path: &str, line: Position) {
        self.0.insert(fold_case(path).into_owned(), line);
    }

    pub fn paths(&self) -> impl Iterator<Item = (&str, &Position)> {
        self.0.iter().map(|(path, line)| (path.as_str(), line))
    }

    /// Whether the column is dropped, or is inside a RECORD that is.
    pub fn covers(&self, path: &str) -> bool {
        let path = fold_case(path);
        let mut outwards =
            std::iter::successors(Some(&*path), |path| Some(path.rsplit_once('.')?.0));
        outwards.any(|path| self.0.contains_key(path))
    }

    /// Marks the dropped columns of a RECORD at the path `parent`, and any RECORD that has no others.
    pub fn mark(&self, record: &mut Schema, parent: &str) {
        for column in &mut record.columns {
            let path = dotted(parent, &column.name);
            self.mark(&mut column.fields, &path);
            let is_emptied = column.is_record() && column.fields.size() == 0;
            if is_emptied || self.covers(&path) {
                column.standing = Standing::Dropped;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
