//! Puts a change into words.

use std::fmt::{self, Display};
use std::time::SystemTime;

use chrono::{DateTime, Utc};

use super::change::Permission;
use super::{Change, ChangeKind, KeyChange};
use crate::schema::{ColumnSource, Conversion, FieldKind, Partitioning, limits};
use crate::source::shown;
use crate::text::{counted, some_of};

/// The change's line in a diff, such as `id REQUIRED → NULLABLE`.
pub(crate) fn headline(change: &Change) -> String {
    let mut line = detail(&change.kind);
    if !change.column().is_empty() {
        line = format!("{} {line}", change.column());
    }
    match &change.permission {
        Some(Permission::Waiver { reason: Some(reason) }) => format!("{line} (accepted: {reason})"),
        Some(Permission::Waiver { reason: None }) => format!("{line} (accepted)"),
        _ => line,
    }
}

impl Change {
    /// What changes and, unless it is safe, what would follow.
    pub fn message(&self) -> String {
        let headline = headline(self);
        match consequence(&self.kind) {
            Some(consequence) if !self.is_waived() => format!("{headline}: {consequence}"),
            _ if matches!(self.kind, ChangeKind::ColumnAdded(_)) => format!("{headline} added"),
            _ => headline,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message())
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
        DescriptionChanged { before, after } => description(before, after),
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
        ColumnMerged { into } => format!("renamed to {into}, which is another field's column"),
        ColumnDisplaced { number, to } => {
            format!("(field {number}) renamed to {to}, while another takes its name")
        }
        ColumnReused { before, after } => {
            let before = before
                .as_ref()
                .map_or("is retired".to_owned(), |source| format!("was {}", field(source)));
            format!(
                "{before}, and would be {}",
                after.as_ref().map_or("an extra column".to_owned(), field)
            )
        }
        ConversionChanged { before, after } => {
            format!("holds {} → {}", contents(before), contents(after))
        }
        FieldKindChanged { before, after } => {
            format!("holds {} → {}", kind_of_value(before), kind_of_value(after))
        }
        EnumValuesRenamed(values) | EnumValuesRenumbered(values) => {
            some_of(values, |(old, new)| member((&old.name, old.number), (&new.name, new.number)))
        }
        KeysChanged { first, count } => {
            let list = some_of(first, |KeyChange { owner, before, after }| {
                format!("{owner}.{}", member((&before.0, before.1), (&after.0, after.1)))
            });
            match count - first.len() {
                0 => format!("holds {list}"),
                more => format!("holds {list}, and {more} more"),
            }
        }
        TaggedFieldExposed { field, .. } => {
            format!("has no policy tag, though its field {field} is tagged elsewhere, or was")
        }
        RedactedFieldExposed { field } => {
            format!("has no policy tag, though its field {field} is marked debug_redact")
        }
        IgnoredFieldExposed { field } => {
            format!("has no policy tag, though its field {field} is ignored elsewhere, or was")
        }
        MaskedFieldExposed { field } => {
            format!(
                "has no policy tag, though its field {field} has a data policy elsewhere, or had"
            )
        }
        LiveGuardMissing { guarded } => {
            format!("has no policy tag, though its field is protected in {guarded}")
        }
        FormerTagMissing(tags) => {
            format!("is created without its former policy tag {}", list(tags))
        }
        TaggedColumnReplaced { retired } => {
            format!("has no policy tag, and may replace the tagged column {retired}")
        }
        IgnoredFieldReplaced { field } => {
            format!("has no policy tag, and may replace the ignored field {field}")
        }
        TableMoved { before, after, .. } => format!("the table {before} → {after}"),
        LockMissing(path) => format!("{} has no lock file", shown(path)),
        ColumnRetired { column_type, is_relaxed }
        | ColumnUndeclared { column_type, is_relaxed } => {
            let relaxation = if *is_relaxed { ", REQUIRED → NULLABLE" } else { "" };
            format!("{column_type} kept{relaxation}")
        }
        ColumnForgotten(column_type) => format!("{column_type} dropped from the project's files"),
        ColumnNotDropped(column_type) => format!("{column_type} is in `dropped`"),
        ColumnEmptied(column_type) => {
            format!("{column_type} dropped, and kept in the files for its RECORD")
        }
        ColumnErased(column_type) => format!("{column_type} erased"),
        LeftTableNotDropped { table, is_readable: true } => {
            format!("is in `dropped`, and the former table {table} has it")
        }
        LeftTableNotDropped { table, is_readable: false } => {
            format!("is in `dropped`, and the former table {table} cannot be read")
        }
        DroppedNothing { entry, .. } => {
            format!("`dropped` has {entry}, which matches nothing in the lock")
        }
        DroppedFieldStoredWhole(field) => {
            format!("holds whole messages, and in them {field}, which is in `dropped`")
        }
        DroppedBesideNew { added } => format!("is dropped by the change that adds {added}"),
        ErasureUnfinished => "has left `dropped`, and its erasure was never recorded".to_owned(),
        FormerFieldNotDropped(field) => {
            format!("is dropped, and {field}, which had its number, is not")
        }
        RenamePending { to } => format!("has not been renamed to {to} in this table"),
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
        PartitionExpiryUndeclared(expiry) => {
            format!("has a partition expiry of {expiry} that the project does not declare")
        }
        TableExpiryUndeclared(time) => format!("expires on {}", date_of(*time)),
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
        TypeChanged { before, after } if before.widens_to(*after) => {
            "BigQuery widens a column only through SQL"
        }
        TypeChanged { .. } | CollationChanged { .. } => "BigQuery cannot make this change in place",
        ColumnNotDropped(_) => "the table still has the column, and its data",
        PolicyTagChanged { .. } => "this changes who can read the column",
        PolicyTagUndeclared(_) => "a new table would not protect the column",
        PolicyTagMissing { .. } => {
            "if this is a rename, protected data would land in an open column"
        }
        ColumnRemoved(_) => {
            "the table keeps the column, and queries would silently read NULL from new rows"
        }
        LeftTableNotDropped { .. } | ErasureUnfinished => "its data may still be there",
        FormerFieldNotDropped(_) => "if that was its old name, its older data would stay",
        DroppedNothing { .. } => "if it is misspelt, the data stays",
        DroppedFieldStoredWhole(_) => "`migrate` does not erase it there",
        DroppedBesideNew { .. } => "Terraform would replace the table, and so delete all its rows",
        ColumnRenamed { .. } | RenamePending { .. } => {
            "old rows would stay in one column and new rows go to another"
        }
        ColumnMerged { .. } | ColumnDisplaced { .. } | ColumnReused { .. } => {
            "one column would hold the data of two fields"
        }
        KeysChanged { .. } => "old and new rows would not agree on what their keys mean",
        ConversionChanged { .. } | FieldKindChanged { .. } | EnumValuesRenumbered(_) => {
            "old and new rows would look alike and mean different things"
        }
        EnumValuesRenamed(_) => "old rows keep the old name, so a query for either would miss rows",
        TaggedFieldExposed { .. }
        | IgnoredFieldExposed { .. }
        | MaskedFieldExposed { .. }
        | LiveGuardMissing { .. }
        | FormerTagMissing(_) => "protected data would land in an open column",
        RedactedFieldExposed { .. } => "sensitive data may land in an open column",
        TaggedColumnReplaced { .. } | IgnoredFieldReplaced { .. } => {
            "if it does, protected data would land in an open column"
        }
        TableMoved { is_new: true, .. } => {
            "it is judged as a new table, and the old one keeps its rows"
        }
        TableMoved { is_new: false, .. } => {
            "it reaches a table that the project has had, whose rules still hold"
        }
        LockMissing(_) => "where there is no git history, only the shape of its columns is checked",
        ColumnUndeclared { .. } => "the table has this column and the proto does not",
        TooManyColumns(_) => &format!("BigQuery allows {}", limits::MAX_COLUMNS),
        PartitioningChanged { .. } => "BigQuery fixes partitioning when it creates a table",
        RetentionShortened { after, .. } => {
            &format!("BigQuery deletes every partition older than {after}")
        }
        LayoutDiffers(_) => "these flags act only when a table is created",
        TableExpiryUndeclared(_) => "BigQuery will then delete the whole table",
        PartitionExpiryInherited(_) | PartitionExpiryUndeclared(_) => {
            "BigQuery will delete older partitions"
        }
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

fn date_of(time: SystemTime) -> String {
    let seconds = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let time =
        DateTime::from_timestamp(seconds.cast_signed(), 0).unwrap_or(DateTime::<Utc>::MAX_UTC);
    time.date_naive().to_string()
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

fn field(source: &ColumnSource) -> String {
    format!("field {} = {}", source.field, source.number)
}

/// An enum's value or a message's field, from the name and number that it had to those that it has.
fn member(before: (&str, i32), after: (&str, i32)) -> String {
    if before.0 != after.0 {
        format!("{} → {}", before.0, after.0)
    } else if before.1 != after.1 {
        format!("{} {} → {}", before.0, before.1, after.1)
    } else {
        format!("{} with another type", before.0)
    }
}

fn kind_of_value(kind: &FieldKind) -> &str {
    match kind {
        FieldKind::Bool => "a boolean",
        FieldKind::Integer => "an integer",
        FieldKind::Float => "a floating-point number",
        FieldKind::Text => "text",
        FieldKind::Bytes => "bytes",
        FieldKind::Enum(name) | FieldKind::Message(name) => name,
    }
}

/// What a column holds that is filled by this conversion.
fn contents(conversion: &Conversion) -> String {
    use Conversion::*;
    let text = match conversion {
        Value => "a plain value",
        JsonText => "JSON from a string",
        Base64 => "bytes in base64",
        Seconds => "an integer as seconds",
        Milliseconds => "an integer as milliseconds",
        Nanoseconds => "an integer as nanoseconds",
        Microseconds => "an integer as microseconds",
        Days => "an integer as days",
        EnumName(_) => "an enum's name",
        EnumNumber(_) => "an enum's number",
        Timestamp => "a Timestamp",
        DurationSeconds => "a Duration in seconds",
        DurationInterval | DurationText => "a Duration",
        Date => "a Date",
        TimeOfDay => "a TimeOfDay",
        Conversion::DateTime => "a DateTime",
        Range(bound) => &format!("a range, each bound {}", contents(bound)),
        LatLng => "a LatLng",
        Decimal => "a Decimal",
        Record | MapEntries => "a message's fields",
        StructJson => "a Struct as JSON",
        MessageJson | RecursionJson => "a message as JSON",
        MessageBytes => "an encoded message",
        ListJson(item) => &format!("a whole list, each item {}", contents(item)),
        MapJson(item) => &format!("a whole map, each item {}", contents(item)),
        Unknown => "whatever its writers send",
    };
    text.to_owned()
}

/// Quotes the new description, from near the first word that differs.
fn description(before: &str, after: &str) -> String {
    const SHOWN_CHARS: usize = 60;
    const WORDS_OF_CONTEXT: usize = 2;
    let words: Vec<_> = after.split_whitespace().collect();
    if words.is_empty() {
        return "description removed".to_owned();
    }
    let shared = before.split_whitespace().zip(&words).take_while(|(old, new)| old == *new).count();
    let through_difference = words[..words.len().min(shared + 1)].join(" ");
    let mut text = words.join(" ");
    if through_difference.chars().count() > SHOWN_CHARS && shared > WORDS_OF_CONTEXT {
        text = format!("…{}", words[shared - WORDS_OF_CONTEXT..].join(" "));
    }
    match text.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!("description \"{}…\"", &text[..end]),
        None => format!("description \"{text}\""),
    }
}
