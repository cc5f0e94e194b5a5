//! Seeded random histories, judged by the test's own record of all that the tables have held.
//!
//! `HISTORIES=1000 cargo test model` runs more than the usual sample, and `FIRST_SEED` others.

mod edits;
mod remedies;
mod warehouse;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use bqschemaupdater::build::Builder;
use bqschemaupdater::{Change, Consent, Error, Format, Project, Report, Rule, Severity, Store};
use fastrand::Rng;

use crate::support::{Sandbox, flatten};
use edits::{Edit, IDS_PER_EDIT};
use warehouse::{Pardon, Warehouse};
use world::{TABLES, Type, World};

const STEPS: usize = 12;

struct History {
    sandbox: Sandbox,
    rng: Rng,
    fresh: u32,
    world: World,
    /// The world that the files in git describe.
    recorded: World,
    warehouse: Warehouse,
    /// The refusals that were waived since the tables were last filled.
    pardons: Vec<Pardon>,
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
            fresh: 0,
            world: World::new(),
            recorded: World::new(),
            warehouse: Warehouse::default(),
            pardons: Vec::new(),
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
            let fresh = self.fresh + IDS_PER_EDIT;
            let Some((edit, is_harmless)) = self.world.choose(&mut self.rng, fresh) else {
                continue;
            };
            let mut world = self.world.clone();
            if wanted(&edit) && world.apply(&edit).is_some() {
                (self.world, self.fresh) = (world, fresh);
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
        // A new field of a message that is protected as a whole is itself protected.
        let is_message =
            |id| self.world.field(id).is_some_and(|f| matches!(f.ty, Type::Message(_)));
        let has_protected_message = self.warehouse.protected.iter().copied().any(is_message);
        let is_harmless = is_harmless && !(has_protected_message && matches!(edit, Edit::Add(..)));
        let verdict = self.ask_everyone();
        assert!(!is_harmless || verdict.is_empty(), "a harmless edit is refused: {verdict:?}");
        self.settle();
        self.ship();
    }

    /// Commits one edit unchecked, and makes another. Nothing can tell a field or a value that is
    /// renumbered, or replaced under its own name or number, across two such edits.
    fn skip_hook(&mut self) {
        let is_traceable = |edit: &Edit| {
            !matches!(edit, Edit::Renumber(..) | Edit::Reuse(..) | Edit::ReuseValueNumber(..))
        };
        self.note("skipped hook");
        let (first, _) = self.edit(is_traceable);
        self.load();
        self.sandbox.commit();
        self.ask_everyone();
        // If a name has moved, and its old number then goes or gets another type, that is a renumbering.
        let has_moved_name = matches!(first, Edit::RenameAndReplace(..) | Edit::Swap(..));
        let frees_number = |edit: &Edit| matches!(edit, Edit::Retype(..) | Edit::Delete { .. });
        self.edit(|edit| is_traceable(edit) && !(has_moved_name && frees_number(edit)));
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
                    | Edit::AddValue(..)
                    | Edit::RemoveValue(_)
                    | Edit::Delete { reserves_name: true, .. }
            )
        };
        let base = self.world.clone();
        self.sandbox.git("checkout -qB topic");
        let (theirs, _) = self.edit(merges_cleanly);
        self.settle();
        let (their_columns, their_pardons) =
            (self.filed_columns(), std::mem::take(&mut self.pardons));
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
        (self.world, self.pardons) = (merged, their_pardons);
        self.settle();
        if operation.contains("--no-ff") {
            assert!(self.filed_columns().is_superset(&their_columns), "the merge lost a column");
        }
        self.ship();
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

    fn ship(&mut self) {
        self.warehouse.fill(&self.world, &std::mem::take(&mut self.pardons));
        let filed = self.filed_columns();
        for (table, version) in self.world.versions.into_iter().enumerate() {
            for column in self.warehouse.columns_of(table, version) {
                assert!(filed.contains(&(table, column.to_owned())), "the files lost {column}");
            }
        }

        let apply = async {
            let (store, consent) = (
                Store::local(self.sandbox.root.join("../live")),
                Consent::new().allow_policy_tag_change(),
            );
            store.plan(self.load().checked_tables()?, consent).await?.apply().await
        };
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(apply).unwrap();

        self.recorded = self.world.clone();
        self.load();
        self.sandbox.commit();
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (proto, config) = (self.world.proto(), self.world.config());
            let locks = self.sandbox.try_git("grep -h '' HEAD -- schemas/*.lock").stdout;
            eprintln!("{}\n{proto}\n{config}\n{locks}", self.log.join("\n"));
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
    for event in [
        "pasted column-renamed",
        "pasted column-removed",
        "pasted column-unprotected",
        "accept",
        "allow",
        "printed command",
        "skipped hook",
        "merge --squash",
    ] {
        assert!(seen.contains_key(event), "no history had {event}: {seen:?}");
    }
}
