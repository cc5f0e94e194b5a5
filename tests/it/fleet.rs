//! Many tables and environments: what is said once, and what is shown once.

use serde_json::{Value, json};

use crate::support::story::Story;
use crate::support::{Run, TAG};

const STAGING: &str = "projects/stg/locations/us/taxonomies/3/policyTags/4";
const MESSAGES: &str = "message M { google.protobuf.Timestamp at = 1; A actor = 2; }
    message N { google.protobuf.Timestamp at = 1; A by = 2; }
    message A { string email = 1; int32 age = 2; }";

/// The tables `t` and `u`, which share the message `A`.
fn two_tables(top: &str, table: &str) -> Story {
    let mut story = Story::new();
    story.top += &format!("\n{top}\n[tables.u]\nmessage = 't.N'");
    story.proto(MESSAGES).config(table);
    story
}

fn with_staging(table: &str) -> Story {
    let top = format!(
        "[policy_tags]\npii = $TAG\n[fields.'t.A.email']\npolicy_tag = 'pii'
        [defaults]\npartition = {{ field = 'at', expiration = '400d' }}\nrequire_partition_filter = true
        cluster = ['at']\nlabels = {{ env = 'prod', team = 'shop' }}
        extra_columns = [{{ name = 'sender', type = 'STRING', policy_tag = 'pii' }}]
        [env.stg]\nproject = 'stg'\nexpiration = '7d'\nlabels = {{ env = 'stg' }}\npolicy_tags = {{ pii = '{STAGING}' }}
        [env.stg.tables.u]\nexpiration = '1d'"
    );
    two_tables(&top, table)
}

fn live(story: &Story, id: &str) -> Value {
    serde_json::from_str(&story.read(&format!("../live/{id}.json"))).unwrap()
}

/// Adds to the config the lines that follow the help's first.
fn paste(story: &Story, run: &Run) {
    let lines: Vec<_> =
        run.stdout.lines().filter_map(|line| line.strip_prefix("        ")).collect();
    story.write("bqschema.toml", story.read("bqschema.toml") + &lines.join("\n"));
}

#[test]
fn each_environment_gets_its_own_tags_expiry_and_labels() {
    let story = with_staging("labels = { tier = 'gold' }");
    story.ship().run("apply --local ../live --yes --env stg").exits(0);
    for (id, tag, days, labels) in [
        ("p.d.t", TAG, 400, json!({ "env": "prod", "team": "shop", "tier": "gold" })),
        ("p.d.u", TAG, 400, json!({ "env": "prod", "team": "shop" })),
        ("stg.d.t", STAGING, 7, json!({ "env": "stg", "team": "shop", "tier": "gold" })),
        ("stg.d.u", STAGING, 1, json!({ "env": "stg", "team": "shop" })),
    ] {
        let table = live(&story, id);
        let fields = &table["schema"]["fields"];
        assert_eq!(fields[1]["fields"][0]["policyTags"]["names"], json!([tag]), "{id}");
        assert_eq!(fields[2]["policyTags"]["names"], json!([tag]), "{id}");
        assert_eq!(table["timePartitioning"]["expirationMs"], (days * 86_400_000_u64).to_string());
        assert_eq!(table["labels"], labels);
    }
    story.run("plan --local ../live --env stg --exit-code --deny-warnings").exits(0);
    story.run("generate --env stg").exits(0).says("up to date");
    assert!(!story.read("schemas/t.json").contains(STAGING));
}

#[test]
fn exports_have_the_environments_tags_also_on_retired_columns() {
    let story = with_staging("");
    assert!(!story.ship().run("schema t --env stg").exits(0).says(STAGING).mentions(TAG));
    story.edit("m.proto", "string email = 1;", "reserved 1;");
    story.run("check").exits(2).says("`t.A.email` matches no field");
    story.edit("bqschema.toml", "[fields.'t.A.email']\npolicy_tag = 'pii'", "").record();
    let run =
        story.run("schema t --env stg --format terraform").exits(0).says("email").says("604800000");
    assert!(!run.mentions(TAG), "{run:?}");
}

#[test]
fn a_tables_own_key_replaces_the_default() {
    let story = with_staging(
        "partition = false\ncluster = []\nextra_columns = []\ncolumns.'actor.email'.name = 'mail'",
    );
    story.ship().run("apply --local ../live --yes --env stg").exits(0);
    assert_eq!(story.columns(), "actor actor.age actor.mail at");
    let table = live(&story, "stg.d.t");
    for key in ["timePartitioning", "requirePartitionFilter", "clustering"] {
        assert_eq!(table[key], Value::Null, "{key}");
    }
    assert_eq!(table["schema"]["fields"][1]["fields"][0]["policyTags"]["names"], json!([STAGING]));
}

#[test]
fn overrides_are_layered_key_by_key() {
    let top = "[policy_tags]\npii = $TAG\n[types]\nint32 = 'FLOAT64'\n[fields.'t.A.age']\ntype = 'NUMERIC'\nname = 'years'";
    let story = two_tables(top, "columns.'actor.age'.type = 'STRING'");
    let option =
        "age = 2 [(gen_bq_schema.bigquery) = { type_override: 'BOOL' policy_tags: 'pii' }]";
    story.edit("m.proto", "age = 2", option);
    story.run("schema t --format tree").exits(0).says(&format!("years STRING [policy tag {TAG}]"));
    story.run("schema u --format tree").exits(0).says("years NUMERIC");
}

#[test]
fn a_shared_tag_guards_a_message_that_is_stored_whole() {
    with_staging("columns.actor.type = 'JSON'")
        .run("check")
        .exits(2)
        .says("would hold `t.A.email` in the open");
}

#[test]
fn a_key_that_matches_nothing_is_an_error_also_with_only() {
    for (from, to, says) in [
        ("policy_tag = 'pii'\n", "policy_tag = 'pie'\n", "did you mean `pii`"),
        ("policy_tag = 'pii' }", "policy_tag = 'pie' }", "did you mean `pii`"),
        ("{ pii =", "{ pie =", "did you mean `pii`"),
        (STAGING, "", "the named policy tag `pii` is invalid"),
        (
            "[policy_tags]",
            "[policy_tags]\nmail = 'projects/p/locations/us/taxonomies/1/policyTags/2'",
            "two in this environment",
        ),
        ("t.A.email", "t.A.emial", "did you mean `email`"),
        ("t.A.email", "t.AA.email", "did you mean `t.A`"),
        ("t.A.email", "email", "not a field's full name"),
        ("[env.stg.tables.u]", "[env.stg.tables.v]", "unknown table `v`"),
        ("message = 't.N'", "message = 't.N'\npartition = false", "not partitioned by time"),
        ("cluster =", "clusters =", "did you mean `cluster`"),
    ] {
        let story = with_staging("");
        story
            .edit("bqschema.toml", from, to)
            .run("check --only t")
            .exits(2)
            .says(says)
            .says("bqschema.toml:");
    }
    two_tables("[fields.'t.N.by']\nname = 'who'", "").run("schema t").exits(0);
}

#[test]
fn one_edit_is_shown_once_and_has_one_remedy() {
    let story = two_tables("", "");
    story.ship().edit("m.proto", "string email", "string mail");
    for format in ["text", "github", "markdown"] {
        let run =
            story.run(&format!("check --format {format}")).exits(1).says("also actor.email in t");
        assert_eq!(run.stdout.matches("renamed to mail").count(), 1, "{run:?}");
    }
    assert_eq!(
        story.run("check --format json").stdout.matches(r#"[fields.\"t.A.mail\"]"#).count(),
        2
    );
    story.run("check --only t").says("[tables.t.columns.\"actor.mail\"]");
    paste(&story, &story.run("check").says("[fields.\"t.A.mail\"]"));
    story.run("check").exits(1).says("also schemas/t.lock");
    story.ship().edit("m.proto", "age = 2;", "age = 2; bool ok = 3;");
    story.run("plan --local ../live").says("  + by.ok BOOL\n    also actor.ok in p.d.t\n");
}

#[test]
fn a_waiver_is_printed_for_each_table() {
    let story = two_tables("", "");
    story.edit("m.proto", "int32 age", "double age").ship();
    story.edit("m.proto", "double age", "google.protobuf.Duration age");
    paste(&story, &story.refuses("meaning-changed", "check"));
    story.run("generate").exits(0);
}

#[test]
fn a_type_that_differs_everywhere_gets_one_line() {
    let mut story = Story::without_schema_dir();
    story.top += "[types]\nuint64 = 'NUMERIC'\n[tables.u]\nmessage = 't.N'";
    story.proto("message M { uint64 a = 1; }\nmessage N { uint64 b = 1; }").config("").ship();
    story.edit("bqschema.toml", "[types]\nuint64 = 'NUMERIC'\n", "");
    let plan = story.refuses("type-changed", "plan --local ../live").says("[types]");
    assert_eq!(plan.stdout.matches("error[").count(), 1);
    paste(&story, &plan);
    story.run("plan --local ../live --exit-code").exits(0);
}

#[test]
fn no_shared_remedy_would_change_another_column() {
    let story = two_tables(
        "[tables.v]\nmessage = 't.N'\ncolumns.'by.age'.type = 'NUMERIC'",
        "columns.'actor.age'.type = 'NUMERIC'",
    );
    story.ship().write("bqschema.toml", story.read("bqschema.toml").replace("columns.", "# "));
    let check = story.refuses("type-changed", "check");
    assert!(!check.mentions("[fields"), "{check:?}");
    paste(&story, &check);
    story.quiet("check");
}

#[test]
fn descriptions_that_exist_are_kept() {
    let story = Story::start("message M { string id = 1; }", "");
    story.edit_live(|fields| fields[0]["description"] = "By a person.".into());
    let commented = "// Of the table.\nmessage M {\n// From the proto.\nstring id = 1;\n// New.\nstring b = 2; }";
    story.proto(commented).config("descriptions = 'keep'").ship();
    let table = live(&story, "p.d.t");
    let fields = &table["schema"]["fields"];
    assert_eq!([&fields[0]["description"], &fields[1]["description"]], ["By a person.", "New."]);
    assert_eq!(table["description"], Value::Null);

    story.edit("m.proto", "New.", "Newer.").quiet("check").quiet("check --against HEAD~1");
    story.run("plan --local ../live --exit-code").exits(0);
    story.run("plan --local ../empty").exits(0).says("Of the table.");
    story
        .edit("bqschema.toml", "'keep'", "'update'")
        .run("plan --local ../live --exit-code")
        .exits(3);
}

#[test]
fn an_expiry_set_by_hand_is_drift() {
    for (key, value, says) in [
        (
            "timePartitioning",
            json!({ "type": "DAY", "expirationMs": "86400000" }),
            "partition expiry of 1d",
        ),
        ("expirationTime", json!("1893456000000"), "expires on 2030-01-01"),
    ] {
        let story = Story::start("message M { string id = 1; }", "partition = {}");
        story.run("plan --local ../live --deny-warnings").exits(0);
        let mut table = live(&story, "p.d.t");
        table[key] = value;
        story.write("../live/p.d.t.json", table.to_string());
        story.warns("expiry-undeclared", "plan --local ../live --exit-code").says(says);
        story.run("plan --local ../live --deny-warnings").exits(1);
    }
}

#[test]
fn deny_warnings_covers_those_about_the_protos() {
    let story = Story::start("message M { oneof pick { string id = 1; } }", "profile = 'pubsub'");
    story.run("check").exits(0);
    story.run("check --deny-warnings").exits(1).says("cannot map a oneof");
}

#[test]
fn markdown_keeps_users_text_in_code_and_fits_a_comment() {
    let story = Story::start("message M { string id = 1; }", "");
    story.proto("message M {\n// ```` @team <b>\nstring id = 1; }");
    story
        .run("generate --format markdown")
        .exits(0)
        .says("\n`````diff\nt\n~ id description \"```` @team <b>\"\n`````\n");

    let fields: String = (2..4000).map(|n| format!("string a_long_name_{n} = {n};")).collect();
    story.proto(&format!("message M {{ int64 id = 1; {fields} }}"));
    let run = story
        .run("check --format markdown")
        .exits(1)
        .says("error[type-changed]")
        .says("more lines are left out");
    assert!(run.stdout.len() < 65_536);

    story.proto("message M {");
    assert!(story.run("check --format markdown").exits(2).stdout.contains("#### Failed"));
}
