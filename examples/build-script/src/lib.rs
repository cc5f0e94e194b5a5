//! The schemas that `build.rs` compiled and checked: `ORDERS`, and `ALL_TABLES`.

bqschemaupdater::include_schemas!();

/// An encoder for each table.
pub mod encoders {
    bqschemaupdater::include_encoders!();
}

/// The structs that prost generated.
pub mod shop {
    include!(concat!(env!("OUT_DIR"), "/shop.rs"));
}
