//! The help of each change. What follows its first line can be pasted as it is.

use super::paste::{to_allow, to_override, to_reserve};
use super::remedy::Remedy;
use super::{Change, ChangeKind};
use crate::schema::{ColumnSource, Kind, Mode};
use crate::text::shell_word;

const REPLACE_COLUMN: &str = "add a column under a new name and retire this one";
const TAG_CONSENT: &str =
    "if this is intended, apply it with --allow-policy-tag-change; otherwise declare the tag";

/// `changes` are one edit in one or more columns, and the help is for them all.
pub(super) fn of(changes: &[&Change]) -> Option<String> {
    use ChangeKind::*;
    let change = changes.first()?;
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
            or_else(
                format!("restore the type, or {REPLACE_COLUMN}{}", or_migrate(remedy)),
                &condition,
                to_override(changes),
            )
        }
        CollationChanged { .. } => format!("restore the type, or {REPLACE_COLUMN}"),
        ModeChanged { before, after } if [before, after].contains(&&Mode::Repeated) => {
            format!("keep it {before}, or {REPLACE_COLUMN}{}", or_migrate(remedy))
        }
        ModeChanged { .. } if remedy.config().is_some() => or_else(
            format!("make the field optional{}", or_migrate(remedy)),
            "To keep the column NULLABLE",
            to_override(changes),
        ),
        ModeChanged { .. } | RequiredColumnAdded(_) => match to_override(changes) {
            Some(entry) => format!("make the field optional, or {entry}"),
            None => "make it NULLABLE".to_owned(),
        },
        ColumnRemoved(_) => for_removal(changes),
        ColumnRenamed { .. } => for_rename(changes),
        ColumnMerged { .. } | ColumnDisplaced { .. } => or_else(
format!("give each field its old name and number back; a new field needs a new name and number{}", or_migrate(remedy)),
            "If only numbers have moved, and each column still means the same",
            to_allow(changes, "only the numbers moved"),
        ),
        ColumnReused { before, .. } => for_reuse(changes, before.as_ref()),
        ConversionChanged { .. } | FieldKindChanged { .. } | KeysChanged { .. } | EnumValuesRenamed(_) | EnumValuesRenumbered(_) => or_else(
            format!("undo the edit, or {REPLACE_COLUMN}{}", or_migrate(remedy)),
            "If every query can read both forms",
            to_allow(changes, "queries read both forms"),
        ),
        TaggedFieldExposed { .. } | TaggedColumnReplaced { .. } => match to_override(changes) {
            Some(entry) if remedy.config().is_some() => format!(
                "`ignore = true` gives the field no column{}, and `policy_tag = \"\"` says that it is open on purpose. To tag it, {entry}", name_caveat(remedy)
            ),
            entry => {
                or_else("tag the column, or leave the field out".to_owned(), "To tag it", entry)
            }
        },
        IgnoredFieldExposed { .. } | MaskedFieldExposed { .. } => or_else(
            "give the column a policy tag, or `policy_tag = \"\"` if it is open on purpose".to_owned(),
            &format!("To leave the field out{}", name_caveat(remedy)),
            to_override(changes),
        ),
        RedactedFieldExposed { .. } => or_else(
            format!("give the column a policy tag, or ignore its field{}", name_caveat(remedy)),
            "If it is open on purpose",
            to_override(changes),
        ),
        PolicyTagUndeclared(_) => or_else(
            "`policy_tag = \"\"` opens the column on purpose".to_owned(),
            "To keep the tag",
            to_override(changes),
        ),
        PolicyTagMissing { .. } | LiveGuardMissing { .. } | FormerTagMissing(_) => format!("{TAG_CONSENT} on the new column"),
        FileStale(_) | FileMissing(_) | LockMissing(_) => format!("run {}, and commit what it writes", command(remedy, &["generate"])),
        PartitioningChanged { .. } => {
            "restore the setting, or give the entry a new `table`, apply it, and copy the rows with the SQL that `bqschemaupdater migrate TABLE --from OLD_TABLE` prints".to_owned()
        }
        ColumnNotDropped(_) => format!("see {} for the SQL that drops it, and keep the entry until every table has lost it", migrate(remedy)?),
        kind => fixed_help(kind)?.to_owned(),
    };
    Some(text)
}

/// The help that is the same in every project.
fn fixed_help(kind: &ChangeKind) -> Option<&'static str> {
    use ChangeKind::*;
    Some(match kind {
        PolicyTagChanged { .. } => TAG_CONSENT,
        ColumnUndeclared { .. } => {
            "nothing is lost; reserve the name in the message, so that no later field takes it"
        }
        TooManyColumns(_) => {
            "store a large new field as one column, with the override `type = \"JSON\"`, or start a new table"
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
        PartitionExpiryUndeclared(_) => {
            "if that is intended, set it as the partition `expiration` in bqschema.toml; \"never\" takes it away"
        }
        TableExpiryInherited(_) | TableExpiryUndeclared(_) => {
            "to keep it, run `bq update --expiration 0` on the table"
        }
        TableRemoved => {
            "restore its entry if the table is still written to; otherwise its files can go too"
        }
        TableMoved { .. } => {
            "if that is intended, copy over the rows that you need; otherwise restore the table's name"
        }
        UnusedAllow(_) => {
            "remove the entry, once the change is on the branch that CI compares with"
        }
        _ => return None,
    })
}

/// The command that sees the project as this run does.
fn command(remedy: &Remedy, words: &[&str]) -> String {
    let arguments =
        remedy.situation.iter().flat_map(|situation| &situation.arguments).map(String::as_str);
    let words: Vec<_> = words.iter().copied().chain(arguments).map(shell_word).collect();
    format!("`bqschemaupdater {}`", words.join(" "))
}

/// `None` where there is no config, which `migrate` needs.
fn migrate(remedy: &Remedy) -> Option<String> {
    let config = remedy.config()?;
    Some(match &config.env {
        Some(env) => command(remedy, &["migrate", &config.key, "--env", env]),
        None => command(remedy, &["migrate", &config.key]),
    })
}

fn or_migrate(remedy: &Remedy) -> String {
    migrate(remedy)
        .map(|command| format!(". To change the table by SQL instead, see {command}"))
        .unwrap_or_default()
}

/// `first`, and then `alternative` under its condition, if there is one.
fn or_else(first: String, condition: &str, alternative: Option<String>) -> String {
    match alternative {
        Some(alternative) => format!("{first}. {condition}, {alternative}"),
        None => first,
    }
}

fn for_removal(changes: &[&Change]) -> String {
    if let Some(reservation) = to_reserve(changes) {
        return format!("restore the field, or retire the column by adding {reservation}");
    }
    match to_allow(changes, "retired") {
        Some(entry) => format!("restore it, or {entry}"),
        None => "put the column back; it can stay unused".to_owned(),
    }
}

fn for_rename(changes: &[&Change]) -> String {
    let remedy = &changes[0].remedy;
    let is_tagged = changes.iter().any(|change| change.remedy.lost_tag.is_some());
    let with_tag = if is_tagged { " with the same policy tag" } else { "" };
    let start_anew = format!("to start a new column{with_tag}");
    let reservable = remedy.reserve.as_ref().and_then(|(_, names)| names.last());
    match (to_override(changes), reservable) {
        (Some(entry), Some(name)) => format!(
            "{start_anew}, reserve the name {name}{}. To keep the column{}, {entry}",
            or_migrate(remedy),
            name_caveat(remedy)
        ),
        (Some(entry), None) => format!(
            "{start_anew}, waive this rule with an `allow` entry{}. To keep the column{}, {entry}",
            or_migrate(remedy),
            name_caveat(remedy)
        ),
        (None, _) => {
            let reservation = to_reserve(changes).map(|reservation| format!("add {reservation}"));
            let alternative = reservation.or_else(|| to_allow(changes, "a new column"));
            or_else(
                format!("restore the field{}", or_migrate(remedy)),
                &format!("Or, {start_anew}"),
                alternative,
            )
        }
    }
}

fn for_reuse(changes: &[&Change], before: Option<&ColumnSource>) -> String {
    let first = match before {
        Some(before) => format!("choose another name; only the field with the number {} may come back", before.number),
        None => "choose another name; if this is the field that the column had, waive this rule with an `allow` entry".to_owned(),
    };
    or_else(
        first,
        &format!("To rename only the column{}", name_caveat(&changes[0].remedy)),
        to_override(changes),
    )
}

fn name_caveat(remedy: &Remedy) -> String {
    match remedy.situation.as_ref().and_then(|situation| situation.writer_by_name) {
        Some(writer) => format!(
            " (your writers must then convert each row, since {writer} matches fields by name)"
        ),
        None => String::new(),
    }
}
