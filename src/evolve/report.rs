//! The changes of several tables, their summary and their JSON.

use serde::Serialize;
use serde::ser::{SerializeStruct, Serializer};

use super::{Change, ChangeKind, Rule, Severity};
use crate::error::{Error, ErrorKind, Problem};
use crate::lines::Lines;
use crate::source::{Position, shown};
use crate::text::counted;

/// The changes of one table.
#[derive(Clone, Debug, Serialize)]
pub struct TableReport {
    pub(crate) table: String,
    pub(crate) changes: Vec<Change>,
}

impl TableReport {
    /// The table's key in the config or, in a plan, its id.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// Its changes, safe or not.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Only a new dataset is listed before the table itself.
    pub(super) fn is_created(&self) -> bool {
        self.changes.iter().take(2).any(|change| matches!(change.kind, ChangeKind::TableCreated(_)))
    }
}

/// The changes of some tables. It prints as the CLI's text report, and serializes as its JSON.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) tables: Vec<TableReport>,
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut report = serializer.serialize_struct("Report", 2)?;
        report.serialize_field("tables", &self.tables)?;
        if let Some(command) = self.accept_command() {
            report.serialize_field("accept", &command)?;
        }
        report.end()
    }
}

/// A report with a refused change, as an error.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum Refusal {
    #[error("unsafe BigQuery schema change")]
    Unsafe(Report),
    #[error(
        "someone else changed the table, and the new plan was not accepted; review it and run again"
    )]
    Overtaken(Report),
}

impl Refusal {
    fn report(&self) -> &Report {
        match self {
            Self::Unsafe(report) => report,
            Self::Overtaken(report) => report,
        }
    }
}

impl Problem for Refusal {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Refused
    }

    fn details(&self) -> Option<Lines> {
        Some(self.report().lines())
    }
}

impl Error {
    /// The findings, for an error of kind [`Refused`](ErrorKind::Refused).
    pub fn report(&self) -> Option<&Report> {
        self.problem().map(Refusal::report)
    }
}

impl Report {
    pub(crate) fn of(table: impl Into<String>, changes: Vec<Change>) -> Self {
        Self { tables: vec![TableReport { table: table.into(), changes }] }
    }

    /// Each table, also one that has no changes.
    pub fn tables(&self) -> &[TableReport] {
        &self.tables
    }

    /// Every change, with the name of its table.
    pub fn changes(&self) -> impl Iterator<Item = (&str, &Change)> {
        self.tables.iter().flat_map(|t| t.changes.iter().map(|change| (t.table.as_str(), change)))
    }

    /// Whether any change is refused.
    pub fn is_refused(&self) -> bool {
        self.changes().any(|(_, change)| change.is_refused())
    }

    /// Whether any change is permitted only with a warning.
    pub fn has_warnings(&self) -> bool {
        self.changes().any(|(_, change)| change.severity() == Severity::Warning)
    }

    /// One line, such as `2 tables: 1 change, 1 refused.`
    pub fn summary(&self) -> String {
        let (mut safe, mut accepted, mut warnings, mut refused, mut is_stale) = (0, 0, 0, 0, false);
        for table in &self.tables {
            for change in &table.changes {
                warnings += usize::from(change.severity() == Severity::Warning);
                match change.rule() {
                    Rule::SchemaFileStale => is_stale |= change.is_refused(),
                    _ if change.is_refused() => refused += 1,
                    _ if change.is_waived() => accepted += 1,
                    Rule::TableAdded | Rule::DatasetAdded => safe += 1,
                    // A new table is one change, also where its columns are listed.
                    _ => safe += usize::from(change.writes() && !table.is_created()),
                }
            }
        }
        let mut parts = Vec::new();
        if safe > 0 {
            parts.push(counted(safe, "change"));
        } else if accepted == 0 && refused == 0 {
            parts.push("no changes".to_owned());
        }
        if accepted > 0 {
            parts.push(format!("{accepted} accepted"));
        }
        if warnings > 0 {
            parts.push(counted(warnings, "warning"));
        }
        if refused > 0 {
            parts.push(format!("{refused} refused"));
        }
        if is_stale {
            parts.push("files out of date".to_owned());
        }
        format!("{}: {}.", counted(self.tables.len(), "table"), parts.join(", "))
    }
}

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut change = serializer.serialize_struct("Change", 8)?;
        change.serialize_field("rule", &self.rule())?;
        change.serialize_field("severity", &self.severity())?;
        change.serialize_field("column", self.column())?;
        change.serialize_field("message", &self.message())?;
        change.serialize_field("help", self.help().unwrap_or_default())?;
        change.serialize_field("file", &self.position().map(|position| shown(position.file())))?;
        change.serialize_field("line", &self.position().map(Position::line))?;
        if let Some(reason) = self.reason() {
            change.serialize_field("reason", reason)?;
        }
        change.end()
    }
}
