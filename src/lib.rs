//! Compiles protobuf messages to BigQuery schemas, refuses unsafe changes and applies safe ones.
//!
//! - [`Project`] does what the CLI does: it loads a config or a message, and checks, generates and
//!   exports its tables. With the feature `bigquery`, a `Store` plans and applies them.
//! - An [`Encoder`] turns messages into rows that fit a table.
//! - [`build`] checks a project's tables from a `build.rs`, and gives their schemas and encoders.
//! - [`compile`] makes a [`Schema`] of a descriptor, and [`evolve`] judges the change between two.
//! - `BigQuery::ensure` creates or updates one table at a service's start-up.
//!
//! | Feature | Adds |
//! |---|---|
//! | none | Everything offline, with no network, async or CLI crate |
//! | `streams` | `Encoder::stream` for whole files in any form, and `Encoder::encode_json` |
//! | `bigquery` | `Store`, `Plan`, `BigQuery`, `Table` and `Project::migration` |
//! | `onboard` | `Init`, `Adopt` and `Import`, and `bigquery` |
//! | `cli` (default) | The `bqschemaupdater` program, and all of the above |

// Only modules that need another crate are gated. The build with every feature finds dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

pub mod build;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compile;
mod config;
mod diagnostic;
mod enum_value;
mod error;
mod evolve;
mod export;
mod files;
mod git;
mod lines;
mod lock;
#[cfg(feature = "bigquery")]
mod migrate;
#[cfg(feature = "onboard")]
mod onboard;
mod ordered_map;
mod parallel;
mod project;
mod proto;
mod rows;
mod schema;
mod source;
mod table;
mod text;

pub use compile::{Profile, compile};
pub use diagnostic::Diagnostic;
pub use enum_value::EnumValue;
pub use error::{Error, ErrorKind, Result};
pub use evolve::{Change, ChangeKind, Evolution, KeyChange, Report, Rule, Severity, TableReport};
pub use lock::{Accept, evolve};
#[cfg(feature = "onboard")]
pub use onboard::{Adopt, Adoption, Fate, Import, Init, Initialised, Omission, write_option_files};
pub use project::{
    Check, Compared, Export, Format, Generated, Project, ProjectBuilder, ProjectTable,
};
#[cfg(feature = "bigquery")]
pub use project::{Migrate, Migration};
pub use rows::{Batch, Encoded, Encoder, RowFormat};
#[cfg(feature = "streams")]
pub use rows::{Event, InputFormat, Stream, StreamBuilder};
pub use schema::{
    Column, ColumnSource, Conversion, Expiry, FieldKind, Kind as TypeKind, Mode,
    Parameters as TypeParameters, Partitioning, Schema, TimeUnit, Type,
};
pub use source::Position;
#[cfg(feature = "bigquery")]
pub use table::{Applied, BigQuery, Consent, Outcome, Plan, Store, Table};

// These crates' types are in our signatures.
#[cfg(feature = "bigquery")]
pub use gcp_auth;
pub use {prost, prost_reflect, serde};
