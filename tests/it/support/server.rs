//! A strict BigQuery on loopback, into which tests inject faults and other writers.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};

use super::rules;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    pub fn is_write(&self) -> bool {
        self.method != "GET"
    }
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// An error in BigQuery's form: status, reason and message.
    Api(u16, &'static str, &'static str),
    Html(u16),
    /// Answers with this, and does nothing.
    Reply(Value),
    /// Closes the connection and does nothing.
    Cut,
    /// Does the work, then closes the connection.
    LostReply,
    /// Does the work, then sends half of the reply.
    HalfReply,
    /// Does nothing and never answers.
    Stall,
}

type Hook = Box<dyn FnMut(&Request, &mut State) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct State {
    pub datasets: BTreeMap<String, Value>,
    pub tables: BTreeMap<String, Value>,
    pub log: Vec<Request>,
    versions: u64,
    hook: Option<Hook>,
}

fn error(status: u16, reason: &str, message: &str) -> (u16, Value) {
    (
        status,
        json!({ "error": { "code": status, "message": message, "errors": [{ "reason": reason, "message": message }] } }),
    )
}

impl State {
    pub fn put(&mut self, id: &str, mut table: Value) -> Value {
        self.versions += 1;
        table["etag"] = format!("v{}==", self.versions).into();
        self.tables.insert(id.to_owned(), table.clone());
        table
    }

    /// Changes a table as another writer would.
    pub fn change(&mut self, id: &str, edit: impl FnOnce(&mut Value)) {
        let mut table = self.tables[id].clone();
        edit(&mut table);
        self.put(id, table);
    }

    fn store(&mut self, id: &str, table: Result<Value, String>) -> (u16, Value) {
        table.map_or_else(|fault| error(400, "invalid", &fault), |table| (200, self.put(id, table)))
    }

    /// Three tables a page, after an empty one, and with no schemas.
    fn list(&self, dataset: &str, query: &str) -> Value {
        let Some(start) = query.split('&').find_map(|pair| pair.strip_prefix("pageToken=at%2B"))
        else {
            return json!({ "nextPageToken": "at+0" });
        };
        let start: usize = start.parse().unwrap();
        let tables = self.tables.iter().filter(|(id, _)| id.starts_with(&format!("{dataset}.")));
        let page = tables.skip(start).take(3).map(|(_, table)| json!({ "tableReference": table["tableReference"], "type": table["type"] }));
        match page.collect::<Vec<_>>() {
            page if page.is_empty() => json!({ "kind": "bigquery#tableList" }),
            page => json!({ "tables": page, "nextPageToken": format!("at+{}", start + 3) }),
        }
    }

    fn handle(&mut self, request: &Request) -> (u16, Value) {
        let decode =
            |part| percent_encoding::percent_decode_str(part).decode_utf8().unwrap().into_owned();
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let parts: Vec<_> =
            path.trim_start_matches("/bigquery/v2/projects/").split('/').map(decode).collect();
        let parts: Vec<_> = parts.iter().map(String::as_str).collect();
        let body = &request.body;
        if let ("POST", [project, "datasets"]) = (&*request.method, &parts[..]) {
            let id =
                format!("{project}.{}", body["datasetReference"]["datasetId"].as_str().unwrap());
            return match self.datasets.insert(id, body.clone()) {
                Some(_) => error(409, "duplicate", "Already Exists: Dataset"),
                None => (200, body.clone()),
            };
        }
        let [project, "datasets", dataset, rest @ ..] = &parts[..] else {
            return error(400, "invalid", "no such method");
        };
        let dataset_id = format!("{project}.{dataset}");
        let Some(dataset) = self.datasets.get(&dataset_id) else {
            return error(404, "notFound", "Not found: Dataset");
        };
        let name = rest.get(1).copied().or(body["tableReference"]["tableId"].as_str());
        let id = format!("{dataset_id}.{}", name.unwrap_or_default());
        match (&*request.method, rest, self.tables.get(&id)) {
            ("GET", [], _) => (200, dataset.clone()),
            ("GET", ["tables"], _) => (200, self.list(&dataset_id, query)),
            ("POST", ["tables"], Some(_)) => error(409, "duplicate", "Already Exists: Table"),
            ("POST", ["tables"], None) => self.store(&id, rules::create(body, dataset)),
            ("GET" | "PATCH", ["tables", _], None) => error(404, "notFound", "Not found: Table"),
            ("GET", ["tables", _], Some(table)) => (200, table.clone()),
            ("PATCH", ["tables", _], Some(table))
                if request.headers.get("if-match").map(String::as_str)
                    != table["etag"].as_str() =>
            {
                error(412, "failedPrecondition", "Precondition check failed.")
            }
            ("PATCH", ["tables", _], Some(table)) => self.store(&id, rules::patch(table, body)),
            _ => error(405, "invalid", "this method must never be used"),
        }
    }
}

pub struct Server {
    pub url: String,
    /// In PEM, if the server speaks TLS.
    pub certificate: String,
    state: Arc<Mutex<State>>,
    is_stopped: Arc<AtomicBool>,
}

impl Server {
    /// With the dataset `p.d`.
    pub fn start() -> Self {
        Self::listen(None, String::new())
    }

    pub fn start_tls() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = identity.signing_key.serialize_der().try_into().unwrap();
        let config = rustls::ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key);
        Self::listen(Some(Arc::new(config.unwrap())), identity.cert.pem())
    }

    fn listen(tls: Option<Arc<rustls::ServerConfig>>, certificate: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr().unwrap()
        );
        let server = Self { url, certificate, state: Arc::default(), is_stopped: Arc::default() };
        server.state().datasets.insert("p.d".to_owned(), json!({}));
        let (state, is_stopped) = (server.state.clone(), server.is_stopped.clone());
        thread::spawn(move || {
            for socket in
                listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst))
            {
                let (state, tls) = (state.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => serve(
                        rustls::StreamOwned::new(
                            rustls::ServerConnection::new(tls).unwrap(),
                            socket,
                        ),
                        &state,
                    ),
                    None => serve(socket, &state),
                });
            }
        });
        server
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Runs before each request.
    pub fn hook(&self, hook: impl FnMut(&Request, &mut State) -> Option<Fault> + Send + 'static) {
        self.state().hook = Some(Box::new(hook));
    }

    /// Meets the next requests of this method with these faults.
    pub fn fail(&self, method: &'static str, faults: impl IntoIterator<Item = Fault>) {
        let mut faults = Vec::from_iter(faults).into_iter();
        self.hook(move |request, _| if request.method == method { faults.next() } else { None });
    }

    /// Lets another writer act just before our first write.
    pub fn race(&self, writer: impl FnOnce(&mut State) + Send + 'static) {
        let mut writer = Some(writer);
        self.hook(move |request, state| {
            writer.take_if(|_| request.is_write())?(state);
            None
        });
    }

    pub fn table(&self) -> Value {
        self.state().tables["p.d.t"].clone()
    }

    /// The writes since this was last asked.
    pub fn writes(&self) -> Vec<Request> {
        let log = std::mem::take(&mut self.state().log);
        assert!(log.iter().all(|request| matches!(&*request.method, "GET" | "POST" | "PATCH")));
        log.into_iter().filter(Request::is_write).collect()
    }

    /// The arguments that point the program here.
    pub fn flags(&self) -> String {
        format!("--endpoint {} --retry-delay 1ms", self.url)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.url.split_once("//").unwrap().1);
    }
}

fn read_request(stream: &mut impl BufRead) -> Option<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        stream.read_until(b'\n', &mut head).ok().filter(|&read| read > 0)?;
    }
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).ok()?;
    let headers = parsed.headers.iter().map(|header| {
        (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    });
    let headers: BTreeMap<_, _> = headers.collect();
    let mut body =
        vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).ok()?;
    Some(Request {
        method: parsed.method?.into(),
        path: parsed.path?.into(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

fn serve(stream: impl Read + Write, state: &Mutex<State>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let request = read_request(&mut stream)?;
        let mut state = state.lock().unwrap();
        state.log.push(request.clone());
        let mut hook = state.hook.take();
        let fault = hook.as_mut().and_then(|hook| hook(&request, &mut state));
        state.hook = hook;
        let as_text = |(status, body): (u16, Value)| (status, body.to_string());
        let (status, body) = match &fault {
            Some(Fault::Api(status, reason, message)) => as_text(error(*status, reason, message)),
            Some(Fault::Html(status)) => (*status, "<html><h1>Bad Gateway</h1></html>".to_owned()),
            Some(Fault::Reply(body)) => (200, body.to_string()),
            Some(Fault::Cut) => return None,
            Some(Fault::Stall) => continue,
            Some(Fault::LostReply | Fault::HalfReply) | None => as_text(state.handle(&request)),
        };
        drop(state);
        let reply = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        match fault {
            Some(Fault::LostReply) => return None,
            Some(Fault::HalfReply) => {
                return stream
                    .get_mut()
                    .write_all(&reply.as_bytes()[..reply.len() - body.len() / 2])
                    .ok();
            }
            _ => stream.get_mut().write_all(reply.as_bytes()).ok()?,
        }
    }
}
