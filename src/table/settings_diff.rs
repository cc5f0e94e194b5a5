//! Judges a change of table settings, against a live table or an earlier config.

use super::Settings;
use crate::evolve::{Change, ChangeKind, Descriptions, Target};
use crate::schema::{Expiry, Partitioning, description, fold_case};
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
            *change = Change::to_table(
                ChangeKind::LayoutDiffers(Box::new(change.kind().clone())),
                target,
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

impl Comparison<'_> {
    fn report(&mut self, kind: ChangeKind, line: &Option<Position>) {
        self.changes.push(Change::to_table(kind, self.target).at(line));
    }

    fn layout(&mut self) {
        let (old, new) = (self.old, self.new);
        let before = old.partitioning.clone().unwrap_or(Partitioning::Unpartitioned);
        if let Some(after) = new.partitioning.clone()
            && after != before
        {
            self.report(ChangeKind::PartitioningChanged { before, after }, &new.lines.partition);
        }

        let before = old.expiry.unwrap_or(Expiry::Never);
        if let Some(after) = new.expiry
            && after != before
        {
            (self.patch.partitioning, self.patch.expiry) = (old.partitioning.clone(), Some(after));
            let kind = if after > before {
                ChangeKind::ExpiryChanged { before: Some(before), after }
            } else {
                ChangeKind::RetentionShortened { before, after }
            };
            self.report(kind, &new.lines.expiry);
        }

        let before = old.clustering.clone().unwrap_or_default();
        if let Some(after) = new.clustering.clone()
            && !are_same_columns(&before, &after)
        {
            self.patch.clustering = Some(after.clone());
            self.report(ChangeKind::ClusteringChanged { before, after }, &new.lines.cluster);
        }
    }

    fn metadata(&mut self) {
        let (old, new) = (self.old, self.new);
        if let Some(is_required) = new.require_partition_filter
            && is_required != old.require_partition_filter.unwrap_or(false)
        {
            self.patch.require_partition_filter = Some(is_required);
            self.report(ChangeKind::PartitionFilterChanged { is_required }, &new.lines.partition);
        }

        for (key, after) in &new.labels {
            let before = old.labels.get(key);
            if before != Some(after) {
                self.patch.labels.insert(key.clone(), after.clone());
                let (key, before, after) = (key.clone(), before.cloned(), after.clone());
                self.report(ChangeKind::LabelChanged { key, before, after }, &new.lines.labels);
            }
        }

        let before = old.friendly_name.clone();
        if let Some(after) = new.friendly_name.clone()
            && after != before.as_deref().unwrap_or_default()
        {
            self.patch.friendly_name = Some(after.clone());
            self.report(ChangeKind::FriendlyNameChanged { before, after }, &new.lines.table);
        }

        let before = old.description.as_deref().unwrap_or_default();
        let comment =
            before.split_once(GO_TOOL_PREAMBLE_END).map_or(before, |(_, comment)| comment);
        if let Some(after) = &new.description
            && new.descriptions == Descriptions::Update
            && !description::has_same_words(before, after)
            && !description::has_same_words(comment, after)
        {
            self.patch.description = Some(after.clone());
            let (before, after) = (before.to_owned(), after.clone());
            self.report(ChangeKind::DescriptionChanged { before, after }, &new.lines.table);
        }
    }
}

fn are_same_columns(a: &[String], b: &[String]) -> bool {
    a.iter().map(|name| fold_case(name)).eq(b.iter().map(|name| fold_case(name)))
}
