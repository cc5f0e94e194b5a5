//! `adopt`.

mod environments;
mod property;
mod warehouse;

use serde_json::{Value, json};

use crate::support::server::{Fault, Server};
use crate::support::story::Story;
use crate::support::{Run, TAG};

/// Columns such as `id STRING REQUIRED, who RECORD { email STRING tagged }`.
fn columns(text: &str) -> Value {
    fn read<'a>(words: &mut impl Iterator<Item = &'a str>) -> Value {
        let (mut columns, mut is_at_start) = (Vec::new(), true);
        while let Some(word) = words.next().filter(|word| *word != "}") {
            if std::mem::replace(&mut is_at_start, word == ",") {
                columns.push(json!({ "name": word }));
                continue;
            }
            let column = columns.last_mut().unwrap();
            match word {
                "," => {}
                "{" => column["fields"] = read(words),
                "REQUIRED" | "REPEATED" => column["mode"] = word.into(),
                "tagged" => column["policyTags"] = json!({ "names": [TAG] }),
                "described" => column["description"] = "By a person.".into(),
                "now" => column["defaultValueExpression"] = "CURRENT_TIMESTAMP()".into(),
                _ => column["type"] = word.into(),
            }
        }
        columns.into()
    }
    read(&mut text.replace(',', " ,").split_whitespace())
}

fn resource(name: &str, fields: &str) -> Value {
    let reference = json!({ "projectId": "p", "datasetId": "d", "tableId": name });
    json!({ "type": "TABLE", "tableReference": reference, "schema": { "fields": columns(fields) } })
}

/// A repository that has one commit and these messages, beside a folder with these tables.
fn story(messages: &str, tables: &[(&str, &str)]) -> Story {
    let story = Story::new();
    story.proto(messages).commit();
    for (name, fields) in tables {
        story.write(&format!("../live/p.d.{name}.json"), resource(name, fields).to_string());
    }
    story
}

fn adopt(story: &Story, arguments: &str) -> Run {
    story.run(&format!("adopt {arguments} --local ../live"))
}

#[track_caller]
fn assert_settled(story: &Story) {
    story.quiet("check").run("generate").exits(0).says("up to date");
    story.run("plan --local ../live --exit-code --deny-warnings").exits(0);
}

#[test]
fn it_never_guesses_between_two_messages() {
    let twins = "message Login { string user = 1; int64 n = 2; } message Logout { string user = 1; int64 n = 2; }";
    let table = "user STRING, n INT64";
    for (messages, name, fields, says) in [
        (twins, "visits", table, "several messages fit: t.Login, t.Logout"),
        (twins, "logouts", table, "logouts: t.Logout"),
        (twins, "logouts", "x STRING", "no message fits"),
        (
            "message A { string user = 1; int64 n = 2; } message B { string user = 1; string n = 2; }",
            "x",
            table,
            "x: t.A",
        ),
        (
            "message A { string user = 1; int64 n = 2; } message B { string user = 1; int64 n = 2; bool b = 3; }",
            "x",
            table,
            "x: t.A",
        ),
        (
            "message A { string user = 1; int64 n = 2; } message B { string user = 1; int64 n = 2; bool b = 3; }",
            "b",
            table,
            "several",
        ),
        (
            "message A { string user = 1; int64 n = 2; bool a = 3; } message B { string user = 1; int64 n = 2; bool b = 3; bool c = 4; }",
            "x",
            table,
            "several",
        ),
        (
            "message A { I i = 1; } message B { J i = 1; } message I { bool a = 1; } message J { bool b = 1; }",
            "x",
            "i RECORD { b BOOL }",
            "x: t.B",
        ),
        (
            "message A { string user = 1; int64 n = 2; bool a = 3; }",
            "x",
            "user STRING, n INT64, b BOOL",
            "no message fits",
        ),
        ("message A { string id = 1; bool a = 2; }", "x", "id STRING", "no message fits"),
        (
            "message A { I node = 1; I leaf = 2; } message I { J j = 1; } message J { bool a = 1; }",
            "x",
            "node RECORD { j RECORD { b BOOL } }, leaf RECORD { c BOOL }",
            "no message fits",
        ),
        (
            "message Row { bool a = 1; bool b = 2; bool c = 3; bool d = 4; } message X { bool a = 1; bool b = 2; }",
            "x",
            "a BOOL, b BOOL, c BOOL",
            "x: t.Row, for which `apply` would add 1 column: d",
        ),
        (
            "message A { bool user = 1; bool n = 2; }",
            "x",
            "user GEOGRAPHY, n DATE",
            "no message fits",
        ),
        (
            "import 'gone.proto'; message A { string user = 1; gone.N n = 2; } message B { string user = 1; int64 n = 2; }",
            "x",
            table,
            "gone.proto",
        ),
    ] {
        let story = story(messages, &[(name, fields)]);
        let run = adopt(&story, "p.d").says(says);
        assert_eq!(run.code == 0, says.starts_with(name), "{run:?}");
        assert_eq!(story.root.join("bqschema.toml").exists(), run.code == 0);
    }
    let story = story(twins, &[("visits", table)]);
    adopt(&story, "p.d.visits -m t.Logut").exits(2).says("did you mean `t.Logout`");
    adopt(&story, "p.d.visits -m t.Logout").exits(0);
    adopt(&story, "p.d.visits -m t.Login").exits(2).says("has the message `t.Logout` already");
    assert_settled(&story);
}

#[test]
fn a_file_that_cannot_be_read_may_hold_the_better_message() {
    let story = story(
        "message Lite { string id = 1; string sku = 2; }",
        &[("t", "id STRING, sku STRING, note STRING")],
    );
    story.write(
        "b.proto",
        "syntax = 'proto3'; message Full { string id = 1 string sku = 2; string note = 3; }",
    );
    adopt(&story, "p.d").exits(2).says("b.proto:1");
}

#[test]
fn it_says_what_the_plan_will_still_hold() {
    let story = Story::new();
    story
        .proto("message M { uint64 n = 1; }")
        .write("../live/p.d.m.json", resource("m", "n INT64").to_string());
    story.run("init").exits(0);
    adopt(&story, "p.d").exits(2).says("that `init` wrote");
    story
        .edit("bqschema.toml", "your-project", "p")
        .edit("bqschema.toml", "your_dataset", "d")
        .run("generate")
        .exits(0);
    adopt(&story, "p.d").exits(0).says("m (n INT64 → NUMERIC)").says("delete it and its two files");

    story.write(
        "bqschema.toml",
        story.read("bqschema.toml") + "[defaults]\nlabels = { a = 'b' }\n[env.stg]\nproject = 's'",
    );
    story.write("../live/p.d.u.json", resource("u", "n INT64").to_string());
    adopt(&story, "p.d").exits(0).says("u (label a").says("unless they state their own: stg");
}

#[test]
fn what_it_saw_is_remembered_before_any_commit() {
    let messages =
        "message M { string id = 1; I i = 2; string note = 3; } message I { bool a = 1; }";
    let story = story(
        messages,
        &[("t", "id STRING, i RECORD { a BOOL, old BOOL }, note STRING tagged, legacy STRING")],
    );
    adopt(&story, "p.d").exits(0);
    assert_settled(&story);
    story.edit("m.proto", "string id = 1;", "").refuses("column-removed", "generate");
    story
        .proto(messages)
        .edit("m.proto", "bool a = 1;", "bool a = 1; bool old = 2;")
        .refuses("column-reused", "generate");
    story.proto(messages).edit("m.proto", "string id = 1;", "reserved 1;").run("generate").exits(0);
    assert_eq!(story.columns(), "i i.a i.old id legacy note");
    story.commit().run("check --against HEAD~1 --deny-warnings").exits(0).says("new table");
    assert_settled(&story);
}

#[test]
fn a_second_run_keeps_the_config_and_learns_new_tables_and_columns() {
    let messages = "message M { string id = 1; A a = 2; uint64 n = 3; } message N { A a = 1; uint64 size = 2; } message A { string mail = 1; }";
    let story = story(messages, &[("t", "id STRING, a RECORD { mail STRING }, n INT64")]);
    let config = "\u{feff}# Ours.\r\nproject = 'p' # Production.\r\ndataset = 'd'\r\n\r\n[tables]\r\n# The first.\r\nt = { message = 't.M' }\r\n";
    story.write("bqschema.toml", config);
    adopt(&story, "p.d").exits(0);
    let first = story.read("bqschema.toml");
    assert!(config.lines().skip(1).all(|line| first.contains(&format!("{line}\r\n"))), "{first}");
    adopt(&story, "p.d").exits(0).says("in the config already").says("nothing new");
    assert_eq!(story.commit().read("bqschema.toml"), first);

    story.edit_live(|fields| fields.push(json!({ "name": "by_hand", "type": "BOOL" })));
    story.write(
        "../live/p.d.u.json",
        resource("u", "a RECORD { mail STRING tagged }, size NUMERIC").to_string(),
    );
    story.write(
        "../live/other.json",
        resource("t", "a RECORD { mail STRING tagged }, size NUMERIC")
            .to_string()
            .replace(r#""d""#, r#""e""#),
    );
    adopt(&story, "p.d").exits(0).says("u: t.N");
    adopt(&story, "p:e").exits(0).says("t: t.N");
    assert!(story.read("bqschema.toml").contains("[tables.e_t]"));
    assert_eq!(story.columns(), "a a.mail by_hand id n");
    assert_settled(&story);
}

#[test]
fn it_cannot_be_used_to_pass_an_unsafe_edit() {
    let story = Story::start("message M { string a = 1; string b = 2; }", "");
    story.proto("message M { string b = 1; string a = 2; }");
    adopt(&story, "p.d").exits(0).says("have a refused change");
    story.refused_everywhere("column-renamed");
}

#[test]
fn a_tag_reaches_the_columns_to_be_added_and_open_ones_are_named() {
    let messages = "message M { string id = 1; A a = 2; A b = 3; A c = 4; A whole = 5; } message A { string mail = 1; }";
    let story = story(
        messages,
        &[(
            "t",
            "id STRING, a RECORD { mail STRING tagged }, b RECORD { mail STRING }, whole JSON",
        )],
    );
    adopt(&story, "p.d").exits(0).says("t: b.mail, t: whole").says("would add 1 column");
    story
        .quiet("check")
        .run("plan --local ../live")
        .exits(0)
        .says(&format!("mail STRING [policy tag {TAG}]"))
        .says("1 change.");
}

#[test]
fn awkward_tables_are_adopted_or_say_why_not() {
    let chain: String =
        (0..20).map(|n| format!("message C{n} {{ C{} next = 1; }}", n + 1)).collect();
    let messages = format!(
        "message Camel {{ string order_id = 1; repeated int32 sizes = 2; repeated string tags = 3; reserved 'gone'; }}
        message Tree {{ string name = 1; Tree left = 2; Tree right = 3; }}
        message Deep {{ string id = 1; bool ok = 2; C0 chain = 3; }} {chain} message C20 {{ bool end = 1; }}"
    );
    let tables = [
        ("camel", "orderId STRING, sizes INT64, tags JSON, gone STRING"),
        ("tree", "name STRING, left RECORD { name STRING, left STRING, right STRING }, right JSON"),
        ("deep", "id STRING, ok BOOL"),
        ("trees", "name STRING, left FUTURE"),
    ];
    let story = story(&messages, &tables);
    adopt(&story, "p.d")
        .exits(0)
        .says("camel: sizes, deep: chain")
        .says("trees: left out: column `left`");
    assert!(story.read("schemas/camel.lock").contains("column gone STRING retired"));
    assert_settled(&story);
}

#[test]
fn it_finds_or_takes_import_roots() {
    for flags in ["", "-I api"] {
        let story = story("", &[("t", "id STRING, total RECORD { cents INT64 }")]);
        story.write("api/shop/order.proto", "syntax = 'proto3'; package shop; import 'shop/money.proto'; message Order { string id = 1; Money total = 2; }");
        story.write(
            "api/shop/money.proto",
            "syntax = 'proto3'; package shop; message Money { int64 cents = 1; }",
        );
        adopt(&story, &format!("p.d {flags}")).exits(0);
        assert!(story.read("bqschema.toml").contains(r#"include = ["api""#));
        assert_settled(&story);
    }
}

#[test]
fn over_rest_it_follows_pages_and_survives_what_it_may_not_read() {
    let (story, server) =
        (story("message M { string id = 1; bool ok = 2; }", &[]), Server::start());
    let run = |what: &str| story.run(&format!("adopt {what} {}", server.flags()));
    run("p.d").exits(2).says("there is no table there");
    run("p.gone").exits(2).says("dataset p.gone");
    run("p").exits(2).says("neither a dataset nor a table");
    server.hook(|_, _| Some(Fault::Reply(json!({ "nextPageToken": "again" }))));
    run("p.d").exits(2).says("does not end");

    for name in ["a", "b", "c", "d", "secret"] {
        server.state().put(&format!("p.d.{name}"), resource(name, "id STRING, ok BOOL"));
    }
    server.hook(|request, _| request.path.ends_with("/b").then_some(Fault::Html(502)));
    run("p.d").exits(2);
    assert!(!story.root.join("bqschema.toml").exists());
    server.hook(|request, _| {
        request.path.ends_with("/secret").then_some(Fault::Api(403, "accessDenied", "No."))
    });
    run("p.d").exits(0).says("Adopted 4 tables").says("secret: left out");
    assert!(server.writes().is_empty());
}

#[test]
fn a_message_whose_option_names_another_table_is_no_candidate() {
    let message = "import 'bq_table.proto';
        message A { option (gen_bq_schema.bigquery_opts).table_name = 'lamps'; bool a = 1; bool b = 2; }";
    let story = story(message, &[("homes", "a BOOL, b BOOL"), ("lamps_v2", "a BOOL, b BOOL")]);
    adopt(&story, "p.d").exits(0).says("homes: left out").says("lamps_v2: t.A");
    adopt(&story, "p.d.homes -m t.A").exits(0).says("homes: t.A");
}

#[test]
fn files_that_we_did_not_write_are_left_alone() {
    let story = story("message M { bool a = 1; }", &[("m", "a BOOL"), ("ms", "a BOOL")]);
    story.write("schemas/m.json", "[]").write("schemas/other.json", "{}");
    adopt(&story, "p.d.m").exits(0);
    assert!(story.read("bqschema.toml").contains("schema_dir = \"bqschema\""));
    story.write("bqschema/ms.json", "by hand");
    adopt(&story, "p.d").exits(0).says("ms: left out: bqschema/ms.json exists");
    assert_eq!([story.read("schemas/m.json"), story.read("bqschema/ms.json")], ["[]", "by hand"]);
    std::fs::remove_dir_all(story.root.join(".git")).unwrap();
    assert_settled(&story);
}

#[test]
fn a_subscriptions_table_gets_the_pubsub_profile_if_its_columns_fit() {
    let metadata = "subscription_name STRING, message_id STRING, publish_time TIMESTAMP";
    for (columns, is_pubsub) in [
        ("e INT64, my_id BOOL", true),
        ("e STRING, my_id BOOL", false),
        ("e INT64, myId BOOL", false),
    ] {
        let message = "message M { E e = 1; bool my_id = 2; } enum E { Z = 0; }";
        let story = story(message, &[("m", &format!("{columns}, {metadata}"))]);
        adopt(&story, "p.d").exits(0);
        assert_eq!(story.read("bqschema.toml").contains("profile = \"pubsub\""), is_pubsub);
        assert_settled(&story);
    }
}

#[test]
fn no_open_column_is_planned_where_it_may_replace_a_tagged_one() {
    let message =
        "message M { bool id = 1; N n = 2; bytes emails = 3; string contact = 4; int64 age = 5; }
        message N { bool a = 1; string email_address = 2; string note = 3; }";
    let story = story(message, &[("m", "id BOOL, n RECORD { a BOOL }, email STRING tagged")]);
    let run = adopt(&story, "p.d").exits(0).says("would add 2 columns: n.note, age");
    run.says("are ignored: m: n.email_address, m: emails, m: contact");
}

#[test]
fn it_says_what_it_cannot_know() {
    let message = "message M { int64 at = 1; bool place = 2; bool ok = 3; }";
    let story = story(message, &[("m", "at TIMESTAMP, place GEOGRAPHY, ok BOOL described")]);
    let run = adopt(&story, "p.d").exits(0).says("taken to be microseconds: m: at");
    run.says("cannot write their tables: m: place").says("descriptions = \"keep\"`: m");
}

#[test]
fn init_adds_a_table_and_leaves_the_rest() {
    let others = "message Visit { uint64 n = 1; } message T { bool a = 1; }";
    let story = Story::start(&format!("message M {{ uint64 n = 1; }} {others}"), "# A comment.");
    let before = story.read("bqschema.toml");
    story.run("init").exits(2).says("name its message with -m");
    story.run("init -m t.M").exits(2).says("of the table `t` already");
    story.run("init -m t.Visit -m t.Absent").exits(2);
    assert_eq!(story.read("bqschema.toml"), before);
    story.run("init -m t.Visit -m t.T --dataset other").exits(0).says("Added 2 tables");
    let after = story.read("bqschema.toml");
    assert!(after.contains("# A comment.") && after.contains("[tables.t_t]"), "{after}");
    story.quiet("check").run("schema --format tree").says("n INT64").says("n NUMERIC");
    story.run("plan --local ../live").exits(0).says("p.other.visit");
}
