//! Requests to the token endpoint.

use std::time::SystemTime;

use reqwest::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use url::form_urlencoded::{Serializer, byte_serialize};

use super::account::{Account, REQUEST_TIMEOUT};
use super::client;
use super::jwt::client_assertion;
use super::jwt::dpop::{DPOP, DpopKey, MAX_NONCE_RETRIES, USE_NONCE, refused_proof};
use super::providers::KnownProvider;
use super::records::{Binding, Client, Metadata, Tokens, is_same_origin, unix_seconds};
use super::refusal::Refusal;
use super::store::Stored;
use crate::api::failure::Failure;

const JWT_BEARER: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const SECRET_FIELDS: &[&str] = &[
    "code",
    "code_verifier",
    "device_code",
    "refresh_token",
    "token",
    "client_assertion",
    "assertion",
    "subject_token",
];

/// A client, at its authorization server.
#[derive(Clone, Copy)]
pub(crate) struct TokenClient<'a> {
    pub account: &'a Account,
    pub metadata: &'a Metadata,
    pub client: &'a Client,
    /// The key that tokens are to be bound to.
    pub dpop_key: Option<&'a DpopKey>,
}

/// A new login.
pub(crate) struct Granted {
    pub tokens: Tokens,
    pub client: Client,
    pub metadata: Metadata,
    pub resource: String,
}

/// Fields with no value are left out.
pub(crate) type Form<'a> = [(&'a str, Option<&'a str>)];

impl TokenClient<'_> {
    /// The outer error means that there was no verdict.
    pub(crate) async fn request_tokens(self, form: &Form<'_>) -> Result<Result<Tokens, Refusal>, Failure> {
        let mut tokens = match self.post(&self.metadata.token_endpoint, form, Tokens::in_answer).await? {
            Ok(tokens) => Tokens { dpop_key: self.dpop_key.cloned(), ..tokens },
            Err(refusal) => return Ok(Err(refusal)),
        };
        if !tokens.is_usable() {
            return Err(Failure::permanent("its authorization server issued no usable Bearer token"));
        }
        let is_bound = tokens.key_of_access_token().is_some();
        if !is_bound && self.account.launch.oauth.dpop == Some(true) {
            return Err(Failure::permanent("its authorization server issued a token without DPoP")
                .with_hint("remove `oauth.dpop` to use such tokens"));
        }
        // The proof was ignored, so nothing keeps Hermes Agent from sharing the login.
        tokens.dpop_key.take_if(|_| !is_bound && self.metadata.dpop_signing_alg_values_supported.is_none());
        tokens.token_type = Some(if is_bound { DPOP } else { "Bearer" }.into());
        tokens.expires_at = tokens.expires_in.map(|life| unix_seconds(SystemTime::now()) + life as f64);
        tokens.issuer = Some(self.metadata.issuer.clone());
        tokens.refresh_token.take_if(|token| token.is_empty());
        Ok(Ok(tokens))
    }

    /// Posts a form with the client's authentication. `read` is given the body of a success.
    pub(crate) async fn post<T>(
        self,
        endpoint: &str,
        form: &Form<'_>,
        read: fn(&[u8]) -> Option<T>,
    ) -> Result<Result<T, Refusal>, Failure> {
        let Self { account, metadata, .. } = self;
        let is_signed = account.launch.oauth.private_key.is_some();
        // An assertion for one origin's token endpoint is never given to another, which could use it there.
        let token_endpoint =
            Some(&*metadata.token_endpoint).filter(|it| is_signed && is_same_origin(it, endpoint));
        let (first, second) = match token_endpoint {
            Some(audience) if KnownProvider::of(metadata) == Some(KnownProvider::Entra) => (audience, None),
            audience => (metadata.own_name(), audience),
        };
        match (self.post_for(first, endpoint, form, read).await?, second) {
            (Err(refusal), Some(second)) if refusal.is_about_client() => {
                self.post_for(second, endpoint, form, read).await
            }
            (verdict, _) => Ok(verdict),
        }
    }

    /// `audience` is that of the assertion, if the client proves itself with one.
    async fn post_for<T>(
        self,
        audience: &str,
        endpoint: &str,
        form: &Form<'_>,
        read: fn(&[u8]) -> Option<T>,
    ) -> Result<Result<T, Refusal>, Failure> {
        let mut retries = 0..MAX_NONCE_RETRIES;
        loop {
            let refusal = match self.post_once(audience, endpoint, form, read).await? {
                Err(refusal) if self.dpop_key.is_some() => refusal,
                verdict => return Ok(verdict),
            };
            if refusal.code != USE_NONCE || retries.next().is_none() {
                let Some(failure) = refused_proof("its authorization server", &refusal.code) else {
                    return Ok(Err(refusal));
                };
                return Err(Failure { message: format!("{}: {refusal}", failure.message), ..failure });
            }
        }
    }

    async fn post_once<T>(
        self,
        audience: &str,
        endpoint: &str,
        form: &Form<'_>,
        read: fn(&[u8]) -> Option<T>,
    ) -> Result<Result<T, Refusal>, Failure> {
        let Self { account, metadata, client, dpop_key } = self;
        let (oauth, id, secret) =
            (&account.launch.oauth, client.client_id.as_str(), client.client_secret.as_deref());
        let mut request = account.http.post(account.checked(endpoint)?).timeout(REQUEST_TIMEOUT);
        let assertion = match &oauth.private_key {
            Some(key) => Some(client_assertion::sign(key, id, audience).await?),
            None => None,
        };
        let mut form = form.to_vec();
        match (&assertion, client::method_for(account, client, metadata).as_str()) {
            (Some(jwt), _) => form.extend([
                ("client_id", Some(id)),
                ("client_assertion_type", Some(JWT_BEARER)),
                ("client_assertion", Some(jwt.as_str())),
            ]),
            (None, client::SECRET_BASIC) => request = request.basic_auth(encoded(id), secret.map(encoded)),
            (None, client::NONE) => form.push(("client_id", Some(id).filter(|id| !id.is_empty()))),
            (None, _) => form.extend([("client_id", Some(id)), ("client_secret", secret)]),
        }
        if let Some(agent) = &oauth.user_agent {
            request = request.header(USER_AGENT, agent);
        }
        let fields = || form.iter().filter_map(|&(name, value)| Some((name, value?)));
        let body = Serializer::new(String::new()).extend_pairs(fields()).finish();
        let request = request
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");

        let (status, body) = account.read(account.send_proving(request.body(body), dpop_key).await?).await?;
        if let Some(granted) = read(&body).filter(|_| status.is_success()) {
            return Ok(Ok(granted));
        }
        let secrets = fields().filter(|(name, _)| SECRET_FIELDS.contains(name)).map(|(_, value)| value);
        let refusal = Refusal::new(account, status, &body, &secrets.chain(secret).collect::<Vec<_>>());
        // A proxy's page is no verdict on the login. Some providers refuse with status 200.
        let is_verdict = !refusal.code.is_empty() || matches!(status.as_u16(), 400 | 401 | 404);
        if !is_verdict || matches!(refusal.code.as_str(), "temporarily_unavailable" | "server_error") {
            return Err(Failure::transient(format!("its authorization server gave no tokens: {refusal}")));
        }
        Ok(Err(refusal))
    }
}

impl Granted {
    pub(crate) fn into_stored(self, account: &Account) -> Stored {
        let Self { tokens, mut client, metadata, resource } = self;
        client.client_secret.take_if(|_| !account.launch.oauth.is_secret_stored);
        let binding =
            Binding { url: Some(account.url.clone()), resource: Some(resource), ..Binding::default() };
        Stored { tokens: Some(tokens), client: Some(client), metadata: Some(metadata), binding }
    }
}

fn encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}
