//! Reads protobuf's text format with prost-reflect.
//!
//! That parser has no limit on nesting, can skip no field, and quotes values in its errors. So the
//! text is first walked by its names alone, and what the parser should not see is taken out of it.

use std::fmt::Write;
use std::ops::Range;

use logos::Logos;
use miette::Diagnostic;
use prost::Message as _;
use prost_reflect::DynamicMessage;

use super::frames::BYTE_ORDER_MARK;
use super::{pool, unknown_name};
use crate::rows::encoder::Encoder;
use crate::rows::fault::{Cause, Fault, Result};
use crate::rows::limits::{MAX_DEPTH, MAX_TEXT_MIB};
use crate::rows::payload_types::PayloadTypes;
use crate::rows::types::{Field, Kind, Message, Shape, Types, WireType};
use crate::text::quoted;

#[derive(Logos, Clone, Copy, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0b\x0c]+", skip(r"#[^\n]*", allow_greedy = true))]
enum Lexeme {
    #[regex("[A-Za-z0-9_][A-Za-z0-9_.+-]*")]
    #[regex(r"\.[0-9][A-Za-z0-9_.+-]*")]
    Word,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    #[regex(r"'([^'\\\n]|\\[^\n])*'")]
    Quoted,
}

/// Appends the message's bytes to `out`, and gives the first name that no field took.
pub(super) fn to_wire(encoder: &Encoder, text: &[u8], out: &mut Vec<u8>) -> Result<Option<Fault>> {
    if text.len() > MAX_TEXT_MIB << 20 {
        return Err(Cause::TextTooLarge.into());
    }
    let text = str::from_utf8(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text))
        .map_err(|_| Cause::NotUtf8)?;
    let tokens = Lexeme::lexer(text).spanned().map(|(lexeme, span)| (lexeme.ok(), span)).collect();
    let mut walk = Walk {
        text,
        tokens,
        next: 0,
        edits: Vec::new(),
        payloads: &encoder.payloads,
        skipped: None,
    };
    out.extend(walk.parse(&encoder.plan.types, 0, 0)?);
    Ok(walk.skipped)
}

struct Walk<'a> {
    text: &'a str,
    /// A mark such as `{` is no lexeme.
    tokens: Vec<(Option<Lexeme>, Range<usize>)>,
    next: usize,
    /// What to put in the place of some of the text, in order.
    edits: Vec<(Range<usize>, String)>,
    payloads: &'a PayloadTypes,
    skipped: Option<Fault>,
}

impl<'a> Walk<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).map_or("", |(_, span)| &self.text[span.clone()])
    }

    /// Where the next token starts.
    fn offset(&self) -> usize {
        self.tokens.get(self.next).map_or(self.text.len(), |(_, span)| span.start)
    }

    fn take(&mut self, marks: &[&str]) -> bool {
        let is_next = marks.contains(&self.peek());
        self.next += usize::from(is_next);
        is_next
    }

    fn take_lexeme(&mut self, lexeme: Lexeme) -> Option<&'a str> {
        let text = self
            .tokens
            .get(self.next)
            .filter(|token| token.0 == Some(lexeme))
            .map(|_| self.peek())?;
        self.next += 1;
        Some(text)
    }

    fn broken(&self, offset: usize) -> Fault {
        Cause::BrokenText { line: self.text[..offset].matches('\n').count() + 1 }.into()
    }

    /// The bytes of the message whose fields come next.
    fn parse(&mut self, types: &Types, index: usize, depth: usize) -> Result<Vec<u8>> {
        let (start, first_edit) = (self.offset(), self.edits.len());
        self.fields(types, Some(&types.messages[index]), depth)?;
        if depth == 0 && self.next < self.tokens.len() {
            return Err(self.broken(self.offset()));
        }
        let (mut edited, mut copied) = (String::new(), start);
        for (span, replacement) in self.edits.split_off(first_edit) {
            // Each line keeps its number.
            let lines = "\n".repeat(self.text[span.clone()].matches('\n').count());
            edited.extend([&self.text[copied..span.start], &replacement, " ", &lines]);
            copied = span.end;
        }
        edited += &self.text[copied..self.offset()];
        let descriptor =
            pool::descriptor(types, index).map_err(|error| Cause::NoTextForm(error.to_string()))?;
        match DynamicMessage::parse_text_format(descriptor, &edited) {
            Ok(message) => Ok(message.encode_to_vec()),
            Err(error) => {
                let offset = error
                    .labels()
                    .and_then(|mut labels| labels.next())
                    .map_or(edited.len(), |label| label.offset());
                let lines =
                    [&self.text[..start], &edited[..offset]].map(|text| text.matches('\n').count());
                Err(Cause::BrokenText { line: lines[0] + lines[1] + 1 }.into())
            }
        }
    }

    /// Walks up to a closing bracket. There is no `message` inside a field that is being skipped.
    fn fields(&mut self, types: &Types, message: Option<&Message>, depth: usize) -> Result {
        if depth > MAX_DEPTH {
            return Err(Cause::TooDeep.into());
        }
        while !matches!(self.peek(), "" | "}" | ">") {
            let start = self.offset();
            let name = self.name()?;
            self.take(&[":"]);
            let replacement = match message.map(|message| (message, find(message, &name))) {
                None => self.values(types, None, depth).map(|()| None)?,
                Some((_, Some(field))) => self.values(types, Some(field), depth).map(|()| None)?,
                Some((any, None)) if any.shape == Shape::Any && name.contains('/') => {
                    Some(self.payload(types, &name[1..name.len() - 1], depth)?)
                }
                Some((message, None)) => {
                    self.skipped = self
                        .skipped
                        .take()
                        .or_else(|| unknown_name(message, &name).map(Fault::from));
                    self.values(types, None, depth)?;
                    Some(String::new())
                }
            };
            self.take(&[",", ";"]);
            if let Some(text) = replacement {
                self.edits.push((start..self.offset(), text));
            }
        }
        Ok(())
    }

    /// A field's name, or in square brackets an extension's or the URL of an `Any`.
    fn name(&mut self) -> Result<String> {
        if !self.take(&["["]) {
            return self
                .take_lexeme(Lexeme::Word)
                .map(str::to_owned)
                .ok_or_else(|| self.broken(self.offset()));
        }
        let mut name = "[".to_owned();
        while !self.take(&["]"]) {
            let slash = self.take(&["/"]).then_some("/");
            name += slash
                .or_else(|| self.take_lexeme(Lexeme::Word))
                .ok_or_else(|| self.broken(self.offset()))?;
        }
        Ok(name + "]")
    }

    fn values(&mut self, types: &Types, field: Option<&Field>, depth: usize) -> Result {
        if !self.take(&["["]) {
            return self.value(types, field, depth);
        }
        while !self.take(&["]"]) {
            self.value(types, field, depth)?;
            self.take(&[","]);
        }
        Ok(())
    }

    fn value(&mut self, types: &Types, field: Option<&Field>, depth: usize) -> Result {
        if self.take(&["{", "<"]) {
            self.fields(types, field.and_then(|field| types.message_of(field.kind)), depth + 1)?;
            return self.close();
        }
        if self.take_lexeme(Lexeme::Quoted).is_some() {
            while self.take_lexeme(Lexeme::Quoted).is_some() {}
            return Ok(());
        }
        self.take(&["-"]);
        let word = self.take_lexeme(Lexeme::Word).ok_or_else(|| self.broken(self.offset()))?;
        match field.map(|field| (field, field.kind)) {
            Some((field, Kind::Enum(index)))
                if !word.starts_with(|c: char| c.is_ascii_digit())
                    && types.enums[index].number_of(word).is_none() =>
            {
                Err(Fault::from(Cause::UnknownEnumName(types.enums[index].name.clone()))
                    .in_field(field.name.clone()))
            }
            _ => Ok(()),
        }
    }

    fn close(&mut self) -> Result {
        if self.take(&["}", ">"]) { Ok(()) } else { Err(self.broken(self.offset())) }
    }

    /// The plain fields of an `Any` that is written as `[url] { … }`.
    fn payload(&mut self, types: &Types, url: &str, depth: usize) -> Result<String> {
        if !self.take(&["{", "<"]) {
            return Err(self.broken(self.offset()));
        }
        let name = url.rsplit('/').next().unwrap_or(url);
        let bytes = match types.index_of(name) {
            Some(index) => self.parse(types, index, depth + 1)?,
            None => self.parse(&*self.payloads.find(name)?, 0, depth + 1)?,
        };
        self.close()?;
        let mut fields = format!("type_url: {} value: \"", quoted(url));
        bytes.iter().for_each(|byte| _ = write!(fields, "\\x{byte:02x}"));
        Ok(fields + "\"")
    }
}

/// The text format knows no JSON names, and calls a group by its message's name.
fn find<'a>(message: &'a Message, name: &str) -> Option<&'a Field> {
    let named = |name: &str| {
        message.find_name(name).map(|(_, field)| field).filter(|field| field.name == name)
    };
    named(name).or_else(|| {
        named(&name.to_ascii_lowercase()).filter(|field| field.wire_type == WireType::StartGroup)
    })
}
