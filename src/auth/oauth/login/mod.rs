//! A login that the host asked for. Nothing stored is touched until it has succeeded.

mod browser;
mod callback;
mod device;
mod prompt;
mod wishes;

use std::sync::Arc;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::sync::oneshot;

pub use self::prompt::LoginPrompt;
use self::wishes::Wishes;
use super::account::{Account, REQUEST_TIMEOUT};
use super::discovery::{Discovery, discover, identity_provider};
use super::grant::Granted;
use super::jwt::dpop::DpopKey;
use super::records::scope_union;
use super::renewal::unattended;
use super::store::Stored;
use crate::api::failure::Failure;
use crate::auth::challenge::{Challenge, Wanted};
use crate::auth::has_own_credentials;
use crate::catalog::cache;
use crate::config::{Endpoint, Flow, Launch, RemoteLaunch, RemoteTransport, Server};
use crate::lifecycle::state::Fault;
use crate::util::offload::off_thread;

/// What both kinds of login with a user start from.
struct Attempt<'a> {
    account: &'a Account,
    stored: &'a Stored,
    found: &'a Discovery,
    wishes: &'a Wishes,
    dpop_key: Option<&'a DpopKey>,
}

/// Whether it is remote, and its entry has no credentials that a login would not replace.
pub fn can_log_in(server: &Server) -> bool {
    matches!(&server.launch, Launch::Remote(launch) if !has_own_credentials(launch))
}

/// `show` is sent what the user must do, if anything.
pub(crate) async fn login(
    endpoint: Endpoint,
    launch: Arc<RemoteLaunch>,
    show: oneshot::Sender<LoginPrompt>,
) -> Result<(), Failure> {
    let home =
        endpoint.own_folder().ok_or_else(|| Failure::permanent("there is no home to keep a login in"))?;
    let account = Account::open(endpoint, &launch).await?;
    if launch.is_url_secret {
        return Err(Failure::permanent("a login would store its `url`, which has a secret in it")
            .with_hint("move the secret to the query or to `headers`"));
    }
    if has_own_credentials(&account.launch) {
        let key = if has_own_credentials(&launch) { "`headers`" } else { "what its `headers_helper` prints" };
        return Err(Failure::permanent(
            "its entry has an `Authorization` header, which a login would not replace",
        )
        .with_hint(format!("remove that from {key} first")));
    }
    let (stored, challenge) = (account.load().await, provoke(&account).await?);
    let saved_challenge = stored.binding.saved_challenge.clone().unwrap_or_default();
    let is_challenged = challenge.is_some() || stored.binding.saved_challenge.is_some();
    let challenge =
        challenge.unwrap_or(Wanted { is_dpop_only: saved_challenge.is_dpop_only, ..Wanted::default() });
    let wanted = Wanted {
        scope: scope_union([&challenge.scope, &saved_challenge.scope]),
        resource_metadata: challenge.resource_metadata.or(saved_challenge.resource_metadata),
        ..challenge
    };

    let granted = if account.launch.oauth.flow.is_unattended() {
        match (unattended(&account, &stored, Some(&wanted)).await, account.at_identity_provider()) {
            (Err(Failure { fault: Fault::Auth, tried: Some(_), .. }), Some(provider)) => {
                sign_in(&provider, show).await?;
                unattended(&account, &stored, Some(&wanted)).await?
            }
            (outcome, _) => outcome?,
        }
    } else {
        let found = discover(&account, wanted.resource_metadata.as_deref()).await?;
        if found.is_guess && !is_challenged && !account.launch.wants_oauth {
            return Err(Failure::permanent("it asks for no login, and names no authorization server"));
        }
        with_user(&account, &stored, found, &wanted, show).await?
    };

    let name = account.endpoint.server.name.clone();
    save(&account, granted, move || cache::forget(&home, &name)).await
}

/// Signs in at an identity provider, with OpenID Connect.
async fn sign_in(provider: &Account, show: oneshot::Sender<LoginPrompt>) -> Result<(), Failure> {
    let (metadata, resource) = (identity_provider(provider).await?, provider.url.clone());
    let found = Discovery { metadata, resource, scope: Some("openid".into()), ..Discovery::default() };
    let granted = with_user(provider, &provider.load().await, found, &Wanted::default(), show).await?;
    save(provider, granted, || ()).await
}

async fn save(
    account: &Account,
    granted: Granted,
    under_lock: impl FnOnce() + Send + 'static,
) -> Result<(), Failure> {
    let lock = account.store.lock().await.map_err(|error| account.disk_failure(&error))?;
    let (store, stored) = (account.store.clone(), granted.into_stored(account));
    let saved = off_thread(move || {
        under_lock();
        store.save(&lock, &stored)
    });
    saved.await.map_err(|error| account.disk_failure(&error))
}

async fn with_user(
    account: &Account,
    stored: &Stored,
    found: Discovery,
    wanted: &Wanted,
    show: oneshot::Sender<LoginPrompt>,
) -> Result<Granted, Failure> {
    let oauth = &account.launch.oauth;
    let (wishes, dpop_key) =
        (Wishes::new(oauth, &found, wanted.scope.clone()), found.dpop_key(account, Some(wanted))?);
    let attempt = Attempt { account, stored, found: &found, wishes: &wishes, dpop_key: dpop_key.as_ref() };
    let flow = async {
        if oauth.flow == Flow::Device {
            device::run(attempt, show).await
        } else {
            browser::run(attempt, show).await
        }
    };
    let (client, mut tokens) = match oauth.timeout {
        None => flow.await?,
        Some(limit) => tokio::time::timeout(limit, flow).await.map_err(|_| {
            account.login_needed(format!("nobody finished it in {} s (`oauth.timeout`)", limit.as_secs_f64()))
        })??,
    };
    tokens.scope = tokens.scope.or(wishes.current().scope);
    Ok(Granted { tokens, client, metadata: found.metadata, resource: found.resource })
}

/// Makes a harmless request with no token, to get the server's challenge.
async fn provoke(account: &Account) -> Result<Option<Wanted>, Failure> {
    let launch = &account.launch;
    let mut headers = HeaderMap::new();
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let request = match launch.transport {
        RemoteTransport::Sse => account.http.get(&launch.url),
        RemoteTransport::StreamableHttp => {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            account.http.post(&launch.url).body(r#"{"jsonrpc":"2.0","id":0,"method":"tools/list"}"#)
        }
    };
    let response = account.send(request.headers(headers).timeout(REQUEST_TIMEOUT)).await?;
    let challenge = Challenge::of(&response, None);
    Ok(challenge.wanted().or_else(|| (challenge.status == 401).then(Wanted::default)))
}
