//! Cuts `.proto` text into tokens, so that nothing mistakes a comment or a string for code.

use logos::{Lexer, Logos, Skip};

/// The parser takes up to 300 bytes for each. Google's largest file has about 175,000.
pub(super) const MAX_TOKENS: usize = 1_200_000;

#[derive(Logos, Clone, Copy)]
#[logos(skip r"[ \t\r\n\x0b\x0c]+")]
enum Lexeme {
    #[regex("[A-Za-z0-9_]+")]
    Word,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    #[regex(r"'([^'\\\n]|\\[^\n])*'")]
    Quoted,
    #[token("//", skip_comment_lines)]
    #[token("/*", |lexer| skip_to(lexer, lexer.remainder().find("*/").map(|at| at + 2)))]
    Comment,
}

/// Most of a documented file is runs of such lines, so a whole run is skipped at once.
fn skip_comment_lines(lexer: &mut Lexer<Lexeme>) -> Skip {
    let text = lexer.remainder().as_bytes();
    let is_last = |end: &usize| !text[*end..].trim_ascii_start().starts_with(b"//");
    skip_to(lexer, memchr::memchr_iter(b'\n', text).find(is_last))
}

fn skip_to(lexer: &mut Lexer<Lexeme>, end: Option<usize>) -> Skip {
    lexer.bump(end.unwrap_or(lexer.remainder().len()));
    Skip
}

/// A word, a string with its quotes, or one other character.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl<'a> Token<'a> {
    pub fn end(self) -> usize {
        self.start + self.text.len()
    }

    /// The text between a string's quotes.
    pub fn unquoted(self) -> Option<&'a str> {
        let quote = self.text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
        self.text[1..].strip_suffix(quote)
    }
}

pub(super) fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut lexer = Lexeme::lexer(text);
    std::iter::from_fn(move || {
        lexer.next().map(|_| Token { start: lexer.span().start, text: lexer.slice() })
    })
}

/// Calls `visit` with each statement's tokens, up to and with the `;`, `{` or `}` that ends it.
/// An option's value stays inside its statement. Returns `false` if the text has too many tokens.
pub(super) fn for_each_statement<'a>(text: &'a str, mut visit: impl FnMut(&[Token<'a>])) -> bool {
    let mut tokens = tokens(text);
    let mut statement: Vec<Token> = Vec::new();
    let mut value_depth = 0_usize;
    for _ in 0..=MAX_TOKENS {
        let Some(token) = tokens.next() else { return true };
        let starts_value = || statement.last().is_some_and(|previous| previous.text == "=");
        let ends_statement = match token.text.as_bytes() {
            b"{" if value_depth > 0 || starts_value() => {
                value_depth += 1;
                false
            }
            b"}" if value_depth > 0 => {
                value_depth -= 1;
                false
            }
            b";" | b"{" | b"}" => value_depth == 0,
            _ => false,
        };
        statement.push(token);
        if ends_statement {
            visit(&statement);
            statement.clear();
        }
    }
    false
}

/// A whole number in any of protobuf's spellings: decimal, hexadecimal or octal.
pub(super) fn integer(text: &str) -> Option<i32> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => i32::from_str_radix(digits, 16).ok(),
        None => i32::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}
