//! One HTTP request, with its credentials, its redirects and its one retry after a 401.

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::Link;
use super::dialer::Dialer;
use super::headers::SESSION;
use super::quoting::shown;
use super::verdict::{Consequence, Trouble, adopt_hint};
use crate::auth::Challenge;
use crate::host::failure::Failure;
use crate::web::response::location;

const MAX_REDIRECTS: usize = 5;

pub struct Request {
    pub method: Method,
    /// The configured URL, if none.
    pub url: Option<Url>,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
}

/// A response that is neither a redirect nor a refusal of our credentials.
pub struct Reply {
    pub response: Response,
    pub had_session: bool,
    /// A redirect has led through another origin, so the credentials stayed behind.
    has_strayed: bool,
}

impl Link {
    pub(super) async fn request(&self, request: &Request) -> Result<Reply, Trouble> {
        let Some(dialer) = self.dialer.get() else {
            return Err(Trouble::new(Consequence::LinkLost, Failure::transient("it is not connected")));
        };
        let mut may_recover = true;
        loop {
            let token = dialer
                .authorizer
                .bearer()
                .await
                .map_err(|failure| Trouble::new(Consequence::LinkLost, failure))?;
            let reply = self.follow(dialer, request, token.as_deref()).await?;
            let (status, url) = (reply.response.status(), reply.response.url().clone());
            if status != StatusCode::UNAUTHORIZED && status != StatusCode::FORBIDDEN {
                return Ok(reply);
            }
            let challenge = Challenge::of(&reply.response, token);
            let failure = if reply.has_strayed {
                Failure::permanent(format!(
                    "it redirects to {}, where its credentials are not sent",
                    shown(&url)
                ))
                .with_hint(adopt_hint(&shown(&url)))
            } else if !std::mem::take(&mut may_recover) {
                dialer.authorizer.give_up(challenge)
            } else {
                match dialer.authorizer.recover(challenge).await {
                    Ok(()) => continue,
                    Err(failure) => failure,
                }
            };
            let message = format!("{} ({})", failure.message, self.describe(reply.response).await);
            let consequence =
                if status == StatusCode::FORBIDDEN { Consequence::Refused } else { Consequence::LinkLost };
            return Err(Trouble {
                status: Some(status),
                ..Trouble::new(consequence, Failure { message, ..failure })
            });
        }
    }

    async fn follow(
        &self,
        dialer: &Dialer,
        request: &Request,
        token: Option<&str>,
    ) -> Result<Reply, Trouble> {
        let mut url = request.url.as_ref().unwrap_or(&dialer.url).clone();
        let mut has_strayed = false;
        for _ in 0..=MAX_REDIRECTS {
            let mut headers = request.headers.clone();
            // For good, or another origin could choose where on ours the credentials are spent.
            has_strayed |= url.origin() != dialer.url.origin();
            if !has_strayed {
                dialer.add_credentials(&mut headers, token);
            }
            let session = self.session.borrow().clone().filter(|(origin, _)| *origin == url.origin());
            let session = session.filter(|_| !has_strayed || url.origin() != dialer.url.origin());
            let had_session = session.map(|(_, id)| headers.insert(SESSION, id)).is_some();

            let builder = dialer.client.request(request.method.clone(), url.clone()).headers(headers);
            let builder = request.body.clone().into_iter().fold(builder, reqwest::RequestBuilder::body);
            let response = builder.send().await.map_err(|error| Trouble::of_network(&error, &url))?;
            match redirection(&response, &request.method) {
                None => return Ok(Reply { response, had_session, has_strayed }),
                Some(next) if next.scheme() == "https" || next.scheme() == url.scheme() => url = next,
                Some(next) => {
                    let failure = Failure::permanent(format!("it redirects to {}, which is not secure", shown(&next)))
                        .with_hint("check the `url`, such as its last slash: a server behind a proxy often redirects wrongly");
                    return Err(Trouble::new(Consequence::Refused, failure));
                }
            }
        }
        let failure = Failure::permanent(format!(
            "it redirects more than {MAX_REDIRECTS} times, last to {}",
            shown(&url)
        ));
        Err(Trouble::new(Consequence::Refused, failure))
    }

    pub(super) async fn end_session(&self) {
        let _ = self
            .request(&Request {
                method: Method::DELETE,
                url: None,
                headers: self.version_header(),
                body: None,
            })
            .await;
    }
}

/// A 303 says that a POST was acted on, so it is not followed with the same body.
fn redirection(response: &Response, method: &Method) -> Option<Url> {
    let status = response.status().as_u16();
    let is_followed = matches!(status, 301 | 302 | 307 | 308) || status == 303 && method == Method::GET;
    location(response).filter(|_| is_followed)
}
