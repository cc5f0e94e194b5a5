//! Each kind of change, with its values before and after.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Rule, Severity, Target};
use crate::enum_value::EnumValue;
use crate::schema::{
    Column, ColumnSource, Conversion, Expiry, FieldKind, Mode, Partitioning, Type,
};

/// What a [`Change`](crate::Change) is. A [`Rule`] may cover several kinds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum ChangeKind {
    /// A new NULLABLE or REPEATED column, with all that is inside it.
    ColumnAdded(Box<Column>),
    /// A new REQUIRED column beside existing ones.
    RequiredColumnAdded(Box<Column>),
    /// A REQUIRED column becomes NULLABLE.
    ColumnRelaxed,
    /// Any other change of mode.
    ModeChanged { before: Mode, after: Mode },
    /// A change of type, or of its parameters.
    TypeChanged { before: Type, after: Type },
    /// A change of collation, where the default one is empty.
    CollationChanged { before: String, after: String },
    /// A change to the description of a column or of the table.
    DescriptionChanged { before: String, after: String },
    /// A change to the expression that is a column's default.
    DefaultChanged { before: Option<String>, after: Option<String> },
    /// An untagged column gets these policy tags.
    PolicyTagAdded(Vec<String>),
    /// A column's policy tags are replaced, or cleared.
    PolicyTagChanged { before: Vec<String>, after: Vec<String> },
    /// These policy tags are no longer declared. A table that has them keeps them.
    PolicyTagUndeclared(Vec<String>),
    /// A new column lacks a policy tag that a column which has vanished has.
    PolicyTagMissing { vanished: String },
    /// A column of this type is gone, and nothing retires it.
    ColumnRemoved(Type),
    /// The column's field now fills a new column.
    ColumnRenamed { to: String },
    /// The column's field now fills a column that another field has filled.
    ColumnMerged { into: String },
    /// The column's field, of this number, now fills another column, and this one is not its own.
    ColumnDisplaced { number: i32, to: String },
    /// Another field would fill a retired column. A side that has no known field is `None`.
    ColumnReused { before: Option<ColumnSource>, after: Option<ColumnSource> },
    /// The column keeps its type, but is filled by another conversion.
    ConversionChanged { before: Conversion, after: Conversion },
    /// The column keeps its type and its conversion, but its field holds another kind of value.
    FieldKindChanged { before: FieldKind, after: FieldKind },
    /// Values of an enum that is stored by name, each before and after.
    EnumValuesRenamed(Arc<[(EnumValue, EnumValue)]>),
    /// Values of an enum that is stored by number, each before and after. Either a name has another
    /// number, or a number that stood for one value now stands for another.
    EnumValuesRenumbered(Arc<[(EnumValue, EnumValue)]>),
    /// So many fields or enum values inside a whole message clash with what rows hold, of which
    /// these are the first.
    KeysChanged { first: Vec<KeyChange>, count: usize },
    /// An open column would hold a field, named in full, that has this tag elsewhere or had it.
    TaggedFieldExposed { field: String, tag: String },
    /// A new open column would hold a field that is marked `debug_redact`.
    RedactedFieldExposed { field: String },
    /// An open column would hold a field that is ignored somewhere in the project, or was.
    IgnoredFieldExposed { field: String },
    /// An open column would hold a field that has a data policy elsewhere, or had one.
    MaskedFieldExposed { field: String },
    /// On a table: a new open column would hold a field that a tag or a data policy guards in this
    /// column of a live table, though the project does not declare that.
    LiveGuardMissing { guarded: String },
    /// A table is to be created without these tags, which the project no longer declares.
    FormerTagMissing(Vec<String>),
    /// A new open column may be meant to replace this tagged one, which is retired.
    TaggedColumnReplaced { retired: String },
    /// A new open column may be meant to replace this ignored field, which is gone.
    IgnoredFieldReplaced { field: String },
    /// A retired column stays. If it was REQUIRED, it is relaxed.
    ColumnRetired { column_type: Type, is_relaxed: bool },
    /// A column that only the table has stays. If it was REQUIRED, it is relaxed.
    ColumnUndeclared { column_type: Type, is_relaxed: bool },
    /// A column of this type is in `dropped`, and leaves the project's files.
    ColumnForgotten(Type),
    /// A column of this type is in `dropped`, and the table still has it.
    ColumnNotDropped(Type),
    /// A nested column of this type is in `dropped`. It stays in the files, since BigQuery cannot remove it.
    ColumnEmptied(Type),
    /// The `UPDATE` that empties a nested column of this type has been run.
    ColumnErased(Type),
    /// A table that the project has left has a dropped column, or cannot be read.
    LeftTableNotDropped { table: String, is_readable: bool },
    /// An entry of `dropped` names nothing that the lock knows, and may be a misspelling of `meant`.
    DroppedNothing { entry: String, meant: Option<String> },
    /// A nested column has left `dropped` before its erasure was recorded.
    ErasureUnfinished,
    /// This field had the number of one that is being dropped, so it may be that field under an old name.
    FormerFieldNotDropped(String),
    /// This dropped field is also inside the column, which holds a whole message.
    DroppedFieldStoredWhole(String),
    /// One change drops this top-level column and adds another.
    DroppedBesideNew { added: String },
    /// The lock says that SQL has renamed this column, and the table has not had that.
    RenamePending { to: String },
    /// The table would have this many columns, which is more than BigQuery allows.
    TooManyColumns(usize),
    /// A change of partitioning.
    PartitioningChanged { before: Partitioning, after: Partitioning },
    /// Partitions would be deleted sooner.
    RetentionShortened { before: Expiry, after: Expiry },
    /// Partitions are kept longer. A new table has no expiry before.
    ExpiryChanged { before: Option<Expiry>, after: Expiry },
    /// A change to the list of clustering columns.
    ClusteringChanged { before: Vec<String>, after: Vec<String> },
    /// Queries must now filter on the partition column, or need no longer.
    PartitionFilterChanged { is_required: bool },
    /// A label is set.
    LabelChanged { key: String, before: Option<String>, after: String },
    /// The friendly name is set.
    FriendlyNameChanged { before: Option<String>, after: String },
    /// This change is left out, since the Go tool's flags make it only in a new table.
    LayoutDiffers(Box<ChangeKind>),
    /// A new table takes this partition expiry from its dataset.
    PartitionExpiryInherited(Expiry),
    /// A new table takes an expiry from its dataset: this one, if the dataset could be read.
    TableExpiryInherited(Option<Expiry>),
    /// A table has this partition expiry, and the project declares none.
    PartitionExpiryUndeclared(Expiry),
    /// A table is due to be deleted at this time.
    TableExpiryUndeclared(SystemTime),
    /// The project has a new table, with this many columns.
    TableDeclared { columns: usize },
    /// The table is created, with this partitioning.
    TableCreated(Partitioning),
    /// The dataset is created.
    DatasetCreated { dataset: String, location: String },
    /// The entry names another table. It is judged as new if no environment reaches the old one.
    TableMoved { before: String, after: String, is_new: bool },
    /// The schema file at this path has no lock beside it.
    LockMissing(PathBuf),
    /// The table has left the config.
    TableRemoved,
    /// This file does not match the protos.
    FileStale(PathBuf),
    /// This file has not been generated.
    FileMissing(PathBuf),
    /// An `allow` entry for this rule waives nothing.
    UnusedAllow(Rule),
}

/// A field or an enum value inside a whole message, before and after. If it keeps its name and its
/// number, its type has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyChange {
    /// The full name of the message or the enum.
    pub owner: String,
    /// The name and the number that rows have been written with.
    pub before: (String, i32),
    /// The name and the number now.
    pub after: (String, i32),
}

/// What carrying out a change does to a table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The change is a remark, or BigQuery cannot make it.
    Nothing,
    /// It writes where nothing was.
    Adds,
    /// It writes over something.
    Replaces,
}

impl Effect {
    fn of_write<T>(before: &Option<T>) -> Self {
        if before.is_some() { Self::Replaces } else { Self::Adds }
    }
}

impl ChangeKind {
    /// The rule that judges it.
    pub fn rule(&self) -> Rule {
        match self {
            Self::ColumnAdded(_) => Rule::ColumnAdded,
            Self::RequiredColumnAdded(_) => Rule::RequiredColumnAdded,
            Self::ColumnRelaxed => Rule::ColumnRelaxed,
            Self::ModeChanged { .. } => Rule::ModeChanged,
            Self::TypeChanged { .. } | Self::CollationChanged { .. } => Rule::TypeChanged,
            Self::DescriptionChanged { .. } => Rule::DescriptionChanged,
            Self::DefaultChanged { .. } => Rule::DefaultChanged,
            Self::PolicyTagAdded(_) => Rule::PolicyTagAdded,
            Self::PolicyTagChanged { .. }
            | Self::PolicyTagUndeclared(_)
            | Self::PolicyTagMissing { .. }
            | Self::LiveGuardMissing { .. }
            | Self::FormerTagMissing(_) => Rule::PolicyTagChanged,
            Self::ColumnRemoved(_) => Rule::ColumnRemoved,
            Self::ColumnRenamed { .. }
            | Self::ColumnMerged { .. }
            | Self::ColumnDisplaced { .. } => Rule::ColumnRenamed,
            Self::ColumnReused { .. } => Rule::ColumnReused,
            Self::ConversionChanged { .. }
            | Self::FieldKindChanged { .. }
            | Self::KeysChanged { .. }
            | Self::EnumValuesRenamed(_)
            | Self::EnumValuesRenumbered(_) => Rule::MeaningChanged,
            Self::TaggedFieldExposed { .. }
            | Self::RedactedFieldExposed { .. }
            | Self::IgnoredFieldExposed { .. }
            | Self::MaskedFieldExposed { .. }
            | Self::IgnoredFieldReplaced { .. }
            | Self::TaggedColumnReplaced { .. } => Rule::ColumnUnprotected,
            Self::TableMoved { .. } => Rule::TableMoved,
            Self::LockMissing(_) => Rule::LockMissing,
            Self::ColumnRetired { .. } | Self::ColumnUndeclared { .. } => Rule::ColumnKept,
            Self::ColumnForgotten(_)
            | Self::ColumnNotDropped(_)
            | Self::ColumnEmptied(_)
            | Self::ColumnErased(_)
            | Self::LeftTableNotDropped { .. }
            | Self::ErasureUnfinished
            | Self::FormerFieldNotDropped(_)
            | Self::DroppedNothing { .. }
            | Self::DroppedFieldStoredWhole(_)
            | Self::DroppedBesideNew { .. } => Rule::ColumnDropped,
            Self::RenamePending { .. } => Rule::MigrationPending,
            Self::TooManyColumns(_) => Rule::TooManyColumns,
            Self::PartitioningChanged { .. } => Rule::PartitioningChanged,
            Self::RetentionShortened { .. } => Rule::RetentionShortened,
            Self::ExpiryChanged { .. }
            | Self::ClusteringChanged { .. }
            | Self::PartitionFilterChanged { .. }
            | Self::LabelChanged { .. }
            | Self::FriendlyNameChanged { .. } => Rule::SettingChanged,
            Self::LayoutDiffers(_) => Rule::LayoutDiffers,
            Self::PartitionExpiryInherited(_) | Self::TableExpiryInherited(_) => {
                Rule::ExpiryInherited
            }
            Self::PartitionExpiryUndeclared(_) | Self::TableExpiryUndeclared(_) => {
                Rule::ExpiryUndeclared
            }
            Self::TableDeclared { .. } | Self::TableCreated(_) => Rule::TableAdded,
            Self::DatasetCreated { .. } => Rule::DatasetAdded,
            Self::TableRemoved => Rule::TableRemoved,
            Self::FileStale(_) | Self::FileMissing(_) => Rule::SchemaFileStale,
            Self::UnusedAllow(_) => Rule::UnusedAllow,
        }
    }

    pub(super) fn severity(&self, target: Target) -> Severity {
        match self {
            Self::ColumnRetired { .. } => Severity::Info,
            Self::RedactedFieldExposed { .. }
            | Self::ColumnErased(_)
            | Self::DroppedNothing { .. }
            | Self::DroppedFieldStoredWhole(_)
            | Self::DroppedBesideNew { .. } => Severity::Warning,
            Self::PolicyTagUndeclared(_) | Self::FormerFieldNotDropped(_) => Severity::Error,
            _ => self.rule().severity(target),
        }
    }

    /// Whether it leaves a column with no field, and so retires it if it is let through.
    pub(crate) fn abandons_column(&self) -> bool {
        matches!(
            self,
            Self::ColumnRemoved(_) | Self::ColumnRenamed { .. } | Self::ColumnMerged { .. }
        )
    }

    pub(super) fn effect(&self) -> Effect {
        match self {
            Self::DescriptionChanged { before, .. } if before.is_empty() => Effect::Adds,
            Self::ClusteringChanged { before, .. } if before.is_empty() => Effect::Adds,
            Self::ColumnAdded(_)
            | Self::PolicyTagAdded(_)
            | Self::PartitionFilterChanged { is_required: true }
            | Self::TableDeclared { .. }
            | Self::TableCreated(_)
            | Self::DatasetCreated { .. } => Effect::Adds,
            Self::DefaultChanged { before, .. }
            | Self::LabelChanged { before, .. }
            | Self::FriendlyNameChanged { before, .. } => Effect::of_write(before),
            Self::ExpiryChanged { before, .. } => Effect::of_write(before),
            Self::ColumnRelaxed
            | Self::ColumnForgotten(_)
            | Self::ColumnEmptied(_)
            | Self::DescriptionChanged { .. }
            | Self::PolicyTagChanged { .. }
            | Self::PolicyTagUndeclared(_)
            | Self::PolicyTagMissing { .. }
            | Self::LiveGuardMissing { .. }
            | Self::FormerTagMissing(_)
            | Self::ColumnRetired { is_relaxed: true, .. }
            | Self::ColumnUndeclared { is_relaxed: true, .. }
            | Self::RetentionShortened { .. }
            | Self::ClusteringChanged { .. }
            | Self::PartitionFilterChanged { is_required: false } => Effect::Replaces,
            _ => Effect::Nothing,
        }
    }

    /// Whether consent to one of two changes to a column is consent to the other.
    ///
    /// For a harmless change it is enough that both end the same. One that can lose or expose data
    /// must also start from the same value.
    pub(crate) fn is_same_write(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::DescriptionChanged { after: a, .. },
                Self::DescriptionChanged { after: b, .. },
            ) => crate::schema::description::has_same_words(a, b),
            (Self::DefaultChanged { after: a, .. }, Self::DefaultChanged { after: b, .. }) => {
                a == b
            }
            (Self::ExpiryChanged { after: a, .. }, Self::ExpiryChanged { after: b, .. }) => a == b,
            (
                Self::ClusteringChanged { after: a, .. },
                Self::ClusteringChanged { after: b, .. },
            ) => a == b,
            (
                Self::FriendlyNameChanged { after: a, .. },
                Self::FriendlyNameChanged { after: b, .. },
            ) => a == b,
            (
                Self::LabelChanged { key, after, .. },
                Self::LabelChanged { key: other_key, after: other_after, .. },
            ) => (key, after) == (other_key, other_after),
            _ => self == other,
        }
    }
}
