//! BigQuery's REST API.

mod client;
mod credentials;
mod failure;
mod gcloud;
mod pace;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use gcp_auth::TokenProvider;

use super::apply::Applier;
use super::plan::Consent;
use super::{Table, validate};
use crate::error::Result;
use crate::evolve::{Change, Refusal, Report};
pub(crate) use client::Client;

/// How to reach BigQuery.
///
/// ```no_run
/// use bqschemaupdater::{BigQuery, Schema, Table, TimeUnit};
///
/// # async fn start() -> bqschemaupdater::Result<()> {
/// let schema = Schema::from_json(r#"[{"name": "at", "type": "TIMESTAMP"}]"#)?;
/// let table = Table::new("acme-prod.events.orders", schema)?.partition_by_time(Some("at"), TimeUnit::Day);
/// for change in BigQuery::new().ensure(&table).await? {
///     println!("{}", change.message());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct BigQuery {
    pub(crate) endpoint: Option<String>,
    provider: Option<Arc<dyn TokenProvider>>,
    pub(crate) timeout: Duration,
    pub(crate) retry_delay: Duration,
    pub(crate) on_retry: fn(&str),
}

impl Default for BigQuery {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for BigQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BigQuery").field("endpoint", &self.endpoint).finish_non_exhaustive()
    }
}

impl BigQuery {
    /// Google's endpoint, or `BIGQUERY_EMULATOR_HOST`, with the credentials that the CLI would find.
    pub fn new() -> Self {
        Self {
            endpoint: None,
            provider: None,
            timeout: Duration::from_secs(30),
            retry_delay: Duration::from_millis(250),
            on_retry: |_| {},
        }
    }

    /// Uses another server's root, without `/bigquery/v2`. Credentials go only to `https`.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Takes tokens from `provider`, and looks for no other credentials.
    pub fn token_provider(self, provider: Arc<dyn TokenProvider>) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// Creates the table or brings it up to date, as `apply --yes` does, and returns the changes.
    ///
    /// Many replicas may call this at once. An unsafe change is an error of kind
    /// [`Refused`](crate::ErrorKind::Refused), and nothing is written. It needs a tokio runtime.
    pub async fn ensure(&self, table: &Table) -> Result<Vec<Change>> {
        validate(&table.schema, &table.settings)?;
        let applier =
            Applier { store: &Client::connect(self).await?, consent: &Consent::default() };
        let mut plan = applier.plan_all(std::slice::from_ref(table), || {}).await.remove(0)?;
        if plan.changes.iter().any(Change::is_refused) {
            return Err(Refusal::Unsafe(Report::of(table.id.to_string(), plan.changes)).into());
        }
        let remarks = applier.execute(table, &plan).await?;
        plan.changes.extend(remarks);
        Ok(plan.changes)
    }
}
