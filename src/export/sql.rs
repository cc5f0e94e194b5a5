//! Users' text in GoogleSQL.

use crate::text::quoted;

/// Backticks take the same escapes as a string.
pub(crate) fn identifier(name: &str) -> String {
    let literal = quoted(name);
    format!("`{}`", literal[1..literal.len() - 1].replace('`', "\\`"))
}
