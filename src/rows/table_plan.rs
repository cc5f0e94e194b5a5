//! All that an encoder needs for one table, in a form that can be embedded in a program.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::plan::{Planner, Record};
use super::protected::ProtectedTypes;
use super::types::{Shape, Types};
use super::types_builder::{Builder, FormerFields};
use crate::compile::Mapping;
use crate::error::Result;
use crate::proto::{Linked, TypeId};
use crate::schema::Schema;

/// A compiled table.
pub(crate) struct Table<'a> {
    pub linked: &'a Linked,
    pub root: TypeId,
    pub schema: &'a Schema,
    pub mapping: &'a Mapping,
    pub former: &'a FormerFields,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(super) types: Types,
    pub(super) root: Record,
    /// `root` with the pseudo-columns, where the message has fields for any.
    storage_write_root: Option<Record>,
    pub(super) hollows: Vec<Record>,
}

impl Plan {
    /// The two functions link more messages, and are called only if an `Any` needs them.
    pub fn new(
        table: &Table,
        with_neighbours: impl FnOnce() -> Result<Linked>,
        protected: impl FnOnce() -> Result<Arc<ProtectedTypes>>,
    ) -> Result<Self> {
        let builder = || Builder::new(table.mapping, table.former);
        let own_types = builder().add(table.linked, &[table.root]).finish(&BTreeMap::new());
        let plan = Self::of_types(own_types, table.schema)?;
        let held_anys = plan.types.holders_of(|message| message.shape == Shape::Any);
        if held_anys[0].is_none() {
            return Ok(plan);
        }
        let (stored_as_json, protected) =
            (plan.root.messages_stored_as_json(&plan.types), protected()?);
        let neighbours;
        let spelt_out = if stored_as_json.iter().any(|&message| held_anys[message].is_some()) {
            neighbours = with_neighbours()?;
            builder().add(&neighbours, &neighbours.roots)
        } else {
            builder().add(table.linked, &[table.root])
        };
        let types = spelt_out.add_opaque(&protected.linked, &protected.with_ignored);
        Self::of_types(types.finish(&protected.fields), table.schema)
    }

    fn of_types(mut types: Types, schema: &Schema) -> Result<Self> {
        let pseudo_columns =
            schema.origin.as_ref().map_or(&[][..], |origin| &origin.pseudo_columns);
        for column in pseudo_columns {
            types.omit_when_empty(column.source().map_or(0, |source| source.number));
        }
        let mut planner = Planner::new(&types);
        let (root, mut storage_write_root) = (planner.record(0, schema, "")?, None);
        if !pseudo_columns.is_empty() {
            let columns = [&schema.columns, pseudo_columns].concat();
            storage_write_root =
                Some(planner.record(0, &Schema { columns, origin: schema.origin.clone() }, "")?);
        }
        Ok(Self { root, storage_write_root, hollows: planner.hollows, types })
    }

    pub(super) fn storage_write_root(&self) -> &Record {
        self.storage_write_root.as_ref().unwrap_or(&self.root)
    }
}
