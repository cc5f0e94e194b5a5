//! What a writer of rows needs of a project's tables: their encoders and their schemas.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, PoisonError};

use super::verdict::{Judgement, Verdict};
use super::{Project, ProjectTable, open_workspace, report_of};
use crate::config::{Config, ConfigError};
use crate::error::Result;
use crate::evolve::{Change, Refusal, Report};
use crate::files::Disk;
use crate::lock::{Protection, Reason, SharedFacts, protections_in};
use crate::rows::{Encoder, FormerFields, PayloadTypes, Plan, ProtectedTypes, Table};
use crate::schema::{ByName, Schema};
use crate::text::{dotted, suggest};

/// What the encoders take from a judgement of the project, which is made once for all its tables.
pub(crate) struct RowFacts {
    report: Report,
    /// Each table's columns, with the retired ones.
    schemas: Vec<Arc<Schema>>,
    former: FormerFields,
    protections: Vec<Protection>,
    /// This takes a search of all the protos, so it waits until a table turns out to hold an `Any`.
    protected_types: OnceLock<Result<Arc<ProtectedTypes>>>,
}

impl RowFacts {
    pub fn of(judgement: &Judgement) -> Self {
        let mut former = FormerFields::default();
        for verdict in &judgement.verdicts {
            add_former_fields(&verdict.facts.columns, verdict.table.schema(), &mut former);
        }
        for (ty, facts) in judgement.shared.types.iter().filter(|(ty, _)| !ty.is_enum()) {
            for (field, _) in facts.members.iter().filter(|(_, state)| state.is_removed) {
                former
                    .entry(ty.name().clone())
                    .or_default()
                    .push((field.number, field.name.clone()));
            }
        }
        let protections = judgement.shared.protected.keys().cloned().collect();
        Self {
            report: report_of(&judgement.verdicts),
            schemas: judgement.verdicts.iter().map(Verdict::schema).collect(),
            former,
            protections,
            protected_types: OnceLock::new(),
        }
    }
}

/// Notes the fields of a RECORD's retired columns, under the name that its message has today.
fn add_former_fields(recorded: &Schema, today: &Schema, former: &mut FormerFields) {
    let Some(message) = &today.origin else { return };
    let columns = ByName::new(today);
    for column in &recorded.columns {
        match (columns.get(&column.name), column.source()) {
            (Some(own), _) => add_former_fields(&column.fields, &own.fields, former),
            (None, Some(source)) => {
                let fields = former.entry(message.name.clone()).or_default();
                fields.push((source.number, source.field.clone()));
                fields.extend(column.past().former_fields.iter().cloned());
            }
            (None, None) => {}
        }
    }
}

impl Project {
    /// The encoder for the table with this key, which honours every override.
    ///
    /// It fails if a column has a type that its field cannot be converted to. The table is first
    /// checked against the files in `schema_dir`, and an unsafe change is an error of kind
    /// [`Refused`](crate::ErrorKind::Refused).
    pub fn encoder(&self, table: &str) -> Result<Encoder> {
        let (index, facts) = self.judged(table)?;
        self.encoder_of(&self.tables[index], &facts)
    }

    /// The columns of the table with this key, as `schema` prints them: with the retired ones, and
    /// with the environment's tags. An unsafe change is refused, as by [`encoder`](Self::encoder).
    pub fn schema(&self, table: &str) -> Result<Arc<Schema>> {
        let (index, facts) = self.judged(table)?;
        Ok(self.schema_in_env(facts.schemas[index].clone()))
    }

    /// The schema to give a load job, as `schema --format load` prints it.
    pub fn load_schema(&self, table: &str) -> Result<Arc<Schema>> {
        Ok(self.load_schema_of(&self.tables[self.judged(table)?.0]))
    }

    /// A load job fills in a default only for a column that its schema lacks.
    pub(super) fn load_schema_of(&self, table: &ProjectTable) -> Arc<Schema> {
        let mut schema = self.schema_in_env(table.schema.clone());
        Arc::make_mut(&mut schema).columns.retain(|column| column.source.is_some());
        schema
    }

    /// The index of the table with this key, unless it has a refused change.
    fn judged(&self, key: &str) -> Result<(usize, Arc<RowFacts>)> {
        let Some(index) = self.tables.iter().position(|table| table.name() == key) else {
            let help = suggest(key, self.tables.iter().map(ProjectTable::name));
            return Err(ConfigError::UnknownTable { name: key.to_owned(), help }.into());
        };
        let facts = self.row_facts()?;
        let own = &facts.report.tables[index];
        if own.changes.iter().any(Change::is_refused) {
            return Err(Refusal::Unsafe(Report { tables: vec![own.clone()] }).into());
        }
        Ok((index, facts))
    }

    fn row_facts(&self) -> Result<Arc<RowFacts>> {
        let mut known = self.row_facts.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match &*known {
            Some(facts) => facts.clone(),
            None => known.insert(Arc::new(RowFacts::of(&self.judge_against_files()?))).clone(),
        })
    }

    pub(super) fn forget_row_facts(&self) {
        *self.row_facts.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// For a table that has been judged already.
    pub(crate) fn encoder_of(&self, table: &ProjectTable, facts: &RowFacts) -> Result<Encoder> {
        let (linked, mapping) = (&self.linked, &self.config.mapping);
        let plan = Plan::new(
            &Table {
                linked,
                root: table.root,
                schema: &table.schema,
                mapping,
                former: &facts.former,
            },
            || self.workspace()?.link_with_neighbours(table.message()),
            || self.protected_types(facts),
        )?;
        let Config { folder, sources, .. } = &self.config;
        let config =
            Config { folder: folder.clone(), sources: sources.clone(), ..Config::default() };
        let (root, cache) = (table.message().to_owned(), self.cache.clone());
        let search =
            move |name: &str| open_workspace(&config, &Disk, &cache)?.0.link_payload(&root, name);
        Ok(Encoder::of_plan(plan, PayloadTypes::found_by(search)))
    }

    /// For a caller that is about to make encoders on all cores, each of which would otherwise start
    /// the same search before the first has finished.
    pub(crate) fn prepare_encoders(&self, facts: &RowFacts) {
        if self.linked.types().any(|ty| ty.name() == "google.protobuf.Any") {
            // An error is kept, and is given for each table that it concerns.
            let _ = self.protected_types(facts);
        }
    }

    fn protected_types(&self, facts: &RowFacts) -> Result<Arc<ProtectedTypes>> {
        if let Some(known) = facts.protected_types.get() {
            return known.clone();
        }
        // `get_or_init` would deadlock if rayon gave this thread another table's job meanwhile.
        let found = self.find_protected_types(&facts.protections);
        facts.protected_types.get_or_init(|| found).clone()
    }

    fn find_protected_types(&self, recorded: &[Protection]) -> Result<Arc<ProtectedTypes>> {
        let others = self.compile_unselected(&SharedFacts::default())?;
        let tables = self.tables.iter().chain(others.iter().flat_map(|others| &others.tables));
        let declared: Vec<_> = tables.flat_map(|table| protections_in(table.schema())).collect();
        let mut fields = BTreeMap::new();
        for Protection { field, reason } in recorded.iter().chain(&declared) {
            if *reason != Reason::Redacted {
                fields.insert(field.message.to_string(), dotted(&field.message, &field.name));
            }
        }
        let mapping = &self.config.mapping;
        let messages = fields.keys().chain(mapping.fields.keys()).map(String::as_str).collect();
        let linked = self.workspace()?.link_near_protected(&messages)?;
        Ok(Arc::new(ProtectedTypes::new(linked, mapping, &fields)))
    }
}
