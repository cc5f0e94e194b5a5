//! Text for a person to read. Each line knows what it is, so that a terminal can colour it.

use std::fmt;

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

#[derive(Default)]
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

/// The last line has no line break.
impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (_, text)) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str("\n")?;
            }
            f.write_str(text)?;
        }
        Ok(())
    }
}
