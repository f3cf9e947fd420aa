//! Which hosts and addresses a list allows, and which it has refused.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use tokio::sync::mpsc::UnboundedSender;

use crate::config::HostPattern;
use crate::util::sync::lock;

const MOST_REFUSALS: usize = 12;
const MOST_ADDRESSES: usize = 1024;
const LONGEST_NAME: usize = 253;

pub(crate) struct Hosts {
    patterns: Vec<HostPattern>,
    refusals: Arc<Refusals>,
    /// The addresses that allowed names have had, the latest last.
    known: Mutex<VecDeque<(IpAddr, String)>>,
}

impl Hosts {
    pub(crate) fn new(patterns: Vec<HostPattern>, refusals: Arc<Refusals>) -> Self {
        Self { patterns, refusals, known: Mutex::default() }
    }

    /// Without a port, whether any is allowed. `host` is spelled as a pattern's is.
    fn allows(&self, host: &str, port: Option<u16>) -> bool {
        self.patterns.iter().any(|pattern| {
            let is_host = match pattern.is_wildcard {
                true => host.strip_suffix(&pattern.host).is_some_and(|start| start.ends_with('.')),
                false => host == pattern.host,
            };
            is_host && pattern.port.zip(port).is_none_or(|(allowed, wanted)| allowed == wanted)
        })
    }

    /// The host in its one spelling, if it is allowed. A refusal is noted.
    pub(super) fn admit(&self, host: &str, port: Option<u16>) -> Option<String> {
        let named = host.parse::<HostPattern>().ok().filter(|it| !it.is_wildcard && it.port.is_none())?;
        if self.allows(&named.host, port) {
            return Some(named.host);
        }
        self.refusals.note(HostPattern { port, ..named });
        None
    }

    /// Whether it is allowed itself, or an allowed name has it. A refusal is noted. It may block.
    pub(super) fn admit_address(&self, destination: SocketAddr) -> bool {
        let (address, port) = (destination.ip(), Some(destination.port()));
        let names = || -> Vec<String> {
            lock(&self.known)
                .iter()
                .filter(|(known, _)| *known == address)
                .map(|(_, name)| name.clone())
                .collect()
        };
        let is_allowed = || names().iter().any(|name| self.allows(name, port));
        if self.allows(&address.to_string(), port) || is_allowed() {
            return true;
        }
        // A name in `/etc/hosts` is never asked for.
        let local = hosts_file();
        for name in local_names(&local).filter(|name| self.allows(name, port)) {
            let _ = self.resolve(name);
        }
        is_allowed() || {
            let host = names().pop().unwrap_or_else(|| address.to_string());
            self.refusals.note(HostPattern { host, is_wildcard: false, port });
            false
        }
    }

    /// The addresses of a host that has been admitted. It blocks.
    pub(super) fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        let mut addresses: Vec<_> = (host, 0).to_socket_addrs()?.map(|it| it.ip().to_canonical()).collect();
        // Whoever answers for an allowed name must not be able to point it at this machine, or at a cloud's metadata.
        if addresses.iter().any(is_local) && !local_names(&hosts_file()).any(|name| name == host) {
            addresses.retain(|address| !is_local(address) || host.parse() == Ok(*address));
        }
        let mut known = lock(&self.known);
        known.retain(|(address, name)| name != host || !addresses.contains(address));
        known.extend(addresses.iter().map(|&address| (address, host.into())));
        let excess = known.len().saturating_sub(MOST_ADDRESSES);
        known.drain(..excess);
        Ok(addresses)
    }
}

fn is_local(address: &IpAddr) -> bool {
    address.is_loopback()
        || address.is_unspecified()
        || match address {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => address.is_unicast_link_local(),
        }
}

fn hosts_file() -> String {
    fs::read_to_string("/etc/hosts").unwrap_or_default().to_lowercase()
}

fn local_names(hosts_file: &str) -> impl Iterator<Item = &str> {
    let lines = hosts_file.lines().filter_map(|line| line.split('#').next());
    lines.flat_map(|line| line.split_whitespace().skip(1)).chain(["localhost"])
}

/// The latest hosts that a server was refused.
pub(crate) struct Refusals {
    /// It is told the first few.
    report: UnboundedSender<String>,
    /// With how many there have been.
    latest: Mutex<(VecDeque<HostPattern>, usize)>,
}

impl Refusals {
    pub(crate) fn new(report: UnboundedSender<String>) -> Self {
        Self { report, latest: Mutex::default() }
    }

    fn note(&self, refused: HostPattern) {
        let (latest, count) = &mut *lock(&self.latest);
        // A resolver goes on to try the name in each of its search domains.
        let is_retry = |earlier: &HostPattern| {
            refused.port.is_none()
                && refused.host.strip_prefix(&earlier.host).is_some_and(|it| it.starts_with('.'))
        };
        if refused.host.len() > LONGEST_NAME
            || latest.contains(&refused)
            || latest.back().is_some_and(is_retry)
        {
            return;
        }
        *count += 1;
        if *count <= MOST_REFUSALS {
            let _ = self.report.send(refused.to_string());
        } else {
            latest.pop_front();
        }
        latest.push_back(refused);
    }

    pub(crate) fn list(&self) -> Vec<String> {
        lock(&self.latest).0.iter().map(ToString::to_string).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(patterns: &[&str]) -> Hosts {
        let refusals = Refusals::new(tokio::sync::mpsc::unbounded_channel().0);
        Hosts::new(patterns.iter().map(|it| it.parse().unwrap()).collect(), refusals.into())
    }

    #[test]
    fn a_name_is_matched_whole_and_a_wildcard_only_below_its_domain() {
        let hosts = hosts(&["api.a.test", "*.b.test:443", "::1"]);
        for (host, port) in [("API.a.test.", 80), ("x.y.b.test", 443), ("[::1]", 1)] {
            assert!(hosts.admit(host, Some(port)).is_some(), "{host}");
        }
        let refused = [
            "xapi.a.test:80",
            "x.api.a.test:80",
            "api.a.test.c.test:80",
            "b.test:443",
            "xb.test:443",
            "x.b.test:80",
        ];
        for (host, port) in refused.map(|it| it.split_once(':').unwrap()) {
            assert_eq!(hosts.admit(host, port.parse().ok()), None);
        }
        assert_eq!(hosts.refusals.list(), refused);
    }

    #[test]
    fn only_the_latest_refusals_are_kept_and_search_domains_add_none() {
        let hosts = hosts(&["a.test"]);
        for number in 0..100 {
            hosts.admit(&format!("n{number}.test"), None);
            hosts.admit(&format!("n{number}.test.corp.test"), None);
        }
        assert_eq!(hosts.refusals.list(), (88..100).map(|it| format!("n{it}.test")).collect::<Vec<_>>());
    }

    #[test]
    fn a_name_that_merely_resolves_to_this_machine_has_no_address() {
        // The C library reads this as 127.0.0.1, and asks nobody.
        assert_eq!(hosts(&["a.test"]).resolve("127.1").unwrap(), [] as [IpAddr; 0]);
        assert!(!hosts(&["localhost"]).resolve("localhost").unwrap().is_empty());
    }
}
