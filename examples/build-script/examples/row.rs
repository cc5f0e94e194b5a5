//! Prints the row of one order: `cargo run --example row`.

use bqschemaupdater::RowFormat;
use build_script_example::encoders;
use build_script_example::shop::{Money, Order};

fn main() -> bqschemaupdater::Result<()> {
    let total = Money { currency: "EUR".to_owned(), cents: 0 };
    let order = Order { id: "A1".to_owned(), total: Some(total) };
    let mut row = Vec::new();
    encoders::ORDERS.encode_message(&order, RowFormat::Load, &mut row)?;
    println!("{}", String::from_utf8_lossy(&row));
    Ok(())
}
