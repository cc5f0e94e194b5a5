//! Gives several columns one remedy, in `[types]` or `[fields]`, where that changes no other column.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::remedy::{OverridePlace, Overrides};
use super::{Change, Report};
use crate::schema::{
    Column, ColumnSource, Conversion, FieldOrigin, OverrideKey, Schema, TypeKey, is_well_known,
};
use crate::text::dotted;

type FieldName = (Arc<str>, Arc<str>);

fn name_of(source: &ColumnSource) -> FieldName {
    (source.message.clone(), source.field.clone())
}

impl Report {
    /// `schemas` are those of all the report's tables.
    pub(crate) fn share_remedies<'a>(&mut self, schemas: impl Iterator<Item = &'a Schema>) {
        let mut changes: Vec<_> = self
            .tables
            .iter_mut()
            .flat_map(|table| &mut table.changes)
            .filter(|change| can_share(change))
            .collect();
        if changes.len() < 2 {
            return;
        }
        let mut columns = Columns::default();
        schemas.for_each(|schema| columns.add(schema));

        let (mut by_field, mut by_type) =
            (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for (index, change) in changes.iter().enumerate() {
            let (Some((source, origin)), overrides) = (&change.remedy.field, change.overrides())
            else {
                continue;
            };
            if let (Some(key), [(OverrideKey::Type, ty)]) = (&origin.type_key, &overrides[..]) {
                by_type
                    .entry((key.clone(), ty.clone()))
                    .or_default()
                    .push((index, name_of(source)));
            }
            if !is_well_known(&source.message) {
                by_field.entry((name_of(source), overrides)).or_default().push(index);
            }
        }
        for ((field, overrides), members) in by_field {
            if members.len() > 1 && columns.changed_by_field(&field, &overrides) == members.len() {
                for index in members {
                    let entry = changes[index]
                        .remedy
                        .field
                        .as_ref()
                        .and_then(|(_, origin)| origin.shared_entry.clone());
                    changes[index].override_at(match entry {
                        Some(entry) => OverridePlace::Entry(entry.position),
                        None => OverridePlace::Field(dotted(&field.0, &field.1)),
                    });
                }
            }
        }
        for ((key, ty), members) in by_type {
            let fields: HashSet<_> = members.iter().map(|(_, field)| field).collect();
            if fields.len() > 1 && columns.changed_by_type(&key, &ty) == members.len() {
                for (index, _) in members {
                    changes[index].override_at(OverridePlace::Type(key.clone()));
                }
            }
        }
    }
}

fn can_share(change: &Change) -> bool {
    let (Some((_, origin)), Some(config)) = (&change.remedy.field, change.remedy.config()) else {
        return false;
    };
    let overrides = change.overrides();
    config.is_among_all
        && change.permission.is_none()
        && change.remedy.place.is_some()
        && change.remedy.inner_pins.is_empty()
        && !overrides.is_empty()
        && !overrides.iter().any(|(key, _)| table_sets(origin, *key))
}

/// Whether the table's own entry for the field has this key, which nothing shared can then change.
fn table_sets(origin: &FieldOrigin, key: OverrideKey) -> bool {
    origin.config_entry.as_ref().is_some_and(|entry| entry.keys.contains(&key))
}

/// The columns that fields fill, in all tables.
#[derive(Default)]
struct Columns<'a> {
    by_field: HashMap<FieldName, Vec<&'a Column>>,
    by_type: HashMap<&'a TypeKey, usize>,
    cut_recursions: usize,
    /// Whether an open column holds a whole message, in which a tag from `[fields]` may be an error.
    has_open_whole_message: bool,
}

impl<'a> Columns<'a> {
    fn add(&mut self, schema: &'a Schema) {
        for column in schema.columns.iter().filter(|column| column.is_filled()) {
            if let (Some(source), Some(origin)) = (&column.source, &column.origin) {
                self.by_field.entry(name_of(source)).or_default().push(column);
                if let Some(key) = &origin.type_key {
                    *self.by_type.entry(key).or_default() += 1;
                }
                self.cut_recursions += usize::from(source.conversion == Conversion::RecursionJson);
                let is_own_message =
                    origin.whole_message.as_ref().is_some_and(|name| !is_well_known(name));
                self.has_open_whole_message |= is_own_message && column.policy_tags.is_none();
            }
            self.add(&column.fields);
        }
    }

    /// How many columns an entry in `[fields]` would change.
    fn changed_by_field(&self, field: &FieldName, overrides: &Overrides) -> usize {
        let protects = overrides.iter().any(|(key, value)| {
            matches!(key, OverrideKey::PolicyTag | OverrideKey::Ignore) && !value.is_empty()
        });
        let mut count = usize::from(protects && self.has_open_whole_message);
        for column in self.by_field.get(field).into_iter().flatten() {
            let is_settled = |(key, value): &(OverrideKey, String)| {
                column.origin.as_ref().is_some_and(|origin| table_sets(origin, *key))
                    || has_value(column, *key, value)
            };
            count += usize::from(!overrides.iter().all(is_settled));
        }
        count
    }

    /// How many columns a line in `[types]` would change. A cut recursion is stored as a Struct is.
    fn changed_by_type(&self, key: &TypeKey, ty: &str) -> usize {
        let moves_recursions = key.name() == "google.protobuf.Struct" && ty == "JSON";
        self.by_type.get(key).unwrap_or(&0) + if moves_recursions { self.cut_recursions } else { 0 }
    }
}

fn has_value(column: &Column, key: OverrideKey, value: &str) -> bool {
    match key {
        OverrideKey::Name => column.name == value,
        OverrideKey::Type => value.parse().is_ok_and(|ty| column.ty == ty),
        OverrideKey::Mode => value.parse().is_ok_and(|mode| column.mode == mode),
        OverrideKey::Default => column.default_expression() == Some(value),
        OverrideKey::PolicyTag => column.policy_tags == Some(Column::tags_of(value.to_owned())),
        OverrideKey::Ignore => false,
    }
}
