//! The two option vocabularies that we read. All other options are left uninterpreted.

mod foreign;
mod vocabulary;

use prost_reflect::DynamicMessage;
use prost_types::UninterpretedOption;
use prost_types::uninterpreted_option::NamePart;

use super::ProtoError;
use super::scope::candidates;
use crate::text::{nearest, quoted};
pub(super) use foreign::key_of;
pub(super) use vocabulary::{DeclaredField, Vocabulary};

/// Google's option that points a field at a column of another name, for the Storage Write API.
pub(super) const COLUMN_NAME: (&str, i32) =
    ("google.cloud.bigquery.storage.v1.column_name", 454_943_157);

/// The options of descriptor.proto. The bridge respells `default` as `unread`.
const BUILT_IN_FOR_FIELDS: &str = "ctype packed jstype lazy unverified_lazy deprecated weak debug_redact retention targets \
    edition_defaults features feature_support json_name default unread";
const BUILT_IN_FOR_MESSAGES: &str = "message_set_wire_format no_standard_descriptor_accessor deprecated map_entry \
    deprecated_legacy_json_field_conflicts features";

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

impl Place {
    /// The short name of the message that such options extend.
    pub fn extendee(self) -> &'static str {
        match self {
            Self::Field => "FieldOptions",
            Self::Message => "MessageOptions",
            Self::Elsewhere => "",
        }
    }

    fn has_built_in(self, option: &str) -> bool {
        match self {
            Self::Field => BUILT_IN_FOR_FIELDS.split(' ').any(|name| name == option),
            Self::Message => BUILT_IN_FOR_MESSAGES.split(' ').any(|name| name == option),
            Self::Elsewhere => true,
        }
    }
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

impl Vocabulary {
    fn invalid(&self, reason: impl ToString) -> ProtoError {
        let fields = self.message.fields().map(|field| field.name().to_owned()).collect::<Vec<_>>();
        ProtoError::BadOption {
            name: EXTENSIONS[self.index].name,
            reason: reason.to_string(),
            fields: fields.join(", "),
        }
    }
}

/// An option as a descriptor set has it: a number for a name, and its value in bytes.
pub(super) fn encoded_option(number: i32, value: Vec<u8>) -> UninterpretedOption {
    UninterpretedOption {
        name: vec![NamePart { name_part: String::new(), is_extension: true }],
        positive_int_value: Some(number.cast_unsigned().into()),
        string_value: Some(value),
        ..Default::default()
    }
}

pub(super) fn encoded_number(option: &UninterpretedOption) -> Option<i32> {
    option.name.first().filter(|name| name.name_part.is_empty())?;
    option.positive_int_value?.try_into().ok()
}

/// Whether it goes by a name that is neither ours nor Google's.
pub(super) fn is_custom(option: &UninterpretedOption, scope: &str) -> bool {
    option.name.first().is_some_and(|first| {
        let name = &first.name_part;
        first.is_extension
            && !name.trim_start_matches('.').starts_with("google.")
            && index_of(scope, name).is_none()
    })
}

/// What the options of both families say about a field.
#[derive(Clone, Default)]
pub(crate) struct FieldOptions {
    pub name: Option<String>,
    /// Google's `column_name`.
    pub storage_write_name: Option<String>,
    pub type_override: Option<String>,
    /// The type is from LUCI's `bq_type`, whose TIMESTAMP is in microseconds.
    pub has_luci_type: bool,
    pub description: Option<String>,
    pub default: Option<String>,
    pub policy_tag: Option<String>,
    pub require: bool,
    pub ignore: bool,
}

#[derive(Clone, Default)]
pub(crate) struct MessageOptions {
    pub table_name: Option<String>,
    pub use_json_names: bool,
    pub order_by_number: bool,
    pub extra_fields: Vec<ExtraField>,
}

/// An entry of `extra_fields`.
#[derive(Clone)]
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

impl Lookalike {
    /// Old releases of the plugin had this in place of `bigquery_opts`.
    pub fn is_old_table_name(&self) -> bool {
        self.name == "gen_bq_schema.table_name"
    }

    pub fn problem(&self) -> ProtoError {
        if self.is_old_table_name() {
            return ProtoError::OldTableName;
        }
        ProtoError::MisspeltOption { name: self.name.clone(), meant: self.meant }
    }
}

/// The values of our options on one element, in the order of [`EXTENSIONS`].
#[derive(Default)]
pub(super) struct Values {
    values: [Option<DynamicMessage>; 3],
    storage_write_name: Option<String>,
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
            if name.trim_start_matches('.').starts_with("google.") {
                if name.trim_start_matches('.') == COLUMN_NAME.0 {
                    let value = option.string_value.as_deref().filter(|value| !value.is_empty());
                    read.storage_write_name =
                        value.map(|value| String::from_utf8_lossy(value).into_owned());
                }
            } else if first.is_extension
                && let Some(index) = index_of(scope, name)
            {
                let extension = &EXTENSIONS[index];
                if extension.place != place {
                    let place = if extension.place == Place::Field { "field" } else { "message" };
                    return Err(ProtoError::MisplacedOption { name: extension.name, place });
                }
                read.merge(&Vocabulary::at(index), option)?;
            } else if let Some(lookalike) = lookalike(option) {
                read.lookalikes.push(lookalike);
            } else if !first.is_extension && !place.has_built_in(name) {
                return Err(ProtoError::UndeclaredOption(name.to_owned()));
            }
        }
        Ok(read)
    }

    /// A key that only the copy has is skipped.
    pub fn merge_copy(
        &mut self,
        vocabulary: &Vocabulary,
        option: &UninterpretedOption,
    ) -> Result<(), ProtoError> {
        let ours = Vocabulary::at(vocabulary.index).message;
        match option.name.get(1) {
            Some(key) if ours.get_field_by_name(&key.name_part).is_none() => Ok(()),
            _ => self.merge(vocabulary, option),
        }
    }

    fn merge(
        &mut self,
        vocabulary: &Vocabulary,
        option: &UninterpretedOption,
    ) -> Result<(), ProtoError> {
        let value = self.values[vocabulary.index]
            .get_or_insert_with(|| DynamicMessage::new(vocabulary.message.clone()));
        if encoded_number(option).is_some() {
            return prost::Message::merge(value, option.string_value())
                .map_err(|error| vocabulary.invalid(error));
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
                return Err(vocabulary
                    .invalid("it takes one field's string, bool or enum value, or `{ … }`"));
            }
        };
        value.merge_text_format(&text).map_err(|error| vocabulary.invalid(error))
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
        if self.values.iter().all(Option::is_none) && self.storage_write_name.is_none() {
            return None;
        }
        Some(Box::new(FieldOptions {
            name: self.text(PLUGIN_FIELD, "name"),
            storage_write_name: self.storage_write_name.clone(),
            type_override: self
                .text(LUCI_FIELD, "bq_type")
                .or(self.text(PLUGIN_FIELD, "type_override")),
            has_luci_type: self.text(LUCI_FIELD, "bq_type").is_some(),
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
                Vocabulary::at(PLUGIN_MESSAGE)
                    .invalid(format!("extra field `{entry}` is not {forms}"))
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
