//! A repository with the table `t` of message `t.M`, whose story a test tells step by step.

use std::ops::Deref;

use serde_json::Value;

use super::{Run, Sandbox, flatten, proto};

pub struct Story {
    sandbox: Sandbox,
    /// The config's top-level keys.
    pub top: String,
}

impl Deref for Story {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Story {
    pub fn new() -> Self {
        let story = Self { sandbox: Sandbox::new(), top: "schema_dir = 'schemas'".to_owned() };
        story.git("init -q");
        story
    }

    pub fn without_schema_dir() -> Self {
        Self { top: String::new(), ..Self::new() }
    }

    /// A story whose first state is generated, committed and applied.
    pub fn start(messages: &str, config: &str) -> Self {
        let story = Self::new();
        story.proto(messages).config(config).ship();
        story
    }

    pub fn proto(&self, messages: &str) -> &Self {
        let imports = ["duration", "struct", "timestamp", "wrappers"]
            .map(|name| format!("import 'google/protobuf/{name}.proto';"));
        self.write("m.proto", proto(&format!("{}\n{messages}", imports.concat())));
        self
    }

    /// `$TAG` stands for a policy tag.
    pub fn config(&self, table: &str) -> &Self {
        let text = format!(
            "project = 'p'\ndataset = 'd'\n{}\n[tables.t]\nmessage = 't.M'\n{table}\n",
            self.top
        );
        self.write("bqschema.toml", text.replace("$TAG", &format!("'{}'", super::TAG)));
        self
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) -> &Self {
        self.sandbox.edit(path, from, to);
        self
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> &Self {
        self.sandbox.git(arguments);
        self
    }

    pub fn commit(&self) -> &Self {
        self.sandbox.commit();
        self
    }

    #[track_caller]
    pub fn record(&self) -> &Self {
        if self.read("bqschema.toml").contains("schema_dir") {
            self.run("generate").exits(0);
        }
        self.commit();
        self
    }

    #[track_caller]
    pub fn ship(&self) -> &Self {
        self.record().run("apply --local ../live --yes").exits(0);
        self
    }

    pub fn edit_live(&self, edit: impl FnOnce(&mut Vec<Value>)) -> &Self {
        let mut table: Value = serde_json::from_str(&self.read("../live/p.d.t.json")).unwrap();
        edit(table["schema"]["fields"].as_array_mut().unwrap());
        self.write("../live/p.d.t.json", table.to_string());
        self
    }

    /// The paths in the schema file, sorted.
    pub fn columns(&self) -> String {
        let schema = serde_json::from_str(&self.read("schemas/t.json")).unwrap();
        let mut paths: Vec<_> = flatten(&schema).into_iter().map(|(path, _)| path).collect();
        paths.sort();
        paths.join(" ")
    }

    #[track_caller]
    pub fn refuses(&self, rule: &str, arguments: &str) -> Run {
        self.run(arguments).exits(1).says(&format!("error[{rule}]"))
    }

    #[track_caller]
    pub fn warns(&self, rule: &str, arguments: &str) -> Run {
        self.run(arguments).exits(0).says(&format!("[{rule}]"))
    }

    #[track_caller]
    pub fn quiet(&self, arguments: &str) -> &Self {
        let run = self.run(arguments).exits(0);
        assert!(!run.mentions("warning"), "{run:?}");
        self
    }

    /// Refused by the hook, by an export, and by a deploy from a copy that has no history.
    #[track_caller]
    pub fn refused_everywhere(&self, rule: &str) -> &Self {
        for arguments in ["check", "generate", "schema --format terraform"] {
            self.refuses(rule, arguments);
        }
        let (git, aside) = (self.root.join(".git"), self.root.join("../git"));
        std::fs::rename(&git, &aside).unwrap();
        self.refuses(rule, "apply --local ../live --yes");
        self.refuses(rule, "check");
        std::fs::rename(aside, git).unwrap();
        self
    }
}
