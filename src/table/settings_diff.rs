//! Judges a change of table settings, against a live table or an earlier config.

use super::{Expiry, Partitioning, Settings};
use crate::evolve::{Change, Rule, Target, described};
use crate::schema::{description, fold_case};
use crate::source::Position;

/// The Go tool puts a link and this line before the message's comment.
const GO_TOOL_PREAMBLE_END: &str = "\nTable Description:\n";

/// The changes from `old` to what `new` declares, and the part of `new` that has to be written.
pub(crate) fn compare_settings(
    old: &Settings,
    new: &Settings,
    target: Target,
) -> (Vec<Change>, Settings) {
    let mut comparison =
        Comparison { old, new, target, changes: Vec::new(), patch: Settings::default() };
    comparison.layout();
    if new.is_layout_for_creation_only {
        comparison.patch = Settings::default();
        for change in &mut comparison.changes {
            *change = Change::new(
                Rule::LayoutDiffers,
                target,
                "",
                format!("{} is not applied", change.detail),
            )
            .because(
                "these flags act only when a table is created",
                "make the flags match the table, or manage the table with bqschema.toml",
            );
        }
    }
    comparison.metadata();
    (comparison.changes, comparison.patch)
}

struct Comparison<'a> {
    old: &'a Settings,
    new: &'a Settings,
    target: Target,
    changes: Vec<Change>,
    patch: Settings,
}

/// The safe change of one setting. `before` is `None` where it had no value.
pub(super) fn setting_changed(
    target: Target,
    name: &str,
    before: Option<String>,
    after: &str,
) -> Change {
    let detail = match &before {
        Some(before) => format!("{name} {before} → {after}"),
        None => format!("{name} {after}"),
    };
    Change::new(Rule::SettingChanged, target, "", detail)
        .writing_value(format!("{name} {after}"), before.is_some())
}

pub(super) const EXPIRY: &str = "partition expiry";

impl Comparison<'_> {
    fn set(&mut self, name: &str, before: Option<String>, after: &str, line: &Option<Position>) {
        self.changes.push(setting_changed(self.target, name, before, after).at(line));
    }

    fn layout(&mut self) {
        let (old, new) = (self.old, self.new);
        let line = &new.lines.partition;
        let old_partitioning = old.partitioning.as_ref().unwrap_or(&Partitioning::Unpartitioned);
        if let Some(partitioning) =
            new.partitioning.as_ref().filter(|new| !new.is_same_as(old_partitioning))
        {
            let detail = format!("partitioning {old_partitioning} → {partitioning}");
            self.changes.push(Change::new(Rule::PartitioningChanged, self.target, "", detail).at(line).because(
                "BigQuery fixes partitioning when it creates a table",
                "restore the setting, or add a table with the new layout and copy the rows with INSERT … SELECT",
            ));
        }

        let before = old.expiry.unwrap_or(Expiry::Never);
        if let Some(after) = new.expiry.filter(|after| *after != before) {
            (self.patch.partitioning, self.patch.expiry) = (old.partitioning.clone(), Some(after));
            if after > before {
                self.set(EXPIRY, Some(before.to_string()), &after.to_string(), line);
            } else {
                let change = Change::new(
                    Rule::RetentionShortened,
                    self.target,
                    "",
                    format!("{EXPIRY} {before} → {after}"),
                );
                self.changes.push(change.at(line).writing(true).because(
                    format!("BigQuery deletes every partition older than {after}"),
                    "if that data may go, apply with --allow-shorter-retention; otherwise restore the expiry",
                ));
            }
        }

        let list = |columns: &[String]| {
            if columns.is_empty() { "none".to_owned() } else { columns.join(", ") }
        };
        let before = old.clustering.as_deref().unwrap_or_default();
        if let Some(after) = new
            .clustering
            .as_ref()
            .filter(|after| fold_case(&list(after)) != fold_case(&list(before)))
        {
            self.patch.clustering = Some(after.clone());
            self.set(
                "clustering",
                (!before.is_empty()).then(|| list(before)),
                &list(after),
                &new.lines.cluster,
            );
        }
    }

    fn metadata(&mut self) {
        let (old, new) = (self.old, self.new);
        let before = old.require_partition_filter.unwrap_or(false);
        if let Some(after) = new.require_partition_filter.filter(|after| *after != before) {
            self.patch.require_partition_filter = Some(after);
            let word = |required| if required { "required" } else { "optional" };
            self.set(
                "partition filter",
                before.then(|| word(before).to_owned()),
                word(after),
                &new.lines.partition,
            );
        }

        for (key, value) in
            new.labels.iter().filter(|(key, value)| old.labels.get(*key) != Some(value))
        {
            self.patch.labels.insert(key.clone(), value.clone());
            let before = old.labels.get(key).map(|before| format!("{before:?}"));
            self.set(&format!("label {key}"), before, &format!("{value:?}"), &new.lines.labels);
        }

        let before = old.friendly_name.as_deref();
        if let Some(after) =
            new.friendly_name.as_ref().filter(|after| *after != before.unwrap_or_default())
        {
            self.patch.friendly_name = Some(after.clone());
            self.set(
                "friendly name",
                before.map(|name| format!("{name:?}")),
                &format!("{after:?}"),
                &new.lines.table,
            );
        }

        let before = old.description.as_deref().unwrap_or_default();
        let comment =
            before.split_once(GO_TOOL_PREAMBLE_END).map_or(before, |(_, comment)| comment);
        let is_unchanged =
            |after: &str| description::same(before, after) || description::same(comment, after);
        if let Some(after) = new.description.as_ref().filter(|after| !is_unchanged(after)) {
            self.patch.description = Some(after.clone());
            self.changes.push(described(self.target, "", before, after).at(&new.lines.table));
        }
    }
}
