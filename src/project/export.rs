//! A project's tables in the forms that other tools take.

use std::sync::Arc;

use super::verdict::Verdict;
use super::{Project, ProjectError, ProjectTable, report_of};
use crate::compile::left_out_warnings;
use crate::diagnostic::{Diagnostic, without_repeats};
use crate::error::Result;
use crate::export::{self, Exported};
use crate::table::Settings;

/// A form to export tables in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// One table's columns, as its schema file holds them and `bq mk` takes them.
    Json,
    /// The same without the columns that no field fills. A load job needs this to fill in their defaults.
    Load,
    /// Each message's columns, one to a line.
    Tree,
    /// GoogleSQL's `CREATE TABLE`. It cannot set policy tags, so it is refused for a table that has any.
    Ddl,
    /// The same, and a tagged column is made without its tag.
    DdlWithOpenColumns,
    /// Terraform's `google_bigquery_table`.
    Terraform,
    /// A data dictionary.
    Markdown,
    /// A `sources` file for dbt.
    Dbt,
}

/// What [`Project::export`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The tables in the format that was asked for.
    pub text: String,
    /// What the text leaves out, and what the check against the files warns of.
    pub warnings: Vec<Diagnostic>,
}

impl Project {
    /// Writes out the tables, as `schema --format` does.
    ///
    /// Every format but `Load` and `Tree` holds the retired columns too. All are refused after an unsafe
    /// change, which Terraform would carry out by replacing the table.
    pub fn export(&self, format: Format) -> Result<Export> {
        self.validate()?;
        match format {
            _ if self.tables.is_empty() => return Err(ProjectError::NoTables.into()),
            Format::Json | Format::Load => _ = self.only_table()?,
            Format::Terraform if self.config.schema_dir.is_none() => {
                return Err(ProjectError::TerraformNeedsSchemaDir.into());
            }
            _ => {}
        }
        let verdicts = self.judge_before_use()?.verdicts;
        let mut warnings = report_of(&verdicts).warnings();
        let parts = match format {
            Format::Json => vec![self.schema_in_env(verdicts[0].schema()).to_json()],
            Format::Load => vec![self.load_schema_of(&self.tables[0]).to_json()],
            Format::Tree => {
                let tree = |table: &ProjectTable| {
                    let schema = self.schema_in_env(table.schema.clone());
                    export::tree(table.name(), table.message(), &schema)
                };
                self.tables.iter().map(tree).collect()
            }
            Format::Ddl | Format::DdlWithOpenColumns => {
                let tables = self.exported(&verdicts)?;
                for open in tables.iter().filter_map(export::OpenColumns::of) {
                    if format == Format::Ddl {
                        return Err(open.into());
                    }
                    warnings.push(Diagnostic::new(open.reminder()));
                }
                tables.iter().map(export::create_table).collect()
            }
            Format::Terraform => vec![export::resources(&self.exported(&verdicts)?)],
            Format::Dbt => vec![export::sources(&self.exported(&verdicts)?)],
            Format::Markdown => self.exported(&verdicts)?.iter().map(export::dictionary).collect(),
        };
        warnings.extend(without_repeats(
            self.tables.iter().flat_map(|table| left_out_warnings(&table.schema)),
        ));
        Ok(Export { text: parts.join("\n"), warnings })
    }

    fn exported<'a>(&self, verdicts: &'a [Verdict]) -> Result<Vec<Exported<'a>>> {
        let mut exported = Vec::new();
        for verdict in verdicts {
            let (table, mut schema) = (verdict.table, verdict.schema());
            // A tag that another tool manages is still on the table, and Terraform would clear it.
            if schema.has(&|column| column.known_tags() != column.policy_tags()) {
                Arc::make_mut(&mut schema).edit_each(&mut |column| {
                    if column.known_tags() != column.policy_tags() {
                        column.policy_tags = Some(column.known_tags().to_vec());
                    }
                });
            }
            let settings = self.settings_in_env(table);
            exported.push(Exported {
                key: table.name(),
                message: table.message(),
                place: self.place_of(table)?,
                schema: self.schema_in_env(schema),
                settings: Settings {
                    partitioning: verdict
                        .facts
                        .layout
                        .clone()
                        .and_then(|layout| layout.partitioning),
                    // A table that says nothing would take its dataset's expiry.
                    expiry: settings.expiry,
                    ..settings.for_new_table()
                },
            });
        }
        Ok(exported)
    }
}
