//! Which proxy, if any, the user's environment or the system's settings name for a URL.

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{NoProxy, Proxy};
use url::Url;

use crate::api::failure::Failure;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.0/8", "::1"];
const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

pub(crate) struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    /// `no_proxy`, spelled as [`NoProxy`] reads it.
    exempt: String,
}

impl Proxies {
    pub(crate) fn read<'a>(environment: impl Fn(&str) -> Option<&'a str>) -> Result<Self, Failure> {
        let value = |name: &str| environment(name).map(str::trim).filter(|value| !value.is_empty());
        let variable = |name: &str| value(&name.to_lowercase()).or_else(|| value(name));
        let proxy = |name: &str| {
            let named = [name, "ALL_PROXY"].into_iter().find_map(|name| Some((name, variable(name)?)));
            // The value may hold a password, so it is not quoted.
            let invalid = |name| Failure::permanent(format!("{name} is not a valid proxy URL"));
            named.map(|(name, value)| parse(value).ok_or_else(|| invalid(name))).transpose()
        };
        let listed = variable("NO_PROXY").unwrap_or_default().split([',', ' ']).filter(|it| !it.is_empty());
        let exempt = listed.chain(LOOPBACK).map(respell).collect::<Vec<_>>().join(",");
        Ok(Self { http: proxy("HTTP_PROXY")?, https: proxy("HTTPS_PROXY")?, exempt })
    }

    /// For whoever dials by hand.
    #[allow(dead_code, reason = "only a build with the sandbox does")]
    pub(crate) fn into_matcher(self) -> Matcher {
        let [http, https] = [self.http, self.https].map(|url| url.map(String::from).unwrap_or_default());
        Matcher::builder().http(http).https(https).no(self.exempt).build()
    }

    pub(crate) fn into_reqwest(self) -> impl Iterator<Item = reqwest::Result<Proxy>> {
        let has_settings = cfg!(any(windows, target_os = "macos"));
        let system = (has_settings && self.http.is_none() && self.https.is_none()).then(|| {
            let settings = Matcher::from_system();
            Ok(Proxy::custom(move |url| proxy_in(&settings, url)))
        });
        let proxies =
            self.http.map(Proxy::http).into_iter().chain(self.https.map(Proxy::https)).chain(system);
        proxies.map(move |proxy| Ok(proxy?.no_proxy(NoProxy::from_string(&self.exempt))))
    }
}

fn proxy_in(settings: &Matcher, url: &Url) -> Option<Url> {
    parse(&settings.intercept(&url.as_str().parse().ok()?)?.uri().to_string())
}

fn parse(proxy: &str) -> Option<Url> {
    let url = if proxy.contains("://") { Url::parse(proxy) } else { Url::parse(&format!("http://{proxy}")) };
    url.ok().filter(|url| url.has_host() && SCHEMES.contains(&url.scheme()))
}

/// [`NoProxy`] takes `*` for names alone, and knows neither `*.name`, `[address]` nor a host's last dot.
fn respell(entry: &str) -> String {
    match entry.trim_start_matches(['*', '.']).replace(['[', ']'], "") {
        _ if entry == "*" => "*,0.0.0.0/0,::/0".into(),
        host => format!("{host},{host}."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the proxy for `url`, by the matcher that reqwest uses. Nothing is dialled.
    fn proxy(variables: &[(&str, &str)], url: &str) -> Option<String> {
        let proxies = Proxies::read(|name| Some(variables.iter().find(|(it, _)| *it == name)?.1)).unwrap();
        Some(proxy_in(&proxies.into_matcher(), &url.parse().unwrap())?.host_str()?.into())
    }

    #[test]
    fn each_scheme_has_its_variable_and_lower_case_wins() {
        let variables = [
            ("HTTP_PROXY", "upper:1"),
            ("http_proxy", "lower:1"),
            ("https_proxy", " "),
            ("ALL_PROXY", "socks5://all"),
        ];
        assert_eq!(proxy(&variables, "http://a.test").unwrap(), "lower");
        assert_eq!(proxy(&variables, "https://a.test").unwrap(), "all");
        assert_eq!(proxy(&[("HTTPS_PROXY", "secure")], "http://a.test"), None);
    }

    #[test]
    fn no_proxy_takes_hosts_suffixes_and_ranges() {
        for (entry, direct, proxied) in [
            ("A.test", "a.test", "ba.test"),
            ("a.test", "b.a.test:8080", "a.test.invalid"),
            (".a.test", "b.a.test", "b.test"),
            ("*.a.test", "b.a.test", "ba.test"),
            ("x.test a.test", "a.test.", "b.test."),
            ("[2001:db8::1]", "[2001:db8::1]", "[2001:db8::2]"),
            ("x.test, a.test,", "a.test", "b.test"),
            ("192.0.2.7", "192.0.2.7", "192.0.2.6"),
            ("192.0.2.0/25", "192.0.2.127", "192.0.2.128"),
            ("2001:db8::/48", "[2001:db8::1]", "[2001:db8:1::1]"),
            ("", "localhost", "localhost.test"),
            ("", "127.8.0.1", "192.0.2.1"),
            ("", "[::1]", "[2001:db8::1]"),
        ] {
            for name in ["no_proxy", "NO_PROXY"] {
                let proxy = |host| proxy(&[("ALL_PROXY", "proxy"), (name, entry)], &format!("http://{host}"));
                assert_eq!((proxy(direct), proxy(proxied)), (None, Some("proxy".into())), "{name}={entry}");
            }
        }
        assert_eq!(proxy(&[("ALL_PROXY", "proxy"), ("no_proxy", "*")], "http://192.0.2.1"), None);
    }

    #[test]
    fn an_invalid_proxy_is_named_but_not_quoted() {
        let failure = Proxies::read(|name| (name == "HTTPS_PROXY").then_some("ftp://me:secret@proxy")).err();
        assert_eq!(failure, Some(Failure::permanent("HTTPS_PROXY is not a valid proxy URL")));
    }
}
