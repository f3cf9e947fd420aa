//! What a link makes its requests with: the entry's client, URL, headers and login.

use reqwest::Client;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::client;
use crate::auth::Authorizer;
use crate::config::{Endpoint, RemoteLaunch, basic_credentials};
use crate::host::failure::Failure;
use crate::protocol::off_thread;

/// More than servers take, and far fewer than make a [`HeaderMap`] panic.
const MAX_HEADERS: usize = 256;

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

/// A user name and password in the URL are among them, so that they follow the same rules.
pub fn configured_headers(launch: &RemoteLaunch) -> Result<HeaderMap, Failure> {
    let unfit = |why: String| Failure::permanent(why).with_hint("mend `headers`");
    if launch.headers.len() > MAX_HEADERS {
        return Err(unfit(format!("it has more than {MAX_HEADERS} headers")));
    }
    let basic = Url::parse(&launch.url).ok().and_then(|url| basic_credentials(&url));
    let basic = basic.map(|pair| (AUTHORIZATION.to_string(), format!("Basic {pair}")));
    let extra = basic.iter().chain(&launch.identity_header).map(|(name, value)| (name, value));
    let mut headers = HeaderMap::new();
    for (name, value) in extra.chain(&launch.headers) {
        let header = HeaderName::try_from(name).ok().zip(sensitive(value.trim()));
        let (name, value) = header.ok_or_else(|| unfit(format!("its header `{name}` is not valid HTTP")))?;
        headers.insert(name, value);
    }
    Ok(headers)
}

fn sensitive(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_bytes(value.as_bytes()).ok()?;
    value.set_sensitive(true);
    Some(value)
}
