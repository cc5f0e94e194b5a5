//! Seeded random histories, judged by the test's own record of which field filled which column.
//!
//! `HISTORIES=1000 cargo test model` runs more than the usual sample, and `FIRST_SEED` others.

mod world;

use std::collections::{BTreeMap, BTreeSet};

use bqschemaupdater::build::Builder;
use bqschemaupdater::{Change, Consent, Error, Format, Project, Report, Rule, Severity, Store};
use fastrand::Rng;

use crate::support::{Sandbox, flatten};
use world::{Edit, Id, TABLES, Type, World};

const STEPS: usize = 10;
const MOST_REMEDIES: usize = 60;

/// What a column of the warehouse has been filled with.
struct Filled {
    fields: Vec<Id>,
    ty: Type,
    values: Vec<(String, u32)>,
    holds: BTreeSet<Id>,
    is_tagged: bool,
    /// A waiver has said that fields of the same name are the same.
    is_pardoned: bool,
}

struct History {
    sandbox: Sandbox,
    rng: Rng,
    fresh: u32,
    world: World,
    /// The world that the files in git describe.
    recorded: World,
    warehouse: BTreeMap<(usize, String), Filled>,
    log: Vec<String>,
    seen: BTreeMap<String, usize>,
}

fn refusals(report: &Report) -> Vec<(&str, &Change)> {
    let refused = report.changes().filter(|(_, change)| change.severity() == Severity::Error);
    refused.filter(|(_, change)| change.rule() != Rule::SchemaFileStale).collect()
}

fn summary(report: Option<&Report>) -> Vec<String> {
    let refusals = report.map(refusals).unwrap_or_default();
    refusals
        .iter()
        .map(|(table, change)| format!("{table} {} {}", change.rule(), change.column()))
        .collect()
}

impl History {
    fn run(seed: u64) -> BTreeMap<String, usize> {
        let mut history = Self {
            sandbox: Sandbox::new(),
            rng: Rng::with_seed(seed),
            fresh: 10,
            world: World::new(),
            recorded: World::new(),
            warehouse: BTreeMap::new(),
            log: vec![format!("seed {seed}")],
            seen: BTreeMap::new(),
        };
        history.sandbox.commit();
        history.settle();
        history.ship();
        for _ in 0..STEPS {
            match history.rng.u8(..8) {
                0 => history.merge(),
                1 => history.skip_hook(),
                _ => history.step(),
            }
        }
        std::mem::take(&mut history.seen)
    }

    fn note(&mut self, event: impl ToString) {
        self.log.push(event.to_string());
        *self.seen.entry(event.to_string()).or_default() += 1;
    }

    fn load(&self) -> Project {
        self.sandbox
            .write("m.proto", self.world.proto())
            .write("bqschema.toml", self.world.config());
        Project::load(self.sandbox.root.join("bqschema.toml")).unwrap()
    }

    /// Makes one edit for which `wanted` holds. Returns it, and whether it is harmless.
    fn edit(&mut self, wanted: impl Fn(&Edit) -> bool) -> (Edit, bool) {
        loop {
            self.fresh += 1;
            let Some((edit, is_harmless)) = self.world.choose(&mut self.rng, self.fresh) else {
                continue;
            };
            let mut world = self.world.clone();
            if wanted(&edit) && world.apply(&edit).is_some() {
                self.world = world;
                self.log.push(format!("{edit:?}"));
                return (edit, is_harmless);
            }
        }
    }

    /// The refusals, on which every caller must agree.
    fn ask_everyone(&self) -> Vec<String> {
        let (project, config) = (self.load(), self.sandbox.root.join("bqschema.toml"));
        let verdict = summary(Some(&project.check().unwrap().report));
        self.sandbox.git("add -A");
        let staged = Project::builder().config(&config).staged().load().unwrap().check().unwrap();
        assert_eq!(summary(Some(&staged.report)), verdict);

        let mut builder = Builder::new();
        builder
            .config(&config)
            .out_dir(self.sandbox.root.join("../out"))
            .emit_rerun_if_changed(false);
        let errors = [
            project.export(Format::Terraform).err(),
            project.checked_tables().err(),
            builder.compile().err(),
        ];
        for error in errors {
            assert_eq!(summary(error.as_ref().and_then(Error::report)), verdict, "{error:?}");
        }
        let one_by_one = TABLES.map(|table| {
            summary(Some(
                &Project::builder()
                    .config(&config)
                    .only(table)
                    .load()
                    .unwrap()
                    .check()
                    .unwrap()
                    .report,
            ))
        });
        assert_eq!(one_by_one.concat(), verdict);
        verdict
    }

    fn step(&mut self) {
        let records_before = self.world.records();
        let (edit, is_harmless) = self.edit(|_| true);
        // A message that gets its first column brings back the RECORDs that hold it, whose fields
        // may have been replaced meanwhile.
        let is_harmless = is_harmless && self.world.records().is_subset(&records_before);
        // A new field of a message that is tagged as a whole is itself tagged.
        let has_tagged_message = self
            .warehouse
            .values()
            .any(|filled| filled.is_tagged && matches!(filled.ty, Type::Message(_)));
        let is_harmless = is_harmless && !(has_tagged_message && matches!(edit, Edit::Add(..)));
        let verdict = self.ask_everyone();
        assert!(!is_harmless || verdict.is_empty(), "a harmless edit is refused: {verdict:?}");
        self.settle();
        self.ship();
    }

    /// Commits one edit unchecked, and makes another. Nothing can tell a field that is renumbered,
    /// or replaced under its own name, across two such edits.
    fn skip_hook(&mut self) {
        let is_traceable = |edit: &Edit| !matches!(edit, Edit::Renumber(..) | Edit::Reuse(..));
        self.note("skipped hook");
        self.edit(is_traceable);
        self.load();
        self.sandbox.commit();
        self.ask_everyone();
        self.edit(is_traceable);
        self.ask_everyone();
        self.settle();
        self.ship();
    }

    fn merge(&mut self) {
        let merges_cleanly = |edit: &Edit| {
            matches!(
                edit,
                Edit::Add(..)
                    | Edit::Set(..)
                    | Edit::AddValue(_)
                    | Edit::Delete { reserves_name: true, .. }
            )
        };
        let base = self.world.clone();
        self.sandbox.git("checkout -qB topic");
        let (theirs, _) = self.edit(merges_cleanly);
        self.settle();
        let their_columns = self.filed_columns();
        self.sandbox.git("checkout -q main");
        (self.world, self.recorded) = (base.clone(), base);
        self.edit(merges_cleanly);
        self.settle();
        self.ship();

        let operation = self
            .rng
            .choice(["merge --no-commit --no-ff", "merge --squash", "cherry-pick -n"])
            .unwrap();
        let mut merged = self.world.clone();
        // An edit that the other side has overtaken is no merge worth making.
        if merged.apply(&theirs).is_none()
            || matches!(theirs, Edit::Set(..)) && merged.config() == self.world.config()
        {
            return;
        }
        self.note(operation);
        self.sandbox.try_git(&format!("{operation} topic"));
        self.world = merged;
        self.settle();
        if operation.contains("--no-ff") {
            assert!(self.filed_columns().is_superset(&their_columns), "the merge lost a column");
        }
        self.ship();
    }

    /// Follows the help until `generate` passes, and commits.
    fn settle(&mut self) {
        for _ in 0..MOST_REMEDIES {
            let report = self.load().generate().unwrap().report;
            let refusals = refusals(&report);
            if let Some((_, change)) = self.rng.choice(refusals) {
                self.note(change.rule());
                self.follow(change.help().unwrap());
                continue;
            }
            assert!(!self.load().check().unwrap().report.is_refused(), "stale after generate");
            self.sandbox.commit();
            assert!(!self.load().check().unwrap().report.is_refused(), "refused once committed");
            return;
        }
        panic!("the help leads in a circle");
    }

    fn follow(&mut self, help: &str) {
        self.log.push(help.to_owned());
        let (advice, pasted) = help.split_once('\n').unwrap_or((help, ""));
        let mut lines: Vec<_> = pasted.lines().collect();
        let config = self.world.config();
        let is_merging = self.sandbox.root.join(".git/MERGE_HEAD").exists();
        if pasted.is_empty() || (pasted.starts_with("[[") && !is_merging && self.rng.bool()) {
            // Every such help starts by saying to undo the edit.
            self.world = self.recorded.clone();
        } else if pasted.starts_with("[[") {
            self.world.waivers += &format!("{pasted}\n");
        } else if let Some(names) = pasted.strip_prefix("reserved ") {
            let message = self
                .world
                .messages
                .iter_mut()
                .find(|m| advice.ends_with(&format!("t.{}:", m.name)));
            message
                .unwrap()
                .reserved_names
                .extend(names.split('"').skip(1).step_by(2).map(str::to_owned));
        } else {
            let heading = match advice.trim_end_matches(':').rsplit_once(".toml:") {
                Some((_, line)) => config.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap(),
                None => {
                    assert!(!config.contains(lines[0]), "TOML takes each heading once");
                    lines.remove(0)
                }
            };
            let paths = self.world.paths_under(heading);
            assert!(!paths.is_empty(), "{heading} names no field");
            for path in paths {
                for (key, value) in lines.iter().map(|line| line.split_once(" = ").unwrap()) {
                    // A table's own key is stronger than one in `[fields]`.
                    if !heading.starts_with("[fields") || self.world.setting(&path, key).is_none() {
                        self.world.set(path.clone(), key, value);
                    }
                }
            }
            self.world.drop_dead_overrides();
        }
    }

    fn filed_columns(&self) -> BTreeSet<(usize, String)> {
        let mut columns = BTreeSet::new();
        for (index, table) in TABLES.iter().enumerate() {
            let schema =
                serde_json::from_str(&self.sandbox.read(&format!("schemas/{table}.json"))).unwrap();
            columns
                .extend(flatten(&schema).into_iter().map(|(path, _)| (index, path.to_lowercase())));
        }
        columns
    }

    /// Fills the warehouse from a state that has passed, which must mix and open nothing.
    fn ship(&mut self) {
        let columns = self.world.columns();
        let tagged_now =
            columns.iter().filter(|column| column.is_tagged).map(|column| &column.fields);
        let tagged_before =
            self.warehouse.values().filter(|filled| filled.is_tagged).map(|filled| &filled.fields);
        let tagged: BTreeSet<Id> =
            tagged_now.chain(tagged_before).map(|fields| *fields.last().unwrap()).collect();
        if self.world.waivers.contains("column-renamed") {
            self.warehouse.values_mut().for_each(|filled| filled.is_pardoned = true);
        }
        for column in columns {
            let (key, name) = ((column.table, column.name.clone()), &column.name);
            let old = self.warehouse.remove(&key);
            let is_tagged = column.is_tagged || old.as_ref().is_some_and(|old| old.is_tagged);
            let mut holds = old.as_ref().map(|old| old.holds.clone()).unwrap_or_default();
            for id in &column.holds {
                let is_opened = holds.insert(*id)
                    && tagged.contains(id)
                    && !is_tagged
                    && !column.is_declared_open;
                assert!(
                    !is_opened
                        || old
                            .as_ref()
                            .is_some_and(|old| old.is_pardoned && old.fields != column.fields),
                    "{name} opens the tagged field {id}"
                );
            }
            if let Some(old) = old {
                assert!(old.fields == column.fields || old.is_pardoned, "{name} mixes two fields");
                let is_renamed = |(name, number): &(String, u32)| {
                    self.world.values.iter().any(|now| now.1 == *number && now.0 != *name)
                };
                let means_the_same = match (old.ty, column.ty) {
                    (Type::Enum, Type::Enum) => !old.values.iter().any(is_renamed),
                    (Type::Int32, Type::Int64) => true,
                    (before, after) => before == after,
                };
                assert!(
                    means_the_same || !self.world.waivers.is_empty(),
                    "{name} means something else"
                );
            }
            let filled = Filled {
                fields: column.fields,
                ty: column.ty,
                values: self.world.values.clone(),
                holds,
                is_tagged,
                is_pardoned: false,
            };
            self.warehouse.insert(key, filled);
        }
        let filed = self.filed_columns();
        assert!(
            self.warehouse.keys().all(|key| filed.contains(key)),
            "the files have lost a column"
        );

        let apply = async {
            let (store, consent) = (
                Store::local(self.sandbox.root.join("../live")),
                Consent::new().allow_policy_tag_change(),
            );
            store.plan(self.load().checked_tables()?, consent).await?.apply().await
        };
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(apply).unwrap();

        self.world.waivers.clear();
        self.recorded = self.world.clone();
        self.load();
        self.sandbox.commit();
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (proto, config) = (self.world.proto(), self.world.config());
            eprintln!(
                "{}\n{proto}\n{config}\n{}",
                self.log.join("\n"),
                self.sandbox.read("schemas/t.lock")
            );
        }
    }
}

#[test]
fn no_passing_step_mixes_or_opens_data() {
    let count: u64 = std::env::var("HISTORIES").map_or(24, |count| count.parse().unwrap());
    let first: u64 = std::env::var("FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let run = |seed| std::panic::catch_unwind(|| History::run(seed)).map_err(|_| seed);
    let halves = [first, first + 1].map(|half| {
        std::thread::spawn(move || (half..first + count).step_by(2).map(run).collect::<Vec<_>>())
    });
    let (mut seen, mut failed) = (BTreeMap::<_, usize>::new(), Vec::new());
    for result in halves.into_iter().flat_map(|half| half.join().unwrap()) {
        match result {
            Ok(events) => events
                .into_iter()
                .for_each(|(event, times)| *seen.entry(event).or_default() += times),
            Err(seed) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    println!("{seen:?}");
    for event in
        ["column-renamed", "column-removed", "column-unprotected", "skipped hook", "merge --squash"]
    {
        assert!(seen.contains_key(event), "no history had {event}: {seen:?}");
    }
}
