//! One server's OAuth settings and files, and the requests that are made on its behalf.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::ACCEPT;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use url::{Host, Url};

use super::jwt::dpop::{DpopKey, Nonce};
use super::records::is_same_origin;
use super::store::{Store, Stored};
use crate::api::failure::Failure;
use crate::auth::Secrets;
use crate::config::{Endpoint, OAuth, RemoteLaunch, Resource};
use crate::lifecycle::state::Fault;
use crate::render::text::{one_line, shorten};
use crate::sys::conventions;
use crate::util::offload::off_thread;
use crate::util::slug::name_of_url;
use crate::web::client::{self, causes};
use crate::web::headers::configured_headers;
use crate::web::response::{body_within, location, retry_after};

const METADATA_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY: usize = 512 << 10;
const MAX_REDIRECTS: usize = 5;

pub(crate) struct Account {
    pub endpoint: Endpoint,
    pub launch: Arc<RemoteLaunch>,
    /// The server's [`canonical`] URL.
    pub url: String,
    pub store: Store,
    pub http: reqwest::Client,
    /// The authorization server's.
    nonce: Nonce,
}

impl Account {
    /// For a login or a logout, which has no transport. It runs the entry's commands.
    pub(crate) async fn open(endpoint: Endpoint, launch: &RemoteLaunch) -> Result<Self, Failure> {
        let launch = Secrets::of(&endpoint).await?.remote(launch, &endpoint).await?;
        let build =
            move || Ok(Self::new(&endpoint, &launch, client::build(&launch, &endpoint.child_environment)?));
        off_thread(build).await
    }

    pub(crate) fn new(endpoint: &Endpoint, launch: &Arc<RemoteLaunch>, http: reqwest::Client) -> Self {
        let store = Store::in_folder(endpoint.own_folder().as_deref(), &endpoint.server.name);
        Self {
            endpoint: endpoint.clone(),
            launch: launch.clone(),
            url: canonical(&launch.url),
            store,
            http,
            nonce: Nonce::default(),
        }
    }

    /// For the enterprise flow: the user's account at the identity provider, which gets none of the server's credentials.
    pub(crate) fn at_identity_provider(&self) -> Option<Self> {
        let provider = self.launch.oauth.identity_provider.clone()?;
        let (url, store) = (canonical(&provider.issuer), self.store.of_identity_provider(&provider));
        let oauth = OAuth {
            issuer: Some(provider.issuer),
            client_id: Some(provider.client_id),
            client_secret: provider.client_secret,
            is_secret_stored: false,
            private_key: provider.private_key,
            client_metadata_url: None,
            scope: None,
            resource: Some(Resource::Omitted),
            dpop: None,
            identity_provider: None,
            ..self.launch.oauth.clone()
        };
        let (endpoint, http, user) = (self.endpoint.clone(), self.http.clone(), self.launch.user.clone());
        let launch = Arc::new(RemoteLaunch { url: url.clone(), oauth, user, ..RemoteLaunch::default() });
        Some(Self { endpoint, launch, url, store, http, nonce: Nonce::default() })
    }

    pub(crate) async fn load(&self) -> Stored {
        let (store, url) = (self.store.clone(), self.url.clone());
        off_thread(move || store.load(&url)).await.with_dpop(self.launch.oauth.dpop)
    }

    pub(crate) fn login_needed(&self, why: impl Into<String>) -> Failure {
        let (name, url) = (&*self.endpoint.server.name, &self.launch.url);
        // A server that was given by its URL alone is in no config, so its name would not be found.
        let target = if name == name_of_url(url) { url } else { name };
        let hint = match target == name || self.endpoint.server.redactor.redact(url) == *url {
            _ if self.store.is_nowhere() => "a login needs a home to be kept in".into(),
            _ if self.launch.user.is_some() => "this user must log in to it".into(),
            true => format!("run `hermes-mcp login {}`", conventions::quote(target)),
            false => "run `hermes-mcp login` with the server's URL".into(),
        };
        Failure::new(Fault::Auth, why).with_hint(hint)
    }

    /// For a login that the authorization server turned down.
    pub(crate) fn refused(&self, refusal: impl Display) -> Failure {
        let failure = self.login_needed(format!("its authorization server refused: {refusal}"));
        hint_for(&refusal.to_string()).into_iter().fold(failure, Failure::with_hint)
    }

    pub(crate) fn disk_failure(&self, error: &std::io::Error) -> Failure {
        Failure::transient(format!("cannot update the login in {}: {error}", self.store.folder().display()))
    }

    /// A server may repeat the query of its URL, which must then be neither stored nor passed on.
    pub(crate) fn holds_secret(&self, address: &str) -> bool {
        address
            .split_once('?')
            .is_some_and(|(_, query)| self.endpoint.server.redactor.mask_known(query) != query)
    }

    /// Makes a stranger's text fit for a message.
    pub(crate) fn quote(&self, text: &str) -> String {
        shorten(&one_line(&self.endpoint.server.redactor.redact(text)), 300).into_owned()
    }

    /// Accepts a URL that a server named. Plain HTTP will do only where the user has chosen it already.
    pub(crate) fn checked(&self, text: &str) -> Result<Url, Failure> {
        let is_safe = |url: &Url| match (url.scheme(), Url::parse(&self.url)) {
            ("https", _) => true,
            ("http", Ok(own)) => {
                is_loopback(url) && is_loopback(&own) || own.scheme() == "http" && own.host() == url.host()
            }
            _ => false,
        };
        Url::parse(text).ok().filter(is_safe).ok_or_else(|| {
            Failure::permanent(format!("its login leads to `{}`, which is no HTTPS URL", self.quote(text)))
        })
    }

    /// Gets a public JSON document. `None` if there is none of that shape.
    pub(crate) async fn document<T: DeserializeOwned>(&self, mut url: Url) -> Result<Option<T>, Failure> {
        for _ in 0..MAX_REDIRECTS {
            let request = self.http.get(url.clone()).header(ACCEPT, "application/json");
            let response = self.send(request.timeout(METADATA_TIMEOUT)).await?;
            match location(&response) {
                Some(next) => url = self.checked(next.as_str())?,
                None => {
                    let (status, body) = self.read(response).await?;
                    return Ok(serde_json::from_slice(&body).ok().filter(|_| status.is_success()));
                }
            }
        }
        Ok(None)
    }

    /// Follows redirects within the origin only, as the request may hold secrets. At the server's own origin it has
    /// the entry's headers, which a proxy before the server may want from every request.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        self.send_proving(request, None).await
    }

    /// The same, with a proof of `dpop_key` for each address on the way.
    pub(crate) async fn send_proving(
        &self,
        request: RequestBuilder,
        dpop_key: Option<&DpopKey>,
    ) -> Result<Response, Failure> {
        let mut request = request.build().map_err(|error| self.unreachable(error))?;
        if is_same_origin(request.url().as_str(), &self.url) {
            for (name, value) in &configured_headers(&self.launch)? {
                request.headers_mut().entry(name).or_insert_with(|| value.clone());
            }
        }
        let mut hops = 0..MAX_REDIRECTS;
        loop {
            let again = request.try_clone();
            if let Some(key) = dpop_key {
                let (method, url) = (request.method().clone(), request.url().clone());
                key.prove(request.headers_mut(), (&method, &url), &self.nonce, None);
            }
            let response = self.http.execute(request).await.map_err(|error| self.unreachable(error))?;
            if dpop_key.is_some() {
                self.nonce.keep(&response);
            }
            let next = location(&response).filter(|next| next.origin() == response.url().origin());
            let (Some(next), Some(again), Some(_)) = (next, again, hops.next()) else { return Ok(response) };
            request = again;
            *request.url_mut() = next;
        }
    }

    /// A status that says "not now" is a transient failure.
    pub(crate) async fn read(&self, response: Response) -> Result<(StatusCode, Bytes), Failure> {
        let (status, host) = (response.status(), response.url().host_str().unwrap_or_default().to_owned());
        if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
            let fault = Fault::Transient { retry_after: retry_after(&response) };
            return Err(Failure::new(fault, format!("its login service at {host} answered HTTP {status}")));
        }
        let body = body_within(response, MAX_BODY, &mut Default::default())
            .await
            .map_err(|error| self.unreachable(error))?;
        Ok((status, body.unwrap_or_default()))
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let host = error.url().and_then(Url::host_str).unwrap_or("its login service").to_owned();
        let cause = causes(&error.without_url());
        Failure::transient(format!("cannot reach {host} for the login: {}", self.quote(&cause)))
    }
}

/// The key that may cure a refusal, going by its code and its description.
pub(crate) fn hint_for(refusal: &str) -> Option<&'static str> {
    let says = |words: &[&str]| words.iter().any(|word| refusal.to_lowercase().contains(word));
    if says(&["dpop"]) {
        Some("`oauth.dpop` says whether to use DPoP: `true` or `false`")
    } else if says(&["invalid_target", "resource"]) {
        Some(
            "set `oauth.resource` to the name that the provider knows the server by, or to `false` to send none",
        )
    } else if says(&["scope"]) {
        Some("set `oauth.scope` to what this client may ask for")
    } else if says(&["prompt", "consent_required"]) {
        Some(
            "`oauth.authorize_params` can change the login page's `prompt`, or take it away with `prompt: ''`",
        )
    } else if says(&["parameter", "audience"]) {
        Some(
            "`oauth.authorize_params` adds a parameter for the login page, and `oauth.resource: false` leaves out ours",
        )
    } else {
        None
    }
}

/// A URL without the parts that may hold a secret, and without a slash that stands for no path.
pub(crate) fn canonical(url: &str) -> String {
    let Ok(url) = Url::parse(url) else { return String::new() };
    let path = if url.path() == "/" { "" } else { url.path() };
    format!("{}{path}", url.origin().ascii_serialization())
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
