//! One finding.

use super::{Rule, Severity, Target};
use crate::source::Position;

/// One difference between two schemas, or between a table and what it should be.
#[derive(Clone, Debug)]
pub struct Change {
    pub(crate) rule: Rule,
    pub(crate) severity: Severity,
    pub(crate) column: String,
    /// What follows the column's name in a diff, such as `REQUIRED → NULLABLE`.
    pub(crate) detail: String,
    /// The columns inside a new RECORD.
    pub(crate) inner_lines: Vec<String>,
    /// What would go wrong, for a warning or a refusal.
    pub(crate) consequence: Option<String>,
    pub(crate) help: Option<String>,
    pub(crate) position: Option<Position>,
    /// `None` for a remark that changes nothing.
    pub(crate) write: Option<Write>,
}

/// What a change writes, exactly enough to tell whether it is the one that a person accepted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Write {
    pub value: String,
    pub replaces_something: bool,
}

impl Change {
    /// The kind of change.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// Whether it is safe, doubtful or refused.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The column's dotted path; empty for a change to the table itself.
    pub fn column(&self) -> &str {
        &self.column
    }

    /// What changes and, unless it is safe, what would follow.
    pub fn message(&self) -> String {
        match &self.consequence {
            Some(consequence) => format!("{}: {consequence}", self.headline()),
            None if self.rule == Rule::ColumnAdded => format!("{} added", self.headline()),
            None => self.headline(),
        }
    }

    /// The remedy, for a warning or a refusal.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The line that causes the change.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    pub(crate) fn new(rule: Rule, target: Target, column: &str, detail: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.severity(target),
            column: column.to_owned(),
            detail: detail.into(),
            inner_lines: Vec::new(),
            consequence: None,
            help: None,
            position: None,
            write: None,
        }
    }

    pub(crate) fn at<'a>(mut self, position: impl Into<Option<&'a Position>>) -> Self {
        self.position = position.into().cloned();
        self
    }

    pub(crate) fn because(
        mut self,
        consequence: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        self.consequence = Some(consequence.into());
        self.help = Some(help.into());
        self
    }

    /// Marks the change as writing what its detail says.
    pub(crate) fn writing(self, replaces_something: bool) -> Self {
        let value = self.detail.clone();
        self.writing_value(value, replaces_something)
    }

    pub(crate) fn writing_value(mut self, value: String, replaces_something: bool) -> Self {
        self.write = Some(Write { value, replaces_something });
        self
    }

    pub(crate) fn is_refused(&self) -> bool {
        self.severity == Severity::Error
    }

    pub(crate) fn headline(&self) -> String {
        if self.column.is_empty() {
            self.detail.clone()
        } else {
            format!("{} {}", self.column, self.detail)
        }
    }
}
