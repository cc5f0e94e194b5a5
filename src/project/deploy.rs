//! A project's tables, checked and ready to be planned.

use std::borrow::Cow;
use std::sync::Arc;

use super::config::FILE_NAME;
use super::{Project, ProjectError, ProjectTable};
use crate::error::{Problem, Result, problem_kind};
use crate::evolve::Severity;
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
        for (id, mut verdict) in ids.into_iter().zip(self.judge_before_use()?) {
            // A change that writes something is judged again against the table itself.
            verdict
                .changes
                .retain(|change| change.severity() == Severity::Warning && !change.writes());
            tables.push(Table {
                id,
                schema: match self.schema_in_env(Cow::Borrowed(&verdict.table.schema)) {
                    Cow::Borrowed(_) => verdict.table.schema.clone(),
                    Cow::Owned(schema) => Arc::new(schema),
                },
                settings: self.settings_in_env(verdict.table),
                recorded: match verdict.schema {
                    Cow::Owned(schema) => Some(schema),
                    Cow::Borrowed(_) => None,
                },
                warnings: verdict.changes,
                situation: verdict.situation,
            });
        }
        Ok(tables)
    }

    pub(super) fn id_of(&self, table: &ProjectTable) -> Result<TableId> {
        let place = self.place_of(table)?;
        let missing = |part| {
            NoPlace { table: table.entry.key.clone(), part }.at(&table.entry.settings.lines.table)
        };
        Ok(TableId {
            project: place.project.ok_or_else(|| missing("project"))?,
            dataset: place.dataset.ok_or_else(|| missing("dataset"))?,
            table: place.table.ok_or_else(|| missing("table"))?,
        })
    }
}
