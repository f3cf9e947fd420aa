//! Finds the authorization server that guards an MCP server.

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::account::{Account, is_loopback};
use super::jwt::dpop::{ALGORITHM, DpopKey};
use super::records::Metadata;
use crate::api::failure::Failure;
use crate::auth::challenge::Wanted;
use crate::config::Resource;

const PROTECTED_RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OAUTH: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";

#[derive(Default)]
pub(crate) struct Discovery {
    pub metadata: Metadata,
    /// The server's RFC 8707 identifier: exactly as it publishes it, or else its URL.
    pub resource: String,
    /// The scopes that the server lists.
    pub scope: Option<String>,
    /// Nothing is published, so the endpoints are those that MCP 2025-03-26 presumes.
    pub is_guess: bool,
    /// What the server says of DPoP, if anything.
    pub requires_dpop: Option<bool>,
    pub dpop_algorithms: Vec<String>,
}

impl Discovery {
    /// A key for a new login, if that is to use DPoP. Where it is only on offer it is left alone, since Hermes Agent
    /// could not share the login.
    pub(crate) fn dpop_key(
        &self,
        account: &Account,
        challenge: Option<&Wanted>,
    ) -> Result<Option<DpopKey>, Failure> {
        let of_provider =
            self.metadata.dpop_signing_alg_values_supported.as_deref().unwrap_or_default().join(" ");
        let of_challenge = challenge.and_then(|it| it.dpop_algorithms.as_deref()).unwrap_or_default();
        let lists = [&self.dpop_algorithms.join(" "), of_challenge, &of_provider];
        let unfit =
            lists.into_iter().find(|list| !list.is_empty() && !list.split(' ').any(|it| it == ALGORITHM));
        let seems_required = challenge.is_some_and(|it| it.is_dpop_only) && !of_provider.is_empty();
        match (account.launch.oauth.dpop.or(self.requires_dpop), unfit) {
            (Some(true), Some(list)) => {
                let list = account.quote(list);
                Err(Failure::permanent(format!("it takes DPoP proofs with {list}, and ours are {ALGORITHM}")))
            }
            (is_required, None) if is_required.unwrap_or(seems_required) => Ok(Some(DpopKey::generate())),
            _ => Ok(None),
        }
    }
}

/// RFC 9728 metadata. Servers give one value for a list, and the reverse.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
struct ProtectedResource {
    resources: Vec<String>,
    authorization_servers: Vec<String>,
    scopes: Vec<String>,
    requires_dpop: Option<bool>,
    dpop_algorithms: Vec<String>,
}

impl TryFrom<Value> for ProtectedResource {
    type Error = &'static str;

    fn try_from(document: Value) -> Result<Self, Self::Error> {
        let [resources, authorization_servers, scopes, dpop_algorithms] =
            ["resource", "authorization_servers", "scopes_supported", "dpop_signing_alg_values_supported"]
                .map(|key| {
                    let values =
                        document[key].as_array().map_or(std::slice::from_ref(&document[key]), Vec::as_slice);
                    values
                        .iter()
                        .filter_map(Value::as_str)
                        .filter(|it| !it.is_empty())
                        .map(String::from)
                        .collect::<Vec<_>>()
                });
        if resources.is_empty() && authorization_servers.is_empty() {
            return Err("it is some other document");
        }
        let requires_dpop = document["dpop_bound_access_tokens_required"].as_bool();
        Ok(Self { resources, authorization_servers, scopes, requires_dpop, dpop_algorithms })
    }
}

/// `pointer` is the `resource_metadata` of the server's challenge.
pub(crate) async fn discover(account: &Account, pointer: Option<&str>) -> Result<Discovery, Failure> {
    let server = account.checked(&account.url)?;
    let ProtectedResource { resources, authorization_servers: named, scopes, requires_dpop, dpop_algorithms } =
        protected_resource(account, &server, pointer).await?;
    let resource = own_resource(account, &server, &resources)?;

    let pinned = account.launch.oauth.issuer.as_deref();
    let origin = server.origin().ascii_serialization();
    let issuer = pinned.or(named.first().map(String::as_str)).unwrap_or(&origin);
    let (metadata, is_guess) = match authorization_server(account, issuer).await? {
        Some(metadata) => (metadata, false),
        None if issuer.trim_end_matches('/') == origin => (presumed(&origin), true),
        None => {
            let issuer = account.quote(issuer);
            return Err(Failure::permanent(format!(
                "its authorization server {issuer} publishes no metadata"
            )));
        }
    };
    if !named.is_empty() && !is_among(account, &metadata, &named).await {
        let named = account.quote(&named.join(", "));
        return Err(Failure::permanent(format!("it takes logins from {named}, and not from `oauth.issuer`")));
    }
    let scope = (!scopes.is_empty()).then(|| scopes.join(" "));
    Ok(Discovery { metadata, resource, scope, is_guess, requires_dpop, dpop_algorithms })
}

/// The metadata of the identity provider that `account` is at.
pub(crate) async fn identity_provider(account: &Account) -> Result<Metadata, Failure> {
    authorization_server(account, &account.url).await?.ok_or_else(|| {
        Failure::permanent(format!(
            "its identity provider {} publishes no metadata",
            account.quote(&account.url)
        ))
        .with_hint("check `oauth.idp_issuer`")
    })
}

/// A token is never asked for under a name that the server alone has chosen: it could pass it on to that other.
fn own_resource(account: &Account, server: &Url, published: &[String]) -> Result<String, Failure> {
    if let Some(own) = published.iter().find(|it| covers(it, server) && !account.holds_secret(it)) {
        return Ok(own.clone());
    }
    let is_settled = matches!(account.launch.oauth.resource, Some(Resource::Omitted | Resource::Given(_)));
    match published {
        [first, ..] if !is_settled && published.iter().all(|resource| is_elsewhere(resource, server)) => {
            let resource = account.quote(first);
            Err(Failure::permanent(format!("it asks for a login to `{resource}`, which is another server"))
                .with_hint("if you trust it with a token for that one, set `oauth.resource` to that address"))
        }
        _ => Ok(account.url.clone()),
    }
}

/// Whether one of the `named` is this authorization server, or goes by its name.
async fn is_among(account: &Account, metadata: &Metadata, named: &[String]) -> bool {
    let is_it = |issuer: &str| metadata.is_of(issuer) || metadata.is_called(issuer);
    named.iter().any(|issuer| is_it(issuer))
        || matches!(published_at(account, &named[0]).await, Ok(Some(other)) if is_it(&other.issuer))
}

async fn protected_resource(
    account: &Account,
    server: &Url,
    pointer: Option<&str>,
) -> Result<ProtectedResource, Failure> {
    let pointer = pointer.and_then(|it| account.checked(server.join(it).ok()?.as_str()).ok());
    let well_known = [format!("{PROTECTED_RESOURCE}{}", path_of(server)), PROTECTED_RESOURCE.into()];
    let places = pointer.into_iter().chain(well_known.iter().map(|path| with_path(server, path)));
    Ok(first_document(account, places).await?.unwrap_or_default())
}

/// Metadata may go by another name than where it is found, as a gateway's copy of its provider's does. It is then
/// known to us by its place, so that it cannot pose as the other and be sent that one's secrets.
async fn authorization_server(account: &Account, issuer: &str) -> Result<Option<Metadata>, Failure> {
    let Some(mut metadata) = published_at(account, issuer).await? else { return Ok(None) };
    if metadata.is_of(issuer) {
        return Ok(Some(metadata));
    }
    let claimed = std::mem::replace(&mut metadata.issuer, issuer.into());
    // Otherwise a code from the one that it claims to be could end up at its own token endpoint.
    if !claimed.is_empty() && !metadata.has_endpoints_at(&claimed) && account.launch.oauth.issuer.is_none() {
        let (issuer, claimed) = (account.quote(issuer), account.quote(&claimed));
        return Err(Failure::permanent(format!("its authorization server {issuer} claims to be {claimed}"))
            .with_hint(format!("if you trust it all the same, set `oauth.issuer` to {issuer}")));
    }
    Ok(Some(Metadata { claimed_issuer: Some(claimed).filter(|it| !it.is_empty()), ..metadata }))
}

async fn published_at(account: &Account, issuer: &str) -> Result<Option<Metadata>, Failure> {
    let url = account.checked(issuer)?;
    let paths = match path_of(&url) {
        // Some servers name the document in place of its issuer.
        path if path.contains(OAUTH) || path.contains(OPENID) => vec![path.to_owned()],
        path => vec![
            format!("{OAUTH}{path}"),
            format!("{OPENID}{path}"),
            format!("{path}{OPENID}"),
            format!("{path}{OAUTH}"),
        ],
    };
    let found = first_document::<Metadata>(account, paths.iter().map(|path| with_path(&url, path))).await?;
    Ok(found.map(|metadata| Metadata { claimed_issuer: None, ..metadata }))
}

/// A place that fails does not hide the next, but without a find it cannot be said that there is none.
async fn first_document<T: serde::de::DeserializeOwned>(
    account: &Account,
    places: impl IntoIterator<Item = Url>,
) -> Result<Option<T>, Failure> {
    let mut outcome = Ok(None);
    for place in places.into_iter().collect::<indexmap::IndexSet<_>>() {
        match account.document(place).await {
            Ok(Some(document)) => return Ok(Some(document)),
            Ok(None) => {}
            Err(failure) => outcome = Err(failure),
        }
    }
    outcome
}

fn presumed(origin: &str) -> Metadata {
    Metadata {
        issuer: origin.into(),
        authorization_endpoint: Some(format!("{origin}/authorize")),
        token_endpoint: format!("{origin}/token"),
        registration_endpoint: Some(format!("{origin}/register")),
        ..Metadata::default()
    }
}

/// Whether `server` is the resource, or lies beneath it.
fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let beneath = path_of(server).strip_prefix(path_of(&resource));
        resource.origin() == server.origin() && beneath.is_some_and(|it| it.is_empty() || it.starts_with('/'))
    })
}

/// Whether it is the address of another host. An `api://` name is none, and a proxy may hide a port or a scheme.
fn is_elsewhere(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let is_same_host = resource.host() == server.host() || is_loopback(&resource) && is_loopback(server);
        matches!(resource.scheme(), "http" | "https") && !is_same_host
    })
}

fn path_of(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_only_what_lies_beneath_it() {
        let server = Url::parse("https://example.com/api/mcp").unwrap();
        for resource in
            ["https://example.com", "https://EXAMPLE.com:443/api/", "https://example.com/api/mcp/"]
        {
            assert!(covers(resource, &server), "{resource}");
        }
        for resource in ["https://example.org/api/mcp", "https://example.com/ap", "http://example.com", "mcp"]
        {
            assert!(!covers(resource, &server), "{resource}");
        }
    }
}
