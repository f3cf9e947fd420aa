//! Forgets a login, and has its tokens revoked (RFC 7009).

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::account::{Account, canonical};
use super::client;
use super::grant::TokenClient;
use super::store::{Store, Stored};
use crate::api::failure::Failure;
use crate::catalog::cache;
use crate::config::{Config, Endpoint, Flow, Launch, Server, User, folder_of};
use crate::util::offload::off_thread;

const REVOCATION_TIMEOUT: Duration = Duration::from_secs(10);

/// How a logout went. The files are gone in every case. Of several logins, the outcome that is last here counts.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Logout {
    /// There was nothing to log out of.
    NoLogin,
    /// The provider has revoked the tokens.
    Revoked,
    /// The provider has no way to revoke tokens.
    Deleted,
    /// The tokens may still work, for this reason.
    NotRevoked(String),
}

/// The files go first, so that neither a provider that is down nor Ctrl-C leaves the user logged in.
pub async fn logout(config: &Config, server: &str, user: Option<&User>) -> io::Result<Logout> {
    let Some(home) = config.home_folder().map(|home| folder_of(home, user.map(|it| &*it.id))) else {
        return Ok(Logout::NoLogin);
    };
    let store = Store::new(&home, server);
    let folder = store.folder().to_owned();
    if !off_thread(move || folder.try_exists()).await? {
        return Ok(Logout::NoLogin);
    }
    let name = server.to_owned();
    let mut logins = take(store.clone(), move || cache::forget(&home, &name)).await?;
    // With its sign-in left, the server would be given a token at the next call.
    let entry = config.servers().find(|it| &*it.name == server);
    if let Some(Launch::Remote(launch)) = entry.map(|it| &it.launch)
        && let Some(provider) = &launch.oauth.identity_provider
    {
        logins.extend(take(store.of_identity_provider(provider), || ()).await?);
    }
    let mut outcome = Logout::NoLogin;
    for stored in &logins {
        let revoked = revoke(config, server, user, stored).await;
        outcome = outcome.max(revoked.unwrap_or_else(|failure| Logout::NotRevoked(failure.message)));
    }
    Ok(outcome)
}

/// Deletes the logins of a store, and gives them back. One that cannot be read is empty.
async fn take(store: Store, under_lock: impl FnOnce() + Send + 'static) -> io::Result<Vec<Stored>> {
    let lock = store.lock().await?;
    off_thread(move || {
        under_lock();
        let logins = store.read_all();
        Ok(if store.clear(&lock)? && logins.is_empty() { vec![Stored::default()] } else { logins })
    })
    .await
}

async fn revoke(
    config: &Config,
    server: &str,
    user: Option<&User>,
    stored: &Stored,
) -> Result<Logout, Failure> {
    let Stored { tokens: Some(tokens), metadata: Some(metadata), binding, .. } = stored else {
        return Ok(Logout::Deleted);
    };
    let Some(address) = &metadata.revocation_endpoint else { return Ok(Logout::Deleted) };
    // The entry may be disabled or gone, or lead to another server by now.
    let listed = config.servers().find(|it| &*it.name == server).map(|it| Arc::new(it.clone()));
    let is_bound_to = |url: &str| binding.url.as_ref().is_none_or(|bound| *bound == canonical(url));
    let is_same = |it: &Arc<Server>| match &it.launch {
        Launch::Remote(launch) => {
            let provider = launch.oauth.identity_provider.as_ref();
            is_bound_to(&launch.url) || provider.is_some_and(|it| is_bound_to(&it.issuer))
        }
        _ => false,
    };
    let bare = || {
        config
            .unlisted_server(server, json!({"url": binding.url.as_ref().unwrap_or(address), "enabled": true}))
    };
    let Some(server) = listed.filter(is_same).or_else(bare) else { return Ok(Logout::Deleted) };
    let endpoint = Endpoint::new(config, &server).of_user(user);
    let Launch::Remote(launch) = &endpoint.server.launch else { return Ok(Logout::Deleted) };

    let account = Account::open(endpoint.clone(), launch).await?;
    let account = &account.at_identity_provider().filter(|_| !is_bound_to(&launch.url)).unwrap_or(account);
    let client = client::configured_if_stored(account, metadata, stored).or_else(|| stored.client.clone());
    let client = client.or_else(|| (launch.oauth.flow == Flow::WorkloadIdentity).then(Default::default));
    let client = &client.ok_or_else(|| Failure::permanent("its client is no longer known"))?;
    let post = async |token: &str, kind| {
        let form = [("token", Some(token)), ("token_type_hint", Some(kind))];
        let posted =
            TokenClient { account, metadata, client, dpop_key: None }.post(address, &form, acknowledgement);
        let late = |_| Failure::transient("its authorization server did not answer");
        let verdict = timeout(REVOCATION_TIMEOUT, posted).await.map_err(late)??;
        verdict.map_err(|refusal| account.refused(refusal))
    };
    let of_refresh_token =
        OptionFuture::from(tokens.refresh_token.as_deref().map(|it| post(it, "refresh_token"))).await;
    let of_access_token = post(&tokens.access_token, "access_token").await;
    // Many providers end the access token with the refresh token, and others cannot revoke one at all.
    of_refresh_token.unwrap_or(of_access_token).map(|()| Logout::Revoked)
}

/// Some providers refuse with status 200.
fn acknowledgement(body: &[u8]) -> Option<()> {
    serde_json::from_slice::<Value>(body).unwrap_or_default()["error"].as_null()
}
