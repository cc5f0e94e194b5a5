//! Reads a lock: strictly, or for whatever can be saved of it.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use super::words::{UNKNOWN_PART, conversion_of, split_words, usual_conversion};
use super::{Header, Lock, LockError, VERSION};
use crate::enum_value::EnumValue;
use crate::error::{Problem, Result};
use crate::schema::limits::MAX_FILED_COLUMNS;
use crate::schema::{Column, ColumnSource, Mode, Partitioning, Schema, Type, fold_case};
use crate::source::Source;
use crate::table::Place;

/// Far beyond what BigQuery takes, and little enough to recurse over.
const MAX_DEPTH: usize = 64;
const MAX_WORDS: usize = 3_000_000;

impl Lock {
    pub fn read(source: &Arc<Source>) -> Result<Self> {
        if let Some(marker) = source.conflict_marker() {
            return Err(LockError::Conflicted.at(&marker));
        }
        let mut reader = Reader::new(source);
        let mut last_line = 1;
        for (line, number) in source.text.lines().zip(1..) {
            reader.line(line, number).map_err(|problem| problem.at(&source.at_line(number)))?;
            last_line = number;
        }
        if !reader.has_ended {
            return Err(
                damaged("it stops before its last line, `end`").at(&source.at_line(last_line))
            );
        }
        Ok(reader.finish())
    }

    /// Skips every line that cannot be read. Of a merge conflict, that leaves both sides' columns.
    pub fn salvage(source: &Arc<Source>) -> Self {
        let mut reader = Reader::new(source);
        for (line, number) in source.text.lines().zip(1..) {
            let _ = reader.line(line, number);
        }
        reader.finish()
    }
}

impl Header {
    /// Reads only as far as the first column, and skips what it cannot read.
    pub fn salvage(source: &Arc<Source>) -> Self {
        let mut reader = Reader::new(source);
        for (line, number) in
            source.text.lines().take_while(|line| !line.starts_with("column ")).zip(1..)
        {
            let _ = reader.line(line, number);
        }
        reader.header
    }
}

fn damaged(reason: impl Into<String>) -> LockError {
    LockError::Damaged(reason.into())
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    has_version: bool,
    has_ended: bool,
    words: usize,
    header: Header,
    message: Arc<str>,
    /// Parents come before their children.
    lines: Vec<ColumnLine>,
    /// The index of each line, by its column's path in lower case.
    indexes: HashMap<String, usize>,
}

struct ColumnLine {
    parent: Option<usize>,
    column: Column,
    /// For a RECORD, the message that fills it.
    message: Option<Arc<str>>,
}

impl<'a> Reader<'a> {
    fn new(source: &'a Arc<Source>) -> Self {
        Self {
            source,
            has_version: false,
            has_ended: false,
            words: 0,
            header: Header::default(),
            message: "".into(),
            lines: Vec::new(),
            indexes: HashMap::default(),
        }
    }

    fn line(&mut self, line: &str, number: usize) -> Result<(), LockError> {
        self.words += memchr::memchr_iter(b' ', line.as_bytes()).count();
        if self.words > MAX_WORDS || self.lines.len() > MAX_FILED_COLUMNS {
            return Err(damaged(format!(
                "it has more than {MAX_FILED_COLUMNS} columns or {MAX_WORDS} words"
            )));
        }
        if line.starts_with('#') {
            return Ok(());
        }
        let unreadable = || damaged("this line cannot be read");
        let words = split_words(line).ok_or_else(unreadable)?;
        let words: Vec<&str> = words.iter().map(Cow::as_ref).collect();
        match words[..] {
            [] => {}
            ["version", version] if !self.has_version => match version.parse() {
                Ok(VERSION) => self.has_version = true,
                Ok(version) if version > VERSION => return Err(LockError::LaterVersion(version)),
                _ => return Err(unreadable()),
            },
            _ if !self.has_version => return Err(damaged("it does not start with its version")),
            _ if self.has_ended => return Err(damaged("it goes on after its last line, `end`")),
            ["end"] => self.has_ended = true,
            ["column", path, ref rest @ ..] => {
                let key = fold_case(path).into_owned();
                // Git merges two lines for one column without a conflict, if they are far apart.
                if self.indexes.contains_key(&key) {
                    return Err(LockError::Conflicted);
                }
                let mut line = self.column(path, rest).ok_or_else(unreadable)?;
                line.column.position = Some(self.source.at_line(number));
                self.indexes.insert(key, self.lines.len());
                self.lines.push(line);
            }
            _ => self.setting(&words).ok_or_else(unreadable)?,
        }
        Ok(())
    }

    fn setting(&mut self, words: &[&str]) -> Option<()> {
        let header = &mut self.header;
        match *words {
            ["table", id] => header.places.0.push((None, place(id)?)),
            ["table", id, "env", env] => header.places.0.push((Some(env.to_owned()), place(id)?)),
            ["partition", "RANGE", column, start, end, interval] => {
                let (start, end, interval) =
                    (start.parse().ok()?, end.parse().ok()?, interval.parse().ok()?);
                header.partitioning =
                    Some(Partitioning::Range { column: column.to_owned(), start, end, interval });
            }
            ["partition", unit] | ["partition", unit, _] => {
                let column = words.get(2).map(|&column| column.to_owned());
                header.partitioning = Some(Partitioning::Time { column, unit: unit.parse().ok()? });
            }
            ["expiry", expiry] => header.expiry = Some(expiry.parse().ok()?),
            ["adopted"] => header.is_adopted = true,
            ["message", message] => self.message = message.into(),
            _ => return None,
        }
        Some(())
    }

    fn find(&self, path: &str) -> Option<usize> {
        self.indexes.get(&*fold_case(path)).copied()
    }

    fn column(&self, path: &str, words: &[&str]) -> Option<ColumnLine> {
        let (parent, name) = match path.rsplit_once('.') {
            Some((parent, name)) => (Some(self.find(parent)?), name),
            None => (None, path),
        };
        let is_in_record = parent.is_none_or(|parent| self.lines[parent].column.is_record());
        if name.is_empty() || !is_in_record || path.matches('.').count() >= MAX_DEPTH {
            return None;
        }
        let mut words = words.iter().copied();
        let mut column =
            Column::new(name, Type::parse_unchecked(words.next()?).ok()?, Mode::Nullable);
        let (mut field, mut conversion, mut values, mut message) = (None, None, None, None);
        while let Some(word) = words.next() {
            match word {
                "REQUIRED" => column.mode = Mode::Required,
                "REPEATED" => column.mode = Mode::Repeated,
                "retired" => column.is_retired = true,
                "from" => field = Some(numbered(words.next()?)?),
                "as" => conversion = Some(words.next()?),
                "of" => message = Some(words.next()?.into()),
                "tag" => column.policy_tags.get_or_insert_default().push(words.next()?.to_owned()),
                "former-tag" => column.former_tags.push(words.next()?.to_owned()),
                "exposes" => column
                    .exposed_fields
                    .push(numbered(words.next()?).map(|(name, number)| (name.into(), number))?),
                "values-of" => {
                    let first = &self.lines[self.find(words.next()?)?].column;
                    values = Some(first.source()?.conversion.enum_values()?.clone());
                }
                "values" => {
                    let value = |word| {
                        numbered(word)
                            .map(|(name, number)| EnumValue { name: name.to_owned(), number })
                    };
                    values = Some(words.by_ref().map(value).collect::<Option<_>>()?);
                }
                _ => return None,
            }
        }
        if let Some((field, number)) = field {
            let conversion = match conversion {
                Some(word) => conversion_of(word, values.unwrap_or_default())?,
                None => usual_conversion(&column),
            };
            let message = match parent {
                Some(parent) => self.lines[parent].message.clone()?,
                None => self.message.clone(),
            };
            column.source = Some(ColumnSource { message, field: field.into(), number, conversion });
        }
        Some(ColumnLine { parent, column, message })
    }

    /// Moves each column into its parent, last first, so that every RECORD is whole when it moves.
    fn finish(mut self) -> Lock {
        let mut top_level = Vec::new();
        while let Some(ColumnLine { parent, mut column, .. }) = self.lines.pop() {
            column.fields.columns.reverse();
            if column.is_record() && column.fields().is_empty() {
                continue;
            }
            match parent {
                Some(parent) => self.lines[parent].column.fields.columns.push(column),
                None => top_level.push(column),
            }
        }
        top_level.reverse();
        Lock { header: self.header, schema: Schema::new(top_level) }
    }
}

fn numbered(word: &str) -> Option<(&str, i32)> {
    let (name, number) = word.rsplit_once('=')?;
    Some((name, number.parse().ok()?))
}

/// Splits from the right, since a domain-scoped project holds dots.
fn place(id: &str) -> Option<Place> {
    let mut parts = id
        .rsplitn(3, '.')
        .map(|part| if part == UNKNOWN_PART { None } else { Some(part.to_owned()) });
    let (table, dataset, project) = (parts.next()?, parts.next()?, parts.next()?);
    Some(Place { project, dataset, table })
}
