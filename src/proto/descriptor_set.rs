//! Encoded descriptor sets, from protoc, buf or a prost build.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use prost::bytes::Bytes;
use prost_reflect::MessageDescriptor;

use super::ProtoError;
use super::encoded_file::EncodedFile;
use super::file::File;
use super::wire::parts;
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::files::{FileError, Files};

const MAX_SET_MIB: u64 = 256;
const MAX_FILES: usize = 100_000;
/// Types, extensions and imports, in all the files together. Google's public protos have 100,000.
const MAX_NAMES: usize = 1_000_000;
const SET_FILES: u32 = 1;

pub(crate) struct DescriptorSet {
    pub(super) path: PathBuf,
    pub(super) files: HashMap<String, Arc<File>>,
    has_comments: bool,
}

impl DescriptorSet {
    pub fn read(files: &dyn Files, path: &Path) -> Result<Self> {
        let bytes =
            files.read(path, MAX_SET_MIB)?.ok_or_else(|| FileError::Missing(path.into()))?;
        Self::decode(path, bytes)
    }

    /// The set that holds `message`'s file and all that it imports.
    pub fn of_message(message: &MessageDescriptor) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut seen = foldhash::HashSet::default();
        let mut pending = vec![message.parent_file()];
        while let Some(file) = pending.pop() {
            if seen.insert(file.name().to_owned()) {
                prost::encoding::bytes::encode(SET_FILES, &file.encode_to_vec(), &mut bytes);
                pending.extend(file.dependencies());
            }
        }
        Self::decode(Path::new("the descriptor pool"), bytes)
    }

    pub fn decode(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let invalid = |reason: String| ProtoError::BadDescriptorSet { path: path.into(), reason };
        let bytes = Bytes::from(bytes);
        let mut set = Self { path: path.into(), files: HashMap::default(), has_comments: false };
        let (mut files, mut names) = (0, 0);
        for part in parts(&bytes) {
            let part = part.map_err(|error| invalid(error.to_string()))?;
            let Some(content) = part.content.filter(|_| part.number == SET_FILES) else { continue };
            let file = EncodedFile(bytes.slice_ref(content));
            let (name, outline) = file.skim().map_err(|error| invalid(error.to_string()))?;
            files += 1;
            names += outline.types().count() + outline.extensions.len() + outline.imports.len();
            if files > MAX_FILES || names > MAX_NAMES {
                return Err(invalid(format!(
                    "it has more than {MAX_FILES} files or {MAX_NAMES} types and imports"
                ))
                .into());
            }
            set.has_comments |= file.has_source_info();
            set.files.insert(name.clone(), File::from_encoded(&name, outline, file));
        }
        if set.files.is_empty() {
            return Err(invalid("it holds no files".to_owned()).into());
        }
        Ok(set)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        if self.has_comments {
            None
        } else {
            Some(Error::from(ProtoError::NoComments).diagnostic())
        }
    }
}
