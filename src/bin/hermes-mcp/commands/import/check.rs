//! Tries the imported servers, and says what each still needs.

use std::env;
use std::process::Command;

use hermes_mcp::internal::config::Converted;
use hermes_mcp::{Config, Error, ErrorKind};
use serde_json::{Value, json};

use super::plan::Planned;
use crate::cli::Options;
use crate::clients::Scope;
use crate::exit::Exit;
use crate::support::trial;
use crate::terminal::output::say;
use crate::terminal::prompt;

/// Returns a row for `--json` for each server.
pub async fn servers(planned: &[Planned], scope: &Scope, options: &Options) -> Result<Vec<Value>, Exit> {
    let find = |name: &str| planned.iter().map(|planned| &planned.server).find(|server| server.name == name);
    let config = scope.load(options)?.among(|name| find(name).is_some());
    let mut rows = Vec::new();
    for report in trial::warm_up(&config).await? {
        let (name, error) = (&report.server, report.tools.as_ref().err());
        let wanted = find(name).map(|server| relied_on(server, error, &config)).unwrap_or_default();
        trial::announce(&report, options)?;
        if !wanted.is_empty() {
            let advice = format!("add `env_passthrough: [{}]` to {name}", wanted.join(", "));
            say(options, &format!("         it may have relied on this shell's variables: {advice}"))?;
        }
        let needs_login = error.is_some_and(|error| error.kind() == ErrorKind::LoginNeeded);
        let is_logged_in = needs_login && offer_login(name, scope, options).await?;
        let mut row = trial::verdict(name, error.filter(|_| !is_logged_in));
        row["env_passthrough"] = json!(wanted);
        rows.push(row);
    }
    Ok(rows)
}

/// In a process of its own, since a login leaves a read of the terminal behind that would eat the next answer.
async fn offer_login(name: &str, scope: &Scope, options: &Options) -> Result<bool, Exit> {
    if options.json || !prompt::offer(options, &format!("Log in to {name} now?"), true).await? {
        return Ok(false);
    }
    let mut login = Command::new(env::current_exe()?);
    login.args(options.profile.iter().flat_map(|profile| ["--profile", profile]));
    login.arg("--config").arg(&scope.file).args(["login", "--", name]);
    Ok(login.status()?.success())
}

/// Variables that are set here and do not reach the server, but that it complained of, that it hands to a
/// container, or that bear its name. Most clients pass on their whole environment.
fn relied_on(server: &Converted, error: Option<&Error>, config: &Config) -> Vec<String> {
    let words = server.words();
    if words.is_empty() {
        return Vec::new();
    }
    let complaint = error.map(Error::to_string).unwrap_or_default();
    let prefix = format!("{}_", server.name.to_uppercase().replace('-', "_"));
    let is_wanted = |name: &str| {
        let mut said = complaint.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        (name.len() > 3 && said.any(|word| word == name))
            || words.windows(2).any(|pair| matches!(pair, ["-e" | "--env", passed] if *passed == name))
            || name.starts_with(&prefix)
    };
    let given = json!([server.entry.get("env"), server.entry.get("env_passthrough")]).to_string();
    let is_given = |name: &str| {
        given.contains(&format!("\"{name}\""))
            || config.child_environment().inherited.keys().any(|it| it == name)
    };
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut names: Vec<_> = names.filter(|name| is_wanted(name) && !is_given(name)).collect();
    names.sort();
    names
}
