//! Each form of input, as its makers save it and when it is damaged.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::hex;
use crate::support::{Run, Sandbox, proto};

/// The record of `id: "a"`, as TensorFlow writes it.
const RECORD: &str = "0300000000000000 b099490e 0a0161 8219cc31";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let messages = "import 'google/protobuf/any.proto';
        message M { string id = 1; repeated M kids = 2; optional E e = 3; google.protobuf.Any any = 4; reserved 'old'; }
        enum E { A = 0; }";
    sandbox
        .write("m.proto", proto(messages))
        .write("far.proto", proto("message Far { int32 n = 1; }"));
    sandbox
}

fn encode(input: impl AsRef<[u8]>, options: &str) -> Run {
    sandbox().write("in", input).run(format!("encode -m t.M --input in {options}").trim_end())
}

fn ids(run: &Run) -> String {
    run.stdout.lines().map(|row| row.split('"').nth(3).unwrap()).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

#[test]
fn every_form_is_read_plain_and_packed_and_is_never_taken_for_another() {
    for (form, input, expected) in [
        ("length32", hex("00000003 0a0161 00000003 0a0162"), "ab"),
        ("tfrecord", hex(&RECORD.repeat(2)), "aa"),
        ("base64", "\u{feff}CgFh\r\n\r\n  CgJiYg\n".into(), "abb"),
        ("message", b"\x0a\x0ckettle-00017".to_vec(), "kettle-00017"),
        ("text", "\u{feff}# {\r\nid: 'a' \"b\";\r\n".into(), "ab"),
        ("json", r#"{"id":"a"}{"id":"b"} {"id":"c"}"#.into(), "abc"),
        ("json", "\u{feff}[\r\n {\r\n  \"id\": \"a\"\r\n }, {\"id\": \"b\"}\r\n]\r\n".into(), "ab"),
    ] {
        let sandbox = sandbox();
        sandbox.write("in", &input).write("in.GZ", gzip(&input));
        let run = sandbox.run(&format!("encode -m t.M --from {form} --input in --input in.GZ"));
        assert_eq!(ids(&run.exits(0)), expected.repeat(2), "{form}");
        for input in [input.clone(), gzip(&input)] {
            let run = encode(input, "--rejects bad").exits(2).says("in: row 1").says(".gz");
            assert!(run.says(&format!("--from {form}")).stdout.is_empty());
        }
    }
}

#[test]
fn an_empty_input_has_no_rows_unless_it_is_one_message() {
    for (form, rows) in [("binary", 0), ("tfrecord", 0), ("json", 0), ("message", 1), ("text", 1)] {
        assert_eq!(encode("", &format!("--from {form}")).exits(0).stdout.lines().count(), rows);
    }
    assert_eq!(encode(" [ ] ", "--from json").exits(0).stdout, "");
}

#[test]
fn a_damaged_file_is_never_exit_code_0() {
    let record = |from, to| hex(&format!("{} {RECORD}", RECORD.replace(from, to)));
    for (form, input, cause, kept) in [
        ("tfrecord", record("0a0161", "0a0162"), "checksum of the record's data", "a"),
        ("tfrecord", record("0300", "0400"), "checksum of the record's length", ""),
        ("length32", hex("00000003 0a0161 000000"), "row 2: the bytes are not", "a"),
        ("base64", "CgFh\n\n*\nCgFi".into(), "row 2 (line 3): the line is not base64", "ab"),
        ("json", r#"[{"id": "a"}, {"id": "b"}"#.into(), "ends before the array does", "ab"),
        ("json", b"\xff\xfe{\0}\0".to_vec(), "UTF-16", ""),
        ("json", b"{\"id\": \"\xe9\"}\n{\"id\": \"b\"}".to_vec(), "not UTF-8", "b"),
    ] {
        encode(&input, &format!("--from {form}")).exits(2).says(cause);
        assert_eq!(
            ids(&encode(input, &format!("--from {form} --rejects bad")).exits(1)),
            kept,
            "{cause}"
        );
    }
    let (sandbox, packed) = (sandbox(), gzip(&hex("03 0a0161")));
    sandbox.write("in.gz", &packed[..packed.len() - 3]);
    sandbox.run("encode -m t.M --input in.gz --rejects bad").exits(2).says("cannot read in.gz");
    sandbox.run("encode -m t.M --input in.gz --input missing").exits(2).says("cannot read missing");
}

#[test]
fn a_json_line_that_is_cut_anywhere_spoils_only_itself() {
    let whole = r#"{"id": "x", "kids": [{"id": "y"}, {"kids": [{}]}], "e": null}"#;
    let (mut input, mut rejects) = (String::new(), String::new());
    let cuts = (1..whole.len()).map(|end| &whole[..end]);
    for broken in cuts.chain(["junk", "5", "[{}]", r#"{"id": "x"}, "e": 0}"#]) {
        input += &format!("{{\"id\": \"a\"}}\n{broken}\n");
        rejects += &format!("{broken}\n");
    }
    let sandbox = sandbox();
    let run = sandbox.write("in", input).run("encode -m t.M --from json --input in --rejects bad");
    assert_eq!(ids(&run.exits(1)), "a".repeat(rejects.lines().count()));
    assert_eq!(sandbox.read("bad"), rejects);
}

#[test]
fn what_is_inside_a_broken_object_is_not_taken_for_a_row() {
    let broken = "{\n  \"id\": oops,\n  \"kids\": [\n    {\"id\": \"x\"}\n  ]\n}";
    let objects = format!("{{\"id\": \"a\"}}\n{broken}\n{{\"id\": \"b\"}}");
    let array = format!("[\n  {}\n]", objects.replace("}\n{", "},\n{").replace('\n', "\n  "));
    for (input, line) in [(objects, 3), (array, 4)] {
        let run = encode(input, "--from json --rejects bad").exits(1).says("1 of 3 rows");
        assert_eq!(ids(&run.says(&format!("row 2 (line {line}): the JSON is broken"))), "ab");
    }
}

#[test]
fn many_cut_lines_are_not_each_read_to_the_end() {
    encode("{\"kids\": [\n".repeat(50_000), "--from json --rejects bad")
        .exits(1)
        .says("50000 of 50000");
}

#[test]
fn text_names_its_faults_and_quotes_no_value() {
    for (text, cause) in [
        ("id: 'a'\nnewer { x: 'SECRET' }".to_owned(), "`t.M` has no field `newer`"),
        ("[t.more]: 'SECRET'".to_owned(), "is an extension"),
        ("e: SECRET".to_owned(), "enum `t.E` has no value of that name"),
        ("old: [1,\n2]\nid: SECRET".to_owned(), "(line 3): this is not the message's text format"),
        ("id: 'a' }".to_owned(), "not the message's text format"),
        (
            "any { [x/t.Missing] { n: 1 } }".to_owned(),
            "the type `t.Missing` of the `Any` is not found",
        ),
        ("kids {".repeat(100_000), "nested more than 100 deep"),
        ("#".repeat(5 << 20), "limit of 4 MiB"),
    ] {
        assert!(!encode(text, "--from text").exits(2).says(cause).mentions("SECRET"));
    }
    let text = "newer: < a: [1, -2.5e-3] >, id: 'a' old: 'x' any { [x/t.Far] { n: 5 m: 1 } }";
    let run =
        encode(text, "--from text --ignore-unknown").exits(0).says("1 row had unknown fields");
    assert_eq!(
        run.stdout,
        "{\"id\":\"a\",\"any\":{\"type_url\":\"x/t.Far\",\"value\":\"CAU=\"}}\n"
    );
}

#[test]
fn rejects_never_destroy_a_file_that_the_input_is_piped_from() {
    let (good, bad) = ("{\"id\": \"a\"}\n", "junk\n");
    for input in [good.to_owned(), [good, bad].concat()] {
        let sandbox = sandbox();
        let run =
            sandbox.write("f", &input).answer("encode -m t.M --from json --rejects f", &input);
        assert_eq!(
            (ids(&run.says("f is left as it was")), sandbox.read("f")),
            ("a".into(), input.clone())
        );
        let beside = fs::read_dir(&sandbox.root).unwrap().map(|file| file.unwrap().file_name());
        let beside =
            beside.filter_map(|name| name.into_string().ok()).filter(|name| name.starts_with("f."));
        assert_eq!(beside.map(|name| sandbox.read(&name)).collect::<String>(), input[good.len()..]);
    }
    // The rejects of an earlier run are replaced.
    let sandbox = sandbox();
    sandbox
        .write("f", "older\n")
        .answer("encode -m t.M --from json --rejects f", &[good, bad].concat())
        .exits(1);
    assert_eq!(sandbox.read("f"), bad);
}
