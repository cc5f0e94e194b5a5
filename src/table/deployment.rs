//! Plans any number of tables, and writes them all, or none if a change is refused.

use foldhash::{HashMap, HashSet};
use futures_util::FutureExt;
use futures_util::future::join_all;

use super::applied::{Applied, Outcome};
use super::apply::Applier;
use super::bigquery::BigQuery;
use super::consent::Consent;
use super::plan::TablePlan;
use super::resource::Resource;
use super::store::{Connection, Store};
use super::{LeftTable, Table, TableId, validate};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::evolve::{Change, ChangeKind, Refusal, Report, Rule, TableReport, Target};
use crate::lock::live::LiveGuards;

/// Is called each time that one more table is done.
pub(crate) type Progress<'a> = &'a (dyn Fn() + Sync);

/// What it would take to bring some tables up to date. [`Store::plan`] makes one.
#[derive(derive_more::Debug)]
#[must_use = "nothing is written until the plan is applied"]
#[debug("Plan({report:?})")]
pub struct Plan {
    store: Connection,
    guards: LiveGuards,
    consent: Consent,
    tables: Vec<(Table, TablePlan)>,
    report: Report,
}

impl Store {
    /// Reads the tables and plans their changes. It writes nothing, and needs a tokio runtime.
    ///
    /// A refused change is no error here: it is in the plan's [report](Plan::report).
    pub async fn plan(&self, tables: Vec<Table>, consent: Consent) -> Result<Plan> {
        self.plan_with_progress(tables, consent, &|| {}).await
    }

    pub(crate) async fn plan_with_progress(
        &self,
        mut tables: Vec<Table>,
        consent: Consent,
        progress: Progress<'_>,
    ) -> Result<Plan> {
        for table in &tables {
            validate(&table.schema, &table.settings)?;
        }
        let store = self.connect().await?;
        let (mut plans, mut failures) = (Vec::new(), Vec::new());
        let reads = tables.iter().map(|table| store.table(&table.id).inspect(|_| progress()));
        let live = join_all(reads).await;
        join_all(tables.iter_mut().map(|table| warn_of_left_tables(&store, table))).await;
        let guards = live_guards(&store, &tables, &live, &consent).await?;
        for result in plan_each(&store, &tables, live, &guards, &consent).await {
            match result {
                Ok(plan) => plans.push(plan),
                Err(error) => failures.push(error),
            }
        }
        if let Some(error) = Error::first_of(failures) {
            return Err(error);
        }
        let tables: Vec<_> = tables.into_iter().zip(plans).collect();
        let reports = tables.iter().map(|(table, plan)| TableReport {
            table: table.id.to_string(),
            changes: [&plan.changes[..], &table.warnings].concat(),
        });
        let mut report = Report { tables: reports.collect() };
        report.share_remedies(tables.iter().map(|(table, _)| table.schema()));
        Ok(Plan { report, store, guards, consent, tables })
    }
}

/// A dropped column's data is not gone while a table that the entry has left still holds it.
async fn warn_of_left_tables(store: &Connection, table: &mut Table) {
    for left in table.left.iter().filter(|left| !left.dropped.is_empty()) {
        let Some(live) = store.table(&left.id).await.transpose() else { continue };
        let schema = live.as_ref().ok().and_then(|live| live.schema().ok());
        for (path, line) in left.dropped.paths() {
            if schema.is_none_or(|schema| schema.find_path(path).is_some()) {
                let kind = ChangeKind::LeftTableNotDropped {
                    table: left.id.to_string(),
                    is_readable: schema.is_some(),
                };
                table.warnings.push(Change::to_column(path, kind, Target::Table).at(line));
            }
        }
    }
}

/// What is guarded on the tables that exist and, for each that does not, on those that it replaces.
async fn live_guards(
    store: &Connection,
    tables: &[Table],
    live: &[Result<Option<Resource>>],
    consent: &Consent,
) -> Result<LiveGuards> {
    let (mut guards, mut predecessors) = (LiveGuards::default(), Vec::new());
    for (table, live) in tables.iter().zip(live) {
        match live.as_ref().map(|live| live.as_ref().map(Resource::schema)) {
            Ok(Some(Ok(schema))) => {
                guards.add(&table.id.to_string(), schema, &table.recorded, &table.schema)
            }
            // With this consent no finding would be refused, so the old tables are not read. It is thereby
            // also the way past an old table that the user may not read.
            Ok(None) if !consent.policy_tag_change => {
                predecessors.extend(table.left.iter().map(|old| (old, table)));
            }
            _ => {}
        }
    }
    let reads = join_all(predecessors.iter().map(|(old, _)| store.table(&old.id))).await;
    for ((LeftTable { id, recorded, .. }, table), live) in predecessors.into_iter().zip(reads) {
        let caveat = || {
            format!(
                "this is only read for its policy tags, and --allow-policy-tag-change creates {} without that",
                table.id
            )
        };
        if let Some(live) = live.map_err(|error| error.with_caveat(caveat()))? {
            guards.add(&id.to_string(), live.schema()?, recorded, &table.schema);
        }
    }
    Ok(guards)
}

/// The store bounds how many requests are under way.
async fn plan_each(
    store: &Connection,
    tables: &[Table],
    live: Vec<Result<Option<Resource>>>,
    guards: &LiveGuards,
    consent: &Consent,
) -> Vec<Result<TablePlan>> {
    let update = |(table, live): (&Table, Result<Option<Resource>>)| {
        live?.map(|live| TablePlan::update(table, live, guards, consent)).transpose()
    };
    let updates: Vec<_> = tables.iter().zip(live).map(update).collect();

    let missing = tables.iter().zip(&updates).filter(|(_, update)| matches!(update, Ok(None)));
    let reads = one_per_dataset(missing.map(|(table, _)| &table.id))
        .into_iter()
        .map(|id| async move { (id.dataset_id(), store.dataset(id).await) });
    let datasets: HashMap<_, _> = join_all(reads).await.into_iter().collect();

    let plans = tables.iter().zip(updates).map(|(table, update)| match update? {
        Some(plan) => Ok(plan),
        None => {
            TablePlan::creation(table, &datasets[&table.id.dataset_id()].clone()?, guards, consent)
        }
    });
    plans.collect()
}

fn one_per_dataset<'a>(ids: impl Iterator<Item = &'a TableId>) -> Vec<&'a TableId> {
    let mut seen = HashSet::default();
    ids.filter(|id| seen.insert(id.dataset_id())).collect()
}

impl Plan {
    /// Every change, safe or not.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The number of tables that have something to write.
    pub fn pending(&self) -> usize {
        self.tables.iter().filter(|(_, plan)| plan.writes()).count()
    }

    /// The settings that applying the plan cannot make.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for (table, plan) in &self.tables {
            if let Some(enabled) = table.settings.enable_change_history
                && plan.writes()
            {
                let sql = format!(
                    "ALTER TABLE `{}` SET OPTIONS (enable_change_history = {enabled});",
                    table.id
                );
                warnings.push(Diagnostic {
                    help: Some(format!("unless it is set already, run:\n{sql}")),
                    ..Diagnostic::new("the REST API cannot set enable_change_history")
                });
            }
        }
        warnings
    }

    /// Writes every table, and fails if any of them does. The others are written all the same.
    ///
    /// If a change is refused, the error is of kind [`Refused`](crate::ErrorKind::Refused) and
    /// nothing is written.
    pub async fn apply(self) -> Result<Applied> {
        let applied = self.apply_until(std::future::pending()).await?;
        match Error::first_of(applied.failures().cloned()) {
            Some(error) => Err(error),
            None => Ok(applied),
        }
    }

    /// Writes until it is done or `stop` completes, and tells what became of each table.
    ///
    /// Unlike [`apply`](Self::apply), it gives a table's failure as that table's [`Outcome`].
    pub async fn apply_until(self, stop: impl Future<Output = ()>) -> Result<Applied> {
        self.apply_with_progress(stop, &|| {}).await
    }

    pub(crate) async fn apply_with_progress(
        self,
        stop: impl Future<Output = ()>,
        progress: Progress<'_>,
    ) -> Result<Applied> {
        if self.report.is_refused() {
            return Err(Refusal::Unsafe(self.report).into());
        }
        let mut results = self.before_writing();
        tokio::select! {
            biased;
            () = stop => {}
            written = self.write(&mut results, progress) => written?,
        }
        Ok(Applied::new(self.report, results))
    }

    /// The outcomes when the plan is not carried out.
    pub(crate) fn decline(self) -> Applied {
        let results = self.before_writing();
        Applied::new(self.report, results)
    }

    /// Each table's outcome so far, and its findings beyond the plan.
    fn before_writing(&self) -> Vec<(Outcome, Vec<Change>)> {
        let result = |(_, plan): &(Table, TablePlan)| {
            let has_work = plan.writes() || plan.changes.iter().any(Change::is_refused);
            (if has_work { Outcome::NotWritten } else { Outcome::Unchanged }, Vec::new())
        };
        self.tables.iter().map(result).collect()
    }

    /// Keeps `results` up to date as it goes, since it may be dropped at any point.
    async fn write(
        &self,
        results: &mut [(Outcome, Vec<Change>)],
        progress: Progress<'_>,
    ) -> Result<()> {
        if let Some(location) = &self.consent.new_dataset_location {
            let in_new_datasets =
                self.tables.iter().filter(|(_, plan)| plan.has(Rule::DatasetAdded));
            for id in one_per_dataset(in_new_datasets.map(|(table, _)| &table.id)) {
                self.store.create_dataset(id, location).await?;
            }
        }
        let applier = &Applier { store: &self.store, guards: &self.guards, consent: &self.consent };
        let mut writes = Vec::new();
        for ((table, plan), result) in self.tables.iter().zip(results) {
            if !plan.writes() {
                continue;
            }
            writes.push(async move {
                result.0 = Outcome::Interrupted;
                *result = match applier.execute(table, plan).await {
                    Ok(findings) if plan.has(Rule::TableAdded) => (Outcome::Created, findings),
                    Ok(findings) => (Outcome::Updated, findings),
                    Err(error) => (Outcome::Failed(error), Vec::new()),
                };
                progress();
            });
        }
        join_all(writes).await;
        Ok(())
    }
}

impl BigQuery {
    /// Creates the table or brings it up to date, as `apply --yes` does, and returns the changes.
    ///
    /// Many replicas may call this at once. An unsafe change is an error of kind
    /// [`Refused`](crate::ErrorKind::Refused), and nothing is written. It needs a tokio runtime.
    pub async fn ensure(&self, table: &Table) -> Result<Vec<Change>> {
        let plan = Store::from(self.clone()).plan(vec![table.clone()], Consent::new()).await?;
        Ok(plan.apply().await?.report().changes().map(|(_, change)| change.clone()).collect())
    }
}
