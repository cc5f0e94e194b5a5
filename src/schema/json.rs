//! Schemas as BigQuery's JSON.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{Column, Kind, Mode, Parameters, Schema, SchemaError, Type, limits};
use crate::error::{Error, Problem, Result};
use crate::source::{Position, Source};
use crate::text::dotted;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a field with a name and a type")]
struct FieldJson<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow, rename = "type")]
    ty: Cow<'a, str>,
    mode: Option<String>,
    description: Option<String>,
    default_value_expression: Option<String>,
    policy_tags: Option<PolicyTagsJson>,
    // These are rare, and boxing them halves the memory that a wide schema takes.
    max_length: Option<Box<Value>>,
    precision: Option<Box<Value>>,
    scale: Option<Box<Value>>,
    timestamp_precision: Option<Box<Value>>,
    range_element_type: Option<Box<Value>>,
    #[serde(borrow)]
    fields: Option<Vec<FieldJson<'a>>>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Deserialize)]
struct PolicyTagsJson {
    names: Option<Vec<String>>,
}

/// `{"fields": …}`, or a table resource that holds one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an array or an object")]
struct DocumentJson<'a> {
    #[serde(borrow)]
    fields: Option<Vec<FieldJson<'a>>>,
    #[serde(borrow)]
    schema: Option<Box<DocumentJson<'a>>>,
    table_reference: Option<serde::de::IgnoredAny>,
}

impl Schema {
    /// Reads an array of fields, `{"fields": […]}` or a whole table resource.
    ///
    /// Types and modes may have any alias or letter case, and the mode may be left out.
    pub fn from_json(json: &str) -> Result<Self> {
        Self::from_source(&Source::new("schema.json", json.trim_start_matches('\u{feff}')))
    }

    /// The schema as `bq mk` and Terraform take it: an indented array of fields.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    pub(crate) fn from_source(source: &Arc<Source>) -> Result<Self> {
        let not_a_schema = |reason: String, line: usize| {
            SchemaError::NotASchema(reason).at(&source.at_line(line.max(1)))
        };
        let malformed = |error: serde_json::Error| match source.conflict_marker() {
            Some(marker) => SchemaError::Conflicted.at(&marker),
            None => not_a_schema(error.to_string(), error.line()),
        };
        limits::check_json_size(source.text.as_bytes())
            .map_err(|problem| problem.at(&source.at_line(1)))?;
        let fields = if source.text.trim_start().starts_with('[') {
            serde_json::from_str(&source.text).map_err(malformed)?
        } else {
            match serde_json::from_str(&source.text).map_err(malformed)? {
                DocumentJson { fields: Some(fields), .. } => fields,
                DocumentJson { schema: Some(schema), .. } => schema.fields.unwrap_or_default(),
                DocumentJson { table_reference: Some(_), .. } => Vec::new(),
                _ => return Err(not_a_schema("it has no `fields` or `schema`".to_owned(), 1)),
            }
        };
        let schema = read_fields(fields, "", Some(source))?;
        if schema.size() > limits::MAX_FILED_COLUMNS {
            return Err(SchemaError::TooLarge.at(&source.at_line(1)));
        }
        Ok(schema)
    }

    /// Reads the `schema` of a table resource from a server, which may have no fields.
    pub(crate) fn from_server(json: &str) -> Result<Self> {
        let DocumentJson { fields, .. } = serde_json::from_str(json)
            .map_err(|error| SchemaError::NotASchema(error.to_string()))?;
        read_fields(fields.unwrap_or_default(), "", None)
    }
}

fn read_fields(fields: Vec<FieldJson>, parent: &str, file: Option<&Arc<Source>>) -> Result<Schema> {
    let mut columns = Vec::with_capacity(fields.len());
    for field in fields {
        columns.push(read_field(field, parent, file)?);
    }
    limits::check_distinct(parent, &columns)?;
    Ok(Schema::new(columns))
}

fn read_field(field: FieldJson, parent: &str, file: Option<&Arc<Source>>) -> Result<Column> {
    let position = file.map(|file| locate(&field, file));
    let path = || dotted(parent, &field.name);
    let in_column = |problem: SchemaError| problem.in_column(&path()).at(&position);
    if field.name.is_empty() || field.name.contains(['.', '\n', '\r']) {
        let reason = "it is empty, or holds a period or a line break".to_owned();
        return Err(SchemaError::BadName { column: path(), reason }.at(&position));
    }
    let ty = match read_type(&field) {
        // A server may know types that we do not; such a column is carried along untouched.
        Err(SchemaError::UnknownType { .. }) if file.is_none() => Kind::Unknown.into(),
        ty => ty.map_err(in_column)?,
    };
    let mode = field.mode.as_deref().filter(|mode| !mode.is_empty());
    let mode = mode.map_or(Ok(Mode::Nullable), Mode::parse).map_err(in_column)?;
    let fields = field.fields.unwrap_or_default();
    if file.is_some() && fields.is_empty() == (ty.kind == Kind::Record) {
        return Err(SchemaError::BadFields(path()).at(&position));
    }
    Ok(Column {
        description: field.description.unwrap_or_default(),
        default: field.default_value_expression.filter(|default| !default.is_empty()),
        policy_tags: field.policy_tags.and_then(|tags| tags.names),
        fields: if fields.is_empty() {
            Schema::default()
        } else {
            read_fields(fields, &path(), file)?
        },
        other: if field.other.is_empty() { None } else { Some(Box::new(field.other)) },
        position,
        ..Column::new(field.name, ty, mode)
    })
}

/// A string without escapes is borrowed from the text, so its address gives the line.
fn locate(field: &FieldJson, file: &Arc<Source>) -> Position {
    let text = file.text.as_bytes().as_ptr_range();
    let borrowed =
        [&field.name, &field.ty].map(|s| s.as_ptr()).into_iter().find(|at| text.contains(at));
    file.at_offset(borrowed.map_or(0, |at| at.addr() - text.start.addr()))
}

fn read_type(field: &FieldJson) -> Result<Type, SchemaError> {
    if field.ty.contains(['(', '<']) {
        return Type::parse(&field.ty);
    }
    let kind = Kind::parse(&field.ty)?;
    // The API writes 64-bit numbers as strings, and people do not.
    let number = |value: &Option<Box<Value>>| match value {
        None => Ok(None),
        Some(value) => (value.as_u64().or_else(|| value.as_str()?.parse().ok()).map(Some))
            .ok_or_else(|| SchemaError::BadParameters(format!("{}({value})", field.ty))),
    };
    let element = field.range_element_type.as_ref().and_then(|element| element["type"].as_str());
    let parameters = match (number(&field.max_length)?, number(&field.precision)?, element) {
        (Some(length @ 1..), ..) => Parameters::MaxLength(length),
        (_, Some(precision @ 1..), _) => {
            Parameters::Decimal { precision, scale: number(&field.scale)?.unwrap_or(0) }
        }
        (.., Some(element)) => Parameters::Element(Kind::parse(element)?),
        _ if kind == Kind::Timestamp => number(&field.timestamp_precision)?
            .filter(|digits| *digits > 0)
            .map_or(Parameters::None, Parameters::SecondDigits),
        _ => Parameters::None,
    };
    Ok(Type { kind, parameters })
}

impl FromStr for Schema {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self> {
        Self::from_json(json)
    }
}

/// Takes every form that [`Schema::from_json`] does.
impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?.to_string();
        Self::from_json(&json).map_err(|error| serde::de::Error::custom(error.message()))
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.columns.serialize(serializer)
    }
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("type", self.ty.kind.name())?;
        map.serialize_entry("mode", self.mode.name())?;
        match self.ty.parameters {
            Parameters::None => {}
            Parameters::MaxLength(length) => {
                map.serialize_entry("maxLength", &length.to_string())?
            }
            Parameters::Decimal { precision, scale } => {
                map.serialize_entry("precision", &precision.to_string())?;
                map.serialize_entry("scale", &scale.to_string())?;
            }
            Parameters::SecondDigits(digits) => {
                map.serialize_entry("timestampPrecision", &digits.to_string())?
            }
            Parameters::Element(kind) => {
                map.serialize_entry("rangeElementType", &json!({ "type": kind.name() }))?;
            }
        }
        if !self.description.is_empty() {
            map.serialize_entry("description", &self.description)?;
        }
        if let Some(default) = &self.default {
            map.serialize_entry("defaultValueExpression", default)?;
        }
        if let Some(names) = &self.policy_tags {
            map.serialize_entry("policyTags", &json!({ "names": names }))?;
        }
        for (key, value) in self.other.iter().flat_map(|other| other.iter()) {
            map.serialize_entry(key, value)?;
        }
        if self.is_record() {
            map.serialize_entry("fields", &self.fields)?;
        }
        map.end()
    }
}

impl Schema {
    /// Edits `fields`, the JSON that `live` was read from, until it says what `self` does.
    ///
    /// `self` must hold `live`'s columns first and in their order, as a merged schema does.
    /// Whatever is equal in both keeps its spelling, and keys that we do not know stay.
    pub(crate) fn edit_json(&self, live: &Schema, fields: &mut Value) {
        if !fields.is_array() {
            *fields = json!([]);
        }
        let Value::Array(fields) = fields else { return };
        for ((field, old), new) in fields.iter_mut().zip(&live.columns).zip(&self.columns) {
            if new.mode != old.mode {
                field["mode"] = new.mode.name().into();
            }
            if !super::description::same(&old.description, &new.description) {
                field["description"] = new.description.as_str().into();
            }
            if new.default != old.default {
                field["defaultValueExpression"] = new.default.as_deref().into();
            }
            if new.policy_tags() != old.policy_tags() {
                field["policyTags"] = json!({ "names": new.policy_tags() });
            }
            if new.is_record() {
                new.fields.edit_json(&old.fields, &mut field["fields"]);
            }
        }
        let added = self.columns.iter().skip(live.columns.len());
        fields.extend(added.map(|column| json!(column)));
    }
}
