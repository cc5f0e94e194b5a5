//! Takes a whole project through the three steps: identify, judge and record.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use super::judge::{self, Exposures, Guards, TypeChanges};
use super::old_formats::has_same_fields;
use super::{Case, Later, Protos, SharedFacts, Status, TableFacts, Types, protections_in, record};
use crate::evolve::{Change, ChangeKind, Path, Situation, Target};
use crate::schema::{Schema, fold_case};

/// Whether every table that uses the shared facts is being judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Whole,
    Part,
}

pub(crate) struct Review<'a> {
    pub cases: &'a [Case],
    pub scope: Scope,
    /// The types that those tables store today.
    pub now: &'a Types,
    pub baseline: &'a SharedFacts,
    pub laters: &'a [Later<SharedFacts>],
    /// The tables that no entry names any more.
    pub leaving: &'a [TableFacts],
}

/// The findings on one table, and its facts if they are all let through.
pub(crate) type Judged = (Vec<Change>, TableFacts);

impl Review<'_> {
    /// Whether a column would hold a field that it did not. If none would, nothing can be exposed.
    pub fn has_news(&self) -> bool {
        let has_new_field = |case: &Case| {
            case.baselines.is_empty()
                || case.changed().any(|old| {
                    old.status != Status::InUse
                        || !has_same_fields(&old.columns, &case.declared.columns)
                })
        };
        let has_new_member = self.now.iter().filter(|(ty, _)| !ty.is_enum()).any(|(ty, today)| {
            let Some(facts) = self.baseline.types.get(ty) else { return true };
            today.members.iter().any(|(member, state)| facts.members.get(member) != Some(state))
        });
        has_new_member || self.cases.iter().any(has_new_field)
    }

    /// `others` are tables that are not judged, but whose protections count.
    pub fn run(&self, others: &[Case], protos: &dyn Protos) -> (Vec<Judged>, SharedFacts) {
        let (mut judged, protections): (Vec<_>, Vec<_>) = self
            .cases
            .par_iter()
            .map(|case| {
                let judged = judge_columns(case);
                let protections = protections_in(&judged.1.columns);
                (judged, protections)
            })
            .unzip();

        let mut declared: BTreeSet<_> =
            protections.into_iter().flatten().chain(protos.protections()).collect();
        declared.extend(others.iter().flat_map(|case| protections_in(&case.declared.columns)));
        let so_far = record::protections_so_far(self);
        let mut renames = Default::default();
        if !so_far.is_empty() {
            let tables = self.cases.iter().chain(others).flat_map(|case| {
                let (olds, today) =
                    (case.changed().chain(&case.predecessor), &case.declared.columns);
                olds.filter_map(|old| Some((&*old.columns, &today.origin.as_ref()?.name)))
            });
            renames =
                judge::renamed_messages(&Vec::from_iter(tables), &self.baseline.types, protos);
        }
        let (guards, inherited) = Guards::find(&so_far, &declared, &renames, protos);

        // A table that is as it was can clash only if some type is not.
        let has_same_types =
            self.now.iter().all(|(ty, today)| self.baseline.types.get(ty) == Some(today));
        let mut pairs = Vec::new();
        for case in self.cases {
            let olds = case
                .baselines
                .iter()
                .filter(|old| !(has_same_types && case.is_unchanged_from(old)));
            pairs.extend(olds.map(|old| (&*old.columns, &*case.declared.columns)));
        }
        let type_changes = TypeChanges::new(&self.baseline.types, self.now, &pairs);
        let exposures = Exposures::new(&guards, self.now, &type_changes);

        let shared = SharedFacts {
            types: record::types(self, &type_changes, &|ty, field| {
                exposures.is_sensitive(ty, field)
            }),
            protected: record::protected(so_far, declared, inherited, self.scope),
            left_tables: record::left_tables(self),
        };
        let marks = record::seen_marks(&shared.types, self.now);
        self.cases.par_iter().zip(&mut judged).for_each(|(case, (changes, facts))| {
            judge_contents(case, &facts.columns, &type_changes, &guards, &exposures, changes);
            if !marks.is_empty() || case.changed().next().is_some() {
                record::note_marks(&mut facts.columns, &marks);
            }
        });
        (judged, shared)
    }
}

/// Judges each column's shape and field, which needs no other table.
fn judge_columns(case: &Case) -> Judged {
    let (today, situation) = (&case.declared.columns, &case.situation);
    let (mut changes, mut merged) = (Vec::new(), Vec::new());
    for old in case.changed() {
        let mut evolution = judge::columns(&old.columns, today, &old.status, situation);
        for path in &old.dropped_names {
            evolution.changes.extend(reuse_of_dropped_name(path, today, situation));
        }
        situation.dropped.judge(&mut evolution.changes, &old.columns, Target::File, situation);
        add_distinct(&mut changes, evolution.changes);
        merged.push(evolution.merged);
    }
    (changes, record::table(case, merged))
}

fn reuse_of_dropped_name(path: &str, today: &Schema, situation: &Arc<Situation>) -> Option<Change> {
    let (column, path) = Path::find(today, path)?;
    let kind = ChangeKind::ColumnReused { before: None, after: column.source.clone() };
    let change = Change::to_column(&path.columns, kind, Target::File).at(&column.position);
    let is_taken = |name: &str| today.has(&|other| fold_case(&other.name) == fold_case(name));
    Some(change.with_remedy(judge::to_new_column(column, &path, &is_taken, situation)))
}

/// Judges what the columns hold: enum values, JSON keys and protected fields. `columns` are today's,
/// with the tags that they had.
fn judge_contents<'a>(
    case: &'a Case,
    columns: &Schema,
    type_changes: &TypeChanges<'a>,
    guards: &Guards,
    exposures: &Exposures<'a>,
    changes: &mut Vec<Change>,
) {
    let (today, situation) = (&case.declared.columns, &case.situation);
    let mut exposed = Vec::new();
    for old in &case.baselines {
        add_distinct(changes, type_changes.findings(&old.columns, today, situation));
        let in_use = if old.status == Status::InUse { &old.columns } else { Schema::EMPTY };
        add_distinct(&mut exposed, exposures.findings(in_use, columns, situation, Target::File));
    }
    if case.baselines.is_empty() {
        exposed = exposures.findings(Schema::EMPTY, columns, situation, Target::File);
    }
    for old in case.changed().chain(&case.predecessor) {
        add_distinct(&mut exposed, judge::replacements(&old.columns, today, guards, situation));
    }

    // Where the cause is known, a guess from the column's shape adds nothing.
    let refused: HashSet<_> =
        exposed.iter().filter(|change| change.is_refused()).map(Change::column).collect();
    changes.retain(|change| {
        let is_guess = matches!(
            change.kind(),
            ChangeKind::PolicyTagMissing { .. } | ChangeKind::PolicyTagUndeclared(_)
        );
        !(is_guess && refused.contains(change.column()))
    });
    changes.extend(exposed);
}

/// Leaves out a change if its rule has already said as much of its column.
fn add_distinct(changes: &mut Vec<Change>, more: Vec<Change>) {
    if more.is_empty() {
        return;
    }
    let key = |change: &Change| {
        (change.rule(), change.severity(), fold_case(change.column()).into_owned())
    };
    let known: HashSet<_> = changes.iter().map(key).collect();
    changes.extend(more.into_iter().filter(|change| !known.contains(&key(change))));
}
