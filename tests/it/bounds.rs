//! Inputs that must be refused, and not run out of memory, under a cap of 1 GB.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::support::{BINARY, Run, Sandbox, proto};

fn capped(sandbox: &Sandbox, arguments: &str) -> Run {
    let script = format!("ulimit -v 1000000; exec {BINARY} {arguments}");
    // Each thread takes address space, and the cap is on that.
    Run::of(
        sandbox.program("sh").env("RAYON_NUM_THREADS", "2").args(["-c", &script]).spawn().unwrap(),
    )
}

fn length_delimited(number: u32, content: Vec<u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(number, &content, &mut bytes);
    bytes
}

#[test]
fn schema_files() {
    let sandbox = Sandbox::new();
    let columns = |count: usize| {
        format!(
            "[{}]",
            Vec::from_iter((0..count).map(|n| format!(r#"{{"name":"f{n}","type":"BOOL"}}"#)))
                .join(",")
        )
    };
    capped(sandbox.write("a.json", columns(100_000)), "diff a.json a.json").exits(0);
    let padded =
        format!(r#"[{{"name": "a", "type": "BOOL", "x": [{}0]}}]"#, "0,".repeat(12_000_000));
    for text in [columns(100_001), columns(700_000), padded] {
        capped(sandbox.write("a.json", text), "diff a.json a.json")
            .exits(2)
            .says("more than 100000 columns");
    }
}

#[test]
fn descriptor_sets() {
    let (sandbox, empty) =
        (Sandbox::new(), |number: u32| length_delimited(number, Vec::new()).repeat(20 << 20));
    let with_source_info =
        [length_delimited(4, length_delimited(1, b"M".into())), length_delimited(9, empty(1))]
            .concat();
    for set in [empty(1), length_delimited(1, empty(4)), length_delimited(1, with_source_info)] {
        capped(sandbox.write("set", set), "schema -m M --descriptor-set set")
            .exits(2)
            .says("more than");
    }
}

#[test]
fn yaml_aliases_and_depth() {
    let aliases: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for yaml in [format!("a0: &a0 [x, x]\n{aliases}"), "- ".repeat(100_000)] {
        capped(Sandbox::new().write("buf.yaml", yaml), "schema -m M").exits(2).says("buf.yaml:1");
    }
}

#[test]
fn a_long_override_on_a_message_that_is_used_often() {
    let uses: String = (1..4000).map(|n| format!("N f{n} = {n};")).collect();
    for (key, code) in
        [("policy_tags", 2), ("name", 2), ("default_value_expression", 2), ("description", 0)]
    {
        let option = format!("(gen_bq_schema.bigquery).{key} = '{}'", "x".repeat(1 << 20));
        let file =
            proto(&format!("message M {{ {uses} }} message N {{ string a = 1 [{option}]; }}"));
        capped(Sandbox::new().write("m.proto", file), "schema -m t.M --format tree").exits(code);
    }
}

#[test]
fn endless_replies() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            std::thread::spawn(move || {
                let _ = socket.read(&mut [0; 4096]);
                let _ = socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                while socket.write_all(&[b' '; 1 << 16]).is_ok() {}
            });
        }
    });
    let sandbox = Sandbox::new();
    let tables: String = (0..20).map(|n| format!("tables.t{n}.message = 't.M'\n")).collect();
    sandbox
        .write("m.proto", proto("message M { bool a = 1; }"))
        .write("bqschema.toml", format!("project = 'p'\ndataset = 'd'\n{tables}"));
    capped(&sandbox, &format!("plan --endpoint http://{address}"))
        .exits(2)
        .says("the reply is larger");
}
