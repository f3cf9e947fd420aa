//! `call --shared`: the call goes through `run --shared`, to the daemon's server.

use std::env;

use hermes_mcp::internal::config::{Wrapped, own_executable};
use hermes_mcp::{Caller, Config, ErrorKind, Hub, Json, Outcome};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::{AgentFlag, Options, is_url};
use crate::exit::Exit;

/// A config whose one server is the daemon's `target`, a name or a URL. Its home is a temporary one, so that the
/// server's own log and cached tools are left alone.
pub fn config(
    own: &Config,
    target: &str,
    agent: &AgentFlag,
    options: &Options,
) -> Result<(Config, TempDir), Exit> {
    if own.wrapped_for().is_some() {
        let message =
            format!("'{target}' is a client's own server, and `--shared` takes those of the config");
        return Err(Exit::usage(message).with_hint(Some("`hermes-mcp import` takes it into the config")));
    }
    let mut args = vec!["run".into(), "--shared".into(), "--no-tool-search".into()];
    args.push(if is_url(target) { target.into() } else { format!("--server={target}") });
    args.extend(agent.words());
    args.extend(options.config.iter().map(|file| format!("--config={}", file.display())));
    args.extend(options.profile.iter().map(|profile| format!("--profile={profile}")));
    let (entry, home) = (json!({"command": own_executable(), "args": args}), tempfile::tempdir()?);
    let (name, directory) = (own.entries().first().map_or(target, |entry| &entry.name), &env::current_dir()?);
    let wrapped = Wrapped { client: "", name, entry, directory, keeps_path: true, is_required: false };
    Ok((Config::loader().home(home.path()).wrapped(wrapped)?, home))
}

/// Why the daemon does not list `tool`, if it has more to say than that there is none. It runs no unlisted tool.
pub async fn why_unlisted(hub: &Hub, server: &str, tool: &str) -> Option<Exit> {
    match hub.request(Caller::new(), server, "tools/call", json!({"name": tool})).await {
        Ok(Outcome::Complete(result)) => failure(&result),
        _ => None,
    }
}

/// The failure that the daemon reports in a result, if it is not the tool's own.
pub fn failure(result: &Json) -> Option<Exit> {
    use ErrorKind::*;
    let result: Value = result.deserialize().ok()?;
    #[rustfmt::skip]
    let kinds = [
        Unavailable, LoginNeeded, Timeout, OutcomeUnknown, CircuitOpen, Overloaded, BadReply, TooLarge,
        NotApproved, Unanswered, Cancelled, Refused,
    ];
    let kind = kinds.into_iter().find(|kind| result["_meta"]["hermes-mcp/code"] == kind.code())?;
    Some(Exit::of_kind(kind, result["content"][0]["text"].as_str()?))
}
