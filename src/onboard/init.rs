//! `init`: a first config from what the folder holds, or more tables for one that exists.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use heck::ToSnakeCase;
use itertools::Itertools;
use rayon::prelude::*;

use super::guess::{infer_roots, likely_rows};
use crate::compile::Profile;
use crate::config::{ConfigText, FILE_NAME, SCHEMA_DIR};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, ErrorKind, Result, problem_kind};
use crate::evolve::{Change, ChangeKind};
use crate::files::{
    Disk, FileError, Files, MAX_DATA_MIB, MAX_SOURCE_MIB, all_existing, existing, write_if_changed,
};
use crate::lock::evolve;
use crate::project::{Project, TablePaths, table_name_of};
use crate::proto::{FileCache, Roots, Workspace};
use crate::schema::{Kind, Schema};

pub(crate) const PLACEHOLDER_PROJECT: &str = "your-project";
const PLACEHOLDER_DATASET: &str = "your_dataset";
const MOST_TABLES: usize = 10;
const MOST_TRIED: usize = 30;
const EXAMPLE: &str = r#"
# A table with more settings:
# [tables.orders]
# message = "shop.Order"
# partition = { field = "created_at", unit = "day" }
# cluster = ["customer_id"]
"#;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum InitError {
    #[error("no message here can be made a table, so nothing was written")]
    #[diagnostic(help(
        "name one with -m, and the folder that its imports start from with -I. For tables that exist, use `bqschemaupdater adopt PROJECT.DATASET`"
    ))]
    NoTable,
    #[error("{FILE_NAME} exists, and is left as it is")]
    #[diagnostic(help("to add a table to it, name its message with -m"))]
    HasConfig,
    #[error("`{message}` is the message of the table `{key}` already")]
    #[diagnostic(help("for a second table of it, write the entry in {FILE_NAME} yourself"))]
    HasTable { message: String, key: String },
}
problem_kind!(InitError, Config);

/// Writes a first `bqschema.toml` and its schema files, as `init` does.
///
/// ```no_run
/// let mut init = bqschemaupdater::Init::new();
/// init.message("shop.Order").place("acme-prod", "events");
/// let done = init.run(".", |warning| eprintln!("{warning}"))?;
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Init {
    pub(crate) messages: Vec<String>,
    pub(crate) project: Option<String>,
    pub(crate) dataset: Option<String>,
    pub(crate) include: Vec<PathBuf>,
}

/// What [`Init::run`] wrote beside the config.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Initialised {
    /// The number of tables that it added.
    pub tables: usize,
    /// The number of new schema files.
    pub files: usize,
}

impl Init {
    /// Guesses the messages and the import roots, and leaves the tables' place to be filled in.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a table of this message, and guesses no others.
    pub fn message(&mut self, full_name: impl Into<String>) -> &mut Self {
        self.messages.push(full_name.into());
        self
    }

    /// The tables' Google Cloud project and dataset.
    pub fn place(&mut self, project: impl Into<String>, dataset: impl Into<String>) -> &mut Self {
        (self.project, self.dataset) = (Some(project.into()), Some(dataset.into()));
        self
    }

    /// Adds an import root.
    pub fn include(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.include.push(folder.into());
        self
    }

    /// Writes into `folder`. If that has a config, the messages must be named, and are added to it.
    /// `warn` is told of each message that is left out,
    /// also if that leaves none and the run fails.
    pub fn run(
        &self,
        folder: impl AsRef<Path>,
        mut warn: impl FnMut(&Diagnostic),
    ) -> Result<Initialised> {
        let request = &Self { include: all_existing(&self.include)?, ..self.clone() };
        let folder = &existing(folder.as_ref())?;
        let path = folder.join(FILE_NAME);
        if path.symlink_metadata().is_ok() {
            if self.messages.is_empty() {
                return Err(InitError::HasConfig.into());
            }
            return add_tables(request, &path, &mut warn);
        }
        let (config, messages) = survey(request, folder, &path, &mut warn)?;
        let (text, project) = config.compile(&config.tables(&messages)?)?;
        if project.tables.is_empty() {
            return Err(InitError::NoTable.into());
        }
        let written =
            std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|cause| FileError::Write { path: path.clone(), cause })?;
        Ok(Initialised { tables: project.tables.len(), files: project.write_first_files()? })
    }
}

/// What the config has stays as it is, with its comments.
fn add_tables(
    request: &Init,
    path: &Path,
    warn: &mut dyn FnMut(&Diagnostic),
) -> Result<Initialised> {
    let mut text = ConfigText::of(&Disk::read_named(path, MAX_SOURCE_MIB)?)?;
    let before = Project::compile(text.parse()?, &FileCache::default())?;
    text.include(&request.include);
    let mut taken: HashSet<_> = before.entries().map(|entry| entry.key.to_lowercase()).collect();
    let mut added = Vec::new();
    for message in request.messages.iter().map(|name| name.trim_start_matches('.')).unique() {
        if let Some(table) = before.tables.iter().find(|table| table.message() == message) {
            let (message, key) = (message.to_owned(), table.name().to_owned());
            return Err(InitError::HasTable { message, key }.into());
        }
        let mut key = table_name_of(message);
        while !taken.insert(key.to_lowercase()) {
            key = format!("{}_{key}", message.split('.').next().unwrap_or(message));
        }
        NewTable { key: key.clone(), message, unsigned: Unsigned::AsProfileSays }.write(&mut text);
        let places = [("project", &request.project), ("dataset", &request.dataset)];
        for (part, value) in
            places.into_iter().filter_map(|(part, value)| Some((part, value.as_ref()?)))
        {
            text.set(&["tables", &key], part, value);
        }
        added.push((key, message));
    }

    let has_file = |key: &str| {
        before
            .config
            .schema_dir
            .as_ref()
            .is_some_and(|folder| TablePaths::new(folder, key).schema.exists())
    };
    let mut project = Project::compile(text.parse()?, &before.cache)?;
    for (key, message) in &added {
        let (mut other, key) = (text.clone(), key.clone());
        NewTable { key: key.clone(), message, unsigned: Unsigned::Numeric }.write(&mut other);
        let numeric = Project::compile(other.parse()?, &project.cache)?;
        let schemas = project.table(&key).zip(numeric.table(&key));
        let changes =
            schemas.map(|(usual, numeric)| evolve(usual.schema(), numeric.schema()).changes);
        // A type that `[types]` has chosen stays, and so do those of a table that may exist.
        let widens = |change: &Change| matches!(change.kind(), ChangeKind::TypeChanged { before, .. } if before.kind == Kind::Int64);
        if !has_file(&key)
            && changes.is_some_and(|changes| !changes.is_empty() && changes.iter().all(widens))
        {
            (text, project) = (other, numeric);
        }
    }
    project.validate()?;
    write_if_changed(path, &text.to_string())?;
    let mut files = 0;
    // A schema file that is there already is a baseline, which only `generate` itself may replace.
    if project.config.schema_dir.is_some() && !added.iter().any(|(key, _)| has_file(key)) {
        let generated = project.generate()?;
        files = generated
            .written
            .iter()
            .filter(|path| path.extension().is_some_and(|end| end == "json"))
            .count();
        if generated.report.is_refused() {
            warn(&Diagnostic::new("a change is refused, as `generate` will explain"));
        }
    }
    Ok(Initialised { tables: added.len(), files })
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

    fn write(&self, text: &mut ConfigText) {
        let Self { key, message, unsigned } = self;
        let section = ["tables", key];
        text.set(&section, "message", *message);
        if *unsigned == Unsigned::Numeric {
            let comment = "# INT64 cannot hold the upper half of these types. Remove this if the table exists with INT64.\n";
            let types =
                toml_edit::InlineTable::from_iter([("uint64", "NUMERIC"), ("fixed64", "NUMERIC")]);
            text.set_with_comment(&section, comment, "types", types);
        }
    }
}

/// A config that is yet to be given its tables.
struct NewConfig<'a> {
    request: &'a Init,
    path: &'a Path,
    include: Vec<PathBuf>,
    discover: bool,
    /// The files that the survey parsed.
    cache: Arc<FileCache>,
}

/// Chooses the import roots, and the messages to make tables of.
fn survey<'a>(
    request: &'a Init,
    folder: &Path,
    path: &'a Path,
    warn: &mut dyn FnMut(&Diagnostic),
) -> Result<(NewConfig<'a>, Vec<String>)> {
    let roots = Roots::if_any(&request.include).map_or_else(|| Roots::detect(&Disk, folder), Ok)?;
    let workspace = Workspace::under(roots);
    let mut files = workspace.survey()?;
    files.retain(|file| file.path.starts_with(folder) || !request.include.is_empty());
    let parsed: Vec<_> = files
        .par_iter()
        .map(|file| (file, workspace.messages_of(file).unwrap_or_default()))
        .collect::<Vec<_>>();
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

    // The config gets an `include` only if more messages compile with the inferred roots.
    let mut config = NewConfig {
        request,
        path,
        include: request.include.clone(),
        discover,
        cache: workspace.cache(),
    };
    let mut failures = config.failures(&messages);
    if !failures.is_empty() && request.include.is_empty() {
        let inferred =
            NewConfig { include: infer_roots(folder, &parsed), cache: workspace.cache(), ..config };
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
                warn(&Diagnostic { message, ..error.diagnostic() });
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
        Ok(project.tables[0].schema().clone())
    }

    fn compile(&self, tables: &[NewTable]) -> Result<(String, Project)> {
        let text = self.text(tables);
        Ok((format!("{text}{EXAMPLE}"), Project::compile(text.parse()?, &self.cache)?))
    }

    fn text(&self, tables: &[NewTable]) -> ConfigText {
        let mut text = ConfigText::new(self.path);
        let Init { project, dataset, .. } = self.request;
        text.set_place(
            project.as_deref().unwrap_or(PLACEHOLDER_PROJECT),
            dataset.as_deref().unwrap_or(PLACEHOLDER_DATASET),
        );
        text.set_schema_dir(SCHEMA_DIR);
        text.include(&self.include);
        if self.discover {
            let comment = "\n# Each message with a `bigquery_opts.table_name` is a table, with that plugin's types.\n";
            text.set_with_comment(&[], comment, "discover", true);
            text.set(&[], "profile", Profile::ProtocGenBqSchema.to_string());
        }
        tables.iter().for_each(|table| table.write(&mut text));
        text
    }
}
