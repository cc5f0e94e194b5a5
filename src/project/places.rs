//! Where one entry's table is, at the top level and in each environment.

use super::config::{Config, Entry};
use crate::table::Place;

/// Empty where there is no config to say.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Places(pub Vec<(Option<String>, Place)>);

impl Places {
    pub fn of(config: &Config, entry: &Entry) -> Self {
        if config.path.is_none() {
            return Self::default();
        }
        let envs = std::iter::once(None).chain(config.envs.keys().cloned().map(Some));
        // An environment that fails to restate the table does not reach it.
        Self(
            envs.filter_map(|env| {
                Some((env.clone(), config.place_of(entry, env.as_deref()).ok()?))
            })
            .collect(),
        )
    }

    pub fn top_level(&self) -> Option<&Place> {
        self.0.iter().find(|(env, _)| env.is_none()).map(|(_, place)| place)
    }

    /// Whether some environment reaches a table that one of `earlier` did, as far as can be told.
    pub fn continues(&self, earlier: &Self) -> bool {
        let reaches = |old: &Place| self.0.iter().any(|(_, new)| may_be_same(old, new));
        self.0.is_empty() || earlier.0.is_empty() || earlier.0.iter().any(|(_, old)| reaches(old))
    }

    /// Whether some environment has this table, as far as can be told.
    #[cfg(feature = "cli")]
    pub fn reaches(&self, table: Place) -> bool {
        self.continues(&Self(vec![(None, table)]))
    }

    /// The first environment's table that differs from `earlier`, before and after.
    pub fn first_move<'a>(&'a self, earlier: &'a Self) -> Option<(&'a Place, &'a Place)> {
        self.0.iter().find_map(|(env, new)| {
            let (_, old) = earlier.0.iter().find(|(other, _)| other == env)?;
            if may_be_same(old, new) { None } else { Some((old, new)) }
        })
    }
}

/// To state a project or a dataset that was left open moves nothing.
fn may_be_same(a: &Place, b: &Place) -> bool {
    let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
    agree(&a.project, &b.project) && agree(&a.dataset, &b.dataset) && a.table == b.table
}
