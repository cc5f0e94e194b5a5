//! How a table's rows are partitioned, and how long they are kept.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::{duration, fold_case};
use crate::error::{Error, problem_kind};
use crate::text::serde_as_text;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("unknown partition unit `{0}`")]
#[diagnostic(help("use hour, day, month or year"))]
pub(crate) struct UnknownUnit(String);
problem_kind!(UnknownUnit, Config);

/// The span of time that one partition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{}", self.name())]
pub enum TimeUnit {
    /// An hour. Not for a DATE column.
    Hour,
    /// A day.
    Day,
    /// A month.
    Month,
    /// A year.
    Year,
}

impl TimeUnit {
    pub(crate) fn parse(text: &str) -> Result<Self, UnknownUnit> {
        let units = [Self::Hour, Self::Day, Self::Month, Self::Year];
        let unit = units.into_iter().find(|unit| unit.name().eq_ignore_ascii_case(text));
        unit.ok_or_else(|| UnknownUnit(text.to_owned()))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Hour => "HOUR",
            Self::Day => "DAY",
            Self::Month => "MONTH",
            Self::Year => "YEAR",
        }
    }
}

impl FromStr for TimeUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self::parse(text)?)
    }
}
serde_as_text!(TimeUnit);

/// How a table's rows are split into partitions. Column names compare without regard to case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Partitioning {
    /// All rows are in one partition.
    Unpartitioned,
    /// By time.
    Time {
        /// A DATE, TIMESTAMP or DATETIME column. Without one, the time of ingestion is used.
        column: Option<String>,
        /// The span of one partition.
        unit: TimeUnit,
    },
    /// By ranges of an integer.
    Range {
        /// An INT64 column.
        column: String,
        /// The first value of the first range.
        start: i64,
        /// The value after the last range.
        end: i64,
        /// The width of each range.
        interval: i64,
    },
}

impl Partitioning {
    /// The column that decides a row's partition, if one does.
    pub fn column(&self) -> Option<&str> {
        match self {
            Self::Time { column, .. } => column.as_deref(),
            Self::Range { column, .. } => Some(column),
            Self::Unpartitioned => None,
        }
    }
}

impl PartialEq for Partitioning {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unpartitioned, Self::Unpartitioned) => true,
            (Self::Time { column, unit }, Self::Time { column: other, unit: other_unit }) => {
                column.as_deref().map(fold_case) == other.as_deref().map(fold_case)
                    && unit == other_unit
            }
            (
                Self::Range { column, start, end, interval },
                Self::Range {
                    column: other,
                    start: other_start,
                    end: other_end,
                    interval: other_interval,
                },
            ) => {
                fold_case(column) == fold_case(other)
                    && (start, end, interval) == (other_start, other_end, other_interval)
            }
            _ => false,
        }
    }
}

impl fmt::Display for Partitioning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unpartitioned => f.write_str("none"),
            Self::Time { column: Some(column), unit } => write!(f, "{} on {column}", unit.name()),
            Self::Time { column: None, unit } => write!(f, "{} by ingestion time", unit.name()),
            Self::Range { column, start, end, interval } => {
                write!(f, "{start} to {end} by {interval} on {column}")
            }
        }
    }
}

/// How long partitions are kept. The order is that of retention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Expiry {
    /// Partitions are deleted at this age, in milliseconds.
    #[display("{}", duration::format_millis(*_0))]
    AfterMillis(u64),
    /// Partitions are kept.
    #[display("never")]
    Never,
}

impl Expiry {
    pub(crate) fn after(age: Duration) -> Self {
        match u64::try_from(age.as_nanos().div_ceil(1_000_000)) {
            Ok(0) | Err(_) => Self::Never,
            Ok(milliseconds) => Self::AfterMillis(milliseconds),
        }
    }

    pub(crate) fn millis(self) -> Option<u64> {
        match self {
            Self::AfterMillis(milliseconds) => Some(milliseconds),
            Self::Never => None,
        }
    }
}

/// Reads `never`, or a duration such as `90d` or `36h`.
impl FromStr for Expiry {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.eq_ignore_ascii_case("never") {
            return Ok(Self::Never);
        }
        Ok(Self::after(duration::parse(text)?))
    }
}
serde_as_text!(Expiry);
