//! Gathers all that is known of a project's past, in the form that the lock takes.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::baseline::{Baseline, Conflicts, Earlier};
use super::table_files::{SHARED_LOCK, StoredTable, shared_versions};
use super::{Project, ProjectTable};
use crate::error::Result;
use crate::files::{Files, MAX_DATA_MIB};
use crate::git::{History, Revision};
use crate::lock::{
    Case, Later, Origin, Scope, SharedFacts, Status, TableFacts, Types, merge, text,
};
use crate::schema::Schema;

#[derive(Default)]
pub(crate) struct Evidence<'a> {
    /// The states that the project comes from. There are several in a merge.
    pub(super) parents: Vec<Parent<'a>>,
    /// Commits that are not judged against, but whose facts must not be lost.
    later_commits: Vec<(&'a Revision, Origin)>,
    /// Whether the files in `schema_dir` may differ from the baseline's.
    has_later_files: bool,
    /// What `adopt` saw of the tables that no parent knows, by their keys.
    pub adopted: HashMap<String, TableFacts>,
    adopted_types: Types,
    /// The columns that tables have been seen to have, by their keys.
    pub seen: HashMap<String, Arc<Schema>>,
}

pub(super) struct Parent<'a> {
    pub baseline: Baseline<'a>,
    /// For each parent but the first, where it forked from the first.
    fork: Option<Baseline<'a>>,
}

impl<'a> Evidence<'a> {
    /// The files in `schema_dir`, and no git.
    pub(super) fn of_files(project: &'a Project, conflicts: Conflicts) -> Result<Self> {
        let baseline = Baseline::of_files(project, conflicts)?;
        Ok(Self { parents: vec![Parent { baseline, fork: None }], ..Self::default() })
    }

    pub fn at(revision: &'a Revision, project: &'a Project) -> Result<Self> {
        let parent = Parent { baseline: Baseline::at(revision, project)?, fork: None };
        Ok(Self { parents: vec![parent], has_later_files: true, ..Self::default() })
    }

    pub fn of_history(project: &'a Project, history: &'a History) -> Result<Self> {
        let Some((first, others)) = history.parents.split_first() else {
            return Self::of_files(project, Conflicts::Join);
        };
        let mut evidence = Self::at(&first.revision, project)?;
        for parent in others {
            let fork = parent.fork.as_ref().map(|fork| Baseline::at(fork, project)).transpose()?;
            evidence
                .parents
                .push(Parent { baseline: Baseline::at(&parent.revision, project)?, fork });
        }
        evidence
            .later_commits
            .extend(history.descendant.iter().map(|head| (head, Origin::Descendant)));
        evidence
            .later_commits
            .extend(history.incoming.iter().map(|commit| (commit, Origin::Incoming)));

        let new_tables: Vec<_> =
            project.tables.iter().filter(|table| !evidence.knows(table.name())).collect();
        if !new_tables.is_empty() {
            let on_disk = Baseline::of_files(project, Conflicts::Join)?;
            for table in new_tables.into_iter().filter(|table| on_disk.is_adopted(table.name())) {
                let facts = on_disk.of(table.name(), &table.schema)?.continued.pop();
                evidence.adopted.extend(facts.map(|facts| (table.name().to_owned(), facts)));
            }
            if !evidence.adopted.is_empty() {
                evidence.adopted_types = on_disk.shared.types;
            }
        }
        Ok(evidence)
    }

    pub fn knows(&self, key: &str) -> bool {
        self.parents.iter().any(|parent| parent.baseline.knows(key))
    }

    /// Adds the table's past to a case that so far holds only today's declaration.
    pub fn case(&self, project: &Project, table: &ProjectTable, mut case: Case) -> Result<Case> {
        let key = table.name();
        let unchanged = match &self.parents[..] {
            [only] => only.baseline.of_unchanged(project, key, &case.declared),
            _ => None,
        };
        let mut trees: Vec<(&dyn Files, _)> = Vec::new();
        trees.extend(
            self.later_commits.iter().map(|&(commit, origin)| (commit as &dyn Files, origin)),
        );
        if self.has_later_files && unchanged.is_none() {
            trees.push((project.files(), Origin::Uncommitted));
        }
        for (files, origin) in trees {
            case.laters.extend(self.later_table(project, table, files, origin)?);
        }
        case.laters.extend(self.seen.get(key).map(|columns| Later {
            facts: TableFacts { columns: columns.clone(), ..TableFacts::default() },
            origin: Origin::Uncommitted,
        }));
        match (unchanged, self.adopted.get(key)) {
            (_, Some(adopted)) => {
                case.baselines.push(TableFacts { status: Status::Uncommitted, ..adopted.clone() })
            }
            (Some(facts), None) => case.baselines.push(facts),
            (None, None) => self.add_baselines(table, &mut case)?,
        }
        Ok(case)
    }

    fn later_table(
        &self,
        project: &Project,
        table: &ProjectTable,
        files: &dyn Files,
        origin: Origin,
    ) -> Result<Vec<Later<TableFacts>>> {
        let Some(paths) = project.paths_of(table) else { return Ok(Vec::new()) };
        let known = self.parents.first().and_then(|parent| parent.baseline.lock_of(table.name()));
        if known.is_some_and(|lock| files.holds(&paths.lock, &lock.text)) {
            return Ok(Vec::new());
        }
        let stored = StoredTable::read(files, &paths)?;
        if origin == Origin::Uncommitted
            && stored.lock.as_ref().is_some_and(|lock| !text::may_hold_past(&lock.text))
            && stored.schema.as_ref().is_none_or(|file| file.conflict_marker().is_none())
        {
            return Ok(Vec::new());
        }
        from_origin(stored.versions(), origin)
    }

    pub fn add_baselines(&self, table: &ProjectTable, case: &mut Case) -> Result<()> {
        let load = |baseline: &Baseline| baseline.of(table.name(), &table.schema);
        // For each parent, the first table that the entry reaches there, and the same at the fork.
        let mut versions = Vec::new();
        for Parent { baseline, fork } in &self.parents {
            let Earlier { continued, predecessor } = load(baseline)?;
            let at_fork = fork
                .as_ref()
                .map(load)
                .transpose()?
                .and_then(|fork| fork.continued.into_iter().next());
            let mut continued = continued.into_iter();
            versions.push((continued.next(), at_fork));
            case.baselines.extend(continued);
            case.predecessor = case.predecessor.take().or(predecessor);
        }
        if let [(only, _)] = &mut versions[..] {
            case.baselines.splice(..0, only.take());
            return Ok(());
        }

        let present: Vec<_> = versions
            .iter()
            .filter_map(|(facts, fork)| Some((facts.as_ref()?, fork.as_ref())))
            .collect();
        let Some(((first, _), others)) = present.split_first() else { return Ok(()) };
        let merged = others
            .iter()
            .fold((*first).clone(), |ours, (theirs, fork)| merge::tables(ours, theirs, *fork));
        let mut views: Vec<_> = others
            .iter()
            .map(|(theirs, fork)| merge::tables((*theirs).clone(), &merged, *fork))
            .collect();
        views.insert(0, merged);
        let columns: Vec<_> = versions
            .iter()
            .map(|(facts, _)| facts.as_ref().map_or(Schema::EMPTY, |facts| &facts.columns))
            .collect();
        for view in &mut views {
            merge::note_column_sides(Arc::make_mut(&mut view.columns), &columns);
        }
        case.merged_acceptances =
            merge::one_sided_acceptances(&Vec::from_iter(present.iter().map(|(facts, _)| *facts)));
        case.baselines.splice(..0, views);
        Ok(())
    }

    /// The shared facts of all the parents together.
    pub fn shared(&self) -> Cow<'_, SharedFacts> {
        let Some((first, others)) = self.parents.split_first() else { return Cow::default() };
        let (mut shared, nothing) = (Cow::Borrowed(&first.baseline.shared), SharedFacts::default());
        for Parent { baseline, fork } in others {
            merge::shared(
                shared.to_mut(),
                &baseline.shared,
                fork.as_ref().map_or(&nothing, |fork| &fork.shared),
            );
        }
        if !others.is_empty() {
            let parents: Vec<_> =
                self.parents.iter().map(|parent| &parent.baseline.shared).collect();
            merge::note_shared_sides(shared.to_mut(), &parents);
        }
        for (ty, facts) in &self.adopted_types {
            shared.to_mut().types.entry(ty.clone()).or_insert_with(|| facts.clone());
        }
        shared
    }

    pub fn later_shared(&self, project: &Project) -> Result<Vec<Later<SharedFacts>>> {
        let Some(folder) = &project.config.schema_dir else { return Ok(Vec::new()) };
        let (path, mut laters) = (folder.join(SHARED_LOCK), Vec::new());
        let mut known = Vec::from_iter(
            self.parents.first().and_then(|parent| parent.baseline.shared_file.clone()),
        );
        let commits =
            self.later_commits.iter().map(|&(commit, origin)| (commit as &dyn Files, origin));
        for (files, origin) in
            commits.chain(self.has_later_files.then(|| (project.files(), Origin::Uncommitted)))
        {
            let Some(file) = files.read_text(&path, MAX_DATA_MIB)? else { continue };
            if known.iter().all(|known| known.text != file.text) {
                laters.extend(from_origin(shared_versions(&file), origin)?);
                known.push(file);
            }
        }
        Ok(laters)
    }

    pub fn leaving(&self, project: &Project) -> Result<Vec<TableFacts>> {
        let each = self.parents.iter().map(|parent| parent.baseline.leaving(project));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// A commit's files cannot be mended, so a fault in those is passed over.
fn from_origin<T>(versions: Result<Vec<Later<T>>>, origin: Origin) -> Result<Vec<Later<T>>> {
    if origin == Origin::Uncommitted {
        return versions;
    }
    Ok(versions.unwrap_or_default().into_iter().map(|later| Later { origin, ..later }).collect())
}

impl Project {
    /// Another config may keep its tables in the same folder, and their facts in the same shared lock.
    /// `left` are the tables that this one's entries have left.
    pub(super) fn scope<'a>(&'a self, left: impl Iterator<Item = &'a TableFacts>) -> Result<Scope> {
        let Some(folder) = self.config.schema_dir.as_ref().filter(|_| self.unselected.is_empty())
        else {
            return Ok(Scope::Part);
        };
        let mut keys: HashSet<_> = self.entries().map(|entry| entry.key.as_str()).collect();
        keys.extend(left.filter_map(TableFacts::left_by));
        for file in self.files().list(folder)?.iter().filter(|file| file.name != SHARED_LOCK) {
            if file.name.strip_suffix(".lock").is_some_and(|key| !keys.contains(key))
                && let Ok(Some(lock)) =
                    self.files().read_text(&folder.join(&file.name), MAX_DATA_MIB)
                && text::is_ours(&lock.text)
                && let Some(place) = text::read_header(&lock)?.facts.places.in_env(None)
                && !self.entries().any(|entry| self.config.places_of(entry).include(place))
            {
                return Ok(Scope::Part);
            }
        }
        Ok(Scope::Whole)
    }
}
