//! Adopting what `apply` made from a random config leaves nothing to do.

use fastrand::Rng;

use super::adopt;
use crate::support::story::Story;

/// A field's type, and the column types that a config may give it.
const TYPES: [(&str, &[&str]); 11] = [
    ("string", &["JSON", "DATE", "STRING(9)", "NUMERIC(10,2)"]),
    ("int64", &["NUMERIC", "TIMESTAMP", "STRING"]),
    ("uint64", &["NUMERIC", "BIGNUMERIC"]),
    ("double", &["NUMERIC"]),
    ("E", &["INT64", "STRING"]),
    ("google.protobuf.Timestamp", &["DATE", "DATETIME"]),
    ("google.protobuf.Duration", &["INTERVAL", "FLOAT64"]),
    ("google.protobuf.Struct", &["JSON", "STRING"]),
    ("google.protobuf.Int64Value", &["INT64", "RECORD"]),
    ("map<string, int32>", &["JSON"]),
    ("Shared", &["JSON", "RECORD"]),
];

struct Field {
    name: String,
    ty: usize,
    is_list: bool,
}

fn message(rng: &mut Rng, name: &str, own: &str, types: usize) -> (String, Vec<Field>) {
    let (mut text, mut fields) = (format!("message {name} {{ {own}"), Vec::new());
    for number in 3..rng.u32(6..10) {
        let ty = rng.usize(..types);
        let is_map = TYPES[ty].0.starts_with("map");
        let field = Field {
            name: format!("{}_f{number}", name.to_lowercase()),
            ty,
            is_list: is_map || rng.u8(..5) == 0,
        };
        let label = if field.is_list && !is_map { "repeated" } else { "" };
        let is_scalar = ty < 5;
        let option = if is_scalar && rng.u8(..12) == 0 {
            "[(gen_bq_schema.bigquery).policy_tags = 'pii']"
        } else {
            ""
        };
        text += &format!("{label} {} {} = {number} {option};\n", TYPES[ty].0, field.name);
        fields.push(field);
    }
    (text + "}\n", fields)
}

fn overrides(rng: &mut Rng, field: &Field) -> String {
    let mut keys = Vec::new();
    let ty = rng.choice(TYPES[field.ty].1).filter(|_| rng.bool());
    keys.extend(ty.map(|ty| format!("type = '{ty}'")));
    if rng.u8(..4) == 0 && (!field.is_list || ty == Some(&"JSON")) {
        keys.push(format!("mode = '{}'", if field.is_list { "NULLABLE" } else { "REQUIRED" }));
    }
    if rng.u8(..3) == 0 && (field.ty < 5 || ty == Some(&"JSON")) {
        keys.push(format!("policy_tag = '{}'", rng.choice(["pii", "money", ""]).unwrap()));
    }
    if rng.u8(..6) == 0 {
        keys.push(format!("name = '{}'", field.name.replace("_f", "F")));
    }
    if rng.u8(..6) == 0 {
        keys.push("description = 'From the config.'".to_owned());
    }
    format!("{{ {} }}", keys.join(", "))
}

fn layout(rng: &mut Rng) -> String {
    let partitions = [
        "{}",
        "{ field = 'at', unit = 'month', expiration = '36h' }",
        "{ field = 'id', range = { start = 0, end = 9, interval = 3 } }",
    ];
    let keys = [
        format!("partition = {}\nrequire_partition_filter = {}\n", rng.choice(partitions).unwrap(), rng.bool()),
        format!("cluster = {}\n", rng.choice(["['id']", "['id', 'at']", "[]"]).unwrap()),
        format!("labels = {{ k{} = 'v' }}\n", rng.u8(..2)),
        format!("extra_columns = [{}]\n", rng.choice([
            "",
            "{ name = 'loaded', type = 'TIMESTAMP', mode = 'REQUIRED', default = 'CURRENT_TIMESTAMP()' }",
            "{ name = 'meta', type = 'RECORD', fields = [{ name = 'a b', type = 'STRING', policy_tag = 'money' }] }",
        ]).unwrap()),
    ];
    keys.into_iter().filter(|_| rng.bool()).collect()
}

fn project(rng: &mut Rng) -> (String, String) {
    let profile =
        rng.choice(["luci", "luci", "storage-write", "pubsub", "protoc-gen-bq-schema"]).unwrap();
    let mut config = format!(
        "project = 'p'\ndataset = 'd'\nprofile = '{profile}'\nrecursion_depth = {}\n",
        rng.u8(..2)
    );
    config += "[policy_tags]\npii = 'projects/p/locations/us/taxonomies/1/policyTags/2'\nmoney = 'projects/p/locations/us/taxonomies/1/policyTags/3'\n";
    config +=
        &format!("[defaults]\n{}[types]\n'google.protobuf.Timestamp' = 'TIMESTAMP'\n", layout(rng));
    for (ty, columns) in [TYPES[2], TYPES[6], TYPES[7], TYPES[8]] {
        if rng.bool() {
            config += &format!("'{ty}' = '{}'\n", columns[0]);
        }
    }
    // The plugin gives a recursion no column, and a field that a table lacks is rightly added.
    let types = TYPES.len() - usize::from(profile == "protoc-gen-bq-schema");
    let (mut protos, shared) = message(rng, "Shared", "string id = 1;", types);
    config += "[fields]\n";
    for field in &shared {
        if rng.bool() {
            config += &format!("'t.Shared.{}' = {}\n", field.name, overrides(rng, field));
        }
    }
    for index in 0..rng.u8(1..5) {
        let (text, fields) = message(
            rng,
            &format!("M{index}"),
            "int64 id = 1; google.protobuf.Timestamp at = 2; Shared shared = 20;",
            TYPES.len(),
        );
        protos += &text;
        config += &format!("[tables.table{index}]\nmessage = 't.M{index}'\n{}", layout(rng));
        let paths = fields
            .iter()
            .map(|field| ("", field))
            .chain(shared.iter().map(|field| ("shared.", field)));
        for (parent, field) in paths {
            if rng.u8(..3) == 0 {
                config +=
                    &format!("columns.'{parent}{}' = {}\n", field.name, overrides(rng, field));
            }
        }
    }
    (protos + "enum E { ZERO = 0; ONE = 1; }", config)
}

#[test]
fn adopting_what_apply_made_gives_an_empty_plan() {
    let seeds = std::env::var("CONFIGS").map_or(60, |count| count.parse().unwrap());
    let mut adopted = 0;
    for seed in 0..seeds {
        let (protos, config) = project(&mut Rng::with_seed(seed));
        let story = Story::new();
        story.proto(&protos).commit().write("bqschema.toml", &config);
        // Some configs are refused, as when a JSON column would hold a tagged field.
        if story.run("apply --local ../live --yes").code != 0 {
            continue;
        }
        std::fs::remove_file(story.root.join("bqschema.toml")).unwrap();
        let adoption = adopt(&story, "p.d");
        let written = std::fs::read_to_string(story.root.join("bqschema.toml")).unwrap_or_default();
        let context = format!(
            "seed {seed}\n{protos}\n{config}\n{written}\n{}{}",
            adoption.stdout, adoption.stderr
        );
        assert!(adoption.code == 0 && !adoption.mentions("left out"), "{context}");
        for arguments in [
            "check",
            "generate --fail-on-write",
            "plan --local ../live --exit-code --deny-warnings",
        ] {
            let run = story.run(arguments);
            assert_eq!(run.code, 0, "{arguments}: {context}\n{}{}", run.stdout, run.stderr);
        }
        adopted += 1;
    }
    assert!(adopted * 2 > seeds, "only {adopted} configs were applied");
}
