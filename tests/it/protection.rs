//! A field that was ever tagged or ignored reaches no new open column.

use serde_json::json;

use crate::support::TAG;
use crate::support::story::Story;

const EMAIL: &str = "message M { string id = 1; string email = 2; }";
const TAGGED: &str = "columns.email.policy_tag = $TAG";
const PERSON: &str = "message P { string name = 1; string password = 2; }";
const NO_PASSWORD: &str = "columns.'buyer.password'.ignore = true";
const APPLY: &str = "apply --local ../live --yes";

fn with_person(fields: &str) -> String {
    format!("message M {{ {fields} }} {PERSON}")
}

#[test]
fn an_ignored_field_at_a_second_path_or_in_a_second_table() {
    let story = Story::start(&with_person("P buyer = 1;"), NO_PASSWORD);
    story
        .config(&format!("{NO_PASSWORD}\n[tables.u]\nmessage = 't.P'"))
        .refused_everywhere("column-unprotected");
    story
        .proto(&with_person("P buyer = 1; P seller = 2;"))
        .config(NO_PASSWORD)
        .refused_everywhere("column-unprotected");
    for remedy in ["ignore = true", "policy_tag = $TAG", "policy_tag = ''"] {
        story
            .config(&format!("{NO_PASSWORD}\ncolumns.'seller.password'.{remedy}"))
            .quiet("generate");
    }
}

#[test]
fn an_ignore_is_lost() {
    let story =
        Story::start(&EMAIL.replace("= 2", "= 2 [(gen_bq_schema.bigquery).ignore = true]"), "");
    story.proto(EMAIL).refused_everywhere("column-unprotected");
    story.proto("message M { string id = 1; }").ship();
    story
        .proto("message M { string id = 1; string email = 7; }")
        .refused_everywhere("column-unprotected");
}

#[test]
fn an_ignored_message_is_one_finding_with_one_remedy() {
    let story =
        Story::start(&with_person("bool b = 2; P buyer = 1;"), "columns.buyer.ignore = true");
    story
        .config("")
        .refuses("column-unprotected", "check")
        .says("t: buyer has no")
        .says("1 refused");
    story.config("columns.buyer.policy_tag = ''").ship();
    story.edit("m.proto", "name = 1;", "name = 1; bool later = 3;").quiet("generate");
}

#[test]
fn a_copy_of_the_message_is_followed() {
    let mut story = Story::new();
    story.top += "\n[fields.'t.P.password']\nignore = true\n[tables.u]\nmessage = 't.U'";
    let state = |fields: &str, copy: &str| {
        format!(
            "{} message U {{ P p = 1; }} {}",
            with_person(fields),
            PERSON.replace("P ", &format!("{copy} "))
        )
    };
    story.proto(&state("P p = 1;", "Unused")).config("").ship();
    story.proto(&state("Client p = 1;", "Client")).refused_everywhere("column-unprotected");
    story.refuses("column-unprotected", "check --only t");
    story.proto(&state("P p = 1; PV2 q = 2;", "PV2")).refused_everywhere("column-unprotected");
    story.proto(&state("P p = 1; Client q = 2;", "Client")).quiet("generate");
}

#[test]
fn a_tags_line_is_deleted() {
    let story = Story::start(EMAIL, TAGGED);
    story.config("").refused_everywhere("policy-tag-changed");
    story.config("columns.email.policy_tag = ''").warns("policy-tag-changed", "generate");
}

#[test]
fn a_tag_that_another_tool_manages_is_not_lost() {
    let story = Story::start(EMAIL, TAGGED);
    story.config(
        "allow = [{ rule = 'policy-tag-changed', column = 'email' }]\n[env.stg]\nproject = 'stg'",
    );
    story.ship().quiet("check").run("schema --format terraform").exits(0).says(TAG);
    story.refuses("policy-tag-changed", &format!("{APPLY} --env stg"));
    story.run(&format!("{APPLY} --env stg --allow-policy-tag-change")).exits(0);
    story.config("table = 'v2'").refused_everywhere("column-unprotected");
    story.proto("message M { string id = 1; string contact = 2; reserved 'email'; }");
    story.config("").refused_everywhere("column-unprotected");
}

#[test]
fn a_tag_outlives_a_move() {
    let story = Story::start(EMAIL, TAGGED);
    story.config("table = 'v2'\ncolumns.email.ignore = true").ship();
    story.config("table = 'v2'").refused_everywhere("column-unprotected");
}

#[test]
fn a_tagged_field_is_replaced() {
    let story = Story::start(EMAIL, TAGGED);
    let state = |fields| format!("message M {{ string id = 1; reserved 2; {fields} }}");
    story.proto(&state("bytes contact = 3;")).config("").refused_everywhere("column-unprotected");
    story.config("table = 'v2'").refused_everywhere("column-unprotected");
    story.config("columns.contact.policy_tag = $TAG").quiet("generate");
    story.config("columns.contact.policy_tag = ''").quiet("generate");
    story.proto(&state("")).config("").ship();
    story.proto(&state("repeated string emails = 3;")).refused_everywhere("column-unprotected");
    story.proto(&state("string colour = 3;")).quiet("generate");
}

#[test]
fn open_on_purpose_covers_only_todays_fields() {
    let state = |fields: &str| {
        let fields =
            fields.replace('!', &format!(" [(gen_bq_schema.bigquery).policy_tags = '{TAG}']"));
        format!("message M {{ P p = 1; }} message P {{ {fields} }}")
    };
    let story =
        Story::start(&state("string pin = 1!;"), "columns.p = { type = 'JSON', policy_tag = '' }");
    story.proto(&state("string pin = 1!; string n = 2;")).ship();
    story
        .proto(&state("string pin = 1!; string n = 2; string ssn = 3!;"))
        .refused_everywhere("column-unprotected");
    story.run("check").says("t.P.ssn");
}

#[test]
fn a_merge_brings_a_tag_and_an_open_column_together() {
    for (from, into) in [("topic", "main"), ("main", "topic")] {
        for whole in ["", "columns.seller.type = 'JSON'"] {
            let tag = "columns.'buyer.name'.policy_tag = $TAG";
            let story = Story::start(&with_person("P buyer = 1;"), "");
            let both = with_person("P buyer = 1; P seller = 2;");
            story.git("checkout -qb topic").proto(&both).config(whole).record();
            story.git("checkout -q main").config(tag).record().git(&format!("checkout -q {into}"));
            story.try_git(&format!("merge --no-commit {from}"));
            story
                .proto(&both)
                .config(&format!("{tag}\n{whole}"))
                .refuses("column-unprotected", "generate");
        }
    }
}

#[test]
fn what_only_a_table_guards_needs_consent() {
    let guards =
        [("policyTags", json!({ "names": [TAG] })), ("dataPolicies", json!([{ "name": "x" }]))];
    for (key, value) in guards {
        for story in [Story::new(), Story::without_schema_dir()] {
            story.proto(&with_person("P buyer = 1;")).config("").ship();
            story.edit_live(|fields| fields[0]["fields"][0][key] = value.clone());
            story
                .config("[tables.u]\nmessage = 't.P'")
                .refuses("policy-tag-changed", APPLY)
                .says("p.d.t.buyer.name");
            story.proto(&with_person("P buyer = 1; P seller = 2;"));
            story.config("columns.seller.type = 'JSON'").refuses("policy-tag-changed", APPLY);
            story.config("").record().refuses("policy-tag-changed", APPLY).says("seller.name");
            story.run(&format!("{APPLY} --allow-policy-tag-change")).exits(0);
            story.quiet("plan --local ../live --exit-code");
        }
    }
}

#[test]
fn that_holds_for_a_table_that_replaces_it() {
    let story = Story::start(EMAIL, "");
    story.edit_live(|fields| fields[1]["policyTags"] = json!({ "names": [TAG] }));
    story.edit("m.proto", "email", "contact").config("table = 'v2'").record();
    story.refuses("policy-tag-changed", APPLY).says("p.d.t.email");
    story.config("table = 'v2'\ncolumns.contact.policy_tag = $TAG").ship();
}

#[test]
fn every_output_is_judged() {
    let story =
        Story::start("message M { string id = 1; string email = 2; string note = 3; }", TAGGED);
    story.proto("message M { string id = 1; string note = 2; string email = 3; }");
    assert_eq!(story.answer("encode t --from json", r#"{"note": "a@b"}"#).exits(1).stdout, "");
    for format in ["json", "tree", "descriptor", "ddl", "markdown"] {
        assert_eq!(
            story.refuses("column-renamed", &format!("schema t --format {format}")).stdout,
            ""
        );
    }
    let project = bqschemaupdater::Project::load(story.root.join("bqschema.toml")).unwrap();
    assert_eq!(project.encoder("t").unwrap_err().kind(), bqschemaupdater::ErrorKind::Refused);
}

#[test]
fn the_json_schema_is_the_schema_files() {
    let story = Story::start(EMAIL, "");
    story.proto("message M { string id = 1; reserved 2; }").ship();
    assert_eq!(story.run("schema t").exits(0).says("email").stdout, story.read("schemas/t.json"));
}

#[test]
fn a_message_that_had_no_column_is_followed_into_its_copy() {
    let messages = |outer: &str| {
        let inner = "{ Key key = 1; }";
        let key = "message Key { string secret = 1; }";
        format!("message M {{ string id = 1; {outer} }} message Vault {inner} {key}")
    };
    let story =
        Story::start(&messages("Vault vault = 2;"), "columns.'vault.key.secret'.ignore = true");
    let copy = "message Safe { Code key = 1; } message Code { string secret = 1; }";
    story.proto(&(messages("Safe vault = 2;") + copy)).config("");
    story.refused_everywhere("column-unprotected");
    story.config("columns.'vault.key.secret'.policy_tag = ''").quiet("generate");

    let with_label = messages("Vault vault = 2;").replace("key = 1;", "key = 1; string label = 2;");
    story.proto(&with_label).config("columns.'vault.key.secret'.ignore = true").quiet("generate");
}

#[test]
fn a_protected_field_that_moves_to_another_message_is_followed_by_its_name() {
    let messages = |outer: &str, inner: &str| {
        format!("message M {{ P p = 1; {outer} }} message P {{ string id = 1; {inner} }}")
    };
    for entry in ["ignore = true", "policy_tag = $TAG"] {
        for is_one_commit in [true, false] {
            let story = Story::start(
                &messages("", "string secret = 2;"),
                &format!("columns.'p.secret'.{entry}"),
            );
            story.proto(&messages("", "reserved 2;")).config("");
            if !is_one_commit {
                story.ship();
            }
            story.proto(&messages("string secret = 2;", "reserved 2;"));
            story.refused_everywhere("column-unprotected");
            story.config(&format!("columns.secret.{entry}")).quiet("generate");
            story.config("").proto(&messages("", "reserved 2; repeated string secrets = 3;"));
            story.refuses("column-unprotected", "generate");
        }
    }
}

#[test]
fn a_short_name_is_found_only_as_a_word() {
    let with = |field: &str| format!("message M {{ string id = 1; reserved 2; {field} }}");
    let story =
        Story::start("message M { string id = 1; string ip = 2; }", "columns.ip.policy_tag = $TAG");
    story.proto(&with("")).config("").ship();
    for name in ["description", "shipped", "tip"] {
        story.proto(&with(&format!("string {name} = 3;"))).quiet("generate");
    }
    for name in ["ips", "ip4", "client_ip", "clientIp"] {
        story
            .proto(&with(&format!("string {name} = 3;")))
            .refuses("column-unprotected", "generate");
    }
}
