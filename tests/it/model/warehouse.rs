//! The model test's own record of all that its tables have held. It never forgets.

use std::collections::{BTreeMap, BTreeSet};

use super::world::{Column, Id, Type, World};

/// An entry, which of its tables, and a column's path.
type ColumnId = (usize, u32, String);

/// Someone has said that a refusal of one rule, on one column, was meant.
pub struct Pardon {
    pub table: usize,
    pub column: String,
    pub rule: String,
}

impl Pardon {
    fn covers(&self, table: usize, column: &str, rules: &[&str]) -> bool {
        self.table == table
            && rules.contains(&self.rule.as_str())
            && format!("{column}.").starts_with(&format!("{}.", self.column))
    }
}

/// To waive one of these is to say that the column's new field means what its old one did.
const HANDOVERS: [&str; 2] = ["column-renamed", "column-reused"];

#[derive(Default)]
pub struct Warehouse {
    /// The columns that a waiver has handed to another field, which has not filled them yet.
    handed_over: BTreeSet<ColumnId>,
    /// The fields that lead to each column.
    fields: BTreeMap<ColumnId, Vec<Id>>,
    /// What the column's values, each of its JSON keys and each of its enum values stand for.
    meanings: BTreeMap<(ColumnId, String), String>,
    /// The columns that are being filled in the open.
    open: BTreeMap<ColumnId, OpenColumn>,
    /// The columns whose tags were left to another tool, and so stay on their tables.
    tagged_elsewhere: BTreeSet<ColumnId>,
    dropped: BTreeSet<ColumnId>,
    /// A copy is protected if its original was when it was made.
    copies: BTreeSet<Id>,
    pub protected: BTreeSet<Id>,
}

struct OpenColumn {
    holds: BTreeSet<Id>,
    is_declared_open: bool,
}

impl Warehouse {
    /// Fills the tables from a state that has passed, which must mix and open nothing unpardoned.
    pub fn fill(&mut self, world: &World, pardons: &[Pardon]) {
        for (copy, original) in &world.copies {
            if self.copies.insert(*copy) && self.protected.contains(original) {
                self.protected.insert(*copy);
            }
        }
        self.protected.extend(world.protected());

        for id in self.fields.keys().filter(|id| id.1 == world.versions[id.0]) {
            if pardons.iter().any(|pardon| pardon.covers(id.0, &id.2, &HANDOVERS)) {
                self.handed_over.insert(id.clone());
            }
        }

        let mut open = BTreeMap::new();
        for column in world.columns() {
            let id = (column.table, world.versions[column.table], column.name.clone());
            let is_pardoned = |rules: &[&str]| {
                pardons.iter().any(|pardon| pardon.covers(column.table, &column.name, rules))
            };
            let is_handed_over = self.handed_over.remove(&id);
            let fields: Vec<_> =
                column.fields.iter().map(|id| world.field(*id).unwrap().original).collect();
            if self.fields.insert(id.clone(), fields.clone()).is_some_and(|old| old != fields) {
                assert!(is_handed_over, "{id:?} mixes two fields");
                self.meanings.retain(|(column, _), _| *column != id);
            }
            for (what, meaning) in meanings(world, &column) {
                let old = self.meanings.insert((id.clone(), what.clone()), meaning.clone());
                assert!(
                    old.is_none_or(|old| old == meaning) || is_pardoned(&["meaning-changed"]),
                    "{what} of {id:?} has two meanings"
                );
            }
            self.dropped.remove(&id);
            if column.is_tagged || column.is_declared_open {
                self.tagged_elsewhere.remove(&id);
            } else if is_pardoned(&["policy-tag-changed"]) {
                self.tagged_elsewhere.insert(id.clone());
            }
            if !column.is_tagged && !self.tagged_elsewhere.contains(&id) {
                let is_pardoned = is_pardoned(&["column-unprotected", "policy-tag-changed"])
                    || (is_handed_over && self.open.contains_key(&id));
                open.insert(id.clone(), self.open_column(world, &id, &column, is_pardoned));
            }
        }
        self.open = open;
        for (table, names) in world.dropped.iter().enumerate() {
            self.dropped
                .extend(names.iter().map(|name| (table, world.versions[table], name.clone())));
        }
    }

    fn open_column(
        &self,
        world: &World,
        id: &ColumnId,
        column: &Column,
        is_pardoned: bool,
    ) -> OpenColumn {
        let (before, inside) = (self.open.get(id), world.inside(column.ty));
        let was_declared_open = before.is_some_and(|before| before.is_declared_open);
        let mut holds = BTreeSet::new();
        for field in column.fields.iter().chain(&inside) {
            let original = world.field(*field).unwrap().original;
            holds.insert(original);
            // On a whole message, `policy_tag = ""` covers only what it holds when that is written.
            let is_meant =
                column.is_declared_open && !(was_declared_open && inside.contains(field));
            let was_held = before.is_some_and(|before| before.holds.contains(&original));
            assert!(
                !self.protected.contains(field) || was_held || is_meant || is_pardoned,
                "{id:?} opens the protected field {field}"
            );
        }
        OpenColumn { holds, is_declared_open: column.is_declared_open }
    }

    /// The columns that the entry's schema file must have.
    pub fn columns_of(&self, table: usize, version: u32) -> impl Iterator<Item = &str> {
        let ids = self.fields.keys().filter(move |id| (id.0, id.1) == (table, version));
        ids.filter(|id| !self.dropped.contains(id)).map(|id| id.2.as_str())
    }
}

fn meanings(world: &World, column: &Column) -> Vec<(String, String)> {
    let is_by_number = column.table == 1 && matches!(column.ty, Type::Enum(_));
    let mut found = Vec::new();
    add_meanings(world, "the value", column.ty, is_by_number, &mut found);
    found
}

fn add_meanings(
    world: &World,
    what: &str,
    ty: Type,
    is_by_number: bool,
    found: &mut Vec<(String, String)>,
) {
    let kind = match ty {
        Type::Int32 | Type::Int64 => "an integer".to_owned(),
        Type::Enum(index) => {
            for value in &world.enums[index].values {
                let stored =
                    if is_by_number { value.number.to_string() } else { value.name.clone() };
                found.push((format!("{stored} in {what}"), value.id.to_string()));
            }
            "an enum".to_owned()
        }
        Type::Message(index) => {
            for field in &world.messages[index].fields {
                let key = format!("{what}.{}", field.name);
                found.push((format!("the field of {key}"), field.original.to_string()));
                add_meanings(world, &key, field.ty, false, found);
            }
            "a message".to_owned()
        }
        other => format!("{other:?}"),
    };
    found.push((what.to_owned(), kind));
}
