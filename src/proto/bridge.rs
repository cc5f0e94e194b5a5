//! Respells what protoc accepts and protox does not. No line moves.

use std::borrow::Cow;
use std::ops::Range;

use super::tokens::{Token, for_each_statement};
use crate::text::is_identifier;

pub(super) struct Bridged<'a> {
    pub text: Cow<'a, str>,
    pub edition: Option<Token<'a>>,
}

pub(super) fn bridge(text: &str) -> Bridged<'_> {
    let mut bridge = Bridge { text, edits: Vec::new(), edition: None };
    for_each_statement(text, |statement| bridge.statement(statement));
    if bridge.edits.is_empty() {
        return Bridged { text: text.into(), edition: None };
    }
    let mut bridged = String::with_capacity(text.len() + 64);
    let mut copied = 0;
    for (range, replacement) in &bridge.edits {
        bridged.push_str(&text[copied..range.start]);
        bridged.push_str(replacement);
        copied = range.end;
    }
    bridged.push_str(&text[copied..]);
    Bridged { text: bridged.into(), edition: bridge.edition }
}

struct Bridge<'a> {
    text: &'a str,
    /// In order, and not overlapping.
    edits: Vec<(Range<usize>, String)>,
    edition: Option<Token<'a>>,
}

impl<'a> Bridge<'a> {
    fn replace(&mut self, token: Token, replacement: impl Into<String>) {
        self.edits.push((token.start..token.end(), replacement.into()));
    }

    fn statement(&mut self, tokens: &[Token<'a>]) {
        let word = |index: usize| tokens.get(index).map_or("", |token| token.text);
        let has_editions = self.edition.is_some();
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
                if let (Some(open), [.., close, _]) =
                    (tokens.iter().find(|t| t.text == "["), tokens)
                    && close.text == "]"
                {
                    let range = open.start..close.end();
                    let line_breaks = self.text[range.clone()].matches('\n').collect();
                    self.edits.push((range, line_breaks));
                }
            }
            _ => self.option_values(tokens),
        }
    }

    fn reserved_names(&mut self, tokens: &[Token]) {
        for &token in tokens {
            match token.unquoted() {
                // protoc only warns of a name that no field could have.
                Some(name) if !is_identifier(name) => self.replace(token, "\"_\""),
                None if is_identifier(token.text) && self.edition.is_some() => {
                    self.replace(token, format!("\"{}\"", token.text));
                }
                _ => {}
            }
        }
    }

    fn option_values(&mut self, tokens: &[Token]) {
        for window in tokens.windows(3) {
            match [window[0].text, window[1].text, window[2].text] {
                // A proto default is not a column's. Under another name it is just an unread option.
                ["[" | ",", "default", "="] if self.edition.is_some() => {
                    self.replace(window[1], "unread")
                }
                ["=", "-", "inf" | "nan"] => self.replace(window[1], ""),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::bridge;

    #[test]
    fn lines_stay_where_they_are() {
        let text = "edition = '2024';\nimport option 'a.proto';\nexport\nmessage M {\n  reserved a,\n b;\n  extensions 5 [\n declaration = { number: 5 }\n];\n  double d = 1 [default = -inf];\n}\n";
        let expected = "syntax = \"proto3\";\nimport  'a.proto';\nmessage\n M {\n  reserved \"a\",\n \"b\";\n  extensions 5 \n\n;\n  double d = 1 [unread = inf];\n}\n";
        assert_eq!(bridge(text).text, expected);
    }

    #[test]
    fn comments_strings_and_names_that_look_like_keywords_are_untouched() {
        let text = "// edition = \"2023\";\n/* reserved a; */ option (o) = 'extensions 1 [x];';\nmessage M { local message = 1; extensions e = 2 [a = 1]; }\nenum E { edition = 1; }";
        assert_eq!(bridge(text).text, text);
    }
}
