//! The public encoder.

use std::cell::RefCell;
use std::sync::Arc;

use prost_reflect::MessageDescriptor;
use serde::{Deserialize, Serialize};

use super::cursor::Bits;
use super::decoder::{Decoder, Slot};
use super::descriptor;
use super::fast_copy::with_spare_window;
use super::fault::{self, Cause};
use super::limits::MAX_MESSAGE_BYTES;
use super::output::{Json, Output, RowFormat};
use super::plan::Record;
use super::row::Row;
use super::storage_write::StorageWrite;
use super::types::Types;
use crate::compile::{Profile, compile_alone};
use crate::error::Result;
use crate::proto::{DescriptorSet, Linked, TypeId, Workspace};
use crate::schema::Schema;

/// Turns messages into rows of one table. It is cheap to clone, and threads may share it.
///
/// ```
/// use bqschemaupdater::{Project, RowFormat};
///
/// let encoder = Project::load("examples/shop/bqschema.toml")?.encoder("orders")?;
/// let mut row = Vec::new();
/// encoder.encode(b"\x0a\x02A1\x20\x07", RowFormat::Load, &mut row)?;
/// assert_eq!(row, br#"{"id":"A1","total":7}"#);
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Encoder({})", _0.types.messages[0].name)]
pub struct Encoder(pub(super) Arc<Plan>);

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub types: Types,
    root: Record,
    /// `root` with the pseudo-columns, where the message has fields for any.
    storage_write_root: Option<Record>,
}

impl Plan {
    fn new(mut types: Types, schema: &Schema) -> Result<Self> {
        let mut storage_write_root = None;
        if let Some(origin) =
            schema.origin.as_ref().filter(|origin| !origin.pseudo_columns.is_empty())
        {
            for column in &origin.pseudo_columns {
                types.omit_when_empty(column.source().map_or(0, |source| source.number));
            }
            let columns = [&schema.columns[..], &origin.pseudo_columns].concat();
            storage_write_root = Some(Record::of(&types, 0, &Schema::new(columns), "")?);
        }
        Ok(Self { root: Record::of(&types, 0, schema, "")?, storage_write_root, types })
    }

    fn storage_write_root(&self) -> &Record {
        self.storage_write_root.as_ref().unwrap_or(&self.root)
    }
}

/// What was noticed while a row was encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Encoded {
    /// The message had fields that its type does not declare, and the row lacks them.
    pub has_unknown_fields: bool,
}

/// Where an encoder must know what an `Any` holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AnyTypes {
    /// In a column that stores it as JSON.
    ForRows,
    /// Also in JSON input.
    ForJsonInput,
}

/// Memory that each thread keeps from one row to the next.
#[derive(Default)]
pub(super) struct Scratch {
    slots: Vec<Slot>,
    text: Vec<u8>,
    padded: Vec<u8>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Encoder {
    /// An encoder for the schema that [`compile`](crate::compile) gives.
    ///
    /// For a table with overrides, use [`Project::encoder`](crate::Project::encoder).
    pub fn new(message: &MessageDescriptor, profile: Profile) -> Result<Self> {
        let workspace = Workspace::of_set(Arc::new(DescriptorSet::of_message(message)?));
        let (linked, schema) = compile_alone(&workspace, message.full_name(), profile)?;
        Self::of_table(&linked, linked.roots[0], &schema, AnyTypes::ForRows, || {
            workspace.link_with_neighbours(message.full_name())
        })
    }

    /// `with_neighbours` links more messages, and is called only if an `Any` needs them.
    pub(crate) fn of_table(
        linked: &Linked,
        root: TypeId,
        schema: &Schema,
        any_types: AnyTypes,
        with_neighbours: impl FnOnce() -> Result<Linked>,
    ) -> Result<Self> {
        let mut own = Plan::new(Types::of(linked, &[root]), schema)?;
        let starts = if any_types == AnyTypes::ForRows {
            own.root.messages_stored_as_json(&own.types)
        } else {
            vec![0]
        };
        if own.types.reaches_any(starts) {
            let linked = with_neighbours()?;
            own = Plan::new(Types::of(&linked, &linked.roots), schema)?;
        }
        Ok(Self(Arc::new(own)))
    }

    /// Appends the row of one encoded message to `out`, with no line break or length around it.
    ///
    /// A message that cannot be a row is an error of kind [`Row`](crate::ErrorKind::Row), and
    /// leaves `out` as it was.
    pub fn encode(&self, message: &[u8], format: RowFormat, out: &mut Vec<u8>) -> Result<Encoded> {
        SCRATCH.with_borrow_mut(|scratch| Ok(self.encode_with(scratch, message, format, out)?))
    }

    /// As [`encode`](Self::encode), for a message such as prost-build generates.
    pub fn encode_message(
        &self,
        message: &impl prost::Message,
        format: RowFormat,
        out: &mut Vec<u8>,
    ) -> Result<Encoded> {
        self.encode(&message.encode_to_vec(), format, out)
    }

    /// The encoded `DescriptorProto` of [`StorageWrite`](RowFormat::StorageWrite) rows.
    ///
    /// It is given as bytes since `prost_types` would drop its `column_name` options.
    pub fn descriptor(&self) -> Vec<u8> {
        descriptor::encode(&self.0.types, self.0.storage_write_root())
    }

    pub(super) fn encode_with(
        &self,
        scratch: &mut Scratch,
        message: &[u8],
        format: RowFormat,
        out: &mut Vec<u8>,
    ) -> fault::Result<Encoded> {
        const MOST_KEPT: usize = 1 << 20;
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(Cause::MessageTooLarge.into());
        }
        let start = out.len();
        let result = match format {
            RowFormat::Load | RowFormat::InsertAll => {
                self.write(Json(format), scratch, message, out)
            }
            RowFormat::StorageWrite => self.write(StorageWrite, scratch, message, out),
        };
        if result.is_err() {
            out.truncate(start);
        }
        // One huge message must not keep its memory for the life of the thread.
        if scratch.slots.capacity().max(scratch.text.capacity()) > MOST_KEPT {
            *scratch = Scratch::default();
        }
        result
    }

    fn write<O: Output>(
        &self,
        output: O,
        scratch: &mut Scratch,
        message: &[u8],
        out: &mut Vec<u8>,
    ) -> fault::Result<Encoded> {
        let whole = Bits::of_span(0, message.len()).into();
        let input = with_spare_window(message, &mut scratch.padded);
        let decoder = Decoder::new(&self.0.types, input, &mut scratch.slots);
        let mut row = Row { output, decoder, start: out.len(), out, text: &mut scratch.text };
        match output.format() {
            RowFormat::Load | RowFormat::InsertAll => row.record(&self.0.root, whole)?,
            RowFormat::StorageWrite => row.columns(self.0.storage_write_root(), whole)?,
        }
        Ok(Encoded { has_unknown_fields: row.decoder.has_unknown_fields })
    }

    /// The form in which a build script hands an encoder to its crate.
    pub(crate) fn to_embedded(&self) -> String {
        serde_json::to_string(&*self.0).expect("every key is a string")
    }

    /// Only for the code that [`include_encoders!`](crate::include_encoders) brings in.
    #[doc(hidden)]
    pub fn from_embedded(json: &str) -> Self {
        let mut plan: Plan = serde_json::from_str(json)
            .expect("the build script must use the same bqschemaupdater as its crate");
        plan.types.index();
        Self(Arc::new(plan))
    }
}
