//! An RSA key, which `ring` can use but not make.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::KeyPair;

pub fn rsa_key() -> KeyPair {
    KeyPair::from_pem(include_str!("rsa.pem")).unwrap()
}

/// The key in PKCS #1, as older versions of OpenSSL write it.
pub fn traditional_rsa_pem() -> String {
    let der = rsa_key().serialize_der();
    let inner = STANDARD.encode(pkcs8::PrivateKeyInfoRef::try_from(&*der).unwrap().private_key.as_bytes());
    format!("-----BEGIN RSA PRIVATE KEY-----\n{inner}\n-----END RSA PRIVATE KEY-----\n")
}
