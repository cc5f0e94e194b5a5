//! What became of each table of a plan.

use serde::{Serialize, Serializer};

use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::evolve::{Change, Report, TableReport};

/// What became of one table. It prints as in the JSON report, such as `not written`.
#[derive(Clone, Debug, derive_more::Display)]
#[non_exhaustive]
#[display(rename_all = "lowercase")]
pub enum Outcome {
    /// There was nothing to write.
    Unchanged,
    /// The table was created.
    Created,
    /// The table was changed.
    Updated,
    /// No request was sent.
    #[display("not written")]
    NotWritten,
    /// A request was sent, and may or may not have arrived.
    Interrupted,
    /// The table is not up to date, for this reason.
    #[display("failed")]
    Failed(Error),
}

/// The result of applying a [`Plan`](crate::Plan). It serializes as `apply --format json` prints it.
#[derive(Clone, Debug)]
pub struct Applied {
    report: Report,
    outcomes: Vec<Outcome>,
    warnings: Vec<Diagnostic>,
}

impl Applied {
    pub(super) fn new(mut report: Report, results: Vec<(Outcome, Vec<Change>)>) -> Self {
        let (mut outcomes, mut warnings) = (Vec::new(), Vec::new());
        for (table, (outcome, findings)) in report.tables.iter_mut().zip(results) {
            outcomes.push(outcome);
            for finding in findings {
                warnings.push(Diagnostic::new(format!("{}: {}", table.table, finding.message())));
                table.changes.push(finding);
            }
        }
        Self { report, outcomes, warnings }
    }

    /// The plan's changes, and what was found while writing.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Each table with its outcome, in the order of the plan.
    pub fn outcomes(&self) -> impl Iterator<Item = (&TableReport, &Outcome)> {
        self.report.tables.iter().zip(&self.outcomes)
    }

    /// What the plan could not foresee, such as an expiry that a new table has inherited.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = &Error> {
        self.outcomes.iter().filter_map(|outcome| match outcome {
            Outcome::Failed(error) => Some(error),
            _ => None,
        })
    }
}

impl Serialize for Applied {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            tables: Vec<WithResult<'a>>,
        }
        #[derive(Serialize)]
        struct WithResult<'a> {
            #[serde(flatten)]
            report: &'a TableReport,
            result: String,
        }
        let tables = self
            .outcomes()
            .map(|(report, outcome)| WithResult { report, result: outcome.to_string() });
        Document { tables: tables.collect() }.serialize(serializer)
    }
}
