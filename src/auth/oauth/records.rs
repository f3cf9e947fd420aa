//! What is stored for a login. All but [`Binding`] is in Hermes Agent's format, and keeps unknown keys.
//!
//! None of these is `Debug`, since they hold secrets.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use url::{Url, form_urlencoded};

use super::jwt::dpop::{DPOP, DpopKey};
use crate::util::slug::digest;

pub(crate) const DEVICE_CODE: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// A token is renewed this many seconds early, or in the last quarter of its life if that is shorter.
const RENEWAL_MARGIN: f64 = 60.0;

/// A token endpoint's answer, and the token file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access_token: String,
    pub token_type: Option<String>,
    #[serde(default, deserialize_with = "whole_seconds")]
    pub expires_in: Option<i64>,
    #[serde(default, deserialize_with = "scope")]
    pub scope: Option<String>,
    pub refresh_token: Option<String>,
    /// Unix seconds.
    #[serde(default, deserialize_with = "seconds")]
    pub expires_at: Option<f64>,
    #[serde(rename = "hermes_issuer")]
    pub issuer: Option<String>,
    /// The key that they were asked for with. The refresh token may be bound to it even if the access token is not.
    #[serde(skip)]
    pub(crate) dpop_key: Option<DpopKey>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Tokens {
    pub fn has_expired(&self) -> bool {
        self.expires_within(0.0)
    }

    pub fn is_due(&self) -> bool {
        let life = self.expires_in.map_or(f64::MAX, |life| life as f64);
        self.expires_within((life / 4.0).clamp(0.0, RENEWAL_MARGIN))
    }

    fn expires_within(&self, seconds: f64) -> bool {
        self.expires_at.is_some_and(|end| end - seconds <= unix_seconds(SystemTime::now()))
    }

    /// A token endpoint's answer, which a few send as a form.
    pub fn in_answer(body: &[u8]) -> Option<Self> {
        let form = |_| form_urlencoded::parse(body).collect();
        Self::within(&serde_json::from_slice(body).unwrap_or_else(form))
    }

    /// Slack nests the user's tokens, beside any of a bot; others wrap theirs.
    fn within(answer: &Value) -> Option<Self> {
        let fields = answer.as_object()?;
        let own = || Self::deserialize(answer).ok().filter(|it| !it.access_token.is_empty());
        let wrapped = || {
            let tokens = fields.values().find_map(Self::within)?;
            let beside = || Some(fields.get("refresh_token")?.as_str()?.into());
            Some(Self { refresh_token: tokens.refresh_token.or_else(beside), ..tokens })
        };
        fields.get("authed_user").and_then(Self::within).or_else(own).or_else(wrapped)
    }

    /// The key that each use of the access token must prove.
    pub(crate) fn key_of_access_token(&self) -> Option<&DpopKey> {
        self.dpop_key
            .as_ref()
            .filter(|_| self.token_type.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(DPOP)))
    }

    /// Whether the access token can go into an `Authorization` header. Providers call the type `Bearer` many things.
    pub fn is_usable(&self) -> bool {
        let needs_proof =
            |kind: &String| ["dpop", "mac", "pop"].iter().any(|it| kind.eq_ignore_ascii_case(it));
        !self.access_token.is_empty()
            && self.access_token.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
            && (!self.token_type.as_ref().is_some_and(needs_proof) || self.key_of_access_token().is_some())
    }
}

/// An RFC 7591 registration.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Client {
    pub client_id: String,
    pub client_secret: Option<String>,
    pub redirect_uris: Option<Vec<String>>,
    pub token_endpoint_auth_method: Option<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// An authorization server's RFC 8414 metadata.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Metadata {
    #[serde(default, deserialize_with = "text")]
    pub issuer: String,
    /// What it calls itself, if that is not where it was found.
    #[serde(rename = "hermes_claimed_issuer")]
    pub claimed_issuer: Option<String>,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub device_authorization_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    #[serde(default, deserialize_with = "words")]
    pub scopes_supported: Option<Vec<String>>,
    #[serde(default, deserialize_with = "words")]
    pub code_challenge_methods_supported: Option<Vec<String>>,
    #[serde(default, deserialize_with = "words")]
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    #[serde(default, deserialize_with = "words")]
    pub dpop_signing_alg_values_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Metadata {
    /// Hermes Agent adds a slash to an issuer with no path, and so do many servers.
    pub fn is_of(&self, issuer: &str) -> bool {
        self.issuer.trim_end_matches('/') == issuer.trim_end_matches('/')
    }

    pub fn own_name(&self) -> &str {
        self.claimed_issuer.as_ref().unwrap_or(&self.issuer)
    }

    /// Whether a redirect's `iss` means it. Entra's metadata for all tenants has a placeholder for the tenant.
    pub fn is_called(&self, name: &str) -> bool {
        let tenant = self.own_name().split_once("{tenantid}");
        let tenant = tenant.and_then(|(before, after)| name.strip_prefix(before)?.strip_suffix(after));
        name == self.issuer || name == self.own_name() || tenant.is_some_and(|tenant| !tenant.contains('/'))
    }

    /// Whether all that is sent a code, a token or a secret is on the origin of `url`.
    pub fn has_endpoints_at(&self, url: &str) -> bool {
        let optional =
            [&self.authorization_endpoint, &self.device_authorization_endpoint, &self.revocation_endpoint];
        optional.into_iter().flatten().chain([&self.token_endpoint]).all(|it| is_same_origin(it, url))
    }
}

/// What we know about a login that Hermes Agent's files have no place for.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// The one server that may be sent the tokens.
    pub url: Option<String>,
    /// The RFC 8707 resource that they were issued for.
    pub resource: Option<String>,
    /// The [`fingerprint`] of the access token, if it came from a renewal and not from a login.
    pub renewed: Option<String>,
    #[serde(rename = "demand")]
    pub saved_challenge: Option<SavedChallenge>,
}

/// What a server asked for when it last refused a request, kept for the next login.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedChallenge {
    pub url: String,
    pub scope: Option<String>,
    pub resource_metadata: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dpop_only: bool,
}

/// Tells tokens apart without giving them away.
pub(crate) fn fingerprint(token: &str) -> String {
    format!("{:.32}", digest(token))
}

pub(crate) fn is_same_origin(one: &str, other: &str) -> bool {
    matches!((Url::parse(one), Url::parse(other)), (Ok(one), Ok(other)) if one.origin() == other.origin())
}

pub(crate) fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|item| item == wanted)
}

/// Joins space-separated lists of scopes, without repeats.
pub(crate) fn scope_union<'a>(scopes: impl IntoIterator<Item = &'a Option<String>>) -> Option<String> {
    const MAX_SCOPES: usize = 256;
    let all: indexmap::IndexSet<_> =
        scopes.into_iter().flatten().flat_map(|it| it.split_whitespace()).collect();
    (!all.is_empty()).then(|| all.into_iter().take(MAX_SCOPES).collect::<Vec<_>>().join(" "))
}

pub(crate) fn unix_seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// Some providers send numbers as text.
pub(crate) fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    Ok(value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|it| it.is_finite()))
}

/// Some providers send a list. To refuse their answer would lose the refresh token in it.
fn scope<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(scope) => Some(scope),
        Value::Array(scopes) => Some(scopes.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")),
        _ => None,
    })
}

/// Some providers send one string for a list.
fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(scope(deserializer)?.map(|words| words.split_whitespace().map(Into::into).collect()))
}

fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn whole_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    Ok(seconds(deserializer)?.map(|seconds| seconds as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_may_come_as_a_form() {
        let tokens = Tokens::in_answer(b"access_token=a%2Bb&expires_in=60&token_type=bearer").unwrap();
        assert_eq!((&*tokens.access_token, tokens.expires_in), ("a+b", Some(60)));
        assert!(Tokens::in_answer(b"error=invalid_grant").is_none());
    }

    #[test]
    fn a_stored_binding_is_read_and_written_with_the_same_keys() {
        let stored = r#"{"url":"u","resource":"r","renewed":"f","demand":{"url":"u","scope":"s","resource_metadata":"m"}}"#;
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Binding>(stored).unwrap()).unwrap(), stored);
    }
}
