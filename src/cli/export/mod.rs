//! `schema`: tables as JSON, a tree, DDL, Terraform or Markdown.

mod ddl;
mod markdown;
mod terraform;

use std::borrow::Cow;

use super::args::{SchemaArgs, SchemaFormat};
use super::{Exit, UsageError, output};
use crate::compile::left_out_warnings;
use crate::error::Result;
use crate::evolve::Refusal;
use crate::project::config::Place;
use crate::project::review::Verdict;
use crate::project::{Project, ProjectTable};
use crate::schema::Schema;
use crate::table::Settings;
use crate::text::printable;

/// A table as it exists once applied, kept columns and all.
struct Export<'a> {
    key: &'a str,
    message: &'a str,
    place: Place,
    schema: Cow<'a, Schema>,
    settings: Settings,
}

pub(super) fn run(mut args: SchemaArgs) -> Result<Exit> {
    args.project.only.extend(args.name.take());
    let project = args.project.compile(args.project.load_config()?)?;
    let text = match (args.format, &project.tables[..]) {
        (_, []) => return Err(UsageError::NoTables.into()),
        (SchemaFormat::Json, [table]) => table.schema.to_json(),
        (SchemaFormat::Json, tables) => {
            let keys: Vec<_> =
                tables.iter().take(20).map(|table| table.entry.key.as_str()).collect();
            return Err(UsageError::WhichTable(keys.join(", ")).into());
        }
        (SchemaFormat::Tree, tables) => tables.iter().map(tree).collect::<Vec<_>>().join("\n"),
        (SchemaFormat::Ddl, _) => {
            exports(project, &args)?.iter().map(ddl::create_table).collect::<Vec<_>>().join("\n")
        }
        (SchemaFormat::Terraform, _) => terraform::resources(&exports(project, &args)?),
        (SchemaFormat::Markdown, _) => {
            exports(project, &args)?.iter().map(markdown::dictionary).collect::<Vec<_>>().join("\n")
        }
    };
    let warnings = project.tables.iter().flat_map(|table| left_out_warnings(&table.schema));
    crate::diagnostic::without_repeats(warnings).iter().for_each(output::warn);
    output::print(&text)?;
    Ok(Exit::Fine)
}

/// Refused after an unsafe change, which Terraform would carry out by replacing the table.
fn exports<'a>(project: &'a Project, args: &SchemaArgs) -> Result<Vec<Export<'a>>> {
    if args.format != SchemaFormat::Markdown {
        project.validate()?;
    }
    let verdicts = project.review_before_use()?;
    let report = project.report(&verdicts);
    if report.is_refused() {
        return Err(Refusal::Unsafe(report).into());
    }
    if args.format == SchemaFormat::Terraform && project.config.schema_dir.is_none() {
        output::warn(&crate::Diagnostic::new(
            "with no `schema_dir`, retired columns are not known, and Terraform drops a column that its schema lacks",
        ));
    }
    let export = |(table, verdict): (&'a ProjectTable, Verdict<'a>)| {
        Ok(Export {
            key: &table.entry.key,
            message: table.entry.message.as_deref().unwrap_or_default(),
            place: project.config.place_of(&table.entry, args.project.env.as_deref())?,
            schema: verdict.merged,
            settings: table.settings.for_new_table(),
        })
    };
    project.tables.iter().zip(verdicts).map(export).collect()
}

fn tree(table: &ProjectTable) -> String {
    let lines: String =
        table.schema.outline().iter().map(|line| format!("{}\n", printable(line))).collect();
    format!("{} ({})\n{lines}", table.entry.key, table.entry.message.as_deref().unwrap_or_default())
}
