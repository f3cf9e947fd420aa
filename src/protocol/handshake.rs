//! The opening of a connection: agreeing on a revision.

mod offer;

use std::collections::VecDeque;
use std::time::Duration;

use self::offer::Complaint;
pub(crate) use self::offer::{Offer, REFUSED_FORM, names_form};
use super::era::{IMPLEMENTATION, Revision, meta};
use super::frame::RpcError;
use super::json::{Json, Object};
use super::{extension, method};

/// Some handshake-era servers ignore what they do not know, so after this long both openings are out.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// Enough for each revision, and then for each plainer form of the capabilities.
const MAX_OFFERS: usize = 10;

/// The other end of a connection, for requests that belong to no caller.
pub(crate) trait Peer {
    fn request(&self, method: &'static str, params: Object) -> impl Future<Output = Result<Json, RpcError>>;
    fn notify(&self, method: &'static str);
}

/// What a server said about itself.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerInfo {
    pub revision: Revision,
    pub capabilities: Object,
    pub implementation: Option<Json>,
    pub instructions: Option<String>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum HandshakeError {
    #[error("it refused `{method}`: {error}")]
    Refused { method: &'static str, error: RpcError },
    #[error("it speaks only protocol version {0}, which is unsupported")]
    Unsupported(String),
    #[error("its answer to `{0}` is not valid MCP")]
    Invalid(&'static str),
}

/// Greets the server with `first`, and with other offers if it will not have that. Those are of the same era
/// unless `may_change_era`. Also returns the offer that was taken.
pub(crate) async fn greet(
    peer: &impl Peer,
    first: Offer,
    may_change_era: bool,
    all_capabilities: &Json,
) -> Result<(ServerInfo, Offer), HandshakeError> {
    let (mut offer, mut tried, mut waiting, mut telling) = (first, Vec::new(), VecDeque::new(), None);
    loop {
        let (revision, capabilities) = (offer.revision, &offer.capabilities(all_capabilities));
        tried.push((revision, capabilities.clone()));
        let if_ignored = async {
            if may_change_era && tried.len() == 1 {
                tokio::time::sleep(DISCOVERY_TIMEOUT).await;
                return initialize(peer, Revision::HANDSHAKE, capabilities).await.ok();
            }
            None
        };
        let attempt = if revision.is_stateless() {
            tokio::select! {
                biased;
                attempt = discover(peer, revision, capabilities) => attempt,
                Some(server_info) = if_ignored => return Ok((server_info, Revision::HANDSHAKE.into())),
            }
        } else {
            initialize(peer, revision, capabilities).await
        };
        let refusal = match attempt {
            Ok(server_info) => return Ok((server_info, offer)),
            Err(refusal) => refusal,
        };
        let is_offered = |next: &Revision| refusal.offered.iter().any(|version| version == next.as_str());
        // One that lists the very version that it refused may be in the middle of an upgrade.
        let again = Some(offer).filter(|_| is_offered(&revision) && tried.len() == 1);
        let (likely, possible) = match &refusal.error {
            HandshakeError::Refused { error, .. } => Complaint::of(error).remedies(offer),
            HandshakeError::Invalid(_) => (Vec::new(), vec![offer.in_other_era()]),
            HandshakeError::Unsupported(_) => (
                Revision::NEWEST_FIRST.into_iter().filter(is_offered).map(|it| offer.with(it)).collect(),
                Vec::new(),
            ),
        };
        waiting = likely.into_iter().chain(waiting).chain(possible).collect();
        let is_open = |next: &Offer| {
            (may_change_era || next.revision.is_stateless() == first.revision.is_stateless())
                && !tried.contains(&(next.revision, next.capabilities(all_capabilities)))
        };
        let next = again.or_else(|| std::iter::from_fn(|| waiting.pop_front()).find(is_open));
        // The first refusal says the most, unless it only means "ask the other way".
        let error = match telling.take() {
            Some(HandshakeError::Refused { error, .. }) if wants_other_opening(&error) => refusal.error,
            Some(earlier) if refusal.offered.is_empty() => earlier,
            _ => refusal.error,
        };
        match next.filter(|_| tried.len() < MAX_OFFERS) {
            Some(next) => (offer, telling) = (next, Some(error)),
            None => return Err(error),
        }
    }
}

fn wants_other_opening(error: &RpcError) -> bool {
    error.is_unknown_method() || error.message.to_lowercase().contains("session id")
}

struct Refusal {
    error: HandshakeError,
    /// The versions that the server says it speaks.
    offered: Vec<String>,
}

impl Refusal {
    fn of(method: &'static str, error: RpcError) -> Self {
        let data = error.data.as_ref().and_then(Json::to_object).unwrap_or_default();
        match versions(data.get("supported")) {
            offered if offered.is_empty() => {
                Self { error: HandshakeError::Refused { method, error }, offered }
            }
            offered => Self::offering(offered),
        }
    }

    fn offering(offered: Vec<String>) -> Self {
        Self { error: HandshakeError::Unsupported(offered.join(", ")), offered }
    }

    fn invalid(method: &'static str) -> Self {
        Self { error: HandshakeError::Invalid(method), offered: Vec::new() }
    }
}

fn versions(list: Option<&Json>) -> Vec<String> {
    list.and_then(|list| list.deserialize().ok()).unwrap_or_default()
}

async fn initialize(peer: &impl Peer, offer: Revision, capabilities: &Json) -> Result<ServerInfo, Refusal> {
    const METHOD: &str = method::INITIALIZE;
    let params = Object::new()
        .with("protocolVersion", Json::string(offer.as_str()))
        .with("capabilities", capabilities.clone())
        .with("clientInfo", IMPLEMENTATION);
    let result = peer.request(METHOD, params).await.map_err(|error| Refusal::of(METHOD, error))?;
    let result = result.to_object().ok_or_else(|| Refusal::invalid(METHOD))?;
    let revision = match result.text("protocolVersion").as_deref() {
        None => offer,
        // The draft before the first revision, which early SDKs still name.
        Some("2024-10-07") => Revision::V2024_11_05,
        Some(version) => Revision::parse(version)
            .ok_or_else(|| Refusal::offering(vec![version.to_owned()]))?
            // A server that completed a handshake is of that era, whatever it claims.
            .min(Revision::HANDSHAKE),
    };
    peer.notify(method::INITIALIZED);
    Ok(ServerInfo::read(revision, &result, result.get("serverInfo")))
}

async fn discover(peer: &impl Peer, revision: Revision, capabilities: &Json) -> Result<ServerInfo, Refusal> {
    const METHOD: &str = method::DISCOVER;
    let params = revision.params(Object::new(), capabilities);
    let result = peer.request(METHOD, params).await.map_err(|error| Refusal::of(METHOD, error))?;
    let result = result.to_object().unwrap_or_default();
    match versions(result.get("supportedVersions")) {
        offered if offered.is_empty() => Err(Refusal::invalid(METHOD)),
        offered if !offered.iter().any(|version| version == revision.as_str()) => {
            Err(Refusal::offering(offered))
        }
        _ => {
            let meta = result.object("_meta").unwrap_or_default();
            Ok(ServerInfo::read(revision, &result, meta.get(meta::SERVER_INFO).or(result.get("serverInfo"))))
        }
    }
}

impl ServerInfo {
    pub(crate) fn read(revision: Revision, result: &Object, info: Option<&Json>) -> Self {
        Self {
            revision,
            capabilities: result.object("capabilities").unwrap_or_default(),
            implementation: info.cloned(),
            instructions: result.text("instructions").map(Into::into),
        }
    }

    pub fn offers(&self, capability: &str) -> bool {
        self.capabilities.get(capability).is_some()
    }

    pub(crate) fn extensions(&self) -> Object {
        self.capabilities.object("extensions").unwrap_or_default()
    }

    /// Whether a tool call may become a task, in the way of the server's era.
    pub(crate) fn has_tasks(&self) -> bool {
        if self.revision.is_stateless() {
            return self.extensions().has_key(extension::TASKS);
        }
        let tools = || self.capabilities.object("tasks")?.object("requests")?.object("tools");
        tools().is_some_and(|tools| tools.get("call").is_some())
    }

    pub fn declares(&self, capability: &str, feature: &str) -> bool {
        self.capabilities
            .object(capability)
            .is_some_and(|it| it.get(feature).and_then(Json::to_bool) == Some(true))
    }
}

#[cfg(test)]
pub(crate) mod tests;
