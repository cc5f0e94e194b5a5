//! Where one entry's table is, at the top level and in each environment.

use std::collections::BTreeSet;

use crate::schema::Place;

/// Empty where there is no config to say.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Places {
    /// The table in each environment, where `None` is the top level.
    pub current: Vec<(Option<String>, Place)>,
    /// The tables that one environment has left, while another kept the same columns.
    pub former: BTreeSet<Place>,
}

impl Places {
    pub fn in_env(&self, name: Option<&str>) -> Option<&Place> {
        self.current.iter().find(|(env, _)| env.as_deref() == name).map(|(_, place)| place)
    }

    pub fn tables(&self) -> impl Iterator<Item = &Place> {
        self.current.iter().map(|(_, place)| place)
    }

    /// Whether one of these is, or was, that table, as far as can be told.
    pub fn include(&self, table: &Place) -> bool {
        self.current.is_empty() || self.tables().chain(&self.former).any(|own| own.may_be(table))
    }

    /// Whether some environment reaches a table of `earlier`.
    pub fn continue_from(&self, earlier: &Self) -> bool {
        self.current.is_empty() || self.tables().any(|table| earlier.include(table))
    }

    /// Adds to the former tables those of `earlier` that no environment reaches any more.
    pub fn remember(&mut self, earlier: &Self) {
        for table in earlier.tables().chain(&earlier.former) {
            if !self.include(table) {
                self.former.insert(table.clone());
            }
        }
    }

    /// The first environment's table that differs from `earlier`, before and after.
    pub fn first_move<'a>(&'a self, earlier: &'a Self) -> Option<(&'a Place, &'a Place)> {
        self.current.iter().find_map(|(env, new)| {
            let old = earlier.in_env(env.as_deref())?;
            if old.may_be(new) { None } else { Some((old, new)) }
        })
    }
}
