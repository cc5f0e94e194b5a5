//! Respells what protoc accepts and protox does not. Lines stay, except after two comments on one.

use std::borrow::Cow;
use std::ops::Range;

use prost_types::DescriptorProto;

use super::tokens::{Token, for_each_statement};
use crate::text::is_identifier;

/// Starts a name that stands in for one which protox would refuse. An index follows.
const STAND_IN: &str = "BridgedName__";

pub(super) struct Bridge<'a> {
    text: &'a str,
    /// In order, and not overlapping.
    edits: Vec<(Range<usize>, String)>,
    hidden_names: Vec<&'a str>,
    /// The offsets at which a line is broken in two.
    line_breaks: Vec<usize>,
    is_in_extend: bool,
    has_message_set: bool,
    pub edition: Option<Token<'a>>,
}

impl<'a> Bridge<'a> {
    pub fn over(text: &'a str) -> Self {
        let mut bridge = Self {
            text,
            edits: Vec::new(),
            hidden_names: Vec::new(),
            line_breaks: Vec::new(),
            is_in_extend: false,
            has_message_set: false,
            edition: None,
        };
        for_each_statement(text, |statement| {
            bridge.statement(statement);
            bridge.trailing_block_comment(statement.last().map_or(0, |last| last.end()));
        });
        bridge
    }

    /// The text to give protox.
    pub fn respelt(&self) -> Cow<'a, str> {
        if self.edits.is_empty() {
            return self.text.into();
        }
        let mut respelt = String::with_capacity(self.text.len() + 64);
        let mut copied = 0;
        for (range, replacement) in &self.edits {
            respelt.push_str(&self.text[copied..range.start]);
            respelt.push_str(replacement);
            copied = range.end;
        }
        (respelt + &self.text[copied..]).into()
    }

    /// The lines of the respelt text, counted from 0, that continue the line before them.
    pub fn added_lines(&self) -> Vec<usize> {
        let (mut lines, mut line, mut counted) = (Vec::new(), 0, 0);
        for &offset in &self.line_breaks {
            line += count_line_ends(&self.text[counted..offset]) + 1;
            counted = offset;
            lines.push(line);
        }
        lines
    }

    /// Puts the names that were hidden back into what protox made.
    pub fn restore_names(&self, messages: &mut [DescriptorProto]) {
        if self.hidden_names.is_empty() {
            return;
        }
        for message in messages {
            let type_names = message.field.iter_mut().filter_map(|field| field.type_name.as_mut());
            for name in type_names.chain(&mut message.reserved_name) {
                let index =
                    name.strip_prefix(STAND_IN).and_then(|index| index.parse::<usize>().ok());
                if let Some(&hidden) = index.and_then(|index| self.hidden_names.get(index)) {
                    *name = hidden.to_owned();
                }
            }
            self.restore_names(&mut message.nested_type);
        }
    }

    fn hide(&mut self, name: &'a str) -> String {
        self.hidden_names.push(name);
        format!("{STAND_IN}{}", self.hidden_names.len() - 1)
    }

    fn replace(&mut self, token: Token, replacement: impl Into<String>) {
        self.edits.push((token.start..token.end(), replacement.into()));
    }

    fn statement(&mut self, tokens: &[Token<'a>]) {
        let word = |index: usize| tokens.get(index).map_or("", |token| token.text);
        let has_editions = self.edition.is_some();
        match tokens.last().map(|last| last.text) {
            Some("{") => self.is_in_extend = word(0) == "extend",
            Some("}") => self.is_in_extend = false,
            _ => self.has_message_set |= word(1) == "message_set_wire_format",
        }
        match (word(0), word(1)) {
            // Editions write fields as proto3 does. Features stay, as ordinary options.
            ("edition", "=") if tokens.len() == 4 && tokens[2].unquoted().is_some() => {
                self.edition = Some(tokens[2]);
                self.replace(tokens[0], "syntax");
                self.replace(tokens[2], "\"proto3\"");
            }
            ("import", "option") if has_editions => self.replace(tokens[1], ""),
            // The keyword moves to the front, where the comment is attached.
            ("export" | "local", keyword @ ("message" | "enum"))
                if has_editions && word(3) == "{" =>
            {
                self.replace(tokens[0], keyword);
                self.replace(tokens[1], "");
            }
            ("reserved", first)
                if first != "=" && !first.starts_with(|c: char| c.is_ascii_digit() || c == '-') =>
            {
                self.reserved_names(&tokens[1..]);
            }
            // protox takes options after a range but not after one number. We read neither.
            ("extensions", _) if word(2) != "=" => {
                self.large_numbers(tokens);
                if let (Some(open), [.., close, _]) =
                    (tokens.iter().find(|t| t.text == "["), tokens)
                    && close.text == "]"
                {
                    self.blank(open.start..close.end());
                }
            }
            ("reserved", _) if self.has_message_set => self.large_numbers(tokens),
            _ => {
                if self.is_in_extend {
                    self.large_numbers(tokens);
                }
                // A message may be called `map`.
                let at = usize::from(matches!(word(0), "optional" | "required" | "repeated"));
                if word(at) == "map" && word(at + 2) == "=" {
                    let stand_in = self.hide("map");
                    self.replace(tokens[at], stand_in);
                }
                self.option_values(tokens);
            }
        }
    }

    /// protox gives a block comment that trails one statement to the next, or loses the next's own.
    fn trailing_block_comment(&mut self, statement_end: usize) {
        let skip_blanks = |at: usize| {
            self.text.len() - self.text[at..].trim_start_matches([' ', '\t', '\r']).len()
        };
        let start = skip_blanks(statement_end);
        let length = self.text[start..].strip_prefix("/*").and_then(|inside| inside.find("*/"));
        let Some(end) = length.map(|length| start + length + 4) else { return };
        let after = skip_blanks(end);
        if self.text[after..].starts_with('\n') {
            // An empty comment on the next line keeps protox from moving this one.
            self.edits.push((after + 1..after + 1, "/**/".to_owned()));
        } else if self.text[after..].starts_with("/*") || self.text[after..].starts_with("//") {
            self.edits.push((after..after, "\n/**/".to_owned()));
            self.line_breaks.push(after);
        } else {
            self.blank(start..end);
        }
    }

    /// The extensions of a MessageSet may have numbers that no field can. We read none of them.
    fn large_numbers(&mut self, tokens: &[Token]) {
        const LARGEST_FIELD_NUMBER: i32 = (1 << 29) - 1;
        for &token in tokens.iter().take_while(|token| token.text != "[") {
            if super::tokens::integer(token.text)
                .is_some_and(|number| number > LARGEST_FIELD_NUMBER)
            {
                self.replace(token, LARGEST_FIELD_NUMBER.to_string());
            }
        }
    }

    fn blank(&mut self, range: Range<usize>) {
        let lines = count_line_ends(&self.text[range.clone()]);
        self.edits.push((range, "\n".repeat(lines)));
    }

    /// Editions write these bare. protoc takes any string, and protox only one that starts with a letter.
    fn reserved_names(&mut self, tokens: &[Token<'a>]) {
        for &token in tokens {
            let is_bare = self.edition.is_some() && is_identifier(token.text);
            let name = match token.unquoted() {
                Some(name) => name,
                None if is_bare => token.text,
                None => continue,
            };
            if !is_identifier(name) || name.starts_with('_') {
                let stand_in = self.hide(name);
                self.replace(token, format!("\"{stand_in}\""));
            } else if is_bare {
                self.replace(token, format!("\"{name}\""));
            }
        }
    }

    fn option_values(&mut self, tokens: &[Token]) {
        const LONGEST_INTEGER: usize = 19;
        for window in tokens.windows(3) {
            match [window[0].text, window[1].text, window[2].text] {
                // A proto default is not a column's. Under another name it is just an unread option.
                ["[" | ",", "default", "="] => self.replace(window[1], "unread"),
                ["=", "-", "inf" | "nan"] => self.replace(window[1], ""),
                // protoc reads an integer that is too large as a float. None of our options is a number.
                ["=" | "-" | ":", digits, _]
                    if digits.len() > LONGEST_INTEGER
                        && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
                {
                    self.replace(window[1], "0");
                }
                [_, string, _] if string.starts_with(['"', '\'']) && string.contains("\\u") => {
                    self.replace(window[1], join_surrogates(string));
                }
                _ => {}
            }
        }
    }
}

pub(super) fn count_line_ends(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// Turns each pair such as `\ud83d\ude00` into one `\U` escape.
fn join_surrogates(mut string: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut joined = String::new();
    while let Some(at) = string.find('\\') {
        let pair = unit(&string[at..]).zip(string.get(at + 6..).and_then(unit));
        let character =
            pair.and_then(|pair| char::decode_utf16(<[u16; 2]>::from(pair)).next()?.ok());
        let end = match character.filter(|character| character.len_utf16() == 2) {
            Some(character) => {
                joined += &format!("{}\\U{:08x}", &string[..at], u32::from(character));
                at + 12
            }
            None => {
                let end = string.ceil_char_boundary(at + 2);
                joined += &string[..end];
                end
            }
        };
        string = &string[end..];
    }
    joined + string
}

#[cfg(test)]
mod tests {
    use super::{Bridge, join_surrogates};

    #[test]
    fn lines_stay_where_they_are() {
        let text = "edition = '2024';\nimport option 'a.proto';\nexport\nmessage M {\n  reserved a,\n b;\n  extensions 5 [\n declaration = { number: 5 }\n];\n  double d = 1 [default = -inf];\n}\n";
        let expected = "syntax = \"proto3\";\nimport  'a.proto';\nmessage\n M {\n  reserved \"a\",\n \"b\";\n  extensions 5 \n\n;\n  double d = 1 [unread = inf];\n}\n";
        assert_eq!(Bridge::over(text).respelt(), expected);
    }

    #[test]
    fn only_real_surrogate_pairs_are_joined() {
        assert_eq!(
            join_surrogates(r"a\ud83d\ude00\u00e9\u00e9\\ud83d\\ude00"),
            r"a\U0001f600\u00e9\u00e9\\ud83d\\ude00"
        );
    }

    #[test]
    fn comments_strings_and_names_that_look_like_keywords_are_untouched() {
        let text = "// edition = \"2023\";\n/* reserved a; */ option (o) = 'extensions 1 [x];';\nmessage M { local message = 1; extensions e = 2 [a = 1]; }\nenum E { edition = 1; }";
        assert_eq!(Bridge::over(text).respelt(), text);
    }
}
