//! The schemas that `build.rs` compiled and checked: `ORDERS`, and `ALL_TABLES`.

bqschemaupdater::include_schemas!();
