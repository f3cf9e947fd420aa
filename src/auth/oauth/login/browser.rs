//! The authorization-code flow, with PKCE.

use sha2::{Digest, Sha256};
use tokio::sync::oneshot;

use super::callback::Callback;
use super::prompt::{Inbox, LoginPrompt, Redirect};
use super::{Attempt, OFFLINE_ACCESS};
use crate::api::failure::Failure;
use crate::auth::oauth::account::Account;
use crate::auth::oauth::client;
use crate::auth::oauth::discovery::Discovery;
use crate::auth::oauth::grant::TokenClient;
use crate::auth::oauth::records::{Client, Metadata, Tokens, lists};
use crate::util::random::{base64url, secret};

pub(crate) async fn run(
    attempt: Attempt<'_>,
    show: oneshot::Sender<LoginPrompt>,
) -> Result<(Client, Tokens), Failure> {
    let Attempt { account, stored, found: Discovery { metadata, resource, .. }, scope } = attempt;
    let Some(page) = &metadata.authorization_endpoint else {
        return Err(Failure::permanent("its authorization server has no page to log in on"));
    };
    let mut page = account.checked(page)?;
    if !lists(&metadata.code_challenge_methods_supported, "S256") {
        return Err(Failure::permanent("its authorization server does not offer PKCE with S256"));
    }
    let callback = Callback::bind(&account.launch.oauth, stored.client.as_ref()).await?;
    let redirect_uri = callback.redirect_uri.clone();
    let client = client::for_login(account, metadata, stored, Some(&redirect_uri), scope).await?;

    let (state, verifier) = (secret(), secret());
    // OpenID providers ignore `offline_access` without a prompt for consent.
    let is_offline = scope.is_some_and(|scope| scope.split(' ').any(|it| it == OFFLINE_ACCESS));
    page.query_pairs_mut()
        .append_pair("response_type", "code")
        .append_pair("client_id", &client.client_id)
        .append_pair("redirect_uri", &redirect_uri)
        .append_pair("state", &state)
        .append_pair("code_challenge", &base64url(Sha256::digest(&verifier)))
        .append_pair("code_challenge_method", "S256")
        .append_pair("resource", resource)
        .extend_pairs(scope.map(|scope| ("scope", scope)))
        .extend_pairs(is_offline.then_some(("prompt", "consent")));

    let (inbox, mut redirects) = Inbox::new(&state);
    let _ = show.send(LoginPrompt { url: page.into(), user_code: None, inbox: Some(inbox.clone()) });
    let redirect = tokio::select! {
        redirect = redirects.recv() => redirect.unwrap_or_default(),
        never = callback.serve(&inbox) => match never {},
    };
    drop((callback, redirects));

    let form = [
        ("grant_type", Some("authorization_code")),
        ("code", Some(code(account, metadata, &redirect)?)),
        ("code_verifier", Some(&verifier)),
        ("redirect_uri", Some(&redirect_uri)),
        ("resource", Some(resource)),
    ];
    match (TokenClient { account, metadata, client: &client }).request_tokens(&form).await? {
        Ok(tokens) => Ok((client, tokens)),
        Err(refusal) => Err(account.login_needed(format!("its authorization server refused: {refusal}"))),
    }
}

/// RFC 9207: nothing in a redirect from another issuer is used, not even its error.
fn code<'a>(account: &Account, metadata: &Metadata, redirect: &'a Redirect) -> Result<&'a str, Failure> {
    let must_be_named = metadata.authorization_response_iss_parameter_supported == Some(true);
    if redirect.get("iss").map_or(must_be_named, |issuer| *issuer != metadata.issuer) {
        let issuer = account.quote(&metadata.issuer);
        return Err(
            account.login_needed(format!("the browser's answer does not name {issuer} as its issuer"))
        );
    }
    match (redirect.get("code"), redirect.get("error")) {
        (Some(code), None) => Ok(code),
        (_, error) => {
            let said: Vec<_> = error.into_iter().chain(redirect.get("error_description")).cloned().collect();
            Err(account.login_needed(format!(
                "its authorization server refused: {}",
                account.quote(&said.join(": "))
            )))
        }
    }
}
