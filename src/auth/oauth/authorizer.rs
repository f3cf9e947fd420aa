//! Keeps one transport supplied with an access token. It never involves the user.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::Instant;

use super::access_token::AccessToken;
use super::account::Account;
use super::jwt::dpop::{Nonce, refused_proof};
use super::records::{SavedChallenge, Tokens, fingerprint, scope_union};
use super::renewal::Renewal;
use super::store::Stamp;
use crate::api::failure::Failure;
use crate::auth::challenge::{Challenge, Wanted};
use crate::auth::{has_own_credentials, refused};
use crate::config::{Endpoint, RemoteLaunch};
use crate::lifecycle::state::Fault;
use crate::render::redact::MASK;
use crate::util::offload::off_thread;
use crate::util::sync::lock;

/// How many of the latest tokens are masked.
const MAX_REMEMBERED: usize = 16;
/// After an early renewal fails, the token that still works is used for this long.
const EARLY_RETRY: Duration = Duration::from_secs(10);

pub(crate) struct Authorizer {
    account: Arc<Account>,
    token_cache: Arc<Mutex<TokenCache>>,
    /// Held for the length of a renewal.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// The server's, for DPoP.
    nonce: Arc<Nonce>,
}

#[derive(Default)]
struct TokenCache {
    /// The token file as it was when it was last read.
    stamp: Option<Stamp>,
    tokens: Option<Tokens>,
    handed_out: VecDeque<String>,
    /// When the latest renewal ended, and how.
    renewal: Option<(Instant, Result<Tokens, Failure>)>,
}

impl Authorizer {
    pub(crate) fn new(endpoint: &Endpoint, launch: &Arc<RemoteLaunch>, http: reqwest::Client) -> Self {
        Self {
            account: Arc::new(Account::new(endpoint, launch, http)),
            token_cache: Arc::default(),
            turn: Arc::default(),
            nonce: Arc::default(),
        }
    }

    /// The access token for the next request. One that cannot be renewed is left for the server to judge.
    pub(crate) async fn access_token(&self) -> Result<Option<AccessToken>, Failure> {
        if has_own_credentials(&self.account.launch) {
            return Ok(None);
        }
        let Some(mut tokens) = self.current().await else { return Ok(None) };
        let has_just_failed =
            matches!(&self.token_cache().renewal, Some((at, Err(_))) if at.elapsed() < EARLY_RETRY);
        let is_time = tokens.has_expired() || tokens.is_due() && !has_just_failed;
        if is_time && (tokens.refresh_token.is_some() || self.is_unattended()) {
            match self.renew(Some(tokens.access_token.clone()), None).await {
                Ok(renewed) => tokens = renewed,
                Err(failure) if failure.fault != Fault::Auth && tokens.has_expired() => return Err(failure),
                Err(failure) => tracing::info!("server '{}': {failure}", self.account.endpoint.server.name),
            }
        }
        let handed_out = &mut self.token_cache().handed_out;
        if !handed_out.contains(&tokens.access_token) {
            handed_out.truncate(MAX_REMEMBERED - 1);
            handed_out.push_front(tokens.access_token.clone());
        }
        Ok(Some(AccessToken::new(tokens, &self.nonce)))
    }

    /// `Ok` if the request is worth sending again.
    pub(crate) async fn recover(&self, challenge: Challenge) -> Result<(), Failure> {
        if !self.is_ours(&challenge) || self.refused_proof(&challenge).is_some() {
            return Err(self.give_up(challenge));
        }
        let tokens = self.current().await;
        if tokens.as_ref().is_some_and(|it| Some(&it.access_token) != challenge.rejected.as_ref()) {
            return Ok(());
        }
        // A refresh cannot widen the scope.
        let failure = if self.is_unattended() || tokens.is_some() && !challenge.wants_more_scope() {
            match self.renew(challenge.rejected.clone(), Some(challenge.wanted().unwrap_or_default())).await {
                Ok(_) => return Ok(()),
                Err(failure) => failure,
            }
        } else {
            self.explain(&challenge)
        };
        if failure.fault == Fault::Auth {
            remember(self.account.clone(), tokens, challenge.clone()).await;
        }
        Err(with_tried(failure, &challenge))
    }

    /// The verdict on a request that was refused for the last time.
    pub(crate) fn give_up(&self, challenge: Challenge) -> Failure {
        if !self.is_ours(&challenge) {
            return refused(&self.account.launch, &challenge);
        }
        if let Some(failure) = self.refused_proof(&challenge) {
            return failure;
        }
        if challenge.wants_more_scope() || challenge.wanted().is_some_and(|wanted| wanted.is_dpop_only) {
            let tokens = self.token_cache().tokens.clone();
            let (note, turn) = (remember(self.account.clone(), tokens, challenge.clone()), self.turn.clone());
            tokio::spawn(async move {
                let _so_that_a_teardown_waits = turn.lock().await;
                note.await;
            });
        }
        with_tried(self.explain(&challenge), &challenge)
    }

    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.token_cache().handed_out.iter().fold(text.into(), |text: Cow<'a, str>, token| {
            if text.contains(token) { text.replace(token, MASK).into() } else { text }
        })
    }

    /// Completes when no renewal is under way, so that a teardown can wait until its tokens are stored.
    pub(crate) async fn settled(&self) {
        drop(self.turn.lock().await);
    }

    /// Whether a login could help.
    fn is_ours(&self, challenge: &Challenge) -> bool {
        let launch = &self.account.launch;
        let is_known = launch.wants_oauth || launch.oauth.client_id.is_some() || challenge.rejected.is_some();
        let is_oauth = challenge.wanted().is_some() || challenge.www_authenticate.is_empty() && is_known;
        let is_oauth = is_oauth && (is_known || challenge.www_authenticate != [Challenge::OF_GATEWAY]);
        !has_own_credentials(launch) && is_oauth && (challenge.status == 401 || challenge.wants_more_scope())
    }

    fn is_unattended(&self) -> bool {
        self.account.launch.oauth.flow.is_unattended()
    }

    /// A server that wants DPoP may say the same of a request that had no proof, and a login does cure that.
    fn refused_proof(&self, challenge: &Challenge) -> Option<Failure> {
        let was_sent = |it: &Tokens| it.key_of_access_token().is_some() && challenge.rejected.is_some();
        let error =
            challenge.dpop_error().filter(|_| self.token_cache().tokens.as_ref().is_some_and(was_sent))?;
        refused_proof("it", &error)
    }

    fn explain(&self, challenge: &Challenge) -> Failure {
        let account = &self.account;
        if !challenge.wants_more_scope() {
            let is_refused = challenge.rejected.is_some();
            let failure =
                account.login_needed(if is_refused { "it refused the login" } else { "it needs a login" });
            let is_at_odds =
                |uses_dpop| challenge.of_scheme(if uses_dpop { "dpop" } else { "bearer" }).is_none();
            return match (account.launch.oauth.dpop, failure.hint.clone()) {
                (Some(uses_dpop), Some(log_in)) if is_refused && is_at_odds(uses_dpop) => failure.with_hint(
                    format!("it may not take `oauth.dpop: {uses_dpop}`: remove that, then {log_in}"),
                ),
                _ => failure,
            };
        }
        let scope =
            challenge.wanted().and_then(|wanted| wanted.scope).map(|scope| self.mask(&scope).into_owned());
        let scope =
            scope.map_or("more scope".into(), |scope| format!("the scope `{}`", account.quote(&scope)));
        let failure = account.login_needed(format!("it needs a login with {scope}"));
        match (&account.launch.oauth.scope, failure.hint.clone()) {
            (Some(_), Some(log_in)) => failure.with_hint(format!("add that to `oauth.scope`, then {log_in}")),
            _ => failure,
        }
    }

    /// The tokens, read again if their file has changed.
    async fn current(&self) -> Option<Tokens> {
        let (account, known) = (self.account.clone(), self.token_cache().stamp);
        let changed = off_thread(move || {
            let stamp = account.store.stamp();
            (stamp != known).then(|| {
                (stamp, account.store.load(&account.url).with_dpop(account.launch.oauth.dpop).tokens)
            })
        });
        let changed = changed.await;
        let mut token_cache = self.token_cache();
        if let Some(fresh) = changed {
            (token_cache.stamp, token_cache.tokens) = fresh;
        }
        token_cache.tokens.clone()
    }

    async fn renew(&self, stale: Option<String>, challenge: Option<Wanted>) -> Result<Tokens, Failure> {
        let asked = Instant::now();
        let turn = self.turn.clone().lock_owned().await;
        // Those who waited through an attempt share its outcome.
        if let Some((ended, outcome)) = &self.token_cache().renewal
            && *ended > asked
        {
            return outcome.clone();
        }
        let (renewal, token_cache) =
            (Renewal::prepare(self.account.clone(), stale, challenge).await, self.token_cache.clone());
        let (seen, in_use) = {
            let token_cache = self.token_cache();
            (token_cache.stamp, token_cache.tokens.clone())
        };
        // A task of its own, since the caller may be dropped.
        let task = tokio::spawn(async move {
            let outcome = async { renewal?.run(seen, in_use).await }.await;
            let mut token_cache = lock(&token_cache);
            if let Ok(tokens) = &outcome {
                token_cache.tokens = Some(tokens.clone());
            }
            token_cache.renewal = Some((Instant::now(), outcome.clone()));
            drop(turn);
            outcome
        });
        task.await.unwrap_or_else(|_| Err(Failure::transient("renewing its login was cut short")))
    }

    fn token_cache(&self) -> MutexGuard<'_, TokenCache> {
        lock(&self.token_cache)
    }
}

/// Puts the token's fingerprint before that of any sign-in at an identity provider.
fn with_tried(failure: Failure, challenge: &Challenge) -> Failure {
    let token = fingerprint(challenge.rejected.as_deref().unwrap_or_default());
    Failure { tried: Some([token].into_iter().chain(failure.tried).collect::<Vec<_>>().join(" ")), ..failure }
}

/// Leaves word for the next login, which may run in another process and cannot repeat the refused call.
async fn remember(account: Arc<Account>, tokens: Option<Tokens>, challenge: Challenge) {
    let Some(Wanted { scope, resource_metadata, is_dpop_only, .. }) = challenge.wanted() else { return };
    let Ok(lock) = account.store.lock().await else { return };
    let granted = tokens.and_then(|tokens| tokens.scope).filter(|_| challenge.wants_more_scope());
    off_thread(move || {
        let outcome = account.store.change_binding(&lock, |binding| {
            let earlier = binding
                .saved_challenge
                .take()
                .filter(|saved_challenge| saved_challenge.url == account.url)
                .unwrap_or_default();
            binding.saved_challenge = Some(SavedChallenge {
                url: account.url.clone(),
                scope: scope_union([&granted, &earlier.scope, &scope]),
                resource_metadata: resource_metadata
                    .filter(|it| !account.holds_secret(it))
                    .or(earlier.resource_metadata),
                is_dpop_only,
            });
        });
        if let Err(error) = outcome {
            tracing::warn!("{}", account.disk_failure(&error));
        }
    })
    .await;
}
