//! The tables that a project's entries have left, as one environment sees them.

use foldhash::HashMap;

use super::Project;
use super::verdict::Judgement;
use crate::evolve::Dropped;
use crate::lock::TableFacts;
use crate::schema::{Place, Schema};
use crate::table::{LeftTable, TableId};

impl Project {
    /// For each verdict, the tables that its entry has left. Those of an entry that is gone go with the
    /// first, if they have a dropped column and every table is selected.
    pub(super) fn left_tables(&self, judgement: &Judgement) -> Vec<Vec<LeftTable>> {
        let verdicts = &judgement.verdicts;
        let indexes: HashMap<_, _> =
            verdicts.iter().enumerate().map(|(index, own)| (own.table.name(), index)).collect();
        let mut left = vec![Vec::new(); verdicts.len()];
        for facts in &judgement.shared.left_tables {
            let Some(place) = facts.places.in_env(self.env.as_deref()) else { continue };
            match facts.left_by().and_then(|key| indexes.get(key)) {
                Some(&index) => {
                    left[index].extend(self.left_table(
                        place,
                        facts,
                        &verdicts[index].table.entry.dropped,
                    ));
                }
                None if self.unselected.is_empty() && !left.is_empty() => {
                    let table = self.left_table(place, facts, &Dropped::default());
                    left[0].extend(
                        table
                            .filter(|table| !table.dropped.is_empty())
                            .map(|table| LeftTable { recorded: Default::default(), ..table }),
                    );
                }
                None => {}
            }
        }
        // The lock does not say which environment has left one of these, so its dataset must tell.
        for (verdict, left) in verdicts.iter().zip(&mut left) {
            let (facts, dropped) = (&verdict.facts, &verdict.table.entry.dropped);
            let Some(own) = facts.places.in_env(self.env.as_deref()) else { continue };
            let is_near =
                |place: &&Place| (&place.project, &place.dataset) == (&own.project, &own.dataset);
            let tables = facts.places.former.iter().filter(is_near);
            let tables = tables.filter_map(|place| self.left_table(place, facts, dropped));
            left.extend(tables.filter(|table| !table.dropped.is_empty()));
        }
        left
    }

    fn left_table(&self, place: &Place, facts: &TableFacts, listed: &Dropped) -> Option<LeftTable> {
        let mut dropped = listed.clone();
        if !self.config.dropped.is_empty() {
            dropped.add_fields(&self.config.dropped, &facts.columns, Schema::EMPTY, "");
        }
        // Another entry may have taken the table over, and then its own `dropped` decides.
        if !dropped.is_empty()
            && self
                .entries()
                .any(|entry| self.config.places_of(entry).tables().any(|own| own == place))
        {
            dropped = Dropped::default();
        }
        Some(LeftTable {
            id: TableId::of(place.clone()).ok()?,
            recorded: facts.columns.clone(),
            dropped,
        })
    }

    /// The environment that a table belongs to, if that is not the one of this run. `None` in the
    /// result stands for the config's top level.
    pub(super) fn other_env_of(
        &self,
        id: &TableId,
        judgement: &Judgement,
    ) -> Option<Option<String>> {
        let mut known: Vec<_> =
            self.entries().flat_map(|entry| self.config.places_of(entry).current).collect();
        known.extend(
            judgement.shared.left_tables.iter().flat_map(|left| left.places.current.clone()),
        );
        let table = Place::from(id.clone());
        let tests: [&dyn Fn(&Place) -> bool; 3] = [
            &|place| *place == table,
            &|place| (&place.project, &place.dataset) == (&table.project, &table.dataset),
            &|place| place.project == table.project,
        ];
        // The closest match decides, since environments may share a project or even a dataset.
        for is_match in tests {
            let envs: Vec<_> =
                known.iter().filter(|(_, place)| is_match(place)).map(|(env, _)| env).collect();
            if let Some(&first) = envs.first() {
                return (!envs.contains(&&self.env)).then(|| first.clone());
            }
        }
        None
    }
}
