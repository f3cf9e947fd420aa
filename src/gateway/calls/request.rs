//! A client's request, with its envelope opened.

use std::sync::Arc;

use bytestring::ByteString;

use crate::api::caller::span::Span;
use crate::gateway::replies::{invalid_params, unsupported_version};
use crate::messages::registry::Snapshot;
use crate::protocol::era::{Revision, meta};
use crate::protocol::frame::RpcError;
use crate::protocol::json::Object;
use crate::protocol::method;
use crate::util::budget::Reservation;

pub(crate) struct Request {
    pub method: ByteString,
    pub params: Object,
    pub meta: Object,
    /// The one that its headers were checked against, in which it must be routed too.
    pub snapshot: Option<Arc<Snapshot>>,
    pub reservation: Reservation,
    pub span: Option<Arc<dyn Span>>,
}

impl Request {
    pub(crate) fn new(method: ByteString, params: Object, reservation: Reservation) -> Self {
        Self {
            meta: params.object("_meta").unwrap_or_default(),
            method,
            params,
            snapshot: None,
            reservation,
            span: None,
        }
    }

    /// The revision that the envelope names, or `None` for a request of the handshake era.
    pub(crate) fn stateless_revision(&self) -> Result<Option<Revision>, RpcError> {
        let is_discovery = self.method == method::DISCOVER;
        let Some(version) = self.meta.get(meta::VERSION) else {
            let needs_envelope = is_discovery || self.meta.get(meta::CAPABILITIES).is_some();
            return if needs_envelope { Err(lacks(meta::VERSION)) } else { Ok(None) };
        };
        match Revision::parse(&version.to_plain_text()) {
            Some(revision) if !revision.is_stateless() && !is_discovery => Ok(None),
            Some(revision) if revision.is_stateless() => match self.meta.get(meta::CAPABILITIES) {
                Some(capabilities) if capabilities.is_object() => Ok(Some(revision)),
                _ => Err(lacks(meta::CAPABILITIES)),
            },
            _ => Err(unsupported_version(&version.to_plain_text())),
        }
    }

    pub(crate) fn text(&self, key: &str) -> Result<ByteString, RpcError> {
        self.params.text(key).ok_or_else(|| invalid_params(format!("`{key}` must be a string")))
    }

    /// Every list that we give is whole.
    pub(crate) fn require_first_page(&self) -> Result<(), RpcError> {
        match self.params.get("cursor") {
            Some(cursor) if cursor.as_str() != r#""""# => {
                Err(invalid_params("Unknown cursor: the list has one page"))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn lacks(key: &str) -> RpcError {
    invalid_params(format!("`_meta` lacks `{key}`"))
}
