//! Why a message cannot be made a row. No fault quotes a value, since that may be protected.

use std::fmt;

use super::limits::{
    MAX_DEPTH, MAX_ITEMS, MAX_JSON_DEPTH, MAX_MESSAGE_MIB, MAX_ROW_MIB, MAX_TEXT_MIB,
};
use crate::error::{ErrorKind, Problem};
use crate::schema::Type;

const SKIP: &str = "To write rows without it, pass --ignore-unknown, or use `ignoring_unknown` in Rust and `ignore_unknown=True` in Python";
const OTHER_PROTO: &str = "check that the input is this table's message, with no envelope around it. If its writer has a newer proto, add the field and apply it";
const GIVE_JSON: &str =
    "give JSON objects, or one array of them. A gzip file's name must end in .gz";
const CHECK_INPUT: &str =
    "check that the input is of this table's message and, for `encode`, that --from names its form";

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum Cause {
    #[error("the bytes are not a protobuf message: {0}")]
    #[diagnostic(help("{CHECK_INPUT}"))]
    Malformed(&'static str),
    #[error("the message is larger than the limit of {MAX_MESSAGE_MIB} MiB")]
    #[diagnostic(help("{CHECK_INPUT}"))]
    MessageTooLarge,
    #[error(
        "the row is larger than the limit of {MAX_ROW_MIB} MiB, or its lists have more than {MAX_ITEMS} items"
    )]
    #[diagnostic(help("split the message; BigQuery takes no row over 100 MB"))]
    RowTooLarge,
    #[error("messages are nested more than {MAX_DEPTH} deep")]
    #[diagnostic(help("flatten the data"))]
    TooDeep,
    #[error("the text is not UTF-8")]
    #[diagnostic(help("correct its writer, or store the field in a BYTES column"))]
    NotUtf8,
    #[error("the column is REQUIRED, and has no value")]
    #[diagnostic(help(
        "set the field, or relax the column with the override `mode = \"NULLABLE\"`. A load job fills in no default for a missing key"
    ))]
    Missing,
    #[error("an item of the list is empty or null, and BigQuery's lists hold no NULL")]
    #[diagnostic(help("leave the item out of the list"))]
    NullItem,
    #[error("the value is 2^63 or more, which INT64 cannot hold")]
    #[diagnostic(help(
        "store the field as NUMERIC. In a new table, `uint64 = \"NUMERIC\"` and `fixed64 = \"NUMERIC\"` under `[types]` do that; an existing one needs a new column"
    ))]
    UnsignedOverflow,
    #[error("the value is out of range, or of the wrong form, for {0}")]
    #[diagnostic(help("correct the value, or store the field in a column that can hold it"))]
    DoesNotFit(Type),
    #[error("`{message}` has no field {number}")]
    #[diagnostic(help("{OTHER_PROTO}. {SKIP}"))]
    UnknownNumber { message: String, number: u32 },
    #[error("field {number} of `{message}` was written as another type")]
    #[diagnostic(help("{OTHER_PROTO}. {SKIP}"))]
    OtherWireType { message: String, number: u32 },
    #[error("field {field} of `{message}` is an extension, and extensions have no columns")]
    #[diagnostic(help("to store it, declare it as a field in a copy of that message. {SKIP}"))]
    Extension { message: String, field: String },
    #[error("field `{0}` is set, and the profile has no column for a message inside itself")]
    #[diagnostic(help(
        "give the field the override `type = \"JSON\"`, or `ignore = true`. {SKIP}"
    ))]
    NoColumn(String),
    #[error(
        "an `Any` of type `{message}` would put the protected field `{field}` in an open column"
    )]
    #[diagnostic(help(
        "give the column a policy tag, or open it on purpose with `policy_tag = \"\"`"
    ))]
    ProtectedPayload { message: String, field: String },
    #[error("an `Any` of an unknown type holds a `{0}`, whose ignored field cannot be taken out")]
    #[diagnostic(help("import the file of `{0}` in that of the outer type, or ignore the `Any`"))]
    IgnoredInOpaque(String),
    #[error("the integer has no stated unit, and as microseconds it would fall {0}")]
    #[diagnostic(help("give the column's override a `unit`: \"s\", \"ms\", \"us\" or \"ns\""))]
    NoUnit(&'static str),
    #[error("the DateTime has no `utc_offset`, so it is no TIMESTAMP")]
    #[diagnostic(help(
        "have its writer set that, since no `time_zone` but UTC is read. Or store the field as a RECORD"
    ))]
    NoOffset,
    #[error("a DateTime has an offset or a time zone, which its DATETIME column cannot hold")]
    #[diagnostic(help("store the field as a TIMESTAMP or a RECORD. {SKIP}"))]
    ZoneHasNoColumn,
    #[error("the value is not a valid {0}")]
    #[diagnostic(help("correct the value"))]
    Invalid(&'static str),
    #[error("the first message is empty")]
    Empty,
    #[error("the checksum of the record's {0} is wrong")]
    #[diagnostic(help(
        "check that the file is TFRecord and is whole. If it is gzip, its name must end in .gz"
    ))]
    Checksum(&'static str),
    #[error("the line is not base64")]
    #[diagnostic(help("give one whole message on each line, as `base64 -w 0` writes it"))]
    NotBase64,
    #[error("the input is UTF-16")]
    #[diagnostic(help("save it as UTF-8"))]
    Utf16,
    #[error("this is not the message's JSON form: {0}")]
    #[diagnostic(help("{GIVE_JSON}"))]
    BadJson(&'static str),
    #[error("the JSON is broken at column {column}")]
    #[diagnostic(help("{GIVE_JSON}"))]
    BrokenJson { line: usize, column: usize },
    #[error("the JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels")]
    #[diagnostic(help("flatten the data"))]
    JsonTooDeep,
    #[error("`{message}` has no field `{field}`")]
    #[diagnostic(help("{OTHER_PROTO}. {SKIP}"))]
    UnknownName { message: String, field: String },
    #[error("the value is of the wrong kind or form, or out of range")]
    #[diagnostic(help("write it as protobuf's JSON mapping does for the field's type"))]
    WrongValue,
    #[error("it is given twice, or with another field of its oneof")]
    #[diagnostic(help("give only one"))]
    SetTwice,
    #[error("enum `{0}` has no value of that name")]
    #[diagnostic(help("if its writer has a newer proto, add the value to yours"))]
    UnknownEnumName(String),
    #[error("the id is not hex")]
    #[diagnostic(help(
        "write OpenTelemetry's trace and span ids in hex, as OTLP does, and not in base64"
    ))]
    NotHex,
    #[error("the `Any` has no `@type`")]
    #[diagnostic(help("add the key `@type`, with the URL of its message"))]
    NoPayloadType,
    #[error("the type `{name}` of the `Any` is not found: {reason}")]
    #[diagnostic(help("put its .proto file under an import root"))]
    UnknownPayloadType { name: String, reason: String },
    #[error("this is not the message's text format, or has a value that its field cannot take")]
    #[diagnostic(help("correct line {line}. A field that is not a list may be given only once"))]
    BrokenText { line: usize },
    #[error("the text is larger than the limit of {MAX_TEXT_MIB} MiB")]
    #[diagnostic(help(
        "turn it into one binary message with `protoc --encode`, and use --from message"
    ))]
    TextTooLarge,
    #[error("the message has no text format: {0}")]
    #[diagnostic(help("correct the proto so that protoc accepts it"))]
    NoTextForm(String),
}

/// A cause, with the column that it was met in. It is boxed, to keep results small.
#[derive(Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: Cause,
    /// Innermost first.
    columns: Vec<String>,
    /// The dotted path of the field, for a fault in JSON or text input.
    field: Option<String>,
    /// Where it is in a stream.
    place: Option<String>,
}

pub(super) type Result<T = ()> = std::result::Result<T, Fault>;

impl From<Cause> for Fault {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(Details { cause, columns: Vec::new(), field: None, place: None }))
    }
}

impl Fault {
    #[cold]
    pub(super) fn in_column(mut self, name: &str) -> Self {
        self.0.columns.push(name.to_owned());
        self
    }

    pub(super) fn in_field(mut self, path: String) -> Self {
        self.0.field = Some(path);
        self
    }

    /// How many lines after the message's first the fault is.
    pub(super) fn lines_into_message(&self) -> u64 {
        match self.0.cause {
            Cause::BrokenJson { line, .. } | Cause::BrokenText { line } => {
                line.saturating_sub(1) as u64
            }
            _ => 0,
        }
    }

    /// Whether the bytes may be no protobuf message at all.
    pub(super) fn is_not_a_message(&self) -> bool {
        use Cause::*;
        matches!(self.0.cause, Empty | Malformed(_) | MessageTooLarge | TooDeep)
    }

    pub(super) fn in_place(mut self, place: String) -> Self {
        self.0.place = Some(place);
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.0.place {
            write!(f, "{place}: ")?;
        }
        if let Some(field) = &self.0.field {
            write!(f, "field `{field}`: ")?;
        }
        if let Some(column) = self.column() {
            write!(f, "column `{column}`: ")?;
        }
        self.0.cause.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl miette::Diagnostic for Fault {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        self.0.cause.help()
    }
}

impl Problem for Fault {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Row
    }

    fn column(&self) -> Option<String> {
        let path: Vec<_> = self.0.columns.iter().rev().map(String::as_str).collect();
        (!path.is_empty()).then(|| path.join("."))
    }
}
