//! `plan` and `apply` over HTTP, when nothing goes wrong.

use serde_json::{Value, json};

use crate::support::server::Server;
use crate::support::{Run, Sandbox, TAG, outline, proto};

/// A project whose one table is `p.d.t`, and a server.
pub struct Stage {
    pub sandbox: Sandbox,
    pub server: Server,
}

impl Stage {
    pub fn new(fields: &str, settings: &str) -> Self {
        let stage = Self { sandbox: Sandbox::new(), server: Server::start() };
        stage.declare(fields, settings);
        stage
    }

    /// The table exists with the column `id`, and the proto adds `extra`.
    pub fn adding_a_column() -> Self {
        let stage = Self::new("string id = 1; string extra = 2;", "");
        stage.live(json!([{ "name": "id", "type": "STRING" }]));
        stage
    }

    pub fn declare(&self, fields: &str, settings: &str) -> &Self {
        self.sandbox.write("m.proto", proto(&format!("message M {{\n{fields}\n}}")));
        self.sandbox.write(
            "bqschema.toml",
            format!("project = \"p\"\ndataset = \"d\"\n[tables.t]\nmessage = \"t.M\"\n{settings}"),
        );
        self
    }

    pub fn live(&self, fields: Value) {
        self.server
            .state()
            .put("p.d.t", json!({ "type": "TABLE", "schema": { "fields": fields } }));
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.sandbox.run(&format!("{arguments} {}", self.server.flags()))
    }

    pub fn apply(&self) -> Run {
        self.run("apply --yes")
    }

    pub fn columns(&self) -> Vec<String> {
        outline(&self.server.table()["schema"]["fields"])
    }

    #[track_caller]
    pub fn assert_settled(&self) {
        self.server.writes();
        self.apply().exits(0).says("no changes");
        assert!(self.server.writes().is_empty());
    }
}

#[test]
fn a_table_is_created_evolved_and_guarded() {
    let stage = Stage::new(
        "string id = 1; P p = 2; message P { int64 n = 1; }",
        "columns.id.mode = \"REQUIRED\"",
    );
    stage.run("plan --exit-code").exits(3).says(&stage.server.url);
    assert!(stage.server.writes().is_empty());
    stage.apply().exits(0).says("p.d.t: created");
    assert_eq!(stage.columns(), ["id STRING REQUIRED", "p RECORD", "p.n INTEGER"]);
    stage.assert_settled();

    stage.declare("string id = 1; P p = 2; message P { bool first = 2; int64 n = 1; }", "");
    stage.apply().exits(0).says("+ p.first BOOL").says("~ id REQUIRED → NULLABLE");
    assert_eq!(stage.columns(), ["id STRING", "p RECORD", "p.n INTEGER", "p.first BOOLEAN"]);
    stage.assert_settled();

    stage.declare("string id = 1; P p = 2; bool safe = 3; message P { string n = 1; }", "");
    stage.apply().exits(1).says("type-changed");
    assert!(stage.server.writes().is_empty());
}

#[test]
fn only_y_is_consent() {
    let stage = Stage::adding_a_column();
    let command = format!("apply {}", stage.server.flags());
    for answer in ["", "\n", "n\n", "yy\n"] {
        stage.sandbox.answer(&command, answer).exits(1).says("Nothing was written");
    }
    assert!(stage.server.writes().is_empty());
    stage.sandbox.answer(&command, "y\r\n").exits(0);
    assert_eq!(stage.columns(), ["id STRING", "extra STRING"]);
}

#[test]
fn the_patch_is_the_live_json_with_only_our_changes() {
    let stage = Stage::new(
        "string extra = 4; E level = 3; string mail = 2; string id = 1; enum E { A = 0; }",
        "",
    );
    let live = json!([
        { "name": "ID", "type": "STRING", "collation": "und:ci", "maxLength": "9", "defaultValueExpression": "'x'" },
        { "name": "mail", "type": "STRING", "policyTags": { "names": [TAG] }, "dataPolicyList": { "new": [1] } },
        { "name": "level", "type": "STRING", "description": "By hand." },
        { "name": "theirs", "type": "FUTURE", "generatedColumn": {} },
    ]);
    stage.live(live.clone());
    stage.server.state().change("p.d.t", |table| table["labels"] = json!({ "owner": "them" }));
    stage.apply().exits(0);
    let mut expected = live;
    expected
        .as_array_mut()
        .unwrap()
        .push(json!({ "name": "extra", "type": "STRING", "mode": "NULLABLE" }));
    let writes = stage.server.writes();
    assert_eq!((writes.len(), &writes[0].body), (1, &json!({ "schema": { "fields": expected } })));
    assert!(!writes[0].headers.contains_key("authorization"));
    stage.assert_settled();
}

#[test]
fn one_refusal_stops_every_table() {
    let stage = Stage::new("int64 id = 1;", "[tables.other]\nmessage = \"t.M\"");
    stage.live(json!([{ "name": "id", "type": "STRING" }]));
    stage.apply().exits(1).says("type = \"STRING\"");
    assert!(stage.server.writes().is_empty());
}

#[test]
fn the_schema_files_are_checked_before_any_request() {
    let stage = Stage::new("string id = 1;", "");
    stage.sandbox.edit("bqschema.toml", "project", "schema_dir = \"s\"\nproject");
    stage.sandbox.write("s/t.json", r#"[{"name": "id", "type": "INT64"}]"#);
    stage.apply().exits(1).says("type-changed");
    assert!(stage.server.state().log.is_empty());
}

#[test]
fn settings_are_created_and_updated() {
    let fields = "int64 n = 1; string id = 2;";
    let range = "partition = { field = \"n\", range = { start = 0, end = 100, interval = 10 } }";
    let stage = Stage::new(
        fields,
        &format!("{range}\ncluster = [\"id\"]\nlabels = {{ a = \"1\" }}\nfriendly_name = \"T\""),
    );
    stage.apply().exits(0);
    assert_eq!(
        stage.server.table()["rangePartitioning"],
        json!({ "field": "n", "range": { "start": "0", "end": "100", "interval": "10" } })
    );
    stage.assert_settled();

    stage.declare(fields, &format!("{range}\ncluster = []\nlabels = {{ b = \"\" }}\nrequire_partition_filter = true\ndescription = \"D\""));
    stage.apply().exits(0);
    let table = stage.server.table();
    let settings =
        ["clustering", "labels", "requirePartitionFilter", "friendlyName", "description"]
            .map(|key| &table[key]);
    assert_eq!(json!(settings), json!([null, { "a": "1", "b": "" }, true, "T", "D"]));
    stage.assert_settled();
}

#[test]
fn a_new_column_gets_its_default_in_a_second_write() {
    let stage = Stage::adding_a_column();
    stage
        .declare("string id = 1; string extra = 2;", "columns.extra.default = \"'x'\"")
        .apply()
        .exits(0);
    assert_eq!(stage.server.writes().len(), 2);
    assert_eq!(stage.server.table()["schema"]["fields"][1]["defaultValueExpression"], "'x'");
    stage.assert_settled();
}

#[test]
fn a_tag_is_set_freely_and_cleared_only_with_consent() {
    let stage = Stage::adding_a_column();
    let tag = || stage.server.table()["schema"]["fields"][0]["policyTags"].clone();
    stage.declare("string id = 1;", &format!("columns.id.policy_tag = \"{TAG}\"")).apply().exits(0);
    stage.declare("string id = 1;", "").assert_settled();
    stage
        .declare("string id = 1;", "columns.id.policy_tag = \"\"")
        .apply()
        .exits(1)
        .says("--allow-policy-tag-change");
    assert_eq!(tag(), json!({ "names": [TAG] }));
    stage.run("apply --yes --allow-policy-tag-change").exits(0);
    assert_eq!(tag(), Value::Null);
    stage.assert_settled();
}

#[test]
fn an_inherited_expiry_is_reported_or_removed() {
    let with_default = |key: &str, settings: &str| {
        let stage = Stage::new("string id = 1;", settings);
        stage.server.state().datasets.insert("p.d".into(), json!({ key: "604800000" }));
        stage
    };
    let stage = with_default("defaultPartitionExpirationMs", "partition = {}");
    stage.apply().exits(0).says("inherits a partition expiry of 7d");
    stage.assert_settled();
    with_default("defaultTableExpirationMs", "")
        .run("plan")
        .exits(0)
        .says("delete the whole table after 7d");

    let stage =
        with_default("defaultPartitionExpirationMs", "partition = { expiration = \"never\" }");
    assert!(!stage.apply().exits(0).mentions("inherits"));
    assert_eq!(stage.server.table()["timePartitioning"], json!({ "type": "DAY" }));
}

#[test]
fn a_dataset_is_created_only_when_asked_and_given_a_location() {
    let stage = Stage::new("string id = 1;", "[tables.\"größe 2\"]\nmessage = \"t.M\"");
    stage.sandbox.edit("bqschema.toml", "\"p\"", "\"example.com:p\"");
    stage.apply().exits(2).says("dataset example.com:p.d does not exist");
    stage.run("apply --yes --create-dataset").exits(2).says("needs a location");
    assert!(stage.server.writes().is_empty());
    stage
        .run("apply --yes --create-dataset --location EU")
        .exits(0)
        .says("new dataset example.com:p.d in EU");
    assert_eq!(stage.server.state().datasets["example.com:p.d"]["location"], "EU");
    assert_eq!(stage.server.writes().len(), 3);
    stage.assert_settled();
}

#[test]
fn a_table_with_no_schema_gets_one_through_the_go_flags() {
    let stage = Stage::new("string id = 1;", "");
    stage.server.state().put("p.d.t", json!({ "type": "TABLE" }));
    let mut command = stage.sandbox.command("-table p.d.t -message t.M -force");
    Run::of(
        command
            .env("BIGQUERY_EMULATOR_HOST", stage.server.url.trim_start_matches("http://"))
            .spawn()
            .unwrap(),
    )
    .exits(0);
    assert_eq!(stage.columns(), ["id STRING"]);
}

#[test]
fn the_go_tools_own_table_needs_no_write() {
    let stage = Stage::adding_a_column();
    stage.sandbox.write("m.proto", proto("// Rows.\nmessage M { string id = 1; }"));
    stage.server.state().change("p.d.t", |table| {
        table["description"] = "Proto: https://example.com\nTable Description:\nRows.".into()
    });
    stage.assert_settled();
}

#[test]
fn kept_columns_count_towards_the_limit() {
    let stage = Stage::new("string id = 1;", "");
    stage.live((0..10_000).map(|n| json!({ "name": format!("c{n}"), "type": "BOOL" })).collect());
    stage.apply().exits(1).says("error[too-many-columns]: p.d.t: 10001 columns with the kept ones");
    stage.live((0..10_001).map(|n| json!({ "name": format!("c{n}"), "type": "BOOL" })).collect());
    // The test server counts as we do, and so it is the one that refuses.
    assert!(!stage.apply().says("+ id STRING").exits(2).mentions("too-many-columns"));
}

#[test]
fn an_imported_table_has_an_empty_first_plan() {
    let stage = Stage::new("", "");
    let script = include_str!("../../testdata/exports/import.txt");
    let resource = script.split_once(" --\n").unwrap().1.split_once("\n$ ").unwrap().0;
    stage.server.state().put("p.d.t", serde_json::from_str(resource).unwrap());
    let imported = stage.run("import p.d.t -m t.M").exits(0);
    stage.sandbox.write("m.proto", imported.stdout).write("bqschema.toml", imported.stderr);
    stage.assert_settled();
}

#[test]
fn eight_processes_end_with_the_union() {
    let (sandbox, server) = (Sandbox::new(), Server::start());
    let mut expected: Vec<_> =
        (0..8).map(|n| format!("own{n} STRING")).chain(["id STRING".to_owned()]).collect();
    expected.sort();
    for store in [server.flags(), "--local tables".to_owned()] {
        let start = |n| {
            sandbox.write(
                &format!("{n}/m.proto"),
                proto(&format!("message M {{ string id = 1; string own{n} = 2; }}")),
            );
            sandbox
                .command(&format!("apply --yes -m t.M -I {n} --table p.d.t {store}"))
                .spawn()
                .unwrap()
        };
        (0..8)
            .map(start)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|child| drop(Run::of(child).exits(0)));
    }
    for table in [server.table(), serde_json::from_str(&sandbox.read("tables/p.d.t.json")).unwrap()]
    {
        let mut columns = outline(&table["schema"]["fields"]);
        columns.sort();
        assert_eq!(columns, expected);
    }
}
