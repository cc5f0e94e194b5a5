//! The order of the sources, with stand-ins for the providers whose hosts are fixed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;

use super::*;

/// Chooses in a home folder of its own, and tells which of gcp_auth's providers it asked for.
async fn choose(
    default_file: Option<&str>,
    gcloud: Option<&str>,
) -> (Result<Credentials>, Vec<FixedHost>) {
    let home = tempfile::tempdir().unwrap();
    if let Some(json) = default_file {
        fs::create_dir_all(home.path().join(".config/gcloud")).unwrap();
        fs::write(home.path().join(".config/gcloud").join(DEFAULT_FILE), json).unwrap();
    }
    if let Some(script) = gcloud {
        fs::write(home.path().join("gcloud"), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(home.path().join("gcloud"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let asked = Mutex::new(Vec::new());
    let search = Search {
        variable: |name: &str| matches!(name, "HOME" | "PATH").then(|| home.path().into()),
        provider: |host| {
            asked.lock().unwrap().push(host);
            async { Err(gcp_auth::Error::Str("refused")) }
        },
        patience: Duration::from_secs(10),
    };
    (search.choose().await, asked.lock().unwrap().clone())
}

fn failure(result: Result<Credentials>) -> String {
    result.err().unwrap().to_string()
}

// One test, since a script cannot be run while another thread's child may hold it open.
#[tokio::test]
async fn sources_are_tried_in_order_and_a_broken_one_ends_the_search() {
    let (result, asked) = choose(None, None).await;
    assert!(failure(result).contains("gcloud auth application-default login"));
    assert_eq!(asked, [FixedHost::MetadataServer]);

    let logged_out =
        "echo 'ERROR: You do not currently have an active account selected.' >&2; exit 1";
    assert_eq!(choose(None, Some(logged_out)).await.1, [FixedHost::MetadataServer]);

    let (result, asked) = choose(None, Some("echo from-login")).await;
    assert_eq!((result.unwrap().token().await.unwrap(), asked), ("from-login".to_owned(), vec![]));

    let (result, asked) =
        choose(None, Some("echo 'ERROR: Reauthentication failed' >&2; exit 1")).await;
    assert!(failure(result).contains("Reauthentication failed") && asked.is_empty());

    let (result, asked) = choose(Some(r#"{"type": "authorized_user"}"#), Some("echo other")).await;
    assert!(failure(result).contains("refused"));
    assert_eq!(asked, [FixedHost::UserLogin]);

    let (result, asked) = choose(Some("{"), Some("echo other")).await;
    assert!(failure(result).contains("not JSON") && asked.is_empty());
}

/// The metadata server fails in this way so many times, and then gives a provider.
async fn ask_metadata(
    is_in_pod: bool,
    failures: usize,
    error: fn() -> gcp_auth::Error,
) -> Result<(), CredentialsError> {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let file = serde_json::json!({ "private_key": key, "client_email": "a@example.com", "token_uri": "http://127.0.0.1:1" });
    let provider: Arc<dyn TokenProvider> =
        Arc::new(CustomServiceAccount::from_json(&file.to_string()).unwrap());
    let attempts = std::cell::Cell::new(0);
    let search = Search {
        variable: |name: &str| {
            (is_in_pod && name == "KUBERNETES_SERVICE_HOST").then(|| "set".into())
        },
        provider: |_| {
            std::future::ready(if attempts.replace(attempts.get() + 1) < failures {
                Err(error())
            } else {
                Ok(provider.clone())
            })
        },
        patience: Duration::from_secs(if failures == usize::MAX { 0 } else { 60 }),
    };
    search.metadata_server().await.map(drop)
}

#[tokio::test]
async fn a_pods_metadata_server_is_waited_for_and_a_refusal_is_named() {
    let down = || gcp_auth::Error::Other("HTTP request failed", "refused".into());
    let forbidden = || gcp_auth::Error::Str("token request failed");
    assert!(ask_metadata(true, 2, down).await.is_ok());
    assert!(matches!(ask_metadata(false, 1, down).await, Err(CredentialsError::NotFound)));
    assert!(matches!(
        ask_metadata(true, usize::MAX, down).await,
        Err(CredentialsError::MetadataSilent)
    ));
    assert!(matches!(
        ask_metadata(false, 1, forbidden).await,
        Err(CredentialsError::MetadataRefused)
    ));
}
