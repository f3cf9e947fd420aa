//! `stop`: ends the shared daemon.

use std::time::Duration;

use hermes_mcp::internal::gateway::control::{self, Action, Request};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::terminal::output::{self, counted, say};

/// More than a daemon gives its clients and servers.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub async fn run(options: &Options) -> Result<(), Exit> {
    let config = options.without_file()?;
    let ask = async |action| control::ask_all(config.home(), &Request { config: None, action }).await;
    let (mut rows, mut silence) = (Vec::new(), None);
    for reply in ask(Action::Stop).await {
        let daemon = match reply {
            Ok(daemon) => daemon,
            Err(error) => {
                silence = Some(error);
                continue;
            }
        };
        let (pid, clients) = (daemon.pid, daemon.sharing.map_or(0, |sharing| sharing.clients));
        let ended = async {
            while ask(Action::Status).await.iter().flatten().any(|reply| reply.pid == pid) {
                sleep(POLL_INTERVAL).await;
            }
        };
        let stuck = |_| Exit::new(Status::Unavailable, "daemon", format!("daemon {pid} has not ended"));
        timeout(STOP_TIMEOUT, ended).await.map_err(stuck)?;
        let remark = match clients {
            0 => String::new(),
            _ => format!(" It had {}, which will start another.", counted(clients, "client")),
        };
        say(options, &format!("Stopped daemon {pid} and its servers.{remark}"))?;
        rows.push(json!({"gateway": pid, "clients": clients}));
    }
    match silence {
        Some(error) if rows.is_empty() => {
            let hint = "if it is a frozen daemon, its next client replaces it";
            return Err(Exit::new(Status::Unavailable, "daemon", error.to_string()).with_hint(Some(hint)));
        }
        Some(error) => output::warn(&error.to_string()),
        None if rows.is_empty() => say(options, "No daemon is running.")?,
        None => {}
    }
    if options.json {
        output::json(&rows)?;
    }
    Ok(())
}
