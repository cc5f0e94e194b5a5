//! `init`: a first config, from what the folder holds.

mod guess;

use std::io::Write;
use std::path::Path;

use foldhash::HashSet;
use heck::ToSnakeCase;

use super::builder::table_name_of;
use super::stored::StoredTable;
use super::update::Update;
use crate::diagnostic::Diagnostic;
use crate::error::{Error, ErrorKind, Result};
use crate::evolve::evolve;
use crate::files::{Disk, FileError, Files, MAX_DATA_MIB};
use crate::parallel;
use crate::project::Project;
use crate::project::config::{Config, FILE_NAME};
use crate::proto::{Roots, Workspace};
use crate::schema::Schema;
use crate::source::Source;
use crate::text::{quoted, toml_key};
use guess::{infer_roots, likely_rows};

const SCHEMA_DIR: &str = "schemas";
const MOST_TABLES: usize = 10;
const MOST_TRIED: usize = 30;

/// What the user says of the new project.
pub(crate) struct Request {
    /// With none, the messages are guessed.
    pub messages: Vec<String>,
    pub project: String,
    pub dataset: String,
}

pub(crate) struct Initialised {
    pub tables: usize,
    pub files: usize,
    pub warnings: Vec<Diagnostic>,
}

/// A table of the new config.
struct NewTable<'a> {
    key: String,
    message: &'a str,
    unsigned: Unsigned,
}

/// How a table stores `uint64` and `fixed64`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unsigned {
    AsProfileSays,
    Numeric,
}

impl<'a> NewTable<'a> {
    fn of(message: &'a str, unsigned: Unsigned) -> Self {
        Self { key: table_name_of(message), message, unsigned }
    }
}

/// A config that is yet to be given its tables.
struct NewConfig<'a> {
    request: &'a Request,
    path: &'a Path,
    include: Vec<String>,
    discover: bool,
}

pub(crate) fn init(folder: &Path, request: &Request) -> Result<Initialised> {
    let path = folder.join(FILE_NAME);
    if path.symlink_metadata().is_ok() {
        return Err(FileError::Exists(path).into());
    }
    let mut warnings = Vec::new();
    let (config, messages) = survey(request, folder, &path, &mut warnings)?;
    let (text, project) = config.compile(&config.tables(&messages)?)?;
    let written =
        std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|cause| FileError::Write { path: path.clone(), cause })?;
    let mut schema_files = 0;
    for table in &project.tables {
        let Some(paths) = project.paths_of(table) else { continue };
        let (stored, verdict) = (StoredTable::read(&Disk, &paths)?, project.unjudged(table));
        let update = Update::of(&verdict, paths, &stored);
        // Files that say something else are a baseline, which only `generate` may replace.
        if stored.lock.is_none() && (stored.schema.is_none() || update.has_current_schema()) {
            update.write(&verdict)?;
            schema_files += usize::from(stored.schema.is_none());
        }
    }
    Ok(Initialised { tables: project.tables.len(), files: schema_files, warnings })
}

/// Chooses the import roots, and the messages to make tables of.
fn survey<'a>(
    request: &'a Request,
    folder: &Path,
    path: &'a Path,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(NewConfig<'a>, Vec<String>)> {
    let mut files = Workspace::under(Roots::detect(&Disk, folder)?).survey()?;
    files.retain(|file| file.path.starts_with(folder));
    let parsed: Vec<_> = parallel::map(&files, |file| (file, file.messages().unwrap_or_default()));
    let discover = parsed
        .iter()
        .flat_map(|(_, messages)| messages)
        .any(|message| message.options.table_name.is_some());
    let is_guessing = request.messages.is_empty() && !discover;
    let mut messages = if is_guessing {
        likely_rows(&parsed).into_iter().take(MOST_TRIED).collect()
    } else {
        request.messages.clone()
    };

    // No `include` at all is best, unless the inferred roots compile more.
    let mut config = NewConfig { request, path, include: Vec::new(), discover };
    let mut failures = config.failures(&messages);
    if !failures.is_empty() {
        let inferred = NewConfig { include: infer_roots(folder, &parsed), ..config };
        let remaining = inferred.failures(&messages);
        if remaining.len() < failures.len() {
            (config, failures) = (inferred, remaining);
        }
    }
    if is_guessing {
        for (message, error) in failures {
            messages.retain(|other| *other != message);
            if error.kind() == ErrorKind::Proto {
                let message = format!("{message} is left out: {}", error.message());
                warnings.push(Diagnostic { message, ..error.diagnostic() });
            }
        }
        messages.truncate(MOST_TABLES);
    }
    Ok((config, messages))
}

impl NewConfig<'_> {
    /// The messages that do not compile, each tried alone. Discovery's failure has no name.
    fn failures(&self, messages: &[String]) -> Vec<(String, Error)> {
        let mut failures = Vec::new();
        for message in messages {
            if let Err(error) = self.compile(&[NewTable::of(message, Unsigned::AsProfileSays)]) {
                failures.push((message.clone(), error));
            }
        }
        if self.discover
            && let Err(error) = self.compile(&[])
        {
            failures.push((String::new(), error));
        }
        failures
    }

    /// Each message takes the key of a schema file which it matches, or else its own name.
    fn tables<'m>(&self, messages: &'m [String]) -> Result<Vec<NewTable<'m>>> {
        let files = self.schema_files()?;
        let (mut tables, mut taken) = (Vec::new(), HashSet::default());
        for message in messages {
            let usual = self.schema_of(message, Unsigned::AsProfileSays)?;
            let numeric = self.schema_of(message, Unsigned::Numeric)?;
            let is_same = |a: &Schema, b: &Schema| evolve(a, b).changes.is_empty();
            let matching =
                files.iter().filter(|(_, file)| is_same(file, &usual) || is_same(file, &numeric));
            let mut keys = matching.map(|(key, _)| key.clone()).chain([table_name_of(message)]);
            let key = keys
                .find(|key| taken.insert(key.clone()))
                .unwrap_or_else(|| message.to_snake_case());
            // A table that has a schema file may exist already, and must keep its types.
            let may_be_numeric = match files.iter().find(|(name, _)| *name == key) {
                Some((_, file)) => evolve(file, &numeric).is_safe(),
                None => true,
            };
            let unsigned = if may_be_numeric && !is_same(&usual, &numeric) {
                Unsigned::Numeric
            } else {
                Unsigned::AsProfileSays
            };
            tables.push(NewTable { key, message, unsigned });
        }
        Ok(tables)
    }

    /// The schemas that the folder holds already, each with its key.
    fn schema_files(&self) -> Result<Vec<(String, Schema)>> {
        let folder = self.path.with_file_name(SCHEMA_DIR);
        let mut files = Vec::new();
        for file in Disk.list(&folder)? {
            if let Some(key) = file.name.strip_suffix(".json")
                && let Ok(Some(source)) = Disk.read_text(&folder.join(&file.name), MAX_DATA_MIB)
                && let Ok(schema) = Schema::from_source(&source)
            {
                files.push((key.to_owned(), schema));
            }
        }
        Ok(files)
    }

    fn schema_of(&self, message: &str, unsigned: Unsigned) -> Result<Schema> {
        let (_, project) = self.compile(&[NewTable::of(message, unsigned)])?;
        Ok(project.tables[0].schema.clone())
    }

    fn compile(&self, tables: &[NewTable]) -> Result<(String, Project)> {
        let text = self.text(tables);
        let project = Project::compile(Config::parse(&Source::new(self.path, text.as_str()))?)?;
        Ok((text, project))
    }

    fn text(&self, tables: &[NewTable]) -> String {
        let mut text = format!(
            "# Where the tables are in BigQuery.\nproject = {}\ndataset = {}\n\n# Commit these files: they remember every column that a table has had.\nschema_dir = \"{SCHEMA_DIR}\"\n",
            quoted(&self.request.project),
            quoted(&self.request.dataset)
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
        for NewTable { key, message, unsigned } in tables {
            text += &format!("\n[tables.{}]\nmessage = {}\n", toml_key(key), quoted(message));
            if *unsigned == Unsigned::Numeric {
                text += "# INT64 cannot hold the upper half of these types. Remove this if the table exists with INT64.\ntypes = { uint64 = \"NUMERIC\", fixed64 = \"NUMERIC\" }\n";
            }
        }
        text + "\n# A table with more settings:\n# [tables.orders]\n# message = \"shop.Order\"\n# partition = { field = \"created_at\", unit = \"day\" }\n# cluster = [\"customer_id\"]\n"
    }
}
