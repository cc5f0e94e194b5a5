//! Changes to what a column says about itself: description, default and policy tags.

use super::{ChangeKind, Descriptions, Differ, Path, Target};
use crate::schema::{Column, description};

impl Differ<'_> {
    pub(super) fn merge_metadata(
        &mut self,
        path: &Path,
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
            let former_tags = if new.policy_tags.is_none() { old.known_tags() } else { &[] };
            if merged.past().former_tags != former_tags {
                merged.past_mut().former_tags = former_tags.to_vec();
            }
        }

        let keeps_description = self.situation.descriptions == Descriptions::Keep;
        let mut report = |kind| self.report_on(new, path, kind);
        if keeps_description || description::same(&old.description, &merged.description) {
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

        match (old.known_tags(), &merged.policy_tags) {
            (before, Some(after)) if before != after && !before.is_empty() => {
                report(ChangeKind::PolicyTagChanged {
                    before: before.to_vec(),
                    after: after.clone(),
                });
            }
            _ if old.policy_tags() == merged.policy_tags() => {}
            (_, Some(after)) => report(ChangeKind::PolicyTagAdded(after.clone())),
            (before, None) => report(ChangeKind::PolicyTagUndeclared(before.to_vec())),
        }
    }
}
