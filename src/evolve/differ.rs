//! Pairs the columns of two schemas, by name and by field number, and lists what differs.

use std::cell::LazyCell;
use std::sync::Arc;

use super::fields::{Fate, Fields, starts_anew};
use super::path::Path;
use super::remedy::{Remedy, Situation};
use super::twins::{Placed, Twins};
use super::{Change, ChangeKind, Evolution, Target, meaning, metadata};
use crate::schema::{ByName, Column, Kind, Mode, Parameters, Schema, Type, limits};
use crate::text::dotted;

pub(crate) struct Differ<'a> {
    pub(super) target: Target,
    pub(super) situation: Arc<Situation>,
    changes: Vec<Change>,
    twins: Twins<'a>,
}

/// One RECORD, or the table itself, in each of the schemas.
#[derive(Clone, Copy)]
struct Records<'a> {
    old: &'a Schema,
    new: &'a Schema,
    /// Where `old` is a live table: every column that the project has had.
    recorded: Option<&'a Schema>,
}

impl<'a> Differ<'a> {
    /// Judges the change from an earlier schema of the project's own.
    pub fn offline(old: &'a Schema, new: &'a Schema, situation: &Arc<Situation>) -> Evolution {
        Self::run(Target::File, situation, Records { old, new, recorded: None })
    }

    /// Judges the change to a live table. `recorded` tells retired columns from other people's.
    #[cfg(feature = "bigquery")]
    pub fn on_table(
        live: &'a Schema,
        new: &'a Schema,
        recorded: Option<&'a Schema>,
        situation: &Arc<Situation>,
    ) -> Evolution {
        Self::run(Target::Table, situation, Records { old: live, new, recorded })
    }

    fn run(target: Target, situation: &Arc<Situation>, table: Records<'a>) -> Evolution {
        let mut differ = Self {
            target,
            situation: situation.clone(),
            changes: Vec::new(),
            twins: Twins::default(),
        };
        let merged = differ.record(&Path::root(), table);
        for (new, vanished) in differ.twins.find() {
            let kind = ChangeKind::PolicyTagMissing { vanished };
            differ.report(differ.change(&new.path(), kind).at(&new.column.position));
        }
        let size = merged.size();
        if size > limits::MAX_COLUMNS && size > table.old.size() {
            differ.report(
                differ.change("", ChangeKind::TooManyColumns(size)).at(table.new.position()),
            );
        }
        Evolution { changes: differ.changes, merged }
    }

    pub(super) fn change(&self, column: &str, kind: ChangeKind) -> Change {
        Change::to_column(column, kind, self.target)
    }

    pub(super) fn report(&mut self, change: Change) {
        self.changes.push(change);
    }

    /// Reports a change whose remedy may override the field of `column`.
    fn report_on(&mut self, column: &Column, path: &Path, kind: ChangeKind) {
        let remedy = Remedy::new(&self.situation).overriding(column, path);
        self.report(self.change(&path.columns, kind).at(&column.position).with_remedy(remedy));
    }

    fn record(&mut self, parent: &Path, records: Records<'a>) -> Schema {
        let Records { old, new, recorded } = records;
        let (old_columns, new_columns) = (ByName::new(old), ByName::new(new));
        let recorded = recorded.map(ByName::new);
        let reservation = self.situation.reservation;
        let fields = LazyCell::new(|| Fields::of(new, reservation));
        let mut merged = Vec::with_capacity(new.columns.len());

        for column in &old.columns {
            let recorded = recorded.as_ref().and_then(|columns| columns.get(&column.name));
            if let Some(counterpart) = new_columns.get(&column.name) {
                let path = Path {
                    columns: dotted(&parent.columns, &column.name),
                    ..parent.child(counterpart)
                };
                // A live table's columns have no fields to compare.
                let has_history = column.is_retired || column.source.is_some();
                if has_history && number_of(column) != number_of(counterpart) {
                    self.judge_other_field(&path, column, counterpart, &fields);
                }
                merged.push(self.pair(&path, column, counterpart, recorded));
            } else {
                let fate = if recorded.is_some() {
                    Fate::Retired
                } else {
                    fields.fate(column, &old_columns)
                };
                // Someone else may have tagged the column, and its field may be about to fill a new one.
                let successor =
                    recorded.and_then(number_of).and_then(|number| fields.column_of(number));
                let is_moving = successor.is_some_and(|new| {
                    new.policy_tags.is_none() && old_columns.get(&new.name).is_none()
                });
                if column.holds_tag() {
                    let placed = Placed { parent: parent.columns.clone(), column };
                    match fate {
                        Fate::Retired if !is_moving => self.twins.retired.push(placed),
                        _ => self.twins.vanished.push(placed),
                    }
                }
                merged.push(self.keep(parent, column, fate, &fields, &old_columns, new));
            }
        }
        for column in new.columns.iter().filter(|column| old_columns.get(&column.name).is_none()) {
            self.add(parent, column);
            merged.push(column.clone());
        }
        Schema { columns: merged, origin: new.origin.clone() }
    }

    /// Judges a column that keeps its name while its field's number changes.
    fn judge_other_field(&mut self, path: &Path, old: &Column, new: &Column, fields: &Fields) {
        let reused =
            ChangeKind::ColumnReused { before: old.source.clone(), after: new.source.clone() };
        if old.is_retired {
            return self.report_on(new, path, reused);
        }
        let Some(before) = &old.source else { return };
        if let Some(successor) = fields.column_of(before.number) {
            let kind =
                ChangeKind::ColumnDisplaced { number: before.number, to: successor.name.clone() };
            let remedy = Remedy::new(&self.situation);
            self.report(
                self.change(&path.columns, kind).at(&successor.position).with_remedy(remedy),
            );
        } else if let Some(after) = &new.source
            && (after.field != before.field || fields.leaves_out(before.number))
        {
            self.report_on(new, path, reused);
        }
    }

    fn pair(
        &mut self,
        path: &Path,
        old: &'a Column,
        new: &'a Column,
        recorded: Option<&'a Column>,
    ) -> Column {
        let mut merged = Column {
            other: metadata::merge_other(old, new),
            position: new.position.clone(),
            source: new.source.clone(),
            origin: new.origin.clone(),
            exposed_fields: old.exposed_fields.clone(),
            ..Column::new(old.name.as_str(), self.merge_type(path, old, new), new.mode)
        };
        match (old.mode, new.mode) {
            (before, after) if before == after => {}
            (Mode::Required, Mode::Nullable) => {
                self.report_on(new, path, ChangeKind::ColumnRelaxed)
            }
            (before, after) => self.report_on(new, path, ChangeKind::ModeChanged { before, after }),
        }
        let keeps_shape =
            merged.ty == old.ty && (old.mode == Mode::Repeated) == (new.mode == Mode::Repeated);
        if keeps_shape && let Some(kind) = meaning::change(old, new) {
            self.report_on(new, path, kind);
        }
        self.merge_metadata(&path.columns, old, new, &mut merged);
        merged.fields = if old.is_record() && new.is_record() {
            let recorded = recorded.map(|column| &column.fields);
            self.record(path, Records { old: &old.fields, new: &new.fields, recorded })
        } else {
            new.fields.clone()
        };
        merged
    }

    fn merge_type(&mut self, path: &Path, old: &Column, new: &Column) -> Type {
        let is_spelt_out = (old.ty.parameters, new.ty.parameters)
            == (Parameters::None, Parameters::SecondDigits(6));
        let leaves_parameters =
            new.ty.kind == old.ty.kind && (new.ty.parameters == Parameters::None || is_spelt_out);
        let ty = if leaves_parameters { old.ty } else { new.ty };
        let old_collation = old.other_text("collation").unwrap_or_default();
        if ty != old.ty {
            let mut remedy = Remedy::new(&self.situation);
            if could_keep_type(old, new) {
                remedy = remedy.overriding(new, path);
            }
            let kind = ChangeKind::TypeChanged { before: old.ty, after: ty };
            self.report(self.change(&path.columns, kind).at(&new.position).with_remedy(remedy));
        } else if let Some(collation) = new.other_text("collation")
            && collation != old_collation
        {
            let (before, after) = (old_collation.to_owned(), collation.to_owned());
            self.report_on(new, path, ChangeKind::CollationChanged { before, after });
        }
        ty
    }

    fn add(&mut self, parent: &Path, column: &'a Column) {
        let added = Box::new(column.clone());
        let kind = match column.mode {
            Mode::Required => ChangeKind::RequiredColumnAdded(added),
            Mode::Nullable | Mode::Repeated => ChangeKind::ColumnAdded(added),
        };
        self.report_on(column, &parent.child(column), kind);
        self.twins.added.push(Placed { parent: parent.columns.clone(), column });
    }

    /// Judges a column that the new schema lacks. Whatever the verdict, the column stays.
    fn keep(
        &mut self,
        parent: &Path,
        column: &'a Column,
        fate: Fate,
        fields: &Fields,
        siblings: &ByName,
        new: &Schema,
    ) -> Column {
        let (path, column_type) = (dotted(&parent.columns, &column.name), column.ty);
        let mut kept = fields.retired(column);
        let remedy = Remedy::new(&self.situation);
        let change = match (fate, self.target) {
            (Fate::Retired, _) => {
                let kind =
                    ChangeKind::ColumnRetired { column_type, is_relaxed: kept.mode != column.mode };
                self.change(&path, kind).at(new.position())
            }
            (_, Target::Table) => {
                // BigQuery fills a column that has a default, so that one can stay REQUIRED.
                if column.default.is_some() {
                    kept.mode = column.mode;
                }
                let kind = ChangeKind::ColumnUndeclared {
                    column_type,
                    is_relaxed: kept.mode != column.mode,
                };
                self.change(&path, kind).at(new.position())
            }
            (Fate::Renamed(successor), Target::File) if !starts_anew(successor, siblings) => {
                let kind = ChangeKind::ColumnMerged { into: successor.name.clone() };
                self.change(&path, kind).at(&successor.position).with_remedy(remedy)
            }
            (Fate::Renamed(successor), Target::File) => {
                let mut remedy =
                    remedy.reserving(fields.to_reserve(column)).carrying_tags(column, successor);
                if column.ty.kind == successor.ty.kind
                    && meaning::change(column, successor).is_none()
                {
                    remedy = remedy.overriding(successor, &parent.child(successor));
                }
                let kind = ChangeKind::ColumnRenamed { to: successor.name.clone() };
                self.change(&path, kind).at(&successor.position).with_remedy(remedy)
            }
            (Fate::Removed, Target::File) => {
                let to_reserve = fields.to_reserve(column);
                let in_message =
                    to_reserve.as_ref().and_then(|(message, _)| message.position.as_ref());
                let change = self.change(&path, ChangeKind::ColumnRemoved(column_type));
                change
                    .at(in_message.or(column.position.as_ref()))
                    .with_remedy(remedy.reserving(to_reserve))
            }
        };
        self.report(change);
        kept
    }
}

fn number_of(column: &Column) -> Option<i32> {
    column.source().map(|source| source.number)
}

/// Whether overriding the new field's type with the old one would leave the column as it was.
fn could_keep_type(old: &Column, new: &Column) -> bool {
    let Some(field) = &new.origin else { return false };
    match (old.ty.kind, &old.source) {
        (Kind::Unknown, _) => false,
        (Kind::Record, _) => field.whole_message.is_some(),
        (kind, Some(source)) => {
            meaning::between(&source.conversion, &field.value_type.conversion_to(kind)).is_none()
        }
        (_, None) => true,
    }
}
