//! Tokens from the `gcloud` program, which knows every kind of credentials file.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

const PROGRAM: &str = if cfg!(windows) { "gcloud.cmd" } else { "gcloud" };
/// gcloud hands out a cached token until shortly before it expires, and does not say when that is.
const REUSE: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub(super) enum GcloudError {
    #[error("`gcloud` is not on the PATH")]
    NotInstalled,
    #[error("gcloud is not logged in")]
    NotLoggedIn,
    #[error("gcloud failed: {0}")]
    Failed(String),
}

pub(super) struct Gcloud {
    /// Without a file, the token is that of `gcloud auth login`.
    file: Option<PathBuf>,
    search_path: Option<OsString>,
    last: Mutex<Option<(Instant, String)>>,
}

impl Gcloud {
    pub fn new(file: Option<PathBuf>, search_path: Option<OsString>) -> Self {
        Self { file, search_path, last: Mutex::default() }
    }

    pub async fn token(&self) -> Result<String, GcloudError> {
        let mut last = self.last.lock().await;
        if let Some((_, token)) = last.as_ref().filter(|(fetched, _)| fetched.elapsed() < REUSE) {
            return Ok(token.clone());
        }
        Ok(last.insert((Instant::now(), self.run().await?)).1.clone())
    }

    async fn run(&self) -> Result<String, GcloudError> {
        let mut command = tokio::process::Command::new(PROGRAM);
        command.arg("auth").env("PATH", self.search_path.clone().unwrap_or_default());
        if let Some(file) = &self.file {
            command.arg("application-default").env("GOOGLE_APPLICATION_CREDENTIALS", file);
        }
        command.args(["print-access-token", "--quiet"]).stdin(Stdio::null()).kill_on_drop(true);
        let output = command.output().await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => GcloudError::NotInstalled,
            _ => GcloudError::Failed(error.to_string()),
        })?;
        let (token, complaint) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        if output.status.success() && !token.trim().is_empty() {
            Ok(token.trim().to_owned())
        } else if complaint.contains("do not currently have an active account") {
            Err(GcloudError::NotLoggedIn)
        } else {
            let line = complaint
                .lines()
                .find(|line| line.starts_with("ERROR"))
                .or(complaint.lines().next());
            Err(GcloudError::Failed(line.unwrap_or("it printed no token").to_owned()))
        }
    }
}
