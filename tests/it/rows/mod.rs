//! Rows from wire bytes. `testdata/rows` has the conversions of each type.

mod decoding;
mod forms;
mod json_input;
mod property;
mod protected;
mod streams;
mod times;
mod unknown;

use bqschemaupdater::{Encoder, ErrorKind, Project, RowFormat};
use prost::encoding::encode_varint;

use crate::support::Sandbox;

fn hex(digits: &str) -> Vec<u8> {
    let digits = digits.replace(' ', "");
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

fn delimited(message: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(message.len() as u64, &mut bytes);
    bytes.extend_from_slice(message);
    bytes
}

fn encoder_of(file: &str, settings: &str) -> Encoder {
    // The folder is gone when this returns, so the encoder cannot depend on it.
    let sandbox = Sandbox::new();
    sandbox
        .write("m.proto", file)
        .write("bqschema.toml", format!("[tables.t]\nmessage = 't.M'\n{settings}"));
    Project::load(sandbox.root.join("bqschema.toml")).unwrap().encoder("t").unwrap()
}

/// The row, or why there is none.
fn row(encoder: &Encoder, message: &[u8]) -> String {
    let mut out = b"kept ".to_vec();
    match encoder.encode(message, RowFormat::Load, &mut out) {
        Ok(_) => String::from_utf8(out.strip_prefix(b"kept ").unwrap().to_vec()).unwrap(),
        Err(error) => {
            assert_eq!((error.kind(), &out[..]), (ErrorKind::Row, &b"kept "[..]));
            error.message().to_owned()
        }
    }
}

/// The same for a message in JSON.
fn json_row(encoder: &Encoder, json: &str, format: RowFormat) -> String {
    let mut out = Vec::new();
    match encoder.encode_json(json.as_bytes(), format, &mut out) {
        Ok(_) => String::from_utf8_lossy(&out).into_owned(),
        Err(error) => error.message(),
    }
}
