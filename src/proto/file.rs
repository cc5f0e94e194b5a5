//! One `.proto` file: skimmed when it is opened, and parsed as far as its types are needed.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use prost_types::FileDescriptorProto;
use rayon::prelude::*;

use super::ProtoError;
use super::bridge::{Bridge, count_line_ends};
use super::definitions::Definitions;
use super::encoded_file::EncodedFile;
use super::model::Definition;
use super::outline::Outline;
use crate::error::{Problem, Result};
use crate::source::Source;

const EDITIONS: [&str; 2] = ["2023", "2024"];

pub(super) struct File {
    pub source: Arc<Source>,
    pub outline: Outline,
    form: Form,
    whole: Parsed,
    /// These two are for a file that has [`Outline::parts`].
    header: Parsed,
    types: Vec<Parsed>,
}

type Parsed = OnceLock<Result<Box<Definitions>>>;

/// As much of a file as is parsed at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Whole,
    Header,
    /// A top-level type and all inside it, by its index in the outline's parts.
    Type(usize),
}

enum Form {
    /// The text is in `source`.
    Text,
    Descriptor(Box<FileDescriptorProto>),
    Encoded(EncodedFile),
}

impl File {
    fn new(source: Arc<Source>, outline: Outline, form: Form) -> Arc<Self> {
        let types = outline.parts.iter().flat_map(|parts| &parts.types).map(|_| Parsed::new());
        let types = types.collect();
        Arc::new(Self { source, outline, form, whole: Parsed::new(), header: Parsed::new(), types })
    }

    pub fn from_source(source: Arc<Source>) -> Arc<Self> {
        let outline = Outline::of_text(&source.text);
        Self::new(source, outline, Form::Text)
    }

    pub fn from_descriptor(descriptor: FileDescriptorProto) -> Arc<Self> {
        let (source, outline) =
            (Source::new(descriptor.name(), ""), Outline::of_descriptor(&descriptor));
        Self::new(source, outline, Form::Descriptor(Box::new(descriptor)))
    }

    pub fn from_encoded(name: &str, outline: Outline, file: EncodedFile) -> Arc<Self> {
        Self::new(Source::new(name, ""), outline, Form::Encoded(file))
    }

    /// Parses these types ahead, in parallel. An error is kept for whoever asks for the part.
    pub fn parse_all<'a>(types: impl Iterator<Item = (&'a Arc<Self>, &'a str)>) {
        let (mut unparsed, mut seen) = (Vec::new(), HashSet::default());
        for (file, name) in types {
            for part in file.parts_for(name) {
                if file.slot(part).get().is_none() && seen.insert((Arc::as_ptr(file), part)) {
                    unparsed.push((file, part));
                }
            }
        }
        // Largest first, so that no thread is left with a long one at the end.
        unparsed.sort_unstable_by_key(|(file, part)| std::cmp::Reverse(file.span(*part).len()));
        unparsed.iter().par_bridge().for_each(|(file, part)| drop(file.parsed(*part)));
    }

    /// Whether it may be worth parsing the file to look for `word`.
    pub fn mentions(&self, word: &str) -> bool {
        !matches!(self.form, Form::Text) || self.source.text.contains(word)
    }

    /// Whether it could tag or ignore a field by an option.
    pub fn may_protect(&self) -> bool {
        !matches!(self.form, Form::Text)
            || super::origin::Filter::Protecting.admits(self.source.text.as_bytes())
    }

    /// The parts that must be parsed to find the type with this full name, if the file has it.
    pub fn parts_for(&self, name: &str) -> impl Iterator<Item = Part> + use<> {
        let Some(parts) = &self.outline.parts else {
            return [Some(Part::Whole), None].into_iter().flatten();
        };
        let in_package = match self.outline.package.as_str() {
            "" => Some(name),
            package => name.strip_prefix(package).and_then(|rest| rest.strip_prefix('.')),
        };
        let outermost = in_package.and_then(|name| name.split('.').next());
        let index = outermost.and_then(|name| parts.find(&self.source.text, name));
        [Some(Part::Header), index.map(Part::Type)].into_iter().flatten()
    }

    /// The type with this full name, if the file declares it.
    pub fn definition(&self, name: &str) -> Result<Option<&Definition>> {
        for part in self.parts_for(name) {
            if let Some(definition) = self.parsed(part)?.types.get(name) {
                return Ok(Some(definition));
            }
        }
        Ok(None)
    }

    /// Parses the whole file, and so finds a syntax error anywhere in it.
    pub fn definitions(&self) -> Result<&Definitions> {
        self.parsed(Part::Whole)
    }

    fn slot(&self, part: Part) -> &Parsed {
        match part {
            Part::Whole => &self.whole,
            Part::Header => &self.header,
            Part::Type(index) => &self.types[index],
        }
    }

    fn span(&self, part: Part) -> Range<usize> {
        match (part, &self.outline.parts) {
            (Part::Header, Some(parts)) => parts.header.clone(),
            (Part::Type(index), Some(parts)) => parts.types[index].span.clone(),
            _ => 0..self.source.text.len(),
        }
    }

    fn parse_text(&self, part: Part) -> Result<Definitions> {
        let (source, span) = (&self.source, self.span(part));
        let lines_before =
            if span.start == 0 { 0 } else { source.at_offset(span.start).line() - 1 };
        match (part, &self.outline.parts) {
            (Part::Type(_), Some(parts)) => {
                parse(source, &[&parts.preamble, &source.text[span]].concat(), lines_before)
            }
            _ => parse(source, &source.text[span], lines_before),
        }
    }

    pub fn parsed(&self, part: Part) -> Result<&Definitions> {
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
            Form::Text => self.parse_text(part),
        };
        self.slot(part).get_or_init(|| build().map(Box::new)).as_deref().map_err(Clone::clone)
    }
}

/// Parses `text`, whose first line comes after `lines_before` others in `source`.
fn parse(source: &Arc<Source>, text: &str, lines_before: usize) -> Result<Definitions> {
    let bridge = Bridge::over(text);
    if let Some(edition) =
        bridge.edition.filter(|token| !EDITIONS.contains(&token.unquoted().unwrap_or("")))
    {
        let line = lines_before + count_line_ends(&text[..edition.start]);
        return Err(ProtoError::Edition(edition.text.to_owned()).at(&source.at_line(line + 1)));
    }
    let (text, added_lines) = (bridge.respelt(), bridge.added_lines());
    // Both of these lines are counted from 0.
    let source_line =
        |line: usize| lines_before + line - added_lines.partition_point(|added| *added <= line);
    let mut file = protox_parse::parse("", &text).map_err(|error| {
        let offset = error.span().map_or(text.trim_end().len(), |span| span.start);
        let line = count_line_ends(&text[..text.floor_char_boundary(offset)]);
        ProtoError::Syntax(error.to_string()).at(&source.at_line(source_line(line) + 1))
    })?;
    for location in file.source_code_info.iter_mut().flat_map(|info| &mut info.location) {
        if let Some(line) = location.span.first_mut() {
            *line = source_line(*line as usize) as i32;
        }
    }
    bridge.restore_names(&mut file.message_type);
    // protox was shown proto3 in its place.
    if bridge.edition.is_some() {
        file.syntax = Some("editions".to_owned());
    }
    Definitions::of(file, source)
}
