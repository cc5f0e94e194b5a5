//! What the readers of all sections share: values that know their lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use toml::Spanned;

use super::ConfigError;
use crate::error::{Error, Problem, Result};
use crate::ordered_map::OrderedMap;
use crate::schema::Place;
use crate::schema::limits::MAX_DEPTH;
use crate::source::{Position, Source};
use crate::table::IdPart;

pub(super) type Text = Spanned<String>;
/// A table whose keys the user chooses, in the order of the file.
pub(super) type Map<T> = OrderedMap<Text, T>;
pub(super) type Labels = Spanned<BTreeMap<String, String>>;

#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub &'a Arc<Source>);

impl Reader<'_> {
    pub fn line<T>(self, value: &Spanned<T>) -> Position {
        self.0.at_offset(value.span().start)
    }

    pub fn parse<T, E: Into<Error>>(
        self,
        text: &Text,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T> {
        parse(text.get_ref()).map_err(|error| error.into().or_at(Some(&self.line(text))))
    }

    pub fn parse_optional<T, E: Into<Error>>(
        self,
        text: Option<Text>,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        text.map(|text| self.parse(&text, parse)).transpose()
    }

    pub fn place(
        self,
        project: Option<Text>,
        dataset: Option<Text>,
        table: Option<Text>,
    ) -> Result<Place> {
        let id = |text, part: IdPart| {
            self.parse_optional(text, |id| part.check(id).map(|()| id.to_owned()))
        };
        Ok(Place {
            project: id(project, IdPart::Project)?,
            dataset: id(dataset, IdPart::Dataset)?,
            table: id(table, IdPart::Table)?,
        })
    }

    /// The parts of a dotted path.
    pub fn path(self, path: &Text) -> Result<Vec<&str>> {
        let names: Vec<_> = path.get_ref().split('.').collect();
        if names.len() > MAX_DEPTH || names.contains(&"") {
            return Err(ConfigError::BadPath(path.get_ref().clone()).at(&self.line(path)));
        }
        Ok(names)
    }
}
