//! The edits that the model test makes.

use fastrand::Rng;

use super::world::{Field, Id, Message, Path, Type, Value, World, name_for};
use crate::support::TAG;

/// A copied message takes this many ids for its fields.
pub const IDS_PER_EDIT: u32 = 20;

#[derive(Clone, Debug)]
pub enum Edit {
    Add(usize, Field),
    AddWhole(usize, Field),
    Delete {
        field: Id,
        reserves_name: bool,
        reserves_number: bool,
    },
    Restore(usize),
    Reuse(usize, Id),
    Rename {
        field: Id,
        name: String,
        reserves_name: bool,
        keeps_overrides: bool,
    },
    RenameAndPin(Id, String),
    RenameAndReplace(Id, Id),
    Swap(Id, Id),
    Renumber(Id, u32),
    Retype(Id, Type),
    RenameMessage(usize, String),
    /// The field gets a copy of its message, and the overrides inside it are forgotten.
    CopyMessage(Id, Id),
    RenameEnum(usize, String),
    AddValue(usize, Id),
    RemoveValue(usize),
    RestoreValue(usize),
    ReuseValueNumber(usize, Id),
    RenameValue(usize, String),
    RenumberValue(usize, u32),
    Set(Path, &'static str, String),
    Unset(Path),
    Move(usize, u32),
    /// Ignores the column's field, and drops the column.
    Drop(Path),
    ForgetDrops,
}

impl World {
    /// An edit, and whether it is harmless. `fresh` is a number that nothing has had.
    pub fn choose(&self, rng: &mut Rng, fresh: u32) -> Option<(Edit, bool)> {
        let (index, which_enum) = (rng.usize(..self.messages.len()), rng.choice([0, 0, 0, 1])?);
        // Each message keeps its first field, so that a table always has a column.
        let fields = &self.messages[index].fields[1..];
        let name = name_for(fresh);
        let scalars =
            [Type::Text, Type::Text, Type::Bool, Type::Int32, Type::Double, Type::Enum(which_enum)];
        let deeper = (0..self.messages.len())
            .filter(|&other| self.messages[other].level > self.messages[index].level);
        let inner = rng.choice(Vec::from_iter(deeper)).map(Type::Message);
        let (field, other) = (rng.choice(fields), rng.choice(fields));
        let leaf = rng.choice(self.columns()).map(|column| (column.table, column.fields))?;
        let is_first_field = leaf.1.last() <= Some(&2);
        Some(match rng.u8(..44) {
            0..4 => (Edit::Add(index, Field::new(fresh, rng.choice(scalars)?)), true),
            4 | 5 => (Edit::Add(index, Field::new(fresh, inner?)), false),
            6 => (Edit::AddWhole(index, Field::new(fresh, inner?)), false),
            7..10 => {
                let (reserves_name, reserves_number) = (rng.bool(), rng.bool());
                (
                    Edit::Delete { field: field?.id, reserves_name, reserves_number },
                    reserves_name || reserves_number,
                )
            }
            10 => (Edit::Restore(index), false),
            11 | 12 => (Edit::Reuse(index, fresh), false),
            13 | 14 => (
                Edit::Rename {
                    field: field?.id,
                    name,
                    reserves_name: rng.bool(),
                    keeps_overrides: rng.bool(),
                },
                false,
            ),
            15 => (Edit::RenameAndPin(field?.id, name), !self.is_in_json(field?.id)),
            16 => (Edit::RenameAndReplace(field?.id, fresh), false),
            17 => (Edit::Swap(field?.id, other?.id), false),
            18 => (Edit::Renumber(field?.id, fresh), true),
            19 | 20 => match field?.ty {
                Type::Int32 => (Edit::Retype(field?.id, Type::Int64), true),
                Type::Bool => (Edit::Retype(field?.id, Type::Int32), false),
                Type::Double => (Edit::Retype(field?.id, Type::Duration), false),
                Type::Enum(old) if rng.bool() => {
                    (Edit::Retype(field?.id, Type::Enum(1 - old)), false)
                }
                Type::Enum(_) => (Edit::Retype(field?.id, Type::Text), false),
                _ => return None,
            },
            21 => (Edit::RenameMessage(index, format!("M{fresh}x")), true),
            22 => (Edit::CopyMessage(field?.id, fresh), false),
            23 => (Edit::RenameEnum(which_enum, format!("E{fresh}")), true),
            24 => (Edit::AddValue(which_enum, fresh), true),
            25 | 26 => (Edit::RemoveValue(which_enum), true),
            27 => (Edit::RestoreValue(which_enum), false),
            28 | 29 => (Edit::ReuseValueNumber(which_enum, fresh), false),
            30 => (Edit::RenameValue(which_enum, format!("V{fresh}")), false),
            31 => (Edit::RenumberValue(which_enum, fresh), false),
            32..35 => (Edit::Set(leaf, "policy_tag", format!("\"{TAG}\"")), true),
            35 | 36 if !is_first_field => (Edit::Set(leaf, "ignore", "true".to_owned()), true),
            37 if !is_first_field => (Edit::Drop(leaf), true),
            38 => (Edit::ForgetDrops, true),
            39 | 40 => (Edit::Move(rng.usize(..2), rng.u32(..2)), false),
            _ => (Edit::Unset(rng.choice(self.overrides.keys())?.clone()), false),
        })
    }

    /// `None` if the edit does not fit, which may leave the world half edited.
    pub fn apply(&mut self, edit: &Edit) -> Option<()> {
        let paths_of = |world: &Self, id: Id| {
            world.paths().into_iter().filter(move |path| path.1.last() == Some(&id))
        };
        match edit.clone() {
            Edit::Add(index, field) => self.messages[index].fields.push(field),
            Edit::AddWhole(index, field) => {
                self.messages[index].fields.push(field.clone());
                for path in paths_of(self, field.id) {
                    self.set(path, "type", "\"JSON\"");
                }
            }
            Edit::Delete { field, reserves_name, reserves_number } => {
                let field = self.field(field)?.clone();
                let message = self.message_of(field.id);
                message.fields.retain(|other| other.id != field.id);
                if reserves_name {
                    message.reserved_names.push(field.name.clone());
                }
                if reserves_number {
                    message.reserved_numbers.push(field.number);
                }
                message.deleted.push(field);
            }
            Edit::Restore(index) => {
                let field = self.messages[index].deleted.pop()?;
                self.messages[index].bring_in(field)?;
            }
            Edit::Reuse(index, fresh) => {
                let old = self.messages[index].deleted.last()?.clone();
                self.messages[index]
                    .bring_in(Field { name: old.name, ..Field::new(fresh, old.ty) })?;
            }
            Edit::Rename { field, name, reserves_name, keeps_overrides } => {
                let old = std::mem::replace(&mut self.field_mut(field).name, name);
                if reserves_name {
                    self.message_of(field).reserved_names.push(old);
                }
                self.overrides.retain(|path, _| keeps_overrides || !path.1.contains(&field));
            }
            Edit::RenameAndPin(field, name) => {
                let old = std::mem::replace(&mut self.field_mut(field).name, name);
                for path in paths_of(self, field) {
                    self.overrides
                        .entry(path)
                        .or_default()
                        .entry("name".to_owned())
                        .or_insert(format!("\"{old}\""));
                }
            }
            Edit::RenameAndReplace(field, fresh) => {
                let old = self.field(field)?.clone();
                self.field_mut(field).name = name_for(fresh);
                let new = Field { name: old.name, ..Field::new(fresh, old.ty) };
                self.message_of(field).fields.push(new);
                self.move_overrides(&[(field, fresh)]);
            }
            Edit::Swap(a, b) => {
                let (first, second) = (self.field(a)?.clone(), self.field(b)?.clone());
                if a == b || first.ty != second.ty {
                    return None;
                }
                (self.field_mut(a).name, self.field_mut(b).name) = (second.name, first.name);
                self.move_overrides(&[(a, b), (b, a)]);
            }
            Edit::Renumber(field, number) => self.field_mut(field).number = number,
            Edit::Retype(field, ty) => self.field_mut(field).ty = ty,
            Edit::RenameMessage(index, name) => self.messages[index].name = name,
            Edit::CopyMessage(holder, fresh) => {
                let Type::Message(index) = self.field(holder)?.ty else { return None };
                let mut copy = Message { deleted: Vec::new(), ..self.messages[index].clone() };
                copy.name = format!("M{fresh}x");
                assert!(copy.fields.len() < IDS_PER_EDIT as usize);
                for (field, id) in copy.fields.iter_mut().zip(fresh..) {
                    self.copies.push((id, field.id));
                    field.id = id;
                }
                self.field_mut(holder).ty = Type::Message(self.messages.len());
                self.messages.push(copy);
            }
            Edit::RenameEnum(index, name) => self.enums[index].name = name,
            Edit::AddValue(index, id) => {
                self.enums[index].values.push(Value { id, name: format!("V{id}"), number: id });
            }
            Edit::RemoveValue(index) => {
                self.last_value(index)?;
                let value = self.enums[index].values.pop()?;
                self.enums[index].deleted.push(value);
            }
            Edit::RestoreValue(index) => {
                let value = self.enums[index].deleted.pop()?;
                self.enums[index].values.push(value);
            }
            Edit::ReuseValueNumber(index, id) => {
                let number = self.enums[index].deleted.pop()?.number;
                self.enums[index].values.push(Value { id, name: format!("V{id}"), number });
            }
            Edit::RenameValue(index, name) => self.last_value(index)?.name = name,
            Edit::RenumberValue(index, number) => self.last_value(index)?.number = number,
            Edit::Set(path, key, value) => self.set(path, key, &value),
            // A type stays, since BigQuery's own refusal of a retype is not what this test is about.
            Edit::Unset(path) => self.overrides.get_mut(&path)?.retain(|key, _| key == "type"),
            Edit::Move(table, version) if self.versions[table] == version => return None,
            Edit::Move(table, version) => self.versions[table] = version,
            Edit::Drop(path) => {
                let mut columns = self.columns().into_iter();
                let column =
                    columns.find(|column| (column.table, &column.fields) == (path.0, &path.1))?;
                self.dropped[path.0].insert(column.name);
                self.set(path, "ignore", "true");
            }
            Edit::ForgetDrops => self.dropped = Default::default(),
        }
        self.tidy();
        Some(())
    }

    /// The first value stays, since proto3 needs a zero.
    fn last_value(&mut self, index: usize) -> Option<&mut Value> {
        self.enums[index].values[1..].last_mut()
    }

    fn message_of(&mut self, id: Id) -> &mut Message {
        self.messages
            .iter_mut()
            .find(|message| message.fields.iter().any(|field| field.id == id))
            .unwrap()
    }

    fn field_mut(&mut self, id: Id) -> &mut Field {
        self.message_of(id).fields.iter_mut().find(|field| field.id == id).unwrap()
    }

    /// The config goes by names, so its entries stay with a name that changes hands.
    fn move_overrides(&mut self, moves: &[(Id, Id)]) {
        let moved = |id: Id| moves.iter().find(|(from, _)| *from == id).map_or(id, |(_, to)| *to);
        let overrides = std::mem::take(&mut self.overrides).into_iter();
        self.overrides = overrides
            .map(|((table, ids), keys)| ((table, ids.into_iter().map(moved).collect()), keys))
            .collect();
    }
}

impl Message {
    fn bring_in(&mut self, field: Field) -> Option<()> {
        if self.fields.iter().any(|other| other.name == field.name) {
            return None;
        }
        self.reserved_names.retain(|name| *name != field.name);
        self.reserved_numbers.retain(|number| *number != field.number);
        self.fields.push(field);
        Some(())
    }
}
