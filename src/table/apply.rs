//! Reads tables, plans them, and carries out the plans that were accepted.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use foldhash::{HashMap, HashSet};
use futures_util::future::join_all;
use serde_json::Value;

use super::plan::{Consent, Dataset, Plan, Step, actual_expiry};
use super::store::{Store, StoreError, Written};
use super::{Table, TableId};
use crate::error::Result;
use crate::evolve::{Change, Judge, Refusal, Report, Rule, Target};
use crate::schema::{Schema, fold_case};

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
        let lost = Judge::new(Target::Table, None).evolve(
            &Schema::from_resource(&reply)?,
            &step.schema,
            None,
        );
        let rest = Plan::update(table, reply, self.consent)?;
        let deferred: HashSet<_> = step.deferred.iter().map(identity).collect();
        let undone = lost
            .changes
            .iter()
            .chain(&rest.changes)
            .filter(|change| change.write.is_some() || change.is_refused());
        let mut undone: Vec<_> = undone
            .filter(|change| !deferred.contains(&identity(change)))
            .map(Change::headline)
            .collect();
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

type Identity = (Rule, String, Option<String>);

fn identity(change: &Change) -> Identity {
    (
        change.rule,
        fold_case(&change.column).into_owned(),
        change.write.as_ref().map(|write| write.value.clone()),
    )
}

/// What a person agreed to by accepting a plan.
struct Acceptance {
    changes: HashSet<Identity>,
    new_columns: HashSet<String>,
    is_new_table: bool,
}

impl Acceptance {
    fn of(plan: &Plan) -> Self {
        let deferred = plan.step.iter().flat_map(|step| &step.deferred);
        let changes: HashSet<_> = plan.changes.iter().chain(deferred).map(identity).collect();
        let added = changes.iter().filter(|(rule, ..)| *rule == Rule::ColumnAdded);
        Self {
            new_columns: added.map(|(_, column, _)| column.clone()).collect(),
            is_new_table: plan.has(Rule::TableAdded),
            changes,
        }
    }

    /// Accepting something new covers filling in the rest of it, if another writer made part.
    fn covers(&self, change: &Change) -> bool {
        let Some(write) = change.write.as_ref().filter(|_| !change.is_refused()) else {
            return !change.is_refused();
        };
        let column = fold_case(&change.column);
        let ends = column.match_indices('.').map(|(end, _)| end).chain([column.len()]);
        let is_in_new = self.is_new_table
            || ends.into_iter().any(|end| self.new_columns.contains(&column[..end]));
        (is_in_new && !write.replaces_something) || self.changes.contains(&identity(change))
    }
}
