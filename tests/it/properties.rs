//! What must hold for any schema, tried on seeded random ones.

use bqschemaupdater::{Rule, Schema, evolve};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Sandbox, TAG, flatten, rules};

const NAMES: [&str; 24] = [
    "id",
    "a_b",
    "ab",
    "a__b",
    "aB_",
    "_ab",
    "message",
    "option",
    "repeated",
    "string",
    "map",
    "reserved",
    "google",
    "Part",
    "part_",
    "1st",
    "größe",
    "名前",
    "a b",
    "a-b",
    "a+b",
    "%",
    "column",
    "gen_bq_schema",
];
const TYPES: [&str; 17] = [
    "STRING",
    "INT64",
    "FLOAT64",
    "BOOL",
    "BYTES",
    "TIMESTAMP",
    "DATE",
    "TIME",
    "DATETIME",
    "NUMERIC",
    "BIGNUMERIC",
    "GEOGRAPHY",
    "JSON",
    "INTERVAL",
    "NUMERIC(10,2)",
    "STRING(7)",
    "RANGE<DATE>",
];
const PHRASES: [&str; 12] =
    ["word", " ", "\n", "\n\n", "\t", "\r\n", "*/", "//", "\"", "\\", "é\u{0}", "Valid values: A."];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn random_fields(rng: &mut Rng, depth: usize) -> Vec<Value> {
    let mut names = NAMES;
    rng.shuffle(&mut names);
    names[..rng.usize(1..8)].iter().map(|name| random_field(rng, name, depth)).collect()
}

fn random_field(rng: &mut Rng, name: &str, depth: usize) -> Value {
    let description: String = (0..rng.usize(..5)).map(|_| pick(rng, &PHRASES)).collect();
    let mode = pick(rng, &["NULLABLE", "NULLABLE", "REQUIRED", "REPEATED"]);
    let mut field = json!({ "name": name, "type": pick(rng, &TYPES), "mode": mode, "description": description });
    match rng.u8(..8) {
        0 | 1 if depth < 4 => {
            (field["type"], field["fields"]) =
                ("RECORD".into(), random_fields(rng, depth + 1).into())
        }
        2 => field["policyTags"] = json!({ "names": [TAG] }),
        3 => field["description"] = Value::Null,
        _ => {}
    }
    field
}

/// Reorders, recases and adds columns, and now and then does something that is not permitted.
fn mutate(rng: &mut Rng, fields: &mut Vec<Value>) {
    for field in fields.iter_mut() {
        match rng.u8(..40) {
            0 if field["type"] != "RECORD" => field["type"] = pick(rng, &TYPES).into(),
            1 => field["mode"] = pick(rng, &["REQUIRED", "REPEATED"]).into(),
            2..6 if field["mode"] == "REQUIRED" => field["mode"] = "NULLABLE".into(),
            6..10 => field["name"] = field["name"].as_str().unwrap().to_ascii_uppercase().into(),
            10..14 => field["description"] = "changed".into(),
            _ => {}
        }
        if let Some(inner) = field.get_mut("fields").and_then(Value::as_array_mut) {
            mutate(rng, inner);
        }
    }
    if rng.u8(..3) == 0 {
        fields.push(random_field(rng, "added", 3));
    }
    rng.shuffle(fields);
    if rng.u8(..20) == 0 && fields.len() > 1 {
        fields.pop();
    }
}

fn schema(fields: &[Value]) -> Schema {
    Schema::from_json(&json!(fields).to_string()).unwrap()
}

fn fields_of(schema: &Schema) -> Value {
    serde_json::from_str(&schema.to_json()).unwrap()
}

#[test]
fn merging_keeps_every_column_and_is_what_bigquery_accepts() {
    let mut permitted = 0;
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let mut fields = random_fields(&mut rng, 0);
        let old = schema(&fields);
        assert!(evolve(&old, &old).changes.is_empty(), "seed {seed}");
        assert_eq!(Schema::from_json(&old.to_json()).unwrap(), old, "seed {seed}");

        mutate(&mut rng, &mut fields);
        let new = schema(&fields);
        let first = evolve(&old, &new);
        let table = |schema: &Schema| json!({ "schema": { "fields": fields_of(schema) } });
        // A removal is the one refusal that the merged schema repairs.
        let is_patchable = first.changes.iter().all(|change| {
            !matches!(
                change.rule(),
                Rule::TypeChanged | Rule::ModeChanged | Rule::RequiredColumnAdded
            )
        });
        assert_eq!(
            rules::patch(&table(&old), &table(&first.merged)).is_ok(),
            is_patchable,
            "seed {seed}"
        );
        if !first.is_safe() {
            continue;
        }
        permitted += 1;
        let (before, after) = (fields_of(&old), fields_of(&first.merged));
        let after = flatten(&after);
        for (path, column) in flatten(&before) {
            assert!(
                after.iter().any(|(other, kept)| *other == path && kept["type"] == column["type"]),
                "seed {seed}: {path}"
            );
        }
        let second = evolve(&first.merged, &new);
        assert!(second.changes.is_empty() && second.merged == first.merged, "seed {seed}");
    }
    assert!((500..1800).contains(&permitted), "{permitted} permitted");
}

#[test]
fn an_imported_schema_compiles_back_to_itself() {
    let sandbox = Sandbox::new();
    sandbox.run("options ../vendor").exits(0);
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut fields = random_fields(&mut rng, 0);
        fields.push(
            json!({ "name": "made", "type": "STRING", "defaultValueExpression": "'a\"b\\\\'" }),
        );
        let original = schema(&fields).to_json();
        let name = pick(&mut rng, &["M", "t.M", "acme.google.Part"]);
        let imported = sandbox
            .write("in.json", &original)
            .run(&format!("import in.json -m {name}"))
            .exits(0)
            .stdout;
        let compiled =
            sandbox.write("m.proto", &imported).run(&format!("schema -m {name}")).exits(0).stdout;
        assert_eq!(compiled, original, "seed {seed}:\n{imported}");
        // protox's own linker is as strict about names as protoc is.
        protox::compile(["m.proto"], [sandbox.root.clone(), sandbox.root.join("../vendor")])
            .unwrap_or_else(|error| panic!("{error:?}\n{imported}"));
    }
}
