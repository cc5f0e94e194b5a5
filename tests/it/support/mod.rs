pub mod rules;
pub mod server;
pub mod story;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_bqschemaupdater");
pub const TAG: &str = "projects/p/locations/us/taxonomies/1/policyTags/2";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A proto3 file in package `t`.
pub fn proto(body: &str) -> String {
    format!("syntax = \"proto3\";\npackage t;\n{body}\n")
}

/// Every column of a JSON schema with its dotted path.
pub fn flatten(fields: &Value) -> Vec<(String, &Value)> {
    let mut columns = Vec::new();
    for field in fields.as_array().into_iter().flatten() {
        let name = field["name"].as_str().unwrap();
        columns.push((name.to_owned(), field));
        columns.extend(
            flatten(&field["fields"])
                .into_iter()
                .map(|(path, inner)| (format!("{name}.{path}"), inner)),
        );
    }
    columns
}

/// "path TYPE [MODE]" for every column.
pub fn outline(fields: &Value) -> Vec<String> {
    let line = |(path, field): (String, &Value)| {
        let line = format!(
            "{path} {} {}",
            field["type"].as_str().unwrap(),
            field["mode"].as_str().unwrap_or("NULLABLE")
        );
        line.trim_end_matches(" NULLABLE").to_owned()
    };
    flatten(fields).into_iter().map(line).collect()
}

/// A scratch folder to run the program in.
pub struct Sandbox {
    _guard: tempfile::TempDir,
    pub root: PathBuf,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.mentions(text), "no {text:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        // Deep enough that no path is shown relative to the system's temporary folder.
        let root = guard.path().canonicalize().unwrap().join("work");
        fs::create_dir(&root).unwrap();
        Self { _guard: guard, root }
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(from), "no {from:?} in {path}");
        self.write(path, text.replace(from, to))
    }

    pub fn copy_from(&self, folder: &Path, to: &str) -> &Self {
        for entry in fs::read_dir(folder)
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.file_name() != "target")
        {
            let to = format!("{to}/{}", entry.file_name().to_str().unwrap());
            if entry.path().is_dir() {
                self.copy_from(&entry.path(), &to)
            } else {
                self.write(&to, fs::read(entry.path()).unwrap())
            };
        }
        self
    }

    #[cfg(unix)]
    pub fn script(&self, path: &str, body: &str) {
        // Made by another process: a file that this one has open for writing cannot be run.
        self.write("script.txt", format!("#!/bin/sh\n{body}\n"));
        let install =
            format!("mkdir -p $(dirname {path}) && cp script.txt {path} && chmod +x {path}");
        Run::of(self.program("sh").args(["-c", &install]).spawn().unwrap()).exits(0);
    }

    /// With none of the caller's settings, and an endpoint that keeps it from looking for credentials.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(&self.root).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.root.join(".home"))
            .env("BIGQUERY_EMULATOR_HOST", "http://127.0.0.1:1");
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.run_in(".", arguments)
    }

    pub fn run_in(&self, folder: &str, arguments: &str) -> Run {
        Run::of(self.command(arguments).current_dir(self.root.join(folder)).spawn().unwrap())
    }

    pub fn answer(&self, arguments: &str, input: &str) -> Run {
        let mut child = self.command(arguments).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Run::of(child)
    }

    pub fn try_git(&self, arguments: &str) -> Run {
        let settings = [
            "user.name=test",
            "user.email=test@example.com",
            "init.defaultBranch=main",
            "protocol.file.allow=always",
        ];
        let mut git = self.program("git");
        git.args(settings.iter().flat_map(|setting| ["-c", setting]))
            .args(shlex::split(arguments).unwrap());
        Run::of(git.spawn().unwrap())
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> &Self {
        self.try_git(arguments).exits(0);
        self
    }

    pub fn commit(&self) -> &Self {
        self.git("init -q").git("add -A").git("commit -q --allow-empty -m step")
    }
}
