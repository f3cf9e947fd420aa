//! Tries the imported servers, and says what each still needs.

use std::env;
use std::process::Command;

use hermes_mcp::config::dialect::Converted;
use hermes_mcp::hub::warm;
use hermes_mcp::{Config, Error, ErrorKind, ProbeReport};
use serde_json::{Value, json};

use super::plan::Planned;
use crate::cli::Options;
use crate::clients::{Scope, say};
use crate::exit::Exit;
use crate::output::counted;
use crate::prompt;

/// Returns a row for `--json` for each server.
pub async fn servers(planned: &[Planned], scope: &Scope, options: &Options) -> Result<Vec<Value>, Exit> {
    let find = |name: &str| planned.iter().map(|planned| &planned.server).find(|server| server.name == name);
    let config = scope.load(options)?.among(|name| find(name).is_some());
    let mut rows = Vec::new();
    for ProbeReport { server: name, tools, .. } in warm(&config).await {
        let wanted =
            find(&name).map(|server| relied_on(server, tools.as_ref().err(), &config)).unwrap_or_default();
        let needs_login = tools.as_ref().is_err_and(|error| error.kind() == ErrorKind::LoginNeeded);
        match &tools {
            Ok(tools) => say(options, &format!("  ok     {name}: {}", counted(tools.len(), "tool")))?,
            Err(error) => {
                say(options, &format!("  {}  {error}", if needs_login { "login" } else { "FAIL " }))?;
                error.hint().iter().try_for_each(|hint| say(options, &format!("         {hint}")))?;
            }
        }
        if !wanted.is_empty() {
            let advice = format!("add `env_passthrough: [{}]` to {name}", wanted.join(", "));
            say(options, &format!("         it may have relied on this shell's variables: {advice}"))?;
        }
        let is_logged_in = needs_login && offer_login(&name, scope, options).await?;
        let error = tools.as_ref().err().filter(|_| !is_logged_in);
        rows.push(json!({
            "name": name,
            "ok": error.is_none(),
            "error": error.map(Error::to_string),
            "code": error.map(|error| error.kind().code()),
            "env_passthrough": wanted,
        }));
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
        given.contains(&format!("\"{name}\"")) || config.surroundings().inherited.keys().any(|it| it == name)
    };
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut names: Vec<_> = names.filter(|name| is_wanted(name) && !is_given(name)).collect();
    names.sort();
    names
}
