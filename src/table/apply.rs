//! Carries out one table's plan, and plans again if someone else writes first.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::Table;
use super::acceptance::{Acceptance, ChangeSet};
use super::consent::Consent;
use super::plan::{Request, Step, TablePlan, actual_expiry};
use super::reply::{Dataset, StoreError, Written};
use super::resource::Resource;
use super::store::Connection;
use crate::error::Result;
use crate::evolve::{Change, Differ, Refusal, Report, Rule, headline};
use crate::lock::live::LiveGuards;

const MAX_CONFLICTS: usize = 20;
const CONFLICT_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(500))
    .with_max_times(MAX_CONFLICTS)
    .with_jitter();

pub(super) struct Applier<'a> {
    pub store: &'a Connection,
    pub guards: &'a LiveGuards,
    pub consent: &'a Consent,
}

impl Applier<'_> {
    /// Carries out an accepted plan, and returns what there is to say beyond it.
    pub async fn execute(&self, table: &Table, accepted: &TablePlan) -> Result<Vec<Change>> {
        let acceptance = Acceptance::of(accepted);
        let mut waits = CONFLICT_BACKOFF.build();
        let mut remarks = Vec::new();
        let mut replanned;
        let mut plan = accepted;
        while let Some(step) = &plan.step {
            let written = match &step.request {
                Request::Patch(live) => self.store.patch(&table.id, live, &step.body).await?,
                Request::Create => self.store.create(&table.id, &step.body).await?,
            };
            replanned = match written {
                Written::Done(reply) => {
                    if matches!(step.request, Request::Create)
                        && !accepted.has(Rule::ExpiryInherited)
                    {
                        remarks.extend(actual_expiry(&table.settings, &reply.other));
                    }
                    self.verify(table, step, reply)?
                }
                // A retry of our own write, whose reply was lost, comes here too.
                Written::Conflict => {
                    let wait =
                        waits.next().ok_or_else(|| StoreError::Contended(table.id.to_string()))?;
                    tokio::time::sleep(wait).await;
                    match self.store.table(&table.id).await? {
                        Some(live) => TablePlan::update(table, live, self.guards, self.consent)?,
                        None => TablePlan::creation(
                            table,
                            &Dataset::Unreadable,
                            self.guards,
                            self.consent,
                        )?,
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
    fn verify(&self, table: &Table, step: &Step, reply: Resource) -> Result<TablePlan> {
        let lost = Differ::on_table(reply.schema()?, &step.schema, None, &table.situation);
        let rest = TablePlan::update(table, reply, self.guards, self.consent)?;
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
        undone.sort_unstable();
        undone.dedup();
        Err(StoreError::Ignored { table: table.id.to_string(), changes: undone.join("; ") }.into())
    }
}
