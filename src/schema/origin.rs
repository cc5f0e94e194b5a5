//! What a compiled schema remembers of its message, so that a missing column can be explained.

use std::sync::Arc;

use crate::source::Position;

/// The message that a table or a RECORD was compiled from.
#[derive(Debug)]
pub(crate) struct MessageOrigin {
    pub name: Arc<str>,
    pub position: Option<Position>,
    pub reserved_names: Arc<[String]>,
    /// Columns are named in lowerCamelCase.
    pub uses_json_names: bool,
    pub uses_editions: bool,
    pub left_out: Vec<LeftOut>,
}

/// A field that has no column.
#[derive(Debug)]
pub(crate) struct LeftOut {
    /// The name that its column would have.
    pub column: String,
    pub field: Arc<str>,
    pub position: Option<Position>,
    /// The field's message, if the reason is that it has no columns. Otherwise the field is ignored.
    pub empty_message: Option<Arc<MessageOrigin>>,
}
