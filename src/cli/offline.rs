//! `diff`, `check`, `generate` and `explain`.

use std::path::Path;

use super::args::{DiffArgs, ReviewArgs};
use super::{Exit, output, reports};
use crate::error::Result;
use crate::evolve::{Report, Rule, Target, evolve};
use crate::files::{Disk, MAX_DATA_MIB, join};
use crate::project::config::ConfigError;
use crate::project::history::Review;
use crate::schema::Schema;
use crate::source::shown;
use crate::text::counted;

pub(super) fn diff(args: &DiffArgs) -> Result<Exit> {
    let current_dir = super::project::current_dir()?;
    let read = |path: &Path| {
        Schema::from_source(&Disk::read_named(&join(&current_dir, path), MAX_DATA_MIB)?)
    };
    let report = Report::of(
        args.new.display().to_string(),
        evolve(&read(&args.old)?, &read(&args.new)?).changes,
    );
    reports::print(&report, args.format)?;
    Ok(Exit::of_report(&report))
}

fn review(args: &ReviewArgs, needs_schema_dir: bool) -> Result<Review<'static>> {
    let project = args.project.compile(args.project.load_config()?)?;
    if needs_schema_dir && project.config.schema_dir.is_none() {
        return Err(ConfigError::NoSchemaDir.into());
    }
    for table in &project.tables {
        project.config.place_of(&table.entry, args.project.env.as_deref())?;
    }
    let review = project.review(args.against.as_deref())?;
    // A setting that names a renamed column is right again once the rename is dealt with.
    if !review.refuses(|rule| rule == Rule::ColumnRenamed) {
        project.validate()?;
    }
    Ok(review)
}

fn print(review: &Review, report: &Report, remark: String, args: &ReviewArgs) -> Result<()> {
    reports::print(report, args.format)?;
    reports::remark(&remark, args.format)?;
    if review.refuses(|_| true) {
        output::note(
            "If the old form never reached a table, use --against an earlier revision, or an `allow` entry.",
        );
    }
    Ok(())
}

pub(super) fn check(args: &ReviewArgs) -> Result<Exit> {
    let review = review(args, false)?;
    let report = review.report(true);
    print(&review, &report, review.compared().to_string(), args)?;
    Ok(Exit::of_report(&report))
}

pub(super) fn generate(args: &ReviewArgs, fail_on_write: bool) -> Result<Exit> {
    const MOST_NAMED: usize = 5;
    let review = review(args, true)?;
    let written = review.write_schema_files()?;
    let report = review.report(false);
    let remark = match written.len() {
        0 if report.is_refused() => "Nothing was written.".to_owned(),
        0 => "The schema files are up to date.".to_owned(),
        1..=MOST_NAMED => format!(
            "Wrote {}.",
            written.iter().map(|path| shown(path)).collect::<Vec<_>>().join(", ")
        ),
        count => format!("Wrote {}.", counted(count, "schema file")),
    };
    print(&review, &report, remark, args)?;
    Ok(if fail_on_write && !written.is_empty() { Exit::Refused } else { Exit::of_report(&report) })
}

/// One rule or all, as Markdown, which is how `docs/rules.md` is made.
pub(super) fn explain(id: Option<&str>) -> Result<Exit> {
    let describe = |rule: &Rule| {
        let severity = match (rule.severity(Target::File), rule.severity(Target::Table)) {
            (offline, on_table) if offline == on_table => offline.to_string(),
            (offline, on_table) => format!("{offline} offline, {on_table} on a table"),
        };
        format!("## {rule} ({severity})\n\n{}\n", rule.explanation())
    };
    let text = match id {
        Some(id) => describe(&Rule::from_id(id).ok_or_else(|| ConfigError::UnknownRule {
            name: id.to_owned(),
            help: Rule::suggest(id),
        })?),
        None => {
            format!("# Rules\n\n{}", Rule::ALL.iter().map(describe).collect::<Vec<_>>().join("\n"))
        }
    };
    output::print(&text)?;
    Ok(Exit::Fine)
}
