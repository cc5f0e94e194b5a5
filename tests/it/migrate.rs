//! `migrate` and `dropped`. `checks/test_googlesql.py` runs the SQL.

use serde_json::json;

use crate::support::story::Story;
use crate::support::{Run, TAG};

const MIGRATE: &str = "migrate t --local ../live";
const COPY: &str = "migrate t --local ../live --from p.d.t";

pub fn statements(run: &Run) -> String {
    let lines: Vec<_> =
        run.stdout.lines().filter(|line| !line.starts_with("--") && !line.is_empty()).collect();
    lines
        .join("\n")
        .replace('`', "")
        .replace("ALTER TABLE p.d.t\n ", "ALTER TABLE p.d.t")
        .replace("ALTER TABLE p.d.t ", "")
        .replace("_old.", "")
}

fn edited(old: (&str, &str), new: (&str, &str)) -> Story {
    let story = Story::start(old.0, old.1);
    story.proto(new.0).config(new.1);
    story
}

/// The new table is `t2`, and has been applied.
fn moved(old: (&str, &str), new: (&str, &str)) -> Story {
    let story = edited(old, (new.0, &format!("table = 't2'\n{}", new.1)));
    story.run("generate").exits(0);
    story.run("apply --local ../live --yes").exits(0);
    story
}

#[test]
fn what_can_be_done_in_place_comes_with_the_command_that_passes_check() {
    let nested =
        "message M { N n = 1; } message N { string s = 1; int64 i = 2; repeated int64 list = 3; }";
    for (old, new, sql) in [
        (
            ("message M { int64 n = 1; }", ""),
            ("message M { int64 n = 1; }", "columns.n.type = 'NUMERIC'"),
            "ALTER COLUMN n SET DATA TYPE NUMERIC;",
        ),
        (
            ("message M { string s = 1; }", "columns.s.type = 'STRING(3)'"),
            ("message M { string s = 1; }", "columns.s.type = 'STRING(9)'"),
            "ALTER COLUMN s SET DATA TYPE STRING(9);",
        ),
        (
            (nested, ""),
            (nested, "columns.'n.i'.type = 'BIGNUMERIC'"),
            "ALTER COLUMN n SET DATA TYPE STRUCT<s STRING, i BIGNUMERIC, list ARRAY<INT64>>;",
        ),
        (
            ("message M { int64 a = 1; }", "columns.a.mode = 'REQUIRED'"),
            ("message M { double b = 1; }", "columns.b.mode = 'REQUIRED'"),
            "RENAME COLUMN a TO b;\nALTER COLUMN b SET DATA TYPE FLOAT64;",
        ),
        (
            ("message M { string a = 1; string b = 2; }", ""),
            ("message M { string b = 1; string c = 2; }", ""),
            "RENAME COLUMN b TO c,\n  RENAME COLUMN a TO b;",
        ),
        (
            ("message M { string a = 1; bool b = 2; }", ""),
            ("message M { string a = 1; }", "dropped = ['B']"),
            "DROP COLUMN b;",
        ),
        (
            ("message M { string a = 1; }", ""),
            ("message M { string b = 1; reserved 'a'; }", ""),
            "",
        ),
    ] {
        let story = edited(old, new);
        let before = story.read("../live/p.d.t.json");
        let run = story.run(MIGRATE).exits(0);
        assert_eq!(statements(&run), sql);
        assert_eq!(story.read("../live/p.d.t.json"), before);

        let command = run.stdout.split_once("-- bqschemaupdater ").map(|(_, command)| command);
        story.run(command.unwrap_or("generate")).exits(0);
        assert_eq!(story.read("schemas/t.lock").contains(" migrated\n"), command.is_some());
        assert_eq!(
            statements(&story.run(MIGRATE).exits(0)),
            sql,
            "the record must not hide the SQL"
        );
    }
}

#[test]
fn what_cannot_prints_no_sql_and_says_why() {
    let (plain, listed) = (
        "message M { int64 a = 1; N n = 2; } message N { int64 i = 1; string s = 2; }",
        "message M { int64 a = 1; repeated N n = 2; } message N { int64 i = 1; }",
    );
    let tag = "columns.'n.s'.policy_tag = $TAG";
    for (old, new, reason) in [
        ((plain, ""), (plain, "columns.a.type = 'STRING'"), "can only widen"),
        ((plain, ""), (plain, "columns.a.type = 'NUMERIC(5)'"), "can only widen"),
        ((plain, "cluster = ['a']"), (plain, "columns.a.type = 'NUMERIC'"), "clustered by"),
        ((plain, "cluster = ['a']"), (plain, "columns.a.name = 'b'"), "clustered by"),
        (
            (plain, "cluster = ['a']"),
            (plain, "columns.a.ignore = true\ndropped = ['a']"),
            "clustered by",
        ),
        ((listed, ""), (listed, "columns.'n.i'.type = 'NUMERIC'"), "a list"),
        (
            (plain, tag),
            (plain, &*format!("{tag}\ncolumns.'n.i'.type = 'NUMERIC'")),
            "policy tags inside",
        ),
        (
            (plain, ""),
            (plain, "columns.'n.i'.name = 'j'"),
            "only a top-level column can be renamed",
        ),
        ((plain, ""), (plain, "columns.a.mode = 'REQUIRED'"), "no statement"),
        ((plain, ""), (plain, "partition = {}"), "partitioning"),
        (
            (plain, ""),
            (plain, "columns.a.name = 'b'\ndropped = ['a']"),
            "to drop it, reserve its name",
        ),
        (
            (plain, ""),
            (&*plain.replace("int64 a", "google.protobuf.Duration a"), ""),
            "mean something else",
        ),
        (
            ("message M { bool a = 1; bool b = 2; }", ""),
            ("message M { bool b = 1; bool a = 2; }", ""),
            "other values",
        ),
    ] {
        assert_eq!(
            edited(old, new).run(MIGRATE).exits(1).says(reason).says("--from p.d.t").stdout,
            ""
        );
    }
}

#[test]
fn a_dropped_column_is_forgotten_and_warned_of_until_the_table_loses_it() {
    let story = Story::start(
        "message M { string id = 1; string ssn = 2; N n = 3; } message N { bool x = 1; }",
        "columns.ssn.mode = 'REQUIRED'",
    );
    story.config("dropped = ['ssn']").run("check").exits(2).says("still declares it");
    story.proto("message M { string id = 1; reserved 2, 3; }").config("").record();
    story.config("dropped = ['ssn', 'n.x']").run("generate").exits(0).says("~ ssn STRING dropped");
    assert_eq!(story.columns(), "id n n.x");
    story.ship().quiet("check").quiet("check --against HEAD~2");
    assert!(!story.run("schema --format terraform").exits(0).mentions("ssn"));
    assert!(!story.read("../live/p.d.t.json").contains("REQUIRED"));
    story
        .warns("column-dropped", "plan --local ../live --exit-code")
        .says("`bqschemaupdater migrate`");
    story.run("adopt p.d --local ../live").exits(0);
    assert_eq!(story.columns(), "id n n.x");
    story.edit_live(|fields| fields.truncate(1)).quiet("plan --local ../live --exit-code");
}

#[test]
fn a_misspelt_drop_is_pointed_out() {
    let story = edited(
        ("message M { string id = 1; string ssn = 2; }", ""),
        ("message M { string id = 1; reserved 2; }", "dropped = ['snn']"),
    );
    story.warns("column-dropped", "generate").says("did you mean `ssn`?");
    story.commit().quiet("check").run(MIGRATE).exits(0).says("If you meant ssn");
}

#[test]
fn renames_that_were_run_are_not_printed_again_or_copied_twice() {
    let story = edited(
        ("message M { string a = 1; string b = 2; }", ""),
        ("message M { string b = 1; string c = 2; }", ""),
    );
    story.edit_live(|fields| (fields[0]["name"], fields[1]["name"]) = ("b".into(), "c".into()));
    story.run(MIGRATE).exits(0).says("needs no SQL");
    story.config("table = 't2'").run("apply --local ../live --yes").exits(0);
    assert!(statements(&story.run(COPY).exits(0)).contains("(b, c)\nSELECT\n  b,\n  c\n"));
}

#[test]
fn a_table_that_missed_a_rename_is_not_told_that_all_is_well() {
    let waiver = "allow = [{ rule = 'column-renamed', column = 'a' }]";
    let story =
        edited(("message M { string a = 1; }", ""), ("message M { string b = 1; }", waiver));
    story.record().run(MIGRATE).exits(1).says("help: if that was a rename, pass --against");
    assert_eq!(
        statements(&story.run(&format!("{MIGRATE} --against HEAD~1"))),
        "RENAME COLUMN a TO b;"
    );
    story.config("dropped = ['a']").record().run(MIGRATE).exits(0).says("The table lacks b");
}

#[test]
fn a_copy_follows_no_number_that_is_shared_by_chance() {
    let copied = |story: &Story| statements(&story.run(COPY).exits(0));
    let old = ("message M { bool id = 1; string ssn = 2; }", "");
    assert!(
        !copied(&moved(old, ("message M { bool id = 1; string note = 2; }", "dropped = ['ssn']")))
            .contains("ssn")
    );

    let story = moved(old, ("message M { bool id = 1; string b = 2; }", ""));
    story.record().proto("message M { bool id = 1; string c = 2; reserved 'b'; }").ship();
    assert!(!copied(&story).contains("ssn"));

    let both = "message A { string city = 1; string zip = 2; } message B { string zip = 1; string name = 2; }";
    let story = moved(
        (&format!("message M {{ A c = 1; }} {both}"), ""),
        (&format!("message M {{ B c = 1; }} {both}"), ""),
    );
    assert!(copied(&story).contains("STRUCT(c.zip AS zip, CAST(NULL AS STRING) AS name)"));
    let story = moved(
        ("message M { A c = 1; } message A { bool x = 1; }", ""),
        ("message M { B c = 1; } message B { bool y = 1; }", ""),
    );
    assert!(copied(&story).contains("STRUCT(c.x AS y)"));

    let waiver = "allow = [{ rule = 'column-renamed', column = 'a' }]";
    moved(
        ("message M { bool a = 1; bool b = 2; }", ""),
        ("message M { bool a = 2; bool b = 1; }", waiver),
    )
    .run(COPY)
    .exits(2)
    .says("only numbers moved");

    let story = moved(old, ("message M { bool id = 1; string b = 2; }", ""));
    story.edit_live(|fields| fields.push(json!({ "name": "b", "type": "STRING" })));
    story.run(COPY).exits(1).says("may both hold data for b");
}

#[test]
fn a_rename_can_be_renamed_back() {
    let story = edited(
        ("message M { string a = 1; }", ""),
        ("message M { string b = 1; }", "allow = [{ rule = 'column-renamed', column = 'a' }]"),
    );
    story.edit_live(|fields| fields[0]["name"] = "b".into()).record();
    story.proto("message M { string a = 1; }").config("");
    assert_eq!(statements(&story.run(MIGRATE).exits(0)), "RENAME COLUMN b TO a;");
}

#[test]
fn dropping_does_not_open_a_tagged_field() {
    let story = edited(
        ("message M { string a = 1; }", "columns.a.policy_tag = $TAG"),
        ("message M { string b = 1; }", "dropped = ['a']"),
    );
    story.refuses("column-unprotected", "check");
}

#[test]
fn a_copy_follows_fields_and_not_names() {
    let old = "message M { string a = 1; string b = 2; string gone = 3; string moved = 4; string anew = 5; string taken = 6; }";
    let new = "message M { string b = 1; string a = 2; string moved = 9; string fresh = 5; reserved 'anew'; string taken = 7; string kept = 6; }";
    let story = moved((old, ""), (new, ""));
    let sql = "INSERT INTO p.d.t2 (b, a, moved, kept)\nSELECT\n  a,\n  b,\n  moved,\n  taken\nFROM p.d.t AS _old;";
    let run = story.run(COPY).exits(0).says("old table: gone, anew").says("no value: fresh, taken");
    assert_eq!(statements(&run), sql);

    story.record().config("table = 't2'\nlabels = { a = 'b' }").commit();
    std::fs::remove_dir_all(story.root.join(".git")).unwrap();
    assert_eq!(statements(&story.run(COPY).exits(0)), sql);
    std::fs::remove_file(story.root.join("schemas/bqschema.shared.lock")).unwrap();
    story.run(COPY).exits(0).says("by name alone");
}

#[test]
fn a_copy_rewrites_the_enum_values_that_the_old_table_had() {
    let state = |values| format!("message M {{ E e = 1; }} enum E {{ Z = 0; {values} }}");
    let story = moved((&state("OLD = 1;"), ""), (&state("NEW = 1;"), ""));
    story.commit().proto(&state("NEW = 1; LATER = 2;")).ship();
    assert!(
        statements(&story.run(COPY).exits(0))
            .contains(r#"CASE e WHEN "OLD" THEN "NEW" ELSE e END"#)
    );
}

#[test]
fn a_copy_refuses_what_would_be_a_guess_or_a_leak() {
    let one = |ty: &str| {
        format!(
            "message M {{ {ty} a = 1; bool ok = 2; }} enum E {{ Z = 0; }} message N {{ bool x = 1; }}"
        )
    };
    for (old, new, config, reason) in [
        ("double", "google.protobuf.Duration", "", "mean something else"),
        ("int64", "google.protobuf.Timestamp", "", "no faithful conversion"),
        ("double", "string", "", "no faithful conversion"),
        ("string", "E", "", "mean something else"),
        ("repeated string", "string", "", "no faithful conversion"),
        ("N", "N", "columns.a.type = 'JSON'", "no faithful conversion"),
        (
            "bool",
            "bool",
            "extra_columns = [{ name = 'x', type = 'BOOL', mode = 'REQUIRED' }]",
            "x is REQUIRED",
        ),
    ] {
        assert_eq!(
            moved((&one(old), ""), (&one(new), config)).run(COPY).exits(1).says(reason).stdout,
            ""
        );
    }
    for (key, value) in
        [("policyTags", json!({ "names": [TAG] })), ("dataPolicies", json!([{ "name": "x" }]))]
    {
        let story = moved((&one("repeated N"), ""), (&one("repeated N"), ""));
        story.edit_live(|fields| fields[0]["fields"][0][key] = value);
        assert_eq!(story.run(COPY).exits(1).says("a.x is protected").stdout, "");
    }
}

#[test]
fn a_copy_keeps_ingestion_times_and_passes_the_partition_filter() {
    let message = "message M { google.protobuf.Timestamp at = 1; }";
    let old = (message, "partition = {}\nrequire_partition_filter = true");
    let sql = statements(&moved(old, old).run(COPY).exits(0));
    assert!(
        sql.contains("(at, _PARTITIONTIME)")
            && sql.ends_with("00:00:00+00' OR _PARTITIONTIME IS NULL);"),
        "{sql}"
    );
    let story = moved(old, (message, "partition = { field = 'at', expiration = '9d' }"));
    assert_eq!(story.run(COPY).exits(1).says("would lose those times").stdout, "");
    story.run(&format!("{COPY} --allow-losing-ingestion-time")).exits(0).says("older than 9d");
}

#[test]
fn the_tables_must_be_ready() {
    let story = Story::start("message M { bool a = 1; }", "");
    story.run(COPY).exits(2).says("into itself");
    story.config("table = 't2'").run(COPY).exits(2).says("p.d.t2 does not exist");
    story
        .ship()
        .run("migrate t --local ../live --from p.d.x")
        .exits(2)
        .says("p.d.x does not exist");
    story
        .proto("message M { bool a = 1; bool b = 2; }")
        .run(COPY)
        .exits(2)
        .says("run `apply` first");
}

#[test]
fn a_change_that_needs_a_copy_does_not_hold_up_the_others() {
    let story = edited(
        ("message M { int64 a = 1; int64 b = 2; bool c = 3; }", ""),
        ("message M { double a = 1; string b = 2; reserved 3; }", "dropped = ['c']"),
    );
    let run = story.run(MIGRATE).exits(1).says("b INT64 → STRING");
    assert_eq!(statements(&run), "DROP COLUMN c;\nALTER COLUMN a SET DATA TYPE FLOAT64;");
    assert!(run.stdout.contains("generate --accept type-changed=t.a --migrated"), "{run:?}");
}

#[test]
fn a_table_that_missed_recorded_renames_is_refused_until_it_has_had_them() {
    let fields = |a, b| format!("message M {{ string {a} = 1; string {b} = 2; }}");
    for (steps, sql) in [
        (&[("x", "b")][..], "RENAME COLUMN a TO x;"),
        (&[("x", "b"), ("y", "b")], "RENAME COLUMN a TO y;"),
        (&[("b", "c")], "RENAME COLUMN b TO c,\n  RENAME COLUMN a TO b;"),
        (&[("a", "c"), ("d", "c")], "RENAME COLUMN a TO d,\n  RENAME COLUMN b TO c;"),
        (&[("x", "b"), ("a", "b")], ""),
    ] {
        let story = Story::start(&fields("a", "b"), "");
        for (a, b) in steps {
            let accept = "generate --accept column-renamed --migrated";
            story.proto(&fields(a, b)).run(accept).exits(0);
            story.commit();
        }
        assert_eq!(statements(&story.run(MIGRATE).exits(0)), sql, "{steps:?}");
        if !sql.is_empty() {
            story.refuses("migration-pending", "apply --local ../live --yes");
        }
        let (a, b) = steps[steps.len() - 1];
        story.edit_live(|live| (live[0]["name"], live[1]["name"]) = (a.into(), b.into()));
        story.quiet("plan --local ../live --exit-code").run(MIGRATE).says("needs no SQL");
    }
}

#[test]
fn a_copy_follows_a_rename_that_the_old_table_missed() {
    let story = edited(("message M { string a = 1; }", ""), ("message M { string b = 1; }", ""));
    story.run("generate --accept column-renamed --migrated").exits(0);
    story.commit().config("table = 't2'").ship();
    assert!(statements(&story.run(COPY).exits(0)).contains("(b)\nSELECT\n  a\n"));
}

#[test]
fn a_copy_stays_within_its_environment() {
    let mut story = Story::new();
    story.top += "\nenv.dev.project = 'dev'\nenv.qa.dataset = 'qa'";
    story.proto("message M { bool a = 1; }").config("").ship();
    story.run("apply --env dev --local ../live --yes").exits(0);
    story.config("table = 't2'").ship().run("apply --env dev --local ../live --yes").exits(0);
    let copy = |options: &str| story.run(&format!("migrate t --local ../live {options}"));
    for options in
        ["dev --from p.d.t", "dev --from p.d.t2", "dev --from p.other.x", "qa --from p.d.x"]
    {
        copy(&format!("--env {options}")).exits(2).says("belongs to the config's top level");
    }
    copy("--from dev.d.t").exits(2).says("the environment `dev`");
    copy("--env dev --from dev.d.t").exits(0);
}

#[test]
fn a_copy_that_would_pass_a_megabyte_is_shortened_or_refused() {
    let wide = |first: &str, others: &str| {
        let field = |n| format!("{others} {}{n} = {};", "x".repeat(200), n + 2);
        format!("message M {{ {first} a = 1; {} }}", String::from_iter((0..3000).map(field)))
    };
    let old = (&*wide("int64", "int64"), "");
    let run = moved(old, (&wide("string", "int64"), "")).run(COPY).exits(0);
    assert_eq!(
        statements(&run),
        "INSERT INTO p.d.t2\nSELECT * REPLACE (\n  CAST(a AS STRING) AS a)\nFROM p.d.t AS _old;"
    );
    moved(old, (&wide("string", "string"), "")).run(COPY).exits(1).says("in a further move");
}
