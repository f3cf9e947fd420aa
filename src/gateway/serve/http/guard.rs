//! Who may talk to us: the holder of the token, and no web page that merely runs on their machine.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS, AUTHORIZATION, HOST, ORIGIN, VARY,
};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::agent_tokens::PREFIX;
use super::responses::Refusal;

pub(super) const WRONG_TOKEN: &str = "The token is wrong";

pub struct Access {
    /// `None` lets in whoever can connect.
    pub token: Option<String>,
    /// The address that we listen on.
    pub address: IpAddr,
    /// Our names, besides `localhost`.
    pub hosts: Vec<String>,
    /// The web pages that may call us.
    pub origins: Vec<String>,
}

/// Lets a web page read the response.
pub(crate) fn open_to(page: Option<HeaderValue>, mut response: Response) -> Response {
    if let Some(page) = page {
        response.headers_mut().extend([
            (ACCESS_CONTROL_ALLOW_ORIGIN, page),
            (ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("mcp-session-id")),
            (VARY, HeaderValue::from_static("origin")),
        ]);
    }
    response
}

fn permission(asked: &HeaderMap) -> Response {
    let mut response =
        (StatusCode::NO_CONTENT, [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE")]).into_response();
    let headers = asked.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    response.headers_mut().extend(headers.map(|headers| (ACCESS_CONTROL_ALLOW_HEADERS, headers)));
    response
}

impl Access {
    /// The web page that asks, if one does, and what `identify` makes of an agent's token, if there is one; or the
    /// response to a request that goes no further.
    pub(super) fn admit<T>(
        &self,
        request: &Request,
        identify: impl FnOnce(&str) -> Result<T, Refusal>,
    ) -> Result<(Option<HeaderValue>, Option<T>), Box<Response>> {
        let headers = request.headers();
        let page = self.check_host(headers).and_then(|()| self.check_origin(headers));
        let page = page.map_err(|refusal| Box::new(refusal.into_response()))?;
        let response = match self.check_token(headers).and_then(|agents| agents.map(identify).transpose()) {
            // A browser asks first, and sends no token with that.
            _ if page.is_some() && request.method() == Method::OPTIONS => permission(headers),
            Ok(agent) => return Ok((page, agent)),
            Err(refusal) => refusal.into_response(),
        };
        Err(Box::new(open_to(page, response)))
    }

    /// A foreign name means that a web page has had its own name resolve to our address.
    fn check_host(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = without_port(host(headers));
        let is_ours = match host.parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || address == self.address || self.address.is_unspecified(),
            Err(_) => host.eq_ignore_ascii_case("localhost"),
        };
        if is_ours || self.hosts.iter().any(|name| without_port(name).eq_ignore_ascii_case(host)) {
            return Ok(());
        }
        Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "The Host header is not a name of this gateway (see --allow-host)",
        ))
    }

    /// Gives the origin of a page that is allowed although it is not our own.
    fn check_origin(&self, headers: &HeaderMap) -> Result<Option<HeaderValue>, Refusal> {
        let Some(value) = headers.get(ORIGIN) else { return Ok(None) };
        let origin = value.to_str().unwrap_or_default();
        if self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin)) {
            return Ok(Some(value.clone()));
        }
        match origin.split_once("://") {
            Some(("http" | "https", authority)) if authority.eq_ignore_ascii_case(host(headers)) => Ok(None),
            _ => Err(Refusal::new(StatusCode::FORBIDDEN, "This Origin is not allowed (see --allow-origin)")),
        }
    }

    /// Gives a token that can only be an agent's, and is yet to be checked.
    fn check_token<'a>(&self, headers: &'a HeaderMap) -> Result<Option<&'a str>, Refusal> {
        let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let given =
            given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, given)| given.trim());
        // Clients mask the word that follows "bearer".
        let why = match (given, &self.token) {
            (Some(given), _) if given.starts_with(PREFIX) => return Ok(Some(given)),
            (_, None) => return Ok(None),
            (Some(given), Some(token)) if given.as_bytes().ct_eq(token.as_bytes()).into() => return Ok(None),
            (Some(_), _) => WRONG_TOKEN,
            (None, _) => "A token is needed, in an Authorization header of the scheme `Bearer`",
        };
        Err(Refusal::new(StatusCode::UNAUTHORIZED, why))
    }
}

fn host(headers: &HeaderMap) -> &str {
    headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()
}

fn without_port(authority: &str) -> &str {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|digit| digit.is_ascii_digit()) => host,
        _ => authority,
    };
    host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_names_and_addresses_are_hosts() {
        let accepts = |address: &str, host| {
            let access = Access {
                token: None,
                address: address.parse().unwrap(),
                hosts: vec!["mcp.test".into()],
                origins: vec![],
            };
            access.check_host(&HeaderMap::from_iter([(HOST, HeaderValue::from_static(host))])).is_ok()
        };
        for host in ["localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]", "[::1]:80", "MCP.test:443"] {
            assert!(accepts("127.0.0.1", host), "{host}");
        }
        for host in [
            "",
            "other.test",
            "localhost.other.test",
            "localhost:1@other.test",
            "127.0.0.1.test",
            "192.0.2.1",
        ] {
            assert!(!accepts("127.0.0.1", host), "{host}");
        }
        assert!(accepts("0.0.0.0", "192.0.2.1:80") && !accepts("0.0.0.0", "other.test"));
    }
}
