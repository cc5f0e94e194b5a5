//! A project as the model test sees it. Nothing here uses the crate.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::TAG;

/// What makes a field or an enum value the same one, whatever its name and number become.
pub type Id = u32;
/// A table, and the fields that lead from its message to a column.
pub type Path = (usize, Vec<Id>);
/// The first stores enums by name, and the second by number.
pub const TABLES: [&str; 2] = ["t", "u"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Text,
    Bool,
    Int32,
    Int64,
    Double,
    Duration,
    Enum(usize),
    Message(usize),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub id: Id,
    /// The field that it is a copy of, or else itself. Both mean the same.
    pub original: Id,
    pub name: String,
    pub number: u32,
    pub ty: Type,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub name: String,
    /// A message holds only those of a higher level, so that none holds itself.
    pub level: usize,
    pub fields: Vec<Field>,
    pub reserved_names: Vec<String>,
    pub reserved_numbers: Vec<u32>,
    pub deleted: Vec<Field>,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub id: Id,
    pub name: String,
    pub number: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Enum {
    pub name: String,
    pub values: Vec<Value>,
    pub deleted: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct World {
    pub messages: Vec<Message>,
    pub enums: Vec<Enum>,
    /// Which of its tables each entry names.
    pub versions: [u32; 2],
    pub dropped: [BTreeSet<String>; 2],
    /// Each override's keys, with their values in TOML.
    pub overrides: BTreeMap<Path, BTreeMap<String, String>>,
    /// `allow` sections, each after its reason.
    pub allows: Vec<(String, String)>,
    /// Each field of a copied message, with the field that it was copied from.
    pub copies: Vec<(Id, Id)>,
}

/// A column that is no RECORD.
pub struct Column {
    pub table: usize,
    pub name: String,
    pub fields: Vec<Id>,
    pub ty: Type,
    pub is_tagged: bool,
    pub is_declared_open: bool,
}

/// No such name contains another.
pub fn name_for(id: Id) -> String {
    format!("f{id:04}")
}

impl Field {
    pub fn new(id: Id, ty: Type) -> Self {
        Self { id, original: id, name: name_for(id), number: id, ty }
    }
}

impl World {
    pub fn new() -> Self {
        let mut world = Self::default();
        for (index, level) in [0, 0, 1, 2].into_iter().enumerate() {
            let fields = vec![Field::new(index as Id + 1, Type::Text)];
            let name = format!("M{index}x");
            world.messages.push(Message { name, level, fields, ..Message::default() });
        }
        for (id, outer, ty) in [
            (5, 0, Type::Message(2)),
            (6, 1, Type::Message(2)),
            (7, 2, Type::Message(3)),
            (8, 0, Type::Message(3)),
            (9, 3, Type::Enum(0)),
        ] {
            world.messages[outer].fields.push(Field::new(id, ty));
        }
        world.set((0, vec![8]), "type", "\"JSON\"");
        for id in [1, 2] {
            let none = Value { id: 0, name: "NONE".to_owned(), number: 0 };
            let values = vec![none, Value { id, name: format!("V{id}"), number: 1 }];
            world.enums.push(Enum { name: format!("E{id}"), values, deleted: Vec::new() });
        }
        world
    }

    pub fn proto(&self) -> String {
        let mut text =
            "syntax = 'proto3'; package t; import 'google/protobuf/duration.proto';\n".to_owned();
        for Enum { name, values, .. } in &self.enums {
            text += &format!("message {name} {{ enum E {{");
            text.extend(values.iter().map(|value| format!(" {} = {};", value.name, value.number)));
            text += " } }\n";
        }
        for message in &self.messages {
            text += &format!("message {} {{\n", message.name);
            text.extend(message.reserved_names.iter().map(|name| format!("reserved '{name}';\n")));
            text.extend(
                message.reserved_numbers.iter().map(|number| format!("reserved {number};\n")),
            );
            for field in &message.fields {
                let ty = match field.ty {
                    Type::Text => "string",
                    Type::Bool => "bool",
                    Type::Int32 => "int32",
                    Type::Int64 => "int64",
                    Type::Double => "double",
                    Type::Duration => "google.protobuf.Duration",
                    Type::Enum(index) => &format!("{}.E", self.enums[index].name),
                    Type::Message(index) => &self.messages[index].name,
                };
                text += &format!("{ty} {} = {};\n", field.name, field.number);
            }
            text += "}\n";
        }
        text
    }

    pub fn config(&self) -> String {
        let mut text =
            "project = 'p'\ndataset = 'd'\nschema_dir = 'schemas'\ntypes.bool = 'INT64'\n"
                .to_owned();
        for (index, table) in TABLES.iter().enumerate() {
            text += &format!(
                "[tables.{table}]\nmessage = 't.{}'\ntable = '{table}{}'\ndropped = {:?}\n",
                self.messages[index].name,
                self.versions[index],
                Vec::from_iter(&self.dropped[index])
            );
        }
        text += "types.enum = 'INT64'\n";
        for (path, keys) in &self.overrides {
            text += &self.heading(path);
            text.extend(keys.iter().map(|(key, value)| format!("\n{key} = {value}")));
            text += "\n";
        }
        text.extend(self.allows.iter().map(|(_, entry)| entry.as_str()));
        text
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

    pub fn field(&self, id: Id) -> Option<&Field> {
        self.messages.iter().flat_map(|message| &message.fields).find(|field| field.id == id)
    }

    pub fn setting(&self, path: &Path, key: &str) -> Option<&str> {
        Some(self.overrides.get(path)?.get(key)?.trim_matches('"'))
    }

    pub fn set(&mut self, path: Path, key: &str, value: &str) {
        self.overrides.entry(path).or_default().insert(key.to_owned(), value.to_owned());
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

    /// Every field inside a value of this type, at any depth.
    pub fn inside(&self, ty: Type) -> Vec<Id> {
        let Type::Message(index) = ty else { return Vec::new() };
        self.messages[index]
            .fields
            .iter()
            .flat_map(|field| [vec![field.id], self.inside(field.ty)].concat())
            .collect()
    }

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

    pub fn is_in_json(&self, field: Id) -> bool {
        self.columns().iter().any(|column| self.inside(column.ty).contains(&field))
    }

    /// The fields that the config tags or ignores.
    pub fn protected(&self) -> impl Iterator<Item = Id> {
        let protects = |path: &&Path| {
            self.setting(path, "ignore").is_some() || self.setting(path, "policy_tag") == Some(TAG)
        };
        self.overrides.keys().filter(protects).map(|(_, fields)| *fields.last().unwrap())
    }

    /// Takes out of the config what would be an error there.
    pub fn tidy(&mut self) {
        let paths = self.paths();
        self.overrides.retain(|path, keys| paths.contains(path) && !keys.is_empty());
        for column in self.columns() {
            let path = format!("{}.", column.name);
            self.dropped[column.table].retain(|name| !path.starts_with(&format!("{name}.")));
        }
    }
}
