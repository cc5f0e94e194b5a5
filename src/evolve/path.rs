//! A column's place in its table.

use crate::schema::{Column, Schema};
use crate::text::dotted;

pub(crate) struct Path {
    /// By column names, for reports.
    pub columns: String,
    /// By field names, for overrides. There is none through a column that has no field.
    pub fields: Option<String>,
}

impl Path {
    pub fn root() -> Self {
        Self { columns: String::new(), fields: Some(String::new()) }
    }

    /// The column at a dotted path of column names, with its place.
    pub fn find<'a>(mut record: &'a Schema, columns: &str) -> Option<(&'a Column, Self)> {
        let mut found = None;
        for name in columns.split('.') {
            let column = record.find(name)?;
            let parent = found.map_or_else(Self::root, |(_, path)| path);
            (found, record) = (Some((column, parent.child(column))), &column.fields);
        }
        found
    }

    pub fn child(&self, column: &Column) -> Self {
        let fields = match (&self.fields, &column.source) {
            (Some(parent), Some(source)) => Some(dotted(parent, &source.field)),
            _ => None,
        };
        Self { columns: dotted(&self.columns, &column.name), fields }
    }
}
