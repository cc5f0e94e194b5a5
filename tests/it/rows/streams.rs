//! `encode` as a filter between two pipes.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use super::{delimited, hex};
use crate::support::{Run, Sandbox, proto};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", proto("message M { fixed32 n = 1; }"));
    sandbox
}

fn numbered(n: u32) -> Vec<u8> {
    delimited(&[&[0x0d][..], &n.to_le_bytes()].concat())
}

#[test]
fn rows_and_rejects_keep_their_order_on_any_number_of_threads() {
    let (mut input, mut rows, mut rejects) = (Vec::new(), String::new(), Vec::new());
    for n in 0..150_000 {
        if n % 9973 == 9972 {
            let broken = delimited(&[&[0x0f][..], &u32::to_le_bytes(n)].concat());
            input.extend(&broken);
            rejects.extend(broken);
        } else {
            input.extend(numbered(n));
            rows += &format!("{{\"n\":{n}}}\n");
        }
    }
    let sandbox = sandbox();
    sandbox.write("in", input);
    for threads in [1, 5] {
        let run =
            sandbox.run(&format!("encode -m t.M --input in --rejects bad --threads {threads}"));
        assert!(run.exits(1).says("row 9973:").says("15 of 150000 rows").stdout == rows);
        assert_eq!(fs::read(sandbox.root.join("bad")).unwrap(), rejects);
    }
    let stopped = sandbox.run("encode -m t.M --input in --threads 5").exits(2).says("row 9973:");
    assert_eq!(stopped.stdout.lines().count(), 9972);
}

#[test]
fn a_slow_pipe_gets_each_row_at_once() {
    let sandbox = sandbox();
    for (from, message) in [("binary", numbered(7)), ("json", b"{\"n\": 7}\n".to_vec())] {
        let mut child = sandbox.command(&format!("encode -m t.M --from {from}")).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut rows = BufReader::new(child.stdout.take().unwrap()).lines();
        for _ in 0..3 {
            for byte in &message {
                input.write_all(&[*byte]).unwrap();
            }
            assert_eq!(rows.next().unwrap().unwrap(), r#"{"n":7}"#);
        }
        drop(input);
        Run::of(child).exits(0);
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly_while_the_input_is_still_open() {
    let sandbox = sandbox();
    let mut child = sandbox.command("encode -m t.M").spawn().unwrap();
    drop(child.stdout.take());
    let mut input = child.stdin.take().unwrap();
    // Another test's child may hold the pipe open for a moment, so one row may not be enough.
    while input.write_all(&numbered(1)).is_ok() {}
    assert_eq!(Run::of(child).exits(0).stderr, "");
}

#[test]
fn json_lines_may_be_saved_in_any_usual_way() {
    let run =
        sandbox().answer("encode -m t.M --from json", "\u{feff}{\"n\": 1}\r\n\r\n \n{\"n\": 2}");
    assert_eq!(run.exits(0).stdout, "{\"n\":1}\n{\"n\":2}\n");
}

#[test]
fn a_stream_that_cannot_be_framed_loses_nothing() {
    for (rest, reason) in [
        ("09 0d01", "ends inside a message"),
        ("ffffffff7f 0d01000000", "limit of 128 MiB"),
        ("ffffffffffffffffffffff 00", "not a varint"),
    ] {
        let sandbox = sandbox();
        sandbox.write("in", [numbered(1), hex(rest)].concat());
        let run = sandbox
            .run("encode -m t.M --input in --rejects bad")
            .exits(1)
            .says("row 2:")
            .says(reason);
        assert_eq!(run.stdout, "{\"n\":1}\n");
        assert_eq!(fs::read(sandbox.root.join("bad")).unwrap(), hex(rest));
    }
}
