//! A thousand applies against a server that fails at random, while someone else writes too.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::apply::Stage;
use crate::support::server::{Fault, State};
use crate::support::{TAG, flatten};

const RUNS: u64 = 1000;
const ID: &str = "p.d.t";

fn random_fault(rng: &mut Rng) -> Fault {
    match rng.u8(..16) {
        0 => Fault::Api(403, "accessDenied", "denied"),
        1 => Fault::Api(403, "quotaExceeded", "quota"),
        2 | 3 => Fault::Api(403, "rateLimitExceeded", "slow down"),
        4 | 5 => Fault::Api(500, "backendError", "oops"),
        6 | 7 => Fault::Html(502),
        8 => Fault::Api(412, "failedPrecondition", "for no reason"),
        9 | 10 => Fault::Cut,
        11 | 12 => Fault::HalfReply,
        _ => Fault::LostReply,
    }
}

fn first_table() -> Value {
    json!({ "type": "TABLE", "futureKey": 1, "labels": { "owner": "them" }, "schema": { "fields": [
        { "name": "ID", "type": "STRING", "mode": "REQUIRED", "description": "Theirs." },
        { "name": "mail", "type": "STRING", "policyTags": { "names": [TAG] } },
        { "name": "part", "type": "RECORD", "fields": [{ "name": "n", "type": "INTEGER", "futureKey": [2] }] },
    ] } })
}

/// The message's fields and the table's settings.
fn random_project(rng: &mut Rng) -> (String, String) {
    let mut some = |text: &'static str| if rng.bool() { text } else { "" };
    let fields = [
        some("// Ours.\n"),
        "string id = 1; string mail = 2; Part part = 3;",
        some("int64 a = 4;"),
        some("repeated bool b = 5;"),
        "string c = 6;",
    ];
    let part = ["message Part { int64 n = 1;", some("bytes m = 2;"), "}"];
    let settings = [
        some("columns.c.default = \"'x'\"\n"),
        some("cluster = [\"id\"]\n"),
        some("labels = { team = \"us\" }\n"),
    ];
    (fields.concat() + &part.concat(), settings.concat())
}

fn interfere(rng: &mut Rng, state: &mut State) {
    if !state.tables.contains_key(ID) {
        state.put(ID, first_table());
        return;
    }
    let n = rng.u32(..);
    state.change(ID, |table| {
        let fields = table["schema"]["fields"].as_array_mut().unwrap();
        match rng.u8(..6) {
            0 => fields.push(json!({ "name": format!("t{n}"), "type": "DATE", "policyTags": { "names": [TAG] } })),
            1 => fields[2]["fields"].as_array_mut().unwrap().push(json!({ "name": format!("t{n}"), "type": "DATE" })),
            2 => fields[0]["policyTags"] = json!({ "names": [format!("{TAG}{n}")] }),
            3 => fields[1][format!("key{n}")] = n.into(),
            4 => fields[0]["description"] = format!("Theirs, {n}.").into(),
            _ => table["labels"][format!("l{n}")] = "x".into(),
        }
    });
}

/// Everything that a table says, by column and key.
fn facts(table: Option<&Value>) -> BTreeMap<(String, String), Value> {
    let Some(table) = table else { return BTreeMap::new() };
    let columns = flatten(&table["schema"]["fields"])
        .into_iter()
        .map(|(path, field)| (path.to_lowercase(), field));
    let objects = columns.chain([(String::new(), table), ("/labels".to_owned(), &table["labels"])]);
    let entries = objects.flat_map(|(path, object)| {
        object
            .as_object()
            .into_iter()
            .flatten()
            .map(move |(key, value)| ((path.clone(), key.clone()), value.clone()))
    });
    entries
        .filter(|((_, key), _)| !matches!(key.as_str(), "fields" | "schema" | "etag" | "labels"))
        .collect()
}

/// Fails if the step from `before` to `after` lost anything, or did what the plan did not show.
fn audit(before: Option<&Value>, after: Option<&Value>, shown: &[Value]) {
    let is_shown = |rule: &str, column: &str| {
        shown.iter().any(|change| {
            change["rule"] == rule && change["column"].as_str().unwrap().to_lowercase() == column
        })
    };
    let (before, after) = (facts(before), facts(after));
    assert!(
        before.keys().all(|key| after.contains_key(key)),
        "lost something: {before:?} became {after:?}"
    );
    for (fact @ (path, key), _) in
        after.iter().filter(|(fact, value)| before.get(fact) != Some(value))
    {
        let is_filling_in = !before.contains_key(fact)
            && (is_shown("table-added", "") || is_shown("column-added", path));
        let is_accepted = is_filling_in
            || match (path.as_str(), key.as_str()) {
                (_, "mode") => is_shown("column-relaxed", path),
                (_, "description") => is_shown("description-changed", path),
                (_, "defaultValueExpression") => is_shown("default-changed", path),
                ("", "clustering") | ("/labels", "team") => is_shown("setting-changed", ""),
                _ => false,
            };
        assert!(is_accepted, "{fact:?} changed, and the plan was {shown:?}");
    }
}

/// Returns the exit code of the troubled run.
fn trial(seed: u64) -> i32 {
    let mut rng = Rng::with_seed(seed);
    let (fields, settings) = random_project(&mut rng);
    let stage = Stage::new(&fields, &settings);
    if rng.u8(..4) > 0 {
        stage.server.state().put(ID, first_table());
    }
    // The table just before and just after each of the other writer's turns.
    let (record, history) = std::sync::mpsc::channel();
    let first = stage.server.state().tables.get(ID).cloned();
    stage.server.hook(move |_, state| {
        let before = state.tables.get(ID).cloned();
        if rng.u8(..10) < 3 {
            interfere(&mut rng, state);
        }
        record.send([before, state.tables.get(ID).cloned()]).unwrap();
        (rng.u8(..10) < 3).then(|| random_fault(&mut rng))
    });
    let run = stage.run("apply --yes --format json");
    stage.server.hook(|_, _| None);

    let report: Value = serde_json::from_str(&run.stdout).unwrap_or_default();
    let shown = report["tables"][0]["changes"].as_array().cloned().unwrap_or_default();
    let last = stage.server.state().tables.get(ID).cloned();
    let states: Vec<_> =
        [first].into_iter().chain(history.try_iter().flatten()).chain([last]).collect();
    states.chunks(2).for_each(|ours| audit(ours[0].as_ref(), ours[1].as_ref(), &shown));

    match run.code {
        0 => drop(stage.run("plan --exit-code").exits(0)),
        1 => assert!(
            run.mentions("was not accepted")
                && states[1..].chunks_exact(2).any(|theirs| theirs[0] != theirs[1]),
            "{run:?}"
        ),
        _ => assert!(
            run.code == 2
                && (run.mentions("(HTTP 4") || run.stderr.matches("trying again").count() >= 6),
            "{run:?}"
        ),
    }
    if run.code != 0 {
        stage.apply().exits(0);
        stage.assert_settled();
    }
    run.code
}

#[test]
fn nothing_is_lost_nothing_unaccepted_is_done_and_a_rerun_converges() {
    let quarter = |offset: u64| {
        (offset..RUNS)
            .step_by(4)
            .map(|seed| {
                std::panic::catch_unwind(|| trial(seed)).unwrap_or_else(|_| panic!("seed {seed}"))
            })
            .collect::<Vec<_>>()
    };
    let threads = [0, 1, 2, 3].map(|offset| std::thread::spawn(move || quarter(offset)));
    let codes: Vec<_> = threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
    let counts = [0, 1, 2].map(|code| codes.iter().filter(|&&got| got == code).count());
    println!("exit codes 0, 1 and 2: {counts:?}");
    assert!(counts.iter().all(|&count| count >= 10), "some outcome is hardly tried: {counts:?}");
}
