//! `restart` and `reload`.

use hermes_mcp::internal::gateway::control::{Action, Reply};
use hermes_mcp::internal::util::suggest;
use serde_json::json;

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::gateways::{ask_running, report_config_error};
use crate::terminal::output;

pub async fn restart(name: Option<String>, options: &Options) -> Result<(), Exit> {
    print_changes(&ask_to_restart(name, options).await?, options)
}

/// With a name, it gives the replies of the gateways that had that server, and fails if none had.
pub async fn ask_to_restart(name: Option<String>, options: &Options) -> Result<Vec<Reply>, Exit> {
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
    Ok(replies)
}

pub async fn reload(options: &Options) -> Result<(), Exit> {
    let replies = ask_running(Action::Reload, options).await?;
    let (broken, reloaded): (Vec<_>, Vec<_>) =
        replies.into_iter().partition(|reply| reply.config_error.is_some());
    print_changes(&reloaded, options)?;
    broken.iter().for_each(report_config_error);
    if broken.is_empty() { Ok(()) } else { Err(Exit::quietly(Status::Usage)) }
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
