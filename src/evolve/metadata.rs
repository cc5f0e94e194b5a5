//! Changes to what a column says about itself: description, default and policy tags.

use serde_json::{Map, Value};

use super::retired::ByName;
use super::{Change, Judge, Rule, Target};
use crate::schema::{Column, description};

const TAG_CONSENT: &str =
    "if this is intended, apply it with --allow-policy-tag-change; otherwise declare the tag";

impl Judge<'_> {
    pub(super) fn merge_metadata(
        &mut self,
        path: &str,
        old: &Column,
        new: &Column,
        merged: &mut Column,
    ) {
        let is_live = self.target == Target::Table;

        merged.description = match self.target {
            Target::Table => description::over_live(&old.description, &new.description),
            Target::File => new.description.clone(),
        };
        if description::same(&old.description, &merged.description) {
            merged.description.clone_from(&old.description);
        } else {
            let change = described(self.target, path, &old.description, &merged.description);
            self.changes.push(change.at(&new.position));
        }

        merged.default = new.default.as_ref().or(old.default.as_ref().filter(|_| is_live)).cloned();
        let [before, after] =
            [&old.default, &merged.default].map(|d| d.as_deref().map_or("none", str::trim));
        if before == after {
            merged.default.clone_from(&old.default);
        } else {
            let change =
                self.change(Rule::DefaultChanged, path, format!("default {before} → {after}"));
            let change = change.writing_value(after.to_owned(), old.default.is_some());
            self.changes.push(change.at(&new.position));
        }

        merged.policy_tags =
            new.policy_tags.as_ref().or(old.policy_tags.as_ref().filter(|_| is_live)).cloned();
        if old.tags() != merged.tags() {
            let change = self.retagging(path, old, merged);
            self.changes.push(change.at(&new.position));
        }
    }

    fn retagging(&self, path: &str, old: &Column, merged: &Column) -> Change {
        let (before, after) = (old.tags().join(", "), merged.tags().join(", "));
        if before.is_empty() {
            return self
                .change(Rule::PolicyTagAdded, path, format!("policy tag {after}"))
                .writing(false);
        }
        let after = if after.is_empty() { "none" } else { &after };
        let change =
            self.change(Rule::PolicyTagChanged, path, format!("policy tag {before} → {after}"));
        match merged.policy_tags {
            Some(_) => change.because("this changes who can read the column", TAG_CONSENT),
            None => change.because(
                "a table made from this schema would not protect the column; existing tables keep the tag",
                "declare the tag again, unless something else manages it",
            ),
        }
        .writing(true)
    }

    pub(super) fn untagged_twin(&mut self, path: &str, added: &Column, tagged: &[&Column]) {
        let Some(tagged) = tagged.iter().find(|tagged| !is_protected_like(added, tagged)) else {
            return;
        };
        let detail =
            format!("lacks a policy tag that {} has, which is no longer in the proto", tagged.name);
        let change = self.change(Rule::PolicyTagChanged, path, detail).at(&added.position);
        self.changes.push(change.writing(true).because(
            "if this is a rename, protected data would land in an open column",
            format!("{TAG_CONSENT} on the new column, or reserve the name {}", tagged.name),
        ));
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

/// The change of a column's description or, with an empty path, of the table's.
pub(crate) fn described(target: Target, path: &str, old: &str, new: &str) -> Change {
    const SHOWN_CHARS: usize = 60;
    let words = new.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut start: String = words.chars().take(SHOWN_CHARS).collect();
    if start.len() < words.len() {
        start.push('…');
    }
    let detail = if words.is_empty() {
        "description removed".to_owned()
    } else {
        format!("description \"{start}\"")
    };
    Change::new(Rule::DescriptionChanged, target, path, detail)
        .writing_value(words, !old.is_empty())
}

pub(super) fn merge_other(old: &Column, new: &Column) -> Option<Box<Map<String, Value>>> {
    let mut merged = old.other.clone();
    if let Some(declared) = new.other.clone() {
        merged.get_or_insert_default().extend(*declared);
    }
    merged
}
