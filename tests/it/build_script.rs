//! The example crate, built by Cargo.

use std::path::Path;
use std::process::{Command, Stdio};

use bqschemaupdater::ErrorKind;
use bqschemaupdater::build::Builder;

use crate::sources::{WITH_OPTIONS, descriptor_set};
use crate::support::{Run, Sandbox, proto, repository};

#[test]
fn cargo_reruns_the_script_only_for_what_it_read() {
    let sandbox = Sandbox::new();
    sandbox.copy_from(&repository().join("examples/build-script"), ".");
    sandbox.edit("Cargo.toml", "\"../..\"", &format!("{:?}", repository()));
    sandbox.write("Cargo.lock", std::fs::read(repository().join("Cargo.lock")).unwrap());
    sandbox.write("src/main.rs", r#"fn main() { print!("{}", build_script_example::ORDERS) }"#);
    sandbox.write("proto/shop/unrelated.proto", proto(""));
    let cargo_with = |arguments: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["run", "--offline", "--color=never", "--target-dir"])
            .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("example"))
            .args(arguments);
        Run::of(
            cargo
                .current_dir(&sandbox.root)
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    };
    let row = cargo_with(&["--example", "row"]).exits(0).json();
    assert_eq!(row, serde_json::json!({"id": "A1", "total": {"currency": "EUR", "cents": 0}}));

    let cargo = || cargo_with(&[]);
    let schema_file = sandbox.read("schemas/orders.json");
    assert_eq!(cargo().exits(0).stdout, schema_file);

    sandbox.write("proto/shop/unrelated.proto", "broken");
    assert!(!cargo().exits(0).mentions("Compiling"));

    sandbox.edit("proto/shop/money.proto", "cents = 2;", "cents = 2; bool exact = 3;");
    cargo().exits(0).says("Compiling").says("\"exact\"");
    assert_eq!(sandbox.read("schemas/orders.json"), schema_file);

    sandbox.edit("proto/shop/money.proto", "int64 cents", "double cents");
    cargo()
        .exits(101)
        .says("error[type-changed]: orders: total.cents INT64 → FLOAT64")
        .says("proto/shop/money.proto:7");

    // A set that the script is handed keeps its sources watched.
    let set = protox::Compiler::new([repository().join("examples/build-script/proto")])
        .unwrap()
        .include_imports(true)
        .open_file("shop/order.proto")
        .unwrap()
        .encode_file_descriptor_set();
    sandbox.write("set.binpb", set).edit(
        "build.rs",
        "compile()",
        "Builder::new().descriptor_set(*include_bytes!(\"set.binpb\")).compile()",
    );
    cargo().exits(0).says("has no comments");
    assert!(!cargo().exits(0).mentions("Compiling"));
    sandbox.edit("proto/shop/money.proto", "double cents", "int64 cents");
    cargo().exits(0).says("Compiling");
}

#[test]
fn the_builder_takes_a_descriptor_set_and_needs_no_config() {
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", proto(WITH_OPTIONS)).write("set", descriptor_set(&sandbox, true));
    let mut builder = Builder::new();
    builder
        .table("2024-rows", "t.M")
        .descriptor_set_file(sandbox.root.join("set"))
        .schema_dir(sandbox.root.join("schemas"));
    builder.out_dir(sandbox.root.join("out")).emit_rerun_if_changed(false).compile().unwrap();
    assert_eq!(sandbox.read("out/bqschema/2024-rows.json"), sandbox.run("schema -m t.M").stdout);
    assert!(sandbox.read("out/bqschema/tables.rs").contains("pub const TABLE_2024_ROWS: &str"));

    sandbox.write("schemas/2024-rows.json", r#"[{"name": "gone", "type": "BOOL"}]"#);
    assert_eq!(builder.compile().unwrap_err().kind(), ErrorKind::Refused);
}

#[test]
fn a_table_with_no_encoder_still_builds_and_says_why() {
    let sandbox = Sandbox::new();
    let field = "bool flag = 1 [(bqschema.options).bq_type = 'GEOGRAPHY'];";
    let import = "import 'go.chromium.org/luci/common/bq/pb/options.proto';";
    sandbox.write("m.proto", proto(&format!("{import} message M {{ {field} }}")));
    let mut builder = Builder::new();
    builder.table("t", "t.M").include(&sandbox.root).out_dir(sandbox.root.join("out"));
    builder.emit_rerun_if_changed(false).compile().unwrap();
    assert!(
        sandbox
            .read("out/bqschema/encoders.rs")
            .contains("#[deprecated = \"there is no conversion")
    );
}
