//! Compiles protobuf messages to BigQuery schemas, refuses unsafe changes and applies safe ones.
//!
//! - [`compile`] makes a [`Schema`] of a message.
//! - [`evolve`] judges the change from one schema to another.
//! - [`build`] does both for a project's tables, from a `build.rs`.
//! - `BigQuery::ensure` creates or updates a table at a service's start-up.
//!
//! | Feature | Adds |
//! |---|---|
//! | none | Compiling, judging and `build.rs`, with no network, async or CLI crate |
//! | `bigquery` | `BigQuery` and `Table` |
//! | `cli` (default) | The `bqschemaupdater` program, and `bigquery` |

// The core is shared, and the CLI alone uses some of it. The default build reports dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

pub mod build;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compile;
mod diagnostic;
mod enum_value;
mod error;
mod evolve;
mod files;
mod lines;
mod parallel;
mod project;
mod proto;
mod schema;
mod source;
mod table;
mod text;

pub use compile::{Profile, compile};
pub use diagnostic::Diagnostic;
pub use enum_value::EnumValue;
pub use error::{Error, ErrorKind, Result};
pub use evolve::{Change, ChangeKind, Evolution, Report, Rule, Severity, evolve};
pub use schema::{
    Column, ColumnSource, Conversion, Expiry, Mode, Partitioning, Schema, TimeUnit, Type,
};
pub use source::Position;
#[cfg(feature = "bigquery")]
pub use table::{Table, bigquery::BigQuery};
