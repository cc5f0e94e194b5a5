//! Tables as DDL, Terraform, Markdown or dbt's sources.

mod dbt;
mod ddl;
mod markdown;
pub(crate) mod sql;
mod terraform;

use std::sync::Arc;

use crate::schema::{Column, Place, Schema};
use crate::table::Settings;
use crate::text::printable;
pub(crate) use {
    dbt::sources,
    ddl::{OpenColumns, create_table},
    markdown::dictionary,
    terraform::resources,
};

/// A table as it exists once it is applied, with its retired columns.
pub(crate) struct Exported<'a> {
    pub key: &'a str,
    pub message: &'a str,
    pub place: Place,
    pub schema: Arc<Schema>,
    pub settings: Settings,
}

/// The columns one to a line, under the names of the table and its message.
pub(crate) fn tree(key: &str, message: &str, schema: &Schema) -> String {
    let mut text = format!("{key} ({message})\n");
    for line in schema.outline() {
        text += &printable(&line);
        text.push('\n');
    }
    text
}

/// The word that tells an analyst not to build on a column.
fn remark(column: &Column) -> Option<&'static str> {
    if !column.is_filled() {
        return Some("retired");
    }
    column.origin.as_ref().is_some_and(|field| field.is_deprecated).then_some("deprecated")
}
