//! Gets past each refusal as a user would: by pasting its help, by accepting it, or by undoing the edit.

use bqschemaupdater::{Accept, Change, Report, Rule};

use super::warehouse::Pardon;
use super::world::TABLES;
use super::{History, refusals};

const MOST_REMEDIES: usize = 60;

/// A refusal's table, rule and column.
type Refusal = (String, Rule, String);

fn named((table, change): (&str, &Change)) -> Refusal {
    (table.to_owned(), change.rule(), change.column().to_lowercase())
}

impl History {
    /// Follows the help until `generate` passes, and commits.
    pub fn settle(&mut self) {
        let mut meant = Vec::new();
        for _ in 0..MOST_REMEDIES {
            let report = self.load().generate().unwrap().report;
            let mut open = refusals(&report);
            open.retain(|refusal| !meant.contains(&named(*refusal)));
            match self.rng.choice(open) {
                Some(_) if self.may_accept_all(&report) => self.run_printed_command(&report),
                Some((table, change)) => {
                    meant.extend(self.follow(table, change));
                    continue;
                }
                None if report.is_refused() => self.accept(&report),
                None => {}
            }
            self.remove_unused_allows();
            let report = self.load().check().unwrap().report;
            assert!(!report.is_refused(), "refused after generate: {report}");
            self.sandbox.commit();
            assert!(!self.load().check().unwrap().report.is_refused(), "refused once committed");
            return;
        }
        panic!("the help leads in a circle");
    }

    /// A table cannot take another type, however much that was meant.
    fn may_accept_all(&mut self, report: &Report) -> bool {
        let has_retype = refusals(report).iter().any(|(_, one)| one.rule() == Rule::TypeChanged);
        !has_retype && self.rng.u8(..8) == 0
    }

    fn run_printed_command(&mut self, report: &Report) {
        self.note("printed command");
        let command = report.accept_command().unwrap();
        self.log.push(format!("{report}"));
        self.sandbox.run(command.strip_prefix("bqschemaupdater ").unwrap()).exits(0);
        refusals(report).into_iter().map(named).for_each(|refusal| self.pardon(refusal));
    }

    fn accept(&mut self, report: &Report) {
        self.note("accept");
        let mut accept = Accept::because("meant");
        for (table, rule, column) in refusals(report).into_iter().map(named) {
            accept = accept.matching(rule, format!("{table}.{column}"));
            self.pardon((table, rule, column));
        }
        assert!(!self.load().generate_accepting(&accept).unwrap().report.is_refused());
    }

    /// Returns the refusal if it is to be accepted once the others are dealt with.
    fn follow(&mut self, table: &str, change: &Change) -> Option<Refusal> {
        self.note(change.rule());
        let help = change.help().unwrap();
        self.log.push(format!("{table} {change}\n{help}"));
        let (has_paste, is_retype) = (help.contains('\n'), change.rule() == Rule::TypeChanged);
        let is_merging = self.sandbox.root.join(".git/MERGE_HEAD").exists();
        if (is_retype && !has_paste) || (!is_merging && self.rng.u8(..6) == 0) {
            self.log.push("undone".to_owned());
            self.world = self.recorded.clone();
            self.pardons.clear();
        } else if has_paste && (is_retype || self.rng.u8(..4) > 0) {
            self.note(format!("pasted {}", change.rule()));
            self.paste(help);
        } else if self.rng.u8(..3) == 0 {
            self.allow(named((table, change)));
        } else {
            self.log.push("meant".to_owned());
            return Some(named((table, change)));
        }
        None
    }

    fn paste(&mut self, help: &str) {
        let (config, mut place) = (self.world.config(), "");
        for line in help.lines() {
            if let Some(sentence) = line.strip_suffix(':') {
                place = match sentence.rsplit_once(".toml:") {
                    Some((_, at)) => config.lines().nth(at.parse::<usize>().unwrap() - 1).unwrap(),
                    None => sentence,
                };
            } else if line.starts_with('[') {
                assert!(!config.contains(line), "TOML takes each heading once");
                place = line;
            } else if let Some(names) = line.strip_prefix("reserved ") {
                let mut messages = self.world.messages.iter_mut();
                let message = messages.find(|own| place.ends_with(&format!("t.{}", own.name)));
                let names = names.split('"').skip(1).step_by(2).map(str::to_owned);
                message.unwrap().reserved_names.extend(names);
            } else {
                self.set_key(place, line);
            }
        }
        self.world.tidy();
    }

    fn set_key(&mut self, heading: &str, line: &str) {
        let (key, value) = line.split_once(" = ").unwrap();
        let paths = self.world.paths_under(heading);
        assert!(!paths.is_empty(), "{heading} names no field");
        for path in paths {
            // A table's own key is stronger than one in `[fields]`.
            if heading.starts_with("[fields") && self.world.setting(&path, key).is_some() {
                continue;
            }
            match value {
                "\"RECORD\"" => _ = self.world.overrides.get_mut(&path).unwrap().remove(key),
                _ => self.world.set(path, key, value),
            }
        }
    }

    fn allow(&mut self, refusal: Refusal) {
        self.note("allow");
        let (table, rule, column) = &refusal;
        let reason = format!("step-{}-only", self.log.len());
        let entry = format!(
            "[[tables.{table}.allow]]\nrule = '{rule}'\ncolumn = '{column}'\nreason = '{reason}'\n"
        );
        self.world.allows.push((reason, entry));
        self.pardon(refusal);
    }

    /// The entries that the lock has recorded stay for good, and must hide nothing later.
    fn remove_unused_allows(&mut self) {
        let locks =
            TABLES.map(|table| self.sandbox.read(&format!("schemas/{table}.lock"))).concat();
        self.world.allows.retain(|(reason, _)| locks.contains(reason));
    }

    fn pardon(&mut self, (table, rule, column): Refusal) {
        let table = TABLES.iter().position(|name| *name == table).unwrap();
        self.pardons.push(Pardon { table, column, rule: rule.to_string() });
    }
}
