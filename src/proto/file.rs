//! One `.proto` file: skimmed when it is opened, and parsed when one of its types is needed.

use std::sync::{Arc, OnceLock};

use prost_types::FileDescriptorProto;

use super::ProtoError;
use super::bridge::Bridge;
use super::definitions::Definitions;
use super::encoded_file::EncodedFile;
use super::outline::Outline;
use crate::error::{Problem, Result};
use crate::parallel;
use crate::source::Source;

const EDITIONS: [&str; 2] = ["2023", "2024"];

pub(super) struct File {
    pub source: Arc<Source>,
    pub outline: Outline,
    form: Form,
    definitions: OnceLock<Result<Definitions>>,
}

enum Form {
    /// The text is in `source`.
    Text,
    Descriptor(Box<FileDescriptorProto>),
    Encoded(EncodedFile),
}

impl File {
    pub fn from_source(source: Arc<Source>) -> Arc<Self> {
        let outline = Outline::of_text(&source.text);
        Arc::new(Self { source, outline, form: Form::Text, definitions: OnceLock::new() })
    }

    pub fn from_descriptor(descriptor: FileDescriptorProto) -> Arc<Self> {
        Arc::new(Self {
            source: Source::new(descriptor.name(), ""),
            outline: Outline::of_descriptor(&descriptor),
            form: Form::Descriptor(Box::new(descriptor)),
            definitions: OnceLock::new(),
        })
    }

    pub fn from_encoded(name: &str, outline: Outline, file: EncodedFile) -> Arc<Self> {
        Arc::new(Self {
            source: Source::new(name, ""),
            outline,
            form: Form::Encoded(file),
            definitions: OnceLock::new(),
        })
    }

    /// Parses ahead, in parallel. An error is kept for whoever asks for the file's definitions.
    pub fn parse_all<'a>(files: impl Iterator<Item = &'a Arc<Self>>) {
        let mut unparsed: Vec<_> = files.filter(|file| file.definitions.get().is_none()).collect();
        // Largest first, so that no thread is left with a long one at the end.
        unparsed.sort_unstable_by_key(|file| {
            (std::cmp::Reverse(file.source.text.len()), Arc::as_ptr(file))
        });
        unparsed.dedup_by_key(|file| Arc::as_ptr(file));
        parallel::map(&unparsed, |file| drop(file.definitions()));
    }

    /// Whether it may be worth parsing the file to look for `word`.
    pub fn mentions(&self, word: &str) -> bool {
        !matches!(self.form, Form::Text) || self.source.text.contains(word)
    }

    pub fn definitions(&self) -> Result<&Definitions> {
        let build = || match &self.form {
            Form::Descriptor(file) => Definitions::of((**file).clone(), &self.source),
            Form::Encoded(file) => match file.decode() {
                Ok(file) => Definitions::of(file, &self.source),
                Err(error) => Err(ProtoError::BadDescriptorSet {
                    path: self.source.path.clone(),
                    reason: error.to_string(),
                }
                .into()),
            },
            Form::Text if self.outline.is_past_limits => {
                Err(ProtoError::PastLimits.at(&self.source.at_line(1)))
            }
            Form::Text => parse(&self.source),
        };
        self.definitions.get_or_init(build).as_ref().map_err(Clone::clone)
    }
}

fn parse(source: &Arc<Source>) -> Result<Definitions> {
    let bridge = Bridge::over(&source.text);
    if let Some(edition) =
        bridge.edition.filter(|token| !EDITIONS.contains(&token.unquoted().unwrap_or("")))
    {
        return Err(
            ProtoError::Edition(edition.text.to_owned()).at(&source.at_offset(edition.start))
        );
    }
    let (text, added_lines) = (bridge.respelt(), bridge.added_lines(source));
    let added_up_to = |line: usize| added_lines.partition_point(|added| *added <= line);
    let mut file = protox_parse::parse("", &text).map_err(|error| {
        let offset = error.span().map_or(text.trim_end().len(), |span| span.start);
        let line = Source::new("", &*text).at_offset(offset).line();
        ProtoError::Syntax(error.to_string()).at(&source.at_line(line - added_up_to(line - 1)))
    })?;
    if let Some(info) = file.source_code_info.as_mut().filter(|_| !added_lines.is_empty()) {
        for line in info.location.iter_mut().filter_map(|location| location.span.first_mut()) {
            *line -= added_up_to(*line as usize) as i32;
        }
    }
    bridge.restore_names(&mut file.message_type);
    // protox was shown proto3 in its place.
    if bridge.edition.is_some() {
        file.syntax = Some("editions".to_owned());
    }
    Definitions::of(file, source)
}
