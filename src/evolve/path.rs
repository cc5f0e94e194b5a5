//! A column's place in its table.

use crate::schema::Column;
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

    pub fn child(&self, column: &Column) -> Self {
        let fields = match (&self.fields, &column.source) {
            (Some(parent), Some(source)) => Some(dotted(parent, &source.field)),
            _ => None,
        };
        Self { columns: dotted(&self.columns, &column.name), fields }
    }
}
