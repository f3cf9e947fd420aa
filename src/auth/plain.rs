//! Without the `oauth` feature, only an entry's own `headers` authorize it.

use std::borrow::Cow;
use std::sync::Arc;

use reqwest::header::HeaderMap;
use reqwest::{Method, Response};
use url::Url;

use super::{Challenge, refused};
use crate::api::failure::Failure;
use crate::config::{Endpoint, RemoteLaunch};

pub enum AccessToken {}

impl AccessToken {
    pub fn into_text(self) -> String {
        match self {}
    }

    pub fn add_to(&self, _: &mut HeaderMap, _: &Method, _: &Url) {}

    pub fn take_nonce(&mut self, _: &Response) -> bool {
        false
    }
}

pub struct Authorizer(Arc<RemoteLaunch>);

impl Authorizer {
    pub fn new(_: &Endpoint, launch: &Arc<RemoteLaunch>, _: reqwest::Client) -> Self {
        Self(launch.clone())
    }

    pub async fn access_token(&self) -> Result<Option<AccessToken>, Failure> {
        Ok(None)
    }

    pub async fn recover(&self, challenge: Challenge) -> Result<(), Failure> {
        Err(self.give_up(challenge))
    }

    pub fn give_up(&self, challenge: Challenge) -> Failure {
        refused(&self.0, &challenge)
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        text.into()
    }

    pub async fn settled(&self) {}
}

pub async fn tokens_changed(_: &Endpoint, _: &str) {
    std::future::pending().await
}
