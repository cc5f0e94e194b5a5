//! One column.

use serde_json::{Map, Value};

use super::past::NO_PAST;
use super::{
    ColumnSource, ConfigEntry, FieldOrigin, Kind, Mode, OverrideKey, Past, Schema, Standing, Type,
};
use crate::source::Position;

/// One column.
#[derive(Clone, Debug)]
pub struct Column {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) mode: Mode,
    pub(crate) description: String,
    pub(crate) default: Option<String>,
    /// `None` leaves tags to someone else; an empty list clears them.
    pub(crate) policy_tags: Option<Vec<String>>,
    pub(crate) fields: Schema,
    /// The JSON keys that we do not interpret, such as `collation`.
    pub(crate) other: Option<Box<Map<String, Value>>>,
    pub(crate) position: Option<Position>,
    pub(crate) source: Option<ColumnSource>,
    /// Set when the column was compiled from a field.
    pub(crate) origin: Option<FieldOrigin>,
    pub(crate) standing: Standing,
    /// Boxed, since few columns have one.
    pub(crate) past: Option<Box<Past>>,
}

/// Columns are equal when their JSON is, wherever they came from.
impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.ty, self.mode) == (&other.name, other.ty, other.mode)
            && (&self.description, &self.default) == (&other.description, &other.default)
            && (&self.policy_tags, &self.other) == (&other.policy_tags, &other.other)
            && self.fields == other.fields
    }
}

impl Column {
    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type, with its parameters.
    pub fn column_type(&self) -> Type {
        self.ty
    }

    /// The mode.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The description, which may be empty.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The GoogleSQL expression for rows that leave the column out.
    pub fn default_expression(&self) -> Option<&str> {
        self.default.as_deref().map(str::trim)
    }

    /// The names of its policy tags.
    pub fn policy_tags(&self) -> &[String] {
        self.policy_tags.as_deref().unwrap_or_default()
    }

    /// What fills it. An extra column has no source, and nor has one that was read from JSON.
    pub fn source(&self) -> Option<&ColumnSource> {
        self.source.as_ref()
    }

    /// The columns inside a RECORD; none for any other type.
    pub fn fields(&self) -> &[Column] {
        &self.fields.columns
    }

    pub(crate) fn new(name: impl Into<String>, ty: Type, mode: Mode) -> Self {
        Self {
            name: name.into(),
            ty,
            mode,
            description: String::new(),
            default: None,
            policy_tags: None,
            fields: Schema::default(),
            other: None,
            position: None,
            origin: None,
            standing: Standing::Filled,
            past: None,
            source: None,
        }
    }

    /// The line to blame for a bad name, default or policy tag.
    pub(crate) fn declared_at(&self) -> Option<&Position> {
        let suspects = [OverrideKey::Name, OverrideKey::Default, OverrideKey::PolicyTag];
        let mut entries = self.config_entry().into_iter().chain(self.shared_entry());
        match entries.find(|entry| entry.keys.iter().any(|key| suspects.contains(key))) {
            Some(entry) => Some(&entry.position),
            None => self.position.as_ref(),
        }
    }

    /// The entry of the config that gives it its name.
    pub(crate) fn name_override(&self) -> Option<&ConfigEntry> {
        let mut entries = self.config_entry().into_iter().chain(self.shared_entry());
        entries.find(|entry| entry.keys.contains(&OverrideKey::Name))
    }

    pub(crate) fn shared_entry(&self) -> Option<&ConfigEntry> {
        self.origin.as_ref()?.shared_entry.as_deref()
    }

    pub(crate) fn config_entry(&self) -> Option<&ConfigEntry> {
        self.origin.as_ref()?.config_entry.as_deref()
    }

    pub(crate) fn past(&self) -> &Past {
        self.past.as_deref().unwrap_or(&NO_PAST)
    }

    pub(crate) fn past_mut(&mut self) -> &mut Past {
        self.past.get_or_insert_default()
    }

    /// The tags that its tables have, as far as the project knows.
    pub(crate) fn known_tags(&self) -> &[String] {
        self.policy_tags.as_deref().unwrap_or(&self.past().former_tags)
    }

    pub(crate) fn has_data_policy(&self) -> bool {
        let Some(other) = &self.other else { return false };
        let mut lists = ["dataPolicies", "dataPolicyList"].iter().filter_map(|key| other.get(*key));
        lists.any(|list| list.get("dataPolicies").unwrap_or(list).get(0).is_some())
    }

    /// Whether a policy tag or a data policy guards it.
    pub(crate) fn is_guarded(&self) -> bool {
        !self.known_tags().is_empty() || self.has_data_policy()
    }

    /// Whether it has `policy_tag = ""`.
    pub(crate) fn is_declared_open(&self) -> bool {
        self.policy_tags.as_ref().is_some_and(Vec::is_empty)
    }

    pub(crate) fn is_filled(&self) -> bool {
        self.standing == Standing::Filled
    }

    pub(crate) fn field_number(&self) -> Option<i32> {
        self.source().map(ColumnSource::number)
    }

    /// Whether a field of this number fills it, or ever has.
    pub(crate) fn has_had_number(&self, number: i32) -> bool {
        self.field_number() == Some(number)
            || self.past().former_fields.iter().any(|(former, _)| *former == number)
    }

    /// Retires it and all that is inside it. No writer fills it, so it cannot stay REQUIRED.
    pub(crate) fn retire(&mut self) {
        let mut mark = |column: &mut Self| column.standing = column.standing.max(Standing::Retired);
        mark(self);
        self.fields.edit_each(&mut mark);
        if self.mode == Mode::Required {
            self.mode = Mode::Nullable;
        }
    }

    pub(crate) fn is_record(&self) -> bool {
        self.ty.kind == Kind::Record
    }

    /// The tags that a `policy_tag` override declares. An empty one clears them.
    pub(crate) fn tags_of(declared: String) -> Vec<String> {
        if declared.is_empty() { Vec::new() } else { vec![declared] }
    }

    /// Whether this column, or one inside it, has a policy tag.
    pub(crate) fn holds_tag(&self) -> bool {
        !self.policy_tags().is_empty() || self.fields().iter().any(Self::holds_tag)
    }

    pub(crate) fn other_text(&self, key: &str) -> Option<&str> {
        self.other.as_ref()?.get(key)?.as_str()
    }

    /// The type, and the mode unless it is NULLABLE.
    pub(crate) fn signature(&self) -> String {
        match self.mode {
            Mode::Nullable => self.ty.to_string(),
            mode => format!("{} {mode}", self.ty),
        }
    }

    /// The signature, with the default and the policy tags.
    pub(crate) fn definition(&self) -> String {
        let mut text = self.signature();
        if let Some(default) = &self.default {
            text += &format!(" DEFAULT {default}");
        }
        for tag in self.policy_tags() {
            text += &format!(" [policy tag {tag}]");
        }
        text
    }
}
