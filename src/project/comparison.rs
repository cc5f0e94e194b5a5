//! One table against one baseline, and against the parents of a merge.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::ProjectTable;
use super::baseline::{Baseline, Knowledge};
use super::lock::Header;
use super::places::Places;
use crate::evolve::{
    Change, ChangeKind, Differ, Path, Remedy, Severity, Situation, Take, Target, take_columns,
};
use crate::schema::{ByName, Partitioning, Schema, fold_case};
use crate::table::compare_settings;

pub(super) struct Comparison<'a> {
    pub changes: Vec<Change>,
    /// The columns of both sides.
    pub merged: Cow<'a, Schema>,
    /// A table keeps its partitioning when the config stops declaring it.
    pub partitioning: Option<Partitioning>,
    /// The baseline is of this very table.
    pub is_continued: bool,
}

/// A table as it is now.
pub(super) struct Subject<'a> {
    pub table: &'a ProjectTable,
    pub places: Places,
    pub situation: Arc<Situation>,
}

impl<'a> Subject<'a> {
    pub fn header(&self, partitioning: Option<Partitioning>) -> Header {
        Header {
            places: self.places.clone(),
            partitioning,
            expiry: self.table.settings.expiry,
            is_adopted: false,
        }
    }

    pub fn compare(&self, baseline: Option<&Baseline>) -> Comparison<'a> {
        let Some(baseline) = baseline else { return self.as_new_table() };
        let is_continued = self.places.continues(&baseline.places);
        let mut comparison =
            if is_continued { self.continuing(baseline) } else { self.as_new_table() };
        if !is_continued {
            take_columns(comparison.merged.to_mut(), &baseline.schema, Take::Retired);
        }
        if is_continued && baseline.knowledge == Knowledge::Adoption {
            comparison.changes.splice(..0, self.as_new_table().changes);
        }
        if let Some((before, after)) = self.places.first_move(&baseline.places) {
            let kind = ChangeKind::TableMoved {
                before: before.to_string(),
                after: after.to_string(),
                is_new: !is_continued,
            };
            comparison.changes.insert(0, self.to_table(kind));
        }
        comparison
    }

    fn to_table(&self, kind: ChangeKind) -> Change {
        Change::to_table(kind, Target::File).at(&self.table.settings.lines.table)
    }

    fn as_new_table(&self) -> Comparison<'a> {
        Comparison {
            changes: vec![
                self.to_table(ChangeKind::TableDeclared { columns: self.table.schema.size() }),
            ],
            merged: Cow::Borrowed(self.table.schema()),
            partitioning: self.table.settings.partitioning.clone(),
            is_continued: false,
        }
    }

    fn continuing(&self, baseline: &Baseline) -> Comparison<'a> {
        let (mut changes, merged) = match &baseline.schema {
            // The table is its own baseline.
            Cow::Borrowed(_) => (Vec::new(), Cow::Borrowed(self.table.schema())),
            Cow::Owned(old) => {
                let evolution = Differ::offline(old, &self.table.schema, &self.situation);
                (evolution.changes, Cow::Owned(evolution.merged))
            }
        };
        self.situation.dropped.judge(&mut changes, &baseline.schema, Target::File, &self.situation);
        let declared = &self.table.entry.settings;
        if baseline.knowledge == Knowledge::Protos {
            self.find_unreserved(&Path::root(), &baseline.schema, &self.table.schema, &mut changes);
        }
        let mut partitioning = declared.partitioning.clone();
        if let Some(settings) = &baseline.settings {
            changes.extend(compare_settings(settings, declared, Target::File).0);
            partitioning = partitioning.or_else(|| settings.partitioning.clone());
        }
        Comparison { changes, merged, partitioning, is_continued: true }
    }

    /// Protos alone list no retired columns. But where they reserved a name together with numbers,
    /// a field that takes the name under none of those numbers is not the one that had it.
    fn find_unreserved(
        &self,
        parent: &Path,
        old: &Schema,
        new: &Schema,
        changes: &mut Vec<Change>,
    ) {
        let Some(message) = &old.origin else { return };
        let old_columns = ByName::new(old);
        let reserved: HashSet<_> =
            message.reserved_names.iter().map(|name| fold_case(name)).collect();
        for column in &new.columns {
            match (old_columns.get(&column.name), &column.source) {
                (Some(old), _) if old.is_record() => self.find_unreserved(
                    &parent.child(column),
                    &old.fields,
                    &column.fields,
                    changes,
                ),
                (None, Some(source))
                    if reserved.contains(&fold_case(&column.name))
                        && !message.reserved_numbers.is_empty()
                        && !message.reserves(source.number) =>
                {
                    let path = parent.child(column);
                    let kind =
                        ChangeKind::ColumnReused { before: None, after: Some(source.clone()) };
                    let change =
                        Change::to_column(&path.columns, kind, Target::File).at(&column.position);
                    changes.push(
                        change.with_remedy(Remedy::new(&self.situation).overriding(column, &path)),
                    );
                }
                _ => {}
            }
        }
    }
}

/// One parent of the commit that is being made.
pub(super) struct Side<'a, 'b> {
    pub baseline: Option<&'b Baseline<'a>>,
    pub comparison: Comparison<'a>,
    /// For each parent but the first: the comparison with where it forked from the first.
    pub fork: Option<Comparison<'a>>,
}

/// Changes by their columns' paths.
struct Findings<'c>(HashMap<Cow<'c, str>, Vec<&'c ChangeKind>>);

impl<'c> Findings<'c> {
    fn of(comparison: &'c Comparison) -> Self {
        let mut by_column: HashMap<_, Vec<_>> = HashMap::default();
        for change in &comparison.changes {
            by_column.entry(fold_case(change.column())).or_default().push(change.kind());
        }
        Self(by_column)
    }

    fn has(&self, change: &Change) -> bool {
        self.0.get(&*fold_case(change.column())).is_some_and(|kinds| kinds.contains(&change.kind()))
    }
}

/// Joins the comparisons with each parent, three ways: a parent has no say in what it left as it
/// was at the fork, if another parent changed that.
pub(super) fn join<'a>(mut sides: Vec<Side<'a, '_>>) -> Option<Comparison<'a>> {
    let overruled: Vec<_> = (0..sides.len()).map(|index| overruled(&sides, index)).collect();
    for (side, overruled) in sides.iter_mut().zip(overruled) {
        let mut dropped_columns = HashSet::default();
        let changes = std::mem::take(&mut side.comparison.changes);
        for (change, is_overruled) in changes.into_iter().zip(overruled) {
            if !is_overruled {
                side.comparison.changes.push(change);
            } else if change.kind().abandons_column() {
                dropped_columns.insert(fold_case(change.column()).into_owned());
            }
        }
        if !dropped_columns.is_empty() {
            side.comparison.merged.to_mut().remove_paths(&dropped_columns);
        }
    }

    // The report is that of the first parent that has the table.
    let first = sides.iter().position(|side| side.comparison.is_continued).unwrap_or(0);

    let mut comparisons = sides.into_iter().skip(first).map(|side| side.comparison);
    let mut joined = comparisons.next()?;
    for other in comparisons.filter(|other| other.is_continued) {
        take_columns(joined.merged.to_mut(), &other.merged, Take::All);
        joined.partitioning = joined.partitioning.or(other.partitioning);
        // What is safe from another parent was reported on its own branch.
        let known: HashSet<_> = joined
            .changes
            .iter()
            .map(|change| (change.rule(), change.column().to_owned()))
            .collect();
        joined.changes.extend(other.changes.into_iter().filter(|change| {
            change.severity() > Severity::Info
                && !known.contains(&(change.rule(), change.column().to_owned()))
        }));
    }
    Some(joined)
}

/// For each change from one parent, whether another parent settles it.
fn overruled(sides: &[Side], index: usize) -> Vec<bool> {
    let side = &sides[index];
    let changes = &side.comparison.changes;
    let mut overruled = vec![false; changes.len()];
    for (other_index, other) in sides.iter().enumerate() {
        let Some(theirs) = other.baseline else { continue };
        if other_index == index {
            continue;
        }
        let fork = if index == 0 { &other.fork } else { &side.fork };
        let (at_fork, from_other) =
            (fork.as_ref().map(Findings::of), Findings::of(&other.comparison));
        for (change, is_overruled) in changes.iter().zip(&mut overruled) {
            let is_left_as_it_was = at_fork.as_ref().is_some_and(|findings| findings.has(change));
            let is_settled =
                change.severity() > Severity::Info && is_left_as_it_was && !from_other.has(change);
            *is_overruled |= is_settled
                || is_number_clash(change, &side.comparison.merged, side.baseline, theirs);
        }
    }
    overruled
}

/// Two branches gave one number to two new fields, and the merge renumbers one. Neither is renamed.
fn is_number_clash(
    change: &Change,
    merged: &Schema,
    ours: Option<&Baseline>,
    theirs: &Baseline,
) -> bool {
    let ChangeKind::ColumnDisplaced { number, to } = change.kind() else { return false };
    let Some(ours) = ours else { return false };
    let parent = change.column().rsplit_once('.').map_or("", |(parent, _)| parent);
    let taker = crate::text::dotted(parent, to);
    let source = |schema: &'_ Schema, path: &str| {
        schema.find_path(path).and_then(|column| column.source.clone())
    };
    let field = |schema| source(schema, change.column()).map(|source| source.field);
    source(&theirs.schema, &taker).is_some_and(|source| source.number == *number)
        && source(&ours.schema, &taker).is_none()
        && source(&theirs.schema, change.column()).is_none()
        && field(&ours.schema) == field(merged)
}
