//! The `oauth` section of a remote server.

use std::collections::BTreeMap;
use std::time::Duration;

use url::Url;

use super::item::Item;
use super::section::Section;
use super::values::off_if_zero;
use crate::config::error::Problem;
use crate::config::keys::{OAUTH_KEYS, truth};
use crate::config::{Assertion, Flow, IdentityProvider, OAuth, Resource};

/// The parameters that tie the answer to this login and this client.
const OWN_PARAMS: &[&str] =
    &["response_type", "client_id", "redirect_uri", "state", "code_challenge", "code_challenge_method"];

pub(super) fn read(keys: &Section<'_>) -> Result<OAuth, Problem> {
    keys.check_keys(OAUTH_KEYS);
    let text = |key| keys.read(key, Item::text).filter(|text| !text.is_empty());
    let port = |item: &Item<'_>| u16::try_from(item.integer()?).ok().or_else(|| item.reject("a port number"));
    let scopes = |item: &Item<'_>| item.texts().map(|scopes| scopes.join(" "));
    let flow = |item: &Item<'_>| match item.word()?.as_str() {
        "browser" | "authorization_code" => Some(Flow::Browser),
        "device" => Some(Flow::Device),
        "client_credentials" => Some(Flow::ClientCredentials),
        "workload_identity" => Some(Flow::WorkloadIdentity),
        "enterprise" => Some(Flow::Enterprise),
        _ => item.reject("`browser`, `device`, `client_credentials`, `workload_identity` or `enterprise`"),
    };
    let flow = keys.read("flow", flow).unwrap_or_default();
    let oauth = OAuth {
        client_id: text("client_id"),
        client_secret: text("client_secret"),
        is_secret_stored: true,
        client_name: text("client_name"),
        client_metadata_url: text("client_metadata_url"),
        cimd: keys.read("cimd", Item::flag),
        scope: keys.read("scope", scopes),
        resource: keys.read("resource", resource),
        authorize_params: authorize_params(keys)?,
        flow,
        dpop: keys.read("dpop", Item::flag),
        assertion: if matches!(flow, Flow::WorkloadIdentity | Flow::Enterprise) {
            assertion(keys)?
        } else {
            None
        },
        identity_provider: if flow == Flow::Enterprise { identity_provider(keys)? } else { None },
        issuer: text("issuer"),
        private_key: keys.get("private_key").map(Item::existing_file).transpose()?,
        redirect_host: text("redirect_host"),
        redirect_port: keys.read("redirect_port", port).unwrap_or(0),
        redirect_uri: text("redirect_uri"),
        token_endpoint_auth_method: text("token_endpoint_auth_method"),
        user_agent: text("user_agent"),
        timeout: off_if_zero(keys.read("timeout", Item::duration).unwrap_or(Duration::from_secs(300))),
    };
    match keys.get("flow").zip(missing_keys(&oauth)) {
        Some((item, missing)) => Err(item.problem(format!("needs {missing}"))),
        None => Ok(oauth),
    }
}

fn missing_keys(oauth: &OAuth) -> Option<&'static str> {
    let has_proof = oauth.client_secret.is_some() || oauth.private_key.is_some();
    match oauth.flow {
        Flow::ClientCredentials if !has_proof || oauth.client_id.is_none() => {
            Some("a `client_id`, and a `client_secret` or a `private_key`")
        }
        Flow::WorkloadIdentity if oauth.assertion.is_none() => Some("an `assertion` or an `assertion_file`"),
        Flow::WorkloadIdentity if has_proof && oauth.client_id.is_none() => {
            Some("a `client_id` for its `client_secret` or `private_key`")
        }
        Flow::Enterprise if oauth.identity_provider.is_none() => {
            Some("an `idp_issuer` and an `idp_client_id`")
        }
        Flow::Enterprise if oauth.client_id.is_none() && oauth.client_metadata_url.is_none() => {
            Some("a `client_id` or a `client_metadata_url`, for the server's own authorization server")
        }
        _ => None,
    }
}

/// A value that is never sent with a reference left in it.
fn resolved(keys: &Section<'_>, key: &str) -> Result<Option<String>, Problem> {
    let text = keys.get(key).map(Item::resolved).transpose()?;
    Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}

/// The file need not exist yet, since whatever keeps it fresh may start later.
fn assertion(keys: &Section<'_>) -> Result<Option<Assertion>, Problem> {
    let file = resolved(keys, "assertion_file")?.zip(keys.get("assertion_file"));
    match (resolved(keys, "assertion")?, file) {
        (Some(_), Some((_, item))) => Err(item.problem("cannot be given together with `assertion`")),
        (None, Some((path, item))) => Ok(Some(Assertion::File(item.absolute_path(&path)))),
        (text, None) => Ok(text.map(Assertion::Text)),
    }
}

fn identity_provider(keys: &Section<'_>) -> Result<Option<IdentityProvider>, Problem> {
    let issuer = resolved(keys, "idp_issuer")?.zip(keys.get("idp_issuer"));
    let (Some((issuer, item)), Some(client_id)) = (issuer, resolved(keys, "idp_client_id")?) else {
        return Ok(None);
    };
    if !Url::parse(&issuer).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return Err(item.problem("must be an address that starts with https://"));
    }
    Ok(Some(IdentityProvider {
        issuer,
        client_id,
        client_secret: resolved(keys, "idp_client_secret")?,
        private_key: keys.get("idp_private_key").map(Item::existing_file).transpose()?,
    }))
}

fn resource(item: &Item<'_>) -> Option<Resource> {
    let text = item.text()?;
    match truth(&text) {
        Some(true) => Some(Resource::Published),
        Some(false) => Some(Resource::Omitted),
        None if text.trim().is_empty() => None,
        None => Some(Resource::Given(text.trim().into())),
    }
}

fn authorize_params(keys: &Section<'_>) -> Result<BTreeMap<String, String>, Problem> {
    let mut params = BTreeMap::new();
    for (name, item) in keys.required_mapping("authorize_params")?.fields() {
        if OWN_PARAMS.contains(&name) {
            item.warn("is set by the login itself; ignored");
        } else {
            params.insert(name.into(), if item.node.is_null() { String::new() } else { item.resolved()? });
        }
    }
    Ok(params)
}
