//! `plan` and `apply`: read every table, show the plan, ask, write, and account for each table.

use std::cell::RefCell;
use std::io::{BufRead, IsTerminal, Read, Write};

use futures_util::future::join_all;
use indicatif::{ProgressBar, ProgressStyle};

use super::args::{DeployArgs, ReportFormat};
use super::connection::Job;
use super::{Exit, UsageError, output, reports};
use crate::error::{Error, Result};
use crate::evolve::{Change, Report, Rule, TableReport};
use crate::project::Project;
use crate::table::Table;
use crate::table::apply::Applier;
use crate::table::plan::{Consent, Plan};
use crate::table::store::Store;
use crate::text::counted;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Plan { exit_code: bool },
    Apply { yes: bool },
}

pub(super) fn run(args: &DeployArgs, action: Action) -> Result<Exit> {
    run_on(args.project.compile(args.project.load_config()?)?, args, action)
}

pub(super) fn run_on(project: &Project, args: &DeployArgs, action: Action) -> Result<Exit> {
    let env = args.project.env.as_deref();
    let tables = project.tables_in(env)?;
    if tables.is_empty() {
        return Err(UsageError::NoTables.into());
    }
    project.validate()?;
    if project.config.schema_dir.is_some() {
        let report = project.report(&project.review_before_use()?);
        if report.is_refused() {
            reports::print(&report, args.format)?;
            reports::remark(
                "Compared with the schema files on disk; `generate` updates them for columns that were never committed. No table was read or written.",
                args.format,
            )?;
            return Ok(Exit::Refused);
        }
    }

    let of_env = project.config.env(env)?.and_then(|env| env.location.as_ref());
    let location = args.location.as_ref().or(of_env).or(project.config.location.as_ref());
    let consent = Consent {
        shorter_retention: args.allow_shorter_retention,
        policy_tag_change: args.allow_policy_tag_change,
        new_dataset_location: args
            .create_dataset
            .then(|| location.cloned().ok_or(UsageError::NoLocation))
            .transpose()?,
    };
    args.store.run(Deployment { tables, consent, action, format: args.format })
}

struct Deployment {
    tables: Vec<Table>,
    consent: Consent,
    action: Action,
    format: ReportFormat,
}

/// What became of one table.
enum Outcome {
    Unchanged,
    NotWritten,
    /// Its request may or may not have arrived.
    Interrupted,
    Written(Vec<Change>),
    Failed(Error),
}

impl Job for Deployment {
    type Output = Exit;

    async fn run(self, store: &impl Store) -> Result<Exit> {
        let applier = Applier { store, consent: &self.consent };
        let progress = progress_bar("reading", self.tables.len());
        let plans = applier.plan_all(&self.tables, || progress.inc(1)).await;
        progress.finish_and_clear();
        let Some(plans) = self.all_planned(plans) else { return Ok(Exit::Failed) };

        let tables = self.tables.iter().zip(&plans);
        let mut report = Report {
            tables: tables
                .map(|(table, plan)| TableReport {
                    table: table.id.to_string(),
                    changes: plan.changes.clone(),
                })
                .collect(),
        };
        let writes = plans.iter().filter(|plan| plan.writes()).count();
        reports::remark(&format!("Plan for {}\n", store.describe()), self.format)?;
        self.warn_of_change_history(&plans);
        let yes = match self.action {
            Action::Apply { yes } => yes,
            Action::Plan { exit_code } => {
                reports::print(&report, self.format)?;
                let is_pending = exit_code && writes > 0 && !report.is_refused();
                return Ok(if is_pending { Exit::Pending } else { Exit::of_report(&report) });
            }
        };

        // JSON comes once, at the end, with the results. A person who is asked needs the plan now.
        if self.format != ReportFormat::Json {
            reports::print(&report, self.format)?;
        }
        if self.format != ReportFormat::Text && !yes {
            output::note_lines(&report.lines());
        }
        let mut outcomes: Vec<_> = plans
            .iter()
            .map(|plan| {
                let is_settled = !plan.writes() && !plan.changes.iter().any(Change::is_refused);
                RefCell::new(if is_settled { Outcome::Unchanged } else { Outcome::NotWritten })
            })
            .collect();
        let exit = if report.is_refused() || !(writes == 0 || yes || is_confirmed(writes)) {
            reports::remark("Nothing was written.", self.format)?;
            Exit::Refused
        } else {
            self.write(&applier, &plans, &outcomes).await?;
            self.account(&plans, &mut outcomes, &mut report)?
        };
        if self.format == ReportFormat::Json {
            let results: Vec<_> = outcomes
                .iter()
                .zip(&plans)
                .map(|(outcome, plan)| outcome.borrow().word(plan))
                .collect();
            reports::print_json(&report, &results)?;
        }
        Ok(exit)
    }
}

impl Deployment {
    /// Prints every failure to plan, if there is any.
    fn all_planned(&self, plans: Vec<Result<Plan>>) -> Option<Vec<Plan>> {
        let mut causes = foldhash::HashSet::default();
        for error in plans
            .iter()
            .filter_map(|plan| plan.as_ref().err())
            .filter(|error| causes.insert(error.message()))
        {
            reports::print_error(error, self.format);
        }
        if !causes.is_empty() {
            output::note("Nothing was written.");
        }
        plans.into_iter().map(Result::ok).collect()
    }

    fn warn_of_change_history(&self, plans: &[Plan]) {
        for (table, _) in self.tables.iter().zip(plans).filter(|(_, plan)| plan.writes()) {
            if let Some(enabled) = table.settings.enable_change_history {
                let help = format!(
                    "unless it is set already, run:\nALTER TABLE `{}` SET OPTIONS (enable_change_history = {enabled});",
                    table.id
                );
                output::warn(&crate::Diagnostic {
                    help: Some(help),
                    ..crate::Diagnostic::new("the REST API cannot set enable_change_history")
                });
            }
        }
    }

    async fn write(
        &self,
        applier: &Applier<'_, impl Store>,
        plans: &[Plan],
        outcomes: &[RefCell<Outcome>],
    ) -> Result<()> {
        let progress = &progress_bar("writing", plans.iter().filter(|plan| plan.writes()).count());
        let work = async {
            applier.create_datasets(&self.tables, plans).await?;
            let pending =
                self.tables.iter().zip(plans).zip(outcomes).filter(|((_, plan), _)| plan.writes());
            join_all(pending.map(|((table, plan), outcome)| async move {
                outcome.replace(Outcome::Interrupted);
                let result = applier.execute(table, plan).await;
                outcome.replace(result.map_or_else(Outcome::Failed, Outcome::Written));
                progress.inc(1);
            }))
            .await;
            Ok(())
        };
        let result = tokio::select! {
            biased;
            Ok(()) = tokio::signal::ctrl_c() => Ok(()),
            result = work => result,
        };
        progress.finish_and_clear();
        result
    }

    fn account(
        &self,
        plans: &[Plan],
        outcomes: &mut [RefCell<Outcome>],
        report: &mut Report,
    ) -> Result<Exit> {
        let mut exit = Exit::Fine;
        let mut lines = Vec::new();
        let mut has_new_columns = false;
        for ((outcome, plan), table) in
            outcomes.iter_mut().map(RefCell::get_mut).zip(plans).zip(&mut report.tables)
        {
            match outcome {
                Outcome::Unchanged => {}
                Outcome::Written(remarks) => {
                    remarks.iter().for_each(|remark| {
                        output::warn(&crate::Diagnostic::new(format!(
                            "{}: {}",
                            table.table,
                            remark.message()
                        )))
                    });
                    table.changes.append(remarks);
                    has_new_columns |= plan.has(Rule::ColumnAdded) && !plan.has(Rule::TableAdded);
                }
                Outcome::Failed(error) => {
                    reports::print_error(error, self.format);
                    exit = exit.max(Exit::of_error(error));
                }
                Outcome::NotWritten | Outcome::Interrupted => exit = Exit::Failed,
            }
            lines.push(format!("{}: {}", table.table, outcome.word(plan)));
        }
        if exit != Exit::Fine {
            lines.push(
                "Not every table is done. Run again: a rerun does only what is left.".to_owned(),
            );
        }
        if plans.iter().any(Plan::writes) {
            reports::remark(&lines.join("\n"), self.format)?;
        }
        if has_new_columns {
            output::note("BigQuery's writers may take some minutes to see new columns.");
        }
        Ok(exit)
    }
}

impl Outcome {
    fn word(&self, plan: &Plan) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::NotWritten => "not written",
            Self::Interrupted => "interrupted",
            Self::Written(_) if plan.has(Rule::TableAdded) => "created",
            Self::Written(_) => "updated",
            Self::Failed(_) => "failed",
        }
    }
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
