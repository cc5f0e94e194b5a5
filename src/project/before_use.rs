//! The verdict against the files as they are, for whoever is about to use the tables.

use super::Project;
use super::baseline::Conflicts;
use super::evidence::Evidence;
use super::verdict::{Judgement, Verdict};
use crate::error::Result;
use crate::evolve::{Refusal, Report, TableReport, Target};
use crate::lock::Requests;

impl Project {
    /// A refused change is an error. Files that are stale or missing are only warned of.
    pub(crate) fn judge_before_use(&self) -> Result<Judgement<'_>> {
        let mut judgement = self.judge_against_files()?;
        if judgement.verdicts.iter().any(Verdict::is_refused) {
            return Err(Refusal::Unsafe(report_of(&judgement.verdicts)).into());
        }
        // A build script may name its tables itself. With no config it cannot run `generate`, so stale
        // files are not its concern.
        if self.config.path.is_some()
            && let Some(update) = self.update_for(&judgement)?
        {
            update.report(&mut judgement.verdicts, Target::Table);
        }
        Ok(judgement)
    }

    pub(super) fn judge_against_files(&self) -> Result<Judgement<'_>> {
        if self.config.schema_dir.is_none() {
            return Ok(self.unjudged());
        }
        self.judge(&Evidence::of_files(self, Conflicts::Refuse)?, &Requests::default())
    }
}

pub(crate) fn report_of(verdicts: &[Verdict]) -> Report {
    let report = |verdict: &Verdict| TableReport {
        table: verdict.table.name().to_owned(),
        changes: verdict.changes.clone(),
    };
    let mut report = Report { tables: verdicts.iter().map(report).collect() };
    report.share_remedies(verdicts.iter().map(|verdict| verdict.table.schema()));
    report
}
