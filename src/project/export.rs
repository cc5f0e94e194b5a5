//! A project's tables in the forms that other tools take.

use std::borrow::Cow;

use super::{Project, ProjectError, report_of};
use crate::compile::left_out_warnings;
use crate::diagnostic::{Diagnostic, without_repeats};
use crate::error::Result;
use crate::export::{self, Exported};
use crate::table::Settings;

/// A form to export tables in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// One message's columns, as `bq mk` takes them.
    Json,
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
    /// DDL, Terraform and Markdown hold the retired columns too. They are refused after an unsafe
    /// change, which Terraform would carry out by replacing the table.
    pub fn export(&self, format: Format) -> Result<Export> {
        self.validate()?;
        let mut warnings = Vec::new();
        let parts = match (format, &self.tables[..]) {
            (_, []) => return Err(ProjectError::NoTables.into()),
            (Format::Json, _) => {
                vec![self.schema_in_env(Cow::Borrowed(&self.only_table()?.schema)).to_json()]
            }
            (Format::Tree, tables) => tables
                .iter()
                .map(|table| {
                    export::tree(
                        table.name(),
                        table.message(),
                        &self.schema_in_env(Cow::Borrowed(&table.schema)),
                    )
                })
                .collect(),
            (Format::Ddl | Format::DdlWithOpenColumns, _) => {
                let tables = self.exported(&mut warnings)?;
                for open in tables.iter().filter_map(export::OpenColumns::of) {
                    if format == Format::Ddl {
                        return Err(open.into());
                    }
                    warnings.push(Diagnostic::new(open.reminder()));
                }
                tables.iter().map(export::create_table).collect()
            }
            (Format::Terraform, _) => {
                if self.config.schema_dir.is_none() {
                    return Err(ProjectError::TerraformNeedsSchemaDir.into());
                }
                vec![export::resources(&self.exported(&mut warnings)?)]
            }
            (Format::Markdown, _) => {
                self.exported(&mut warnings)?.iter().map(export::dictionary).collect()
            }
        };
        warnings.extend(without_repeats(
            self.tables.iter().flat_map(|table| left_out_warnings(&table.schema)),
        ));
        Ok(Export { text: parts.join("\n"), warnings })
    }

    fn exported(&self, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Exported<'_>>> {
        let verdicts = self.judge_before_use()?;
        warnings.extend(report_of(&verdicts).warnings());
        let mut exported = Vec::new();
        for verdict in verdicts {
            let table = verdict.table;
            let settings = self.settings_in_env(table);
            exported.push(Exported {
                key: table.name(),
                message: table.message(),
                place: self.place_of(table)?,
                schema: self.schema_in_env(verdict.schema),
                settings: Settings {
                    partitioning: verdict.header.partitioning,
                    // A table that says nothing would take its dataset's expiry.
                    expiry: settings.expiry,
                    ..settings.for_new_table()
                },
            });
        }
        Ok(exported)
    }
}
