//! Every refusal has a way through that takes one step, and needs no edit of the proto.

use bqschemaupdater::{Accept, ErrorKind, Project, Rule};

use crate::support::Run;
use crate::support::story::Story;

const THREE: &str = "message M { string id = 1; string gone = 2; string also = 3; }";
const ONE: &str = "message M { string id = 1; }";
const CANCELED: &str = "message M { E e = 1; } enum E { NONE = 0; CANCELED = 1; }";
const CANCELLED: &str = "message M { E e = 1; } enum E { NONE = 0; CANCELLED = 1; }";
const APPLY: &str = "apply --local ../live --yes";
const SECOND_TABLE: &str = "[tables.u]\nmessage = 't.M'";

/// The helps of this rule's findings.
fn helps(story: &Story, rule: &str) -> Vec<String> {
    let report = story.run("check --format json").exits(1).json();
    let tables = report["tables"].as_array().unwrap().iter();
    let changes = tables.flat_map(|table| table["changes"].as_array().unwrap());
    let own = changes.filter(|change| change["rule"] == rule);
    own.map(|change| change["help"].as_str().unwrap().to_owned()).collect()
}

/// Does as the first help of this rule says: at the end of the config, or inside a line of it.
#[track_caller]
fn paste(story: &Story, rule: &str) {
    let (help, config) = (&helps(story, rule)[0], story.read("bqschema.toml"));
    let edited = match help.split_once("add to bqschema.toml:\n") {
        Some((_, toml)) => format!("{config}\n{toml}\n"),
        None => {
            let (_, rest) = help.split_once("add at the start of `").expect(help);
            let (key, toml) = (rest.split('`').next().unwrap(), rest.split_once('\n').unwrap().1);
            let end = config.find(&format!("\n{key} = ")).unwrap() + key.len() + "\n = {".len();
            format!("{}{toml}{}", &config[..end], &config[end..])
        }
    };
    story.write("bqschema.toml", edited);
}

/// Runs the command that a refused run has printed, which it must have done once.
#[track_caller]
fn run_printed(story: &Story, refused: &Run) -> Run {
    let commands: Vec<_> = refused.stdout.split("bqschemaupdater generate --accept").collect();
    assert_eq!(commands.len(), 2, "{refused:?}");
    story.run(&format!("generate --accept{}", commands[1].lines().next().unwrap()))
}

#[test]
fn a_removal_is_accepted_once_and_leaves_nothing_to_clean_up() {
    let story = Story::start(THREE, "");
    let config = story.proto(ONE).read("bqschema.toml");
    story.run("generate --accept column-removed").exits(2).says("--reason");
    story.run("generate --accept column-removed --reason 'removed upstream'").exits(0);
    story
        .quiet("generate")
        .run("check --deny-warnings")
        .exits(0)
        .says("accepted: removed upstream");
    assert_eq!(story.read("bqschema.toml"), config);
    story.commit().quiet("check --against HEAD~1").quiet(APPLY);
    assert!(!story.run("check --deny-warnings").exits(0).mentions("gone"));
    assert_eq!(story.columns(), "also gone id");
    story.proto("message M { string id = 1; string gone = 4; }").refuses("column-reused", "check");
}

#[test]
fn the_printed_command_gets_past_all_that_is_refused() {
    let before = "message M { E e = 1; string gone = 2; string a = 3; P buyer = 4; }
        enum E { NONE = 0; CANCELED = 1; } message P { string email = 1; }";
    let tags = "columns.'buyer.email'.policy_tag = $TAG";
    let story = Story::start(before, &format!("{tags}\n{SECOND_TABLE}\n{tags}"));
    let after = before.replace("CANCELED", "CANCELLED").replace("string a", "string b");
    story.proto(&after.replace("string gone = 2", "P seller = 5"));
    for arguments in ["check", "check --format markdown", "plan --local ../live"] {
        story.git("checkout schemas");
        run_printed(&story, &story.run(arguments).exits(1)).exits(0);
    }
    story.run("check --deny-warnings").exits(0).says("2 tables: 6 changes, 8 accepted.");
    story.commit().run(APPLY).exits(0).says("2 tables: 6 changes.");
}

#[test]
fn the_printed_command_reaches_no_table_that_was_not_shown() {
    let story = Story::start(THREE, &format!("{SECOND_TABLE}\n[tables.v]\nmessage = 't.M'"));
    let refused = story.proto(ONE).run("check --exclude v").exits(1);
    run_printed(&story, &refused).exits(0);
    story
        .run("check")
        .exits(1)
        .says("error[column-removed]: v: gone")
        .says("4 accepted, 2 refused");
}

#[test]
fn a_removed_table_can_be_accepted() {
    let story = Story::start(ONE, SECOND_TABLE);
    story.config("").run("check --deny-warnings").exits(1);
    story.quiet("generate --accept table-removed=u --reason unused").quiet("generate");
    story.commit().quiet("check --against HEAD~1").run("check --against HEAD~1").says("unused");
    story.config(SECOND_TABLE).record().config("").warns("table-removed", "generate");
}

#[test]
fn a_clustering_column_is_not_offered_to_be_retired() {
    let story = Story::start(ONE, "cluster = ['id']");
    let refused = story.proto("message M { string key = 1; }").refuses("column-renamed", "check");
    assert!(!refused.says("name = \"id\"").mentions("--accept"));
}

#[test]
fn a_pattern_accepts_only_what_it_matches() {
    let inner = "message A { string k = 1; string x = 2; string y = 3; }";
    let story = Story::start(&format!("message M {{ A a = 2; string b = 3; }} {inner}"), "");
    let lock = story.read("schemas/t.lock");
    story.proto("message M { A a = 2; } message A { string k = 1; }");
    story.run("generate --accept 'column-removed=t.a.*' --reason x").exits(1).says("t: b STRING");
    story
        .run("generate --accept column-removed --accept meaning-changed --reason x")
        .exits(2)
        .says("`meaning-changed` matches nothing");
    story
        .run("generate --accept column-removed=b --reason x")
        .exits(2)
        .says("column-removed=t.a.x, column-removed=t.a.y, column-removed=t.b");
    story.run("generate --accept column-remove --reason x").exits(2).says("`column-removed`?");
    story.run("generate --accept column-removed --reason ' '").exits(2).says("reason is empty");
    assert_eq!(story.read("schemas/t.lock"), lock);
    story.quiet("generate --accept 'column-removed=t.a.?' --accept column-removed=t.B --reason x");
}

#[test]
fn a_change_to_the_table_itself_goes_by_the_tables_name() {
    let partition = |days| format!("partition = {{ expiration = '{days}d' }}");
    let story = Story::start(ONE, &partition(90));
    story.config(&partition(30)).warns("retention-shortened", "generate");
    for pattern in ["t", "t.*"] {
        story.quiet(&format!("generate --accept 'retention-shortened={pattern}' --reason law"));
    }
    story.run("check --deny-warnings").exits(0);
    story.commit().refuses("retention-shortened", APPLY);
}

#[test]
fn an_acceptance_covers_one_change_and_goes_if_that_is_undone() {
    let story = Story::start(CANCELED, "");
    story.proto(CANCELLED).quiet("generate --accept meaning-changed --reason 'queries read both'");
    story.proto(&CANCELLED.replace("CANCELLED", "VOID")).refuses("meaning-changed", "generate");
    story.proto("message M { string e = 1; }").refuses("meaning-changed", "generate");
    story.proto(CANCELED).quiet("generate").git("diff --quiet");
}

#[test]
fn an_acceptance_survives_a_merge_a_squash_and_a_rebase() {
    for integrate in ["merge --no-commit topic", "merge --squash topic", "rebase main topic"] {
        let story = Story::start(THREE, "");
        story.git("branch -M main").git("checkout -qb topic").proto(ONE);
        story.quiet("generate --accept column-removed --reason upstream").commit();
        story.git("checkout -q main").proto(&THREE.replace('}', "bool new = 4; }")).ship();
        assert_eq!(story.try_git(integrate).code, 1, "the files conflict");
        story.proto("message M { string id = 1; bool new = 4; }").quiet("generate");
        assert_eq!(story.read("schemas/t.lock").matches("because upstream").count(), 2);
        story.commit().run("check --against HEAD~1").exits(0).says("accepted: upstream");
    }
}

#[test]
fn a_leftover_allow_hides_nothing_and_fails_nothing() {
    let story = Story::start(CANCELED, "");
    story.proto(CANCELLED).config("allow = [{ rule = 'meaning-changed', column = 'e' }]").ship();
    story.run("check --deny-warnings").exits(0);
    story.proto("message M { string e = 1; }").refuses("meaning-changed", "generate");
}

#[test]
fn protection_is_never_accepted_in_bulk() {
    let messages = |fields| format!("message M {{ {fields} }} message P {{ string email = 1; }}");
    let story = Story::start(&messages("P buyer = 1;"), "columns.'buyer.email'.policy_tag = $TAG");
    story.proto(&messages("P buyer = 1; P seller = 2;"));
    for selector in ["column-unprotected", "column-unprotected=t.*", "policy-tag-changed=t.?"] {
        story
            .run(&format!("generate --accept '{selector}' --reason x"))
            .exits(2)
            .says("exact name");
    }
    story.quiet("generate --accept column-unprotected=t.seller.email --reason x");
}

#[test]
fn a_table_still_refuses_what_it_cannot_take() {
    let story = Story::start(ONE, "");
    story.proto("message M { int64 id = 1; }").quiet("generate --accept type-changed --migrated");
    story.run("check").says("accepted: migrated by SQL");
    assert!(!story.commit().refuses("type-changed", APPLY).mentions("--accept"));
}

#[test]
fn a_reason_stays_text() {
    let story = Story::start(THREE, "");
    let reason = "a\n::error::b\u{1b}[2J ``` @team \"c\" \\";
    let mut generate = story.proto(ONE).command("generate --accept column-removed --reason");
    Run::of(generate.arg(reason).spawn().unwrap()).exits(0);
    for format in ["text", "github", "markdown"] {
        let report = story.run(&format!("check --format {format}")).exits(0).says("@team").stdout;
        assert!(!report.contains("\n::error") && !report.contains('\u{1b}'), "{report}");
    }
    story.run("check --format markdown").says("#### Accepted\n\n````diff\n");
    let report = story.run("check --format json").json();
    assert_eq!(report["tables"][0]["changes"][0]["reason"], reason);
}

#[test]
fn the_library_accepts_as_the_program_does() {
    let story = Story::start(THREE, "");
    let project = Project::load(story.proto(ONE).root.join("bqschema.toml")).unwrap();
    let only_gone = Accept::because("upstream").matching(Rule::ColumnRemoved, "t.gone");
    let generated = project.generate_accepting(&only_gone).unwrap();
    assert!(generated.report.is_refused() && generated.written.is_empty());
    let slip = project.generate_accepting(&only_gone.clone().rule(Rule::TypeChanged));
    assert_eq!(slip.unwrap_err().kind(), ErrorKind::Config);

    let report = project.generate_accepting(&only_gone.rule(Rule::ColumnRemoved)).unwrap().report;
    let reasons: Vec<_> = report.changes().map(|(_, change)| change.reason()).collect();
    assert_eq!(reasons, [Some("upstream"); 2]);
    story.quiet("check");
}

#[test]
fn numbers_shift_and_names_stay() {
    let story = Story::start("message M { int64 size = 1; string note = 2; bool ok = 3; }", "");
    story.proto("message M { bytes key = 1; int64 size = 2; string note = 3; bool ok = 4; }");
    story.quiet("generate");
}

#[test]
fn no_pin_is_offered_that_is_unsafe_or_cannot_work() {
    let time = "google.protobuf.Timestamp";
    let others = "message P { string id = 1; } message Q { int64 id = 1; }";
    for (before, after) in [
        (
            format!("{time} start = 1; {time} stop = 2;"),
            format!("string team = 1; {time} start_time = 2; {time} stop_time = 3;"),
        ),
        ("repeated P owners = 1;".to_owned(), "P owner = 1;".to_owned()),
        ("P owner = 1;".to_owned(), "Q team = 1;".to_owned()),
    ] {
        let story = Story::start(&format!("message M {{ {before} }} {others}"), "");
        let refused = story.proto(&format!("message M {{ {after} }} {others}")).run("generate");
        assert!(!refused.mentions("name = "), "{refused:?}");
        run_printed(&story, &refused).exits(0);
        story.commit().run(APPLY).exits(0);
    }
}

#[test]
fn a_field_that_no_longer_fits_gets_a_new_column_by_pasting() {
    for (rule, after) in [
        ("type-changed", "repeated string sum = 2; string sum_v2 = 3;"),
        ("mode-changed", "repeated double sum = 2; string sum_v2 = 3;"),
        ("meaning-changed", "google.protobuf.Duration sum = 2; string sum_v2 = 3;"),
        ("column-reused", "string sum_v2 = 2; bool sum = 4;"),
    ] {
        let story = Story::start("message M { double sum = 2; string sum_v2 = 3; }", "");
        story.proto(&format!("message M {{ {after} }}"));
        paste(&story, rule);
        story.quiet("generate").commit().quiet(APPLY);
        assert_eq!(story.columns(), "sum sum_v2 sum_v3");
    }
}

#[test]
fn nothing_is_offered_inside_a_record_that_starts_anew() {
    let others = "message A { int64 n = 1; bool ok = 2; } message B { string n = 1; bool ok = 3; }";
    let story = Story::start(&format!("message M {{ bool id = 1; A a = 2; }} {others}"), "");
    story.proto(&format!("message M {{ bool id = 1; reserved 2; }} {others}")).ship();
    story.proto(&format!("message M {{ bool id = 1; B a = 3; }} {others}"));
    assert_eq!(story.run("check").exits(1).stdout.matches("add to bqschema.toml").count(), 1);
    paste(&story, "column-reused");
    story.quiet("generate");
    assert_eq!(story.columns(), "a a.n a.ok a_v2 a_v2.n a_v2.ok id");
}

#[test]
fn a_new_column_keeps_the_tag_and_is_not_offered_for_a_clustering_column() {
    let tagged = format!("[(gen_bq_schema.bigquery).policy_tags = '{}']", crate::support::TAG);
    let story = Story::start(&format!("message M {{ string a = 1 {tagged}; }}"), "");
    story.proto("message M { repeated string a = 1; }");
    paste(&story, "mode-changed");
    story.quiet("generate");
    assert_eq!(story.read("schemas/t.json").matches("policyTags/").count(), 2);

    let story = Story::start("message M { int64 a = 1; }", "cluster = ['a']");
    let refused = story.proto("message M { bool a = 1; }").refuses("type-changed", "check");
    assert!(!refused.mentions("name = "), "{refused:?}");
}

#[test]
fn pasted_toml_is_valid_beside_what_the_config_has() {
    let messages = |name| format!("message M {{ string id = 1; string {name} = 2; }}");
    for tables in [
        "[tables.t]\nmessage = 't.M'\ncolumns = { id = { description = 'x' } }",
        "[tables.t]\nmessage = 't.M'\ncolumns.id.description = 'x'",
        "[tables]\nt = { message = 't.M', columns.id.description = 'x' }",
        "tables = { t.message = 't.M' }",
        "tables.t.message = 't.M'",
        "fields = { 't.M.id'.description = 'x' }\ntables.t.message = 't.M'\ntables.u.message = 't.M'",
    ] {
        let story = Story::new();
        let config = format!("project = 'p'\ndataset = 'd'\nschema_dir = 'schemas'\n{tables}");
        story.write("bqschema.toml", config);
        story.proto(&messages("a")).record().proto(&messages("b"));
        paste(&story, "column-renamed");
        story.quiet("generate");
        assert_eq!(story.columns(), "a id");
    }
}

#[test]
fn with_no_schema_dir_the_help_has_an_allow_entry_to_paste() {
    for tables in [
        "[tables.t]\nmessage = 't.M'",
        "[tables.t]\nmessage = 't.M'\nallow = []",
        "[tables]\nt = { message = 't.M' }",
    ] {
        let story = Story::new();
        story.write("bqschema.toml", tables);
        story.proto("message M { string id = 1; string gone = 2; }").commit().proto(ONE);
        assert!(!story.refuses("column-removed", "check").mentions("--accept"));
        paste(&story, "column-removed");
        story.quiet("check");
    }
}

#[test]
fn nested_renames_take_one_run() {
    let before =
        "message M { A outer = 1; } message A { B inner = 1; } message B { bool leaf = 1; }";
    let story = Story::start(before, "");
    story.proto(&before.replace(" = 1", "2 = 1"));
    paste(&story, "column-renamed");
    story.quiet("generate");
    assert_eq!(story.columns(), "outer outer.inner outer.inner.leaf");
}

#[test]
fn one_run_names_every_stale_override() {
    let story = Story::start(
        "message M { string id = 1; A a = 2; A b = 3; string c = 4; } message A { string x = 1; }",
        &format!(
            "columns.'a.x'.name = 'p'\ncolumns.'b.x'.name = 'q'\n{SECOND_TABLE}\ncolumns.c.name = 'r'
            [fields]\n't.M.c'.description = 's'\n't.A.x'.description = 't'"
        ),
    );
    let run = story.proto("message M { string id = 1; reserved 2 to 4; }").run("generate").exits(2);
    for path in ["a.x", "b.x", "c", "t.M.c", "t.A.x"] {
        assert!(run.mentions(&format!("error: `{path}` matches no field")), "{run:?}");
    }
    let error = Project::load(story.root.join("bqschema.toml")).err().unwrap();
    assert_eq!(error.to_string().matches("matches no field").count(), 5);
}

#[test]
fn a_clash_with_an_override_names_the_override() {
    let story = Story::start("message M { string mail = 1; }", "columns.mail.name = 'email'");
    let run = story.proto("message M { string mail = 1; string email = 2; }").run("check").exits(2);
    assert!(!run.mentions("letter case"));
    run.says("the `name` override of field `mail`").says("columns.mail.name = 'email'");
}

#[test]
fn old_retirements_are_no_news() {
    let story = Story::start("message M { string id = 1; string gone = 2; }", "");
    story.proto("message M { string id = 1; reserved 2; }").ship();
    for arguments in ["check", "generate", "plan --local ../live", "check --format markdown"] {
        assert!(!story.run(arguments).exits(0).mentions("gone"));
    }
}

#[test]
fn stale_files_are_one_finding() {
    let story = Story::start(ONE, SECOND_TABLE);
    story.proto(THREE).config(&format!("{SECOND_TABLE}\n[tables.v]\nmessage = 't.M'"));
    let annotations = story.run("check --format github").exits(1).stdout;
    assert_eq!(annotations.matches("::error").count(), 1);
    let report = story.run("check").exits(1).says("3 tables: 5 changes, files out of date.");
    assert!(!report.mentions("--accept"));
}

#[test]
fn generate_and_plan_count_changes_alike() {
    let story = Story::start("message M { string id = 1; string gone = 2; }", "");
    let after = "message M {\n// The key.\nstring id = 1; reserved 2; P p = 3; }
        message P { bool a = 1; bool b = 2; }";
    story.proto(after).config(&format!("cluster = ['id']\n{SECOND_TABLE}\nlabels.a = 'b'"));
    for arguments in ["generate", "plan --local ../live"] {
        story.run(arguments).exits(0).says("2 tables: 4 changes.");
    }
}
