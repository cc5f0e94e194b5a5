//! Describes an encoder's types to prost-reflect, which parses the text format.

use prost_reflect::{DescriptorError, DescriptorPool, MessageDescriptor};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumOptions, EnumValueDescriptorProto,
    FieldDescriptorProto, FieldOptions, FileDescriptorProto, MessageOptions, OneofDescriptorProto,
};

use crate::ordered_map::OrderedMap;
use crate::rows::types::{Cardinality, Enum, Kind, Message, Shape, Types, WireType};
use crate::text::short_name;

pub(super) fn descriptor(
    types: &Types,
    message: usize,
) -> Result<MessageDescriptor, &DescriptorError> {
    let pool = types.pool.get_or_init(|| {
        let mut pool = DescriptorPool::new();
        pool.add_file_descriptor_proto(describe(types)).map(|()| pool)
    });
    Ok(pool.as_ref()?.get_message_by_name(&types.messages[message].name).expect("it was declared"))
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
        fields.push(FieldDescriptorProto {
            name: Some(field.name.clone()),
            // The text format has no use for these, and two must not be the same.
            json_name: Some(field.name.clone()),
            number: Some(field.number.cast_signed()),
            label: Some(if is_repeated { Label::Repeated } else { Label::Optional }.into()),
            r#type: Some(ty.into()),
            type_name: type_name.map(|name| format!(".{name}")),
            oneof_index: field.oneof.map(|index| index as i32),
            options: Some(FieldOptions { packed: Some(field.is_packable()), ..Default::default() }),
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
