//! Expands a message into columns, depth first, within BigQuery's limits.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::comments::{describe, describe_column, valid_values};
use super::conversion::{conversion, field_kind, general_type, stored_kind, value_type};
use super::declared::Declared;
use super::mapping::{check_overrides, refuse_inner};
use super::protected::{Guard, holds_whole_message};
use super::warnings::Warnings;
use super::{
    ColumnOverride, CompileError, Compiled, MAX_OVERRIDE_BYTES, Mapping, NO_OVERRIDES, Overrides,
};
use crate::error::{Error, Problem, Result};
use crate::proto::options::ExtraField;
use crate::proto::{Field, FieldType, Label, Linked, Message, Presence, TypeId};
use crate::schema::description::{JSON_NOTE, MAX_COLUMN_CHARS, MAX_TABLE_CHARS, truncate};
use crate::schema::limits::{MAX_COLUMNS, MAX_DEPTH, check_names};
use crate::schema::{
    Column, ColumnSource, Conversion, FieldKind, FieldOrigin, Kind, LeftOut, MessageOrigin, Mode,
    Schema, SchemaError, Type, WhyLeftOut,
};
use crate::source::Position;
use crate::text::dotted;

/// Deeper than BigQuery's limit, since a path that ends in an empty message makes no column.
const MAX_OPEN_MESSAGES: usize = 64;
/// Bounds the search through messages that refer to each other and yield no columns.
const MAX_FIELDS_VISITED: usize = 1_000_000;

pub(crate) fn compile_message(
    linked: &Linked,
    root: TypeId,
    mapping: &Mapping,
) -> Result<Compiled> {
    let FieldType::Message(_, message) = linked.get(root) else {
        return Err(CompileError::NoColumns(linked.get(root).name().to_owned()).into());
    };
    check_overrides(linked, root, "", &mapping.columns)?;
    let mut expansion = Expansion {
        linked,
        mapping,
        guard: Guard::new(linked, root, mapping),
        open: Vec::new(),
        columns: 0,
        fields_visited: 0,
        cuts: 0,
        empty: HashMap::default(),
        warnings: Warnings::new(linked, mapping.profile),
    };
    let mut schema = expansion
        .record(root, message, "", &mapping.columns)
        .map_err(|error| with_writers_caveat(error, mapping))?;
    if !mapping.extra_columns.is_empty() {
        for (path, column) in Schema::new(mapping.extra_columns.clone()).flatten() {
            expansion.count(&path, column)?;
        }
        schema.columns.extend(mapping.extra_columns.iter().cloned());
        check_names("", &schema.columns)?;
    }
    if schema.columns.is_empty() {
        return Err(CompileError::NoColumns(message.name.to_string()).at(&message.position));
    }
    let has_description = !mapping.profile.follows_plugin();
    let description = if has_description {
        describe(&message.comments, mapping.profile, MAX_TABLE_CHARS)
    } else {
        String::new()
    };
    Ok(Compiled {
        schema,
        description: truncate(description, MAX_TABLE_CHARS),
        warnings: expansion.warnings.list,
    })
}

/// The help of these errors advises a `name` or an `ignore`, which some profiles' writers cannot follow.
fn with_writers_caveat(error: Error, mapping: &Mapping) -> Error {
    use SchemaError::{BadName, OverriddenName, SameName, TooDeep, TooManyColumns};
    let advises_override = matches!(
        error.problem(),
        Some(
            BadName { .. }
                | OverriddenName { .. }
                | SameName { .. }
                | TooDeep(_)
                | TooManyColumns(_)
        )
    ) || matches!(
        error.problem(),
        Some(CompileError::Exposed { .. } | CompileError::Tangled(_))
    );
    match mapping.profile.writer() {
        Some(writer) if advises_override => error.with_caveat(writer.caveat()),
        _ => error,
    }
}

struct Expansion<'a> {
    linked: &'a Linked,
    mapping: &'a Mapping,
    guard: Guard<'a>,
    /// The messages from the root down to here.
    open: Vec<TypeId>,
    columns: usize,
    fields_visited: usize,
    /// How often a recursion has been cut, which makes a result depend on its path.
    cuts: usize,
    /// Messages that have no columns wherever they are.
    empty: HashMap<TypeId, Schema>,
    warnings: Warnings<'a>,
}

/// What became of a field's type.
enum Shape {
    Column,
    /// The message is open further up, so it is stored as JSON.
    Recursive,
    /// No column, and nothing to say of it.
    Dropped,
}

impl<'a> Expansion<'a> {
    fn record(
        &mut self,
        id: TypeId,
        message: &'a Message,
        path: &str,
        overrides: &Overrides,
    ) -> Result<Schema> {
        if overrides.is_empty()
            && let Some(empty) = self.empty.get(&id)
        {
            return Ok(empty.clone());
        }
        self.fields_visited += message.fields.len() + message.options.extra_fields.len();
        if self.fields_visited > MAX_FIELDS_VISITED {
            return Err(CompileError::Tangled(path.to_owned()).at(&message.position));
        }
        let cuts_before = self.cuts;
        let mut fields: Vec<&Field> = message.fields.iter().collect();
        if message.options.order_by_number {
            fields.sort_unstable_by_key(|field| field.number);
        }

        self.open.push(id);
        let (mut columns, mut left_out) = (Vec::with_capacity(fields.len()), Vec::new());
        let mut pseudo_columns = Vec::new();
        for field in fields {
            let entry = overrides.get(&*field.name);
            let outcome = self
                .field(id, message, field, path, entry)
                .map_err(|e| e.or_at(field.position.as_ref()))?;
            match outcome {
                Outcome::Column(column)
                    if path.is_empty() && self.mapping.profile.is_pseudo_column(&column.name) =>
                {
                    pseudo_columns.push(column)
                }
                Outcome::Column(column) => columns.push(column),
                Outcome::LeftOut(field) => left_out.push(field),
                Outcome::Nothing => {}
            }
        }
        for extra in &message.options.extra_fields {
            columns.extend(
                self.extra_field(id, extra, path, &message.position)
                    .map_err(|e| e.or_at(message.position.as_ref()))?,
            );
        }
        self.open.pop();
        check_names(path, &columns)?;

        let origin = MessageOrigin {
            name: message.name.clone(),
            position: message.position.clone(),
            reserved_names: message.reserved_names.clone(),
            reserved_numbers: message.reserved_numbers.clone(),
            uses_json_names: message.options.use_json_names,
            uses_editions: message.uses_editions,
            left_out,
            pseudo_columns,
        };
        let schema = Schema { columns, origin: Some(Arc::new(origin)) };
        if schema.columns.is_empty() && overrides.is_empty() && self.cuts == cuts_before {
            self.empty.insert(id, schema.clone());
        }
        Ok(schema)
    }

    fn field(
        &mut self,
        owner: TypeId,
        message: &Message,
        field: &Field,
        parent: &str,
        entry: Option<&ColumnOverride>,
    ) -> Result<Outcome> {
        let field_type = self.linked.type_of(owner, field);
        let declared = Declared::of(self.mapping, message, field, entry);
        let too_long = |what| CompileError::LongOverride {
            what,
            field: field.name.chars().take(100).collect(),
        };
        if declared.name.len() > MAX_OVERRIDE_BYTES {
            return Err(too_long("name").into());
        }
        let path = dotted(parent, &declared.name);

        let left_out = |column: String, why| {
            Outcome::LeftOut(LeftOut {
                column,
                field: field.name.clone(),
                number: field.number,
                kind: field_kind(field_type),
                is_list: field.label == Label::Repeated,
                position: field.position.clone(),
                why,
            })
        };
        let inner = entry.map_or(NO_OVERRIDES, |entry| &entry.inner);
        if declared.is_ignored {
            refuse_inner(&path, inner)?;
            self.warnings.check(owner, field, &declared, None);
            return Ok(left_out(declared.name, WhyLeftOut::Ignored));
        }

        let ty = declared.column_type().map_err(|problem| problem.in_column(&path))?;
        let mode = declared
            .mode(ty)
            .ok_or_else(|| CompileError::ListWouldNotFit(path.clone()).at(declared.mode_line()))?;
        let mut column = Column {
            default: declared.default(),
            policy_tags: declared.policy_tags()?,
            position: field.position.clone(),
            ..Column::new(
                declared.name.as_str(),
                ty.unwrap_or_else(|| self.mapping.column_type(field_type)),
                mode,
            )
        };
        if column.policy_tags().iter().any(|tag| tag.len() > MAX_OVERRIDE_BYTES) {
            return Err(too_long("policy tag").into());
        }
        if !parent.is_empty()
            && column.default.as_ref().is_some_and(|default| default.len() > MAX_OVERRIDE_BYTES)
        {
            return Err(too_long("default").into());
        }
        let conversion = match self.shape(&mut column, field_type, &path, inner)? {
            Shape::Dropped => return Ok(Outcome::Nothing),
            Shape::Recursive => Conversion::RecursionJson,
            Shape::Column if column.is_record() && column.fields().is_empty() => {
                return Ok(left_out(
                    column.name,
                    WhyLeftOut::Empty(column.fields.origin.expect("it was compiled")),
                ));
            }
            Shape::Column => conversion(self.linked, field, field_type, &column),
        };
        let (conversion, unit) = declared.apply_unit(conversion, &path)?;
        let note = match field_type {
            _ if conversion == Conversion::RecursionJson => {
                Some(format!("{JSON_NOTE}{}.", field_type.name()))
            }
            FieldType::Enum(definition) if column.ty.kind == Kind::String => {
                Some(valid_values(&definition.values))
            }
            _ => None,
        };
        let kind = stored_kind(self.linked, field_type, &conversion);
        column.source = Some(ColumnSource {
            message: message.name.clone(),
            field: field.name.clone(),
            number: field.number,
            has_presence: self.linked.wire_of(owner, field).presence == Presence::Explicit
                && column.mode != Mode::Repeated
                && !matches!(kind, FieldKind::Message(_)),
            kind: Some(kind),
            conversion,
        });
        column.origin = Some(FieldOrigin {
            value_type: value_type(field_type),
            is_deprecated: field.is_deprecated,
            whole_message: match field_type {
                FieldType::Message(_, message) if !column.is_record() => Some(message.name.clone()),
                _ => None,
            },
            unit,
            config_entry: declared.config_entry(),
            shared_entry: declared.shared_entry(),
            type_key: match ty.or_else(|| self.mapping.configured_type(field_type)) {
                None => general_type(field_type),
                Some(_) => None,
            },
        });
        column.description = match declared.description() {
            Some(description) => truncate(description, MAX_COLUMN_CHARS),
            None => truncate(
                describe_column(&field.comments, self.mapping.profile, note),
                MAX_COLUMN_CHARS,
            ),
        };
        self.count(&path, &column)?;
        self.warnings.check(owner, field, &declared, Some(&column));
        Ok(Outcome::Column(column))
    }

    /// Fills a RECORD with its message's columns, or decides that it is not to be one.
    fn shape(
        &mut self,
        column: &mut Column,
        field_type: FieldType<'a>,
        path: &str,
        inner: &Overrides,
    ) -> Result<Shape> {
        let FieldType::Message(id, message) = field_type else {
            refuse_inner(path, inner)?;
            return if column.is_record() {
                Err(CompileError::NotAMessage(path.to_owned()).into())
            } else {
                Ok(Shape::Column)
            };
        };
        let mut shape = Shape::Column;
        if column.is_record() {
            if self.open.iter().filter(|&&open| open == id).count() <= self.mapping.recursion_depth
            {
                if self.open.len() >= MAX_OPEN_MESSAGES {
                    return Err(SchemaError::TooDeep(
                        path.split('.').take(MAX_DEPTH + 1).join("."),
                    )
                    .into());
                }
                column.fields = self.record(id, message, path, inner)?;
                column.fields.inherit_position(&column.position);
                return Ok(Shape::Column);
            }
            self.cuts += 1;
            column.ty = self.mapping.json_type();
            shape = if self.mapping.profile.follows_plugin() {
                Shape::Dropped
            } else {
                Shape::Recursive
            };
        }
        refuse_inner(path, inner)?;
        if holds_whole_message(column.ty.kind)
            && !matches!(shape, Shape::Dropped)
            && column.policy_tags.is_none()
            && let Some(found) = self.guard.find(id, &self.open)
        {
            return Err(CompileError::Exposed {
                column: path.to_owned(),
                field: found.field,
                protection: found.protection,
            }
            .into());
        }
        Ok(shape)
    }

    fn extra_field(
        &mut self,
        owner: TypeId,
        extra: &ExtraField,
        parent: &str,
        position: &Option<Position>,
    ) -> Result<Option<Column>> {
        let path = dotted(parent, &extra.name);
        let mode = extra
            .mode
            .as_deref()
            .map_or(Ok(Mode::Nullable), Mode::parse)
            .map_err(|e| e.in_column(&path))?;
        let ty = Type::parse(&extra.column_type).map_err(|problem| problem.in_column(&path))?;
        let mut column =
            Column { position: position.clone(), ..Column::new(extra.name.as_str(), ty, mode) };
        if let Some(spelling) = &extra.message {
            let field_type = self.linked.named(owner, spelling);
            column.ty = self.mapping.column_type(field_type);
            let shape = self.shape(&mut column, field_type, &path, NO_OVERRIDES)?;
            if matches!(shape, Shape::Dropped) || (column.is_record() && column.fields().is_empty())
            {
                return Ok(None);
            }
        }
        self.count(&path, &column)?;
        Ok(Some(column))
    }

    fn count(&mut self, path: &str, column: &Column) -> Result<()> {
        self.columns += 1;
        if self.open.len() > MAX_DEPTH {
            Err(SchemaError::TooDeep(path.to_owned()).at(&column.position))
        } else if self.columns > MAX_COLUMNS {
            Err(SchemaError::TooManyColumns(path.to_owned()).at(&column.position))
        } else {
            Ok(())
        }
    }
}

/// What became of a field.
#[expect(clippy::large_enum_variant, reason = "nearly every field becomes a column")]
enum Outcome {
    Column(Column),
    LeftOut(LeftOut),
    Nothing,
}
