//! The authorization-code flow, with PKCE.

use indexmap::IndexMap;
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;
use url::Url;

use super::Attempt;
use super::callback::Callback;
use super::prompt::{Inbox, LoginPrompt, Redirect};
use super::wishes::Wish;
use crate::api::failure::Failure;
use crate::auth::oauth::account::Account;
use crate::auth::oauth::client;
use crate::auth::oauth::discovery::Discovery;
use crate::auth::oauth::grant::TokenClient;
use crate::auth::oauth::jwt::dpop::DpopKey;
use crate::auth::oauth::providers::{self, KnownProvider};
use crate::auth::oauth::records::{Client, Metadata, Tokens};
use crate::util::random::{base64url, secret};

pub(crate) async fn run(
    attempt: Attempt<'_>,
    show: oneshot::Sender<LoginPrompt>,
) -> Result<(Client, Tokens), Failure> {
    let Attempt { account, stored, found: Discovery { metadata, resource, .. }, wishes, dpop_key } = attempt;
    let Some(endpoint) = &metadata.authorization_endpoint else {
        return Err(Failure::permanent("its authorization server has no page to log in on"));
    };
    let endpoint = account.checked(endpoint)?;
    // Many that list no method take S256 all the same, and it is always sent.
    let methods = metadata.code_challenge_methods_supported.as_deref().unwrap_or_default();
    if !methods.is_empty() && !methods.iter().any(|method| method.eq_ignore_ascii_case("S256")) {
        return Err(Failure::permanent("its authorization server does not offer PKCE with S256"));
    }
    let callback = Callback::bind(&account.launch.oauth, stored.client.as_ref()).await?;
    let redirect_uri = callback.redirect_uri.clone();
    let scope = wishes.current().scope;
    let client = client::for_login(account, metadata, stored, Some(&redirect_uri), scope.as_deref()).await?;

    let (state, verifier, resource) = (secret(), secret(), providers::resource(account, metadata, resource));
    let challenge = base64url(Sha256::digest(&verifier));
    let thumbprint = dpop_key.map(DpopKey::thumbprint).unwrap_or_default();
    let fixed = [
        ("response_type", "code"),
        ("client_id", &client.client_id),
        ("redirect_uri", &redirect_uri),
        ("state", &state),
        ("code_challenge", &challenge),
        ("code_challenge_method", "S256"),
        ("resource", resource.unwrap_or_default()),
        ("dpop_jkt", &thumbprint),
    ];
    let page = || page(account, metadata, &endpoint, &fixed, &wishes.current());
    let next_page = |redirect: &Redirect| {
        let refusal = check_issuer(account, metadata, redirect).ok().and_then(|()| refusal_in(redirect))?;
        wishes.yield_to(&refusal).then(page)
    };

    let (inbox, mut redirects) = Inbox::new(&state);
    let _ = show.send(LoginPrompt { url: page().into(), user_code: None, inbox: Some(inbox.clone()) });
    let redirect = tokio::select! {
        redirect = redirects.recv() => redirect.unwrap_or_default(),
        never = callback.serve(&inbox, &next_page) => match never {},
    };
    drop((callback, redirects));
    check_issuer(account, metadata, &redirect)?;
    if let Some(refusal) = refusal_in(&redirect) {
        return Err(account.refused(account.quote(&refusal)));
    }

    let form = [
        ("grant_type", Some("authorization_code")),
        ("code", redirect.get("code").map(String::as_str)),
        ("code_verifier", Some(&verifier)),
        ("redirect_uri", Some(&redirect_uri)),
        ("resource", resource),
    ];
    let verdict =
        (TokenClient { account, metadata, client: &client, dpop_key }).request_tokens(&form).await?;
    Ok((client.clone(), verdict.map_err(|refusal| account.refused(refusal))?))
}

/// Of two parameters with one name the later counts, and one with no value is left out.
fn page(account: &Account, metadata: &Metadata, endpoint: &Url, fixed: &[(&str, &str)], wish: &Wish) -> Url {
    let (scope, own): (_, Vec<_>) = (wish.scope.as_deref(), endpoint.query_pairs().collect());
    let mut params: IndexMap<&str, &str> = own.iter().map(|(name, value)| (&**name, &**value)).collect();
    params.extend(fixed.iter().copied().filter(|(_, value)| !value.is_empty()));
    params.extend(scope.map(|scope| ("scope", scope)));
    params.extend(wish.forces_consent.then_some(("prompt", "consent")));
    params.extend(
        KnownProvider::of(metadata).into_iter().flat_map(|provider| provider.authorize_params(scope)),
    );
    params.extend(account.launch.oauth.authorize_params.iter().map(|(name, value)| (&**name, &**value)));
    let mut page = endpoint.clone();
    page.query_pairs_mut().clear().extend_pairs(params.into_iter().filter(|(_, value)| !value.is_empty()));
    page
}

/// RFC 9207: nothing in a redirect from another issuer is used, not even its error. With a pinned issuer there is no
/// other that the server could have sent us to.
fn check_issuer(account: &Account, metadata: &Metadata, redirect: &Redirect) -> Result<(), Failure> {
    let is_promised = metadata.authorization_response_iss_parameter_supported == Some(true);
    let issuer = account.quote(&metadata.issuer);
    let failure = account.login_needed(format!("the browser's answer does not name {issuer} as its issuer"));
    match redirect.get("iss") {
        Some(named) if !metadata.is_called(named) => Err(failure),
        None if is_promised && account.launch.oauth.issuer.is_none() => Err(failure
            .with_hint(format!("if you trust that provider all the same, set `oauth.issuer` to {issuer}"))),
        _ => Ok(()),
    }
}

fn refusal_in(redirect: &Redirect) -> Option<String> {
    let said = [redirect.get("error")?].into_iter().chain(redirect.get("error_description"));
    Some(said.map(String::as_str).collect::<Vec<_>>().join(": "))
}
