//! Pairs the columns of two schemas by name, and lists how their shapes differ.

use std::sync::Arc;

use foldhash::HashSet;
use serde_json::{Map, Value};

use super::moved_tags::{MovedTags, Placed};
use super::path::Path;
use super::{Change, ChangeKind, Dropped, Evolution, Remedy, Situation, Target, meaning};
use crate::schema::{ByName, Column, ColumnSource, Kind, Mode, Schema, Standing, Type, limits};
use crate::text::dotted;

pub(crate) struct Differ<'a> {
    pub(super) target: Target,
    pub(super) situation: Arc<Situation>,
    /// The paths of the columns that this very change retires.
    retiring: &'a HashSet<String>,
    changes: Vec<Change>,
    moved_tags: MovedTags<'a>,
}

/// One RECORD, or the table itself, in each of the schemas.
#[derive(Clone, Copy)]
struct Records<'a> {
    old: &'a Schema,
    new: &'a Schema,
    /// Where `old` is a live table: every column that the project has had.
    recorded: Option<&'a Schema>,
}

impl Differ<'_> {
    /// Judges the change from an earlier schema of the project's own.
    pub fn offline(
        old: &Schema,
        new: &Schema,
        retiring: &HashSet<String>,
        situation: &Arc<Situation>,
    ) -> Evolution {
        Differ::run(Target::File, situation, retiring, Records { old, new, recorded: None })
    }

    /// Judges the change to a live table. `recorded` tells retired columns from other people's.
    pub fn on_table(
        live: &Schema,
        new: &Schema,
        recorded: Option<&Schema>,
        situation: &Arc<Situation>,
    ) -> Evolution {
        let table = Records { old: live, new, recorded };
        Differ::run(Target::Table, situation, &HashSet::default(), table)
    }
}

impl<'a> Differ<'a> {
    fn run(
        target: Target,
        situation: &Arc<Situation>,
        retiring: &'a HashSet<String>,
        table: Records<'a>,
    ) -> Evolution {
        let mut differ = Self {
            target,
            retiring,
            situation: situation.clone(),
            changes: Vec::new(),
            moved_tags: MovedTags::default(),
        };
        let merged = differ.record(&Path::root(), table);
        for (new, vanished) in differ.moved_tags.find() {
            let kind = ChangeKind::PolicyTagMissing { vanished };
            differ.report(differ.change(&new.path(), kind).at(&new.column.position));
        }
        let size = merged.size();
        // Tables exist that are past the limit as we count, so BigQuery is left to judge those.
        if size > limits::MAX_COLUMNS && table.old.size() <= limits::MAX_COLUMNS {
            differ.report(
                differ.change("", ChangeKind::TooManyColumns(size)).at(table.new.position()),
            );
        }
        Evolution { changes: differ.changes, merged }
    }

    fn change(&self, column: &str, kind: ChangeKind) -> Change {
        Change::to_column(column, kind, self.target)
    }

    fn report(&mut self, change: Change) {
        self.changes.push(change);
    }

    /// Reports a change whose remedy may override the field of `column`.
    pub(super) fn report_on(&mut self, column: &Column, path: &Path, kind: ChangeKind) {
        let remedy = Remedy::new(&self.situation).overriding(column, path);
        self.report(self.change(&path.columns, kind).at(&column.position).with_remedy(remedy));
    }

    fn record(&mut self, parent: &Path, records: Records<'a>) -> Schema {
        let Records { old, new, recorded } = records;
        let (old_columns, new_columns) = (ByName::new(old), ByName::new(new));
        let recorded = recorded.map(ByName::new);
        let mut merged = Vec::with_capacity(new.columns.len());

        for column in &old.columns {
            let recorded = recorded.as_ref().and_then(|columns| columns.get(&column.name));
            if let Some(counterpart) = new_columns.get(&column.name) {
                let path = Path {
                    columns: dotted(&parent.columns, &column.name),
                    ..parent.child(counterpart)
                };
                merged.push(self.pair(&path, column, counterpart, recorded));
            } else {
                merged.push(self.keep(parent, column, recorded, new));
            }
        }
        for column in new.columns.iter().filter(|column| old_columns.get(&column.name).is_none()) {
            self.add(parent, column);
            merged.push(column.clone());
        }
        Schema { columns: merged, origin: new.origin.clone() }
    }

    fn pair(
        &mut self,
        path: &Path,
        old: &'a Column,
        new: &'a Column,
        recorded: Option<&'a Column>,
    ) -> Column {
        let mut merged = Column {
            other: merge_other(old, new),
            position: new.position.clone(),
            source: new.source.clone(),
            origin: new.origin.clone(),
            past: old.past.clone(),
            ..Column::new(old.name.as_str(), self.merge_type(path, old, new), new.mode)
        };
        match (old.mode, new.mode) {
            (before, after) if before == after => {}
            (Mode::Required, Mode::Nullable) => {
                self.report_on(new, path, ChangeKind::ColumnRelaxed)
            }
            (before, after) => self.report_on(new, path, ChangeKind::ModeChanged { before, after }),
        }
        self.merge_metadata(path, old, new, &mut merged);
        merged.fields = if old.is_record() && new.is_record() {
            let recorded = recorded.map(|column| &column.fields);
            self.record(path, Records { old: &old.fields, new: &new.fields, recorded })
        } else {
            new.fields.clone()
        };
        merged
    }

    fn merge_type(&mut self, path: &Path, old: &Column, new: &Column) -> Type {
        let ty = if old.ty.takes(new.ty) { old.ty } else { new.ty };
        let old_collation = old.other_text("collation").unwrap_or_default();
        if ty != old.ty {
            let mut remedy = Remedy::new(&self.situation);
            if could_keep_type(old, new) {
                remedy = Remedy { can_keep_type: true, ..remedy.overriding(new, path) };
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
        self.moved_tags.added.push(Placed { parent: parent.columns.clone(), column });
    }

    /// Judges a column that the new schema lacks. Whatever the verdict, the column stays.
    fn keep(
        &mut self,
        parent: &Path,
        column: &'a Column,
        recorded: Option<&Column>,
        new: &Schema,
    ) -> Column {
        let (path, column_type) = (dotted(&parent.columns, &column.name), column.ty);
        let is_retiring = self.retiring.contains(&path);
        let is_retired = is_retiring
            || !column.is_filled()
            || recorded.is_some_and(|recorded| recorded.standing != Standing::Dropped);
        if column.holds_tag() {
            let MovedTags { retired, vanished, .. } = &mut self.moved_tags;
            let gone = if is_retired { retired } else { vanished };
            gone.push(Placed { parent: parent.columns.clone(), column });
        }

        let mut kept = column.clone();
        kept.retire();
        // BigQuery fills a column that has a default, so someone else's can stay REQUIRED.
        if !is_retired && self.target == Target::Table && column.default.is_some() {
            kept.mode = column.mode;
        }
        let is_relaxed = kept.mode != column.mode;
        let (kind, position) = match self.target {
            // The column was retired by an earlier change, which reported it.
            _ if is_retired && !is_retiring && !is_relaxed => return kept,
            _ if is_retired => {
                (ChangeKind::ColumnRetired { column_type, is_relaxed }, new.position())
            }
            Target::Table => {
                (ChangeKind::ColumnUndeclared { column_type, is_relaxed }, new.position())
            }
            Target::File => (ChangeKind::ColumnRemoved(column_type), column.position.as_ref()),
        };
        self.report(self.change(&path, kind).at(position));
        kept
    }
}

/// Whether overriding the new field's type with the old one would leave the column as it was.
fn could_keep_type(old: &Column, new: &Column) -> bool {
    let Some(field) = &new.origin else { return false };
    match (old.ty.kind, &old.source) {
        _ if (old.mode == Mode::Repeated) != (new.mode == Mode::Repeated) => false,
        (Kind::Unknown, _) => false,
        (Kind::Record, _) => field.whole_message.is_some(),
        (kind, Some(source)) => {
            let conversion = field.value_type.conversion_to(kind);
            let overridden = new.source().map(|now| ColumnSource { conversion, ..now.clone() });
            overridden.is_some_and(|now| meaning::of_sources(source, &now, kind).is_none())
        }
        (_, None) => true,
    }
}

fn merge_other(old: &Column, new: &Column) -> Option<Box<Map<String, Value>>> {
    let mut merged = old.other.clone();
    if let Some(declared) = new.other.clone() {
        merged.get_or_insert_default().extend(*declared);
    }
    merged
}

impl Dropped {
    /// Replaces what `changes` say of the dropped columns that `old` still has.
    pub fn judge(
        &self,
        changes: &mut Vec<Change>,
        old: &Schema,
        target: Target,
        situation: &Arc<Situation>,
    ) {
        if self.is_empty() {
            return;
        }
        for change in std::mem::take(changes) {
            match change.kind {
                _ if !self.covers(change.column()) => changes.push(change),
                // No writer fills the column, so a table cannot go on requiring it.
                ChangeKind::ColumnRetired { is_relaxed: true, .. }
                | ChangeKind::ColumnUndeclared { is_relaxed: true, .. }
                    if target == Target::Table =>
                {
                    changes.push(Change::to_column(
                        change.column(),
                        ChangeKind::ColumnRelaxed,
                        target,
                    ));
                }
                // Its field would mix with another's data, whatever becomes of this column.
                ChangeKind::ColumnMerged { .. } => changes.push(change),
                _ => {}
            }
        }
        for (path, line) in self.paths() {
            let column = old.find_path(path).filter(|column| column.standing < Standing::Emptied);
            let Some(column) = column else { continue };
            let kind = match target {
                Target::File if path.contains('.') => ChangeKind::ColumnEmptied(column.ty),
                Target::File => ChangeKind::ColumnForgotten(column.ty),
                Target::Table => ChangeKind::ColumnNotDropped(column.ty),
            };
            changes.push(
                Change::to_column(path, kind, target).at(line).with_remedy(Remedy::new(situation)),
            );
        }
    }
}
