//! `migrate`: reads the tables and their baseline, and gives the SQL.

use foldhash::HashSet;
use itertools::izip;

use super::Project;
use super::dropped::{nearest_retired, whole_columns};
use super::evidence::Evidence;
use super::verdict::{Judgement, Verdict};
use crate::error::{Error, Problem, Result, problem_kind};
use crate::evolve::{Change, ChangeKind, Differ, Rule, headline, migrated_command, to_allow};
use crate::lock::trace::{add_enum_values, add_sources, forget_other_fields};
use crate::lock::{Rename, Renames, Requests, TableFacts, compare, holding_field};
use crate::migrate::{
    InPlace, IngestionTimes, Parts, Wanted, comment, copy, erase_in_left_table, in_place,
};
use crate::schema::{Column, Schema, fold_case};
use crate::table::{LiveTable, Store, TableId};

const UNKNOWN_TABLE: &str =
    "No lock has the old table, so columns pair by name alone, and no rename is followed.
If the entry left it before its lock had version 2, pass --against a commit that has it.";

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum MigrateError {
    #[error("table {0} does not exist")]
    #[diagnostic(help("{1}"))]
    NoTable(TableId, &'static str),
    #[error("{0} cannot be copied into itself")]
    #[diagnostic(help("give the entry a new `table`, and run `generate` and `apply`"))]
    SameTable(TableId),
    #[error(
        "a copy follows the field numbers, and this entry may say that the number of `{0}` means nothing"
    )]
    #[diagnostic(help(
        "remove the entry if the field was renamed. If only numbers moved, commit that before you move the table"
    ))]
    Renumbered(String),
    #[error("{table} is not as the project declares it: {change}")]
    #[diagnostic(help("run `apply` first, so that the copy fills every column"))]
    NotApplied { table: TableId, change: String },
    #[error("{table} belongs to {}, so its rows would cross into another environment", env.as_ref().map_or("the config's top level".to_owned(), |env| format!("the environment `{env}`")))]
    #[diagnostic(help("give --from the old table of the environment that --env names"))]
    OtherEnv { table: TableId, env: Option<String> },
}
problem_kind!(MigrateError, Table);

/// Which SQL [`Project::migration`] is to give.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Migrate {
    from: Option<String>,
    times: IngestionTimes,
    parts: Parts,
}

impl Migrate {
    /// The SQL that changes each of the project's tables in place.
    pub fn in_place() -> Self {
        Self::default()
    }

    /// The SQL that fills the project's one table from the one at `project.dataset.table`. Choose the
    /// table with [`ProjectBuilder::only`](crate::ProjectBuilder::only).
    pub fn copy_from(table: impl Into<String>) -> Self {
        Self { from: Some(table.into()), ..Self::default() }
    }

    /// As `--allow-losing-ingestion-time`.
    pub fn losing_ingestion_time(self) -> Self {
        Self { times: IngestionTimes::MayBeLost, ..self }
    }

    /// As `--in-parts`.
    pub fn in_parts(self) -> Self {
        Self { parts: Parts::Several, ..self }
    }
}

/// What `migrate` prints.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Migration {
    /// The statements, with their caveats as comments.
    pub sql: String,
    /// Why there is none for the other changes.
    pub obstacles: Vec<Error>,
}

impl Project {
    /// Reads the tables, and gives the SQL that `migrate` prints. Nothing is run.
    pub async fn migration(&self, store: &Store, wanted: &Migrate) -> Result<Migration> {
        if let Some(from) = &wanted.from {
            let sql = self.copy_from(store, &TableId::parse(from)?, wanted).await?;
            return Ok(Migration { sql, obstacles: Vec::new() });
        }
        let mut ids = self.table_ids()?;
        let judgement = self.judge_as_check_does()?;
        let mut left = self.left_tables(&judgement).concat();
        left.retain(|table| !table.dropped.is_empty());
        ids.extend(left.iter().map(|table| table.id.clone()));
        let mut live = store.read_tables(&ids).await?;
        let live_left = live.split_off(self.tables.len());

        let (mut migration, mut settled) = (Migration::default(), Vec::new());
        for (id, verdict, live) in izip!(&ids, &judgement.verdicts, live) {
            match live {
                Ok(Some(live)) => {
                    let result = self.in_place(live, verdict, &judgement, wanted.parts);
                    settled.extend(settled_changes(verdict, &result));
                    migration.add(result);
                }
                Ok(None) if ids.len() == 1 => return Err(no_own_table(id)),
                Ok(None) => migration.sql += &comment(&format!("{id} does not exist.")),
                Err(error) => migration.obstacles.push(error),
            }
        }
        for (table, live) in left.iter().zip(live_left) {
            match live {
                Ok(Some(live)) => {
                    migration.add(erase_in_left_table(&live, &table.dropped, wanted.parts))
                }
                Ok(None) => {}
                Err(error) => migration.obstacles.push(error),
            }
        }
        for field in &self.config.dropped {
            let holders = holding_field(&judgement.shared.types, &field.message, &field.name);
            for (id, verdict) in ids.iter().zip(&judgement.verdicts) {
                for path in whole_columns(verdict, &holders) {
                    migration.sql += &comment(&format!(
                        "{path} of {id} holds {field} in whole messages, and no SQL here erases it there."
                    ));
                }
            }
        }
        match &ids[..] {
            _ if !migration.sql.is_empty() || !migration.obstacles.is_empty() => {}
            [only] => migration.sql = comment(&format!("{only} needs no SQL.")),
            _ => migration.sql = comment("No table needs SQL."),
        }
        migration.sql += &how_to_record(&settled);
        migration
            .sql
            .truncate(migration.sql.strip_suffix("\n\n").map_or(usize::MAX, |rest| rest.len() + 1));
        Ok(migration)
    }

    fn in_place(
        &self,
        mut live: LiveTable,
        verdict: &Verdict,
        judgement: &Judgement,
        parts: Parts,
    ) -> InPlace {
        let (table, schema) = (verdict.table, self.schema_in_env(verdict.table.schema.clone()));
        let missed = Renames::of(&verdict.facts).missed_by(&live.schema, &schema);
        for Rename { from, to } in &missed {
            if let Some(column) = live.schema.find_path_mut(from) {
                column.name.clone_from(to);
            }
        }
        if let Some(facts) = recorded_facts(verdict, judgement, &live.id) {
            add_sources(&mut live.schema, &with_enum_values(facts, judgement), &schema);
        }
        let waived: HashSet<_> = verdict
            .changes
            .iter()
            .filter(|change| change.is_waived())
            .map(|change| (change.rule(), change.column()))
            .collect();
        let wanted = Wanted {
            schema: &schema,
            settings: &self.settings_in_env(table),
            situation: verdict.situation(),
            missed: &missed,
            is_waived: &|change| {
                waived.contains(&(change.rule(), change.column()))
                    || table.entry.allow.iter().any(|allow| allow.waives(change))
            },
            is_erased: &|path| verdict.case.has_erased(path),
            parts,
        };
        let mut result = in_place(&live, &wanted);
        result.sql += &misspelt_drops(&live.schema, verdict);
        result
    }

    async fn copy_from(&self, store: &Store, from: &TableId, wanted: &Migrate) -> Result<String> {
        let table = self.only_table()?;
        let id = self.id_of(table)?;
        if id == *from {
            return Err(MigrateError::SameTable(from.clone()).into());
        }
        let judgement = self.judge_as_check_does()?;
        if let Some(env) = self.other_env_of(from, &judgement) {
            return Err(MigrateError::OtherEnv { table: from.clone(), env }.into());
        }
        let new = store.read_table(&id).await?.ok_or_else(|| no_own_table(&id))?;
        let mut old = store.read_table(from).await?.ok_or_else(|| {
            MigrateError::NoTable(from.clone(), "check the name that --from gives")
        })?;
        let (verdict, schema) = (&judgement.verdicts[0], self.schema_in_env(table.schema.clone()));
        let pending = Differ::on_table(&new.schema, &schema, None, verdict.situation()).changes;
        if let Some(change) =
            pending.iter().find(|change| change.is_refused() || change.rule() == Rule::ColumnAdded)
        {
            return Err(MigrateError::NotApplied { table: new.id, change: headline(change) }.into());
        }
        let mut remark = String::new();
        let mut dropped = verdict.situation().dropped.clone();
        match recorded_facts(verdict, &judgement, from) {
            Some(facts) => {
                let mut recorded = with_enum_values(facts, &judgement);
                // In a table that has missed a rename, the old name still holds the field's data.
                for Rename { from, to } in
                    Renames::of(facts).missed_by(&old.schema, &schema).into_iter().rev()
                {
                    if let (Some(renamed), Some(column)) =
                        (recorded.find(&to).cloned(), recorded.find_path_mut(&from))
                    {
                        *column = Column { name: from, ..renamed };
                    }
                }
                add_sources(&mut old.schema, &recorded, &schema);
                dropped.add_fields(&self.config.dropped, &recorded, Schema::EMPTY, "");
            }
            None => remark = comment(UNKNOWN_TABLE),
        }
        let changes = compare(&old.schema, &table.schema, verdict.situation()).changes;
        let has_moved = |change: &&Change| {
            matches!(
                change.kind(),
                ChangeKind::ColumnDisplaced { .. } | ChangeKind::ColumnMerged { .. }
            )
        };
        for change in changes.iter().filter(has_moved) {
            if let Some(allow) = table.entry.allow.iter().find(|allow| allow.waives(change)) {
                return Err(MigrateError::Renumbered(change.column().to_owned()).at(&allow.line));
            }
        }
        let workspace = self.workspace()?;
        let mut messages: HashSet<_> = old
            .schema
            .flatten()
            .iter()
            .filter_map(|(_, column)| Some(column.source()?.message.clone()))
            .collect();
        let in_use: HashSet<_> = self.linked.types().map(|ty| ty.name()).collect();
        messages
            .retain(|name| in_use.contains(&**name) || workspace.declares(name).unwrap_or(true));
        forget_other_fields(&mut old.schema, &verdict.facts.columns, &|name| {
            messages.contains(name)
        });
        Ok(remark + &copy(&old, &new, &schema, &dropped, wanted.times, wanted.parts)?)
    }

    fn judge_as_check_does(&self) -> Result<Judgement<'_>> {
        self.judge(&Evidence::of_history(self, &self.history()?)?, &Requests::default())
    }
}

impl Migration {
    fn add(&mut self, table: InPlace) {
        self.sql += &table.sql;
        self.obstacles.extend(table.obstacles.into_iter().map(Error::from));
    }
}

fn no_own_table(id: &TableId) -> Error {
    let help = "`apply` creates it. To fill it from another table, then pass --from";
    MigrateError::NoTable(id.clone(), help).into()
}

/// The changes that the table has once its SQL has run, and that the lock does not have yet.
fn settled_changes(verdict: &Verdict, result: &InPlace) -> Vec<Change> {
    let needs_sql =
        |rule| matches!(rule, Rule::TypeChanged | Rule::ColumnRenamed | Rule::RequiredColumnAdded);
    let refused =
        verdict.changes.iter().filter(|change| change.is_refused() && needs_sql(change.rule()));
    let mut changes = verdict.erasures();
    changes.retain(|change| !verdict.facts.has_erased(change.column()));
    changes.extend(refused.cloned());
    changes.retain(|change| !result.unsettled.contains(&*fold_case(change.column())));
    // With no SQL at all, an obstacle under another name may be the very change that was refused.
    if result.sql.is_empty() && !result.obstacles.is_empty() {
        changes.clear();
    }
    changes
}

fn how_to_record(settled: &[Change]) -> String {
    let settled = Vec::from_iter(settled);
    let start = "Once every environment's table is changed,";
    if let Some(command) = migrated_command(&settled) {
        comment(&format!("{start} record that with:\n{command}"))
    } else if let Some(entries) = to_allow(&settled, "migrated by SQL") {
        comment(&format!("{start} `check` passes if you {entries}"))
    } else {
        String::new()
    }
}

/// A comment for each `dropped` entry that names no column, and is nearly the name of a retired one.
/// The column may also have been dropped already, so this is no error.
fn misspelt_drops(table: &Schema, verdict: &Verdict) -> String {
    let mut comments = String::new();
    for (path, _) in verdict.table.entry.dropped.paths() {
        if table.find_path(path).is_none()
            && let Some(meant) = nearest_retired(path, &verdict.facts.columns)
        {
            comments += &comment(&format!(
                "`dropped` has {path}, which the table does not. If you meant {meant}, correct that: its data stays."
            ));
        }
    }
    comments
}

/// What the lock has for the table with this id, which the entry fills or has left.
fn recorded_facts<'a>(
    verdict: &'a Verdict,
    judgement: &'a Judgement,
    id: &TableId,
) -> Option<&'a TableFacts> {
    let mut tables = verdict.case.earlier().chain(&judgement.shared.left_tables);
    tables.find(|facts| facts.places.include(&id.clone().into()))
}

fn with_enum_values(facts: &TableFacts, judgement: &Judgement) -> Schema {
    let mut columns = Schema::clone(&facts.columns);
    add_enum_values(&mut columns, &judgement.shared.types);
    columns
}
