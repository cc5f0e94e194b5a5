//! Prints the median seconds to compile a message and judge it against itself. `run.py` calls this.

use std::error::Error;
use std::time::Instant;

use bqschemaupdater::{Profile, compile, evolve};
use prost_reflect::DescriptorPool;

const RUNS: usize = 41;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, set, name, ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        eprintln!("usage: cargo bench --bench library -- DESCRIPTOR_SET MESSAGE");
        return Ok(());
    };
    let pool = DescriptorPool::decode(&*std::fs::read(set)?)?;
    let message = pool.get_message_by_name(name).ok_or("no such message")?;
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        let schema = compile(&message, Profile::Luci)?;
        std::hint::black_box(evolve(&schema, &schema));
        times.push(start.elapsed());
    }
    times.sort();
    println!("{}", times[RUNS / 2].as_secs_f64());
    Ok(())
}
