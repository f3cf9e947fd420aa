//! The one file of a login that Hermes Agent must not find, since it could not use it.

use serde::{Deserialize, Serialize};

use super::Stored;
use crate::auth::oauth::jwt::dpop::DpopKey;
use crate::auth::oauth::records::{Binding, Client, Metadata, Tokens};

const VERSION: u32 = 1;

/// All in one, so that no reader sees tokens without their key.
#[derive(Serialize, Deserialize)]
pub(super) struct SeparateLogin {
    version: u32,
    tokens: Option<Tokens>,
    dpop_key: Option<DpopKey>,
    client: Option<Client>,
    metadata: Option<Metadata>,
    binding: Binding,
}

impl SeparateLogin {
    pub(super) fn of(Stored { tokens, client, metadata, binding }: Stored) -> Self {
        let dpop_key = tokens.as_ref().and_then(|tokens| tokens.dpop_key.clone());
        Self { version: VERSION, tokens, dpop_key, client, metadata, binding }
    }

    /// `None` if a later release wrote it.
    pub(super) fn into_stored(self) -> Option<Stored> {
        let Self { version, tokens, dpop_key, client, metadata, binding } = self;
        let tokens = tokens.map(|tokens| Tokens { dpop_key, ..tokens });
        (version == VERSION).then_some(Stored { tokens, client, metadata, binding })
    }
}
