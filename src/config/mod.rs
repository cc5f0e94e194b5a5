//! `bqschema.toml`, checked, with its paths made absolute.

mod columns;
mod deserializer;
#[cfg(feature = "onboard")]
mod edit;
#[cfg(feature = "onboard")]
mod edit_layout;
pub(crate) mod entries;
mod env;
mod read;
mod reader;
mod tables;
pub(crate) mod unused_keys;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::compile::Mapping;
use crate::error::{Problem, Result, problem_kind};
use crate::evolve::{Dropped, DroppedField, InlineValues};
use crate::files::{Disk, MAX_SOURCE_MIB, existing, upwards};
use crate::lock::{self, Allow, Places};
use crate::proto::{DescriptorSet, Roots};
use crate::schema::Place;
use crate::source::{Position, shown};
use crate::table::Settings;
use crate::text::{suggest, toml_key};
pub(crate) use env::Env;
#[cfg(feature = "onboard")]
pub(crate) use {
    edit::{ConfigText, SCHEMA_DIR},
    edit_layout::Layout,
};

pub(crate) const FILE_NAME: &str = "bqschema.toml";

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub(crate) enum ConfigError {
    #[error("no {FILE_NAME} in {} or above it", shown(.0))]
    #[diagnostic(help("write one with `bqschemaupdater init`, or name a message with -m"))]
    NotFound(PathBuf),
    #[error("{0}")]
    #[diagnostic(help("correct the TOML on this line"))]
    Syntax(String),
    #[error("unknown key `{key}`")]
    #[diagnostic(help("{help}"))]
    UnknownKey { key: String, help: String },
    #[error("this entry has no `{0}`")]
    #[diagnostic(help("add `{0} = …` to it"))]
    MissingKey(&'static str),
    #[error("`{key}` has a value of the wrong kind")]
    #[diagnostic(help("write {expected}"))]
    WrongType { key: String, expected: String },
    #[error("unknown table `{name}`")]
    #[diagnostic(help("{help}"))]
    UnknownTable { name: String, help: String },
    #[error("unknown environment `{name}`")]
    #[diagnostic(help("{help}"))]
    UnknownEnv { name: String, help: String },
    #[error("`{name}` is no proto type that the tables use")]
    #[diagnostic(help("{help}"))]
    UnknownProtoType { name: String, help: String },
    #[error("table `{0}` has no message")]
    #[diagnostic(help("add `message = \"package.Message\"`"))]
    NoMessage(String),
    #[error(
        "table `{table}` sets its own {part}, which environment `{env}` does not restate, so this run could reach production"
    )]
    #[diagnostic(help("add:\n[env.{}.tables.{}]\n{part} = \"…\"", toml_key(env), toml_key(table)))]
    NotRestated { table: String, env: String, part: &'static str },
    #[error("`{first}` and `{second}` are both {table}")]
    #[diagnostic(help("remove one, or give it another table"))]
    SameTable { first: String, second: String, table: String },
    #[error("`{0}` is not a field path")]
    #[diagnostic(help("join up to 15 field names with dots, as in \"customer.email\""))]
    BadPath(String),
    #[error("`{0}` is not a field's full name")]
    #[diagnostic(help(
        "write the message and the field in quotes, as in [fields.\"shop.Customer.email\"]"
    ))]
    BadFieldKey(String),
    #[error("`{key}` matches no field, since no table holds a message `{message}`")]
    #[diagnostic(help(
        "if the message was renamed, give this entry its new name. Otherwise, {help}"
    ))]
    UnusedMessage { key: String, message: String, help: String },
    #[error("the named policy tag `{0}` is invalid")]
    #[diagnostic(help(
        "write a name with no `/`, and one tag: pii = \"projects/P/locations/L/taxonomies/T/policyTags/N\""
    ))]
    BadNamedTag(String),
    #[error("`{name}` is not in `[policy_tags]`")]
    #[diagnostic(help("{help}"))]
    UnknownNamedTag { name: String, help: String },
    #[error(
        "`{name}` and `{other}` are one policy tag at the top level, and two in this environment"
    )]
    #[diagnostic(help("give both the same tag here, or different ones at the top level"))]
    SplitTag { name: String, other: String },
    #[error("table `{0}` is not partitioned by time, so its partitions cannot expire")]
    #[diagnostic(help("remove this `expiration`, or give the table a `partition`"))]
    NothingToExpire(String),
    #[error("the policy tag `{tag}` is in {own}, and cannot protect a table in {location}")]
    #[diagnostic(help(
        "name a tag of that location in the environment's `policy_tags`, or correct its `location`"
    ))]
    TagElsewhere { tag: String, own: String, location: String },
    #[error("`{0}` is not the full name of a field")]
    #[diagnostic(help(
        "write it as package.Message.field, or move it to the `dropped` of a table"
    ))]
    DroppedNoField(String),
    #[error("`{0}` is in `dropped`, and the table still declares it")]
    #[diagnostic(help("delete its field and reserve the name, or remove the extra column"))]
    DroppedButDeclared(String),
    #[error("this `allow` entry names no column")]
    #[diagnostic(help("add `column = \"…\"`; an entry waives one rule on one column"))]
    AllowNeedsColumn,
    #[error("there is no `schema_dir` to write schema files to")]
    #[diagnostic(help("add `schema_dir = \"schemas\"` to {FILE_NAME}"))]
    NoSchemaDir,
}
problem_kind!(ConfigError, Config);

#[derive(Clone)]
pub(crate) enum SetSource {
    File(PathBuf),
    Decoded(Arc<DescriptorSet>),
}

/// Where messages are looked for.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    /// `None` finds them from `buf.yaml` or `go.mod`.
    pub roots: Option<Roots>,
    pub message_dir: Option<PathBuf>,
    pub descriptor_set: Option<SetSource>,
}

#[derive(Clone, Default)]
pub(crate) struct Entry {
    /// Names the table in reports, and its schema file.
    pub key: String,
    /// `None` until discovery finds it.
    pub message: Option<String>,
    pub message_line: Option<Position>,
    pub place: Place,
    pub mapping: Mapping,
    pub settings: Settings,
    pub allow: Vec<Allow>,
    pub dropped: Dropped,
}

impl Entry {
    pub fn layout(&self) -> lock::Layout {
        let Settings { partitioning, expiry, .. } = &self.settings;
        lock::Layout { partitioning: partitioning.clone(), expiry: *expiry }
    }

    pub fn protects_fields(&self) -> bool {
        self.mapping.columns.values().any(|column| column.protects())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Config {
    /// `None` for one that was made from arguments.
    pub path: Option<PathBuf>,
    pub folder: PathBuf,
    pub sources: Sources,
    /// The part of `sources` that arguments gave, which holds for earlier revisions too.
    pub overrides: Sources,
    pub schema_dir: Option<PathBuf>,
    pub against: Option<String>,
    pub discover: bool,
    pub location: Option<String>,
    pub place: Place,
    /// What every table has unless it states otherwise, as is `settings`.
    pub mapping: Mapping,
    pub settings: Settings,
    /// Where `[types]` is, if the config has it.
    pub types_line: Option<Position>,
    pub inline_values: Arc<InlineValues>,
    pub dropped: Vec<DroppedField>,
    pub envs: BTreeMap<String, Env>,
    pub entries: Vec<Entry>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&Disk::read_named(&Self::locate(path)?, MAX_SOURCE_MIB)?)
    }

    /// Only the folder is resolved: a config that is a link still belongs where the link is.
    pub fn locate(path: &Path) -> Result<PathBuf> {
        let folder =
            existing(path.parent().filter(|folder| *folder != "").unwrap_or(Path::new(".")))?;
        Ok(folder.join(path.file_name().unwrap_or_default()))
    }

    /// The nearest config at or above `start`, within its repository.
    pub fn nearest(start: &Path) -> Result<PathBuf> {
        let path = upwards(start)
            .map(|folder| folder.join(FILE_NAME))
            .find(|path| path.symlink_metadata().is_ok());
        Ok(path.ok_or_else(|| ConfigError::NotFound(start.into()))?)
    }

    pub fn override_sources(&mut self, overrides: Sources) {
        let (given, own) = (overrides.clone(), std::mem::take(&mut self.sources));
        self.sources = Sources {
            roots: given.roots.or(own.roots),
            message_dir: given.message_dir.or(own.message_dir),
            descriptor_set: given.descriptor_set.or(own.descriptor_set),
        };
        self.overrides = overrides;
    }

    /// An entry that states nothing of its own.
    pub fn entry(&self, key: &str) -> Entry {
        Entry {
            key: key.to_owned(),
            mapping: self.mapping.clone(),
            settings: tables::without_idle_filter(self.settings.clone()),
            ..Entry::default()
        }
    }

    pub fn env(&self, name: Option<&str>) -> Result<Option<&Env>> {
        let unknown = |name: &str| {
            let help = suggest(name, self.envs.keys().map(String::as_str));
            ConfigError::UnknownEnv { name: name.to_owned(), help }.into()
        };
        name.map(|name| self.envs.get(name).ok_or_else(|| unknown(name))).transpose()
    }

    /// The entry's table at the top level and in each environment.
    pub fn places_of(&self, entry: &Entry) -> Places {
        let mut places = Places::default();
        if self.path.is_some() {
            for env in std::iter::once(None).chain(self.envs.keys().cloned().map(Some)) {
                // An environment that fails to restate the table does not reach it.
                let place = self.place_of(entry, env.as_deref()).ok();
                places.current.extend(place.map(|place| (env, place)));
            }
        }
        places
    }

    pub fn place_of(&self, entry: &Entry, env_name: Option<&str>) -> Result<Place> {
        let env = self.env(env_name)?;
        let restated =
            env.and_then(|env| env.tables.get(&entry.key)).map(|restated| &restated.place);
        let levels =
            [restated, Some(&entry.place), env.map(|env| &env.all_tables.place), Some(&self.place)];
        let choose = |get: fn(&Place) -> &Option<String>| {
            levels.iter().flatten().find_map(|place| get(place).clone())
        };
        let must_restate = |part, get: fn(&Place) -> &Option<String>| match env_name {
            Some(env)
                if get(&entry.place).is_some()
                    && restated.is_none_or(|place| get(place).is_none()) =>
            {
                let problem = ConfigError::NotRestated {
                    table: entry.key.clone(),
                    env: env.to_owned(),
                    part,
                };
                Err(problem.at(&entry.settings.lines.table))
            }
            _ => Ok(choose(get)),
        };
        Ok(Place {
            project: must_restate("project", |place| &place.project)?,
            dataset: must_restate("dataset", |place| &place.dataset)?,
            table: choose(|place| &place.table).or(Some(entry.key.clone())),
        })
    }
}
