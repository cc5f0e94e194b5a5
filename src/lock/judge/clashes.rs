//! Compares today's members of one enum or whole message with all that it has had.

use foldhash::HashMap;

use crate::lock::identify::{Field, Tense, successors};
use crate::lock::types::{Form, Member, MemberState, StoredType};

/// A member that rows may hold, as the lock knows it.
#[derive(Clone, Copy)]
struct Fact<'a> {
    member: &'a Member,
    state: &'a MemberState,
    tense: Tense,
    /// The index of the member that it is today.
    successor: Option<usize>,
}

pub(in crate::lock) struct Comparison<'a> {
    ty: &'a StoredType,
    /// The facts are those of another enum or message, or of this one under another name.
    is_other_type: bool,
    now: Vec<&'a Member>,
    now_by_name: HashMap<&'a str, &'a Member>,
    by_name: HashMap<&'a str, Vec<Fact<'a>>>,
    by_number: HashMap<i32, Vec<Fact<'a>>>,
}

impl<'a> Comparison<'a> {
    /// If no column was using the old type, it may have changed unseen, so all its members count as past.
    pub fn new(
        ty: &'a StoredType,
        now: Vec<&'a Member>,
        facts: Vec<(&'a Member, &'a MemberState)>,
        is_former: bool,
        is_other_type: bool,
    ) -> Self {
        let tense = |state: &MemberState| {
            if is_former || state.is_removed { Tense::Past } else { Tense::Present }
        };
        let olds: Vec<_> =
            facts.iter().map(|(member, state)| (Field::of_member(member), tense(state))).collect();
        let news: Vec<_> = now.iter().map(|member| Field::of_member(member)).collect();
        let mut comparison = Self {
            ty,
            is_other_type,
            now_by_name: now.iter().map(|member| (&*member.name, *member)).collect(),
            now,
            by_name: HashMap::default(),
            by_number: HashMap::default(),
        };
        for ((member, state), successor) in facts.into_iter().zip(successors(&olds, &news)) {
            let fact = Fact { member, state, tense: tense(state), successor };
            comparison.by_name.entry(&member.name).or_default().push(fact);
            comparison.by_number.entry(member.number).or_default().push(fact);
        }
        comparison
    }

    /// The facts that share a name or a number with today's member at this index.
    fn related(&self, index: usize) -> impl Iterator<Item = &Fact<'a>> + Clone {
        let member = self.now[index];
        let (by_name, by_number) =
            (self.by_name.get(&*member.name), self.by_number.get(&member.number));
        by_name.into_iter().chain(by_number).flatten()
    }

    /// The member that rows were last written with, of which today's at this index is the same.
    pub fn predecessor(&self, index: usize) -> Option<(&'a Member, &'a MemberState)> {
        let mut related = self.related(index).filter(|fact| !fact.state.is_removed);
        let same = related.clone().find(|fact| fact.member == self.now[index]);
        let fact = same.or_else(|| related.find(|fact| fact.successor == Some(index)))?;
        Some((fact.member, fact.state))
    }

    /// The members whose values rows may hold under the key of today's member at this index.
    pub fn earlier_forms(&self, index: usize) -> Vec<&'a Member> {
        let member = self.now[index];
        let mut forms = match self.predecessor(index) {
            Some((predecessor, _)) => vec![predecessor],
            None => self.related(index).map(|fact| fact.member).collect(),
        };
        forms.retain(|old| {
            let has_key = match self.ty.form {
                Form::ByName => old.name == member.name,
                Form::ByNumber => old.number == member.number,
            };
            has_key && old.has_type_like(member)
        });
        forms.dedup();
        forms
    }

    /// An old member that rows would confuse with today's at this index.
    pub fn clash(&self, index: usize) -> Option<&'a Member> {
        let (member, mut related) = (self.now[index], self.related(index));
        let fact = match self.predecessor(index) {
            // Two branches may each have given its name or its number a meaning.
            Some((old, state)) if old == member => related.find(|fact| {
                let is_rival = state.side.zip(fact.state.side).is_some_and(|(a, b)| a != b);
                let namesake = self.now_by_name.get(&*fact.member.name);
                is_rival && namesake.is_none_or(|now| !now.has_type_like(fact.member))
            }),
            _ if self.ty.form == Form::ByName => {
                related.find(|fact| self.clashes_by_name(fact, index))
            }
            _ => related.find(|fact| self.clashes_by_number(fact, index)),
        };
        fact.map(|fact| fact.member)
    }

    /// Rows hold names. So a member keeps its name and its type, and a field's name is its own.
    fn clashes_by_name(&self, fact: &Fact, index: usize) -> bool {
        let (old, new) = (fact.member, self.now[index]);
        if fact.successor == Some(index) {
            return old.name != new.name || !old.has_type_like(new);
        }
        let has_kept_name = self.predecessor(index).is_some_and(|(own, _)| own.name == new.name);
        old.name == new.name && !has_kept_name && !self.ty.is_enum()
    }

    /// Rows hold numbers. So a name keeps its number, and a number its type. A name may change only
    /// while its member stays in the same enum or message.
    fn clashes_by_number(&self, fact: &Fact, index: usize) -> bool {
        let (old, new) = (fact.member, self.now[index]);
        if old.number != new.number {
            return true;
        }
        let at_number = &self.by_number[&new.number];
        if fact.tense == Tense::Past && at_number.iter().any(|fact| fact.tense == Tense::Present) {
            return false;
        }
        let is_still_there =
            self.now_by_name.get(&*old.name).is_some_and(|now| now.number == old.number);
        let may_be_renamed = fact.tense == Tense::Present && !self.is_other_type;
        !old.has_type_like(new) || !(is_still_there || may_be_renamed)
    }
}
