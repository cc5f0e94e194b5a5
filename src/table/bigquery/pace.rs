//! Keeps requests within BigQuery's documented rates.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

/// At most so many requests in any one second, as the server counts them.
pub(super) struct Rate(Arc<Semaphore>);

impl Rate {
    pub fn per_second(requests: usize) -> Self {
        Self(Arc::new(Semaphore::new(requests)))
    }

    /// A slot is freed a second after the reply, since the request arrived some time before that.
    pub async fn run<T>(&self, request: impl Future<Output = T>) -> T {
        let slot = Arc::clone(&self.0).acquire_owned().await;
        let reply = request.await;
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            drop(slot);
        });
        reply
    }
}
