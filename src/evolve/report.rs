//! The changes of several tables, as the text that a person reads.

use std::fmt;

use super::{Change, Rule, Severity};
use crate::error::problem_kind;
use crate::source::write_context;
use crate::text::{counted, printable};

#[derive(Clone, Debug)]
pub(crate) struct TableReport {
    pub table: String,
    pub changes: Vec<Change>,
}

#[derive(Debug, Default)]
pub(crate) struct Report {
    pub tables: Vec<TableReport>,
}

/// A report with a refused change, as an error.
#[derive(Debug, thiserror::Error)]
#[error("unsafe BigQuery schema change\n\n{0}")]
pub(crate) struct Refusal(pub Report);
problem_kind!(Refusal, Refused);

impl Report {
    pub fn of(table: impl Into<String>, changes: Vec<Change>) -> Self {
        Self { tables: vec![TableReport { table: table.into(), changes }] }
    }

    /// Every change, with the name of its table.
    pub fn changes(&self) -> impl Iterator<Item = (&str, &Change)> {
        self.tables.iter().flat_map(|t| t.changes.iter().map(|change| (t.table.as_str(), change)))
    }

    pub fn is_refused(&self) -> bool {
        self.changes().any(|(_, change)| change.is_refused())
    }

    pub fn summary(&self) -> String {
        let count = |wanted: fn(&Change) -> bool| self.changes().filter(|(_, c)| wanted(c)).count();
        let safe = count(|change| change.write.is_some() && !change.is_refused());
        let warnings =
            count(|change| change.severity == Severity::Warning && change.help.is_some());
        let refused = count(Change::is_refused);
        let mut parts = Vec::new();
        if safe > 0 || refused == 0 {
            parts.push(if safe == 0 { "no changes".to_owned() } else { counted(safe, "change") });
        }
        if warnings > 0 {
            parts.push(counted(warnings, "warning"));
        }
        if refused > 0 {
            parts.push(format!("{refused} refused"));
        }
        format!("{}: {}.", counted(self.tables.len(), "table"), parts.join(", "))
    }
}

/// The sign of a change's line in the diff. A finding with a remedy is set out in full instead.
fn sign(change: &Change) -> Option<char> {
    match change.rule {
        _ if change.is_refused() || (change.write.is_none() && change.help.is_some()) => None,
        Rule::ColumnAdded | Rule::TableAdded | Rule::DatasetAdded => Some('+'),
        _ if change.write.is_some() => Some('~'),
        _ => Some('='),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for table in &self.tables {
            let lines: Vec<_> = table.changes.iter().filter_map(|c| Some((sign(c)?, c))).collect();
            if lines.is_empty() {
                continue;
            }
            writeln!(f, "{}", printable(&table.table))?;
            for (sign, change) in lines {
                writeln!(f, "  {sign} {}", printable(&change.headline()))?;
                for line in &change.inner_lines {
                    writeln!(f, "  {sign} {}", printable(line))?;
                }
            }
            writeln!(f)?;
        }
        for severity in [Severity::Warning, Severity::Error] {
            let findings =
                self.changes().filter(|(_, c)| c.severity == severity && c.help.is_some());
            for (table, change) in findings {
                let headline =
                    format!("{severity}[{}]: {table}: {}", change.rule, change.message());
                f.write_str(&printable(&headline))?;
                write_context(f, change.position(), change.help())?;
                f.write_str("\n\n")?;
            }
        }
        f.write_str(&self.summary())
    }
}
