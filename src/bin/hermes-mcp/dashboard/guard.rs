//! Who is let in: the holder of the link, and no web page that merely runs on their machine.

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use subtle::ConstantTimeEq as _;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The error says why not. Any port will do, since a tunnel may have another.
pub fn check_source(headers: &HeaderMap) -> Result<(), &'static str> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    // Another name means that a web page has had its own name resolve to our address.
    let is_ours =
        |it: Authority| ["127.0.0.1", "localhost"].iter().any(|name| it.host().eq_ignore_ascii_case(name));
    if host.contains('@') || !host.parse().is_ok_and(is_ours) {
        return Err("The dashboard answers only as 127.0.0.1 or localhost.");
    }
    let own = format!("http://{host}");
    if headers.get_all(ORIGIN).iter().any(|origin| !origin.as_bytes().eq_ignore_ascii_case(own.as_bytes())) {
        return Err("The dashboard answers only its own pages.");
    }
    Ok(())
}

pub fn check_token(given: Option<&str>, token: &str) -> Result<(), &'static str> {
    match given.unwrap_or_default().as_bytes().ct_eq(token.as_bytes()).into() {
        true => Ok(()),
        false => Err("Open the whole link that `hermes-mcp dashboard` printed. Each start prints a new one."),
    }
}

/// For every response.
pub fn protect(headers: &mut HeaderMap) {
    for (name, value) in [
        ("content-security-policy", POLICY),
        // With `no-referrer`, a browser would send our own forms with the origin `null`.
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}
