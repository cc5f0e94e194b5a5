//! Judges each table against its past, offline, and applies its waivers.

use std::borrow::Cow;
use std::path::Path;

use foldhash::HashSet;

use super::config::Allow;
use super::{Project, ProjectTable};
use crate::error::Result;
use crate::evolve::{
    Change, ChangeKind, Differ, Permission, Report, Rule, Severity, TableReport, Target, adopt_all,
};
use crate::files::{Disk, Files, MAX_DATA_MIB};
use crate::parallel;
use crate::schema::{Schema, fold_case};
use crate::table::{Settings, compare_settings};

/// What a table was in one baseline.
pub(crate) struct Past {
    pub schema: Schema,
    /// What the baseline's protos compile to, where that was needed.
    pub former: Option<Schema>,
    pub settings: Option<Settings>,
}

pub(crate) struct Verdict<'a> {
    pub changes: Vec<Change>,
    /// What the schema file should hold.
    pub merged: Cow<'a, Schema>,
    pub unused_allows: Vec<Allow>,
}

impl Verdict<'_> {
    pub fn loses_column(&self) -> bool {
        self.changes.iter().any(|change| change.rule() == Rule::ColumnRemoved)
    }

    pub fn is_refused(&self) -> bool {
        self.changes.iter().any(Change::is_refused)
    }
}

pub(crate) fn read_schema(files: &dyn Files, path: Option<&Path>) -> Result<Option<Schema>> {
    let source = path.map(|path| files.read_text(path, MAX_DATA_MIB)).transpose()?.flatten();
    source.map(|source| Schema::from_source(&source)).transpose()
}

impl Project {
    /// Judges every table against its schema file as it is on disk.
    pub(crate) fn review_on_disk(&self) -> Result<Vec<Verdict<'_>>> {
        parallel::try_map(&self.tables, |table| self.judge_on_disk(table, None))
    }

    pub(super) fn judge_on_disk<'a>(
        &self,
        table: &'a ProjectTable,
        former: Option<Schema>,
    ) -> Result<Verdict<'a>> {
        let schema = read_schema(&Disk, self.schema_file(table).as_deref())?;
        Ok(self
            .judge(table, schema.map(|schema| Past { schema, former, settings: None }).as_slice()))
    }

    /// There are several pasts during a merge, and none for a new table.
    pub(super) fn judge<'a>(&self, table: &'a ProjectTable, pasts: &[Past]) -> Verdict<'a> {
        let mut changes = Vec::new();
        let mut merged: Option<Schema> = None;
        for past in pasts {
            let evolution = Differ::new(Target::File, self.config_key(table)).evolve(
                &past.schema,
                &table.schema,
                past.former.as_ref(),
            );
            let mut found = evolution.changes;
            if let Some(settings) = &past.settings {
                found.extend(compare_settings(settings, &table.entry.settings, Target::File).0);
            }
            match &mut merged {
                None => (changes, merged) = (found, Some(evolution.merged)),
                Some(merged) => {
                    adopt_all(merged, &evolution.merged);
                    // What is safe from the other parent was reported on its own branch.
                    let known: HashSet<_> = changes
                        .iter()
                        .map(|change| (change.rule(), change.column().to_owned()))
                        .collect();
                    found.retain(|change| {
                        change.severity() > Severity::Info
                            && !known.contains(&(change.rule(), change.column().to_owned()))
                    });
                    changes.extend(found);
                }
            }
        }
        if pasts.is_empty() {
            let kind = ChangeKind::TableDeclared { columns: table.schema.size() };
            changes.push(Change::to_table(kind, Target::File).at(&table.settings.lines.table));
        }
        let unused_allows =
            table.entry.allow.iter().filter(|allow| !waive(allow, &mut changes)).cloned().collect();
        Verdict {
            changes,
            merged: merged.map_or(Cow::Borrowed(&table.schema), Cow::Owned),
            unused_allows,
        }
    }

    pub(crate) fn report(&self, verdicts: &[Verdict]) -> Report {
        let tables = self.tables.iter().zip(verdicts);
        Report {
            tables: tables
                .map(|(table, verdict)| TableReport {
                    table: table.entry.key.clone(),
                    changes: verdict.changes.clone(),
                })
                .collect(),
        }
    }
}

/// Tells whether the entry waived anything.
fn waive(allow: &Allow, changes: &mut [Change]) -> bool {
    // Once a rename is committed, all that can be seen of it is a removal.
    let family = |rule| if rule == Rule::ColumnRenamed { Rule::ColumnRemoved } else { rule };
    let is_waived = |change: &&mut Change| {
        change.severity() > Severity::Info
            && family(change.rule()) == family(allow.rule)
            && (change.column().is_empty()
                || fold_case(change.column()) == fold_case(&allow.column))
    };
    let mut waived = false;
    for change in changes.iter_mut().filter(is_waived) {
        change.permit(Permission::Waiver { reason: allow.reason.clone() });
        waived = true;
    }
    waived
}
