//! The one checker. Every caller judges a project here, against whichever evidence it has.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::evidence::Evidence;
use super::linked_protos::LinkedProtos;
use super::{Compilation, Project, ProjectTable, compile_entries};
use crate::error::Result;
use crate::evolve::{
    Change, ChangeKind, ConfigTable, Permission, Reservation, Rule, Severity, Situation, Target,
};
use crate::lock::{
    Allow, Case, Grounds, Protos, Requests, Review, SharedFacts, Status, TableFacts, Types,
    Waivers, share_unchanged, stored_types,
};
use crate::parallel::TryCollect;
use crate::schema::Schema;
use crate::table::{Settings, compare_settings};

pub(crate) struct Judgement<'a> {
    pub verdicts: Vec<Verdict<'a>>,
    /// What the shared lock should hold.
    pub(super) shared: SharedFacts,
    pub(super) had_shared_lock: bool,
    /// The enums and whole messages that the tables store today.
    pub(super) types: Arc<Types>,
}

pub(crate) struct Verdict<'a> {
    pub table: &'a ProjectTable,
    pub changes: Vec<Change>,
    /// What its lock should hold.
    pub(super) facts: TableFacts,
    pub(super) case: Case,
    pub(super) unused_allows: Vec<&'a Allow>,
    /// The latest version of the format in which a parent has its lock.
    pub(super) had_lock: Option<u32>,
    /// For each refused column on which a commit after the baseline has accepted a change, why.
    pub(super) accepted_later: HashMap<String, Permission>,
}

impl Verdict<'_> {
    pub fn is_refused(&self) -> bool {
        self.changes.iter().any(Change::is_refused)
    }

    /// The columns that its schema file should hold.
    pub fn schema(&self) -> Arc<Schema> {
        self.facts.columns.without_dropped()
    }

    pub(super) fn situation(&self) -> &Arc<Situation> {
        &self.case.situation
    }

    /// Whether its files were found to say what it compiles to, and judging it has added nothing.
    pub(super) fn is_unchanged(&self) -> bool {
        let (facts, [baseline]) = (&self.facts, &self.case.baselines[..]) else { return false };
        Arc::ptr_eq(&baseline.columns, &facts.columns)
            && (&baseline.places, &baseline.layout) == (&facts.places, &facts.layout)
            && facts.acceptances.is_empty()
            && facts.dropped_names.is_empty()
    }
}

impl Project {
    pub(super) fn judge(&self, evidence: &Evidence, requests: &Requests) -> Result<Judgement<'_>> {
        let search = |message: &str| {
            self.workspace().and_then(|protos| protos.declares(message)).unwrap_or(false)
        };
        let mut protos = LinkedProtos::new(&self.linked, &self.config.mapping, &search);
        let (cases, mut types) = rayon::join(
            || {
                self.tables
                    .par_iter()
                    .map(|table| {
                        Ok(self.with_dropped_fields(evidence.case(
                            self,
                            table,
                            self.declared(table),
                        )?))
                    })
                    .try_collect_in_order()
            },
            || self.stored_types(&protos),
        );
        let (cases, baseline, leaving) = (cases?, evidence.shared(), evidence.leaving(self)?);
        share_unchanged(&mut types, &baseline.types);
        let laters = evidence.later_shared(self)?;
        let left =
            laters.iter().flat_map(|later| &later.facts.left_tables).chain(&baseline.left_tables);
        let scope = self.scope(left.chain(&leaving))?;
        let review = Review {
            cases: &cases,
            scope,
            now: &types,
            baseline: &baseline,
            laters: &laters,
            leaving: &leaving,
        };

        let unselected = if review.has_news() { self.compile_unselected(&baseline)? } else { None };
        let mut others = Vec::new();
        if let Some(Compilation { tables, linked, .. }) = &unselected {
            protos.add(linked);
            others = tables
                .par_iter()
                .map(|table| {
                    // The files of a table that is not selected may be in any state.
                    let mut case = self.declared(table);
                    let _ = evidence.add_baselines(table, &mut case);
                    case
                })
                .collect::<Vec<_>>();
        }
        let (judged, shared) = review.run(&others, &protos);

        let mut verdicts = Vec::with_capacity(cases.len());
        for ((table, case), (changes, facts)) in self.tables.iter().zip(cases).zip(judged) {
            let had_lock = evidence
                .parents
                .iter()
                .filter_map(|parent| parent.baseline.lock_version(table.name()))
                .max();
            verdicts.push(Verdict { had_lock, ..Verdict::new(table, case, changes, facts) });
        }
        self.remark_on_drops(&mut verdicts, &shared);
        verdicts.par_iter_mut().for_each(|verdict| {
            let key = verdict.table.name();
            let settings =
                evidence.parents.iter().find_map(|parent| parent.baseline.settings_of(key));
            verdict.judge_table_itself(settings);
            verdict.settle(requests);
        });
        let had_shared_lock =
            evidence.parents.iter().any(|parent| parent.baseline.shared_file.is_some());
        Ok(Judgement { verdicts, shared, had_shared_lock, types: Arc::new(types) })
    }

    fn stored_types(&self, protos: &dyn Protos) -> Types {
        stored_types(&Vec::from_iter(self.tables.iter().map(ProjectTable::schema)), &|ty| {
            protos.members(ty)
        })
    }

    /// A table that is not selected still protects its fields in those that are, and may show what a
    /// protected message is called now.
    pub(super) fn compile_unselected(&self, baseline: &SharedFacts) -> Result<Option<Compilation>> {
        if !baseline.protected.is_empty()
            && !self.unselected.is_empty()
            && let Ok(all) = compile_entries(&self.workspace()?, self.unselected.clone())
        {
            return Ok(Some(all));
        }
        let entries: Vec<_> =
            self.unselected.iter().filter(|entry| entry.protects_fields()).cloned().collect();
        if entries.is_empty() {
            return Ok(None);
        }
        compile_entries(&self.workspace()?, entries).map(Some)
    }

    /// The judgement on tables that have nothing to be compared with.
    pub(super) fn unjudged(&self) -> Judgement<'_> {
        let verdicts = self.tables.iter().map(|table| {
            let case = self.with_dropped_fields(self.declared(table));
            let facts = case.declared.clone();
            Verdict::new(table, case, Vec::new(), facts)
        });
        let protos = LinkedProtos::new(&self.linked, &self.config.mapping, &|_| false);
        let types = self.stored_types(&protos);
        Judgement {
            verdicts: verdicts.collect(),
            shared: SharedFacts::default(),
            had_shared_lock: false,
            types: Arc::new(types),
        }
    }

    /// A case that has no past yet.
    fn declared(&self, table: &ProjectTable) -> Case {
        let config = self.config.path.as_ref().map(|path| ConfigTable {
            file_name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            key: table.entry.key.clone(),
            env: self.env.clone(),
            inline_values: self.config.inline_values.clone(),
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
            layout_columns: table.settings.layout_columns().map(str::to_owned).collect(),
            writer_by_name: table.entry.mapping.profile.writer_by_name(),
            arguments: self.generate_arguments.clone(),
            selection: self.selection_arguments.clone(),
        };
        let declared = TableFacts {
            places: self.config.places_of(&table.entry),
            layout: Some(table.entry.layout()),
            columns: table.schema.clone(),
            ..TableFacts::default()
        };
        Case { declared, situation: Arc::new(situation), ..Case::default() }
    }
}

impl<'a> Verdict<'a> {
    fn new(table: &'a ProjectTable, case: Case, changes: Vec<Change>, facts: TableFacts) -> Self {
        Self {
            table,
            changes,
            facts,
            case,
            unused_allows: Vec::new(),
            had_lock: None,
            accepted_later: HashMap::default(),
        }
    }

    /// Judges the table's place and settings. `before` are the settings in the baseline's config.
    fn judge_table_itself(&mut self, before: Option<&Settings>) {
        let (case, declared) = (&self.case, &self.table.entry.settings);
        let mut kinds = Vec::new();
        let own = case.predecessor.as_ref().or(case.baselines.first());
        if let Some((before, after)) =
            own.and_then(|own| case.declared.places.first_move(&own.places))
        {
            let (before, after) = (before.to_string(), after.to_string());
            kinds.push(ChangeKind::TableMoved { before, after, is_new: case.baselines.is_empty() });
        }
        if case.baselines.iter().all(|baseline| baseline.status == Status::Uncommitted) {
            kinds.push(ChangeKind::TableDeclared { columns: self.table.schema.size() });
        }
        let line = &self.table.settings.lines.table;
        self.changes.splice(
            ..0,
            kinds.into_iter().map(|kind| Change::to_table(kind, Target::File).at(line)),
        );

        // A lock holds only the layout. With no config to say otherwise, the rest has not changed.
        for layout in case.baselines.iter().filter_map(|baseline| baseline.layout.clone()) {
            let before = before.unwrap_or(declared).clone();
            let before =
                Settings { partitioning: layout.partitioning, expiry: layout.expiry, ..before };
            for change in compare_settings(&before, declared, Target::File).0 {
                if self.changes.iter().all(|known| known.kind() != change.kind()) {
                    self.changes.push(change);
                }
            }
        }
    }

    /// Lets through the changes that were meant.
    fn settle(&mut self, requests: &Requests) {
        self.changes.extend(self.erasures());
        let (mut waivers, table) = (Waivers::of(&self.case), self.table);
        self.unused_allows = waivers.settle(&mut self.changes, &table.entry.allow, &|change| {
            // Only `--migrated` says that an `UPDATE` has been run, and it says nothing else of a drop.
            let is_erasure = matches!(change.kind(), ChangeKind::ColumnErased(_));
            requests.grounds_for(table.name(), change).filter(|grounds| {
                change.rule() != Rule::ColumnDropped
                    || is_erasure == (*grounds == Grounds::Migrated)
            })
        });
        self.changes.retain(|change| {
            change.is_waived() || !matches!(change.kind(), ChangeKind::ColumnErased(_))
        });
        for change in self.changes.iter_mut().filter(|change| change.severity() > Severity::Info) {
            change.edit_remedy(|remedy| remedy.in_situation(&self.case.situation));
        }
        for column in self.changes.iter().filter(|change| change.is_refused()).map(Change::column) {
            let accepted = waivers.committed_for(column);
            self.accepted_later.extend(accepted.map(|one| (column.to_owned(), one.permission())));
        }
        self.facts.acceptances = waivers.recorded;
    }
}
