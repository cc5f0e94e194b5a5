//! Finds and links messages, wherever their files are.

use std::path::PathBuf;
use std::sync::Arc;

use super::descriptor_set::DescriptorSet;
use super::file::File;
use super::imports::ImportGraph;
use super::model::Linked;
use super::origin::{FileCache, Filter, Origin, Tree};
use super::roots::Roots;
use super::search::Wanted;
use super::{ProtoError, link, search};
use crate::error::{Error, Result};
use crate::files::Files;

/// Where messages come from.
pub(crate) struct Workspace<'a>(pub(super) Origin<'a>);

impl<'a> Workspace<'a> {
    pub fn of_tree(
        files: &'a dyn Files,
        mut roots: Roots,
        message_dir: Option<PathBuf>,
        parsed: Option<&'a FileCache>,
    ) -> Self {
        if let Some(folder) = &message_dir {
            roots.cover(folder);
        }
        Self(Origin::Tree(Tree { files, roots, message_dir, opened: Arc::default(), parsed }))
    }

    /// The files on disk under these roots.
    pub fn under(roots: Roots) -> Self {
        Self::of_tree(&crate::files::Disk, roots, None, None)
    }

    pub fn of_set(set: Arc<DescriptorSet>) -> Self {
        Self(Origin::Set(set))
    }

    pub fn cache(&self) -> Arc<FileCache> {
        match &self.0 {
            Origin::Tree(tree) => tree.opened.clone(),
            Origin::Set(_) => Arc::default(),
        }
    }

    /// Links the wanted messages, and lists the files that they depend on.
    pub fn link(&self, wanted: &[Wanted]) -> Result<(Linked, Vec<PathBuf>)> {
        let names: Vec<_> = wanted.iter().map(|wanted| wanted.name).collect();
        let (linked, graph) = self.link_from(search::find(&self.0, wanted)?, &names)?;
        let mut read: Vec<_> = graph.files.iter().map(|file| file.source.path.clone()).collect();
        match &self.0 {
            Origin::Tree(tree) => read.extend(tree.roots.read_from.clone()),
            Origin::Set(set) => read = vec![set.path.clone()],
        }
        // Built-in files go by their import paths.
        read.retain(|path| path.is_absolute());
        Ok((linked, read))
    }

    /// `homes` are the files of these messages.
    pub(super) fn link_from(
        &self,
        mut homes: Vec<Arc<File>>,
        names: &[&str],
    ) -> Result<(Linked, ImportGraph)> {
        let link = |homes: &[Arc<File>]| {
            // These messages are certain to be needed, so they are parsed while their imports are read.
            let (graph, ()) = rayon::join(
                || ImportGraph::load(&self.0, homes),
                || File::parse_all(homes.iter().zip(names.iter().copied())),
            );
            let graph = graph?;
            Ok((
                link::link(
                    &self.0,
                    &graph,
                    graph.starts.iter().copied().zip(names.iter().copied()),
                )?,
                graph,
            ))
        };
        link(&homes).or_else(|error: Error| match error.problem() {
            Some(ProtoError::UnknownExtraType(_)) => {
                homes.extend(self.well_known_files()?);
                link(&homes)
            }
            _ => Err(error),
        })
    }

    pub(super) fn well_known_files(&self) -> Result<Vec<Arc<File>>> {
        let mut files = Vec::new();
        for file in ["any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"] {
            files.extend(self.0.import(&format!("google/protobuf/{file}.proto"))?);
        }
        Ok(files)
    }

    /// Whether some file declares the message. It is an error if that cannot be told.
    pub fn declares(&self, name: &str) -> Result<bool> {
        if search::find(&self.0, &[Wanted { name, position: None }]).is_ok() {
            return Ok(true);
        }
        let files = search::everywhere(&self.0, Filter::Any).complete()?;
        let is_declared =
            files.iter().any(|file| file.outline.messages.iter().any(|own| own == name));
        search::hiding_error(name, &files).map_or(Ok(is_declared), Err)
    }
}
