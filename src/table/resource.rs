//! A table in the JSON of BigQuery's API.

use std::sync::OnceLock;
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::id::DatasetId;
use super::{Settings, TableId};
use crate::error::Result;
use crate::schema::{Expiry, Partitioning, Schema, TimeUnit};

/// An object that a store has answered with.
#[derive(serde::Deserialize)]
#[serde(expecting = "a map")]
pub(crate) struct Resource {
    /// A table's schema is most of it, and stays text, since a `Value` is slow to build and to free.
    schema: Option<Box<RawValue>>,
    #[serde(skip)]
    columns: OnceLock<Result<Schema>>,
    #[serde(flatten)]
    pub other: Value,
}

impl Resource {
    pub fn schema(&self) -> Result<&Schema> {
        self.columns
            .get_or_init(|| Schema::from_server(self.schema_text()))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The schema with every key and spelling that it has, for a write to edit.
    pub(super) fn schema_json(&self) -> serde_json::Result<Value> {
        serde_json::from_str(self.schema_text())
    }

    pub(super) fn schema_text(&self) -> &str {
        self.schema.as_ref().map_or("{}", |schema| schema.get())
    }
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        self.schema_text() == other.schema_text() && self.other == other.other
    }
}

/// The API writes 64-bit numbers as strings.
fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// An expiry in milliseconds, where a missing one is none.
pub(super) fn expiry_of(milliseconds: &Value) -> Expiry {
    let milliseconds = integer(milliseconds).and_then(|number| u64::try_from(number).ok());
    Expiry::after(Duration::from_millis(milliseconds.unwrap_or(0)))
}

/// The resource's type, if it is a view or the like, and no plain table.
pub(super) fn other_type(resource: &Value) -> Option<String> {
    resource["type"].as_str().filter(|kind| *kind != "TABLE").map(str::to_owned)
}

impl Settings {
    pub fn from_resource(resource: &Value) -> Result<Self> {
        let text =
            |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let (time, range) = (&resource["timePartitioning"], &resource["rangePartitioning"]);
        let partitioning = if let Some(column) = text(&range["field"]) {
            let [start, end, interval] =
                ["start", "end", "interval"].map(|key| integer(&range["range"][key]).unwrap_or(0));
            Some(Partitioning::Range { column, start, end, interval })
        } else if time.is_object() {
            let column = text(&time["field"]).filter(|column| !column.starts_with("_PARTITION"));
            Some(Partitioning::Time {
                column,
                unit: TimeUnit::parse(time["type"].as_str().unwrap_or("DAY"))?,
            })
        } else {
            None
        };
        let labels = resource["labels"].as_object().into_iter().flatten();
        Ok(Self {
            partitioning,
            expiry: Some(expiry_of(&time["expirationMs"]))
                .filter(|expiry| *expiry != Expiry::Never),
            require_partition_filter: (resource["requirePartitionFilter"].as_bool())
                .or(time["requirePartitionFilter"].as_bool()),
            clustering: resource["clustering"]["fields"]
                .as_array()
                .map(|names| names.iter().filter_map(text).collect()),
            labels: labels
                .map(|(key, value)| (key.clone(), text(value).unwrap_or_default()))
                .collect(),
            friendly_name: text(&resource["friendlyName"]),
            description: text(&resource["description"]),
            ..Self::default()
        })
    }

    /// The keys of a table resource that these settings declare. As a patch, `null` clears one.
    pub fn to_resource(&self) -> Value {
        let mut resource = json!({});
        match &self.partitioning {
            Some(Partitioning::Time { column, unit }) => {
                let time = &mut resource["timePartitioning"];
                time["type"] = unit.name().into();
                if let Some(column) = column {
                    time["field"] = column.as_str().into();
                }
                if let Some(expiry) = self.expiry {
                    time["expirationMs"] =
                        expiry.millis().map(|milliseconds| milliseconds.to_string()).into();
                }
            }
            Some(Partitioning::Range { column, start, end, interval }) => {
                let range = json!({ "start": start.to_string(), "end": end.to_string(), "interval": interval.to_string() });
                resource["rangePartitioning"] = json!({ "field": column, "range": range });
            }
            Some(Partitioning::Unpartitioned) | None => {}
        }
        let clustering = |columns: &Vec<String>| {
            if columns.is_empty() { Value::Null } else { json!({ "fields": columns }) }
        };
        for (key, value) in [
            ("requirePartitionFilter", self.require_partition_filter.map(Value::from)),
            ("clustering", self.clustering.as_ref().map(clustering)),
            ("labels", if self.labels.is_empty() { None } else { Some(json!(self.labels)) }),
            ("friendlyName", self.friendly_name.as_deref().map(Value::from)),
            ("description", self.description.as_deref().map(Value::from)),
        ] {
            if let Some(value) = value {
                resource[key] = value;
            }
        }
        resource
    }
}

impl TableId {
    pub fn of_resource(resource: &Value) -> Option<Self> {
        let part = |key: &str| resource["tableReference"][key].as_str().map(str::to_owned);
        Some(Self {
            project: part("projectId")?,
            dataset: part("datasetId")?,
            table: part("tableId")?,
        })
    }

    pub fn dataset_id(&self) -> DatasetId {
        DatasetId { project: self.project.clone(), dataset: self.dataset.clone() }
    }

    pub fn reference(&self) -> Value {
        json!({ "projectId": self.project, "datasetId": self.dataset, "tableId": self.table })
    }
}
