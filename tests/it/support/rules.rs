//! What BigQuery does with a table resource, written from its documentation and sharing no code
//! with the product.

use serde_json::{Value, json};

use super::flatten;

fn list(fields: &Value) -> &[Value] {
    fields.as_array().map_or(&[], Vec::as_slice)
}

fn name(field: &Value) -> String {
    field["name"].as_str().unwrap_or_default().to_lowercase()
}

fn mode(field: &Value) -> String {
    field["mode"].as_str().unwrap_or("NULLABLE").to_uppercase()
}

/// The spelling that BigQuery returns.
fn stored_type(field: &Value) -> String {
    let spelling = field["type"].as_str().unwrap_or_default().to_uppercase();
    let aliases =
        [("INT64", "INTEGER"), ("FLOAT64", "FLOAT"), ("BOOL", "BOOLEAN"), ("STRUCT", "RECORD")];
    aliases
        .iter()
        .find(|(alias, _)| *alias == spelling)
        .map_or(spelling.clone(), |(_, name)| (*name).to_owned())
}

fn check_columns(fields: &Value) -> Result<(), String> {
    let columns = flatten(fields);
    let mut seen = std::collections::HashSet::new();
    for (path, field) in &columns {
        let known = "STRING BYTES INTEGER FLOAT BOOLEAN TIMESTAMP DATE TIME DATETIME GEOGRAPHY NUMERIC BIGNUMERIC JSON RANGE INTERVAL RECORD FUTURE";
        let faults = [
            (!seen.insert(path.to_lowercase()), "already exists in schema"),
            (!known.split(' ').any(|known| known == stored_type(field)), "has an invalid type"),
            (
                stored_type(field) == "RECORD" && list(&field["fields"]).is_empty(),
                "is type RECORD but has no schema",
            ),
            (path.split('.').count() > 15, "is nested too deeply"),
            (
                field["description"].as_str().unwrap_or_default().chars().count() > 1024,
                "has too long a description",
            ),
            (
                path.contains('.') && field["defaultValueExpression"].is_string(),
                "is nested and has a default",
            ),
            (name(field).starts_with("_partition"), "has a reserved prefix"),
            (columns.len() > 10_000, "is one of too many columns"),
        ];
        if let Some((_, fault)) = faults.iter().find(|(is_fault, _)| *is_fault) {
            return Err(format!("Field {path} {fault}"));
        }
    }
    Ok(())
}

/// The fields that a table has after `sent` replaces `old`.
fn replace_fields(old: &Value, sent: &Value, is_new: bool) -> Result<Value, String> {
    let mut stored = Vec::new();
    for before in list(old) {
        let column = name(before);
        let mut after = list(sent)
            .iter()
            .find(|field| name(field) == column)
            .ok_or(format!("Field {column} is missing in new schema"))?
            .clone();
        if stored_type(before) != stored_type(&after)
            || ["precision", "scale", "maxLength"].iter().any(|key| before[key] != after[key])
        {
            return Err(format!(
                "Field {column} has changed type from {} to {}",
                before["type"], after["type"]
            ));
        }
        if mode(before) != mode(&after)
            && (mode(before), mode(&after)) != ("REQUIRED".into(), "NULLABLE".into())
        {
            return Err(format!(
                "Field {column} has changed mode from {} to {}",
                mode(before),
                mode(&after)
            ));
        }
        if before["collation"] != after["collation"] || before["name"] != after["name"] {
            return Err(format!(
                "Invalid schema update. Field {column} has changed collation or spelling"
            ));
        }
        if after["policyTags"].is_null() && !before["policyTags"].is_null() {
            after["policyTags"] = before["policyTags"].clone();
        }
        stored.push(store_field(&before["fields"], after, false)?);
    }
    for added in list(sent)
        .iter()
        .filter(|field| !list(old).iter().any(|before| name(before) == name(field)))
    {
        if !is_new && mode(added) == "REQUIRED" {
            return Err(format!(
                "Cannot add required fields to an existing schema. (field: {})",
                name(added)
            ));
        }
        if !is_new && added["defaultValueExpression"].is_string() {
            return Err(
                "Add field with default value to an existing table schema is not supported"
                    .to_owned(),
            );
        }
        stored.push(store_field(&Value::Null, added.clone(), true)?);
    }
    Ok(stored.into())
}

fn store_field(old_fields: &Value, mut field: Value, is_new: bool) -> Result<Value, String> {
    field["type"] = stored_type(&field).into();
    if field["type"] == "RECORD" {
        field["fields"] = replace_fields(old_fields, &field["fields"], is_new)?;
    }
    if field["policyTags"]["names"] == json!([]) {
        field.as_object_mut().unwrap().remove("policyTags");
    }
    Ok(field)
}

fn check_layout(table: &Value) -> Result<(), String> {
    let named = [&table["timePartitioning"]["field"], &table["rangePartitioning"]["field"]];
    let named =
        named.into_iter().chain(list(&table["clustering"]["fields"])).filter_map(Value::as_str);
    let mut missing = named.filter(|column| {
        !list(&table["schema"]["fields"]).iter().any(|field| name(field) == column.to_lowercase())
    });
    missing
        .next()
        .map_or(Ok(()), |column| Err(format!("The field {column} cannot be found in the schema")))
}

pub fn create(sent: &Value, dataset: &Value) -> Result<Value, String> {
    check_columns(&sent["schema"]["fields"])?;
    check_layout(sent)?;
    let mut table = json!({ "kind": "bigquery#table", "type": "TABLE" });
    json_patch::merge(&mut table, sent);
    if sent["schema"].is_object() {
        table["schema"]["fields"] = replace_fields(&Value::Null, &sent["schema"]["fields"], true)?;
    }
    if table["timePartitioning"].is_object() && dataset["defaultPartitionExpirationMs"].is_string()
    {
        if table["timePartitioning"]["expirationMs"].is_null() {
            table["timePartitioning"]["expirationMs"] =
                dataset["defaultPartitionExpirationMs"].clone();
        }
    } else if dataset["defaultTableExpirationMs"].is_string() {
        table["expirationTime"] = "1900000000000".into();
    }
    Ok(table)
}

pub fn patch(old: &Value, sent: &Value) -> Result<Value, String> {
    let mut table = old.clone();
    json_patch::merge(&mut table, sent);
    if sent["schema"].is_object() {
        check_columns(&sent["schema"]["fields"])?;
        table["schema"]["fields"] =
            replace_fields(&old["schema"]["fields"], &sent["schema"]["fields"], false)
                .map_err(|fault| format!("Provided Schema does not match Table. {fault}"))?;
    }
    let layout = |table: &Value| {
        json!([
            table["timePartitioning"]["type"],
            table["timePartitioning"]["field"],
            table["rangePartitioning"]
        ])
    };
    if layout(old) != layout(&table) {
        return Err(
            "Cannot change partitioning/clustering spec for a partitioned/clustered table."
                .to_owned(),
        );
    }
    check_layout(&table)?;
    Ok(table)
}
