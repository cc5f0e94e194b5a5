//! `adopt`: a config, schema files and locks for tables that exist.

mod api;
mod entries;
mod environment;
mod fit;
mod matching;
mod record;
mod roster;
mod shared;

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use crate::config::{ConfigText, Entry, FILE_NAME};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result, problem_kind};
use crate::files::{Disk, Files, MAX_SOURCE_MIB, write_if_changed};
use crate::project::{Project, open_workspace};
use crate::schema::{Column, Conversion};
use crate::source::shown;
use crate::table::{Found, LiveTable, Selection};
use crate::text::some_of;
pub use api::{Adopt, Adoption, Fate, Omission};
use entries::Entries;
use roster::Roster;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum AdoptError {
    #[error("what the project says of it already would be refused: {0}")]
    #[diagnostic(help(
        "correct its entry in {FILE_NAME}, or remove the entry and its files, and adopt it again"
    ))]
    Refused(String),
    #[error("{FILE_NAME} still has the project and the guessed tables that `init` wrote")]
    #[diagnostic(help("delete it and the schema files that `init` wrote, and run `adopt` again"))]
    Placeholders,
    #[error("its entry `{key}` has the message `{message}` already")]
    #[diagnostic(help("change the entry in {FILE_NAME}, or leave out -m"))]
    OtherMessage { key: String, message: String },
    #[error("{} exists and has no lock, so it may be someone's own work", shown(.0))]
    #[diagnostic(help("move it away, or choose another `schema_dir` in {FILE_NAME}"))]
    ForeignFile(PathBuf),
    #[error("--env adds an environment to a config that has tables, and there is none")]
    #[diagnostic(help("first adopt the production dataset, with no --env"))]
    NoTopLevel,
    #[error("no one entry of the config is for this table in the environment")]
    #[diagnostic(help(
        "if it is an entry's table under another name, set `table` in `[env.NAME.tables.KEY]`, and run this again"
    ))]
    NoEntry,
    #[error("it is the table of `{0}` at the top level or in another environment")]
    #[diagnostic(help("name the dataset of the environment that --env names"))]
    InOtherEnv(String),
}
problem_kind!(AdoptError, Config);

/// An [`Adopt`] that has been checked.
struct Request {
    selection: Selection,
    /// The config, which need not exist.
    config: PathBuf,
    env: Option<String>,
    messages: Vec<String>,
    /// Import roots to add, as absolute paths.
    include: Vec<PathBuf>,
}

/// A table that is to get an entry, or to have its entry completed.
struct Adoptee<'a> {
    live: &'a LiveTable,
    key: String,
    message: String,
}

impl Adoptee<'_> {
    fn section(&self) -> [&str; 2] {
        ["tables", &self.key]
    }
}

enum Failure {
    Whole(Error),
    /// For each table, its error if it has one. The rest can be adopted without them.
    Tables(Vec<Option<Error>>),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Whole(error)
    }
}

impl Failure {
    fn of_tables<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>, Self> {
        let results: Vec<_> = results.into_iter().collect();
        if results.iter().any(Result::is_err) {
            return Err(Self::Tables(results.into_iter().map(Result::err).collect()));
        }
        Ok(results.into_iter().flatten().collect())
    }
}

/// If no table is adopted or known, it writes nothing.
fn adopt(request: &Request, found: Vec<(String, Found)>) -> Result<Adoption> {
    let (mut adoption, mut tables) = (Adoption::new(&request.config), Vec::new());
    for (name, found) in found {
        match found {
            Found::Table(table) => tables.push(*table),
            Found::Other(kind) => adoption.leave_out(&name, Omission::NotATable(kind)),
            Found::Unreadable(error) => adoption.leave_out(&name, Omission::Failed(error)),
        }
    }
    let text = match Disk.read_text(&request.config, MAX_SOURCE_MIB)? {
        Some(source) => ConfigText::of(&source)?,
        None => ConfigText::new(&request.config),
    };
    if let Some(env) = &request.env {
        environment::adopt(request, env, text, &tables, &mut adoption)?;
        return Ok(adoption);
    }
    let mut roster = Roster::draw_up(request, text, &tables, &mut adoption)?;
    while !roster.adoptees.is_empty() || !roster.known.is_empty() {
        match attempt(request, &roster, &mut adoption) {
            Ok(()) => break,
            Err(Failure::Whole(error)) => return Err(error),
            // What the tables share is worked out again without these.
            Err(Failure::Tables(errors)) => {
                for (table, error) in std::mem::take(&mut roster.adoptees).into_iter().zip(errors) {
                    match error {
                        Some(error) => {
                            adoption.leave_out(&table.live.id.table, Omission::Failed(error))
                        }
                        None => roster.adoptees.push(table),
                    }
                }
            }
        }
    }
    Ok(adoption)
}

/// Writes nothing unless every table of the roster can be adopted.
fn attempt(request: &Request, roster: &Roster, adoption: &mut Adoption) -> Result<(), Failure> {
    let tables = &roster.adoptees;
    let others: Vec<Entry> = roster
        .entries
        .iter()
        .filter(|entry| tables.iter().all(|table| table.key != entry.key))
        .cloned()
        .collect();
    let text = roster.text_with_entries(&request.selection.dataset, &others)?;
    let (workspace, _) = open_workspace(&text.parse()?, &Disk, &roster.cache)?;
    let mut entries = Entries::new(text, &workspace, tables, &others)?;
    entries.write()?;
    loop {
        let project = Project::compile(entries.text.parse()?, &roster.cache)?;
        let review = record::judge(&project, tables, &roster.known)?;
        let verdicts = &review.judgement.verdicts;
        if record::settle_tags(&mut entries, tables, verdicts)
            || record::hold_back_successors(&mut entries, tables, &project)
        {
            entries.write_columns()?;
            continue;
        }
        for (table, lacking_columns) in
            tables.iter().zip(record::lacking_columns(tables, verdicts)?)
        {
            let fate = Fate::Adopted { message: table.message.clone(), lacking_columns };
            adoption.tables.insert(table.live.id.table.clone(), fate);
        }
        let refused = verdicts
            .iter()
            .filter(|verdict| verdict.is_refused())
            .map(|verdict| verdict.table.name().to_owned());
        adoption.warn(
            refused.collect(),
            "these tables have a refused change, so their files are left as they are",
            "run `bqschemaupdater check`",
        );
        adoption.warn(
            entries.open_columns,
            "these columns have no policy tag, though they hold a field that has one elsewhere",
            "they are declared open, with `policy_tag = \"\"`. Name a tag there, and `apply` protects them",
        );
        adoption.warn(
            entries.ignored_fields,
            "these fields cannot have a column in their tables, or might open protected data, and are ignored",
            "to store one, replace its `ignore` with another `name` or `type`, or with a `policy_tag`",
        );
        adoption.warn(
            entries.kept_descriptions,
            "these tables' descriptions are not the protos' comments, so the config has `descriptions = \"keep\"`",
            "editing a comment then changes no description that exists. Remove that line to let the comments replace them",
        );
        warn_of_conversions(adoption, &project, tables);
        warn_of_differences(adoption, &project, roster);
        write_if_changed(&request.config, &entries.text.to_string())?;
        if let Some(update) = &review.update {
            adoption.files_written = update.write(verdicts)?.len();
        }
        return Ok(());
    }
}

/// A table says what type a column has, but not how its writers convert the field.
fn warn_of_conversions(adoption: &mut Adoption, project: &Project, tables: &[Adoptee]) {
    let keys: HashSet<_> = tables.iter().map(|table| table.key.as_str()).collect();
    let columns = |conversion: Conversion| {
        let is_such = |column: &Column| {
            column.source().is_some_and(|source| source.conversion == conversion)
                && column.origin.as_ref().is_some_and(|field| field.unit.is_none())
        };
        let mut places = Vec::new();
        for table in project.tables.iter().filter(|table| keys.contains(table.name())) {
            let found = table.schema.select(is_such);
            places.extend(found.iter().map(|(path, _)| format!("{}: {path}", table.name())));
        }
        places
    };
    adoption.warn(
        columns(Conversion::Microseconds),
        "these TIMESTAMP columns are filled from integers whose unit is not known, and is taken to be microseconds",
        "give each a `unit` of \"s\", \"ms\", \"us\" or \"ns\". Any but \"us\" must then be accepted, as `generate` will say",
    );
    adoption.warn(
        columns(Conversion::Unknown),
        "`encode` cannot fill these columns from their fields, and so cannot write their tables",
        "that matters only if you encode rows with this tool. Then give the field `ignore = true`, or a new column with `name`",
    );
}

/// Warns where `plan` will have more to do than add columns.
fn warn_of_differences(adoption: &mut Adoption, project: &Project, roster: &Roster) {
    let differing = |tables: Vec<(&str, &LiveTable)>| {
        let mut places = Vec::new();
        for (key, live) in tables {
            let Some(table) = project.table(key) else { continue };
            places.extend(
                record::difference(live, &table.schema, &table.settings)
                    .map(|change| format!("{key} ({change})")),
            );
        }
        places
    };
    adoption.warn(
        differing(roster.adoptees.iter().map(|table| (table.key.as_str(), table.live)).collect()),
        "`apply` would change more than add columns in",
        "see `bqschemaupdater plan`. A label in `[defaults]` reaches every table, and a REQUIRED column with no field is relaxed",
    );
    adoption.warn(
        differing(roster.known.iter().map(|(key, live)| (key.as_str(), *live)).collect()),
        "these tables differ from their entries, which are left as they are",
        "see `bqschemaupdater plan`. If an entry was never applied, delete it and its two files, and adopt the table again",
    );
    if !roster.adoptees.is_empty() {
        adoption.warn(
            project.config.envs.keys().cloned().collect(),
            "these environments get the adopted tables' policy tags and expiry, unless they state their own",
            "run `bqschemaupdater adopt PROJECT.DATASET --env NAME` for each, or check its `policy_tags` and `expiration`",
        );
    }
}

impl Adoption {
    fn new(config: &Path) -> Self {
        Self {
            config: config.into(),
            tables: Default::default(),
            files_written: 0,
            warnings: Vec::new(),
        }
    }

    fn leave_out(&mut self, table: &str, omission: Omission) {
        self.tables.insert(table.to_owned(), Fate::LeftOut(omission));
    }

    fn warn(&mut self, places: Vec<String>, message: &str, help: &str) {
        if !places.is_empty() {
            let message = format!("{message}: {}", some_of(&places, String::clone));
            self.warnings
                .push(Diagnostic { help: Some(help.to_owned()), ..Diagnostic::new(message) });
        }
    }
}
