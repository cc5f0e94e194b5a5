//! A project's tables, checked and ready to be planned.

use super::config::FILE_NAME;
use super::{Project, ProjectError, ProjectTable};
use crate::error::{Problem, Result, problem_kind};
use crate::evolve::Refusal;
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
        let mut tables = Vec::new();
        for table in &self.tables {
            tables.push(Table {
                id: self.id_of(table)?,
                schema: table.schema.clone(),
                settings: table.settings.clone(),
                config_key: self.config_key(table).map(str::to_owned),
            });
        }
        if tables.is_empty() {
            return Err(ProjectError::NoTables.into());
        }
        self.validate()?;
        let report = self.report(&self.review_before_use()?);
        if report.is_refused() {
            return Err(Refusal::Unsafe(report).into());
        }
        Ok(tables)
    }

    fn id_of(&self, table: &ProjectTable) -> Result<TableId> {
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
