//! `check` and `generate`: the project against its history, and its schema files against both.

use std::fmt;
use std::path::PathBuf;

use foldhash::HashSet;
use rayon::prelude::*;

use super::baseline::Baseline;
use super::config::{ConfigError, Sources};
use super::git::{Repository, Revision};
use super::review::{Past, Verdict, read_schema, try_map};
use super::{Project, ProjectTable};
use crate::error::Result;
use crate::evolve::{Change, Report, Rule, TableReport, Target, adopt_retired, evolve};
use crate::files::{Disk, Files, write_if_changed};
use crate::schema::Schema;
use crate::source::{Source, shown};

/// What the project was compared with.
pub(crate) enum Compared {
    Revision(String),
    /// A revision that the working tree does not differ from.
    Itself(String),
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
    project: &'a Project,
    verdicts: Vec<Verdict>,
    /// For each table, whether its schema file fails to say what it should.
    is_stale: Vec<bool>,
    removed: Vec<TableReport>,
    /// The first is the baseline.
    revisions: Vec<Revision>,
}

impl Project {
    pub fn review(&self, against: Option<&str>, overrides: &Sources) -> Result<Review<'_>> {
        let (revisions, parents) = self.revisions(against)?;
        let baselines = revisions.iter().map(|revision| Baseline::at(revision, self, overrides));
        let mut pasts: Vec<Vec<Past>> = self.tables.iter().map(|_| Vec::new()).collect();
        let mut removed = Vec::new();
        for (index, baseline) in baselines.enumerate() {
            let baseline = baseline?;
            pasts.iter_mut().zip(baseline.pasts).for_each(|(pasts, past)| pasts.extend(past));
            let entries = baseline.removed.into_iter().filter(|_| index == 0);
            removed.extend(entries.map(|entry| self.removal(entry.key)));
        }
        if revisions.is_empty() {
            let files = try_map(&self.tables, |table| {
                read_schema(&Disk, self.schema_file(table).as_deref())
            })?;
            let past = |schema| Past { schema, former: None, settings: None };
            pasts = files.into_iter().map(|file| file.into_iter().map(past).collect()).collect();
            removed =
                self.unclaimed_schema_files()?.into_iter().map(|key| self.removal(key)).collect();
        }

        let judged = self.tables.par_iter().zip(pasts).map(|(table, pasts)| {
            let mut verdict = self.judge(table, &pasts);
            let is_stale = self.reconcile(table, &mut verdict.merged, &parents);
            (verdict, is_stale)
        });
        let (verdicts, is_stale) = judged.unzip();
        Ok(Review { project: self, verdicts, is_stale, removed, revisions })
    }

    /// The revisions to judge against and, where those are older, the commits that the work is on.
    fn revisions(&self, against: Option<&str>) -> Result<(Vec<Revision>, Vec<Revision>)> {
        let repository = Repository::around(&self.config.folder)?;
        let parents = repository.as_ref().map(Repository::parents).transpose()?.unwrap_or_default();
        match (repository, against.or(self.config.against.as_deref())) {
            (Some(repository), Some(branch)) if !parents.is_empty() => {
                Ok((vec![repository.merge_base(branch, &parents)?], parents))
            }
            _ if against.is_some() => Err(super::git::GitError::NoCommit.into()),
            _ => Ok((parents, Vec::new())),
        }
    }

    /// Takes over the retired columns that only later schema files hold, and tells whether the one
    /// on disk is stale. One that cannot be read, as with conflict markers, is only that.
    fn reconcile(&self, table: &ProjectTable, merged: &mut Schema, parents: &[Revision]) -> bool {
        let Some(path) = self.schema_file(table) else { return false };
        let read = |files: &dyn Files| read_schema(files, Some(&path)).ok().flatten();
        for committed in parents.iter().filter_map(|parent| read(parent)) {
            adopt_retired(merged, &committed, &table.schema);
        }
        if std::fs::read(&path).is_ok_and(|bytes| bytes == merged.to_json().as_bytes()) {
            return false;
        }
        let Some(on_disk) = read(&Disk) else { return true };
        adopt_retired(merged, &on_disk, &table.schema);
        !evolve(&on_disk, merged).changes.is_empty()
    }

    fn unclaimed_schema_files(&self) -> Result<Vec<String>> {
        let Some(folder) =
            self.config.schema_dir.as_ref().filter(|folder| **folder != self.config.folder)
        else {
            return Ok(Vec::new());
        };
        let entries = self.tables.iter().map(|table| &table.entry).chain(&self.unselected);
        let keys: HashSet<_> = entries.map(|entry| entry.key.as_str()).collect();
        let files = Disk.list(folder)?;
        let stems = files.iter().filter_map(|file| file.name.strip_suffix(".json"));
        Ok(stems.filter(|stem| !keys.contains(stem)).map(str::to_owned).collect())
    }

    fn removal(&self, key: String) -> TableReport {
        let position = self.config.path.as_ref().map(|path| Source::new(path, "").at_line(1));
        let change = Change::new(Rule::TableRemoved, Target::File, "", "the table has left the config").at(&position).because(
            "nothing is deleted, but changes to its message are no longer checked",
            "restore its entry if the table is still written to; otherwise its schema file can go too",
        );
        TableReport { table: key, changes: vec![change] }
    }
}

impl Review<'_> {
    /// The report of `generate`, or with `with_stale_files`, of `check`.
    pub fn report(&self, with_stale_files: bool) -> Report {
        let mut report = self.project.report(&self.verdicts);
        for (index, (table, verdict)) in self.project.tables.iter().zip(&self.verdicts).enumerate()
        {
            let changes = &mut report.tables[index].changes;
            changes.extend(verdict.unused_allows.iter().map(|allow| {
                let detail = format!("has an `allow` for {} that waives nothing", allow.rule);
                Change::new(Rule::UnusedAllow, Target::File, &allow.column, detail)
                    .at(&allow.line)
                    .because("it would hide a later mistake", "remove the entry")
            }));
            let is_stale = with_stale_files && self.is_stale[index] && !verdict.is_refused();
            if let Some(path) = self.project.schema_file(table).filter(|_| is_stale) {
                let state = if path.exists() { "out of date" } else { "missing" };
                let change = Change::new(
                    Rule::SchemaFileStale,
                    Target::File,
                    "",
                    format!("{} is {state}", shown(&path)),
                );
                let change = change.at(&Source::new(path, "").at_line(1));
                changes.push(change.because(
                    "it is the baseline for the next change",
                    "run `bqschemaupdater generate`, and commit the file",
                ));
            }
        }
        report.tables.extend(self.removed.iter().cloned());
        report
    }

    pub fn compared(&self) -> Compared {
        let has_changes = || {
            self.verdicts.iter().any(|verdict| {
                verdict.changes.iter().any(|change| change.write.is_some() || change.is_refused())
            })
        };
        match &self.revisions[..] {
            [] if self.project.config.schema_dir.is_some() => Compared::Disk,
            [] => Compared::Nothing,
            [only] if !has_changes() && only.matches_working_tree() => {
                Compared::Itself(only.name.clone())
            }
            all => Compared::Revision(
                all.iter().map(|revision| revision.name.as_str()).collect::<Vec<_>>().join(" and "),
            ),
        }
    }

    /// Writes the schema files that differ, unless a change is refused, and returns their paths.
    pub fn write_schema_files(&self) -> Result<Vec<PathBuf>> {
        if self.verdicts.iter().any(Verdict::is_refused) {
            return Ok(Vec::new());
        }
        let tables: Vec<_> = self.project.tables.iter().zip(&self.verdicts).collect();
        let written = try_map(&tables, |(table, verdict)| {
            let path = self.project.schema_file(table).ok_or(ConfigError::NoSchemaDir)?;
            Ok(write_if_changed(&path, &verdict.merged.to_json())?.then_some(path))
        })?;
        Ok(written.into_iter().flatten().collect())
    }
}
