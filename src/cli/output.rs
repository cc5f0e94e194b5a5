//! Standard output and standard error: colour on a terminal, and no fuss about a closed pipe.

use std::io::{self, Write};

use anstream::stream::{AsLockedWrite, RawStream};
use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};

use super::UsageError;
use crate::error::{Error, Result};

/// Prints a result exactly as it is.
pub(super) fn print(text: &str) -> Result<()> {
    finish(io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()))
}

/// Prints lines that a person reads.
pub(super) fn say(text: &str) -> Result<()> {
    finish(write_painted(io::stdout(), text))
}

/// Prints to standard error, where a failure has no one left to be told to.
pub(super) fn note(text: &str) {
    let _ = write_painted(io::stderr(), text);
}

pub(super) fn warn(warning: &Error) {
    note(&format!("warning: {warning}"));
}

/// A reader that has seen enough, as `head` has, changes neither the work nor the exit code.
fn finish(written: io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(UsageError::System { action: "write the output", cause }.into())
        }
        _ => Ok(()),
    }
}

fn write_painted(mut stream: impl RawStream + AsLockedWrite, text: &str) -> io::Result<()> {
    if AutoStream::choice(&stream) == ColorChoice::Never {
        return stream.write_all(format!("{text}\n").as_bytes());
    }
    let paint = |line| format!("{0}{line}{0:#}\n", style_of(line));
    AutoStream::auto(stream).write_all(text.split('\n').map(paint).collect::<String>().as_bytes())
}

fn style_of(line: &str) -> Style {
    const STYLES: [(&str, Style); 10] = [
        ("error:", AnsiColor::Red.on_default().bold()),
        ("error[", AnsiColor::Red.on_default().bold()),
        ("warning:", AnsiColor::Yellow.on_default().bold()),
        ("warning[", AnsiColor::Yellow.on_default().bold()),
        ("  + ", AnsiColor::Green.on_default()),
        ("  ~ ", AnsiColor::Yellow.on_default()),
        ("  = ", Style::new().dimmed()),
        ("  --> ", AnsiColor::Blue.on_default()),
        ("  help: ", AnsiColor::Cyan.on_default()),
        ("        ", AnsiColor::Cyan.on_default()),
    ];
    STYLES
        .iter()
        .find(|(start, _)| line.starts_with(start))
        .map_or(Style::new(), |(_, style)| *style)
}
