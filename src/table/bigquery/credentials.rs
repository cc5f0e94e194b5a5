//! Chooses one source of tokens. A source that is there but unusable is an error, never skipped.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gcp_auth::{
    ConfigDefaultCredentials, CustomServiceAccount, MetadataServiceAccount, TokenProvider,
};
use serde_json::Value;
use tokio::time::timeout;

use super::gcloud::{Gcloud, GcloudError};
use crate::error::{Result, problem_kind};
use crate::files::{Disk, MAX_SOURCE_MIB};
use crate::source::shown;

const SCOPES: &[&str] = &["https://www.googleapis.com/auth/cloud-platform"];
const DEFAULT_FILE: &str = "application_default_credentials.json";
/// On Google Cloud the metadata server answers at once; elsewhere nothing may answer at all.
const METADATA_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum CredentialsError {
    #[error("no Google Cloud credentials were found")]
    #[diagnostic(help(
        "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_OAUTH_ACCESS_TOKEN"
    ))]
    NotFound,
    #[error("cannot use {origin}: {reason}")]
    #[diagnostic(help(
        "renew it, with `gcloud auth application-default login` or `gcloud auth login` for a person's login, or set GOOGLE_OAUTH_ACCESS_TOKEN"
    ))]
    Unusable { origin: String, reason: String },
    #[error("cannot use {0}: this kind of file needs `gcloud`, which is not on the PATH")]
    #[diagnostic(help("install the Google Cloud CLI, or set GOOGLE_OAUTH_ACCESS_TOKEN"))]
    NeedsGcloud(String),
}
problem_kind!(CredentialsError, Credentials);

fn unusable(origin: &str, reason: impl ToString) -> CredentialsError {
    CredentialsError::Unusable { origin: origin.to_owned(), reason: reason.to_string() }
}

/// The providers of gcp_auth whose hosts are fixed, which tests must replace.
#[derive(Clone, Copy, Debug, PartialEq)]
enum FixedHost {
    UserLogin,
    MetadataServer,
}

type Provided = Result<Arc<dyn TokenProvider>, gcp_auth::Error>;

async fn real_provider(host: FixedHost) -> Provided {
    Ok(match host {
        FixedHost::UserLogin => Arc::new(ConfigDefaultCredentials::new().await?),
        FixedHost::MetadataServer => Arc::new(MetadataServiceAccount::new().await?),
    })
}

/// gcp_auth reads a key anywhere, but a person's login only from gcloud's usual place.
#[derive(Clone, Copy, PartialEq)]
enum FilePlace {
    Usual,
    Elsewhere,
}

enum Tokens {
    Ready(String),
    Provider(Arc<dyn TokenProvider>),
    Gcloud(Gcloud),
}

pub(super) struct Credentials {
    /// Where the tokens come from, in words.
    pub source: String,
    pub quota_project: Option<String>,
    tokens: Tokens,
    patience: Duration,
}

impl Credentials {
    /// Chooses the source and fetches a first token, so that a bad one fails once and early.
    pub async fn find(given: Option<Arc<dyn TokenProvider>>, patience: Duration) -> Result<Self> {
        let search = Search {
            variable: |name: &str| std::env::var_os(name),
            provider: real_provider,
            patience,
        };
        let credentials = match given {
            Some(provider) => {
                search.credentials("the given token provider", Tokens::Provider(provider))
            }
            None => search.choose().await?,
        };
        credentials.token().await?;
        Ok(credentials)
    }

    pub async fn token(&self) -> Result<String> {
        let fetch = async {
            match &self.tokens {
                Tokens::Ready(token) => Ok(token.clone()),
                Tokens::Provider(provider) => match provider.token(SCOPES).await {
                    Ok(token) => Ok(token.as_str().to_owned()),
                    Err(error) => Err(unusable(&self.source, describe(&error))),
                },
                Tokens::Gcloud(gcloud) => gcloud.token().await.map_err(|error| match error {
                    GcloudError::NotInstalled => CredentialsError::NeedsGcloud(self.source.clone()),
                    error => unusable(&self.source, error),
                }),
            }
        };
        let token = timeout(self.patience, fetch)
            .await
            .map_err(|_| unusable(&self.source, "no token came in time"))??;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                unusable(&self.source, "the token holds spaces or other stray characters").into()
            );
        }
        Ok(token)
    }
}

/// A JSON error may quote the secret that it could not read.
fn describe(error: &gcp_auth::Error) -> String {
    match error {
        gcp_auth::Error::Json(context, _) => (*context).to_owned(),
        error => error.to_string(),
    }
}

struct Search<V, P> {
    variable: V,
    provider: P,
    patience: Duration,
}

impl<V, P, F> Search<V, P>
where
    V: Fn(&str) -> Option<OsString>,
    P: Fn(FixedHost) -> F,
    F: Future<Output = Provided>,
{
    fn variable(&self, name: &str) -> Option<OsString> {
        (self.variable)(name).filter(|value| !value.is_empty())
    }

    fn text(&self, name: &str) -> Option<String> {
        Some(self.variable(name)?.to_string_lossy().trim().to_owned())
    }

    fn credentials(&self, source: impl Into<String>, tokens: Tokens) -> Credentials {
        let quota_project = self.text("GOOGLE_CLOUD_QUOTA_PROJECT");
        Credentials { source: source.into(), quota_project, tokens, patience: self.patience }
    }

    async fn choose(&self) -> Result<Credentials> {
        if let Some(token) = self.text("GOOGLE_OAUTH_ACCESS_TOKEN") {
            return Ok(
                self.credentials("the token in GOOGLE_OAUTH_ACCESS_TOKEN", Tokens::Ready(token))
            );
        }
        if let Some(file) = self.variable("GOOGLE_APPLICATION_CREDENTIALS") {
            return self.read_file(Path::new(&file), FilePlace::Elsewhere).await;
        }
        let moved = self.variable("CLOUDSDK_CONFIG").map(PathBuf::from);
        let (base, folder) =
            if cfg!(windows) { ("APPDATA", "gcloud") } else { ("HOME", ".config/gcloud") };
        let folder = moved.clone().or_else(|| Some(Path::new(&self.variable(base)?).join(folder)));
        if let Some(file) = folder
            .map(|folder| folder.join(DEFAULT_FILE))
            .filter(|file| file.symlink_metadata().is_ok())
        {
            let place = if moved.is_some() { FilePlace::Elsewhere } else { FilePlace::Usual };
            return self.read_file(&file, place).await;
        }

        let (login, source) = (Gcloud::new(None, self.variable("PATH")), "gcloud's login");
        match timeout(self.patience, login.token())
            .await
            .map_err(|_| unusable(source, "no token came in time"))?
        {
            Ok(_) => return Ok(self.credentials(source, Tokens::Gcloud(login))),
            Err(GcloudError::NotInstalled | GcloudError::NotLoggedIn) => {}
            Err(error) => return Err(unusable(source, error).into()),
        }
        match timeout(METADATA_PATIENCE, (self.provider)(FixedHost::MetadataServer)).await {
            Ok(Ok(provider)) => {
                Ok(self.credentials("the metadata server", Tokens::Provider(provider)))
            }
            _ => Err(CredentialsError::NotFound.into()),
        }
    }

    async fn read_file(&self, path: &Path, place: FilePlace) -> Result<Credentials> {
        let source = format!("the credentials in {}", shown(path));
        let file = Disk::read_named(path, MAX_SOURCE_MIB)
            .map_err(|error| unusable(&source, error.message()))?;
        let json: Value =
            serde_json::from_str(&file.text).map_err(|_| unusable(&source, "it is not JSON"))?;
        let refused = |error| unusable(&source, describe(&error));
        let tokens = match json["type"].as_str() {
            Some("service_account") => Tokens::Provider(Arc::new(
                CustomServiceAccount::from_json(&file.text).map_err(refused)?,
            )),
            Some("authorized_user") if place == FilePlace::Usual => {
                let provider = timeout(self.patience, (self.provider)(FixedHost::UserLogin)).await;
                Tokens::Provider(
                    provider
                        .map_err(|_| unusable(&source, "no token came in time"))?
                        .map_err(refused)?,
                )
            }
            Some(
                "authorized_user"
                | "external_account"
                | "external_account_authorized_user"
                | "impersonated_service_account",
            ) => Tokens::Gcloud(Gcloud::new(Some(path.into()), self.variable("PATH"))),
            _ => return Err(unusable(&source, "its `type` is missing or unknown").into()),
        };
        let mut credentials = self.credentials(source, tokens);
        let in_file = json["quota_project_id"].as_str().filter(|project| !project.is_empty());
        credentials.quota_project = credentials.quota_project.or(in_file.map(str::to_owned));
        Ok(credentials)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::sync::Mutex;

    use super::*;

    /// Chooses in a home folder of its own, and tells which of gcp_auth's providers it asked for.
    async fn choose(
        default_file: Option<&str>,
        gcloud: Option<&str>,
    ) -> (Result<Credentials>, Vec<FixedHost>) {
        let home = tempfile::tempdir().unwrap();
        if let Some(json) = default_file {
            fs::create_dir_all(home.path().join(".config/gcloud")).unwrap();
            fs::write(home.path().join(".config/gcloud").join(DEFAULT_FILE), json).unwrap();
        }
        if let Some(script) = gcloud {
            fs::write(home.path().join("gcloud"), format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(home.path().join("gcloud"), fs::Permissions::from_mode(0o755))
                .unwrap();
        }
        let asked = Mutex::new(Vec::new());
        let search = Search {
            variable: |name: &str| matches!(name, "HOME" | "PATH").then(|| home.path().into()),
            provider: |host| {
                asked.lock().unwrap().push(host);
                async { Err(gcp_auth::Error::Str("refused")) }
            },
            patience: Duration::from_secs(10),
        };
        (search.choose().await, asked.lock().unwrap().clone())
    }

    fn failure(result: Result<Credentials>) -> String {
        result.err().unwrap().to_string()
    }

    // One test, since a script cannot be run while another thread's child may hold it open.
    #[tokio::test]
    async fn sources_are_tried_in_order_and_a_broken_one_ends_the_search() {
        let (result, asked) = choose(None, None).await;
        assert!(failure(result).contains("gcloud auth application-default login"));
        assert_eq!(asked, [FixedHost::MetadataServer]);

        let logged_out =
            "echo 'ERROR: You do not currently have an active account selected.' >&2; exit 1";
        assert_eq!(choose(None, Some(logged_out)).await.1, [FixedHost::MetadataServer]);

        let (result, asked) = choose(None, Some("echo from-login")).await;
        assert_eq!(
            (result.unwrap().token().await.unwrap(), asked),
            ("from-login".to_owned(), vec![])
        );

        let (result, asked) =
            choose(None, Some("echo 'ERROR: Reauthentication failed' >&2; exit 1")).await;
        assert!(failure(result).contains("Reauthentication failed") && asked.is_empty());

        let (result, asked) =
            choose(Some(r#"{"type": "authorized_user"}"#), Some("echo other")).await;
        assert!(failure(result).contains("refused"));
        assert_eq!(asked, [FixedHost::UserLogin]);

        let (result, asked) = choose(Some("{"), Some("echo other")).await;
        assert!(failure(result).contains("not JSON") && asked.is_empty());
    }
}
