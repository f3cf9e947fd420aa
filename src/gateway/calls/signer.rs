//! Text that a client carries for us: it can read it, but cannot change it or use it for anything else.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::hmac;

#[derive(Clone)]
pub(crate) struct Signer(hmac::Key);

impl Signer {
    pub(crate) fn new(key: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()))
    }

    /// A signer that accepts only what was signed for the same `purpose`.
    pub(crate) fn narrowed(&self, purpose: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&self.0, purpose.as_bytes()).as_ref()))
    }

    pub(crate) fn sign(&self, contents: &str) -> String {
        format!("{}.{}", BASE64.encode(contents), BASE64.encode(hmac::sign(&self.0, contents.as_bytes())))
    }

    pub(crate) fn verify(&self, signed: &str) -> Option<String> {
        let (contents, signature) = signed.split_once('.')?;
        let contents = BASE64.decode(contents).ok()?;
        hmac::verify(&self.0, &contents, &BASE64.decode(signature).ok()?).ok()?;
        String::from_utf8(contents).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_text_verifies_and_only_for_the_same_key_and_purpose() {
        let signer = Signer::new("key").narrowed("a").narrowed("b");
        let signed = signer.sign("contents");
        assert_eq!(signer.verify(&signed).as_deref(), Some("contents"));
        for other in [Signer::new("key").narrowed("ab"), Signer::new("other").narrowed("a").narrowed("b")] {
            assert_eq!(other.verify(&signed), None);
        }
        for at in 0..signed.len() {
            let mut changed = signed.clone();
            changed.replace_range(at..=at, if signed.as_bytes()[at] == b'A' { "B" } else { "A" });
            assert_eq!(signer.verify(&changed), None, "{changed}");
        }
    }
}
