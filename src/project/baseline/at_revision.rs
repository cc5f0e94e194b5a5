//! A project's config and protos as a git revision has them.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::config::{Config, Entry, entries};
use crate::error::Result;
use crate::files::{Files, MAX_SOURCE_MIB};
use crate::git::Revision;
use crate::lock::SharedFacts;
use crate::project::linked_protos::LinkedProtos;
use crate::project::{Compilation, Project, compile_entries, open_workspace};
use crate::proto::Workspace;
use crate::schema::Schema;

pub(super) struct ProjectAtRevision<'a> {
    revision: &'a Revision,
    current: &'a Project,
    pub config: Config,
    workspace: OnceCell<Result<Workspace<'a>>>,
}

impl<'a> ProjectAtRevision<'a> {
    pub fn new(revision: &'a Revision, current: &'a Project) -> Result<Self> {
        Ok(Self {
            revision,
            current,
            config: config_at(revision, &current.config)?,
            workspace: OnceCell::new(),
        })
    }

    fn workspace(&self) -> Result<&Workspace<'a>> {
        let open = || Ok(open_workspace(&self.config, self.revision, &self.current.cache)?.0);
        self.workspace.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        if self.config.discover {
            return Ok(entries::of(&self.config, self.workspace()?)?.0);
        }
        let mut entries = Vec::new();
        for entry in &self.config.entries {
            // With no config to say so, a table existed if its message did.
            let message = entry.message.as_deref().unwrap_or_default();
            if self.config.path.is_some() || self.workspace()?.declares(message)? {
                entries.push(entry.clone());
            }
        }
        Ok(entries)
    }

    /// The entries' columns, and the shared facts that a lock of that time would have had for them.
    pub fn compile(&self, entries: Vec<Entry>) -> Result<(Vec<Arc<Schema>>, SharedFacts)> {
        if entries.is_empty() {
            return Ok(Default::default());
        }
        let Compilation { tables, linked, .. } = compile_entries(self.workspace()?, entries)?;
        let schemas: Vec<_> = tables.into_iter().map(|table| table.schema).collect();
        let protos = LinkedProtos::new(&linked, &self.config.mapping, &|_| false);
        let shared = SharedFacts::of(&schemas, &protos);
        Ok((schemas, shared))
    }
}

fn config_at(revision: &Revision, current: &Config) -> Result<Config> {
    let Some(path) = &current.path else { return Ok(current.clone()) };
    let mut source = revision.read_text(path, MAX_SOURCE_MIB)?;
    if source.is_none()
        && let Some(earlier_path) = revision.path_before_move(path)?
    {
        source = revision.read_text(&earlier_path, MAX_SOURCE_MIB)?;
    }
    let mut config = match source {
        Some(source) => Config::parse(&source)?,
        None => Config { path: Some(path.clone()), ..Config::default() },
    };
    config.override_sources(current.overrides.clone());
    Ok(config)
}
