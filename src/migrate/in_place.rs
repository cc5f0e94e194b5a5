//! The statements that rename, drop, erase and widen a table's columns.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::conversion::has_other_enum_values;
use super::{MigrationError, Parts, comment, erase, full_type, is_guarded};
use crate::evolve::{Change, ChangeKind, Dropped, Situation, Target, headline, meaning};
use crate::export::sql::identifier;
use crate::lock::{Rename, compare};
use crate::schema::{ByName, Column, Kind, Mode, Schema, Standing, Type, fold_case};
use crate::table::{LiveTable, Settings, compare_settings};
use crate::text::dotted;

const DROP_CAVEATS: &str = "Redeploy the table's writers first: a row that still has the column will be refused.
This deletes the column's data. Time travel, snapshots and copies keep it, and BigQuery promises no time by which it is gone.
Afterwards legacy SQL, wildcard queries, BI Engine and `bq cp` fail on the table. Views are not updated.
BigQuery refuses this for a key column, and on a table that has row access policies.";
const ERASE_CAVEATS: &str = "Redeploy the table's writers first: the column stays, so an old writer would fill it again.
BigQuery cannot drop a nested column, so this empties it in every row. Rows that insertAll has just written cannot be updated yet.
Time travel, snapshots and copies keep the data, and BigQuery promises no time by which it is gone.";
const RENAME_CAVEATS: &str =
    "Writers must change over to the new name at the same time, and views are not updated.
Afterwards legacy SQL and wildcard queries fail on the table, and the column loses its catalog tags.
BigQuery refuses this for a key column, and on a table that has row access policies.";
const WIDEN_CAVEATS: &str = "Streaming writes to the table must stop first, usually for five hours. A column cannot be narrowed again.";
const REQUIRED_CAVEAT: &str = "A RECORD is restated by its types alone. Run `plan` afterwards, to see that its REQUIRED columns still are.";
const FLOAT_CAVEAT: &str = "FLOAT64 keeps about 15 digits, so longer numbers are rounded.";

/// What a table is to become.
pub(crate) struct Wanted<'a> {
    pub schema: &'a Schema,
    pub settings: &'a Settings,
    pub situation: &'a Arc<Situation>,
    /// The recorded renames that the table has missed. Its columns are given with the new names.
    pub missed: &'a [Rename],
    /// Whether the config accepts a change as it stands.
    pub is_waived: &'a dyn Fn(&Change) -> bool,
    /// Whether a commit records that the nested column at this path has been emptied.
    pub is_erased: &'a dyn Fn(&str) -> bool,
    pub parts: Parts,
}

/// The statements that can be made, and what stands in the way of the other changes.
#[derive(Default)]
pub(crate) struct InPlace {
    pub sql: String,
    /// The columns that no statement here settles.
    pub unsettled: HashSet<String>,
    pub obstacles: Vec<MigrationError>,
}

/// `live` has the sources of its baseline.
pub(crate) fn in_place(live: &LiveTable, wanted: &Wanted) -> InPlace {
    let Wanted { schema, situation, is_waived, .. } = *wanted;
    let mut plan = Alterations::of(live);
    let reasons = missed_renames(&live.schema, schema);
    if !reasons.is_empty() {
        plan.result
            .obstacles
            .push(MigrationError::MissedRename { table: live.id.to_string(), reasons });
    }
    retire_strangers(&mut plan.altered, schema);
    for change in compare_settings(&live.settings, wanted.settings, Target::Table).0 {
        if let ChangeKind::PartitioningChanged { .. } = change.kind() {
            plan.reasons.push(change.message());
        }
    }
    let changes = compare(&plan.altered, schema, situation).changes;
    let renamed = plan.rename(wanted.missed, &changes, &situation.dropped);
    plan.drop(&situation.dropped, &renamed, wanted);

    let mut widened = HashSet::default();
    for change in compare(&plan.altered, schema, situation).changes {
        let obstacle = match change.kind() {
            _ if !change.is_refused() || situation.dropped.covers(change.column()) => continue,
            ChangeKind::TypeChanged { after, .. } => {
                plan.widen(change.column(), *after, schema, &mut widened).err()
            }
            ChangeKind::ColumnRenamed { .. } | ChangeKind::ColumnDisplaced { .. }
                if plan.is_layout(change.column()) =>
            {
                Some(LAYOUT)
            }
            ChangeKind::ModeChanged { .. }
            | ChangeKind::RequiredColumnAdded(_)
            | ChangeKind::CollationChanged { .. } => Some("no statement can do this"),
            _ if is_waived(&change) => None,
            ChangeKind::ColumnRenamed { .. } => Some("only a top-level column can be renamed"),
            ChangeKind::ColumnRemoved(_) => {
                Some("reserve its name to keep the column, or add it to `dropped`")
            }
            _ => Some("the rows that the table has would need other values"),
        };
        if let Some(obstacle) = obstacle {
            plan.refuse(change.column(), format!("{}: {obstacle}", headline(&change)));
        }
    }
    plan.write_widenings(&widened);
    plan.finish(|table, reasons| MigrationError::NotInPlace { table, reasons })
}

/// The statements that take the dropped columns' data out of a table that the project has left.
pub(crate) fn erase_in_left_table(live: &LiveTable, dropped: &Dropped, parts: Parts) -> InPlace {
    let wanted = Wanted {
        schema: Schema::EMPTY,
        settings: &live.settings,
        situation: &Arc::default(),
        missed: &[],
        is_waived: &|_| false,
        is_erased: &|_| false,
        parts,
    };
    let mut plan = Alterations::of(live);
    plan.drop(dropped, &HashMap::default(), &wanted);
    plan.finish(|table, reasons| MigrationError::NotErased { table, reasons })
}

const LAYOUT: &str = "the table is partitioned or clustered by this column";

/// The baseline may be past a rename that this table has not had, as in another environment.
fn missed_renames(table: &Schema, schema: &Schema) -> Vec<String> {
    let (columns, declared) = (ByName::new(table), ByName::new(schema));
    let lacking = schema.columns.iter().filter(|column| columns.get(&column.name).is_none());
    let lacking: HashMap<_, _> =
        lacking.filter_map(|column| Some((column.source()?.number, &column.name))).collect();
    let reserved = schema.origin.iter().flat_map(|message| message.reserved_names.iter());
    let reserved: HashSet<_> = reserved.map(String::as_str).collect();
    let mut missed = Vec::new();
    for old in &table.columns {
        if old.standing == Standing::Retired
            && declared.get(&old.name).is_none()
            && let Some(source) = old.source()
            && !reserved.contains(source.field())
            && !reserved.contains(old.name())
            && let Some(new) = lacking.get(&source.number)
        {
            missed
                .push(format!("{} has the field number of {new}, which the table lacks", old.name));
        }
    }
    missed
}

/// A column that only the table has is left alone, as a retired one is.
fn retire_strangers(table: &mut Schema, schema: &Schema) {
    let declared = ByName::new(schema);
    for column in &mut table.columns {
        match declared.get(&column.name) {
            Some(own) => retire_strangers(&mut column.fields, &own.fields),
            None if column.source.is_none() => column.standing = Standing::Retired,
            None => retire_strangers(&mut column.fields, &Schema::default()),
        }
    }
}

struct Alterations<'a> {
    live: &'a LiveTable,
    /// The table as the statements so far would leave it.
    altered: Schema,
    reasons: Vec<String>,
    result: InPlace,
}

impl<'a> Alterations<'a> {
    fn of(live: &'a LiveTable) -> Self {
        Self { live, altered: live.schema.clone(), reasons: Vec::new(), result: InPlace::default() }
    }

    fn refuse(&mut self, column: &str, reason: String) {
        self.result.unsettled.insert(fold_case(column).into_owned());
        self.reasons.push(reason);
    }

    fn finish(mut self, error: fn(String, Vec<String>) -> MigrationError) -> InPlace {
        if !self.reasons.is_empty() {
            self.result.obstacles.push(error(self.live.id.to_string(), self.reasons));
        }
        self.result
    }

    fn is_layout(&self, column: &str) -> bool {
        self.live.settings.layout_columns().any(|name| fold_case(name) == fold_case(column))
    }

    /// The actions share one statement, since a table takes only five updates in ten seconds.
    fn write(&mut self, caveats: &str, actions: &[String]) {
        if !actions.is_empty() {
            let table = identifier(&self.live.id.to_string());
            let gap = if actions.len() == 1 { " " } else { "\n  " };
            self.result.sql += &comment(caveats);
            self.result.sql += &format!("ALTER TABLE {table}{gap}{};\n\n", actions.join(",\n  "));
        }
    }

    /// A column is renamed once its new name is free, which two that swap their names never are.
    /// Returns the new names by the old, in lower case.
    fn rename(
        &mut self,
        missed: &[Rename],
        changes: &[Change],
        dropped: &Dropped,
    ) -> HashMap<String, String> {
        let mut pending = Vec::new();
        for change in changes {
            if let ChangeKind::ColumnRenamed { to }
            | ChangeKind::ColumnDisplaced { to, .. }
            | ChangeKind::ColumnMerged { into: to } = change.kind()
                && !change.column().contains('.')
                && !self.is_layout(change.column())
            {
                if dropped.covers(change.column()) {
                    self.refuse(change.column(), format!(
                        "{} is in `dropped`, and its field now fills {to}: to drop it, reserve its name, and to rename it, take it out of `dropped`",
                        change.column()
                    ));
                } else {
                    pending.push((change.column(), to));
                }
            }
        }
        let mut taken: HashSet<_> = self
            .altered
            .columns
            .iter()
            .map(|column| fold_case(&column.name).into_owned())
            .collect();
        let (mut renames, mut renamed) = (missed.to_vec(), HashMap::default());
        while let Some(index) = pending.iter().rposition(|(_, to)| !taken.contains(&*fold_case(to)))
        {
            let (from, to) = pending.remove(index);
            taken.remove(&*fold_case(from));
            taken.insert(fold_case(to).into_owned());
            if let Some(column) = self.altered.find_path_mut(from) {
                column.name.clone_from(to);
            }
            renamed.insert(fold_case(from).into_owned(), fold_case(to).into_owned());
            match renames[..missed.len()].iter_mut().find(|earlier| earlier.to == from) {
                Some(earlier) => earlier.to.clone_from(to),
                None => renames.push(Rename { from: from.to_owned(), to: to.clone() }),
            }
        }
        let actions: Vec<_> = renames
            .iter()
            .filter(|rename| rename.from != rename.to)
            .map(|Rename { from, to }| {
                format!("RENAME COLUMN {} TO {}", identifier(from), identifier(to))
            })
            .collect();
        self.write(RENAME_CAVEATS, &actions);
        renamed
    }

    fn drop(&mut self, dropped: &Dropped, renamed: &HashMap<String, String>, wanted: &Wanted) {
        let (mut actions, mut nested) = (Vec::new(), HashSet::default());
        for (listed, _) in dropped.paths() {
            let path = match listed.split_once('.') {
                Some((top, rest)) => dotted(renamed.get(top).map_or(top, String::as_str), rest),
                None => listed.to_owned(),
            };
            let Some(column) = self.altered.find_path_mut(&path) else { continue };
            if self.result.unsettled.contains(listed) {
                continue;
            }
            let (name, is_required) = (identifier(&column.name), column.mode == Mode::Required);
            column.retire();
            match listed.rsplit_once('.') {
                Some((parent, _)) if dropped.covers(parent) => {}
                Some(_) if (wanted.is_erased)(listed) => {
                    self.result.sql += &comment(&format!(
                        "The lock records that {listed} was erased. If {} missed that, pass --against a revision from before the record.",
                        self.live.id
                    ));
                }
                Some(_) if is_required => {
                    self.refuse(listed, format!("{listed} is in `dropped`, and is REQUIRED: run `apply` first, which relaxes it"));
                }
                Some(_) => _ = nested.insert(path),
                None if self.is_layout(listed) => {
                    self.refuse(listed, format!("{listed} is in `dropped`: {LAYOUT}"));
                }
                None => actions.push(format!("DROP COLUMN {name}")),
            }
        }
        if !nested.is_empty() {
            let (id, settings) = (self.live.id.clone(), self.live.settings.clone());
            let table = LiveTable { id, schema: self.altered.clone(), settings };
            self.result.sql += &comment(ERASE_CAVEATS);
            self.result.sql += &(erase::update(&table, &nested, wanted.parts) + "\n");
        }
        let (columns, mut caveats) = (ByName::new(&self.altered), DROP_CAVEATS.to_owned());
        let lacking: Vec<_> = wanted
            .schema
            .columns
            .iter()
            .map(|column| column.name())
            .filter(|name| columns.get(name).is_none())
            .collect();
        if !lacking.is_empty() {
            caveats += &format!(
                "\nThe table lacks {}. If a dropped column is the old name of one, do not run this: pass --against a revision before the rename.",
                lacking.join(", ")
            );
        }
        self.write(&caveats, &actions);
    }

    /// Adds the top-level column to `widened`, or says what stands in the way.
    fn widen(
        &mut self,
        path: &str,
        ty: Type,
        schema: &Schema,
        widened: &mut HashSet<String>,
    ) -> Result<(), &'static str> {
        let top = path.split('.').next().unwrap_or(path);
        let (Some(old), Some(new)) = (self.altered.find_path(path), schema.find_path(path)) else {
            return Ok(());
        };
        let ends = path.match_indices('.').map(|(end, _)| end).chain([path.len()]);
        let mut along_path = ends.filter_map(|end| self.altered.find_path(&path[..end]));
        if !old.ty.widens_to(ty) {
            return Err("BigQuery can only widen a type");
        } else if meaning::change(old, new).is_some() || has_other_enum_values(old, new) {
            return Err("the values would mean something else");
        } else if self.is_layout(top) {
            return Err(LAYOUT);
        } else if along_path.any(|column| column.mode == Mode::Repeated) {
            return Err("a list, and a column inside one, cannot be widened");
        } else if top != path && self.altered.find(top).is_some_and(is_guarded) {
            return Err(
                "its RECORD would be restated, and BigQuery does not say that the policy tags inside it stay",
            );
        }
        if let Some(column) = self.altered.find_path_mut(path) {
            column.ty = ty;
        }
        widened.insert(top.to_owned());
        Ok(())
    }

    fn write_widenings(&mut self, widened: &HashSet<String>) {
        let floats =
            |schema: &Schema| schema.select(|column| column.ty.kind == Kind::Float64).len();
        let mut caveats = WIDEN_CAVEATS.to_owned();
        if floats(&self.altered) > floats(&self.live.schema) {
            caveats += &format!("\n{FLOAT_CAVEAT}");
        }
        let is_required = |column: &Column| column.mode == Mode::Required;
        if widened
            .iter()
            .filter_map(|name| self.altered.find(name))
            .any(|column| !column.fields.select(is_required).is_empty())
        {
            caveats += &format!("\n{REQUIRED_CAVEAT}");
        }
        let columns = self.altered.columns.iter().filter(|column| widened.contains(&column.name));
        let actions: Vec<_> = columns
            .map(|column| {
                format!(
                    "ALTER COLUMN {} SET DATA TYPE {}",
                    identifier(&column.name),
                    full_type(column)
                )
            })
            .collect();
        self.write(&caveats, &actions);
    }
}
