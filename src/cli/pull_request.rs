//! A report as Markdown, for a comment on a pull request.
//!
//! Users' text stands only in code blocks, where nothing is markup and no `@name` notifies anyone.

use crate::error::Error;
use crate::evolve::{Report, Severity, diff};
use crate::lines::{Lines, Tone};

const HEADING: &str = "### BigQuery schemas";
/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;
const MAX_LINE_BYTES: usize = 4000;

pub(super) fn report(report: &Report) -> String {
    let findings = report.findings();
    let mut page = format!("{HEADING}\n\n{}\n", report.summary());
    let mut room = Room { bytes: MAX_BYTES, lines_left_out: 0 };
    for (severity, title) in [(Severity::Error, "Refused"), (Severity::Warning, "Warnings")] {
        let mut lines = Lines::default();
        for finding in findings.iter().filter(|finding| finding.change.severity() == severity) {
            lines.append(finding.lines());
            lines.push_blank();
        }
        page += &room.section(title, "text", &lines);
    }
    page += &room.section("To accept", "text", &report.offer_to_accept().unwrap_or_default());
    // A reviewer must see what was accepted, also where the other changes are cut.
    let (accepted, others): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.change.is_waived());
    for (title, findings) in [("Accepted", accepted), ("Changes", others)] {
        let mut changes = diff(&findings);
        // GitHub colours a line by its first character.
        for (_, line) in changes.0.iter_mut().filter(|(tone, _)| *tone != Tone::Plain) {
            line.drain(..2);
        }
        page += &room.section(title, "diff", &changes);
    }
    if room.lines_left_out > 0 {
        page += &format!(
            "\n{} more lines are left out. `--format text` shows them all.\n",
            room.lines_left_out
        );
    }
    page
}

pub(super) fn error(error: &Error) -> String {
    let mut room = Room { bytes: MAX_BYTES, lines_left_out: 0 };
    format!("{HEADING}\n{}", room.section("Failed", "text", &error.lines("error: ")))
}

/// What is left of a comment's length.
struct Room {
    bytes: usize,
    lines_left_out: usize,
}

impl Room {
    fn section(&mut self, title: &str, language: &str, lines: &Lines) -> String {
        let mut text = String::new();
        for (_, line) in &lines.0 {
            let end = line.floor_char_boundary(MAX_LINE_BYTES);
            let line = format!("{}{}\n", &line[..end], if end < line.len() { "…" } else { "" });
            if self.lines_left_out > 0 || line.len() > self.bytes {
                self.lines_left_out += 1;
            } else {
                self.bytes -= line.len();
                text += &line;
            }
        }
        if text.is_empty() {
            return text;
        }
        let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        format!("\n#### {title}\n\n{fence}{language}\n{}\n{fence}\n", text.trim_end())
    }
}
