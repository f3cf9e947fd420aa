//! Spends a refresh token, and stores what comes of it.

use std::io;
use std::sync::Arc;

use crate::api::failure::Failure;
use crate::auth::oauth::account::Account;
use crate::auth::oauth::discovery::discover;
use crate::auth::oauth::grant::TokenClient;
use crate::auth::oauth::records::{Tokens, fingerprint};
use crate::auth::oauth::refusal::Refusal;
use crate::auth::oauth::store::{Lock, Store, Stored};
use crate::auth::oauth::{client, providers};
use crate::util::offload::off_thread;

/// An account whose files no other process is changing.
pub(super) struct Locked {
    pub account: Arc<Account>,
    /// A flow with no user does without, so that it works in a home that cannot be written.
    pub lock: Option<Arc<Lock>>,
}

impl Locked {
    /// Must run to its end, as a refresh token may work only once. `pointer` is a challenge's `resource_metadata`.
    pub(super) async fn refresh(&self, mut stored: Stored, pointer: Option<&str>) -> Result<Tokens, Failure> {
        let account = &*self.account;
        let old = stored.tokens.clone().ok_or_else(|| account.login_needed("it needs a login"))?;
        let expired = || account.login_needed("its login has expired");
        if old.refresh_token.is_none() || stored.client.is_none() && account.launch.oauth.client_id.is_none()
        {
            return Err(expired());
        }
        let metadata = match stored.metadata.clone() {
            Some(metadata) => metadata,
            None => {
                let found = discover(account, pointer).await?;
                stored.binding.resource = Some(found.resource);
                stored.metadata = Some(found.metadata.clone()).filter(|_| !found.is_guess);
                found.metadata
            }
        };
        if old.issuer.iter().chain(&account.launch.oauth.issuer).any(|issuer| !metadata.is_of(issuer)) {
            return Err(account.login_needed("its login is from another authorization server"));
        }
        let configured = client::configured_if_stored(account, &metadata, &stored);
        let client = configured.as_ref().or(stored.client.as_ref()).ok_or_else(expired)?;

        let token_client =
            TokenClient { account, metadata: &metadata, client, dpop_key: old.dpop_key.as_ref() };
        let form = [
            ("grant_type", Some("refresh_token")),
            ("refresh_token", old.refresh_token.as_deref()),
            (
                "resource",
                providers::resource(
                    account,
                    &metadata,
                    stored.binding.resource.as_deref().unwrap_or(&account.url),
                ),
            ),
            ("scope", old.scope.as_deref().filter(|scope| !scope.is_empty())),
        ];
        let mut verdict = token_client.request_tokens(&form).await?;
        if verdict.as_ref().is_err_and(Refusal::is_about_form) {
            let [grant, token, ..] = form;
            verdict = token_client.request_tokens(&[grant, token]).await?;
        }
        match verdict {
            Ok(new) => {
                let tokens = Tokens {
                    refresh_token: new.refresh_token.or(old.refresh_token),
                    scope: new.scope.or(old.scope),
                    other: old.other.into_iter().chain(new.other).collect(),
                    ..new
                };
                Ok(self.save(stored, tokens).await)
            }
            Err(refusal) => self.refused(&refusal, old, configured.is_some()).await,
        }
    }

    /// Stores tokens as the result of a renewal, and gives them back.
    pub(super) async fn save(&self, mut stored: Stored, tokens: Tokens) -> Tokens {
        stored.binding.renewed = Some(fingerprint(&tokens.access_token));
        stored.tokens = Some(tokens.clone());
        self.write(move |store, lock| store.save(lock, &stored)).await;
        tokens
    }

    /// Hermes Agent takes no lock, so a refusal may only mean that it came first.
    async fn refused(&self, refusal: &Refusal, old: Tokens, is_configured: bool) -> Result<Tokens, Failure> {
        if let Some(newer) = self.account.load().await.tokens.filter(|it| it.access_token != old.access_token)
        {
            return Ok(newer);
        }
        match refusal.code.as_str() {
            "invalid_grant" => self.write(move |store, lock| store.drop_refresh_token(lock, &old)).await,
            "invalid_client" if !is_configured => self.write(Store::retire_client).await,
            _ => {}
        }
        Err(self.account.login_needed(format!("its login could not be renewed: {refusal}")))
    }

    async fn write(&self, change: impl FnOnce(&Store, &Lock) -> io::Result<()> + Send + 'static) {
        let (store, Some(lock)) = (self.account.store.clone(), self.lock.clone()) else { return };
        if let Err(error) = off_thread(move || change(&store, &lock)).await {
            tracing::warn!("{}", self.account.disk_failure(&error));
        }
    }
}
