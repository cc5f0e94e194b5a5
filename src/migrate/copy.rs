//! The `INSERT … SELECT` that fills a new table from an old one.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::conversion::{convert, unset_value};
use super::partitions::{INGESTION_TIME, Parts, partition_column, required_filter, statements};
use super::{MigrationError, comment, is_guarded, value_type};
use crate::evolve::{Dropped, meaning};
use crate::export::sql::identifier;
use crate::lock::trace::field_successors;
use crate::schema::{ByName, Column, Kind, Mode, Partitioning, Schema};
use crate::table::LiveTable;
use crate::text::dotted;

const OLD: &str = "_old";
/// BigQuery's limit, which comments count towards.
const MAX_QUERY_BYTES: usize = 1_000_000;
const CAVEATS: &str = "Stop the old table's writers first, and run this once: a second run would copy every row again.
A value that does not fit stops the copy, and nothing is written.";

/// What may become of the times that a table is partitioned by, when they are not in a column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum IngestionTimes {
    /// A copy that would lose them is refused.
    #[default]
    MustStay,
    MayBeLost,
}

/// `old` has the sources of its baseline, and `new` is the table that `schema` has been applied to.
pub(crate) fn copy(
    old: &LiveTable,
    new: &LiveTable,
    schema: &Schema,
    dropped: &Dropped,
    times: IngestionTimes,
    parts: Parts,
) -> Result<String, MigrationError> {
    let mut copier = Copier { dropped: dropped.clone(), ..Copier::default() };
    let mut values = Vec::new();
    for (column, value) in
        copier.record(&Place { path: "", value: OLD, depth: 0 }, &old.schema, &new.schema, schema)
    {
        match value {
            Some(value) => values.push((identifier(&column.name), value)),
            None if column.default.is_some() => {}
            None => copier.require_nothing(column, &column.name),
        }
    }
    if values.is_empty() && copier.reasons.is_empty() {
        copier.reasons.push("the tables have no column in common".to_owned());
    }
    if let Some(Partitioning::Time { column: None, .. }) = &old.settings.partitioning {
        if old.settings.partitioning == new.settings.partitioning {
            values.push((INGESTION_TIME.to_owned(), format!("{OLD}.{INGESTION_TIME}")));
        } else if times == IngestionTimes::MustStay {
            copier.reasons.push("the old table is partitioned by ingestion time, and the copy would lose those times. Give the new table the same partitioning, or pass --allow-losing-ingestion-time".to_owned());
        }
    } else if let Some(Partitioning::Time { column: None, .. }) = &new.settings.partitioning {
        copier.notes.push("Every row gets the time of the copy as its ingestion time.".to_owned());
    }
    let insert = insert(old, new, &values);
    if insert.len() > MAX_QUERY_BYTES - 10_000 {
        copier.reasons.push(format!(
            "the query would have {} kB, and BigQuery takes 1,000. Convert some of the columns now, and the others in a further move to another table",
            insert.len() / 1000
        ));
    }
    if !copier.reasons.is_empty() {
        return Err(MigrationError::NotCopied {
            table: old.id.to_string(),
            reasons: copier.reasons,
        });
    }

    let mut notes = Vec::from_iter(new.settings.expiry.map(|expiry| {
        format!("The new table deletes partitions older than {expiry}, also those that are copied.")
    }));
    notes.append(&mut copier.notes);
    for (what, paths) in [
        ("Left behind in the old table", &copier.left_behind),
        ("Given no value", &copier.unfilled),
    ] {
        if !paths.is_empty() {
            notes.push(format!("{what}: {}", paths.join(", ")));
        }
    }
    let mut sql = comment(CAVEATS);
    for note in notes {
        if sql.len() + note.len() + insert.len() > MAX_QUERY_BYTES - 5_000 {
            sql += &comment("Further notes are left out, to keep the query within 1 MB.");
            break;
        }
        sql += &comment(&note);
    }
    let partition = partition_column(new)
        .and_then(|(column, _)| values.iter().find(|(name, _)| *name == column))
        .map(|(_, value)| value.as_str());
    let filter = Vec::from_iter(required_filter(old, OLD));
    Ok(sql + &statements(&insert, &filter, (new, partition), parts))
}

/// The statement up to its WHERE. `values` has each new column's name, and the SQL for it.
fn insert(old: &LiveTable, new: &LiveTable, values: &[(String, String)]) -> String {
    let [old_id, new_id] = [old, new].map(|table| identifier(&table.id.to_string()));
    let names = values.iter().map(|(name, _)| name).join(", ");
    let selected = values.iter().map(|(_, value)| value).join(",\n  ");
    let plain =
        format!("INSERT INTO {new_id} ({names})\nSELECT\n  {selected}\nFROM {old_id} AS {OLD}");
    let fills_each_column = values.len() == new.schema.columns.len()
        && values.last().is_some_and(|(name, _)| name != INGESTION_TIME);
    if plain.len() < MAX_QUERY_BYTES / 2
        || !fills_each_column
        || old.schema.columns.len() < values.len()
    {
        return plain;
    }
    // Going by position, a very wide table needs no word about the columns that stay as they are.
    let names: Vec<_> = old.schema.columns.iter().map(|column| identifier(&column.name)).collect();
    let (kept, left) = names.split_at(values.len());
    let changed =
        kept.iter().zip(values).filter(|(name, (_, value))| *value != format!("{OLD}.{name}"));
    let replaced = changed.map(|(name, (_, value))| format!("{value} AS {name}")).join(",\n  ");
    let mut short = format!("INSERT INTO {new_id}\nSELECT *");
    if !left.is_empty() {
        short += &format!(" EXCEPT ({})", left.join(", "));
    }
    if !replaced.is_empty() {
        short += &format!(" REPLACE (\n  {replaced})");
    }
    short += &format!("\nFROM {old_id} AS {OLD}");
    std::cmp::min_by_key(plain, short, String::len)
}

/// A value of the old table.
struct Place<'a> {
    /// Its column's path.
    path: &'a str,
    /// The SQL that reads it.
    value: &'a str,
    /// The number of lists around it.
    depth: usize,
}

#[derive(Default)]
struct Copier {
    dropped: Dropped,
    reasons: Vec<String>,
    notes: Vec<String>,
    left_behind: Vec<String>,
    unfilled: Vec<String>,
}

impl Copier {
    /// Each column of `new`, in the table's order, with its value if `old` has one.
    fn record<'c>(
        &mut self,
        place: &Place,
        old: &Schema,
        new: &'c Schema,
        declared: &Schema,
    ) -> Vec<(&'c Column, Option<String>)> {
        let (origins, declared) =
            (self.origins(place.path, old, new, declared), ByName::new(declared));
        let mut values = Vec::new();
        for column in &new.columns {
            let Some(origin) = origins.get(&*column.name) else {
                self.unfilled.push(dotted(place.path, &column.name));
                values.push((column, None));
                continue;
            };
            let (path, value) = (
                dotted(place.path, &origin.name),
                format!("{}.{}", place.value, identifier(&origin.name)),
            );
            let own = declared.get(&column.name);
            let target = Target { column, declared: own.unwrap_or(column) };
            values.push((
                column,
                Some(self.column(
                    &Place { path: &path, value: &value, depth: place.depth },
                    origin,
                    &target,
                )),
            ));
        }
        let copied: HashSet<_> = origins.values().map(|column| &column.name).collect();
        let left = old.columns.iter().filter(|column| !copied.contains(&column.name));
        self.left_behind.extend(left.map(|column| dotted(place.path, &column.name)));
        values
    }

    /// For each new column that has one, the old column that holds its data.
    fn origins<'n, 'o>(
        &mut self,
        parent: &str,
        old: &'o Schema,
        new: &'n Schema,
        declared: &Schema,
    ) -> HashMap<&'n str, &'o Column> {
        let (new_columns, declared_columns) = (ByName::new(new), ByName::new(declared));
        let mut origins = HashMap::default();
        for (column, successor) in field_successors(old, declared) {
            let path = dotted(parent, &column.name);
            // A column that the project does not declare goes to the one of its name.
            let undeclared = declared_columns.get(&column.name).is_none().then_some(&column.name);
            let name = successor.map(|successor| &successor.name).or(undeclared);
            if let Some(target) = name.and_then(|name| new_columns.get(name))
                && !self.dropped.covers(&path)
                && let Some(other) = origins.insert(target.name.as_str(), column)
            {
                self.reasons.push(format!(
                    "{path} and {} may both hold data for {}",
                    dotted(parent, &other.name),
                    target.name
                ));
            }
        }
        origins
    }

    fn column(&mut self, place: &Place, old: &Column, new: &Target) -> String {
        let value = place.value;
        match (old.mode == Mode::Repeated, new.column.mode == Mode::Repeated) {
            (false, false) => self.item(place, old, new),
            (true, false) => self.refuse(place, old, new),
            (false, true) => {
                let empty = format!("ARRAY<{}>[]", value_type(new.column));
                let mut is_unset = format!("{value} IS NULL");
                if let Some(zero) = unset_value(old) {
                    is_unset += &format!(" OR {value} = {zero}");
                    self.notes.push(format!(
                        "{} cannot tell its zero value from no value, so both become an empty list.",
                        place.path
                    ));
                }
                format!("IF({is_unset}, {empty}, [{}])", self.item(place, old, new))
            }
            (true, true) => {
                let depth = place.depth + 1;
                let (item, offset) = (format!("_item{depth}"), format!("_offset{depth}"));
                match self.item(&Place { path: place.path, value: &item, depth }, old, new) {
                    same if same == item => value.to_owned(),
                    converted => format!(
                        "ARRAY(SELECT {converted} FROM UNNEST({value}) AS {item} WITH OFFSET AS {offset} ORDER BY {offset})"
                    ),
                }
            }
        }
    }

    /// One value, or one item of a list.
    fn item(&mut self, place: &Place, old: &Column, new: &Target) -> String {
        match (old.fields(), new.column.is_record()) {
            ([], false) => {
                if is_guarded(old) && !is_guarded(new.column) {
                    self.reasons.push(format!("{} is protected, and its new column {} is open. Give that a policy tag, and `apply` it", place.path, new.column.name));
                }
                let rounds = matches!(
                    (old.ty.kind, new.column.ty.kind),
                    (Kind::Float64 | Kind::String, Kind::Numeric | Kind::BigNumeric)
                        | (Kind::Int64 | Kind::Numeric | Kind::BigNumeric, Kind::Float64)
                );
                if rounds {
                    self.notes.push(format!(
                        "{} is rounded to the digits that {} holds.",
                        place.path, new.column.ty
                    ));
                }
                convert(place.value, old, new.declared)
                    .unwrap_or_else(|| self.refuse(place, old, new))
            }
            ([inner], false)
                if inner.source().is_some_and(|source| is_wrapper(source.message())) =>
            {
                let value = format!("{}.{}", place.value, identifier(&inner.name));
                self.item(&Place { value: &value, ..*place }, inner, new)
            }
            ([_, ..], true) if meaning::change(old, new.declared).is_none() => {
                self.rebuild(place, old, new)
            }
            _ => self.refuse(place, old, new),
        }
    }

    /// A STRUCT is assigned by position, so it is rebuilt unless every field is in its place already.
    fn rebuild(&mut self, place: &Place, old: &Column, new: &Target) -> String {
        let values = self.record(place, &old.fields, &new.column.fields, &new.declared.fields);
        let is_in_place = |((column, value), old): (&(&Column, Option<String>), &Column)| {
            column.name == old.name
                && *value == Some(format!("{}.{}", place.value, identifier(&old.name)))
        };
        if values.len() == old.fields().len() && values.iter().zip(old.fields()).all(is_in_place) {
            return place.value.to_owned();
        }
        let mut fields = Vec::new();
        for (column, value) in values {
            let value = value.unwrap_or_else(|| {
                self.require_nothing(column, &dotted(place.path, &column.name));
                match column.mode {
                    Mode::Repeated => format!("ARRAY<{}>[]", value_type(column)),
                    _ => format!("CAST(NULL AS {})", value_type(column)),
                }
            });
            fields.push(format!("{value} AS {}", identifier(&column.name)));
        }
        let record = format!("STRUCT({})", fields.join(", "));
        if old.mode == Mode::Nullable {
            format!("IF({} IS NULL, NULL, {record})", place.value)
        } else {
            record
        }
    }

    fn require_nothing(&mut self, column: &Column, path: &str) {
        if column.mode == Mode::Required {
            self.reasons.push(format!("{path} is REQUIRED, and the old table has no value for it"));
        }
    }

    fn refuse(&mut self, place: &Place, old: &Column, new: &Target) -> String {
        let (from, to) = (old.signature(), new.column.signature());
        self.reasons.push(if from == to {
            format!("{} keeps its type, but its values would mean something else, and no conversion is known", place.path)
        } else {
            format!("{} {from} → {to}: no faithful conversion is known", place.path)
        });
        String::new()
    }
}

/// A column of the new table.
struct Target<'a> {
    column: &'a Column,
    /// The same as the project has it, with its field.
    declared: &'a Column,
}

fn is_wrapper(message: &str) -> bool {
    let name = message.strip_prefix("google.protobuf.").and_then(|name| name.strip_suffix("Value"));
    name.is_some_and(|name| !matches!(name, "" | "List" | "Enum"))
}
