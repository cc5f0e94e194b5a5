//! The encoders of a project's tables.

use super::{Project, ProjectTable};
use crate::config::ConfigError;
use crate::error::Result;
use crate::rows::{AnyTypes, Encoder};
use crate::text::suggest;

impl Project {
    /// The encoder for the table with this key, which honours every override.
    ///
    /// It fails if a column has a type that its field cannot be converted to. The table is first
    /// checked against the files in `schema_dir`, and an unsafe change is an error of kind
    /// [`Refused`](crate::ErrorKind::Refused).
    pub fn encoder(&self, table: &str) -> Result<Encoder> {
        self.checked_encoder(self.named(table)?, AnyTypes::ForRows)
    }

    /// Encodes every message of `input` on all cores, as `encode` does.
    #[cfg(feature = "streams")]
    pub fn stream(
        &self,
        table: &str,
        input: impl std::io::Read + Send + 'static,
        from: crate::rows::InputFormat,
        to: crate::rows::RowFormat,
    ) -> Result<crate::rows::Stream> {
        let encoder = self.checked_encoder(self.named(table)?, AnyTypes::ForJsonInput)?;
        crate::rows::Stream::start(&encoder, input, from, to, rayon::current_num_threads())
    }

    fn named(&self, table: &str) -> Result<&ProjectTable> {
        self.table(table).ok_or_else(|| {
            let help = suggest(table, self.tables.iter().map(ProjectTable::name));
            ConfigError::UnknownTable { name: table.to_owned(), help }.into()
        })
    }

    pub(crate) fn checked_encoder(
        &self,
        table: &ProjectTable,
        any_types: AnyTypes,
    ) -> Result<Encoder> {
        self.refuse_unsafe(table.name())?;
        self.encoder_of(table, any_types)
    }

    /// For a table that has been judged already.
    pub(crate) fn encoder_of(&self, table: &ProjectTable, any_types: AnyTypes) -> Result<Encoder> {
        let with_neighbours = || self.workspace()?.link_with_neighbours(table.message());
        Encoder::of_table(&self.linked, table.root, &table.schema, any_types, with_neighbours)
    }
}
