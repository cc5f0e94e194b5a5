//! The help of each change. What follows its first line can be pasted as it is.

use super::remedy::{ConfigTable, OverridePlace, Remedy};
use super::{Change, ChangeKind};
use crate::schema::{ColumnSource, Kind, Mode};
use crate::text::{quoted, shell_word, short_name, toml_key};

const REPLACE_COLUMN: &str = "add a column under a new name and retire this one";
const TAG_CONSENT: &str =
    "if this is intended, apply it with --allow-policy-tag-change; otherwise declare the tag";

pub(super) fn of(change: &Change) -> Option<String> {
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
            let condition = match before.kind {
                Kind::Record => "If the field is still that message".to_owned(),
                _ => format!("If your writers can send {before}"),
            };
            let entry = to_override(remedy, &[("type", &before.to_string())]);
            or_else(format!("restore the type, or {REPLACE_COLUMN}"), &condition, entry)
        }
        CollationChanged { .. } => format!("restore the type, or {REPLACE_COLUMN}"),
        ModeChanged { before, after } if [before, after].contains(&&Mode::Repeated) => {
            format!("keep it {before}, or {REPLACE_COLUMN}")
        }
        ModeChanged { .. } | RequiredColumnAdded(_) => {
            match to_override(remedy, &[("mode", "NULLABLE")]) {
                Some(entry) => format!("make the field optional, or {entry}"),
                None => "make it NULLABLE".to_owned(),
            }
        }
        ColumnRemoved(_) => for_removal(change),
        ColumnRenamed { .. } => for_rename(change),
        ColumnMerged { .. } | ColumnDisplaced { .. } => or_else(
            "give each field its old name and number back; a new field needs a new name and number"
                .to_owned(),
            "If only numbers have moved, and each column still means the same",
            to_allow(change, "only the numbers moved"),
        ),
        ColumnReused { before, after } => for_reuse(change, before.as_ref(), after.as_ref()),
        ConversionChanged { .. } | EnumValuesRenamed(_) | EnumValuesRenumbered(_) => or_else(
            format!("undo the edit, or {REPLACE_COLUMN}"),
            "If every query can read both forms",
            to_allow(change, "queries read both forms"),
        ),
        TaggedFieldExposed { tag, .. } => match to_override(remedy, &[("policy_tag", tag)]) {
            Some(entry) if config(remedy).is_some() => format!(
                "`ignore = true` gives the field no column, and `policy_tag = \"\"` says that it is open on purpose. To tag it, {entry}"
            ),
            entry => {
                or_else("tag the column, or leave the field out".to_owned(), "To tag it", entry)
            }
        },
        RedactedFieldExposed { .. } | IgnoredFieldExposed { .. } => or_else(
            "give the column a policy tag, or ignore its field".to_owned(),
            "If it is open on purpose",
            to_override(remedy, &[("policy_tag", "")]),
        ),
        PolicyTagMissing { .. } => format!("{TAG_CONSENT} on the new column"),
        FileStale(_) | FileMissing(_) | LockMissing(_) => {
            let arguments =
                remedy.situation.iter().flat_map(|situation| &situation.generate_arguments);
            let arguments: String =
                arguments.map(|argument| format!(" {}", shell_word(argument))).collect();
            format!("run `bqschemaupdater generate{arguments}`, and commit what it writes")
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
            "restore its entry if the table is still written to; otherwise its files can go too"
        }
        TableMoved { .. } => {
            "if that is intended, copy over the rows that you need; otherwise restore the table's name"
        }
        UnusedAllow(_) => "remove the entry",
        _ => return None,
    })
}

/// `first`, and then `alternative` under its condition, if there is one.
fn or_else(first: String, condition: &str, alternative: Option<String>) -> String {
    match alternative {
        Some(alternative) => format!("{first}. {condition}, {alternative}"),
        None => first,
    }
}

fn for_removal(change: &Change) -> String {
    if let Some(reservation) = to_reserve(&change.remedy) {
        return format!("restore the field, or retire the column by adding {reservation}");
    }
    match to_allow(change, "retired") {
        Some(entry) => format!("restore it, or {entry}"),
        None => "put the column back; it can stay unused".to_owned(),
    }
}

fn for_rename(change: &Change) -> String {
    let (remedy, name) = (&change.remedy, short_name(change.column()));
    let mut settings = vec![("name", name)];
    let mut with_tag = "";
    if let Some(tag) = &remedy.lost_tag {
        settings.push(("policy_tag", tag));
        with_tag = " with the same policy tag";
    }
    let start_anew = format!("to start a new column{with_tag}");
    let reservable = remedy.reserve.as_ref().and_then(|(_, names)| names.last());
    match (to_override(remedy, &settings), reservable) {
        (Some(entry), Some(name)) => format!(
            "{start_anew}, reserve the name {name}. To keep the column{}, {entry}",
            name_caveat(remedy)
        ),
        (Some(entry), None) => format!(
            "{start_anew}, waive this rule with an `allow` entry. To keep the column{}, {entry}",
            name_caveat(remedy)
        ),
        (None, _) => {
            let reservation = to_reserve(remedy).map(|reservation| format!("add {reservation}"));
            let alternative = reservation.or_else(|| to_allow(change, "a new column"));
            or_else("restore the field".to_owned(), &format!("Or, {start_anew}"), alternative)
        }
    }
}

fn for_reuse(
    change: &Change,
    before: Option<&ColumnSource>,
    after: Option<&ColumnSource>,
) -> String {
    let first = match before {
        Some(before) => format!("choose another name; only the field with the number {} may come back", before.number),
        None => "choose another name; if this is the field that the column had, waive this rule with an `allow` entry".to_owned(),
    };
    let new_name = after.map(|after| format!("{}_{}", short_name(change.column()), after.number));
    let entry = new_name.and_then(|name| to_override(&change.remedy, &[("name", &name)]));
    or_else(first, &format!("To rename only the column{}", name_caveat(&change.remedy)), entry)
}

fn name_caveat(remedy: &Remedy) -> String {
    match remedy.situation.as_ref().and_then(|situation| situation.writer_by_name) {
        Some(writer) => format!(
            " (your writers must then convert each row, since {writer} matches fields by name)"
        ),
        None => String::new(),
    }
}

fn config(remedy: &Remedy) -> Option<&ConfigTable> {
    remedy.situation.as_ref()?.config.as_ref()
}

/// How to give the column's field these settings: in the config if there is one, else as options.
fn to_override(remedy: &Remedy, settings: &[(&str, &str)]) -> Option<String> {
    let lines = || {
        settings
            .iter()
            .map(|(key, value)| format!("\n{key} = {}", quoted(value)))
            .collect::<String>()
    };
    match (remedy.field.as_ref()?, config(remedy)) {
        (OverridePlace::Entry(entry), _) => {
            Some(format!("set in its entry at {entry}:{}", lines()))
        }
        (OverridePlace::Path(path), Some(config)) => {
            let (table, path) = (toml_key(&config.key), quoted(path));
            Some(format!(
                "add to {}:\n[tables.{table}.columns.{path}]{}",
                config.file_name,
                lines()
            ))
        }
        (OverridePlace::Path(_), None) => {
            let mut options = Vec::new();
            for (key, value) in settings {
                let option = match *key {
                    "name" => "(gen_bq_schema.bigquery).name",
                    "policy_tag" if !value.is_empty() => "(gen_bq_schema.bigquery).policy_tags",
                    "type" => "(bqschema.options).bq_type",
                    _ => return None,
                };
                options.push(format!("{option} = {}", quoted(value)));
            }
            Some(format!("give the field this option:\n[{}]", options.join(", ")))
        }
    }
}

fn to_reserve(remedy: &Remedy) -> Option<String> {
    let (message, names) = remedy.reserve.as_ref().filter(|(_, names)| !names.is_empty())?;
    let spell = |name: &String| if message.uses_editions { name.clone() } else { quoted(name) };
    let names = names.iter().map(spell).collect::<Vec<_>>().join(", ");
    Some(format!("to message {}:\nreserved {names};", message.name))
}

fn to_allow(change: &Change, reason: &str) -> Option<String> {
    let config = config(&change.remedy)?;
    let keys = [("rule", change.rule().id()), ("column", change.column()), ("reason", reason)];
    let keys = keys.map(|(key, value)| format!("{key} = {}", quoted(value)));
    Some(match &config.inline_allow {
        Some(list) => format!("add to the `allow` list at {list}:\n{{ {} }},", keys.join(", ")),
        None => format!(
            "add to {}:\n[[tables.{}.allow]]\n{}",
            config.file_name,
            toml_key(&config.key),
            keys.join("\n")
        ),
    })
}
