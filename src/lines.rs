//! Text for a person to read. Each line knows what it is, so that a terminal can colour it.

use itertools::Itertools;

use crate::text::printable;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Error,
    Warning,
    Added,
    Changed,
    Kept,
    Position,
    Help,
}

/// It prints with no line break after the last line.
#[derive(Default, derive_more::Display)]
#[display("{}", _0.iter().map(|(_, text)| text).format("\n"))]
pub(crate) struct Lines(pub Vec<(Tone, String)>);

impl Lines {
    /// Control characters are escaped, so that users' text stays on its line.
    pub fn push(&mut self, tone: Tone, text: &str) {
        self.insert(self.0.len(), tone, text);
    }

    pub fn insert(&mut self, index: usize, tone: Tone, text: &str) {
        self.0.insert(index, (tone, printable(text).into_owned()));
    }

    pub fn push_blank(&mut self) {
        self.0.push((Tone::Plain, String::new()));
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }
}
