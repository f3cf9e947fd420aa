//! What a server said when it refused a request.

use std::iter::Peekable;
use std::str::Chars;

use reqwest::Response;
use reqwest::header::WWW_AUTHENTICATE;

/// A response with status 401 or 403.
#[derive(Clone)]
pub(crate) struct Challenge {
    pub status: u16,
    pub www_authenticate: Vec<String>,
    /// The access token that the request carried.
    pub rejected: Option<String>,
}

/// What its `Bearer` and `DPoP` challenges ask for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wanted {
    pub error: Option<String>,
    pub scope: Option<String>,
    pub resource_metadata: Option<String>,
    /// The algorithms of proofs that it takes, with spaces between.
    pub dpop_algorithms: Option<String>,
    /// There is no `Bearer` challenge.
    pub is_dpop_only: bool,
}

impl Challenge {
    /// That of `run --listen`, which takes a fixed token and has no login.
    #[cfg(feature = "oauth")]
    pub(crate) const OF_GATEWAY: &str = r#"Bearer realm="hermes-mcp""#;

    pub(crate) fn of(response: &Response, rejected: Option<String>) -> Self {
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let www_authenticate =
            headers.map(|value| String::from_utf8_lossy(value.as_bytes()).into()).collect();
        Self { status: response.status().as_u16(), www_authenticate, rejected }
    }

    /// `None` if it names neither scheme.
    pub(crate) fn wanted(&self) -> Option<Wanted> {
        match (self.of_scheme("bearer"), self.of_scheme("dpop")) {
            (bearer, None) => bearer,
            (None, Some(dpop)) => Some(Wanted { is_dpop_only: true, ..dpop }),
            (Some(bearer), Some(dpop)) => Some(Wanted {
                error: bearer.error.or(dpop.error),
                scope: bearer.scope.or(dpop.scope),
                resource_metadata: bearer.resource_metadata.or(dpop.resource_metadata),
                ..dpop
            }),
        }
    }

    pub(crate) fn dpop_error(&self) -> Option<String> {
        self.of_scheme("dpop")?.error
    }

    /// Whether a token with more scope would do.
    pub(crate) fn wants_more_scope(&self) -> bool {
        self.wanted().is_some_and(|wanted| wanted.error.as_deref() == Some("insufficient_scope"))
    }

    pub(crate) fn of_scheme(&self, scheme: &str) -> Option<Wanted> {
        self.www_authenticate.iter().find_map(|header| Wanted::parse(header, scheme))
    }
}

impl Wanted {
    /// One header may hold several challenges. A word with no `=` after it starts the next.
    fn parse(header: &str, scheme: &str) -> Option<Self> {
        let (mut rest, mut found) = (header.chars().peekable(), None::<Self>);
        let is_separator = |character: char| character == ',' || character.is_whitespace();
        loop {
            take_while(&mut rest, is_separator);
            if rest.peek().is_none() {
                return found;
            }
            let word = take_while(&mut rest, |it| it != '=' && !is_separator(it)).to_ascii_lowercase();
            take_while(&mut rest, char::is_whitespace);
            if rest.next_if_eq(&'=').is_none() {
                if found.is_some() {
                    return found;
                }
                found = (word == scheme).then(Self::default);
                continue;
            }
            take_while(&mut rest, char::is_whitespace);
            let value = match rest.next_if_eq(&'"') {
                Some(_) => quoted(&mut rest),
                None => take_while(&mut rest, |it| !is_separator(it)),
            };
            let value = Some(value).filter(|value| !value.trim().is_empty());
            match (&mut found, word.as_str()) {
                (Some(wanted), "error") => wanted.error = value,
                (Some(wanted), "scope") => wanted.scope = value,
                (Some(wanted), "resource_metadata") => wanted.resource_metadata = value,
                (Some(wanted), "algs") => wanted.dpop_algorithms = value,
                _ => {}
            }
        }
    }
}

fn take_while(rest: &mut Peekable<Chars<'_>>, wanted: impl Fn(char) -> bool) -> String {
    std::iter::from_fn(|| rest.next_if(|&character| wanted(character))).collect()
}

/// Reads up to and including the closing quote.
fn quoted(rest: &mut Peekable<Chars<'_>>) -> String {
    std::iter::from_fn(|| match rest.next()? {
        '"' => None,
        '\\' => rest.next(),
        character => Some(character),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parameters_of_the_bearer_challenge_are_read() {
        for (header, scope) in [
            (r#"Bearer scope="a b""#, Some("a b")),
            (r#"bearer realm="x, scope=\"no\"", SCOPE = a"#, Some("a")),
            (r#"Basic scope="no", Bearer scope="a", DPoP scope="no""#, Some("a")),
            (r#"Negotiate YWJj==, Bearer scope="unclosed"#, Some("unclosed")),
            (r#"Bearer, Basic scope="no""#, None),
            (r#"Bearer scope="""#, None),
        ] {
            assert_eq!(Wanted::parse(header, "bearer").expect(header).scope.as_deref(), scope, "{header}");
        }
        for header in ["", "=", r#"Basic realm="Bearer""#] {
            assert_eq!(Wanted::parse(header, "bearer"), None, "{header}");
        }
    }

    #[test]
    fn a_dpop_challenge_adds_to_a_bearer_challenge_or_stands_alone() {
        let wanted = |headers: &[&str]| {
            let www_authenticate = headers.iter().map(|&header| header.into()).collect();
            Challenge { status: 401, www_authenticate, rejected: None }.wanted().unwrap()
        };
        let dpop = r#"DPoP algs="ES256 PS256", error="invalid_token", scope="b""#;
        let alone = Wanted {
            error: Some("invalid_token".into()),
            scope: Some("b".into()),
            resource_metadata: None,
            dpop_algorithms: Some("ES256 PS256".into()),
            is_dpop_only: true,
        };
        assert_eq!(wanted(&[dpop]), alone);
        let both = Wanted { scope: Some("a".into()), is_dpop_only: false, ..alone };
        assert_eq!(wanted(&[dpop, "Bearer scope=a"]), both);
        assert_eq!(wanted(&[&format!("Bearer scope=a, {dpop}")]), both);
    }
}
