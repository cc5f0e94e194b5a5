//! Reads the tables that exist, for `adopt` and `migrate`.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::deployment::Progress;
use super::reply::StoreError;
use super::resource::{Resource, other_type};
use super::store::{Connection, Store};
use super::{DatasetId, IdPart, Settings, SettingsError, TableId};
use crate::error::{Error, Result};
use crate::schema::Schema;
use crate::schema::limits::check_names;

/// A dataset, or one table in it.
pub(crate) struct Selection {
    pub dataset: DatasetId,
    pub table: Option<String>,
}

impl Selection {
    pub fn parse(text: &str) -> Result<Self, SettingsError> {
        match (TableId::parse(text), DatasetId::split(text)) {
            (Ok(id), _) => Ok(Self { dataset: id.dataset_id(), table: Some(id.table) }),
            (Err(_), Some(dataset)) => dataset.check().map(|()| Self { dataset, table: None }),
            (Err(SettingsError::BadId(_)), None) => {
                Err(SettingsError::BadSelection(text.to_owned()))
            }
            (Err(problem), None) => Err(problem),
        }
    }
}

pub(crate) struct LiveTable {
    pub id: TableId,
    pub schema: Schema,
    pub settings: Settings,
}

/// What a dataset holds under one name.
pub(crate) enum Found {
    Table(Box<LiveTable>),
    /// A view, an external table or the like, of this type.
    Other(String),
    Unreadable(Error),
}

impl Store {
    /// `None` if there is no such table.
    pub(crate) async fn read_table(&self, id: &TableId) -> Result<Option<LiveTable>> {
        read_real_table(&self.connect().await?, id).await
    }

    pub(crate) async fn read_tables(
        &self,
        ids: &[TableId],
    ) -> Result<Vec<Result<Option<LiveTable>>>> {
        let store = self.connect().await?;
        Ok(join_all(ids.iter().map(|id| read_real_table(&store, id))).await)
    }

    /// Each name in the selection, in order, and what it is. It writes nothing.
    pub(crate) async fn read(
        &self,
        selection: &Selection,
        progress: Progress<'_>,
    ) -> Result<Vec<(String, Found)>> {
        let store = &self.connect().await?;
        let mut listed = BTreeMap::new();
        match (&selection.table, store) {
            (Some(table), _) => listed.extend([(table.clone(), None)]),
            (None, Connection::Local(local)) => {
                listed.extend(local.list(&selection.dataset)?.into_iter().map(|name| (name, None)))
            }
            (None, Connection::BigQuery(client)) => {
                listed.extend(client.list(&selection.dataset).await?)
            }
        }
        let reads = listed.into_iter().map(|(name, other_type)| async move {
            let found = match other_type {
                Some(kind) => Ok(Some(Found::Other(kind))),
                None => read_table(store, selection.dataset.table(&name)).await,
            };
            progress();
            Ok(found?.map(|found| (name, found)))
        });
        join_all(reads).await.into_iter().filter_map(Result::transpose).collect()
    }
}

async fn read_real_table(store: &Connection, id: &TableId) -> Result<Option<LiveTable>> {
    match read_table(store, id.clone()).await? {
        Some(Found::Table(table)) => Ok(Some(*table)),
        Some(Found::Other(kind)) => {
            Err(StoreError::NotATable { table: id.to_string(), kind }.into())
        }
        Some(Found::Unreadable(error)) => Err(error),
        None => Ok(None),
    }
}

/// `None` if there is no such table.
async fn read_table(store: &Connection, id: TableId) -> Result<Option<Found>> {
    if let Err(problem) = IdPart::Table.check(&id.table) {
        return Ok(Some(Found::Unreadable(problem.into())));
    }
    let resource = match store.table(&id).await {
        Ok(Some(resource)) => resource,
        Ok(None) => return Ok(None),
        Err(error) if matches!(error.problem(), Some(StoreError::Denied { .. })) => {
            return Ok(Some(Found::Unreadable(error)));
        }
        Err(error) => return Err(error),
    };
    Ok(Some(match other_type(&resource.other) {
        Some(kind) => Found::Other(kind),
        None => LiveTable::of(id, &resource)
            .map_or_else(Found::Unreadable, |table| Found::Table(Box::new(table))),
    }))
}

impl LiveTable {
    /// Fails for a column that neither a config nor a schema file could hold.
    fn of(id: TableId, resource: &Resource) -> Result<Self> {
        let schema = resource.schema()?.clone();
        check_names("", &schema.columns)?;
        for (path, column) in schema.flatten() {
            column.ty.check().map_err(|problem| problem.in_column(&path))?;
            check_names(&path, column.fields())?;
        }
        Ok(Self { id, schema, settings: Settings::from_resource(&resource.other)? })
    }
}
