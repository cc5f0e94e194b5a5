//! `dropped` across a project: which columns its entries mean, and what `generate` says of them.

use std::sync::Arc;

use foldhash::HashSet;

use super::verdict::Verdict;
use super::{Project, ProjectTable};
use crate::config::ConfigError;
use crate::error::{Problem, Result};
use crate::evolve::{Change, ChangeKind, DroppedField, Remedy, Target};
use crate::lock::{Case, SharedFacts, StoredType, holding_field, text};
use crate::schema::{Column, Schema, Standing};
use crate::text::{dotted, nearest};

/// A field that is dropped must not fill a column any more.
pub(super) fn refuse_declared(fields: &[DroppedField], tables: &[ProjectTable]) -> Result<()> {
    for field in fields {
        if tables.iter().any(|table| table.schema.has(&|column| field.owns(column))) {
            return Err(ConfigError::DroppedButDeclared(field.to_string()).at(&field.line));
        }
    }
    Ok(())
}

/// The table's columns that store the field inside JSON or bytes, where no `dropped` entry can reach it.
pub(super) fn whole_columns(verdict: &Verdict, holders: &HashSet<StoredType>) -> Vec<String> {
    let holds_it = |column: &Column| {
        column.standing < Standing::Emptied
            && StoredType::of(column).is_some_and(|ty| holders.contains(&ty))
    };
    verdict.facts.columns.select(holds_it).into_iter().map(|(path, _)| path).collect()
}

impl Project {
    /// Adds the columns that the top-level `dropped` means, which only the table's past can tell.
    pub(super) fn with_dropped_fields(&self, mut case: Case) -> Case {
        let fields = &self.config.dropped;
        if fields.is_empty() {
            return case;
        }
        let (mut dropped, today) = (case.situation.dropped.clone(), &case.declared.columns);
        let known = case.earlier().chain(case.laters.iter().map(|later| &later.facts));
        for facts in known.chain(case.baselines.is_empty().then_some(&case.declared)) {
            dropped.add_fields(fields, &facts.columns, today, "");
        }
        Arc::make_mut(&mut case.situation).dropped = dropped;
        case
    }

    /// Objects to entries that drop nothing or too little, and to a drop that Terraform would carry out badly.
    pub(super) fn remark_on_drops(&self, verdicts: &mut [Verdict], shared: &SharedFacts) {
        // With no lock, a column is forgotten as soon as it is dropped, so nothing can be told.
        if self.config.schema_dir.is_none() {
            return;
        }
        verdicts.iter_mut().for_each(remark_on_table);
        for (index, field) in self.config.dropped.iter().enumerate() {
            let (mut is_new, mut is_known) = (false, false);
            for verdict in verdicts.iter_mut() {
                let is_in_lock = |path| verdict.facts.columns.find_path(path).is_some();
                is_known |= verdict.situation().dropped.paths_of(index).any(is_in_lock);
                for path in newly_dropped(verdict, index) {
                    is_new = true;
                    if let Some(former) = self.former_field(verdict, &path, shared) {
                        let kind = ChangeKind::FormerFieldNotDropped(former);
                        verdict
                            .changes
                            .push(Change::to_column(&path, kind, Target::File).at(&field.line));
                    }
                }
            }
            is_known |= shared
                .left_tables
                .iter()
                .any(|left| left.columns.has(&|column| field.owns(column)));

            let holders = holding_field(&shared.types, &field.message, &field.name);
            for verdict in
                verdicts.iter_mut().filter(|_| !holders.is_empty() && (is_new || !is_known))
            {
                for path in whole_columns(verdict, &holders) {
                    let kind = ChangeKind::DroppedFieldStoredWhole(field.to_string());
                    verdict
                        .changes
                        .push(Change::to_column(&path, kind, Target::File).at(&field.line));
                }
            }
            // This is about the whole project, but a report lists every finding under a table.
            if !is_known && holders.is_empty() && self.unselected.is_empty() && !verdicts.is_empty()
            {
                let kind = ChangeKind::DroppedNothing {
                    entry: field.to_string(),
                    meant: nearest_field(field, verdicts),
                };
                verdicts[0].changes.push(Change::to_table(kind, Target::File).at(&field.line));
            }
        }
    }

    /// Another field that has had the number of the dropped column's, and that still has data in this
    /// table or in one that was left. Only the user knows whether it was the same field.
    fn former_field(&self, verdict: &Verdict, path: &str, shared: &SharedFacts) -> Option<String> {
        let own = verdict.facts.columns.find_path(path)?.source()?;
        let is_former = |column: &Column| {
            column
                .source()
                .is_some_and(|other| (&other.message, other.number) == (&own.message, own.number))
                && column.standing < Standing::Emptied
                && !self.config.dropped.iter().any(|field| field.owns(column))
        };
        let mut found =
            verdict.facts.columns.select(|column| !column.is_filled() && is_former(column));
        for left in
            shared.left_tables.iter().filter(|left| left.left_by() == Some(verdict.table.name()))
        {
            found.extend(left.columns.select(is_former));
        }
        let source = found.first()?.1.source()?;
        Some(dotted(source.message(), source.field()))
    }
}

fn is_forgotten(change: &Change) -> bool {
    matches!(change.kind(), ChangeKind::ColumnForgotten(_) | ChangeKind::ColumnEmptied(_))
}

/// The columns that this very change drops for the top level's field at this index.
fn newly_dropped(verdict: &Verdict, field: usize) -> Vec<String> {
    let is_new = |path: &&str| {
        verdict.changes.iter().any(|change| is_forgotten(change) && change.column() == *path)
    };
    verdict.situation().dropped.paths_of(field).filter(is_new).map(str::to_owned).collect()
}

fn remark_on_table(verdict: &mut Verdict) {
    let Verdict { case, changes, facts, had_lock, .. } = verdict;
    if case.situation.dropped.is_empty() || case.earlier().next().is_none() {
        return;
    }
    for (path, line) in case.situation.dropped.own_paths() {
        let is_known = case.earlier().any(|earlier| {
            earlier.dropped_names.contains(path) || earlier.columns.find_path(path).is_some()
        });
        // An older lock kept no trace of a column that was dropped.
        if !is_known && facts.columns.find_path(path).is_none() && *had_lock == Some(text::VERSION)
        {
            let kind = ChangeKind::DroppedNothing {
                entry: path.to_owned(),
                meant: nearest_retired(path, &facts.columns),
            };
            changes.push(Change::to_table(kind, Target::File).at(line));
        }
    }
    let at_top = || changes.iter().filter(|change| !change.column().contains('.'));
    let added = at_top().find(|change| matches!(change.kind(), ChangeKind::ColumnAdded(_)));
    if let (Some(added), Some(dropped)) = (added, at_top().find(|change| is_forgotten(change))) {
        let kind = ChangeKind::DroppedBesideNew { added: added.column().to_owned() };
        changes
            .push(Change::to_column(dropped.column(), kind, Target::File).at(dropped.position()));
    }
}

/// The retired column that a path is most likely a misspelling of.
pub(super) fn nearest_retired(path: &str, columns: &Schema) -> Option<String> {
    let retired = columns.select(|column| column.standing == Standing::Retired);
    nearest(path, 2, retired.iter().map(|(path, _)| path.as_str())).map(str::to_owned)
}

fn nearest_field(field: &DroppedField, verdicts: &[Verdict]) -> Option<String> {
    let is_retired = |column: &Column| column.standing == Standing::Retired;
    let retired = verdicts.iter().flat_map(|verdict| verdict.facts.columns.select(is_retired));
    let names: Vec<_> = retired
        .filter_map(|(_, column)| column.source())
        .map(|source| dotted(source.message(), source.field()))
        .collect();
    nearest(&field.to_string(), 3, names.iter().map(String::as_str)).map(str::to_owned)
}

impl Verdict<'_> {
    /// For each nested column that is dropped, the change that records its `UPDATE` as run, unless a
    /// commit has recorded that. Such a change is reported only once it is accepted.
    pub(super) fn erasures(&self) -> Vec<Change> {
        let (situation, mut changes) = (self.situation(), Vec::new());
        for (path, line) in situation.dropped.paths() {
            if let Some(column) = self.facts.columns.find_path(path)
                && path
                    .rsplit_once('.')
                    .is_some_and(|(parent, _)| !situation.dropped.covers(parent))
                && !self.case.has_erased(path)
            {
                let change =
                    Change::to_column(path, ChangeKind::ColumnErased(column.ty), Target::File);
                changes.push(change.at(line).with_remedy(Remedy::new(situation)));
            }
        }
        changes
    }
}
