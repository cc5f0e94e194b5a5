//! A project's tables, checked and ready to be planned.

use std::sync::Arc;

use foldhash::HashMap;

use super::verdict::Judgement;
use super::{Project, ProjectError, ProjectTable};
use crate::config::FILE_NAME;
use crate::error::{Problem, Result, problem_kind};
use crate::evolve::Severity;
use crate::lock::TableFacts;
use crate::schema::Schema;
use crate::table::{Table, TableId};

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("table `{table}` has no {part}")]
#[diagnostic(help(
    "set `{part} = \"…\"` in {FILE_NAME}, or with -m pass --table PROJECT.DATASET.TABLE"
))]
struct NoPlace {
    table: String,
    part: &'static str,
}
problem_kind!(NoPlace, Config);

impl Project {
    /// The tables as they should be in the environment, for [`Store::plan`](crate::Store::plan).
    ///
    /// They are first checked against the files in `schema_dir`. An unsafe change is an error of
    /// kind [`Refused`](crate::ErrorKind::Refused).
    pub fn checked_tables(&self) -> Result<Vec<Table>> {
        let ids = self.tables.iter().map(|table| self.id_of(table)).collect::<Result<Vec<_>>>()?;
        if ids.is_empty() {
            return Err(ProjectError::NoTables.into());
        }
        self.validate()?;
        let mut tables = Vec::new();
        let Judgement { verdicts, shared, types, .. } = self.judge_before_use()?;
        let mut left = self.left_in_env(&shared.left_tables);
        for (id, mut verdict) in ids.into_iter().zip(verdicts) {
            // A change that writes something is judged again against the table itself.
            verdict
                .changes
                .retain(|change| change.severity() == Severity::Warning && !change.writes());
            tables.push(Table {
                id,
                schema: self.schema_in_env(verdict.table.schema.clone()),
                settings: self.settings_in_env(verdict.table),
                recorded: verdict.facts.columns,
                types: types.clone(),
                predecessors: left.remove(verdict.table.name()).unwrap_or_default(),
                warnings: verdict.changes,
                situation: verdict.case.situation,
            });
        }
        Ok(tables)
    }

    /// For each entry's key, the tables that it has left in this environment, with their columns.
    fn left_in_env<'a>(
        &self,
        left: &'a [TableFacts],
    ) -> HashMap<&'a str, Vec<(TableId, Arc<Schema>)>> {
        let mut by_key: HashMap<_, Vec<_>> = HashMap::default();
        for table in left {
            if let (Some(key), Some(place)) =
                (table.left_by(), table.places.in_env(self.env.as_deref()))
                && let Ok(id) = TableId::of(place.clone())
            {
                by_key.entry(key).or_default().push((id, table.columns.clone()));
            }
        }
        by_key
    }

    pub(super) fn id_of(&self, table: &ProjectTable) -> Result<TableId> {
        TableId::of(self.place_of(table)?).map_err(|part| {
            NoPlace { table: table.entry.key.clone(), part }.at(&table.entry.settings.lines.table)
        })
    }
}
