//! DPoP (RFC 9449): tokens that work only with a proof, in each request, of the key that they were issued for.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Method, Response};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Origin, Position, Url};

use super::{SigningKey, now};
use crate::api::failure::Failure;
use crate::util::random::{base64url, secret};
use crate::util::sync::lock;
use crate::web::headers::sensitive;

/// The name of the token type, and of the scheme in `Authorization`.
pub(crate) const DPOP: &str = "DPoP";
pub(crate) const ALGORITHM: &str = "ES256";

const PROOF: HeaderName = HeaderName::from_static("dpop");
const NONCE: HeaderName = HeaderName::from_static("dpop-nonce");

/// The error that asks for the same request, with the nonce that comes with it.
pub(crate) const USE_NONCE: &str = "use_dpop_nonce";
/// More than one, since a nonce can be replaced between a refusal and the next try.
pub(crate) const MAX_NONCE_RETRIES: usize = 3;

/// The key of one login. It is stored as PKCS#8.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct DpopKey(Arc<Parts>);

struct Parts {
    pkcs8: String,
    private: SigningKey,
    /// A JWK, with its members in the order that RFC 7638 hashes them in.
    public: Value,
}

/// The latest nonce of one server.
#[derive(Default)]
pub(crate) struct Nonce(Mutex<Option<(Origin, String)>>);

impl DpopKey {
    pub(crate) fn generate() -> Self {
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new());
        base64url(pkcs8.expect("the operating system has random numbers"))
            .try_into()
            .expect("it is a P-256 key")
    }

    pub(crate) fn thumbprint(&self) -> String {
        base64url(Sha256::digest(self.0.public.to_string()))
    }

    /// Adds a proof, which is good for this one request.
    pub(crate) fn prove(
        &self,
        headers: &mut HeaderMap,
        (method, url): (&Method, &Url),
        nonce: &Nonce,
        access_token: Option<&str>,
    ) {
        let target = url.origin().ascii_serialization() + &url[Position::BeforePath..Position::AfterPath];
        let mut claims = json!({"jti": secret(), "htm": method.as_str(), "htu": target, "iat": now()});
        if let Some((_, nonce)) = lock(&nonce.0).as_ref().filter(|(origin, _)| *origin == url.origin()) {
            claims["nonce"] = json!(nonce);
        }
        if let Some(token) = access_token {
            claims["ath"] = base64url(Sha256::digest(token)).into();
        }
        let header = json!({"typ": "dpop+jwt", "alg": ALGORITHM, "jwk": self.0.public});
        if let Some(proof) = self.0.private.jwt(&header, &claims).as_deref().and_then(sensitive) {
            headers.insert(PROOF, proof);
        }
    }
}

impl TryFrom<String> for DpopKey {
    type Error = &'static str;

    fn try_from(pkcs8: String) -> Result<Self, Self::Error> {
        let der = URL_SAFE_NO_PAD.decode(&pkcs8).unwrap_or_default();
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &der, &SystemRandom::new())
            .map_err(|_| "it is no P-256 key")?;
        // The first byte only says that both coordinates follow.
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        let public = json!({"crv": "P-256", "kty": "EC", "x": base64url(x), "y": base64url(y)});
        Ok(Self(Arc::new(Parts { pkcs8, private: SigningKey::Ecdsa(ALGORITHM, pair), public })))
    }
}

impl From<DpopKey> for String {
    fn from(key: DpopKey) -> Self {
        key.0.pkcs8.clone()
    }
}

impl Nonce {
    /// Any response may bring the next one. Says whether this one did.
    pub(crate) fn keep(&self, response: &Response) -> bool {
        let Some(nonce) = response.headers().get(NONCE).and_then(|it| it.to_str().ok()) else { return false };
        *lock(&self.0) = Some((response.url().origin(), nonce.into()));
        true
    }
}

/// For an error that is about a proof, which neither a new token nor a new login would cure.
pub(crate) fn refused_proof(who: &str, error: &str) -> Option<Failure> {
    match error {
        USE_NONCE => Some(Failure::transient(format!("{who} keeps asking for another DPoP nonce"))),
        "invalid_dpop_proof" => Some(
            Failure::permanent(format!("{who} refused a DPoP proof"))
                .with_hint("check this machine's clock, and that no proxy changes the address on the way"),
        ),
        _ => None,
    }
}
