//! Prints the schema that `build.rs` compiled and checked.

mod schemas {
    bqschemaupdater::include_schemas!();
}

fn main() {
    print!("{}", schemas::ORDERS);
}
