//! Writes a lock. The same table always gives the same text, whatever the order of its columns.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;

use super::words::{UNKNOWN_PART, conversion_word, is_plain, push_word, usual_conversion};
use super::{FIRST_LINE, Header, VERSION};
use crate::enum_value::EnumValue;
use crate::schema::{Column, Mode, Parameters, Partitioning, Schema};

pub(in crate::project) fn write(header: &Header, schema: &Schema) -> String {
    let mut writer =
        Writer { text: format!("{FIRST_LINE}\nversion {VERSION}\n"), enums: HashMap::default() };
    writer.header(header);
    if let Some(message) = message_of(schema) {
        writer.text += "message";
        push_word(&mut writer.text, message);
        writer.text.push('\n');
    }
    writer.text.push('\n');
    writer.columns(&mut String::new(), schema);
    writer.text + "end\n"
}

/// The message that fills a RECORD. A column that was retired on another branch may have an older name.
fn message_of(record: &Schema) -> Option<&str> {
    let sourced = record.columns.iter().filter(|column| column.source.is_some());
    Some(sourced.min_by_key(|column| column.is_retired)?.source()?.message())
}

/// Hashing only the ends of a long list keeps each column cheap. The comparison is still exact.
#[derive(Eq)]
struct Values<'a>(&'a [EnumValue]);

impl Hash for Values<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.len(), self.0.first(), self.0.last()).hash(state);
    }
}

impl PartialEq for Values<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || self.0 == other.0
    }
}

struct Writer<'a> {
    text: String,
    /// The column on whose line each list of values stands.
    enums: HashMap<Values<'a>, String>,
}

impl<'a> Writer<'a> {
    fn header(&mut self, header: &Header) {
        let text = &mut self.text;
        for (env, place) in &header.places.0 {
            let parts = [&place.project, &place.dataset, &place.table];
            *text += "table";
            push_word(text, &parts.map(|part| part.as_deref().unwrap_or(UNKNOWN_PART)).join("."));
            if let Some(env) = env {
                *text += " env";
                push_word(text, env);
            }
            text.push('\n');
        }
        if header.is_adopted {
            *text += "adopted\n";
        }
        match &header.partitioning {
            Some(Partitioning::Time { column, unit }) => {
                *text += &format!("partition {unit}");
                column.iter().for_each(|column| push_word(text, column));
                text.push('\n');
            }
            Some(Partitioning::Range { column, start, end, interval }) => {
                *text += "partition RANGE";
                push_word(text, column);
                *text += &format!(" {start} {end} {interval}\n");
            }
            Some(Partitioning::Unpartitioned) | None => {}
        }
        if let Some(expiry) = header.expiry {
            *text += &format!("expiry {expiry}\n");
        }
    }

    fn columns(&mut self, path: &mut String, record: &'a Schema) {
        let mut columns: Vec<_> = record.columns.iter().collect();
        columns.sort_unstable_by_key(|&column| {
            (column.source().map_or(i32::MAX, |source| source.number), &column.name)
        });
        let parent_length = path.len();
        for column in columns {
            path.push_str(&column.name);
            self.column(path, column);
            path.push('.');
            self.columns(path, &column.fields);
            path.truncate(parent_length);
        }
    }

    fn column(&mut self, path: &str, column: &'a Column) {
        self.text += "column";
        push_word(&mut self.text, path);
        match column.ty.parameters {
            Parameters::None => push_word(&mut self.text, column.ty.kind.name()),
            _ => push_word(&mut self.text, &column.ty.to_string()),
        }
        if column.mode != Mode::Nullable {
            push_word(&mut self.text, column.mode.name());
        }
        if column.is_retired {
            self.text += " retired";
        }
        if let Some(source) = &column.source {
            self.numbered(" from", &source.field, source.number);
            if source.conversion != usual_conversion(column) {
                self.keyed(" as", &conversion_word(&source.conversion));
            }
        }
        if let Some(message) = message_of(&column.fields) {
            self.keyed(" of", message);
        }
        column.policy_tags().iter().for_each(|tag| self.keyed(" tag", tag));
        column.former_tags.iter().for_each(|tag| self.keyed(" former-tag", tag));
        column
            .exposed_fields
            .iter()
            .for_each(|(name, number)| self.numbered(" exposes", name, *number));
        if let Some(values) = column.source().and_then(|source| source.conversion.enum_values()) {
            self.values(path, values);
        }
        self.text.push('\n');
    }

    /// An enum's values are listed once, however many columns hold it.
    fn values(&mut self, path: &str, values: &'a [EnumValue]) {
        if let Some(first) = self.enums.get(&Values(values)) {
            self.text += " values-of";
            return push_word(&mut self.text, first);
        }
        self.enums.insert(Values(values), path.to_owned());
        self.text += " values";
        values.iter().for_each(|value| self.numbered("", &value.name, value.number));
    }

    fn keyed(&mut self, key: &str, word: &str) {
        self.text += key;
        push_word(&mut self.text, word);
    }

    fn numbered(&mut self, key: &str, name: &str, number: i32) {
        if is_plain(name) {
            self.keyed(key, name);
            self.text.push('=');
            self.text += itoa::Buffer::new().format(number);
        } else {
            self.keyed(key, &format!("{name}={number}"));
        }
    }
}
