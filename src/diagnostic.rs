//! What an error, a warning or a finding tells a person, and how that is laid out.

use itertools::Itertools;

use crate::lines::{Lines, Tone};
use crate::source::Position;

/// A message, with the line that it is about and a remedy.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{}", self.lines(Tone::Plain, ""))]
pub struct Diagnostic {
    pub(crate) message: String,
    pub(crate) help: Option<String>,
    pub(crate) position: Option<Position>,
}

impl Diagnostic {
    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it. It may have several lines.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The line that it is about.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, position: None }
    }

    /// `label`, such as `error: `, starts the first line, and `tone` is that line's.
    pub(crate) fn lines(&self, tone: Tone, label: &str) -> Lines {
        let mut lines = Lines::default();
        lines.push(tone, &format!("{label}{}", self.message));
        if let Some(position) = &self.position {
            lines.push(Tone::Position, &format!("  --> {position}"));
            if let Some(excerpt) = position.excerpt() {
                lines.push(Tone::Plain, &format!("{:>5} | {excerpt}", position.line()));
            }
        }
        for (index, line) in self.help().unwrap_or_default().lines().enumerate() {
            let margin = if index == 0 { "  help: " } else { "        " };
            lines.push(Tone::Help, &format!("{margin}{line}"));
        }
        lines
    }
}

/// Keeps the first of the diagnostics that have one message.
pub(crate) fn without_repeats(all: impl IntoIterator<Item = Diagnostic>) -> Vec<Diagnostic> {
    all.into_iter().unique_by(|diagnostic| diagnostic.message.clone()).collect()
}
