//! Remedies that can be pasted: config entries where there is a config, else field options.

use super::Rule;
use crate::schema::{Column, Kind, MessageOrigin, Mode};
use crate::text::{is_identifier, quoted, toml_key};

/// Writes the remedies for one table.
#[derive(Clone, Copy)]
pub(crate) struct Remedy<'a> {
    /// The table's key in `bqschema.toml`.
    pub config_key: Option<&'a str>,
}

impl Remedy<'_> {
    /// How to set `key` on the column's field. Only a field can be overridden.
    fn override_of(
        self,
        column: &Column,
        field_path: &str,
        key: &str,
        value: &str,
    ) -> Option<String> {
        column.field.as_ref()?;
        let value = quoted(value);
        if let Some(entry) = &column.override_line {
            return Some(format!("put in its entry at {entry}:\n{key} = {value}"));
        }
        if let Some(table) = self.config_key.map(toml_key) {
            let path = quoted(field_path);
            return Some(format!(
                "add to bqschema.toml:\n[tables.{table}.columns.{path}]\n{key} = {value}"
            ));
        }
        let option = match key {
            "name" => "(gen_bq_schema.bigquery).name",
            "type" => "(bqschema.options).bq_type",
            _ => return None,
        };
        Some(format!("give the field this option:\n[{option} = {value}]"))
    }

    pub(super) fn for_type(self, old: &Column, new: &Column, field_path: &str) -> String {
        let replace = "restore the type, or add a column under a new name and retire this one";
        let adoption = self.override_of(new, field_path, "type", &old.ty.to_string());
        match adoption.filter(|_| old.ty.kind != Kind::Unknown) {
            Some(entry) if !old.is_record() => {
                format!("{replace}. If your writers can send {}, {entry}", old.ty)
            }
            Some(entry) => format!("{replace}. If the field is still that message, {entry}"),
            None => replace.to_owned(),
        }
    }

    pub(super) fn for_mode(self, old: &Column, new: &Column, field_path: &str) -> String {
        if old.mode == Mode::Repeated || new.mode == Mode::Repeated {
            return format!(
                "keep it {}, or add a column under a new name and retire this one",
                old.mode
            );
        }
        self.for_required(new, field_path)
    }

    pub(super) fn for_required(self, new: &Column, field_path: &str) -> String {
        match self.override_of(new, field_path, "mode", "NULLABLE") {
            Some(entry) => format!("make the field optional, or {entry}"),
            None => "make it NULLABLE".to_owned(),
        }
    }

    pub(super) fn for_rename(self, old: &Column, new: &Column, field_path: &str) -> String {
        let start_anew = format!("to start a new column, reserve the name {}", old.name);
        match self.override_of(new, field_path, "name", &old.name) {
            Some(entry) if old.ty.kind == new.ty.kind => {
                format!("{start_anew}. To keep the column, {entry}")
            }
            _ => format!("restore the field or, {start_anew}"),
        }
    }

    /// `names` are those that `message` would have to reserve.
    pub(super) fn for_removal(
        self,
        path: &str,
        names: &[&str],
        message: Option<&MessageOrigin>,
    ) -> String {
        let Some(message) = message else {
            return "put the column back; it can stay unused".to_owned();
        };
        let can_reserve = names.iter().all(|name| is_identifier(name))
            && !message.name.starts_with("google.protobuf.");
        if self.config_key.is_some() && !can_reserve {
            return format!("restore it, or {}", self.waiver(Rule::ColumnRemoved, path));
        }
        let spell =
            |name: &&str| if message.uses_editions { (*name).to_owned() } else { quoted(name) };
        let names = names.iter().map(spell).collect::<Vec<_>>().join(", ");
        format!(
            "restore the field, or retire the column by adding to message {}:\nreserved {names};",
            message.name
        )
    }

    fn waiver(self, rule: Rule, column: &str) -> String {
        let (table, column) = (toml_key(self.config_key.unwrap_or_default()), quoted(column));
        format!(
            "add to bqschema.toml:\n[[tables.{table}.allow]]\nrule = \"{rule}\"\ncolumn = {column}\nreason = \"retired\""
        )
    }
}
