//! Pairs the columns of two schemas, and lists what differs.

use foldhash::HashMap;

use super::remedy::{OverridePlace, Remedy};
use super::retired::{ByName, Ledger};
use super::{Change, ChangeKind, Evolution, Target, metadata};
use crate::schema::{Column, Kind, Mode, Parameters, Schema, Type, limits};
use crate::text::{dotted, is_identifier};

pub(crate) struct Differ<'a> {
    pub(super) target: Target,
    /// The table's key in `bqschema.toml`, for remedies.
    config_key: Option<&'a str>,
    changes: Vec<Change>,
}

/// A place in the schema: by column names for reports, and by field names for overrides.
#[derive(Default)]
struct Path {
    columns: String,
    fields: String,
}

impl Path {
    fn child(&self, column: &Column) -> Self {
        let field = column.source().map_or(column.name(), |source| source.field());
        Self { columns: dotted(&self.columns, &column.name), fields: dotted(&self.fields, field) }
    }
}

impl<'a> Differ<'a> {
    pub fn new(target: Target, config_key: Option<&'a str>) -> Self {
        Self { target, config_key, changes: Vec::new() }
    }

    /// `former` is what the baseline's protos compiled to; its field numbers reveal renames.
    pub fn evolve(mut self, old: &Schema, new: &Schema, former: Option<&Schema>) -> Evolution {
        let merged = self.record(&Path::default(), old, new, former);
        let size = merged.size();
        if size > limits::MAX_COLUMNS && size > old.size() {
            self.report(self.change("", ChangeKind::TooManyColumns(size)).at(new.position()));
        }
        Evolution { changes: self.changes, merged }
    }

    pub(super) fn change(&self, column: &str, kind: ChangeKind) -> Change {
        Change::to_column(column, kind, self.target)
    }

    pub(super) fn report(&mut self, change: Change) {
        self.changes.push(change);
    }

    /// Only a column that has a field can be overridden.
    fn override_of(&self, column: &Column, path: &Path) -> Remedy {
        if column.source.is_none() {
            return Remedy::General;
        }
        Remedy::Override(match (&column.override_line, self.config_key) {
            (Some(entry), _) => OverridePlace::ExistingEntry((**entry).clone()),
            (None, Some(table)) => {
                OverridePlace::NewEntry { table: table.to_owned(), field_path: path.fields.clone() }
            }
            (None, None) => OverridePlace::FieldOption,
        })
    }

    fn record(
        &mut self,
        path: &Path,
        old: &Schema,
        new: &Schema,
        former: Option<&Schema>,
    ) -> Schema {
        let (old_columns, new_columns) = (ByName::new(old), ByName::new(new));
        let former_columns = former.map(ByName::new);
        let ledger = std::cell::LazyCell::new(|| Ledger::of(old, new, former));
        let mut unexplained_tags: HashMap<Kind, Vec<&Column>> = HashMap::default();
        let mut merged = Vec::with_capacity(new.columns.len());

        for column in &old.columns {
            if let Some(counterpart) = new_columns.get(&column.name) {
                let former = former_columns.as_ref().and_then(|columns| columns.get(&column.name));
                merged.push(self.pair(path, column, counterpart, former));
                continue;
            }
            let is_accounted = ledger.accounts_for(column);
            if !is_accounted && column.holds_tag() {
                unexplained_tags.entry(column.ty.kind).or_default().push(column);
            }
            let (column_type, is_relaxed) = (column.ty, column.mode == Mode::Required);
            let keep =
                |kind| self.change(&dotted(&path.columns, &column.name), kind).at(new.position());
            let change = if is_accounted {
                keep(ChangeKind::ColumnRetired { column_type, is_relaxed })
            } else if self.target == Target::Table {
                keep(ChangeKind::ColumnUndeclared { column_type, is_relaxed })
            } else if let Some(successor) = ledger.successor(column) {
                self.rename(path, column, successor)
            } else {
                self.removal(path, column, &ledger, new)
            };
            self.changes.push(change);
            merged.push(kept(column));
        }

        for column in new.columns.iter().filter(|column| old_columns.get(&column.name).is_none()) {
            let path = path.child(column);
            self.addition(&path, column);
            if let Some(tagged) = unexplained_tags.get(&column.ty.kind) {
                self.untagged_twin(&path.columns, column, tagged);
            }
            merged.push(column.clone());
        }
        Schema { columns: merged, origin: new.origin.clone() }
    }

    fn pair(
        &mut self,
        parent: &Path,
        old: &Column,
        new: &Column,
        former: Option<&Column>,
    ) -> Column {
        let path = Path { columns: dotted(&parent.columns, &old.name), ..parent.child(new) };
        let mut merged = Column {
            other: metadata::merge_other(old, new),
            position: new.position.clone(),
            source: new.source.clone(),
            ..Column::new(old.name.as_str(), self.merge_type(&path, old, new), new.mode)
        };
        self.judge_mode(&path, old, new);
        self.merge_metadata(&path.columns, old, new, &mut merged);
        merged.fields = if old.is_record() && new.is_record() {
            self.record(&path, &old.fields, &new.fields, former.map(|former| &former.fields))
        } else {
            new.fields.clone()
        };
        merged
    }

    fn merge_type(&mut self, path: &Path, old: &Column, new: &Column) -> Type {
        let leaves_parameters = new.ty.kind == old.ty.kind && new.ty.parameters == Parameters::None;
        let ty = if leaves_parameters { old.ty } else { new.ty };
        let old_collation = old.other_text("collation").unwrap_or_default();
        let kind = match new.other_text("collation") {
            _ if ty != old.ty => ChangeKind::TypeChanged { before: old.ty, after: ty },
            Some(collation) if collation != old_collation => ChangeKind::CollationChanged {
                before: old_collation.to_owned(),
                after: collation.to_owned(),
            },
            _ => return ty,
        };
        self.report_on(new, path, kind);
        ty
    }

    fn report_on(&mut self, column: &Column, path: &Path, kind: ChangeKind) {
        let change = self.change(&path.columns, kind).at(&column.position);
        self.report(change.with_remedy(self.override_of(column, path)));
    }

    fn judge_mode(&mut self, path: &Path, old: &Column, new: &Column) {
        match (old.mode, new.mode) {
            (before, after) if before == after => {}
            (Mode::Required, Mode::Nullable) => {
                self.report_on(new, path, ChangeKind::ColumnRelaxed)
            }
            (before, after) => self.report_on(new, path, ChangeKind::ModeChanged { before, after }),
        }
    }

    fn addition(&mut self, path: &Path, column: &Column) {
        let added = Box::new(column.clone());
        let kind = match column.mode {
            Mode::Required => ChangeKind::RequiredColumnAdded(added),
            Mode::Nullable | Mode::Repeated => ChangeKind::ColumnAdded(added),
        };
        self.report_on(column, path, kind);
    }

    fn rename(&self, parent: &Path, column: &Column, successor: &Column) -> Change {
        let kind = ChangeKind::ColumnRenamed { to: successor.name.clone() };
        let change =
            self.change(&dotted(&parent.columns, &column.name), kind).at(&successor.position);
        if column.ty.kind != successor.ty.kind {
            return change;
        }
        change.with_remedy(self.override_of(successor, &parent.child(successor)))
    }

    fn removal(&self, parent: &Path, column: &Column, ledger: &Ledger, new: &Schema) -> Change {
        let (names, message) = ledger
            .emptied(column)
            .unwrap_or_else(|| (ledger.names_of(column), new.origin.as_ref()));
        let change = self
            .change(&dotted(&parent.columns, &column.name), ChangeKind::ColumnRemoved(column.ty));
        let Some(message) = message else { return change.at(&column.position) };
        let can_reserve = names.iter().all(|name| is_identifier(name))
            && !message.name.starts_with("google.protobuf.");
        let remedy = match self.config_key {
            Some(table) if !can_reserve => Remedy::Allow { table: table.to_owned() },
            _ => Remedy::Reserve {
                message: message.clone(),
                names: names.into_iter().map(str::to_owned).collect(),
            },
        };
        change.at(message.position.as_ref().or(column.position.as_ref())).with_remedy(remedy)
    }
}

/// A column that no writer fills any more cannot stay REQUIRED.
pub(super) fn kept(column: &Column) -> Column {
    let mode = if column.mode == Mode::Required { Mode::Nullable } else { column.mode };
    Column { mode, ..column.clone() }
}
