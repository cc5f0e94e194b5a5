//! Where a file's top-level messages and enums are, so that each can be parsed on its own.
//!
//! Most of a large file is usually types that no table reaches. A file is divided only if its top level
//! is plainly in order. Anything odd there may move a boundary, so such a file is parsed whole.

use std::ops::Range;

use super::tokens::Token;

/// A smaller file is parsed whole. That costs little, and finds a mistake anywhere in it.
pub(super) const MIN_DIVIDED_BYTES: usize = 8 << 10;
/// The preamble is parsed again with each type.
const MAX_PREAMBLE_BYTES: usize = 512;

pub(super) struct Parts {
    /// The statements before the first block: the syntax, the package, imports and options.
    pub header: Range<usize>,
    /// On one line, those of them that change what a type means.
    pub preamble: String,
    /// In the order of their names.
    pub types: Vec<TopLevelType>,
}

pub(super) struct TopLevelType {
    name: Range<usize>,
    /// It starts where the statement before it ends, and so has its comments.
    pub span: Range<usize>,
}

impl Parts {
    /// The index of the type that has this short name in `text`.
    pub fn find(&self, text: &str, name: &str) -> Option<usize> {
        self.types.binary_search_by(|ty| text[ty.name.clone()].cmp(name)).ok()
    }
}

/// The top-level block that is open.
enum Block {
    Type { name: Range<usize> },
    Service,
    Extend,
}

/// Is shown each statement of a file in turn.
#[derive(Default)]
pub(super) struct Divider {
    header: Range<usize>,
    preamble: String,
    types: Vec<TopLevelType>,
    /// The block that is open at the top level, or else the last that was.
    block: Option<Block>,
    depth: usize,
    /// Where the last whole top-level statement or block ends.
    end: usize,
    is_odd: bool,
}

impl Divider {
    pub fn statement(&mut self, tokens: &[Token]) {
        let Some((last, head)) = tokens.split_last() else { return };
        match (last.text, self.depth) {
            ("{", 0) => {
                self.open_block(head);
                self.depth = 1;
            }
            ("{", _) => {
                // A group in there would declare a top-level type.
                self.is_odd |= matches!(self.block, Some(Block::Extend));
                self.depth += 1;
            }
            ("}", 0) => self.is_odd = true,
            ("}", 1) => {
                if let Some(Block::Type { name }) = &self.block {
                    self.types
                        .push(TopLevelType { name: name.clone(), span: self.end..last.end() });
                }
                (self.depth, self.end) = (0, last.end());
            }
            ("}", _) => self.depth -= 1,
            (_, 0) => {
                self.header_statement(tokens);
                self.end = last.end();
            }
            _ => {}
        }
    }

    fn open_block(&mut self, head: &[Token]) {
        let word = |index: usize| head.get(index).map_or("", |token| token.text);
        let name = head.last().map_or(0..0, |name| name.start..name.end());
        self.block = Some(match (word(0), word(1), head.len()) {
            ("message" | "enum", _, 2) | ("export" | "local", "message" | "enum", 3) => {
                Block::Type { name }
            }
            ("service", _, 2) => Block::Service,
            (keyword, ..) => {
                self.is_odd |= keyword != "extend";
                Block::Extend
            }
        });
    }

    fn header_statement(&mut self, tokens: &[Token]) {
        let [first, second, ..] = tokens else { return };
        self.is_odd |= self.block.is_some();
        let start = if self.header.is_empty() { first.start } else { self.header.start };
        self.header = start..tokens.last().map_or(start, |last| last.end());
        if matches!(
            (first.text, second.text),
            ("syntax" | "edition" | "package", _) | ("option", "features")
        ) {
            for token in tokens {
                self.preamble.push(' ');
                self.preamble.push_str(token.text);
            }
        }
    }

    /// `None` if the file is to be parsed whole.
    pub fn finish(self, text: &str) -> Option<Parts> {
        if text.len() < MIN_DIVIDED_BYTES || self.types.len() < 2 {
            return None;
        }
        let Self { header, preamble, mut types, .. } = self;
        let name = |ty: &TopLevelType| &text[ty.name.clone()];
        types.sort_unstable_by_key(name);
        let has_namesakes = types.windows(2).any(|pair| name(&pair[0]) == name(&pair[1]));
        // With no preamble, a comment that trails one type would be taken for the next one's.
        let has_usable_preamble = (1..=MAX_PREAMBLE_BYTES).contains(&preamble.len());
        if self.is_odd || self.depth > 0 || has_namesakes || !has_usable_preamble {
            return None;
        }
        Some(Parts { header, preamble, types })
    }
}
