//! What this machine can enforce, and who is confined.

use hermes_mcp::Config;
use hermes_mcp::internal::sys::Abilities;

use super::{Finding, Level};

const CHECK: &str = "sandbox";

/// An entry that asks for more than that is blocked, and is reported with the config.
pub fn check(config: &Config) -> Vec<Finding> {
    let abilities = match Abilities::of_machine() {
        Ok(abilities) => abilities,
        Err((reason, fix)) => {
            return vec![Finding::new(
                Level::Note,
                CHECK,
                format!("no sandbox is possible here: {reason}"),
                fix,
            )];
        }
    };
    let confined = config.servers().filter_map(|server| {
        let message = format!("{}: confined to a sandbox: {}", server.name, server.sandbox_summary()?);
        Some(Finding::ok(CHECK, message).about(&*server.name))
    });
    let confined: Vec<_> = confined.collect();

    let hosts = abilities.check_host_list();
    let network = if hosts.is_ok() { "`network: false` and lists of hosts" } else { "`network: false`" };
    let enforced = format!(
        "a sandbox can enforce files, processes, {network} here (Landlock ABI {})",
        abilities.landlock()
    );
    let mut findings = vec![Finding::ok(CHECK, enforced)];
    let mut shortfall = |level, message: String| {
        findings.push(Finding::new(
            level,
            CHECK,
            message,
            "see \"Older kernels and containers\" in docs/sandbox.md",
        ));
    };
    if let Err(reason) = hosts {
        shortfall(Level::Note, format!("a server with a list of hosts is blocked here, because {reason}"));
    }
    if let Some(gap) = abilities.gap() {
        let level = if confined.is_empty() { Level::Note } else { Level::Warning };
        shortfall(level, format!("a confined server is not stopped in one thing: {gap}"));
    }
    for restriction in abilities.restrictions() {
        shortfall(Level::Note, format!("here a confined server cannot {restriction}"));
    }
    findings.extend(confined);
    findings
}
