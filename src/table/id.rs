//! Table ids.

use super::SettingsError;
use crate::schema::Place;
use crate::schema::limits::is_name_char;

#[derive(Clone, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{project}.{dataset}.{table}")]
pub(crate) struct TableId {
    pub project: String,
    pub dataset: String,
    pub table: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{project}.{dataset}")]
pub(crate) struct DatasetId {
    pub project: String,
    pub dataset: String,
}

#[derive(Clone, Copy)]
pub(crate) enum IdPart {
    Project,
    Dataset,
    Table,
}

impl IdPart {
    pub fn check(self, id: &str) -> Result<(), SettingsError> {
        let (part, allowed, is_allowed): (_, _, fn(char) -> bool) = match self {
            Self::Project => {
                ("project", "letters, digits and hyphens, after `domain:` if it has one", |c| {
                    c.is_ascii_alphanumeric() || "-_.:".contains(c)
                })
            }
            Self::Dataset => ("dataset", "up to 1,024 letters, digits and underscores", |c| {
                c.is_ascii_alphanumeric() || c == '_'
            }),
            Self::Table => (
                "table",
                "up to 1,024 bytes of letters, digits, underscores, dashes and spaces",
                is_name_char,
            ),
        };
        if (1..=1024).contains(&id.len())
            && id.chars().all(is_allowed)
            && !id.starts_with(['.', ':'])
        {
            return Ok(());
        }
        Err(SettingsError::BadIdPart { part, id: id.to_owned(), allowed })
    }
}

impl DatasetId {
    /// Splits from the right, since a domain-scoped project holds dots and a colon. `None` if the
    /// text has too few or too many parts.
    pub fn split(text: &str) -> Option<Self> {
        let (project, dataset) = text.rsplit_once(['.', ':'])?;
        if project.contains('.') && !project.contains(':') {
            return None;
        }
        Some(Self { project: project.to_owned(), dataset: dataset.to_owned() })
    }

    pub fn check(&self) -> Result<(), SettingsError> {
        IdPart::Project.check(&self.project)?;
        IdPart::Dataset.check(&self.dataset)
    }

    pub fn table(&self, table: &str) -> TableId {
        TableId {
            project: self.project.clone(),
            dataset: self.dataset.clone(),
            table: table.to_owned(),
        }
    }
}

impl TableId {
    /// Fails with the name of a part that the place leaves open.
    pub fn of(place: Place) -> Result<Self, &'static str> {
        Ok(Self {
            project: place.project.ok_or("project")?,
            dataset: place.dataset.ok_or("dataset")?,
            table: place.table.ok_or("table")?,
        })
    }

    pub fn parse(text: &str) -> Result<Self, SettingsError> {
        let split =
            text.rsplit_once('.').and_then(|(rest, table)| Some((DatasetId::split(rest)?, table)));
        let (dataset, table) = split.ok_or_else(|| SettingsError::BadId(text.to_owned()))?;
        dataset.check()?;
        IdPart::Table.check(table)?;
        Ok(dataset.table(table))
    }
}

impl From<TableId> for Place {
    fn from(id: TableId) -> Self {
        Self { project: Some(id.project), dataset: Some(id.dataset), table: Some(id.table) }
    }
}

#[cfg(test)]
mod tests {
    use super::TableId;

    #[test]
    fn every_spelling_is_read() {
        for (text, project) in [
            ("p.d.t", "p"),
            ("p:d.t", "p"),
            ("example.com:p.d.t", "example.com:p"),
            ("example.com:p:d.t", "example.com:p"),
        ] {
            let id = TableId::parse(text).unwrap();
            assert_eq!((&*id.project, &*id.dataset, &*id.table), (project, "d", "t"));
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in
            ["t", "d.t", "a.b.c.d", "p..t", "p.d.t$2020", "p.d.a/b", "p/x.d.t", "p.d.t`", "..:d.t"]
        {
            assert!(TableId::parse(text).is_err(), "{text}");
        }
    }
}
