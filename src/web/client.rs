//! The HTTP client of one entry: its TLS settings and the user's proxies.

use std::ffi::OsStr;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, redirect};

use super::proxy::Proxies;
use super::tls;
use crate::api::failure::Failure;
use crate::config::{ChildEnvironment, RemoteLaunch};

const USER_AGENT: &str = concat!("hermes-mcp/", env!("CARGO_PKG_VERSION"));

/// Below the five seconds after which Node and uvicorn close an idle connection. A request that meets such
/// a close has an unknown outcome, and could not be sent again.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);

/// Replies that wait for room in the memory budget must not use up the window of those that have it.
const LARGEST_WINDOW: u32 = u32::MAX >> 1;

/// The client follows no redirect and adds no configured header. It repeats only what HTTP/2 guarantees
/// was not processed, as when a load balancer retires a connection. Building it reads files.
pub(crate) fn build(launch: &RemoteLaunch, child_environment: &ChildEnvironment) -> Result<Client, Failure> {
    let proxies = Proxies::read(|name| child_environment.inherited.get(OsStr::new(name))?.to_str())?;
    let builder = Client::builder()
        .user_agent(USER_AGENT)
        .redirect(redirect::Policy::none())
        .pool_idle_timeout(IDLE_CONNECTION)
        .http2_initial_connection_window_size(LARGEST_WINDOW)
        .tls_backend_preconfigured(tls::config(launch)?)
        .no_proxy();
    proxies
        .into_reqwest()
        .try_fold(builder, |builder, proxy| Ok(builder.proxy(proxy?)))
        .and_then(ClientBuilder::build)
        .map_err(|error| Failure::permanent(format!("no HTTP client could be made: {}", causes(&error))))
}

/// The last few distinct messages of an error's causes. The error's own would quote the whole URL.
pub(crate) fn causes(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    let mut messages: Vec<_> = chain.map(ToString::to_string).collect();
    messages.retain(|message| !message.starts_with("client error ("));
    messages.dedup_by(|later, earlier| earlier.contains(later.as_str()));
    match messages.rchunks(3).next() {
        Some(last) => last.join("; "),
        None => "the request failed".into(),
    }
}
