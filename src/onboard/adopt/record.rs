//! Judges the new config as `check` will, and writes the files from the tables.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::entries::Entries;
use super::{AdoptError, Adoptee, Failure};
use crate::error::Result;
use crate::evolve::{
    Change, ChangeKind, Descriptions, Differ, Evolution, Path, Rule, Situation, Target, headline,
};
use crate::lock::{Requests, TableFacts, is_named_like};
use crate::project::{Evidence, Project, ProjectTable, Review, Verdict};
use crate::schema::{Column, OverrideKey, Schema, fold_case};
use crate::table::{LiveTable, Settings, compare_settings, validate};

/// The table's columns with their fields, and the fields that it lacks. A column with no field is retired.
fn overlay(live: &LiveTable, schema: &Schema) -> Evolution {
    let situation =
        Arc::new(Situation { descriptions: Descriptions::Keep, ..Situation::default() });
    Differ::on_table(&live.schema, schema, Some(&live.schema), &situation)
}

/// What `plan` would say of the table, without its descriptions.
fn plan(live: &LiveTable, schema: &Schema, settings: &Settings) -> Evolution {
    let mut evolution = overlay(live, schema);
    let settings = Settings { descriptions: Descriptions::Keep, ..settings.clone() };
    evolution.changes.extend(compare_settings(&live.settings, &settings, Target::Table).0);
    evolution
}

/// The first change to the table that is not a new column.
pub(super) fn difference(live: &LiveTable, schema: &Schema, settings: &Settings) -> Option<String> {
    let is_difference = |change: &&Change| {
        change.is_refused() || (change.writes() && change.rule() != Rule::ColumnAdded)
    };
    plan(live, schema, settings).changes.iter().find(is_difference).map(headline)
}

fn baseline_of(project: &Project, table: &ProjectTable, live: &LiveTable) -> Result<TableFacts> {
    validate(&table.schema, &table.settings)?;
    let evolution = plan(live, &table.schema, &table.settings);
    if let Some(change) = evolution.changes.iter().find(|change| change.is_refused()) {
        return Err(AdoptError::Refused(change.message()).into());
    }
    Ok(TableFacts {
        places: project.config.places_of(&table.entry),
        is_adopted: true,
        columns: Arc::new(evolution.merged),
        ..TableFacts::default()
    })
}

/// Judges the whole project, with each adopted table as its own baseline. `known` are the tables that
/// it has already, by their keys. The files get each column of both kinds.
pub(super) fn judge<'p>(
    project: &'p Project,
    tables: &[Adoptee],
    known: &[(String, &LiveTable)],
) -> Result<Review<'p>, Failure> {
    let by_key: HashMap<_, _> = project.tables.iter().map(|table| (table.name(), table)).collect();
    let baselines = Failure::of_tables(
        tables
            .par_iter()
            .map(|table| baseline_of(project, by_key[&*table.key], table.live))
            .collect::<Vec<_>>(),
    )?;
    let history = project.history()?;
    let mut evidence = Evidence::of_history(project, &history)?;
    for (table, baseline) in tables.iter().zip(baselines) {
        // Files that the project has had for this table may know more than the table, and go on counting.
        if evidence.knows(&table.key) {
            evidence.seen.insert(table.key.clone(), baseline.columns);
        } else {
            evidence.adopted.insert(table.key.clone(), baseline);
        }
    }
    for (key, live) in known {
        let Some(table) = by_key.get(key.as_str()) else { continue };
        evidence.seen.insert(key.clone(), Arc::new(overlay(live, &table.schema).merged));
    }
    Ok(project.review(&history, &evidence, &Requests::default())?)
}

/// Where a protected field meets an open column, declares a column that exists to be open. One that
/// is yet to be added gets the field's protection. Returns `true` if it wrote anything.
pub(super) fn settle_tags(entries: &mut Entries, tables: &[Adoptee], verdicts: &[Verdict]) -> bool {
    let mut has_written = false;
    for (table, verdict) in tables.iter().zip(verdicts_of(tables, verdicts)) {
        for change in verdict.changes.iter().filter(|change| change.is_refused()) {
            let path = Path::find(&verdict.table.schema, change.column());
            let Some(path) = path.and_then(|(_, path)| path.fields) else { continue };
            let tag = match change.kind() {
                _ if change.rule() != Rule::ColumnUnprotected => continue,
                _ if table.live.schema.find_path(change.column()).is_some() => "",
                ChangeKind::TaggedFieldExposed { tag, .. } => tag,
                _ => {
                    has_written |= entries.ignore(table, &path);
                    continue;
                }
            };
            has_written |= entries.override_column(table, &path, OverrideKey::PolicyTag, tag);
        }
    }
    has_written
}

fn verdicts_of<'v, 'p>(tables: &[Adoptee], verdicts: &'v [Verdict<'p>]) -> Vec<&'v Verdict<'p>> {
    let by_key: HashMap<_, _> =
        verdicts.iter().map(|verdict| (verdict.table.name(), verdict)).collect();
    tables.iter().map(|table| by_key[&*table.key]).collect()
}

/// Ignores each field that would get an open column, though it may be the new form of a protected one
/// that no field fills. Returns `true` if it wrote anything.
pub(super) fn hold_back_successors(
    entries: &mut Entries,
    tables: &[Adoptee],
    project: &Project,
) -> bool {
    let mut has_written = false;
    for table in tables.iter().filter(|table| table.live.schema.has(&Column::is_guarded)) {
        let Some(ProjectTable { schema, .. }) = project.table(&table.key) else { continue };
        let mut orphans = table.live.schema.select(Column::is_guarded);
        orphans.retain(|(path, _)| schema.find_path(path).is_none_or(|own| own.source.is_none()));
        if orphans.is_empty() {
            continue;
        }
        let parent =
            |path: &str| path.rsplit_once('.').map(|(parent, _)| fold_case(parent).into_owned());
        for (path, column) in
            schema.select(|column| !column.is_record() && column.policy_tags.is_none())
        {
            let is_like = |(old_path, old): &(String, &Column)| {
                is_named_like(&old.name, &column.name)
                    || (old.ty.kind == column.ty.kind && parent(old_path) == parent(&path))
            };
            if table.live.schema.find_path(&path).is_none()
                && orphans.iter().any(is_like)
                && let Some(fields) = Path::find(schema, &path).and_then(|(_, path)| path.fields)
            {
                has_written |= entries.ignore(table, &fields);
            }
        }
    }
    has_written
}

/// The columns that `apply` would add to the table.
pub(super) fn lacking(live: &LiveTable, schema: &Schema) -> Vec<String> {
    let changes = overlay(live, schema).changes;
    let added = changes.iter().filter(|change| matches!(change.kind(), ChangeKind::ColumnAdded(_)));
    added.map(|change| change.column().to_owned()).collect()
}

/// The same for each adopted table, unless it is refused.
pub(super) fn lacking_columns(
    tables: &[Adoptee],
    verdicts: &[Verdict],
) -> Result<Vec<Vec<String>>, Failure> {
    Failure::of_tables(tables.iter().zip(verdicts_of(tables, verdicts)).map(|(table, verdict)| {
        match verdict.changes.iter().find(|change| change.is_refused()) {
            Some(change) => Err(AdoptError::Refused(change.message()).into()),
            None => Ok(lacking(table.live, &verdict.table.schema)),
        }
    }))
}
