//! `adopt --env`: records how another environment has the tables that the config has already.

use std::collections::BTreeMap;

use itertools::Itertools;
use toml_edit::InlineTable;

use super::{AdoptError, Adoption, Fate, Omission, Request, record};
use crate::config::{Config, ConfigText, Layout};
use crate::error::Result;
use crate::files::write_if_changed;
use crate::project::{Project, ProjectTable};
use crate::proto::FileCache;
use crate::schema::{Expiry, Partitioning, Place};
use crate::table::{LiveTable, location_of_tag};

type Pair<'a> = (&'a ProjectTable, &'a LiveTable);

pub(super) fn adopt(
    request: &Request,
    env: &str,
    mut text: ConfigText,
    tables: &[LiveTable],
    adoption: &mut Adoption,
) -> Result<()> {
    let project = Project::compile(text.parse()?, &FileCache::default())?;
    if project.tables.is_empty() {
        return Err(AdoptError::NoTopLevel.into());
    }
    let mut pairs = Vec::new();
    let by_name =
        project.tables.iter().into_group_map_by(|table| name_in(&project.config, table, env));
    for live in tables {
        let namesakes = by_name.get(&live.id.table).map_or(&[][..], Vec::as_slice);
        match entry_for(&project.config, env, namesakes, live) {
            Ok(table) => pairs.push((table, live)),
            Err(problem) => adoption.leave_out(&live.id.table, Omission::Failed(problem.into())),
        }
    }
    if pairs.is_empty() {
        return Ok(());
    }

    // What is said of a whole environment also reaches the tables that were adopted before.
    let is_new = !project.config.envs.contains_key(env);
    if is_new {
        let dataset = &request.selection.dataset;
        text.set(&["env", env], "project", &dataset.project);
        text.set(&["env", env], "dataset", &dataset.dataset);
    }
    write_tags(&mut text, env, &pairs)?;
    if is_new && request.selection.table.is_none() {
        write_shared_settings(&mut text, env, &pairs);
    }
    write_own_settings(&mut text, env, &pairs)?;

    let mut project = Project::compile(text.parse()?, &project.cache)?;
    write_if_changed(&request.config, &text.to_string())?;
    if project.config.schema_dir.is_some() {
        adoption.files_written = project.generate()?.written.len();
    }
    project.env = Some(env.to_owned());
    let (mut differing, mut undeclared) = (Vec::new(), Vec::new());
    for (table, live) in pairs {
        let (schema, settings) =
            (project.schema_in_env(table.schema.clone()), project.settings_in_env(table));
        let difference = record::difference(live, &schema, &settings);
        differing.extend(difference.map(|change| format!("{} ({change})", table.name())));
        for (path, _) in live.schema.select(|column| !column.policy_tags().is_empty()) {
            if schema.find_path(&path).is_some_and(|own| own.policy_tags.is_none()) {
                undeclared.push(format!("{}: {path}", table.name()));
            }
        }
        let (message, lacking_columns) =
            (table.message().to_owned(), record::lacking(live, &schema));
        adoption.tables.insert(live.id.table.clone(), Fate::Adopted { message, lacking_columns });
    }
    adoption.warn(
        undeclared,
        "these columns have a policy tag only in this environment, which a config cannot say",
        "`apply` leaves the tag, but the Terraform export would clear it. Tag the field at the top level too",
    );
    adoption.warn(
        differing,
        "`apply` would change more than add columns in",
        "see `bqschemaupdater plan` with this --env. An environment has the top level's columns, partitioning and labels",
    );
    Ok(())
}

/// The id that the table has in the environment, without its project and dataset.
fn name_in(config: &Config, table: &ProjectTable, env: &str) -> String {
    let place =
        config.place_of(&table.entry, Some(env)).or_else(|_| config.place_of(&table.entry, None));
    place.ok().and_then(|place| place.table).unwrap_or_default()
}

/// Of the entries whose tables have its name, the one that `live` belongs to.
fn entry_for<'a>(
    config: &Config,
    env: &str,
    namesakes: &[&'a ProjectTable],
    live: &LiveTable,
) -> Result<&'a ProjectTable, AdoptError> {
    let place = Place::from(live.id.clone());
    let mut free = Vec::new();
    for &table in namesakes {
        let places = config.places_of(&table.entry);
        match places.in_env(Some(env)) {
            Some(own) if *own == place => return Ok(table),
            _ if places.tables().any(|other| *other == place) => {
                return Err(AdoptError::InOtherEnv(table.name().to_owned()));
            }
            Some(own) if Some(own) != places.in_env(None) => {}
            _ => free
                .push((table, places.in_env(None).is_some_and(|top| top.dataset == place.dataset))),
        }
    }
    if free.len() > 1 {
        free.retain(|(_, has_same_dataset)| *has_same_dataset);
    }
    match free[..] {
        [(table, _)] => Ok(table),
        _ => Err(AdoptError::NoEntry),
    }
}

/// Each tag of the top level is replaced by the one that most of its columns have here.
fn write_tags(text: &mut ConfigText, env: &str, pairs: &[Pair]) -> Result<()> {
    let mut seen: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (table, live) in pairs {
        for (path, column) in table.schema.select(|column| !column.policy_tags().is_empty()) {
            let own = live.schema.find_path(&path).and_then(|own| own.policy_tags().first());
            seen.entry(&column.policy_tags()[0]).or_default().extend(own.map(String::as_str));
        }
    }
    for (tag, own) in seen {
        let commonest =
            own.into_iter().counts().into_iter().max_by_key(|&(own, count)| (count, own));
        let Some((own, _)) = commonest.filter(|(own, _)| *own != tag) else { continue };
        text.name_tag(tag);
        let config = text.parse()?;
        for (name, _) in config.mapping.policy_tags.iter().filter(|(_, named)| *named == tag) {
            text.set_in_entry(&["env", env], "policy_tags", name, own);
        }
        // A tag is in the location of its tables.
        if let (Some(top), Some(location)) = (&config.location, location_of_tag(own))
            && !top.eq_ignore_ascii_case(location)
        {
            text.set(&["env", env], "location", location);
        }
    }
    Ok(())
}

/// The table's partition expiry, if it can have one.
fn expiry_of(live: &LiveTable) -> Option<Expiry> {
    let is_by_time = matches!(live.settings.partitioning, Some(Partitioning::Time { .. }));
    is_by_time.then(|| live.settings.expiry.unwrap_or(Expiry::Never))
}

fn write_shared_settings(text: &mut ConfigText, env: &str, pairs: &[Pair]) {
    let mut expiries = pairs.iter().filter_map(|(_, live)| expiry_of(live));
    let differs = |(table, live): &Pair| {
        expiry_of(live).is_some_and(|own| own != table.settings.expiry.unwrap_or(Expiry::Never))
    };
    if let Ok(expiry) = expiries.all_equal_value()
        && pairs.iter().any(differs)
    {
        text.set(&["env", env], "expiration", expiry.to_string());
    }
    for (key, value) in Layout::of(&pairs[0].1.settings, &[]).labels {
        if pairs.iter().all(|(_, live)| live.settings.labels.get(&key) == Some(&value))
            && pairs.iter().any(|(table, _)| table.settings.labels.get(&key) != Some(&value))
        {
            text.set_in_entry(&["env", env], "labels", &key, value);
        }
    }
}

fn write_own_settings(text: &mut ConfigText, env: &str, pairs: &[Pair]) -> Result<()> {
    let config = text.parse()?;
    for (table, live) in pairs {
        let section = ["env", env, "tables", table.name()];
        if config.place_of(&table.entry, Some(env)).ok() != Some(live.id.clone().into()) {
            text.set(&section, "project", &live.id.project);
            text.set(&section, "dataset", &live.id.dataset);
        }
        let mut settings = table.settings.clone();
        config.envs[env].adjust_settings(table.name(), &mut settings);
        if let Some(expiry) =
            expiry_of(live).filter(|own| *own != settings.expiry.unwrap_or(Expiry::Never))
        {
            text.set(&section, "expiration", expiry.to_string());
        }
        let mut labels = Layout::of(&live.settings, &[]).labels;
        labels.retain(|key, value| settings.labels.get(key) != Some(value));
        if !labels.is_empty() {
            text.set(&section, "labels", InlineTable::from_iter(labels));
        }
    }
    Ok(())
}
