//! Proves a client with its private key (RFC 7523).

use std::path::Path;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;

use super::{SigningKey, now};
use crate::api::failure::Failure;
use crate::util::offload::off_thread;
use crate::util::random::{base64url, secret};

const LIFE_SECONDS: u64 = 300;
const CLOCK_SKEW_SECONDS: u64 = 60;

/// A JWT for one request. The key decides the algorithm.
pub(crate) async fn sign(key_file: &Path, client_id: &str, audience: &str) -> Result<String, Failure> {
    let now = now();
    let claims = json!({
        "iss": client_id, "sub": client_id, "aud": audience, "jti": secret(),
        "iat": now, "nbf": now - CLOCK_SKEW_SECONDS, "exp": now + LIFE_SECONDS,
    });
    let key_file = key_file.to_owned();
    let signed = off_thread(move || {
        let key = SigningKey::from_der(PrivateKeyDer::from_pem_file(&key_file).ok()?.secret_der())?;
        let mut header = json!({"alg": key.algorithm(), "typ": "JWT"});
        // Entra and AD FS find the key by the thumbprint of its certificate.
        if let Ok(certificate) = CertificateDer::from_pem_file(&key_file) {
            header["x5t"] = base64url(digest(&SHA1_FOR_LEGACY_USE_ONLY, &certificate)).into();
            header["x5t#S256"] = base64url(digest(&SHA256, &certificate)).into();
        }
        key.jwt(&header, &claims)
    });
    signed.await.ok_or_else(|| {
        Failure::permanent("`oauth.private_key` cannot be read as a key")
            .with_hint("give an unencrypted PKCS#8 PEM file with a P-256, P-384, Ed25519 or RSA key")
    })
}
