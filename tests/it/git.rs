//! Baselines, in the states that real repositories are in.

use crate::support::{Run, Sandbox, outline, proto};

const CONFIG: &str = "include = [\"proto\"]\n[tables.t]\nmessage = \"t.M\"\n";
const PROTO: &str = "proto/m.proto";

fn project(with_schema_files: bool) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(PROTO, proto("message M {\n  string a = 1;\n\n\n\n  string b = 2;\n}"));
    sandbox.write("bqschema.toml", CONFIG);
    if with_schema_files {
        sandbox
            .edit("bqschema.toml", "include", "schema_dir = \"schemas\"\ninclude")
            .run("generate")
            .exits(0);
    }
    sandbox
}

#[track_caller]
fn assert_retype_is_caught(sandbox: &Sandbox, proto: &str, folder: &str) {
    sandbox.run_in(folder, "check").exits(0);
    sandbox.edit(proto, "string a", "int64 a");
    sandbox.run_in(folder, "check").exits(1).says("type-changed");
}

#[test]
fn from_a_subfolder_a_worktree_a_shallow_clone_and_a_crlf_checkout() {
    for with_schema_files in [true, false] {
        let sandbox = project(with_schema_files);
        sandbox.commit().commit().git("worktree add -q ../linked");
        sandbox.git(&format!("clone -q --depth 1 file://{} ../shallow", sandbox.root.display()));
        sandbox.git("clone -q -c core.autocrlf=true . ../crlf");
        assert!(sandbox.read("../crlf/bqschema.toml").contains('\r'));
        if with_schema_files {
            sandbox.run_in("../crlf", "generate").exits(0).says("up to date");
        }
        for top in [".", "../linked", "../shallow", "../crlf"] {
            assert_retype_is_caught(&sandbox, &format!("{top}/{PROTO}"), &format!("{top}/proto"));
        }
    }
}

#[test]
fn outside_git_and_before_the_first_commit_the_disk_is_the_baseline() {
    assert_retype_is_caught(&project(true), PROTO, ".");
    let sandbox = project(true);
    sandbox.git("init -q");
    assert_retype_is_caught(&sandbox, PROTO, ".");
    sandbox.run("check --against main").exits(2);
    sandbox.write("schemas/t.json", "[").run("check").exits(2).says("t.json:1");
}

#[test]
fn protos_in_a_submodule_are_read_at_the_recorded_commit() {
    let (protos, sandbox) = (project(false), Sandbox::new());
    protos.commit();
    sandbox.write("bqschema.toml", CONFIG.replace("\"proto\"", "\"sub/proto\"")).git("init -q");
    sandbox.git(&format!("submodule add -q {} sub", protos.root.display())).commit();
    assert_retype_is_caught(&sandbox, "sub/proto/m.proto", ".");
    sandbox.git("-C sub commit -qam retype");
    // As git runs a hook.
    let mut hook = sandbox.command("check");
    Run::of(
        hook.env("GIT_DIR", sandbox.root.join(".git"))
            .env("GIT_INDEX_FILE", ".git/index")
            .spawn()
            .unwrap(),
    )
    .exits(1);
}

#[cfg(unix)]
#[test]
fn links_and_ignored_dependencies_are_followed() {
    let sandbox = Sandbox::new();
    sandbox
        .write("bqschema.toml", CONFIG.replace("\"proto\"", "\"proto\", \"deps\""))
        .write(".gitignore", "deps");
    sandbox
        .write("real/m.proto", proto("import \"d.proto\"; message M { string a = 1; D d = 2; }"));
    sandbox.write("deps/d.proto", proto("message D { bool b = 1; }"));
    std::os::unix::fs::symlink("real", sandbox.root.join("proto")).unwrap();
    assert_retype_is_caught(sandbox.commit(), PROTO, ".");
}

#[test]
fn moving_the_project_hides_nothing() {
    let sandbox = project(true);
    sandbox.commit().write("moved/.keep", "").git("mv bqschema.toml proto schemas moved");
    assert_retype_is_caught(&sandbox, "moved/proto/m.proto", "moved");
}

#[test]
fn a_move_that_git_has_not_been_told_of_hides_nothing() {
    let sandbox = project(false);
    sandbox.commit().write("infra/bqschema.toml", CONFIG.replace("proto", "../proto"));
    std::fs::remove_file(sandbox.root.join("bqschema.toml")).unwrap();
    assert_retype_is_caught(&sandbox, PROTO, "infra");
}

#[test]
fn apply_tells_a_rename_from_a_retirement_as_check_does() {
    let sandbox = project(false);
    sandbox.write(
        "bqschema.toml",
        format!("schema_dir = 's'\nproject = 'p'\ndataset = 'd'\n{CONFIG}"),
    );
    let field = "string b = 2 [(gen_bq_schema.bigquery).name = 'bee'];";
    sandbox
        .edit(PROTO, "string b = 2;", &format!("{field} reserved 'unrelated';"))
        .run("generate")
        .exits(0);
    sandbox
        .commit()
        .edit(PROTO, "string a", "string z")
        .run("plan --local tables")
        .exits(1)
        .says("column-renamed");
    sandbox
        .edit(PROTO, "string z", "string a")
        .edit(PROTO, field, "reserved 'b';")
        .run("plan --local tables")
        .exits(0);
    sandbox.commit().run("plan --local tables").exits(0);
}

#[test]
fn renaming_a_clustering_column_is_called_a_rename() {
    let sandbox = project(false);
    sandbox.write("bqschema.toml", format!("{CONFIG}cluster = ['a']")).commit();
    sandbox.edit(PROTO, "string a", "string z").run("check").exits(1).says("column-renamed");
}

#[test]
fn against_uses_the_merge_base() {
    let sandbox = project(false);
    sandbox.commit().git("branch work").edit(PROTO, "b = 2;", "b = 2; bool on_main = 3;").commit();
    sandbox.git("checkout -q work").edit(PROTO, "a = 1;", "a = 1; bool own = 4;").commit();
    sandbox.edit(PROTO, "bool own", "bytes own");
    sandbox.run("check").exits(1);
    sandbox.run("check --against main").exits(0).says("the merge base with main");
    sandbox.edit("bqschema.toml", "include", "against = \"main\"\ninclude").run("check").exits(0);

    sandbox.edit(PROTO, "string a", "int64 a").commit();
    sandbox.run("check --against HEAD").exits(0).says("compared with itself");
    sandbox.run("check").exits(1).says("type-changed");
}

#[test]
fn a_baseline_that_cannot_be_read_is_never_a_pass() {
    let sandbox = project(false);
    sandbox.commit().git("checkout -q -b work").commit();
    sandbox.git(&format!(
        "clone -q --depth 1 --no-single-branch file://{} ../shallow",
        sandbox.root.display()
    ));
    sandbox
        .run_in("../shallow", "check --against origin/main")
        .exits(2)
        .says("git fetch --depth=2147483647 origin");
    sandbox.run("check --against nowhere").exits(2).says("git fetch");
    sandbox.run("check --against=--output=x").exits(2).says("not a commit");
    Run::of(sandbox.command("check").env("PATH", "/nowhere").spawn().unwrap())
        .exits(2)
        .says("cannot run git");

    sandbox.edit(PROTO, "a = 1;", "a = ;").commit().edit(PROTO, "a = ;", "a = 1;");
    sandbox.run("check").exits(2).says("cannot read the baseline at HEAD");
    sandbox.run("check --against main").exits(0);

    sandbox.write(".git/refs/heads/work", format!("{}\n", "1".repeat(40)));
    sandbox.run("check").exits(2).says("has no object");
}

#[test]
fn two_branches_merge_without_editing_a_schema_file() {
    let sandbox = project(true);
    let step = |from: &str, to: &str| {
        sandbox.edit(PROTO, from, to).run("generate").exits(0);
        sandbox.commit();
    };
    sandbox.commit().git("branch other");
    step("a = 1;", "a = 1; bool ours = 3;");
    sandbox.git("checkout -q other");
    step("b = 2;", "b = 2; bool theirs = 4; bool brief = 5;");
    step("bool brief = 5;", "reserved \"brief\";");
    sandbox.git("checkout -q main").try_git("merge other").exits(1).says("schemas/t.json");

    sandbox.run("generate").exits(0);
    let merged = serde_json::from_str(&sandbox.read("schemas/t.json")).unwrap();
    assert_eq!(
        outline(&merged),
        ["a STRING", "b STRING", "ours BOOL", "theirs BOOL", "brief BOOL"]
    );
    sandbox.edit(PROTO, "bool theirs", "bytes theirs").run("check").exits(1).says("type-changed");
    sandbox.edit(PROTO, "bytes theirs", "bool theirs").commit();
    sandbox.run("generate").exits(0).says("up to date");
    sandbox.run("check --against main~2").exits(0);
}

#[test]
fn one_message_is_checked_without_a_config() {
    let sandbox = project(false);
    sandbox
        .commit()
        .edit(PROTO, "string a", "string renamed")
        .write("proto/n.proto", proto("message N { bool n = 1; }"));
    sandbox.run("check -m t.M").exits(1).says("[(gen_bq_schema.bigquery).name = \"a\"]");
    sandbox.run("check -m t.N").exits(0).says("new table");
}

#[test]
fn a_message_that_may_have_existed_is_not_taken_for_new() {
    let sandbox = project(false);
    sandbox.edit(PROTO, "message M {", "message Open { message M {").commit();
    sandbox
        .edit(PROTO, "message Open { ", "")
        .run("check -m t.M")
        .exits(2)
        .says("cannot read the baseline");

    sandbox.write("bqschema.toml", "discover = true").commit();
    let blob = sandbox.try_git(&format!("rev-parse HEAD:{PROTO}")).stdout;
    std::fs::remove_file(sandbox.root.join(format!(
        ".git/objects/{}/{}",
        &blob[..2],
        blob[2..].trim()
    )))
    .unwrap();
    sandbox.edit(PROTO, "string a", "int64 a");
    for command in ["check", "check -m t.M"] {
        sandbox.run(command).exits(2).says("has no object");
    }
}
