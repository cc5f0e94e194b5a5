//! The findings on tables that have left the config.

use super::Project;
use super::evidence::Evidence;
use crate::error::Result;
use crate::evolve::{Change, ChangeKind, TableReport, Target};
use crate::lock::{Case, Later, Origin, Requests, SharedFacts, Waivers};
use crate::source::Source;

impl Project {
    /// An accepted removal is recorded in `shared`, with the rest of its table's facts.
    pub(super) fn removed_tables(
        &self,
        evidence: &Evidence,
        shared: &mut SharedFacts,
        requests: &Requests,
    ) -> Result<Vec<TableReport>> {
        let keys = evidence.parents.first().map(|parent| parent.baseline.removed(self));
        let Some(keys) = keys.filter(|keys| !keys.is_empty()) else { return Ok(Vec::new()) };
        let position = self.config.path.as_ref().map(|path| Source::new(path, "").at_line(1));
        let (leaving, earlier) = (evidence.leaving(self)?, evidence.shared());
        let mut reports = Vec::new();
        for table in keys {
            let removal = Change::to_table(ChangeKind::TableRemoved, Target::File).at(&position);
            let mut changes = vec![removal];
            if let Some(before) = leaving.iter().find(|facts| facts.left_by() == Some(&table))
                && let Some(left) =
                    shared.left_tables.iter_mut().find(|left| left.places == before.places)
            {
                let later = Later { facts: left.clone(), origin: Origin::Uncommitted };
                let case = Case {
                    baselines: vec![before.clone()],
                    // The table may have been removed once before, and that acceptance is used up.
                    predecessor: earlier
                        .left_tables
                        .iter()
                        .find(|old| old.places == before.places)
                        .cloned(),
                    laters: vec![later],
                    ..Case::default()
                };
                let mut waivers = Waivers::of(&case);
                waivers.settle(&mut changes, &[], &|change| requests.grounds_for(&table, change));
                left.acceptances.retain(|one| one.rule != changes[0].rule());
                left.acceptances.extend(waivers.recorded);
            }
            reports.push(TableReport { table, changes });
        }
        Ok(reports)
    }
}
