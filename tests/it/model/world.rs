//! A project as the model test sees it, and the edits that it makes. Nothing here uses the crate.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::support::TAG;

/// What makes a field the same field, whatever its name and number become.
pub type Id = u32;
/// A table, and the fields that lead from its message to a column.
pub type Path = (usize, Vec<Id>);
pub const TABLES: [&str; 2] = ["t", "u"];
const MESSAGES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Text,
    Int32,
    Int64,
    Double,
    Duration,
    Enum,
    Message(usize),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub id: Id,
    pub name: String,
    pub number: u32,
    pub ty: Type,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub name: String,
    pub fields: Vec<Field>,
    pub reserved_names: Vec<String>,
    reserved_numbers: Vec<u32>,
    deleted: Vec<Field>,
}

#[derive(Clone, Debug, Default)]
pub struct World {
    pub messages: Vec<Message>,
    pub values: Vec<(String, u32)>,
    /// Each override's keys, with their values in TOML.
    pub overrides: BTreeMap<Path, BTreeMap<String, String>>,
    /// Pasted `allow` sections.
    pub waivers: String,
}

pub struct Column {
    pub table: usize,
    pub name: String,
    pub fields: Vec<Id>,
    pub ty: Type,
    /// Its own field, those around it, and those inside it if it holds a whole message.
    pub holds: Vec<Id>,
    pub is_tagged: bool,
    pub is_declared_open: bool,
}

#[derive(Clone, Debug)]
pub enum Edit {
    Add(usize, Field),
    AddWhole(usize, Field),
    Delete { field: Id, reserves_name: bool, reserves_number: bool },
    Restore(usize),
    Reuse(usize, Id),
    Rename { field: Id, name: String, reserves_name: bool, keeps_overrides: bool },
    RenameAndPin(Id, String),
    RenameAndReplace(Id, Id),
    Swap(Id, Id),
    Renumber(Id, u32),
    Retype(Id, Type),
    RenameMessage(usize, String),
    AddValue(u32),
    RemoveValue,
    RenameValue(String),
    Set(Path, &'static str, String),
    Unset(Path),
}

impl World {
    pub fn new() -> Self {
        let message = |index: usize| Message {
            name: format!("M{index}"),
            fields: vec![Field {
                id: index as Id + 1,
                name: "id".to_owned(),
                number: 1,
                ty: Type::Text,
            }],
            ..Message::default()
        };
        let mut world = Self { messages: (0..MESSAGES).map(message).collect(), ..Self::default() };
        world.values = vec![("NONE".to_owned(), 0), ("ONE".to_owned(), 1)];
        for (id, outer, inner) in [(5, 0, 2), (6, 1, 2), (7, 2, 3)] {
            world.messages[outer].fields.push(Field {
                id,
                name: format!("f{id}"),
                number: id,
                ty: Type::Message(inner),
            });
        }
        world
    }

    pub fn proto(&self) -> String {
        let mut text =
            "syntax = 'proto3'; package t; import 'google/protobuf/duration.proto';\nenum E {"
                .to_owned();
        text.extend(self.values.iter().map(|(name, number)| format!(" {name} = {number};")));
        for message in &self.messages {
            text += &format!("}}\nmessage {} {{\n", message.name);
            text.extend(message.reserved_names.iter().map(|name| format!("reserved '{name}';\n")));
            text.extend(
                message.reserved_numbers.iter().map(|number| format!("reserved {number};\n")),
            );
            for field in &message.fields {
                let ty = match field.ty {
                    Type::Text => "string",
                    Type::Int32 => "int32",
                    Type::Int64 => "int64",
                    Type::Double => "double",
                    Type::Duration => "google.protobuf.Duration",
                    Type::Enum => "E",
                    Type::Message(index) => &self.messages[index].name,
                };
                text += &format!("{ty} {} = {};\n", field.name, field.number);
            }
        }
        text + "}\n"
    }

    pub fn config(&self) -> String {
        let mut text = "project = 'p'\ndataset = 'd'\nschema_dir = 'schemas'\n".to_owned();
        for (table, message) in TABLES.iter().zip(&self.messages) {
            text += &format!("[tables.{table}]\nmessage = 't.{}'\n", message.name);
        }
        for (path, keys) in &self.overrides {
            text += &self.heading(path);
            text.extend(keys.iter().map(|(key, value)| format!("\n{key} = {value}")));
            text += "\n";
        }
        text + &self.waivers
    }

    /// The paths that a section of the config reaches.
    pub fn paths_under(&self, heading: &str) -> Vec<Path> {
        let is_shared = |id: Id| {
            self.messages.iter().any(|message| {
                message.fields.iter().any(|field| {
                    field.id == id
                        && heading == format!("[fields.\"t.{}.{}\"]", message.name, field.name)
                })
            })
        };
        let mut paths = self.paths();
        paths.retain(|path| self.heading(path) == heading || is_shared(*path.1.last().unwrap()));
        paths
    }

    fn heading(&self, (table, ids): &Path) -> String {
        let names: Vec<_> = ids.iter().map(|id| self.field(*id).unwrap().name.as_str()).collect();
        format!("[tables.{}.columns.\"{}\"]", TABLES[*table], names.join("."))
    }

    fn field(&self, id: Id) -> Option<&Field> {
        self.messages.iter().flat_map(|message| &message.fields).find(|field| field.id == id)
    }

    fn field_mut(&mut self, id: Id) -> &mut Field {
        self.messages
            .iter_mut()
            .flat_map(|message| &mut message.fields)
            .find(|field| field.id == id)
            .unwrap()
    }

    fn message_of(&mut self, id: Id) -> &mut Message {
        self.messages
            .iter_mut()
            .find(|message| message.fields.iter().any(|field| field.id == id))
            .unwrap()
    }

    pub fn setting(&self, path: &Path, key: &str) -> Option<&str> {
        Some(self.overrides.get(path)?.get(key)?.trim_matches('"'))
    }

    /// Every path that an override could name.
    pub fn paths(&self) -> Vec<Path> {
        let mut paths: Vec<Path> = vec![(0, Vec::new()), (1, Vec::new())];
        let mut next = 0;
        while let Some((table, ids)) = paths.get(next).cloned() {
            next += 1;
            let is_expanded = ["ignore", "type"]
                .iter()
                .all(|key| self.setting(&(table, ids.clone()), key).is_none());
            let ty = ids.last().map_or(Type::Message(table), |id| self.field(*id).unwrap().ty);
            if let (Type::Message(index), true) = (ty, is_expanded) {
                paths.extend(
                    self.messages[index]
                        .fields
                        .iter()
                        .map(|field| (table, [&ids[..], &[field.id]].concat())),
                );
            }
        }
        paths.split_off(2)
    }

    fn inside(&self, ty: Type) -> Vec<Id> {
        let Type::Message(index) = ty else { return Vec::new() };
        self.messages[index]
            .fields
            .iter()
            .flat_map(|field| [vec![field.id], self.inside(field.ty)].concat())
            .collect()
    }

    /// The columns that are not RECORDs.
    pub fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for path in self.paths() {
            let (table, fields) = path.clone();
            let ty = self.field(*fields.last().unwrap()).unwrap().ty;
            let is_record = matches!(ty, Type::Message(_)) && self.setting(&path, "type").is_none();
            if is_record || self.setting(&path, "ignore").is_some() {
                continue;
            }
            let name = |depth: usize| {
                let own = &self.field(fields[depth]).unwrap().name;
                self.setting(&(table, fields[..=depth].to_vec()), "name")
                    .unwrap_or(own)
                    .to_lowercase()
            };
            columns.push(Column {
                table,
                name: (0..fields.len()).map(name).collect::<Vec<_>>().join("."),
                holds: [fields.clone(), self.inside(ty)].concat(),
                is_tagged: self.setting(&path, "policy_tag") == Some(TAG),
                is_declared_open: self.setting(&path, "policy_tag") == Some(""),
                fields,
                ty,
            });
        }
        columns
    }

    /// The table and the name of each RECORD that directly holds one of those columns.
    pub fn records(&self) -> BTreeSet<(usize, String)> {
        let record =
            |column: Column| Some((column.table, column.name.rsplit_once('.')?.0.to_owned()));
        self.columns().into_iter().filter_map(record).collect()
    }

    /// An edit, and whether it is harmless. `fresh` is a number that nothing has had.
    pub fn choose(&self, rng: &mut Rng, fresh: u32) -> Option<(Edit, bool)> {
        let index = rng.usize(..MESSAGES);
        // Each table keeps its first field, so that it always has a column.
        let fields: Vec<_> =
            self.messages[index].fields.iter().filter(|field| field.id > 2).collect();
        let name = format!("f{fresh}");
        let new_field = |ty| Field { id: fresh, name: name.clone(), number: fresh, ty };
        let scalars = [Type::Text, Type::Text, Type::Text, Type::Int32, Type::Double, Type::Enum];
        let inner = rng.choice(index.max(1) + 1..MESSAGES).map(Type::Message);
        let (field, other) = (rng.choice(&fields).copied(), rng.choice(&fields).copied());
        let leaf = rng.choice(self.columns()).map(|column| (column.table, column.fields))?;
        Some(match rng.u8(..27) {
            0..4 => (Edit::Add(index, new_field(rng.choice(scalars)?)), true),
            4 | 5 => (Edit::Add(index, new_field(inner?)), false),
            6 => (Edit::AddWhole(index, new_field(inner?)), false),
            7..10 => {
                let (reserves_name, reserves_number) = (rng.bool(), rng.bool());
                (
                    Edit::Delete { field: field?.id, reserves_name, reserves_number },
                    reserves_name || reserves_number,
                )
            }
            10 => (Edit::Restore(index), false),
            11 => (Edit::Reuse(index, fresh), false),
            12 | 13 => (
                Edit::Rename {
                    field: field?.id,
                    name,
                    reserves_name: rng.bool(),
                    keeps_overrides: rng.bool(),
                },
                false,
            ),
            14 => (Edit::RenameAndPin(field?.id, name), true),
            15 => (Edit::RenameAndReplace(field?.id, fresh), false),
            16 => (Edit::Swap(field?.id, other?.id), false),
            17 => (Edit::Renumber(field?.id, fresh), true),
            18 => match field?.ty {
                Type::Int32 => (Edit::Retype(field?.id, Type::Int64), true),
                Type::Double => (Edit::Retype(field?.id, Type::Duration), false),
                Type::Enum => (Edit::Retype(field?.id, Type::Text), false),
                _ => return None,
            },
            19 => (Edit::RenameMessage(index, format!("M{fresh}")), true),
            20 => (if rng.bool() { Edit::AddValue(fresh) } else { Edit::RemoveValue }, true),
            21 => (Edit::RenameValue(format!("V{fresh}")), false),
            22..25 => (Edit::Set(leaf, "policy_tag", format!("\"{TAG}\"")), true),
            25 if leaf.1.last() > Some(&2) => (Edit::Set(leaf, "ignore", "true".to_owned()), true),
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
                self.messages[index].bring_in(Field { id: fresh, number: fresh, ..old })?;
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
                self.field_mut(field).name = format!("f{fresh}");
                self.message_of(field).fields.push(Field { id: fresh, number: fresh, ..old });
                self.move_overrides(&[(field, fresh)]);
            }
            Edit::Swap(a, b) => {
                let (first, second) = (self.field(a)?.clone(), self.field(b)?.clone());
                let is_stored =
                    |id| self.columns().iter().any(|column| column.fields.contains(&id));
                if a == b || first.ty != second.ty || !is_stored(a) || !is_stored(b) {
                    return None;
                }
                (self.field_mut(a).name, self.field_mut(b).name) = (second.name, first.name);
                self.move_overrides(&[(a, b), (b, a)]);
            }
            Edit::Renumber(field, number) => self.field_mut(field).number = number,
            Edit::Retype(field, ty) => self.field_mut(field).ty = ty,
            Edit::RenameMessage(index, name) => self.messages[index].name = name,
            Edit::AddValue(number) => self.values.push((format!("V{number}"), number)),
            Edit::RemoveValue if self.values.len() == 1 => return None,
            Edit::RemoveValue => _ = self.values.pop(),
            Edit::RenameValue(name) => self.values.last_mut()?.0 = name,
            Edit::Set(path, key, value) => self.set(path, key, &value),
            // A type stays, since BigQuery's own refusal of a retype is not what this test is about.
            Edit::Unset(path) => self.overrides.get_mut(&path)?.retain(|key, _| key == "type"),
        }
        self.drop_dead_overrides();
        Some(())
    }

    pub fn drop_dead_overrides(&mut self) {
        let paths = self.paths();
        self.overrides.retain(|path, keys| paths.contains(path) && !keys.is_empty());
    }

    pub fn set(&mut self, path: Path, key: &str, value: &str) {
        self.overrides.entry(path).or_default().insert(key.to_owned(), value.to_owned());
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
