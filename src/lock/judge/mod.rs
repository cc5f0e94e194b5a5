//! Step 2: judges today's fields against the facts.

mod clashes;
mod columns;
mod exposure;
mod guards;
mod pins;
mod replacement;
mod type_changes;

pub(super) use clashes::Comparison;
pub(super) use columns::columns;
pub(super) use exposure::Exposures;
pub(super) use guards::{Guards, renamed_messages};
pub(super) use pins::to_new_column;
pub(crate) use replacement::is_named_like;
pub(super) use replacement::replacements;
pub(super) use type_changes::{OldType, TypeChanges};
