//! The six REST calls that we make, with timeouts, pacing and retries.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use gcp_auth::TokenProvider;
use reqwest::{Method, Url, header};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::credentials::Credentials;
use super::failure::Failure;
use super::pace::Rate;
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::files::MAX_DATA_MIB;
use crate::schema::limits::check_json_size;
use crate::table::TableId;
use crate::table::id::DatasetId;
use crate::table::reply::{Dataset, StoreError, Written};
use crate::table::resource::Resource;
use crate::text::with_causes;

const GOOGLE: &str = "https://bigquery.googleapis.com";
/// Well inside BigQuery's 300, and the usual limit on open files.
const MAX_IN_FLIGHT: usize = 64;
/// With the default delay, this outlasts the ten seconds over which table updates are counted.
const MAX_RETRIES: usize = 6;
const MAX_TIMEOUTS: usize = 3;
const LARGE_REPLY_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Options {
    pub endpoint: Option<String>,
    pub provider: Option<Arc<dyn TokenProvider>>,
    pub timeout: Duration,
    pub retry_delay: Duration,
    pub on_retry: fn(&Diagnostic),
}

#[derive(Clone, Copy)]
enum Operation<'a> {
    GetDataset,
    CreateDataset,
    ListTables,
    GetTable(&'a str),
    CreateTable(&'a str),
    PatchTable(&'a str),
}

pub(crate) struct Client {
    http: reqwest::Client,
    root: Url,
    credentials: Option<Credentials>,
    options: Options,
    in_flight: Semaphore,
    /// Few of these are read at once, so that endless ones cannot fill the memory together.
    large_replies: Semaphore,
    reads: Rate,
    patches: Rate,
    inserts: Rate,
    dataset_calls: Rate,
}

struct Call<'a> {
    method: Method,
    url: Url,
    rate: &'a Rate,
    etag: Option<&'a str>,
    body: Option<&'a Value>,
    subject: String,
    permissions: &'static str,
}

fn parse_endpoint(text: &str) -> Result<Url, StoreError> {
    let root = text.trim_end_matches('/').trim_end_matches("/bigquery/v2");
    let url =
        Url::parse(&if root.contains("://") { root.to_owned() } else { format!("http://{root}") });
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.query().is_none()
            && !url.authority().contains('@')
    };
    // What follows an `@` is enough to recognise it by, and holds no password.
    url.ok().filter(is_plain).ok_or_else(|| {
        StoreError::BadEndpoint(text.rsplit('@').next().unwrap_or_default().to_owned())
    })
}

impl Client {
    pub(super) async fn connect(options: &Options) -> Result<Self> {
        let emulator = std::env::var("BIGQUERY_EMULATOR_HOST").ok().filter(|host| !host.is_empty());
        let root =
            parse_endpoint(options.endpoint.as_deref().or(emulator.as_deref()).unwrap_or(GOOGLE))?;
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("bqschemaupdater/", env!("CARGO_PKG_VERSION")))
            .timeout(options.timeout)
            .redirect(reqwest::redirect::Policy::none());
        if matches!(root.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            http = http.no_proxy();
        }
        let credentials = if root.scheme() == "https" {
            Some(Credentials::find(options.provider.clone(), options.timeout).await?)
        } else {
            // Plain HTTP has no use for the system's certificates, which take long to load.
            http = http.tls_certs_only([]);
            None
        };
        let http = http.build().map_err(|error| StoreError::Failed {
            subject: root.to_string(),
            message: with_causes(&error),
            help: "install the system's CA certificates",
        })?;
        Ok(Self {
            http,
            root,
            credentials,
            options: options.clone(),
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            large_replies: Semaphore::new(2),
            reads: Rate::per_second(100),
            patches: Rate::per_second(100),
            inserts: Rate::per_second(10),
            dataset_calls: Rate::per_second(100),
        })
    }

    fn call(&self, operation: Operation, id: &DatasetId) -> Call<'_> {
        use Operation::*;
        let dataset = id.dataset.as_str();
        let path: &[&str] = match operation {
            CreateDataset => &["datasets"],
            GetDataset => &["datasets", dataset],
            ListTables => &["datasets", dataset, "tables"],
            CreateTable(_) => &["datasets", dataset, "tables"],
            GetTable(table) | PatchTable(table) => &["datasets", dataset, "tables", table],
        };
        let (method, rate, permissions) = match operation {
            GetDataset => (Method::GET, &self.dataset_calls, "bigquery.datasets.get"),
            CreateDataset => (Method::POST, &self.dataset_calls, "bigquery.datasets.create"),
            ListTables => (Method::GET, &self.reads, "bigquery.tables.list"),
            GetTable(_) => (Method::GET, &self.reads, "bigquery.tables.get"),
            CreateTable(_) => (Method::POST, &self.inserts, "bigquery.tables.create"),
            PatchTable(_) => (Method::PATCH, &self.patches, "bigquery.tables.update"),
        };
        let subject = match operation {
            GetTable(table) | CreateTable(table) | PatchTable(table) => id.table(table).to_string(),
            _ => format!("dataset {id}"),
        };
        let mut url = self.root.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments
                .pop_if_empty()
                .extend(["bigquery", "v2", "projects", &id.project])
                .extend(path);
        }
        Call { method, url, rate, etag: None, body: None, subject, permissions }
    }

    async fn send(&self, call: &Call<'_>) -> Result<Resource, Failure> {
        let delay = self.options.retry_delay;
        let backoff = ExponentialBuilder::new()
            .with_min_delay(delay)
            .with_max_delay(delay * 32)
            .with_max_times(MAX_RETRIES)
            .with_jitter();
        let mut timeouts = 0;
        (|| call.rate.run(self.send_once(call)))
            .retry(backoff)
            .when(|failure| {
                timeouts += usize::from(failure.is_timeout());
                failure.is_passing() && timeouts < MAX_TIMEOUTS
            })
            .notify(|failure, _| {
                (self.options.on_retry)(&Diagnostic::new(format!(
                    "{}: {failure}; trying again",
                    call.subject
                )))
            })
            .await
    }

    async fn send_once(&self, call: &Call<'_>) -> Result<Resource, Failure> {
        let _slot = self.in_flight.acquire().await;
        let mut request = self.http.request(call.method.clone(), call.url.clone());
        let mut token = None;
        if let Some(credentials) = &self.credentials {
            request = request.bearer_auth(
                token.insert(credentials.token().await.map_err(Failure::Credentials)?),
            );
            if let Some(project) = &credentials.quota_project {
                request = request.header("x-goog-user-project", project);
            }
        }
        if let Some(etag) = call.etag {
            request = request.header(header::IF_MATCH, etag);
        }
        if let Some(body) = call.body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(Failure::Transport)?;
        let status = response.status();
        let bytes = self.read_body(response).await?;
        let mut failure =
            match serde_json::from_str::<Resource>(str::from_utf8(&bytes).unwrap_or_default()) {
                Ok(body) if status.is_success() => return Ok(body),
                Ok(body) => Failure::of_reply(status.as_u16(), &body.other),
                Err(_) => Failure::Page { status: status.as_u16() },
            };
        // A server may quote the token that it did not like.
        if let (Failure::Api { message, .. }, Some(token)) = (&mut failure, token) {
            *message = message.replace(&token, "[token]");
        }
        Err(failure)
    }

    async fn read_body(&self, mut response: reqwest::Response) -> Result<Vec<u8>, Failure> {
        let (mut bytes, mut turn) = (Vec::new(), None);
        while let Some(chunk) = response.chunk().await.map_err(Failure::Transport)? {
            if bytes.len() + chunk.len() > (MAX_DATA_MIB as usize) << 20 {
                return Err(Failure::TooLarge);
            }
            if bytes.len() > LARGE_REPLY_BYTES && turn.is_none() {
                turn = Some(self.large_replies.acquire().await);
            }
            bytes.extend_from_slice(&chunk);
        }
        check_json_size(&bytes).map_err(|_| Failure::TooLarge)?;
        Ok(bytes)
    }

    fn error(&self, call: Call, failure: Failure) -> Error {
        let Call { subject, permissions, .. } = call;
        match failure {
            Failure::Credentials(error) => error,
            _ if failure.is_denial() => {
                let identity = self
                    .credentials
                    .as_ref()
                    .map_or("the caller".to_owned(), |c| format!("the account of {}", c.source));
                StoreError::Denied { subject, message: failure.to_string(), permissions, identity }
                    .into()
            }
            _ => StoreError::Failed { subject, message: failure.to_string(), help: failure.help() }
                .into(),
        }
    }

    pub fn describe(&self) -> String {
        let root = self.root.as_str().trim_end_matches('/');
        self.credentials
            .as_ref()
            .map_or(root.to_owned(), |credentials| format!("{root}, with {}", credentials.source))
    }

    pub async fn table(&self, id: &TableId) -> Result<Option<Resource>> {
        let call = self.call(Operation::GetTable(&id.table), &id.dataset_id());
        match self.send(&call).await {
            Ok(table) => Ok(Some(table)),
            Err(Failure::Api { status: 404, .. }) => Ok(None),
            Err(failure) => Err(self.error(call, failure)),
        }
    }

    /// Each table's name and type. A page may be empty, also when more follow.
    pub async fn list(&self, id: &DatasetId) -> Result<Vec<(String, Option<String>)>> {
        const MAX_PAGES: usize = 2000;
        const MAX_TABLES: usize = 100_000;
        let (mut tables, mut token) = (Vec::new(), String::new());
        for _ in 0..MAX_PAGES {
            let mut call = self.call(Operation::ListTables, id);
            call.url.query_pairs_mut().append_pair("maxResults", "1000");
            if !token.is_empty() {
                call.url.query_pairs_mut().append_pair("pageToken", &token);
            }
            let page = match self.send(&call).await {
                Ok(page) => page.other,
                Err(failure) => return Err(self.error(call, failure)),
            };
            for table in page["tables"].as_array().into_iter().flatten() {
                tables.extend(
                    TableId::of_resource(table)
                        .map(|id| (id.table, crate::table::resource::other_type(table))),
                );
            }
            match page["nextPageToken"].as_str().unwrap_or_default() {
                "" => return Ok(tables),
                next if next == token || tables.len() > MAX_TABLES => break,
                next => token = next.to_owned(),
            }
        }
        let reason = format!("the list of tables does not end, or has more than {MAX_TABLES}");
        Err(StoreError::BadReply { subject: format!("dataset {id}"), reason }.into())
    }

    pub async fn dataset(&self, id: &TableId) -> Result<Dataset> {
        let call = self.call(Operation::GetDataset, &id.dataset_id());
        match self.send(&call).await {
            Ok(dataset) => Ok(Dataset::Present(dataset.other)),
            Err(Failure::Api { status: 404, .. }) => Ok(Dataset::Missing),
            Err(failure) if failure.is_denial() => Ok(Dataset::Unreadable),
            Err(failure) => Err(self.error(call, failure)),
        }
    }

    pub async fn create_dataset(&self, id: &TableId, location: &str) -> Result<()> {
        let body = json!({ "datasetReference": { "projectId": id.project, "datasetId": id.dataset }, "location": location });
        let call =
            Call { body: Some(&body), ..self.call(Operation::CreateDataset, &id.dataset_id()) };
        match self.send(&call).await {
            Ok(_) | Err(Failure::Api { status: 409, .. }) => Ok(()),
            Err(failure) => Err(self.error(call, failure)),
        }
    }

    pub async fn create(&self, id: &TableId, resource: &Value) -> Result<Written> {
        let call = Call {
            body: Some(resource),
            ..self.call(Operation::CreateTable(&id.table), &id.dataset_id())
        };
        match self.send(&call).await {
            Ok(table) => Ok(Written::Done(table)),
            Err(Failure::Api { status: 409, .. }) => Ok(Written::Conflict),
            Err(Failure::Api { status: 404, .. }) => {
                Err(StoreError::NoDataset(id.dataset_id().to_string()).into())
            }
            Err(failure) => Err(self.error(call, failure)),
        }
    }

    pub async fn patch(&self, id: &TableId, live: &Resource, patch: &Value) -> Result<Written> {
        let Some(etag) = live.other["etag"].as_str().filter(|etag| !etag.is_empty()) else {
            let reason = "the table has no etag, so a write could undo someone else's".to_owned();
            return Err(StoreError::BadReply { subject: id.to_string(), reason }.into());
        };
        let call = |body| Call {
            etag: Some(etag),
            body: Some(body),
            ..self.call(Operation::PatchTable(&id.table), &id.dataset_id())
        };
        let mut reply = self.send(&call(patch)).await;
        // Merely repeating a tag can need permissions on its taxonomy, and BigQuery keeps a tag that
        // is left out. Emulators do not, so this is the second choice.
        let mut without_tags;
        if reply.as_ref().is_err_and(is_about_tags) {
            without_tags = patch.clone();
            if omit_unchanged_tags(
                without_tags.pointer_mut("/schema/fields"),
                &live.schema_json().unwrap_or_default()["fields"],
            ) {
                reply = self.send(&call(&without_tags)).await;
            }
        }
        match reply {
            Ok(table) => Ok(Written::Done(table)),
            Err(Failure::Api { status: 404 | 409 | 412, .. }) => Ok(Written::Conflict),
            Err(failure) if is_about_tags(&failure) => {
                let permissions = "bigquery.tables.setCategory and datacatalog.taxonomies.get";
                Err(self.error(Call { permissions, ..call(patch) }, failure))
            }
            Err(failure) => Err(self.error(call(patch), failure)),
        }
    }
}

fn is_about_tags(failure: &Failure) -> bool {
    let message = failure.to_string().to_lowercase();
    failure.is_denial()
        && ["setcategory", "taxonom", "policy tag"].iter().any(|word| message.contains(word))
}

/// Takes the policy tags that `live` has already out of `fields`, and returns `true` if it took any.
fn omit_unchanged_tags(fields: Option<&mut Value>, live: &Value) -> bool {
    let fields =
        fields.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut);
    let mut omitted = false;
    for (field, live) in fields.zip(live.as_array().into_iter().flatten()) {
        if field.get("policyTags") == live.get("policyTags") {
            omitted |= field.shift_remove("policyTags").is_some();
        }
        omitted |= omit_unchanged_tags(field.get_mut("fields"), &live["fields"]);
    }
    omitted
}
