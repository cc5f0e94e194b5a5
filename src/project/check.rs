//! `check` and `generate`: the project against its git history, and its files against both.

use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;

use super::before_use::report_of;
use super::evidence::Evidence;
use super::stale_files::Update;
use super::verdict::{Judgement, Verdict};
use super::{Project, ProjectError};
use crate::config::ConfigError;
use crate::error::Result;
use crate::evolve::{Change, ChangeKind, Report, Rule, TableReport, Target};
use crate::files::Files;
use crate::git::History;
use crate::lock::{Accept, Requests};

/// What [`Project::check`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// The changes, and the files that are stale.
    pub report: Report,
    /// What the project was compared with.
    pub compared: Compared,
}

/// What [`Project::generate`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Generated {
    /// The changes. If one is refused, nothing was written.
    pub report: Report,
    /// The files that were written.
    pub written: Vec<PathBuf>,
}

/// What a project was compared with.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[non_exhaustive]
pub enum Compared {
    /// The git revision of this name.
    #[display("Compared with {_0}.")]
    Revision(String),
    /// A revision that the working tree does not differ from.
    #[display(
        "Nothing differs from {_0}, so it was compared with itself. In CI, pass --against the base branch."
    )]
    Itself(String),
    /// The files in `schema_dir`, since there is no commit.
    #[display("Compared with the schema files on disk, since there is no git commit.")]
    Disk,
    /// There is no commit and no `schema_dir`.
    #[display("There is no git commit and no schema_dir, so nothing to compare with.")]
    Nothing,
}

pub(crate) struct Review<'a> {
    pub judgement: Judgement<'a>,
    /// `None` if there is no `schema_dir`.
    pub update: Option<Update>,
    removed_tables: Vec<TableReport>,
}

impl Review<'_> {
    fn report(&self) -> Report {
        let mut report = report_of(&self.judgement.verdicts);
        report.tables.extend(self.removed_tables.iter().cloned());
        report
    }
}

impl Project {
    /// Judges the change since the baseline, offline, as `check` does.
    pub fn check(&self) -> Result<Check> {
        let history = self.history()?;
        let evidence = Evidence::of_history(self, &history)?;
        let mut review = self.review(&history, &evidence, &Requests::default())?;
        if let Some(update) = &review.update {
            update.report(&mut review.judgement.verdicts, Target::File);
        }
        let report = review.report();
        let is_unchanged = review.judgement.verdicts.iter().all(Verdict::is_unchanged);
        // Freeing the facts of many tables would be felt, so it is done while git looks at the files.
        let (compared, ()) = rayon::join(
            || self.compared(&history, &report, is_unchanged),
            || drop((evidence, review)),
        );
        Ok(Check { compared, report })
    }

    /// Brings the files in `schema_dir` up to date, unless a change is refused.
    pub fn generate(&self) -> Result<Generated> {
        self.generate_with(&Requests::default())
    }

    /// Does the same, and records in the lock that these changes were meant.
    ///
    /// It is an error if a rule or a pattern matches nothing. If another change is still refused,
    /// nothing is written.
    pub fn generate_accepting(&self, accept: &Accept) -> Result<Generated> {
        self.generate_with(&Requests::of(accept)?)
    }

    fn generate_with(&self, requests: &Requests) -> Result<Generated> {
        if self.config.schema_dir.is_none() {
            return Err(ConfigError::NoSchemaDir.into());
        }
        if self.staged.is_some() {
            return Err(ProjectError::GeneratingStaged.into());
        }
        let history = self.history()?;
        let review = self.review(&history, &Evidence::of_history(self, &history)?, requests)?;
        let (report, mut written) = (review.report(), Vec::new());
        requests.refuse_unmatched(&report)?;
        if let Some(update) = review.update.filter(|_| !report.is_refused()) {
            self.forget_row_facts();
            written = update.write(&review.judgement.verdicts)?;
        }
        // Freeing thousands of schemas on one core would be felt.
        review.judgement.verdicts.into_par_iter().for_each(drop);
        Ok(Generated { report, written })
    }

    pub(crate) fn history(&self) -> Result<History> {
        for table in &self.tables {
            self.place_of(table)?;
        }
        let history = History::around(&self.config.folder)?;
        match (&self.against, &self.config.against) {
            (Some(branch), _) => history.against(branch),
            // The config's branch is for when there is a history, which a deploy image may lack.
            (None, Some(branch)) if !history.parents.is_empty() => history.against(branch),
            _ => Ok(history),
        }
    }

    pub(crate) fn review(
        &self,
        history: &History,
        evidence: &Evidence,
        requests: &Requests,
    ) -> Result<Review<'_>> {
        let mut judgement = self.judge(evidence, requests)?;
        if let Some(head) = &history.descendant
            && judgement.verdicts.iter().any(|verdict| !verdict.accepted_later.is_empty())
        {
            let since_head = self.judge(&Evidence::at(head, self)?, requests)?;
            judgement.verdicts.iter_mut().zip(&since_head.verdicts).for_each(waive_accepted_steps);
        }
        // A refused rename also makes `partition` or `cluster` name a missing column. The rename is the
        // cause, so it is what gets reported.
        let mut changes = judgement.verdicts.iter().flat_map(|verdict| &verdict.changes);
        if !changes.any(|change| change.is_refused() && change.rule() == Rule::ColumnRenamed) {
            self.validate()?;
        }
        for Verdict { changes, unused_allows, .. } in &mut judgement.verdicts {
            for allow in unused_allows {
                let kind = ChangeKind::UnusedAllow(allow.rule);
                changes.push(Change::to_column(&allow.column, kind, Target::File).at(&allow.line));
            }
        }
        let removed_tables = self.removed_tables(evidence, &mut judgement.shared, requests)?;
        Ok(Review { update: self.update_for(&judgement)?, judgement, removed_tables })
    }

    fn compared(&self, history: &History, report: &Report, is_unchanged: bool) -> Compared {
        // Git would hash again the files that were just found to be the same.
        let mut unchanged_folder = self.config.schema_dir.as_deref();
        if !is_unchanged || unchanged_folder == Some(&self.config.folder) {
            unchanged_folder = None;
        }
        let has_changes = report.changes().any(|(_, change)| {
            change.writes() || (change.is_refused() && change.rule() != Rule::SchemaFileStale)
        });
        match &history.parents[..] {
            [] if self.config.schema_dir.is_some() => Compared::Disk,
            [] => Compared::Nothing,
            [only]
                if !has_changes
                    && self
                        .config
                        .path
                        .iter()
                        .all(|path| only.revision.real_path(path).is_some())
                    && only.revision.matches_working_tree(unchanged_folder) =>
            {
                Compared::Itself(only.revision.name.clone())
            }
            all => Compared::Revision(all.iter().map(|one| &one.revision.name).join(" and ")),
        }
    }
}

/// Several commits may each have accepted a change of one column, which against an earlier baseline
/// look like one other change. That passes if nothing about the column is refused since the last.
fn waive_accepted_steps((verdict, since_head): (&mut Verdict, &Verdict)) {
    for change in since_head.changes.iter().filter(|change| change.is_refused()) {
        verdict.accepted_later.remove(change.column());
    }
    for change in verdict.changes.iter_mut().filter(|change| change.is_refused()) {
        if let Some(permission) = verdict.accepted_later.get(change.column()) {
            change.permit(permission.clone());
        }
    }
}
