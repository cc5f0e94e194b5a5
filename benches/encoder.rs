//! Prints the input MB a second of the encoder, and of prost-reflect with serde_json, on one
//! thread. `rows.py` calls this.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use bqschemaupdater::{Encoder, Profile, RowFormat};
use prost_reflect::{DescriptorPool, DynamicMessage};

const ROUNDS: usize = 31;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let [_, set, name, stream, ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        eprintln!("usage: cargo bench --bench encoder -- DESCRIPTOR_SET MESSAGE STREAM");
        return Ok(());
    };
    let pool = DescriptorPool::decode(&*std::fs::read(set)?)?;
    let descriptor = pool.get_message_by_name(name).ok_or("no such message")?;
    let encoder = Encoder::new(&descriptor, Profile::Luci)?;
    let stream = std::fs::read(stream)?;

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(speed(&stream, |message, row| {
            encoder.encode(message, RowFormat::Load, row)?;
            Ok(())
        })?);
        theirs.push(speed(&stream, |message, row| {
            Ok(serde_json::to_writer(row, &DynamicMessage::decode(descriptor.clone(), message)?)?)
        })?);
    }
    println!(
        "{}",
        serde_json::json!({ "encoder": median(ours), "DynamicMessage": median(theirs) })
    );
    Ok(())
}

fn speed(stream: &[u8], convert: impl Fn(&[u8], &mut Vec<u8>) -> Result<()>) -> Result<f64> {
    let (mut rest, mut row, start) = (stream, Vec::new(), Instant::now());
    while !rest.is_empty() {
        let length = prost::decode_length_delimiter(&mut rest)?;
        row.clear();
        convert(rest.split_off(..length).ok_or("the stream is cut short")?, &mut row)?;
        black_box(&row);
    }
    Ok(stream.len() as f64 / start.elapsed().as_secs_f64() / 1e6)
}

fn median(mut speeds: Vec<f64>) -> f64 {
    speeds.sort_by(f64::total_cmp);
    speeds[speeds.len() / 2]
}
