//! The help of each change: advice in words, and then lines to paste. TOML comes last.

use super::paste::{to_allow, to_override, to_reserve};
use super::{Change, ChangeKind, accepting};
use crate::schema::{Kind, Mode};
use crate::text::quoted;

const REPLACE_COLUMN: &str = "add a column under a new name and retire this one";
const TAG_CONSENT: &str =
    "if this is intended, apply it with --allow-policy-tag-change; otherwise declare the tag";

impl Change {
    /// The remedy, for a warning or a refusal.
    pub fn help(&self) -> Option<&str> {
        self.help.get_or_init(|| of(&[self])).as_deref()
    }
}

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
    let advise = |advice: &str| Help::new(changes, advice);
    let help = match &change.kind {
        TypeChanged { before, .. } if change.remedy.can_keep_type => {
            let condition = match before.kind {
                Kind::Record => "If the field is still that message".to_owned(),
                _ => format!("If your writers can send {before}"),
            };
            advise(&format!("restore the type, or {}", new_column_in_words(change)))
                .or_override(&condition)
                .or_change_table()
        }
        TypeChanged { .. } => advise("restore the type").or_new_column().or_change_table(),
        CollationChanged { .. } => advise("restore the type").or_new_column(),
        ModeChanged { before, after } if [before, after].contains(&&Mode::Repeated) => {
            advise(&format!("keep it {before}")).or_new_column().or_change_table()
        }
        ModeChanged { .. } | RequiredColumnAdded(_) if to_override(changes).is_none() => {
            advise("make it NULLABLE").or_accept_undeployed()
        }
        ModeChanged { .. } => advise("make the field optional")
            .or_override("To keep the column NULLABLE")
            .or_change_table(),
        RequiredColumnAdded(_) => advise("make the field optional")
            .or_override("To make only the column NULLABLE")
            .or_accept_undeployed(),
        ColumnRemoved(_) if change.remedy.reserve.is_none() && !change.can_be_accepted() => {
            advise("put the column back; it can stay unused")
        }
        ColumnRemoved(_) => advise("restore the field")
            .or_reserve("To retire the column in the proto")
            .or_accept("To retire the column with no edit of the proto", "retired"),
        ColumnRenamed { .. } => for_rename(changes),
        ColumnMerged { .. } | ColumnDisplaced { .. } => advise(
            "give each field its old name and number back; a new field needs a new name and number",
        )
        .or_pin_by_hand()
        .or_migrate()
        .or_accept(
            "If only numbers have moved, and each column still means the same",
            "only the numbers moved",
        ),
        ColumnReused { before, .. } => match before {
            Some(before) => advise(&format!(
                "choose another name; only the field with the number {} may come back",
                before.number
            )),
            None => advise("choose another name"),
        }
        .or_override_by_name("To rename only the column")
        .or_accept("If this field means what the column's old rows do", "the same data"),
        ConversionChanged { .. }
        | FieldKindChanged { .. }
        | KeysChanged { .. }
        | EnumValuesRenamed(_)
        | EnumValuesRenumbered(_) => advise("undo the edit")
            .or_new_column()
            .or_migrate()
            .or_accept("If every query can read both forms", "queries read both forms"),
        PartitioningChanged { .. } => advise(
            "restore the setting, or give the entry a new `table`, apply it, and copy the rows with the SQL that `bqschemaupdater migrate TABLE --from OLD_TABLE` prints",
        )
        .or_accept_undeployed(),
        ColumnNotDropped(_) => advise(&format!(
            "see `{}` for the SQL that erases it, and keep the entry until every table has had that",
            change.remedy.migrate_all_command()?
        )),
        FormerFieldNotDropped(field) => advise(&format!("add \"{field}\" to the top-level `dropped`"))
            .or_accept("If it was another field", "another field"),
        RenamePending { .. } => {
            advise(&format!("run the SQL that `{}` prints", change.remedy.migrate_command()?))
        }
        DroppedNothing { meant: Some(meant), .. } => advise(&format!("did you mean `{meant}`?")),
        FileStale(_) | FileMissing(_) | LockMissing(_) => advise(&format!(
            "run `{}`, and commit what it writes",
            change.remedy.command("generate")
        )),
        kind => match fixed_help(kind) {
            Some(advice) => advise(advice),
            None => for_protection(changes)?,
        },
    };
    Some(help.finish())
}

fn for_rename<'a>(changes: &'a [&'a Change]) -> Help<'a> {
    let is_tagged = changes.iter().any(|change| change.remedy.lost_tag.is_some());
    let start_anew =
        format!("start a new column{}", if is_tagged { " with the same policy tag" } else { "" });
    let reservable = changes[0].remedy.reserve.as_ref().and_then(|(_, names)| names.last());
    let help = match reservable {
        Some(name) if to_override(changes).is_some() => {
            Help::new(changes, &format!("to {start_anew}, reserve the name {name}"))
        }
        _ => Help::new(changes, "restore the field").or_reserve(&format!("To {start_anew}")),
    };
    help.or_override_by_name("To keep the column")
        .or_migrate()
        .or_accept("For a new column with no edit of the proto", "a new column")
}

fn for_protection<'a>(changes: &'a [&'a Change]) -> Option<Help<'a>> {
    use ChangeKind::*;
    let (change, advise) = (changes[0], |advice: &str| Help::new(changes, advice));
    let caveat = name_caveat(change);
    Some(match &change.kind {
        TaggedFieldExposed { .. } | TaggedColumnReplaced { .. } => match change.remedy.config() {
            Some(_) => advise(&format!(
                "`ignore = true` gives the field no column{caveat}, and `policy_tag = \"\"` says that it is open on purpose"
            )),
            None => advise("tag the column, or leave the field out"),
        }
        .or_override("To tag it")
        .or_accept_if_declared_open(),
        IgnoredFieldExposed { .. } | IgnoredFieldReplaced { .. } | MaskedFieldExposed { .. } => {
            advise("give the column a policy tag, or `policy_tag = \"\"` if it is open on purpose")
                .or_override_by_name("To leave the field out")
                .or_accept_if_declared_open()
        }
        RedactedFieldExposed { .. } => {
            advise(&format!("give the column a policy tag, or ignore its field{caveat}"))
                .or_override("If it is open on purpose")
        }
        PolicyTagUndeclared(_) => advise("`policy_tag = \"\"` opens the column on purpose")
            .or_override("To keep the tag")
            .or_accept("If another tool manages the tag", "another tool manages the tag"),
        PolicyTagMissing { .. } | LiveGuardMissing { .. } | FormerTagMissing(_) => {
            advise(&format!("{TAG_CONSENT} on the new column"))
        }
        _ => return None,
    })
}

/// The help that is the same in every project.
fn fixed_help(kind: &ChangeKind) -> Option<&'static str> {
    use ChangeKind::*;
    Some(match kind {
        PolicyTagChanged { .. } => TAG_CONSENT,
        ColumnUndeclared { .. } => {
            "nothing is lost; reserve the name in the message, so that no later field takes it"
        }
        LeftTableNotDropped { .. } => {
            "delete that table once its rows are copied. `migrate` prints the SQL that erases the data meanwhile"
        }
        DroppedNothing { .. } => {
            "check the spelling. A table's entry names a column by its path, and the top level a field as package.Message.field"
        }
        DroppedFieldStoredWhole(_) => "rewrite that column yourself, or drop it too",
        ErasureUnfinished => "put it back in `dropped`, and run what `migrate` prints",
        DroppedBesideNew { .. } => {
            "if Terraform manages the table, deploy the new column first and the drop afterwards"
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
            "restore its entry if the table is still written to. Otherwise any files that it has can go; run `generate` after you delete them"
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

/// A help that is being put together. Each `or_…` adds a way through, if the project has it.
struct Help<'a> {
    changes: &'a [&'a Change],
    sentences: Vec<String>,
    /// Each of these is a sentence that ends in lines to paste.
    reservation: Option<String>,
    entry: Option<String>,
}

impl<'a> Help<'a> {
    fn new(changes: &'a [&'a Change], advice: &str) -> Self {
        Self { changes, sentences: vec![advice.to_owned()], reservation: None, entry: None }
    }

    fn or_override(self, condition: &str) -> Self {
        let entry = to_override(self.changes).map(|paste| format!("{condition}, {paste}"));
        Self { entry, ..self }
    }

    /// For an override that renames the column or leaves it out, which some writers cannot follow.
    fn or_override_by_name(self, condition: &str) -> Self {
        let caveat = name_caveat(self.changes[0]);
        self.or_override(&format!("{condition}{caveat}"))
    }

    fn or_new_column(mut self) -> Self {
        self = self.or_override_by_name("To retire the column and give the field a new one");
        if self.entry.is_none() {
            self.sentences[0] += &format!(", or {REPLACE_COLUMN}");
        }
        self
    }

    fn or_reserve(self, condition: &str) -> Self {
        let reservation = to_reserve(self.changes).map(|paste| format!("{condition}, add {paste}"));
        Self { reservation, ..self }
    }

    /// Which field is which is in doubt here, so no override is offered ready to paste.
    fn or_pin_by_hand(mut self) -> Self {
        if self.changes[0].remedy.config().is_some() {
            self.sentences.push("A `name` override on each field does the same".to_owned());
        }
        self
    }

    fn or_migrate(mut self) -> Self {
        if let Some(command) = self.changes[0].remedy.migrate_command() {
            self.sentences.push(format!("To change the table by SQL instead, see `{command}`"));
        }
        self
    }

    /// For a change of shape, which `apply` refuses whether or not it is accepted.
    fn or_change_table(self) -> Self {
        self.or_migrate().or_accept_undeployed()
    }

    fn or_accept_undeployed(self) -> Self {
        self.or_accept("If the old form never reached a table", "never deployed")
    }

    /// `policy_tag = ""` covers only what a whole message held when it was written.
    fn or_accept_if_declared_open(self) -> Self {
        if !self.changes.iter().any(|change| change.remedy.is_declared_open) {
            return self;
        }
        self.or_accept("It says so already, but not of this field. To open that too", "open")
    }

    /// This comes last, since a project with no lock pastes an `allow` entry unless it has an override
    /// to paste. `reason` is that entry's.
    fn or_accept(mut self, condition: &str, reason: &str) -> Self {
        let first = self.changes[0];
        if first.can_enter_lock() {
            let flags = accepting::short_flags(self.changes);
            self.sentences.push(format!("{condition}, pass `{flags}` to `generate`"));
        } else if first.can_be_accepted() && self.entry.is_some() {
            self.sentences.push(format!("{condition}, waive this rule with an `allow` entry"));
        } else if first.can_be_accepted() {
            self.entry =
                to_allow(self.changes, reason).map(|paste| format!("{condition}, {paste}"));
        }
        self
    }

    fn finish(self) -> String {
        let mut text = self.sentences.join(". ");
        let mut separator = ". ";
        for paste in self.reservation.iter().chain(&self.entry) {
            text += separator;
            text += paste;
            separator = "\n";
        }
        text
    }
}

fn new_column_in_words(change: &Change) -> String {
    match &change.remedy.new_column {
        Some(column) if change.remedy.config().is_some() => format!(
            "give the field a new column with the override `name = {}`{}",
            quoted(&column.name),
            name_caveat(change)
        ),
        _ => REPLACE_COLUMN.to_owned(),
    }
}

fn name_caveat(change: &Change) -> String {
    match change.remedy.situation.as_ref().and_then(|situation| situation.writer_by_name) {
        Some(writer) => format!(
            " (your writers must then convert each row, since {writer} matches fields by name)"
        ),
        None => String::new(),
    }
}
