//! Finds the authorization server that guards an MCP server.

use serde::Deserialize;
use url::Url;

use super::account::Account;
use super::records::Metadata;
use crate::api::failure::Failure;

const PROTECTED_RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OAUTH: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";

pub(crate) struct Discovery {
    pub metadata: Metadata,
    /// The server's RFC 8707 identifier, exactly as it publishes it.
    pub resource: String,
    /// The scopes that the server lists.
    pub scope: Option<String>,
    /// Nothing is published, so the endpoints are those that MCP 2025-03-26 presumes.
    pub is_guess: bool,
}

/// RFC 9728 metadata.
#[derive(Deserialize)]
struct ProtectedResource {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

/// `pointer` is the `resource_metadata` of the server's challenge.
pub(crate) async fn discover(account: &Account, pointer: Option<&str>) -> Result<Discovery, Failure> {
    let server = account.checked(&account.url)?;
    let ProtectedResource { resource, authorization_servers, scopes_supported } =
        protected_resource(account, &server, pointer).await?;
    if !covers(&resource, &server) {
        let resource = account.quote(&resource);
        return Err(Failure::permanent(format!(
            "it asks for a login to `{resource}`, which is another server"
        ))
        .with_hint("if that is the server you mean, make it the entry's `url`"));
    }

    let (named, pinned) = (authorization_servers.unwrap_or_default(), account.launch.oauth.issuer.as_deref());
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
    if !named.is_empty() && !named.iter().any(|issuer| metadata.is_of(issuer)) {
        let named = account.quote(&named.join(", "));
        return Err(Failure::permanent(format!("it takes logins from {named}, and not from `oauth.issuer`")));
    }
    let scope = scopes_supported.filter(|scopes| !scopes.is_empty()).map(|scopes| scopes.join(" "));
    Ok(Discovery { metadata, resource, scope, is_guess })
}

async fn protected_resource(
    account: &Account,
    server: &Url,
    pointer: Option<&str>,
) -> Result<ProtectedResource, Failure> {
    let pointer = pointer.and_then(|it| account.checked(server.join(it).ok()?.as_str()).ok());
    let well_known = [format!("{PROTECTED_RESOURCE}{}", path_of(server)), PROTECTED_RESOURCE.into()];
    let places = pointer.into_iter().chain(well_known.iter().map(|path| with_path(server, path)));
    let found = first_document(account, places).await?;
    Ok(found.unwrap_or_else(|| ProtectedResource {
        resource: account.url.clone(),
        authorization_servers: None,
        scopes_supported: None,
    }))
}

async fn authorization_server(account: &Account, issuer: &str) -> Result<Option<Metadata>, Failure> {
    let url = account.checked(issuer)?;
    let path = path_of(&url);
    let paths = [format!("{OAUTH}{path}"), format!("{OPENID}{path}"), format!("{path}{OPENID}")];
    match first_document::<Metadata>(account, paths.map(|path| with_path(&url, &path))).await? {
        Some(metadata) if !metadata.is_of(issuer) => Err(Failure::permanent(format!(
            "its authorization server {} claims to be {}",
            account.quote(issuer),
            account.quote(&metadata.issuer)
        ))),
        found => Ok(found),
    }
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
        code_challenge_methods_supported: Some(vec!["S256".into()]),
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
