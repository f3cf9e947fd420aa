//! What a link makes its requests with: the entry's client, URL, headers and login.

use reqwest::Client;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use url::Url;

use crate::auth::Authorizer;
use crate::config::{Endpoint, RemoteLaunch};
use crate::host::failure::Failure;
use crate::protocol::off_thread;
use crate::web::client;
use crate::web::headers::{configured_headers, sensitive};

pub struct Dialer {
    pub client: Client,
    /// Without any user name or password, which are among the `headers`.
    pub url: Url,
    /// What the entry configures. Only the origin of `url` ever sees it.
    headers: HeaderMap,
    pub authorizer: Authorizer,
}

impl Dialer {
    pub async fn new(endpoint: &Endpoint, launch: &RemoteLaunch) -> Result<Self, Failure> {
        let mut url = Url::parse(&launch.url)
            .map_err(|error| Failure::permanent(format!("its URL is invalid: {error}")))?;
        let headers = configured_headers(launch)?;
        let _ = (url.set_username(""), url.set_password(None));
        let (settings, surroundings) = (launch.clone(), endpoint.surroundings.clone());
        let client = off_thread(move || client::build(&settings, &surroundings)).await?;
        Ok(Self { authorizer: Authorizer::new(endpoint, launch, client.clone()), client, url, headers })
    }

    /// Adds the entry's headers where the protocol has set none, and the access token.
    pub fn add_credentials(&self, headers: &mut HeaderMap, token: Option<&str>) {
        for (name, value) in &self.headers {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        if let Some(bearer) = token.and_then(|token| sensitive(&format!("Bearer {token}"))) {
            headers.insert(AUTHORIZATION, bearer);
        }
    }
}
