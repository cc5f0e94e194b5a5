//! What is said of one field: by the table's `columns`, by `[fields]` and by its options, in that
//! order of strength.

use super::{ColumnOverride, CompileError, Mapping};
use crate::error::{Problem, Result};
use crate::proto::options::FieldOptions;
use crate::proto::{Field, Label, Message};
use crate::schema::{ConfigEntry, Conversion, EpochUnit, Kind, Mode, SchemaError, Type};
use crate::source::Position;

pub(crate) struct Declared<'a> {
    pub name: String,
    pub is_ignored: bool,
    label: Label,
    mapping: &'a Mapping,
    own: Option<&'a ColumnOverride>,
    shared: Option<&'a ColumnOverride>,
    options: Option<&'a FieldOptions>,
}

impl<'a> Declared<'a> {
    /// `own` is the field's entry in the table's `columns`.
    pub fn of(
        mapping: &'a Mapping,
        message: &Message,
        field: &'a Field,
        own: Option<&'a ColumnOverride>,
    ) -> Self {
        let (shared, options) = (mapping.shared_override(message, field), field.options.as_deref());
        let mut declared = Self {
            name: String::new(),
            is_ignored: false,
            label: field.label,
            mapping,
            own,
            shared,
            options,
        };
        declared.is_ignored = declared
            .entries()
            .find_map(|entry| entry.ignore)
            .unwrap_or(options.is_some_and(|o| o.ignore));
        let name = declared.text(|config| &config.name, |options| &options.name);
        declared.name = name
            .or_else(|| mapping.profile.column_name_option(field).cloned())
            .unwrap_or_else(|| {
                if message.options.use_json_names {
                    field.json_name.clone().unwrap_or_else(|| json_name(&field.name))
                } else {
                    field.name.to_string()
                }
            });
        declared
    }

    /// Strongest first.
    fn entries(&self) -> impl Iterator<Item = &'a ColumnOverride> + use<'a> {
        self.own.into_iter().chain(self.shared)
    }

    fn text(
        &self,
        in_config: fn(&ColumnOverride) -> &Option<String>,
        in_options: fn(&FieldOptions) -> &Option<String>,
    ) -> Option<String> {
        let configured = self.entries().find_map(|entry| in_config(entry).clone());
        configured.or_else(|| in_options(self.options?).clone())
    }

    pub fn mode_line(&self) -> Option<&'a Position> {
        self.entries().find(|entry| entry.mode.is_some())?.position.as_ref()
    }

    pub fn config_entry(&self) -> Option<Box<ConfigEntry>> {
        self.own?.config_entry()
    }

    pub fn shared_entry(&self) -> Option<Box<ConfigEntry>> {
        self.shared?.config_entry()
    }

    pub fn column_type(&self) -> Result<Option<Type>, SchemaError> {
        match self.entries().find_map(|entry| entry.ty) {
            Some(ty) => Ok(Some(ty)),
            None => self
                .options
                .and_then(|options| options.type_override.as_deref())
                .map(Type::parse)
                .transpose(),
        }
    }

    /// The conversion in the unit that is stated, and that unit. A `unit` that could do nothing is an
    /// error, unless it is from `[fields]` and this table gives the column another type.
    pub fn apply_unit(
        &self,
        conversion: Conversion,
        path: &str,
    ) -> Result<(Conversion, Option<EpochUnit>)> {
        let mut is_retyped = false;
        for entry in self.entries() {
            if let Some(unit) = entry.unit {
                match conversion.in_unit(unit) {
                    Some(in_unit) => return Ok((in_unit, Some(unit))),
                    None if is_retyped => break,
                    None => return Err(CompileError::IdleUnit(path.to_owned()).at(&entry.position)),
                }
            }
            is_retyped |= entry.ty.is_some();
        }
        let has_luci_type = self.options.is_some_and(|options| options.has_luci_type);
        Ok((conversion, has_luci_type.then_some(EpochUnit::Microseconds)))
    }

    /// `None` if the mode that the config asks for could not hold the field.
    pub fn mode(&self, column_type: Option<Type>) -> Option<Mode> {
        let holds_json = column_type.is_some_and(|ty| matches!(ty.kind, Kind::Json | Kind::String));
        match (self.label, self.entries().find_map(|entry| entry.mode)) {
            (Label::Repeated, Some(Mode::Nullable | Mode::Required)) if !holds_json => None,
            (_, Some(mode)) => Some(mode),
            (Label::Repeated, None) => Some(Mode::Repeated),
            (Label::Optional, None) if !self.options.is_some_and(|options| options.require) => {
                Some(Mode::Nullable)
            }
            (_, None) => Some(Mode::Required),
        }
    }

    pub fn description(&self) -> Option<&'a str> {
        self.entries()
            .find_map(|entry| entry.description.as_deref())
            .or(self.options.and_then(|options| options.description.as_deref()))
    }

    pub fn default(&self) -> Option<String> {
        self.text(|config| &config.default, |options| &options.default)
            .filter(|text| !text.trim().is_empty())
    }

    /// As it is written, which may be a name from `[policy_tags]`.
    pub fn policy_tag(&self) -> Option<String> {
        self.text(|config| &config.policy_tag, |options| &options.policy_tag)
    }

    pub fn policy_tags(&self) -> Result<Option<Vec<String>>> {
        let Some(declared) = self.policy_tag() else {
            return Ok(None);
        };
        let entry = self.entries().find(|entry| entry.policy_tag.is_some());
        let tags = self.mapping.resolve_tags(declared);
        tags.map(Some)
            .map_err(|problem| problem.at(entry.and_then(|entry| entry.position.as_ref())))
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
