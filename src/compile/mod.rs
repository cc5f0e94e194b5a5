//! From a message to a schema: types, descriptions and options.

mod comments;
mod conversion;
mod declared;
mod expand;
mod mapping;
mod overrides;
mod profile;
mod protected;
mod warnings;
mod writers;

use std::sync::Arc;

use prost_reflect::MessageDescriptor;

use crate::diagnostic::Diagnostic;
use crate::error::{Problem, Result, problem_kind};
use crate::proto::{DescriptorSet, Linked, Wanted, Workspace};
use crate::schema::{Schema, WhyLeftOut};
pub(crate) use comments::dedent;
pub(crate) use conversion::{field_kind, general_type, range_bounds, value_type};
pub(crate) use declared::{Declared, json_name};
pub(crate) use expand::compile_message;
pub(crate) use mapping::{Mapping, TypeMap, check_overrides, type_key};
pub(crate) use overrides::{ColumnOverride, NO_OVERRIDES, Overrides};
pub use profile::Profile;
pub(crate) use protected::{Guard, holds_whole_message};

/// A message may be used thousands of times, and each use copies its overrides.
const MAX_OVERRIDE_BYTES: usize = 2048;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum CompileError {
    #[error("message `{0}` has no columns, and a table needs one")]
    #[diagnostic(help("add a field that holds a value, or name another message"))]
    NoColumns(String),
    #[error("column `{0}` cannot be a RECORD, since its field is not a message")]
    #[diagnostic(help("remove the override, or choose another type"))]
    NotAMessage(String),
    #[error("column `{0}` must stay REPEATED, or it could not hold the field's list")]
    #[diagnostic(help(
        "remove the `mode` override, or store the list whole with `type = \"JSON\"`"
    ))]
    ListWouldNotFit(String),
    #[error("`{path}` matches no field of `{message}`")]
    #[diagnostic(help("if the field is retired, remove this entry. Otherwise, {help}"))]
    NoSuchField { path: String, message: String, help: String },
    #[error("`{path}` matches no field of `{message}`")]
    #[diagnostic(help(
        "if the field was renamed or moved, give this entry its new path, so that it stays protected. Remove the entry only if the field is deleted. For the path, {choices}"
    ))]
    NoSuchProtectedField { path: String, message: String, choices: String },
    #[error("`{path}` matches no field of `{message}`, which reserves that name")]
    #[diagnostic(help(
        "if another field takes its place, give this entry its new path, so that it stays protected. Otherwise remove the entry; a retired column keeps its tag"
    ))]
    ReservedProtectedField { path: String, message: String },
    #[error("`unit` does nothing on column `{0}`, which is not an integer stored as a TIMESTAMP")]
    #[diagnostic(help(
        "add `type = \"TIMESTAMP\"` if the field is an integer, or else remove `unit`"
    ))]
    IdleUnit(String),
    #[error("unknown policy tag `{name}`")]
    #[diagnostic(help("{help}"))]
    UnknownTag { name: String, help: String },
    #[error("`{0}` has no columns inside it to override")]
    #[diagnostic(help("override `{0}` itself, or remove this entry"))]
    NothingInside(String),
    #[error(
        "column `{column}` would hold `{field}` in the open, as JSON, though that field is {protection}"
    )]
    #[diagnostic(help("give `{column}` a policy tag of its own, or ignore it"))]
    Exposed { column: String, field: String, protection: &'static str },
    #[error("the messages under `{0}` refer to each other in too many ways to expand into columns")]
    #[diagnostic(help(
        "store a field on this path as one column, with the override `type = \"JSON\"`, or ignore it"
    ))]
    Tangled(String),
    #[error(
        "`require` does nothing on repeated field `{0}`: a REQUIRED column could not hold the list"
    )]
    #[diagnostic(help("remove the option"))]
    RequireOnList(String),
    #[error("{writer} cannot carry field `{field}`: {reason}")]
    #[diagnostic(help(
        "change the field or its column's type, or have your writers convert each row, as `encode` does"
    ))]
    Unwritable { writer: &'static str, field: String, reason: String },
    #[error(
        "{writer} matches fields to columns by name, and finds no column for `{field}`, which {reason}"
    )]
    #[diagnostic(help(
        "remove the override, or have your writers convert each row, as `encode` does"
    ))]
    Unmatched { writer: &'static str, field: String, reason: String },
    #[error("the {what} of field `{field}` is longer than {MAX_OVERRIDE_BYTES} bytes")]
    #[diagnostic(help("shorten it; BigQuery would not take it"))]
    LongOverride { what: &'static str, field: String },
    #[error("field `{0}` is left out, since its message has no columns")]
    #[diagnostic(help("to record whether it is set, give it the override `type = \"JSON\"`"))]
    LeftOut(String),
}
problem_kind!(CompileError, Schema);

pub(crate) struct Compiled {
    pub schema: Schema,
    /// The table's description; empty if the message has no comment.
    pub description: String,
    pub warnings: Vec<Diagnostic>,
}

/// Compiles a message to a table's schema.
///
/// Comments become descriptions if the descriptor has them. Options survive only if its pool was
/// decoded from bytes, since `prost_types` values drop them.
///
/// ```
/// use bqschemaupdater::{Profile, compile};
///
/// let pool = prost_reflect::DescriptorPool::global();
/// let message = pool.get_message_by_name("google.protobuf.Any").unwrap();
/// let schema = compile(&message, Profile::Luci)?;
/// let names: Vec<_> = schema.columns().iter().map(|column| column.name()).collect();
/// assert_eq!(names, ["type_url", "value"]);
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
pub fn compile(message: &MessageDescriptor, profile: Profile) -> Result<Schema> {
    let workspace = Workspace::of_set(Arc::new(DescriptorSet::of_message(message)?));
    Ok(compile_alone(&workspace, message.full_name(), profile)?.1)
}

/// Compiles one message with no overrides.
pub(crate) fn compile_alone(
    workspace: &Workspace,
    name: &str,
    profile: Profile,
) -> Result<(Linked, Schema)> {
    let (linked, _) = workspace.link(&[Wanted { name, position: None }])?;
    let compiled =
        compile_message(&linked, linked.roots[0], &Mapping { profile, ..Mapping::default() })?;
    Ok((linked, compiled.schema))
}

/// A warning for each field that has no column only because its message has none.
pub(crate) fn left_out_warnings(schema: &Schema) -> Vec<Diagnostic> {
    let records =
        schema.select(|column| column.is_record()).into_iter().map(|(_, column)| &column.fields);
    let messages =
        std::iter::once(schema).chain(records).filter_map(|record| record.origin.as_ref());
    let messages = messages.filter(|message| !message.name.starts_with("google.protobuf."));
    let warnings = messages.flat_map(|message| {
        let empty =
            message.left_out.iter().filter(|field| matches!(field.why, WhyLeftOut::Empty(_)));
        empty.map(|field| {
            CompileError::LeftOut(format!("{}.{}", message.name, field.field))
                .at(&field.position)
                .diagnostic()
        })
    });
    warnings.collect()
}
