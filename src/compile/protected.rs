//! Finds tagged and ignored fields that a JSON column would expose.

use foldhash::{HashMap, HashSet};

use super::Overrides;
use crate::proto::{Field, FieldType, Linked, TypeId};

pub(super) struct Protected {
    pub field: String,
    pub protection: &'static str,
}

pub(super) struct Guard<'a> {
    linked: &'a Linked,
    /// Fields that the config protects somewhere in the table, by message and number.
    configured: HashMap<(TypeId, i32), &'static str>,
    /// Messages known to hold nothing protected: by options alone, and by the config too.
    clean: [HashSet<TypeId>; 2],
}

fn protection(is_ignored: bool, policy_tag: Option<&String>) -> Option<&'static str> {
    let is_tagged = policy_tag.is_some_and(|tag| !tag.is_empty());
    is_ignored.then_some("ignored").or(is_tagged.then_some("under a policy tag"))
}

impl<'a> Guard<'a> {
    pub fn new(linked: &'a Linked, root: TypeId, overrides: &Overrides) -> Self {
        let mut guard = Self { linked, configured: HashMap::default(), clean: Default::default() };
        guard.note(linked.get(root), overrides);
        guard
    }

    fn note(&mut self, ty: FieldType, overrides: &Overrides) {
        let FieldType::Message(id, message) = ty else { return };
        for field in message.fields.iter().take_while(|_| !overrides.is_empty()) {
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
    /// The config speaks of paths. Where the message repeats itself, so do those paths, and
    /// `is_recursive` makes them count.
    pub fn find(&mut self, message: TypeId, is_recursive: bool) -> Option<Protected> {
        let configured =
            |id: TypeId, field: &Field| self.configured.get(&(id, field.number)).copied();
        let seen = &mut self.clean[usize::from(is_recursive)];
        let mut pending = vec![self.linked.get(message)];
        while let Some(ty) = pending.pop() {
            let FieldType::Message(id, message) = ty else { continue };
            // Marking early is sound, since compilation stops at the first find.
            if !seen.insert(id) {
                continue;
            }
            for field in &message.fields {
                let by_option = field
                    .options
                    .as_ref()
                    .and_then(|o| protection(o.ignore, o.policy_tag.as_ref()));
                if let Some(protection) =
                    by_option.or(configured(id, field).filter(|_| is_recursive))
                {
                    return Some(Protected {
                        field: format!("{}.{}", message.name, field.name),
                        protection,
                    });
                }
                pending.push(self.linked.type_of(id, field));
            }
        }
        None
    }
}
