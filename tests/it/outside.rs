//! What other people's services and tools need of us.

use serde_json::json;

use crate::support::story::Story;
use crate::support::{Sandbox, outline, proto};

const ID: &str = "message M { string id = 1; }";

#[test]
fn writers_that_match_by_name_are_warned_of_overrides() {
    for profile in ["pubsub", "storage-write"] {
        let story = Story::new();
        story.proto("message M { string id = 1; string mail = 2; string pin = 3; }");
        story.config(&format!("profile = '{profile}'\ncolumns.id.name = 'ID'\ncolumns.mail.name = 'email'\ncolumns.pin.ignore = true"));
        let run = story
            .run("schema")
            .exits(0)
            .says("`t.M.mail`, which is stored as `email`")
            .says("`t.M.pin`, which is ignored");
        assert!(!run.mentions("t.M.id"));
        story.edit("m.proto", "string id = 1;", "string id = 1; string Email = 4;");
        story.run("schema").exits(2).says("Otherwise change it. But");
    }
}

#[test]
fn storage_write_takes_googles_option_and_passes_on_change_fields() {
    let sandbox = Sandbox::new();
    let fields = "string x = 1 [(google.cloud.bigquery.storage.v1.column_name) = 'unit-price'];
        string _CHANGE_TYPE = 2; string _change_sequence_number = 3; google.protobuf.BytesValue n = 4 [(bqschema.options).bq_type = 'NUMERIC'];";
    sandbox.write(
        "m.proto",
        proto(&format!("import 'google/protobuf/wrappers.proto'; message M {{ {fields} }}")),
    );
    let run = |arguments: &str, input: &str| {
        sandbox.answer(&format!("{arguments} -m t.M --profile storage-write"), input).exits(0)
    };
    let schema = run("schema", "");
    assert_eq!(
        (outline(&schema.json()).join(", "), &*schema.stderr),
        ("unit-price STRING, n NUMERIC".to_owned(), "")
    );
    sandbox.run("schema -m t.M").exits(2).says("reserved");

    sandbox.edit("m.proto", "NUMERIC", "BYTES");
    let message = r#"{"x": "a", "_CHANGE_TYPE": "DELETE"}"#;
    assert_eq!(run("encode --from json", message).stdout, "{\"unit-price\":\"a\"}\n");
    assert_eq!(
        run("encode --from json --to storage-write", message).stdout,
        "\x0b\x0a\x01a\x12\x06DELETE"
    );
    let descriptor = bqschemaupdater::Project::builder()
        .include(&sandbox.root)
        .message("t.M")
        .profile(bqschemaupdater::Profile::StorageWrite)
        .load()
        .unwrap()
        .encoder("m")
        .unwrap()
        .descriptor();
    assert!(String::from_utf8_lossy(&descriptor).contains("_CHANGE_TYPE"));
}

#[test]
fn exports_keep_partitions_and_do_not_open_columns() {
    let story = Story::start(ID, "partition = { expiration = 'never' }");
    story.run("schema --format terraform").exits(0).says("expiration_ms = 0");
    story.run("schema --format ddl").exits(0).says("partition_expiration_days=NULL");
    story.config("partition = {}\ncolumns.id.policy_tag = $TAG").record();
    assert_eq!(story.run("schema --format ddl").exits(1).says("open: id").stdout, "");
    story
        .run("schema --format ddl --allow-open-columns")
        .exits(0)
        .says("-- DDL cannot set policy tags");
}

#[test]
fn every_format_refuses_what_bigquery_would() {
    let story = Story::new();
    story.proto(ID).config("columns.id.default = '1'");
    for format in ["json", "tree", "ddl", "terraform", "markdown", "descriptor"] {
        story.run(&format!("schema --format {format}")).exits(2).says("would refuse the default");
    }
}

#[test]
fn text_added_to_a_long_description_is_applied() {
    let long = "word ".repeat(250);
    let story = Story::start(&format!("// {long}...\n{ID}"), "");
    story
        .edit("m.proto", "...", "... Use t2 instead.")
        .run("plan --local ../live --exit-code")
        .exits(3);
}

#[test]
fn a_description_that_was_cut_by_bytes_passes_until_it_is_generated_again() {
    let (whole, cut) = ("値".repeat(600), "値".repeat(336) + "...(truncated)");
    let story = Story::start(&format!("message M {{\n// {whole}\nstring id = 1; }}"), "");
    story.edit("schemas/t.json", &whole, &cut).commit();
    story.quiet("check").run("generate").exits(0);
    assert!(story.read("schemas/t.json").contains(&whole));
}

#[test]
fn a_timestamps_precision_is_part_of_its_type() {
    let sandbox = Sandbox::new();
    for (old, new, code) in [
        (json!("6"), json!("12"), 1),
        (json!(null), json!(12), 1),
        (json!("12"), json!("6"), 1),
        (json!(null), json!("6"), 0),
        (json!("12"), json!(null), 0),
    ] {
        for (file, precision) in [("old.json", old), ("new.json", new)] {
            sandbox.write(
                file,
                json!([{ "name": "a", "type": "TIMESTAMP", "timestampPrecision": precision }])
                    .to_string(),
            );
        }
        sandbox.run("diff old.json new.json").exits(code);
    }
    sandbox.write("m.proto", sandbox.run("import old.json -m M").exits(0).stdout);
    assert_eq!(sandbox.run("schema -m M").json()[0]["timestampPrecision"], "12");
}

#[test]
fn a_collated_column_cannot_cluster() {
    let story = Story::start(ID, "");
    story.edit_live(|fields| fields[0]["collation"] = "und:ci".into()).config("cluster = ['id']");
    story.run("plan --local ../live").exits(2).says("has a collation");
}

#[test]
fn a_schema_past_bigquerys_limit_is_compared_and_imported() {
    let columns: Vec<_> =
        (0..20_000).map(|n| json!({ "name": format!("f{n}"), "type": "BOOL" })).collect();
    let sandbox = Sandbox::new();
    sandbox.write("a.json", json!(columns).to_string()).run("diff a.json a.json").exits(0);
    assert!(
        !sandbox.run("import a.json -m M").exits(0).says("f19999 = 21000;").mentions("= 19000;")
    );
}

#[test]
fn another_worktree_is_not_searched() {
    let story = Story::start(ID, "");
    story.git("worktree add -q inner -b other").run("check").exits(0);
    story.run_in("inner", "check").exits(0);
}

#[test]
fn two_local_files_for_one_table_are_refused() {
    let story = Story::start(ID, "");
    story.write("../live/notes.json", "[").run("plan --local ../live").exits(0);
    story.write("../live/prod.json", story.read("../live/p.d.t.json"));
    story.run("plan --local ../live").exits(2).says("prod.json");
}

#[cfg(unix)]
#[test]
fn a_private_local_table_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    let story = Story::start(ID, "");
    let path = story.root.join("../live/p.d.t.json");
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    story.config("labels = { a = 'b' }").ship();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_a_local_apply() {
    use std::io::{BufRead, BufReader};
    let story = Story::start(ID, "");
    story.config("labels = { a = 'b' }");
    let lock_path = story.root.join("../live/.lock");
    let other_process = std::fs::File::create(&lock_path).unwrap();
    other_process.lock().unwrap();
    // The program empties this file when it comes to wait for it, by when it listens for Ctrl-C.
    std::fs::write(&lock_path, "full").unwrap();
    let mut child = story.command("apply --local ../live --yes").spawn().unwrap();
    while lock_path.metadata().unwrap().len() > 0 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    story.program("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "p.d.t: interrupted"));
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
fn a_service_moves_no_line_and_hides_no_message() {
    let sandbox = Sandbox::new();
    let service = "// The service.\nservice S {\n  option deprecated = true;\n  // A call.\n  \
        rpc A(M) returns (M) { option deprecated = true; };\n  rpc B(M) returns (stream M);\n}";
    sandbox.write("m.proto", proto(&format!("{service} message M {{\n  Nothing id = 1;\n}}")));
    sandbox.run("schema -m t.M").exits(2).says("| Nothing id = 1;");
    sandbox.edit("m.proto", "Nothing", "string");
    assert!(!sandbox.run("schema -m t.M --format ddl").exits(0).mentions("description"));
    sandbox.edit("m.proto", "} message M", " message M");
    sandbox.run("schema -m t.M").exits(2).says("correct the syntax");
}
