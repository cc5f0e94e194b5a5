//! The lock only grows: what one edit is refused for, no sequence of edits achieves.

use crate::support::story::Story;

const BY_NUMBER: &str = "types.enum = 'INT64'";
const WHOLE: &str = "columns.p.type = 'JSON'";

fn with_enum(values: &str) -> String {
    format!("message M {{ string id = 1; E e = 2; }} enum E {{ NONE = 0; {values} }}")
}

fn with_keys(fields: &str) -> String {
    format!(
        "message M {{ string id = 1; P p = 2; }} message P {{ {fields} }} message Q {{ bool q = 1; }}"
    )
}

/// Every state but the last passes and is committed. The last is refused.
#[track_caller]
fn refused_in_the_end(rule: &str, config: &str, states: &[String]) -> Story {
    let story = Story::start(&states[0], config);
    for state in &states[1..states.len() - 1] {
        story.proto(state).quiet("generate").ship().quiet("check");
    }
    story.proto(&states[states.len() - 1]).refused_everywhere(rule);
    story
}

#[test]
fn a_removed_values_number_stays_taken() {
    for config in ["", BY_NUMBER] {
        let states = ["REFUNDED = 1;", "", "FRAUD = 1;"].map(with_enum);
        refused_in_the_end("meaning-changed", config, &states).proto(&states[0]).quiet("generate");
    }
}

#[test]
fn that_outlives_the_enums_name() {
    let renamed = |values| with_enum(values).replace("E ", "F ").replace("NONF", "NONE");
    let states = [with_enum("OLD = 1;"), with_enum(""), renamed(""), renamed("NEW = 1;")];
    refused_in_the_end("meaning-changed", BY_NUMBER, &states);
}

#[test]
fn values_stored_by_number_are_not_swapped_by_way_of_other_names() {
    let states = ["A = 1; B = 2;", "X = 1; Y = 2;", "B = 1; A = 2;"].map(with_enum);
    refused_in_the_end("meaning-changed", BY_NUMBER, &states);
}

#[test]
fn a_column_does_not_get_another_enum() {
    let enums = "enum State { NONE = 0; PAID = 1; } enum Colour { RED = 0; BLUE = 1; }";
    let states = ["State", "Colour"].map(|ty| format!("message M {{ {ty} e = 1; }} {enums}"));
    refused_in_the_end("meaning-changed", BY_NUMBER, &states).run("check").says("PAID → BLUE");
}

#[test]
fn a_retired_column_has_not_seen_what_others_accepted() {
    let state = |fields: &str, value: &str| {
        format!("message M {{ E a = 1; {fields} }} enum E {{ NONE = 0; {value} = 1; }}")
    };
    let story = Story::start(&state("E b = 2;", "OLD"), "");
    story.proto(&state("reserved 2;", "OLD")).ship();
    story.proto(&state("reserved 2;", "NEW"));
    story.config("allow = [{ rule = 'meaning-changed', column = 'a' }]").ship();
    story.proto(&state("reserved 2; E c = 3;", "NEW")).quiet("generate").ship().quiet("check");
    story.proto(&state("E b = 2; E c = 3;", "NEW")).refused_everywhere("meaning-changed");
    assert!(story.run("check").says("t: b OLD → NEW").stdout.contains("1 refused"));
}

#[test]
fn a_table_that_is_not_selected_has_not_seen_it_either() {
    let other = "[tables.u]\nmessage = 't.M'";
    let story = Story::start(&with_enum("OLD = 1;"), other);
    story.config(&format!("allow = [{{ rule = 'meaning-changed', column = 'e' }}]\n{other}"));
    story.proto(&with_enum("NEW = 1;")).quiet("generate --only t").commit();
    story.quiet("check --only t").refused_everywhere("meaning-changed");
}

#[test]
fn keys_inside_json_keep_their_fields() {
    let first = "string a = 1; string b = 2;";
    for later in [
        &["string b = 1; string a = 2;"][..],
        &["string c = 1; string b = 2;"],
        &["int32 a = 1; string b = 2;"],
        &["repeated string a = 1; string b = 2;"],
        &["string b = 2;", "string b = 2; string a = 3;"],
        &["string b = 2;", "string b = 2; string c = 1;"],
        &["string a = 3; string b = 2;", "string a = 3; string b = 1;"],
    ] {
        let states: Vec<_> = [first].iter().chain(later).map(|fields| with_keys(fields)).collect();
        refused_in_the_end("meaning-changed", WHOLE, &states);
    }
}

#[test]
fn keys_come_and_go_freely() {
    let story = Story::start(&with_keys("string a = 1; int32 b = 2;"), WHOLE);
    for fields in [
        "string a = 1; int64 b = 2; Q c = 3;",
        "google.protobuf.StringValue a = 1; Q c = 3;",
        "bytes k = 1; string a = 7; int32 b = 2; Q c = 3;",
    ] {
        story.proto(&with_keys(fields)).quiet("generate").ship();
    }
    story.edit("m.proto", "Q ", "R ").quiet("generate").ship();
    story.edit("m.proto", "bool q", "bool r").refused_everywhere("meaning-changed");
}

#[test]
fn enums_and_messages_at_any_depth_inside_json_count() {
    let state =
        |value| with_keys(&format!("P next = 1; map<string, E> m = 2; enum E {{ {value} = 0; }}"));
    refused_in_the_end("meaning-changed", WHOLE, &[state("A"), state("B")])
        .run("check")
        .says("t.P.E.A → B");
    let states =
        ["Timestamp", "Duration"].map(|ty| with_keys(&format!("google.protobuf.{ty} t = 1;")));
    refused_in_the_end("meaning-changed", WHOLE, &states);
}

#[test]
fn a_message_in_bytes_goes_by_its_numbers() {
    let states = ["string a = 1;", "string b = 1;", "string b = 2;"].map(with_keys);
    refused_in_the_end("meaning-changed", "columns.p.type = 'BYTES'", &states);
}

#[test]
fn the_kind_of_value_counts_under_an_override() {
    for (column, before, after) in [
        ("INT64", "bool", "int32"),
        ("STRING", "int32", "double"),
        ("TIMESTAMP", "double", "google.protobuf.Timestamp"),
        ("TIMESTAMP", "double", "bool"),
    ] {
        let states = [before, after].map(|ty| format!("message M {{ {ty} a = 1; }}"));
        refused_in_the_end("meaning-changed", &format!("columns.a.type = '{column}'"), &states);
    }
    let story = Story::start("message M { int64 a = 1; }", "");
    story.proto("message M { string a = 1; }").config("columns.a.type = 'INT64'").quiet("generate");
}

#[test]
fn fields_are_not_swapped_by_way_of_other_numbers() {
    let states = [(1, 2), (3, 2), (3, 1)]
        .map(|(a, b)| format!("message M {{ string a = {a}; string b = {b}; }}"));
    refused_in_the_end("column-renamed", "", &states);
}

#[test]
fn numbers_may_shift_where_the_types_show_it() {
    let story = Story::start(
        "message M { int64 size = 1; string note = 2; bool ok = 3; }",
        "columns.note.policy_tag = $TAG",
    );
    story.proto("message M { bytes key = 1; int64 size = 2; string note = 3; bool ok = 4; }");
    story.quiet("generate").ship();
    story.proto("message M { bytes key = 1; Empty e = 3; int64 size = 2; string note = 5; bool ok = 4; } message Empty {}");
    story.quiet("generate");
}

#[test]
fn a_table_that_was_left_is_remembered() {
    let story = Story::start("message M { string id = 1; double wait = 2; }", "");
    story.proto("message M { string id = 1; }").config("table = 'v2'").ship().quiet("check");
    for ty in ["google.protobuf.Duration", "double"] {
        story.proto(&format!("message M {{ string id = 1; {ty} wait = 7; }}")).config("");
        story.refused_everywhere("column-reused");
    }
    story.proto("message M { string id = 1; double wait = 2; }").ship().quiet("check");
}

#[test]
fn so_is_one_whose_entry_and_files_were_deleted() {
    let other = "[tables.u]\nmessage = 't.N'";
    let story = Story::start("message M { bool m = 1; } message N { int64 n = 1; }", other);
    story.config("").warns("table-removed", "check");
    story.git("rm -q schemas/u.json schemas/u.lock");
    story.refuses("schema-file-stale", "check").says("bqschema.shared.lock");
    story
        .ship()
        .edit("m.proto", "int64", "string")
        .config(other)
        .refused_everywhere("type-changed");
}

#[test]
fn so_is_one_that_only_an_environment_has_left() {
    let story = Story::start("message M { int64 n = 1; }", "[env.stg.tables.t]\ntable = 'old'");
    story.config("").ship().proto("message M { string n = 1; }").config("table = 'v2'").ship();
    story.config("table = 'old'").refused_everywhere("type-changed");
}

#[test]
fn a_dropped_name_stays_taken() {
    let story = Story::start("message M { string id = 1; int64 amount = 2; }", "");
    story
        .proto("message M { string id = 1; reserved 'amount'; }")
        .config("dropped = ['amount']")
        .ship();
    assert_eq!(story.config("").ship().columns(), "id");
    story
        .proto("message M { string id = 1; int64 amount = 9; }")
        .refused_everywhere("column-reused");
    story.proto("message M { string id = 1; int64 amount = 2; }").quiet("generate");
    assert_eq!(story.columns(), "amount id");
}

#[test]
fn a_field_with_no_column_inherits_none() {
    let state = |fields| format!("message M {{ string id = 1; {fields} }} message Flag {{}}");
    let states = [
        "string note = 2;",
        "Flag f = 2; reserved 'note';",
        "Flag f = 3; reserved 'note';",
        "string note = 3;",
    ];
    refused_in_the_end("column-reused", "", &states.map(state))
        .proto(&state("string note = 2; Flag f = 3;"))
        .quiet("generate");
}

#[test]
fn an_extra_column_does_not_pass_a_column_on() {
    let story = Story::start("message M { string id = 1; string a = 2; }", "");
    story
        .proto("message M { string id = 1; }")
        .config("extra_columns = [{ name = 'a', type = 'STRING' }]")
        .ship();
    story
        .proto("message M { string id = 1; string a = 3; }")
        .config("")
        .refused_everywhere("column-reused");
}

#[test]
fn an_enum_stands_once() {
    let story = Story::start(&with_enum("PAID = 1;"), "[tables.u]\nmessage = 't.M'");
    story.proto(&with_enum("PAID = 1; SENT = 2;")).quiet("generate");
    assert_eq!(
        story.try_git("diff --name-only -- *.lock").stdout,
        "schemas/bqschema.shared.lock\n"
    );
}

#[test]
fn what_was_never_committed_leaves_no_trace() {
    let first = with_keys("string a = 1; E e = 2; enum E { NONE = 0; OLD = 1; }");
    let story = Story::start(&first, WHOLE);
    for (from, to, config) in [
        ("OLD = 1;", "NEW = 2;", ""),
        ("a = 1", "a = 5", ""),
        ("id = 1", "id = 5", ""),
        ("P ", "Renamed ", ""),
        ("", "", "columns.id.policy_tag = $TAG"),
        ("", "", "columns.id.ignore = true\ndropped = ['id', 'other']"),
        ("", "", "table = 'v2'"),
    ] {
        story
            .edit("m.proto", from, to)
            .config(&format!("{WHOLE}\n{config}"))
            .run("generate")
            .exits(0);
        story.proto(&first).config(WHOLE).run("generate").exits(0);
        assert_eq!(story.try_git("diff -- *.lock").stdout, "", "{to}{config}");
    }
}

#[test]
fn only_loses_nothing() {
    let state = |a, b| {
        format!(
            "message M {{ A a = 1; }} message N {{ B b = 1; bool c = 2; }} enum A {{ A0 = 0; {a} }} enum B {{ B0 = 0; {b} }}"
        )
    };
    let other = "[tables.u]\nmessage = 't.N'";
    let story = Story::start(&state("A1 = 1;", "B1 = 1;"), other);
    story.proto(&state("", "B2 = 2;")).config(&format!("{other}\ncolumns.c.ignore = true"));
    story.quiet("generate --only u").quiet("generate --only t").run("generate").says("up to date");
}

#[test]
fn two_configs_may_share_a_folder() {
    let story = Story::start(&with_enum("A = 1;"), "");
    story.write("n.proto", crate::support::proto("message N { F f = 1; } enum F { Z = 0; }"));
    story.write("other.toml", "schema_dir = 'schemas'\n[tables.u]\nmessage = 't.N'");
    for _ in 0..2 {
        story
            .quiet("generate --config other.toml")
            .quiet("generate")
            .quiet("check --config other.toml")
            .commit();
    }
}

#[test]
fn the_files_of_a_branch_pass_against_each_of_its_commits() {
    let state = |fields, values| {
        format!("message M {{ string id = 1; E e = 2; {fields} }} enum E {{ NONE = 0; {values} }}")
    };
    let story = Story::start(&state("string a = 3;", "A = 1;"), "");
    let steps = [
        ("string a = 4; bool b = 5;", "A = 1; B = 2;", "columns.a.policy_tag = $TAG"),
        (
            "\n// New.\nstring a = 6; bool b = 5;",
            "B = 2;",
            "columns.a.policy_tag = $TAG\ncolumns.b.ignore = true",
        ),
        ("reserved 'a', 'b';", "", "dropped = ['b']"),
        ("reserved 'a', 'b';", "C = 3;", ""),
    ];
    for (count, (fields, values, config)) in steps.into_iter().enumerate() {
        story.proto(&state(fields, values)).config(config).record();
        for back in 0..=count + 1 {
            story.quiet(&format!("check --against HEAD~{back}"));
        }
    }
}

#[test]
fn a_merge_has_the_facts_of_both_parents() {
    for operation in ["merge --no-commit", "merge --squash", "cherry-pick -n"] {
        let story = Story::start(&with_enum(""), "");
        story.git("checkout -qb topic").proto(&with_enum("OLD = 1;")).record();
        story.proto(&with_enum("")).record().git("reset -q --soft HEAD~2").commit();
        story.git("checkout -q main").proto(&with_enum("OURS = 2;")).record();
        story.try_git(&format!("{operation} topic"));
        story.quiet("generate").commit().quiet("check");
        story.proto(&with_enum("OURS = 2; NEW = 1;")).refused_everywhere("meaning-changed");
    }
}

#[test]
fn two_branches_do_not_give_one_number_two_meanings() {
    let story = Story::start(&with_enum(""), BY_NUMBER);
    story.git("checkout -qb topic").proto(&with_enum("THEIRS = 1;")).record();
    story
        .git("checkout -q main")
        .proto(&with_enum("OURS = 1;"))
        .record()
        .try_git("merge topic")
        .exits(1);
    story.proto(&with_enum("OURS = 1;")).refuses("meaning-changed", "generate");
}
