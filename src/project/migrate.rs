//! `migrate`: reads the tables and their baseline, and gives the SQL.

use foldhash::HashSet;

use super::Project;
use super::evidence::Evidence;
use super::verdict::{Judgement, Verdict};
use crate::error::{Problem, Result, problem_kind};
use crate::evolve::{Change, ChangeKind, Differ, Rule, headline, migrated_command, to_allow};
use crate::lock::trace::{add_enum_values, add_sources, forget_other_fields};
use crate::lock::{Requests, compare};
use crate::migrate::{IngestionTimes, comment, copy, in_place};
use crate::schema::{Schema, Standing};
use crate::table::{LiveTable, Store, TableId};
use crate::text::nearest;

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
}
problem_kind!(MigrateError, Table);

impl Project {
    /// The SQL that changes the project's one table in place, as `migrate` prints it. Nothing is run.
    ///
    /// Choose the table with [`ProjectBuilder::only`](crate::ProjectBuilder::only).
    pub async fn migration(&self, store: &Store) -> Result<String> {
        let (mut live, judgement) =
            (self.read_own_table(store).await?, self.judge_as_check_does()?);
        let (verdict, table) = (&judgement.verdicts[0], self.only_table()?);
        if let Some(recorded) = recorded_columns(&judgement, &live.id) {
            add_sources(&mut live.schema, &recorded, &table.schema);
        }
        let waived: HashSet<_> = verdict
            .changes
            .iter()
            .filter(|change| change.is_waived())
            .map(|change| (change.rule(), change.column()))
            .collect();
        let is_waived = |change: &Change| {
            waived.contains(&(change.rule(), change.column()))
                || table.entry.allow.iter().any(|allow| allow.waives(change))
        };
        let mut sql =
            in_place(&live, &table.schema, &table.settings, verdict.situation(), is_waived)?;
        if sql.is_empty() {
            sql = comment(&format!("{} needs no SQL.", live.id));
        }
        sql += &misspelt_drops(&live.schema, verdict);
        // Once the SQL has run the table has these changes, but `check` refuses them until they are accepted.
        let is_settled = |change: &&Change| {
            change.is_refused()
                && matches!(
                    change.rule(),
                    Rule::TypeChanged | Rule::ColumnRenamed | Rule::RequiredColumnAdded
                )
        };
        let settled: Vec<_> = verdict.changes.iter().filter(is_settled).collect();
        if let Some(command) = migrated_command(&settled) {
            sql += &comment(&format!(
                "Once every environment's table is changed, record that with:\n{command}"
            ));
        } else if let Some(entries) = to_allow(&settled, "migrated by SQL") {
            sql += &comment(&format!(
                "Once every environment's table is changed, `check` passes if you {entries}"
            ));
        }
        Ok(format!("{}\n", sql.trim_end()))
    }

    /// The SQL that fills the project's one table from the one at `project.dataset.table`.
    pub async fn migration_from(
        &self,
        store: &Store,
        from: &str,
        times: IngestionTimes,
    ) -> Result<String> {
        let from = &TableId::parse(from)?;
        let table = self.only_table()?;
        if self.id_of(table)? == *from {
            return Err(MigrateError::SameTable(from.clone()).into());
        }
        let new = self.read_own_table(store).await?;
        let mut old = store.read_table(from).await?.ok_or_else(|| {
            MigrateError::NoTable(from.clone(), "check the name that --from gives")
        })?;
        let judgement = self.judge_as_check_does()?;
        let verdict = &judgement.verdicts[0];
        let pending =
            Differ::on_table(&new.schema, &table.schema, None, verdict.situation()).changes;
        if let Some(change) =
            pending.iter().find(|change| change.is_refused() || change.rule() == Rule::ColumnAdded)
        {
            return Err(MigrateError::NotApplied { table: new.id, change: headline(change) }.into());
        }
        let mut remark = String::new();
        match recorded_columns(&judgement, from) {
            Some(recorded) => add_sources(&mut old.schema, &recorded, &table.schema),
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
        Ok(remark + &copy(&old, &new, &table.schema, &table.entry.dropped, times)?)
    }

    async fn read_own_table(&self, store: &Store) -> Result<LiveTable> {
        let id = self.id_of(self.only_table()?)?;
        let table = store.read_table(&id).await?;
        Ok(table.ok_or(MigrateError::NoTable(
            id,
            "`apply` creates it. To fill it from another table, then pass --from",
        ))?)
    }

    fn judge_as_check_does(&self) -> Result<Judgement<'_>> {
        self.judge(&Evidence::of_history(self, &self.history()?)?, &Requests::default())
    }
}

/// A comment for each `dropped` entry that names no column, and is nearly the name of a retired one.
/// The column may also have been dropped already, so this is no error.
fn misspelt_drops(table: &Schema, verdict: &Verdict) -> String {
    let retired = verdict.facts.columns.select(|column| column.standing == Standing::Retired);
    let mut comments = String::new();
    for (path, _) in verdict.table.entry.dropped.paths() {
        if table.find_path(path).is_none()
            && let Some(meant) = nearest(path, 2, retired.iter().map(|(path, _)| path.as_str()))
        {
            comments += &comment(&format!(
                "`dropped` has {path}, which the table does not. If you meant {meant}, correct that: its data stays."
            ));
        }
    }
    comments
}

/// The columns that the lock has for the table with this id, which the entry fills or has left.
fn recorded_columns(judgement: &Judgement, id: &TableId) -> Option<Schema> {
    let mut tables = judgement.verdicts[0].case.earlier().chain(&judgement.shared.left_tables);
    let mut columns =
        Schema::clone(&tables.find(|facts| facts.places.include(&id.clone().into()))?.columns);
    add_enum_values(&mut columns, &judgement.shared.types);
    Some(columns)
}
