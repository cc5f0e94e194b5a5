//! Step 3: adds today's facts to the old ones.
//!
//! `check` passes only if the files hold what this gives, whichever commit it compares with. So it
//! keeps all that later commits have recorded, and adds nothing that a second run would not.

mod shared;
mod table;

pub(super) use shared::{left_tables, protected, protections_so_far, seen_marks, types};
pub(super) use table::{note_marks, table};
