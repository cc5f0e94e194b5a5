//! `init`: a first config, from what the folder holds.

mod guess;

use std::io::Write;
use std::path::Path;

use foldhash::HashSet;
use heck::ToSnakeCase;

use super::args::InitArgs;
use super::project::{current_dir, table_name_of};
use super::{Exit, UsageError, output};
use crate::error::{Error, ErrorKind, Result};
use crate::evolve::evolve;
use crate::files::{Disk, FileError, Files, write_if_changed};
use crate::parallel;
use crate::project::Project;
use crate::project::config::{Config, FILE_NAME};
use crate::project::review::read_schema;
use crate::proto::{Roots, Workspace};
use crate::source::Source;
use crate::text::{counted, quoted, toml_key};
use guess::{infer_roots, likely_rows};

const SCHEMA_DIR: &str = "schemas";
const MOST_TABLES: usize = 10;
const MOST_TRIED: usize = 30;

struct Draft<'a> {
    args: &'a InitArgs,
    path: &'a Path,
    include: Vec<String>,
    discover: bool,
}

pub(super) fn run(args: &InitArgs) -> Result<Exit> {
    let folder = current_dir()?;
    let path = folder.join(FILE_NAME);
    if path.symlink_metadata().is_ok() {
        return Err(UsageError::Exists(path).into());
    }
    let (draft, messages) = survey(args, &folder, &path)?;
    let (text, project) = draft.compile(&draft.tables(&messages)?)?;
    let written =
        std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|cause| FileError::Write { path: path.clone(), cause })?;
    let mut schema_files = 0;
    for table in &project.tables {
        if let Some(path) =
            project.schema_file(table).filter(|path| path.symlink_metadata().is_err())
        {
            schema_files += usize::from(write_if_changed(&path, &table.schema.to_json())?);
        }
    }
    let next = match project.tables.len() {
        0 => "Next: add a table to it, and run `bqschemaupdater generate`.",
        _ => {
            "The tables' names are guesses. Correct them, the project and the dataset, and run `plan`\nif the tables exist. Then run `generate`, and commit."
        }
    };
    let (tables, schema_files) =
        (counted(project.tables.len(), "table"), counted(schema_files, "schema file"));
    output::say(&format!("Wrote {FILE_NAME} with {tables}, and {schema_files}.\n{next}"))?;
    Ok(Exit::Fine)
}

/// Chooses the import roots, and the messages to make tables of.
fn survey<'a>(
    args: &'a InitArgs,
    folder: &Path,
    path: &'a Path,
) -> Result<(Draft<'a>, Vec<String>)> {
    let mut files =
        Workspace::of_tree(&Disk, Roots::detect(&Disk, folder)?, None, None).survey()?;
    files.retain(|file| file.path.starts_with(folder));
    let parsed: Vec<_> = parallel::map(&files, |file| (file, file.messages().unwrap_or_default()));
    let discover = parsed
        .iter()
        .flat_map(|(_, messages)| messages)
        .any(|message| message.options.table_name.is_some());
    let is_guessing = args.message.is_empty() && !discover;
    let mut messages = match is_guessing {
        true => likely_rows(&parsed).into_iter().take(MOST_TRIED).collect(),
        false => args.message.clone(),
    };

    // No `include` at all is best, unless the inferred roots compile more.
    let mut draft = Draft { args, path, include: Vec::new(), discover };
    let mut failures = draft.failures(&messages);
    if !failures.is_empty() {
        let inferred = Draft { include: infer_roots(folder, &parsed), ..draft };
        let remaining = inferred.failures(&messages);
        if remaining.len() < failures.len() {
            (draft, failures) = (inferred, remaining);
        }
    }
    if is_guessing {
        for (message, error) in failures {
            messages.retain(|other| *other != message);
            if error.kind() == ErrorKind::Proto {
                let message = format!("{message} is left out: {}", error.message());
                output::warn(&crate::Diagnostic { message, ..error.diagnostic() });
            }
        }
        messages.truncate(MOST_TABLES);
    }
    Ok((draft, messages))
}

impl Draft<'_> {
    /// The messages that do not compile, each tried alone. Discovery's failure has no name.
    fn failures(&self, messages: &[String]) -> Vec<(String, Error)> {
        let alone = messages
            .iter()
            .map(|message| (message.clone(), self.compile(&[(table_name_of(message), message)])));
        let discovered = self.discover.then(|| (String::new(), self.compile(&[])));
        alone
            .chain(discovered)
            .filter_map(|(message, result)| Some((message, result.err()?)))
            .collect()
    }

    /// Each message with its key: that of a schema file which it matches, or else its own name.
    fn tables<'m>(&self, messages: &'m [String]) -> Result<Vec<(String, &'m String)>> {
        let folder = self.path.with_file_name(SCHEMA_DIR);
        let files = Disk.list(&folder)?.into_iter().filter_map(|file| {
            let schema = read_schema(&Disk, Some(&folder.join(&file.name))).ok()??;
            Some((file.name.strip_suffix(".json")?.to_owned(), schema))
        });
        let files: Vec<_> = files.collect();
        let mut taken = HashSet::default();
        let table = |message: &'m String| {
            let (_, project) = self.compile(&[(table_name_of(message), message)])?;
            let matching = files
                .iter()
                .filter(|(_, schema)| evolve(schema, &project.tables[0].schema).changes.is_empty());
            let mut keys = matching.map(|(key, _)| key.clone()).chain([table_name_of(message)]);
            Ok((
                keys.find(|key| taken.insert(key.clone()))
                    .unwrap_or_else(|| message.to_snake_case()),
                message,
            ))
        };
        messages.iter().map(table).collect()
    }

    fn compile(&self, messages: &[(String, &String)]) -> Result<(String, Project)> {
        let text = self.text(messages);
        let project =
            Project::compile(Config::parse(&Source::new(self.path, text.as_str()))?, |_| true)?;
        Ok((text, project))
    }

    fn text(&self, messages: &[(String, &String)]) -> String {
        let mut text = format!(
            "# Where the tables are in BigQuery.\nproject = {}\ndataset = {}\n\n# Commit these files: they remember every column that a table has had.\nschema_dir = \"{SCHEMA_DIR}\"\n",
            quoted(&self.args.project),
            quoted(&self.args.dataset)
        );
        if !self.include.is_empty() {
            let roots: Vec<_> = self.include.iter().map(|root| quoted(root)).collect();
            text += &format!(
                "\n# The folders that import paths start from.\ninclude = [{}]\n",
                roots.join(", ")
            );
        }
        if self.discover {
            text += "\n# Each message with a `bigquery_opts.table_name` is a table, with that plugin's types.\ndiscover = true\nprofile = \"protoc-gen-bq-schema\"\n";
        }
        for (key, message) in messages {
            text += &format!("\n[tables.{}]\nmessage = {}\n", toml_key(key), quoted(message));
        }
        text + "\n# A table with more settings:\n# [tables.orders]\n# message = \"shop.Order\"\n# partition = { field = \"created_at\", unit = \"day\" }\n# cluster = [\"customer_id\"]\n"
    }
}
