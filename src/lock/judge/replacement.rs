//! Refuses a new open column that may be meant to replace a tagged one.
//!
//! The two have different fields, so only their timing or their names can tell.

use std::sync::Arc;

use foldhash::HashSet;

use crate::evolve::{Change, ChangeKind, Path, Remedy, Situation, Target};
use crate::schema::{ByName, Column, Schema, fold_case};

pub(in crate::lock) fn replacements(
    old: &Schema,
    new: &Schema,
    situation: &Arc<Situation>,
) -> Vec<Change> {
    let mut changes = Vec::new();
    if old.has(&Column::is_guarded) {
        record(&Path::root(), old, new, situation, &mut changes);
    }
    changes
}

fn record(
    parent: &Path,
    old: &Schema,
    new: &Schema,
    situation: &Arc<Situation>,
    changes: &mut Vec<Change>,
) {
    let (old_columns, new_columns) = (ByName::new(old), ByName::new(new));
    // A field that has moved to another tagged column needs no replacement.
    let tagged = new.columns.iter().filter(|column| column.holds_tag());
    let still_tagged: HashSet<_> = tagged.filter_map(Column::field_number).collect();
    let mut gone = Vec::new();
    for column in old.columns.iter().filter(|column| new_columns.get(&column.name).is_none()) {
        let has_moved = column.field_number().is_some_and(|number| still_tagged.contains(&number));
        let guarded = leaves(parent, column).into_iter().filter(|(_, leaf)| leaf.is_guarded());
        gone.extend(guarded.map(|(_, leaf)| (leaf, leaf.is_filled() && !has_moved)));
    }
    let retired_now =
        gone.iter().find(|(_, is_retired_now)| *is_retired_now).map(|(leaf, _)| *leaf);

    for column in &new.columns {
        let before = old_columns.get(&column.name);
        if let Some(before) = before.filter(|before| before.is_record()) {
            record(&parent.child(column), &before.fields, &column.fields, situation, changes);
        }
        let side = before.and_then(|before| before.past().side);
        if gone.is_empty() || (before.is_some() && side.is_none()) {
            continue;
        }
        for (path, leaf) in
            leaves(parent, column).into_iter().filter(|(_, leaf)| leaf.policy_tags.is_none())
        {
            let mut candidates = gone.iter().map(|(retired, _)| *retired);
            let replaced = retired_now.filter(|_| before.is_none()).or_else(|| {
                candidates.find(|retired| {
                    let is_unmet = side.zip(retired.past().side).is_some_and(|(a, b)| a != b);
                    (before.is_none() || is_unmet)
                        && (is_named_like(retired, leaf) || is_named_like(retired, column))
                })
            });
            let Some(retired) = replaced else { continue };
            let kind = ChangeKind::TaggedColumnReplaced { retired: retired.name.clone() };
            let remedy =
                Remedy::new(situation).overriding(leaf, &path).carrying_tags(retired, leaf);
            let change = Change::to_column(&path.columns, kind, Target::File).at(&leaf.position);
            changes.push(change.with_remedy(remedy));
        }
    }
}

/// Whether one name contains the other, as `emails` does `email`.
fn is_named_like(a: &Column, b: &Column) -> bool {
    let (a, b) = (fold_case(&a.name), fold_case(&b.name));
    a.contains(&*b) || b.contains(&*a)
}

/// The column itself, or all inside it that are no RECORDs.
fn leaves<'a>(parent: &Path, column: &'a Column) -> Vec<(Path, &'a Column)> {
    let path = parent.child(column);
    if !column.is_record() {
        return vec![(path, column)];
    }
    column.fields().iter().flat_map(|inner| leaves(&path, inner)).collect()
}
