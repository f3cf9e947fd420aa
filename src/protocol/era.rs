//! The protocol's revisions, and the envelope that the stateless one puts on each request.

use std::fmt;

use super::json::{Json, Object};

/// Keys of `_meta`.
pub(crate) mod meta {
    pub(crate) const PROGRESS_TOKEN: &str = "progressToken";
    pub(crate) const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub(crate) const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub(crate) const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
    pub(crate) const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
}

/// How we introduce ourselves, as a client and as a server.
pub(crate) const IMPLEMENTATION: Json =
    Json::literal(concat!(r#"{"name":"hermes-mcp","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    V2026_07_28,
}

impl Revision {
    pub const NEWEST_FIRST: [Self; 5] =
        [Self::V2026_07_28, Self::V2025_11_25, Self::V2025_06_18, Self::V2025_03_26, Self::V2024_11_05];
    pub const HANDSHAKE: Self = Self::V2025_11_25;
    pub const STATELESS: Self = Self::V2026_07_28;

    pub fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::NEWEST_FIRST.into_iter().find(|revision| revision.as_str() == text)
    }

    pub fn is_stateless(self) -> bool {
        self >= Self::STATELESS
    }

    /// Makes a request's `_meta` right for this revision: with our envelope, or with nobody's.
    pub fn set_envelope(self, meta: &mut Object, capabilities: &Json) {
        if self.is_stateless() {
            meta.set(meta::VERSION, Json::string(self.as_str()));
            meta.set(meta::CLIENT_INFO, IMPLEMENTATION);
            meta.set(meta::CAPABILITIES, capabilities.clone());
        } else {
            let envelope = [meta::VERSION, meta::CLIENT_INFO, meta::CAPABILITIES, meta::LOG_LEVEL];
            meta.retain(|key, _| !envelope.contains(&key));
        }
    }

    /// `params` as a request of ours carries them.
    pub fn params(self, mut params: Object, capabilities: &Json) -> Object {
        if self.is_stateless() {
            let mut meta = Object::new();
            self.set_envelope(&mut meta, capabilities);
            params.set("_meta", meta);
        }
        params
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
