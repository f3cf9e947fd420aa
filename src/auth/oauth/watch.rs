//! Notices a login, whichever process makes it.

use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;

use notify::RecommendedWatcher;
use tokio::sync::Notify;

use super::account::canonical;
use super::records::fingerprint;
use super::store::{Store, Stored};
use crate::config::{Endpoint, Launch};
use crate::util::offload::off_thread;
use crate::util::watch::watch_files;

/// Completes when the server has a login other than the one whose fingerprint is `tried`, even if that came
/// before this call.
///
/// A second fingerprint, after a space, is that of the sign-in at its identity provider, where a new one counts too.
///
/// A renewal does not count. If it did, two processes whose server refuses every token would wake each
/// other without end.
pub async fn tokens_changed(endpoint: &Endpoint, tried: &str) {
    let Launch::Remote(launch) = &endpoint.server.launch else { return pending().await };
    // A user logs in through the hub, and a process may watch only so many folders.
    let Some(home) = endpoint.own_folder().filter(|_| launch.user.is_none()) else { return pending().await };
    let store = Store::new(&home, &endpoint.server.name);
    let sign_in = launch
        .oauth
        .identity_provider
        .as_ref()
        .map(|it| (store.of_identity_provider(it), canonical(&it.issuer), None));
    let logins = [(store.clone(), canonical(&launch.url), launch.oauth.dpop)].into_iter().chain(sign_in);
    let logins: Vec<_> = logins.zip(tried.split(' ')).collect();
    let files: Vec<_> = logins.iter().flat_map(|((store, ..), _)| store.files_with_tokens()).collect();
    let changed = Arc::new(Notify::new());
    let bell = changed.clone();
    let _watcher = off_thread(move || watch(&store, &files, bell)).await.inspect_err(|error| {
        tracing::warn!(
            "a login to '{}' will be noticed only at its next probe: {error}",
            endpoint.server.name
        );
    });
    loop {
        for ((store, url, dpop), tried) in logins.iter().cloned() {
            let Stored { tokens, binding, .. } = off_thread(move || store.load(&url).with_dpop(dpop)).await;
            let token = tokens.map(|tokens| fingerprint(&tokens.access_token));
            if token.is_some_and(|token| token != tried && Some(token) != binding.renewed) {
                return;
            }
        }
        changed.notified().await;
    }
}

fn watch(store: &Store, files: &[PathBuf], changed: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    store.create_folder()?;
    watch_files(files, changed)
}
