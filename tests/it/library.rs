//! The public API.

use bqschemaupdater::*;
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

fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_from(&crate::support::repository().join("examples/shop"), ".").commit();
    sandbox
}

fn load(sandbox: &Sandbox) -> Project {
    Project::load(sandbox.root.join("bqschema.toml")).unwrap()
}

#[test]
fn a_project_gives_what_the_program_prints() {
    let sandbox = shop();
    for (format, name) in
        [(Format::Json, "json"), (Format::Ddl, "ddl"), (Format::Terraform, "terraform")]
    {
        assert_eq!(
            load(&sandbox).export(format).unwrap().text,
            sandbox.run(&format!("schema --format {name}")).stdout
        );
    }

    sandbox.edit("proto/shop/order.proto", "int64 total", "double total");
    let project = load(&sandbox);
    let report = project.check().unwrap().report;
    let (table, change) = report.changes().next().unwrap();
    let ChangeKind::TypeChanged { before, after } = change.kind() else { panic!("{change}") };
    assert_eq!((table, before.kind, after.kind), ("orders", TypeKind::Int64, TypeKind::Float64));
    let mut printed = sandbox.run("check --format json").json();
    assert!(change.position().unwrap().file().ends_with("proto/shop/order.proto"));
    // These have paths from the current folder, which is not the program's.
    for key in ["file", "help"] {
        printed["tables"][0]["changes"][0][key] =
            json!(report)["tables"][0]["changes"][0][key].take();
    }
    assert!(printed["accept"].as_str().unwrap().contains("--accept type-changed=orders.total"));
    printed["accept"] = json!(report.accept_command());
    assert_eq!(json!(report), printed);

    assert!(project.generate().unwrap().written.is_empty());
    assert!(project.export(Format::Ddl).unwrap_err().report().unwrap().is_refused());
    assert_eq!(project.checked_tables().unwrap_err().kind(), ErrorKind::Refused);
}

#[tokio::test]
async fn a_plan_writes_nothing_and_needs_consent_to_lose_data() {
    let sandbox = shop();
    let folder = sandbox.root.join("tables");
    let store = Store::local(&folder);
    let plan = async |consent| {
        store.plan(load(&sandbox).checked_tables().unwrap(), consent).await.unwrap()
    };
    let first = plan(Consent::new()).await;
    assert!(first.pending() == 1 && !folder.exists());
    assert!(matches!(first.apply().await.unwrap().outcomes().next(), Some((_, Outcome::Created))));

    sandbox.edit("bqschema.toml", "unit = \"day\"", "unit = \"day\", expiration = \"1d\"");
    let other = "[tables.other]\nmessage = 'shop.Order'\n";
    sandbox.write("bqschema.toml", sandbox.read("bqschema.toml") + other);
    assert_eq!(plan(Consent::new()).await.apply().await.unwrap_err().kind(), ErrorKind::Refused);
    assert!(!folder.join("acme-prod.events.other.json").exists());

    let stopped = plan(Consent::new().allow_shorter_retention()).await.apply_until(async {}).await;
    assert!(stopped.unwrap().outcomes().all(|(_, outcome)| matches!(outcome, Outcome::NotWritten)));
    let applied = plan(Consent::new().allow_shorter_retention()).await.apply().await.unwrap();
    assert_eq!(json!(applied)["tables"][0]["result"], "updated");
    assert_eq!(plan(Consent::new()).await.pending(), 0);
}

#[test]
fn an_error_gives_its_parts() {
    let sandbox = shop();
    sandbox.edit("bqschema.toml", "schema_dir", "schema_dri");
    let error = Project::load(sandbox.root.join("bqschema.toml")).unwrap_err();
    assert_eq!(error.message(), "unknown key `schema_dri`");
    assert_eq!(error.help().unwrap(), "did you mean `schema_dir`?");
    assert!(error.position().unwrap().file().ends_with("bqschema.toml"));

    let unreadable = Project::load(sandbox.root.join("proto")).unwrap_err();
    assert!(std::error::Error::source(&unreadable).unwrap().is::<std::io::Error>());
    let mixed = Project::builder().config("bqschema.toml").profile(Profile::PubSub).load();
    assert_eq!(mixed.unwrap_err().kind(), ErrorKind::Config);
}

#[test]
fn values_are_read_and_written_as_text() {
    let json = json!(["NUMERIC(10,2)", "REPEATED", "storage-write", "column-added", "HOUR", "90d", "warning",
        [{ "name": "a", "type": "BOOL", "mode": "NULLABLE" }]]);
    let values: (Type, Mode, Profile, Rule, TimeUnit, Expiry, Severity, Schema) =
        serde_json::from_value(json.clone()).unwrap();
    assert_eq!(json!(values), json);
    assert_eq!(
        "type-chagned".parse::<Rule>().unwrap_err().help().unwrap(),
        "did you mean `type-changed`?"
    );
}

#[test]
fn the_types_cross_threads() {
    fn shared<T: Send + Sync + std::fmt::Debug>() {}
    shared::<(Project, Report, Error, Store, Plan, Applied)>();
}

#[tokio::test]
async fn a_program_onboards_and_migrates_as_the_cli_does() {
    fn sendable<T: Send>(future: T) -> T {
        future
    }
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", proto("message M { string id = 1; int64 n = 2; }"));
    let (config, store) =
        (sandbox.root.join("bqschema.toml"), Store::local(sandbox.root.join("tables")));
    let done =
        Init::new().message("t.M").place("p", "d").run(&sandbox.root, |w| panic!("{w}")).unwrap();
    assert_eq!((done.tables, done.files), (1, 1));
    let tables = Project::load(&config).unwrap().checked_tables().unwrap();
    store.plan(tables, Consent::new()).await.unwrap().apply().await.unwrap();

    let import = sendable(Import::of_table(&store, "p.d.m", "t.N")).await.unwrap();
    assert_eq!(import.proto, sandbox.run("import p.d.m -m t.N --local tables").stdout);
    assert_eq!(
        Import::of_file(sandbox.root.join("schemas/m.json"), "t.N").unwrap().proto,
        import.proto
    );

    std::fs::remove_file(&config).unwrap();
    std::fs::remove_dir_all(sandbox.root.join("schemas")).unwrap();
    let adoption = sendable(Adopt::new("p.d").config(&config).run(&store)).await.unwrap();
    assert!(matches!(&adoption.tables["m"], Fate::Adopted { message, .. } if message == "t.M"));

    sandbox.write("m.proto", proto("message M { string id = 1; int64 count = 2; }"));
    let sql = sendable(
        Project::load(&config).unwrap().migration(&store, &bqschemaupdater::Migrate::in_place()),
    )
    .await
    .unwrap()
    .sql;
    assert!(sql.contains("RENAME COLUMN `n` TO `count`"), "{sql}");
}
