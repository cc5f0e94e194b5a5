//! `init`: a first config, from what the folder holds.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use heck::ToSnakeCase;
use rayon::prelude::*;

use super::args::InitArgs;
use super::{Exit, UsageError, output};
use crate::error::Result;
use crate::files::{Disk, FileError, write_if_changed};
use crate::project::Project;
use crate::project::config::{Config, FILE_NAME};
use crate::proto::{Message, Roots, Surveyed, Workspace};
use crate::source::Source;
use crate::text::{counted, quoted, toml_key};

const MOST_TABLES: usize = 10;
const MOST_TRIED: usize = 30;

struct Draft<'a> {
    args: &'a InitArgs,
    path: PathBuf,
    include: Vec<String>,
    discover: bool,
}

pub(super) fn run(args: &InitArgs) -> Result<Exit> {
    let folder = super::project::current_dir()?;
    let path = folder.join(FILE_NAME);
    if path.symlink_metadata().is_ok() {
        return Err(UsageError::Exists(path).into());
    }
    let roots = Roots::detect(&Disk, &folder)?;
    let has_declared_roots = roots.read_from.is_some();
    let mut files = Workspace::of_tree(&Disk, roots, None, None).survey();
    files.retain(|file| file.path.starts_with(&folder));
    let parsed: Vec<_> =
        files.par_iter().map(|file| (file, file.messages().unwrap_or_default())).collect();
    let draft = Draft {
        args,
        path,
        include: if has_declared_roots { Vec::new() } else { infer_roots(&folder, &parsed) },
        discover: parsed
            .iter()
            .flat_map(|(_, messages)| messages)
            .any(|message| message.options.table_name.is_some()),
    };

    let mut messages = args.message.clone();
    if messages.is_empty() && !draft.discover {
        let compiles = |name: &String| draft.compile(std::slice::from_ref(name)).is_ok();
        messages = likely_rows(&parsed)
            .into_iter()
            .take(MOST_TRIED)
            .filter(compiles)
            .take(MOST_TABLES)
            .collect();
    }
    let (text, project) = draft.compile(&messages)?;
    let written =
        std::fs::File::create_new(&draft.path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|cause| FileError::Write { path: draft.path.clone(), cause })?;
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
            "Next: review its project, dataset and tables, commit, and try `bqschemaupdater plan --local tables`."
        }
    };
    let (tables, schema_files) =
        (counted(project.tables.len(), "table"), counted(schema_files, "schema file"));
    output::say(&format!("Wrote {FILE_NAME} with {tables}, and {schema_files}.\n{next}"))?;
    Ok(Exit::Fine)
}

impl Draft<'_> {
    fn compile(&self, messages: &[String]) -> Result<(String, Project)> {
        let text = self.text(messages);
        let project =
            Project::compile(Config::parse(&Source::new(&self.path, text.as_str()))?, |_| true)?;
        Ok((text, project))
    }

    fn text(&self, messages: &[String]) -> String {
        let mut text = format!(
            "# Where the tables are in BigQuery.\nproject = {}\ndataset = {}\n\n# Commit these files: they remember every column that a table has had.\nschema_dir = \"schemas\"\n",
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
        let mut keys = HashSet::default();
        for message in messages {
            let short = short_name(message).to_snake_case();
            let key = if keys.insert(short.clone()) { short } else { message.to_snake_case() };
            text += &format!("\n[tables.{}]\nmessage = {}\n", toml_key(&key), quoted(message));
        }
        text + "\n# A table with more settings:\n# [tables.orders]\n# message = \"shop.Order\"\n# partition = { field = \"created_at\", unit = \"day\" }\n# cluster = [\"customer_id\"]\n"
    }
}

type Parsed<'a> = (&'a Surveyed, Vec<Arc<Message>>);

fn short_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The folders from which the files' imports, or else their packages, lead to them.
fn infer_roots(folder: &Path, files: &[Parsed]) -> Vec<String> {
    let mut by_name: HashMap<_, Vec<&Path>> = HashMap::default();
    for (file, _) in files {
        by_name.entry(file.path.file_name()).or_default().push(&file.path);
    }
    let root_of = |path: &Path, tail: &Path| {
        path.ends_with(tail)
            .then(|| path.ancestors().nth(tail.components().count()).map(Path::to_owned))?
    };
    let mut roots = BTreeSet::new();
    for (file, messages) in files {
        for import in file.imports.iter().map(Path::new) {
            let homes = by_name
                .get(&import.file_name())
                .into_iter()
                .flatten()
                .filter_map(|path| root_of(path, import));
            roots.extend(homes.max_by_key(|root| file.path.starts_with(root)));
        }
        let package = messages.first().and_then(|message| message.name.rsplit_once('.'));
        roots.extend(package.and_then(|(package, _)| {
            root_of(file.path.parent()?, Path::new(&package.replace('.', "/")))
        }));
    }
    roots.retain(|root| root.starts_with(folder));
    // Last, so that the files which no root covers can still be found.
    let is_covered =
        files.iter().all(|(file, _)| roots.iter().any(|root| file.path.starts_with(root)));
    let relative =
        roots.iter().filter_map(|root| root.strip_prefix(folder).ok()).filter(|root| *root != "");
    let mut include: Vec<_> =
        relative.map(|root| root.to_string_lossy().replace('\\', "/")).collect();
    if !include.is_empty() && (!is_covered || roots.contains(folder)) {
        include.push(".".to_owned());
    }
    include
}

/// Messages that no other message holds, those with a row's name or folder first.
fn likely_rows(files: &[Parsed]) -> Vec<String> {
    let is_rpc = |name: &str| name.ends_with("Request") || name.ends_with("Response");
    let all = || {
        files
            .iter()
            .flat_map(|(file, messages)| messages.iter().map(move |message| (file, message)))
    };
    let held = all().filter(|(_, message)| !is_rpc(&message.name)).flat_map(|(_, message)| {
        let types = message.fields.iter().filter_map(|field| field.type_spelling()).map(short_name);
        types.filter(|name| *name != short_name(&message.name))
    });
    let held: HashSet<_> = held.collect();
    let names: HashSet<_> = all().map(|(_, message)| &*message.name).collect();
    let is_nested =
        |name: &str| name.rsplit_once('.').is_some_and(|(outer, _)| names.contains(outer));
    let is_vendored = |name: &str| {
        [
            "google.protobuf.",
            "google.api.",
            "google.rpc.",
            "google.type.",
            "gen_bq_schema.",
            "bqschema.",
        ]
        .iter()
        .any(|package| name.starts_with(package))
    };
    let mut rows: Vec<_> = all()
        .filter(|(_, message)| {
            !(held.contains(short_name(&message.name))
                || is_rpc(&message.name)
                || is_nested(&message.name)
                || is_vendored(&message.name))
        })
        .collect();
    rows.sort_by_key(|(file, message)| {
        let has_row_name =
            ["Row", "Event", "Record", "Log"].iter().any(|word| message.name.ends_with(word));
        !(has_row_name || file.path.iter().any(|part| part == "bq" || part == "bigquery"))
    });
    rows.into_iter().map(|(_, message)| message.name.to_string()).collect()
}
