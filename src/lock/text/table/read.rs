//! Reads the lines of one table, in either version of the format.

use std::sync::Arc;

use foldhash::HashMap;

use super::UNKNOWN_PART;
use crate::enum_value::EnumValue;
use crate::evolve::Values;
use crate::lock::facts::{Acceptance, Grounds};
use crate::lock::text::LockError;
use crate::lock::text::lines::{Line, damaged, unreadable};
use crate::lock::text::words::{
    UNKNOWN_KIND, conversion_of, implied_kind, kind_of, mark_of, numbered, usual_conversion,
};
use crate::lock::{Layout, TableFacts};
use crate::schema::limits::MAX_FILED_COLUMNS;
use crate::schema::{
    Column, ColumnSource, Conversion, FieldKind, Mode, Partitioning, Place, Schema, Standing, Type,
    fold_case,
};
use crate::source::Source;

/// Far beyond what BigQuery takes, and little enough to recurse over.
const MAX_DEPTH: usize = 64;

pub(in crate::lock::text) struct TableReader<'a> {
    source: &'a Arc<Source>,
    facts: TableFacts,
    layout: Layout,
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

impl<'a> TableReader<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        Self {
            source,
            facts: TableFacts::default(),
            layout: Layout::default(),
            message: "".into(),
            lines: Vec::new(),
            indexes: HashMap::default(),
        }
    }

    pub fn line(&mut self, line: &Line) -> Result<(), LockError> {
        let ["column", path, rest @ ..] = line.words else {
            return self.setting(line.words).ok_or_else(unreadable);
        };
        if self.lines.len() >= MAX_FILED_COLUMNS {
            return Err(damaged(format!("it has more than {MAX_FILED_COLUMNS} columns")));
        }
        let key = fold_case(path).into_owned();
        // Git merges two lines for one column without a conflict, if they are far apart.
        if self.indexes.contains_key(&key) {
            return Err(LockError::Conflicted);
        }
        let mut read = self.column(path, rest, line.version).ok_or_else(unreadable)?;
        read.column.position = Some(self.source.at_line(line.number));
        self.indexes.insert(key, self.lines.len());
        self.lines.push(read);
        Ok(())
    }

    fn setting(&mut self, words: &[&str]) -> Option<()> {
        let (facts, layout) = (&mut self.facts, &mut self.layout);
        match *words {
            ["table", id] => facts.places.current.push((None, place(id)?)),
            ["table", id, "env", env] => {
                facts.places.current.push((Some(env.to_owned()), place(id)?))
            }
            ["former-table", id] => _ = facts.places.former.insert(place(id)?),
            ["partition", "RANGE", column, start, end, interval] => {
                let (start, end, interval) =
                    (start.parse().ok()?, end.parse().ok()?, interval.parse().ok()?);
                layout.partitioning =
                    Some(Partitioning::Range { column: column.to_owned(), start, end, interval });
            }
            ["partition", unit] | ["partition", unit, _] => {
                let column = words.get(2).map(|&column| column.to_owned());
                layout.partitioning = Some(Partitioning::Time { column, unit: unit.parse().ok()? });
            }
            ["expiry", expiry] => layout.expiry = Some(expiry.parse().ok()?),
            ["adopted"] => facts.is_adopted = true,
            ["message", message] => self.message = message.into(),
            ["dropped", path] => _ = facts.dropped_names.insert(path.to_owned()),
            ["accepted", rule, ref rest @ ..] => {
                _ = facts.acceptances.insert(acceptance(rule, rest)?)
            }
            _ => return None,
        }
        Some(())
    }

    fn find(&self, path: &str) -> Option<usize> {
        self.indexes.get(&*fold_case(path)).copied()
    }

    fn column(&self, path: &str, words: &[&str], version: u32) -> Option<ColumnLine> {
        let (parent, name) = match path.rsplit_once('.') {
            Some((parent, name)) => (Some(self.find(parent)?), name),
            None => (None, path),
        };
        let is_in_record = parent.is_none_or(|parent| self.lines[parent].column.is_record());
        if name.is_empty() || !is_in_record || path.matches('.').count() >= MAX_DEPTH {
            return None;
        }
        let mut words = words.iter().copied().peekable();
        let mut column =
            Column::new(name, Type::parse_unchecked(words.next()?).ok()?, Mode::Nullable);
        let (mut field, mut conversion, mut values, mut message) = (None, None, None, None);
        let (mut stated_kind, mut is_kind_unknown, mut has_presence) = (None, false, false);
        let former_field = |word| numbered(word).map(|(name, number)| (number, Arc::from(name)));
        while let Some(word) = words.next() {
            match word {
                "REQUIRED" => column.mode = Mode::Required,
                "REPEATED" => column.mode = Mode::Repeated,
                "retired" => column.standing = Standing::Retired,
                "emptied" => column.standing = Standing::Emptied,
                "dropped" => column.standing = Standing::Dropped,
                "from" => field = Some(numbered(words.next()?)?),
                "presence" => has_presence = true,
                "as" => conversion = Some(words.next()?),
                "of" => message = Some(Arc::from(words.next()?)),
                "holds" if words.next_if_eq(&UNKNOWN_KIND).is_some() => is_kind_unknown = true,
                "holds" => stated_kind = Some(kind_of(&mut words)?),
                "open" => column.policy_tags = Some(Vec::new()),
                "tag" => column.policy_tags.get_or_insert_default().push(words.next()?.to_owned()),
                "former-tag" => column.past_mut().former_tags.push(words.next()?.to_owned()),
                "was" => _ = column.past_mut().former_fields.insert(former_field(words.next()?)?),
                "seen" => column.past_mut().seen_marks.push(mark_of(words.next()?)?),
                "exposes" => column.past_mut().exposed_fields.push(former_field(words.next()?)?),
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
            let kind = match stated_kind {
                Some(kind) => Some(kind),
                None if is_kind_unknown => None,
                None if column.is_record() => message.clone().map(FieldKind::Message),
                // Version 1 did not say where an override had changed the type.
                None if version == 1 && conversion == Conversion::Value => None,
                None => implied_kind(&conversion, column.ty.kind),
            };
            let message = match parent {
                Some(parent) => self.lines[parent].message.clone()?,
                None => self.message.clone(),
            };
            let field = field.into();
            column.source =
                Some(ColumnSource { message, field, number, conversion, kind, has_presence });
        }
        Some(ColumnLine { parent, column, message })
    }

    /// Moves each column into its parent, last first, so that every RECORD is whole when it moves.
    pub fn finish(mut self) -> TableFacts {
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
        TableFacts {
            layout: Some(self.layout),
            columns: Arc::new(Schema::new(top_level)),
            ..self.facts
        }
    }
}

fn acceptance(rule: &str, mut words: &[&str]) -> Option<Acceptance> {
    let (mut column, mut values, mut repeats) = (String::new(), Values::default(), 0);
    let grounds = loop {
        match *words {
            ["because", reason] => break Grounds::Reason(reason.to_owned()),
            ["migrated"] => break Grounds::Migrated,
            ["allowed"] => break Grounds::Allowed(None),
            ["allowed", reason] => break Grounds::Allowed(Some(reason.to_owned())),
            ["in", path, ..] => column = path.to_owned(),
            ["from", before, ..] => values.before = before.to_owned(),
            ["to", after, ..] => values.after = after.to_owned(),
            ["again", count, ..] => repeats = count.parse().ok()?,
            _ => return None,
        }
        words = &words[2..];
    };
    Some(Acceptance { column, rule: rule.parse().ok()?, values, repeats, grounds })
}

/// Splits from the right, since a domain-scoped project holds dots.
fn place(id: &str) -> Option<Place> {
    let mut parts = id
        .rsplitn(3, '.')
        .map(|part| if part == UNKNOWN_PART { None } else { Some(part.to_owned()) });
    let (table, dataset, project) = (parts.next()?, parts.next()?, parts.next()?);
    Some(Place { project, dataset, table })
}
