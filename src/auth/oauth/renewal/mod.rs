//! Gets a new access token without a user: with a refresh token, or by a flow that needs none.

mod assertion;
mod identity_provider;
mod refresh;
mod unattended;

use std::sync::Arc;

use self::refresh::Locked;
pub(super) use self::unattended::unattended;
use super::account::Account;
use super::records::Tokens;
use super::store::Stamp;
use crate::api::failure::Failure;
use crate::auth::challenge::Wanted;
use crate::util::offload::off_thread;

/// One attempt to replace the access token `stale`.
pub(crate) struct Renewal {
    locked: Locked,
    stale: Option<String>,
    challenge: Option<Wanted>,
}

impl Renewal {
    /// Waits for any other process that is at it. Up to here, giving up costs nothing.
    pub(crate) async fn prepare(
        account: Arc<Account>,
        stale: Option<String>,
        challenge: Option<Wanted>,
    ) -> Result<Self, Failure> {
        let lock = match account.store.lock().await {
            Ok(lock) => Some(Arc::new(lock)),
            Err(_) if account.launch.oauth.flow.is_unattended() => None,
            Err(error) => return Err(account.disk_failure(&error)),
        };
        Ok(Self { locked: Locked { account, lock }, stale, challenge })
    }

    /// Must run to its end, as a refresh token may work only once.
    ///
    /// While the token file still has the stamp `seen`, the tokens `in_use` count for more than it does:
    /// they may come from a renewal that could not be stored.
    pub(crate) async fn run(self, seen: Option<Stamp>, in_use: Option<Tokens>) -> Result<Tokens, Failure> {
        let account = &*self.locked.account;
        let (mut stored, store) = (account.load().await, account.store.clone());
        if in_use.is_some() && off_thread(move || store.stamp()).await == seen {
            stored.tokens = in_use;
        }
        if let Some(newer) = &stored.tokens
            && Some(&newer.access_token) != self.stale.as_ref()
            && !newer.has_expired()
        {
            return Ok(newer.clone());
        }
        let challenge = self.challenge.as_ref();
        if !account.launch.oauth.flow.is_unattended() {
            return self
                .locked
                .refresh(stored, challenge.and_then(|it| it.resource_metadata.as_deref()))
                .await;
        }
        let granted = unattended(account, &stored, challenge).await?;
        let tokens = granted.tokens.clone();
        Ok(self.locked.save(granted.into_stored(account), tokens).await)
    }
}
