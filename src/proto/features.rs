//! The features of editions that decide how a field is read. proto2 and proto3 are two fixed sets.

use prost_types::UninterpretedOption;

use super::model::{Encoding, Presence};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Proto2,
    Proto3,
    Editions,
}

#[derive(Clone, Copy)]
pub(super) struct Features {
    pub presence: Presence,
    pub is_required: bool,
    pub encoding: Encoding,
}

impl Features {
    /// The defaults, which are the same in editions 2023 and 2024.
    pub fn of(syntax: Syntax) -> Self {
        let presence =
            if syntax == Syntax::Proto3 { Presence::Implicit } else { Presence::Explicit };
        Self { presence, is_required: false, encoding: Encoding::LengthPrefixed }
    }

    /// The features of an element that has these options, and inherits the rest.
    pub fn with(mut self, options: &[UninterpretedOption]) -> Self {
        for option in options {
            let [first, rest @ ..] = &option.name[..] else { continue };
            if first.is_extension || first.name_part != "features" {
                continue;
            }
            match (rest, &option.identifier_value, &option.aggregate_value) {
                ([feature], Some(value), _) => self.set(&feature.name_part, value),
                ([], _, Some(aggregate)) => {
                    // protox keeps `{ … }` as its tokens, with a space between each two.
                    let tokens: Vec<_> = aggregate.split_whitespace().collect();
                    for setting in tokens.windows(3).filter(|setting| setting[1] == ":") {
                        self.set(setting[0], setting[2]);
                    }
                }
                _ => {}
            }
        }
        self
    }

    /// The text format takes an enum's value by name or by number.
    fn set(&mut self, feature: &str, value: &str) {
        match (feature, value) {
            ("field_presence", "EXPLICIT" | "1") => self.presence = Presence::Explicit,
            ("field_presence", "IMPLICIT" | "2") => self.presence = Presence::Implicit,
            ("field_presence", "LEGACY_REQUIRED" | "3") => self.is_required = true,
            ("message_encoding", "LENGTH_PREFIXED" | "1") => {
                self.encoding = Encoding::LengthPrefixed
            }
            ("message_encoding", "DELIMITED" | "2") => self.encoding = Encoding::Delimited,
            _ => {}
        }
    }
}
