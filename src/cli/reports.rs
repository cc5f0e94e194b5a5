//! Reports as text, JSON, Markdown and GitHub annotations.

use std::path::Path;

use serde::Serialize;

use super::args::ReportFormat;
use super::{output, pull_request};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::evolve::{Finding, Report, Severity};
use crate::files::repository_root;
use crate::source::shown;
use crate::text::printable;

pub(super) fn print(report: &Report, format: ReportFormat) -> Result<()> {
    match format {
        ReportFormat::Text => output::show(&report.lines()),
        ReportFormat::Json => print_json(report),
        ReportFormat::Markdown => output::print(&pull_request::report(report)),
        ReportFormat::Github => {
            let mut annotations: String = report.findings().iter().map(annotate_finding).collect();
            if let Some(offer) = report.offer_to_accept() {
                annotations += &annotation("notice", "accept", &Diagnostic::new(offer.to_string()));
            }
            output::print(&format!("{annotations}{}\n", report.summary()))
        }
    }
}

pub(super) fn print_json(report: &impl Serialize) -> Result<()> {
    output::print(&(serde_json::to_string_pretty(report).expect("every key is a string") + "\n"))
}

/// A line that goes with a report. Only text has room for it on standard output.
pub(super) fn remark(text: &str, format: ReportFormat) -> Result<()> {
    if format == ReportFormat::Text {
        return output::say(text);
    }
    output::note(text);
    Ok(())
}

pub(super) fn print_error(error: &Error, format: ReportFormat) {
    for error in std::iter::once(error).chain(error.related()) {
        output::note_lines(&error.lines("error: "));
        let _ = match format {
            ReportFormat::Github => {
                output::print(&annotation("error", "bqschemaupdater", &error.diagnostic()))
            }
            ReportFormat::Markdown => output::print(&pull_request::error(error)),
            ReportFormat::Text | ReportFormat::Json => Ok(()),
        };
    }
}

fn annotate_finding(finding: &Finding) -> String {
    let level = match finding.change.severity() {
        Severity::Info => "notice",
        Severity::Warning => "warning",
        Severity::Error => "error",
    };
    let mut diagnostic = finding.diagnostic();
    diagnostic.message.extend(finding.elsewhere().map(|elsewhere| format!("\n{elsewhere}")));
    annotation(level, finding.change.rule().id(), &diagnostic)
}

/// A workflow command, escaped so that no text can end it or start another.
fn annotation(level: &str, title: &str, diagnostic: &Diagnostic) -> String {
    let (message, help, position) =
        (diagnostic.message(), diagnostic.help(), diagnostic.position());
    let data = |text: &str| {
        printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into_owned()
    };
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = position.map(|position| {
        format!("file={},line={},", property(&in_repository(position.file())), position.line())
    });
    let message = help.map_or(message.to_owned(), |help| format!("{message}\nhelp: {help}"));
    format!(
        "::{level} {}title={}::{}\n",
        place.unwrap_or_default(),
        property(title),
        data(&message)
    )
}

/// GitHub places an annotation by its path from the top of the repository.
fn in_repository(file: &Path) -> String {
    static CURRENT_REPOSITORY: std::sync::LazyLock<Option<std::path::PathBuf>> =
        std::sync::LazyLock::new(|| {
            Some(repository_root(&std::env::current_dir().ok()?)?.to_owned())
        });
    let inside = CURRENT_REPOSITORY.as_ref().and_then(|top| file.strip_prefix(top).ok());
    inside.map_or_else(|| shown(file), |path| path.to_string_lossy().replace('\\', "/"))
}
