//! Which proxy, if any, the user's environment names for a URL.

use std::net::IpAddr;

use url::{Host, Url};

use crate::host::failure::Failure;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.0/8", "::1"];
const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

pub struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    /// The entries of `no_proxy`, in lower case.
    exempt: Vec<String>,
}

impl Proxies {
    pub fn read<'a>(environment: impl Fn(&str) -> Option<&'a str>) -> Result<Self, Failure> {
        let value = |name: &str| environment(name).map(str::trim).filter(|value| !value.is_empty());
        let variable = |name: &str| value(&name.to_lowercase()).or_else(|| value(name));
        let proxy = |name: &str| {
            let named = [name, "ALL_PROXY"].into_iter().find_map(|name| Some((name, variable(name)?)));
            // The value may hold a password, so it is not quoted.
            let invalid = |name| Failure::permanent(format!("{name} is not a valid proxy URL"));
            named.map(|(name, value)| parse(value).ok_or_else(|| invalid(name))).transpose()
        };
        let listed = variable("NO_PROXY").unwrap_or_default().split([',', ' ']).filter(|it| !it.is_empty());
        let exempt = listed.chain(LOOPBACK).map(str::to_lowercase).collect();
        Ok(Self { http: proxy("HTTP_PROXY")?, https: proxy("HTTPS_PROXY")?, exempt })
    }

    pub fn to(&self, url: &Url) -> Option<&Url> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        proxy.as_ref().filter(|_| !self.exempt.iter().any(|entry| covers(entry, url)))
    }
}

fn parse(proxy: &str) -> Option<Url> {
    let url = if proxy.contains("://") { Url::parse(proxy) } else { Url::parse(&format!("http://{proxy}")) };
    url.ok().filter(|url| url.has_host() && SCHEMES.contains(&url.scheme()))
}

fn covers(entry: &str, url: &Url) -> bool {
    match url.host() {
        _ if entry == "*" => true,
        Some(Host::Domain(host)) => {
            let (host, domain) = (host.trim_end_matches('.'), entry.trim_start_matches(['*', '.']));
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
        Some(Host::Ipv4(address)) => is_in_range(address.into(), entry) == Some(true),
        Some(Host::Ipv6(address)) => is_in_range(address.into(), entry) == Some(true),
        None => false,
    }
}

/// `None` if `range` is no address or CIDR range of the same family.
fn is_in_range(address: IpAddr, range: &str) -> Option<bool> {
    let (base, prefix) = range.split_once('/').unwrap_or((range, "128"));
    let (shared_bits, width) = match (address, base.trim_matches(['[', ']']).parse().ok()?) {
        (IpAddr::V4(address), IpAddr::V4(base)) => ((address.to_bits() ^ base.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(address), IpAddr::V6(base)) => {
            ((address.to_bits() ^ base.to_bits()).leading_zeros(), 128)
        }
        _ => return None,
    };
    Some(shared_bits >= prefix.parse::<u32>().ok()?.min(width))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the proxy for `url`. Nothing is dialled.
    fn proxy(variables: &[(&str, &str)], url: &str) -> Option<String> {
        let proxies = Proxies::read(|name| Some(variables.iter().find(|(it, _)| *it == name)?.1)).unwrap();
        Some(proxies.to(&url.parse().unwrap())?.host_str()?.into())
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
