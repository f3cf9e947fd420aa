//! The headers that an entry configures.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::api::failure::Failure;
use crate::config::{RemoteLaunch, basic_credentials};

/// More than servers take, and far fewer than make a [`HeaderMap`] panic.
const MAX_HEADERS: usize = 256;

/// A user name and password in the URL are among them, so that they follow the same rules.
pub(crate) fn configured_headers(launch: &RemoteLaunch) -> Result<HeaderMap, Failure> {
    let unfit = |why: String| Failure::permanent(why).with_hint("fix `headers`");
    if launch.headers.len() > MAX_HEADERS {
        return Err(unfit(format!("it has more than {MAX_HEADERS} headers")));
    }
    let basic = Url::parse(&launch.url).ok().and_then(|url| basic_credentials(&url));
    let basic = basic.map(|pair| (AUTHORIZATION.to_string(), format!("Basic {pair}")));
    let extra = basic.iter().chain(&launch.identity_header).map(|(name, value)| (name, value));
    let mut headers = HeaderMap::new();
    for (name, value) in extra.chain(&launch.headers) {
        let header = HeaderName::try_from(name).ok().zip(sensitive(value.trim()));
        let (name, value) = header.ok_or_else(|| unfit(format!("its header `{name}` is not valid HTTP")))?;
        headers.insert(name, value);
    }
    Ok(headers)
}

pub(crate) fn sensitive(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_bytes(value.as_bytes()).ok()?;
    value.set_sensitive(true);
    Some(value)
}
