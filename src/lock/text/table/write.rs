//! Writes the lines of one table. The order of its columns makes no difference.

use foldhash::HashMap;

use super::UNKNOWN_PART;
use crate::enum_value::{EnumValue, ValueList};
use crate::lock::TableFacts;
use crate::lock::facts::{Acceptance, Grounds};
use crate::lock::text::words::{
    conversion_word, implied_kind, push_keyed, push_kind, push_mark, push_numbered, push_word,
    usual_conversion,
};
use crate::schema::{
    Column, ColumnSource, Mode, Parameters, Partitioning, Place, Schema, Standing,
};

pub(in crate::lock::text) fn write_lines(text: &mut String, facts: &TableFacts) {
    header(text, facts);
    text.push('\n');
    Writer { text, enums: HashMap::default() }.columns(&mut String::new(), &facts.columns);
    for path in &facts.dropped_names {
        push_keyed(text, "dropped", path);
        text.push('\n');
    }
    facts.acceptances.iter().for_each(|one| acceptance(text, one));
}

fn header(text: &mut String, facts: &TableFacts) {
    for (env, place) in &facts.places.current {
        push_keyed(text, "table", &id_of(place));
        env.iter().for_each(|env| push_keyed(text, " env", env));
        text.push('\n');
    }
    for place in &facts.places.former {
        push_keyed(text, "former-table", &id_of(place));
        text.push('\n');
    }
    if facts.is_adopted {
        *text += "adopted\n";
    }
    let layout = facts.layout.clone().unwrap_or_default();
    match layout.partitioning {
        Some(Partitioning::Time { column, unit }) => {
            *text += &format!("partition {unit}");
            column.iter().for_each(|column| push_word(text, column));
            text.push('\n');
        }
        Some(Partitioning::Range { column, start, end, interval }) => {
            push_keyed(text, "partition RANGE", &column);
            *text += &format!(" {start} {end} {interval}\n");
        }
        Some(Partitioning::Unpartitioned) | None => {}
    }
    if let Some(expiry) = layout.expiry {
        *text += &format!("expiry {expiry}\n");
    }
    if let Some(message) = facts.columns.message() {
        push_keyed(text, "message", message);
        text.push('\n');
    }
}

fn id_of(place: &Place) -> String {
    let parts = [&place.project, &place.dataset, &place.table];
    parts.map(|part| part.as_deref().unwrap_or(UNKNOWN_PART)).join(".")
}

fn acceptance(text: &mut String, one: &Acceptance) {
    push_keyed(text, "accepted", one.rule.id());
    for (key, word) in
        [(" in", &one.column), (" from", &one.values.before), (" to", &one.values.after)]
    {
        if !word.is_empty() {
            push_keyed(text, key, word);
        }
    }
    if one.repeats > 0 {
        *text += &format!(" again {}", one.repeats);
    }
    match &one.grounds {
        Grounds::Reason(reason) => push_keyed(text, " because", reason),
        Grounds::Migrated => *text += " migrated",
        Grounds::Allowed(Some(reason)) => push_keyed(text, " allowed", reason),
        Grounds::Allowed(None) => *text += " allowed",
    }
    text.push('\n');
}

struct Writer<'t, 'a> {
    text: &'t mut String,
    /// The column on whose line each list of values stands.
    enums: HashMap<ValueList<'a>, String>,
}

impl<'a> Writer<'_, 'a> {
    fn columns(&mut self, path: &mut String, record: &'a Schema) {
        let mut columns: Vec<_> = record.columns.iter().collect();
        columns.sort_unstable_by_key(|&column| {
            (column.field_number().unwrap_or(i32::MAX), &column.name)
        });
        let parent_length = path.len();
        for column in columns {
            path.push_str(&column.name);
            self.column(path, column);
            if column.is_record() {
                path.push('.');
                self.columns(path, &column.fields);
            }
            path.truncate(parent_length);
        }
    }

    fn column(&mut self, path: &str, column: &'a Column) {
        let text = &mut *self.text;
        push_keyed(text, "column", path);
        match column.ty.parameters {
            Parameters::None => push_word(text, column.ty.kind.name()),
            _ => push_word(text, &column.ty.to_string()),
        }
        if column.mode != Mode::Nullable {
            push_word(text, column.mode.name());
        }
        *text += match column.standing {
            Standing::Filled => "",
            Standing::Retired => " retired",
            Standing::Emptied => " emptied",
            Standing::Dropped => " dropped",
        };
        if let Some(source) = &column.source {
            field(text, source, column);
        }
        if let Some(message) = column.fields.message() {
            push_keyed(text, " of", message);
        }
        if column.is_declared_open() {
            *text += " open";
        }
        column.policy_tags().iter().for_each(|tag| push_keyed(text, " tag", tag));
        if let Some(past) = &column.past {
            past.former_tags.iter().for_each(|tag| push_keyed(text, " former-tag", tag));
            past.former_fields
                .iter()
                .for_each(|(number, name)| push_numbered(text, " was", name, *number));
            past.seen_marks.iter().for_each(|mark| push_mark(text, " seen", *mark));
            past.exposed_fields
                .iter()
                .for_each(|(number, name)| push_numbered(text, " exposes", name, *number));
        }
        if let Some(source) = column.source().filter(|source| source.kind.is_none())
            && let Some(values) = source.conversion.enum_values()
        {
            self.values(path, values);
        }
        self.text.push('\n');
    }

    /// Version 1 did not name a column's enum, so one that was retired then goes on listing its values.
    fn values(&mut self, path: &str, values: &'a [EnumValue]) {
        if let Some(first) = self.enums.get(&ValueList(values)) {
            return push_keyed(self.text, " values-of", first);
        }
        self.enums.insert(ValueList(values), path.to_owned());
        *self.text += " values";
        values.iter().for_each(|value| push_numbered(self.text, "", &value.name, value.number));
    }
}

fn field(text: &mut String, source: &ColumnSource, column: &Column) {
    push_numbered(text, " from", &source.field, source.number);
    if source.has_presence {
        *text += " presence";
    }
    if source.conversion != usual_conversion(column) {
        push_keyed(text, " as", &conversion_word(&source.conversion));
    }
    if !column.is_record() && source.kind != implied_kind(&source.conversion, column.ty.kind) {
        *text += " holds";
        push_kind(text, source.kind.as_ref());
    }
}
