//! Refuses an open column that would newly hold a protected field.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

use super::guards::{Guard, Guards};
use super::type_changes::{OldType, TypeChanges};
use crate::evolve::{Change, ChangeKind, Path, Remedy, Situation, Target, Values};
use crate::lock::accept::summary;
use crate::lock::protected::{FieldId, Holder, Reason, field_of, holder_of};
use crate::lock::reach::Reach;
use crate::lock::types::{Member, StoredType, Types, holders};
use crate::schema::{ByName, Column, Schema, Side};

/// A protected field that a column would hold.
#[derive(Clone)]
struct Exposed<'a> {
    /// The field as it is today.
    field: FieldId,
    guard: &'a Guard,
}

/// A field of a whole message that may bring its column something protected.
struct Arrival<'a> {
    owner: &'a StoredType,
    field: &'a Member,
    /// The message and the side of a merge that the column had it from, unless it is new.
    held: Option<(&'a Arc<str>, Option<Side>)>,
}

pub(in crate::lock) struct Exposures<'a> {
    guards: &'a Guards,
    now: &'a Types,
    changes: &'a TypeChanges<'a>,
    holders: Reach<StoredType>,
    /// The types that hold a guarded field, at any depth.
    sensitive: HashSet<StoredType>,
    /// For each of those, the types at or inside it that declare one. Only a finding needs this.
    owners: OnceLock<HashMap<StoredType, Vec<&'a StoredType>>>,
    /// For each pair of types, the fields at any depth in it that may bring something protected.
    arrivals: HashMap<usize, Vec<Arc<[Arrival<'a>]>>>,
}

impl<'a> Exposures<'a> {
    pub fn new(guards: &'a Guards, now: &'a Types, changes: &'a TypeChanges<'a>) -> Self {
        let holders = holders(now);
        let sensitive = holders.leading_to(guarded_types(guards, now).cloned());
        let mut this = Self {
            guards,
            now,
            changes,
            holders,
            sensitive,
            owners: OnceLock::new(),
            arrivals: HashMap::default(),
        };
        let mut arrivals = Vec::new();
        for (index, (pair, outcome)) in changes.pairs.iter().enumerate() {
            let (OldType::Recorded(old), owner) = (&pair.old, &pair.new) else { continue };
            let mut own = Vec::new();
            for &(field, predecessor) in &outcome.fields {
                let held = predecessor.map(|(_, state)| (old.name(), state.side));
                if held != Some((owner.name(), None)) && this.is_sensitive(owner, field) {
                    own.push(Arrival { owner, field, held });
                }
            }
            if !own.is_empty() {
                arrivals.push((Arc::from(own), vec![index]));
            }
        }
        this.arrivals = changes.reach.labels(arrivals);
        this
    }

    /// Whether this field of a whole message is guarded, or holds one that is.
    pub fn is_sensitive(&self, owner: &StoredType, field: &Member) -> bool {
        (!owner.is_enum() && !self.guards.on(owner.name(), field.number).is_empty())
            || owner.inner(field).is_some_and(|inner| self.sensitive.contains(&inner))
    }

    /// `old` has the columns that are being filled already, and `new` all that are to be.
    pub fn findings(
        &self,
        old: &'a Schema,
        new: &Schema,
        situation: &Arc<Situation>,
        target: Target,
    ) -> Vec<Change> {
        let mut search = Search { exposures: self, situation, target, changes: Vec::new() };
        if !self.guards.is_empty() {
            search.record(&Path::root(), old, new, None, &[], &[]);
        }
        search.changes
    }

    fn on_field(&self, owner: &StoredType, field: &Member) -> impl Iterator<Item = Exposed<'a>> {
        let id = FieldId::new(owner.name(), &field.name, field.number);
        let guards = self.guards.on(owner.name(), field.number).iter();
        guards.map(move |guard| Exposed { field: id.clone(), guard })
    }

    /// Every guarded field inside a whole message.
    fn inside(&self, ty: &StoredType) -> Vec<Exposed<'a>> {
        let mut found = Vec::new();
        if !self.sensitive.contains(ty) {
            return found;
        }
        let owners = self.owners.get_or_init(|| {
            self.holders
                .labels(guarded_types(self.guards, self.now).map(|ty| (ty, vec![ty.clone()])))
        });
        for owner in &owners[ty] {
            found.extend(
                self.now[*owner].members.keys().flat_map(|field| self.on_field(owner, field)),
            );
        }
        found
    }

    /// The guarded fields inside the column's whole message that `old`, which was open, did not hold.
    fn newly_inside(&self, ty: &StoredType, old: &'a Column, new: &Column) -> Vec<Exposed<'a>> {
        let mut found = Vec::new();
        if old.past().side.is_some() {
            found.extend(self.inside(ty));
            found.retain(|exposed| is_unmet(exposed.guard, old.past().side));
        }
        // A lock of version 1 does not name the message, but lists the tagged fields that it held.
        if old.source().is_some_and(|source| source.kind.is_none()) && !new.is_declared_open() {
            let listed = &old.past().exposed_fields;
            found.extend(self.inside(ty).into_iter().filter(|Exposed { field, guard }| {
                let is_listed =
                    listed.iter().any(|(n, name)| *n == field.number || *name == field.name);
                let is_tagged = matches!(guard.fact.reason, Reason::Tag(_));
                is_tagged && guard.fact.field.message == field.message && !is_listed
            }));
        }
        let arrivals = self.changes.index_of(old, new).and_then(|index| self.arrivals.get(&index));
        for Arrival { owner, field, held } in
            arrivals.into_iter().flatten().flat_map(|own| own.iter())
        {
            let own = self.on_field(owner, field);
            let inner = || owner.inner(field).map(|inner| self.inside(&inner)).unwrap_or_default();
            let Some((old_message, side)) = *held else {
                found.extend(own.chain(inner()));
                continue;
            };
            found.extend(own.filter(|exposed| !self.was_held(exposed, old_message, side)));
            if side.is_some() {
                found.extend(inner().into_iter().filter(|exposed| is_unmet(exposed.guard, side)));
            }
        }
        found
    }

    /// Whether a column that had this field from `old_message` has thereby held what is guarded.
    /// A renamed message still counts as the old one. But if the new name had protected fields of its
    /// own before, the column has changed over to another message.
    fn was_held(&self, exposed: &Exposed, old_message: &Arc<str>, side: Option<Side>) -> bool {
        let Exposed { field, guard } = exposed;
        let mut guards = self.guards.on(&field.message, field.number).iter();
        let is_other_message = field.message != *old_message
            && guard.is_old
            && !guards.any(|guard| guard.fact.field.message == *old_message);
        !is_other_message && !is_unmet(guard, side)
    }
}

/// Whether the guard is from one side of a merge, and the column or the field from another.
fn is_unmet(guard: &Guard, side: Option<Side>) -> bool {
    guard.side.zip(side).is_some_and(|(a, b)| a != b)
}

fn guarded_types<'a>(guards: &Guards, now: &'a Types) -> impl Iterator<Item = &'a StoredType> {
    let messages = now.iter().filter(|(ty, _)| !ty.is_enum() && !guards.is_empty());
    let guarded = messages.filter(|(ty, facts)| {
        facts.members.keys().any(|field| !guards.on(ty.name(), field.number).is_empty())
    });
    guarded.map(|(ty, _)| ty)
}

/// The guarded field of a column, or of a RECORD around it.
#[derive(Clone)]
struct Around<'a> {
    exposed: Exposed<'a>,
    /// The column had this field before.
    was_held: bool,
}

struct Search<'s, 'a> {
    exposures: &'s Exposures<'a>,
    situation: &'s Arc<Situation>,
    target: Target,
    changes: Vec<Change>,
}

impl<'a> Search<'_, 'a> {
    /// `ways_in` are the fields around the RECORD that have a guard on a part of them.
    fn record(
        &mut self,
        parent: &Path,
        old: &'a Schema,
        new: &Schema,
        holder: Holder,
        outer: &[Around<'a>],
        ways_in: &[FieldId],
    ) {
        let (old_columns, message) = (ByName::new(old), new.message());
        for column in new.columns.iter().filter(|column| column.is_filled()) {
            let before = old_columns.get(&column.name);
            let field = field_of(column, message, holder);
            let mut around = outer.to_vec();
            let mut parts: Vec<_> =
                ways_in.iter().filter_map(|way| Some(way.part(column.field_number()?))).collect();
            if let Some(field) = field.as_ref().filter(|_| !column.is_declared_open()) {
                around.extend(self.guards_of(field, column, before, old.message()));
                for part in parts.iter().filter(|part| *part != field) {
                    for Around { exposed, .. } in self.guards_of(part, column, None, None) {
                        let exposed = Exposed { field: field.clone(), ..exposed };
                        around.push(Around { exposed, was_held: before.is_some() });
                    }
                }
            }
            if column.is_record() {
                parts.extend(field.clone().filter(|field| self.has_guarded_part(field)));
                if before.is_none_or(|before| !before.is_filled()) {
                    self.new_record(parent, column, &mut around);
                }
                let old = before.map_or(Schema::EMPTY, |before| &before.fields);
                self.record(
                    &parent.child(column),
                    old,
                    &column.fields,
                    holder_of(column, &field),
                    &around,
                    &parts,
                );
            } else {
                self.leaf(parent, before, column, around);
            }
        }
    }

    fn has_guarded_part(&self, field: &FieldId) -> bool {
        let guards = self.exposures.guards.on(&field.message, field.number);
        guards.iter().any(|guard| !guard.fact.field.inner.is_empty())
    }

    /// A new RECORD whose field is ignored elsewhere gets one finding, and not one for each column.
    fn new_record(&mut self, parent: &Path, record: &Column, around: &mut Vec<Around<'a>>) {
        let is_open = |column: &Column| !column.is_record() && column.policy_tags.is_none();
        let ignored =
            around.extract_if(.., |outer| outer.exposed.guard.fact.reason == Reason::Ignored);
        let ignored: Vec<_> = ignored.map(|outer| outer.exposed).collect();
        if !ignored.is_empty() && record.fields.has(&is_open) {
            self.report(parent, record, None, ignored);
        }
    }

    fn guards_of(
        &self,
        field: &FieldId,
        column: &Column,
        before: Option<&Column>,
        old_message: Option<&Arc<str>>,
    ) -> Vec<Around<'a>> {
        let mut found = Vec::new();
        for guard in self.exposures.guards.on(&field.message, field.number) {
            // If only a part of the RECORD is protected, the finding is made at that part's own column.
            let guarded = &guard.fact.field;
            if !guarded.inner.starts_with(&field.inner)
                || (column.is_record() && guarded.inner != field.inner)
            {
                continue;
            }
            let exposed = Exposed { field: field.clone(), guard };
            let (old, new) = (before.and_then(Column::source), column.source());
            let is_same_field = old.zip(new).is_none_or(|(old, new)| {
                old.number == new.number || (old.field == new.field && guarded.name == new.field)
            });
            let old_message =
                old_message.filter(|_| field.inner.is_empty()).unwrap_or(&field.message);
            let was_held = is_same_field && self.exposures.was_held(&exposed, old_message, None);
            found.push(Around { exposed, was_held });
        }
        found
    }

    fn leaf(
        &mut self,
        parent: &Path,
        before: Option<&'a Column>,
        column: &Column,
        around: Vec<Around<'a>>,
    ) {
        // A table that exists would keep the tag of a retired column, but a new one would not get it.
        let returns_untagged = column.policy_tags.is_none()
            && before.is_some_and(|before| !before.is_filled() && before.holds_tag());
        if column.is_guarded() && !returns_untagged {
            return;
        }
        let open_before = before.filter(|before| before.is_filled() && !before.is_guarded());
        let mut found = Vec::new();
        if column.is_declared_open() {
            // `policy_tag = ""` covers the column's own field, and what that held when the line was written.
            if !open_before.is_some_and(Column::is_declared_open) {
                return;
            }
        } else {
            for Around { exposed, was_held } in around {
                if !was_held
                    || open_before.is_none_or(|old| is_unmet(exposed.guard, old.past().side))
                {
                    found.push(exposed);
                }
            }
        }
        match (StoredType::of(column), open_before) {
            (Some(ty), Some(old)) => found.extend(self.exposures.newly_inside(&ty, old, column)),
            (Some(ty), None) => found.extend(self.exposures.inside(&ty)),
            (None, _) => {}
        }
        self.report(parent, column, open_before, found);
    }

    /// `before` is the column as it was, if it was being filled in the open.
    fn report(
        &mut self,
        parent: &Path,
        column: &Column,
        before: Option<&Column>,
        mut found: Vec<Exposed>,
    ) {
        found.sort_by(|a, b| {
            (&a.guard.fact.reason, &a.field).cmp(&(&b.guard.fact.reason, &b.field))
        });
        let Some(first) = found.first() else { return };
        let field = first.field.full_name();
        let kind = match first.guard.fact.reason.clone() {
            Reason::Tag(tag) => ChangeKind::TaggedFieldExposed { field, tag },
            Reason::DataPolicy => ChangeKind::MaskedFieldExposed { field },
            Reason::Ignored => ChangeKind::IgnoredFieldExposed { field },
            Reason::Live(guarded) => ChangeKind::LiveGuardMissing { guarded },
            Reason::Redacted => ChangeKind::RedactedFieldExposed { field },
        };
        let mut names: Vec<_> = found.iter().map(|exposed| exposed.field.full_name()).collect();
        names.sort_unstable();
        names.dedup();
        let values = Values { before: String::new(), after: summary(names) };
        let path = parent.child(column);
        let mut remedy = Remedy::new(self.situation).overriding(column, &path);
        // To ignore a whole message that is in use would also stop all its other fields.
        let would_ignore = matches!(first.guard.fact.reason, Reason::Ignored | Reason::DataPolicy);
        if would_ignore && before.is_some() && StoredType::of(column).is_some() {
            remedy = remedy.without_override();
        }
        let change = Change::to_column(&path.columns, kind, self.target).at(&column.position);
        self.changes.push(change.with_values(Arc::new(values)).with_remedy(remedy));
    }
}
