//! Encoded descriptor sets, from protoc, buf or a prost build.
//!
//! `prost_types` drops custom options and features, so the bytes are decoded a second time for
//! those alone. They are put back in the form that they have in a file parsed from source.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use prost_types::uninterpreted_option::NamePart;
use prost_types::{DescriptorProto, FileDescriptorProto, FileDescriptorSet, UninterpretedOption};

use super::ProtoError;
use super::file::File;
use super::options::{EXTENSIONS, Extension, Place};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::files::{FileError, Files, MAX_DATA_MIB};
use crate::text::dotted;

#[derive(Message)]
struct RawSet {
    #[prost(message, repeated, tag = "1")]
    files: Vec<RawFile>,
}

#[derive(Message)]
struct RawFile {
    #[prost(message, repeated, tag = "4")]
    messages: Vec<RawMessage>,
    #[prost(message, optional, tag = "8")]
    options: Option<FileOptions>,
}

#[derive(Message)]
struct RawMessage {
    #[prost(message, repeated, tag = "2")]
    fields: Vec<RawField>,
    #[prost(message, repeated, tag = "3")]
    nested: Vec<RawMessage>,
    #[prost(bytes = "vec", tag = "7")]
    options: Vec<u8>,
}

#[derive(Message)]
struct RawField {
    #[prost(bytes = "vec", tag = "8")]
    options: Vec<u8>,
}

#[derive(Message)]
struct FileOptions {
    #[prost(message, optional, tag = "50")]
    features: Option<Features>,
}

#[derive(Message)]
struct FieldOptions {
    #[prost(bool, tag = "16")]
    debug_redact: bool,
    #[prost(message, optional, tag = "21")]
    features: Option<Features>,
}

/// protoc takes none of these on a message or a oneof. Zero stands for a feature that is not set.
#[derive(Message)]
struct Features {
    #[prost(int32, tag = "1")]
    field_presence: i32,
    #[prost(int32, tag = "5")]
    message_encoding: i32,
}

impl Features {
    fn to_option(&self) -> UninterpretedOption {
        let Self { field_presence, message_encoding } = self;
        UninterpretedOption {
            name: vec![NamePart { name_part: "features".to_owned(), is_extension: false }],
            aggregate_value: Some(format!(
                "field_presence : {field_presence} message_encoding : {message_encoding}"
            )),
            ..Default::default()
        }
    }
}

#[derive(Message)]
struct WithLuciOption {
    #[prost(bytes = "vec", repeated, tag = "74700")]
    pieces: Vec<Vec<u8>>,
}

#[derive(Message)]
struct WithPluginOption {
    #[prost(bytes = "vec", repeated, tag = "1021")]
    pieces: Vec<Vec<u8>>,
}

pub(crate) struct DescriptorSet {
    pub(super) path: PathBuf,
    pub(super) files: HashMap<String, Arc<File>>,
    has_comments: bool,
}

impl DescriptorSet {
    pub fn read(files: &dyn Files, path: &Path) -> Result<Self> {
        let bytes =
            files.read(path, MAX_DATA_MIB)?.ok_or_else(|| FileError::Missing(path.into()))?;
        Self::decode(path, &bytes)
    }

    /// The set that holds `message`'s file and all that it imports.
    pub fn of_message(message: &MessageDescriptor) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut seen = foldhash::HashSet::default();
        let mut pending = vec![message.parent_file()];
        while let Some(file) = pending.pop() {
            if seen.insert(file.name().to_owned()) {
                prost::encoding::bytes::encode(1, &file.encode_to_vec(), &mut bytes);
                pending.extend(file.dependencies());
            }
        }
        Self::decode(Path::new("the descriptor pool"), &bytes)
    }

    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self> {
        let invalid = |reason: String| ProtoError::BadDescriptorSet { path: path.into(), reason };
        let malformed = |error: prost::DecodeError| invalid(error.to_string());
        let mut files = FileDescriptorSet::decode(bytes).map_err(malformed)?.file;
        let raw = RawSet::decode(bytes).map_err(malformed)?;
        if files.is_empty() {
            return Err(invalid("it holds no files".to_owned()).into());
        }
        let ours: Vec<_> =
            EXTENSIONS.iter().filter(|ours| !is_someone_elses(ours, &files)).collect();
        for (file, raw) in files.iter_mut().zip(&raw.files) {
            if let (Some(options), Some(raw)) = (&mut file.options, &raw.options) {
                options.uninterpreted_option.extend(raw.features.as_ref().map(Features::to_option));
            }
            restore(&mut file.message_type, &raw.messages, &ours).map_err(malformed)?;
        }
        Ok(Self {
            path: path.into(),
            has_comments: files.iter().any(|file| file.source_code_info.is_some()),
            files: files
                .into_iter()
                .map(|file| (file.name().to_owned(), File::from_descriptor(file)))
                .collect(),
        })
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

/// Whether the set gives the extension's number to another option and does not declare ours.
fn is_someone_elses(ours: &Extension, files: &[FileDescriptorProto]) -> bool {
    let extendee = if ours.place == Place::Field {
        "protobuf.FieldOptions"
    } else {
        "protobuf.MessageOptions"
    };
    let claims = files.iter().flat_map(|file| {
        let at_number = file
            .extension
            .iter()
            .filter(|e| e.number() == ours.number && e.extendee().ends_with(extendee));
        at_number.map(|extension| dotted(file.package(), extension.name()))
    });
    let claims: Vec<_> = claims.collect();
    !claims.is_empty() && !claims.iter().any(|name| name == ours.name)
}

fn restore(
    messages: &mut [DescriptorProto],
    raw: &[RawMessage],
    ours: &[&Extension],
) -> Result<(), prost::DecodeError> {
    for (message, raw) in messages.iter_mut().zip(raw) {
        if let Some(options) = &mut message.options {
            options.uninterpreted_option.extend(uninterpreted(&raw.options, Place::Message, ours)?);
        }
        for (field, raw) in message.field.iter_mut().zip(&raw.fields) {
            let Some(options) = &mut field.options else { continue };
            options.uninterpreted_option.extend(uninterpreted(&raw.options, Place::Field, ours)?);
            let FieldOptions { debug_redact, features } = FieldOptions::decode(&*raw.options)?;
            if debug_redact {
                options.uninterpreted_option.push(UninterpretedOption {
                    name: vec![NamePart {
                        name_part: "debug_redact".to_owned(),
                        is_extension: false,
                    }],
                    identifier_value: Some("true".to_owned()),
                    ..Default::default()
                });
            }
            options.uninterpreted_option.extend(features.as_ref().map(Features::to_option));
        }
        restore(&mut message.nested_type, &raw.nested, ours)?;
    }
    Ok(())
}

fn uninterpreted(
    options: &[u8],
    place: Place,
    ours: &[&Extension],
) -> Result<Vec<UninterpretedOption>, prost::DecodeError> {
    let mut found = Vec::new();
    for extension in ours.iter().filter(|extension| extension.place == place) {
        let pieces = match extension.number {
            74700 => WithLuciOption::decode(options)?.pieces,
            _ => WithPluginOption::decode(options)?.pieces,
        };
        if !pieces.is_empty() {
            // On the wire, the pieces of one message merge by concatenation.
            let value = DynamicMessage::decode(extension.descriptor(), &*pieces.concat())?;
            found.push(UninterpretedOption {
                name: vec![NamePart {
                    name_part: format!(".{}", extension.name),
                    is_extension: true,
                }],
                aggregate_value: Some(value.to_text_format()),
                ..Default::default()
            });
        }
    }
    Ok(found)
}
