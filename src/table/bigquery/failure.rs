//! Why a request failed, and whether to send it again.

use serde_json::Value;

use crate::error::Error;
use crate::files::MAX_DATA_MIB;
use crate::schema::limits::MAX_JSON_VALUES;
use crate::text::with_causes;

/// What Google's Python and Go clients retry.
const PASSING_REASONS: [&str; 4] =
    ["rateLimitExceeded", "backendError", "internalError", "badGateway"];
const PASSING_STATUSES: [u16; 4] = [500, 502, 503, 504];

#[derive(derive_more::Display)]
pub(super) enum Failure {
    /// An error in BigQuery's own form.
    #[display("{message} ({})", format!("HTTP {status} {reason}").trim_end())]
    Api { status: u16, reason: String, message: String },
    /// A reply from something else, such as a proxy's HTML page.
    #[display("HTTP {status}, with a body that is not BigQuery's JSON")]
    Page { status: u16 },
    #[display(
        "the reply is larger than any table's, at over {MAX_DATA_MIB} MiB or {MAX_JSON_VALUES} values"
    )]
    TooLarge,
    #[display("{}", with_causes(_0))]
    Transport(reqwest::Error),
    #[display("{}", _0.message())]
    Credentials(Error),
}

impl Failure {
    pub fn of_reply(status: u16, body: &Value) -> Self {
        let error = &body["error"];
        if !error.is_object() {
            return Self::Page { status };
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self::Api {
            status,
            reason: text(&error["errors"][0]["reason"]),
            message: text(&error["message"]),
        }
    }

    pub fn is_passing(&self) -> bool {
        match self {
            Self::Api { reason, .. } if PASSING_REASONS.contains(&reason.as_str()) => true,
            Self::Api { status: 429, reason, .. } => reason.is_empty(),
            Self::Api { status, .. } | Self::Page { status } => {
                *status == 429 || PASSING_STATUSES.contains(status)
            }
            Self::Transport(error) => !error.is_builder(),
            Self::TooLarge | Self::Credentials(_) => false,
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Transport(error) if error.is_timeout())
    }

    pub fn is_denial(&self) -> bool {
        matches!(self, Self::Api { status: 403, reason, .. } if matches!(reason.as_str(), "accessDenied" | "forbidden" | ""))
    }

    pub fn help(&self) -> &'static str {
        match self {
            Self::Api { status: 401, .. } => {
                "the token was not accepted; log in again, or renew GOOGLE_OAUTH_ACCESS_TOKEN"
            }
            Self::Api { status: 404, .. } => "check the names of the project and the dataset",
            Self::Api { reason, .. } if reason == "quotaExceeded" => {
                "a quota is used up; wait ten minutes or more, and run again"
            }
            Self::Api { .. } if !self.is_passing() => {
                "BigQuery refused this request; correct the cause that it names, and run again"
            }
            _ => {
                "check the endpoint and the network, and run again; a write may have landed, and a rerun does only what is left"
            }
        }
    }
}
