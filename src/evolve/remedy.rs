//! The ways out of a change that the user's project offers, as data. `help.rs` words them.

use std::sync::Arc;

use super::path::Path;
use super::{ConfigTable, Reservation, Situation};
use crate::schema::{Column, ColumnSource, FieldOrigin, MessageOrigin, Mode, OverrideKey, TypeKey};
use crate::source::Position;
use crate::text::shell_word;

#[derive(Clone, Debug, Default)]
pub(crate) struct Remedy {
    pub(super) situation: Option<Arc<Situation>>,
    /// Where to override the column's field, if that can help.
    pub(super) place: Option<OverridePlace>,
    /// That field, which other columns may share.
    pub(super) field: Option<(ColumnSource, FieldOrigin)>,
    /// The message that could retire the column, and the names that it can reserve to do so.
    pub(super) reserve: Option<(Arc<MessageOrigin>, Vec<String>)>,
    /// The tag of the column whose place this one takes, if it has none of its own.
    pub(super) lost_tag: Option<String>,
    /// For a renamed RECORD, what else was renamed inside it.
    pub(super) inner_pins: Vec<Pin>,
    /// Whether a `type` override would leave the column as it was.
    pub(super) can_keep_type: bool,
    /// A column that the field could fill instead, which would retire this one.
    pub(super) new_column: Option<NewColumn>,
    /// Whether the column has `policy_tag = ""`.
    pub(super) is_declared_open: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct NewColumn {
    /// No column of its RECORD has ever had this name.
    pub name: String,
    /// The field is required. A new column cannot be REQUIRED, so the override must also relax it.
    pub is_required: bool,
}

/// An override that keeps a renamed field in its old column.
#[derive(Clone, Debug)]
pub(crate) struct Pin {
    name: String,
    pub(super) remedy: Remedy,
}

impl Pin {
    /// `None` if no override can name the field.
    pub fn new(old: &Column, new: &Column, path: &Path) -> Option<Self> {
        let remedy = Remedy::default().overriding(new, path).carrying_tags(old, new);
        remedy.place.is_some().then(|| Self { name: old.name.clone(), remedy })
    }

    pub(super) fn overrides(&self) -> Overrides {
        self.remedy.to_name(&self.name)
    }
}

#[derive(Clone, Debug)]
pub(super) enum OverridePlace {
    Entry(Position),
    /// The field has no entry in the config yet.
    Path(String),
    /// A new entry in `[fields]`, for the field of this full name.
    Field(String),
    /// A new line in `[types]`.
    Type(TypeKey),
}

impl Remedy {
    pub fn new(situation: &Arc<Situation>) -> Self {
        Self { situation: Some(situation.clone()), ..Self::default() }
    }

    pub(super) fn config(&self) -> Option<&ConfigTable> {
        self.situation.as_ref()?.config.as_ref()
    }

    pub(super) fn has_lock(&self) -> bool {
        self.situation.as_ref().is_some_and(|own| own.reservation == Reservation::NameOrNumber)
    }

    /// The command that sees the project as this run does. `start` is quoted for a shell already.
    pub(super) fn command(&self, start: &str) -> String {
        let mut command = format!("bqschemaupdater {start}");
        for argument in self.situation.iter().flat_map(|situation| &situation.arguments) {
            command += &format!(" {}", shell_word(argument));
        }
        command
    }

    /// `generate` with these flags, for the tables of this run.
    pub(super) fn generate_command(&self, flags: &str) -> String {
        let mut start = format!("generate {flags}");
        for argument in self.situation.iter().flat_map(|situation| &situation.selection) {
            start += &format!(" {}", shell_word(argument));
        }
        self.command(&start)
    }

    /// `None` where there is no config, which `migrate` needs.
    pub(super) fn migrate_command(&self) -> Option<String> {
        self.in_env(format!("migrate {}", shell_word(&self.config()?.key)))
    }

    /// The same for every table.
    pub(super) fn migrate_all_command(&self) -> Option<String> {
        self.in_env("migrate".to_owned())
    }

    fn in_env(&self, mut start: String) -> Option<String> {
        if let Some(env) = &self.config()?.env {
            start += &format!(" --env {}", shell_word(env));
        }
        Some(self.command(&start))
    }

    pub fn in_situation(self, situation: &Arc<Situation>) -> Self {
        Self { situation: Some(situation.clone()), ..self }
    }

    pub fn overriding(self, column: &Column, path: &Path) -> Self {
        let place = match column.config_entry() {
            Some(entry) => Some(OverridePlace::Entry(entry.position.clone())),
            None => path.fields.clone().map(OverridePlace::Path),
        };
        let field = column.source.clone().zip(column.origin.clone());
        Self { place, field, is_declared_open: column.is_declared_open(), ..self }
    }

    pub fn without_override(self) -> Self {
        Self { place: None, can_keep_type: false, inner_pins: Vec::new(), ..self }
    }

    /// Adds the way to a new column, which `other` has.
    pub fn or(self, other: &Self) -> Self {
        match other.new_column {
            Some(_) => Self { can_keep_type: self.can_keep_type, ..other.clone() },
            None => self,
        }
    }

    pub fn starting(self, new_column: NewColumn) -> Self {
        Self { new_column: Some(new_column), ..self }
    }

    pub fn reserving(self, reserve: Option<(Arc<MessageOrigin>, Vec<String>)>) -> Self {
        Self { reserve, ..self }
    }

    /// The first pin is that of the column itself.
    pub fn pinning(self, pins: Vec<Pin>) -> Self {
        let mut pins = pins.into_iter();
        let Some(Pin { remedy: own, .. }) = pins.next() else { return self };
        Self { place: own.place, field: own.field, inner_pins: pins.collect(), ..self }
    }

    pub(super) fn to_name(&self, name: &str) -> Overrides {
        let tag = self.lost_tag.clone().map(|tag| (OverrideKey::PolicyTag, tag));
        [(OverrideKey::Name, name.to_owned())].into_iter().chain(tag).collect()
    }

    pub(super) fn to_start_column(&self) -> Overrides {
        let Some(NewColumn { name, is_required }) = &self.new_column else { return Vec::new() };
        let mut overrides = self.to_name(name);
        if *is_required {
            overrides.push((OverrideKey::Mode, Mode::Nullable.to_string()));
        }
        overrides
    }

    pub fn carrying_tags(self, old: &Column, successor: &Column) -> Self {
        if successor.policy_tags.is_some() {
            return self;
        }
        Self { lost_tag: old.known_tags().first().cloned(), ..self }
    }
}

/// The keys and values of an override.
pub(super) type Overrides = Vec<(OverrideKey, String)>;
