//! The enums that columns hold, and the messages that they hold whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use super::reach::Reach;
use crate::enum_value::EnumValue;
use crate::schema::{Column, Conversion, FieldKind, Mark, Schema, Side};

/// What a row holds of an enum's value or a message's field: in JSON its name, in bytes its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Form {
    ByName,
    ByNumber,
}

/// An enum or a message, in one of the two forms. Each form has facts of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StoredType {
    pub kind: FieldKind,
    pub form: Form,
}

/// Most types stay as they are, so the old facts and the new share theirs.
pub(crate) type Types = BTreeMap<StoredType, Arc<TypeFacts>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TypeFacts {
    /// Every value or field that it has had.
    pub members: BTreeMap<Member, MemberState>,
    /// No column is filled with it any more, so it may have changed unseen.
    pub is_former: bool,
}

/// An enum's value, or a message's field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Member {
    pub number: i32,
    pub name: Arc<str>,
    /// What the field holds. An enum's value holds nothing.
    pub kind: Option<FieldKind>,
    pub is_list: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MemberState {
    pub is_removed: bool,
    /// Set if it clashed with an older member when it came, or brought a protected field. A column
    /// that has not seen the mark, as one that was retired then, has still to be judged against it.
    pub mark: Option<Mark>,
    pub side: Option<Side>,
}

impl StoredType {
    pub fn of(column: &Column) -> Option<Self> {
        let source = column.source()?;
        Self::new(source.kind.as_ref()?, Form::of(&source.conversion)?)
    }

    pub fn new(kind: &FieldKind, form: Form) -> Option<Self> {
        kind.own_type().map(|_| Self { kind: kind.clone(), form })
    }

    /// The type that one of this message's fields holds.
    pub fn inner(&self, field: &Member) -> Option<Self> {
        Self::new(field.kind.as_ref()?, self.form)
    }

    pub fn name(&self) -> &Arc<str> {
        self.kind.own_type().expect("only a type that has a name is stored")
    }

    pub fn is_enum(&self) -> bool {
        matches!(self.kind, FieldKind::Enum(_))
    }
}

impl Form {
    /// `None` if the conversion writes neither names nor numbers.
    pub fn of(conversion: &Conversion) -> Option<Self> {
        use Conversion::*;
        match conversion {
            EnumName(_) | MessageJson | RecursionJson | ListJson(_) | MapJson(_) | Range(_)
            | Unknown => Some(Self::ByName),
            EnumNumber(_) | MessageBytes => Some(Self::ByNumber),
            _ => None,
        }
    }
}

impl Member {
    /// An enum's values. Of several names for one number, only the first is ever written.
    pub fn of_values(values: &[EnumValue], form: Form) -> Vec<Self> {
        let (mut members, mut numbers) = (Vec::new(), HashSet::default());
        for EnumValue { name, number } in values {
            if numbers.insert(*number) || form == Form::ByNumber {
                let name = name.as_str().into();
                members.push(Self { number: *number, name, kind: None, is_list: false });
            }
        }
        members
    }

    pub fn has_type_like(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (Some(own), Some(theirs)) => self.is_list == other.is_list && own.is_like(theirs),
            (own, theirs) => own == theirs,
        }
    }
}

impl TypeFacts {
    pub fn of(members: Vec<Member>) -> Self {
        let members = members.into_iter().map(|member| (member, MemberState::default()));
        Self { members: members.collect(), is_former: false }
    }

    /// The members that a column may have stored, if it has seen these marks.
    pub fn seen_with(&self, marks: &[Mark]) -> impl Iterator<Item = (&Member, &MemberState)> {
        let members = self.members.iter();
        members.filter(|(_, state)| state.mark.is_none_or(|mark| marks.contains(&mark)))
    }
}

/// Looks a type up in the protos.
pub(crate) type MembersOf<'a> = &'a (dyn Fn(&StoredType) -> Option<Vec<Member>> + Sync);

/// The types that these tables' columns store today.
pub(crate) fn stored_types(tables: &[&Schema], members_of: MembersOf) -> Types {
    fn collect<'a>(
        record: &'a Schema,
        found: &mut Vec<(StoredType, Option<&'a Arc<[EnumValue]>>)>,
    ) {
        for column in &record.columns {
            if let (Some(ty), Some(source)) = (StoredType::of(column), column.source()) {
                found.push((ty, source.conversion.enum_values()));
            }
            collect(&column.fields, found);
        }
    }
    let in_tables = tables
        .par_iter()
        .map(|table| {
            let mut found = Vec::new();
            collect(table, &mut found);
            found
        })
        .collect::<Vec<_>>();
    let mut seen = HashSet::default();
    let mut round: Vec<_> =
        in_tables.into_iter().flatten().filter(|(ty, _)| seen.insert(ty.clone())).collect();
    let mut types = Vec::new();
    while !round.is_empty() {
        let found: Vec<_> = round
            .par_iter()
            .map(|(ty, values)| {
                let members = values
                    .map(|values| Member::of_values(values, ty.form))
                    .or_else(|| members_of(ty));
                members.map(TypeFacts::of)
            })
            .collect();
        for ((ty, _), facts) in std::mem::take(&mut round).into_iter().zip(found) {
            let Some(facts) = facts else { continue };
            let inner = facts.members.keys().filter_map(|member| ty.inner(member));
            round.extend(
                inner.filter(|inner| seen.insert(inner.clone())).map(|inner| (inner, None)),
            );
            types.push((ty, Arc::new(facts)));
        }
    }
    Types::from_iter(types)
}

/// Lets each unchanged type share the recorded facts, so that later comparisons need only a pointer.
pub(crate) fn share_unchanged(now: &mut Types, recorded: &Types) {
    now.par_iter_mut().for_each(|(ty, today)| {
        if let Some(facts) = recorded.get(ty).filter(|facts| *facts == today) {
            *today = facts.clone();
        }
    });
}

/// Which of the types hold which.
pub(super) fn holders(types: &Types) -> Reach<StoredType> {
    let mut edges = Vec::new();
    for (ty, facts) in types.iter().filter(|(ty, _)| !ty.is_enum()) {
        let inner = facts.members.keys().filter_map(|member| ty.inner(member));
        edges.extend(inner.map(|inner| (ty.clone(), inner)));
    }
    Reach::new(edges)
}

/// The types that are this message with a field of this name, or that hold it at any depth.
pub(crate) fn holding_field(types: &Types, message: &str, field: &str) -> HashSet<StoredType> {
    let has_field = |facts: &TypeFacts| facts.members.keys().any(|member| &*member.name == field);
    let own = types.iter().filter(|(ty, facts)| &**ty.name() == message && has_field(facts));
    holders(types).leading_to(own.map(|(ty, _)| ty.clone()))
}
