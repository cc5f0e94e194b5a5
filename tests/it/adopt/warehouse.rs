//! Ten untidy tables that share an envelope, in a buf repository.

use serde_json::json;

use super::resource;
use crate::support::Sandbox;
use crate::support::server::Server;

const HEAD: &str = "syntax = 'proto3'; package acme; import 'buf/validate/validate.proto'; import 'corp/audit.proto';
    import 'google/protobuf/struct.proto'; import 'google/protobuf/timestamp.proto'; import 'google/protobuf/wrappers.proto';
    import 'google/type/date.proto'; import 'google/type/money.proto';";
const ENVELOPE: &str = "message Envelope {
      // Unique.
      string id = 1; Actor actor = 2; google.protobuf.Struct context = 3; string day = 4; Source source = 5;
    }
    message Actor { string email = 1; uint64 device = 2; google.protobuf.StringValue locale = 3; }
    enum Source { UNKNOWN = 0; WEB = 1; }";
const ENVELOPE_COLUMNS: &str =
    "envelope RECORD { id STRING REQUIRED described, context JSON, day DATE, source STRING,
    actor RECORD { email STRING tagged, device NUMERIC, locale STRING } }, event_time TIMESTAMP";
const PUBSUB: &str =
    "subscription_name STRING, message_id STRING, publish_time TIMESTAMP, attributes JSON";

/// A table, its message, and its own fields and columns.
const TABLES: [(&str, &str, &str, &str); 10] = [
    (
        "orders",
        "OrderPlaced",
        "string order_id = 3; google.type.Money total = 4;",
        "order_id STRING, total RECORD { currency_code STRING, units INTEGER, nanos INTEGER }",
    ),
    (
        "refunds",
        "RefundIssued",
        "string order_id = 3; string amount = 4;",
        "order_id STRING, amount NUMERIC, legacy_code STRING",
    ),
    (
        "shipments",
        "Shipped",
        "google.type.Date due = 3; string address = 4;",
        "due DATE, address STRING tagged",
    ),
    (
        "sessions",
        "Login",
        "string session = 3; google.protobuf.BoolValue is_new = 4;",
        "Session STRING, is_new BOOLEAN",
    ),
    ("logouts", "Logout", "string session = 3;", "session STRING"),
    (
        "page_views",
        "PageView",
        "string page_url = 3; google.protobuf.Int64Value millis = 4;",
        "pageUrl STRING, millis INTEGER",
    ),
    (
        "searches",
        "Search",
        "string query = 3; repeated string filters = 4;",
        "query STRING, filters STRING REPEATED",
    ),
    (
        "clicks",
        "Click",
        "string target = 3; map<string, string> data = 4;",
        "target STRING, data JSON",
    ),
    (
        "signups",
        "Signup",
        "google.type.Date born = 3; google.protobuf.Timestamp seen = 4;",
        "born DATE tagged, seen TIMESTAMP now",
    ),
    ("raw_audit", "Audit", "string action = 3; string detail = 4;", "action STRING, detail JSON"),
];

#[test]
fn one_command_adopts_them_and_leaves_nothing_to_do() {
    let (sandbox, server) = (Sandbox::new(), Server::start());
    sandbox.write("buf.yaml", "version: v2\nmodules:\n  - path: proto\n");
    sandbox.write("proto/acme/envelope.proto", format!("{HEAD}\n{ENVELOPE}"));
    for (index, (name, message, fields, columns)) in TABLES.into_iter().enumerate() {
        let shared = "Envelope envelope = 1; google.protobuf.Timestamp event_time = 2;";
        let text = format!(
            "{HEAD} import 'acme/envelope.proto';\nmessage {message} {{ {shared} {fields} }}"
        );
        sandbox.write(&format!("proto/acme/{name}.proto"), text);
        let metadata = if index < 2 { String::new() } else { format!(", {PUBSUB}") };
        let mut table = resource(name, &format!("{ENVELOPE_COLUMNS}, {columns}{metadata}"));
        table["timePartitioning"] =
            json!({ "type": "DAY", "field": "event_time", "expirationMs": "34560000000" });
        table["labels"] = json!({ "team": "data" });
        match name {
            "orders" => table["clustering"] = json!({ "fields": ["order_id"] }),
            "refunds" => table["timePartitioning"] = json!(null),
            "raw_audit" => {
                table["timePartitioning"] = json!({ "type": "HOUR", "field": "publish_time" })
            }
            _ => {}
        }
        server.state().put(&format!("p.d.{name}"), table);
    }
    for (name, kind) in [("orders_view", "VIEW"), ("sheet", "EXTERNAL")] {
        let mut table = resource(name, ENVELOPE_COLUMNS);
        table["type"] = kind.into();
        server.state().put(&format!("p.d.{name}"), table);
    }

    let run = |arguments: &str| sandbox.run(&format!("{arguments} {}", server.flags()));
    sandbox.commit();
    let adoption = run("adopt p.d").exits(0);
    let config = sandbox.read("bqschema.toml");
    let snapshots = crate::support::repository().join("snapshots");
    insta::with_settings!({ snapshot_path => snapshots, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("adopted_warehouse", format!("{}{}\n{config}", adoption.stderr, adoption.stdout));
    });
    assert!(config.lines().filter(|line| !line.is_empty()).count() <= 74);
    assert!(sandbox.read("schemas/orders.json").contains("By a person."));

    sandbox.run("check --deny-warnings").exits(0);
    run("plan --exit-code --deny-warnings").exits(0);
    sandbox.commit().run("generate").exits(0).says("no changes").says("up to date");
    assert!(server.writes().is_empty());
}
