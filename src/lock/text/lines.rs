//! Splits a lock into lines of words, between its `version` and its `end`.

use std::borrow::Cow;
use std::sync::Arc;

use super::words::split_words;
use super::{LockError, VERSION};
use crate::error::{Problem, Result};
use crate::source::Source;

const MAX_WORDS: usize = 10_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    /// Any fault is an error.
    Strict,
    /// One side of a merge conflict, without the lines that make no sense there.
    Ours,
    Theirs,
}

pub(super) struct Line<'a> {
    pub words: &'a [&'a str],
    pub number: usize,
    pub version: u32,
}

pub(super) fn unreadable() -> LockError {
    damaged("this line cannot be read")
}

pub(super) fn damaged(reason: impl Into<String>) -> LockError {
    LockError::Damaged(reason.into())
}

/// Calls `read` with each line of `text`, which is the source's or a first part of it. Returns the
/// format's version.
pub(super) fn for_each_line(
    source: &Arc<Source>,
    text: &str,
    reading: Reading,
    read: &mut dyn FnMut(Line) -> Result<(), LockError>,
) -> Result<u32> {
    if reading == Reading::Strict
        && let Some(marker) = source.conflict_marker()
    {
        return Err(LockError::Conflicted.at(&marker));
    }
    let mut frame = Frame { version: None, has_ended: false, words: 0 };
    // Between conflict markers, the side that the lines are of. The common ancestor's are of neither.
    let (mut side, mut last_line) = (reading, 1);
    for (line, number) in text.lines().zip(1..) {
        match line.get(..7) {
            Some("<<<<<<<") => side = Reading::Ours,
            Some("|||||||") if reading != Reading::Strict => side = Reading::Strict,
            Some("=======") if reading != Reading::Strict => side = Reading::Theirs,
            Some(">>>>>>>") if reading != Reading::Strict => side = reading,
            _ if side != reading || line.starts_with('#') => {}
            _ => match frame.line(line, number, read) {
                Err(problem) if reading == Reading::Strict => {
                    return Err(problem.at(&source.at_line(number)));
                }
                _ => {}
            },
        }
        last_line = number;
    }
    if reading == Reading::Strict && !frame.has_ended {
        return Err(damaged("it stops before its last line, `end`").at(&source.at_line(last_line)));
    }
    Ok(frame.version.unwrap_or(VERSION))
}

struct Frame {
    version: Option<u32>,
    has_ended: bool,
    words: usize,
}

impl Frame {
    fn line(
        &mut self,
        line: &str,
        number: usize,
        read: &mut dyn FnMut(Line) -> Result<(), LockError>,
    ) -> Result<(), LockError> {
        self.words += 1 + memchr::memchr_iter(b' ', line.as_bytes()).count();
        if self.words > MAX_WORDS {
            return Err(damaged(format!("it has more than {MAX_WORDS} words")));
        }
        let words = split_words(line).ok_or_else(unreadable)?;
        let words: Vec<&str> = words.iter().map(Cow::as_ref).collect();
        match (&words[..], self.version) {
            ([], _) => {}
            (["version", version], None) => match version.parse() {
                Ok(version @ 1..=VERSION) => self.version = Some(version),
                Ok(version) if version > VERSION => return Err(LockError::LaterVersion(version)),
                _ => return Err(unreadable()),
            },
            (_, None) => return Err(damaged("it does not start with its version")),
            _ if self.has_ended => return Err(damaged("it goes on after its last line, `end`")),
            (["end"], _) => self.has_ended = true,
            (words, Some(version)) => read(Line { words, number, version })?,
        }
        Ok(())
    }
}
