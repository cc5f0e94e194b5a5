//! What a user agrees to beyond safe changes.

use crate::evolve::{Change, Permission, Rule};

/// The changes that a plan may make though they are not safe. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Consent {
    shorter_retention: bool,
    pub(super) policy_tag_change: bool,
    pub(super) new_dataset_location: Option<String>,
}

impl Consent {
    /// Consent to safe changes only.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows a new or shorter partition expiry, which deletes older partitions.
    pub fn allow_shorter_retention(self) -> Self {
        Self { shorter_retention: true, ..self }
    }

    /// Allows a policy tag to be replaced or cleared, and a new open column for a field that has a tag
    /// which the project does not declare.
    pub fn allow_policy_tag_change(self) -> Self {
        Self { policy_tag_change: true, ..self }
    }

    /// Allows a missing dataset to be created in this location, which cannot be changed later.
    pub fn create_datasets_in(self, location: impl Into<String>) -> Self {
        Self { new_dataset_location: Some(location.into()), ..self }
    }

    pub(super) fn permit(&self, change: &mut Change) {
        let is_permitted = match change.rule() {
            Rule::RetentionShortened => self.shorter_retention,
            Rule::PolicyTagChanged => self.policy_tag_change,
            _ => false,
        };
        if is_permitted {
            change.permit(Permission::Consent);
        }
    }
}
