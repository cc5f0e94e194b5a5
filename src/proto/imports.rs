//! Follows imports from some files to all that they need.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::ProtoError;
use super::file::File;
use super::origin::Origin;
use super::outline::{Import, ImportKind};
use crate::error::{Error, Problem, Result};
use crate::source::{Position, shown};

pub(super) type FileId = usize;

#[derive(Default)]
pub(super) struct ImportGraph {
    pub files: Vec<Arc<File>>,
    /// The files that loading started from.
    pub starts: Vec<FileId>,
    /// For each file, where each of its imports leads, unless it is absent.
    edges: Vec<Vec<Option<FileId>>>,
    has_absent_imports: bool,
    ids: HashMap<std::path::PathBuf, FileId>,
}

impl ImportGraph {
    pub fn load(origin: &Origin, starts: &[Arc<File>]) -> Result<Self> {
        let mut graph = Self::default();
        graph.starts = starts.iter().map(|file| graph.add(file)).collect();
        let mut resolved: HashMap<String, Result<Option<Arc<File>>>> = HashMap::default();
        // Each round opens, in parallel, what the last round's files import.
        while graph.edges.len() < graph.files.len() {
            let round = graph.files[graph.edges.len()..].to_vec();
            let names =
                round.iter().flat_map(|file| &file.outline.imports).map(|import| &import.name);
            let names: HashSet<_> = names.filter(|name| !resolved.contains_key(*name)).collect();
            let open = |name: &&String| ((*name).clone(), open(origin, name));
            resolved.par_extend(Vec::from_iter(names).par_iter().map(open));
            for file in &round {
                let edges =
                    file.outline.imports.iter().map(|import| match &resolved[&import.name] {
                        Ok(imported) => Ok(imported.as_ref().map(|file| graph.add(file))),
                        Err(error) => Err(blame(file, import, error.clone())),
                    });
                let edges: Vec<_> = edges.collect::<Result<_>>()?;
                graph.has_absent_imports |= edges.contains(&None);
                graph.edges.push(edges);
            }
        }
        graph.check_for_cycles()?;
        Ok(graph)
    }

    fn add(&mut self, file: &Arc<File>) -> FileId {
        if let Some(&id) = self.ids.get(&file.source.path) {
            return id;
        }
        self.ids.insert(file.source.path.clone(), self.files.len());
        self.files.push(file.clone());
        self.files.len() - 1
    }

    fn imports(&self, file: FileId) -> impl Iterator<Item = (&Import, Option<FileId>)> {
        self.files[file].outline.imports.iter().zip(self.edges[file].iter().copied())
    }

    /// Whether every import was found.
    pub fn is_complete(&self) -> bool {
        !self.has_absent_imports
    }

    /// The imports that were not found, of `file` and of the files that pass them on to it.
    pub fn absent_imports(&self, file: FileId) -> Vec<(&File, &Import)> {
        let mut absent = Vec::new();
        for importer in self.option_sources(file) {
            for (import, target) in self.imports(importer) {
                if target.is_none() && (importer == file || import.kind == ImportKind::Public) {
                    absent.push((&*self.files[importer], import));
                }
            }
        }
        absent
    }

    /// The files whose types `file` may use, nearest first: its imports, and their public ones.
    pub fn visible_from(&self, file: FileId) -> impl Iterator<Item = FileId> {
        let imports =
            self.imports(file).filter(|(import, _)| import.kind != ImportKind::OptionsOnly);
        self.with_public_imports(imports.filter_map(|(_, id)| id).collect())
    }

    /// The files whose options `file` may use, itself first.
    pub fn option_sources(&self, file: FileId) -> impl Iterator<Item = FileId> {
        self.with_public_imports(
            [file].iter().chain(self.edges[file].iter().flatten()).copied().collect(),
        )
    }

    fn with_public_imports(&self, mut pending: VecDeque<FileId>) -> impl Iterator<Item = FileId> {
        let mut seen = HashSet::default();
        std::iter::from_fn(move || {
            let next =
                std::iter::from_fn(|| pending.pop_front()).find(|&next| seen.insert(next))?;
            let public = self.imports(next).filter(|(import, _)| import.kind == ImportKind::Public);
            pending.extend(public.filter_map(|(_, id)| id));
            Some(next)
        })
    }

    pub fn can_see(&self, file: FileId, other: FileId) -> bool {
        self.imports(file)
            .any(|(import, id)| id == Some(other) && import.kind != ImportKind::OptionsOnly)
            || self.visible_from(file).any(|id| id == other)
    }

    /// Depth first, on a stack of its own, since a chain of imports may be very long.
    fn check_for_cycles(&self) -> Result<()> {
        let mut next_edge = vec![0; self.files.len()];
        let mut is_open = vec![false; self.files.len()];
        for &start in &self.starts {
            let mut path = vec![start];
            while let Some(&file) = path.last() {
                is_open[file] = true;
                let edge = next_edge[file];
                next_edge[file] += 1;
                match self.edges[file].get(edge) {
                    Some(&Some(target)) if is_open[target] => {
                        return Err(self.cycle(&path, target, edge));
                    }
                    Some(target) => path.extend(target),
                    None => {
                        is_open[file] = false;
                        path.pop();
                    }
                }
            }
        }
        Ok(())
    }

    fn cycle(&self, path: &[FileId], target: FileId, edge: usize) -> Error {
        const MOST_SHOWN: usize = 8;
        let name = |&file: &FileId| shown(&self.files[file].source.path);
        let mut names: Vec<_> = path.iter().skip_while(|&&file| file != target).map(name).collect();
        if names.len() > MOST_SHOWN {
            names.splice(MOST_SHOWN - 1..names.len() - 1, ["…".to_owned()]);
        }
        names.push(name(&target));
        let last = &self.files[path[path.len() - 1]];
        ProtoError::ImportCycle(names.join(" → ")).at(&position(last, &last.outline.imports[edge]))
    }
}

fn open(origin: &Origin, import: &str) -> Result<Option<Arc<File>>> {
    // Nothing outside the roots can be imported.
    if import.split('/').any(|part| matches!(part, "" | "." | "..") || part.contains(['\\', ':'])) {
        return Err(ProtoError::BadImport(import.to_owned()).into());
    }
    origin.import(import)
}

pub(super) fn position(file: &File, import: &Import) -> Option<Position> {
    import.offset.map(|offset| file.source.at_offset(offset))
}

/// An import that leads nowhere may be a misreading of broken text, which is then the real error.
fn blame(file: &File, import: &Import, error: Error) -> Error {
    let position = position(file, import);
    match file.definitions() {
        Err(syntax) if !import.name.ends_with(".proto") => syntax,
        _ => error.or_at(position.as_ref()),
    }
}
