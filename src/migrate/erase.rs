//! The `UPDATE` that empties nested columns, since no statement can drop one.

use foldhash::HashSet;
use itertools::Itertools;

use super::partitions::{Parts, partition_column, required_filter, statements};
use super::value_type;
use crate::export::sql::identifier;
use crate::schema::{Column, Mode, fold_case};
use crate::table::LiveTable;
use crate::text::dotted;

const ROW: &str = "_row";

/// Sets the columns at these paths, which are in lower case, to NULL or to an empty list in every row.
pub(super) fn update(table: &LiveTable, paths: &HashSet<String>, parts: Parts) -> String {
    let edits = edits(ROW, &table.schema.columns, "", paths);
    let assignments =
        edits.iter().map(|edit| format!("{} = {}", edit.name, edit.value)).join(",\n  ");
    let start =
        format!("UPDATE {} AS {ROW} SET\n  {assignments}", identifier(&table.id.to_string()));
    // Rows without such data are left alone, so that a second run rewrites nothing.
    let mut conditions = vec![any_has_data(&edits)];
    conditions.extend(required_filter(table, ROW));
    let partition = partition_column(table).map(|(name, _)| format!("{ROW}.{name}"));
    statements(&start, &conditions, (table, partition.as_deref()), parts)
}

/// The SQL for a column that is emptied, or that holds one which is.
struct Edit {
    name: String,
    value: String,
    has_data: String,
}

/// `record` is the SQL that reads the RECORD at the path `parent`.
fn edits(record: &str, columns: &[Column], parent: &str, paths: &HashSet<String>) -> Vec<Edit> {
    columns.iter().filter_map(|column| edit(record, column, parent, paths)).collect()
}

fn edit(record: &str, column: &Column, parent: &str, paths: &HashSet<String>) -> Option<Edit> {
    let (name, path) = (identifier(&column.name), dotted(parent, &fold_case(&column.name)));
    let (old, is_list) = (format!("{record}.{name}"), column.mode == Mode::Repeated);
    if paths.contains(&path) {
        let ty = value_type(column);
        let (value, has_data) = if is_list {
            (format!("ARRAY<{ty}>[]"), format!("ARRAY_LENGTH({old}) > 0"))
        } else {
            (format!("CAST(NULL AS {ty})"), format!("{old} IS NOT NULL"))
        };
        return Some(Edit { name, value, has_data });
    }

    let depth = path.split('.').count();
    let (item, offset) = (format!("_item{depth}"), format!("_offset{depth}"));
    let inner_record = if is_list { &item } else { &old };
    let inner = edits(inner_record, column.fields(), &path, paths);
    if inner.is_empty() {
        return None;
    }
    let replaced = inner.iter().map(|edit| format!("{} AS {}", edit.value, edit.name)).join(", ");
    let select = format!("SELECT AS STRUCT {inner_record}.* REPLACE ({replaced})");
    let has_data = any_has_data(&inner);
    if !is_list {
        return Some(Edit {
            name,
            value: format!("IF({old} IS NULL, NULL, ({select}))"),
            has_data,
        });
    }
    let items = format!("FROM UNNEST({old}) AS {item}");
    let value = format!("ARRAY({select} {items} WITH OFFSET AS {offset} ORDER BY {offset})");
    Some(Edit { name, value, has_data: format!("EXISTS(SELECT 1 {items} WHERE {has_data})") })
}

fn any_has_data(edits: &[Edit]) -> String {
    match edits {
        [only] => only.has_data.clone(),
        _ => format!("({})", edits.iter().map(|edit| &edit.has_data).join(" OR ")),
    }
}
