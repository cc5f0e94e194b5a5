//! `check` and `generate`: the project against its git history, and its files against both.

use std::fmt;
use std::path::PathBuf;

use super::baseline::{Baseline, Baselines, Knowledge};
use super::config::ConfigError;
use super::git::History;
use super::on_disk::report_of;
use super::stored::StoredTable;
use super::update::Update;
use super::verdict::{Parent, Verdict};
use super::{Project, ProjectError, ProjectTable};
use crate::error::Result;
use crate::evolve::{Change, ChangeKind, Report, Rule, TableReport, Take, Target};
use crate::files::Files;
use crate::parallel;
use crate::source::Source;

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
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compared {
    /// The git revision of this name.
    Revision(String),
    /// A revision that the working tree does not differ from.
    Itself(String),
    /// The files in `schema_dir`, since there is no commit.
    Disk,
    /// There is no commit and no `schema_dir`.
    Nothing,
}

impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Revision(name) => write!(f, "Compared with {name}."),
            Self::Itself(name) => write!(
                f,
                "Nothing differs from {name}, so it was compared with itself. In CI, pass --against the base branch."
            ),
            Self::Disk => {
                f.write_str("Compared with the schema files on disk, since there is no git commit.")
            }
            Self::Nothing => {
                f.write_str("There is no git commit and no schema_dir, so nothing to compare with.")
            }
        }
    }
}

pub(super) struct Review<'a> {
    pub verdicts: Vec<Verdict<'a>>,
    /// For each verdict, unless it is refused, it is known to be current, or there is no `schema_dir`.
    updates: Vec<Option<Update>>,
    removed_tables: Vec<TableReport>,
}

impl Review<'_> {
    fn report(&self) -> Report {
        let mut report = report_of(&self.verdicts);
        report.tables.extend(self.removed_tables.iter().cloned());
        report
    }
}

impl Project {
    /// Judges the change since the baseline, offline, as `check` does.
    pub fn check(&self) -> Result<Check> {
        let history = self.history()?;
        let mut review = self.review(&history, &self.parents(&history)?)?;
        for (verdict, update) in review.verdicts.iter_mut().zip(&review.updates) {
            let findings = update.as_ref().map(|update| update.findings(verdict, Target::File));
            verdict.changes.extend(findings.unwrap_or_default());
        }
        let report = review.report();
        let compared = self.compared(&history, &report, &review.verdicts);
        parallel::drop_all(review.verdicts);
        Ok(Check { compared, report })
    }

    /// Brings the files in `schema_dir` up to date, unless a change is refused.
    pub fn generate(&self) -> Result<Generated> {
        if self.config.schema_dir.is_none() {
            return Err(ConfigError::NoSchemaDir.into());
        }
        if self.staged.is_some() {
            return Err(ProjectError::GeneratingStaged.into());
        }
        let history = self.history()?;
        let review = self.review(&history, &self.parents(&history)?)?;
        let report = review.report();
        if report.is_refused() {
            return Ok(Generated { report, written: Vec::new() });
        }
        let updates = review.verdicts.iter().zip(&review.updates);
        let updates: Vec<_> =
            updates.filter_map(|(verdict, update)| Some((verdict, update.as_ref()?))).collect();
        let written = parallel::try_map(&updates, |(verdict, update)| update.write(verdict))?;
        parallel::drop_all(review.verdicts);
        Ok(Generated { report, written: written.concat() })
    }

    pub(super) fn history(&self) -> Result<History> {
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

    pub(super) fn review(&self, history: &History, parents: &[Parent]) -> Result<Review<'_>> {
        let mut verdicts = self.judge(parents)?;
        // A setting that names a renamed column is right again once the rename is dealt with.
        let mut changes = verdicts.iter().flat_map(|verdict| &verdict.changes);
        if !changes.any(|change| change.is_refused() && change.rule() == Rule::ColumnRenamed) {
            self.validate()?;
        }
        let updates = parallel::try_map_mut(&mut verdicts, |verdict| {
            for allow in &verdict.unused_allows {
                let kind = ChangeKind::UnusedAllow(allow.rule);
                verdict
                    .changes
                    .push(Change::to_column(&allow.column, kind, Target::File).at(&allow.line));
            }
            self.update_of(verdict, history)
        })?;
        let position = self.config.path.as_ref().map(|path| Source::new(path, "").at_line(1));
        let removal = |table| TableReport {
            table,
            changes: vec![Change::to_table(ChangeKind::TableRemoved, Target::File).at(&position)],
        };
        let removed_tables = parents[0].baselines.removed(self).into_iter().map(removal).collect();
        Ok(Review { verdicts, updates, removed_tables })
    }

    pub(super) fn parents<'a>(&'a self, history: &'a History) -> Result<Vec<Parent<'a>>> {
        let mut parents = Vec::new();
        for parent in &history.parents {
            let fork = parent.fork.as_ref().map(|fork| Baselines::at(fork, self)).transpose()?;
            parents.push(Parent { fork, ..Parent::new(Baselines::at(&parent.revision, self)?) });
        }
        let on_disk = || -> Result<_> {
            let mut baselines = Baselines::of_files(self)?;
            baselines.mends_conflicts = true;
            Ok(baselines)
        };
        if parents.is_empty() {
            return Ok(vec![Parent::new(on_disk()?)]);
        }
        let is_new =
            |table: &&ProjectTable| !parents.iter().any(|parent| parent.baselines.knows(table));
        let new_tables: Vec<_> = self.tables.iter().filter(is_new).collect();
        if !new_tables.is_empty() {
            let on_disk = on_disk()?;
            for table in new_tables.into_iter().filter(|table| on_disk.is_adopted(table)) {
                let baseline = on_disk
                    .of(table)?
                    .map(|baseline| Baseline { knowledge: Knowledge::Adoption, ..baseline });
                parents[0]
                    .adopted
                    .extend(baseline.map(|baseline| (table.name().to_owned(), baseline)));
            }
        }
        Ok(parents)
    }

    /// First gives the verdict the retired columns that only commits beside its baselines hold.
    fn update_of(&self, verdict: &mut Verdict, history: &History) -> Result<Option<Update>> {
        let Some(paths) = self.paths_of(verdict.table) else { return Ok(None) };
        if verdict.is_refused() {
            return Ok(None);
        }
        for commit in &history.others {
            if let Some(contents) = StoredTable::read(commit, &paths)?.salvage() {
                verdict.take_columns(&contents.schema, Take::RetiredByProtos);
            }
        }
        if verdict.is_unchanged() {
            return Ok(None);
        }
        let stored = StoredTable::read(self.files(), &paths)?;
        let update = Update::of(verdict, paths.clone(), &stored);
        if update.is_current() {
            return Ok(Some(update));
        }
        // Only a column that was committed is ever marked as retired, and git alone writes conflicts.
        // Any other column that only these files have was never committed, and leaves no trace.
        let take =
            if stored.is_conflicted()? { Take::RetiredByProtos } else { Take::RetiredOrUnlocked };
        let Some(contents) = stored.salvage() else { return Ok(Some(update)) };
        verdict.take_columns(&contents.schema, take);
        Ok(Some(Update::of(verdict, paths, &stored)))
    }

    fn compared(&self, history: &History, report: &Report, verdicts: &[Verdict]) -> Compared {
        // Git would hash again the files that were just found to be the same.
        let mut unchanged_folder = self.config.schema_dir.as_deref();
        if !verdicts.iter().all(Verdict::is_unchanged)
            || unchanged_folder == Some(&self.config.folder)
        {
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
            all => {
                let names: Vec<_> =
                    all.iter().map(|parent| parent.revision.name.as_str()).collect();
                Compared::Revision(names.join(" and "))
            }
        }
    }
}
