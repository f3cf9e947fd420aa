//! `run`: the gateway.

use std::io::IsTerminal;
use std::path::Path;
use std::rc::Rc;
use std::time::SystemTime;

use clap::Args;
use hermes_mcp::catalog::names::Naming;
use hermes_mcp::gateway::control::Desk;
use hermes_mcp::gateway::reload::Reloader;
use hermes_mcp::gateway::stdio;
use hermes_mcp::{Config, Hub};
use serde_json::{Map, json};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::{Options, is_url};
use crate::exit::{Exit, Status, require_usable};
use crate::support::signals;
use crate::terminal::output;
use crate::{listen, shared};

#[derive(Args)]
#[command(after_help = "Examples:
  hermes-mcp run
  hermes-mcp run --shared
  hermes-mcp run --listen 8765
  hermes-mcp run --server github
  hermes-mcp run --env API_KEY -- npx -y some-mcp-server")]
pub struct Arguments {
    /// Serve the remote server at this address, under its own tool names, with no config
    #[arg(value_parser = url, conflicts_with_all = ["server", "command"])]
    url: Option<String>,
    /// Serve only this server, under its own tool names
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    server: Option<String>,
    /// Cut tool names to this length, to leave room for a prefix that the client adds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(16..))]
    max_name_length: Option<u16>,
    /// Share servers with your other agents, through a daemon that is started if need be
    #[arg(long, conflicts_with_all = ["listen", "log_calls"])]
    shared: bool,
    /// Give the command this variable: our own value of it, or the one stated
    #[arg(short, long, value_name = "NAME[=VALUE]", requires = "command")]
    env: Vec<String>,
    /// Serve this command, under its own tool names, with no config
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// Log a line for each tool call, without its arguments. With --json, logs are JSON
    #[arg(long)]
    pub log_calls: bool,
    #[command(flatten)]
    http: listen::Arguments,
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<(), Exit> {
    let (stop, mut hangup, loaded_at) = (signals::stop()?, signal(SignalKind::hangup())?, SystemTime::now());
    let (config, naming) = configure(&arguments, options)?;
    let door = arguments.http.open(config.home())?;
    if door.is_none() && std::io::stdin().is_terminal() {
        output::note(
            "hermes-mcp is waiting for an MCP client on stdin; an agent normally starts it.\n\
             To serve several agents over HTTP, use `hermes-mcp run --listen 8765`.\n\
             To try your servers by hand, use `hermes-mcp tools` and `hermes-mcp call`. Ctrl-C stops it.",
        );
    }
    if arguments.shared {
        return shared::attach(&config, options, stop, hangup).await;
    }

    let (home, address) = (config.home().to_owned(), door.as_ref().and_then(listen::Door::address));
    let hub = Hub::builder(config).naming(naming).advertise_later().start_here();
    let reloader = Rc::new(Reloader::new(hub.clone()));
    // Before any client is served, so that `status` finds a gateway that is in use.
    let desk = Desk::open(&home).await;
    let steering = actix_rt::spawn(async move {
        let hangups = async {
            while hangup.recv().await.is_some() {
                let _ = reloader.reload().await;
            }
        };
        tokio::join!(desk.serve(&reloader, address), hangups, reloader.follow(loaded_at));
    });
    let served = match door {
        Some(door) => door.serve(&hub, stop).await,
        None => stdio::serve(&hub, stop).await,
    };
    steering.abort();
    hub.shutdown().await;
    Ok(served?)
}

/// What the arguments ask to be served. The shared daemon calls this too, for each client.
pub fn configure(arguments: &Arguments, options: &Options) -> Result<(Config, Naming), Exit> {
    let one = arguments.url.as_deref().or(arguments.server.as_deref());
    let (config, naming) = match arguments.command.split_first() {
        Some((program, rest)) => (of_command(program, rest, &arguments.env, options)?, Naming::Own),
        None if one.is_some() => (options.load(one)?, Naming::Own),
        None => (options.load(None)?, Naming::Gateway),
    };
    let config = config.limit_names(arguments.max_name_length.map_or(usize::MAX, usize::from));
    refuse_recursion(&config)?;
    if naming == Naming::Own {
        require_usable(&config)?;
    }
    Ok((config, naming))
}

fn url(word: &str) -> Result<String, &'static str> {
    is_url(word)
        .then(|| word.to_owned())
        .ok_or("not an http or https URL; use `--server NAME` or `-- COMMAND`")
}

fn of_command(
    program: &str,
    arguments: &[String],
    variables: &[String],
    options: &Options,
) -> Result<Config, Exit> {
    let stated = variables.iter().filter_map(|variable| variable.split_once('='));
    let stated: Map<_, _> = stated.map(|(name, value)| (name.to_owned(), value.into())).collect();
    let passed: Vec<_> = variables.iter().filter(|variable| !variable.contains('=')).collect();
    let name = Path::new(program).file_name().and_then(|name| name.to_str()).unwrap_or("server");
    let entry = json!({"command": program, "args": arguments, "env": stated, "env_passthrough": passed});
    Ok(options.without_file()?.with_server(name, entry))
}

fn refuse_recursion(config: &Config) -> Result<(), Exit> {
    match config.file().filter(|_| config.is_served_by_ancestor()) {
        None => Ok(()),
        Some(file) => {
            let message = format!(
                "hermes-mcp will not start itself: it is listed as a server in {}, the config that it serves",
                file.display()
            );
            Err(Exit::new(Status::Usage, "config", message)
                .with_hint(Some("remove that entry, or give it another file with `--config`")))
        }
    }
}
