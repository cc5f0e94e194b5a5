//! Keeps an `Any` from carrying a protected field into an open column.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fault::{Cause, Result};
use super::types::{Message, Types};
use super::types_builder::{Builder, FormerFields};
use crate::compile::Mapping;
use crate::proto::{Linked, TypeId};

/// Whether a column may hold protected fields.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Access {
    Open,
    /// It has a policy tag, or `policy_tag = ""`.
    Declared,
}

/// The messages of a whole project that hold a protected field, whether or not a table reaches them.
pub(crate) struct ProtectedTypes {
    pub(super) linked: Linked,
    /// For each of them, the full name of one such field.
    pub(super) fields: BTreeMap<String, String>,
    /// Those that must be decoded to take an ignored field out.
    pub(super) with_ignored: Vec<TypeId>,
}

impl ProtectedTypes {
    /// `declared` has a protected field of each message that the config or the lock gives one.
    pub fn new(linked: Linked, mapping: &Mapping, declared: &BTreeMap<String, String>) -> Self {
        let types = Builder::new(mapping, &FormerFields::default())
            .add(&linked, &linked.roots)
            .finish(declared);
        let may_hold_ignored = |id: &TypeId| {
            types.named(linked.get(*id).name()).is_some_and(|message| message.may_hold_ignored)
        };
        let with_ignored = linked.roots.iter().copied().filter(may_hold_ignored).collect();
        Self { linked, fields: types.protected, with_ignored }
    }
}

impl Types {
    /// The type that an `Any`'s URL names, if it is known. It fails if the column may not hold that.
    pub fn payload(&self, url: &[u8], access: Access) -> Result<Option<&Message>> {
        let name = url.rsplit(|byte| *byte == b'/').next().unwrap_or(url);
        let Ok(name) = str::from_utf8(name) else { return Ok(None) };
        match self.protected.get(name) {
            Some(field) if access == Access::Open => {
                Err(Cause::ProtectedPayload { message: name.to_owned(), field: field.clone() }
                    .into())
            }
            _ => Ok(self.named(name)),
        }
    }

    /// Checks bytes that are copied without being decoded. Another `Any` may be inside them, and then
    /// its URL stands there as text.
    pub fn check_opaque(&self, bytes: &[u8], access: Access) -> Result {
        if self.protected.is_empty() {
            return Ok(());
        }
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_');
        for slash in memchr::memchr_iter(b'/', bytes) {
            let rest = &bytes[slash + 1..];
            if let Some(inner) =
                self.payload(&rest[..rest.iter().take_while(is_in_name).count()], access)?
                && inner.may_hold_ignored
                && self.protected.contains_key(&inner.name)
            {
                return Err(Cause::IgnoredInOpaque(inner.name.clone()).into());
            }
        }
        Ok(())
    }
}
