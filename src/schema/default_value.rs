//! The expressions that BigQuery takes as a column's default, and the columns that each can fill.

use logos::{Lexer, Logos};

use super::{Column, Kind, Mode};

const MAX_DEPTH: usize = 32;
const FUNCTIONS: [(&str, Kind); 8] = [
    ("CURRENT_DATE", Kind::Date),
    ("CURRENT_DATETIME", Kind::DateTime),
    ("CURRENT_TIME", Kind::Time),
    ("CURRENT_TIMESTAMP", Kind::Timestamp),
    ("GENERATE_UUID", Kind::String),
    ("RAND", Kind::Float64),
    ("SESSION_USER", Kind::String),
    ("ST_GEOGPOINT", Kind::Geography),
];
const INTERVAL_UNITS: [&str; 10] = [
    "YEAR",
    "QUARTER",
    "MONTH",
    "WEEK",
    "DAY",
    "HOUR",
    "MINUTE",
    "SECOND",
    "MILLISECOND",
    "MICROSECOND",
];

/// Comments, operators and `;` are no tokens, so a default cannot reach outside its place in DDL.
#[derive(Logos, Clone, Copy, PartialEq)]
#[logos(skip r"\s+")]
enum Token {
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    #[regex(r#"[bBrR]{0,2}"([^"\\\n\r]|\\[^\n\r])*""#)]
    #[regex(r"[bBrR]{0,2}'([^'\\\n\r]|\\[^\n\r])*'")]
    Quoted,
    #[regex(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")]
    #[regex("[-+]?0[xX][0-9a-fA-F]+")]
    Number,
    #[regex(r"[(\[<)\]>,]")]
    Mark,
}

enum Expression {
    Null,
    /// With whether INT64 can hold it.
    Integer {
        fits: bool,
    },
    Decimal,
    /// With whether it starts as a date or a time does.
    Text {
        starts_with_digit: bool,
    },
    /// Any other value that is not a list or a STRUCT.
    Of(Kind),
    /// With its items' type, if that is written.
    Array(Option<Kind>, Vec<Expression>),
    Struct(Vec<Expression>),
}

/// Why BigQuery would refuse `expression` as the default of `column`, if it would.
pub(crate) fn fault(column: &Column, expression: &str) -> Option<String> {
    match parse(expression) {
        Ok(expression) if expression.fills(column) => None,
        Ok(_) => Some(format!("it is not a value for a {} column", column.signature())),
        Err(fault) => Some(fault),
    }
}

impl Expression {
    fn fills(&self, column: &Column) -> bool {
        match (self, column.mode) {
            (Self::Null, mode) => mode == Mode::Nullable,
            (Self::Array(kind, items), Mode::Repeated) => {
                kind.is_none_or(|kind| kind == column.ty.kind)
                    && items.iter().all(|item| item.is_value_of(column))
            }
            (_, Mode::Repeated) => false,
            _ => self.is_value_of(column),
        }
    }

    /// GoogleSQL's rules for coercing a literal.
    fn is_value_of(&self, column: &Column) -> bool {
        use Kind::*;
        match (self, column.ty.kind) {
            (Self::Integer { fits }, Int64 | Float64 | Numeric | BigNumeric) => *fits,
            (Self::Decimal, Float64 | Numeric | BigNumeric) | (Self::Text { .. }, String) => true,
            (Self::Text { starts_with_digit }, Date | DateTime | Time | Timestamp) => {
                *starts_with_digit
            }
            (Self::Of(Date), DateTime)
            | (Self::Of(Numeric), BigNumeric | Float64)
            | (Self::Of(BigNumeric), Float64) => true,
            (Self::Of(own), kind) => *own == kind,
            (Self::Struct(values), Record) => {
                values.len() == column.fields().len()
                    && values.iter().zip(column.fields()).all(|(value, field)| value.fills(field))
            }
            _ => false,
        }
    }
}

fn parse(text: &str) -> Result<Expression, String> {
    if text.contains("'''") || text.contains("\"\"\"") {
        return Err("write a triple-quoted string with single quotes and escapes".to_owned());
    }
    let mut parser = Parser(Token::lexer(text));
    let expression = parser.expression(0)?;
    match parser.0.next() {
        None => Ok(expression),
        Some(_) => Err(parser.misplaced()),
    }
}

struct Parser<'a>(Lexer<'a, Token>);

impl<'a> Parser<'a> {
    fn misplaced(&self) -> String {
        match self.0.slice() {
            "" => "it ends too early, or a bracket is not closed".to_owned(),
            text => format!("`{text}` has no place in a literal"),
        }
    }

    fn next(&mut self) -> Result<(Token, &'a str), String> {
        match self.0.next() {
            Some(Ok(token)) => Ok((token, self.0.slice())),
            _ => Err(self.misplaced()),
        }
    }

    /// Takes the next token if it is this mark or word.
    fn take(&mut self, text: &str) -> bool {
        let mut ahead = self.0.clone();
        let is_next = ahead.next().is_some() && ahead.slice().eq_ignore_ascii_case(text);
        if is_next {
            self.0 = ahead;
        }
        is_next
    }

    fn expect(&mut self, is_wanted: impl Fn(Token, &str) -> bool) -> Result<&'a str, String> {
        let (token, text) = self.next()?;
        if is_wanted(token, text) { Ok(text) } else { Err(self.misplaced()) }
    }

    fn expression(&mut self, depth: usize) -> Result<Expression, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} levels deep"));
        }
        Ok(match self.next()? {
            (Token::Number, text) => number(text),
            (Token::Quoted, text) => {
                let (prefix, content) = text.split_once(['"', '\'']).unwrap_or_default();
                if prefix.contains(['b', 'B']) {
                    return Ok(Expression::Of(Kind::Bytes));
                }
                Expression::Text {
                    starts_with_digit: content
                        .trim_start()
                        .starts_with(|c: char| c.is_ascii_digit()),
                }
            }
            (Token::Word, word) => self.after_word(word, depth)?,
            (_, "[") => Expression::Array(None, self.list("]", depth)?),
            (_, "(") => {
                let mut values = self.list(")", depth)?;
                if values.len() == 1 { values.remove(0) } else { Expression::Struct(values) }
            }
            _ => return Err(self.misplaced()),
        })
    }

    fn after_word(&mut self, word: &str, depth: usize) -> Result<Expression, String> {
        use Kind::*;
        let upper = word.to_ascii_uppercase();
        if let Some((name, kind)) = FUNCTIONS.iter().find(|(name, _)| *name == upper) {
            if self.take("(") {
                self.list(")", depth)?;
            } else if !name.starts_with("CURRENT_") {
                return Err(format!("{name} needs brackets after it"));
            }
            return Ok(Expression::Of(*kind));
        }
        Ok(match (&*upper, Kind::parse(word)) {
            ("NULL", _) => Expression::Null,
            ("TRUE" | "FALSE", _) => Expression::Of(Bool),
            ("ARRAY", _) => {
                let kind = self.type_arguments()?;
                self.expect(|_, text| text == "[")?;
                Expression::Array(kind, self.list("]", depth)?)
            }
            ("STRUCT", _) => {
                self.type_arguments()?;
                self.expect(|_, text| text == "(")?;
                Expression::Struct(self.list(")", depth)?)
            }
            ("INTERVAL", _) => {
                let is_unit = |_, text: &str| {
                    INTERVAL_UNITS.iter().any(|unit| unit.eq_ignore_ascii_case(text))
                };
                self.expect(|token, _| matches!(token, Token::Number | Token::Quoted))?;
                self.expect(is_unit)?;
                if self.take("TO") {
                    self.expect(is_unit)?;
                }
                Expression::Of(Interval)
            }
            _ if self.take("(") => {
                return Err(format!(
                    "{word} is not one of {}",
                    FUNCTIONS.map(|(name, _)| name).join(", ")
                ));
            }
            (
                _,
                Ok(
                    kind @ (Date | DateTime | Time | Timestamp | Numeric | BigNumeric | Json
                    | Range),
                ),
            ) => {
                if kind == Range {
                    self.type_arguments()?;
                }
                self.expect(|token, _| token == Token::Quoted)?;
                Expression::Of(kind)
            }
            _ => return Err(format!("`{word}` is not a literal; text needs quotes: '{word}'")),
        })
    }

    /// The items up to `close`. One may have a name, as in a STRUCT.
    fn list(&mut self, close: &str, depth: usize) -> Result<Vec<Expression>, String> {
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() {
                self.expect(|_, text| text == ",")?;
            }
            items.push(self.expression(depth + 1)?);
            if close == ")" && self.take("AS") {
                self.expect(|token, _| token == Token::Word)?;
            }
        }
        Ok(items)
    }

    /// Skips `<…>` if that comes next, and gives the first type in it.
    fn type_arguments(&mut self) -> Result<Option<Kind>, String> {
        if !self.take("<") {
            return Ok(None);
        }
        let first = Kind::parse(self.expect(|token, _| token == Token::Word)?).ok();
        let mut open = 1;
        while open > 0 {
            match self
                .expect(|token, text| token == Token::Word || matches!(text, "<" | ">" | ","))?
            {
                "<" => open += 1,
                ">" => open -= 1,
                _ => {}
            }
        }
        Ok(first)
    }
}

fn number(text: &str) -> Expression {
    match text.to_ascii_lowercase().split_once("0x") {
        Some((sign, digits)) => Expression::Integer {
            fits: i64::from_str_radix(&format!("{sign}{digits}"), 16).is_ok(),
        },
        None if text.contains(['.', 'e', 'E']) => Expression::Decimal,
        None => Expression::Integer { fits: text.parse::<i64>().is_ok() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::Schema;

    /// A RECORD has an INT64 and a STRING.
    fn column(signature: &str) -> Column {
        let (ty, mode) = signature.split_once(' ').unwrap_or((signature, "NULLABLE"));
        let mut column = Column::new("a", ty.parse().unwrap(), mode.parse().unwrap());
        if column.is_record() {
            column.fields = Schema::new(vec![self::column("INT64"), self::column("STRING")]);
        }
        column
    }

    #[test]
    fn documented_defaults_pass() {
        for (expression, signature) in [
            ("1", "NUMERIC REQUIRED"),
            ("-0x1F", "INT64"),
            ("-1.5e3", "FLOAT64"),
            ("1.5", "NUMERIC"),
            ("(1)", "INT64"),
            ("NULL", "JSON"),
            ("'it\\'s; -- fine'", "STRING"),
            ("b'x'", "BYTES"),
            ("'2020-01-01'", "DATE"),
            ("DATE '2020-01-01'", "DATETIME"),
            ("JSON '{}'", "JSON"),
            ("NUMERIC '1'", "BIGNUMERIC"),
            ("INTERVAL '1:2' HOUR TO MINUTE", "INTERVAL"),
            ("RANGE<DATE> '[2020-01-01, UNBOUNDED)'", "RANGE<DATE>"),
            ("CURRENT_TIMESTAMP()", "TIMESTAMP"),
            ("current_date", "DATE"),
            ("ST_GEOGPOINT(1, 2)", "GEOGRAPHY"),
            ("[]", "INT64 REPEATED"),
            ("ARRAY<STRING>['a', \"b\"]", "STRING REPEATED"),
            ("STRUCT(1 AS a, GENERATE_UUID() AS b)", "RECORD"),
            ("ARRAY<STRUCT<a INT64, b STRING>>[(1, NULL)]", "RECORD REPEATED"),
        ] {
            assert_eq!(fault(&column(signature), expression), None, "{expression}");
        }
    }

    #[test]
    fn a_value_that_cannot_be_coerced_is_refused() {
        for (expression, signature) in [
            ("'1'", "INT64"),
            ("'{}'", "JSON"),
            ("'1'", "NUMERIC"),
            ("'x'", "BYTES"),
            ("'POINT(1 2)'", "GEOGRAPHY"),
            ("'now'", "TIMESTAMP"),
            ("1.5", "INT64"),
            ("9223372036854775808", "INT64"),
            ("1", "STRING"),
            ("1", "BOOL"),
            ("RAND()", "NUMERIC"),
            ("CURRENT_DATE()", "TIMESTAMP"),
            ("NULL", "INT64 REQUIRED"),
            ("NULL", "INT64 REPEATED"),
            ("[1, NULL]", "INT64 REPEATED"),
            ("['a']", "INT64 REPEATED"),
            ("ARRAY<STRING>[]", "INT64 REPEATED"),
            ("[1]", "INT64"),
            ("1", "INT64 REPEATED"),
            ("STRUCT(1)", "RECORD"),
            ("('a', 1)", "RECORD"),
        ] {
            assert!(
                fault(&column(signature), expression).unwrap().contains("not a value"),
                "{expression}"
            );
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let deep = "(".repeat(100_000);
        for expression in [
            "NOW()",
            "none",
            "1); DROP TABLE t",
            "1, b INT64",
            "1 -- x",
            "'a",
            "[1",
            "1 << 1, extra INT64 DEFAULT 4 >> 1",
            "(1]",
            "1 1",
            &deep,
        ] {
            assert!(parse(expression).is_err(), "{expression}");
        }
    }
}
