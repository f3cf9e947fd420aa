//! Rules and agents' tools that cannot be read, or that match nothing and so are probably misspelt.

use hermes_mcp::internal::config::rules::{Grant, Rule, Target};
use hermes_mcp::internal::util::suggest;
use hermes_mcp::{Config, Tool};
use serde_json::Value;

use super::{Finding, Level};
use crate::terminal::output::counted;

/// What is known of the servers, wrapped ones too.
pub struct Known<'a> {
    pub tools: Vec<&'a Tool>,
    /// The servers that have not listed theirs.
    pub silent: Vec<&'a str>,
}

pub fn check(config: &Config, known: &Known<'_>) -> Vec<Finding> {
    let rules = &config.settings().rules;
    let all: Vec<_> = rules.in_force().chain(rules.agents().flat_map(|agent| &agent.rules)).collect();
    let mut findings: Vec<_> = all.iter().flat_map(|rule| check_rule(rule, known)).collect();
    for agent in rules.agents() {
        let is_idle = |grant: &&Grant| {
            !known.tools.iter().any(|tool| grant.matches(tool.server(), tool.raw_name()))
                && !known.silent.iter().any(|server| grant.concerns(server))
        };
        let place = format!("the `tools` of the agent '{}'", agent.name);
        findings.extend(
            agent.tools.iter().flatten().filter(is_idle).map(|grant| unmatched(&place, &grant.text, known)),
        );
    }
    let agents = rules.agents().count();
    if findings.is_empty() && all.len() + agents > 0 {
        findings.push(Finding::ok(
            "rules",
            format!("{}, {}", counted(all.len(), "rule"), counted(agents, "agent")),
        ));
    }
    findings
}

fn check_rule(rule: &Rule, known: &Known<'_>) -> Vec<Finding> {
    if let Some(fault) = &rule.fault {
        let targets: Vec<_> = rule.targets.iter().map(|target| format!("`{}`", target.text)).collect();
        let message =
            format!("calls to {} are refused, since a rule cannot be read: {fault}", targets.join(", "));
        return vec![Finding::new(Level::Error, "rules", message, "correct that rule, or take it out")];
    }
    let (mut findings, mut covered) = (Vec::new(), Vec::new());
    for target in &rule.targets {
        let before = covered.len();
        covered.extend(
            known.tools.iter().filter(|tool| Target::covering(tool.server(), tool.raw_name())(target)),
        );
        if covered.len() == before && !known.silent.iter().any(|server| target.may_concern(server)) {
            findings.push(unmatched(&rule.place, &target.text, known));
        }
    }
    let schemas = covered.iter().flat_map(|tool: &&&Tool| tool.input_schema().deserialize::<Value>());
    let parameters: Vec<String> = schemas
        .filter_map(|it| Some(it.get("properties")?.as_object()?.keys().cloned().collect::<Vec<_>>()))
        .flatten()
        .collect();
    let is_known = |argument: &str| {
        parameters
            .iter()
            .any(|it| argument.strip_prefix(it).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    };
    for argument in rule.arguments().filter(|argument| !covered.is_empty() && !is_known(argument)) {
        let message = format!(
            "{}: none of its tools has a parameter `{argument}`, so it applies to every call",
            rule.place
        );
        findings.push(Finding::new(Level::Warning, "rules", message, fix(argument, &parameters)));
    }
    findings
}

fn unmatched(place: &str, glob: &str, known: &Known<'_>) -> Finding {
    let names: Vec<_> =
        known.tools.iter().map(|tool| format!("{}.{}", tool.server(), tool.raw_name())).collect();
    Finding::new(Level::Warning, "rules", format!("{place}: `{glob}` matches no tool"), fix(glob, &names))
}

fn fix(given: &str, known: &[String]) -> String {
    match suggest(given, known.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => {
            "`hermes-mcp tools` lists each as SERVER.TOOL, and `hermes-mcp tools SERVER.TOOL` its parameters"
                .into()
        }
    }
}
