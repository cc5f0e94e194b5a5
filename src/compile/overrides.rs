//! What one entry of `columns` or `[fields]` says of a field.

use std::collections::BTreeMap;

use crate::schema::{ConfigEntry, EpochUnit, Mode, OverrideKey, Type};
use crate::source::Position;
use crate::text::dotted;

/// The overrides of one message's fields, by field name.
pub(crate) type Overrides = BTreeMap<String, ColumnOverride>;

pub(crate) const NO_OVERRIDES: &Overrides = &Overrides::new();

/// An empty `default` or `policy_tag` takes away the proto's.
#[derive(Clone, Default)]
pub(crate) struct ColumnOverride {
    pub name: Option<String>,
    pub ty: Option<Type>,
    pub mode: Option<Mode>,
    pub description: Option<String>,
    pub default: Option<String>,
    pub policy_tag: Option<String>,
    pub ignore: Option<bool>,
    pub unit: Option<EpochUnit>,
    pub inner: Overrides,
    pub position: Option<Position>,
    /// The config has an entry at this very path, and not only at paths inside it.
    pub is_written: bool,
}

impl ColumnOverride {
    /// Whether it tags or ignores its field, or one inside that.
    pub fn protects(&self) -> bool {
        self.protects_own_field() || self.inner.values().any(Self::protects)
    }

    pub(super) fn protects_own_field(&self) -> bool {
        self.ignore == Some(true) || self.policy_tag.as_ref().is_some_and(|tag| !tag.is_empty())
    }

    /// The entries that the config has at or inside this one, which is at `path`.
    pub(super) fn written(&self, path: String) -> Vec<(String, &Self)> {
        let mut found = Vec::new();
        for (name, inner) in &self.inner {
            found.extend(inner.written(dotted(&path, name)));
        }
        if self.is_written {
            found.insert(0, (path, self));
        }
        found
    }

    pub(super) fn config_entry(&self) -> Option<Box<ConfigEntry>> {
        if !self.is_written {
            return None;
        }
        let keys = [
            (OverrideKey::Name, self.name.is_some()),
            (OverrideKey::Type, self.ty.is_some()),
            (OverrideKey::Mode, self.mode.is_some()),
            (OverrideKey::Default, self.default.is_some()),
            (OverrideKey::PolicyTag, self.policy_tag.is_some()),
            (OverrideKey::Ignore, self.ignore.is_some()),
        ];
        let keys = keys.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key).collect();
        Some(Box::new(ConfigEntry { position: self.position.clone()?, keys }))
    }
}
