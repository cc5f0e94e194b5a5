//! A report as the text that a person reads.

use std::fmt;

use super::finding::Finding;
use super::{Change, ChangeKind, Report, Rule, Severity, wording};
use crate::diagnostic::Diagnostic;
use crate::lines::{Lines, Tone};

/// The sign of a change's line in the diff. A finding with a remedy is set out in full instead.
fn sign(change: &Change) -> Option<(char, Tone)> {
    match change.rule() {
        _ if change.is_refused() || (!change.writes() && change.help().is_some()) => None,
        Rule::ColumnAdded | Rule::TableAdded | Rule::DatasetAdded => Some(('+', Tone::Added)),
        _ if change.writes() => Some(('~', Tone::Changed)),
        _ => Some(('=', Tone::Kept)),
    }
}

/// The changes that are let through, under their tables' names.
pub(crate) fn diff(findings: &[Finding]) -> Lines {
    let mut lines = Lines::default();
    for of_table in findings.chunk_by(|a, b| a.table == b.table) {
        let signed: Vec<_> =
            of_table.iter().filter_map(|finding| Some((sign(finding.change)?, finding))).collect();
        if signed.is_empty() {
            continue;
        }
        lines.push(Tone::Plain, of_table[0].table);
        for ((sign, tone), finding) in signed {
            lines.push(tone, &format!("  {sign} {}", wording::headline(finding.change)));
            if let ChangeKind::ColumnAdded(column) = finding.change.kind() {
                for line in column.fields.outline() {
                    lines.push(tone, &format!("  {sign} {line}"));
                }
            }
            if let Some(elsewhere) = finding.elsewhere() {
                lines.push(tone, &format!("    {elsewhere}"));
            }
        }
        lines.push_blank();
    }
    lines
}

impl Finding<'_> {
    /// A warning or a refusal, set out in full.
    pub fn lines(&self) -> Lines {
        let severity = self.change.severity();
        let tone = if severity == Severity::Error { Tone::Error } else { Tone::Warning };
        let mut lines =
            self.diagnostic().lines(tone, &format!("{severity}[{}]: ", self.change.rule()));
        if let Some(elsewhere) = self.elsewhere() {
            lines.insert(1, Tone::Plain, &format!("  {elsewhere}"));
        }
        lines
    }
}

impl Report {
    /// The warnings, for a caller that does not print the whole report.
    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for finding in
            self.findings().iter().filter(|finding| finding.change.severity() == Severity::Warning)
        {
            let mut diagnostic = finding.diagnostic();
            diagnostic
                .message
                .extend(finding.elsewhere().map(|elsewhere| format!(" ({elsewhere})")));
            diagnostic.message += &format!(" [{}]", finding.change.rule());
            warnings.push(diagnostic);
        }
        warnings
    }

    pub(crate) fn offer_to_accept(&self) -> Option<Lines> {
        let mut lines = Lines::default();
        lines.push(Tone::Plain, "If every refused change was meant, record that in the lock:");
        lines.push(Tone::Help, &format!("  {}", self.accept_command()?));
        if self.changes().any(|(_, change)| change.is_refused() && change.rule().binds_tables()) {
            lines.push(Tone::Plain, "`apply` will still refuse a shape that a table cannot take.");
        }
        Some(lines)
    }

    pub(crate) fn lines(&self) -> Lines {
        let findings = self.findings();
        let mut lines = diff(&findings);
        for severity in [Severity::Warning, Severity::Error] {
            for finding in findings.iter().filter(|finding| finding.change.severity() == severity) {
                lines.append(finding.lines());
                lines.push_blank();
            }
        }
        if let Some(offer) = self.offer_to_accept() {
            lines.append(offer);
            lines.push_blank();
        }
        lines.push(Tone::Plain, &self.summary());
        lines
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().fmt(f)
    }
}
