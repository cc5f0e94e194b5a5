//! The fields of one of our options, as our own file declares them or as a project's copy does.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, MessageDescriptor};
use prost_types::{FieldDescriptorProto, FileDescriptorProto};

use super::{EXTENSIONS, FILES, Place};
use crate::proto::Scalar;

/// Names that an option of someone else's is unlikely to have.
const TELLING_NAMES: [&str; 7] = [
    "bq_type",
    "type_override",
    "policy_tags",
    "default_value_expression",
    "use_json_names",
    "extra_fields",
    "output_field_order",
];

static OURS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::new();
    for (name, text) in FILES {
        let mut file = protox_parse::parse(name, text).expect("our own option files parse");
        // Only the messages are needed, and without these descriptor.proto need not be linked.
        (file.dependency, file.extension, file.options) = (Vec::new(), Vec::new(), None);
        pool.add_file_descriptor_proto(file).expect("our own option files link");
    }
    pool
});

pub(in crate::proto) struct DeclaredField<'a> {
    pub name: &'a str,
    pub number: i32,
    pub scalar: Option<Scalar>,
}

pub(in crate::proto) struct Vocabulary {
    /// The option's place in [`EXTENSIONS`].
    pub(super) index: usize,
    pub(super) message: MessageDescriptor,
}

impl Vocabulary {
    pub(super) fn at(index: usize) -> Self {
        let message = OURS.get_message_by_name(EXTENSIONS[index].message);
        Self { index, message: message.expect("our own option files declare it") }
    }

    pub fn ours(number: i32, place: Place) -> Option<Self> {
        EXTENSIONS
            .iter()
            .position(|ours| (ours.number, ours.place) == (number, place))
            .map(Self::at)
    }

    /// The vocabulary of an option that has our number and these fields, if it is a copy of ours.
    /// A copy may lack some of our fields, and have others.
    pub fn copied_as(self, fields: &[DeclaredField]) -> Option<Self> {
        let own = self.message.descriptor_proto();
        let namesake =
            |field: &DeclaredField| own.field.iter().find(|ours| ours.name() == field.name);
        let mut shared = fields.iter().filter(|field| namesake(field).is_some());
        let in_place = fields
            .iter()
            .filter(|field| namesake(field).is_some_and(|ours| ours.number() == field.number))
            .count();
        let is_copy = shared.any(|field| TELLING_NAMES.contains(&field.name))
            || in_place > 1
            || (in_place == 1 && fields.len() == 1);
        if !is_copy {
            return None;
        }
        let mut message = own.clone();
        message.field.clear();
        for field in fields {
            let others = field.scalar.map(|scalar| FieldDescriptorProto {
                name: Some(field.name.to_owned()),
                r#type: Some(scalar.descriptor_type().into()),
                ..Default::default()
            });
            let declared = namesake(field).cloned().or(others);
            message.field.extend(
                declared.map(|declared| FieldDescriptorProto {
                    number: Some(field.number),
                    ..declared
                }),
            );
        }
        let mut pool = DescriptorPool::new();
        let (name, package) =
            (Some("copy.proto".to_owned()), Some(self.message.package_name().to_owned()));
        pool.add_file_descriptor_proto(FileDescriptorProto {
            name,
            package,
            message_type: vec![message],
            ..Default::default()
        })
        .ok()?;
        Some(Self { message: pool.get_message_by_name(self.message.full_name())?, ..self })
    }
}
