//! What a person agreed to by accepting a plan, should the table change before it is written.

use foldhash::HashMap;

use super::plan::TablePlan;
use crate::evolve::{Change, ChangeKind, Effect, Rule};
use crate::schema::fold_case;

/// Changes by their columns' paths, in lower case.
pub(super) struct ChangeSet<'a>(HashMap<String, Vec<&'a ChangeKind>>);

impl<'a> ChangeSet<'a> {
    pub fn of(changes: impl IntoIterator<Item = &'a Change>) -> Self {
        let mut by_column: HashMap<_, Vec<_>> = HashMap::default();
        for change in changes {
            by_column
                .entry(fold_case(change.column()).into_owned())
                .or_default()
                .push(change.kind());
        }
        Self(by_column)
    }

    pub fn contains(&self, change: &Change) -> bool {
        self.kinds_at(change.column()).any(|kind| kind.is_same_write(change.kind()))
    }

    fn kinds_at(&self, column: &str) -> impl Iterator<Item = &&'a ChangeKind> {
        self.0.get(&*fold_case(column)).into_iter().flatten()
    }
}

pub(super) struct Acceptance<'a> {
    changes: ChangeSet<'a>,
    is_new_table: bool,
}

impl<'a> Acceptance<'a> {
    pub fn of(plan: &'a TablePlan) -> Self {
        let deferred = plan.step.iter().flat_map(|step| &step.deferred);
        Self {
            changes: ChangeSet::of(plan.changes.iter().chain(deferred)),
            is_new_table: plan.has(Rule::TableAdded),
        }
    }

    pub fn covers(&self, change: &Change) -> bool {
        if change.is_refused() {
            return false;
        }
        match change.effect() {
            Effect::Nothing => true,
            // If another writer has made part of an accepted new table or RECORD, adding the rest is accepted too.
            Effect::Adds if self.is_in_something_new(change.column()) => true,
            Effect::Adds | Effect::Replaces => self.changes.contains(change),
        }
    }

    fn is_in_something_new(&self, mut column: &str) -> bool {
        loop {
            if self.changes.kinds_at(column).any(|kind| kind.rule() == Rule::ColumnAdded) {
                return true;
            }
            match column.rsplit_once('.') {
                Some((parent, _)) => column = parent,
                None => return self.is_new_table,
            }
        }
    }
}
