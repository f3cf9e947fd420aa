//! `run`: the gateway.

pub mod listen;
mod target;

use std::ffi::OsStr;
use std::io::IsTerminal;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use clap::{Args, Parser as _};
use hermes_mcp::internal::catalog::Naming;
use hermes_mcp::internal::gateway::control::ControlSocket;
use hermes_mcp::internal::gateway::{Reloader, stdio};
use hermes_mcp::internal::observe::{CallLog, Observer};
use hermes_mcp::{Config, Hub, HubBuilder, Loader};

use self::target::Target;
use super::shared;
use crate::cli::{Cli, Command, Options};
use crate::exit::Exit;
use crate::support::signals;
use crate::terminal::output;

#[derive(Args)]
#[command(after_help = "Examples:
  hermes-mcp run
  hermes-mcp run --shared
  hermes-mcp run --listen 8765
  hermes-mcp run --server github
  hermes-mcp run --env API_KEY -- npx -y some-mcp-server")]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Share servers with your other agents, through a daemon that is started if need be
    #[arg(long, conflicts_with_all = ["listen", "log_calls"], help_heading = None)]
    shared: bool,
    /// Log a line for each tool call, without its arguments. With --json, logs are JSON
    #[arg(long, help_heading = None)]
    pub log_calls: bool,
    #[command(flatten)]
    http: listen::Arguments,
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<(), Exit> {
    let (stop, mut hangup, loaded_at) = (signals::stop()?, signals::Reloads::new()?, SystemTime::now());
    let (config, naming) = arguments.target.configure(options, &target::working_directory())?;
    let bound_listener = arguments.http.open(config.home())?;
    if bound_listener.is_none() && std::io::stdin().is_terminal() {
        output::note(
            "hermes-mcp is waiting for an MCP client on stdin; an agent normally starts it.\n\
             To serve several agents over HTTP, use `hermes-mcp run --listen 8765`.\n\
             To try your servers by hand, use `hermes-mcp tools` and `hermes-mcp call`. Ctrl-C stops it.",
        );
    }
    if arguments.shared {
        return shared::attach(&config, options, stop, hangup).await;
    }

    let address = bound_listener.as_ref().and_then(listen::BoundListener::address);
    let metrics = bound_listener.as_ref().map(|listener| listener.metrics() as Arc<dyn Observer>);
    let observers = metrics.into_iter().chain(arguments.log_calls.then(|| Arc::new(CallLog) as _));
    let hub = observers
        .fold(Hub::builder(config), HubBuilder::observer)
        .history()
        .traces()
        .naming(naming)
        .advertise_later()
        .start_here();
    let reloader = Rc::new(Reloader::new(hub.clone()));
    // Before any client is served, so that `status` finds a gateway that is in use.
    let control_socket = ControlSocket::open(&hub).await;
    let control_task = actix_rt::spawn(async move {
        let hangups = async {
            while hangup.next().await.is_some() {
                let _ = reloader.reload().await;
            }
        };
        tokio::join!(control_socket.serve(&reloader, address), hangups, reloader.follow(loaded_at));
    });
    let served = match bound_listener {
        Some(bound_listener) => bound_listener.serve(&hub, stop).await,
        None => stdio::serve(&hub, stop).await,
    };
    control_task.abort();
    hub.shutdown().await;
    Ok(served?)
}

/// What a whole `hermes-mcp run` line serves, for whoever has the environment of `loader` and this directory.
pub fn configure_line(
    words: &[impl AsRef<OsStr>],
    loader: Loader,
    directory: &Path,
) -> Result<(Config, Naming), Exit> {
    match Cli::try_parse_from(words.iter().map(AsRef::as_ref)) {
        Ok(Cli { options, command: Command::Run(arguments) }) => {
            arguments.target.configure(&Options { loader, ..options }, directory)
        }
        _ => Err(Exit::usage("this hermes-mcp does not understand that command line")),
    }
}
