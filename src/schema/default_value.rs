//! The expressions that BigQuery takes as a column's default.

use logos::Logos;

use super::{Column, Kind, Mode};

/// The functions, and the columns that each can fill.
const FUNCTIONS: &[(&str, &[Kind])] = &[
    ("CURRENT_DATE", &[Kind::Date, Kind::DateTime]),
    ("CURRENT_DATETIME", &[Kind::DateTime]),
    ("CURRENT_TIME", &[Kind::Time]),
    ("CURRENT_TIMESTAMP", &[Kind::Timestamp]),
    ("GENERATE_UUID", &[Kind::String]),
    ("RAND", &[Kind::Float64]),
    ("SESSION_USER", &[Kind::String]),
    ("ST_GEOGPOINT", &[Kind::Geography]),
    ("STRUCT", &[Kind::Record]),
];

fn function(name: &str) -> Option<&'static [Kind]> {
    FUNCTIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, kinds)| *kinds)
}

/// Comments and `;` are no tokens, so a default cannot reach outside its place in DDL.
#[derive(Logos, Clone, Copy, PartialEq)]
#[logos(skip r"\s+")]
enum Token {
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    #[regex(r#"[bBrR]{0,2}"([^"\\\n\r]|\\[^\n\r])*""#)]
    #[regex(r"[bBrR]{0,2}'([^'\\\n\r]|\\[^\n\r])*'")]
    #[regex(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")]
    #[regex("[-+]?0[xX][0-9a-fA-F]+")]
    Literal,
    #[regex(r"[(\[<]")]
    Open,
    #[regex(r"[)\]>]")]
    Close,
    #[token(",")]
    Comma,
}

/// Why BigQuery would refuse `expression` as the default of `column`, if it would.
pub(crate) fn fault(column: &Column, expression: &str) -> Option<String> {
    match syntax_fault(expression) {
        None if !could_fill(column, expression) => {
            Some(format!("it is not a value for a {} column", column.signature()))
        }
        fault => fault,
    }
}

/// Judges by the first token, and gives the benefit of any doubt to the expression.
fn could_fill(column: &Column, expression: &str) -> bool {
    use Kind::*;
    let mut lexer = Token::lexer(expression);
    let (token, kind) = (lexer.next(), column.ty.kind);
    match &*lexer.slice().to_ascii_uppercase() {
        "NULL" => column.mode == Mode::Nullable,
        "[" | "ARRAY" => column.mode == Mode::Repeated,
        "(" => true,
        _ if column.mode == Mode::Repeated => false,
        "TRUE" | "FALSE" => kind == Bool,
        word if token == Some(Ok(Token::Word)) => {
            function(word).is_none_or(|kinds| kinds.contains(&kind))
        }
        text if text.ends_with(['"', '\'']) => !matches!(kind, Int64 | Float64 | Bool | Record),
        _ => matches!(kind, Int64 | Float64 | Numeric | BigNumeric),
    }
}

fn syntax_fault(expression: &str) -> Option<String> {
    if expression.contains("'''") || expression.contains("\"\"\"") {
        return Some("write a triple-quoted string with single quotes and escapes".to_owned());
    }
    let mut lexer = Token::lexer(expression);
    let mut depth = 0_usize;
    let mut word: Option<&str> = None;
    let is_function = |name: &str| function(name).is_some();
    while let Some(token) = lexer.next() {
        let text = lexer.slice();
        match token {
            Ok(Token::Open) => {
                if text == "("
                    && let Some(name) = word
                    && !is_function(name)
                {
                    let known: Vec<_> = FUNCTIONS.iter().map(|(name, _)| *name).collect();
                    return Some(format!("{name} is not one of {}", known.join(", ")));
                }
                depth += 1;
            }
            Ok(Token::Close) if depth > 0 => depth -= 1,
            Ok(Token::Word) if depth == 0 && !is_function(text) && !is_keyword(text) => {
                return Some(format!("`{text}` is not a literal; text needs quotes: '{text}'"));
            }
            Ok(Token::Word | Token::Literal) => {}
            Ok(Token::Comma) if depth > 0 => {}
            _ => return Some(format!("`{text}` has no place in a literal")),
        }
        word = if token == Ok(Token::Word) { Some(text) } else { None };
    }
    if depth > 0 { Some("a bracket is not closed".to_owned()) } else { None }
}

/// A word that is a literal, or part of one such as `DATE '2020-01-01'` or `INTERVAL 1 DAY`.
fn is_keyword(word: &str) -> bool {
    let words = "NULL TRUE FALSE ARRAY TO YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND";
    Kind::parse(word).is_ok() || words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_must_suit_its_column() {
        for (expression, kind, mode, suits) in [
            ("1", Kind::Numeric, Mode::Required, true),
            ("'2020-01-01'", Kind::Date, Mode::Nullable, true),
            ("[]", Kind::Int64, Mode::Repeated, true),
            ("'abc'", Kind::Int64, Mode::Nullable, false),
            ("1", Kind::String, Mode::Nullable, false),
            ("CURRENT_TIMESTAMP()", Kind::Int64, Mode::Nullable, false),
            ("[1]", Kind::Int64, Mode::Nullable, false),
            ("1", Kind::Int64, Mode::Repeated, false),
            ("NULL", Kind::Int64, Mode::Required, false),
        ] {
            assert_eq!(
                fault(&Column::new("a", kind.into(), mode), expression).is_none(),
                suits,
                "{expression}"
            );
        }
    }

    #[test]
    fn documented_defaults_pass() {
        for expression in [
            "CURRENT_TIMESTAMP()",
            "current_date",
            "'it\\'s; -- fine'",
            "-1.5e3",
            "DATE '2020-01-01'",
            "ARRAY<STRING>['a', \"b\"]",
            "STRUCT(1 AS a, GENERATE_UUID() AS b)",
            "ST_GEOGPOINT(1, 2)",
            "NULL",
        ] {
            assert_eq!(syntax_fault(expression), None, "{expression}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for expression in ["NOW()", "none", "1); DROP TABLE t", "1, b INT64", "1 -- x", "'a", "[1"]
        {
            assert!(syntax_fault(expression).is_some(), "{expression}");
        }
    }
}
