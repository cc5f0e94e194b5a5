//! What the lock needs to know of the linked protos.

use std::sync::Arc;

use foldhash::HashMap;

use crate::compile::{Mapping, field_kind};
use crate::lock::{FieldId, Member, Protection, Protos, Reason, StoredType};
use crate::proto::{FieldType, Label, Linked, Message};

pub(super) struct LinkedProtos<'a> {
    types: HashMap<&'a str, (&'a Linked, FieldType<'a>)>,
    mapping: &'a Mapping,
    /// Looks for a message that no table reaches.
    search: &'a (dyn Fn(&str) -> bool + Sync),
}

impl<'a> LinkedProtos<'a> {
    pub fn new(
        linked: &'a Linked,
        mapping: &'a Mapping,
        search: &'a (dyn Fn(&str) -> bool + Sync),
    ) -> Self {
        let mut protos = Self { types: HashMap::default(), mapping, search };
        protos.add(linked);
        protos
    }

    pub fn add(&mut self, linked: &'a Linked) {
        self.types.extend(linked.types().map(|ty| (ty.name(), (linked, ty))));
    }

    fn messages(&self) -> impl Iterator<Item = &'a Message> {
        self.types.values().filter_map(|(_, ty)| match ty {
            FieldType::Message(_, message) => Some(*message),
            _ => None,
        })
    }
}

impl Protos for LinkedProtos<'_> {
    fn members(&self, ty: &StoredType) -> Option<Vec<Member>> {
        let (linked, id, message) = match *self.types.get(&**ty.kind.own_type()?)? {
            (linked, FieldType::Message(id, message)) if !ty.is_enum() => (linked, id, message),
            (_, FieldType::Enum(definition)) if ty.is_enum() => {
                return Some(Member::of_values(&definition.values, ty.form));
            }
            _ => return None,
        };
        let members = message.fields.iter().map(|field| Member {
            number: field.number,
            name: field.name.clone(),
            kind: Some(field_kind(linked.type_of(id, field))),
            is_list: field.label == Label::Repeated,
        });
        Some(members.collect())
    }

    fn for_each_field(&self, visit: &mut dyn FnMut(&Arc<str>, &str, i32)) {
        for message in self.messages() {
            message.fields.iter().for_each(|field| visit(&message.name, &field.name, field.number));
        }
    }

    fn declares(&self, message: &str) -> bool {
        self.types.contains_key(message) || (self.search)(message)
    }

    fn protections(&self) -> Vec<Protection> {
        let mut found = Vec::new();
        for message in self.messages() {
            let has_entries = self.mapping.fields.contains_key(&*message.name);
            for field in message
                .fields
                .iter()
                .filter(|f| has_entries || f.options.is_some() || f.is_redacted)
            {
                // A tag that cannot be resolved is an error once a column has it.
                let tag = self.mapping.tag_everywhere(message, field).cloned();
                let tags =
                    tag.and_then(|tag| self.mapping.resolve_tags(tag).ok()).unwrap_or_default();
                let mut reasons: Vec<_> = tags.into_iter().map(Reason::Tag).collect();
                reasons.extend(
                    self.mapping.ignores_everywhere(message, field).then_some(Reason::Ignored),
                );
                reasons.extend(field.is_redacted.then_some(Reason::Redacted));
                let field = FieldId::new(&message.name, &field.name, field.number);
                found.extend(
                    reasons.into_iter().map(|reason| Protection { field: field.clone(), reason }),
                );
            }
        }
        found
    }
}
