//! Reads protobuf's JSON form with prost-reflect, and gives the message's bytes.

use foldhash::HashSet;
use prost::Message as _;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumOptions, EnumValueDescriptorProto,
    FieldDescriptorProto, FieldOptions, FileDescriptorProto, MessageOptions, OneofDescriptorProto,
};
use serde_json::{Value as Json, json};

use super::encoder::Encoded;
use super::fault::{self, Cause};
use super::json_repair::{Repair, field_for_key, may_be_clamped};
use super::types::{Cardinality, Enum, Kind, Message, Shape, Types, WireType};
use crate::error::{Result, problem_kind};
use crate::ordered_map::OrderedMap;
use crate::text::short_name;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("the message has no JSON form: {0}")]
#[diagnostic(help("correct the proto so that protoc accepts it, or use `--from binary`"))]
struct NoJsonForm(#[source] prost_reflect::DescriptorError);
problem_kind!(NoJsonForm, Proto);

#[derive(Clone)]
pub(super) struct JsonInput(MessageDescriptor);

impl JsonInput {
    pub fn new(types: &Types) -> Result<Self> {
        let mut pool = DescriptorPool::new();
        pool.add_file_descriptor_proto(describe(types)).map_err(NoJsonForm)?;
        Ok(Self(pool.get_message_by_name(&types.messages[0].name).expect("it was just declared")))
    }

    /// Appends the message's bytes to `out`.
    pub fn read(&self, line: &[u8], out: &mut Vec<u8>) -> fault::Result<Encoded> {
        let mut repair = Repair::default();
        let message = match parse(&self.0, line) {
            Some(message) if !may_be_clamped(&message) => message,
            _ => self.read_with_repair(line, &mut repair)?,
        };
        message.encode_raw(out);
        Ok(Encoded { has_unknown_fields: repair.has_unknown_fields })
    }

    /// If this fails too, it says where, but not why: that would quote a value.
    fn read_with_repair(&self, line: &[u8], repair: &mut Repair) -> fault::Result<DynamicMessage> {
        let mut json = serde_json::from_slice(line).map_err(|error| {
            Cause::BadJson(format!("the JSON is broken or too deep at byte {}", error.column()))
        })?;
        repair.message(&mut json, &self.0);
        if let Some(message) = parse(&self.0, json.to_string().as_bytes()) {
            return Ok(message);
        }
        let reason = match refused_field(&self.0, &json) {
            Some(path) => format!("field `{path}` has a value that it cannot take"),
            None => "it is not an object, or sets one oneof twice".to_owned(),
        };
        Err(Cause::BadJson(reason).into())
    }
}

/// Every caller passes text, so that the program holds only one copy of prost-reflect's parser.
fn parse(message: &MessageDescriptor, text: &[u8]) -> Option<DynamicMessage> {
    let mut json = serde_json::Deserializer::from_slice(text);
    let message = DynamicMessage::deserialize(message.clone(), &mut json).ok()?;
    json.end().ok().map(|()| message)
}

/// The path of the first field that cannot be read on its own. It ends at a map, whose keys are data.
fn refused_field(message: &MessageDescriptor, json: &Json) -> Option<String> {
    for (key, member) in json.as_object()? {
        let field = field_for_key(message, key)?;
        let items = match member {
            Json::Array(items) if field.is_list() => items.as_slice(),
            _ => std::slice::from_ref(member),
        };
        if let prost_reflect::Kind::Message(inner) = field.kind()
            && !field.is_map()
            && !inner.full_name().starts_with("google.protobuf.")
            && field.is_list() == member.is_array()
            && items.iter().all(Json::is_object)
        {
            if let Some(path) = items.iter().find_map(|item| refused_field(&inner, item)) {
                return Some(format!("{}.{path}", field.name()));
            }
        } else if parse(message, json!({ key: member }).to_string().as_bytes()).is_none() {
            return Some(field.name().to_owned());
        }
    }
    None
}

/// A package or a message, and what is declared directly inside it.
#[derive(Default)]
struct Scope<'a> {
    own: DescriptorProto,
    inner: OrderedMap<&'a str, Scope<'a>>,
}

impl<'a> Scope<'a> {
    fn at(&mut self, name: &'a str) -> &mut DescriptorProto {
        let parts = name.split('.').filter(|part| !part.is_empty());
        &mut parts.fold(self, |scope, part| scope.inner.entry(part).or_default()).own
    }

    fn finish(self, name: &str) -> DescriptorProto {
        let nested_type = self.inner.into_iter().map(|(name, scope)| scope.finish(name)).collect();
        DescriptorProto { name: Some(name.to_owned()), nested_type, ..self.own }
    }
}

/// All the types in one proto2 file, which can say whatever an edition can. Each package becomes
/// an empty message, so that every type keeps its full name.
fn describe(types: &Types) -> FileDescriptorProto {
    let mut root = Scope::default();
    for message in &types.messages {
        *root.at(&message.name) = describe_message(types, message);
    }
    for definition in &types.enums {
        let scope = definition.name.rsplit_once('.').map_or("", |(scope, _)| scope);
        root.at(scope).enum_type.push(describe_enum(definition));
    }
    let DescriptorProto { nested_type, enum_type, .. } = root.finish("");
    FileDescriptorProto {
        name: Some("rows.proto".to_owned()),
        message_type: nested_type,
        enum_type,
        ..Default::default()
    }
}

fn describe_message(types: &Types, message: &Message) -> DescriptorProto {
    let mut json_names = HashSet::default();
    let mut fields = Vec::new();
    for field in &message.fields {
        let (ty, type_name) = match field.kind {
            Kind::Scalar(scalar) => (scalar.descriptor_type(), None),
            Kind::Enum(index) => (Type::Enum, Some(&types.enums[index].name)),
            Kind::Message(index) if field.wire_type == WireType::StartGroup => {
                (Type::Group, Some(&types.messages[index].name))
            }
            Kind::Message(index) => (Type::Message, Some(&types.messages[index].name)),
        };
        let is_repeated = field.cardinality == Cardinality::Repeated;
        let is_packed =
            is_repeated && !matches!(field.wire_type, WireType::Length | WireType::StartGroup);
        // proto2 lets two fields share a JSON name. The second then goes by its own name only.
        let json_name = if json_names.insert(&field.json_name) {
            field.json_name.clone()
        } else {
            format!("({})", field.name)
        };
        fields.push(FieldDescriptorProto {
            name: Some(field.name.clone()),
            json_name: Some(json_name),
            number: Some(field.number.cast_signed()),
            label: Some(if is_repeated { Label::Repeated } else { Label::Optional }.into()),
            r#type: Some(ty.into()),
            type_name: type_name.map(|name| format!(".{name}")),
            oneof_index: field.oneof.map(|index| index as i32),
            options: Some(FieldOptions { packed: Some(is_packed), ..Default::default() }),
            ..Default::default()
        });
    }
    let oneof =
        |index| OneofDescriptorProto { name: Some(format!("__oneof_{index}")), options: None };
    DescriptorProto {
        field: fields,
        oneof_decl: (0..message.oneofs).map(oneof).collect(),
        options: Some(MessageOptions {
            map_entry: Some(message.shape == Shape::MapEntry),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn describe_enum(definition: &Enum) -> EnumDescriptorProto {
    let mut values: Vec<_> = definition.values.iter().collect();
    // proto2 takes the first value for the default, and leaves a map's default value off the wire.
    values.sort_by_key(|(number, _)| *number != 0);
    let value = |(number, name): &(i32, String)| EnumValueDescriptorProto {
        name: Some(name.clone()),
        number: Some(*number),
        options: None,
    };
    EnumDescriptorProto {
        name: Some(short_name(&definition.name).to_owned()),
        value: values.into_iter().map(value).collect(),
        options: Some(EnumOptions { allow_alias: Some(true), ..Default::default() }),
        ..Default::default()
    }
}
