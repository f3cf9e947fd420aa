//! The provider's side of DPoP, as a layer before its routes.

use std::collections::{HashMap, HashSet};

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::provider::{Fields, Provider};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Support {
    #[default]
    None,
    Offered,
    Required,
}

#[derive(Default)]
pub struct Dpop {
    pub support: Support,
    /// The key of each bound token.
    pub keys: HashMap<String, Value>,
    /// The nonce that is wanted at each path, if any.
    pub nonces: HashMap<&'static str, u32>,
    /// Each success brings the next nonce.
    pub rotates_nonces: bool,
    /// The error for every proof.
    pub fault: Option<&'static str>,
    /// The path of each refusal of a proof.
    pub refusals: Vec<String>,
    pub ids: HashSet<String>,
}

pub async fn guard(State(provider): State<Provider>, mut request: Request, next: Next) -> Response {
    let (path, support) = (request.uri().path().to_owned(), provider.books().dpop.support);
    if support == Support::None || path != "/mcp" && path != "/token" {
        return next.run(request).await;
    }
    let credentials = request.headers().get("authorization").map_or("", |it| it.to_str().unwrap()).to_owned();
    let (scheme, token) = credentials.split_once(' ').unwrap_or_default();
    let key = match verify(&provider, &request, (scheme == "DPoP").then_some(token)) {
        Ok(key) => key,
        Err(error) => {
            provider.books().dpop.refusals.push(path.clone());
            let status = if path == "/mcp" { StatusCode::UNAUTHORIZED } else { StatusCode::BAD_REQUEST };
            let challenge = [("www-authenticate", format!(r#"DPoP error="{error}""#))];
            return with_nonce(
                &provider,
                &path,
                (status, challenge, Json(json!({"error": error}))).into_response(),
            );
        }
    };
    let response = if path == "/token" {
        bind(&provider, key, request, next).await
    } else {
        let is_sound = provider.books().dpop.keys.get(token) == key.as_ref()
            && if key.is_some() { scheme == "DPoP" } else { support == Support::Offered };
        request.headers_mut().remove("authorization");
        if is_sound && !token.is_empty() {
            request.headers_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        }
        with_challenge(support, next.run(request).await)
    };
    with_nonce(&provider, &path, response)
}

/// The key that the request proves, if any.
fn verify(
    provider: &Provider,
    request: &Request,
    token: Option<&str>,
) -> Result<Option<Value>, &'static str> {
    let Some(proof) = request.headers().get("dpop") else { return Ok(None) };
    let (signed, signature) = proof.to_str().unwrap().rsplit_once('.').unwrap();
    let bytes = |text: &str| URL_SAFE_NO_PAD.decode(text).unwrap();
    let part =
        |index| serde_json::from_slice::<Value>(&bytes(signed.split('.').nth(index).unwrap())).unwrap();
    let (key, claims, path) = (part(0)["jwk"].clone(), part(1), request.uri().path());
    let point = [vec![4], bytes(key["x"].as_str().unwrap()), bytes(key["y"].as_str().unwrap())].concat();
    let dpop = &mut provider.books().dpop;
    let is_valid = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point)
        .verify(signed.as_bytes(), &bytes(signature))
        .is_ok()
        && claims["htm"] == request.method().as_str()
        && claims["htu"] == provider.origin.clone() + path
        && claims["ath"] == json!(token.map(|token| URL_SAFE_NO_PAD.encode(Sha256::digest(token))))
        && dpop.ids.insert(claims["jti"].to_string());
    match dpop.fault {
        Some(fault) => Err(fault),
        None if !is_valid => Err("invalid_dpop_proof"),
        None if claims["nonce"] != json!(dpop.nonces.get(path).map(|it| format!("{path}-{it}"))) => {
            Err("use_dpop_nonce")
        }
        None => Ok(Some(key)),
    }
}

async fn bind(provider: &Provider, key: Option<Value>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap();
    let form: Fields = url::form_urlencoded::parse(&body).into_owned().collect();
    if form.get("refresh_token").is_some_and(|token| provider.books().dpop.keys.get(token) != key.as_ref()) {
        return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"}))).into_response();
    }
    let response = next.run(Request::from_parts(head, Body::from(body))).await;
    let Some(key) = key.filter(|_| response.status().is_success()) else { return response };
    let mut tokens: Value =
        serde_json::from_slice(&to_bytes(response.into_body(), usize::MAX).await.unwrap()).unwrap();
    for token in ["access_token", "refresh_token"].iter().filter_map(|name| tokens[name].as_str()) {
        provider.books().dpop.keys.insert(token.into(), key.clone());
    }
    tokens["token_type"] = json!("DPoP");
    Json(tokens).into_response()
}

fn with_challenge(support: Support, mut response: Response) -> Response {
    if let Some(bearer) = response.headers_mut().remove("www-authenticate") {
        let dpop = bearer.to_str().unwrap().replace("Bearer", r#"DPoP algs="ES256","#);
        response.headers_mut().append("www-authenticate", dpop.parse().unwrap());
        if support == Support::Offered {
            response.headers_mut().append("www-authenticate", bearer);
        }
    }
    response
}

fn with_nonce(provider: &Provider, path: &str, mut response: Response) -> Response {
    let dpop = &mut provider.books().dpop;
    if let Some(nonce) = dpop.nonces.get_mut(path) {
        *nonce += u32::from(dpop.rotates_nonces && response.status().is_success());
        response.headers_mut().insert("dpop-nonce", format!("{path}-{nonce}").parse().unwrap());
    }
    response
}
