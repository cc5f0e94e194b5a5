//! Ignored and tagged fields inside whole messages and `Any`s.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::{Run, Sandbox, proto};

const TAG: &str = "projects/p/locations/us/taxonomies/1/policyTags/2";
const ANY: &str = "import 'google/protobuf/any.proto';";

/// Table `t` holds an `Any` in three ways. No file that it imports has a protected field.
fn project(columns: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let own =
        "message M { google.protobuf.Any json = 1; google.protobuf.Any record = 2; Box raw = 3; }
        message Box { google.protobuf.Any any = 1; }";
    let config = format!(
        "[tables.t]\nmessage = 't.M'\n[tables.t.columns]\njson.type = 'JSON'\nraw.type = 'BYTES'\n{columns}
        [tables.people]\nmessage = 't.Person'\ncolumns.name.policy_tag = '{TAG}'"
    );
    let login = "import 'bq_field.proto';
        message Login { string user = 1; string password = 2 [(gen_bq_schema.bigquery).ignore = true]; }";
    sandbox
        .write("m.proto", proto(&format!("{ANY} {own}")))
        .write("person.proto", proto("message Person { string name = 1; }"))
        .write("login.proto", proto(login))
        .write(
            "team.proto",
            proto("import 'person.proto'; message Team { repeated Person all = 1; }"),
        )
        .write(
            "other.proto",
            proto(&format!(
                "{ANY} message Other {{ string note = 1; google.protobuf.Any any = 2; }}"
            )),
        )
        .write("bqschema.toml", config);
    sandbox
}

fn in_each_column(sandbox: &Sandbox, any: &str) -> [Run; 3] {
    [
        format!(r#"{{"json": {any}}}"#),
        format!(r#"{{"record": {any}}}"#),
        format!(r#"{{"raw": {{"any": {any}}}}}"#),
    ]
    .map(|json| sandbox.answer("encode t --from json", &json))
}

/// All the bytes that the row holds in base64.
fn opaque_bytes(run: &Run) -> String {
    let decoded = run.stdout.split('"').filter_map(|text| BASE64_STANDARD.decode(text).ok());
    String::from_utf8_lossy(&decoded.flatten().collect::<Vec<_>>()).into_owned()
}

#[test]
fn an_any_that_holds_a_protected_field_reaches_no_open_column() {
    let sandbox = project("");
    for (any, field) in [
        (r#"{"@type": "x/t.Person", "name": "SECRET"}"#, "t.Person.name"),
        (r#"{"all": [{"name": "SECRET"}], "@type": "x/t.Team"}"#, "t.Person.name"),
        (r#"{"@type": "x/t.Login", "password": "SECRET"}"#, "t.Login.password"),
        (
            r#"{"@type": "x/t.Other", "any": {"@type": "x/t.Person", "name": "SECRET"}}"#,
            "t.Person.name",
        ),
    ] {
        for run in in_each_column(&sandbox, any) {
            let run = run.exits(2).says(field).says("policy_tag = \"\"");
            assert!(run.stdout.is_empty() && !run.mentions("SECRET"), "{run:?}");
        }
    }
    for run in in_each_column(&sandbox, r#"{"@type": "x/t.Other", "note": "plain"}"#) {
        assert!(opaque_bytes(&run.exits(0)).contains("plain"));
    }
}

#[test]
fn a_column_that_is_declared_open_takes_tagged_fields_and_never_ignored_ones() {
    let sandbox = project("json.policy_tag = ''\nrecord.policy_tag = ''\nraw.policy_tag = ''");
    for run in in_each_column(&sandbox, r#"{"@type": "x/t.Person", "name": "Ann"}"#) {
        assert!(opaque_bytes(&run.exits(0)).contains("Ann"));
    }
    let login = r#"{"@type": "x/t.Login", "user": "ann", "password": "SECRET"}"#;
    let nested = format!(r#"{{"@type": "x/t.Other", "any": {login}}}"#);
    for run in in_each_column(&sandbox, &nested) {
        run.exits(2).says("cannot be taken out");
    }
    sandbox.edit("other.proto", ANY, &format!("{ANY} import 'login.proto';"));
    for any in [login, &nested] {
        for run in in_each_column(&sandbox, any) {
            let bytes = opaque_bytes(&run.exits(0));
            assert!(bytes.contains("ann") && !bytes.contains("SECRET"), "{any}: {bytes}");
        }
    }
}

#[test]
fn the_lock_remembers_a_tag_whose_table_has_gone() {
    let sandbox = project("");
    sandbox.edit("bqschema.toml", "[tables.t]", "schema_dir = 'schemas'\n[tables.t]");
    sandbox.run("generate").exits(0);
    let config = sandbox.read("bqschema.toml");
    sandbox.write("bqschema.toml", config.split("[tables.people]").next().unwrap());
    for run in in_each_column(&sandbox, r#"{"@type": "x/t.Person", "name": "SECRET"}"#) {
        run.exits(2).says("t.Person.name");
    }
}

#[test]
fn an_ignored_field_is_left_out_of_a_whole_message_at_any_depth() {
    let sandbox = Sandbox::new();
    let messages = "message M { Outer json = 1; Outer raw = 2; }
        message Outer { map<string, P> all = 1; } message P { string n = 1; string password = 2; }";
    let config = "[fields.'t.P.password']\nignore = true\n[tables.t]\nmessage = 't.M'
        columns.json = { type = 'JSON', policy_tag = '' }\ncolumns.raw = { type = 'BYTES', policy_tag = '' }";
    sandbox.write("m.proto", proto(messages)).write("bqschema.toml", config);
    let outer = r#"{"all": {"k": {"n": "a", "password": "SECRET"}}}"#;
    let run =
        sandbox.answer("encode --from json", &format!(r#"{{"json": {outer}, "raw": {outer}}}"#));
    assert_eq!(
        run.exits(0).stdout,
        "{\"json\":{\"all\":{\"k\":{\"n\":\"a\"}}},\"raw\":\"CggKAWsSAwoBYQ==\"}\n"
    );
}
