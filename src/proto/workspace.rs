//! The files that messages are looked for in, each opened once.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::file::File;
use super::imports::ImportGraph;
use super::model::{Definition, Linked};
use super::{DescriptorSet, Message, Roots, link, search};
use crate::error::Result;
use crate::files::{Disk, Files, MAX_SOURCE_MIB};
use crate::parallel;
use crate::source::Position;

/// Files that were opened, by path. A second tree reuses those whose text is the same.
#[derive(Default)]
pub(crate) struct FileCache(Mutex<HashMap<PathBuf, Arc<File>>>);

impl FileCache {
    fn lock(&self) -> std::sync::MutexGuard<'_, HashMap<PathBuf, Arc<File>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, path: &Path) -> Option<Arc<File>> {
        self.lock().get(path).cloned()
    }
}

/// A message to find, and the line that asks for it.
pub(crate) struct Wanted<'a> {
    pub name: &'a str,
    pub position: Option<&'a Position>,
}

pub(super) struct Tree<'a> {
    pub files: &'a dyn Files,
    pub roots: Roots,
    /// The one folder to look for messages in, if the user named it.
    pub message_dir: Option<PathBuf>,
    opened: Arc<FileCache>,
    /// The working tree's files, when this tree is an earlier revision.
    current: Option<&'a FileCache>,
}

impl Tree<'_> {
    pub fn open(&self, path: &Path) -> Result<Option<Arc<File>>> {
        if let Some(file) = self.opened.get(path) {
            return Ok(Some(file));
        }
        let Some(source) = self.files.read_text(path, MAX_SOURCE_MIB)? else { return Ok(None) };
        let unchanged = self
            .current
            .and_then(|cache| cache.get(path))
            .filter(|file| file.source.text == source.text);
        let file = unchanged.unwrap_or_else(|| File::from_source(source));
        Ok(Some(self.opened.lock().entry(path.into()).or_insert(file).clone()))
    }

    fn import(&self, import: &str) -> Result<Option<Arc<File>>> {
        for path in self.roots.paths_of(import) {
            if let Some(file) = self.open(&path)? {
                return Ok(Some(file));
            }
        }
        // Dependencies that are fetched or generated are in no revision; today's copy is all there is.
        if self.current.is_some() {
            for path in self.roots.paths_of(import) {
                if let Some(source) = Disk.read_text(&path, MAX_SOURCE_MIB)? {
                    return Ok(Some(File::from_source(source)));
                }
            }
        }
        Ok(None)
    }
}

/// Where messages come from.
pub(crate) struct Workspace<'a>(pub(super) Origin<'a>);

pub(super) enum Origin<'a> {
    Tree(Tree<'a>),
    Set(Arc<DescriptorSet>),
}

impl<'a> Workspace<'a> {
    pub fn of_tree(
        files: &'a dyn Files,
        mut roots: Roots,
        message_dir: Option<PathBuf>,
        current: Option<&'a FileCache>,
    ) -> Self {
        if let Some(folder) = &message_dir {
            roots.cover(folder);
        }
        Self(Origin::Tree(Tree { files, roots, message_dir, opened: Arc::default(), current }))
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

    pub(super) fn import(&self, import: &str) -> Result<Option<Arc<File>>> {
        let own = match &self.0 {
            Origin::Tree(tree) => tree.import(import)?,
            Origin::Set(set) => set.files.get(import).cloned(),
        };
        Ok(own.or_else(|| File::built_in(import)))
    }

    /// Links the wanted messages, and lists the files that they depend on.
    pub fn link(&self, wanted: &[Wanted]) -> Result<(Linked, Vec<PathBuf>)> {
        let homes = search::find(self, wanted)?;
        // These files are certain to be needed, so they are parsed while their imports are read.
        let (graph, ()) =
            rayon::join(|| ImportGraph::load(self, &homes), || File::parse_all(homes.iter()));
        let graph = graph?;
        let linked = link::link(&graph, wanted.iter().map(|wanted| wanted.name))?;
        let mut read: Vec<_> = graph.files.iter().map(|file| file.source.path.clone()).collect();
        match &self.0 {
            Origin::Tree(tree) => read.extend(tree.roots.read_from.clone()),
            Origin::Set(set) => read = vec![set.path.clone()],
        }
        // Built-in files go by their import paths.
        read.retain(|path| path.is_absolute());
        Ok((linked, read))
    }

    /// Whether some file declares the message. It is an error if that cannot be told.
    pub fn declares(&self, name: &str) -> Result<bool> {
        if search::find(self, &[Wanted { name, position: None }]).is_ok() {
            return Ok(true);
        }
        let files = search::everything(self).complete()?;
        let is_declared =
            files.iter().any(|file| file.outline.messages.iter().any(|own| own == name));
        search::hiding_error(name, &files).map_or(Ok(is_declared), Err)
    }

    /// Every file that a search covers, with the messages that it declares.
    pub fn survey(&self) -> Result<Vec<Surveyed>> {
        let survey = |file: Arc<File>| Surveyed {
            path: file.source.path.clone(),
            imports: file.outline.imports.iter().map(|import| import.name.clone()).collect(),
            file,
        };
        Ok(search::everything(self).complete()?.into_iter().map(survey).collect())
    }
}

/// A file that was found, and perhaps not parsed yet.
pub(crate) struct Surveyed {
    pub path: PathBuf,
    pub imports: Vec<String>,
    file: Arc<File>,
}

impl Surveyed {
    /// The file's messages, in the order of their lines.
    pub fn messages(&self) -> Result<Vec<Arc<Message>>> {
        let types = &self.file.definitions()?.types;
        let messages =
            self.file.outline.messages.iter().filter_map(|name| match types.get(name.as_str()) {
                Some(Definition::Message(message)) => Some(message.clone()),
                _ => None,
            });
        Ok(messages.collect())
    }

    /// The messages that name their table in `bigquery_opts`.
    pub fn table_messages(files: &[Self]) -> Result<Vec<Arc<Message>>> {
        let messages = parallel::try_map(files, |surveyed| {
            let mentions = |word| surveyed.file.mentions(word);
            if !(mentions("table_name") && (mentions("bigquery") || mentions("gen_bq_schema"))) {
                return Ok(Vec::new());
            }
            link::check_lookalikes(&surveyed.file, std::iter::empty)?;
            surveyed.messages()
        })?;
        Ok(messages
            .into_iter()
            .flatten()
            .filter(|message| message.options.table_name.is_some())
            .collect())
    }
}
