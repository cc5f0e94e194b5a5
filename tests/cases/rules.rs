//! Each rule has a fixture in `testdata/rules.toml`, which must bring it up.

use std::collections::BTreeMap;

use bqschemaupdater::Rule;
use serde::Deserialize;

use crate::support::server::Server;
use crate::support::{Run, Sandbox};

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Fixture {
    old: State,
    new: State,
    first: Option<String>,
    command: Option<String>,
    dataset: BTreeMap<String, String>,
    remove: Option<String>,
    message: String,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct State {
    fields: String,
    config: String,
    padding: usize,
}

fn write(sandbox: &Sandbox, state: &State) {
    let padding: String =
        (0..state.padding).map(|n| format!("optional bool p{n} = {};\n", 20_000 + n)).collect();
    let fields = format!("optional string id = 100; {} {padding}", state.fields);
    sandbox.write("m.proto", format!("syntax = 'proto2'; package t; message M {{ {fields} }}"));
    let top = "project = 'p'\ndataset = 'd'\nschema_dir = 'schemas'";
    sandbox.write("bqschema.toml", format!("{top}\n[tables.t]\nmessage = 't.M'\n{}", state.config));
}

fn check(rule: Rule) {
    let mut fixtures: BTreeMap<String, Fixture> =
        toml::from_str(include_str!("../../testdata/rules.toml")).unwrap();
    let fixture = fixtures.remove(&rule.to_string()).expect("add a fixture to testdata/rules.toml");
    let (sandbox, server) = (Sandbox::new(), Server::start());
    let run = |arguments: &str| {
        let mut command = sandbox.command(arguments);
        Run::of(command.env("BIGQUERY_EMULATOR_HOST", &server.url).spawn().unwrap())
    };
    write(&sandbox, &fixture.old);
    run("generate").exits(0);
    run("apply --yes").exits(0);
    sandbox.commit().run("check").exits(0).says("no changes.");

    write(&sandbox, &fixture.new);
    if let Some(path) = &fixture.remove {
        std::fs::remove_file(sandbox.root.join(path)).unwrap();
    }
    if let Some(first) = &fixture.first {
        run(first).exits(0);
    }
    server.state().datasets.insert("p.d".to_owned(), serde_json::json!(fixture.dataset));
    let command = fixture.command.as_deref().unwrap_or("check --format json");
    let run = run(command).says(&fixture.message);
    let is_named = run.mentions(&format!("\"{rule}\"")) || run.mentions(&format!("[{rule}]"));
    assert!(is_named && !fixture.message.is_empty(), "{run:?}");
}

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let trial = |&rule| crate::trial(format!("rules::{rule}"), move || check(rule));
    Rule::ALL.iter().map(trial).collect()
}
