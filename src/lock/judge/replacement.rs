//! Refuses a new open column that may be meant to replace a protected field.
//!
//! The two are different fields, so only their timing or their names can tell.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use heck::ToSnakeCase;

use super::Guards;
use crate::evolve::{Change, ChangeKind, Path, Remedy, Situation, Target};
use crate::lock::FieldId;
use crate::schema::{ByName, Column, Schema, fold_case};

pub(in crate::lock) fn replacements(
    old: &Schema,
    new: &Schema,
    guards: &Guards,
    situation: &Arc<Situation>,
) -> Vec<Change> {
    let mut search =
        Search { guards, situation, anywhere: HashMap::default(), changes: Vec::new() };
    if guards.has_vanished() || old.has(&Column::is_guarded) {
        search.note_gone(old, new);
        search.record(&Path::root(), old, new);
    }
    search.changes
}

/// A protected field that its RECORD no longer has.
#[derive(Clone, Copy)]
enum Gone<'a> {
    /// Its column.
    Tagged(&'a Column),
    Ignored(&'a FieldId),
}

struct Search<'a> {
    guards: &'a Guards,
    situation: &'a Arc<Situation>,
    /// All that are gone from the table, by their names, since a field may move to another message.
    anywhere: HashMap<String, Gone<'a>>,
    changes: Vec<Change>,
}

impl<'a> Search<'a> {
    fn note_gone(&mut self, old: &'a Schema, new: &Schema) {
        let new_columns = ByName::new(new);
        for gone in self.gone_from(old, new) {
            self.anywhere.entry(fold_case(gone.name()).into_owned()).or_insert(gone);
        }
        for record in old.columns.iter().filter(|column| column.is_record()) {
            if let Some(now) = new_columns.get(&record.name) {
                self.note_gone(&record.fields, &now.fields);
            }
        }
    }

    fn gone_from(&self, old: &'a Schema, new: &Schema) -> Vec<Gone<'a>> {
        let (new_columns, mut gone) = (ByName::new(new), Vec::new());
        for column in old.columns.iter().filter(|column| new_columns.get(&column.name).is_none()) {
            let all = leaves(&Path::root(), column).into_iter().map(|(_, leaf)| leaf);
            gone.extend(all.filter(|leaf| leaf.is_guarded()).map(Gone::Tagged));
        }
        let ignored = new.message().map_or(&[][..], |message| self.guards.vanished_from(message));
        gone.extend(ignored.iter().map(Gone::Ignored));
        gone
    }

    fn record(&mut self, parent: &Path, old: &'a Schema, new: &Schema) {
        if self.anywhere.is_empty() {
            return;
        }
        let (old_columns, siblings) = (ByName::new(old), self.gone_from(old, new));
        let retired_now = retired_now(old, new).map(Gone::Tagged);
        for column in &new.columns {
            let before = old_columns.get(&column.name);
            if let Some(before) = before.filter(|before| before.is_record()) {
                self.record(&parent.child(column), &before.fields, &column.fields);
            }
            // In a merge, a column that one parent added has never been checked against what the other retired.
            let side = before.and_then(|before| before.past().side);
            if before.is_some() && side.is_none() {
                continue;
            }
            let is_unmet = |gone: &Gone| match gone {
                _ if before.is_none() => true,
                Gone::Tagged(retired) => retired.past().side.is_some_and(|own| Some(own) != side),
                Gone::Ignored(_) => false,
            };
            for (path, leaf) in leaves(parent, column) {
                let is_like = |gone: &&Gone| {
                    is_named_like(gone.name(), &leaf.name)
                        || is_named_like(gone.name(), &column.name)
                };
                let replaced = retired_now
                    .filter(|_| before.is_none())
                    .or_else(|| siblings.iter().filter(is_like).copied().find(is_unmet))
                    .or_else(|| {
                        self.anywhere.get(&*fold_case(&leaf.name)).copied().filter(is_unmet)
                    });
                if let Some(gone) = replaced.filter(|_| leaf.policy_tags.is_none()) {
                    self.report(&path, leaf, gone);
                }
            }
        }
    }

    fn report(&mut self, path: &Path, column: &Column, gone: Gone) {
        let remedy = Remedy::new(self.situation).overriding(column, path);
        let (kind, remedy) = match gone {
            Gone::Tagged(retired) => (
                ChangeKind::TaggedColumnReplaced { retired: retired.name.clone() },
                remedy.carrying_tags(retired, column),
            ),
            Gone::Ignored(field) => {
                (ChangeKind::IgnoredFieldReplaced { field: field.full_name() }, remedy)
            }
        };
        let change = Change::to_column(&path.columns, kind, Target::File).at(&column.position);
        self.changes.push(change.with_remedy(remedy));
    }
}

impl Gone<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Tagged(column) => &column.name,
            Self::Ignored(field) => &field.name,
        }
    }
}

/// A tagged column that this very change takes from the RECORD.
fn retired_now<'a>(old: &'a Schema, new: &Schema) -> Option<&'a Column> {
    // A field that has moved to another tagged column needs no replacement.
    let tagged = new.columns.iter().filter(|column| column.holds_tag());
    let still_tagged: HashSet<_> = tagged.filter_map(Column::field_number).collect();
    let new_columns = ByName::new(new);
    for column in old.columns.iter().filter(|column| new_columns.get(&column.name).is_none()) {
        if column.field_number().is_none_or(|number| !still_tagged.contains(&number)) {
            let mut all = leaves(&Path::root(), column).into_iter().map(|(_, leaf)| leaf);
            if let Some(leaf) = all.find(|leaf| leaf.is_guarded() && leaf.is_filled()) {
                return Some(leaf);
            }
        }
    }
    None
}

/// Whether one name contains the other, as `emails` does `email`. A very short name must be a word of
/// the other, or `ip` would be found in `description`.
pub(crate) fn is_named_like(a: &str, b: &str) -> bool {
    const MOST_SHORT_LETTERS: usize = 3;
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let short = fold_case(short);
    if short.len() > MOST_SHORT_LETTERS || short.len() == long.len() {
        return fold_case(long).contains(&*short);
    }
    let is_ending = |rest: &str| rest == "s" || !rest.contains(char::is_alphabetic);
    long.to_snake_case().split('_').any(|word| word.strip_prefix(&*short).is_some_and(is_ending))
}

/// The column itself, or all inside it that are no RECORDs.
fn leaves<'a>(parent: &Path, column: &'a Column) -> Vec<(Path, &'a Column)> {
    let path = parent.child(column);
    if !column.is_record() {
        return vec![(path, column)];
    }
    column.fields().iter().flat_map(|inner| leaves(&path, inner)).collect()
}
