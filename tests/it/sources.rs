//! Where messages and imports are found.

use crate::support::{Run, Sandbox, outline, proto};

const ID: &str = "syntax = \"proto3\"; package ids; message Id { int64 n = 1; }";

fn importing(path: &str) -> String {
    proto(&format!("import \"{path}\"; message M {{ ids.Id id = 1; }}"))
}

#[track_caller]
fn assert_has_id(run: Run) {
    assert_eq!(outline(&run.exits(0).json()), ["id RECORD", "id.n INT64"]);
}

/// What protoc would write for these files, from protox's own compiler.
pub fn descriptor_set(sandbox: &Sandbox, with_comments: bool) -> Vec<u8> {
    sandbox.run("options vendor").exits(0);
    let mut compiler =
        protox::Compiler::new([sandbox.root.clone(), sandbox.root.join("vendor")]).unwrap();
    compiler.include_imports(true).include_source_info(with_comments).open_file("m.proto").unwrap();
    compiler.encode_file_descriptor_set()
}

pub const WITH_OPTIONS: &str = r#"
import "bq_field.proto";
import "bq_table.proto";
import "go.chromium.org/luci/common/bq/pb/options.proto";
message M {
  option (gen_bq_schema.bigquery_opts).use_json_names = true;
  // When.
  int64 made_at = 1 [(bqschema.options).bq_type = "TIMESTAMP"];
  string b = 2 [(gen_bq_schema.bigquery).require = true, (gen_bq_schema.bigquery).description = "Größe \"x\"\n"];
  map<string, Inner> c = 3;
  message Inner { string hidden = 1 [(gen_bq_schema.bigquery).ignore = true]; bool shown = 2; }
}"#;

#[test]
fn a_descriptor_set_gives_what_its_source_does() {
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", proto(WITH_OPTIONS));
    sandbox
        .write("full.binpb", descriptor_set(&sandbox, true))
        .write("bare.binpb", descriptor_set(&sandbox, false));
    let from_set = sandbox.run("schema -m t.M --descriptor-set full.binpb").exits(0);
    assert_eq!(
        outline(&from_set.json()),
        [
            "madeAt TIMESTAMP",
            "b STRING REQUIRED",
            "c RECORD REPEATED",
            "c.key STRING",
            "c.value RECORD",
            "c.value.shown BOOL"
        ]
    );
    assert_eq!(
        (from_set.stdout, from_set.stderr),
        (sandbox.run("schema -m t.M").stdout, String::new())
    );
    sandbox.run("schema -m t.M --descriptor-set bare.binpb").exits(0).says("has no comments");
}

#[test]
fn someone_elses_option_is_not_taken_for_ours() {
    let sandbox = Sandbox::new();
    let extension = "extend google.protobuf.FieldOptions { int32 bigquery = 1021; }";
    sandbox.write("m.proto", proto(&format!("import \"google/protobuf/descriptor.proto\"; {extension} message M {{ bool a = 1 [(bigquery) = 3]; }}")));
    sandbox.write("set", descriptor_set(&sandbox, true));
    for source in ["", "--descriptor-set set"] {
        assert_eq!(
            outline(&sandbox.run(&format!("schema -m t.M {source}")).exits(0).json()),
            ["a BOOL"]
        );
    }
}

#[test]
fn the_packages_folder_wins_and_other_twins_are_an_error() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a/m.proto", proto("message M { bool a = 1; }"))
        .write("a/broken.proto", "message {");
    sandbox
        .write("target/CACHEDIR.TAG", "")
        .write("target/m.proto", proto("message M { bool copy = 1; }"));
    sandbox.run("schema -m t.M").exits(0).says("\"a\"");
    sandbox.write("b/m.proto", proto("message M { bool b = 1; }"));
    sandbox.run("schema -m t.M").exits(2).says("both a/m.proto and b/m.proto");
    sandbox.run("schema -m t.M --message-dir b").exits(0).says("\"b\"");
    sandbox.write("t/m.proto", proto("message M { bool home = 1; }"));
    sandbox.run("schema -m t.M").exits(0).says("\"home\"");
}

#[test]
fn names_resolve_from_the_inside_out_and_only_through_imports() {
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", proto("import \"a.proto\"; message X { bool outer = 1; } message M { message X { bool inner = 1; } X a = 1; .t.X b = 2; t.X c = 3; ids.Id id = 4; }"));
    sandbox.write("a.proto", proto("import public \"id.proto\";")).write("id.proto", ID);
    let leaves: Vec<_> = outline(&sandbox.run("schema -m t.M").exits(0).json())
        .into_iter()
        .filter(|line| line.contains('.'))
        .collect();
    assert_eq!(leaves, ["a.inner BOOL", "b.outer BOOL", "c.outer BOOL", "id.n INT64"]);
    sandbox.edit("a.proto", "public", "");
    sandbox.run("schema -m t.M").exits(2).says("import id.proto, which declares it");
}

#[test]
fn a_missing_root_is_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write("proto/t/m.proto", importing("ids/id.proto")).write("proto/ids/id.proto", ID);
    sandbox.run("schema -m t.M").exits(2).says("pass `-I proto`");
    assert_has_id(sandbox.run("schema -m t.M -I proto"));
}

#[test]
fn buf_v1_modules_and_workspaces_give_the_roots() {
    let sandbox = Sandbox::new();
    sandbox
        .write("api/buf.yaml", "version: v1\nbuild:\n  excludes: [old]\n")
        .write("deps/ids/id.proto", ID);
    sandbox
        .write("api/rows/m.proto", importing("ids/id.proto"))
        .write("api/old/m.proto", proto("message M {}"));
    sandbox.run_in("api/rows", "schema -m t.M").exits(2).says("ids/id.proto");
    sandbox
        .write("buf.work.yaml", "\u{feff}version: v1\r\ndirectories:\r\n  - api\r\n  - deps\r\n");
    assert_has_id(sandbox.run_in("api/rows", "schema -m t.M"));
}

#[cfg(unix)]
#[test]
fn go_modules_are_found_with_go_list() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "svc/go.mod",
        "// A service.\nmodule \"example.com/svc\"\nrequire go.chromium.org/luci v0.1.0\n",
    );
    sandbox
        .write("cache/example.com/dep/id.proto", ID)
        .write("cache/go.chromium.org/luci/common/proto/googleapis/id.proto", ID);
    sandbox.write("svc/own/id.proto", ID);
    sandbox.script(
        "bin/go",
        &format!("for last; do :; done; echo {}/cache/$last", sandbox.root.display()),
    );
    let run = |import: &str, flags: &str| {
        sandbox.write("svc/m.proto", importing(import));
        let mut command = sandbox.command(&format!("-table - -message t.M {flags}"));
        Run::of(
            command
                .current_dir(sandbox.root.join("svc"))
                .env("PATH", sandbox.root.join("bin"))
                .spawn()
                .unwrap(),
        )
    };
    assert_has_id(run("example.com/svc/own/id.proto", ""));
    assert_has_id(run("id.proto", ""));
    assert_has_id(run("example.com/dep/id.proto", "-go-module example.com/dep"));
    run("example.com/dep/id.proto", "").exits(2).says("was not found");
    run("example.com/svc/own/id.proto", "-no-go-mode").exits(2).says("was not found");
}
