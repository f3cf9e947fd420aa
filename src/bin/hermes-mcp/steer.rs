//! `restart` and `reload`, and how commands reach the running gateways.

use hermes_mcp::config::suggest;
use hermes_mcp::gateway::control::{self, Action, Reply, Request};
use serde_json::json;

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::output;

/// The replies of this home's gateways; with `--config`, of those that serve that file.
pub async fn ask(action: Action, options: &Options) -> Result<Vec<Reply>, Exit> {
    let config = options.config.as_deref().map(std::path::absolute).transpose()?;
    let replies = control::ask_all(options.without_file()?.home(), &Request { config, action }).await;
    let warn = |error: &std::io::Error| output::warn(&error.to_string());
    Ok(replies.into_iter().filter_map(|reply| reply.inspect_err(warn).ok()).collect())
}

pub const NO_GATEWAY: &str = "no gateway is running";
pub const NO_GATEWAY_HINT: &str =
    "an agent starts one with `hermes-mcp run`; `hermes-mcp test` tries the servers without one";

async fn ask_running(action: Action, options: &Options) -> Result<Vec<Reply>, Exit> {
    let none = || Exit::new(Status::Unavailable, "no_gateway", NO_GATEWAY).with_hint(Some(NO_GATEWAY_HINT));
    Some(ask(action, options).await?).filter(|replies| !replies.is_empty()).ok_or_else(none)
}

pub async fn restart(name: Option<String>, options: &Options) -> Result<(), Exit> {
    let mut replies = ask_running(Action::Restart { server: name.clone() }, options).await?;
    if let Some(name) = name {
        let servers = || replies.iter().flat_map(|reply| &reply.servers);
        if replies.iter().all(|reply| reply.changes.restarted.is_empty()) {
            return Err(match servers().find(|server| server.name == name) {
                Some(server) => {
                    Exit::usage(format!("server '{name}' is {}, so it cannot be restarted", server.state))
                }
                None => Exit::new(
                    Status::Usage,
                    "unknown_server",
                    format!("no running gateway has a server '{name}'"),
                )
                .with_hint(
                    suggest(&name, servers().map(|it| it.name.as_str()))
                        .map(|near| format!("did you mean '{near}'?")),
                ),
            });
        }
        replies.retain(|reply| !reply.changes.restarted.is_empty());
    }
    print_changes(&replies, options)
}

pub async fn reload(options: &Options) -> Result<(), Exit> {
    let replies = ask_running(Action::Reload, options).await?;
    let (broken, reloaded): (Vec<_>, Vec<_>) =
        replies.into_iter().partition(|reply| reply.config_error.is_some());
    print_changes(&reloaded, options)?;
    broken.iter().for_each(report_config_error);
    if broken.is_empty() { Ok(()) } else { Err(Exit::quietly(Status::Usage)) }
}

pub fn report_config_error(reply: &Reply) {
    if let Some(error) = &reply.config_error {
        output::complain(&format!("gateway {} keeps the config that it had: {error}", reply.pid), None);
    }
}

fn print_changes(replies: &[Reply], options: &Options) -> Result<(), Exit> {
    if options.json {
        let rows: Vec<_> =
            replies.iter().map(|reply| json!({"gateway": reply.pid, "changes": reply.changes})).collect();
        return Ok(output::json(&rows)?);
    }
    Ok(replies
        .iter()
        .try_for_each(|reply| output::line(&format!("gateway {}: {}", reply.pid, reply.changes)))?)
}
