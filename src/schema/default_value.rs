//! The expressions that BigQuery takes as a column's default.

use logos::Logos;

use super::{Column, Kind, Mode};

const FUNCTIONS: &[&str] = &[
    "CURRENT_DATE",
    "CURRENT_DATETIME",
    "CURRENT_TIME",
    "CURRENT_TIMESTAMP",
    "GENERATE_UUID",
    "RAND",
    "SESSION_USER",
    "ST_GEOGPOINT",
    "STRUCT",
];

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
    if expression.trim().eq_ignore_ascii_case("NULL") && column.mode != Mode::Nullable {
        return Some(format!("a {} column cannot default to NULL", column.mode));
    }
    if expression.contains("'''") || expression.contains("\"\"\"") {
        return Some("write a triple-quoted string with single quotes and escapes".to_owned());
    }
    let mut lexer = Token::lexer(expression);
    let mut depth = 0_usize;
    let mut word: Option<&str> = None;
    let is_function = |name: &str| FUNCTIONS.iter().any(|known| known.eq_ignore_ascii_case(name));
    while let Some(token) = lexer.next() {
        let text = lexer.slice();
        match token {
            Ok(Token::Open) => {
                let callee = word.filter(|_| text == "(");
                if let Some(name) = callee.filter(|name| !is_function(name)) {
                    return Some(format!("{name} is not one of {}", FUNCTIONS.join(", ")));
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
        word = (token == Ok(Token::Word)).then_some(text);
    }
    (depth > 0).then(|| "a bracket is not closed".to_owned())
}

/// A word that is a literal, or part of one such as `DATE '2020-01-01'` or `INTERVAL 1 DAY`.
fn is_keyword(word: &str) -> bool {
    let words = "NULL TRUE FALSE ARRAY TO YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND";
    Kind::parse(word).is_ok() || words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault_of(expression: &str) -> Option<String> {
        fault(&Column::new("a", Kind::String.into(), Mode::Nullable), expression)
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
            assert_eq!(fault_of(expression), None, "{expression}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for expression in ["NOW()", "none", "1); DROP TABLE t", "1, b INT64", "1 -- x", "'a", "[1"]
        {
            assert!(fault_of(expression).is_some(), "{expression}");
        }
    }
}
