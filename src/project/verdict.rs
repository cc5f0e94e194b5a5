//! The one checker. Every caller judges a project here, against whichever baselines it has.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use super::baseline::{Baseline, Baselines, Knowledge};
use super::comparison::{Comparison, Side, Subject, join};
use super::config::Allow;
use super::lock::Header;
use super::places::Places;
use super::protection::Protection;
use super::tags::Tags;
use super::{Project, ProjectTable};
use crate::error::Result;
use crate::evolve::{
    Change, ChangeKind, ConfigTable, Permission, Reservation, Rule, Severity, Situation, Take,
    take_columns,
};
use crate::parallel;
use crate::schema::{Schema, fold_case};

/// A state that the project comes from. There are several in a merge.
pub(super) struct Parent<'a> {
    pub baselines: Baselines<'a>,
    /// For each parent but the first, where it forked from the first.
    pub fork: Option<Baselines<'a>>,
    /// For the first parent: what `adopt` saw of the tables that no parent knows, by their keys.
    pub adopted: HashMap<String, Baseline<'static>>,
}

impl<'a> Parent<'a> {
    pub fn new(baselines: Baselines<'a>) -> Self {
        Self { baselines, fork: None, adopted: HashMap::default() }
    }

    fn baseline_of(&self, table: &ProjectTable) -> Result<Option<Baseline<'static>>> {
        match self.adopted.get(table.name()) {
            Some(baseline) => Ok(Some(baseline.clone())),
            None => self.baselines.of(table),
        }
    }
}

pub(crate) struct Verdict<'a> {
    pub table: &'a ProjectTable,
    pub changes: Vec<Change>,
    /// Every column that the table has had, as its files should hold them.
    pub schema: Cow<'a, Schema>,
    pub(super) header: Header,
    pub(super) situation: Arc<Situation>,
    pub(super) unused_allows: Vec<&'a Allow>,
    /// What the table was in each parent.
    pub(super) baselines: Vec<Option<Baseline<'a>>>,
}

impl Verdict<'_> {
    pub fn is_refused(&self) -> bool {
        self.changes.iter().any(Change::is_refused)
    }

    /// Whether its files were found to be current while it was judged, and nothing was added since.
    pub(super) fn is_unchanged(&self) -> bool {
        let is_own_baseline =
            matches!(self.baselines[..], [Some(Baseline { schema: Cow::Borrowed(_), .. })]);
        is_own_baseline && matches!(self.schema, Cow::Borrowed(_))
    }

    /// Appends some of the columns that only `other` has, but none that is dropped.
    pub(super) fn take_columns(&mut self, other: &Schema, take: Take) {
        take_columns(self.schema.to_mut(), other, take);
        self.table.entry.dropped.remove_from(&mut self.schema);
    }

    pub(super) fn had_lock(&self) -> bool {
        self.baselines.iter().flatten().any(|baseline| baseline.knowledge == Knowledge::Lock)
    }
}

impl Project {
    pub(super) fn judge(&self, parents: &[Parent]) -> Result<Vec<Verdict<'_>>> {
        let mut verdicts = parallel::try_map(&self.tables, |table| self.compare(table, parents))?;
        let protection = Protection::new(Tags::of(self, &verdicts, parents)?, &self.linked);
        parallel::try_map_mut(&mut verdicts, |verdict| {
            protection.check(verdict);
            verdict.table.entry.dropped.remove_from(&mut verdict.schema);
            for allow in &verdict.table.entry.allow {
                if !waive(allow, &mut verdict.changes) {
                    verdict.unused_allows.push(allow);
                }
            }
            Ok(())
        })?;
        Ok(verdicts)
    }

    fn compare<'a>(&self, table: &'a ProjectTable, parents: &[Parent]) -> Result<Verdict<'a>> {
        let subject = self.subject(table);
        if let [parent] = parents
            && let Some(baseline) = parent.baselines.of_unchanged(
                self,
                table,
                subject.header(table.settings.partitioning.clone()),
            )
        {
            let comparison = subject.compare(Some(&baseline));
            return Ok(Verdict::new(subject, comparison, vec![Some(baseline)]));
        }
        let baselines =
            parents.iter().map(|parent| parent.baseline_of(table)).collect::<Result<Vec<_>>>()?;
        let mut sides = Vec::new();
        for (parent, baseline) in parents.iter().zip(&baselines) {
            let at_fork = parent.fork.as_ref().map(|fork| fork.of(table)).transpose()?.flatten();
            sides.push(Side {
                baseline: baseline.as_ref(),
                comparison: subject.compare(baseline.as_ref()),
                fork: at_fork.map(|baseline| subject.compare(Some(&baseline))),
            });
        }
        let comparison = join(sides).unwrap_or_else(|| subject.compare(None));
        Ok(Verdict::new(subject, comparison, baselines))
    }

    /// The verdict on a table that has nothing to be compared with.
    pub(super) fn unjudged<'a>(&self, table: &'a ProjectTable) -> Verdict<'a> {
        let subject = self.subject(table);
        let comparison = Comparison { changes: Vec::new(), ..subject.compare(None) };
        Verdict::new(subject, comparison, Vec::new())
    }

    fn subject<'a>(&self, table: &'a ProjectTable) -> Subject<'a> {
        let config = self.config.path.as_ref().map(|path| ConfigTable {
            file_name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            key: table.entry.key.clone(),
            env: self.env.clone(),
            inline_allow: table.entry.inline_allow.clone(),
            types_line: self.config.types_line.clone(),
            named_tags: self.config.mapping.policy_tags.clone(),
            is_among_all: self.unselected.is_empty(),
        });
        let situation = Situation {
            config,
            reservation: if self.config.schema_dir.is_some() {
                Reservation::NameOrNumber
            } else {
                Reservation::Name
            },
            dropped: table.entry.dropped.clone(),
            descriptions: table.settings.descriptions,
            writer_by_name: table.entry.mapping.profile.writer_by_name(),
            arguments: self.generate_arguments.clone(),
        };
        Subject {
            table,
            places: Places::of(&self.config, &table.entry),
            situation: Arc::new(situation),
        }
    }
}

impl<'a> Verdict<'a> {
    fn new(
        subject: Subject<'a>,
        comparison: Comparison<'a>,
        baselines: Vec<Option<Baseline<'a>>>,
    ) -> Self {
        let is_adopted = baselines.iter().flatten().any(|baseline| baseline.is_adopted);
        Self {
            table: subject.table,
            changes: comparison.changes,
            schema: comparison.merged,
            header: Header { is_adopted, ..subject.header(comparison.partitioning) },
            situation: subject.situation,
            unused_allows: Vec::new(),
            baselines,
        }
    }
}

/// Returns `true` if the entry waives any of the changes.
fn waive(allow: &Allow, changes: &mut [Change]) -> bool {
    let mut has_waived = false;
    for change in changes.iter_mut().filter(|change| allow.waives(change)) {
        change.permit(Permission::Waiver { reason: allow.reason.clone() });
        has_waived = true;
    }
    has_waived
}

impl Allow {
    pub(super) fn waives(&self, change: &Change) -> bool {
        // Without a lock, a rename and a removal may look the same, so either rule covers both.
        let is_alike = matches!(self.rule, Rule::ColumnRemoved | Rule::ColumnRenamed)
            && matches!(
                change.kind(),
                ChangeKind::ColumnRemoved(_) | ChangeKind::ColumnRenamed { .. }
            );
        change.severity() > Severity::Info
            && (change.rule() == self.rule || is_alike)
            && (change.column().is_empty() || fold_case(change.column()) == fold_case(&self.column))
    }
}
