//! The lines of one table, which fill its own lock or, once it is left, a part of the shared one.

mod read;
mod write;

use std::sync::Arc;

use super::lines::{Reading, for_each_line};
use crate::error::Result;
use crate::lock::TableFacts;
use crate::source::Source;
pub(super) use read::TableReader;
pub(super) use write::write_lines;

/// Stands for a project or a dataset that the config leaves open.
const UNKNOWN_PART: &str = "*";

pub(crate) struct TableLock {
    pub facts: TableFacts,
    /// The version of the format that it was read from.
    pub version: u32,
}

pub(crate) fn read_table(source: &Arc<Source>, reading: Reading) -> Result<TableLock> {
    read_part(source, &source.text, reading)
}

/// Reads only as far as the first column, and skips what it cannot read.
pub(crate) fn read_header(source: &Arc<Source>) -> Result<TableLock> {
    let end =
        memchr::memmem::find(source.text.as_bytes(), b"\ncolumn ").unwrap_or(source.text.len());
    read_part(source, &source.text[..end], Reading::Ours)
}

fn read_part(source: &Arc<Source>, text: &str, reading: Reading) -> Result<TableLock> {
    let mut reader = TableReader::new(source);
    let version = for_each_line(source, text, reading, &mut |line| reader.line(&line))?;
    Ok(TableLock { facts: reader.finish(), version })
}

pub(crate) fn write_table(facts: &TableFacts) -> String {
    super::framed(|text| write_lines(text, facts))
}
