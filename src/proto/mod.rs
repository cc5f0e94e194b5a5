//! Finds, reads and links `.proto` files and descriptor sets.
//!
//! Every imported file is skimmed for its imports and the names that it declares. Only the files
//! that hold a type which a table reaches are parsed, and only those types are linked.

mod absent;
mod bridge;
mod buf;
mod built_in;
mod custom_options;
mod definitions;
mod descriptor_set;
mod detect;
mod encoded_file;
mod features;
mod file;
mod go;
mod imports;
mod link;
mod model;
mod names;
pub(crate) mod options;
mod origin;
mod outline;
mod parts;
mod payloads;
mod roots;
mod scalar;
mod scope;
mod search;
mod survey;
#[cfg(test)]
mod tests;
mod tokens;
mod wire;
mod workspace;

use std::path::PathBuf;

use crate::error::problem_kind;
use crate::source::shown;
pub(crate) use descriptor_set::DescriptorSet;
pub(crate) use model::{
    Comments, Encoding, Field, FieldType, Label, Linked, Message, Presence, TypeId, Wire,
};
pub(crate) use origin::FileCache;
pub(crate) use roots::Roots;
pub(crate) use scalar::Scalar;
pub(crate) use search::Wanted;
pub(crate) use survey::Surveyed;
pub(crate) use workspace::Workspace;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum ProtoError {
    #[error("{0}")]
    #[diagnostic(help("correct the syntax on this line or just before it"))]
    Syntax(String),
    #[error(
        "the file has more than {} tokens, or a type or package name over {} bytes",
        tokens::MAX_TOKENS,
        outline::MAX_NAME_BYTES
    )]
    #[diagnostic(help("split it into smaller files, or shorten the name"))]
    PastLimits,
    #[error("edition {0} is not supported")]
    #[diagnostic(help("use edition 2023 or 2024, proto2 or proto3"))]
    Edition(String),
    #[error("import \"{import}\" was not found, and may declare {needed}; looked in {looked_in}")]
    #[diagnostic(help("{help}"))]
    MissingImport { import: String, needed: String, looked_in: String, help: String },
    #[error("\"{0}\" is not a valid import path")]
    #[diagnostic(help("write it from an import root, with `/` and without `.` or `..`"))]
    BadImport(String),
    #[error("import cycle: {0}")]
    #[diagnostic(help("move what these files share into a file that imports none of them"))]
    ImportCycle(String),
    #[error("unknown type `{name}`")]
    #[diagnostic(help("{help}"))]
    UnknownType { name: String, help: String },
    #[error("message `{name}` was not found in {looked_in}")]
    #[diagnostic(help("{help}"))]
    UnknownMessage { name: String, looked_in: String, help: String },
    #[error("`{name}` is defined in both {} and {}", shown(.first), shown(.second))]
    #[diagnostic(help("remove one, or narrow the search with --message-dir, -I or `include`"))]
    DefinedTwice { name: String, first: PathBuf, second: PathBuf },
    #[error("{0} is declared twice")]
    #[diagnostic(help("give each its own name and number"))]
    DeclaredTwice(String),
    #[error("field `{0}` has a name or number that its message reserves")]
    #[diagnostic(help("choose another: old rows may still hold data under that one"))]
    Reserved(String),
    #[error("unknown option `({name})`")]
    #[diagnostic(help("did you mean `({meant})`?"))]
    MisspeltOption { name: String, meant: &'static str },
    #[error("nothing declares the option `{0}`")]
    #[diagnostic(help(
        "import the file that declares it. Ours are written as in `[(gen_bq_schema.bigquery).ignore = true]`"
    ))]
    UndeclaredOption(String),
    #[error("`(gen_bq_schema.table_name)` is from an old protoc-gen-bq-schema, and is not read")]
    #[diagnostic(help("write `option (gen_bq_schema.bigquery_opts).table_name = \"…\";`"))]
    OldTableName,
    #[error("`{name}` is local to {}", shown(.file))]
    #[diagnostic(help(
        "mark it `export` there. In edition 2024 a nested type is local unless it says so"
    ))]
    LocalType { name: String, file: PathBuf },
    #[error("unknown type `{0}` in `extra_fields`")]
    #[diagnostic(help("correct its name, or import the file that declares it"))]
    UnknownExtraType(String),
    #[error("option `({name})` does not belong here")]
    #[diagnostic(help("put it on a {place}"))]
    MisplacedOption { name: &'static str, place: &'static str },
    #[error("invalid option `({name})`: {reason}")]
    #[diagnostic(help("its fields are {fields}"))]
    BadOption { name: &'static str, reason: String, fields: String },
    #[error("{} is not a descriptor set: {reason}", shown(.path))]
    #[diagnostic(help(
        "make one with `protoc --include_imports --include_source_info -o FILE` or `buf build -o FILE.binpb`"
    ))]
    BadDescriptorSet { path: PathBuf, reason: String },
    #[error("cannot read the import roots: {0}")]
    #[diagnostic(help("correct the file, or name the roots with -I or `include`"))]
    BadRootsFile(String),
    #[error("cannot find Go module {module}: {reason}")]
    #[diagnostic(help(
        "run `go mod download` in a module that requires it, or name its folder's root with -I"
    ))]
    GoModule { module: String, reason: String },
    #[error("the descriptor set has no comments, so columns get no descriptions")]
    #[diagnostic(help(
        "make it with protoc's --include_source_info, or without buf's --exclude-source-info"
    ))]
    NoComments,
}
problem_kind!(ProtoError, Proto);
