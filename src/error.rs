//! The one error type that leaves the crate.

use std::fmt;
use std::sync::Arc;

use crate::source::{Position, write_context};
use crate::text::printable;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// A `.proto` file or descriptor set is missing or invalid.
    Proto,
    /// A message or schema file does not make a schema that BigQuery accepts.
    Schema,
    /// The config, a table's settings or the arguments are invalid.
    Config,
    /// The schema to compare with could not be read.
    Baseline,
    /// There are no usable credentials.
    Credentials,
    /// A table could not be read or written.
    Table,
    /// A change is unsafe, and was not made.
    Refused,
}

/// A module's own error. Its text is the cause, then the remedy on a line that starts `help: `.
pub(crate) trait Problem: std::error::Error + Send + Sync + 'static {
    fn kind(&self) -> ErrorKind;

    fn at<'a>(self, position: impl Into<Option<&'a Position>>) -> Error
    where
        Self: Sized,
    {
        Error::from(self).or_at(position.into())
    }
}

/// A failure, with its cause, its place in a file and a remedy.
///
/// `Debug` prints the same as `Display`, so that `unwrap` in a build script stays readable.
#[derive(Clone)]
pub struct Error {
    problem: Arc<dyn Problem>,
    position: Option<Position>,
}

impl Error {
    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.problem.kind()
    }

    /// The line that is at fault, if there is one.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    pub(crate) fn or_at(mut self, position: Option<&Position>) -> Self {
        self.position = self.position.or_else(|| position.cloned());
        self
    }

    pub(crate) fn cause_and_help(&self) -> (String, Option<String>) {
        let text = self.problem.to_string();
        match text.rsplit_once("\nhelp: ") {
            Some((cause, help)) => (cause.to_owned(), Some(help.to_owned())),
            None => (text, None),
        }
    }

    pub(crate) fn cause(&self) -> String {
        self.cause_and_help().0
    }
}

impl<P: Problem> From<P> for Error {
    fn from(problem: P) -> Self {
        Self { problem: Arc::new(problem), position: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind() == ErrorKind::Refused {
            // A refusal holds a whole report, which is laid out already.
            return self.problem.fmt(f);
        }
        let (cause, help) = self.cause_and_help();
        f.write_str(&printable(&cause))?;
        write_context(f, self.position(), help.as_deref())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Makes an error enum a [`Problem`] of one kind.
macro_rules! problem_kind {
    ($problem:ty, $kind:ident) => {
        impl $crate::error::Problem for $problem {
            fn kind(&self) -> $crate::error::ErrorKind {
                $crate::error::ErrorKind::$kind
            }
        }
    };
}
pub(crate) use problem_kind;
