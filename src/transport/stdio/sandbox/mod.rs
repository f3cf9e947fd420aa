//! Starts a server confined. This decides what it may use, and `sys::sandbox` holds it to that.

mod environment;
mod fetch;
mod folder;
mod grants;
mod launcher;
mod needs;
mod network;
mod plan;

use std::cell::RefCell;
use std::process::Command;
use std::sync::Arc;

use tokio::sync::mpsc::unbounded_channel;

use self::network::{Hosts, Refusals, Services};
use self::plan::{Plan, Step};
use crate::api::failure::Failure;
use crate::config::{Endpoint, Network, Sandbox, StdioLaunch};
use crate::sys::process::{Pipes, Process};
use crate::sys::sandbox::{self, Broker, Rules};
use crate::sys::watchdog::Watchdog;
use crate::util::offload::off_thread;

/// The sandbox of one start of a server.
pub(super) struct Confinement {
    endpoint: Endpoint,
    sandbox: Sandbox,
    refusals: Arc<Refusals>,
    /// Why the launcher could not fetch its package.
    fetch_failure: RefCell<Option<String>>,
    /// What must last as long as the server.
    support: RefCell<Option<(Support, folder::Folder)>>,
}

/// What answers a confined process.
struct Support {
    _broker: Option<Broker>,
    _services: Option<Services>,
}

impl Confinement {
    /// `note` writes a line to the server's log.
    pub(super) fn new(endpoint: &Endpoint, sandbox: Sandbox, note: impl Fn(&str) + 'static) -> Self {
        let ((report, mut refused), server) = (unbounded_channel(), endpoint.server.clone());
        let refusals = Arc::new(Refusals::new(report));
        actix_rt::spawn(async move {
            while let Some(host) = refused.recv().await {
                let line = format!("its sandbox refused {}", server.redactor.redact(&host));
                tracing::warn!("{}: {line}", server.name);
                note(&line);
            }
        });
        let (fetch_failure, support) = Default::default();
        Self { endpoint: endpoint.clone(), sandbox, refusals, fetch_failure, support }
    }

    pub(super) async fn start(
        &self,
        launch: StdioLaunch,
        watchdog: Arc<Watchdog>,
    ) -> Result<(Process, Pipes), Failure> {
        let (name, child_environment) =
            (self.endpoint.server.name.clone(), self.endpoint.child_environment.clone());
        let sandbox = self.sandbox.clone();
        let Plan { folder, fetch, server } =
            off_thread(move || Plan::new(&name, &launch, &sandbox, &child_environment)).await?;
        if let Some((step, mark)) = fetch {
            // What it has fetched before may still do, and so may a package that is installed already.
            let outcome = match self.spawn(step, watchdog.clone()).await {
                Ok((process, pipes, _support)) => fetch::finish(process, pipes, mark).await,
                Err(failure) => Err(failure.message),
            };
            self.fetch_failure.replace(outcome.err());
        }
        let (process, pipes, support) = self.spawn(server, watchdog).await?;
        self.support.replace(Some((support, folder)));
        Ok((process, pipes))
    }

    async fn spawn(&self, step: Step, watchdog: Arc<Watchdog>) -> Result<(Process, Pipes, Support), Failure> {
        let Step { program, args, mut environment, directory, files, network } = step;
        let (network, _services) = match network {
            Network::All => (sandbox::Network::All, None),
            Network::None => (sandbox::Network::None, None),
            Network::Listed(patterns) => {
                let services =
                    Services::start(Hosts::new(patterns, self.refusals.clone()), &mut environment)?;
                (sandbox::Network::Listed(services.host_list()), Some(services))
            }
        };
        let mut command = Command::new(program);
        command.args(args).envs(environment).current_dir(directory);
        let spawned = off_thread(move || sandbox::spawn(&command, Rules { files, network }, &watchdog)).await;
        let (process, pipes, _broker) = spawned.map_err(|error| {
            Failure::transient(format!("it could not be started in its sandbox: {error}"))
        })?;
        Ok((process, pipes, Support { _broker, _services }))
    }

    pub(super) fn explain(&self, mut failure: Failure) -> Failure {
        let Some((_, folder)) = &*self.support.borrow() else { return failure };
        let mut words = format!("\nit runs in a sandbox, which may be why ({})", self.sandbox);
        let refused = self.refusals.list();
        if !refused.is_empty() {
            words += &format!("\nthe sandbox refused: {}", refused.join(", "));
        }
        if let Some(why) = &*self.fetch_failure.borrow() {
            words += &format!("\nits package could not be fetched beforehand: {why}");
        }
        failure.message += &self.endpoint.server.redactor.redact(&words);
        failure.hint.get_or_insert_with(|| match refused.is_empty() {
            true => format!(
                "grant what it needs under `sandbox`, with `read`, `write` or `network`; its own files are in {}",
                folder.path().display()
            ),
            false => "add the hosts that it should reach to `sandbox.network`".into(),
        });
        failure
    }
}
