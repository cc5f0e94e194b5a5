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
use crate::text::with_causes;

const SCOPES: &[&str] = &["https://www.googleapis.com/auth/cloud-platform"];
const DEFAULT_FILE: &str = "application_default_credentials.json";
/// On Google Cloud the metadata server answers at once; elsewhere nothing may answer at all.
const METADATA_PATIENCE: Duration = Duration::from_secs(3);
const METADATA_PAUSE: Duration = Duration::from_millis(200);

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
    #[error("cannot use {origin}: the token server cannot be reached: {reason}")]
    #[diagnostic(help("check the network, or set GOOGLE_OAUTH_ACCESS_TOKEN"))]
    Unreachable { origin: String, reason: String },
    #[error(
        "cannot use {origin}: the token server cannot be reached without the proxy in HTTPS_PROXY, which our library for these credentials does not use"
    )]
    #[diagnostic(help(
        "put a working `gcloud` on the PATH, which then fetches the token through the proxy, or set GOOGLE_OAUTH_ACCESS_TOKEN"
    ))]
    NeedsProxy { origin: String },
    #[error("the metadata server refuses to give a token")]
    #[diagnostic(help(
        "attach a service account to this machine. On GKE, check the pod's Workload Identity binding, which needs `roles/iam.workloadIdentityUser`"
    ))]
    MetadataRefused,
    #[error("no credentials file was found, and this pod's metadata server did not answer")]
    #[diagnostic(help(
        "on GKE, run again or raise --timeout. Elsewhere, set GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_OAUTH_ACCESS_TOKEN"
    ))]
    MetadataSilent,
}
problem_kind!(CredentialsError, Credentials);

fn unusable(origin: &str, reason: impl ToString) -> CredentialsError {
    CredentialsError::Unusable { origin: origin.to_owned(), reason: reason.to_string() }
}

/// How a token server is reached.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Direct,
    /// The environment names a proxy, which gcp_auth ignores.
    IgnoringProxy,
}

impl Route {
    fn failure(self, origin: &str, error: &gcp_auth::Error) -> CredentialsError {
        if is_network_failure(error) {
            return self.unreachable(origin, with_causes(error));
        }
        unusable(origin, describe(error))
    }

    fn timeout(self, origin: &str) -> CredentialsError {
        self.unreachable(origin, "no token came in time".to_owned())
    }

    fn unreachable(self, origin: &str, reason: String) -> CredentialsError {
        let origin = origin.to_owned();
        match self {
            Self::IgnoringProxy => CredentialsError::NeedsProxy { origin },
            Self::Direct => CredentialsError::Unreachable { origin, reason },
        }
    }
}

// gcp_auth tells these two cases from the rest only by their text.
fn is_network_failure(error: &gcp_auth::Error) -> bool {
    matches!(error, gcp_auth::Error::Other("HTTP request failed", _))
}

fn is_refusal(error: &gcp_auth::Error) -> bool {
    matches!(error, gcp_auth::Error::Str("token request failed"))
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
    route: Route,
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
                    Err(error) => Err(self.route.failure(&self.source, &error)),
                },
                Tokens::Gcloud(gcloud) => gcloud.token().await.map_err(|error| match error {
                    GcloudError::NotInstalled => CredentialsError::NeedsGcloud(self.source.clone()),
                    error => unusable(&self.source, error),
                }),
            }
        };
        let token = timeout(self.patience, fetch).await.map_err(|_| match self.tokens {
            Tokens::Provider(_) => self.route.timeout(&self.source),
            _ => unusable(&self.source, "no token came in time"),
        })??;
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
        Credentials {
            source: source.into(),
            quota_project,
            tokens,
            route: Route::Direct,
            patience: self.patience,
        }
    }

    fn route(&self) -> Route {
        let has_proxy =
            ["HTTPS_PROXY", "https_proxy"].iter().any(|name| self.variable(name).is_some());
        if has_proxy { Route::IgnoringProxy } else { Route::Direct }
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
        Ok(self.credentials("the metadata server", Tokens::Provider(self.metadata_server().await?)))
    }

    /// A new pod's metadata server may fail for some seconds, so in Kubernetes it is asked until time is up.
    async fn metadata_server(&self) -> Result<Arc<dyn TokenProvider>, CredentialsError> {
        let is_in_pod = self.variable("KUBERNETES_SERVICE_HOST").is_some();
        let mut failure =
            if is_in_pod { CredentialsError::MetadataSilent } else { CredentialsError::NotFound };
        let ask = async {
            loop {
                match (self.provider)(FixedHost::MetadataServer).await {
                    Ok(provider) => return Some(provider),
                    Err(error) if is_refusal(&error) => failure = CredentialsError::MetadataRefused,
                    Err(_) => {}
                }
                if !is_in_pod {
                    return None;
                }
                tokio::time::sleep(METADATA_PAUSE).await;
            }
        };
        let provider =
            timeout(if is_in_pod { self.patience } else { METADATA_PATIENCE }, ask).await;
        provider.ok().flatten().ok_or(failure)
    }

    async fn read_file(&self, path: &Path, place: FilePlace) -> Result<Credentials> {
        let source = format!("the credentials in {}", shown(path));
        let file = Disk::read_named(path, MAX_SOURCE_MIB)
            .map_err(|error| unusable(&source, error.message()))?;
        let json: Value =
            serde_json::from_str(&file.text).map_err(|_| unusable(&source, "it is not JSON"))?;
        let (route, gcloud) = (self.route(), Gcloud::new(Some(path.into()), self.variable("PATH")));
        let refused = |error| route.failure(&source, &error);
        let kind = json["type"].as_str();
        // gcloud uses the proxy, and gives a token for the same file.
        let goes_through_proxy = route == Route::IgnoringProxy
            && matches!(kind, Some("service_account" | "authorized_user"))
            && matches!(timeout(self.patience, gcloud.token()).await, Ok(Ok(_)));
        let tokens = match kind {
            _ if goes_through_proxy => Tokens::Gcloud(gcloud),
            Some("service_account") => Tokens::Provider(Arc::new(
                CustomServiceAccount::from_json(&file.text).map_err(refused)?,
            )),
            Some("authorized_user") if place == FilePlace::Usual => {
                let provider = timeout(self.patience, (self.provider)(FixedHost::UserLogin)).await;
                Tokens::Provider(provider.map_err(|_| route.timeout(&source))?.map_err(refused)?)
            }
            Some(
                "authorized_user"
                | "external_account"
                | "external_account_authorized_user"
                | "impersonated_service_account",
            ) => Tokens::Gcloud(gcloud),
            _ => return Err(unusable(&source, "its `type` is missing or unknown").into()),
        };
        let mut credentials = Credentials { route, ..self.credentials(source, tokens) };
        let in_file = json["quota_project_id"].as_str().filter(|project| !project.is_empty());
        credentials.quota_project = credentials.quota_project.or(in_file.map(str::to_owned));
        Ok(credentials)
    }
}

#[cfg(all(test, unix))]
mod tests;
