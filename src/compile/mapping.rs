//! What the user asks for beyond the profile.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::{ColumnOverride, CompileError, Overrides, Profile};
use crate::error::{Error, Problem, Result};
use crate::ordered_map::OrderedMap;
use crate::proto::{Field, FieldType, Linked, Message, TypeId};
use crate::schema::{Column, Kind, Type};
use crate::source::Position;
use crate::text::{dotted, suggest};

/// Column types by proto type: a scalar's name, a full name, or `enum`.
pub(crate) type TypeMap = OrderedMap<String, (Type, Position)>;

#[derive(Clone, Default)]
pub(crate) struct Mapping {
    pub profile: Profile,
    /// Strongest first.
    pub types: Vec<Arc<TypeMap>>,
    /// How many more times a message that refers to itself is expanded.
    pub recursion_depth: usize,
    pub columns: Overrides,
    /// The overrides that hold in every table, by message. `columns` is stronger.
    pub fields: Arc<OrderedMap<String, Overrides>>,
    /// The policy tags that have names, by those names.
    pub policy_tags: Arc<BTreeMap<String, String>>,
    pub extra_columns: Vec<Column>,
}

impl Mapping {
    pub(crate) fn shared_override(
        &self,
        message: &Message,
        field: &Field,
    ) -> Option<&ColumnOverride> {
        self.fields.get(&*message.name)?.get(&*field.name)
    }

    /// Whether `[fields]` or an option ignores the field in every table.
    pub fn ignores_everywhere(&self, message: &Message, field: &Field) -> bool {
        let shared = self.shared_override(message, field).and_then(|entry| entry.ignore);
        shared.unwrap_or(field.options.as_ref().is_some_and(|options| options.ignore))
    }

    /// The tag that `[fields]` or an option gives the field in every table, as it is written.
    pub fn tag_everywhere<'a>(&'a self, message: &Message, field: &'a Field) -> Option<&'a String> {
        let shared =
            self.shared_override(message, field).and_then(|entry| entry.policy_tag.as_ref());
        shared.or(field.options.as_ref().and_then(|options| options.policy_tag.as_ref()))
    }

    /// The tags that a `policy_tag` declares, which may be a name from `[policy_tags]`.
    pub fn resolve_tags(&self, declared: String) -> Result<Vec<String>, CompileError> {
        if let Some(tag) = self.policy_tags.get(&declared) {
            return Ok(vec![tag.clone()]);
        }
        if declared.is_empty() || declared.contains('/') || self.policy_tags.is_empty() {
            return Ok(Column::tags_of(declared));
        }
        let help = suggest(&declared, self.policy_tags.keys().map(String::as_str));
        Err(CompileError::UnknownTag { name: declared, help })
    }

    /// The column type of a field that has no override of its own.
    pub(crate) fn column_type(&self, field: FieldType) -> Type {
        let by_profile = || self.profile.kind_of(type_key(field)).unwrap_or(Kind::Record).into();
        self.configured_type(field).unwrap_or_else(by_profile)
    }

    /// The type that `types` gives the field, if it gives one.
    pub(crate) fn configured_type(&self, field: FieldType) -> Option<Type> {
        for types in &self.types {
            if let Some((ty, _)) = types.get(field.name()).or_else(|| types.get(type_key(field))) {
                return Some(*ty);
            }
        }
        None
    }

    /// A message that repeats itself is stored as a Struct is.
    pub(crate) fn json_type(&self) -> Type {
        let chosen = self.types.iter().find_map(|types| types.get("google.protobuf.Struct"));
        chosen.map(|(ty, _)| *ty).filter(|ty| ty.kind == Kind::Json).unwrap_or(Kind::String.into())
    }
}

/// The most general key under which `types` can map this type.
pub(crate) fn type_key(field: FieldType<'_>) -> &str {
    match field {
        FieldType::Enum(_) => "enum",
        _ => field.name(),
    }
}

/// Refuses every entry, at any depth, that names no field of the message.
pub(crate) fn check_overrides(
    linked: &Linked,
    message: TypeId,
    path: &str,
    overrides: &Overrides,
) -> Result<()> {
    let mut errors = Vec::new();
    find_stale(linked, message, path, overrides, &mut errors);
    Error::first_of(errors).map_or(Ok(()), Err)
}

fn find_stale(
    linked: &Linked,
    id: TypeId,
    parent: &str,
    overrides: &Overrides,
    errors: &mut Vec<Error>,
) {
    /// Each suggestion reads all of a message's names.
    const MOST_SUGGESTIONS: usize = 100;
    let FieldType::Message(_, message) = linked.get(id) else { return };
    if overrides.is_empty() {
        return;
    }
    let fields: HashMap<_, _> = message.fields.iter().map(|field| (&*field.name, field)).collect();
    for (name, entry) in overrides {
        let path = dotted(parent, name);
        match fields.get(name.as_str()).map(|field| linked.type_of(id, field)) {
            Some(FieldType::Message(inner, _)) => {
                find_stale(linked, inner, &path, &entry.inner, errors)
            }
            Some(_) => errors.extend(refuse_inner(&path, &entry.inner).err()),
            None => {
                let choices = if errors.len() < MOST_SUGGESTIONS {
                    suggest(name, message.fields.iter().map(|field| &*field.name))
                } else {
                    "check its spelling".to_owned()
                };
                let is_reserved = message.reserved_names.contains(name);
                for (path, written) in entry.written(path) {
                    let (message, choices) = (message.name.to_string(), choices.clone());
                    let problem = match (written.protects_own_field(), is_reserved) {
                        (true, true) => CompileError::ReservedProtectedField { path, message },
                        (true, false) => {
                            CompileError::NoSuchProtectedField { path, message, choices }
                        }
                        (false, _) => CompileError::NoSuchField { path, message, help: choices },
                    };
                    errors.push(problem.at(&written.position));
                }
            }
        }
    }
}

pub(super) fn refuse_inner(path: &str, inner: &Overrides) -> Result<()> {
    match inner.values().next() {
        Some(entry) => Err(CompileError::NothingInside(path.to_owned()).at(&entry.position)),
        None => Ok(()),
    }
}
