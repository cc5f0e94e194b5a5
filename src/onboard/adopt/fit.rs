//! Lays a message over the columns of a table that exists, and says what each field would need.

use std::sync::Arc;

use foldhash::HashMap;

use crate::compile::{
    Declared, Guard, Mapping, NO_OVERRIDES, Overrides, general_type, holds_whole_message, type_key,
    value_type,
};
use crate::proto::{Field, FieldType, Label, Linked, Message, TypeId};
use crate::schema::{
    Column, Conversion, Kind, Mode, OverrideKey, Schema, ValueType, default_value, fold_case,
};
use crate::text::dotted;

pub(crate) struct Fit {
    /// Every field that is not ignored, down to those that have no RECORD in the table.
    pub fields: Vec<FieldFit>,
    /// The `recursion_depth` that the table's RECORDs take.
    pub recursion_depth: usize,
}

pub(crate) struct FieldFit {
    /// By field names, as `columns` has it.
    pub path: String,
    pub message: Arc<str>,
    pub field: Arc<str>,
    pub agreement: Agreement,
    pub needs: Vec<Need>,
    /// Its proto type, if a line in `[types]` could decide its column's.
    pub mappable_type: Option<MappableType>,
    /// The `policy_tag` that it has now, as that is written.
    pub declared_tag: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agreement {
    /// Its column has a type that such a field usually gets.
    Natural,
    /// Its values can be converted to its column's type.
    Convertible,
    /// The column of its name is of a type that they cannot be converted to, or is a RECORD of other things.
    Misfit,
    /// No override can give it the column of its name, as when a list meets a single number.
    Impossible,
    NoColumn,
}

/// A value that the field must have, so that the table stays as it is.
pub(crate) struct Need {
    pub key: OverrideKey,
    pub value: String,
    pub is_met: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MappableType {
    pub key: String,
    /// Warehouses commonly store this type in different ways, unlike `string`.
    pub is_general: bool,
}

impl FieldFit {
    pub fn fills(&self) -> bool {
        matches!(self.agreement, Agreement::Natural | Agreement::Convertible)
    }

    pub fn need(&self, key: OverrideKey) -> Option<&Need> {
        self.needs.iter().find(|need| need.key == key)
    }
}

/// The form in which `order_id`, `orderId` and `Order-ID` are one name.
pub(crate) fn loose_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// For each field that is not ignored, the loose names that its column may have.
pub(crate) fn column_names(mapping: &Mapping, message: &Message) -> Vec<[String; 2]> {
    let mut names = Vec::new();
    for field in &message.fields {
        let declared = Declared::of(mapping, message, field, None);
        if !declared.is_ignored {
            names.push([loose_name(&declared.name), loose_name(&field.name)]);
        }
    }
    names
}

pub(crate) fn fit(linked: &Linked, root: TypeId, mapping: &Mapping, table: &Schema) -> Fit {
    let guard = Guard::new(linked, root, mapping);
    let fit = Fit { fields: Vec::new(), recursion_depth: 0 };
    let mut walk = Walk { linked, mapping, guard, open: Vec::new(), fit };
    walk.record(linked.get(root), "", &mapping.columns, table);
    walk.fit
}

/// Each field's column: the one of its name, or else the only one that is spelt nearly so.
fn pair<'c>(
    message: &Message,
    declared: &[Declared],
    record: &'c Schema,
) -> Vec<Option<&'c Column>> {
    let mut free: HashMap<_, _> = record
        .columns
        .iter()
        .map(|column| (fold_case(&column.name).into_owned(), column))
        .collect();
    let mut columns: Vec<_> =
        declared.iter().map(|declared| free.remove(&*fold_case(&declared.name))).collect();
    for name in message.reserved_names.iter() {
        free.remove(&*fold_case(name));
    }
    let mut alike: HashMap<_, (Vec<usize>, Vec<&Column>)> = HashMap::default();
    for column in free.into_values() {
        alike.entry(loose_name(&column.name)).or_default().1.push(column);
    }
    for (index, field) in
        message.fields.iter().enumerate().filter(|(index, _)| columns[*index].is_none())
    {
        alike.entry(loose_name(&field.name)).or_default().0.push(index);
    }
    for (fields, candidates) in alike.into_values() {
        if let ([index], [column]) = (&fields[..], &candidates[..]) {
            columns[*index] = Some(column);
        }
    }
    columns
}

struct Walk<'a> {
    linked: &'a Linked,
    mapping: &'a Mapping,
    guard: Guard<'a>,
    /// The messages from the root down to here.
    open: Vec<TypeId>,
    fit: Fit,
}

impl Walk<'_> {
    /// Returns whether the message and the RECORD have a quarter of their names in common.
    fn record(
        &mut self,
        ty: FieldType,
        parent: &str,
        overrides: &Overrides,
        record: &Schema,
    ) -> bool {
        let FieldType::Message(id, message) = ty else { return false };
        let (mut fields, mut common) = (0, 0);
        self.fit.recursion_depth = self.fit.recursion_depth.max(self.times_open(ty));
        self.open.push(id);
        let declared: Vec<_> = message
            .fields
            .iter()
            .map(|field| Declared::of(self.mapping, message, field, overrides.get(&*field.name)))
            .collect();
        let columns = pair(message, &declared, record);
        for ((field, declared), column) in message.fields.iter().zip(&declared).zip(columns) {
            if declared.is_ignored {
                continue;
            }
            let (ty, path) = (self.linked.type_of(id, field), dotted(parent, &field.name));
            let mut fit = FieldFit {
                path: path.clone(),
                message: message.name.clone(),
                field: field.name.clone(),
                agreement: column
                    .map_or(Agreement::NoColumn, |column| agreement(field, ty, column)),
                needs: Vec::new(),
                mappable_type: None,
                declared_tag: declared.policy_tag(),
            };
            // protoc-gen-bq-schema expands a Struct, and leaves out the parts that lead back into it.
            if column.is_none()
                && message.name.starts_with("google.protobuf.")
                && self.times_open(ty) > self.mapping.recursion_depth
                && !self.mapping.profile.follows_plugin()
            {
                fit.agreement = Agreement::Impossible;
            }
            let column = column.filter(|_| fit.agreement != Agreement::Impossible);
            match column {
                Some(column) => self.compare(&mut fit, field, ty, declared, column),
                // BigQuery cannot add a REQUIRED column.
                None if declared.mode(None) == Some(Mode::Required) => {
                    fit.needs.push(Need {
                        key: OverrideKey::Mode,
                        value: Mode::Nullable.to_string(),
                        is_met: false,
                    });
                }
                None => {}
            }
            let index = self.fit.fields.len();
            self.fit.fields.push(fit);
            if let Some(column) = column.filter(|column| column.is_record()) {
                let inner = overrides.get(&*field.name).map_or(NO_OVERRIDES, |entry| &entry.inner);
                if !self.record(ty, &path, inner, &column.fields) {
                    self.fit.fields[index].agreement = Agreement::Misfit;
                }
            }
            fields += 1;
            common += usize::from(self.fit.fields[index].fills());
        }
        self.open.pop();
        // One that is wholly within the other has only grown or shrunk.
        common > 0
            && (common * 4 >= fields + record.columns.len() - common
                || common == fields.min(record.columns.len()))
    }

    fn times_open(&self, ty: FieldType) -> usize {
        let FieldType::Message(id, _) = ty else { return 0 };
        self.open.iter().filter(|&&open| open == id).count()
    }

    fn compare(
        &mut self,
        fit: &mut FieldFit,
        field: &Field,
        ty: FieldType,
        declared: &Declared,
        column: &Column,
    ) {
        let own_type = declared.column_type().unwrap_or(Some(Kind::Unknown.into()));
        let mut compiled = Some(own_type.unwrap_or_else(|| self.mapping.column_type(ty)));
        let is_cut = self.times_open(ty) > self.mapping.recursion_depth && !column.is_record();
        if is_whole_list(field, column) {
            compiled = own_type;
        } else if is_cut && compiled == Some(Kind::Record.into()) {
            compiled =
                Some(self.mapping.json_type()).filter(|_| !self.mapping.profile.follows_plugin());
        } else if own_type.is_none()
            && self.mapping.configured_type(ty).is_none()
            && !ty.is_map_entry()
        {
            fit.mappable_type = Some(MappableType {
                key: type_key(ty).to_owned(),
                is_general: general_type(ty).is_some(),
            });
        }
        // A default that we would refuse is left undeclared, and so stays on the table.
        let default = column
            .default_expression()
            .filter(|default| default_value::fault(column, default).is_none());
        let tag = column.policy_tags().first();
        let has_tag = match declared.policy_tags() {
            Ok(None) => tag.is_none() && !self.would_expose(ty, column),
            Ok(Some(tags)) => tags.first() == tag,
            Err(_) => false,
        };
        let needs = [
            (
                OverrideKey::Name,
                column.name.clone(),
                fold_case(&declared.name) == fold_case(&column.name),
            ),
            (OverrideKey::Type, column.ty.to_string(), compiled == Some(column.ty)),
            (
                OverrideKey::Mode,
                column.mode.to_string(),
                declared.mode(Some(column.ty)) == Some(column.mode),
            ),
            (
                OverrideKey::Default,
                default.unwrap_or_default().to_owned(),
                declared.default().as_deref().map(str::trim) == default,
            ),
            (OverrideKey::PolicyTag, tag.cloned().unwrap_or_default(), has_tag),
        ];
        fit.needs.extend(needs.map(|(key, value, is_met)| Need { key, value, is_met }));
    }

    /// Whether the column holds a whole message with a protected field, and so must say that it is open.
    fn would_expose(&mut self, ty: FieldType, column: &Column) -> bool {
        match ty {
            FieldType::Message(id, _) if holds_whole_message(column.ty.kind) => {
                self.guard.find(id, &self.open).is_some()
            }
            _ => false,
        }
    }
}

fn is_whole_list(field: &Field, column: &Column) -> bool {
    field.label == Label::Repeated && column.mode != Mode::Repeated
}

/// Whether the config can give the field this column at all, even if writers must convert its values.
fn can_be_overridden_to(field: &Field, ty: FieldType, column: &Column) -> bool {
    if is_whole_list(field, column) {
        return matches!(column.ty.kind, Kind::String | Kind::Json);
    }
    !column.is_record() || matches!(ty, FieldType::Message(..))
}

fn agreement(field: &Field, ty: FieldType, column: &Column) -> Agreement {
    let (value, kind) = (value_type(ty), column.ty.kind);
    if !can_be_overridden_to(field, ty, column) {
        return Agreement::Impossible;
    }
    if value.conversion_to(kind) == Conversion::Unknown {
        return Agreement::Misfit;
    }
    let is_natural = match value {
        _ if (field.label == Label::Repeated) != (column.mode == Mode::Repeated) => false,
        _ if matches!(ty, FieldType::Message(..)) && kind == Kind::Record => true,
        ValueType::Bool => kind == Kind::Bool,
        ValueType::Integer => matches!(kind, Kind::Int64 | Kind::Numeric | Kind::BigNumeric),
        ValueType::Float => kind == Kind::Float64,
        ValueType::Text => kind == Kind::String,
        ValueType::Bytes => kind == Kind::Bytes,
        ValueType::Timestamp => kind == Kind::Timestamp,
        _ => true,
    };
    if is_natural { Agreement::Natural } else { Agreement::Convertible }
}
