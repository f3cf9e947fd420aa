//! JSON Web Tokens: signing ours, and reading what others' say of themselves.

pub(super) mod client_assertion;
pub(super) mod dpop;

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, RsaKeyPair};
use serde_json::Value;

use crate::util::random::base64url;

/// Those of another's JWT. They are not verified, which is for whoever is given it.
pub(super) struct Claims(Value);

enum SigningKey {
    Ecdsa(&'static str, EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl Claims {
    pub(super) fn of(jwt: &str) -> Option<Self> {
        let is_base64 =
            |part: &&str| part.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_=".contains(&it));
        let parts @ [_, claims, _] = &jwt.split('.').collect::<Vec<_>>()[..] else { return None };
        let claims =
            serde_json::from_slice(&URL_SAFE_NO_PAD.decode(claims.trim_end_matches('=')).ok()?).ok()?;
        parts.iter().all(is_base64).then_some(Self(claims))
    }

    pub(super) fn expires_within(&self, seconds: f64) -> bool {
        self.0["exp"].as_f64().is_some_and(|end| end - seconds <= now() as f64)
    }

    pub(super) fn audiences(&self) -> impl Iterator<Item = &str> {
        let audience = &self.0["aud"];
        audience.as_array().into_iter().flatten().chain([audience]).filter_map(Value::as_str)
    }
}

impl SigningKey {
    fn from_der(der: &[u8]) -> Option<Self> {
        let ecdsa = |name, curve| {
            EcdsaKeyPair::from_pkcs8(curve, der, &SystemRandom::new()).ok().map(|key| Self::Ecdsa(name, key))
        };
        ecdsa("ES256", &signature::ECDSA_P256_SHA256_FIXED_SIGNING)
            .or_else(|| ecdsa("ES384", &signature::ECDSA_P384_SHA384_FIXED_SIGNING))
            .or_else(|| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).ok().map(Self::Ed25519))
            .or_else(|| {
                RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)).ok().map(Self::Rsa)
            })
    }

    fn algorithm(&self) -> &'static str {
        match self {
            Self::Ecdsa(name, _) => name,
            Self::Ed25519(_) => "EdDSA",
            Self::Rsa(_) => "RS256",
        }
    }

    fn jwt(&self, header: &Value, claims: &Value) -> Option<String> {
        let message = format!("{}.{}", base64url(header.to_string()), base64url(claims.to_string()));
        Some(format!("{message}.{}", base64url(self.sign(message.as_bytes())?)))
    }

    fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        let random = SystemRandom::new();
        match self {
            Self::Ecdsa(_, key) => Some(key.sign(&random, message).ok()?.as_ref().into()),
            Self::Ed25519(key) => Some(key.sign(message).as_ref().into()),
            Self::Rsa(key) => {
                let mut signed = vec![0; key.public().modulus_len()];
                key.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut signed).ok()?;
                Some(signed)
            }
        }
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
