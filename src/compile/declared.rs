//! What the config and the options say of one field. The config wins.

use super::ColumnOverride;
use crate::proto::options::FieldOptions;
use crate::proto::{Field, Label, Message};
use crate::schema::{Column, ConfigEntry, Kind, Mode, SchemaError, Type};
use crate::source::Position;

pub(super) struct Declared<'a> {
    pub name: String,
    pub is_ignored: bool,
    label: Label,
    config: Option<&'a ColumnOverride>,
    options: Option<&'a FieldOptions>,
}

impl<'a> Declared<'a> {
    pub fn of(message: &Message, field: &'a Field, config: Option<&'a ColumnOverride>) -> Self {
        let options = field.options.as_deref();
        let is_ignored =
            config.and_then(|config| config.ignore).unwrap_or(options.is_some_and(|o| o.ignore));
        let mut declared =
            Self { name: String::new(), is_ignored, label: field.label, config, options };
        declared.name =
            declared.text(|config| &config.name, |options| &options.name).unwrap_or_else(|| {
                if message.options.use_json_names {
                    field.json_name.clone().unwrap_or_else(|| json_name(&field.name))
                } else {
                    field.name.to_string()
                }
            });
        declared
    }

    fn text(
        &self,
        in_config: fn(&ColumnOverride) -> &Option<String>,
        in_options: fn(&FieldOptions) -> &Option<String>,
    ) -> Option<String> {
        let configured = self.config.and_then(|config| in_config(config).clone());
        configured.or_else(|| in_options(self.options?).clone())
    }

    pub fn config_line(&self) -> Option<&'a Position> {
        self.config?.position.as_ref()
    }

    pub fn config_entry(&self) -> Option<Box<ConfigEntry>> {
        let config = self.config.filter(|config| config.is_written)?;
        let is_checked_later =
            config.name.is_some() || config.default.is_some() || config.policy_tag.is_some();
        Some(Box::new(ConfigEntry { position: config.position.clone()?, is_checked_later }))
    }

    pub fn column_type(&self) -> Result<Option<Type>, SchemaError> {
        match self.config.and_then(|config| config.ty) {
            Some(ty) => Ok(Some(ty)),
            None => self
                .options
                .and_then(|options| options.type_override.as_deref())
                .map(Type::parse)
                .transpose(),
        }
    }

    /// `None` if the mode that the config asks for could not hold the field.
    pub fn mode(&self, column_type: Option<Type>) -> Option<Mode> {
        let holds_json = column_type.is_some_and(|ty| matches!(ty.kind, Kind::Json | Kind::String));
        match (self.label, self.config.and_then(|config| config.mode)) {
            (Label::Repeated, Some(Mode::Nullable | Mode::Required)) if !holds_json => None,
            (_, Some(mode)) => Some(mode),
            (Label::Repeated, None) => Some(Mode::Repeated),
            (Label::Optional, None) if !self.options.is_some_and(|options| options.require) => {
                Some(Mode::Nullable)
            }
            (_, None) => Some(Mode::Required),
        }
    }

    pub fn description(&self) -> Option<String> {
        self.text(|config| &config.description, |options| &options.description)
    }

    pub fn default(&self) -> Option<String> {
        self.text(|config| &config.default, |options| &options.default)
            .filter(|text| !text.trim().is_empty())
    }

    pub fn policy_tags(&self) -> Option<Vec<String>> {
        self.text(|config| &config.policy_tag, |options| &options.policy_tag).map(Column::tags_of)
    }
}

/// protoc's rule: drop each underscore and capitalise what follows it.
pub(crate) fn json_name(field: &str) -> String {
    let mut words = field.split('_');
    let mut name = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        name.extend(
            letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters),
        );
    }
    name
}
