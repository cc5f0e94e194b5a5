//! `plan` and `apply`: show the plan, ask, and say what became of each table.

use std::io::{BufRead, IsTerminal, Read, Write};

use indicatif::{ProgressBar, ProgressStyle};

use super::args::{DeployArgs, ReportFormat};
use super::connection::block_on;
use super::{Exit, UsageError, output, project, reports};
use crate::error::Result;
use crate::evolve::Rule;
use crate::project::Project;
use crate::table::{Applied, Consent, Outcome, Plan, Store};
use crate::text::counted;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// With the flags of these names.
    Plan {
        exit_code: bool,
        deny_warnings: bool,
    },
    AskAndApply,
    Apply,
}

pub(super) fn run(args: &DeployArgs, action: Action) -> Result<Exit> {
    let store = args.store.store().reading_ahead()?;
    run_on(project::load(&args.project.builder())?, &store, args, action)
}

pub(super) fn run_on(
    project: &Project,
    store: &Store,
    args: &DeployArgs,
    action: Action,
) -> Result<Exit> {
    let tables = match project.checked_tables() {
        Ok(tables) => tables,
        Err(error) => {
            let Some(report) = error.report() else { return Err(error) };
            reports::print(report, args.format)?;
            reports::remark(
                "Compared with the schema files on disk; `generate` updates them for columns that were never committed. No table was read or written.",
                args.format,
            )?;
            return Ok(Exit::Refused);
        }
    };
    let consent = consent(project, args)?;
    block_on(async {
        let place = store.describe().await?;
        let progress = progress_bar("reading", tables.len());
        let plan = store.plan_with_progress(tables, consent, &|| progress.inc(1)).await;
        progress.finish_and_clear();
        let plan = match plan {
            Ok(plan) => plan,
            Err(error) => {
                reports::print_error(&error, args.format);
                output::note("Nothing was written.");
                return Ok(Exit::Failed);
            }
        };
        reports::remark(&format!("Plan for {place}\n"), args.format)?;
        plan.warnings().iter().for_each(output::warn);
        match action {
            Action::Plan { exit_code, deny_warnings } => {
                reports::print(plan.report(), args.format)?;
                let mut exit = Exit::of_report(plan.report());
                if deny_warnings && exit == Exit::Fine {
                    exit = Exit::of_warnings(plan.report(), project);
                }
                Ok(if exit == Exit::Fine && exit_code && plan.pending() > 0 {
                    Exit::Pending
                } else {
                    exit
                })
            }
            Action::AskAndApply | Action::Apply => apply(plan, action, args.format).await,
        }
    })
}

fn consent(project: &Project, args: &DeployArgs) -> Result<Consent> {
    let mut consent = Consent::new();
    if args.allow_shorter_retention {
        consent = consent.allow_shorter_retention();
    }
    if args.allow_policy_tag_change {
        consent = consent.allow_policy_tag_change();
    }
    if args.create_dataset {
        let location = args.location.as_deref().or(project.location());
        consent = consent.create_datasets_in(location.ok_or(UsageError::NoLocation)?);
    }
    Ok(consent)
}

async fn apply(plan: Plan, action: Action, format: ReportFormat) -> Result<Exit> {
    // JSON comes once, at the end, with the results. A person who is asked needs the plan now.
    if format != ReportFormat::Json {
        reports::print(plan.report(), format)?;
    }
    if format != ReportFormat::Text && action == Action::AskAndApply {
        output::note_lines(&plan.report().lines());
    }
    let pending = plan.pending();
    let must_ask = action == Action::AskAndApply && pending > 0;
    let (applied, exit);
    if plan.report().is_refused() || (must_ask && !is_confirmed(pending)) {
        reports::remark("Nothing was written.", format)?;
        (applied, exit) = (plan.decline(), Exit::Refused);
    } else {
        let progress = progress_bar("writing", pending);
        let result = plan.apply_with_progress(interruption(), &|| progress.inc(1)).await;
        progress.finish_and_clear();
        applied = result?;
        exit = if pending > 0 { print_outcomes(&applied, format)? } else { Exit::Fine };
    }
    if format == ReportFormat::Json {
        reports::print_json(&applied)?;
    }
    Ok(exit)
}

/// Completes at Ctrl-C, and never where that cannot be listened for.
async fn interruption() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

fn print_outcomes(applied: &Applied, format: ReportFormat) -> Result<Exit> {
    applied.warnings().iter().for_each(output::warn);
    let mut exit = Exit::Fine;
    let mut lines = Vec::new();
    let mut has_new_columns = false;
    for (table, outcome) in applied.outcomes() {
        match outcome {
            Outcome::Unchanged | Outcome::Created => {}
            Outcome::Updated => {
                has_new_columns |=
                    table.changes().iter().any(|change| change.rule() == Rule::ColumnAdded);
            }
            Outcome::Failed(error) => {
                reports::print_error(error, format);
                exit = exit.max(Exit::of_error(error));
            }
            Outcome::NotWritten | Outcome::Interrupted => exit = Exit::Failed,
        }
        lines.push(format!("{}: {outcome}", table.table()));
    }
    if exit != Exit::Fine {
        lines
            .push("Not every table is done. Run again: a rerun does only what is left.".to_owned());
    }
    reports::remark(&lines.join("\n"), format)?;
    if has_new_columns {
        output::note("BigQuery's writers may take some minutes to see new columns.");
    }
    Ok(exit)
}

fn is_confirmed(tables: usize) -> bool {
    const LONGEST_ANSWER: u64 = 64;
    let _ = write!(std::io::stderr(), "Apply this to {}? [y/N] ", counted(tables, "table"));
    let mut answer = String::new();
    let _ = std::io::stdin().lock().take(LONGEST_ANSWER).read_line(&mut answer);
    // A terminal echoes the answer's line break.
    if !std::io::stdin().is_terminal() {
        output::note("");
    }
    let is_confirmed = answer.trim().eq_ignore_ascii_case("y");
    if !is_confirmed {
        output::note(
            "Only `y` is consent; in a script, pass --yes (-force with the Go tool's flags).",
        );
    }
    is_confirmed
}

/// Drawn only on a terminal.
fn progress_bar(verb: &'static str, tables: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} [{bar:30}] {pos}/{len} tables")
        .unwrap_or(ProgressStyle::default_bar());
    let bar =
        ProgressBar::new(tables as u64).with_style(style.progress_chars("=> ")).with_message(verb);
    if tables > 0 {
        bar.tick();
    }
    bar
}
