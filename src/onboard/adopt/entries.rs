//! Adds to a config until its entries compile to the tables that exist.
//!
//! Each step writes the most general keys that it can, and the next reads the config again to see
//! what is still missing.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::fit::{Agreement, Fit, fit};
use super::matching::has_pubsub_columns;
use super::{Adoptee, Failure, shared};
use crate::compile::{Compiled, Mapping, Profile, compile_message};
use crate::config::{Config, ConfigText, Entry, Layout};
use crate::error::Result;
use crate::project::link_entries;
use crate::proto::{Linked, Workspace};
use crate::schema::{ByName, Column, Mode, OverrideKey, Schema, description, fold_case};
use crate::table::is_tag_name;
use crate::text::dotted;

/// An override can call for one more, as a tag does for a column that holds its message whole.
const MOST_ROUNDS: usize = 4;

pub(super) struct Entries<'a> {
    pub text: ConfigText,
    /// The columns that are declared open though their fields are protected, as `table: path`.
    pub open_columns: Vec<String>,
    /// The fields that are ignored because they cannot have a column, in the same form.
    pub ignored_fields: Vec<String>,
    /// The keys of the tables whose descriptions are not the protos' comments.
    pub kept_descriptions: Vec<String>,
    tables: &'a [Adoptee<'a>],
    linked: Linked,
    /// The messages of the config's other tables, which no shared key may change.
    others: HashSet<String>,
}

impl<'a> Entries<'a> {
    /// `text` has an entry with a message for each table. `others` are the rest of its tables.
    pub fn new(
        text: ConfigText,
        workspace: &Workspace,
        tables: &'a [Adoptee<'a>],
        others: &[Entry],
    ) -> Result<Self, Failure> {
        let entries = entries_of(text.parse()?, tables);
        let linked = match link_entries(workspace, &entries) {
            Ok((linked, _)) => linked,
            Err(error) => {
                Failure::of_tables(entries.chunks(1).map(|entry| link_entries(workspace, entry)))?;
                return Err(error.into());
            }
        };
        let others =
            link_entries(workspace, others)?.0.types().map(|ty| ty.name().to_owned()).collect();
        Ok(Self {
            text,
            open_columns: Vec::new(),
            ignored_fields: Vec::new(),
            kept_descriptions: Vec::new(),
            tables,
            linked,
            others,
        })
    }

    pub fn write(&mut self) -> Result<(), Failure> {
        self.write_pubsub_profiles()?;
        self.write_tags_and_depths()?;
        self.write_types()?;
        let fits = self.fits()?;
        for (field, key, value) in shared::fields(&fits) {
            if !self.others.contains(&*field.message) {
                let value = self.spelling(key, value);
                self.text.set_in_entry(
                    &["fields"],
                    &dotted(&field.message, &field.field),
                    key.name(),
                    value,
                );
            }
        }
        let schemas = self.write_columns()?;
        self.write_layouts(&schemas)?;
        self.write_descriptions(&schemas);
        Ok(())
    }

    fn mappings(&self) -> Result<Vec<Mapping>> {
        Ok(entries_of(self.text.parse()?, self.tables)
            .into_iter()
            .map(|entry| entry.mapping)
            .collect())
    }

    fn fits(&self) -> Result<Vec<Fit>> {
        Ok(self
            .mappings()?
            .par_iter()
            .zip(self.tables)
            .zip(&self.linked.roots)
            .map(|((mapping, table), root)| fit(&self.linked, *root, mapping, &table.live.schema))
            .collect())
    }

    /// Each table's columns, without the extra ones, and with the message's comment.
    fn compile(&self) -> Result<Vec<Result<Compiled>>> {
        Ok(self
            .mappings()?
            .par_iter()
            .zip(&self.linked.roots)
            .map(|(mapping, root)| {
                compile_message(
                    &self.linked,
                    *root,
                    &Mapping { extra_columns: Vec::new(), ..mapping.clone() },
                )
            })
            .collect())
    }

    fn spelling(&self, key: OverrideKey, value: &str) -> String {
        let name = if key == OverrideKey::PolicyTag { self.text.name_of_tag(value) } else { None };
        name.unwrap_or(value).to_owned()
    }

    /// A subscription's table gets its profile, unless it has columns that Pub/Sub could not fill.
    fn write_pubsub_profiles(&mut self) -> Result<()> {
        for ((table, mapping), &root) in
            self.tables.iter().zip(self.mappings()?).zip(&self.linked.roots)
        {
            if !has_pubsub_columns(table.live) {
                continue;
            }
            let pubsub =
                Mapping { profile: Profile::PubSub, extra_columns: Vec::new(), ..mapping.clone() };
            let overrides = |mapping: &Mapping, key| {
                let fields = fit(&self.linked, root, mapping, &table.live.schema).fields;
                fields
                    .iter()
                    .filter(|field| field.need(key).is_some_and(|need| !need.is_met))
                    .count()
            };
            if overrides(&pubsub, OverrideKey::Name) == 0
                && overrides(&pubsub, OverrideKey::Type) <= overrides(&mapping, OverrideKey::Type)
            {
                self.text.set(&table.section(), "profile", Profile::PubSub.to_string());
            }
        }
        Ok(())
    }

    fn write_tags_and_depths(&mut self) -> Result<()> {
        for (table, fit) in self.tables.iter().zip(self.fits()?) {
            if fit.recursion_depth > 0 {
                self.text.set(&table.section(), "recursion_depth", fit.recursion_depth as i64);
            }
            // An option may name a tag, and the table then says which one that is.
            for field in &fit.fields {
                if let (Some(name), Some(tag)) =
                    (&field.declared_tag, field.need(OverrideKey::PolicyTag))
                    && !name.is_empty()
                    && !name.contains('/')
                    && is_tag_name(&tag.value)
                {
                    self.text.set(&["policy_tags"], name, &tag.value);
                }
            }
        }
        for table in self.tables {
            for (_, column) in table.live.schema.select(|column| !column.policy_tags().is_empty()) {
                if is_tag_name(&column.policy_tags()[0]) {
                    self.text.name_tag(&column.policy_tags()[0]);
                }
            }
        }
        Ok(())
    }

    fn write_types(&mut self) -> Result<()> {
        let fits = self.fits()?;
        if self.others.is_empty() {
            for (key, ty) in shared::types(&fits) {
                self.text.set(&["types"], key, ty);
            }
            return Ok(());
        }
        for (table, fit) in self.tables.iter().zip(&fits) {
            for (key, ty) in shared::types([fit]) {
                self.text.set_in_entry(&table.section(), "types", key, ty);
            }
        }
        Ok(())
    }

    /// Writes each table's `columns`, and gives what the tables then compile to.
    pub fn write_columns(&mut self) -> Result<Vec<Compiled>, Failure> {
        let mut fits = Vec::new();
        for _ in 0..MOST_ROUNDS {
            fits = self.fits()?;
            let mut has_written = false;
            for (table, fit) in self.tables.iter().zip(&fits) {
                for field in &fit.fields {
                    if field.agreement == Agreement::Impossible {
                        has_written |= self.ignore(table, &field.path);
                    }
                    for need in field.needs.iter().filter(|need| !need.is_met) {
                        has_written |=
                            self.override_column(table, &field.path, need.key, &need.value);
                    }
                }
            }
            if !has_written {
                break;
            }
        }
        // A field that the table lacks may be the very one that cannot be made a column.
        for ((table, fit), compiled) in self.tables.iter().zip(&fits).zip(self.compile()?) {
            if compiled.is_err() {
                for field in
                    fit.fields.iter().filter(|field| field.agreement == Agreement::NoColumn)
                {
                    self.ignore(table, &field.path);
                }
            }
        }
        Failure::of_tables(self.compile()?)
    }

    pub fn override_column(
        &mut self,
        table: &Adoptee,
        path: &str,
        key: OverrideKey,
        value: &str,
    ) -> bool {
        let value = self.spelling(key, value);
        let is_new =
            self.text.set_in_entry(&["tables", &table.key, "columns"], path, key.name(), &value);
        if is_new && key == OverrideKey::PolicyTag && value.is_empty() {
            self.open_columns.push(format!("{}: {path}", table.key));
        }
        is_new
    }

    pub fn ignore(&mut self, table: &Adoptee, path: &str) -> bool {
        let is_new =
            self.text.set_in_entry(&["tables", &table.key, "columns"], path, "ignore", true);
        if is_new {
            self.ignored_fields.push(format!("{}: {path}", table.key));
        }
        is_new
    }

    fn write_layouts(&mut self, compiled: &[Compiled]) -> Result<()> {
        let mut layouts = Vec::new();
        for ((table, compiled), entry) in
            self.tables.iter().zip(compiled).zip(entries_of(self.text.parse()?, self.tables))
        {
            let mut extra_columns = extra_columns(table, &compiled.schema);
            extra_columns.retain(|column| !entry.dropped.covers(&column.name));
            layouts.push(Layout::of(&table.live.settings, &extra_columns));
        }
        if self.others.is_empty() {
            self.text.set_layout(&["defaults"], &shared::defaults(&layouts), &Layout::default());
        }
        let config = self.text.parse()?;
        let inherited = Layout::of(&config.settings, &config.mapping.extra_columns);
        for (table, layout) in self.tables.iter().zip(&layouts) {
            self.text.set_layout(&table.section(), layout, &inherited);
        }
        Ok(())
    }

    fn write_descriptions(&mut self, compiled: &[Compiled]) {
        for (table, compiled) in self.tables.iter().zip(compiled) {
            let live = table.live.settings.description.as_deref().unwrap_or_default();
            if description::has_same_words(live, &compiled.description)
                && have_same_descriptions(&table.live.schema, &compiled.schema)
            {
                continue;
            }
            self.kept_descriptions.push(table.key.clone());
            if self.others.is_empty() {
                let comment = "\n# The tables' descriptions differ from the protos' comments, and stay as they are.\n";
                self.text.set_with_comment(&[], comment, "descriptions", "keep");
            }
            if self.text.section(&[]).get("descriptions").and_then(|item| item.as_str())
                != Some("keep")
            {
                self.text.set(&table.section(), "descriptions", "keep");
            }
        }
    }
}

fn entries_of(config: Config, tables: &[Adoptee]) -> Vec<Entry> {
    let mut entries: HashMap<_, _> =
        config.entries.into_iter().map(|entry| (entry.key.clone(), entry)).collect();
    tables.iter().filter_map(|table| entries.remove(&table.key)).collect()
}

/// The top-level columns that no field fills. One that the message retires is left to the lock,
/// unless it is REQUIRED or part of the layout, which only a declared column can be.
fn extra_columns(table: &Adoptee, compiled: &Schema) -> Vec<Column> {
    let (filled, settings) = (ByName::new(compiled), &table.live.settings);
    let mut retired = HashSet::default();
    if let Some(message) = &compiled.origin {
        retired.extend(message.reserved_names.iter().map(|name| fold_case(name)));
        retired.extend(message.left_out.iter().map(|field| fold_case(&field.column)));
    }
    for name in settings.layout_columns() {
        retired.remove(&fold_case(name));
    }
    let is_extra = |column: &&Column| {
        filled.get(&column.name).is_none()
            && (column.mode == Mode::Required || !retired.contains(&fold_case(&column.name)))
    };
    table.live.schema.columns.iter().filter(is_extra).cloned().collect()
}

fn have_same_descriptions(live: &Schema, compiled: &Schema) -> bool {
    let columns = ByName::new(compiled);
    live.columns.iter().all(|column| match columns.get(&column.name) {
        Some(own) => {
            description::same(&column.description, &own.description)
                && have_same_descriptions(&column.fields, &own.fields)
        }
        None => {
            column.description.is_empty()
                && have_same_descriptions(&column.fields, &Schema::default())
        }
    })
}
