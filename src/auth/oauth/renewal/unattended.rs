//! The flows that get tokens with no user at hand: client credentials, workload identity and enterprise.

use super::assertion;
use super::identity_provider::{Access, IdJag, request_id_jag};
use crate::api::failure::Failure;
use crate::auth::challenge::Wanted;
use crate::auth::oauth::account::{Account, hint_for};
use crate::auth::oauth::discovery::{Discovery, discover};
use crate::auth::oauth::grant::{Granted, TokenClient};
use crate::auth::oauth::jwt::Claims;
use crate::auth::oauth::records::{Client, Metadata, Tokens, scope_union};
use crate::auth::oauth::store::Stored;
use crate::auth::oauth::{client, providers};
use crate::config::{Assertion, Flow};

const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const CHECK_CLIENT: &str =
    "check `client_id`, `client_secret`, `private_key` and `scope` under the entry's `oauth`";

/// What is traded for tokens.
struct Grant {
    /// With none, the client's own credentials are.
    assertion: Option<String>,
    /// All that it is good for, if it says.
    scope: Option<String>,
    /// What to say if it is refused.
    refused: &'static str,
    hint: String,
}

/// With no `challenge`, it asks for the same as last time.
pub(crate) async fn unattended(
    account: &Account,
    stored: &Stored,
    challenge: Option<&Wanted>,
) -> Result<Granted, Failure> {
    let oauth = &account.launch.oauth;
    let is_pinned_elsewhere = |it: &Metadata| oauth.issuer.iter().any(|pin| !it.is_of(pin));
    let known =
        stored.metadata.clone().filter(|it| !is_pinned_elsewhere(it)).zip(stored.binding.resource.clone());
    let found = match (challenge, known) {
        (None, Some((metadata, resource))) => Discovery { metadata, resource, ..Discovery::default() },
        _ => discover(account, challenge.and_then(|it| it.resource_metadata.as_deref())).await?,
    };
    let dpop_key = match (challenge, &stored.tokens) {
        (None, Some(tokens)) => tokens.dpop_key.clone(),
        _ => found.dpop_key(account, challenge)?,
    };
    let Discovery { metadata, resource, scope: listed, .. } = found;
    let client = client::without_user(account, &metadata, stored)?;
    let (granted, asked) = (stored.tokens.as_ref().map(|it| &it.scope), challenge.map(|it| &it.scope));
    let scope = oauth.scope.clone().or_else(|| scope_union(granted.into_iter().chain(asked))).or(listed);
    let access = Access {
        audience: metadata.own_name(),
        resource: providers::resource(account, &metadata, &resource),
        scope: scope.as_deref(),
    };

    let Grant { assertion, scope: narrowed, refused, hint } = grant(account, &metadata, access).await?;
    let scope = narrowed.or_else(|| scope.clone());
    let form = [
        ("grant_type", Some(if assertion.is_some() { JWT_BEARER } else { "client_credentials" })),
        ("assertion", assertion.as_deref()),
        ("resource", access.resource),
        ("scope", scope.as_deref()),
    ];
    let token_client =
        TokenClient { account, metadata: &metadata, client: &client, dpop_key: dpop_key.as_ref() };
    let tokens = token_client.request_tokens(&form).await?.map_err(|refusal| {
        let about_client = refusal.code.contains("client").then_some(CHECK_CLIENT);
        let hint = hint_for(&refusal.to_string())
            .filter(|_| refusal.code != "invalid_grant")
            .or(about_client)
            .unwrap_or(&hint);
        account.login_needed(format!("{refused}: {refusal}")).with_hint(hint)
    })?;
    Ok(Granted {
        tokens: Tokens { scope: tokens.scope.or(scope), ..tokens },
        // The secret stays in the config alone.
        client: Client { client_id: client.client_id, ..Client::default() },
        metadata,
        resource,
    })
}

async fn grant(account: &Account, metadata: &Metadata, access: Access<'_>) -> Result<Grant, Failure> {
    let oauth = &account.launch.oauth;
    Ok(match (account.at_identity_provider(), &oauth.assertion) {
        (Some(provider), _) => {
            let IdJag { jwt, scope, .. } = request_id_jag(provider, access).await?;
            Grant {
                assertion: Some(jwt),
                scope,
                refused: "its authorization server refused what the identity provider issued",
                hint: "it must trust `oauth.idp_issuer`, and that must know the entry's `oauth.client_id`"
                    .into(),
            }
        }
        (None, Some(given)) if oauth.flow == Flow::WorkloadIdentity => {
            let (jwt, claims) = assertion::current(account, given).await?;
            check_audience(account, metadata, given, &claims)?;
            Grant {
                assertion: Some(jwt),
                scope: None,
                refused: "its workload identity was refused",
                hint: assertion::hint(given, &claims, "the authorization server"),
            }
        }
        (None, _) => Grant {
            assertion: None,
            scope: None,
            refused: "its client credentials were refused",
            hint: CHECK_CLIENT.into(),
        },
    })
}

/// The server names its authorization server, so it could name one of its own, and spend the token at the real one.
fn check_audience(
    account: &Account,
    metadata: &Metadata,
    given: &Assertion,
    claims: &Claims,
) -> Result<(), Failure> {
    let is_it =
        |name: &str| metadata.is_of(name) || name == metadata.own_name() || name == metadata.token_endpoint;
    if account.launch.oauth.issuer.is_some() || claims.audiences().any(is_it) {
        return Ok(());
    }
    let issuer = account.quote(&metadata.issuer);
    Err(Failure::permanent(format!(
        "the audience of `{}` is not {issuer}, its authorization server",
        given.key()
    ))
    .with_hint(format!(
        "get a token for that audience; if it takes this one, set `oauth.issuer` to {issuer}"
    )))
}
