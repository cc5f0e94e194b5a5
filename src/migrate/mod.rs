//! SQL for the changes that BigQuery's API cannot make. It is printed for a person, and never run.

mod conversion;
mod copy;
mod erase;
mod in_place;
mod partitions;

use crate::error::{ErrorKind, Problem};
use crate::export::sql::identifier;
use crate::lines::{Lines, Tone};
use crate::schema::{Column, Kind, Mode, Schema};
use crate::text::{printable, quoted};
pub(crate) use copy::{IngestionTimes, copy};
pub(crate) use in_place::{InPlace, Wanted, erase_in_left_table, in_place};
pub(crate) use partitions::Parts;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum MigrationError {
    #[error("{table} cannot be changed in place")]
    #[diagnostic(help(
        "give the entry a new `table`, and run `generate` and `apply`, which creates it. Then `migrate` with `--from {table}` prints the SQL that copies the rows"
    ))]
    NotInPlace { table: String, reasons: Vec<String> },
    #[error("{table} may have missed a rename that is already committed")]
    #[diagnostic(help(
        "if that was a rename, pass --against a revision before it. Otherwise run `apply` first"
    ))]
    MissedRename { table: String, reasons: Vec<String> },
    #[error("{table}, which the project has left, cannot lose its dropped columns")]
    #[diagnostic(help("delete that table once its rows are copied"))]
    NotErased { table: String, reasons: Vec<String> },
    #[error("the rows of {table} cannot be copied faithfully")]
    #[diagnostic(help("correct each of these, or write the INSERT yourself"))]
    NotCopied { table: String, reasons: Vec<String> },
}

impl Problem for MigrationError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Refused
    }

    fn details(&self) -> Option<Lines> {
        let (Self::NotInPlace { reasons, .. }
        | Self::MissedRename { reasons, .. }
        | Self::NotErased { reasons, .. }
        | Self::NotCopied { reasons, .. }) = self;
        let mut lines = Lines::default();
        reasons.iter().for_each(|reason| lines.push(Tone::Plain, &format!("- {reason}")));
        Some(lines)
    }
}

/// Each line of the text as a comment, which nothing in it can end.
pub(crate) fn comment(text: &str) -> String {
    text.split('\n').map(|line| format!("-- {}\n", printable(line))).collect()
}

/// The type of one of the column's values, or of one item if it is a list.
fn item_type(column: &Column) -> String {
    if !column.is_record() {
        return match column.other_text("collation").filter(|collation| !collation.is_empty()) {
            Some(collation) => format!("{} COLLATE {}", column.ty, quoted(collation)),
            None => column.ty.to_string(),
        };
    }
    let fields: Vec<_> = column
        .fields()
        .iter()
        .map(|field| format!("{} {}", identifier(&field.name), full_type(field)))
        .collect();
    format!("STRUCT<{}>", fields.join(", "))
}

fn full_type(column: &Column) -> String {
    if column.mode == Mode::Repeated {
        format!("ARRAY<{}>", item_type(column))
    } else {
        item_type(column)
    }
}

/// Whether a policy tag or a data policy guards the column, or one inside it.
fn is_guarded(column: &Column) -> bool {
    column.is_guarded() || column.fields().iter().any(is_guarded)
}

/// The type of one value, as an expression can have it: with no length, precision or collation.
fn value_type(column: &Column) -> String {
    fn plain(column: &Column) -> Column {
        let ty = if column.ty.kind == Kind::Range { column.ty } else { column.ty.kind.into() };
        Column {
            fields: Schema::new(column.fields().iter().map(plain).collect()),
            ..Column::new(column.name.as_str(), ty, column.mode)
        }
    }
    item_type(&plain(column))
}
