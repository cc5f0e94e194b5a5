//! Columns, their types and modes, BigQuery's limits, and the JSON that holds them.

pub(crate) mod default_value;
pub(crate) mod description;
pub(crate) mod duration;
mod json;
mod layout;
pub(crate) mod limits;
mod origin;
mod source;
mod types;

use serde_json::{Map, Value};
use std::sync::Arc;

use crate::error::problem_kind;
use crate::source::Position;
use crate::text::dotted;
pub use layout::{Expiry, Partitioning, TimeUnit};
pub(crate) use origin::{LeftOut, MessageOrigin};
pub(crate) use source::ValueType;
pub use source::{ColumnSource, Conversion};
pub use types::{Kind, Mode, Parameters, Type};

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum SchemaError {
    #[error("this is not a BigQuery schema: {0}")]
    #[diagnostic(help(
        "give an array of fields, {{\"fields\": […]}} or a table resource, as `bq show` prints them"
    ))]
    NotASchema(String),
    #[error("this file holds the markers of a merge conflict")]
    #[diagnostic(help("resolve the protos, then run `bqschemaupdater generate`"))]
    Conflicted,
    #[error("unknown type `{name}`")]
    #[diagnostic(help("{help}"))]
    UnknownType { name: String, help: String },
    #[error("`{0}` is not a valid type")]
    #[diagnostic(help(
        "BigQuery takes STRING(n), BYTES(n), RANGE<DATE|DATETIME|TIMESTAMP>, NUMERIC(p,s) with s up to 9 and p-s from 1 to 29, and BIGNUMERIC(p,s) with s up to 38 and p-s from 1 to 38"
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
    #[error("`{second}` and `{first}` are one column to BigQuery, which ignores letter case")]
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

/// One column.
#[derive(Clone, Debug)]
pub struct Column {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) mode: Mode,
    pub(crate) description: String,
    pub(crate) default: Option<String>,
    /// `None` leaves tags to someone else; an empty list clears them.
    pub(crate) policy_tags: Option<Vec<String>>,
    pub(crate) fields: Schema,
    /// The JSON keys that we do not interpret, such as `collation`.
    pub(crate) other: Option<Box<Map<String, Value>>>,
    pub(crate) position: Option<Position>,
    /// The config's entry for the column, if that gives its name, default or policy tag.
    pub(crate) override_line: Option<Box<Position>>,
    pub(crate) source: Option<ColumnSource>,
}

impl Schema {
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

    /// The number of columns at every depth.
    pub(crate) fn size(&self) -> usize {
        self.columns.iter().map(|column| 1 + column.fields.size()).sum()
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

/// Columns are equal when their JSON is, wherever they came from.
impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.ty, self.mode) == (&other.name, other.ty, other.mode)
            && (&self.description, &self.default) == (&other.description, &other.default)
            && (&self.policy_tags, &self.other) == (&other.policy_tags, &other.other)
            && self.fields == other.fields
    }
}

impl Column {
    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type, with its parameters.
    pub fn column_type(&self) -> Type {
        self.ty
    }

    /// The mode.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The description, which may be empty.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The GoogleSQL expression for rows that leave the column out.
    pub fn default_expression(&self) -> Option<&str> {
        self.default.as_deref().map(str::trim)
    }

    /// The names of its policy tags.
    pub fn policy_tags(&self) -> &[String] {
        self.policy_tags.as_deref().unwrap_or_default()
    }

    /// What fills it. An extra column has no source, and nor has one that was read from JSON.
    pub fn source(&self) -> Option<&ColumnSource> {
        self.source.as_ref()
    }

    /// The columns inside a RECORD; none for any other type.
    pub fn fields(&self) -> &[Column] {
        &self.fields.columns
    }

    pub(crate) fn new(name: impl Into<String>, ty: Type, mode: Mode) -> Self {
        Self {
            name: name.into(),
            ty,
            mode,
            description: String::new(),
            default: None,
            policy_tags: None,
            fields: Schema::default(),
            other: None,
            position: None,
            override_line: None,
            source: None,
        }
    }

    /// The line to blame for a bad name, default or policy tag.
    pub(crate) fn declared_at(&self) -> Option<&Position> {
        self.override_line.as_deref().or(self.position.as_ref())
    }

    pub(crate) fn is_record(&self) -> bool {
        self.ty.kind == Kind::Record
    }

    /// The tags that a `policy_tag` override declares. An empty one clears them.
    pub(crate) fn tags_of(declared: String) -> Vec<String> {
        if declared.is_empty() { Vec::new() } else { vec![declared] }
    }

    /// Whether this column, or one inside it, has a policy tag.
    pub(crate) fn holds_tag(&self) -> bool {
        !self.policy_tags().is_empty() || self.fields().iter().any(Self::holds_tag)
    }

    pub(crate) fn other_text(&self, key: &str) -> Option<&str> {
        self.other.as_ref()?.get(key)?.as_str()
    }

    /// The type, and the mode unless it is NULLABLE.
    pub(crate) fn signature(&self) -> String {
        match self.mode {
            Mode::Nullable => self.ty.to_string(),
            mode => format!("{} {mode}", self.ty),
        }
    }

    /// The signature, with the default and the policy tags.
    pub(crate) fn definition(&self) -> String {
        let mut text = self.signature();
        if let Some(default) = &self.default {
            text += &format!(" DEFAULT {default}");
        }
        for tag in self.policy_tags() {
            text += &format!(" [policy tag {tag}]");
        }
        text
    }
}

/// The form in which BigQuery compares column names.
pub(crate) fn fold_case(name: &str) -> std::borrow::Cow<'_, str> {
    if name.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
        name.to_lowercase().into()
    } else {
        name.into()
    }
}
