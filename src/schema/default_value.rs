//! The expressions that BigQuery takes as a column's default, and the columns that each can fill.

use logos::{Lexer, Logos};

use super::literals::{spells, spells_interval, spells_range, unquote};
use super::{Column, Kind, Mode, Parameters};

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
/// The units that an interval's text can run between, in their order.
const TEXT_UNITS: [&str; 6] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"];
const OTHER_UNITS: [&str; 4] = ["QUARTER", "WEEK", "MILLISECOND", "MICROSECOND"];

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
    Decimal(String),
    Text(String),
    /// With the type of its bounds.
    Range(Kind),
    /// Any other value that is not a list or a STRUCT.
    Of(Kind),
    /// Each has the types that are written in it, in their order.
    Array(Vec<Kind>, Vec<Expression>),
    Struct(Vec<Kind>, Vec<Expression>),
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
            (Self::Array(written, items), Mode::Repeated) => {
                (written.is_empty() || *written == kinds_in(column))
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
            (Self::Decimal(text), kind @ (Float64 | Numeric | BigNumeric))
            | (Self::Text(text), kind @ (String | Date | DateTime | Time | Timestamp)) => {
                spells(text, kind)
            }
            (Self::Range(bound), Range) => kinds_in(column) == [Range, *bound],
            (Self::Of(Date), DateTime)
            | (Self::Of(Numeric), BigNumeric | Float64)
            | (Self::Of(BigNumeric), Float64) => true,
            (Self::Of(own), kind) => *own == kind,
            (Self::Struct(written, values), Record) => {
                (written.is_empty() || written[..] == kinds_in(column)[1..])
                    && values.len() == column.fields().len()
                    && values.iter().zip(column.fields()).all(|(value, field)| value.fills(field))
            }
            _ => false,
        }
    }
}

/// The types that the column's own type names when it is written out, apart from ARRAY.
fn kinds_in(column: &Column) -> Vec<Kind> {
    let mut kinds = vec![column.ty.kind];
    if let Parameters::Element(bound) = column.ty.parameters {
        kinds.push(bound);
    }
    kinds.extend(column.fields().iter().flat_map(kinds_in));
    kinds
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
            (Token::Quoted, token) => {
                let text = text_of(token)?;
                let prefix = token.split(['"', '\'']).next().unwrap_or_default();
                if prefix.contains(['b', 'B']) {
                    Expression::Of(Kind::Bytes)
                } else {
                    Expression::Text(text)
                }
            }
            (Token::Word, word) => self.after_word(word, depth)?,
            (_, "[") => Expression::Array(Vec::new(), self.list("]", depth)?),
            (_, "(") => {
                let mut values = self.list(")", depth)?;
                if values.len() == 1 {
                    values.remove(0)
                } else {
                    Expression::Struct(Vec::new(), values)
                }
            }
            _ => return Err(self.misplaced()),
        })
    }

    fn after_word(&mut self, word: &str, depth: usize) -> Result<Expression, String> {
        use Kind::*;
        let upper = word.to_ascii_uppercase();
        if let Some((name, kind)) = FUNCTIONS.iter().find(|(name, _)| *name == upper) {
            let mut arguments = Vec::new();
            if self.take("(") {
                arguments = self.list(")", depth)?;
            } else if !name.starts_with("CURRENT_") {
                return Err(format!("{name} needs brackets after it"));
            }
            let is_number =
                |value| matches!(value, &Expression::Integer { .. } | &Expression::Decimal(_));
            let fits = match (kind, &arguments[..]) {
                (Geography, all) => all.len() == 2 && all.iter().all(is_number),
                // The one argument is a time zone.
                (_, []) | (Date | DateTime | Time, [Expression::Text(_)]) => true,
                _ => false,
            };
            if !fits {
                return Err(format!("{name} does not take these arguments"));
            }
            return Ok(Expression::Of(*kind));
        }
        Ok(match (&*upper, Kind::parse(word)) {
            ("NULL", _) => Expression::Null,
            ("TRUE" | "FALSE", _) => Expression::Of(Bool),
            ("ARRAY", _) => {
                let written = self.type_arguments()?;
                self.expect(|_, text| text == "[")?;
                Expression::Array(written, self.list("]", depth)?)
            }
            ("STRUCT", _) => {
                let written = self.type_arguments()?;
                self.expect(|_, text| text == "(")?;
                Expression::Struct(written, self.list(")", depth)?)
            }
            ("INTERVAL", _) => self.interval()?,
            _ if self.take("(") => {
                return Err(format!(
                    "{word} is not one of {}",
                    FUNCTIONS.map(|(name, _)| name).join(", ")
                ));
            }
            (_, Ok(kind @ (Date | DateTime | Time | Timestamp | Numeric | BigNumeric | Json))) => {
                self.literal(kind, |text| spells(text, kind))?;
                Expression::Of(kind)
            }
            (_, Ok(Range)) => {
                let [bound] = self.type_arguments()?[..] else { return Err(self.misplaced()) };
                self.literal(Range, |text| spells_range(text, bound))?;
                Expression::Range(bound)
            }
            _ => return Err(format!("`{word}` is not a literal; text needs quotes: '{word}'")),
        })
    }

    /// The quoted text after the name of its type.
    fn literal(&mut self, kind: Kind, is_valid: impl Fn(&str) -> bool) -> Result<(), String> {
        let token =
            self.expect(|token, text| token == Token::Quoted && !text.starts_with(['b', 'B']))?;
        if is_valid(&text_of(token)?) {
            Ok(())
        } else {
            Err(format!("{token} is not a valid {kind}"))
        }
    }

    fn interval(&mut self) -> Result<Expression, String> {
        let token = self.expect(|token, _| matches!(token, Token::Number | Token::Quoted))?;
        let place = |word: &str| TEXT_UNITS.iter().position(|unit| unit.eq_ignore_ascii_case(word));
        let is_other = |word: &str| OTHER_UNITS.iter().any(|unit| unit.eq_ignore_ascii_case(word));
        let first = place(self.expect(|_, word| place(word).is_some() || is_other(word))?);
        let is_valid = if self.take("TO") {
            let units = first.zip(place(self.expect(|token, _| token == Token::Word)?));
            let text = unquote(token).unwrap_or_default();
            units.is_some_and(|(first, last)| first < last && spells_interval(&text, first, last))
        } else if let Some(text) = unquote(token) {
            // The other units take a whole number, as YEAR does.
            spells_interval(&text, first.unwrap_or(0), first.unwrap_or(0))
        } else {
            matches!(number(token), Expression::Integer { fits: true })
        };
        if !is_valid {
            return Err(format!("{token} is not an INTERVAL of these units"));
        }
        Ok(Expression::Of(Kind::Interval))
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

    /// The types in `<…>`, if that comes next.
    fn type_arguments(&mut self) -> Result<Vec<Kind>, String> {
        let (mut kinds, mut open) = (Vec::new(), usize::from(self.take("<")));
        while open > 0 {
            let text =
                self.expect(|token, text| token == Token::Word || matches!(text, "<" | ">" | ","))?;
            let is_field_name = self.0.clone().next() == Some(Ok(Token::Word));
            match text {
                "<" => open += 1,
                ">" => open -= 1,
                _ if text == "," || is_field_name || text.eq_ignore_ascii_case("ARRAY") => {}
                _ => kinds.push(Kind::parse(text).map_err(|_| self.misplaced())?),
            }
        }
        Ok(kinds)
    }
}

fn text_of(token: &str) -> Result<String, String> {
    unquote(token).ok_or_else(|| format!("{token} has an escape or a prefix that GoogleSQL lacks"))
}

fn number(text: &str) -> Expression {
    match text.to_ascii_lowercase().split_once("0x") {
        Some((sign, digits)) => Expression::Integer {
            fits: i64::from_str_radix(&format!("{sign}{digits}"), 16).is_ok(),
        },
        None if text.contains(['.', 'e', 'E']) => Expression::Decimal(text.to_owned()),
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
            ("'01/02/2026'", "DATE"),
            ("'2026-02-30'", "DATE"),
            ("'2026-01-02 03:04:05+25'", "TIMESTAMP"),
            ("1e29", "NUMERIC"),
            ("RANGE<DATETIME> '[NULL, NULL)'", "RANGE<DATE>"),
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
            "RAND(1)",
            "JSON '{a:1}'",
            "INTERVAL '1' HOUR TO MINUTE",
            r"'\d'",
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
