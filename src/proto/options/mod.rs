//! The two option vocabularies that we read. All other options are left uninterpreted.

mod foreign;

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use prost_types::UninterpretedOption;

use super::ProtoError;
use super::scope::candidates;
use crate::text::{nearest, quoted};
pub(super) use foreign::ForeignOption;

/// Import paths, and our own text for each.
pub(crate) const FILES: [(&str, &str); 3] = [
    ("go.chromium.org/luci/common/bq/pb/options.proto", include_str!("luci.proto")),
    ("bq_field.proto", include_str!("bq_field.proto")),
    ("bq_table.proto", include_str!("bq_table.proto")),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Field,
    Message,
    Elsewhere,
}

pub(super) struct Extension {
    pub name: &'static str,
    pub number: i32,
    pub place: Place,
    message: &'static str,
}

pub(super) const EXTENSIONS: [Extension; 3] = [
    Extension {
        name: "bqschema.options",
        number: 74700,
        place: Place::Field,
        message: "bqschema.FieldOptions",
    },
    Extension {
        name: "gen_bq_schema.bigquery",
        number: 1021,
        place: Place::Field,
        message: "gen_bq_schema.BigQueryFieldOptions",
    },
    Extension {
        name: "gen_bq_schema.bigquery_opts",
        number: 1021,
        place: Place::Message,
        message: "gen_bq_schema.BigQueryMessageOptions",
    },
];

static VOCABULARY: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::new();
    for (name, text) in FILES {
        let mut file = protox_parse::parse(name, text).expect("our own option files parse");
        // Only the messages are needed, and without these descriptor.proto need not be linked.
        (file.dependency, file.extension, file.options) = (Vec::new(), Vec::new(), None);
        pool.add_file_descriptor_proto(file).expect("our own option files link");
    }
    pool
});

impl Extension {
    pub fn descriptor(&self) -> MessageDescriptor {
        VOCABULARY.get_message_by_name(self.message).expect("our own option files declare it")
    }

    pub fn invalid(&self, reason: impl ToString) -> ProtoError {
        let fields = self.descriptor().fields().map(|f| f.name().to_owned()).collect::<Vec<_>>();
        ProtoError::BadOption {
            name: self.name,
            reason: reason.to_string(),
            fields: fields.join(", "),
        }
    }
}

/// What the options of both families say about a field.
#[derive(Default)]
pub(crate) struct FieldOptions {
    pub name: Option<String>,
    pub type_override: Option<String>,
    pub description: Option<String>,
    pub default: Option<String>,
    pub policy_tag: Option<String>,
    pub require: bool,
    pub ignore: bool,
}

#[derive(Default)]
pub(crate) struct MessageOptions {
    pub table_name: Option<String>,
    pub use_json_names: bool,
    pub order_by_number: bool,
    pub extra_fields: Vec<ExtraField>,
}

/// An entry of `extra_fields`.
pub(crate) struct ExtraField {
    pub name: String,
    pub column_type: String,
    pub message: Option<String>,
    pub mode: Option<String>,
}

impl ExtraField {
    fn parse(entry: &str) -> Option<Self> {
        let mut parts = entry.split(':').map(|part| part.trim().to_owned());
        let (name, column_type) = (parts.next()?, parts.next()?);
        let is_record =
            ["RECORD", "STRUCT"].iter().any(|word| word.eq_ignore_ascii_case(&column_type));
        let message = if is_record { Some(parts.next()?) } else { None };
        let field = Self { name, column_type, message, mode: parts.next() };
        if parts.next().is_some() { None } else { Some(field) }
    }
}

/// An option that is nearly one of ours. It is a mistake unless some import declares it.
pub(super) struct Lookalike {
    pub name: String,
    pub meant: &'static str,
}

/// The values of our options on one element, in the order of [`EXTENSIONS`].
#[derive(Default)]
pub(super) struct Values {
    values: [Option<DynamicMessage>; 3],
    pub lookalikes: Vec<Lookalike>,
}

impl Values {
    pub fn read(
        options: &[UninterpretedOption],
        place: Place,
        scope: &str,
    ) -> Result<Self, ProtoError> {
        let mut read = Self::default();
        for option in options {
            let Some(first) = option.name.first() else { continue };
            let name = first.name_part.as_str();
            if name.starts_with("google.") {
                continue;
            }
            if first.is_extension
                && let Some(index) = index_of(scope, name)
            {
                read.merge(index, option, place)?;
            } else {
                read.lookalikes.extend(lookalike(option));
            }
        }
        Ok(read)
    }

    fn merge(
        &mut self,
        index: usize,
        option: &UninterpretedOption,
        place: Place,
    ) -> Result<(), ProtoError> {
        let extension = &EXTENSIONS[index];
        if extension.place != place {
            let place = if extension.place == Place::Field { "field" } else { "message" };
            return Err(ProtoError::MisplacedOption { name: extension.name, place });
        }
        let string =
            option.string_value.as_ref().map(|bytes| quoted(&String::from_utf8_lossy(bytes)));
        let text = match (
            &option.name[1..],
            &option.aggregate_value,
            string.or(option.identifier_value.clone()),
        ) {
            ([], Some(aggregate), _) => aggregate.clone(),
            ([field], _, Some(value)) => format!("{}: {value}", field.name_part),
            _ => {
                return Err(extension
                    .invalid("it takes one field's string, bool or enum value, or `{ … }`"));
            }
        };
        let value =
            self.values[index].get_or_insert_with(|| DynamicMessage::new(extension.descriptor()));
        value.merge_text_format(&text).map_err(|error| extension.invalid(error))
    }

    fn get(&self, index: usize, field: &str) -> Option<prost_reflect::Value> {
        Some(self.values[index].as_ref()?.get_field_by_name(field)?.into_owned())
    }

    fn text(&self, index: usize, field: &str) -> Option<String> {
        self.get(index, field)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn flag(&self, index: usize, field: &str) -> bool {
        self.get(index, field).and_then(|value| value.as_bool()) == Some(true)
    }

    pub fn for_field(&self) -> Option<Box<FieldOptions>> {
        if self.values.iter().all(Option::is_none) {
            return None;
        }
        Some(Box::new(FieldOptions {
            name: self.text(PLUGIN_FIELD, "name"),
            type_override: self
                .text(LUCI_FIELD, "bq_type")
                .or(self.text(PLUGIN_FIELD, "type_override")),
            description: self.text(PLUGIN_FIELD, "description"),
            default: (self.text(LUCI_FIELD, "default_value"))
                .or(self.text(PLUGIN_FIELD, "default_value_expression")),
            policy_tag: self.text(PLUGIN_FIELD, "policy_tags"),
            require: self.flag(PLUGIN_FIELD, "require"),
            ignore: self.flag(PLUGIN_FIELD, "ignore"),
        }))
    }

    pub fn for_message(&self) -> Result<MessageOptions, ProtoError> {
        let entries = self.get(PLUGIN_MESSAGE, "extra_fields");
        let entries = entries.as_ref().and_then(|list| list.as_list()).unwrap_or_default();
        let extra_fields = entries.iter().filter_map(|entry| entry.as_str()).map(|entry| {
            ExtraField::parse(entry).ok_or_else(|| {
                let forms = "name:TYPE[:MODE] or name:RECORD:proto.Type[:MODE]";
                EXTENSIONS[PLUGIN_MESSAGE].invalid(format!("extra field `{entry}` is not {forms}"))
            })
        });
        let order = self.get(PLUGIN_MESSAGE, "output_field_order");
        Ok(MessageOptions {
            table_name: self.text(PLUGIN_MESSAGE, "table_name"),
            use_json_names: self.flag(PLUGIN_MESSAGE, "use_json_names"),
            order_by_number: order.and_then(|order| order.as_enum_number()) == Some(1),
            extra_fields: extra_fields.collect::<Result<_, _>>()?,
        })
    }
}

/// The place in [`EXTENSIONS`] of the option that `name` means inside `scope`, if that is ours.
fn index_of(scope: &str, name: &str) -> Option<usize> {
    candidates(scope, name)
        .find_map(|full| EXTENSIONS.iter().position(|extension| extension.name == full))
}

const LUCI_FIELD: usize = 0;
const PLUGIN_FIELD: usize = 1;
const PLUGIN_MESSAGE: usize = 2;

fn lookalike(option: &UninterpretedOption) -> Option<Lookalike> {
    let first = option.name.first()?;
    let name = first.name_part.trim_start_matches('.');
    let (package, own_name) = name.rsplit_once('.').unwrap_or((name, name));
    let resembles = |ours: &&'static str| {
        let (our_package, our_name) = ours.split_once('.').unwrap_or_default();
        let is_near = |word, ours| first.is_extension && nearest(word, 2, [ours]).is_some();
        package == our_package
            || is_near(name, *ours)
            || (our_name != "options" && (own_name == our_name || is_near(name, our_name)))
    };
    let resembled = EXTENSIONS.iter().map(|extension| extension.name).filter(resembles);
    let meant = nearest(name, usize::MAX, resembled)?;
    Some(Lookalike { name: name.to_owned(), meant })
}
