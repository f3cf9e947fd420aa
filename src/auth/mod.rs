//! Logins to remote servers.

use std::borrow::Cow;

use crate::config::RemoteLaunch;
use crate::host::failure::Failure;
use crate::lifecycle::state::Fault;
use crate::transport::Endpoint;

/// A 401 or 403.
pub struct Challenge {
    pub status: u16,
    pub www_authenticate: Vec<String>,
    /// The access token that the request carried.
    pub rejected: Option<String>,
}

/// Supplies one transport's access token. So far only an entry's own `headers` authorize it.
pub struct Authorizer;

impl Authorizer {
    pub fn new(_: &Endpoint, _: &RemoteLaunch, _: reqwest::Client) -> Self {
        Self
    }

    pub async fn bearer(&self) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    /// Succeeds if the request is worth sending once more.
    pub async fn recover(&self, challenge: Challenge) -> Result<(), Failure> {
        Err(self.give_up(challenge))
    }

    pub fn give_up(&self, challenge: Challenge) -> Failure {
        let fault = if challenge.status == 401 { Fault::Auth } else { Fault::Permanent };
        Failure::new(fault, "it refused our credentials").with_hint("check its `headers`")
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        text.into()
    }
}

/// Completes when somebody has logged in to the server.
pub async fn tokens_changed(_: &Endpoint) {
    std::future::pending().await
}
