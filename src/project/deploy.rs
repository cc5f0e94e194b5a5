//! A project's tables, checked and ready to be planned.

use itertools::izip;

use super::verdict::Judgement;
use super::{Project, ProjectError, ProjectTable};
use crate::config::FILE_NAME;
use crate::error::{Problem, Result, problem_kind};
use crate::evolve::Severity;
use crate::lock::Renames;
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
        let ids = self.table_ids()?;
        self.validate()?;
        let mut tables = Vec::new();
        let judgement = self.judge_before_use()?;
        let (left, Judgement { verdicts, types, .. }) = (self.left_tables(&judgement), judgement);
        for (id, mut verdict, left) in izip!(ids, verdicts, left) {
            // A change that writes something is judged again against the table itself.
            verdict
                .changes
                .retain(|change| change.severity() == Severity::Warning && !change.writes());
            tables.push(Table {
                id,
                schema: self.schema_in_env(verdict.table.schema.clone()),
                settings: self.settings_in_env(verdict.table),
                renames: Renames::of(&verdict.facts),
                erased: verdict.facts.erased().map(str::to_owned).collect(),
                recorded: verdict.facts.columns,
                types: types.clone(),
                left,
                warnings: verdict.changes,
                situation: verdict.case.situation,
            });
        }
        Ok(tables)
    }

    /// It is an error if there is no table.
    pub(super) fn table_ids(&self) -> Result<Vec<TableId>> {
        let ids = self.tables.iter().map(|table| self.id_of(table)).collect::<Result<Vec<_>>>()?;
        if ids.is_empty() {
            return Err(ProjectError::NoTables.into());
        }
        Ok(ids)
    }

    pub(super) fn id_of(&self, table: &ProjectTable) -> Result<TableId> {
        TableId::of(self.place_of(table)?).map_err(|part| {
            NoPlace { table: table.entry.key.clone(), part }.at(&table.entry.settings.lines.table)
        })
    }
}
