//! `schema`, `diff`, `check`, `generate` and `explain`.

use std::path::Path;

use itertools::Itertools;

use super::args::{CheckArgs, DiffArgs, GenerateArgs, ReviewArgs, SchemaArgs, SchemaFormat};
use super::{Exit, output, project, reports};
use crate::error::Result;
use crate::evolve::{Report, Rule, Target};
use crate::files::{Disk, MAX_DATA_MIB, current_dir, join};
use crate::lock::{Accept, evolve};
use crate::project::{Check, Format, Generated, ProjectBuilder};
use crate::schema::Schema;
use crate::source::shown;
use crate::text::counted;

pub(super) fn schema(mut args: SchemaArgs) -> Result<Exit> {
    args.project.only.extend(args.name);
    let format = match args.format {
        SchemaFormat::Json => Format::Json,
        SchemaFormat::Dbt => Format::Dbt,
        SchemaFormat::Load => Format::Load,
        SchemaFormat::Tree => Format::Tree,
        SchemaFormat::Ddl if args.allow_open_columns => Format::DdlWithOpenColumns,
        SchemaFormat::Ddl => Format::Ddl,
        SchemaFormat::Terraform => Format::Terraform,
        SchemaFormat::Markdown => Format::Markdown,
        SchemaFormat::Descriptor => {
            let project = project::load(&args.project.builder())?;
            project.validate()?;
            output::print(&project.encoder(project.only_table()?.name())?.descriptor())?;
            return Ok(Exit::Fine);
        }
    };
    let export = project::load(&args.project.builder())?.export(format)?;
    export.warnings.iter().for_each(output::warn);
    output::print(&export.text)?;
    Ok(Exit::Fine)
}

pub(super) fn diff(args: &DiffArgs) -> Result<Exit> {
    let current_dir = current_dir()?;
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

fn builder(args: &ReviewArgs) -> ProjectBuilder {
    ProjectBuilder { against: args.against.clone(), ..args.project.builder() }
}

fn print(report: &Report, remark: &str, args: &ReviewArgs) -> Result<()> {
    reports::print(report, args.format)?;
    reports::remark(remark, args.format)?;
    let has_old_form = |rule| !matches!(rule, Rule::SchemaFileStale | Rule::ColumnUnprotected);
    if report.changes().any(|(_, change)| change.is_refused() && has_old_form(change.rule())) {
        output::note(
            "If the old form is only on your branch, pass --against the branch that it started from.\nFor the hook, set `against = \"origin/main\"` in bqschema.toml.",
        );
    }
    Ok(())
}

pub(super) fn check(args: &CheckArgs) -> Result<Exit> {
    let builder = ProjectBuilder { is_staged: args.staged, ..builder(&args.review) };
    let project = project::load(&builder)?;
    let Check { report, compared } = project.check()?;
    print(&report, &compared.to_string(), &args.review)?;
    Ok(match Exit::of_report(&report) {
        Exit::Fine if args.deny_warnings => Exit::of_warnings(&report, project),
        exit => exit,
    })
}

pub(super) fn generate(args: &GenerateArgs) -> Result<Exit> {
    const MOST_NAMED: usize = 5;
    let accept = accepted(args)?;
    let project = project::load(&builder(&args.review))?;
    let Generated { report, written } = match &accept {
        Some(accept) => project.generate_accepting(accept)?,
        None => project.generate()?,
    };
    let remark = match written.len() {
        0 if report.is_refused() => "Nothing was written.".to_owned(),
        0 => "The schema files are up to date.".to_owned(),
        1..=MOST_NAMED => format!("Wrote {}.", written.iter().map(|path| shown(path)).join(", ")),
        count => format!("Wrote {}.", counted(count, "file")),
    };
    print(&report, &remark, &args.review)?;
    Ok(if args.fail_on_write && !written.is_empty() {
        Exit::Refused
    } else {
        Exit::of_report(&report)
    })
}

fn accepted(args: &GenerateArgs) -> Result<Option<Accept>> {
    let mut accept = match &args.reason {
        Some(reason) => Accept::because(reason),
        None if args.migrated => Accept::migrated(),
        None => return Ok(None),
    };
    for selector in &args.accept {
        accept = match selector.split_once('=') {
            Some((rule, pattern)) => accept.matching(rule.parse()?, pattern),
            None => accept.rule(selector.parse()?),
        };
    }
    Ok(Some(accept))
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
        Some(id) => describe(&id.parse()?),
        None => {
            format!("# Rules\n\n{}", Rule::ALL.iter().map(describe).join("\n"))
        }
    };
    output::print(&text)?;
    Ok(Exit::Fine)
}
