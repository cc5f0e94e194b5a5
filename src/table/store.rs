//! Where tables live. There is no way to delete or replace one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::TableId;
use super::bigquery::{BigQuery, Client};
use super::local::Local;
use super::reply::{Dataset, Written};
use super::resource::Resource;
use crate::error::Result;
use crate::files::{current_dir, join};

/// BigQuery, or a folder that stands in for it.
#[derive(Clone, Debug)]
pub struct Store(Location);

#[derive(Clone, Debug)]
enum Location {
    BigQuery(BigQuery),
    Folder(PathBuf),
    /// A folder that is being read already, and so serves only one plan.
    OpenFolder(Arc<Local>),
}

impl From<BigQuery> for Store {
    fn from(bigquery: BigQuery) -> Self {
        Self(Location::BigQuery(bigquery))
    }
}

impl Store {
    /// A folder with one file for each table, as `bq show --format=prettyjson` prints it.
    pub fn local(folder: impl Into<PathBuf>) -> Self {
        Self(Location::Folder(folder.into()))
    }

    /// Starts to read a folder in the background, for a caller that has a project to compile first.
    pub(crate) fn reading_ahead(self) -> Result<Self> {
        let Location::Folder(folder) = &self.0 else { return Ok(self) };
        let local = open(folder)?;
        let reader = local.clone();
        // If no thread can be started, the folder is read when it is needed.
        let _ = std::thread::Builder::new().spawn(move || reader.read_ahead());
        Ok(Self(Location::OpenFolder(local)))
    }

    /// Says where the tables are and whose credentials reach them, which it finds if need be.
    pub async fn describe(&self) -> Result<String> {
        Ok(match self.connect().await? {
            Connection::BigQuery(client) => client.describe(),
            Connection::Local(local) => local.describe(),
        })
    }

    pub(crate) async fn connect(&self) -> Result<Connection> {
        Ok(match &self.0 {
            Location::BigQuery(bigquery) => Connection::BigQuery(bigquery.client().await?),
            Location::Folder(folder) => Connection::Local(open(folder)?),
            Location::OpenFolder(local) => Connection::Local(local.clone()),
        })
    }
}

fn open(folder: &Path) -> Result<Arc<Local>> {
    Ok(Arc::new(Local::new(join(&current_dir()?, folder))))
}

pub(crate) enum Connection {
    BigQuery(Arc<Client>),
    Local(Arc<Local>),
}

impl Connection {
    pub async fn table(&self, id: &TableId) -> Result<Option<Resource>> {
        match self {
            Self::BigQuery(client) => client.table(id).await,
            Self::Local(local) => local.read(id),
        }
    }

    /// The dataset that `id` is in. In a folder, every dataset exists and has no defaults.
    pub(super) async fn dataset(&self, id: &TableId) -> Result<Dataset> {
        match self {
            Self::BigQuery(client) => client.dataset(id).await,
            Self::Local(_) => Ok(Dataset::Present(Value::Null)),
        }
    }

    /// Succeeds if the dataset exists already.
    pub(super) async fn create_dataset(&self, id: &TableId, location: &str) -> Result<()> {
        match self {
            Self::BigQuery(client) => client.create_dataset(id, location).await,
            Self::Local(_) => Ok(()),
        }
    }

    pub(super) async fn create(&self, id: &TableId, resource: &Value) -> Result<Written> {
        match self {
            Self::BigQuery(client) => client.create(id, resource).await,
            Self::Local(local) => local.write(id, None, resource).await,
        }
    }

    /// Patches the table only if it is still `live`.
    pub(super) async fn patch(
        &self,
        id: &TableId,
        live: &Resource,
        patch: &Value,
    ) -> Result<Written> {
        match self {
            Self::BigQuery(client) => client.patch(id, live, patch).await,
            Self::Local(local) => local.write(id, Some(live), patch).await,
        }
    }
}
