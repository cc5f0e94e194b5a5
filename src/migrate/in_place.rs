//! `ALTER TABLE` statements that drop, rename and widen columns.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::conversion::has_other_enum_values;
use super::{MigrationError, comment, full_type, is_guarded};
use crate::evolve::{Change, ChangeKind, Dropped, Situation, Target, headline, meaning};
use crate::export::sql::identifier;
use crate::lock::compare;
use crate::schema::{ByName, Column, Kind, Mode, Schema, Standing, Type, fold_case};
use crate::table::{LiveTable, Settings, compare_settings};

const DROP_CAVEATS: &str = "This deletes the column's data. Time travel can restore it for some days, and only then is it gone.
Afterwards legacy SQL, wildcard queries, BI Engine and `bq cp` fail on the table. Views are not updated.
BigQuery refuses this for a key column, and on a table that has row access policies.";
const RENAME_CAVEATS: &str =
    "Writers must change over to the new name at the same time, and views are not updated.
Afterwards legacy SQL and wildcard queries fail on the table, and the column loses its catalog tags.
BigQuery refuses this for a key column, and on a table that has row access policies.";
const WIDEN_CAVEATS: &str = "Streaming writes to the table must stop first, usually for five hours. A column cannot be narrowed again.";
const REQUIRED_CAVEAT: &str = "A RECORD is restated by its types alone. Run `plan` afterwards, to see that its REQUIRED columns still are.";
const FLOAT_CAVEAT: &str = "FLOAT64 keeps about 15 digits, so longer numbers are rounded.";

/// The statements that let `live` take `schema`, which are none if it can as it is. `live` has the
/// sources of its baseline. `is_waived` tells whether the config accepts a change as it stands.
pub(crate) fn in_place(
    live: &LiveTable,
    schema: &Schema,
    settings: &Settings,
    situation: &Arc<Situation>,
    is_waived: impl Fn(&Change) -> bool,
) -> Result<String, MigrationError> {
    let reasons = missed_renames(&live.schema, schema);
    if !reasons.is_empty() {
        return Err(MigrationError::MissedRename { table: live.id.to_string(), reasons });
    }
    let mut plan =
        Alterations { live, altered: live.schema.clone(), sql: String::new(), reasons: Vec::new() };
    retire_strangers(&mut plan.altered, schema);
    for change in compare_settings(&live.settings, settings, Target::Table).0 {
        if let ChangeKind::PartitioningChanged { .. } = change.kind() {
            plan.reasons.push(change.message());
        }
    }
    plan.rename(&compare(&plan.altered, schema, situation).changes, &situation.dropped);
    plan.drop(&situation.dropped, schema);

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
        plan.reasons.extend(obstacle.map(|obstacle| format!("{}: {obstacle}", headline(&change))));
    }
    plan.write_widenings(&widened);
    if plan.reasons.is_empty() {
        return Ok(plan.sql);
    }
    Err(MigrationError::NotInPlace { table: live.id.to_string(), reasons: plan.reasons })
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
    sql: String,
    reasons: Vec<String>,
}

impl Alterations<'_> {
    fn is_layout(&self, column: &str) -> bool {
        self.live.settings.layout_columns().any(|name| fold_case(name) == fold_case(column))
    }

    fn write(&mut self, caveats: &str, actions: &[String]) {
        if actions.is_empty() {
            return;
        }
        self.sql += &comment(caveats);
        for action in actions {
            self.sql +=
                &format!("ALTER TABLE {} {action};\n", identifier(&self.live.id.to_string()));
        }
        self.sql.push('\n');
    }

    /// A column is renamed once its new name is free, which two that swap their names never are.
    fn rename(&mut self, changes: &[Change], dropped: &Dropped) {
        let mut pending = Vec::new();
        for change in changes {
            if let ChangeKind::ColumnRenamed { to }
            | ChangeKind::ColumnDisplaced { to, .. }
            | ChangeKind::ColumnMerged { into: to } = change.kind()
                && !change.column().contains('.')
                && !self.is_layout(change.column())
            {
                if dropped.covers(change.column()) {
                    self.reasons.push(format!(
                        "{} is in `dropped`, and its field now fills {to}: to drop it, reserve its name, and to rename it, take it out of `dropped`",
                        change.column()
                    ));
                }
                pending.push((change.column(), to));
            }
        }
        let mut taken: HashSet<_> = self
            .altered
            .columns
            .iter()
            .map(|column| fold_case(&column.name).into_owned())
            .collect();
        let mut actions = Vec::new();
        while let Some(index) = pending.iter().rposition(|(_, to)| !taken.contains(&*fold_case(to)))
        {
            let (from, to) = pending.remove(index);
            taken.remove(&*fold_case(from));
            taken.insert(fold_case(to).into_owned());
            if let Some(column) = self.altered.find_path_mut(from) {
                column.name.clone_from(to);
            }
            actions.push(format!("RENAME COLUMN {} TO {}", identifier(from), identifier(to)));
        }
        self.write(RENAME_CAVEATS, &actions);
    }

    fn drop(&mut self, dropped: &Dropped, schema: &Schema) {
        let mut actions = Vec::new();
        for (path, _) in dropped.paths() {
            let Some(column) = self.live.schema.find_path(path) else { continue };
            match path.rsplit_once('.') {
                Some((parent, _)) if dropped.covers(parent) => {}
                Some(_) => self.reasons.push(format!(
                    "{path} is in `dropped`: only a top-level column can be dropped"
                )),
                None if self.is_layout(path) => {
                    self.reasons.push(format!("{path} is in `dropped`: {LAYOUT}"))
                }
                None => actions.push(format!("DROP COLUMN {}", identifier(&column.name))),
            }
        }
        let (columns, mut caveats) = (ByName::new(&self.altered), DROP_CAVEATS.to_owned());
        let lacking: Vec<_> = schema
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
