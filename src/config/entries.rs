//! The full list of tables: the config's entries, and the messages that name their own tables.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Config, ConfigError, Entry};
use crate::error::{Problem, Result};
use crate::proto::{Message, Workspace};
use crate::schema::Partitioning;
use crate::table::IdPart;
use crate::text::suggest;

/// The entries, and the files that were searched for them.
pub(crate) fn of(config: &Config, workspace: &Workspace) -> Result<(Vec<Entry>, Vec<PathBuf>)> {
    let mut entries = config.entries.clone();
    let mut searched = Vec::new();
    if config.discover {
        let files = workspace.survey()?;
        discover(config, workspace.table_messages(&files)?, &mut entries)?;
        searched.extend(files.into_iter().map(|file| file.path).filter(|path| path.is_absolute()));
    }
    check_env_tables(config, &entries)?;
    check_distinct(config, &entries)?;
    Ok((entries, searched))
}

fn discover(config: &Config, messages: Vec<Arc<Message>>, entries: &mut Vec<Entry>) -> Result<()> {
    let listed: HashSet<_> = entries.iter().filter_map(|entry| entry.message.clone()).collect();
    let mut by_key: HashMap<_, _> =
        entries.iter().enumerate().map(|(index, entry)| (entry.key.clone(), index)).collect();
    for message in messages {
        let Some(key) = &message.options.table_name else { continue };
        if listed.contains(&*message.name) {
            continue;
        }
        IdPart::Table.check(key).map_err(|problem| problem.at(&message.position))?;
        let index = *by_key.entry(key.clone()).or_insert(entries.len());
        if index == entries.len() {
            entries.push(config.entry(key));
        }
        let entry = &mut entries[index];
        if let Some(first) =
            entry.message.replace(message.name.to_string()).filter(|first| **first != *message.name)
        {
            let problem = ConfigError::SameTable {
                first,
                second: message.name.to_string(),
                table: key.clone(),
            };
            return Err(problem.at(&message.position));
        }
        entry.message_line.clone_from(&message.position);
    }
    Ok(())
}

fn check_env_tables(config: &Config, entries: &[Entry]) -> Result<()> {
    let by_key: HashMap<_, _> = entries.iter().map(|entry| (&entry.key, entry)).collect();
    for (key, restated) in config.envs.values().flat_map(|env| &env.tables) {
        let Some(entry) = by_key.get(key) else {
            let help = suggest(key, entries.iter().map(|entry| entry.key.as_str()));
            return Err(ConfigError::UnknownTable { name: key.clone(), help }.at(&restated.line));
        };
        if let Some((_, line)) = &restated.expiry
            && !matches!(entry.settings.partitioning, Some(Partitioning::Time { .. }))
        {
            return Err(ConfigError::NothingToExpire(key.clone()).at(line));
        }
    }
    Ok(())
}

fn check_distinct(config: &Config, entries: &[Entry]) -> Result<()> {
    let clash = |first: &Entry, second: &Entry, table: String| {
        let problem =
            ConfigError::SameTable { first: first.key.clone(), second: second.key.clone(), table };
        Err(problem.at(second.settings.lines.table.as_ref().or(second.message_line.as_ref())))
    };
    for env in config.envs.keys().map(|name| Some(name.as_str())).chain([None]) {
        let mut seen = HashMap::default();
        for entry in entries {
            // A table that the environment fails to restate is reported when that is used.
            let Ok(place) = config.place_of(entry, env) else { continue };
            if let Some(first) = seen.insert(place.to_string(), entry) {
                return clash(first, entry, place.to_string());
            }
        }
    }
    if config.schema_dir.is_none() {
        return Ok(());
    }
    // macOS and Windows would give both one schema file.
    let mut seen = HashMap::default();
    for entry in entries {
        if let Some(first) = seen.insert(entry.key.to_lowercase(), entry) {
            return clash(first, entry, format!("{}.json", entry.key));
        }
    }
    Ok(())
}
