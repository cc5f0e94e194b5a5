//! Text that users wrote, and places in it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// A longer line, as in a minified file, is shown cut.
const EXCERPT_CHARS: usize = 160;

/// A file's text, kept so that a report can quote it without reading it again.
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
    line_ends: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { path: path.into(), text: text.into(), line_ends: OnceLock::new() })
    }

    pub fn at_line(self: &Arc<Self>, line: usize) -> Position {
        Position { source: Arc::clone(self), line }
    }

    pub fn at_offset(self: &Arc<Self>, offset: usize) -> Position {
        self.at_line(self.line_ends().partition_point(|&end| end < offset) + 1)
    }

    /// The line at which git has left the start of a merge conflict.
    pub fn conflict_marker(self: &Arc<Self>) -> Option<Position> {
        let text = self.text.as_bytes();
        let mut markers = memchr::memmem::find_iter(text, "<<<<<<<");
        markers.find(|&at| at == 0 || text[at - 1] == b'\n').map(|at| self.at_offset(at))
    }

    fn line_ends(&self) -> &[usize] {
        self.line_ends.get_or_init(|| memchr::memchr_iter(b'\n', self.text.as_bytes()).collect())
    }

    fn line(&self, line: usize) -> Option<&str> {
        let start = match line.checked_sub(2) {
            Some(previous) => self.line_ends().get(previous)? + 1,
            None => 0,
        };
        self.text[start..].lines().next()
    }
}

/// A line in a `.proto`, config or schema file.
#[derive(Clone, derive_more::Display, derive_more::Debug)]
#[display("{}:{line}", shown(&source.path))]
#[debug("{self}")]
pub struct Position {
    source: Arc<Source>,
    line: usize,
}

impl Position {
    /// The file. For a descriptor set, this is the import path of the `.proto` file.
    pub fn file(&self) -> &Path {
        &self.source.path
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The line's text, if the file has any.
    pub(crate) fn excerpt(&self) -> Option<String> {
        let text = self.source.line(self.line)?.trim();
        Some(text.chars().take(EXCERPT_CHARS).collect::<String>().replace('\t', " "))
    }
}

/// A path as a person in the current folder would type it.
pub(crate) fn shown(path: &Path) -> String {
    static CURRENT_DIR: OnceLock<PathBuf> = OnceLock::new();
    let current = CURRENT_DIR.get_or_init(|| std::env::current_dir().unwrap_or_default());
    let nearby = current.ancestors().take(4).filter(|dir| dir.parent().is_some());
    for (levels_up, dir) in nearby.enumerate() {
        if let Ok(rest) = path.strip_prefix(dir) {
            let relative = format!("{}{}", "../".repeat(levels_up), rest.display());
            return if relative.is_empty() { ".".to_owned() } else { relative };
        }
    }
    path.display().to_string()
}
