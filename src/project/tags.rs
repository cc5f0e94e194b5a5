//! Every field that a project tags, or tagged in a baseline.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Project;
use super::baseline::Baseline;
use super::marks::{FieldId, Marks, for_each_field};
use super::verdict::{Parent, Verdict};
use crate::error::Result;
use crate::parallel;
use crate::proto::FieldType;
use crate::schema::{ByName, Schema};

#[derive(Clone, PartialEq)]
pub(super) struct Tag {
    pub name: String,
    /// The parent in which the field had it; `None` for the project as it is now.
    pub parent: Option<usize>,
}

pub(super) struct Tags {
    tags: Marks<Tag>,
    /// The fields that had a column in a baseline, of the tables that have tags.
    old_fields: Marks<()>,
    /// The messages that had a tagged field in a baseline, by the names that they had then.
    old_messages: HashSet<Arc<str>>,
    /// The tags of retired columns, whose messages may since have been renamed.
    retired: Vec<(FieldId, Tag)>,
}

impl Tags {
    pub fn of(project: &Project, verdicts: &[Verdict], parents: &[Parent]) -> Result<Self> {
        let mut tags = Self {
            tags: Marks::new(),
            old_fields: Marks::new(),
            old_messages: HashSet::default(),
            retired: Vec::new(),
        };
        let tagged = parallel::map(verdicts, |verdict| {
            has_tags(&verdict.schema, &verdict.baselines).then_some(verdict)
        });
        for verdict in tagged.into_iter().flatten() {
            tags.note_table(&verdict.schema, &verdict.baselines);
        }
        for table in project.compile_unselected_with_tags()? {
            // The files of a table that is not selected may be in any state, and are read again below.
            let baselines: Vec<_> =
                parents.iter().map(|parent| parent.baselines.of(&table).ok().flatten()).collect();
            if has_tags(&table.schema, &baselines) {
                tags.note_table(&table.schema, &baselines);
            }
        }
        for (index, parent) in parents.iter().enumerate() {
            for schema in parent.baselines.of_other_tables(project) {
                tags.note_messages(&schema);
                tags.note_tags(&schema, Some(index));
            }
        }
        tags.follow_vanished_messages(project)?;
        Ok(tags)
    }

    /// Nothing ties a retired RECORD to its message once that is renamed. So where the message is
    /// gone, a field of another with the same name and number is taken to be the tagged one.
    fn follow_vanished_messages(&mut self, project: &Project) -> Result<()> {
        if self.retired.is_empty() {
            return Ok(());
        }
        let mut in_use = HashSet::default();
        let mut owners: HashMap<_, Vec<_>> = HashMap::default();
        for ty in project.linked.types() {
            let FieldType::Message(_, message) = ty else { continue };
            in_use.insert(&message.name);
            for field in &message.fields {
                owners.entry((&field.name, field.number)).or_default().push(&message.name);
            }
        }
        let mut is_declared = HashMap::default();
        for (field, tag) in &self.retired {
            let Some(owners) = owners.get(&(&field.name, field.number)) else { continue };
            if !in_use.contains(&field.message) && !is_declared.contains_key(&field.message) {
                is_declared.insert(&field.message, project.workspace()?.declares(&field.message)?);
            }
            if is_declared.get(&field.message) == Some(&false) {
                for &owner in owners {
                    self.tags
                        .insert(&FieldId { message: owner.clone(), ..field.clone() }, tag.clone());
                }
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.tags.is_empty()
    }

    pub fn on(&self, field: &FieldId) -> Vec<&Tag> {
        self.tags.on(field)
    }

    /// For a tagged field, whether it is older than this change.
    pub fn had_column(&self, field: &FieldId) -> bool {
        !self.old_fields.on(field).is_empty()
    }

    pub fn had_tagged_message(&self, name: &str) -> bool {
        self.old_messages.contains(name)
    }

    fn note_table(&mut self, schema: &Schema, baselines: &[Option<Baseline>]) {
        let olds: Vec<_> = baselines.iter().flatten().map(|baseline| &*baseline.schema).collect();
        self.note_tags(schema, None);
        for (parent, baseline) in baselines.iter().enumerate() {
            let Some(baseline) = baseline else { continue };
            self.note_messages(&baseline.schema);
            let mut old = Schema::clone(&baseline.schema);
            follow_fields(&mut old, schema, &olds);
            self.note_tags(&old, Some(parent));
            for_each_field(&old, None, &mut |_, field| self.old_fields.insert(field, ()));
        }
    }

    fn note_tags(&mut self, schema: &Schema, parent: Option<usize>) {
        for_each_field(schema, None, &mut |column, field| {
            if let Some(name) = column.known_tags().first() {
                let tag = Tag { name: name.clone(), parent };
                if column.is_retired {
                    self.retired.push((field.clone(), tag.clone()));
                }
                self.tags.insert(field, tag);
            }
        });
    }

    fn note_messages(&mut self, baseline: &Schema) {
        for_each_field(baseline, None, &mut |column, field| {
            if !column.known_tags().is_empty() {
                self.old_messages.insert(field.message.clone());
            }
        });
    }
}

fn has_tags(schema: &Schema, baselines: &[Option<Baseline>]) -> bool {
    schema.holds_known_tag() || baselines.iter().flatten().any(|old| old.schema.holds_known_tag())
}

/// Gives a baseline's messages the names that they have now. `parents` is this RECORD in each baseline.
fn follow_fields(old: &mut Schema, merged: &Schema, parents: &[&Schema]) {
    let columns = ByName::new(merged);
    let parents: Vec<_> = parents.iter().map(|parent| ByName::new(parent)).collect();
    for column in &mut old.columns {
        let Some(now) = columns.get(&column.name) else { continue };
        let in_parents: Vec<_> =
            parents.iter().filter_map(|parent| parent.get(&column.name)).collect();
        if let (Some(before), Some(after)) = (&mut column.source, &now.source) {
            before.message = after.message.clone();
            // A merge may renumber one branch's new field, since the other branch used that number too.
            if before.field == after.field && in_parents.len() < parents.len() {
                before.number = after.number;
            }
        }
        let inner: Vec<_> = in_parents.iter().map(|column| &column.fields).collect();
        follow_fields(&mut column.fields, &now.fields, &inner);
    }
}
