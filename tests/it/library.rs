//! The public API.

use bqschemaupdater::{BigQuery, ErrorKind, Profile, Rule, Schema, Table, TimeUnit, compile};
use serde_json::json;

use crate::sources::{WITH_OPTIONS, descriptor_set};
use crate::support::server::Server;
use crate::support::{Sandbox, proto};

#[test]
fn a_descriptor_compiles_with_its_options_and_comments() {
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", proto(WITH_OPTIONS));
    let pool = prost_reflect::DescriptorPool::decode(&*descriptor_set(&sandbox, true)).unwrap();
    let schema = compile(&pool.get_message_by_name("t.M").unwrap(), Profile::Luci).unwrap();
    assert_eq!(schema.to_json(), sandbox.run("schema -m t.M").stdout);
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_ensure_one_table() {
    let server = Server::start();
    let bigquery = BigQuery::new().endpoint(&server.url);
    let table = |ty: &str| {
        let schema = Schema::from_json(&json!([{ "name": "id", "type": ty }]).to_string()).unwrap();
        Table::new("p.d.t", schema)
            .unwrap()
            .partition_by_time(None, TimeUnit::Day)
            .cluster_by(&["id"])
            .label("team", "shop")
    };
    let replicas = [(); 4].map(|()| {
        let (bigquery, table) = (bigquery.clone(), table("STRING"));
        tokio::spawn(async move { bigquery.ensure(&table).await })
    });
    let mut rules = Vec::new();
    for replica in replicas {
        rules.extend(replica.await.unwrap().unwrap().iter().map(|change| change.rule()));
    }
    assert!(rules.contains(&Rule::TableAdded));
    assert_eq!(server.table()["clustering"], json!({ "fields": ["id"] }));

    server.writes();
    assert!(bigquery.ensure(&table("STRING")).await.unwrap().is_empty());
    for unsafe_table in [
        table("INT64"),
        table("STRING").expire_partitions_after(std::time::Duration::from_secs(3600)),
    ] {
        assert_eq!(bigquery.ensure(&unsafe_table).await.unwrap_err().kind(), ErrorKind::Refused);
    }
    assert!(server.writes().is_empty());
}

#[test]
fn each_column_knows_its_source() {
    let sandbox = Sandbox::new();
    let imports = "import 'google/protobuf/duration.proto'; import 'google/protobuf/struct.proto';";
    let body = "message M { string text = 1; E e = 2; google.protobuf.Struct s = 3; M next = 4;
        google.protobuf.Duration wait = 7; N n = 9; } message N { bytes b = 5; } enum E { NONE = 0; LATE = 4; }";
    sandbox.write("m.proto", proto(&format!("{imports} {body}")));
    let pool = protox::compile(["m.proto"], [&sandbox.root]).unwrap();
    let pool = prost_reflect::DescriptorPool::from_file_descriptor_set(pool).unwrap();
    let schema = compile(&pool.get_message_by_name("t.M").unwrap(), Profile::Luci).unwrap();

    use bqschemaupdater::Conversion::*;
    let conversions: Vec<_> =
        schema.columns().iter().map(|c| c.source().unwrap().conversion()).collect();
    let [Value, EnumName(values), StructJson, RecursionJson, DurationSeconds, Record] =
        conversions[..]
    else {
        panic!("{conversions:?}")
    };
    assert_eq!((values[1].name(), values[1].number()), ("LATE", 4));
    let inner = schema.columns()[5].fields()[0].source().unwrap();
    assert_eq!((inner.message(), inner.field(), inner.number()), ("t.N", "b", 5));
}
