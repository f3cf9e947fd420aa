//! Which OAuth client we are to an authorization server.

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::{Map, Value, json};
use url::Url;

use super::account::{Account, REQUEST_TIMEOUT, is_loopback};
use super::records::{Client, DEVICE_CODE, Metadata, lists};
use super::refusal::Refusal;
use super::store::Stored;
use crate::api::failure::Failure;
use crate::config::Flow;

const DEFAULT_NAME: &str = "Hermes Agent";
const HOW_TO_PREREGISTER: &str = "create an OAuth client with the provider, and set `oauth.client_id` and any \
    `oauth.client_secret`; if the server takes a fixed token instead, put that in `headers`";

pub(crate) const NONE: &str = "none";
pub(crate) const SECRET_BASIC: &str = "client_secret_basic";
const SECRET_POST: &str = "client_secret_post";

/// The client that the entry names, if any.
fn configured(account: &Account, metadata: &Metadata) -> Option<Client> {
    let oauth = &account.launch.oauth;
    let mut client = Client {
        client_id: oauth.client_id.clone()?,
        client_secret: oauth.client_secret.clone(),
        ..Client::default()
    };
    client.token_endpoint_auth_method = Some(method_for(account, &client, metadata));
    Some(client)
}

/// Tokens belong to the stored client, but if that is the entry's, the entry has its latest secret.
pub(crate) fn configured_if_stored(
    account: &Account,
    metadata: &Metadata,
    stored: &Stored,
) -> Option<Client> {
    configured(account, metadata)
        .filter(|own| stored.client.as_ref().is_none_or(|known| known.client_id == own.client_id))
}

/// [`configured`], unless it is known to belong to another authorization server.
pub(crate) fn configured_for(
    account: &Account,
    metadata: &Metadata,
    stored: &Stored,
) -> Result<Option<Client>, Failure> {
    let Some(client) = configured(account, metadata) else { return Ok(None) };
    let is_known = stored.client.as_ref().is_some_and(|known| known.client_id == client.client_id);
    match &stored.metadata {
        Some(old) if is_known && !old.is_of(&metadata.issuer) && account.launch.oauth.issuer.is_none() => {
            let (old, new) = (account.quote(&old.issuer), account.quote(&metadata.issuer));
            Err(Failure::permanent(format!(
                "`oauth.client_id` belongs to {old}, but the server now names {new}"
            ))
            .with_hint("if the client is valid there too, set `oauth.issuer` to the new one"))
        }
        _ => Ok(Some(client)),
    }
}

/// The client for a new login. `redirect_uri` is `None` for a login by device code.
///
/// It registers anew each time. A provider that has forgotten a client says so only on a page in the
/// browser, so a login with a stored one could wait for ever.
pub(crate) async fn for_login(
    account: &Account,
    metadata: &Metadata,
    stored: &Stored,
    redirect_uri: Option<&str>,
    scope: Option<&str>,
) -> Result<Client, Failure> {
    let by_document = by_document(account, metadata)?;
    let wish = description(account, metadata, redirect_uri, scope);

    let mut client = match configured_for(account, metadata, stored)?.or(by_document) {
        Some(client) => client,
        None => match register(account, metadata, &wish).await {
            Ok(client) => client,
            Err(failure) => reusable(stored, metadata, redirect_uri).ok_or(failure)?,
        },
    };
    // Hermes Agent reads the file only if it is a whole registration.
    client.token_endpoint_auth_method = Some(method_for(account, &client, metadata));
    if client.redirect_uris.as_ref().is_none_or(Vec::is_empty) {
        client.redirect_uris = redirect_uri.map(|uri| vec![uri.into()]);
    }
    for key in ["grant_types", "response_types", "client_name"] {
        client.other.entry(key).or_insert_with(|| wish.get(key).cloned().unwrap_or_default());
    }
    Ok(client)
}

/// The client of a flow that registers none. A workload may have none at all, and the id is then empty.
pub(crate) fn without_user(
    account: &Account,
    metadata: &Metadata,
    stored: &Stored,
) -> Result<Client, Failure> {
    match configured_for(account, metadata, stored)? {
        Some(client) => Ok(client),
        None if account.launch.oauth.flow == Flow::WorkloadIdentity => Ok(Client::default()),
        None => by_document(account, metadata)?.ok_or_else(|| {
            Failure::permanent(
                "its authorization server takes no metadata document in place of an `oauth.client_id`",
            )
        }),
    }
}

/// The client whose id is the address of its metadata document, where that will do.
fn by_document(account: &Account, metadata: &Metadata) -> Result<Option<Client>, Failure> {
    let oauth = &account.launch.oauth;
    let takes_documents =
        metadata.client_id_metadata_document_supported == Some(true) && oauth.cimd != Some(false);
    let Some(client_id) = oauth.client_metadata_url.clone().filter(|_| takes_documents) else {
        return Ok(None);
    };
    if !Url::parse(&client_id).is_ok_and(|url| url.scheme() == "https" && url.path() != "/") {
        return Err(Failure::permanent("`oauth.client_metadata_url` must be an HTTPS URL with a path"));
    }
    Ok(Some(Client { client_id, ..Client::default() }))
}

/// How the client proves itself at the token endpoint.
pub(crate) fn method_for(account: &Account, client: &Client, metadata: &Metadata) -> String {
    let oauth = &account.launch.oauth;
    let stated = client.token_endpoint_auth_method.as_ref().or(oauth.token_endpoint_auth_method.as_ref());
    match stated {
        _ if client.client_secret.as_ref().is_none_or(String::is_empty) => NONE.into(),
        Some(method) if method != NONE => method.clone(),
        _ => secret_method(metadata).into(),
    }
}

fn secret_method(metadata: &Metadata) -> &'static str {
    let supported = &metadata.token_endpoint_auth_methods_supported;
    if lists(supported, SECRET_BASIC) && !lists(supported, SECRET_POST) { SECRET_BASIC } else { SECRET_POST }
}

fn description(
    account: &Account,
    metadata: &Metadata,
    redirect_uri: Option<&str>,
    scope: Option<&str>,
) -> Map<String, Value> {
    let (oauth, supported) = (&account.launch.oauth, &metadata.token_endpoint_auth_methods_supported);
    let may_be_public = supported.is_none() || lists(supported, NONE);
    let method = if may_be_public { NONE } else { secret_method(metadata) };
    let is_web = redirect_uri
        .and_then(|uri| Url::parse(uri).ok())
        .is_some_and(|uri| uri.scheme() == "https" && !is_loopback(&uri));
    let grant = if redirect_uri.is_some() { "authorization_code" } else { DEVICE_CODE };
    let fields = [
        ("client_name", json!(oauth.client_name.as_deref().unwrap_or(DEFAULT_NAME))),
        ("application_type", json!(if is_web { "web" } else { "native" })),
        ("redirect_uris", json!(redirect_uri.as_slice())),
        ("grant_types", json!([grant, "refresh_token"])),
        ("response_types", json!(redirect_uri.map(|_| "code").as_slice())),
        ("token_endpoint_auth_method", json!(oauth.token_endpoint_auth_method.as_deref().unwrap_or(method))),
        ("scope", json!(scope)),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)).collect()
}

async fn register(
    account: &Account,
    metadata: &Metadata,
    wish: &Map<String, Value>,
) -> Result<Client, Failure> {
    let refused = |why: String| Failure::permanent(why).with_hint(HOW_TO_PREREGISTER);
    let Some(endpoint) = &metadata.registration_endpoint else {
        return Err(refused("its authorization server does not let clients register".into()));
    };
    let mut verdict = post_registration(account, endpoint, wish).await?;
    // The login itself finds out which scopes the client may have.
    if verdict.is_err() && wish.contains_key("scope") {
        let plainer = wish.clone().into_iter().filter(|(key, _)| key != "scope").collect();
        verdict = post_registration(account, endpoint, &plainer).await?;
    }
    verdict.map_err(|refusal| refused(format!("registering a client was refused: {refusal}")))
}

async fn post_registration(
    account: &Account,
    endpoint: &str,
    wish: &Map<String, Value>,
) -> Result<Result<Client, Refusal>, Failure> {
    let request = account.http.post(account.checked(endpoint)?).timeout(REQUEST_TIMEOUT);
    let request = request.header(ACCEPT, "application/json").header(CONTENT_TYPE, "application/json");
    let (status, body) = account.read(account.send(request.body(json!(wish).to_string())).await?).await?;
    let client = serde_json::from_slice(&body).ok().filter(|_| status.is_success());
    Ok(client.ok_or_else(|| Refusal::new(account, status, &body, &[])))
}

/// A client id that is a URL stands for the program that published it, which is not this one.
fn reusable(stored: &Stored, metadata: &Metadata, redirect_uri: Option<&str>) -> Option<Client> {
    let is_same_issuer = stored.metadata.as_ref().is_some_and(|old| old.is_of(&metadata.issuer));
    stored.client.clone().filter(|client| {
        is_same_issuer
            && !client.client_id.starts_with("https://")
            && redirect_uri.is_none_or(|uri| lists(&client.redirect_uris, uri))
    })
}
