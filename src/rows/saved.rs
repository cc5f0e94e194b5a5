//! An encoder as text, for a program or a process that has no protos.
//!
//! The first line is our version, and the rest is JSON. No other version reads it.

use super::encoder::{Encoder, Unknown};
use super::payload_types::PayloadTypes;
use super::table_plan::Plan;
use crate::error::{Result, problem_kind};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum RestoreError {
    #[error("the encoder was saved by bqschemaupdater {0}, and this is {VERSION}")]
    #[diagnostic(help(
        "install one version in both places, or make the encoder again from its project"
    ))]
    OtherVersion(String),
    #[error("the saved encoder is damaged, or is from another build of bqschemaupdater {VERSION}")]
    #[diagnostic(help("make the encoder again from its project"))]
    Damaged,
}
problem_kind!(RestoreError, Config);

impl Encoder {
    /// Text from which [`restore`](Self::restore) makes the same encoder, with no files.
    pub fn save(&self) -> String {
        let json = serde_json::to_string(&(self.unknown, &*self.plan));
        format!("{VERSION}\n{}", json.expect("every key is a string"))
    }

    /// Fails for what another version of this crate has saved.
    ///
    /// In JSON or text input, the result knows only its table's own types for an `Any`.
    pub fn restore(saved: &str) -> Result<Self> {
        let (version, json) = saved.split_once('\n').ok_or(RestoreError::Damaged)?;
        if version != VERSION {
            return Err(RestoreError::OtherVersion(version.to_owned()).into());
        }
        let (unknown, mut plan): (Unknown, Plan) =
            serde_json::from_str(json).map_err(|_| RestoreError::Damaged)?;
        plan.types.index();
        Ok(Self { unknown, ..Self::of_plan(plan, PayloadTypes::default()) })
    }
}
