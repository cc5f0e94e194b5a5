//! From arguments to a store, and the runtime that only the commands which use one start.

use super::args::StoreArgs;
use super::{UsageError, output};
use crate::error::Result;
use crate::files::join;
use crate::table::bigquery::{BigQuery, Client};
use crate::table::local::Local;
use crate::table::store::Store;

/// Work that can be done on any store.
pub(super) trait Job {
    type Output;

    async fn run(self, store: &impl Store) -> Result<Self::Output>;
}

impl StoreArgs {
    pub fn run<J: Job>(&self, job: J) -> Result<J::Output> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| UsageError::System { action: "start", cause })?;
        let result = runtime.block_on(async {
            match &self.local {
                Some(folder) => {
                    job.run(&Local::new(join(&super::project::current_dir()?, folder))).await
                }
                None => job.run(&Client::connect(&self.bigquery()).await?).await,
            }
        });
        // A name look-up that timed out may still be running, and is not worth waiting for.
        runtime.shutdown_background();
        result
    }

    fn bigquery(&self) -> BigQuery {
        let mut options = BigQuery::new();
        options.endpoint.clone_from(&self.endpoint);
        options.timeout = self.timeout.unwrap_or(options.timeout);
        options.retry_delay = self.retry_delay.unwrap_or(options.retry_delay);
        options.on_retry = |notice| output::warn(&crate::Diagnostic::new(notice));
        options
    }
}
