//! Puts a change into words.

use std::fmt::Display;

use super::change::Permission;
use super::{Change, ChangeKind};
use crate::schema::{Partitioning, limits};
use crate::source::shown;
use crate::text::counted;

/// The change's line in a diff, such as `id REQUIRED → NULLABLE`.
pub(crate) fn headline(change: &Change) -> String {
    let mut line = detail(&change.kind);
    if !change.column().is_empty() {
        line = format!("{} {line}", change.column());
    }
    match &change.permission {
        Some(Permission::Waiver { reason: Some(reason) }) => format!("{line} (allowed: {reason})"),
        Some(Permission::Waiver { reason: None }) => format!("{line} (allowed)"),
        _ => line,
    }
}

pub(super) fn message(change: &Change) -> String {
    let headline = headline(change);
    match consequence(&change.kind) {
        Some(consequence) if !change.is_waived() => format!("{headline}: {consequence}"),
        _ if matches!(change.kind, ChangeKind::ColumnAdded(_)) => format!("{headline} added"),
        _ => headline,
    }
}

fn detail(kind: &ChangeKind) -> String {
    use ChangeKind::*;
    let quote = |text: &String| format!("{text:?}");
    match kind {
        ColumnAdded(column) | RequiredColumnAdded(column) => column.definition(),
        ColumnRelaxed => "REQUIRED → NULLABLE".to_owned(),
        ModeChanged { before, after } => format!("{before} → {after}"),
        TypeChanged { before, after } => format!("{before} → {after}"),
        CollationChanged { before, after } => format!("collation {before:?} → {after:?}"),
        DescriptionChanged { after, .. } => description(after),
        DefaultChanged { before, after } => {
            let [before, after] = [before, after].map(|value| value.as_deref().unwrap_or("none"));
            format!("default {before} → {after}")
        }
        PolicyTagAdded(tags) => format!("policy tag {}", list(tags)),
        PolicyTagChanged { before, after } => {
            format!("policy tag {} → {}", list(before), list(after))
        }
        PolicyTagUndeclared(tags) => format!("policy tag {} → none", list(tags)),
        PolicyTagMissing { vanished } => {
            format!("lacks a policy tag that {vanished} has, which is no longer in the proto")
        }
        ColumnRemoved(column_type) => format!("{column_type} removed"),
        ColumnRenamed { to } => format!("renamed to {to}"),
        ColumnRetired { column_type, is_relaxed }
        | ColumnUndeclared { column_type, is_relaxed } => {
            let relaxation = if *is_relaxed { ", REQUIRED → NULLABLE" } else { "" };
            format!("{column_type} kept{relaxation}")
        }
        TooManyColumns(count) => format!("{count} columns with the kept ones"),
        PartitioningChanged { before, after } => format!("partitioning {before} → {after}"),
        RetentionShortened { before, after } => setting("partition expiry", Some(before), after),
        ExpiryChanged { before, after } => setting("partition expiry", before.as_ref(), after),
        ClusteringChanged { before, after } if before.is_empty() => {
            format!("clustering {}", list(after))
        }
        ClusteringChanged { before, after } => {
            setting("clustering", Some(list(before)), list(after))
        }
        PartitionFilterChanged { is_required: true } => "partition filter required".to_owned(),
        PartitionFilterChanged { is_required: false } => {
            "partition filter required → optional".to_owned()
        }
        LabelChanged { key, before, after } => {
            setting(&format!("label {key}"), before.as_ref().map(quote), quote(after))
        }
        FriendlyNameChanged { before, after } => {
            setting("friendly name", before.as_ref().map(quote), quote(after))
        }
        LayoutDiffers(skipped) => format!("{} is not applied", detail(skipped)),
        PartitionExpiryInherited(expiry) => {
            format!("inherits a partition expiry of {expiry} from its dataset")
        }
        TableExpiryInherited(_) => "inherits a table expiry from its dataset".to_owned(),
        TableDeclared { columns } => format!("new table, {}", counted(*columns, "column")),
        TableCreated(Partitioning::Unpartitioned) => "new table".to_owned(),
        TableCreated(partitioning) => format!("new table, partitioned {partitioning}"),
        DatasetCreated { dataset, location } => format!("new dataset {dataset} in {location}"),
        TableRemoved => "the table has left the config".to_owned(),
        FileStale(path) => format!("{} is out of date", shown(path)),
        FileMissing(path) => format!("{} is missing", shown(path)),
        UnusedAllow(rule) => format!("has an `allow` for {rule} that waives nothing"),
    }
}

/// What would go wrong, for a warning or a refusal.
fn consequence(kind: &ChangeKind) -> Option<String> {
    use ChangeKind::*;
    let text = match kind {
        RequiredColumnAdded(_) => "existing rows have no value for a new REQUIRED column",
        ModeChanged { .. } => "BigQuery can only relax REQUIRED to NULLABLE",
        TypeChanged { .. } | CollationChanged { .. } => "BigQuery cannot change a column's type",
        PolicyTagChanged { .. } => "this changes who can read the column",
        PolicyTagUndeclared(_) => {
            "a table made from this schema would not protect the column; existing tables keep the tag"
        }
        PolicyTagMissing { .. } => {
            "if this is a rename, protected data would land in an open column"
        }
        ColumnRemoved(_) => {
            "the table keeps the column, and queries would silently read NULL from new rows"
        }
        ColumnRenamed { .. } => "old rows would stay in one column and new rows go to another",
        ColumnUndeclared { .. } => "the table has this column and the proto does not",
        TooManyColumns(_) => &format!("BigQuery allows {}", limits::MAX_COLUMNS),
        PartitioningChanged { .. } => "BigQuery fixes partitioning when it creates a table",
        RetentionShortened { after, .. } => {
            &format!("BigQuery deletes every partition older than {after}")
        }
        LayoutDiffers(_) => "these flags act only when a table is created",
        PartitionExpiryInherited(_) => "BigQuery will delete older partitions",
        TableExpiryInherited(Some(expiry)) => {
            &format!("BigQuery will delete the whole table after {expiry}")
        }
        TableExpiryInherited(None) => "BigQuery will delete the whole table at its expirationTime",
        TableRemoved => "nothing is deleted, but changes to its message are no longer checked",
        FileStale(_) | FileMissing(_) => "it is the baseline for the next change",
        UnusedAllow(_) => "it would hide a later mistake",
        _ => return None,
    };
    Some(text.to_owned())
}

fn setting(name: &str, before: Option<impl Display>, after: impl Display) -> String {
    match before {
        Some(before) => format!("{name} {before} → {after}"),
        None => format!("{name} {after}"),
    }
}

fn list(items: &[String]) -> String {
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

fn description(text: &str) -> String {
    const SHOWN_CHARS: usize = 60;
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match words.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!("description \"{}…\"", &words[..end]),
        None if words.is_empty() => "description removed".to_owned(),
        None => format!("description \"{words}\""),
    }
}
