//! Finds tagged and ignored fields that a JSON column would expose.

use foldhash::{HashMap, HashSet};

use super::{Mapping, Overrides};
use crate::proto::{FieldType, Linked, TypeId};
use crate::schema::Kind;

pub(crate) struct Protected {
    pub field: String,
    pub protection: &'static str,
}

pub(crate) struct Guard<'a> {
    linked: &'a Linked,
    mapping: &'a Mapping,
    /// Fields that the config protects somewhere in the table, by message and number.
    configured: HashMap<(TypeId, i32), &'static str>,
    /// What has been searched. Without the config's paths, the answer is the same from anywhere.
    clean: HashSet<(TypeId, bool)>,
}

/// Whether a column of this kind, if its field is a message, holds all that is inside that.
pub(crate) fn holds_whole_message(kind: Kind) -> bool {
    matches!(kind, Kind::String | Kind::Json | Kind::Bytes | Kind::Range)
}

fn protection(is_ignored: bool, policy_tag: Option<&String>) -> Option<&'static str> {
    let is_tagged = policy_tag.is_some_and(|tag| !tag.is_empty());
    if is_ignored {
        Some("ignored")
    } else if is_tagged {
        Some("under a policy tag")
    } else {
        None
    }
}

impl<'a> Guard<'a> {
    pub fn new(linked: &'a Linked, root: TypeId, mapping: &'a Mapping) -> Self {
        let mut guard =
            Self { linked, mapping, configured: HashMap::default(), clean: Default::default() };
        guard.note(linked.get(root), &mapping.columns);
        guard
    }

    fn note(&mut self, ty: FieldType, overrides: &Overrides) {
        let FieldType::Message(id, message) = ty else { return };
        if overrides.is_empty() {
            return;
        }
        for field in &message.fields {
            let Some(entry) = overrides.get(&*field.name) else { continue };
            if let Some(protection) =
                protection(entry.ignore == Some(true), entry.policy_tag.as_ref())
            {
                self.configured.insert((id, field.number), protection);
            }
            self.note(self.linked.type_of(id, field), &entry.inner);
        }
    }

    /// A protected field inside `message`, at any depth.
    ///
    /// A table's `columns` protects a field at one path. Where a recursion comes back to a message in
    /// `open`, that field is met again, so it counts as protected there too.
    pub fn find(&mut self, message: TypeId, open: &[TypeId]) -> Option<Protected> {
        if !self.configured.is_empty() {
            self.clean.clear();
        }
        let mut pending = vec![(self.linked.get(message), false)];
        while let Some((ty, is_repeat)) = pending.pop() {
            let FieldType::Message(id, message) = ty else { continue };
            let is_repeat = is_repeat || open.contains(&id);
            if !self.clean.insert((id, is_repeat)) {
                continue;
            }
            for field in &message.fields {
                let everywhere = protection(
                    self.mapping.ignores_everywhere(message, field),
                    self.mapping.tag_everywhere(message, field),
                );
                let by_config =
                    if is_repeat { self.configured.get(&(id, field.number)) } else { None };
                if let Some(protection) = everywhere.or(by_config.copied()) {
                    // The messages were marked before their search had ended.
                    self.clean.clear();
                    return Some(Protected {
                        field: format!("{}.{}", message.name, field.name),
                        protection,
                    });
                }
                pending.push((self.linked.type_of(id, field), is_repeat));
            }
            let extras =
                message.options.extra_fields.iter().filter_map(|extra| extra.message.as_ref());
            pending.extend(extras.map(|spelling| (self.linked.named(id, spelling), is_repeat)));
        }
        None
    }
}
