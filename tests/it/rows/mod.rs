//! Rows from wire bytes. `testdata/rows` has the conversions of each type.

mod decoding;
mod json_input;
mod property;
mod streams;

use prost::encoding::encode_varint;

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
