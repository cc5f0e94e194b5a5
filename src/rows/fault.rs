//! Why a message cannot be made a row. No fault quotes a value, since that may be protected.

use std::fmt;

use super::limits::{MAX_DEPTH, MAX_ITEMS, MAX_MESSAGE_MIB, MAX_ROW_MIB};
use crate::error::problem_kind;
use crate::schema::Type;

const SKIP: &str =
    "To write rows without it, pass --ignore-unknown, or call `ignoring_unknown` on the encoder";
const CHECK_INPUT: &str = "check that the input is of this table's message and, in a stream, that each message follows its length as a varint";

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
    #[error("the line is not the message's JSON form: {0}")]
    #[diagnostic(help("give one message on each line, as protobuf's JSON mapping writes it"))]
    BadJson(String),
}

/// A cause, with the column that it was met in. It is boxed, to keep results small.
#[derive(Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: Cause,
    /// Innermost first.
    columns: Vec<String>,
    /// Where it is in a stream.
    place: Option<String>,
}

pub(super) type Result<T = ()> = std::result::Result<T, Fault>;

impl From<Cause> for Fault {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(Details { cause, columns: Vec::new(), place: None }))
    }
}

impl Fault {
    #[cold]
    pub(super) fn in_column(mut self, name: &str) -> Self {
        self.0.columns.push(name.to_owned());
        self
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
        if !self.0.columns.is_empty() {
            let path: Vec<_> = self.0.columns.iter().rev().map(String::as_str).collect();
            write!(f, "column `{}`: ", path.join("."))?;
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
problem_kind!(Fault, Row);
