//! Finds the protected fields in today's protos, whatever they and their messages are called now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::lock::Protos;
use crate::lock::identify::{Field, Tense, successors};
use crate::lock::protected::{FieldId, Protected, Protection, ProtectionState, Reason};
use crate::lock::types::{Form, Member, StoredType, Types};
use crate::schema::{FieldKind, Schema, Side};

/// For each old message, the others that have taken its place in a field or in a table.
pub(in crate::lock) type Renames = BTreeMap<Arc<str>, BTreeSet<Arc<str>>>;

/// One reason why one of today's fields is protected.
#[derive(Clone)]
pub(super) struct Guard {
    /// The fact that it follows from, which may have an older name or number for the field.
    pub fact: Protection,
    /// The fact is older than this change.
    pub is_old: bool,
    pub side: Option<Side>,
}

#[derive(Default)]
pub(in crate::lock) struct Guards {
    /// The guards of today's fields, by their messages and numbers.
    by_field: HashMap<(Arc<str>, i32), Vec<Guard>>,
    /// The ignored fields that each of today's messages has lost.
    vanished: HashMap<Arc<str>, Vec<FieldId>>,
}

impl Guards {
    pub fn is_empty(&self) -> bool {
        self.by_field.is_empty()
    }

    pub(super) fn on(&self, message: &Arc<str>, number: i32) -> &[Guard] {
        self.by_field.get(&(message.clone(), number)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn has_vanished(&self) -> bool {
        !self.vanished.is_empty()
    }

    pub(super) fn vanished_from(&self, message: &str) -> &[FieldId] {
        self.vanished.get(message).map_or(&[], Vec::as_slice)
    }

    fn note_vanished(
        &mut self,
        message: &Arc<str>,
        guards: &[Guard],
        carried: &[(&Guard, &Member)],
    ) {
        let carried: HashSet<_> =
            carried.iter().map(|(guard, _)| guard.fact.field.number).collect();
        for Protection { field, reason } in guards.iter().map(|guard| &guard.fact) {
            if *reason == Reason::Ignored
                && field.inner.is_empty()
                && !carried.contains(&field.number)
            {
                self.vanished.entry(message.clone()).or_default().push(field.clone());
            }
        }
    }

    /// Guards a field under the name and number that the fact has.
    pub fn insert(&mut self, fact: Protection) {
        let (message, number) = (fact.field.message.clone(), fact.field.number);
        self.add(&message, number, &Guard { fact, is_old: false, side: None });
    }

    fn add(&mut self, message: &Arc<str>, number: i32, guard: &Guard) {
        self.by_field.entry((message.clone(), number)).or_default().push(guard.clone());
    }

    /// Also gives the facts that fields inherit, because they have a protected one's place.
    pub fn find(
        old: &Protected,
        declared: &BTreeSet<Protection>,
        renames: &Renames,
        protos: &dyn Protos,
    ) -> (Self, Protected) {
        let mut by_message: BTreeMap<_, Vec<Guard>> = BTreeMap::new();
        for fact in old.keys().chain(declared.iter().filter(|fact| !old.contains_key(fact))) {
            let (is_old, side) = old.get(fact).map_or((false, None), |state| (true, state.side));
            let guard = Guard { fact: fact.clone(), is_old, side };
            by_message.entry(&fact.field.message).or_default().push(guard);
        }
        let (mut guards, mut inherited) = (Self::default(), Protected::new());
        for (&message, own) in &by_message {
            for heir in [message].into_iter().chain(renames.get(message).into_iter().flatten()) {
                let Some(members) = fields_of(heir, protos) else { continue };
                let carried = carriers(own, &members);
                guards.note_vanished(heir, own, &carried);
                for (guard, member) in carried {
                    guards.add(heir, member.number, guard);
                    let (inner, reason) =
                        (guard.fact.field.inner.clone(), guard.fact.reason.clone());
                    let field =
                        FieldId { inner, ..FieldId::new(heir, &member.name, member.number) };
                    if field != guard.fact.field && reason != Reason::Redacted {
                        let inherited_from = Some(message.clone());
                        let state = ProtectionState { inherited_from, ..Default::default() };
                        inherited.entry(Protection { field, reason }).or_insert(state);
                    }
                }
            }
        }
        let followed = old.values().chain(inherited.values());
        let followed = followed.filter_map(|state| state.inherited_from.as_ref()).collect();
        guards.add_lookalikes(&by_message, &followed, protos);
        (guards, inherited)
    }

    /// Nothing ties a message to one that no field has held in its place. But a field that has a
    /// protected one's name and number is taken for it in another version of its message, such as
    /// `v2.Person` or `PersonV2`, and in any message if its own has vanished without an heir.
    fn add_lookalikes(
        &mut self,
        by_message: &BTreeMap<&Arc<str>, Vec<Guard>>,
        followed: &HashSet<&Arc<str>>,
        protos: &dyn Protos,
    ) {
        let mut by_field: HashMap<_, Vec<&Guard>> = HashMap::default();
        for guard in by_message.values().flatten().filter(|g| g.fact.reason != Reason::Redacted) {
            by_field
                .entry((&*guard.fact.field.name, guard.fact.field.number))
                .or_default()
                .push(guard);
        }
        if by_field.is_empty() {
            return;
        }
        // Many messages may have a protected `email = 1`, so each field's are sorted out only once.
        let mut sorted = HashMap::default();
        let mut is_vanished = HashMap::default();
        protos.for_each_field(&mut |message, name, number| {
            let Some((key, candidates)) = by_field.get_key_value(&(name, number)) else { return };
            let by_family = sorted.entry((key.0.to_owned(), number)).or_insert_with(|| {
                let mut by_family: HashMap<Option<String>, Vec<Guard>> = HashMap::default();
                for &guard in candidates {
                    let own = &guard.fact.field.message;
                    let is_vanished = is_vanished
                        .entry(own.clone())
                        .or_insert_with(|| !followed.contains(own) && !protos.declares(own));
                    let family = if *is_vanished { None } else { Some(without_versions(own)) };
                    by_family.entry(family).or_default().push(guard.clone());
                }
                by_family
            });
            for family in [None, Some(without_versions(message))] {
                for guard in by_family.get(&family).into_iter().flatten() {
                    if guard.fact.field.message != *message {
                        self.add(message, number, guard);
                    }
                }
            }
        });
    }
}

/// `shop.v2beta1.PersonV2` becomes `shop.Person`.
fn without_versions(message: &str) -> String {
    let mut parts = Vec::new();
    for part in message.split('.') {
        let is_version =
            part.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        let without_digits = part.trim_end_matches(char::is_numeric);
        let stem = without_digits.strip_suffix('V').or(without_digits.strip_suffix("_v"));
        if !is_version {
            parts.push(stem.filter(|_| without_digits != part).unwrap_or(part));
        }
    }
    parts.join(".")
}

fn fields_of(message: &Arc<str>, protos: &dyn Protos) -> Option<Vec<Member>> {
    protos.members(&StoredType { kind: FieldKind::Message(message.clone()), form: Form::ByName })
}

/// Each guard with each field that may be its own. If one field has its name and another its number, both are guarded,
/// unless the types show that only the number has moved.
fn carriers<'a>(guards: &'a [Guard], members: &'a [Member]) -> Vec<(&'a Guard, &'a Member)> {
    let by_name: HashMap<_, _> = members.iter().map(|member| (&member.name, member)).collect();
    let by_number: HashMap<_, _> = members.iter().map(|member| (member.number, member)).collect();
    let mut found = Vec::new();
    for guard in guards {
        let field = &guard.fact.field;
        let namesake = by_name.get(&field.name).copied();
        let taker = by_number.get(&field.number).copied().filter(|taker| {
            namesake.is_none_or(|namesake| namesake != *taker && namesake.has_type_like(taker))
        });
        found.extend(namesake.into_iter().chain(taker).map(|member| (guard, member)));
    }
    found
}

/// Follows each old message through the field or the table that held it. `tables` has each table's
/// old columns, and its message today.
pub(in crate::lock) fn renamed_messages(
    tables: &[(&Schema, &Arc<str>)],
    recorded: &Types,
    protos: &dyn Protos,
) -> Renames {
    let mut search = Search { protos, renames: Renames::new(), whole: Vec::new() };
    for (old, message) in tables {
        search.record(old, message);
    }
    let in_use = recorded.iter().filter(|(ty, facts)| !ty.is_enum() && !facts.is_former);
    search.whole.extend(in_use.map(|(ty, _)| (ty.clone(), ty.name().clone())));

    let mut seen = HashSet::default();
    while let Some((old, message)) = search.whole.pop() {
        let Some(facts) =
            recorded.get(&old).filter(|_| seen.insert((old.clone(), message.clone())))
        else {
            continue;
        };
        let members: Vec<_> = facts.members.iter().filter(|(_, state)| !state.is_removed).collect();
        let olds: Vec<_> =
            members.iter().map(|(old, _)| (Field::of_member(old), Tense::Present)).collect();
        for ((member, _), inner) in members.iter().zip(search.follow(old.name(), &olds, &message)) {
            search.whole.extend(old.inner(member).zip(inner));
        }
    }
    search.renames
}

struct Search<'a> {
    protos: &'a dyn Protos,
    renames: Renames,
    /// Messages that were stored whole, each with the one in its place, which are yet to be followed.
    whole: Vec<(StoredType, Arc<str>)>,
}

impl Search<'_> {
    fn record(&mut self, old: &Schema, message: &Arc<str>) {
        let Some(old_message) = old.message() else { return };
        let (columns, olds): (Vec<_>, Vec<_>) = (old.columns.iter())
            .filter_map(|column| Some((column, (Field::of_column(column)?, Tense::of(column)))))
            .unzip();
        for (column, inner) in columns.into_iter().zip(self.follow(old_message, &olds, message)) {
            let Some(inner) = inner else { continue };
            self.record(&column.fields, &inner);
            self.whole
                .extend(StoredType::of(column).filter(|ty| !ty.is_enum()).map(|ty| (ty, inner)));
        }
    }

    /// Notes that `new` has the place of `old`. For each old field, gives the message that it holds now.
    fn follow(
        &mut self,
        old: &Arc<str>,
        fields: &[(Field, Tense)],
        new: &Arc<str>,
    ) -> Vec<Option<Arc<str>>> {
        if old != new {
            self.renames.entry(old.clone()).or_default().insert(new.clone());
        }
        let members = fields_of(new, self.protos).unwrap_or_default();
        let news: Vec<_> = members.iter().map(Field::of_member).collect();
        let held = |index: Option<usize>| match &members[index?].kind {
            Some(FieldKind::Message(name)) => Some(name.clone()),
            _ => None,
        };
        successors(fields, &news).into_iter().map(held).collect()
    }
}
