//! Changes to what a column says about itself: description, default and policy tags.

use serde_json::{Map, Value};

use super::retired::ByName;
use super::{ChangeKind, Differ, Target};
use crate::schema::{Column, description};

impl Differ<'_> {
    pub(super) fn merge_metadata(
        &mut self,
        path: &str,
        old: &Column,
        new: &Column,
        merged: &mut Column,
    ) {
        merged.default.clone_from(&new.default);
        merged.policy_tags.clone_from(&new.policy_tags);
        if self.target == Target::Table {
            // What the project does not declare stays as the table has it.
            merged.description = description::over_live(&old.description, &new.description);
            merged.default = merged.default.take().or_else(|| old.default.clone());
            merged.policy_tags = merged.policy_tags.take().or_else(|| old.policy_tags.clone());
        } else {
            merged.description.clone_from(&new.description);
        }

        let mut report = |kind| self.report(self.change(path, kind).at(&new.position));
        if description::same(&old.description, &merged.description) {
            merged.description.clone_from(&old.description);
        } else {
            let (before, after) = (old.description.clone(), merged.description.clone());
            report(ChangeKind::DescriptionChanged { before, after });
        }

        let (before, after) = (old.default_expression(), merged.default_expression());
        if before == after {
            merged.default.clone_from(&old.default);
        } else {
            let (before, after) = (before.map(str::to_owned), after.map(str::to_owned));
            report(ChangeKind::DefaultChanged { before, after });
        }

        if old.policy_tags() != merged.policy_tags() {
            let before = old.policy_tags().to_vec();
            report(match merged.policy_tags.clone() {
                Some(after) if before.is_empty() => ChangeKind::PolicyTagAdded(after),
                Some(after) => ChangeKind::PolicyTagChanged { before, after },
                None => ChangeKind::PolicyTagUndeclared(before),
            });
        }
    }

    pub(super) fn untagged_twin(&mut self, path: &str, added: &Column, tagged: &[&Column]) {
        if let Some(tagged) = tagged.iter().find(|tagged| !is_protected_like(added, tagged)) {
            let kind = ChangeKind::PolicyTagMissing { vanished: tagged.name.clone() };
            self.report(self.change(path, kind).at(&added.position));
        }
    }
}

/// Whether `added` has a tag wherever `tagged` has one, should it be that column under a new name.
fn is_protected_like(added: &Column, tagged: &Column) -> bool {
    let counterparts = ByName::new(&added.fields);
    let mut tagged_inside = tagged.fields().iter().filter(|column| column.holds_tag());
    added.holds_tag()
        && tagged_inside
            .all(|old| counterparts.get(&old.name).is_none_or(|new| is_protected_like(new, old)))
}

pub(super) fn merge_other(old: &Column, new: &Column) -> Option<Box<Map<String, Value>>> {
    let mut merged = old.other.clone();
    if let Some(declared) = new.other.clone() {
        merged.get_or_insert_default().extend(*declared);
    }
    merged
}
