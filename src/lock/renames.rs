//! The renames that a lock records as made by SQL, and those of them that a table has not had.

use foldhash::{HashMap, HashSet};

use super::{Grounds, TableFacts};
use crate::evolve::Rule;
use crate::schema::{ByName, Schema, fold_case};

/// For each old name of a top-level column, in lower case, the names that it was given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Renames(HashMap<String, Vec<String>>);

#[derive(Clone)]
pub(crate) struct Rename {
    pub from: String,
    pub to: String,
}

impl Renames {
    pub fn of(facts: &TableFacts) -> Self {
        let mut renames = Self::default();
        for one in &facts.acceptances {
            if (one.rule, &one.grounds) == (Rule::ColumnRenamed, &Grounds::Migrated) {
                // Where another field took the old name, the lock has the field's number after the new one.
                let after = one.values.after.as_str();
                let names = [Some(after), after.rsplit_once('=').map(|(name, _)| name)];
                let to = names.into_iter().flatten().find_map(|name| facts.columns.find(name));
                renames
                    .0
                    .entry(one.column.clone())
                    .or_default()
                    .extend(to.map(|to| to.name.clone()));
            }
        }
        renames
    }

    /// In the order in which they can be made. A missed rename shows in a name that the project no
    /// longer declares, where the table lacks the name that it became.
    pub fn missed_by(&self, table: &Schema, declared: &Schema) -> Vec<Rename> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let declared = ByName::new(declared);
        let mut names: HashSet<_> = table.columns.iter().map(|column| key(&column.name)).collect();
        let mut missed = Vec::new();
        for column in table.columns.iter().filter(|column| declared.get(&column.name).is_none()) {
            // Its new name may be taken by a column that was renamed with it.
            let (mut chain, mut from) = (Vec::new(), column.name.clone());
            while let Some(to) = self.last_name(&from, &declared, &names)
                && chain.len() < self.0.len()
            {
                let is_free = !names.contains(&key(&to));
                chain.push(Rename { from: std::mem::replace(&mut from, to.clone()), to });
                if is_free {
                    names.remove(&key(&column.name));
                    names.insert(key(&from));
                    missed.extend(chain.into_iter().rev());
                    break;
                }
            }
        }
        missed
    }

    /// Follows one rename after another, as far as a name that is declared or that the table has.
    fn last_name(
        &self,
        from: &str,
        declared: &ByName,
        on_table: &HashSet<String>,
    ) -> Option<String> {
        let (mut seen, mut last) = (HashSet::from_iter([key(from)]), None::<&String>);
        while let Some(names) = self.0.get(&key(last.map_or(from, String::as_str))) {
            let mut fresh = names.iter().filter(|name| !seen.contains(&key(name)));
            let own = fresh.clone().find(|name| declared.get(name).is_some());
            let Some(next) = own.or_else(|| fresh.next()) else { break };
            if own.is_some() {
                return Some(next.clone());
            } else if on_table.contains(&key(next)) {
                return None;
            }
            seen.insert(key(next));
            last = Some(next);
        }
        last.cloned()
    }
}

fn key(name: &str) -> String {
    fold_case(name).into_owned()
}
