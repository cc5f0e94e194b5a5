//! From arguments to a store, and the runtime that only the commands which use one start.

use super::args::StoreArgs;
use super::{UsageError, output};
use crate::error::Result;
use crate::table::{BigQuery, Store};

impl StoreArgs {
    pub fn store(&self) -> Store {
        if let Some(folder) = &self.local {
            return Store::local(folder);
        }
        let mut bigquery = BigQuery::new().on_retry(output::warn);
        if let Some(endpoint) = &self.endpoint {
            bigquery = bigquery.endpoint(endpoint);
        }
        if let Some(timeout) = self.timeout {
            bigquery = bigquery.timeout(timeout);
        }
        if let Some(delay) = self.retry_delay {
            bigquery = bigquery.retry_delay(delay);
        }
        bigquery.into()
    }
}

pub(super) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| UsageError::System { action: "start", cause })?;
    let result = runtime.block_on(work);
    // A name look-up that timed out may still be running, and is not worth waiting for.
    runtime.shutdown_background();
    result
}
