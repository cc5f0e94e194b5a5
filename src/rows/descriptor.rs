//! The self-contained proto2 descriptor of a table's Storage Write rows.
//!
//! These are the parts of `DescriptorProto` that it needs. `prost_types` cannot hold an option.

use foldhash::HashSet;
use prost::Message;
use prost_types::field_descriptor_proto::Label;

use super::plan::{Action, Record};
use super::storage_write::field_type;
use super::types::Types;
use crate::schema::{Mode, fold_case};
use crate::text::{is_identifier, short_name};

#[derive(Message)]
struct Descriptor {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    fields: Vec<Field>,
    #[prost(message, repeated, tag = "3")]
    nested: Vec<Descriptor>,
}

#[derive(Message)]
struct Field {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint32, tag = "3")]
    number: u32,
    #[prost(int32, tag = "4")]
    label: i32,
    #[prost(int32, tag = "5")]
    field_type: i32,
    #[prost(string, tag = "6")]
    type_name: String,
    #[prost(message, optional, tag = "8")]
    options: Option<Options>,
}

#[derive(Message)]
struct Options {
    /// `google.cloud.bigquery.storage.v1.column_name`, for a name that no field can have.
    #[prost(string, tag = "454943157")]
    column_name: String,
}

pub(super) fn encode(types: &Types, root: &Record) -> Vec<u8> {
    let mut names = Names::default();
    names.claim_columns(root);
    let mut nested = Vec::new();
    let fields = describe(types, root, &mut names, &mut nested);
    Descriptor { name: short_name(&types.messages[root.message].name).to_owned(), fields, nested }
        .encode_to_vec()
}

/// The API wants every type directly inside the root, so each RECORD's is added to `nested`.
fn describe(
    types: &Types,
    record: &Record,
    names: &mut Names,
    nested: &mut Vec<Descriptor>,
) -> Vec<Field> {
    let mut fields = Vec::new();
    for column in &record.columns {
        let label = if column.mode == Mode::Repeated { Label::Repeated } else { Label::Optional };
        let mut field = Field {
            name: column.name.clone(),
            number: types.messages[record.message].fields[column.field].number,
            label: label.into(),
            field_type: field_type(column.ty).into(),
            type_name: String::new(),
            options: None,
        };
        if !is_identifier(&column.name) {
            field.name = names.invent("column_");
            field.options = Some(Options { column_name: column.name.clone() });
        }
        if let Action::Record(inner) | Action::Range(inner) = &column.action {
            field.type_name = names.invent("Record");
            let fields = describe(types, inner, names, nested);
            nested.push(Descriptor { name: field.type_name.clone(), fields, nested: Vec::new() });
        }
        fields.push(field);
    }
    fields
}

/// Makes up names that no column at any depth has.
#[derive(Default)]
struct Names {
    columns: HashSet<String>,
    invented: usize,
}

impl Names {
    fn claim_columns(&mut self, record: &Record) {
        for column in &record.columns {
            self.columns.insert(fold_case(&column.name).into_owned());
            if let Action::Record(inner) | Action::Range(inner) = &column.action {
                self.claim_columns(inner);
            }
        }
    }

    fn invent(&mut self, prefix: &str) -> String {
        loop {
            self.invented += 1;
            let name = format!("{prefix}{}", self.invented);
            if !self.columns.contains(&*fold_case(&name)) {
                return name;
            }
        }
    }
}
