//! Compares the enums and whole messages that columns store with those that they stored.
//!
//! Each pair of an old type and a new one is compared once, however many columns hold it.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::Comparison;
use super::columns::keeps_shape;
use crate::enum_value::{EnumValue, ValueList};
use crate::evolve::{
    Change, ChangeKind, KeyChange, Path, Remedy, Situation, Target, Values, meaning,
};
use crate::lock::accept::summary;
use crate::lock::reach::Reach;
use crate::lock::text::words::member_word;
use crate::lock::types::{Form, Member, MemberState, StoredType, TypeFacts, Types};
use crate::ordered_map::OrderedMap;
use crate::schema::{ByName, Column, Mark, Schema};

const MOST_KEYS_NAMED: usize = 10;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::lock) struct Pair<'a> {
    pub old: OldType<'a>,
    pub new: StoredType,
    /// The marks that the column has seen.
    pub seen: &'a [Mark],
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::lock) enum OldType<'a> {
    Recorded(StoredType),
    /// An enum that is known only by the values which its column lists.
    Listed(ValueList<'a>),
}

/// What a pair of types was found to be.
#[derive(Default)]
pub(super) struct Outcome<'a> {
    /// Each field that the new message has, and the old one that it continues.
    pub fields: Vec<(&'a Member, Option<(&'a Member, &'a MemberState)>)>,
    clashes: Option<Clashes>,
}

/// The members that clash, before and after.
struct Clashes {
    pairs: Arc<[(EnumValue, EnumValue)]>,
    values: Arc<Values>,
}

pub(in crate::lock) struct TypeChanges<'a> {
    recorded: &'a Types,
    pub(super) pairs: OrderedMap<Pair<'a>, Outcome<'a>>,
    /// Which pairs hold which, by their indexes.
    pub(super) reach: Reach<usize>,
    /// For each pair of types, the pairs with a clash that it is or holds.
    clashing: HashMap<usize, Vec<usize>>,
}

impl<'a> TypeChanges<'a> {
    /// `tables` has each table's old columns and its new ones.
    pub fn new(recorded: &'a Types, now: &'a Types, tables: &[(&'a Schema, &'a Schema)]) -> Self {
        let roots: Vec<_> = tables
            .par_iter()
            .map(|(old, new)| {
                let mut roots = Vec::new();
                for_each_pair(recorded, &mut Vec::new(), old, new, &mut |_, pair| roots.push(pair));
                roots
            })
            .collect();
        let mut pairs: OrderedMap<_, _> =
            roots.into_iter().flatten().map(|pair| (pair, Outcome::default())).collect();
        let (mut edges, mut index) = (Vec::new(), 0);
        while let Some((pair, _)) = pairs.get_index(index) {
            let (outcome, inner_pairs) = compare(pair, recorded, now);
            pairs[index] = outcome;
            for inner in inner_pairs {
                let entry = pairs.entry(inner);
                edges.push((index, entry.index()));
                entry.or_default();
            }
            index += 1;
        }
        let reach = Reach::new(edges);
        let mut clashing: Vec<_> =
            (0..pairs.len()).filter(|&i| pairs[i].clashes.is_some()).collect();
        // The order must not depend on which tables are judged together.
        clashing.sort_by_key(|&index| pairs[index].clashes.as_ref().map(|found| &found.values));
        let clashing = reach.labels(clashing.into_iter().map(|index| (index, vec![index])));
        Self { recorded, pairs, reach, clashing }
    }

    pub fn pairs(&self) -> impl Iterator<Item = &Pair<'a>> {
        self.pairs.keys()
    }

    /// The index of the pair that these two columns store, if the old one's type is known.
    pub(super) fn index_of(&self, old: &'a Column, new: &Column) -> Option<usize> {
        self.pairs.get_index_of(&pair_of(self.recorded, old, new)?)
    }

    /// A finding for each column of one table whose type clashes with what it has stored.
    pub fn findings(
        &self,
        old: &'a Schema,
        new: &'a Schema,
        situation: &Arc<Situation>,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        if self.clashing.is_empty() {
            return changes;
        }
        for_each_pair(self.recorded, &mut Vec::new(), old, new, &mut |columns, pair| {
            let clashing =
                self.pairs.get_index_of(&pair).and_then(|index| self.clashing.get(&index));
            let (Some(clashing), Some(column)) = (clashing, columns.last()) else { return };
            let (kind, values) = self.describe(&pair.new, clashing);
            let path = columns.iter().fold(Path::root(), |path, column| path.child(column));
            let change = Change::to_column(&path.columns, kind, Target::File).at(&column.position);
            let remedy = Remedy::new(situation).overriding(column, &path);
            changes.push(change.with_values(values).with_remedy(remedy));
        });
        changes
    }

    fn describe(&self, ty: &StoredType, clashing: &[usize]) -> (ChangeKind, Arc<Values>) {
        let mut found = Vec::new();
        for (pair, outcome) in clashing.iter().filter_map(|&index| self.pairs.get_index(index)) {
            found.extend(outcome.clashes.as_ref().map(|clashes| (pair.new.name(), clashes)));
        }
        let values = match found[..] {
            [(_, only)] => only.values.clone(),
            _ => Arc::new(Values {
                before: summary(found.iter().map(|(_, clashes)| clashes.values.before.clone())),
                after: summary(found.iter().map(|(_, clashes)| clashes.values.after.clone())),
            }),
        };
        let kind = match (ty.is_enum(), ty.form) {
            (true, Form::ByName) => ChangeKind::EnumValuesRenamed(found[0].1.pairs.clone()),
            (true, Form::ByNumber) => ChangeKind::EnumValuesRenumbered(found[0].1.pairs.clone()),
            (false, _) => {
                let keys = found.iter().flat_map(|(owner, clashes)| {
                    clashes.pairs.iter().map(|(before, after)| KeyChange {
                        owner: owner.to_string(),
                        before: (before.name.clone(), before.number),
                        after: (after.name.clone(), after.number),
                    })
                });
                let count = found.iter().map(|(_, clashes)| clashes.pairs.len()).sum();
                ChangeKind::KeysChanged { first: keys.take(MOST_KEYS_NAMED).collect(), count }
            }
        };
        (kind, values)
    }
}

/// Calls `visit` with each column that stores a type as it did before, after the RECORDs around it.
fn for_each_pair<'a>(
    recorded: &Types,
    trail: &mut Vec<&'a Column>,
    old: &'a Schema,
    new: &'a Schema,
    visit: &mut dyn FnMut(&[&'a Column], Pair<'a>),
) {
    let old_columns = ByName::new(old);
    for column in &new.columns {
        let Some(before) = old_columns.get(&column.name) else { continue };
        trail.push(column);
        if column.is_record() {
            for_each_pair(recorded, trail, &before.fields, &column.fields, visit);
        } else if let Some(pair) = pair_of(recorded, before, column) {
            visit(trail, pair);
        }
        trail.pop();
    }
}

fn pair_of<'a>(recorded: &Types, old: &'a Column, new: &Column) -> Option<Pair<'a>> {
    let ty = StoredType::of(new)?;
    if !keeps_shape(old, new) || meaning::change(old, new).is_some() {
        return None;
    }
    let old_type = match StoredType::of(old).filter(|old| recorded.contains_key(old)) {
        Some(old) => OldType::Recorded(old),
        None => OldType::Listed(ValueList(old.source()?.conversion.enum_values()?)),
    };
    Some(Pair { old: old_type, new: ty, seen: &old.past().seen_marks })
}

/// The outcome for one pair, and the pairs that are inside it.
fn compare<'a>(
    pair: &Pair<'a>,
    recorded: &'a Types,
    now: &'a Types,
) -> (Outcome<'a>, Vec<Pair<'a>>) {
    let (mut outcome, mut inner_pairs) = (Outcome::default(), Vec::new());
    let Some((ty, today)) = now.get_key_value(&pair.new) else { return (outcome, inner_pairs) };
    let old_type = match &pair.old {
        OldType::Recorded(old_type) => old_type,
        OldType::Listed(values) => {
            let listed = TypeFacts::of(Member::of_values(values.0, ty.form));
            outcome.clashes = clashes_of(&comparison(ty, today, &listed, &[], false), today);
            return (outcome, inner_pairs);
        }
    };
    let facts = &recorded[old_type];
    // Nearly every enum is as it was, and it is much quicker to see that than to compare it.
    if ty.is_enum() && facts.members == today.members {
        return (outcome, inner_pairs);
    }
    let comparison = comparison(ty, today, facts, pair.seen, old_type != ty);
    outcome.clashes = clashes_of(&comparison, today);
    for (index, member) in today.members.keys().enumerate().filter(|_| !ty.is_enum()) {
        outcome.fields.push((member, comparison.predecessor(index)));
        let Some(new) = ty.inner(member) else { continue };
        let olds =
            comparison.earlier_forms(index).into_iter().filter_map(|old| old_type.inner(old));
        for old in olds.filter(|old| recorded.contains_key(old)) {
            inner_pairs.push(Pair {
                old: OldType::Recorded(old),
                new: new.clone(),
                seen: pair.seen,
            });
        }
    }
    (outcome, inner_pairs)
}

fn comparison<'a>(
    ty: &'a StoredType,
    today: &'a TypeFacts,
    facts: &'a TypeFacts,
    seen: &[Mark],
    is_other_type: bool,
) -> Comparison<'a> {
    let (now, known) = (today.members.keys().collect(), facts.seen_with(seen).collect());
    Comparison::new(ty, now, known, facts.is_former, is_other_type)
}

fn clashes_of(comparison: &Comparison, today: &TypeFacts) -> Option<Clashes> {
    let members = today.members.keys().enumerate();
    let found: Vec<_> =
        members.filter_map(|(index, new)| Some((comparison.clash(index)?, new))).collect();
    if found.is_empty() {
        return None;
    }
    let value =
        |member: &Member| EnumValue { name: member.name.to_string(), number: member.number };
    let values = Values {
        before: summary(found.iter().map(|(old, _)| member_word(old))),
        after: summary(found.iter().map(|(_, new)| member_word(new))),
    };
    let pairs = found.iter().map(|(old, new)| (value(old), value(new))).collect();
    Some(Clashes { pairs, values: Arc::new(values) })
}
