//! `check` and `generate`: the project against its history, and its schema files against both.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use foldhash::HashSet;

use super::baseline::Baseline;
use super::config::Config;
use super::git::{GitError, Repository, Revision};
use super::review::{Past, Verdict, read_schema};
use super::{Project, ProjectTable};
use crate::error::Result;
use crate::evolve::{Change, ChangeKind, Report, Rule, TableReport, Target, adopt_retired, evolve};
use crate::files::{Disk, Files, write_if_changed};
use crate::parallel;
use crate::schema::Schema;
use crate::source::Source;

/// What the project was compared with.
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

pub(crate) struct Review<'a> {
    tables: Vec<Reviewed<'a>>,
    /// What was judged against, unless that was the disk.
    revisions: Vec<Revision>,
    config: &'a Config,
}

/// What is left of a table once it is judged. Its schemas are let go, as there may be thousands.
struct Reviewed<'a> {
    report: TableReport,
    draft: Option<Draft<'a>>,
}

/// What a schema file should hold, and does not.
struct Draft<'a> {
    path: PathBuf,
    schema: Cow<'a, Schema>,
    /// The file differs in more than order, spelling or layout.
    is_stale: bool,
}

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

impl Project {
    /// Judges the change since the baseline, offline, as `check` does.
    pub fn check(&self) -> Result<Check> {
        let review = self.validated_review()?;
        Ok(Check { report: review.report_with_stale_files(), compared: review.compared() })
    }

    /// Brings the files in `schema_dir` up to date, unless a change is refused.
    pub fn generate(&self) -> Result<Generated> {
        if self.config.schema_dir.is_none() {
            return Err(super::config::ConfigError::NoSchemaDir.into());
        }
        let review = self.validated_review()?;
        Ok(Generated { written: review.write_schema_files()?, report: review.report() })
    }

    fn validated_review(&self) -> Result<Review<'_>> {
        for table in &self.tables {
            self.place_of(table)?;
        }
        let review = self.review(self.against.as_deref())?;
        // A setting that names a renamed column is right again once the rename is dealt with.
        if !review.refuses(|rule| rule == Rule::ColumnRenamed) {
            self.validate()?;
        }
        Ok(review)
    }

    fn review(&self, against: Option<&str>) -> Result<Review<'_>> {
        let (revisions, parents) = self.revisions(against)?;
        let (mut tables, removed) = if revisions.is_empty() {
            let review = |table| Ok(self.conclude(table, self.judge_on_disk(table, None)?, &[]));
            (parallel::try_map(&self.tables, review)?, self.unclaimed_schema_files()?)
        } else {
            let baselines = revisions.iter().map(|revision| Baseline::at(revision, self));
            let mut baselines = baselines.collect::<Result<Vec<_>>>()?;
            (
                self.review_against(&mut baselines, &parents)?,
                std::mem::take(&mut baselines[0].removed),
            )
        };
        tables.extend(
            removed.into_iter().map(|key| Reviewed { report: self.removal(key), draft: None }),
        );
        Ok(Review { tables, revisions, config: &self.config })
    }

    /// Judges against the schema files on disk. Where a column seems to be lost, the last commit's
    /// protos, if they can be read, tell whether it was renamed or retired.
    pub(super) fn review_before_use(&self) -> Result<Vec<Verdict<'_>>> {
        let mut verdicts = self.review_on_disk()?;
        let losing =
            self.tables.iter().zip(&mut verdicts).filter(|(_, verdict)| verdict.loses_column());
        let (tables, doubtful): (Vec<_>, Vec<_>) = losing.unzip();
        if !tables.is_empty()
            && let Ok(Some(repository)) = Repository::around(&self.config.folder)
            && let Ok([head, ..]) = repository.parents().as_deref()
            && let Ok(mut baseline) = Baseline::at(head, self)
            && baseline.compile(&tables).is_ok()
        {
            for (table, verdict) in tables.iter().zip(doubtful) {
                *verdict = self.judge_on_disk(table, baseline.former(table))?;
            }
        }
        Ok(verdicts)
    }

    /// The revisions to judge against and, where those are older, the commits that the work is on.
    fn revisions(&self, against: Option<&str>) -> Result<(Vec<Revision>, Vec<Revision>)> {
        let repository = Repository::around(&self.config.folder)?;
        let parents = repository.as_ref().map(Repository::parents).transpose()?.unwrap_or_default();
        match (repository, against.or(self.config.against.as_deref())) {
            (Some(repository), Some(branch)) if !parents.is_empty() => {
                Ok((vec![repository.merge_base(branch, &parents)?], parents))
            }
            _ if against.is_some() => Err(GitError::NoCommit.into()),
            _ => Ok((parents, Vec::new())),
        }
    }

    /// Schema files settle most tables. The baselines' protos are compiled only for the rest.
    fn review_against<'a: 'b, 'b>(
        &'a self,
        baselines: &mut [Baseline<'b>],
        parents: &[Revision],
    ) -> Result<Vec<Reviewed<'a>>> {
        let pasts = |baselines: &[Baseline], table: &ProjectTable| -> Result<Vec<Option<Past>>> {
            baselines.iter().map(|baseline| baseline.past(table)).collect()
        };
        let judge = |table: &'a ProjectTable, pasts: Vec<Option<Past>>| {
            self.judge(table, &Vec::from_iter(pasts.into_iter().flatten()))
        };
        let settled = parallel::try_map(&self.tables, |table| {
            let pasts = pasts(baselines, table)?;
            if baselines
                .iter()
                .zip(&pasts)
                .any(|(baseline, past)| past.is_none() && baseline.had(table))
            {
                return Ok(None);
            }
            let verdict = judge(table, pasts);

            Ok((!verdict.loses_column()).then(|| self.conclude(table, verdict, parents)))
        })?;

        let rest: Vec<_> = self
            .tables
            .iter()
            .zip(&settled)
            .filter(|(_, done)| done.is_none())
            .map(|(table, _)| table)
            .collect();
        baselines.iter_mut().try_for_each(|baseline| baseline.compile(&rest))?;
        let mut rest = parallel::try_map(&rest, |&table| {
            Ok(self.conclude(table, judge(table, pasts(baselines, table)?), parents))
        })?
        .into_iter();
        Ok(settled.into_iter().filter_map(|done| done.or_else(|| rest.next())).collect())
    }

    fn conclude<'a>(
        &self,
        table: &ProjectTable,
        mut verdict: Verdict<'a>,
        parents: &[Revision],
    ) -> Reviewed<'a> {
        let draft =
            if verdict.is_refused() { None } else { self.draft(table, verdict.merged, parents) };
        verdict.changes.extend(verdict.unused_allows.iter().map(|allow| {
            Change::to_column(&allow.column, ChangeKind::UnusedAllow(allow.rule), Target::File)
                .at(&allow.line)
        }));
        Reviewed {
            report: TableReport { table: table.entry.key.clone(), changes: verdict.changes },
            draft,
        }
    }

    /// Takes over the retired columns that only later schema files hold. A file that cannot be
    /// read, as with conflict markers, is merely stale.
    fn draft<'a>(
        &self,
        table: &ProjectTable,
        mut schema: Cow<'a, Schema>,
        parents: &[Revision],
    ) -> Option<Draft<'a>> {
        let path = self.schema_file(table)?;
        let read = |files: &dyn Files| read_schema(files, Some(&path)).ok().flatten();
        for committed in parents.iter().filter_map(|parent| read(parent)) {
            adopt_retired(schema.to_mut(), &committed, &table.schema);
        }
        if path.is_file()
            && std::fs::read(&path).is_ok_and(|bytes| bytes == schema.to_json().as_bytes())
        {
            return None;
        }
        let is_stale = read(&Disk).is_none_or(|on_disk| {
            adopt_retired(schema.to_mut(), &on_disk, &table.schema);
            !evolve(&on_disk, &schema).changes.is_empty()
        });
        Some(Draft { path, schema, is_stale })
    }

    fn unclaimed_schema_files(&self) -> Result<Vec<String>> {
        let Some(folder) =
            self.config.schema_dir.as_ref().filter(|folder| **folder != self.config.folder)
        else {
            return Ok(Vec::new());
        };
        let keys: HashSet<_> = self.entries().map(|entry| entry.key.as_str()).collect();
        let files = Disk.list(folder)?;
        let stems = files.iter().filter_map(|file| file.name.strip_suffix(".json"));
        Ok(stems.filter(|stem| !keys.contains(stem)).map(str::to_owned).collect())
    }

    fn removal(&self, key: String) -> TableReport {
        let position = self.config.path.as_ref().map(|path| Source::new(path, "").at_line(1));
        let change = Change::to_table(ChangeKind::TableRemoved, Target::File).at(&position);
        TableReport { table: key, changes: vec![change] }
    }
}

impl Draft<'_> {
    fn staleness(&self) -> Change {
        let path = self.path.clone();
        let kind =
            if path.exists() { ChangeKind::FileStale(path) } else { ChangeKind::FileMissing(path) };
        Change::to_table(kind, Target::File).at(&Source::new(&self.path, "").at_line(1))
    }
}

impl Review<'_> {
    fn changes(&self) -> impl Iterator<Item = &Change> {
        self.tables.iter().flat_map(|table| &table.report.changes)
    }

    pub fn refuses(&self, rule: impl Fn(Rule) -> bool) -> bool {
        self.changes().any(|change| change.is_refused() && rule(change.rule()))
    }

    fn report(&self) -> Report {
        Report { tables: self.tables.iter().map(|table| table.report.clone()).collect() }
    }

    fn report_with_stale_files(&self) -> Report {
        let mut report = self.report();
        for (table, reviewed) in report.tables.iter_mut().zip(&self.tables) {
            table
                .changes
                .extend(reviewed.draft.iter().filter(|draft| draft.is_stale).map(Draft::staleness));
        }
        report
    }

    pub fn compared(&self) -> Compared {
        let has_changes = self.changes().any(|change| change.writes() || change.is_refused());
        let has_config = |revision: &Revision| {
            self.config.path.iter().all(|path| revision.real_path(path).is_some())
        };
        match &self.revisions[..] {
            [] if self.config.schema_dir.is_some() => Compared::Disk,
            [] => Compared::Nothing,
            [only] if !has_changes && has_config(only) && only.matches_working_tree() => {
                Compared::Itself(only.name.clone())
            }
            all => Compared::Revision(
                all.iter().map(|revision| revision.name.as_str()).collect::<Vec<_>>().join(" and "),
            ),
        }
    }

    /// Writes the schema files that differ, unless a change is refused, and returns their paths.
    pub fn write_schema_files(&self) -> Result<Vec<PathBuf>> {
        if self.refuses(|_| true) {
            return Ok(Vec::new());
        }
        let drafts: Vec<_> = self.tables.iter().filter_map(|table| table.draft.as_ref()).collect();
        let write = |draft: &&Draft| {
            Ok(write_if_changed(&draft.path, &draft.schema.to_json())?.then(|| draft.path.clone()))
        };
        Ok(parallel::try_map(&drafts, write)?.into_iter().flatten().collect())
    }
}
