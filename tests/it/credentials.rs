//! Which token reaches an HTTPS server. Each run names a source, so none looks for a metadata server.

use serde_json::json;

use crate::apply::Stage;
use crate::support::Run;
use crate::support::server::{Fault, Server};

const SECRET: &str = "ya29.secret";

fn stage() -> Stage {
    let stage = Stage { server: Server::start_tls(), ..Stage::new("string id = 1;", "") };
    stage.sandbox.write("ca.pem", &stage.server.certificate);
    stage.sandbox.script(
        "bin/gcloud",
        r#"echo "$(echo "$*" | /usr/bin/tr ' ' _):${GOOGLE_APPLICATION_CREDENTIALS##*/}""#,
    );
    stage
}

fn plan(stage: &Stage, variables: &[(&str, &str)]) -> Run {
    let mut command = stage.sandbox.command(&format!("plan {}", stage.server.flags()));
    command
        .env("SSL_CERT_FILE", "ca.pem")
        .env("PATH", stage.sandbox.root.join("bin"))
        .envs(variables.iter().copied());
    let run = Run::of(command.spawn().unwrap());
    assert!(!run.mentions(SECRET), "{run:?}");
    run
}

fn last_header(stage: &Stage, name: &str) -> Option<String> {
    stage.server.state().log.last().unwrap().headers.get(name).cloned()
}

#[test]
fn a_ready_token_comes_first_and_is_never_shown() {
    let stage = stage();
    let variables = [
        ("GOOGLE_OAUTH_ACCESS_TOKEN", "ya29.secret\n"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "absent.json"),
    ];
    plan(&stage, &variables).exits(0).says("with the token in GOOGLE_OAUTH_ACCESS_TOKEN");
    assert_eq!(last_header(&stage, "authorization").unwrap(), "Bearer ya29.secret");
    assert_eq!(last_header(&stage, "x-goog-user-project"), None);
    stage.server.fail("GET", [Fault::Api(401, "authError", "Invalid token ya29.secret")]);
    plan(&stage, &variables).exits(2).says("was not accepted");
}

#[test]
fn a_service_account_key_is_exchanged_at_its_token_server() {
    let (stage, tokens) = (stage(), Server::start());
    tokens.hook(|_, _| Some(Fault::Reply(json!({ "access_token": SECRET, "expires_in": 3600 }))));
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let file = json!({ "type": "service_account", "private_key": key, "client_email": "a@example.com", "token_uri": tokens.url });
    stage.sandbox.write("key.json", file.to_string());
    plan(
        &stage,
        &[
            ("GOOGLE_APPLICATION_CREDENTIALS", "key.json"),
            ("GOOGLE_CLOUD_QUOTA_PROJECT", "billing"),
        ],
    )
    .exits(0);
    assert_eq!(last_header(&stage, "authorization").unwrap(), "Bearer ya29.secret");
    assert_eq!(last_header(&stage, "x-goog-user-project").unwrap(), "billing");
    assert_eq!(tokens.writes().len(), 1);
}

#[test]
fn behind_a_proxy_gcloud_fetches_the_token_or_the_proxy_is_named() {
    let stage = stage();
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let closed = "http://127.0.0.1:1";
    let file = json!({ "type": "service_account", "private_key": key, "client_email": "a@example.com", "token_uri": closed });
    stage.sandbox.write("key.json", file.to_string());
    let (key, proxy) = (("GOOGLE_APPLICATION_CREDENTIALS", "key.json"), ("HTTPS_PROXY", closed));
    plan(&stage, &[key, proxy]).exits(0);
    assert!(last_header(&stage, "authorization").unwrap().ends_with(":key.json"));
    for (variables, cause) in
        [(&[key][..], "check the network"), (&[key, proxy, ("PATH", "/nowhere")], "HTTPS_PROXY")]
    {
        assert!(!plan(&stage, variables).exits(2).says(cause).mentions("renew"));
    }
}

#[test]
fn other_kinds_of_file_go_through_gcloud() {
    let stage = stage();
    let variables = [("GOOGLE_APPLICATION_CREDENTIALS", "adc.json")];
    for kind in ["authorized_user", "external_account", "impersonated_service_account"] {
        stage
            .sandbox
            .write("adc.json", json!({ "type": kind, "quota_project_id": kind }).to_string());
        plan(&stage, &variables).exits(0);
        assert_eq!(
            last_header(&stage, "authorization").unwrap(),
            "Bearer auth_application-default_print-access-token_--quiet:adc.json"
        );
        assert_eq!(last_header(&stage, "x-goog-user-project").unwrap(), kind);
    }
    plan(&stage, &[variables[0], ("PATH", "/nowhere")]).exits(2).says("needs `gcloud`");
}

#[test]
fn an_unusable_file_never_leads_to_another_identity() {
    let stage = stage();
    for content in ["{", "{}", r#"{"type": "service_account", "private_key": ["ya29.secret"]}"#] {
        stage.sandbox.write("config/application_default_credentials.json", content);
        plan(
            &stage,
            &[("GOOGLE_APPLICATION_CREDENTIALS", "config/application_default_credentials.json")],
        )
        .exits(2)
        .says("cannot use");
        plan(&stage, &[("CLOUDSDK_CONFIG", "config")]).exits(2).says("cannot use");
    }
    plan(&stage, &[("GOOGLE_APPLICATION_CREDENTIALS", "absent.json")])
        .exits(2)
        .says("absent.json does not exist");
    assert!(stage.server.state().log.is_empty());
}

#[test]
fn plain_http_gets_no_token() {
    let stage = Stage::new("string id = 1;", "");
    plan(&stage, &[("GOOGLE_OAUTH_ACCESS_TOKEN", SECRET)]).exits(0);
    assert_eq!(last_header(&stage, "authorization"), None);
}
