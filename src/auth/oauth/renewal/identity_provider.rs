//! Enterprise-managed authorization: the user's identity provider vouches for them to a server's authorization server.

use std::sync::Arc;

use serde::Deserialize;

use super::assertion;
use super::refresh::Locked;
use crate::api::failure::Failure;
use crate::auth::oauth::account::Account;
use crate::auth::oauth::client;
use crate::auth::oauth::discovery::identity_provider;
use crate::auth::oauth::grant::TokenClient;
use crate::auth::oauth::jwt::Claims;
use crate::auth::oauth::records::{Tokens, fingerprint};
use crate::auth::oauth::store::Stored;
use crate::lifecycle::state::Fault;

const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";
const ID_TOKEN: &str = "urn:ietf:params:oauth:token-type:id_token";
const REFRESH_TOKEN: &str = "urn:ietf:params:oauth:token-type:refresh_token";

/// An ID token is spent at once, so this need only cover the way there and a clock that is a little off.
const MARGIN_SECONDS: f64 = 30.0;

/// What is wanted of the server's authorization server, whose issuer is the `audience`.
#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub audience: &'a str,
    pub resource: Option<&'a str>,
    pub scope: Option<&'a str>,
}

/// An identity assertion JWT authorization grant.
#[derive(Deserialize)]
pub(super) struct IdJag {
    #[serde(rename = "access_token")]
    pub jwt: String,
    /// If it is less than was asked for.
    pub scope: Option<String>,
    issued_token_type: Option<String>,
}

/// `provider` is the [account](Account::at_identity_provider) there. A failure that a new sign-in may cure has
/// the fingerprint of the old one as `tried`.
pub(super) async fn request_id_jag(provider: Account, access: Access<'_>) -> Result<IdJag, Failure> {
    let provider = Arc::new(provider);
    if let Some(given) = &provider.launch.oauth.assertion {
        let (id_token, claims) = assertion::current(&provider, given).await?;
        let stored = Stored { metadata: Some(identity_provider(&provider).await?), ..Stored::default() };
        let hint = assertion::hint(given, &claims, "the identity provider");
        return exchange(&provider, &stored, (&id_token, ID_TOKEN), access)
            .await?
            .map_err(|it| it.with_hint(hint));
    }
    let mut stored = provider.load().await;
    let outcome = async {
        let tokens = stored.tokens.as_ref().ok_or_else(|| provider.login_needed("it needs a login"))?;
        if tokens.refresh_token.is_some() && live_id_token(tokens).is_none() {
            // A task of its own, since the caller may be dropped.
            let refreshed = tokio::spawn(refresh(provider.clone(), tokens.access_token.clone())).await;
            stored.tokens =
                Some(refreshed.map_err(|_| Failure::transient("renewing its login was cut short"))??);
        }
        let subject = stored.tokens.as_ref().and_then(subject);
        let subject =
            subject.ok_or_else(|| provider.login_needed("its identity provider gave no ID token"))?;
        exchange(&provider, &stored, subject, access).await?
    };
    let outcome = outcome.await;
    let tried = fingerprint(stored.tokens.as_ref().map_or("", |tokens| &tokens.access_token));
    outcome.map_err(|failure| Failure { tried: (failure.fault == Fault::Auth).then_some(tried), ..failure })
}

/// All servers of the provider share the sign-in, so another may have come first.
async fn refresh(provider: Arc<Account>, stale: String) -> Result<Tokens, Failure> {
    let lock = provider.store.lock().await.map_err(|error| provider.disk_failure(&error))?;
    match provider.load().await {
        Stored { tokens: Some(newer), .. } if newer.access_token != stale => Ok(newer),
        stored => Locked { account: provider, lock: Some(lock.into()) }.refresh(stored, None).await,
    }
}

fn id_token(tokens: &Tokens) -> Option<&str> {
    tokens.other.get("id_token")?.as_str()
}

fn live_id_token(tokens: &Tokens) -> Option<&str> {
    id_token(tokens).filter(|jwt| Claims::of(jwt).is_none_or(|claims| !claims.expires_within(MARGIN_SECONDS)))
}

/// The token that stands for the user, and its type. A refresh need not bring a new ID token.
fn subject(tokens: &Tokens) -> Option<(&str, &'static str)> {
    let has_expired = |jwt| Claims::of(jwt).is_some_and(|claims| claims.expires_within(0.0));
    match (id_token(tokens), tokens.refresh_token.as_deref()) {
        (id_token, Some(refresh_token)) if id_token.is_none_or(has_expired) => {
            Some((refresh_token, REFRESH_TOKEN))
        }
        (id_token, _) => Some((id_token?, ID_TOKEN)),
    }
}

/// RFC 8693. The inner error is a refusal of the subject.
async fn exchange(
    account: &Account,
    stored: &Stored,
    (subject, subject_type): (&str, &str),
    Access { audience, resource, scope }: Access<'_>,
) -> Result<Result<IdJag, Failure>, Failure> {
    let needs_login = || account.login_needed("it needs a login");
    let metadata = stored.metadata.as_ref().ok_or_else(needs_login)?;
    let client = &client::configured_if_stored(account, metadata, stored).ok_or_else(needs_login)?;
    let form = [
        ("grant_type", Some(TOKEN_EXCHANGE)),
        ("requested_token_type", Some(ID_JAG)),
        ("audience", Some(audience)),
        ("resource", resource),
        ("scope", scope),
        ("subject_token", Some(subject)),
        ("subject_token_type", Some(subject_type)),
    ];
    let token_client = TokenClient { account, metadata, client, dpop_key: None };
    let read = |body: &[u8]| serde_json::from_slice::<IdJag>(body).ok();
    let refusal = match token_client.post(&metadata.token_endpoint, &form, read).await? {
        Ok(id_jag) if id_jag.issued_token_type.as_deref() == Some(ID_JAG) => return Ok(Ok(id_jag)),
        // Any other token might be good at the provider itself, and must not be passed on.
        Ok(_) => {
            return Err(Failure::permanent("its identity provider issued something else than an ID-JAG"));
        }
        Err(refusal) => refusal,
    };
    let why = format!("its identity provider refused: {refusal}");
    match refusal.code.as_str() {
        "invalid_client" => Err(Failure::permanent(why).with_hint(
            "check `idp_client_id`, `idp_client_secret` and `idp_private_key` under the entry's `oauth`",
        )),
        "access_denied"
        | "invalid_scope"
        | "invalid_target"
        | "unauthorized_client"
        | "unsupported_grant_type" => {
            let hint = format!("its administrator must allow you this access to {}", account.quote(audience));
            Err(Failure::permanent(why).with_hint(hint))
        }
        _ => Ok(Err(account.login_needed(why))),
    }
}
