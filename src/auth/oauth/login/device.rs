//! The device flow of RFC 8628: the user enters a code on any machine that has a browser.

use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::{Attempt, LoginPrompt};
use crate::api::failure::Failure;
use crate::auth::oauth::discovery::Discovery;
use crate::auth::oauth::grant::TokenClient;
use crate::auth::oauth::records::{Client, DEVICE_CODE, Tokens, seconds};
use crate::auth::oauth::{client, providers};
use crate::lifecycle::state::Fault;

/// In seconds. It is also what `slow_down` adds.
const USUAL_INTERVAL: f64 = 5.0;
const LONGEST_LIFE: f64 = 1800.0;

#[derive(Deserialize)]
struct Ticket {
    device_code: String,
    user_code: String,
    #[serde(alias = "verification_url")]
    verification_uri: String,
    verification_uri_complete: Option<String>,
    #[serde(default, deserialize_with = "seconds")]
    interval: Option<f64>,
    #[serde(default, deserialize_with = "seconds")]
    expires_in: Option<f64>,
}

pub(crate) async fn run(
    attempt: Attempt<'_>,
    show: oneshot::Sender<LoginPrompt>,
) -> Result<(Client, Tokens), Failure> {
    let Attempt { account, stored, found: Discovery { metadata, resource, .. }, wishes, dpop_key } = attempt;
    let Some(endpoint) = &metadata.device_authorization_endpoint else {
        return Err(Failure::permanent("its authorization server has no device flow")
            .with_hint("remove `oauth.flow` from the entry"));
    };
    let client =
        client::for_login(account, metadata, stored, None, wishes.current().scope.as_deref()).await?;
    let token_client = TokenClient { account, metadata, client: &client, dpop_key: None };
    let resource = ("resource", providers::resource(account, metadata, resource));

    let ticket: Ticket = loop {
        let scope = wishes.current().scope;
        let mut form = IndexMap::from([resource, ("scope", scope.as_deref())]);
        let given = account.launch.oauth.authorize_params.iter();
        form.extend(given.map(|(name, value)| (&**name, Some(&**value).filter(|value| !value.is_empty()))));
        match token_client
            .post(endpoint, &Vec::from_iter(form), |body| serde_json::from_slice(body).ok())
            .await?
        {
            Ok(ticket) => break ticket,
            Err(refusal) if wishes.yield_to(&refusal.to_string()) => {}
            Err(refusal) => return Err(account.refused(refusal)),
        }
    };
    let page =
        account.checked(ticket.verification_uri_complete.as_ref().unwrap_or(&ticket.verification_uri))?;
    let _ = show.send(LoginPrompt {
        url: page.into(),
        user_code: Some(account.quote(&ticket.user_code)),
        inbox: None,
    });

    let form = [("grant_type", Some(DEVICE_CODE)), ("device_code", Some(&ticket.device_code)), resource];
    let (began, life) = (Instant::now(), ticket.expires_in.unwrap_or(LONGEST_LIFE).min(LONGEST_LIFE));
    let mut interval = ticket.interval.unwrap_or(USUAL_INTERVAL);
    while began.elapsed().as_secs_f64() < life {
        sleep(Duration::from_secs_f64(interval.clamp(0.1, 60.0))).await;
        match (TokenClient { dpop_key, ..token_client }).request_tokens(&form).await {
            Ok(Ok(tokens)) => return Ok((client, tokens)),
            Ok(Err(refusal)) if refusal.code == "authorization_pending" => {}
            Ok(Err(refusal)) if refusal.code != "slow_down" => return Err(account.refused(refusal)),
            Err(failure) if failure.fault == Fault::Permanent => return Err(failure),
            Ok(Err(_)) | Err(_) => interval += USUAL_INTERVAL,
        }
    }
    Err(account.login_needed("the code expired before it was entered"))
}
