//! Judges the new config as `check` will, and writes the files from the tables.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use super::entries::Entries;
use super::{AdoptError, Adoptee, Failure};
use crate::error::Result;
use crate::evolve::{
    Change, ChangeKind, Descriptions, Differ, Evolution, Path, Rule, Situation, Take, Target,
    headline,
};
use crate::files::Disk;
use crate::parallel;
use crate::project::baseline::{Baseline, Knowledge};
use crate::project::places::Places;
use crate::project::stored::StoredTable;
use crate::project::update::Update;
use crate::project::verdict::Verdict;
use crate::project::{Project, ProjectTable};
use crate::schema::{OverrideKey, Schema};
use crate::table::{LiveTable, Settings, compare_settings, validate};

/// The table's columns with their fields, and the fields that it lacks. A column with no field is retired.
fn overlay(live: &LiveTable, schema: &Schema) -> Evolution {
    let situation =
        Arc::new(Situation { descriptions: Descriptions::Keep, ..Situation::default() });
    Differ::on_table(&live.schema, schema, Some(&live.schema), &situation)
}

/// What `plan` would say of the table, without its descriptions.
fn plan(live: &LiveTable, table: &ProjectTable) -> Evolution {
    let mut evolution = overlay(live, &table.schema);
    let settings = Settings { descriptions: Descriptions::Keep, ..table.settings.clone() };
    evolution.changes.extend(compare_settings(&live.settings, &settings, Target::Table).0);
    evolution
}

/// The first change to the table that is not a new column.
pub(super) fn difference(live: &LiveTable, table: &ProjectTable) -> Option<String> {
    let is_difference = |change: &&Change| {
        change.is_refused() || (change.writes() && change.rule() != Rule::ColumnAdded)
    };
    plan(live, table).changes.iter().find(is_difference).map(headline)
}

fn baseline_of(
    project: &Project,
    table: &ProjectTable,
    live: &LiveTable,
) -> Result<Baseline<'static>> {
    validate(&table.schema, &table.settings)?;
    let evolution = plan(live, table);
    if let Some(change) = evolution.changes.iter().find(|change| change.is_refused()) {
        return Err(AdoptError::Refused(change.message()).into());
    }
    Ok(Baseline {
        schema: Cow::Owned(evolution.merged),
        places: Places::of(&project.config, &table.entry),
        settings: None,
        knowledge: Knowledge::Adoption,
        is_adopted: true,
    })
}

/// Judges the whole project, with each adopted table as its own baseline.
pub(super) fn judge<'p>(
    project: &'p Project,
    tables: &[Adoptee],
) -> Result<Vec<Verdict<'p>>, Failure> {
    let by_key: HashMap<_, _> = project.tables.iter().map(|table| (table.name(), table)).collect();
    let baselines = Failure::of_tables(parallel::map(tables, |table| {
        baseline_of(project, by_key[&*table.key], table.live)
    }))?;
    let history = project.history()?;
    let mut parents = project.parents(&history)?;
    for (table, baseline) in tables.iter().zip(baselines) {
        // Files that the project has had for this table may know more than the table, and go on counting.
        if !parents.iter().any(|parent| parent.baselines.knows(by_key[&*table.key])) {
            parents[0].adopted.insert(table.key.clone(), baseline);
        }
    }
    Ok(project.review(&history, &parents)?.verdicts)
}

/// Where a tagged field meets an open column, declares a column that exists to be open, and gives the
/// tag to one that is yet to be added. Returns `true` if it wrote anything.
pub(super) fn settle_tags(entries: &mut Entries, tables: &[Adoptee], verdicts: &[Verdict]) -> bool {
    let mut has_written = false;
    for (table, verdict) in tables.iter().zip(verdicts_of(tables, verdicts)) {
        for change in verdict.changes.iter().filter(|change| change.is_refused()) {
            if let ChangeKind::TaggedFieldExposed { tag, .. } = change.kind()
                && let Some(path) = field_path(&verdict.schema, change.column())
            {
                let tag =
                    if table.live.schema.find_path(change.column()).is_some() { "" } else { tag };
                has_written |= entries.override_column(table, &path, OverrideKey::PolicyTag, tag);
            }
        }
    }
    has_written
}

fn field_path(mut record: &Schema, column_path: &str) -> Option<String> {
    let mut path = Path::root();
    for name in column_path.split('.') {
        let column = record.find(name)?;
        (path, record) = (path.child(column), &column.fields);
    }
    path.fields
}

fn verdicts_of<'v, 'p>(tables: &[Adoptee], verdicts: &'v [Verdict<'p>]) -> Vec<&'v Verdict<'p>> {
    let by_key: HashMap<_, _> =
        verdicts.iter().map(|verdict| (verdict.table.name(), verdict)).collect();
    tables.iter().map(|table| by_key[&*table.key]).collect()
}

/// For each adopted table, the number of columns that `apply` would add, unless it is refused.
pub(super) fn lacking_columns(
    tables: &[Adoptee],
    verdicts: &[Verdict],
) -> Result<Vec<usize>, Failure> {
    Failure::of_tables(tables.iter().zip(verdicts_of(tables, verdicts)).map(|(table, verdict)| {
        if let Some(change) = verdict.changes.iter().find(|change| change.is_refused()) {
            return Err(AdoptError::Refused(change.message()).into());
        }
        let changes = overlay(table.live, &verdict.table.schema).changes;
        Ok(changes
            .iter()
            .filter(|change| matches!(change.kind(), ChangeKind::ColumnAdded(_)))
            .count())
    }))
}

/// Writes the files of every table that is not refused, with each column of the tables that were seen.
/// Returns their number.
pub(super) fn write_files(
    project: &Project,
    mut verdicts: Vec<Verdict>,
    seen: &HashMap<&str, &LiveTable>,
) -> Result<usize> {
    let written = parallel::try_map_mut(&mut verdicts, |verdict| {
        let Some(paths) = project.paths_of(verdict.table).filter(|_| !verdict.is_refused()) else {
            return Ok(0);
        };
        if let Some(live) = seen.get(verdict.table.name()) {
            let on_table = overlay(live, &verdict.schema).merged;
            verdict.take_columns(&on_table, Take::Retired);
        }
        let stored = StoredTable::read(&Disk, &paths)?;
        Ok(Update::of(verdict, paths, &stored).write(verdict)?.len())
    })?;
    Ok(written.iter().sum())
}
