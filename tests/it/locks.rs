//! Lock files that are old, new, damaged or absent.

use crate::support::story::Story;
use crate::support::{BINARY, Run, Sandbox, TAG, repository};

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
        sandbox
            .run("generate")
            .exits(0)
            .says("Wrote schemas/orders.lock, schemas/bqschema.shared.lock.");
        assert_eq!(sandbox.read("schemas/orders.json"), schema);
        sandbox.commit().edit("bqschema.toml", "allow = ", "# ");
        for caller in CALLERS {
            let run = sandbox.run(caller).exits(0);
            assert!(!run.mentions("warning[") && !run.mentions("lock"), "{run:?}");
        }
        sandbox
            .edit("bqschema.toml", "noisy.ignore = true", "noisy.policy_tag = ''")
            .run("generate")
            .exits(0);
        sandbox
            .edit("m.proto", "reserved \"old\";", "int64 old = 10;")
            .run("check")
            .exits(1)
            .says("column-reused");
    }
}

/// A project and its local tables as release 0d3d8fc wrote them.
fn second_release(is_in_git: bool) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_from(&repository().join("tests/fixtures/lock-1"), ".");
    if is_in_git {
        sandbox.commit();
    }
    sandbox
}

fn snapshot(name: &str, text: &str) {
    insta::with_settings!({
        snapshot_path => repository().join("snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, { insta::assert_snapshot!(name, text) });
}

#[test]
fn a_project_of_the_second_release_passes_and_is_upgraded() {
    for is_in_git in [true, false] {
        for steps in [&["generate"][..], &["generate --only visits", "generate --only orders"]] {
            let sandbox = second_release(is_in_git);
            let schemas =
                || ["orders", "visits"].map(|key| sandbox.read(&format!("schemas/{key}.json")));
            let before = schemas();
            for step in
                ["check --deny-warnings"].iter().chain(steps).chain(&["check --deny-warnings"])
            {
                assert!(!sandbox.run(step).exits(0).mentions("warning"));
                sandbox.run("plan --local tables --exit-code").exits(0);
            }
            assert_eq!(schemas(), before);
            let locks = ["orders", "visits", "bqschema.shared"]
                .map(|key| sandbox.read(&format!("schemas/{key}.lock")));
            snapshot("upgraded_locks", &locks.join("\n"));
        }
    }
}

#[test]
fn a_conversion_that_its_writer_did_not_know_does_not_make_a_lock_stale() {
    let sandbox = second_release(false);
    sandbox.edit("schemas/orders.lock", "as timestamp", "as unknown");
    sandbox.run("check --deny-warnings").exits(0);
}

#[test]
fn what_its_locks_knew_holds_before_and_after_the_upgrade() {
    for is_upgraded in [false, true] {
        let project = || {
            let sandbox = second_release(true);
            if is_upgraded {
                sandbox.run("generate").exits(0);
                sandbox.commit();
            }
            sandbox
        };
        for (edits, rule) in [
            (&[("reserved 6, 7, 8;", "string coupon = 20;")][..], "column-reused"),
            (
                &[("reserved 6, 7, 8;", "Channel channel = 7;"), ("SHOP", "STORE")],
                "meaning-changed",
            ),
            (&[("PAID", "SETTLED")], "meaning-changed"),
            (&[("string phone", "reserved 'phone'; string tel")], "column-unprotected"),
            (&[("string page = 1;", "string page = 1; Order order = 3;")], "column-unprotected"),
        ] {
            let sandbox = project();
            edits.iter().for_each(|(from, to)| _ = sandbox.edit("m.proto", from, to));
            sandbox.run("check").exits(1).says(&format!("error[{rule}]"));
        }
        project()
            .edit("bqschema.toml", "columns.password", "#")
            .run("check")
            .exits(1)
            .says("error[column-unprotected]");
        let sandbox = project();
        sandbox
            .run("plan --local tables --env stg")
            .exits(1)
            .says("phone is created without its former policy tag");
        assert_eq!(
            sandbox
                .run("schema orders --format terraform")
                .exits(0)
                .stdout
                .matches("policyTags/2")
                .count(),
            2
        );
        sandbox.edit("m.proto", "name = 1;", "name = 1; string pin = 3;");
        sandbox.edit(
            "bqschema.toml",
            "columns.gift",
            &format!("columns.'buyer.pin'.policy_tag = '{TAG}'\ncolumns.gift"),
        );
        sandbox.run("check").exits(1).says("note has no policy tag");
    }
}

#[test]
fn an_upgrade_remembers_what_the_same_commit_removes() {
    let sandbox = second_release(true);
    sandbox.edit("m.proto", "REFUNDED = 2;", "").run("generate").exits(0);
    sandbox
        .commit()
        .edit("m.proto", "PAID = 1;", "PAID = 1; FRAUD = 2;")
        .run("check")
        .exits(1)
        .says("REFUNDED → FRAUD");
    sandbox.git("checkout m.proto").edit("bqschema.toml", "dropped", "# ");
    sandbox
        .edit("m.proto", "gift = 10;", "gift = 10; string ssn = 20;")
        .run("check")
        .exits(1)
        .says("column-reused");
}

#[cfg(target_os = "linux")]
#[test]
fn one_generate_mends_whatever_a_kill_leaves() {
    let files = |story: &Story| {
        let names = story
            .program("sh")
            .args(["-c", "find . -path ./.git -prune -o -type f -print | sort | xargs sha1sum"])
            .spawn();
        Run::of(names.unwrap()).stdout
    };
    let fields: String = (2..60).map(|n| format!("E f{n} = {n};")).collect();
    let state = |value| {
        format!("message M {{ string id = 1; }} message N {{ {fields} }} enum E {{ {value} = 0; }}")
    };
    for (is_in_git, is_first) in [(true, true), (true, false), (false, true), (false, false)] {
        // The process is killed when a file that it writes reaches this many blocks.
        let results = ["unlimited", "0", "1", "4", "12"].map(|blocks| {
            let story = Story::new();
            if !is_first {
                story.proto(&state("OLD")).config("[tables.u]\nmessage = 't.N'").quiet("generate");
            }
            if is_in_git {
                story.commit();
            }
            story.proto(&state("NEW")).config("[tables.u]\nmessage = 't.N'\ntable = 'v2'");
            let script = format!("ulimit -c 0; ulimit -f {blocks}; exec '{BINARY}' generate");
            let killed = Run::of(story.program("sh").args(["-c", &script]).spawn().unwrap());
            assert_eq!(killed.code == 0, blocks == "unlimited", "{killed:?}");
            story.run("generate").exits(0);
            files(&story)
        });
        assert!(results.iter().all(|files| *files == results[0]), "{results:#?}");
    }
}

#[test]
fn a_damaged_or_missing_shared_lock_hides_nothing() {
    let story = Story::start("message M { E e = 1; } enum E { Z = 0; }", "");
    let (path, lock) = ("schemas/bqschema.shared.lock", story.read("schemas/bqschema.shared.lock"));
    for caller in CALLERS {
        story
            .write(path, lock.replace("value", "valve"))
            .run(caller)
            .exits(2)
            .says("shared.lock:5");
    }
    std::fs::remove_file(story.root.join(path)).unwrap();
    story.refuses("schema-file-stale", "check");
    assert_eq!(story.quiet("generate").read(path), lock);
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
    snapshot("every_kind_of_column", &story.read("schemas/t.lock"));

    // The same table as release 0d3d8fc wrote it.
    let upgraded = story.read("schemas/t.lock");
    story.git("rm -q schemas/bqschema.shared.lock");
    story.write("schemas/t.lock", include_str!("../fixtures/every-kind.lock")).commit();
    assert_eq!(story.quiet("check").quiet("generate").read("schemas/t.lock"), upgraded);
}

#[test]
fn a_later_or_damaged_lock_is_an_error_and_is_left_alone() {
    let story = Story::start("message M { string id = 1; bool b = 2; }", "");
    let lock = story.read("schemas/t.lock");
    for (text, cause) in [
        (lock.replace("version 2", "version 3\nnovelty"), "upgrade bqschemaupdater"),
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
    for path in ["schemas/t.lock", "schemas/t.json", "schemas/bqschema.shared.lock"] {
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
