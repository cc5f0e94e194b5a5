//! `apply` when the network, the server or another writer gets in the way.

use serde_json::json;

use crate::apply::Stage;
use crate::support::server::Fault;
use crate::support::{Run, TAG};

#[test]
fn passing_faults_are_retried() {
    let passing = [
        Fault::Api(403, "rateLimitExceeded", "Exceeded rate limits"),
        Fault::Api(500, "internalError", "oops"),
        Fault::Api(503, "backendError", "oops"),
        Fault::Html(502),
        Fault::Html(429),
        Fault::Cut,
        Fault::LostReply,
        Fault::HalfReply,
    ];
    for (fault, method) in
        passing.iter().flat_map(|fault| [(fault, "GET"), (fault, "PATCH"), (fault, "POST")])
    {
        let stage = if method == "POST" {
            Stage::new("string id = 1; string extra = 2;", "")
        } else {
            Stage::adding_a_column()
        };
        stage.server.fail(method, [fault.clone(), fault.clone()]);
        stage.apply().exits(0).says("trying again");
        assert_eq!(stage.columns(), ["id STRING", "extra STRING"], "{method} {fault:?}");
    }
}

#[test]
fn lasting_faults_are_not() {
    for (fault, words) in [
        (Fault::Api(403, "accessDenied", "Access Denied"), "grant bigquery.tables.update"),
        (Fault::Api(403, "quotaExceeded", "Quota exceeded"), "ten minutes"),
        (Fault::Api(400, "invalid", "No."), "No. (HTTP 400 invalid)"),
        (Fault::Html(200), "not BigQuery's JSON"),
    ] {
        let stage = Stage::adding_a_column();
        stage.server.fail("PATCH", [fault]);
        stage.apply().exits(2).says(words).says("p.d.t: failed");
        assert_eq!(stage.server.writes().len(), 1);
    }
}

#[test]
fn retries_timeouts_and_conflicts_are_bounded() {
    for (fault, flags, attempts) in [
        (Fault::Html(503), "", 7),
        (Fault::Stall, "--timeout 1s", 3),
        (Fault::Api(412, "conditionNotMet", ""), "", 21),
    ] {
        let stage = Stage::adding_a_column();
        stage.server.fail("PATCH", vec![fault; 100]);
        stage.run(&format!("apply --yes {flags}")).exits(2).says("p.d.t");
        assert_eq!(stage.server.writes().len(), attempts);
    }
}

#[test]
fn someone_elses_404_is_not_a_missing_table() {
    let stage = Stage::adding_a_column();
    stage.server.fail("GET", [Fault::Html(404)]);
    stage.apply().exits(2).says("Nothing was written");
    assert!(stage.server.writes().is_empty());
}

#[test]
fn a_write_that_did_not_land_is_a_failure() {
    let stage = Stage::adding_a_column();
    stage.server.fail("PATCH", [Fault::Reply(stage.server.table())]);
    stage.apply().exits(2).says("does not show it: extra STRING");
}

#[test]
fn a_reply_that_lost_a_tag_is_a_failure() {
    let stage = Stage::adding_a_column();
    stage.live(json!([{ "name": "id", "type": "STRING", "policyTags": { "names": [TAG] } }]));
    let fields = json!([{ "name": "id", "type": "STRING" }, { "name": "extra", "type": "STRING" }]);
    stage.server.fail("PATCH", [Fault::Reply(json!({ "schema": { "fields": fields } }))]);
    stage.apply().exits(2).says("id policy tag");
}

#[test]
fn unchanged_tags_are_left_out_where_repeating_them_is_denied() {
    let stage = Stage::adding_a_column();
    stage.live(json!([{ "name": "id", "type": "STRING", "policyTags": { "names": [TAG] } }]));
    let denial = Fault::Api(403, "accessDenied", "Permission bigquery.tables.setCategory denied");
    stage.server.hook(move |request, _| {
        request.body.to_string().contains("policyTags").then(|| denial.clone())
    });
    stage.apply().exits(0);
    assert_eq!(stage.server.table()["schema"]["fields"][0]["policyTags"]["names"][0], TAG);
}

#[test]
fn a_dataset_that_cannot_be_read_still_gets_its_table() {
    let stage = Stage::new("string id = 1;", "");
    stage
        .server
        .state()
        .datasets
        .insert("p.d".into(), json!({ "defaultTableExpirationMs": "3600000" }));
    stage.server.hook(|request, _| {
        request.path.ends_with("/d").then_some(Fault::Api(403, "accessDenied", ""))
    });
    stage.apply().exits(0).says("inherits a table expiry");
}

#[test]
fn another_writers_change_is_kept_but_never_undone() {
    let race = |column| {
        let stage = Stage::adding_a_column();
        stage.server.race(|state| {
            state.change("p.d.t", |table| {
                table["schema"]["fields"].as_array_mut().unwrap().push(column)
            })
        });
        (stage.apply().code, stage.columns().join(", "))
    };
    assert_eq!(
        race(json!({ "name": "theirs", "type": "BOOLEAN" })),
        (0, "id STRING, theirs BOOLEAN, extra STRING".into())
    );
    assert_eq!(
        race(json!({ "name": "extra", "type": "BOOLEAN" })),
        (1, "id STRING, extra BOOLEAN".into())
    );
    // Relaxing it would be safe, but nobody agreed to that.
    assert_eq!(
        race(json!({ "name": "theirs", "type": "BOOLEAN", "mode": "REQUIRED" })),
        (1, "id STRING, theirs BOOLEAN REQUIRED".into())
    );
}

#[test]
fn an_accepted_create_does_not_cover_an_expiry_on_someone_elses_table() {
    let stage = Stage::new("string id = 1;", "partition = { expiration = \"1d\" }");
    stage
        .server
        .race(|state| drop(state.put("p.d.t", json!({ "timePartitioning": { "type": "DAY" } }))));
    stage.run("apply --yes --allow-shorter-retention").exits(1).says("was not accepted");
    assert!(stage.server.table()["timePartitioning"]["expirationMs"].is_null());
}

#[test]
fn each_table_has_its_result_and_a_rerun_finishes() {
    let stage = Stage::adding_a_column();
    stage.declare(
        "string id = 1; string extra = 2;",
        "columns.extra.default = \"'x'\"\n[tables.u]\nmessage = \"t.M\"",
    );
    let denial = Fault::Api(403, "accessDenied", "");
    stage.server.hook(move |request, _| {
        request.body.to_string().contains("defaultValue").then(|| denial.clone())
    });
    let report = stage.run("apply --yes --format json").exits(2).json();
    assert_eq!(
        [&report["tables"][0]["result"], &report["tables"][1]["result"]],
        ["failed", "created"]
    );
    stage.server.hook(|_, _| None);
    stage
        .apply()
        .exits(0)
        .says("~ extra default none → 'x'")
        .says("p.d.t: updated\np.d.u: unchanged");
    stage.assert_settled();
}

#[cfg(unix)]
#[test]
fn ctrl_c_says_which_tables_are_done() {
    use std::io::{BufRead, BufReader};
    let stage = Stage::adding_a_column();
    stage.declare("string id = 1; string extra = 2;", "[tables.u]\nmessage = \"t.M\"");
    // `t` is retried until `u` exists, and once more, by when the reply for `u` has been read.
    let mut tries_after = 0;
    stage.server.hook(move |request, state| {
        tries_after += usize::from(request.method == "PATCH" && state.tables.contains_key("p.d.u"));
        (request.method == "PATCH").then_some(
            [Fault::Html(503), Fault::Html(503), Fault::Html(504), Fault::Stall]
                [tries_after.min(3)]
            .clone(),
        )
    });
    let mut child = stage
        .sandbox
        .command(&format!("apply --yes --endpoint {} --retry-delay 100ms", stage.server.url))
        .spawn()
        .unwrap();
    let mut notices = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(notices.any(|line| line.unwrap().contains("504")));
    Run::of(
        stage
            .sandbox
            .program("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .spawn()
            .unwrap(),
    )
    .exits(0);
    Run::of(child).exits(2).says("p.d.t: interrupted\np.d.u: created");
}
