//! `adopt --env`.

use serde_json::json;

use super::{adopt, resource, story};
use crate::support::TAG;
use crate::support::story::Story;

const OWN_TAG: &str = "projects/stg/locations/eu/taxonomies/3/policyTags/4";
const COLUMNS: &str = "id BOOL, email STRING tagged";

/// `days` is its partition expiry.
fn add_table(story: &Story, id: &str, tag: &str, days: Option<u64>) {
    let parts: Vec<_> = id.split('.').collect();
    let mut table = resource(parts[2], COLUMNS);
    table["tableReference"] =
        json!({ "projectId": parts[0], "datasetId": parts[1], "tableId": parts[2] });
    table["timePartitioning"] = json!({ "type": "DAY" });
    if let Some(days) = days {
        table["timePartitioning"]["expirationMs"] = (days * 86_400_000).to_string().into();
    }
    table["labels"] = json!({ "env": parts[0], "goog-managed": parts[2] });
    story.write(&format!("../live/{id}.json"), table.to_string().replace(TAG, tag));
}

fn production() -> Story {
    let story = story("message M { bool id = 1; string email = 2; }", &[]);
    for id in ["p.d.a", "p.d.b", "p.more.c"] {
        add_table(&story, id, TAG, Some(400));
    }
    adopt(&story, "p.d").exits(0);
    adopt(&story, "p.more").exits(0);
    story.write("bqschema.toml", format!("location = 'US'\n{}", story.read("bqschema.toml")));
    story
}

#[test]
fn each_environments_first_plan_is_empty() {
    for expiries in [[Some(7), Some(7), None], [Some(400), None, Some(1)]] {
        let story = production();
        for (id, days) in ["stg.d.a", "stg.d.b", "stg.x.c"].into_iter().zip(expiries) {
            add_table(&story, id, OWN_TAG, days);
        }
        for dataset in ["stg.d", "stg.x", "stg.d"] {
            assert!(!adopt(&story, &format!("{dataset} --env stg")).exits(0).mentions("warning"));
        }
        assert!(!story.read("bqschema.toml").contains("goog-"));
        for env in ["", "--env stg"] {
            story.run(&format!("plan {env} --local ../live --exit-code --deny-warnings")).exits(0);
        }
        story.quiet("check").run("generate").says("up to date");
    }
}

#[test]
fn an_environment_is_not_pointed_at_another_ones_tables() {
    let story = production();
    let before = story.read("bqschema.toml");
    adopt(&story, "p.d --env stg").exits(2).says("at the top level or in another environment");
    add_table(&story, "stg.d.unknown", TAG, None);
    adopt(&story, "stg.d --env stg").exits(2).says("no one entry");
    assert_eq!(story.read("bqschema.toml"), before);
}

#[test]
fn a_tag_must_be_in_its_environments_location() {
    let story = production();
    story.write(
        "bqschema.toml",
        story.read("bqschema.toml") + "[env.eu]\nproject = 'e'\nlocation = 'EU'",
    );
    story.run("plan --env eu --only a --local ../live").exits(2).says("`tag1` is in us");
    story.run("plan --local ../live").exits(0);
}
