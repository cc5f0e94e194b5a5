//! Reads tables, plans them, and carries out the plans that were accepted.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use foldhash::{HashMap, HashSet};
use futures_util::future::join_all;
use serde_json::Value;

use super::acceptance::{Acceptance, ChangeSet};
use super::plan::{Consent, Dataset, Plan, Step, actual_expiry};
use super::store::{Store, StoreError, Written};
use super::{Table, TableId};
use crate::error::Result;
use crate::evolve::{Change, Differ, Refusal, Report, Rule, Target, headline};
use crate::schema::Schema;

const MAX_CONFLICTS: usize = 20;
const CONFLICT_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(500))
    .with_max_times(MAX_CONFLICTS)
    .with_jitter();

pub(crate) struct Applier<'a, S> {
    pub store: &'a S,
    pub consent: &'a Consent,
}

impl<S: Store> Applier<'_, S> {
    /// Plans every table and writes nothing. The store bounds how many requests are under way.
    pub async fn plan_all(&self, tables: &[Table], on_read: impl Fn()) -> Vec<Result<Plan>> {
        let on_read = &on_read;
        let updates = join_all(tables.iter().map(|table| async move {
            let live = self.store.table(&table.id).await;
            on_read();
            live?.map(|live| Plan::update(table, live, self.consent)).transpose()
        }))
        .await;

        let missing = tables.iter().zip(&updates).filter(|(_, update)| matches!(update, Ok(None)));
        let datasets = one_per_dataset(missing.map(|(table, _)| &table.id));
        let datasets = join_all(
            datasets.map(|id| async move { (id.dataset_id(), self.store.dataset(id).await) }),
        );
        let datasets: HashMap<_, _> = datasets.await.into_iter().collect();

        let plans = tables.iter().zip(updates).map(|(table, update)| match update? {
            Some(plan) => Ok(plan),
            None => Plan::creation(table, &datasets[&table.id.dataset_id()].clone()?, self.consent),
        });
        plans.collect()
    }

    /// Creates the datasets that the plans call for.
    pub async fn create_datasets(&self, tables: &[Table], plans: &[Plan]) -> Result<()> {
        let Some(location) = &self.consent.new_dataset_location else { return Ok(()) };
        let in_new_datasets =
            tables.iter().zip(plans).filter(|(_, plan)| plan.has(Rule::DatasetAdded));
        for id in one_per_dataset(in_new_datasets.map(|(table, _)| &table.id)) {
            self.store.create_dataset(id, location).await?;
        }
        Ok(())
    }

    /// Carries out an accepted plan, and returns what there is to say beyond it.
    pub async fn execute(&self, table: &Table, accepted: &Plan) -> Result<Vec<Change>> {
        let acceptance = Acceptance::of(accepted);
        let mut waits = CONFLICT_BACKOFF.build();
        let mut remarks = Vec::new();
        let mut replanned;
        let mut plan = accepted;
        while let Some(step) = &plan.step {
            let written = match &step.live {
                Some(live) => self.store.patch(&table.id, live, &step.body).await?,
                None => self.store.create(&table.id, &step.body).await?,
            };
            replanned = match written {
                Written::Done(reply) => {
                    if step.live.is_none() && !accepted.has(Rule::ExpiryInherited) {
                        remarks.extend(actual_expiry(&table.settings, &reply));
                    }
                    self.verify(table, step, reply)?
                }
                // A retry of our own write, whose reply was lost, comes here too.
                Written::Conflict => {
                    let wait =
                        waits.next().ok_or_else(|| StoreError::Contended(table.id.to_string()))?;
                    tokio::time::sleep(wait).await;
                    match self.store.table(&table.id).await? {
                        Some(live) => Plan::update(table, live, self.consent)?,
                        None => Plan::creation(table, &Dataset::Unreadable, self.consent)?,
                    }
                }
            };
            if !replanned.changes.iter().all(|change| acceptance.covers(change)) {
                return Err(Refusal::Overtaken(Report::of(
                    table.id.to_string(),
                    replanned.changes,
                ))
                .into());
            }
            plan = &replanned;
        }
        Ok(remarks)
    }

    /// Checks that the reply holds all that was sent, and plans what was left for a second write.
    fn verify(&self, table: &Table, step: &Step, reply: Value) -> Result<Plan> {
        let lost = Differ::new(Target::Table, None).evolve(
            &Schema::from_resource(&reply)?,
            &step.schema,
            None,
        );
        let rest = Plan::update(table, reply, self.consent)?;
        let deferred = ChangeSet::of(&step.deferred);
        let mut undone = Vec::new();
        for change in lost.changes.iter().chain(&rest.changes) {
            if (change.writes() || change.is_refused()) && !deferred.contains(change) {
                undone.push(headline(change));
            }
        }
        if undone.is_empty() {
            return Ok(rest);
        }
        undone.sort();
        undone.dedup();
        Err(StoreError::Ignored { table: table.id.to_string(), changes: undone.join("; ") }.into())
    }
}

fn one_per_dataset<'a>(ids: impl Iterator<Item = &'a TableId>) -> std::vec::IntoIter<&'a TableId> {
    let mut seen = HashSet::default();
    ids.filter(|id| seen.insert(id.dataset_id())).collect::<Vec<_>>().into_iter()
}
