//! Reduces a file's descriptor to its messages and enums, with their comments and our options.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prost_types::field_descriptor_proto::{Label as ProtoLabel, Type};
use prost_types::source_code_info::Location;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
    UninterpretedOption,
};

use super::ProtoError;
use super::features::{Features, Syntax};
use super::model::{
    Comments, CustomOptions, Definition, Encoding, Enum, Field, Label, Message, Presence, TypeName,
    Wire,
};
use super::options::{Lookalike, Place, Values, is_custom};
use super::scalar::Scalar;
use crate::enum_value::EnumValue;
use crate::error::{Problem, Result};
use crate::source::{Position, Source};
use crate::text::{dotted, short_name};

// Field numbers in descriptor.proto, of which a location's path is made.
const FILE_MESSAGES: i32 = 4;
const MESSAGE_FIELDS: i32 = 2;
const NESTED_MESSAGES: i32 = 3;

#[derive(Default)]
pub(super) struct Definitions {
    pub types: HashMap<Arc<str>, Definition>,
    pub lookalikes: Vec<(Lookalike, Option<Position>)>,
}

impl Definitions {
    pub fn of(mut file: FileDescriptorProto, source: &Arc<Source>) -> Result<Self> {
        let syntax = match file.syntax() {
            "proto3" => Syntax::Proto3,
            "editions" => Syntax::Editions,
            _ => Syntax::Proto2,
        };
        let package = file.package.take().unwrap_or_default();
        let mut locations = file.source_code_info.take().unwrap_or_default().location;
        // Copies of Google's files differ in their comments, and are no place to send a user.
        if package == "google.protobuf" || package.starts_with("google.protobuf.") {
            locations.clear();
        }
        locations.retain(|location| is_message_or_field(&location.path));
        locations.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let mut builder = Builder {
            source,
            syntax,
            locations,
            next_location: 0,
            path: vec![FILE_MESSAGES],
            definitions: Self::default(),
        };
        let options = file.options.map(|options| options.uninterpreted_option).unwrap_or_default();
        let features = Features::of(syntax).with(&options);
        builder.options(&options, Place::Elsewhere, &package, Some(&source.at_line(1)))?;
        builder.scope(&package, features, file.message_type, file.enum_type)?;
        Ok(builder.definitions)
    }
}

fn is_message_or_field(path: &[i32]) -> bool {
    let [FILE_MESSAGES, _, inner @ ..] = path else { return false };
    let mut steps = inner.chunks(2).skip_while(|step| matches!(step, [NESTED_MESSAGES, _]));
    matches!((steps.next(), steps.next()), (None | Some([MESSAGE_FIELDS, _]), None))
}

struct Builder<'a> {
    source: &'a Arc<Source>,
    syntax: Syntax,
    /// In the order of their paths.
    locations: Vec<Location>,
    /// The one after the last that was wanted. For a run of fields, this saves the search.
    next_location: usize,
    path: Vec<i32>,
    definitions: Definitions,
}

impl Builder<'_> {
    fn scope(
        &mut self,
        scope: &str,
        features: Features,
        messages: Vec<DescriptorProto>,
        enums: Vec<EnumDescriptorProto>,
    ) -> Result<()> {
        for definition in enums {
            let name: Arc<str> = dotted(scope, definition.name()).into();

            let values = definition.value.into_iter().map(|value| EnumValue {
                number: value.number(),
                name: value.name.unwrap_or_default(),
            });
            let definition = Enum { name: name.clone(), values: values.collect() };
            self.define(name, Definition::Enum(Arc::new(definition)), None)?;
        }
        for (message, index) in messages.into_iter().zip(0..) {
            self.path.push(index);
            self.message(scope, features, message)?;
            self.path.pop();
        }
        Ok(())
    }

    fn define(
        &mut self,
        name: Arc<str>,
        definition: Definition,
        position: Option<&Position>,
    ) -> Result<()> {
        match self.definitions.types.insert(name.clone(), definition) {
            Some(_) => Err(ProtoError::DeclaredTwice(format!("`{name}`"))
                .at(position.unwrap_or(&self.source.at_line(1)))),
            None => Ok(()),
        }
    }

    /// The comments and the line of the element at the current path.
    fn locate(&mut self) -> (Comments, Option<Position>) {
        let is_next =
            self.locations.get(self.next_location).is_some_and(|next| next.path == self.path);
        let search = || self.locations.binary_search_by(|location| location.path.cmp(&self.path));
        let Ok(index) = (if is_next { Ok(self.next_location) } else { search() }) else {
            return Default::default();
        };
        self.next_location = index + 1;
        let location = &mut self.locations[index];
        let line = location.span.first().and_then(|&line| usize::try_from(line).ok());
        let comments = Comments {
            leading: location.leading_comments.take().unwrap_or_default().into(),
            trailing: location.trailing_comments.take().unwrap_or_default().into(),
        };
        (comments, line.map(|line| self.source.at_line(line + 1)))
    }

    fn options(
        &mut self,
        options: &[UninterpretedOption],
        place: Place,
        scope: &str,
        position: Option<&Position>,
    ) -> Result<Values> {
        let mut values =
            Values::read(options, place, scope).map_err(|problem| problem.at(position))?;
        let lookalikes =
            values.lookalikes.drain(..).map(|lookalike| (lookalike, position.cloned()));
        self.definitions.lookalikes.extend(lookalikes);
        Ok(values)
    }

    fn message(&mut self, scope: &str, outer: Features, mut proto: DescriptorProto) -> Result<()> {
        let name: Arc<str> = dotted(scope, proto.name()).into();
        let (comments, position) = self.locate();
        let is_map_entry = proto.options.as_ref().is_some_and(|options| options.map_entry());
        let options =
            proto.options.take().map(|options| options.uninterpreted_option).unwrap_or_default();
        let features = outer.with(&options);
        let values = self.options(&options, Place::Message, &name, position.as_ref())?;
        let mut custom_options = Vec::new();
        let mut keep_if_custom = |field, options: Vec<UninterpretedOption>| {
            if options.iter().any(|option| is_custom(option, &name)) {
                custom_options.push(CustomOptions { field, options });
            }
        };
        keep_if_custom(None, options);
        for oneof in std::mem::take(&mut proto.oneof_decl) {
            let options =
                oneof.options.map(|options| options.uninterpreted_option).unwrap_or_default();
            self.options(&options, Place::Elsewhere, &name, position.as_ref())?;
        }

        self.path.push(NESTED_MESSAGES);
        let (nested, enums) =
            (std::mem::take(&mut proto.nested_type), std::mem::take(&mut proto.enum_type));
        self.scope(&name, features, nested, enums)?;
        self.path.pop();

        let mut fields = Vec::with_capacity(proto.field.len());
        for (mut field, index) in std::mem::take(&mut proto.field).into_iter().zip(0..) {
            let options = field
                .options
                .take()
                .map(|options| options.uninterpreted_option)
                .unwrap_or_default();
            self.path.extend([MESSAGE_FIELDS, index]);
            fields.push(self.field(&name, features, field, &options)?);
            keep_if_custom(Some(fields.len() - 1), options);
            self.path.truncate(self.path.len() - 2);
        }
        let mut reserved_numbers: Vec<_> =
            proto.reserved_range.iter().map(|range| range.start()..range.end()).collect();
        reserved_numbers.sort_unstable_by_key(|range| range.start);

        let message = Message {
            name: name.clone(),
            fields,
            reserved_names: proto.reserved_name.into(),
            reserved_numbers: reserved_numbers.into(),
            extension_numbers: proto
                .extension_range
                .iter()
                .map(|range| range.start()..range.end())
                .collect(),
            is_map_entry,
            uses_editions: self.syntax == Syntax::Editions,
            comments,
            options: values.for_message().map_err(|problem| problem.at(&position))?,
            position: position.clone(),
            custom_options: custom_options.into(),
        };
        check_identities(&message)?;
        self.define(name, Definition::Message(Arc::new(message)), position.as_ref())
    }

    fn field(
        &mut self,
        message: &str,
        outer: Features,
        proto: FieldDescriptorProto,
        options: &[UninterpretedOption],
    ) -> Result<Field> {
        let (mut comments, position) = self.locate();
        let features = outer.with(options);
        let label = match proto.label() {
            ProtoLabel::Repeated => Label::Repeated,
            ProtoLabel::Required => Label::Required,
            _ if features.is_required => Label::Required,
            ProtoLabel::Optional => Label::Optional,
        };
        // A group's comment is attached to its message.
        if proto.r#type() == Type::Group
            && let Some(Definition::Message(group)) =
                self.definitions.types.get(&*dotted(message, short_name(proto.type_name())))
            && comments.leading.is_empty()
        {
            comments = group.comments.clone();
        }
        let mut wire =
            Wire { presence: features.presence, encoding: features.encoding, oneof: None };
        if label == Label::Required || proto.proto3_optional() || proto.oneof_index.is_some() {
            wire.presence = Presence::Explicit;
        }
        if !proto.proto3_optional() {
            wire.oneof = proto.oneof_index;
        }
        if proto.r#type() == Type::Group {
            wire.encoding = Encoding::Delimited;
        }
        // A field whose type is still only a name has no `type`, which the getter would take for `double`.
        let scalar = if proto.r#type.is_some() { Scalar::of(proto.r#type()) } else { None };
        Ok(Field {
            name: proto.name().into(),
            number: proto.number(),
            label,
            wire,
            is_redacted: has_flag(options, "debug_redact"),
            is_deprecated: has_flag(options, "deprecated"),
            comments,
            options: self.options(options, Place::Field, message, position.as_ref())?.for_field(),
            position,
            json_name: proto.json_name,
            type_name: match scalar {
                Some(scalar) => TypeName::Scalar(scalar),
                None => TypeName::Named(proto.type_name.unwrap_or_default()),
            },
        })
    }
}

/// Whether one of protobuf's own options is set to `true`.
fn has_flag(options: &[UninterpretedOption], flag: &str) -> bool {
    options.iter().any(|option| {
        matches!(&option.name[..], [name] if name.name_part == flag && !name.is_extension)
            && option.identifier_value() == "true"
    })
}

/// Renames and retirements are told by names and numbers, so these must be what protoc would accept.
fn check_identities(message: &Message) -> Result<()> {
    let reserved_names: HashSet<&str> = message.reserved_names.iter().map(String::as_str).collect();
    let ranges = &message.reserved_numbers;
    let mut numbers = HashSet::default();
    for field in &message.fields {
        let range = ranges[..ranges.partition_point(|range| range.start <= field.number)].last();
        if reserved_names.contains(&*field.name)
            || range.is_some_and(|range| range.contains(&field.number))
        {
            return Err(ProtoError::Reserved(field.name.to_string()).at(&field.position));
        }
        if !numbers.insert(field.number) {
            return Err(ProtoError::DeclaredTwice(format!("field number {}", field.number))
                .at(&field.position));
        }
    }
    Ok(())
}
