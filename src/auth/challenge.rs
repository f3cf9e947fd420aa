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

/// The parameters of a `Bearer` challenge.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bearer {
    pub error: Option<String>,
    pub scope: Option<String>,
    pub resource_metadata: Option<String>,
}

impl Challenge {
    pub(crate) fn of(response: &Response, rejected: Option<String>) -> Self {
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let www_authenticate =
            headers.map(|value| String::from_utf8_lossy(value.as_bytes()).into()).collect();
        Self { status: response.status().as_u16(), www_authenticate, rejected }
    }

    pub(crate) fn bearer(&self) -> Option<Bearer> {
        self.www_authenticate.iter().find_map(|header| Bearer::parse(header))
    }

    /// Whether a token with more scope would do.
    pub(crate) fn wants_more_scope(&self) -> bool {
        self.bearer().is_some_and(|bearer| bearer.error.as_deref() == Some("insufficient_scope"))
    }
}

impl Bearer {
    /// One header may hold several challenges. A word with no `=` after it starts the next.
    fn parse(header: &str) -> Option<Self> {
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
                found = (word == "bearer").then(Self::default);
                continue;
            }
            take_while(&mut rest, char::is_whitespace);
            let value = match rest.next_if_eq(&'"') {
                Some(_) => quoted(&mut rest),
                None => take_while(&mut rest, |it| !is_separator(it)),
            };
            let value = Some(value).filter(|value| !value.trim().is_empty());
            match (&mut found, word.as_str()) {
                (Some(bearer), "error") => bearer.error = value,
                (Some(bearer), "scope") => bearer.scope = value,
                (Some(bearer), "resource_metadata") => bearer.resource_metadata = value,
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
            assert_eq!(Bearer::parse(header).expect(header).scope.as_deref(), scope, "{header}");
        }
        for header in ["", "=", r#"Basic realm="Bearer""#] {
            assert_eq!(Bearer::parse(header), None, "{header}");
        }
    }
}
