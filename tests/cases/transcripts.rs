//! Plays each script in `testdata/GROUP/` and compares what a user would see with `snapshots/GROUP/`.
//!
//! In a script, `-- PATH --` starts a file, `# ` a remark that goes into the transcript, and `$ ` a
//! step: the program's arguments, or one of `commit`, `cat PATH`, `rm PATH`, `edit PATH FROM TO`,
//! `append PATH LINE...` and `columns ARGUMENTS`, which is `schema` with a line to a column.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Run, Sandbox, flatten, repository};

fn condensed(schema: &Value) -> String {
    let line = |(path, field): (String, &Value)| {
        let entries = field
            .as_object()
            .unwrap()
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "name" | "fields"));
        let words = entries.map(|(key, value)| match key.as_str() {
            "type" | "mode" => value.as_str().unwrap().to_owned(),
            _ => format!("{key}={value}"),
        });
        format!("{path} {}\n", words.collect::<Vec<_>>().join(" "))
    };
    flatten(schema).into_iter().map(line).collect()
}

fn shown(run: &Run) -> String {
    let stderr: String = run.stderr.lines().map(|line| format!("! {line}\n")).collect();
    format!("{stderr}{}[exit {}]\n", run.stdout, run.code)
}

fn step(sandbox: &Sandbox, line: &str) -> String {
    let words = shlex::split(line).unwrap();
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["commit"] => _ = sandbox.commit(),
        ["rm", path] => fs::remove_file(sandbox.root.join(path)).unwrap(),
        ["edit", path, from, to] => _ = sandbox.edit(path, from, &to.replace("\\n", "\n")),
        ["append", path, lines @ ..] => {
            _ = sandbox.write(path, sandbox.read(path) + &lines.join("\n") + "\n")
        }
        ["cat", path] if path.starts_with("schemas/") && path.ends_with(".json") => {
            return condensed(&serde_json::from_str(&sandbox.read(path)).unwrap());
        }
        ["cat", path] => return sandbox.read(path),
        ["columns", ..] => {
            let run = sandbox.run(&line.replacen("columns", "schema", 1));
            return shown(&Run {
                stdout: if run.code == 0 { condensed(&run.json()) } else { run.stdout.clone() },
                ..run
            });
        }
        _ => return shown(&sandbox.run(line)),
    }
    String::new()
}

fn play(script: &str) -> String {
    let sandbox = Sandbox::new();
    let mut transcript = String::new();
    let mut file = None;
    for line in script.lines() {
        if let Some(path) = line.strip_prefix("-- ").and_then(|rest| rest.strip_suffix(" --")) {
            sandbox.write(file.insert(path), "");
        } else if let Some(arguments) = line.strip_prefix("$ ") {
            transcript += &format!("{line}\n{}", step(&sandbox, arguments));
            file = None;
        } else if line.starts_with("# ") {
            transcript += &format!("\n{line}\n");
        } else if let Some(path) = file {
            sandbox.write(path, sandbox.read(path) + line + "\n");
        }
    }
    transcript
}

fn files_in(folder: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn name_of(path: &Path) -> String {
    path.file_stem().unwrap().to_str().unwrap().to_owned()
}

fn check(group: &str, script: &Path) {
    let transcript = play(&fs::read_to_string(script).unwrap());
    insta::with_settings!({
        snapshot_path => repository().join("snapshots").join(group),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, { insta::assert_snapshot!(name_of(script), transcript) });
}

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = Vec::new();
    for folder in files_in(&repository().join("testdata")).iter().filter(|path| path.is_dir()) {
        for script in files_in(folder) {
            let group = name_of(folder);
            let name = format!("{group}::{}", name_of(&script));
            trials.push(crate::trial(name, move || check(&group, &script)));
        }
    }
    trials
}
