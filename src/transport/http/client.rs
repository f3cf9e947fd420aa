//! The HTTP client of one entry: its TLS settings and the user's proxies.

use std::ffi::OsStr;
use std::time::Duration;

use reqwest::{Client, NoProxy, Proxy, redirect, retry};

use super::tls;
use crate::config::{RemoteLaunch, Surroundings};
use crate::host::failure::Failure;

const USER_AGENT: &str = concat!("hermes-mcp/", env!("CARGO_PKG_VERSION"));
const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

/// Below the five seconds after which Node and uvicorn close an idle connection. A request that meets such
/// a close has an unknown outcome, and could not be sent again.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);

/// The client follows no redirect, repeats nothing and adds no configured header. Building it reads files.
pub fn build(launch: &RemoteLaunch, surroundings: &Surroundings) -> Result<Client, Failure> {
    let builder = Client::builder()
        .user_agent(USER_AGENT)
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .pool_idle_timeout(IDLE_CONNECTION)
        .tls_backend_preconfigured(tls::config(launch)?)
        .no_proxy();
    let builder = proxies(surroundings)?.into_iter().fold(builder, reqwest::ClientBuilder::proxy);
    builder
        .build()
        .map_err(|error| Failure::permanent(format!("no HTTP client could be made: {}", causes(&error))))
}

fn proxies(surroundings: &Surroundings) -> Result<Vec<Proxy>, Failure> {
    let variable = |name: &str| {
        let value = |name: &str| {
            surroundings.inherited.get(OsStr::new(name))?.to_str().filter(|it| !it.trim().is_empty())
        };
        value(&name.to_lowercase()).or_else(|| value(name)).map(str::trim)
    };
    let direct = variable("NO_PROXY").unwrap_or_default();
    if direct.split(',').any(|entry| entry.trim() == "*") {
        return Ok(Vec::new());
    }
    let direct = NoProxy::from_string(&format!("{LOOPBACK},{direct}"));
    let proxy = |name: &str, make: fn(String) -> reqwest::Result<Proxy>| {
        // The value may hold a password, so it is not quoted.
        let invalid = |_| Failure::permanent(format!("{name} is not a valid proxy URL"));
        variable(name).map(|url| Ok(make(url.to_owned()).map_err(invalid)?.no_proxy(direct.clone())))
    };
    [proxy("HTTP_PROXY", Proxy::http), proxy("HTTPS_PROXY", Proxy::https), proxy("ALL_PROXY", Proxy::all)]
        .into_iter()
        .flatten()
        .collect()
}

/// The last few distinct messages of an error's causes. The error's own would quote the whole URL.
pub fn causes(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    let mut messages: Vec<_> = chain.map(ToString::to_string).collect();
    messages.dedup_by(|later, earlier| earlier.contains(later.as_str()));
    match messages.rchunks(3).next() {
        Some(last) => last.join("; "),
        None => "the request failed".into(),
    }
}
