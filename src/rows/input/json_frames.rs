//! Finds where each JSON object ends, and where to go on after a broken one.

use serde::de::IgnoredAny;

use super::frames::{BYTE_ORDER_MARK, Cut, Extent, Rest};
use crate::rows::fault::Cause;

#[derive(Default)]
pub(super) struct JsonFrames {
    layout: Layout,
    /// The white space that the current line starts with, in bytes.
    indent: usize,
    is_inside_line: bool,
    /// How far ahead a broken object was read before its fault showed. Each object that starts before
    /// there is read only up to the next, or many cut lines would each be read to the end.
    doubtful_bytes: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Layout {
    #[default]
    NotSeen,
    Array,
    Objects,
}

impl JsonFrames {
    pub fn cut(&mut self, rest: Rest) -> Cut {
        let cut = self.first_in(rest);
        if let Cut::Message { size, .. } | Cut::Blank(size) = cut {
            self.doubtful_bytes = self.doubtful_bytes.saturating_sub(size);
            match rest.bytes[size - 1] {
                b'\n' => (self.indent, self.is_inside_line) = (0, false),
                b' ' | b'\t' if size == 1 && !self.is_inside_line => self.indent += 1,
                _ => self.is_inside_line = true,
            }
        }
        cut
    }

    fn first_in(&mut self, rest: Rest) -> Cut {
        match (rest.bytes.first(), self.layout) {
            (None, Layout::Array) if rest.is_all => Cut::Unreadable(
                Cause::BadJson("the input ends before the array does"),
                Extent::AllTheRest,
            ),
            (None, _) => Cut::Incomplete,
            (Some(b' ' | b'\t' | b'\r' | b'\n'), _) | (Some(b','), Layout::Array) => Cut::Blank(1),
            _ if rest.bytes.starts_with(BYTE_ORDER_MARK) => Cut::Blank(BYTE_ORDER_MARK.len()),
            (Some(b'['), Layout::NotSeen) => {
                self.layout = Layout::Array;
                Cut::Blank(1)
            }
            (Some(b']'), Layout::Array) => {
                self.layout = Layout::Objects;
                Cut::Blank(1)
            }
            (Some(_), Layout::Array) => self.value(rest),
            (Some(b'{'), _) => {
                self.layout = Layout::Objects;
                self.value(rest)
            }
            // The worker says what is wrong with the line.
            (Some(_), _) => rest.line(),
        }
    }

    fn value(&mut self, rest: Rest) -> Cut {
        let limit = if self.doubtful_bytes > 0 { self.next_start(rest) } else { None };
        let bytes = &rest.bytes[..limit.unwrap_or(rest.bytes.len())];
        let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
        let read = match values.next() {
            Some(Ok(_)) => {
                let end = values.byte_offset();
                let is_space = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\r');
                let size = end + rest.bytes[end..].iter().take_while(is_space).count();
                match (rest.bytes.get(size), self.layout) {
                    (None, _) if !rest.is_all => return Cut::Incomplete,
                    (Some(b'\n'), _) => return Cut::Message { size: size + 1, body: 0..end },
                    (None | Some(b'{'), _) | (Some(b',' | b']'), Layout::Array) => {
                        return Cut::Message { size, body: 0..end };
                    }
                    // The object closed too early, and the rest of the line is a part of it.
                    _ => size,
                }
            }
            Some(Err(error)) if !error.is_eof() => offset_of_line(bytes, error.line()),
            _ if rest.is_all || limit.is_some() => bytes.len(),
            _ => return self.wait(rest),
        };
        let Some(size) = self.next_start(rest).or(rest.is_all.then_some(rest.bytes.len())) else {
            return self.wait(rest);
        };
        self.doubtful_bytes = self.doubtful_bytes.max(read);
        Cut::Message { size, body: 0..rest.bytes[..size].trim_ascii_end().len() }
    }

    /// The start of the next line that begins an object, or ends the array. One that is indented
    /// further is inside the current object, and must not be taken for a row.
    fn next_start(&self, rest: Rest) -> Option<usize> {
        memchr::memchr_iter(b'\n', rest.bytes).map(|end| end + 1).find(|&start| {
            let line = &rest.bytes[start..];
            let indent = line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            match line.get(indent) {
                Some(b'{') => indent <= self.indent,
                Some(b']') => self.layout == Layout::Array && indent == 0,
                _ => false,
            }
        })
    }

    fn wait(&self, rest: Rest) -> Cut {
        let is_one_line =
            self.layout == Layout::Objects && memchr::memchr(b'\n', rest.bytes).is_none();
        rest.wait(if is_one_line { Extent::Line } else { Extent::AllTheRest })
    }
}

/// Lines count from 1.
fn offset_of_line(bytes: &[u8], line: usize) -> usize {
    memchr::memchr_iter(b'\n', bytes).take(line.saturating_sub(1)).last().map_or(0, |end| end + 1)
}
