//! `migrate`: reads the tables and their baseline, and gives the SQL.

use foldhash::HashSet;

use super::Project;
use super::baseline::Baselines;
use super::git::History;
use super::verdict::Verdict;
use crate::error::{Problem, Result, problem_kind};
use crate::evolve::{Change, ChangeKind, Differ, Rule, headline, to_allow};
use crate::export::migration::{
    IngestionTimes, add_sources, comment, copy, forget_other_fields, in_place,
};
use crate::schema::Schema;
use crate::table::{LiveTable, Store, TableId};
use crate::text::nearest;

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
    /// The SQL that changes the project's one table in place.
    pub(crate) async fn migration(&self, store: &Store) -> Result<String> {
        let (mut live, history) = (self.read_own_table(store).await?, self.history()?);
        let verdict = self.judge(&self.parents(&history)?)?.remove(0);
        if let Some(baseline) = baseline_for(&verdict, &live.id) {
            add_sources(&mut live.schema, baseline, &verdict.table.schema);
        }
        let table = verdict.table;
        let is_waived =
            |change: &Change| table.entry.allow.iter().any(|allow| allow.waives(change));
        let mut sql =
            in_place(&live, &table.schema, &table.settings, &verdict.situation, is_waived)?;
        if sql.is_empty() {
            sql = comment(&format!("{} needs no SQL.", live.id));
        }
        sql += &misspelt_drops(&live.schema, &verdict);
        // The table needs nothing more for these, though the baseline does not know that.
        let is_settled = |change: &&Change| {
            change.is_refused()
                && matches!(
                    change.rule(),
                    Rule::TypeChanged | Rule::ColumnRenamed | Rule::RequiredColumnAdded
                )
        };
        let settled: Vec<_> = verdict.changes.iter().filter(is_settled).collect();
        if let Some(entries) = to_allow(&settled, "migrated by SQL") {
            sql += &comment(&format!(
                "Once every environment's table is changed, `check` passes if you {entries}"
            ));
        }
        Ok(format!("{}\n", sql.trim_end()))
    }

    /// The SQL that fills the project's one table from `from`.
    pub(crate) async fn migration_from(
        &self,
        store: &Store,
        from: &TableId,
        times: IngestionTimes,
    ) -> Result<String> {
        let table = self.only_table()?;
        if self.id_of(table)? == *from {
            return Err(MigrateError::SameTable(from.clone()).into());
        }
        let (new, history) = (self.read_own_table(store).await?, self.history()?);
        let mut old = store.read_table(from).await?.ok_or_else(|| {
            MigrateError::NoTable(from.clone(), "check the name that --from gives")
        })?;
        let verdict = self.judge(&self.parents(&history)?)?.remove(0);
        let pending =
            Differ::on_table(&new.schema, &table.schema, None, &verdict.situation).changes;
        if let Some(change) =
            pending.iter().find(|change| change.is_refused() || change.rule() == Rule::ColumnAdded)
        {
            return Err(MigrateError::NotApplied { table: new.id, change: headline(change) }.into());
        }
        let mut remark = String::new();
        if let Some(baseline) = baseline_for(&verdict, from) {
            add_sources(&mut old.schema, baseline, &table.schema);
        } else if let Some((revision, baseline)) = self.earlier_baseline(&history, from)? {
            add_sources(&mut old.schema, &baseline, &table.schema);
            remark = comment(&format!(
                "The old table's fields are those of commit {revision}, the last that has it."
            ));
        } else {
            remark = comment(
                "No baseline has the old table, so columns pair by name alone, and no rename is followed.",
            );
        }
        let changes = Differ::offline(&old.schema, &table.schema, &verdict.situation).changes;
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
        forget_other_fields(&mut old.schema, &verdict.schema, &|name| messages.contains(name));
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

    /// The move to a new table is often committed and applied before the rows are copied.
    fn earlier_baseline(
        &self,
        history: &History,
        id: &TableId,
    ) -> Result<Option<(String, Schema)>> {
        let Some(config) = &self.config.path else { return Ok(None) };
        for revision in history.before_changes_to(config)? {
            let baseline = Baselines::at(&revision, self)?.of(self.only_table()?)?;
            if let Some(baseline) =
                baseline.filter(|baseline| baseline.places.reaches(id.clone().into()))
            {
                return Ok(Some((revision.name.clone(), baseline.schema.into_owned())));
            }
        }
        Ok(None)
    }
}

/// A comment for each `dropped` entry that names no column, and is nearly the name of a retired one.
/// The column may also have been dropped already, so this is no error.
fn misspelt_drops(table: &Schema, verdict: &Verdict) -> String {
    let retired = verdict.schema.select(|column| column.is_retired);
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

/// A baseline says nothing of a table that it was not made for.
fn baseline_for<'v>(verdict: &'v Verdict, id: &TableId) -> Option<&'v Schema> {
    let mut baselines = verdict.baselines.iter().flatten();
    baselines
        .find(|baseline| baseline.places.reaches(id.clone().into()))
        .map(|baseline| &*baseline.schema)
}
