//! Links the messages that an `Any` may hold, which no field names.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::file::File;
use super::imports::ImportGraph;
use super::origin::Filter;
use super::{Linked, TypeId, Wanted, Workspace, link, search};
use crate::error::Result;

impl Workspace<'_> {
    /// Links the message first, and then all that an `Any` inside it can be expected to hold: the
    /// messages of its file and of that file's imports, and Google's well-known types.
    pub fn link_with_neighbours(&self, name: &str) -> Result<Linked> {
        let mut starts = search::find(&self.0, &[Wanted { name, position: None }])?;
        starts.extend(self.well_known_files()?);
        let graph = ImportGraph::load(&self.0, &starts)?;
        self.link_files(&graph, Some((graph.starts[0], name)), 0..graph.files.len())
    }

    /// Finds a message among the neighbours of `root`, or else as `-m` would.
    pub fn link_payload(&self, root: &str, name: &str) -> Result<(Linked, TypeId)> {
        let neighbours = self.link_with_neighbours(root)?;
        if let Some(&id) = neighbours.roots.iter().find(|id| neighbours.get(**id).name() == name) {
            return Ok((neighbours, id));
        }
        let (linked, _) = self.link(&[Wanted { name, position: None }])?;
        let id = linked.roots[0];
        Ok((linked, id))
    }

    /// Links every message that could hold a protected field. Such a field is in one of the `declared`
    /// messages, or has an option.
    pub fn link_near_protected(&self, declared: &HashSet<&str>) -> Result<Linked> {
        let mut files = Vec::new();
        // Where nothing is protected, the files need not be skimmed for their imports.
        let has_options = || -> Result<bool> {
            let found = search::everywhere(&self.0, Filter::Protecting).complete()?;
            Ok(found.iter().any(|file| file.may_protect()))
        };
        if !declared.is_empty() || has_options()? {
            let all = search::everywhere(&self.0, Filter::Any).complete()?;
            files = with_importers(&all, &|file| {
                file.outline.messages.iter().any(|name| declared.contains(name.as_str()))
                    || file.may_protect()
            });
        }
        let graph = ImportGraph::load(&self.0, &files).or_else(|_| {
            files.retain(|file| ImportGraph::load(&self.0, std::slice::from_ref(file)).is_ok());
            ImportGraph::load(&self.0, &files)
        })?;
        self.link_files(&graph, None, graph.starts.iter().copied())
    }

    /// No table depends on the messages of `files`, so one that cannot be linked is only left out.
    fn link_files(
        &self,
        graph: &ImportGraph,
        root: Option<(usize, &str)>,
        files: impl Iterator<Item = usize>,
    ) -> Result<Linked> {
        let mut messages = Vec::new();
        for (id, file) in files.map(|id| (id, &graph.files[id])) {
            // Many files import descriptor.proto, but only to declare options.
            if file.definitions().is_ok()
                && !file.source.path.ends_with("google/protobuf/descriptor.proto")
            {
                messages.extend(file.outline.messages.iter().map(|name| (id, name.as_str())));
            }
        }
        let link_all =
            |messages: &[_]| link::link(&self.0, graph, root.iter().chain(messages).copied());
        link_all(&messages).or_else(|_| {
            messages.retain(|one| link::link(&self.0, graph, [*one].into_iter()).is_ok());
            link_all(&messages)
        })
    }
}

/// The wanted files, and all that may import one of them, however indirectly.
fn with_importers(files: &[Arc<File>], is_wanted: &dyn Fn(&File) -> bool) -> Vec<Arc<File>> {
    let mut importers: HashMap<_, Vec<_>> = HashMap::default();
    for (index, file) in files.iter().enumerate() {
        for import in &file.outline.imports {
            importers.entry(Path::new(&import.name).file_name()).or_default().push(index);
        }
    }
    let mut is_found: Vec<_> = files.iter().map(|file| is_wanted(file)).collect();
    let mut found: Vec<_> = (0..files.len()).filter(|&index| is_found[index]).collect();
    let mut next = 0;
    while let Some(&imported) = found.get(next) {
        // An import path may start with a Go module's, so only the file's name is compared.
        for index in importers.remove(&files[imported].source.path.file_name()).unwrap_or_default()
        {
            if !std::mem::replace(&mut is_found[index], true) {
                found.push(index);
            }
        }
        next += 1;
    }
    found.into_iter().map(|index| files[index].clone()).collect()
}
