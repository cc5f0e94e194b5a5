//! The cases of `testdata/inputs.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::support::{Sandbox, flatten, outline};

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Case {
    proto: Option<String>,
    files: BTreeMap<String, String>,
    args: Option<Vec<String>>,
    encoding: String,
    newline: Option<String>,
    columns: Vec<String>,
    exact: BTreeMap<String, String>,
    contains: BTreeMap<String, String>,
    error: Vec<String>,
}

fn check(case: &Case) {
    let sandbox = Sandbox::new();
    let files = case.files.iter().map(|(name, text)| (name.as_str(), text));
    for (name, text) in files.chain(case.proto.iter().map(|text| ("m.proto", text))) {
        let text = text.replace('\n', case.newline.as_deref().unwrap_or("\n"));
        sandbox.write(
            name,
            match case.encoding.as_str() {
                "utf-8-sig" => format!("\u{feff}{text}").into_bytes(),
                "latin-1" => text.chars().map(|c| c as u8).collect(),
                _ => text.into_bytes(),
            },
        );
    }
    let run =
        sandbox.run(&case.args.as_ref().map_or("schema -m t.M".to_owned(), |args| args.join(" ")));
    if !case.error.is_empty() {
        case.error.iter().fold(run.exits(2), |run, word| run.says(word));
        return;
    }
    let schema = run.exits(0).json();
    assert_eq!(outline(&schema), case.columns);
    let columns: BTreeMap<_, _> = flatten(&schema).into_iter().collect();
    let description = |path: &String| columns[path]["description"].as_str().unwrap_or_default();
    case.exact.iter().for_each(|(path, text)| assert_eq!(description(path), text));
    case.contains.iter().for_each(|(path, text)| assert!(description(path).contains(text)));
}

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let cases: BTreeMap<String, Case> =
        toml::from_str(include_str!("../../testdata/inputs.toml")).unwrap();
    let trial = |(name, case)| crate::trial(format!("inputs::{name}"), move || check(&case));
    cases.into_iter().map(trial).collect()
}
