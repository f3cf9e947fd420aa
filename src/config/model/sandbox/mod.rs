//! What a confined server is granted.

pub(crate) mod flags;

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use url::Host;

use super::digest::Digest;

/// The `sandbox` key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sandbox {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: Network,
    /// Our own folders. They stay closed when one around them is granted.
    pub closed: Vec<PathBuf>,
    /// Whether the entry itself says where the server runs.
    pub has_cwd: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Network {
    #[default]
    All,
    None,
    /// Never empty.
    Listed(Vec<HostPattern>),
}

/// `example.com`, `*.example.com` or an address, with a port or for all of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPattern {
    /// In lower case and ASCII. An address has no brackets.
    pub host: String,
    /// It stands for the names below `host`, and not for that itself.
    pub is_wildcard: bool,
    pub port: Option<u16>,
}

impl Sandbox {
    pub(super) fn feed(&self, digest: &mut Digest) {
        digest.list(&self.read).list(&self.write).list([self.network.to_string()]);
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "must be a host such as `api.example.com`, `*.example.com` or `localhost:5432`, with no scheme or path";
        let text = text.trim();
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self { host: address.to_canonical().to_string(), is_wildcard: false, port: None });
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|&port| port != 0).ok_or(EXPECTED)?)),
            None => (text, None),
        };
        let (host, is_wildcard) = host.strip_prefix("*.").map_or((host, false), |rest| (rest, true));
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        let host = match Host::parse(host.strip_suffix('.').unwrap_or(host)) {
            Ok(Host::Domain(name)) if name.split('.').all(is_label) => name,
            // To a URL, `8080` is an address too.
            Ok(Host::Ipv4(address)) if !is_wildcard && address.to_string() == host => host.into(),
            Ok(Host::Ipv6(address)) if !is_wildcard => address.to_canonical().to_string(),
            _ => return Err(EXPECTED),
        };
        Ok(Self { host, is_wildcard, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            host if self.is_wildcard => write!(f, "*.{host}"),
            host if host.contains(':') => write!(f, "[{host}]"),
            host => f.write_str(host),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("any host"),
            Self::None => f.write_str("no network"),
            Self::Listed(hosts) => {
                write!(f, "only {}", hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// As `status` shows it.
impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (verb, paths) in [("reads", &self.read), ("writes", &self.write)] {
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            if !paths.is_empty() {
                write!(f, "{verb} {}; ", paths.join(", "))?;
            }
        }
        if self.read.is_empty() && self.write.is_empty() {
            f.write_str("none of your files; ")?;
        }
        self.network.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_has_one_spelling() {
        for (written, meant) in [
            (" API.Example.com. ", "api.example.com"),
            ("*.bücher.test:443", "*.xn--bcher-kva.test:443"),
            ("::1", "[::1]"),
            ("[2001:DB8:0::1]:80", "[2001:db8::1]:80"),
            ("::ffff:192.0.2.1", "192.0.2.1"),
            ("192.0.2.1:5432", "192.0.2.1:5432"),
        ] {
            assert_eq!(written.parse::<HostPattern>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn what_is_no_host_is_refused() {
        let all =
            ["", "*", "*.", "a.*.test", "https://a.test", "a.test/x", "a.test:0", "a.test:http", "8080"];
        for written in
            all.into_iter().chain(["10.0.0.0/8", "*.192.0.2.1", "a.test,b.test", "me@a.test", ".a.test"])
        {
            assert!(written.parse::<HostPattern>().is_err(), "{written}");
        }
    }
}
