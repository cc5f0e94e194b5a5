//! BigQuery's limits on a schema's size and names.

use foldhash::{HashMap, HashMapExt};
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use super::{Column, SchemaError, fold_case};
use crate::error::{Error, Problem, Result};
use crate::text::dotted;

/// Parts in a column's path, the leaf included.
pub(crate) const MAX_DEPTH: usize = 15;
/// Columns at every depth, RECORDs included.
pub(crate) const MAX_COLUMNS: usize = 10_000;
/// Our own limits on what is read, which keep memory in bounds.
pub(crate) const MAX_FILED_COLUMNS: usize = 100_000;
pub(crate) const MAX_JSON_VALUES: usize = 1_000_000;
const MAX_NAME_CHARS: usize = 300;
const RESERVED_PREFIXES: &[&str] = &[
    "_TABLE_",
    "_FILE_",
    "_PARTITION",
    "_ROW_TIMESTAMP",
    "__ROOT__",
    "_COLIDENTIFIER",
    "_CHANGE_SEQUENCE_NUMBER",
    "_CHANGE_TYPE",
    "_CHANGE_TIMESTAMP",
];

/// Letters, marks, numbers, connectors, dashes and spaces: what a table id may hold.
pub(crate) fn is_name_char(c: char) -> bool {
    use GeneralCategory::{ConnectorPunctuation, DashPunctuation, SpaceSeparator};
    use GeneralCategoryGroup::{Letter, Mark, Number};
    c.is_ascii_alphanumeric()
        || c == '_'
        || matches!(c.general_category_group(), Letter | Mark | Number)
        || matches!(c.general_category(), ConnectorPunctuation | DashPunctuation | SpaceSeparator)
}

fn name_fault(name: &str) -> Option<String> {
    let has_prefix =
        |prefix: &&&str| name.get(..prefix.len()).is_some_and(|p| p.eq_ignore_ascii_case(prefix));
    if name.is_empty() || name.chars().count() > MAX_NAME_CHARS {
        Some(format!("a name has 1 to {MAX_NAME_CHARS} characters"))
    } else if let Some(prefix) = RESERVED_PREFIXES.iter().find(has_prefix) {
        Some(format!("the prefix {prefix} is reserved"))
    } else {
        let stray = name.chars().find(|&c| !is_name_char(c) && !"&%=+:'<>#|\t".contains(c));
        stray.map(|c| format!("a name cannot hold {c:?}"))
    }
}

/// Checks that BigQuery would create the columns of one RECORD under these names.
pub(crate) fn check_names(parent: &str, columns: &[Column]) -> Result<()> {
    for column in columns {
        if let Some(reason) = name_fault(&column.name) {
            let problem = SchemaError::BadName { column: dotted(parent, &column.name), reason };
            return Err(problem.at(column.declared_at()));
        }
    }
    check_distinct(parent, columns)
}

pub(super) fn check_distinct(parent: &str, columns: &[Column]) -> Result<()> {
    let mut seen = HashMap::with_capacity(columns.len());
    for column in columns {
        if let Some(first) = seen.insert(fold_case(&column.name), column) {
            return Err(name_clash(parent, first, column));
        }
    }
    Ok(())
}

fn name_clash(parent: &str, first: &Column, second: &Column) -> Error {
    for (named, other) in [(second, first), (first, second)] {
        if let (Some(entry), Some(source)) = (named.name_override(), named.source()) {
            let other = match other.source() {
                Some(other) => format!("field `{}`", other.field),
                None => "the extra column".to_owned(),
            };
            let (field, column) = (source.field.to_string(), dotted(parent, &named.name));
            return SchemaError::OverriddenName { field, column, other }.at(&entry.position);
        }
    }
    let (first, at) = (dotted(parent, &first.name), second.declared_at());
    SchemaError::SameName { first, second: dotted(parent, &second.name) }.at(at)
}

/// Refuses JSON that would take hundreds of megabytes once it is parsed.
pub(crate) fn check_json_size(json: &[u8]) -> Result<(), SchemaError> {
    // The count is only needed where there may be too many, even with what is inside strings.
    if memchr::memchr3_iter(b',', b'{', b'[', json).nth(MAX_JSON_VALUES).is_none() {
        return Ok(());
    }
    let (mut values, mut is_in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_in_string = !is_in_string,
            b',' | b'{' | b'[' if !is_in_string => values += 1,
            _ => {}
        }
    }
    if values > MAX_JSON_VALUES { Err(SchemaError::TooLarge) } else { Ok(()) }
}
