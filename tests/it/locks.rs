//! Lock files that are old, new, damaged or absent.

use crate::support::story::Story;
use crate::support::{Sandbox, repository};

const CALLERS: [&str; 4] =
    ["check", "generate", "plan --local tables", "schema --format ddl --allow-open-columns"];

/// A project and a local table as release 0.1.0 wrote them.
fn first_release() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_from(&repository().join("tests/fixtures/format-1"), ".");
    sandbox
}

#[test]
fn a_project_of_the_first_release_passes_and_gets_its_locks() {
    for is_in_git in [true, false] {
        let sandbox = first_release();
        if is_in_git {
            sandbox.commit();
        }
        for caller in ["check", "plan --local tables --exit-code", "schema --format terraform"] {
            sandbox.run(caller).exits(0).says("lock-missing");
        }
        let schema = sandbox.read("schemas/orders.json");
        sandbox.run("generate").exits(0).says("Wrote schemas/orders.lock.");
        assert_eq!(sandbox.read("schemas/orders.json"), schema);
        sandbox.commit().edit("bqschema.toml", "allow = ", "# ");
        for caller in CALLERS {
            let run = sandbox.run(caller).exits(0);
            assert!(!run.mentions("warning[") && !run.mentions("lock"), "{run:?}");
        }
        sandbox.edit("bqschema.toml", "columns.noisy.ignore = true", "").run("generate").exits(0);
        sandbox
            .edit("m.proto", "reserved \"old\";", "int64 old = 10;")
            .run("check")
            .exits(1)
            .says("column-reused");
    }
}

#[test]
fn without_a_lock_the_revisions_protos_give_the_sources() {
    for (from, to, rule) in [
        ("string id", "string key", "column-renamed"),
        ("PAID", "SETTLED", "meaning-changed"),
        ("reserved \"old\";", "int64 old = 10;", "column-reused"),
        ("bool gift = 9;", "bool gift = 9; string draft = 10;", "column-reused"),
        ("bool gift = 9;", "bool gift = 9; Person friend = 10;", "column-unprotected"),
    ] {
        first_release().commit().edit("m.proto", from, to).run("check").exits(1).says(rule);
    }
}

#[test]
fn a_lock_is_read_back_whole() {
    let story = Story::new();
    story.proto(
        "message M { int64 n = 1; E a = 2; repeated E b = 3; map<string, E> c = 4; map<int32, google.protobuf.Duration> d = 5; string odd = 6; bytes e = 7; }
         enum E { Z = 0; MINUS = -1; }",
    );
    story.config(
        "partition = { field = 'größe #1', range = { start = -5, end = 5, interval = 1 } }
         columns.n = { name = 'größe #1', mode = 'REQUIRED' }
         columns.b = { type = 'JSON', mode = 'NULLABLE' }
         columns.c = { type = 'JSON', mode = 'NULLABLE' }
         columns.odd = { name = 'a = b', type = 'NUMERIC(10,2)', policy_tag = $TAG }
         columns.e.type = 'STRING'
         extra_columns = [{ name = 'x', type = 'RECORD', fields = [{ name = 'y', type = 'RANGE<DATE>' }] }]
         [env.'my \"dev\"']
         project = 'example.com:dev'",
    );
    story.record().quiet("check").run("generate").exits(0).says("no changes.").says("up to date");
    assert_eq!(story.read("schemas/t.lock"), include_str!("../fixtures/every-kind.lock"));
}

#[test]
fn a_later_or_damaged_lock_is_an_error_and_is_left_alone() {
    let story = Story::start("message M { string id = 1; bool b = 2; }", "");
    let lock = story.read("schemas/t.lock");
    for (text, cause) in [
        (lock.replace("version 1", "version 2\nnovelty"), "upgrade bqschemaupdater"),
        (lock.replace("end\n", ""), "damaged"),
        (lock.replace("BOOL", "BOO"), "t.lock:7"),
        (lock.replace("column b", "column a.b"), "damaged"),
        (format!("{lock}more"), "damaged"),
        (String::new(), "damaged"),
    ] {
        story.write("schemas/t.lock", &text);
        for caller in CALLERS {
            story.run(caller).exits(2).says(cause);
        }
        assert_eq!(story.read("schemas/t.lock"), text);
        story
            .commit()
            .write("schemas/t.lock", &lock)
            .run("check")
            .exits(2)
            .says("baseline at HEAD");
        story.git("reset -q --hard HEAD~");
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_are_no_difference() {
    let story = Story::start("message M { E e = 1; } enum E { Z = 0; }", "");
    for path in ["schemas/t.lock", "schemas/t.json"] {
        story.write(path, format!("\u{feff}{}", story.read(path).replace('\n', "\r\n")));
    }
    story.quiet("check").commit();
    story.quiet("check").quiet("plan --local ../live").run("generate").says("up to date");
}

#[test]
fn the_white_space_that_editors_change_in_a_lock_is_no_difference() {
    let story = Story::start("message M { string a = 1; }", "");
    story.write("schemas/t.lock", story.read("schemas/t.lock").replace('\n', " \n\n").trim_end());
    story.quiet("check").run("generate").says("up to date");
}

#[test]
fn deleting_or_editing_the_lock_hides_nothing() {
    let story = Story::start("message M { string a = 1; string b = 2; }", "");
    story.edit("schemas/t.lock", "a=1", "a=2").edit("schemas/t.lock", "b=2", "b=1");
    story.refuses("schema-file-stale", "check");
    std::fs::remove_file(story.root.join("schemas/t.lock")).unwrap();
    story.refuses("schema-file-stale", "check");
    story.proto("message M { string a = 2; string b = 1; }").refuses("column-renamed", "check");
}

#[test]
fn other_tools_locks_and_new_environments_do_not_count() {
    let mut story = Story::new();
    story.top = "schema_dir = '.'".to_owned();
    story
        .proto("message M { string id = 1; }")
        .config("")
        .write("Cargo.lock", "version = 4")
        .write("package.json", "{}");
    story
        .quiet("generate")
        .quiet("check")
        .ship()
        .config("[env.dev]\nproject = 'dev'")
        .quiet("check");
}
