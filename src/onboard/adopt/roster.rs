//! Sorts a dataset's tables into those that the project has, those to adopt, and those to leave out.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::matching::{Matcher, Protos};
use super::{AdoptError, Adoptee, Adoption, Fate, Omission, Request};
use crate::compile::Profile;
use crate::config::{Config, ConfigText, Entry, SCHEMA_DIR};
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::files::{Disk, Files};
use crate::onboard::PLACEHOLDER_PROJECT;
use crate::onboard::guess::infer_roots;
use crate::project::{Evidence, Project, TablePaths, open_workspace};
use crate::proto::{FileCache, Message, Wanted};
use crate::schema::Place;
use crate::table::{DatasetId, LiveTable};
use crate::text::counted;

pub(super) struct Roster<'a> {
    pub adoptees: Vec<Adoptee<'a>>,
    /// The tables that the project has a history of, by their keys. Their entries are left alone.
    pub known: Vec<(String, &'a LiveTable)>,
    /// The entries that the config has already.
    pub entries: Vec<Entry>,
    text: ConfigText,
    /// The files that the search for messages parsed.
    pub cache: Arc<FileCache>,
}

type Match = Result<Arc<Message>, Omission>;

impl<'a> Roster<'a> {
    pub fn draw_up(
        request: &Request,
        mut text: ConfigText,
        tables: &'a [LiveTable],
        adoption: &mut Adoption,
    ) -> Result<Self> {
        let dataset = &request.selection.dataset;
        let config = text.parse()?;
        if config.place.project.as_deref() == Some(PLACEHOLDER_PROJECT) {
            return Err(AdoptError::Placeholders.into());
        }
        let is_empty = config.entries.is_empty() && !config.discover;
        if is_empty && config.place == Place::default() {
            text.set_place(&dataset.project, &dataset.dataset);
        }
        if config.schema_dir.is_none() {
            text.set_schema_dir(&free_folder(&config.folder)?);
        }
        let schema_dir = text.parse()?.schema_dir.unwrap_or_default();
        text.include(&request.include);
        let mut roster = Self {
            adoptees: Vec::new(),
            known: Vec::new(),
            entries: Vec::new(),
            text,
            cache: Arc::default(),
        };
        let mut new_tables: Vec<_> = tables.iter().collect();
        if !is_empty {
            new_tables = roster.take_listed(request, new_tables, adoption)?;
        }
        if new_tables.is_empty() {
            roster.spare_foreign_files(&schema_dir, adoption);
            return Ok(roster);
        }
        let matches = roster.find_messages(request, &new_tables, &mut adoption.warnings)?;
        let mut keys: HashSet<_> =
            roster.entries.iter().map(|entry| entry.key.to_lowercase()).collect();
        for (live, message) in new_tables.into_iter().zip(matches) {
            match message {
                Ok(message) => {
                    if is_empty && message.options.table_name.is_some() {
                        roster.text.set(&[], "profile", Profile::ProtocGenBqSchema.to_string());
                    }
                    let key = free_key(live, &mut keys);
                    roster.adoptees.push(Adoptee { live, key, message: message.name.to_string() });
                }
                Err(omission) => adoption.leave_out(&live.id.table, omission),
            }
        }
        roster.spare_foreign_files(&schema_dir, adoption);
        Ok(roster)
    }

    /// Leaves out each table whose schema file we did not write, since adopting it would replace that.
    fn spare_foreign_files(&mut self, schema_dir: &Path, adoption: &mut Adoption) {
        self.adoptees.retain(|table| {
            let TablePaths { schema, lock } = TablePaths::new(schema_dir, &table.key);
            let is_foreign = Disk.real_path(&schema).is_some() && Disk.real_path(&lock).is_none();
            if is_foreign {
                let omission = Omission::Failed(AdoptError::ForeignFile(schema).into());
                adoption.leave_out(&table.live.id.table, omission);
            }
            !is_foreign
        });
    }

    /// Deals with the tables that have an entry, and returns the rest.
    fn take_listed(
        &mut self,
        request: &Request,
        tables: Vec<&'a LiveTable>,
        adoption: &mut Adoption,
    ) -> Result<Vec<&'a LiveTable>> {
        let project = Project::compile(self.text.parse()?, &self.cache)?;
        let (config, history) = (&project.config, project.history()?);
        let evidence = Evidence::of_history(&project, &history)?;
        self.entries = project.entries().cloned().collect();
        let mut by_place = HashMap::default();
        for table in &project.tables {
            for (env, place) in config.places_of(&table.entry).current {
                by_place.entry(place).or_insert((table, env));
            }
        }
        let mut rest = Vec::new();
        for live in tables {
            let Some((table, env)) = by_place.get(&Place::from(live.id.clone())) else {
                rest.push(live);
                continue;
            };
            let (key, message) = (table.name().to_owned(), table.message().to_owned());
            let has_history = evidence.knows(&key) || evidence.adopted.contains_key(&key);
            if request.forced_message().is_some_and(|forced| forced != message) {
                adoption.leave_out(
                    &live.id.table,
                    Omission::Failed(AdoptError::OtherMessage { key, message }.into()),
                );
            } else if has_history || env.is_some() {
                adoption.tables.insert(
                    live.id.table.clone(),
                    Fate::Known { key: key.clone(), env: env.clone() },
                );
                // The files hold the top level's tags, which an environment's table does not have.
                if env.is_none() {
                    self.known.push((key, live));
                }
            } else {
                self.adoptees.push(Adoptee { live, key, message });
            }
        }
        Ok(rest)
    }

    /// The config gets an `include` only if fewer tables fail with the inferred roots.
    fn find_messages(
        &mut self,
        request: &Request,
        tables: &[&LiveTable],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Match>> {
        let config = self.text.parse()?;
        let none_parsed = FileCache::default();
        let (workspace, _) = open_workspace(&config, &Disk, &none_parsed)?;
        self.cache = workspace.cache();
        let files = workspace.survey()?;
        let mut protos = Protos::default();
        for (file, messages) in files
            .iter()
            .zip(files.par_iter().map(|file| workspace.messages_of(file)).collect::<Vec<_>>())
        {
            match messages {
                Ok(messages) => protos.parsed.push((file, messages)),
                Err(error) => protos.broken.push((file, error)),
            }
        }
        if let Some((_, error)) = protos.broken.first() {
            let message = format!(
                "no message is taken from {} that cannot be read, such as this: {}",
                counted(protos.broken.len(), "file"),
                error.message()
            );
            warnings.push(Diagnostic { message, ..error.diagnostic() });
        }
        for name in &request.messages {
            if !protos
                .parsed
                .iter()
                .flat_map(|(_, messages)| messages)
                .any(|message| *message.name == **name)
            {
                workspace.link(&[Wanted { name, position: None }])?;
            }
        }
        let matches = match_all(request, &config, &protos, &self.cache, tables)?;
        let failures = |matches: &[Match]| {
            matches.iter().filter(|found| matches!(found, Err(Omission::Failed(_)))).count()
        };
        if failures(&matches) > 0 && config.sources.roots.is_none() && self.entries.is_empty() {
            let mut text = self.text.clone();
            text.include(&infer_roots(&config.folder, &protos.parsed));
            let with_roots = match_all(request, &text.parse()?, &protos, &self.cache, tables)?;
            if failures(&with_roots) < failures(&matches) {
                self.text = text;
                return Ok(with_roots);
            }
        }
        Ok(matches)
    }

    /// The config, with a message and a place for each table that is to be adopted.
    pub fn text_with_entries(&self, dataset: &DatasetId, others: &[Entry]) -> Result<ConfigText> {
        let mut text = self.text.clone();
        let place = text.parse()?.place;
        // Any of these that gets a key is to stand before the tables.
        for section in ["policy_tags", "types", "fields", "defaults"] {
            text.section(&[section]);
        }
        for table in &self.adoptees {
            let section = table.section();
            text.set(&section, "message", &table.message);
            if place.project.as_ref() != Some(&dataset.project) {
                text.set(&section, "project", &dataset.project);
            }
            if place.dataset.as_ref() != Some(&dataset.dataset) {
                text.set(&section, "dataset", &dataset.dataset);
            }
            if table.key != table.live.id.table {
                text.set(&section, "table", &table.live.id.table);
            }
            // `discover` passes over a message that some entry names, which would lose its own table.
            for other in
                others.iter().filter(|other| other.message.as_ref() == Some(&table.message))
            {
                text.set(&["tables", &other.key], "message", &table.message);
            }
        }
        Ok(text)
    }
}

impl Request {
    fn forced_message(&self) -> Option<&str> {
        match (&self.selection.table, &self.messages[..]) {
            (Some(_), [message]) => Some(message),
            _ => None,
        }
    }
}

fn match_all(
    request: &Request,
    config: &Config,
    protos: &Protos,
    cache: &FileCache,
    tables: &[&LiveTable],
) -> Result<Vec<Match>> {
    let (workspace, _) = open_workspace(config, &Disk, cache)?;
    let mut matcher = Matcher::new(&workspace, &config.mapping, protos, &request.messages);
    let find = |table: &&LiveTable| match request.forced_message() {
        Some(_) => matcher.only_message(),
        None => matcher.message_for(table),
    };
    Ok(tables.iter().map(find).collect())
}

/// The table's name, unless another entry has that in any letter case.
fn free_key(live: &LiveTable, taken: &mut HashSet<String>) -> String {
    let mut key = live.id.table.clone();
    while !taken.insert(key.to_lowercase()) {
        key = format!("{}_{key}", live.id.dataset);
    }
    key
}

/// A name for `schema_dir` under which there are no files, or only a project's of ours.
fn free_folder(parent: &Path) -> Result<String> {
    let (mut name, mut number) = (SCHEMA_DIR.to_owned(), 1);
    loop {
        let files = Disk.list(&parent.join(&name))?;
        let has_lock =
            |key: &str| files.iter().any(|file| file.name.strip_suffix(".lock") == Some(key));
        if files.iter().all(|file| {
            file.name.ends_with(".lock") || file.name.strip_suffix(".json").is_some_and(has_lock)
        }) {
            return Ok(name);
        }
        name = if number == 1 { "bqschema".to_owned() } else { format!("bqschema{number}") };
        number += 1;
    }
}
