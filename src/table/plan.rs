//! From a table as it is and as it should be, to the changes and the one request that makes them.

use std::time::{Duration, SystemTime};

use foldhash::HashSet;
use serde_json::Value;

use super::consent::Consent;
use super::reply::{Dataset, StoreError};
use super::resource::{Resource, expiry_of, other_type};
use super::validate::validate_clustering;
use super::{Settings, Table, compare_settings};
use crate::error::Result;
use crate::evolve::{Change, ChangeKind, Descriptions, Differ, Remedy, Rule, Target};
use crate::lock::Rename;
use crate::lock::live::LiveGuards;
use crate::schema::{Column, Expiry, Partitioning, Schema, Standing, fold_case};

pub(crate) struct TablePlan {
    pub changes: Vec<Change>,
    pub(super) step: Option<Step>,
}

pub(super) enum Request {
    Create,
    /// Patches the table, if it is still this.
    Patch(Resource),
}

pub(super) struct Step {
    pub request: Request,
    pub body: Value,
    /// The columns that `body` holds, or leaves in place.
    pub schema: Schema,
    /// What BigQuery takes only in a second write.
    pub deferred: Vec<Change>,
}

impl TablePlan {
    pub fn writes(&self) -> bool {
        self.step.is_some()
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.changes.iter().any(|change| change.rule() == rule)
    }

    pub(super) fn creation(
        table: &Table,
        dataset: &Dataset,
        guards: &LiveGuards,
        consent: &Consent,
    ) -> Result<Self> {
        let mut changes = Vec::new();
        if let Dataset::Missing = dataset {
            let dataset = table.id.dataset_id().to_string();
            let location = consent
                .new_dataset_location
                .clone()
                .ok_or_else(|| StoreError::NoDataset(dataset.clone()))?;
            changes.push(to_table(ChangeKind::DatasetCreated { dataset, location }));
        }
        let settings = table.settings.for_new_table();
        let partitioning = settings.partitioning.clone().unwrap_or(Partitioning::Unpartitioned);
        changes.push(to_table(ChangeKind::TableCreated(partitioning)).at(&settings.lines.table));
        for column in table.schema.columns() {
            let kind = ChangeKind::ColumnAdded(Box::new(column.clone()));
            changes
                .push(Change::to_column(column.name(), kind, Target::Table).at(&column.position));
        }
        let blank = Settings {
            partitioning: settings.partitioning.clone(),
            expiry: settings.expiry,
            ..Settings::default()
        };
        let declared = Settings {
            is_layout_for_creation_only: false,
            descriptions: Descriptions::Update,
            ..settings.clone()
        };
        if let Some(after) = settings.expiry {
            changes.push(to_table(ChangeKind::ExpiryChanged { before: None, after }));
        }
        changes.extend(compare_settings(&blank, &declared, Target::Table).0);
        if let Dataset::Present(dataset) = dataset {
            changes.extend(expected_expiry(&table.settings, dataset));
        }

        add_unguarded(&mut changes, table, Schema::EMPTY, guards);
        changes.iter_mut().for_each(|change| consent.permit(change));
        if changes.iter().any(Change::is_refused) {
            return Ok(Self { changes, step: None });
        }

        let mut body = settings.to_resource();
        body["tableReference"] = table.id.reference();
        table.schema.edit_json(&Schema::default(), &mut body["schema"]["fields"]);
        let mut deferred = Vec::new();
        if refuses_inherited_expiry(&table.settings) {
            deferred
                .push(to_table(ChangeKind::ExpiryChanged { before: None, after: Expiry::Never }));
        }
        let step =
            Step { request: Request::Create, body, schema: table.schema().clone(), deferred };
        Ok(Self { changes, step: Some(step) })
    }

    pub(super) fn update(
        table: &Table,
        live: Resource,
        guards: &LiveGuards,
        consent: &Consent,
    ) -> Result<Self> {
        if let Some(kind) = other_type(&live.other) {
            return Err(StoreError::NotATable { table: table.id.to_string(), kind }.into());
        }
        let unreadable =
            |reason: String| StoreError::BadReply { subject: table.id.to_string(), reason };
        let live_schema = live.schema().map_err(|error| unreadable(error.message()))?;
        let live_settings =
            Settings::from_resource(&live.other).map_err(|error| unreadable(error.message()))?;
        let evolution =
            Differ::on_table(live_schema, &table.schema, Some(&table.recorded), &table.situation);
        let (mut changes, mut schema) = (evolution.changes, evolution.merged);
        table.situation.dropped.judge(&mut changes, live_schema, Target::Table, &table.situation);
        changes.retain(|change| {
            !matches!(change.kind(), ChangeKind::ColumnNotDropped(_))
                || !table.erased.iter().any(|path| path == change.column())
        });
        changes.extend(unfinished_erasures(table, live_schema));
        add_unguarded(&mut changes, table, live_schema, guards);
        for Rename { from, to } in table.renames.missed_by(live_schema, &table.schema) {
            // The rename explains whatever else differs under these two names.
            changes.retain(|change| change.column() != from && change.column() != to);
            let change = Change::to_column(&from, ChangeKind::RenamePending { to }, Target::Table);
            changes.push(change.with_remedy(Remedy::new(&table.situation)));
        }
        let edits_columns = changes.iter().any(Change::writes);
        let (setting_changes, patch) =
            compare_settings(&live_settings, &table.settings, Target::Table);
        changes.extend(setting_changes);
        // The Go tool's flags declare nothing of a table that exists.
        if !table.settings.is_layout_for_creation_only {
            changes.extend(undeclared_expiries(&table.settings, &live.other));
        }
        changes.iter_mut().for_each(|change| consent.permit(change));
        if changes.iter().any(Change::is_refused) || !changes.iter().any(Change::writes) {
            return Ok(Self { changes, step: None });
        }

        // Only the table knows which columns have a collation.
        if patch.clustering.is_some() {
            validate_clustering(&schema, &table.settings)?;
        }
        let mut deferred = Vec::new();
        for column in schema.columns.iter_mut().skip(live_schema.columns().len()) {
            if let Some(default) = column.default.take() {
                let kind = ChangeKind::DefaultChanged {
                    before: None,
                    after: Some(default.trim().to_owned()),
                };
                deferred.push(Change::to_column(&column.name, kind, Target::Table));
            }
        }
        let mut body = patch.to_resource();
        if edits_columns {
            body["schema"] = live.schema_json().map_err(|error| unreadable(error.to_string()))?;
            schema.edit_json(live_schema, &mut body["schema"]["fields"]);
        }
        Ok(Self {
            changes,
            step: Some(Step { request: Request::Patch(live), body, schema, deferred }),
        })
    }
}

/// Objects to each open column that `live` is to get, where the field has protection that the project
/// does not declare: a tag that it once declared, or one that only a live table has.
fn add_unguarded(changes: &mut Vec<Change>, table: &Table, live: &Schema, guards: &LiveGuards) {
    let mut found = guards.findings(live, &table.schema, &table.types, &table.situation);
    let has_former_tag =
        |column: &Column| column.is_filled() && !column.past().former_tags.is_empty();
    for (path, column) in table.recorded.select(has_former_tag) {
        if live.find_path(&path).is_none() {
            let kind = ChangeKind::FormerTagMissing(column.past().former_tags.clone());
            found.push(Change::to_column(&path, kind, Target::Table).at(&column.position));
        }
    }
    // One finding is enough for a column, and that from the field is better than a guess from its shape.
    let mut columns = HashSet::default();
    found.retain(|change| columns.insert(change.column().to_owned()));
    changes.retain(|change| {
        change.rule() != Rule::PolicyTagChanged || !columns.contains(change.column())
    });
    changes.extend(found);
}

/// Taking an entry out of `dropped` stops `migrate` from erasing its column, which must not go unseen.
fn unfinished_erasures(table: &Table, live: &Schema) -> Vec<Change> {
    let (mut changes, mut outer) = (Vec::new(), None);
    for (path, _) in table.recorded.select(|column| column.standing == Standing::Emptied) {
        if outer.as_ref().is_some_and(|outer| path.starts_with(outer)) {
            continue;
        }
        outer = Some(format!("{path}."));
        let is_settled = table.situation.dropped.covers(&path)
            || table.erased.iter().any(|erased| *erased == fold_case(&path));
        if !is_settled && live.find_path(&path).is_some() {
            changes.push(Change::to_column(&path, ChangeKind::ErasureUnfinished, Target::Table));
        }
    }
    changes
}

fn to_table(kind: ChangeKind) -> Change {
    Change::to_table(kind, Target::Table)
}

fn refuses_inherited_expiry(settings: &Settings) -> bool {
    settings.expiry == Some(Expiry::Never) && !settings.is_layout_for_creation_only
}

/// The expiry that the dataset's defaults would give a new table.
fn expected_expiry(settings: &Settings, dataset: &Value) -> Option<Change> {
    let of_partitions = expiry_of(&dataset["defaultPartitionExpirationMs"]);
    // For a table that is partitioned by time, the partition default displaces the table default.
    if matches!(settings.partitioning, Some(Partitioning::Time { .. }))
        && of_partitions != Expiry::Never
    {
        return inherited_partition_expiry(settings, of_partitions);
    }
    match expiry_of(&dataset["defaultTableExpirationMs"]) {
        Expiry::Never => None,
        expiry => Some(to_table(ChangeKind::TableExpiryInherited(Some(expiry)))),
    }
}

fn undeclared_expiries(settings: &Settings, live: &Value) -> Vec<Change> {
    let mut kinds = Vec::new();
    let of_partitions = expiry_of(&live["timePartitioning"]["expirationMs"]);
    if of_partitions != Expiry::Never && settings.expiry.is_none() {
        kinds.push(ChangeKind::PartitionExpiryUndeclared(of_partitions));
    }
    let since_1970 = expiry_of(&live["expirationTime"]).millis().map(Duration::from_millis);
    if let Some(time) = since_1970.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age)) {
        kinds.push(ChangeKind::TableExpiryUndeclared(time));
    }
    let line = settings.lines.partition.as_ref().or(settings.lines.table.as_ref());
    kinds.into_iter().map(|kind| to_table(kind).at(line)).collect()
}

/// The expiry that a table which was just created turns out to have.
pub(super) fn actual_expiry(settings: &Settings, created: &Value) -> Option<Change> {
    if expiry_of(&created["expirationTime"]) != Expiry::Never {
        return Some(to_table(ChangeKind::TableExpiryInherited(None)));
    }
    inherited_partition_expiry(settings, expiry_of(&created["timePartitioning"]["expirationMs"]))
}

fn inherited_partition_expiry(settings: &Settings, inherited: Expiry) -> Option<Change> {
    let has_own = settings.expiry.is_some_and(|own| own != Expiry::Never)
        || refuses_inherited_expiry(settings);
    if inherited == Expiry::Never || has_own {
        return None;
    }
    Some(to_table(ChangeKind::PartitionExpiryInherited(inherited)))
}
