//! An access token, as a request to the server carries it.

use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::jwt::dpop::{DPOP, DpopKey, MAX_NONCE_RETRIES, Nonce, USE_NONCE};
use super::records::Tokens;
use crate::auth::challenge::Challenge;
use crate::web::headers::sensitive;

/// For one request, with its redirects.
pub(crate) struct AccessToken {
    text: String,
    dpop: Option<(DpopKey, Arc<Nonce>)>,
    nonce_retries: usize,
}

impl AccessToken {
    pub(super) fn new(tokens: Tokens, nonce: &Arc<Nonce>) -> Self {
        let dpop = tokens.key_of_access_token().map(|key| (key.clone(), nonce.clone()));
        Self { text: tokens.access_token, dpop, nonce_retries: 0 }
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    pub(crate) fn add_to(&self, headers: &mut HeaderMap, method: &Method, url: &Url) {
        let scheme = if self.dpop.is_some() { DPOP } else { "Bearer" };
        if let Some(credentials) = sensitive(&format!("{scheme} {}", self.text)) {
            headers.insert(AUTHORIZATION, credentials);
        }
        if let Some((key, nonce)) = &self.dpop {
            key.prove(headers, (method, url), nonce, Some(&self.text));
        }
    }

    /// Keeps the nonce of any response. True if the request was refused for lack of it, and is to be sent again.
    pub(crate) fn take_nonce(&mut self, response: &Response) -> bool {
        let is_wanted = self.dpop.as_ref().is_some_and(|(_, nonce)| nonce.keep(response))
            && response.status() == StatusCode::UNAUTHORIZED
            && Challenge::of(response, None).dpop_error().as_deref() == Some(USE_NONCE);
        self.nonce_retries += usize::from(is_wanted);
        is_wanted && self.nonce_retries <= MAX_NONCE_RETRIES
    }
}
