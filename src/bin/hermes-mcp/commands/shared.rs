//! `run --shared`, and the daemon that it starts.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::time::Duration;
use std::{env, panic};

use clap::Args;
use hermes_mcp::internal::catalog::Naming;
use hermes_mcp::internal::config::own_executable;
use hermes_mcp::internal::gateway::control::{self, Action, Request};
use hermes_mcp::internal::gateway::daemon::{self, Address, Attachment, DaemonSocket, Hello};
use hermes_mcp::internal::observe::check_trace_variables;
use hermes_mcp::internal::render::one_line;
use hermes_mcp::internal::sys::daemon::{KEPT_VARIABLES, hide, spawn_detached};
use hermes_mcp::internal::transport::log;
use hermes_mcp::internal::util::off_thread;
use hermes_mcp::{Config, Loader};
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::run;
use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::support::signals;
use crate::terminal::logging;

/// A daemon may be on its way out just as a client finds it.
const MAX_STARTS: usize = 3;
const START_WAIT: Duration = Duration::from_secs(40);

/// What a starting daemon prints once there is one to attach to. Anything else says why there is not.
const READY: &str = "ready";

#[derive(Args)]
pub struct Arguments {
    home: PathBuf,
    linger_ms: u64,
    /// Start the daemon in a session of its own, and exit
    #[arg(long)]
    detach: bool,
}

/// The client's side. It has loaded `config` only to report its faults; the daemon loads its own.
pub async fn attach(
    config: &Config,
    options: &Options,
    stop: impl Future<Output = ()>,
    mut hangup: signals::Reloads,
) -> Result<(), Exit> {
    config.warnings().iter().for_each(|warning| tracing::warn!("{}", one_line(&warning.to_string())));
    check_trace_variables(config);
    let hello = Hello::of_this_process()?;
    let attach = async || {
        let attached = find_or_start(&hello, config, options.verbose).await;
        attached.map_err(|error| io::Error::other(format!("cannot use the shared daemon: {error}")))
    };
    let mut stop = std::pin::pin!(stop);
    let first = tokio::select! {
        first = attach() => first,
        () = &mut stop => return Ok(()),
    };
    let (home, file) = (config.home().to_owned(), config.file().map(Path::to_owned));
    actix_rt::spawn(async move {
        while hangup.next().await.is_some() && file.is_some() {
            control::ask_all(&home, &Request { config: file.clone(), action: Action::Reload }).await;
        }
    });
    let relayed = async { daemon::relay(first?, attach, config.settings().max_message_size, stop).await };
    relayed.await.map_err(|error| {
        let hint = format!("see {}, or leave out `--shared`", log_file(config.home()).display());
        Exit::new(Status::Unavailable, "daemon", error.to_string()).with_hint(Some(hint))
    })
}

async fn find_or_start(hello: &Hello, config: &Config, verbosity: u8) -> io::Result<Attachment> {
    for starts in 0..=MAX_STARTS {
        if let Some((attachment, remarks)) =
            Address::new(config.home(), &executable()?)?.attach(hello).await?
        {
            remarks.iter().for_each(|remark| tracing::warn!("{remark}"));
            return Ok(attachment);
        }
        if starts < MAX_STARTS {
            let mut command = command(config.home(), config.settings().linger, verbosity)?;
            let started = off_thread(move || start(command.arg("--detach")));
            tokio::time::timeout(START_WAIT, started).await??;
        }
    }
    Err(io::Error::other("it ends as soon as it is started"))
}

fn executable() -> io::Result<PathBuf> {
    own_executable().ok_or_else(|| io::Error::other("the path of hermes-mcp itself is unknown"))
}

fn command(home: &Path, linger: Duration, verbosity: u8) -> io::Result<process::Command> {
    let mut command = process::Command::new(executable()?);
    command.arg("daemon").arg(home).arg(linger.as_millis().to_string());
    command.args((0..verbosity).map(|_| "-v")).current_dir("/").stdin(Stdio::null()).stderr(Stdio::null());
    command.env_clear().envs(KEPT_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    Ok(command)
}

fn start(command: &mut process::Command) -> io::Result<()> {
    hide(command);
    let mut launcher = command.stdout(Stdio::piped()).spawn()?;
    let report = launcher.stdout.take().and_then(|report| BufReader::new(report).lines().next());
    launcher.wait()?;
    match report.transpose()? {
        Some(report) if report != READY => Err(io::Error::other(report)),
        _ => Ok(()),
    }
}

/// The daemon's side.
pub async fn run(Arguments { home, linger_ms, detach }: Arguments, options: &Options) -> Result<(), Exit> {
    let linger = Duration::from_millis(linger_ms);
    if detach {
        return Ok(spawn_detached(command(&home, linger, options.verbose)?)?);
    }
    let (stop, _ignored) = (signals::stop()?, signals::Reloads::new()?);
    let (empty, daemon_socket) = (Config::loader().home(&home).unmanaged().empty()?, claim(&home).await);
    let _ = writeln!(
        io::stdout(),
        "{}",
        daemon_socket.as_ref().map_or_else(ToString::to_string, |_| READY.into())
    );
    if let Some(daemon_socket) = daemon_socket? {
        tracing::info!("daemon {} has started", process::id());
        daemon::serve(daemon_socket, empty, linger, resolve, stop).await;
        tracing::info!("daemon {} has ended", process::id());
    }
    Ok(())
}

async fn claim(home: &Path) -> io::Result<Option<DaemonSocket>> {
    let runtime =
        env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|it| it.is_absolute() && it.is_dir());
    Address::new(home, &executable()?)?.claim(runtime.as_deref()).await
}

fn resolve(hello: &Hello, loader: Loader) -> Result<(Config, Naming), String> {
    run::configure_line(&hello.arguments, loader, hello.directory.as_ref())
        .map_err(|exit| exit.message().into())
}

fn log_file(home: &Path) -> PathBuf {
    home.join("logs/hermes-mcp-daemon.log")
}

/// The daemon has no stderr, so its log and its panics go to a capped file.
pub fn start_log(arguments: &Arguments, verbosity: u8) -> WorkerGuard {
    let lines = NonBlockingBuilder::default().buffered_lines_limit(logging::BACKLOG);
    let (writer, guard) = lines.finish(Capped(log_file(&arguments.home)));
    let level = if verbosity < 2 { LevelFilter::INFO } else { LevelFilter::DEBUG };
    let layer = tracing_subscriber::fmt::layer().with_target(false).with_writer(writer);
    tracing_subscriber::registry().with(layer).with(Targets::new().with_target("hermes_mcp", level)).init();
    // Without its message, which may quote what a client sent.
    panic::set_hook(Box::new(|panic| tracing::error!("a panic at {:?}", panic.location())));
    guard
}

struct Capped(PathBuf);

impl Write for Capped {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        log::append(&self.0, &String::from_utf8_lossy(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
