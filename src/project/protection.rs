//! `column-unprotected`: follows each tagged field to every column that would hold it in the open.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::baseline::Knowledge;
use super::marks::{FieldId, Marks};
use super::tags::Tags;
use super::verdict::Verdict;
use crate::evolve::{Change, ChangeKind, Path, Remedy, Target};
use crate::proto::{FieldType, Linked, TypeId};
use crate::schema::{ByName, Column, Conversion, MessageOrigin, Schema, is_well_known};

pub(super) struct Protection<'a> {
    tags: Tags,
    linked: &'a Linked,
    messages: HashMap<&'a str, TypeId>,
    has_redacted_fields: bool,
}

impl<'a> Protection<'a> {
    pub fn new(tags: Tags, linked: &'a Linked) -> Self {
        let mut protection =
            Self { tags, linked, messages: HashMap::default(), has_redacted_fields: false };
        for ty in linked.types() {
            if let FieldType::Message(id, message) = ty {
                protection.messages.insert(&message.name, id);
                protection.has_redacted_fields |=
                    message.fields.iter().any(|field| field.is_redacted);
            }
        }
        protection
    }

    pub fn check(&self, verdict: &mut Verdict) {
        let ignored = ignored_fields(&verdict.table.schema);
        if self.tags.is_empty() && ignored.is_empty() && !self.has_redacted_fields {
            return;
        }
        let mut search = Search {
            protection: self,
            verdict,
            ignored,
            changes: Vec::new(),
            exposures: Vec::new(),
        };
        let continued = verdict.baselines.iter().map(|baseline| {
            // A mark in a file that is not committed must not let an open column through.
            let baseline =
                baseline.as_ref().filter(|baseline| baseline.knowledge != Knowledge::Adoption);
            baseline.filter(|baseline| verdict.header.places.continues(&baseline.places))
        });
        let olds: Vec<_> = continued.map(|baseline| Some(&*baseline?.schema)).collect();
        search.record(&Path::root(), &verdict.schema, &olds, &[], None);
        let Search { changes, exposures, .. } = search;

        // Where the field is known, a guess from the column's shape adds nothing.
        let named: HashSet<_> =
            changes.iter().filter(|change| change.is_refused()).map(Change::column).collect();
        verdict.changes.retain(|change| {
            let is_doubt = matches!(
                change.kind(),
                ChangeKind::PolicyTagMissing { .. } | ChangeKind::PolicyTagUndeclared(_)
            );
            !(is_doubt && named.contains(change.column()))
        });
        verdict.changes.extend(changes);
        for (path, field) in exposures {
            if let Some(column) = verdict.schema.to_mut().find_path_mut(&path) {
                column.exposed_fields.push((field.name, field.number));
                column.exposed_fields.sort_unstable();
                column.exposed_fields.dedup();
            }
        }
    }

    /// Every field of a message and of those inside it, and whether it is marked `debug_redact`.
    fn fields_inside(&self, message: &str) -> Vec<(FieldId, bool)> {
        let mut pending = Vec::from_iter(self.messages.get(message).copied());
        let mut seen: HashSet<_> = pending.iter().copied().collect();
        let mut fields = Vec::new();
        while let Some(id) = pending.pop() {
            let FieldType::Message(_, message) = self.linked.get(id) else { continue };
            for field in &message.fields {
                fields.push((
                    FieldId::new(&message.name, &field.name, field.number),
                    field.is_redacted,
                ));
                if let FieldType::Message(inner, _) = self.linked.type_of(id, field)
                    && seen.insert(inner)
                {
                    pending.push(inner);
                }
            }
        }
        fields
    }
}

fn ignored_fields(table: &Schema) -> Marks<()> {
    fn collect<'a>(record: &'a Schema, messages: &mut Vec<&'a Arc<MessageOrigin>>) {
        messages.extend(&record.origin);
        record.columns.iter().for_each(|column| collect(&column.fields, messages));
    }
    let (mut messages, mut seen, mut ignored) = (Vec::new(), HashSet::default(), Marks::new());
    collect(table, &mut messages);
    while let Some(message) = messages.pop() {
        if message.left_out.is_empty()
            || is_well_known(&message.name)
            || !seen.insert(Arc::as_ptr(message))
        {
            continue;
        }
        for field in &message.left_out {
            match &field.empty_message {
                // It may be empty because all its fields are ignored.
                Some(inner) => messages.push(inner),
                None => {
                    ignored.insert(&FieldId::new(&message.name, &field.field, field.number), ())
                }
            }
        }
    }
    ignored
}

/// The column of this name in each parent that has one.
fn in_parents<'a>(name: &str, olds: &[Option<ByName<'a>>]) -> Vec<&'a Column> {
    olds.iter().flatten().filter_map(|columns| columns.get(name)).collect()
}

/// Whether the column was retired with its tag, and its field has come back without that.
/// A table that exists would keep the tag, but a new one would not get it.
fn returns_untagged(column: &Column, olds: &[Option<ByName>]) -> bool {
    if column.policy_tags.is_some() {
        return false;
    }
    let before = in_parents(&column.name, olds);
    !before.is_empty() && before.iter().all(|old| old.is_retired && old.holds_tag())
}

/// A tagged column that this very change retires, unless it also adds a tagged one beside it.
fn unreplaced_tagged_column<'a>(record: &'a Schema, olds: &[Option<ByName>]) -> Option<&'a Column> {
    let mut retired = None;
    for column in record.columns.iter().filter(|column| column.holds_tag()) {
        let before = in_parents(&column.name, olds);
        if before.is_empty() && !column.is_retired {
            return None;
        }
        if column.is_retired && !before.is_empty() && before.iter().all(|old| !old.is_retired) {
            retired = retired.or(Some(column));
        }
    }
    retired
}

/// A field whose data a column holds: its own, that of a RECORD around it, or one inside it.
#[derive(Clone)]
struct Held {
    field: FieldId,
    is_redacted: bool,
    /// For each parent, whether the column held this field there too, in the open.
    was_held: Vec<bool>,
}

struct Search<'a> {
    protection: &'a Protection<'a>,
    verdict: &'a Verdict<'a>,
    ignored: Marks<()>,
    changes: Vec<Change>,
    /// The tagged fields inside open columns that hold whole messages, for the lock to record.
    exposures: Vec<(String, FieldId)>,
}

impl Search<'_> {
    /// `olds` is this RECORD in each parent, and `around` the fields of the RECORDs that hold it.
    fn record(
        &mut self,
        parent: &Path,
        record: &Schema,
        olds: &[Option<&Schema>],
        around: &[Held],
        holder: Option<(&FieldId, &Conversion)>,
    ) {
        let old_columns: Vec<_> = olds.iter().map(|old| old.map(ByName::new)).collect();
        let replaced = unreplaced_tagged_column(record, &old_columns);
        for column in record.columns.iter().filter(|column| !column.is_retired) {
            // A retired column that comes back is as good as new, and so is one that was tagged.
            let olds: Vec<Option<&Column>> = old_columns
                .iter()
                .map(|columns| {
                    columns
                        .as_ref()?
                        .get(&column.name)
                        .filter(|old| !old.is_retired && old.known_tags().is_empty())
                })
                .collect();
            let mut held = around.to_vec();
            for outer in &mut held {
                outer
                    .was_held
                    .iter_mut()
                    .zip(&olds)
                    .for_each(|(was_held, old)| *was_held &= old.is_some());
            }
            let field = column.source().map(|source| FieldId::of(source, holder));
            if let Some(field) = &field {
                // A part of a well-known type stands in for the field that holds it.
                if !field.inner.is_empty() {
                    held.retain(|outer| {
                        outer.is_redacted
                            || (&outer.field.message, outer.field.number)
                                != (&field.message, field.number)
                    });
                }
                held.push(Held {
                    field: field.clone(),
                    is_redacted: column.origin.as_ref().is_some_and(|origin| origin.is_redacted),
                    was_held: olds
                        .iter()
                        .map(|old| old.is_some_and(|old| self.is_same_field(old, column)))
                        .collect(),
                });
            }
            let path = parent.child(column);
            if column.is_record() {
                let inner_olds: Vec<_> =
                    olds.iter().map(|old| old.map(|old| &old.fields)).collect();
                let conversion = column.source().map(|source| &source.conversion);
                self.record(
                    &path,
                    &column.fields,
                    &inner_olds,
                    &held,
                    field.as_ref().zip(conversion),
                );
            } else if column.known_tags().is_empty() || returns_untagged(column, &old_columns) {
                self.open_column(&path, column, &olds, held, replaced);
            }
        }
    }

    fn is_same_field(&self, old: &Column, new: &Column) -> bool {
        let (Some(before), Some(after)) = (&old.source, &new.source) else { return true };
        // A message may be renamed freely. But one that was there already is another message.
        let is_other_message = before.message != after.message
            && self.protection.tags.had_tagged_message(&after.message);
        !is_other_message && (before.number == after.number || before.field == after.field)
    }

    fn open_column(
        &mut self,
        path: &Path,
        column: &Column,
        olds: &[Option<&Column>],
        mut held: Vec<Held>,
        replaced: Option<&Column>,
    ) {
        if let Some(message) =
            column.origin.as_ref().and_then(|origin| origin.whole_message.as_ref())
        {
            held.extend(self.held_inside(path, message, olds));
        }
        // `policy_tag = ""` says that the column is open on purpose.
        if column.policy_tags.is_some() {
            return;
        }
        let is_new = olds.iter().all(Option::is_none);
        let mut kind = held.iter().find_map(|held| self.exposure(held));
        if kind.is_none() && is_new {
            kind = held.iter().find_map(|held| self.doubt(held)).or_else(|| {
                Some(ChangeKind::TaggedColumnReplaced { retired: replaced?.name.clone() })
            });
        }
        if let Some(kind) = kind {
            let remedy = Remedy::new(&self.verdict.situation).overriding(column, path);
            self.changes.push(
                Change::to_column(&path.columns, kind, Target::File)
                    .at(&column.position)
                    .with_remedy(remedy),
            );
        }
    }

    fn held_inside(
        &mut self,
        path: &Path,
        message: &Arc<str>,
        olds: &[Option<&Column>],
    ) -> Vec<Held> {
        let mut held = Vec::new();
        for (field, is_redacted) in self.protection.fields_inside(message) {
            let tags = self.protection.tags.on(&field);
            let was_held = olds.iter().zip(&self.verdict.baselines).enumerate().map(
                |(parent, (old, baseline))| {
                    let (Some(old), Some(baseline)) = (old, baseline) else { return false };
                    // A lock lists only the fields that were tagged when it was written. A field that has
                    // only now been tagged was there already, unless it is new itself.
                    let was_tagged = tags.iter().any(|tag| tag.parent == Some(parent));
                    let would_be_listed = baseline.knowledge == Knowledge::Lock
                        && (was_tagged || !self.protection.tags.had_column(&field));
                    !would_be_listed
                        || old
                            .exposed_fields
                            .iter()
                            .any(|(name, number)| *name == field.name || *number == field.number)
                },
            );
            let was_held = was_held.collect();
            if !tags.is_empty() {
                self.exposures.push((path.columns.clone(), field.clone()));
            }
            held.push(Held { field, is_redacted, was_held });
        }
        held
    }

    fn exposure(&self, held: &Held) -> Option<ChangeKind> {
        let tags = self.protection.tags.on(&held.field);
        let was_always_held = !held.was_held.is_empty() && !held.was_held.contains(&false);
        // In a merge, a parent that had both the tag and the open column has settled the matter.
        let is_settled =
            tags.iter().any(|tag| tag.parent.is_some_and(|parent| held.was_held[parent]));
        if was_always_held || is_settled {
            return None;
        }
        Some(ChangeKind::TaggedFieldExposed {
            field: held.field.full_name(),
            tag: tags.first()?.name.clone(),
        })
    }

    fn doubt(&self, held: &Held) -> Option<ChangeKind> {
        if held.is_redacted {
            Some(ChangeKind::RedactedFieldExposed { field: held.field.full_name() })
        } else if !self.ignored.on(&held.field).is_empty() {
            Some(ChangeKind::IgnoredFieldExposed { field: held.field.full_name() })
        } else {
            None
        }
    }
}
