//! What the facts say of a live table, whose columns do not know their own fields.

use std::sync::Arc;

use super::Types;
use super::identify::{self, Successor};
use super::judge::{Exposures, Guards, TypeChanges};
use super::protected::{Holder, Protection, Reason, field_of, holder_of};
use crate::evolve::{Change, Situation, Target};
use crate::schema::{ByName, Column, Schema};
use crate::text::dotted;

/// The fields that live tables guard with a tag or a data policy which the project does not declare.
#[derive(Default)]
pub(crate) struct LiveGuards(Guards);

impl LiveGuards {
    /// `recorded` has the columns that the project knows of the live table with this id. `today` has
    /// those of its entry now, which differ if that has moved to another table.
    pub fn add(&mut self, id: &str, live: &Schema, recorded: &Schema, today: &Schema) {
        if live.has(&Column::is_guarded) {
            self.add_record(id, live, recorded, today, None);
        }
    }

    fn add_record(
        &mut self,
        parent: &str,
        live: &Schema,
        recorded: &Schema,
        today: &Schema,
        holder: Holder,
    ) {
        let (live_columns, message) = (ByName::new(live), today.message().or(recorded.message()));
        for found in identify::columns(recorded, today) {
            let Some(on_table) = live_columns.get(&found.column.name) else { continue };
            let now = match found.successor {
                Some(Successor::Column(successor)) => successor,
                _ => found.column,
            };
            let (path, field) = (dotted(parent, &on_table.name), field_of(now, message, holder));
            self.add_record(
                &path,
                &on_table.fields,
                &found.column.fields,
                &now.fields,
                holder_of(now, &field),
            );
            // A tag that the project declares has been judged offline.
            if let Some(field) =
                field.filter(|_| on_table.is_guarded() && found.column.policy_tags().is_empty())
            {
                self.0.insert(Protection { field, reason: Reason::Live(path) });
            }
        }
    }

    /// A finding for each open column of `new` that `live` lacks, and that holds such a field.
    pub fn findings(
        &self,
        live: &Schema,
        new: &Schema,
        types: &Types,
        situation: &Arc<Situation>,
    ) -> Vec<Change> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let unchanged = TypeChanges::new(types, types, &[]);
        let mut changes = Exposures::new(&self.0, types, &unchanged).findings(
            live,
            new,
            situation,
            Target::Table,
        );
        changes.retain(|change| live.find_path(change.column()).is_none());
        changes
    }
}
