//! What this machine can enforce, and who is confined.

use hermes_mcp::Config;
use hermes_mcp::internal::sys::Abilities;

use super::{Finding, Level};

const CHECK: &str = "sandbox";

/// An entry that asks for more than the machine has is blocked, and is reported with the config.
pub fn check(config: &Config, name: Option<&str>) -> Vec<Finding> {
    let servers = config.servers().filter(|server| name.is_none_or(|name| *server.name == *name));
    let confined = servers.filter_map(|server| {
        let message = format!("{}: confined to a sandbox: {}", server.name, server.sandbox_summary()?);
        Some(Finding::ok(CHECK, message).about(&*server.name))
    });
    let mut findings: Vec<_> = confined.collect();
    let is_used = !findings.is_empty();
    findings.extend((is_used || name.is_none()).then(|| machine(is_used)));
    findings
}

fn machine(is_used: bool) -> Finding {
    let abilities = match Abilities::of_machine() {
        Ok(abilities) => abilities,
        Err((reason, fix)) => {
            return Finding::new(Level::Note, CHECK, format!("no sandbox is possible here: {reason}"), fix);
        }
    };
    let (hosts, gap) = (abilities.check_host_list(), abilities.gap());
    let mut lines = vec![format!(
        "a sandbox can enforce files, processes{} here (Landlock ABI {})",
        if hosts.is_ok() { ", `network: false` and lists of hosts" } else { " and `network: false`" },
        abilities.landlock()
    )];
    lines.extend(hosts.err().map(|why| format!("a server with a list of hosts is blocked, because {why}")));
    lines.extend(gap.iter().map(|gap| format!("a server is not wholly confined: {gap}")));
    lines.extend(abilities.restrictions().iter().map(|it| format!("a confined server cannot {it}")));
    let level = match gap {
        _ if !is_used => Level::Note,
        Some(_) => Level::Warning,
        None => Level::Ok,
    };
    let fix = (lines.len() > 1).then(|| "see \"Older kernels and containers\" in docs/sandbox.md".into());
    Finding { level, fix, ..Finding::ok(CHECK, lines.join("\n")) }
}
