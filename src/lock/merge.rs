//! A merge is the union of its parents' facts.
//!
//! Where two parents say different things of one column or member, the one that has changed it since
//! they forked is right. If both have, `ours` is kept, and the caller also judges the other way round.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::facts::Acceptance;
use super::{SharedFacts, TableFacts};
use crate::schema::{ByName, Column, Schema, Side, Standing};

fn choose<T: PartialEq + Clone>(ours: &mut T, theirs: &T, fork: Option<&T>) {
    if fork == Some(ours) {
        ours.clone_from(theirs);
    }
}

pub(crate) fn tables(
    mut ours: TableFacts,
    theirs: &TableFacts,
    fork: Option<&TableFacts>,
) -> TableFacts {
    let own_places = ours.places.clone();
    choose(&mut ours.places, &theirs.places, fork.map(|fork| &fork.places));
    ours.places.remember(&own_places);
    ours.places.remember(&theirs.places);
    choose(&mut ours.layout, &theirs.layout, fork.map(|fork| &fork.layout));
    ours.is_adopted |= theirs.is_adopted;
    ours.dropped_names.extend(theirs.dropped_names.iter().cloned());
    ours.acceptances.extend(theirs.acceptances.iter().cloned());
    let at_fork = fork.map_or(Schema::EMPTY, |fork| &fork.columns);
    columns(Arc::make_mut(&mut ours.columns), &theirs.columns, at_fork);
    ours
}

pub(crate) fn columns(ours: &mut Schema, theirs: &Schema, fork: &Schema) {
    let (their_columns, fork_columns) = (ByName::new(theirs), ByName::new(fork));
    for own in &mut ours.columns {
        let at_fork = fork_columns.get(&own.name);
        let is_as_at_fork = at_fork.is_some_and(|at_fork| has_same_facts(own, at_fork));
        let Some(other) = their_columns.get(&own.name) else {
            // A lock of version 1 left out the columns that were dropped.
            if is_as_at_fork {
                own.standing = Standing::Dropped;
                own.fields.edit_each(&mut |inner| inner.standing = Standing::Dropped);
            }
            continue;
        };
        let mut fields = std::mem::take(&mut own.fields);
        columns(&mut fields, &other.fields, at_fork.map_or(Schema::EMPTY, |column| &column.fields));
        if is_as_at_fork {
            own.clone_from(other);
        }
        own.fields = if own.is_record() { fields } else { Schema::default() };
        if other.past.is_some() {
            let past = own.past_mut();
            past.former_fields.extend(other.past().former_fields.iter().cloned());
            past.seen_marks.extend(&other.past().seen_marks);
            past.seen_marks.sort_unstable();
            past.seen_marks.dedup();
        }
    }
    let own_columns = ByName::new(ours);
    let added = theirs.columns.iter().filter(|column| own_columns.get(&column.name).is_none());
    let added: Vec<_> = added.cloned().collect();
    ours.columns.extend(added);
}

/// Whether a lock would say the same of both, leaving aside what is inside them.
fn has_same_facts(a: &Column, b: &Column) -> bool {
    let field = |column: &Column| {
        let source = column.source()?.clone();
        Some((source.field, source.number, source.conversion, source.kind, source.has_presence))
    };
    (a.ty, a.mode, a.standing, &a.policy_tags) == (b.ty, b.mode, b.standing, &b.policy_tags)
        && a.past().former_tags == b.past().former_tags
        && field(a) == field(b)
}

pub(crate) fn shared(ours: &mut SharedFacts, theirs: &SharedFacts, fork: &SharedFacts) {
    for (ty, other) in &theirs.types {
        let (own, at_fork) =
            (ours.types.entry(ty.clone()).or_insert_with(|| other.clone()), fork.types.get(ty));
        if own == other {
            continue;
        }
        let own = Arc::make_mut(own);
        own.is_former &= other.is_former;
        for (member, state) in &other.members {
            let at_fork = at_fork.and_then(|facts| facts.members.get(member));
            choose(own.members.entry(member.clone()).or_insert(*state), state, at_fork);
        }
    }
    for (fact, state) in &theirs.protected {
        let own = ours.protected.entry(fact.clone()).or_insert_with(|| state.clone());
        choose(own, state, fork.protected.get(fact));
    }
    for table in &theirs.left_tables {
        leave(&mut ours.left_tables, table, |own| {
            tables(own, table, left_as(&fork.left_tables, table))
        });
    }
}

/// The left table that is in the same place as `table`.
pub(super) fn left_as<'a>(left: &'a [TableFacts], table: &TableFacts) -> Option<&'a TableFacts> {
    Some(&left[position(left, table).ok()?])
}

/// Adds a table to those that were left. If it is among them already, `join` makes one of the two.
pub(super) fn leave(
    left: &mut Vec<TableFacts>,
    table: &TableFacts,
    join: impl FnOnce(TableFacts) -> TableFacts,
) {
    match position(left, table) {
        Ok(index) => left[index] = join(std::mem::take(&mut left[index])),
        Err(index) => left.insert(index, table.clone()),
    }
}

/// Left tables are kept in the order of their places.
fn position(left: &[TableFacts], table: &TableFacts) -> Result<usize, usize> {
    left.binary_search_by(|other| other.places.in_env(None).cmp(&table.places.in_env(None)))
}

/// The first parent that has a fact, unless all have it. `has` says for each parent whether it does.
fn side_of(has: impl Iterator<Item = bool>) -> Option<Side> {
    let has = Vec::from_iter(has);
    has.iter().position(|has| *has).filter(|_| has.contains(&false)).map(Side)
}

/// Notes which columns of a merged RECORD stand as they do in only some parents.
pub(crate) fn note_column_sides(merged: &mut Schema, parents: &[&Schema]) {
    let parents: Vec<_> = parents.iter().map(|parent| ByName::new(parent)).collect();
    for column in &mut merged.columns {
        let versions: Vec<_> = parents.iter().map(|parent| parent.get(&column.name)).collect();
        let is_same = |old: &Column| {
            (old.is_filled(), old.is_guarded()) == (column.is_filled(), column.is_guarded())
        };
        if let Some(side) = side_of(versions.iter().map(|version| version.is_some_and(is_same))) {
            column.past_mut().side = Some(side);
        }
        let inner: Vec<_> =
            versions.iter().map(|old| old.map_or(Schema::EMPTY, |old| &old.fields)).collect();
        note_column_sides(&mut column.fields, &inner);
    }
}

/// Notes which of the merged facts only some parents have.
pub(crate) fn note_shared_sides(merged: &mut SharedFacts, parents: &[&SharedFacts]) {
    for (ty, facts) in &mut merged.types {
        for (member, state) in &mut Arc::make_mut(facts).members {
            let versions = parents.iter().map(|parent| parent.types.get(ty)?.members.get(member));
            state.side = side_of(
                versions.map(|old| old.is_some_and(|old| state.is_removed || !old.is_removed)),
            );
        }
    }
    for (fact, state) in &mut merged.protected {
        state.side = side_of(parents.iter().map(|parent| parent.protected.contains_key(fact)));
    }
}

/// The acceptances that only some parents have. They cover a change that another parent objects to.
pub(crate) fn one_sided_acceptances(parents: &[&TableFacts]) -> BTreeSet<Acceptance> {
    let mut all: BTreeSet<_> = parents.iter().flat_map(|facts| facts.acceptances.clone()).collect();
    all.retain(|one| !parents.iter().all(|facts| facts.acceptances.contains(one)));
    all
}
