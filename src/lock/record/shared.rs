//! Records the facts that all tables share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use crate::lock::accept::hash;
use crate::lock::judge::{Comparison, OldType, TypeChanges};
use crate::lock::protected::{Protected, Protection, Reason};
use crate::lock::text::words::member_word;
use crate::lock::types::{Member, MemberState, StoredType, TypeFacts, Types, holders};
use crate::lock::{Origin, Review, Scope, TableFacts, merge};
use crate::schema::Mark;

/// The protections of the baseline, and those of later files that must not be lost.
pub(in crate::lock) fn protections_so_far(review: &Review) -> Protected {
    let mut protected = review.baseline.protected.clone();
    for later in review.laters {
        for (fact, state) in &later.facts.protected {
            if later.origin == Origin::Descendant {
                protected.insert(fact.clone(), state.clone());
            } else if state.is_former || review.scope == Scope::Part {
                protected.entry(fact.clone()).or_insert_with(|| state.clone());
            }
        }
    }
    protected
}

pub(in crate::lock) fn protected(
    mut protected: Protected,
    declared: BTreeSet<Protection>,
    inherited: Protected,
    scope: Scope,
) -> Protected {
    for (fact, state) in inherited {
        protected.entry(fact).or_insert(state);
    }
    if scope == Scope::Whole {
        protected.values_mut().for_each(|state| state.is_former = state.inherited_from.is_none());
    }
    for fact in declared.into_iter().filter(|fact| fact.reason != Reason::Redacted) {
        protected.entry(fact).or_default().is_former = false;
    }
    protected
}

/// `is_sensitive` tells whether a field of a whole message is protected, or holds one that is.
pub(in crate::lock) fn types(
    review: &Review,
    changes: &TypeChanges,
    is_sensitive: &dyn Fn(&StoredType, &Member) -> bool,
) -> Types {
    let mut types = types_so_far(review);
    let mut to_mark = Vec::new();
    for (ty, today) in review.now {
        match types.get_mut(ty) {
            Some(facts) if facts == today => {}
            Some(facts) => {
                let arrivals = update(ty, Arc::make_mut(facts), today, is_sensitive);
                to_mark.extend(arrivals.into_iter().map(|member| (ty, member)));
            }
            None => _ = types.insert(ty.clone(), today.clone()),
        }
    }
    mark(&mut types, &to_mark, review);

    // A type that takes another's place in a column inherits what the column has stored.
    for pair in changes.pairs() {
        let stored: Vec<Member> = match &pair.old {
            OldType::Recorded(old) if *old == pair.new => continue,
            OldType::Recorded(old) => review.baseline.types[old]
                .seen_with(pair.seen)
                .map(|(member, _)| member.clone())
                .collect(),
            OldType::Listed(values) => Member::of_values(values.0, pair.new.form),
        };
        let Some(facts) = types.get_mut(&pair.new).map(Arc::make_mut) else { continue };
        for member in stored {
            facts
                .members
                .entry(member)
                .or_insert(MemberState { is_removed: true, ..Default::default() });
        }
    }
    if review.scope == Scope::Whole {
        let is_unused = |ty: &StoredType| !review.now.contains_key(ty);
        for (_, facts) in types.iter_mut().filter(|(ty, facts)| !facts.is_former && is_unused(ty)) {
            Arc::make_mut(facts).is_former = true;
        }
    }
    types
}

/// The types of the baseline, and what later files know of them that must not be lost.
fn types_so_far(review: &Review) -> Types {
    let mut types = review.baseline.types.clone();
    for later in review.laters {
        for (ty, facts) in &later.facts.types {
            let is_out_of_sight =
                !review.now.contains_key(ty) && (facts.is_former || review.scope == Scope::Part);
            if later.origin == Origin::Descendant || is_out_of_sight {
                let own = Arc::make_mut(types.entry(ty.clone()).or_default());
                own.members.extend(facts.members.clone());
                own.is_former = facts.is_former;
            } else if let Some(today) = review.now.get(ty) {
                for (member, state) in facts.members.iter().filter(|(_, state)| state.is_removed) {
                    let own = types.entry(ty.clone()).or_insert_with(|| today.clone());
                    Arc::make_mut(own).members.entry(member.clone()).or_insert(*state);
                }
            }
        }
    }
    types
}

/// Brings one type up to date. Returns the new members that a column must be judged against.
fn update<'a>(
    ty: &StoredType,
    facts: &mut TypeFacts,
    today: &'a TypeFacts,
    is_sensitive: &dyn Fn(&StoredType, &Member) -> bool,
) -> Vec<&'a Member> {
    let (now, known) = (today.members.keys().collect(), facts.members.iter().collect());
    let comparison = Comparison::new(ty, now, known, facts.is_former, false);
    let (mut present, mut to_mark) = (Vec::new(), Vec::new());
    for (index, member) in today.members.keys().enumerate() {
        let predecessor = comparison.predecessor(index);
        let holds_other_type =
            comparison.earlier_forms(index).iter().any(|old| old.kind != member.kind);
        let brings_protected = predecessor.is_none() && is_sensitive(ty, member);
        if comparison.clash(index).is_some() || holds_other_type || brings_protected {
            to_mark.push(member);
        }
        let mark = predecessor
            .map(|(_, state)| state)
            .or(facts.members.get(member))
            .and_then(|state| state.mark);
        present.push((member.clone(), MemberState { mark, ..MemberState::default() }));
    }
    facts.members.values_mut().for_each(|state| state.is_removed = true);
    facts.members.extend(present);
    facts.is_former = false;
    to_mark
}

/// Gives these members one new mark, unless an earlier run over the same change has given them one.
fn mark(types: &mut Types, members: &[(&StoredType, &Member)], review: &Review) {
    let mark_in = |types: &Types, ty: &StoredType, member: &Member| {
        types.get(ty)?.members.get(member).filter(|state| !state.is_removed)?.mark
    };
    let mut change = String::new();
    for (ty, member) in members {
        let Mark(former) = mark_in(types, ty, member).unwrap_or(Mark(0));
        change += &format!("{} {} {former}\n", ty.name(), member_word(member));
    }
    let fresh = Mark(hash(&change) as u32);
    for (ty, member) in members {
        let former = mark_in(types, ty, member);
        let mut later =
            review.laters.iter().filter_map(|later| mark_in(&later.facts.types, ty, member));
        let mark = later.find(|mark| Some(*mark) != former).unwrap_or(fresh);
        if let Some(state) =
            types.get_mut(*ty).and_then(|facts| Arc::make_mut(facts).members.get_mut(*member))
        {
            state.mark = Some(mark);
        }
    }
}

/// For each of today's types, in order, the marks that it has or that a type inside it has.
pub(in crate::lock) fn seen_marks(types: &Types, now: &Types) -> HashMap<StoredType, Vec<Mark>> {
    let mut marked: BTreeMap<Mark, Vec<StoredType>> = BTreeMap::new();
    for (ty, facts) in types {
        let marks: BTreeSet<_> = facts.members.values().filter_map(|state| state.mark).collect();
        marks.into_iter().for_each(|mark| marked.entry(mark).or_default().push(ty.clone()));
    }
    if marked.is_empty() { HashMap::default() } else { holders(now).labels(marked) }
}

/// The tables that entries had left, and those that they leave now.
pub(in crate::lock) fn left_tables(review: &Review) -> Vec<TableFacts> {
    let before = &review.baseline.left_tables;
    let mut left = before.clone();
    for table in review.leaving {
        merge::leave(&mut left, table, |old| merge::tables(table.clone(), &old, None));
    }
    let in_use: BTreeSet<_> =
        review.cases.iter().filter_map(|case| case.declared.places.in_env(None)).collect();
    for later in review.laters {
        for table in &later.facts.left_tables {
            // A move that is undone before it is committed leaves no trace.
            let is_back = table.places.in_env(None).is_some_and(|place| in_use.contains(place));
            if later.origin != Origin::Uncommitted || !is_back {
                let fork = merge::left_as(before, table);
                merge::leave(&mut left, table, |own| merge::tables(table.clone(), &own, fork));
            }
        }
    }
    left
}
