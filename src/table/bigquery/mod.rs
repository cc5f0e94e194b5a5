//! BigQuery's REST API.

mod client;
mod credentials;
mod failure;
mod gcloud;
mod pace;

use std::sync::Arc;
use std::time::Duration;

use gcp_auth::TokenProvider;
use tokio::sync::OnceCell;

use crate::diagnostic::Diagnostic;
use crate::error::Result;
pub(crate) use client::Client;
use client::Options;

/// How to reach BigQuery.
///
/// The first call finds credentials and connects. Later calls, and those of clones, share that
/// connection and its pacing.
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
#[derive(Clone, derive_more::Debug)]
#[debug("BigQuery({:?})", options.endpoint)]
pub struct BigQuery {
    options: Options,
    client: Arc<OnceCell<Arc<Client>>>,
}

impl Default for BigQuery {
    fn default() -> Self {
        Self::new()
    }
}

impl BigQuery {
    /// Google's endpoint, or `BIGQUERY_EMULATOR_HOST`, with the credentials that the CLI would find.
    pub fn new() -> Self {
        Self::with(Options {
            endpoint: None,
            provider: None,
            timeout: Duration::from_secs(30),
            retry_delay: Duration::from_millis(250),
            on_retry: |_| {},
        })
    }

    fn with(options: Options) -> Self {
        Self { options, client: Arc::default() }
    }

    /// Uses another server's root, without `/bigquery/v2`. Credentials go only to `https`.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self::with(Options { endpoint: Some(url.into()), ..self.options })
    }

    /// Takes tokens from `provider`, and looks for no other credentials.
    pub fn token_provider(self, provider: Arc<dyn TokenProvider>) -> Self {
        Self::with(Options { provider: Some(provider), ..self.options })
    }

    /// The longest wait for one reply or token. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self::with(Options { timeout, ..self.options })
    }

    /// The wait before a first retry, which then doubles. The default is 250 milliseconds.
    pub fn retry_delay(self, retry_delay: Duration) -> Self {
        Self::with(Options { retry_delay, ..self.options })
    }

    /// Calls `on_retry` with the reason each time that a request is sent again.
    pub fn on_retry(self, on_retry: fn(&Diagnostic)) -> Self {
        Self::with(Options { on_retry, ..self.options })
    }

    pub(super) async fn client(&self) -> Result<Arc<Client>> {
        let connect = || async { Client::connect(&self.options).await.map(Arc::new) };
        self.client.get_or_try_init(connect).await.cloned()
    }
}
