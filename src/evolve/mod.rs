//! From an old schema and a new one to the changes between them and a merged schema.

mod change;
mod metadata;
mod remedy;
mod report;
mod retired;
mod rules;

use foldhash::HashMap;

use crate::schema::{Column, Kind, Mode, Parameters, Schema, Type, limits};
use crate::text::dotted;
pub use change::Change;
pub(crate) use metadata::described;
use remedy::Remedy;
pub use report::Report;
pub(crate) use report::{Refusal, TableReport};
use retired::{ByName, Ledger};
pub(crate) use retired::{adopt_all, adopt_retired};
pub(crate) use rules::Target;
pub use rules::{Rule, Severity};

/// What [`evolve`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evolution {
    /// Every difference, safe or not.
    pub changes: Vec<Change>,
    /// The old columns in their order, then the new ones. Use it only if the evolution is safe.
    pub merged: Schema,
}

impl Evolution {
    /// Whether no change is refused.
    pub fn is_safe(&self) -> bool {
        !self.changes.iter().any(Change::is_refused)
    }
}

/// Judges the change from `old` to `new`.
///
/// Columns pair by name, ignoring case and order, at every depth. Adding a NULLABLE or REPEATED
/// column and relaxing a REQUIRED one are the only safe changes of shape.
///
/// ```
/// use bqschemaupdater::{Rule, Schema, evolve};
///
/// let old = Schema::from_json(r#"[{"name": "id", "type": "INTEGER"}]"#)?;
/// let new = Schema::from_json(r#"[{"name": "id", "type": "STRING"}]"#)?;
/// let evolution = evolve(&old, &new);
/// assert!(!evolution.is_safe());
/// assert_eq!(evolution.changes[0].rule(), Rule::TypeChanged);
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
pub fn evolve(old: &Schema, new: &Schema) -> Evolution {
    Judge::new(Target::File, None).evolve(old, new, None)
}

pub(crate) struct Judge<'a> {
    target: Target,
    remedy: Remedy<'a>,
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
        let field = column.field.as_ref().map_or(column.name.as_str(), |field| &field.name);
        Self { columns: dotted(&self.columns, &column.name), fields: dotted(&self.fields, field) }
    }
}

impl<'a> Judge<'a> {
    pub fn new(target: Target, config_key: Option<&'a str>) -> Self {
        Self { target, remedy: Remedy { config_key }, changes: Vec::new() }
    }

    /// `former` is what the baseline's protos compiled to; its field numbers reveal renames.
    pub fn evolve(mut self, old: &Schema, new: &Schema, former: Option<&Schema>) -> Evolution {
        let merged = self.record(&Path::default(), old, new, former);
        let size = merged.size();
        if size > limits::MAX_COLUMNS && size > old.size() {
            let change =
                self.change(Rule::TooManyColumns, "", format!("{size} columns with the kept ones"));
            self.changes.push(change.at(new.position()).because(
                format!("BigQuery allows {}", limits::MAX_COLUMNS),
                "store a large new field as one column, with the override `type = \"JSON\"`, or start a new table",
            ));
        }
        Evolution { changes: self.changes, merged }
    }

    fn change(&self, rule: Rule, column: &str, detail: impl Into<String>) -> Change {
        Change::new(rule, self.target, column, detail)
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
            let change = if is_accounted || self.target == Target::Table {
                self.keeping(path, column, is_accounted).at(new.position())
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
            field: new.field.clone(),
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
        let detail = match new.other_text("collation") {
            _ if ty != old.ty => format!("{} → {ty}", old.ty),
            Some(collation) if collation != old_collation => {
                format!("collation {old_collation:?} → {collation:?}")
            }
            _ => return ty,
        };
        let change = self.change(Rule::TypeChanged, &path.columns, detail).at(&new.position);
        let help = self.remedy.for_type(old, new, &path.fields);
        self.changes.push(change.because("BigQuery cannot change a column's type", help));
        ty
    }

    fn judge_mode(&mut self, path: &Path, old: &Column, new: &Column) {
        if old.mode == new.mode {
            return;
        }
        let detail = format!("{} → {}", old.mode, new.mode);
        let change = if (old.mode, new.mode) == (Mode::Required, Mode::Nullable) {
            self.change(Rule::ColumnRelaxed, &path.columns, detail).writing(true)
        } else {
            self.change(Rule::ModeChanged, &path.columns, detail).because(
                "BigQuery can only relax REQUIRED to NULLABLE",
                self.remedy.for_mode(old, new, &path.fields),
            )
        };
        self.changes.push(change.at(&new.position));
    }

    fn addition(&mut self, path: &Path, column: &Column) {
        let mut change = added(self.target, &path.columns, column);
        if column.mode == Mode::Required {
            change = self.change(Rule::RequiredColumnAdded, &path.columns, change.detail).because(
                "existing rows have no value for a new REQUIRED column",
                self.remedy.for_required(column, &path.fields),
            );
        }
        self.changes.push(change.at(&column.position));
    }

    fn keeping(&self, parent: &Path, column: &Column, is_accounted: bool) -> Change {
        let path = dotted(&parent.columns, &column.name);
        let mut change = self.change(Rule::ColumnKept, &path, format!("{} kept", column.ty));
        if column.mode == Mode::Required {
            change.detail += ", REQUIRED → NULLABLE";
            change = change.writing(true);
        }
        if is_accounted {
            return change;
        }
        change.because(
            "the table has this column and the proto does not",
            "nothing is lost; reserve the name in the message, so that no later field takes it",
        )
    }

    fn rename(&self, parent: &Path, column: &Column, successor: &Column) -> Change {
        let path = dotted(&parent.columns, &column.name);
        let change =
            self.change(Rule::ColumnRenamed, &path, format!("renamed to {}", successor.name));
        change.at(&successor.position).because(
            "old rows would stay in one column and new rows go to another",
            self.remedy.for_rename(column, successor, &parent.child(successor).fields),
        )
    }

    fn removal(&self, parent: &Path, column: &Column, ledger: &Ledger, new: &Schema) -> Change {
        let (names, message) = ledger
            .emptied(column)
            .unwrap_or_else(|| (ledger.names_of(column), new.origin.as_deref()));
        let path = dotted(&parent.columns, &column.name);
        let change = self.change(Rule::ColumnRemoved, &path, format!("{} removed", column.ty));
        change
            .at(message.and_then(|message| message.position.as_ref()).or(column.position.as_ref()))
            .because(
                "the table keeps the column, and queries would silently read NULL from new rows",
                self.remedy.for_removal(&path, &names, message),
            )
    }
}

/// The change that adds `column` at `path`.
pub(crate) fn added(target: Target, path: &str, column: &Column) -> Change {
    let mut lines = column.outline();
    let detail = lines.remove(0).split_off(column.name.len() + 1);
    let change = Change::new(Rule::ColumnAdded, target, path, detail).at(&column.position);
    Change { inner_lines: lines, ..change.writing(false) }
}

/// A column that no writer fills any more cannot stay REQUIRED.
fn kept(column: &Column) -> Column {
    let mode = if column.mode == Mode::Required { Mode::Nullable } else { column.mode };
    Column { mode, ..column.clone() }
}
