//! Input that is huge, endless or not what it claims to be.

use crate::support::{Run, Sandbox, outline, proto};

fn compile(body: &str) -> Run {
    Sandbox::new().write("m.proto", proto(body)).run("schema -m t.M")
}

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(line).collect()
}

fn chain(length: usize) -> String {
    let links = repeated(length - 1, |n| format!("message L{n} {{ L{} next = 1; }}\n", n + 1));
    format!("message M {{ L1 next = 1; }}\n{links}message L{length} {{ string leaf = 1; }}")
}

#[test]
fn the_limits_themselves_are_allowed() {
    let wide =
        |count| format!("message M {{ {} }}", repeated(count, |n| format!("bool f{n} = {n};\n")));
    compile(&chain(14)).exits(0);
    compile(&chain(15)).exits(2).says("15 levels");
    compile(&wide(10_000)).exits(0);
    compile(&wide(10_001)).exits(2).says("10000 columns at `f10001`");
}

#[test]
fn a_chain_of_fifty_thousand_messages_is_refused() {
    compile(&chain(50_000)).exits(2).says("15 levels");
}

#[test]
fn a_fan_out_of_empty_messages_is_left_out() {
    let levels = repeated(40, |n| {
        format!("message L{n} {{ L{0} a = 1; L{0} b = 2; L{0} c = 3; }}\n", n + 1)
    });
    let run =
        compile(&format!("message M {{ string id = 1; L1 fan = 2; }}\n{levels}message L41 {{}}"))
            .exits(0);
    assert_eq!(outline(&run.json()), ["id STRING"]);
}

#[test]
fn messages_that_all_hold_each_other_are_refused() {
    let fields = repeated(14, |n| format!("L{n} f{n} = {n};"));
    let tangle = repeated(14, |n| format!("message L{n} {{ {fields} }}\n"));
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", proto(&tangle));
    sandbox.run("schema -m t.L1").exits(2).says("10000 columns");
    sandbox.run("schema -m t.L1 --profile protoc-gen-bq-schema").exits(2).says("too many ways");
}

#[test]
fn endless_nesting_is_refused() {
    compile(&"message M { ".repeat(100)).exits(2).says("m.proto:3");
    compile(&"message M { ".repeat(100_000)).exits(2).says("m.proto:1");
    let sandbox = Sandbox::new();
    sandbox.write("deep.json", r#"[{"name": "a", "type": "RECORD", "fields": "#.repeat(10_000));
    sandbox.run("diff deep.json deep.json").exits(2).says("deep.json:1");
    sandbox.write("bqschema.toml", format!("include = {}", "[".repeat(100_000)));
    sandbox.run("check").exits(2).says("bqschema.toml:1");
}

#[test]
fn an_oversized_file_is_refused() {
    compile(&format!("message M {{ string a = 1; }}\n{}", "// padding\n".repeat(1 << 20)))
        .exits(2)
        .says("8 MiB");
    compile(&format!("message M {{ {} }}", "bool a=1;".repeat(300_000))).exits(2).says("tokens");
    compile(&format!("message M {{ message {} {{}} }}", "N".repeat(3000)))
        .exits(2)
        .says("2048 bytes");
}

#[test]
fn what_is_not_a_proto_is_named() {
    let importer = proto("import \"x.proto\"; message M { string a = 1; }");
    let utf16: Vec<u8> = proto("").encode_utf16().flat_map(u16::to_le_bytes).collect();
    Sandbox::new()
        .write("m.proto", &importer)
        .write("x.proto/inside", "")
        .run("schema -m t.M")
        .exits(2)
        .says("x.proto is a folder");
    Sandbox::new()
        .write("m.proto", &importer)
        .write("x.proto", [0, 159, 146])
        .run("schema -m t.M")
        .exits(2)
        .says("binary");
    Sandbox::new().write("m.proto", utf16).run("schema -m t.M").exits(2).says("UTF-16");
    Sandbox::new()
        .write("set", "text")
        .run("schema -m t.M --descriptor-set set")
        .exits(2)
        .says("not a descriptor set");
}

#[test]
fn a_huge_comment_is_not_copied_for_each_column() {
    let (fields, comment) =
        (repeated(2000, |n| format!("A a{n} = {n};")), "// words\n".repeat(500_000));
    let run = compile(&format!("message M {{ {fields} }} message A {{\n{comment}bool b = 1; }}"));
    assert_eq!(run.exits(0).stdout.matches("...(truncated)").count(), 2000);
}

#[test]
fn an_import_cycle_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", proto("import \"a.proto\"; message M { string a = 1; }"));
    sandbox.write("a.proto", proto("import \"m.proto\";"));
    sandbox.run("schema -m t.M").exits(2).says("m.proto → a.proto → m.proto");
}

#[cfg(unix)]
#[test]
fn loops_of_links_end() {
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", proto("message M { string a = 1; }"));
    for (link, target) in
        [("here", "."), ("up", ".."), ("x.proto", "x.proto"), ("same.proto", "m.proto")]
    {
        std::os::unix::fs::symlink(target, sandbox.root.join(link)).unwrap();
    }
    sandbox.run("schema -m t.M").exits(0);
    sandbox.run("schema -m t.Absent").exits(2).says("x.proto");
    sandbox.edit("m.proto", "message", "import \"x.proto\"; message");
    sandbox.run("schema -m t.M").exits(2).says("symbolic link");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "m.proto",
        proto(&format!("message M {{ {} }}", repeated(5000, |n| format!("bool f{n} = {n};")))),
    );
    let mut child = sandbox.command("schema -m t.M").spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(Run::of(child).exits(0).stderr, "");
}
