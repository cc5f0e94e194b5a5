//! Merges, conflicts, the index, and the environments that git is run in.

use crate::support::story::Story;
use crate::support::{BINARY, Run};

const INTEGER: &str = "message M { int64 n = 1; }";
const DOUBLE: &str = "message M { double n = 1; }";
const WAIVER: &str = "allow = [{ rule = 'type-changed', column = 'n' }]";

#[test]
fn a_parent_objects_only_to_what_it_changed() {
    for (from, into) in [("topic", "main"), ("main", "topic")] {
        let story = Story::start("message M { int64 n = 1;\n\n\n\nbool b = 2; }", "");
        story.git("checkout -qb topic").edit("m.proto", "b = 2;", "b = 2; bool own = 3;");
        story.record().git("checkout -q main").edit("m.proto", "int64", "double");
        story.config(WAIVER).record().config("").record().git(&format!("checkout -q {into}"));
        story.try_git(&format!("merge --no-commit --no-ff {from}"));
        story.quiet("generate").quiet("check");
        story.edit("m.proto", "bool own", "bytes own");
        story.refuses("type-changed", "check");
        story.edit("m.proto", "bytes own", "bool own").edit("m.proto", "double", "int64");
        story.refuses("type-changed", "check");
    }
}

#[test]
fn every_parent_of_an_octopus_counts() {
    let story = Story::start(INTEGER, "");
    story.git("checkout -qb a").write("a", "").commit().git("checkout -qb b main");
    story.proto("message M { int64 n = 1; bool b = 2; }").record();
    story.git("checkout -q main").write("c", "").commit().git("merge --no-commit a b");
    story
        .quiet("check")
        .proto("message M { int64 n = 1; bytes b = 2; }")
        .refuses("type-changed", "check");
}

#[cfg(unix)]
#[test]
fn the_hook_of_a_clean_merge_sees_both_parents() {
    let story = Story::start(INTEGER, "");
    story.git("branch docs").git("checkout -qb topic");
    story.proto("message M { int64 n = 1; bool b = 2; }").record().git("checkout -q main");
    story.git("checkout -q docs").write("README", "").commit().git("checkout -q main");
    story.proto(DOUBLE).config(WAIVER).record().config("").record();
    story.script(".git/hooks/pre-merge-commit", &format!("'{BINARY}' check"));
    story.try_git("merge -s ours topic -m merge").exits(1).says("column-removed");
    story.git("reset -q --hard").git("checkout -q docs");
    story.try_git("merge main -m merge").exits(0).says("Compared with HEAD and main");
}

#[test]
fn after_any_conflict_one_generate_mends_both_files() {
    let operations = [
        "merge topic",
        "merge --squash topic",
        "cherry-pick topic",
        "cherry-pick -n topic",
        "rebase main topic",
    ];
    for operation in operations {
        for tidying in ["status", "add -A", "checkout --ours schemas"] {
            // Git keeps no note of this commit, so only the markers can tell of it.
            if (operation, tidying) == ("cherry-pick -n topic", "checkout --ours schemas") {
                continue;
            }
            let story = Story::start("message M { string id = 1; }", "");
            story.git("checkout -qb topic").proto_and_record("string old = 2;");
            story.proto_and_record("reserved 'old'; bool theirs = 3;");
            story.git("reset -q --soft HEAD~2").commit().git("checkout -q main");
            story.proto_and_record("string ours = 3;");
            story.try_git(operation).exits(1);
            story.proto(
                "message M { string id = 1; reserved 'old'; string ours = 3; bool theirs = 4; }",
            );
            story.git(tidying);
            story.refuses("schema-file-stale", "check");
            story.quiet("generate").quiet("check");
            assert_eq!(story.columns(), "id old ours theirs", "{operation}, {tidying}");
            story.commit().run("generate").exits(0).says("up to date");
        }
    }
}

impl crate::support::Sandbox {
    fn proto_and_record(&self, fields: &str) {
        self.write(
            "m.proto",
            crate::support::proto(&format!("message M {{ string id = 1; {fields} }}")),
        );
        self.run("generate").exits(0);
        self.commit();
    }
}

#[test]
fn a_clean_squash_keeps_the_branchs_retired_columns() {
    let story = Story::start("message M { string id = 1; }", "");
    story.git("checkout -qb topic").proto_and_record("string old = 2;");
    story.proto_and_record("reserved 2;");
    story.git("checkout -q main").git("checkout topic -- .");
    story.quiet("check").run("generate").exits(0).says("up to date");
}

#[test]
fn staged_judges_the_index() {
    let story = Story::start(INTEGER, "");
    story.proto(DOUBLE).git("add -A");
    story.proto(INTEGER).quiet("check").refuses("type-changed", "check --staged");

    story.proto("message M { int64 n = 1; bool b = 2; }").quiet("generate").git("add m.proto");
    story.refuses("schema-file-stale", "check --staged");
    story.git("add -A").write("bqschema.toml", "broken").write("m.proto", "broken");
    story.quiet("check --staged");
}

#[cfg(unix)]
#[test]
fn staged_follows_the_index_that_a_commit_makes() {
    let story = Story::start(INTEGER, "");
    story.script(".git/hooks/pre-commit", &format!("cd schemas && '{BINARY}' check --staged"));
    story.proto(DOUBLE);
    for commit in ["commit -am retype", "commit -m retype m.proto"] {
        story.try_git(commit).exits(1).says("type-changed");
    }
    story.git("commit --allow-empty -m nothing").git("worktree add -q ../linked");
    story.write("../linked/m.proto", story.read("m.proto"));
    story.try_git("-C ../linked commit -am retype").exits(1).says("type-changed");
}

#[test]
fn pathspec_settings_hide_no_move() {
    let story = Story::start(INTEGER, "");
    story.write("moved/.keep", "").git("mv bqschema.toml m.proto schemas moved");
    story.edit("moved/m.proto", "int64", "string").git("add -A");
    for variable in ["GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS"] {
        let mut check = story.command("check --config moved/bqschema.toml");
        Run::of(check.env(variable, "1").env("GIT_FLUSH", "0").spawn().unwrap())
            .exits(1)
            .says("type-changed");
    }
}

#[test]
fn a_repository_that_only_git_dir_leads_to() {
    let story = Story::without_schema_dir();
    story.proto(INTEGER).config("").record().proto(DOUBLE).write("sub/.keep", "");
    std::fs::rename(story.root.join(".git"), story.root.join("../elsewhere")).unwrap();
    let mut check = story.command("check");
    Run::of(check.env("GIT_DIR", "../elsewhere").spawn().unwrap()).exits(1).says("type-changed");
    check
        .current_dir(story.root.join("sub"))
        .env("GIT_DIR", "../../elsewhere")
        .env("GIT_WORK_TREE", "..");
    Run::of(check.spawn().unwrap()).exits(1).says("type-changed");
}

#[cfg(unix)]
#[test]
fn filtered_files_are_read_as_a_checkout_has_them() {
    for story in [Story::new(), Story::without_schema_dir()] {
        for direction in ["clean", "smudge"] {
            story.git(&format!("config filter.rot.{direction} 'tr a-zA-Z n-za-mN-ZA-M'"));
        }
        story.write(
            ".gitattributes",
            "*.proto filter=rot\n*.toml filter=rot\nschemas/* filter=rot\n",
        );
        story.proto(INTEGER).config("").record().quiet("check").quiet("check --staged");
        story.proto(DOUBLE).refuses("type-changed", "check");
    }
}
