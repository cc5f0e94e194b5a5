//! The help of each change: config entries where there is a config, else field options.

use std::sync::Arc;

use super::{Change, ChangeKind};
use crate::schema::{Kind, MessageOrigin, Mode};
use crate::source::Position;
use crate::text::{quoted, toml_key};

const REPLACE_COLUMN: &str = "add a column under a new name and retire this one";
const TAG_CONSENT: &str =
    "if this is intended, apply it with --allow-policy-tag-change; otherwise declare the tag";

/// What the user's project offers as a way out of one change.
#[derive(Clone, Debug)]
pub(super) enum Remedy {
    /// Nothing beyond what the kind of change suggests.
    General,
    /// The column's field can be overridden.
    Override(OverridePlace),
    /// The column can be retired by reserving these names.
    Reserve { message: Arc<MessageOrigin>, names: Vec<String> },
    /// Only an `allow` entry of this table can retire the column.
    Allow { table: String },
}

/// Where an override of one field goes.
#[derive(Clone, Debug)]
pub(super) enum OverridePlace {
    ExistingEntry(Position),
    NewEntry { table: String, field_path: String },
    FieldOption,
}

impl Remedy {
    /// How to set `key` on the column's field, if that can be done.
    fn to_override(&self, key: &str, value: &str) -> Option<String> {
        let Self::Override(place) = self else { return None };
        let value = quoted(value);
        Some(match place {
            OverridePlace::ExistingEntry(entry) => {
                format!("put in its entry at {entry}:\n{key} = {value}")
            }
            OverridePlace::NewEntry { table, field_path } => {
                let (table, path) = (toml_key(table), quoted(field_path));
                format!("add to bqschema.toml:\n[tables.{table}.columns.{path}]\n{key} = {value}")
            }
            OverridePlace::FieldOption => {
                let option = match key {
                    "name" => "(gen_bq_schema.bigquery).name",
                    "type" => "(bqschema.options).bq_type",
                    _ => return None,
                };
                format!("give the field this option:\n[{option} = {value}]")
            }
        })
    }
}

pub(super) fn help(change: &Change) -> Option<String> {
    use ChangeKind::*;
    if change.is_waived() {
        return None;
    }
    if change.permission.is_some() {
        return Some("this is allowed by a flag on the command line".to_owned());
    }
    let remedy = &change.remedy;
    let text = match &change.kind {
        TypeChanged { before, .. } => {
            let restore = format!("restore the type, or {REPLACE_COLUMN}");
            match (remedy.to_override("type", &before.to_string()), before.kind) {
                (None, _) | (_, Kind::Unknown) => restore,
                (Some(entry), Kind::Record) => {
                    format!("{restore}. If the field is still that message, {entry}")
                }
                (Some(entry), _) => {
                    format!("{restore}. If your writers can send {before}, {entry}")
                }
            }
        }
        CollationChanged { .. } => format!("restore the type, or {REPLACE_COLUMN}"),
        ModeChanged { before, after } if [before, after].contains(&&Mode::Repeated) => {
            format!("keep it {before}, or {REPLACE_COLUMN}")
        }
        ModeChanged { .. } | RequiredColumnAdded(_) => match remedy.to_override("mode", "NULLABLE")
        {
            Some(entry) => format!("make the field optional, or {entry}"),
            None => "make it NULLABLE".to_owned(),
        },
        ColumnRenamed { .. } => {
            let name = crate::text::short_name(change.column());
            let start_anew = format!("to start a new column, reserve the name {name}");
            match remedy.to_override("name", name) {
                Some(entry) => format!("{start_anew}. To keep the column, {entry}"),
                None => format!("restore the field or, {start_anew}"),
            }
        }
        ColumnRemoved(_) => for_removal(change),
        PolicyTagMissing { vanished } => {
            format!("{TAG_CONSENT} on the new column, or reserve the name {vanished}")
        }
        kind => fixed_help(kind)?.to_owned(),
    };
    Some(text)
}

/// The help that is the same in every project.
fn fixed_help(kind: &ChangeKind) -> Option<&'static str> {
    use ChangeKind::*;
    Some(match kind {
        PolicyTagChanged { .. } => TAG_CONSENT,
        PolicyTagUndeclared(_) => "declare the tag again, unless something else manages it",
        ColumnUndeclared { .. } => {
            "nothing is lost; reserve the name in the message, so that no later field takes it"
        }
        TooManyColumns(_) => {
            "store a large new field as one column, with the override `type = \"JSON\"`, or start a new table"
        }
        PartitioningChanged { .. } => {
            "restore the setting, or add a table with the new layout and copy the rows with INSERT … SELECT"
        }
        RetentionShortened { .. } => {
            "if that data may go, apply with --allow-shorter-retention; otherwise restore the expiry"
        }
        LayoutDiffers(_) => {
            "make the flags match the table, or manage the table with bqschema.toml"
        }
        PartitionExpiryInherited(_) => {
            "to choose another, set the partition `expiration` in bqschema.toml; \"never\" keeps them all"
        }
        TableExpiryInherited(_) => "to keep it, run `bq update --expiration 0` on the table",
        TableRemoved => {
            "restore its entry if the table is still written to; otherwise its schema file can go too"
        }
        FileStale(_) | FileMissing(_) => "run `bqschemaupdater generate`, and commit the file",
        UnusedAllow(_) => "remove the entry",
        _ => return None,
    })
}

fn for_removal(change: &Change) -> String {
    match &change.remedy {
        Remedy::Reserve { message, names } => {
            let spell =
                |name: &String| if message.uses_editions { name.clone() } else { quoted(name) };
            let names = names.iter().map(spell).collect::<Vec<_>>().join(", ");
            format!(
                "restore the field, or retire the column by adding to message {}:\nreserved {names};",
                message.name
            )
        }
        Remedy::Allow { table } => {
            let (table, rule, column) = (toml_key(table), change.rule(), quoted(change.column()));
            format!(
                "restore it, or add to bqschema.toml:\n[[tables.{table}.allow]]\nrule = \"{rule}\"\ncolumn = {column}\nreason = \"retired\""
            )
        }
        Remedy::General | Remedy::Override(_) => {
            "put the column back; it can stay unused".to_owned()
        }
    }
}
