//! From a table as it is and as it should be, to the changes and the one request that makes them.

use serde_json::{Value, json};

use super::settings_diff::{EXPIRY, setting_changed};
use super::store::StoreError;
use super::{Expiry, Partitioning, Settings, Table, compare_settings};
use crate::error::Result;
use crate::evolve::{Change, Judge, Rule, Severity, Target, added};
use crate::schema::Schema;

/// What the user has agreed to beyond safe changes.
#[derive(Clone, Default)]
pub(crate) struct Consent {
    pub shorter_retention: bool,
    pub policy_tag_change: bool,
    /// Where to create a dataset that is missing.
    pub new_dataset_location: Option<String>,
}

/// What is known of the dataset of a table that does not exist.
#[derive(Clone)]
pub(crate) enum Dataset {
    Present(Value),
    Missing,
    /// The caller may create tables in it without being allowed to read it.
    Unreadable,
}

pub(crate) struct Plan {
    pub changes: Vec<Change>,
    pub(super) step: Option<Step>,
}

pub(super) struct Step {
    /// The table that `body` patches. Without one, `body` creates it.
    pub live: Option<Value>,
    pub body: Value,
    /// The columns that `body` holds, or leaves in place.
    pub schema: Schema,
    /// What BigQuery takes only in a second write.
    pub deferred: Vec<Change>,
}

impl Plan {
    pub fn writes(&self) -> bool {
        self.step.is_some()
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.changes.iter().any(|change| change.rule == rule)
    }

    pub(super) fn creation(table: &Table, dataset: &Dataset, consent: &Consent) -> Result<Self> {
        let change =
            |rule, detail: String| Change::new(rule, Target::Table, "", detail).writing(false);
        let mut changes = Vec::new();
        if let Dataset::Missing = dataset {
            let dataset = table.id.dataset_id();
            let location = consent
                .new_dataset_location
                .as_ref()
                .ok_or_else(|| StoreError::NoDataset(dataset.clone()))?;
            changes
                .push(change(Rule::DatasetAdded, format!("new dataset {dataset} in {location}")));
        }
        let settings = table.settings.for_new_table();
        let detail = match &settings.partitioning {
            Some(Partitioning::Unpartitioned) | None => "new table".to_owned(),
            Some(partitioning) => format!("new table, partitioned {partitioning}"),
        };
        changes.push(change(Rule::TableAdded, detail).at(&settings.lines.table));
        changes.extend(
            table.schema.columns().iter().map(|column| added(Target::Table, column.name(), column)),
        );
        let blank = Settings {
            partitioning: settings.partitioning.clone(),
            expiry: settings.expiry,
            ..Settings::default()
        };
        let declared = Settings { is_layout_for_creation_only: false, ..settings.clone() };
        changes.extend(
            settings
                .expiry
                .map(|expiry| setting_changed(Target::Table, EXPIRY, None, &expiry.to_string())),
        );
        changes.extend(compare_settings(&blank, &declared, Target::Table).0);
        if let Dataset::Present(dataset) = dataset {
            changes.extend(expected_expiry(&table.settings, dataset));
        }

        let mut body = settings.to_resource();
        body["tableReference"] = table.id.reference();
        table.schema.edit_json(&Schema::default(), &mut body["schema"]["fields"]);
        let deferred = refuses_inherited_expiry(&table.settings)
            .then(|| setting_changed(Target::Table, EXPIRY, None, "never"));
        let step = Step {
            live: None,
            body,
            schema: table.schema.clone(),
            deferred: Vec::from_iter(deferred),
        };
        Ok(Self { changes, step: Some(step) })
    }

    pub(super) fn update(table: &Table, live: Value, consent: &Consent) -> Result<Self> {
        if let Some(kind) = live["type"].as_str().filter(|kind| *kind != "TABLE") {
            return Err(StoreError::NotATable {
                table: table.id.to_string(),
                kind: kind.to_owned(),
            }
            .into());
        }
        let unreadable =
            |reason: String| StoreError::BadReply { subject: table.id.to_string(), reason };
        let live_schema =
            Schema::from_resource(&live).map_err(|error| unreadable(error.message()))?;
        let live_settings = Settings::from_resource(&live)
            .map_err(|error| unreadable(crate::Error::from(error).message()))?;
        let evolution = Judge::new(Target::Table, table.config_key.as_deref()).evolve(
            &live_schema,
            &table.schema,
            None,
        );
        let (mut changes, mut schema) = (evolution.changes, evolution.merged);
        let edits_columns = changes.iter().any(|change| change.write.is_some());
        let (setting_changes, patch) =
            compare_settings(&live_settings, &table.settings, Target::Table);
        changes.extend(setting_changes);
        changes.iter_mut().for_each(|change| consent.permit(change));
        if changes.iter().any(Change::is_refused)
            || changes.iter().all(|change| change.write.is_none())
        {
            return Ok(Self { changes, step: None });
        }

        let new_columns = schema.columns.iter_mut().skip(live_schema.columns().len());
        let deferred = new_columns.filter_map(|column| {
            let change = Change::new(
                Rule::DefaultChanged,
                Target::Table,
                &column.name,
                column.default.take()?.trim(),
            );
            Some(change.writing(false))
        });
        let deferred = deferred.collect();
        let mut body = patch.to_resource();
        if edits_columns {
            body["schema"] =
                if live["schema"].is_object() { live["schema"].clone() } else { json!({}) };
            schema.edit_json(&live_schema, &mut body["schema"]["fields"]);
        }
        Ok(Self { changes, step: Some(Step { live: Some(live), body, schema, deferred }) })
    }
}

impl Consent {
    fn permit(&self, change: &mut Change) {
        let is_permitted = match change.rule {
            Rule::RetentionShortened => self.shorter_retention,
            Rule::PolicyTagChanged => self.policy_tag_change,
            _ => false,
        };
        if is_permitted {
            change.severity = Severity::Warning;
            change.help = Some("this is allowed by a flag on the command line".to_owned());
        }
    }
}

fn refuses_inherited_expiry(settings: &Settings) -> bool {
    settings.expiry == Some(Expiry::Never) && !settings.is_layout_for_creation_only
}

/// The expiry that the dataset's defaults would give a new table.
fn expected_expiry(settings: &Settings, dataset: &Value) -> Option<Change> {
    let of_partitions = Expiry::of_json(&dataset["defaultPartitionExpirationMs"]);
    // For a table that is partitioned by time, the partition default displaces the table default.
    if matches!(settings.partitioning, Some(Partitioning::Time { .. }))
        && of_partitions != Expiry::Never
    {
        return inherited_partition_expiry(settings, of_partitions);
    }
    let of_table = Expiry::of_json(&dataset["defaultTableExpirationMs"]);
    (of_table != Expiry::Never).then(|| inherited_table_expiry(&format!("after {of_table}")))
}

/// The expiry that a table which was just created turns out to have.
pub(super) fn actual_expiry(settings: &Settings, created: &Value) -> Option<Change> {
    let has_table_expiry = Expiry::of_json(&created["expirationTime"]) != Expiry::Never;
    let of_partitions = Expiry::of_json(&created["timePartitioning"]["expirationMs"]);
    let of_table = has_table_expiry.then(|| inherited_table_expiry("at its expirationTime"));
    of_table.or_else(|| inherited_partition_expiry(settings, of_partitions))
}

fn inherited_partition_expiry(settings: &Settings, inherited: Expiry) -> Option<Change> {
    let has_own = settings.expiry.is_some_and(|own| own != Expiry::Never)
        || refuses_inherited_expiry(settings);
    (inherited != Expiry::Never && !has_own).then(|| {
        Change::new(Rule::ExpiryInherited, Target::Table, "", format!("inherits a partition expiry of {inherited} from its dataset"))
            .because("BigQuery will delete older partitions", "to choose another, set the partition `expiration` in bqschema.toml; \"never\" keeps them all")
    })
}

fn inherited_table_expiry(when: &str) -> Change {
    Change::new(
        Rule::ExpiryInherited,
        Target::Table,
        "",
        "inherits a table expiry from its dataset",
    )
    .because(
        format!("BigQuery will delete the whole table {when}"),
        "to keep it, run `bq update --expiration 0` on the table",
    )
}
