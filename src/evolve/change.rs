//! One finding.

use std::sync::{Arc, OnceLock};

use super::kind::Effect;
use super::remedy::{OverridePlace, Remedy};
use super::{ChangeKind, Rule, Severity, Target};
use crate::source::Position;

/// One difference between two schemas, or between a table and what it should be.
#[derive(Clone, Debug)]
pub struct Change {
    pub(super) kind: ChangeKind,
    target: Target,
    column: String,
    position: Option<Position>,
    pub(super) remedy: Box<Remedy>,
    pub(super) permission: Option<Permission>,
    /// What an acceptance records, where working it out from `kind` would be slow or incomplete.
    pub(crate) values: Option<Arc<Values>>,
    /// Worded when it is first asked for.
    pub(super) help: OnceLock<Option<String>>,
}

/// What a change is from and to, in the words that a lock records it with once it is accepted.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Values {
    pub before: String,
    pub after: String,
}

/// Why a change that its rule objects to is let through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Permission {
    /// Someone has said that it was meant, with `--accept` or an `allow` entry.
    Waiver { reason: Option<String> },
    /// The consent of whoever applies it.
    Consent,
}

impl Change {
    /// What changes, with its values before and after.
    pub fn kind(&self) -> &ChangeKind {
        &self.kind
    }

    /// The rule that judges it.
    pub fn rule(&self) -> Rule {
        self.kind.rule()
    }

    /// Whether it is safe, doubtful or refused.
    pub fn severity(&self) -> Severity {
        match self.permission {
            None => self.kind.severity(self.target),
            Some(Permission::Waiver { .. }) => Severity::Info,
            Some(Permission::Consent) => Severity::Warning,
        }
    }

    /// The column's dotted path; empty for a change to the table itself.
    pub fn column(&self) -> &str {
        &self.column
    }

    /// Why it was accepted, if it was and a reason was given.
    pub fn reason(&self) -> Option<&str> {
        match &self.permission {
            Some(Permission::Waiver { reason }) => reason.as_deref(),
            _ => None,
        }
    }

    /// The line that causes the change.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    pub(crate) fn to_column(column: &str, kind: ChangeKind, target: Target) -> Self {
        Self {
            target,
            kind,
            column: column.to_owned(),
            position: None,
            remedy: Box::default(),
            permission: None,
            values: None,
            help: OnceLock::new(),
        }
    }

    pub(crate) fn to_table(kind: ChangeKind, target: Target) -> Self {
        Self::to_column("", kind, target)
    }

    pub(crate) fn at<'a>(mut self, position: impl Into<Option<&'a Position>>) -> Self {
        self.position = position.into().cloned();
        self
    }

    pub(crate) fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Box::new(remedy), ..self }
    }

    pub(crate) fn with_values(self, values: Arc<Values>) -> Self {
        Self { values: Some(values), ..self }
    }

    pub(crate) fn permit(&mut self, permission: Permission) {
        self.permission = Some(permission);
        self.help.take();
    }

    pub(crate) fn edit_remedy(&mut self, edit: impl FnOnce(Remedy) -> Remedy) {
        *self.remedy = edit(std::mem::take(&mut self.remedy));
        self.help.take();
    }

    pub(super) fn override_at(&mut self, place: OverridePlace) {
        self.remedy.place = Some(place);
        self.help.take();
    }

    pub(crate) fn is_waived(&self) -> bool {
        matches!(self.permission, Some(Permission::Waiver { .. }))
    }

    /// Whether an `allow` entry could let it through. What a live table refuses stays refused, and a
    /// column that the table is partitioned or clustered by cannot be retired.
    pub(super) fn can_be_accepted(&self) -> bool {
        let situation = self.remedy.situation.as_ref();
        let is_layout = situation.is_some_and(|own| own.is_layout_column(&self.column));
        self.target == Target::File
            && !(is_layout && self.kind.abandons_column())
            && self.remedy.config().is_some()
            && !matches!(self.rule(), Rule::SchemaFileStale | Rule::LockMissing)
    }

    /// Whether `generate --accept` could.
    pub(crate) fn can_enter_lock(&self) -> bool {
        self.can_be_accepted() && self.remedy.has_lock()
    }

    pub(crate) fn is_refused(&self) -> bool {
        self.severity() == Severity::Error
    }

    pub(crate) fn effect(&self) -> Effect {
        match &self.kind {
            _ if !self.is_waived() || self.kind.abandons_column() => self.kind.effect(),
            kind if kind.rule() == Rule::ColumnUnprotected => Effect::Nothing,
            _ => Effect::Replaces,
        }
    }

    pub(crate) fn writes(&self) -> bool {
        self.effect() != Effect::Nothing
    }
}
