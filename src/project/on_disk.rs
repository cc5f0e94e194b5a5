//! The verdict against the files as they are, for whoever is about to use the tables.

use super::Project;
use super::baseline::Baselines;
use super::stored::StoredTable;
use super::update::Update;
use super::verdict::{Parent, Verdict};
use crate::error::Result;
use crate::evolve::{Refusal, Report, TableReport, Target};
use crate::parallel;

impl Project {
    /// A refused change is an error. Files that are stale or missing are only warned of.
    pub(crate) fn judge_before_use(&self) -> Result<Vec<Verdict<'_>>> {
        if self.config.schema_dir.is_none() {
            return Ok(self.tables.iter().map(|table| self.unjudged(table)).collect());
        }
        let mut verdicts = self.judge(&[Parent::new(Baselines::of_files(self)?)])?;
        if verdicts.iter().any(Verdict::is_refused) {
            return Err(Refusal::Unsafe(report_of(&verdicts)).into());
        }
        // Without a config, `generate` cannot be run, and the files are another project's to keep.
        if self.config.path.is_some() {
            parallel::try_map_mut(&mut verdicts, |verdict| {
                let Some(paths) = self.paths_of(verdict.table) else { return Ok(()) };
                if verdict.is_unchanged() {
                    return Ok(());
                }
                let stored = StoredTable::read(self.files(), &paths)?;
                let findings = Update::of(verdict, paths, &stored).findings(verdict, Target::Table);
                verdict.changes.extend(findings);
                Ok(())
            })?;
        }
        Ok(verdicts)
    }
}

pub(crate) fn report_of(verdicts: &[Verdict]) -> Report {
    let report = |verdict: &Verdict| TableReport {
        table: verdict.table.name().to_owned(),
        changes: verdict.changes.clone(),
    };
    let mut report = Report { tables: verdicts.iter().map(report).collect() };
    report.share_remedies(verdicts.iter().map(|verdict| &*verdict.schema));
    report
}
