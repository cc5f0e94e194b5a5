//! The public encoder.

use std::cell::RefCell;
use std::sync::Arc;

use prost_reflect::MessageDescriptor;
use serde::{Deserialize, Serialize};

use super::cursor::Bits;
use super::decoder::{Decoder, Slot};
use super::descriptor;
use super::fast_copy::with_spare_window;
use super::fault::{self, Cause, Fault};
use super::limits::MAX_MESSAGE_BYTES;
use super::output::{Json, Output, RowFormat};
use super::payload_types::PayloadTypes;
use super::protected::ProtectedTypes;
use super::row::Row;
use super::storage_write::StorageWrite;
use super::table_plan::{Plan, Table};
use super::types_builder::FormerFields;
use crate::compile::{Mapping, Profile, compile_alone};
use crate::error::Result;
use crate::proto::{DescriptorSet, Workspace};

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
#[debug("Encoder({})", self.message())]
pub struct Encoder {
    pub(super) plan: Arc<Plan>,
    pub(super) unknown: Unknown,
    /// Finds the type of an `Any` in JSON or text input, where the plan lacks it.
    pub(super) payloads: Arc<PayloadTypes>,
}

/// What becomes of a message with a part that no column holds.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Unknown {
    Refuse,
    Skip,
}

/// What was noticed while a row was encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Encoded {
    /// The row lacks a part of the message. Only an encoder that is
    /// [`ignoring_unknown`](Encoder::ignoring_unknown) writes such a row.
    pub has_unknown_fields: bool,
}

impl Encoded {
    /// What was noticed in either of two steps.
    pub(super) fn and(self, other: Self) -> Self {
        Self { has_unknown_fields: self.has_unknown_fields || other.has_unknown_fields }
    }
}

/// Memory that each thread keeps from one row to the next.
#[derive(Default)]
pub(super) struct Scratch {
    slots: Vec<Slot>,
    text: Vec<u8>,
    padded: Vec<u8>,
}

thread_local! {
    pub(super) static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Encoder {
    /// An encoder for the schema that [`compile`](crate::compile) gives.
    ///
    /// For a table with overrides, use [`Project::encoder`](crate::Project::encoder).
    pub fn new(message: &MessageDescriptor, profile: Profile) -> Result<Self> {
        let set = Arc::new(DescriptorSet::of_message(message)?);
        let workspace = Workspace::of_set(set.clone());
        let (linked, schema) = compile_alone(&workspace, message.full_name(), profile)?;
        let (mapping, former) = (&Mapping::default(), &FormerFields::default());
        let table =
            Table { linked: &linked, root: linked.roots[0], schema: &schema, mapping, former };
        let protected = || {
            let linked = workspace.link_near_protected(&Default::default())?;
            Ok(Arc::new(ProtectedTypes::new(linked, mapping, &Default::default())))
        };
        let plan =
            Plan::new(&table, || workspace.link_with_neighbours(message.full_name()), protected)?;
        let root = message.full_name().to_owned();
        Ok(Self::of_plan(
            plan,
            PayloadTypes::found_by(move |name| {
                Workspace::of_set(set.clone()).link_payload(&root, name)
            }),
        ))
    }

    pub(crate) fn of_plan(plan: Plan, payloads: PayloadTypes) -> Self {
        Self { plan: Arc::new(plan), unknown: Unknown::Refuse, payloads: Arc::new(payloads) }
    }

    /// The full name of the message that it takes.
    pub fn message(&self) -> &str {
        &self.plan.types.messages[0].name
    }

    /// The same encoder, except that it skips what no column holds, as `--ignore-unknown` does.
    ///
    /// By default a field that the proto lacks, an extension, or a part that the profile has no column
    /// for makes a message a bad row.
    #[must_use]
    pub fn ignoring_unknown(&self) -> Self {
        Self { unknown: Unknown::Skip, ..self.clone() }
    }

    /// Refuses or reports what was skipped, as this encoder is set to.
    #[inline]
    pub(super) fn judge_skipped(&self, skipped: Option<Fault>) -> fault::Result<Encoded> {
        match skipped {
            Some(fault) if self.unknown == Unknown::Refuse => Err(fault),
            skipped => Ok(Encoded { has_unknown_fields: skipped.is_some() }),
        }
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
        descriptor::encode(&self.plan.types, self.plan.storage_write_root())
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
        let decoder = Decoder::new(&self.plan.types, input, &mut scratch.slots);
        let mut row = Row {
            output,
            decoder,
            start: out.len(),
            out,
            text: &mut scratch.text,
            type_url: Bits::default(),
            hollows: &self.plan.hollows,
        };
        let written = match output.format() {
            RowFormat::Load | RowFormat::InsertAll => row.record(&self.plan.root, whole),
            RowFormat::StorageWrite => row.columns(self.plan.storage_write_root(), whole),
        };
        match written {
            Err(fault) if fault.is_not_a_message() => Err(fault),
            // Another message's fields explain why a value is missing or does not fit, so they come first.
            _ => self
                .judge_skipped(row.decoder.skipped)
                .and_then(|encoded| written.map(|()| encoded)),
        }
    }
}
