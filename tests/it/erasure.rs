//! The top-level `dropped`, and nested columns. `checks/test_googlesql.py` runs the SQL.

use crate::migrate::statements;
use crate::support::story::Story;

const MIGRATE: &str = "migrate --local ../live";
const PLAN: &str = "plan --local ../live --exit-code";
const OTHER: &str = "[tables.u]\nmessage = 't.N'";
const TABLES: &str = "message M { bool id = 1; D d = 2; } message N { repeated D all = 1; }";

/// `t.D.ip` has been removed, and `entries` is the top-level `dropped`.
fn without_ip(entries: &str) -> Story {
    let config = format!("columns.'d.ip'.name = 'address'\n{OTHER}");
    let mut story =
        Story::start(&format!("{TABLES} message D {{ bool os = 1; string ip = 2; }}"), &config);
    story.top += &format!("\ndropped = [{entries}]");
    story.proto(&format!("{TABLES} message D {{ bool os = 1; }}")).config(OTHER);
    story
}

fn record(story: &Story) {
    let run = story.run(MIGRATE).exits(0);
    story.run(run.stdout.split_once("-- bqschemaupdater ").unwrap().1).exits(0);
}

#[test]
fn one_line_erases_a_field_from_every_table() {
    let story = without_ip("'t.D.ip'");
    story.quiet("generate").ship().quiet("check").quiet("check --against HEAD~1");
    assert_eq!(story.columns(), "d d.address d.os id");
    story.warns("column-dropped", PLAN);
    let sql = statements(&story.run(MIGRATE).exits(0).says("writers first"));
    assert!(sql.contains("STRING) AS address") && sql.contains("UPDATE p.d.u"), "{sql}");

    record(&story);
    assert_eq!(statements(&story.run(MIGRATE)), sql, "the record must not hide the SQL");
    story.quiet("generate").quiet("check").commit().quiet("check").quiet(PLAN);
    assert_eq!(statements(&story.run(MIGRATE).exits(0).says("pass --against")), "");
    assert_eq!(statements(&story.run(&format!("{MIGRATE} --against HEAD~1"))), sql);
    story.proto(&format!("{TABLES} message D {{ bool os = 1; bool address = 3; }}"));
    story.refuses("column-reused", "check");
}

#[test]
fn a_new_table_has_no_nested_dropped_column_and_the_old_one_is_warned_of() {
    for is_committed_first in [true, false] {
        let story = without_ip("'t.D.ip'");
        if is_committed_first {
            story.ship();
        }
        story.config(&format!("table = 't2'\n{OTHER}")).ship().quiet("check");
        assert_eq!(story.columns(), "d d.os id");
        let run = story.run("migrate t --local ../live").exits(0);
        assert!(run.mentions("UPDATE `p.d.t`") && !run.mentions("UPDATE `p.d.t2`"), "{run:?}");
        story
            .warns("column-dropped", "plan --local ../live --only t")
            .says("former table p.d.t has");
        std::fs::remove_file(story.root.join("../live/p.d.t.json")).unwrap();
        story.quiet("plan --local ../live --only t");
    }
}

#[test]
fn a_table_whose_entry_is_gone_is_erased_too() {
    let story = without_ip("'t.D.ip'");
    story.config("").ship().warns("column-dropped", PLAN).says("former table p.d.u has");
    story.run(MIGRATE).exits(0).says("UPDATE `p.d.u`");
}

#[test]
fn an_entry_that_drops_nothing_is_pointed_out() {
    without_ip("'t.D.ip', 't.D.pi'")
        .warns("column-dropped", "generate")
        .says("t.D.pi, which matches nothing");
    without_ip("'t.D.os'").run("check").exits(2).says("still declares it");
    without_ip("'ip'").run("check").exits(2).says("package.Message.field");
}

#[test]
fn a_field_inside_json_is_not_passed_over_in_silence() {
    let (config, tables) = ("columns.d.type = 'JSON'", "message M { D d = 1; }");
    let mut story =
        Story::start(&format!("{tables} message D {{ bool os = 1; bool ip = 2; }}"), config);
    story.top += "\ndropped = ['t.D.ip']";
    story.proto(&format!("{tables} message D {{ bool os = 1; }}")).config(config);
    story.warns("column-dropped", "generate").says("t: d holds whole messages");
    story.run(MIGRATE).exits(0).says("no SQL here erases it");
}

#[test]
fn a_drop_beside_a_new_column_is_warned_of() {
    let story = Story::start("message M { bool a = 1; bool b = 2; }", "");
    story.proto("message M { bool a = 1; bool c = 3; }").config("dropped = ['b']");
    story.warns("column-dropped", "generate").says("Terraform would replace the table");
    story.commit().quiet("check");
}

#[test]
fn a_nested_column_is_erased_under_its_records_new_name_and_only_once_it_may_be_null() {
    let message = "message M { N n = 1; } message N { bool i = 1; bool s = 2; }";
    let story = Story::start(message, "columns.'n.i'.mode = 'REQUIRED'");
    let dropped = "columns.'n.i'.ignore = true\ndropped = ['n.i']";
    story.config(dropped).run(MIGRATE).exits(1).says("run `apply` first");
    story.ship().config(&format!("{dropped}\ncolumns.n.name = 'm'"));
    let sql = statements(&story.run(MIGRATE).exits(0));
    assert!(
        sql.starts_with("RENAME COLUMN n TO m;\nUPDATE") && sql.ends_with("m.i IS NOT NULL;"),
        "{sql}"
    );
}

#[test]
fn a_fields_data_under_an_old_name_is_not_left_behind_unseen() {
    let with =
        |fields: &str| format!("message M {{ D d = 1; }} message D {{ bool os = 1; {fields} }}");
    for (renamed, config) in
        [("bool addr = 2; reserved 'ip';", ""), ("bool addr = 2;", "table = 't2'")]
    {
        for is_same_field in [true, false] {
            let mut story = Story::start(&with("bool ip = 2;"), "");
            story.proto(&with(renamed)).config(config).ship();
            story.top += "\ndropped = ['t.D.addr']";
            story.proto(&with("reserved 2;")).config(config);
            story.refuses("column-dropped", "generate").says("add \"t.D.ip\"");
            if is_same_field {
                story.edit("bqschema.toml", "'t.D.addr'", "'t.D.addr', 't.D.ip'");
            } else {
                story.run("generate --accept column-dropped --reason other").exits(0);
            }
            story.ship().quiet("check").quiet("check --against HEAD~1");
            let run = story.run(MIGRATE).exits(0).says("AS `addr`");
            assert_eq!(run.mentions("AS `ip`"), is_same_field);
        }
    }
}

#[test]
fn a_table_that_only_a_branch_has_gets_the_same_files_against_either_baseline() {
    let device = |fields| format!("{TABLES} message D {{ bool os = 1; {fields} }}");
    let mut story = Story::start(&device("bool ip = 2;"), "");
    story.git("tag base").config(OTHER).ship();
    story.top += "\ndropped = ['t.D.ip']";
    story.proto(&device("reserved 2;")).config(OTHER).run("generate").exits(0);
    story.quiet("check --against base").commit().quiet("check").quiet("check --against base");
    assert!(story.read("schemas/u.json").contains("\"ip\""));
}

#[test]
fn an_entry_that_is_removed_too_early_is_warned_of() {
    let story = without_ip("'t.D.ip'");
    story
        .ship()
        .edit("bqschema.toml", "'t.D.ip'", "")
        .warns("column-dropped", PLAN)
        .says("never recorded");
    story.edit("bqschema.toml", "dropped = []", "dropped = ['t.D.ip']");
    record(&story);
    story.commit().edit("bqschema.toml", "'t.D.ip'", "").quiet("check").quiet(PLAN);
}
