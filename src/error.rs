//! The one error type that leaves the crate.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use crate::diagnostic::Diagnostic;
use crate::lines::{Lines, Tone};
use crate::source::Position;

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
    /// A message cannot be made a row.
    Row,
    /// A change is unsafe, and was not made.
    Refused,
}

/// A module's own error. Its `Display` is the cause, and its `help` the remedy.
pub(crate) trait Problem: miette::Diagnostic + Send + Sync + 'static {
    fn kind(&self) -> ErrorKind;

    /// The dotted path of the column that a row's value does not fit.
    fn column(&self) -> Option<String> {
        None
    }

    /// A longer account, to print below the cause.
    fn details(&self) -> Option<Lines> {
        None
    }

    fn at<'a>(self, position: impl Into<Option<&'a Position>>) -> Error
    where
        Self: Sized,
    {
        Error::from(self).or_at(position.into())
    }
}

/// A failure, with its cause, its place in a file and a remedy.
///
/// `Display` prints all three, and then any related failures. `Debug` prints the same, so that `unwrap` in a build script stays
/// readable.
#[derive(Clone, derive_more::Debug)]
#[debug("{self}")]
pub struct Error {
    problem: Arc<dyn Problem>,
    position: Option<Position>,
    related: Vec<Error>,
    /// What the caller knows that the help must add.
    caveat: Option<String>,
}

impl Error {
    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.problem.kind()
    }

    /// What went wrong, without the place and the remedy.
    pub fn message(&self) -> String {
        self.problem.to_string()
    }

    /// What to do about it. It may have several lines.
    pub fn help(&self) -> Option<String> {
        let help = self.problem.help()?;
        Some(match &self.caveat {
            Some(caveat) => format!("{help}. But {caveat}"),
            None => help.to_string(),
        })
    }

    /// The line that is at fault, if there is one.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    /// For a bad row, the dotted path of the column at fault, if one is.
    pub fn column(&self) -> Option<String> {
        self.problem.column()
    }

    /// The further failures, where one call met several.
    pub fn related(&self) -> &[Error] {
        &self.related
    }

    /// The first of `errors`, with those that say something else as its related ones.
    pub(crate) fn first_of(errors: impl IntoIterator<Item = Self>) -> Option<Self> {
        let each = errors.into_iter().flat_map(|mut error| {
            let related = std::mem::take(&mut error.related);
            [error].into_iter().chain(related)
        });
        let place = |error: &Self| error.position().map(|at| (at.file().to_owned(), at.line()));
        let mut distinct = each.unique_by(|error| (error.message(), place(error)));
        let first = distinct.next()?;
        Some(Self { related: distinct.collect(), ..first })
    }

    pub(crate) fn with_caveat(self, caveat: String) -> Self {
        Self { caveat: Some(caveat), ..self }
    }

    pub(crate) fn or_at(mut self, position: Option<&Position>) -> Self {
        self.position = self.position.or_else(|| position.cloned());
        self
    }

    pub(crate) fn problem<P: Problem>(&self) -> Option<&P> {
        let problem: &(dyn std::error::Error + 'static) = &*self.problem;
        problem.downcast_ref()
    }

    pub(crate) fn diagnostic(&self) -> Diagnostic {
        Diagnostic { message: self.message(), help: self.help(), position: self.position.clone() }
    }

    pub(crate) fn lines(&self, label: &str) -> Lines {
        let mut lines = self.diagnostic().lines(Tone::Error, label);
        if let Some(details) = self.problem.details() {
            lines.push_blank();
            lines.append(details);
        }
        lines
    }
}

impl<P: Problem> From<P> for Error {
    fn from(problem: P) -> Self {
        Self { problem: Arc::new(problem), position: None, related: Vec::new(), caveat: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines("").fmt(f)?;
        self.related.iter().try_for_each(|related| write!(f, "\n{related}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.problem.source()
    }
}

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
