//! The rules that follow the data, for every caller.

use serde_json::json;

use crate::support::TAG;
use crate::support::story::Story;

const EMAIL: &str = "message M { string id = 1; string email = 2; }";
const TAGGED: &str = "columns.email.policy_tag = $TAG";
const BUYER: &str = "message M { P buyer = 1; } message P { string email = 1; }";
const TAGGED_BUYER: &str = "columns.'buyer.email'.policy_tag = $TAG";
const PLAN: &str = "plan --local ../live";

/// Each edit is refused by every caller and, with no `schema_dir`, by `check`.
macro_rules! refused {
    ($($name:ident: $rule:literal, $config:expr, $before:expr => $after:expr;)*) => {$(
        #[test]
        fn $name() {
            Story::start($before, $config).proto($after).refused_everywhere($rule);
            Story::without_schema_dir().proto($before).config($config).record().proto($after).refuses($rule, "check");
        }
    )*};
}

refused! {
    swapped_names: "column-renamed", "",
        "message M { string a = 1; string b = 2; }" => "message M { string b = 1; string a = 2; }";
    a_new_field_takes_the_old_name: "column-renamed", TAGGED,
        EMAIL => "message M { string id = 1; string old_email = 2; string email = 3; }";
    a_field_takes_the_column_of_a_deleted_one: "column-renamed", "",
        "message M { string a = 1; string b = 2; }" => "message M { string b = 1; reserved 'a'; }";
    an_ignored_field_gives_up_its_name: "column-reused", "",
        EMAIL => "message M { string id = 1; string x = 2 [(gen_bq_schema.bigquery).ignore = true]; string email = 3; }";
    a_name_that_differs_by_case: "column-reused", "",
        EMAIL => "message M { string id = 1; string Email = 3; }";
    double_to_duration: "meaning-changed", "",
        "message M { double a = 1; }" => "message M { google.protobuf.Duration a = 1; }";
    string_to_struct: "meaning-changed", "",
        "message M { string a = 1; }" => "message M { google.protobuf.Struct a = 1; }";
    string_to_a_cut_recursion: "meaning-changed", "",
        "message M { string a = 1; }" => "message M { M a = 1; }";
    string_to_a_whole_list: "meaning-changed", "columns.a = { type = 'STRING', mode = 'NULLABLE' }",
        "message M { string a = 1; }" => "message M { repeated string a = 1; }";
    enum_to_string: "meaning-changed", "",
        "message M { E a = 1; } enum E { Z = 0; }" => "message M { string a = 1; }";
    enum_to_integer: "meaning-changed", "types.enum = 'INT64'",
        "message M { E a = 1; } enum E { Z = 0; }" => "message M { int32 a = 1; }";
    timestamp_to_duration_as_records: "meaning-changed", "profile = 'pubsub'",
        "message M { google.protobuf.Timestamp a = 1; }" => "message M { google.protobuf.Duration a = 1; }";
    a_renamed_value_in_a_map: "meaning-changed", "",
        "message M { map<int32, E> a = 1; } enum E { Z = 0; }" => "message M { map<int32, E> a = 1; } enum E { Y = 0; }";
    a_new_first_alias: "meaning-changed", "",
        "message M { E a = 1; } enum E { Z = 0; }" => "message M { E a = 1; } enum E { option allow_alias = true; Y = 0; Z = 0; }";
    renumbered_values_stored_by_number: "meaning-changed", "types.enum = 'INT64'",
        "message M { E e = 1; } enum E { Z = 0; A = 1; B = 2; }" => "message M { E e = 1; } enum E { Z = 0; B = 1; A = 2; }";
    a_tagged_field_at_a_second_path: "column-unprotected", TAGGED_BUYER,
        BUYER => "message M { P buyer = 1; P seller = 2; } message P { string email = 1; }";
    a_second_path_and_a_new_name_for_the_message: "column-unprotected", TAGGED_BUYER,
        BUYER => "message M { Q buyer = 1; map<string, Q> others = 2; } message Q { string email = 1; }";
    an_open_column_is_given_a_tagged_field: "column-unprotected", TAGGED_BUYER,
        "message M { P buyer = 1; Q shop = 2; } message P { string email = 1; } message Q { string email = 1; }"
        => "message M { P buyer = 1; P shop = 2; } message P { string email = 1; }";
    an_unrelated_reserved_name_excuses_nothing: "column-removed", "",
        "message M { string id = 1; string a = 2; reserved 'other'; }" => "message M { string id = 1; reserved 'other'; }";
}

#[test]
fn harmless_edits() {
    let story = Story::start(
        "message M { int32 a = 1; float b = 2; string c = 3; string d = 4; E e = 5; N n = 6; string g = 7; int32 w = 9; }
         message N { string x = 1; } enum E { NONE = 0; OLD = 1; }",
        "profile = 'storage-write'",
    );
    story.proto(
        "message M { int64 a = 1; double b = 2; optional string c = 3; oneof o { string d = 4; } F e = 5; O n = 6; string g = 8;
                     google.protobuf.Int64Value w = 9; }
         message O { string x = 1; } enum F { NONE = 0; NEW = 2; }",
    );
    story.quiet("generate").quiet("check").quiet(PLAN);
}

#[test]
fn a_value_stored_by_number_may_be_renamed() {
    let story = Story::start(
        "message M { E e = 1; } enum E { NONE = 0; PAID = 1; }",
        "types.enum = 'INT64'",
    );
    story.proto("message M { E e = 1; } enum E { NONE = 0; SETTLED = 1; }").quiet("generate");
}

#[test]
fn a_renamed_value_is_named_and_can_be_waived() {
    let messages = |name| {
        format!(
            "message M {{\n// {}\nE e = 1; }} enum E {{ NONE = 0; {name} = 1; }}",
            "Long. ".repeat(20)
        )
    };
    let story = Story::start(&messages("CANCELED"), "");
    story
        .proto(&messages("CANCELLED"))
        .run("check")
        .says("e CANCELED → CANCELLED")
        .says("NONE, CANCELLED.\"");
    story.config("allow = [{ rule = 'meaning-changed', column = 'e' }]").ship();
    story
        .proto("message M { string e = 1; }")
        .run("check")
        .exits(1)
        .says("--accept meaning-changed=t.e");
}

#[test]
fn only_its_own_field_may_come_back_to_a_retired_column() {
    let story = Story::start("message M { string id = 1; int64 amount = 2; }", "");
    story.proto("message M { string id = 1; reserved 2; reserved 'amount'; }").ship();
    story
        .proto("message M { string id = 1; reserved 2; int64 amount = 3; }")
        .refused_everywhere("column-reused");
    story.proto("message M { string id = 1; int64 amount = 2; }").quiet("generate");
}

#[test]
fn protos_alone_show_that_a_reserved_name_goes_to_another_field() {
    let story = Story::without_schema_dir();
    story.proto("message M { string id = 1; reserved 2; reserved 'amount'; }").config("").record();
    story
        .proto("message M { string id = 1; reserved 2; int64 amount = 3; }")
        .refuses("column-reused", "check");
    story.proto("message M { string id = 1; int64 amount = 2; }").quiet("check");
    story.run("schema --format terraform").exits(2).says("schema_dir");
}

#[test]
fn a_tag_follows_a_renamed_field() {
    let story = Story::start(EMAIL, TAGGED);
    story.proto("message M { string id = 1; string contact = 2; reserved 'email'; }");
    story.run("check").exits(2).says("give this entry its new path");
    story
        .config("")
        .refused_everywhere("column-unprotected")
        .config("columns.contact.policy_tag = $TAG")
        .ship();
}

#[test]
fn a_retired_column_does_not_come_back_without_its_tag() {
    let story = Story::start(EMAIL, TAGGED);
    story.proto("message M { string id = 1; reserved 'email'; }");
    story.run("check").exits(2).says("a retired column keeps its tag");
    story.config("").ship();
    story.proto(EMAIL).refused_everywhere("column-unprotected").config(TAGGED).quiet("generate");
}

#[test]
fn the_field_of_a_clustering_column_is_not_retired() {
    let story = Story::start(EMAIL, "cluster = ['email']");
    story.proto("message M { string id = 1; reserved 'email'; }");
    story.run("generate").exits(2).says("`email` has no field any more");
}

#[test]
fn a_tag_that_only_the_table_has_is_not_left_behind() {
    let story = Story::start(EMAIL, "");
    story.edit_live(|columns| columns[1]["policyTags"] = json!({ "names": [TAG] }));
    story.proto("message M { string id = 1; string contact = 2; reserved 'email'; }").record();
    story.refuses("policy-tag-changed", PLAN);
}

#[test]
fn an_empty_tag_says_that_a_column_is_open_on_purpose() {
    let story = Story::start(BUYER, TAGGED_BUYER);
    story.proto("message M { P buyer = 1; P seller = 2; } message P { string email = 1; }");
    story
        .config(&format!("{TAGGED_BUYER}\ncolumns.'seller.email'.policy_tag = ''"))
        .ship()
        .quiet("check");
}

#[test]
fn a_whole_message_exposes_the_fields_inside_it() {
    let config = format!("{TAGGED_BUYER}\ncolumns.blob.type = 'JSON'");
    let messages = |blob| {
        format!(
            "message M {{ P buyer = 1; B blob = 2; }} message P {{ string email = 1; }} message B {{ {blob} }}"
        )
    };
    let story = Story::start(BUYER, TAGGED_BUYER);
    story.proto(&messages("P p = 2;")).config(&config).refused_everywhere("column-unprotected");
    story.proto(&messages("bool b = 1;")).ship();
    story.proto(&messages("bool b = 1; P p = 2;")).refused_everywhere("column-unprotected");

    story.proto(&messages("bool b = 1; string pin = 2;").replace("B blob", "B b = 3; B blob"));
    story
        .config(&format!("{config}\ncolumns.'b.pin'.policy_tag = $TAG"))
        .refused_everywhere("column-unprotected");

    // A tag that comes later finds the field in the column already.
    let story = Story::start(&messages("P p = 2;"), "columns.blob.type = 'JSON'");
    story.config(&config).ship().quiet("check").quiet(PLAN);
}

#[test]
fn a_retired_tag_outlives_its_messages_name() {
    let story = Story::start(
        "message M { bool b = 2; P buyer = 1; } message P { string email = 1; }",
        TAGGED_BUYER,
    );
    story
        .proto("message M { bool b = 2; reserved 1; } message P { string email = 1; }")
        .config("")
        .ship();
    let other = "[tables.u]\nmessage = 't.Q'";
    let renamed = "message M { bool b = 2; reserved 1; } message Q { string email = 1; }";
    story.proto(renamed).config(other).refused_everywhere("column-unprotected");
    story.proto(&format!("{renamed} message P {{}}")).quiet("generate");
}

#[test]
fn a_tagged_message_is_not_opened_by_expanding_it() {
    let story = Story::start(BUYER, "columns.buyer = { type = 'JSON', policy_tag = $TAG }");
    story
        .proto("message M { P client = 1; reserved 'buyer'; } message P { string email = 1; }")
        .config("");
    story.refused_everywhere("column-unprotected");
}

#[test]
fn a_tag_in_a_well_known_type_belongs_to_the_field_that_holds_it() {
    let field = |name: &str, number: u8| format!("google.protobuf.StringValue {name} = {number};");
    let story = Story::start(
        &format!("message M {{ {} }}", field("a", 1)),
        "columns.'a.value'.policy_tag = $TAG",
    );
    story.proto(&format!("message M {{ {} {} }}", field("a", 1), field("b", 2))).quiet("generate");
    story
        .proto(&format!("message M {{ {} reserved 'a'; }}", field("c", 1)))
        .config("")
        .refuses("column-unprotected", "check");
}

#[test]
fn a_tag_in_another_table_counts_though_that_is_not_selected() {
    let messages =
        |fields| format!("message M {{ bool b = 1; {fields} }} message P {{ string email = 1; }}");
    let other = "[tables.u]\nmessage = 't.P'\n";
    let story = Story::start(&messages(""), other);
    story.proto(&messages("P p = 2;")).config(&format!("{other}{TAGGED}"));
    story.refuses("column-unprotected", "check --only t");
    story.refuses("column-unprotected", "schema t --format ddl");

    story
        .proto(&messages(""))
        .ship()
        .proto(&messages("P p = 2;"))
        .config("")
        .refused_everywhere("column-unprotected");
}

#[test]
fn a_redacted_field_is_only_warned_of() {
    let story = Story::start(EMAIL, "");
    story.edit("m.proto", "= 2;", "= 2; string pin = 3 [debug_redact = true];");
    story.warns("column-unprotected", PLAN).says("debug_redact");
    story.ship().quiet("check");
}

#[test]
fn a_tagged_field_that_moves_into_a_message_needs_consent() {
    for reservation in ["", "reserved 'email';"] {
        let story = Story::without_schema_dir();
        story.proto(EMAIL).config(TAGGED).ship();
        story.proto(&format!("message M {{ string id = 1; C c = 3; {reservation} }} message C {{ string email = 1; }}"));
        story.config("").refuses("policy-tag-changed", "apply --local ../live --yes");
        story.config("columns.'c.email'.policy_tag = $TAG").ship();
    }
}

#[test]
fn a_skipped_hook_hides_nothing() {
    let story =
        Story::start("message M { string id = 1; string email = 2; reserved 'other'; }", "");
    story.proto("message M { string id = 1; string mail = 2; reserved 'other'; }").commit();
    story.refused_everywhere("column-renamed");
}

#[test]
fn a_reserved_number_retires_only_where_a_lock_remembers_the_name() {
    let retired = "message M { string id = 1; reserved 2; }";
    Story::start(EMAIL, "").proto(retired).ship().quiet("check").quiet(PLAN);
    Story::without_schema_dir()
        .proto(EMAIL)
        .config("")
        .record()
        .proto(retired)
        .refuses("column-removed", "check");
}

#[test]
fn what_passed_stays_passed() {
    let story = Story::start(
        "message M { string id = 1; C c = 2; } message C { string mail = 1; }",
        "columns.'c.mail'.name = 'email'",
    );
    story
        .proto("message M { string id = 1; C c = 2; } message C { reserved 'mail'; }")
        .config("")
        .ship()
        .quiet("check");
    std::fs::remove_dir_all(story.root.join(".git")).unwrap();
    story.quiet(&format!("{PLAN} --exit-code"));
}

#[test]
fn a_waived_removal_needs_no_waiver_afterwards() {
    let story = Story::start(EMAIL, "");
    story
        .proto("message M { string id = 1; }")
        .config("allow = [{ rule = 'column-removed', column = 'email' }]")
        .ship();
    story.config("").quiet("check").quiet(PLAN);
}

#[test]
fn the_partitioning_is_locked_also_when_it_is_no_longer_declared() {
    let story = Story::start(
        "message M { google.protobuf.Timestamp a = 1; google.protobuf.Timestamp b = 2; }",
        "partition = { field = 'a' }",
    );
    story.config("partition = { field = 'b' }").refused_everywhere("partitioning-changed");
    story.config("").ship().run("schema --format terraform").exits(0).says("time_partitioning");
    story.config("partition = { field = 'b' }").refused_everywhere("partitioning-changed");
    story.config("partition = { field = 'a' }").quiet("check");
}

#[test]
fn a_new_table_id_is_a_new_table_unless_an_environment_reaches_the_old() {
    let story = Story::start("message M { int64 n = 1; bool old = 2; bool gone = 3; }", "");
    story
        .proto("message M { int64 n = 1; reserved 2; bool gone = 3; }")
        .ship()
        .proto("message M { string n = 1; }");
    story
        .config("table = 'v2'\n[env.prod.tables.t]\ntable = 't'")
        .refused_everywhere("type-changed");
    story.config("table = 'v2'").warns("table-moved", "generate");
    assert_eq!(story.columns(), "n old");
    story.ship().quiet("check");
}

#[test]
fn a_table_under_a_new_key_keeps_its_baseline() {
    let story = Story::start("message M { int64 n = 1; }", "");
    story.config("table = 't'").edit("bqschema.toml", "tables.t", "tables.renamed");
    story.proto("message M { string n = 1; }").refused_everywhere("type-changed");
}

#[test]
fn an_uncommitted_column_leaves_no_trace() {
    let story = Story::new();
    story.commit();
    story
        .proto(EMAIL)
        .config("")
        .quiet("generate")
        .config("columns.email.ignore = true")
        .quiet("generate");
    assert_eq!(story.columns(), "id");
}

#[test]
fn an_undeclared_column_with_a_default_stays_required() {
    let story = Story::start(EMAIL, "");
    let column = json!({ "name": "at", "type": "TIMESTAMP", "mode": "REQUIRED", "defaultValueExpression": "CURRENT_TIMESTAMP()" });
    story
        .edit_live(|columns| columns.push(column))
        .warns("column-kept", &format!("{PLAN} --exit-code"));
}

#[test]
fn a_plan_warns_of_stale_files() {
    let story = Story::start("message M { string id = 1; }", "");
    story.proto(EMAIL).warns("schema-file-stale", PLAN).says("+ email");
}

#[test]
fn the_help_after_a_revert_names_the_base() {
    let story = Story::start("message M { string id = 1; }", "");
    story.proto(EMAIL).ship().git("checkout -qb undo").git("revert --no-edit HEAD");
    story.proto("message M { string id = 1; reserved 'email'; }").record();
    story.refuses("schema-file-stale", "check --against main").says("generate --against main`");
    story.quiet("generate --against main").quiet("check").record().quiet("check --against main");
}

#[test]
fn a_writer_that_matches_by_name_is_mentioned() {
    let story = Story::start(EMAIL, "profile = 'pubsub'");
    story
        .proto("message M { string id = 1; string mail = 2; }")
        .run("check")
        .says("matches fields by name");
}
