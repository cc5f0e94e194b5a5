//! Changes that a rule objects to, and that someone has said were meant.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sha1::{Digest, Sha1};

use super::text::words::{conversion_word, kind_words};
use super::{Acceptance, Case, Grounds, Origin};
use crate::evolve::{Change, ChangeKind, Permission, Rule, Severity, Values};
use crate::schema::{ColumnSource, fold_case};
use crate::source::Position;

/// An `allow` entry of the config.
#[derive(Clone)]
pub(crate) struct Allow {
    pub rule: Rule,
    pub column: String,
    pub reason: Option<String>,
    pub line: Position,
}

impl Allow {
    pub fn waives(&self, change: &Change) -> bool {
        change.severity() > Severity::Info && self.names(change.rule(), change.column())
    }

    fn names(&self, rule: Rule, column: &str) -> bool {
        // Without a lock, a rename and a removal may look the same, so either rule covers both.
        let is_loss = |rule| matches!(rule, Rule::ColumnRemoved | Rule::ColumnRenamed);
        (rule == self.rule || (is_loss(rule) && is_loss(self.rule)))
            && (column.is_empty() || fold_case(column) == fold_case(&self.column))
    }

    fn grounds(&self) -> Grounds {
        Grounds::Allowed(self.reason.clone())
    }
}

impl Acceptance {
    pub fn permission(&self) -> Permission {
        let reason = match &self.grounds {
            Grounds::Reason(reason) => Some(reason.clone()),
            Grounds::Migrated => Some("migrated by SQL".to_owned()),
            Grounds::Allowed(reason) => reason.clone(),
        };
        Permission::Waiver { reason }
    }
}

/// The acceptances that one table has had, and those that may cover this change of it.
pub(crate) struct Waivers<'a> {
    /// Every one that was committed, and then those that this change adds.
    pub recorded: BTreeSet<Acceptance>,
    /// Those that are new against the baseline, by their columns.
    pending: HashMap<&'a str, Vec<(&'a Acceptance, Origin)>>,
}

impl<'a> Waivers<'a> {
    pub fn of(case: &'a Case) -> Self {
        let before: BTreeSet<_> = case.earlier().flat_map(|facts| &facts.acceptances).collect();
        let mut waivers = Self {
            recorded: before.iter().copied().cloned().collect(),
            pending: HashMap::default(),
        };
        let merged = case.merged_acceptances.iter().map(|one| (one, Origin::Incoming));
        let later = case.laters.iter().flat_map(|later| {
            let new = later.facts.acceptances.iter().filter(|one| !before.contains(one));
            new.map(|one| (one, later.origin))
        });
        for (acceptance, origin) in merged.chain(later) {
            waivers.pending.entry(&acceptance.column).or_default().push((acceptance, origin));
            if origin != Origin::Uncommitted {
                waivers.recorded.insert(acceptance.clone());
            }
        }
        waivers
    }

    /// Lets through each change that was meant, and records it. `requested` gives the grounds for one
    /// that the caller accepts. Returns the entries that waive nothing, and never have.
    pub fn settle<'c>(
        &mut self,
        changes: &mut [Change],
        allows: &'c [Allow],
        requested: &dyn Fn(&Change) -> Option<Grounds>,
    ) -> Vec<&'c Allow> {
        // An entry that a commit has recorded is used up, and so hides no later mistake.
        let fresh: Vec<_> = allows.iter().filter(|allow| !self.has_used(allow)).collect();
        let mut unused = fresh.clone();
        let mut added = Vec::new();
        for change in changes.iter_mut().filter(|change| change.severity() > Severity::Info) {
            let (column, values) = (fold_case(change.column()).into_owned(), values_of(change));
            let is_same = |one: &Acceptance| (one.rule, &one.values) == (change.rule(), &values);
            let pending =
                self.pending.get(&*column).into_iter().flatten().filter(|(one, _)| is_same(one));
            let (uncommitted, committed): (Vec<_>, Vec<_>) =
                pending.partition(|(_, origin)| *origin == Origin::Uncommitted);
            unused.retain(|allow| !allow.waives(change));
            let allowed =
                fresh.iter().find(|allow| allow.waives(change)).map(|allow| allow.grounds());
            let kept = uncommitted.first().map(|(one, _)| one.grounds.clone());

            let acceptance = match (committed.first(), allowed.or(requested(change)).or(kept)) {
                (Some(&(one, _)), _) => one.clone(),
                (None, Some(grounds)) => {
                    let rule = change.rule();
                    let grounds_first = Grounds::Reason(String::new());
                    let first = Acceptance {
                        column,
                        rule,
                        values: values.clone(),
                        repeats: 0,
                        grounds: grounds_first,
                    };
                    let earlier = self.recorded.range(&first..);
                    let repeats = earlier
                        .take_while(|one| one.column == first.column && is_same(one))
                        .count();
                    Acceptance { repeats, grounds, ..first }
                }
                (None, None) => continue,
            };
            change.permit(acceptance.permission());
            added.push(acceptance);
        }
        self.recorded.extend(added);
        unused
    }

    fn has_used(&self, allow: &Allow) -> bool {
        let grounds = allow.grounds();
        self.recorded.iter().any(|one| one.grounds == grounds && allow.names(one.rule, &one.column))
    }

    /// The last that a commit after the baseline has accepted for this column.
    pub fn committed_for(&self, column: &str) -> Option<&'a Acceptance> {
        let mut pending = self.pending.get(&*fold_case(column))?.iter();
        pending.rfind(|(_, origin)| *origin != Origin::Uncommitted).map(|(one, _)| *one)
    }
}

/// These words are stored, so they must stay as they are when a message is reworded.
fn values_of(change: &Change) -> Values {
    use ChangeKind::*;
    if let Some(values) = &change.values {
        return Values::clone(values);
    }
    let field = |source: &Option<ColumnSource>| {
        source
            .as_ref()
            .map(|source| format!("{}={}", source.field, source.number))
            .unwrap_or_default()
    };
    let none = String::new;
    let (before, after) = match change.kind() {
        RequiredColumnAdded(column) => (none(), column.ty.to_string()),
        ModeChanged { before, after } => (before.to_string(), after.to_string()),
        TypeChanged { before, after } => (before.to_string(), after.to_string()),
        CollationChanged { before, after } | TableMoved { before, after, .. } => {
            (before.clone(), after.clone())
        }
        PolicyTagChanged { before, after } => (before.join(","), after.join(",")),
        PolicyTagUndeclared(tags) => (tags.join(","), none()),
        PolicyTagMissing { vanished: column } | TaggedColumnReplaced { retired: column } => {
            (column.clone(), none())
        }
        IgnoredFieldReplaced { field }
        | FormerFieldNotDropped(field)
        | DroppedFieldStoredWhole(field)
        | DroppedBesideNew { added: field }
        | DroppedNothing { entry: field, .. } => (field.clone(), none()),
        ColumnRemoved(ty) => (ty.to_string(), none()),
        ColumnRenamed { to } | ColumnMerged { into: to } => (none(), to.clone()),
        ColumnDisplaced { number, to } => (none(), format!("{to}={number}")),
        ColumnReused { before, after } => (field(before), field(after)),
        ConversionChanged { before, after } => {
            (conversion_word(before).into(), conversion_word(after).into())
        }
        FieldKindChanged { before, after } => {
            (kind_words(before).join(":"), kind_words(after).join(":"))
        }
        TooManyColumns(count) => (none(), count.to_string()),
        PartitioningChanged { before, after } => (before.to_string(), after.to_string()),
        RetentionShortened { before, after } => (before.to_string(), after.to_string()),
        _ => (none(), none()),
    };
    Values { before, after }
}

/// The items in one word. Of a long list, that is their number and a hash.
pub(super) fn summary(items: impl IntoIterator<Item = String>) -> String {
    const MOST_BYTES: usize = 200;
    let items = Vec::from_iter(items);
    let list = items.join(",");
    if list.len() <= MOST_BYTES {
        return list;
    }
    format!("{}-items:{:016x}", items.len(), hash(&list))
}

/// The same on every machine and in every release.
pub(super) fn hash(text: &str) -> u64 {
    Sha1::digest(text).iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte))
}
