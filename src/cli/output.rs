//! Standard output and standard error: colour on a terminal, and no fuss about a closed pipe.

use std::io::{self, Write};

use anstream::stream::{AsLockedWrite, RawStream};
use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};

use super::UsageError;
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::lines::{Lines, Tone};

/// Prints a result exactly as it is.
pub(super) fn print(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    finish(io::stdout().write_all(text.as_ref()).and_then(|()| io::stdout().flush()))
}

/// Prints a line that a person reads.
pub(super) fn say(text: &str) -> Result<()> {
    print(&format!("{text}\n"))
}

/// Prints a result in colour, if it goes to a terminal.
pub(super) fn show(lines: &Lines) -> Result<()> {
    finish(write_painted(io::stdout(), lines))
}

/// Prints a line to standard error, where a failure has no one left to be told to.
pub(super) fn note(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

pub(super) fn note_lines(lines: &Lines) {
    let _ = write_painted(io::stderr(), lines);
}

pub(super) fn warn(warning: &Diagnostic) {
    note_lines(&warning.lines(Tone::Warning, "warning: "));
}

/// A reader that has seen enough, as `head` has, changes neither the work nor the exit code.
pub(super) fn finish(written: io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(UsageError::System { action: "write the output", cause }.into())
        }
        _ => Ok(()),
    }
}

fn write_painted(mut stream: impl RawStream + AsLockedWrite, lines: &Lines) -> io::Result<()> {
    if AutoStream::choice(&stream) == ColorChoice::Never {
        return stream.write_all(format!("{lines}\n").as_bytes());
    }
    let mut painted = String::new();
    for (tone, line) in &lines.0 {
        let style = style_of(*tone);
        painted += &format!("{style}{line}{style:#}\n");
    }
    AutoStream::auto(stream).write_all(painted.as_bytes())
}

fn style_of(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Error => AnsiColor::Red.on_default().bold(),
        Tone::Warning => AnsiColor::Yellow.on_default().bold(),
        Tone::Added => AnsiColor::Green.on_default(),
        Tone::Changed => AnsiColor::Yellow.on_default(),
        Tone::Kept => Style::new().dimmed(),
        Tone::Position => AnsiColor::Blue.on_default(),
        Tone::Help => AnsiColor::Cyan.on_default(),
    }
}
