//! One file of a descriptor set, which stays encoded until one of its types is needed.
//!
//! `prost_types` drops custom options and features, so those are read from the bytes, and put back
//! in the form that they have in a file parsed from source.

use prost::bytes::Bytes;
use prost::{DecodeError, Message};
use prost_types::source_code_info::Location;
use prost_types::uninterpreted_option::NamePart;
use prost_types::{DescriptorProto, FileDescriptorProto, UninterpretedOption};

use super::options::{COLUMN_NAME, EXTENSIONS, Place, encoded_option};
use super::outline::{Import, ImportKind, Outline};
use super::wire::{contents, count_parts, parts};

// Field numbers in descriptor.proto.
const FILE_MESSAGES: u32 = 4;
const FILE_OPTIONS: u32 = 8;
const FILE_SOURCE_INFO: u32 = 9;
const FILE_OPTION_IMPORTS: u32 = 15;
const MESSAGE_FIELDS: u32 = 2;
const MESSAGE_NESTED: u32 = 3;
const MESSAGE_OPTIONS: u32 = 7;
const FIELD_OPTIONS: u32 = 8;

/// A part takes up to 400 bytes once it is decoded, and a part of the source info 150. Google's
/// largest file has about a third of each.
const MAX_PARTS: usize = 500_000;
const MAX_SOURCE_INFO_PARTS: usize = 1_500_000;

#[derive(Debug, thiserror::Error)]
pub(super) enum EncodedFileError {
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    #[error(
        "one of its files has more than {MAX_PARTS} names, declarations and options, or three times as many comments and lines"
    )]
    TooLarge,
}

#[derive(Message)]
struct FileOptions {
    #[prost(message, optional, tag = "50")]
    features: Option<Features>,
}

#[derive(Message)]
struct FieldOptions {
    #[prost(bool, tag = "3")]
    deprecated: bool,
    #[prost(bool, tag = "16")]
    debug_redact: bool,
    #[prost(message, optional, tag = "21")]
    features: Option<Features>,
}

#[derive(Message)]
struct SourceInfo {
    #[prost(message, repeated, tag = "1")]
    locations: Vec<RawLocation>,
}

/// protoc copies a comment's bytes as they are, and they need not be UTF-8.
#[derive(Message)]
struct RawLocation {
    #[prost(int32, repeated, tag = "1")]
    path: Vec<i32>,
    #[prost(int32, repeated, tag = "2")]
    span: Vec<i32>,
    #[prost(bytes, optional, tag = "3")]
    leading: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "4")]
    trailing: Option<Vec<u8>>,
}

impl From<RawLocation> for Location {
    fn from(raw: RawLocation) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self {
            path: raw.path,
            span: raw.span,
            leading_comments: raw.leading.map(text),
            trailing_comments: raw.trailing.map(text),
            leading_detached_comments: Vec::new(),
        }
    }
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
            aggregate_value: Some(format!(
                "field_presence : {field_presence} message_encoding : {message_encoding}"
            )),
            ..built_in("features")
        }
    }
}

fn built_in(name: &str) -> UninterpretedOption {
    UninterpretedOption {
        name: vec![NamePart { name_part: name.to_owned(), is_extension: false }],
        ..Default::default()
    }
}

pub(super) struct EncodedFile(pub Bytes);

impl EncodedFile {
    pub fn has_source_info(&self) -> bool {
        contents(&self.0, FILE_SOURCE_INFO).next().is_some()
    }

    /// Its name and its outline, for which the source info is not decoded.
    pub fn skim(&self) -> Result<(String, Outline), EncodedFileError> {
        let declarations = self.declarations()?;
        if count_parts(&declarations, MAX_PARTS) > MAX_PARTS {
            return Err(EncodedFileError::TooLarge);
        }
        let file = FileDescriptorProto::decode(&*declarations)?;
        let mut outline = Outline::of_descriptor(&file);
        for name in contents(&declarations, FILE_OPTION_IMPORTS) {
            let name = String::from_utf8_lossy(name).into_owned();
            outline.imports.push(Import { name, kind: ImportKind::OptionsOnly, offset: None });
        }
        Ok((file.name.unwrap_or_default(), outline))
    }

    /// All but the source info.
    fn declarations(&self) -> Result<Vec<u8>, DecodeError> {
        let mut declarations = Vec::new();
        for part in parts(&self.0) {
            let part = part?;
            if part.number != FILE_SOURCE_INFO {
                declarations.extend_from_slice(part.whole);
            }
        }
        Ok(declarations)
    }

    pub fn decode(&self) -> Result<FileDescriptorProto, EncodedFileError> {
        let most = MAX_PARTS + MAX_SOURCE_INFO_PARTS;
        // Each part has two bytes at least, so most files need no counting.
        if self.0.len() > most && count_parts(&self.0, most) > most {
            return Err(EncodedFileError::TooLarge);
        }
        let mut file = FileDescriptorProto::decode(&*self.declarations()?)?;
        for info in contents(&self.0, FILE_SOURCE_INFO) {
            let locations = SourceInfo::decode(info)?.locations.into_iter().map(Location::from);
            file.source_code_info.get_or_insert_default().location.extend(locations);
        }
        if let Some(options) = &mut file.options {
            let FileOptions { features } = FileOptions::decode(&*joined(&self.0, FILE_OPTIONS))?;
            options.uninterpreted_option.extend(features.as_ref().map(Features::to_option));
        }
        for (message, bytes) in file.message_type.iter_mut().zip(contents(&self.0, FILE_MESSAGES)) {
            restore_options(message, bytes)?;
        }
        Ok(file)
    }
}

/// On the wire, the pieces of one message merge by concatenation.
fn joined(bytes: &[u8], number: u32) -> Vec<u8> {
    contents(bytes, number).collect::<Vec<_>>().concat()
}

fn restore_options(message: &mut DescriptorProto, bytes: &[u8]) -> Result<(), DecodeError> {
    if let Some(options) = &mut message.options {
        options
            .uninterpreted_option
            .extend(with_our_numbers(&joined(bytes, MESSAGE_OPTIONS), Place::Message));
    }
    for (field, bytes) in message.field.iter_mut().zip(contents(bytes, MESSAGE_FIELDS)) {
        let Some(options) = &mut field.options else { continue };
        let (options, bytes) = (&mut options.uninterpreted_option, joined(bytes, FIELD_OPTIONS));
        options.extend(with_our_numbers(&bytes, Place::Field));
        if let Some(name) = contents(&bytes, COLUMN_NAME.1.cast_unsigned()).last() {
            let option = NamePart { name_part: COLUMN_NAME.0.to_owned(), is_extension: true };
            options.push(UninterpretedOption {
                name: vec![option],
                string_value: Some(name.to_vec()),
                ..Default::default()
            });
        }
        let FieldOptions { deprecated, debug_redact, features } = FieldOptions::decode(&*bytes)?;
        for (name, is_set) in [("deprecated", deprecated), ("debug_redact", debug_redact)] {
            if is_set {
                let identifier_value = Some("true".to_owned());
                options.push(UninterpretedOption { identifier_value, ..built_in(name) });
            }
        }
        options.extend(features.as_ref().map(Features::to_option));
    }
    for (nested, bytes) in message.nested_type.iter_mut().zip(contents(bytes, MESSAGE_NESTED)) {
        restore_options(nested, bytes)?;
    }
    Ok(())
}

/// Whether these options are copies of ours is known only once the file's imports are read.
fn with_our_numbers(options: &[u8], place: Place) -> Vec<UninterpretedOption> {
    let mut found = Vec::new();
    for extension in EXTENSIONS.iter().filter(|extension| extension.place == place) {
        let value = joined(options, extension.number.cast_unsigned());
        if !value.is_empty() {
            found.push(encoded_option(extension.number, value));
        }
    }
    found
}
