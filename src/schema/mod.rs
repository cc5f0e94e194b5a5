//! Columns, their types and modes, BigQuery's limits, and the JSON that holds them.

mod column;
pub(crate) mod default_value;
pub(crate) mod description;
pub(crate) mod duration;
mod field_origin;
mod json;
mod layout;
pub(crate) mod limits;
mod literals;
mod message_origin;
mod past;
mod place;
mod source;
mod types;

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use crate::error::problem_kind;
use crate::source::Position;
use crate::text::dotted;
pub use column::Column;
pub(crate) use field_origin::{ConfigEntry, FieldOrigin, OverrideKey, TypeKey};
pub use layout::{Expiry, Partitioning, TimeUnit};
pub(crate) use message_origin::{LeftOut, MessageOrigin, WhyLeftOut, is_well_known};
pub(crate) use past::{Mark, Past, Side, Standing};
pub(crate) use place::Place;
pub use source::{ColumnSource, Conversion, FieldKind};
pub(crate) use source::{EpochUnit, ValueType};
pub use types::{Kind, Mode, Parameters, Type};

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum SchemaError {
    #[error("this is not a BigQuery schema: {0}")]
    #[diagnostic(help(
        "give an array of fields, {{\"fields\": […]}} or a table resource, as `bq show` prints them"
    ))]
    NotASchema(String),
    #[error(
        "this has more than {} columns, or more than {} JSON values",
        limits::MAX_FILED_COLUMNS,
        limits::MAX_JSON_VALUES
    )]
    #[diagnostic(help("check that it is the right file: a table has at most 10,000 columns"))]
    TooLarge,
    #[error("this file holds the markers of a merge conflict")]
    #[diagnostic(help("resolve the protos, then run `bqschemaupdater generate`"))]
    Conflicted,
    #[error("unknown type `{name}`")]
    #[diagnostic(help("{help}"))]
    UnknownType { name: String, help: String },
    #[error("`{0}` is not a valid type")]
    #[diagnostic(help(
        "BigQuery takes STRING(n), BYTES(n), TIMESTAMP(6|12), RANGE<DATE|DATETIME|TIMESTAMP>, NUMERIC(p,s) with s up to 9 and p-s from 1 to 29, and BIGNUMERIC(p,s) with s up to 38 and p-s from 1 to 38"
    ))]
    BadParameters(String),
    #[error("unknown mode `{0}`")]
    #[diagnostic(help("use NULLABLE, REQUIRED or REPEATED"))]
    UnknownMode(String),
    #[error("column `{column}`: {cause}")]
    InColumn {
        column: String,
        cause: Box<SchemaError>,
        #[help]
        help: Option<String>,
    },
    #[error(
        "the `name` override of field `{field}` takes the column `{column}`, and so does {other}"
    )]
    #[diagnostic(help(
        "if this override keeps `{field}` in its old column, leave it, and give {other} another name. Otherwise change it"
    ))]
    OverriddenName { field: String, column: String, other: String },
    #[error("{}", if first == second {
        format!("two columns are named `{first}`")
    } else {
        format!("`{second}` and `{first}` are one column to BigQuery, which ignores letter case")
    })]
    #[diagnostic(help("give one of them another name, in the file or with a `name` override"))]
    SameName { first: String, second: String },
    #[error("BigQuery does not accept the column name `{column}`: {reason}")]
    #[diagnostic(help("give it another name, in the file or with a `name` override"))]
    BadName { column: String, reason: String },
    #[error("column `{0}` is a RECORD with no fields, or has fields and is not a RECORD")]
    #[diagnostic(help("give fields to RECORD columns, and to no others"))]
    BadFields(String),
    #[error("column `{0}` is nested more than {max} levels deep, which is BigQuery's limit", max = limits::MAX_DEPTH)]
    #[diagnostic(help(
        "store a field on this path as one column, with the override `type = \"JSON\"`, or ignore it"
    ))]
    TooDeep(String),
    #[error("the table passes BigQuery's limit of {max} columns at `{0}`", max = limits::MAX_COLUMNS)]
    #[diagnostic(help(
        "store a large field as one column, with the override `type = \"JSON\"`, or ignore it"
    ))]
    TooManyColumns(String),
}
problem_kind!(SchemaError, Schema);

impl SchemaError {
    pub fn in_column(self, column: &str) -> Self {
        let help = miette::Diagnostic::help(&self).map(|help| help.to_string());
        Self::InColumn { column: column.to_owned(), cause: Box::new(self), help }
    }
}

/// The columns of a table, or of one RECORD in it.
///
/// ```
/// use bqschemaupdater::{Mode, Schema};
///
/// let schema = Schema::from_json(r#"[{"name": "id", "type": "integer"}]"#)?;
/// let id = &schema.columns()[0];
/// assert_eq!((id.column_type().to_string(), id.mode()), ("INT64".into(), Mode::Nullable));
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub(crate) columns: Vec<Column>,
    /// Set when the columns were compiled from a message.
    pub(crate) origin: Option<Arc<MessageOrigin>>,
}

impl Schema {
    pub(crate) const EMPTY: &Self = &Self { columns: Vec::new(), origin: None };

    /// The top-level columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(crate) fn new(columns: Vec<Column>) -> Self {
        Self { columns, origin: None }
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Column> {
        let name = fold_case(name);
        self.columns.iter().find(|column| fold_case(&column.name) == name)
    }

    /// The column at a dotted path.
    pub(crate) fn find_path(&self, path: &str) -> Option<&Column> {
        match path.split_once('.') {
            Some((first, rest)) => self.find(first)?.fields.find_path(rest),
            None => self.find(path),
        }
    }

    pub(crate) fn find_path_mut(&mut self, path: &str) -> Option<&mut Column> {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        let first = fold_case(first);
        let column = self.columns.iter_mut().find(|column| fold_case(&column.name) == first)?;
        if rest.is_empty() { Some(column) } else { column.fields.find_path_mut(rest) }
    }

    /// The columns that a schema file holds, which are all but the dropped ones.
    pub(crate) fn without_dropped(self: &Arc<Self>) -> Arc<Self> {
        fn remove(schema: &mut Schema) {
            schema.columns.retain(|column| column.standing != Standing::Dropped);
            schema.columns.iter_mut().for_each(|column| remove(&mut column.fields));
        }
        let mut schema = self.clone();
        if self.has(&|column| column.standing == Standing::Dropped) {
            remove(Arc::make_mut(&mut schema));
        }
        schema
    }

    /// Whether `wanted` holds for a column at any depth.
    pub(crate) fn has(&self, wanted: &dyn Fn(&Column) -> bool) -> bool {
        self.columns.iter().any(|column| wanted(column) || column.fields.has(wanted))
    }

    /// Calls `edit` with the columns at every depth, parents first.
    pub(crate) fn edit_each(&mut self, edit: &mut dyn FnMut(&mut Column)) {
        for column in &mut self.columns {
            edit(column);
            column.fields.edit_each(edit);
        }
    }

    /// The message that fills these columns. A retired one may have an older name for it.
    pub(crate) fn message(&self) -> Option<&Arc<str>> {
        let mut sourced = self.columns.iter().filter(|column| column.source.is_some());
        let column =
            sourced.clone().find(|column| column.is_filled()).or_else(|| sourced.next())?;
        Some(&column.source()?.message)
    }

    pub(crate) fn position(&self) -> Option<&Position> {
        self.origin.as_ref()?.position.as_ref()
    }

    /// Gives `position` to columns with no line of their own, such as a map's key and value.
    pub(crate) fn inherit_position(&mut self, position: &Option<Position>) {
        for column in self.columns.iter_mut().filter(|column| column.position.is_none()) {
            column.position.clone_from(position);
            column.fields.inherit_position(position);
        }
    }

    /// The number of columns at every depth, without the dropped ones.
    pub(crate) fn size(&self) -> usize {
        let kept = self.columns.iter().filter(|column| column.standing != Standing::Dropped);
        kept.map(|column| 1 + column.fields.size()).sum()
    }

    /// Every column for which `wanted` holds, with its dotted path, parents first.
    pub(crate) fn select(&self, wanted: impl Fn(&Column) -> bool) -> Vec<(String, &Column)> {
        let mut found = Vec::new();
        self.select_under("", &wanted, &mut found);
        found
    }

    fn select_under<'a>(
        &'a self,
        parent: &str,
        wanted: &impl Fn(&Column) -> bool,
        found: &mut Vec<(String, &'a Column)>,
    ) {
        for column in &self.columns {
            if wanted(column) {
                found.push((dotted(parent, &column.name), column));
            }
            if column.is_record() {
                column.fields.select_under(&dotted(parent, &column.name), wanted, found);
            }
        }
    }

    /// Every column on a line of its own, indented by its depth.
    pub(crate) fn outline(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for column in &self.columns {
            lines.push(format!("  {} {}", column.name, column.definition()));
            lines.extend(column.fields.outline().iter().map(|line| format!("  {line}")));
        }
        lines
    }

    /// Every column with its dotted path, parents first.
    pub(crate) fn flatten(&self) -> Vec<(String, &Column)> {
        self.select(|_| true)
    }
}

/// Schemas are equal when their JSON is, wherever they came from.
impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.columns == other.columns
    }
}
/// The form in which BigQuery compares column names.
pub(crate) fn fold_case(name: &str) -> Cow<'_, str> {
    if name.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
        name.to_lowercase().into()
    } else {
        name.into()
    }
}

/// The columns of one RECORD by name, ignoring case.
pub(crate) struct ByName<'a> {
    columns: &'a [Column],
    /// Most schemas are compared in the order of their columns, and so need no map.
    next: Cell<usize>,
    map: OnceCell<foldhash::HashMap<Cow<'a, str>, usize>>,
}

impl<'a> ByName<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { columns: &schema.columns, next: Cell::new(0), map: OnceCell::new() }
    }

    pub fn get(&self, name: &str) -> Option<&'a Column> {
        Some(&self.columns[self.index_of(name)?])
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        let mut index = self.next.get();
        if self.columns.get(index).is_none_or(|column| column.name != name) {
            let names = || self.columns.iter().map(|column| fold_case(&column.name));
            index = *self.map.get_or_init(|| names().zip(0..).collect()).get(&*fold_case(name))?;
        }
        self.next.set((index + 1) % self.columns.len());
        Some(index)
    }
}
