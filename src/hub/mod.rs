//! The handle through which a host reaches the actors.

pub mod actor;
mod blocking;
mod builder;
mod call_hooks;
mod changes;
pub(crate) mod dispatch;
#[cfg(feature = "oauth")]
mod login;
mod output;
pub(crate) mod pending;
mod pins;
mod probe;
mod resources;
pub(crate) mod subscriptions;
mod system;
mod users;

use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Weak};

use futures_util::future::join_all;
use tokio::sync::watch;

pub use self::blocking::BlockingHub;
pub use self::builder::HubBuilder;
use self::dispatch::CallContext;
pub use self::dispatch::exchange::{InputRequired, Outcome};
pub use self::probe::{ProbeReport, one_attempt, probe, warm};
pub use self::subscriptions::Subscription;
use self::system::System;
use crate::api::caller::Caller;
use crate::api::error::{Error, ErrorKind};
use crate::api::event::{EventSource, Events};
use crate::api::hooks::Hooks;
use crate::api::output::ToolOutput;
use crate::api::roots::Roots;
use crate::api::status::ServerStatus;
use crate::builtin_tools::search::SearchTool;
use crate::catalog::tools::Tools;
use crate::config::{Concurrency, Config};
use crate::messages::registry::{ScopeId, Snapshot};
use crate::messages::supervisor::{DiscoverServers, GetStatus, Restart, Shutdown};
use crate::observe::Ending;
use crate::protocol::json::{Json, Object};
use crate::protocol::method::CALL_TOOL;
use crate::render::invisible::strip_description;
use crate::render::repair_result::is_error;

/// One config's servers, kept working.
///
/// Clones share those servers, and work from any thread and any async runtime. When the last clone is
/// dropped they are shut down in the background; [`Hub::shutdown`] waits for that.
#[derive(Clone)]
pub struct Hub(Arc<Scope>);

struct Scope {
    id: ScopeId,
    system: Arc<System>,
    options: builder::ScopeOptions,
    hooks: Option<Arc<Hooks>>,
    roots: Roots,
    config: Mutex<Config>,
    /// Held from reading the config until its successor is on its way, so that no change undoes another.
    changing: tokio::sync::Mutex<()>,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    events: EventSource,
    subscriptions: Mutex<Option<subscriptions::Subscriptions>>,
    /// The scopes that [`Hub::user`] has made of this one.
    users: Mutex<Vec<Weak<Scope>>>,
    is_shut_down: AtomicBool,
}

impl Hub {
    /// Begins to describe a hub for the servers of `config`.
    pub fn builder(config: Config) -> HubBuilder {
        HubBuilder::new(config)
    }

    /// Waits for the first listing: until each server with nothing cached is ready or parked, but no
    /// longer than `startup_wait`.
    pub async fn ready(&self) {
        let _ = self.0.snapshots.clone().wait_for(|snapshot| snapshot.is_settled).await;
    }

    /// [`Hub::ready`], without the servers that a list does not wait for.
    pub(crate) async fn listable(&self) {
        let _ = self.0.snapshots.clone().wait_for(|snapshot| snapshot.is_listable).await;
    }

    /// The tools on offer now.
    pub fn tools(&self) -> Tools {
        self.0.snapshots.borrow().tools.clone()
    }

    /// Waits until the tools on offer differ from `known`. `None` once the hub has shut down.
    pub async fn tools_changed(&self, known: &Tools) -> Option<Tools> {
        let differs = |tools: &Tools| {
            tools.generation != known.generation || tools.series != known.series && !known.is_empty()
        };
        let mut snapshots = self.0.snapshots.clone();
        let changed = snapshots.wait_for(|snapshot| differs(&snapshot.tools)).await;
        changed.ok().map(|snapshot| snapshot.tools.clone())
    }

    /// Calls a tool by its public name. Dropping the future cancels the call.
    pub async fn call(&self, tool: &str, arguments: impl Into<Json>) -> Result<ToolOutput, Error> {
        self.call_as(Caller::new(), tool, arguments).await
    }

    /// [`Hub::call`], for a caller who wants progress, logs or a way to cancel.
    pub async fn call_as(
        &self,
        mut caller: Caller,
        tool: &str,
        arguments: impl Into<Json>,
    ) -> Result<ToolOutput, Error> {
        let params = Object::new().with("arguments", arguments);
        let span = self.start_host_span(CALL_TOOL, Some(tool), &params, &mut caller);
        let mut call = self.tool_call(None, tool.into(), params, caller);
        if !call.is_resolved() {
            self.resolve(&mut call).await?;
        }
        let outcome = match self.0.options.call_hooks.is_empty() {
            true => self.finish_call(&mut call).await,
            // Boxed, so that a hub without hooks has a small future.
            false => Box::pin(self.finish_call_with_hooks(&mut call)).await,
        };
        call.end(|| match &outcome {
            Ok(output) => Ending::Result { result: output.raw(), is_error: output.is_error() },
            Err(error) => Ending::Failed(error),
        });
        if let Some(span) = span {
            span.finish(outcome.as_ref().map(ToolOutput::is_error));
        }
        outcome
    }

    async fn finish_call(&self, call: &mut CallContext) -> Result<ToolOutput, Error> {
        let raw = self.dispatch(call).complete().await?;
        Ok(self.output(&call.snapshot, call.route(), raw).await)
    }

    /// Sends a request of any kind to a server, and gives its result or its questions as they are.
    ///
    /// A `tools/call` names its tool as the server does, and is subject to the same filters and policy as
    /// [`Hub::call`].
    ///
    /// ```
    /// use hermes_mcp::{Caller, Config, Hub, Outcome, RpcError};
    /// use serde_json::json;
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let home = tempfile::tempdir()?;
    /// # let config = Config::loader().home(home.path()).file("tests/fixture/notes.yaml").load()?;
    /// let hub = Hub::builder(config).start()?;
    /// let mut outcome = hub.request(Caller::new(), "files", "tools/call", json!({"name": "read_file"})).await?;
    /// while let Outcome::InputRequired(input) = outcome {
    ///     let refusals = input.questions().iter().map(|it| it.refuse(RpcError::new(-1, "Not now"))).collect();
    ///     outcome = input.resume(refusals).await?;
    /// }
    /// assert!(matches!(outcome, Outcome::Complete(result) if result.as_str().contains("Buy milk.")));
    /// # hub.shutdown().await;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn request(
        &self,
        mut caller: Caller,
        server: &str,
        method: &str,
        params: impl Into<Json>,
    ) -> Result<Outcome, Error> {
        let params = params.into().to_object();
        let params =
            params.ok_or_else(|| Error::new(ErrorKind::InvalidRequest, "`params` must be a JSON object"))?;
        let span = self.start_host_span(method, None, &params, &mut caller);
        if self.snapshot().server(server).is_none() {
            caller.unless_cancelled(self.ready()).await?;
        }
        let mut call = self.server_request(server, method.into(), params, caller);
        let outcome = match method == CALL_TOOL && !self.0.options.call_hooks.is_empty() {
            true => Box::pin(self.request_with_hooks(&mut call)).await,
            false => self.dispatch(&mut call).outcome().await,
        };
        if let Some(span) = span {
            span.finish(
                outcome.as_ref().map(|it| matches!(it, Outcome::Complete(result) if is_error(result))),
            );
        }
        Outcome::observed_by(outcome, call.observed)
    }

    /// Whether calls to this tool may run together with others from the same turn of the model.
    pub fn is_parallel_safe(&self, tool: &str) -> bool {
        if let Some(tool) = self.search_tool(tool) {
            return matches!(tool, SearchTool::Find | SearchTool::Describe);
        }
        let snapshot = self.snapshot();
        snapshot.routes.get(tool).is_some_and(|route| match route.scoped.server.call_settings.concurrency {
            Concurrency::All => true,
            Concurrency::ReadsOnly => route.definition.hints.read_only,
            Concurrency::OneAtATime => false,
        })
    }

    /// Whether this tool is on offer: its server is running, or will be started for a call.
    pub fn is_available(&self, tool: &str) -> bool {
        let snapshot = self.snapshot();
        let is_down = |server: &Arc<str>| snapshot.unavailable.iter().any(|(down, _)| down == server);
        snapshot.routes.get(tool).is_some_and(|route| {
            route.is_offered() && route.definition.app.is_for_model && !is_down(&route.scoped.server.name)
        }) || self.search_tool(tool).is_some()
    }

    /// How each configured server is doing, in config order. It starts nothing.
    pub async fn status(&self) -> Vec<ServerStatus> {
        let mut all = self.0.system.supervisor.status.send(GetStatus(self.0.id)).await.unwrap_or_default();
        let snapshot = self.snapshot();
        for status in &mut all {
            if let (Some(hooks), Some(view)) = (&self.0.hooks, snapshot.server(&status.name)) {
                (status.sampling, status.elicitation) = hooks.counters(&view.scoped.server);
            }
        }
        all
    }

    /// What a server says about using it, for a system prompt, without any hidden characters. `None` if it says
    /// nothing, or has not answered yet.
    pub fn instructions(&self, server: &str) -> Option<String> {
        let snapshot = self.snapshot();
        let given = snapshot.server(server)?.listing.as_ref()?.server_info.instructions.as_deref()?;
        Some(strip_description(given).into_owned()).filter(|text| !text.is_empty())
    }

    /// Follows state changes, tool changes, progress and the servers' logs, from now on.
    pub fn events(&self) -> Events {
        let events = self.0.events.subscribe();
        // On a shared server, they would show what other users have subscribed to.
        if self.0.options.user.is_some() { events.without_resource_updates() } else { events }
    }

    /// Starts whatever is not running and not resting, probes parked servers whose cooldown has passed, and
    /// waits until each is ready or parked, for two minutes at most.
    pub async fn discover(&self) -> Tools {
        let _ =
            self.0.system.supervisor.discover.send(DiscoverServers { scope: self.0.id, only: None }).await;
        self.tools()
    }

    /// Drops a server's connection, with the calls on it, and makes a new one. Parked servers too.
    ///
    /// # Errors
    ///
    /// If no enabled server has that name, or the hub has shut down.
    pub async fn reconnect(&self, server: &str) -> Result<(), Error> {
        self.enabled_entry(server)?;
        if self.restart(Some(server)).await.is_empty() { Err(Error::stopped(server)) } else { Ok(()) }
    }

    /// Serves another config from the same actors: another profile, say. The new hub sees only its own
    /// servers and shuts down by itself. Entries with the same home, name and launch settings share a
    /// connection.
    pub fn scope(&self, config: Config) -> Hub {
        builder::open(self.0.system.clone(), config, self.0.options.clone())
    }

    #[doc(hidden)]
    pub fn scope_with_naming(&self, config: Config, naming: crate::catalog::names::Naming) -> Hub {
        let mut options = self.0.options.clone();
        (options.naming, options.owner) = (naming, Weak::new());
        builder::open(self.0.system.clone(), config, options)
    }

    /// Changes this scope's roots, and tells its servers. See [`HubBuilder::roots`].
    pub fn set_roots(&self, folders: impl IntoIterator<Item = impl AsRef<Path>>) {
        let roots = Roots::result_for(folders);
        self.0.roots.set(roots.clone());
        self.users().iter().for_each(|user| user.0.roots.set(roots.clone()));
    }

    /// Gives calls in flight two seconds, stops the servers that no other scope uses, and waits until their
    /// processes are gone.
    pub async fn shutdown(&self) {
        let system = &self.0.system;
        self.0.is_shut_down.store(true, SeqCst);
        let scopes = self.users().into_iter().map(|user| user.0.id).chain([self.0.id]);
        join_all(scopes.map(|id| system.order(&system.supervisor.shutdown, Shutdown(Some(id))))).await;
        if self.0.options.user.is_none() && !system.observers.is_empty() {
            let observers = system.observers.clone();
            system.off_thread(move || observers.notify(|observer| observer.flush())).await;
        }
    }

    /// The same hub, for threads that run no async code.
    pub fn blocking(&self) -> BlockingHub {
        BlockingHub::new(self.clone())
    }

    #[doc(hidden)]
    pub async fn restart(&self, server: Option<&str>) -> Vec<String> {
        let restart = Restart { scope: self.0.id, server: server.map(Into::into) };
        self.0.system.order(&self.0.system.supervisor.restart, restart).await
    }

    #[doc(hidden)]
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.0.snapshots.borrow().clone()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn naming(&self) -> crate::catalog::names::Naming {
        self.0.options.naming
    }

    /// Completes at each snapshot after the present one.
    #[cfg(feature = "cli")]
    pub(crate) fn snapshots(&self) -> watch::Receiver<Arc<Snapshot>> {
        let mut snapshots = self.0.snapshots.clone();
        snapshots.mark_unchanged();
        snapshots
    }

    /// Lets the handshakes go ahead, if they were waiting to learn what to advertise.
    #[doc(hidden)]
    pub fn advertise(&self, capabilities: Json) {
        let _ = self.0.system.advertised.set(capabilities);
    }

    #[doc(hidden)]
    pub fn set_probed(&self, is_probed: bool) {
        self.0.system.is_probed.send_replace(is_probed);
    }

    #[doc(hidden)]
    pub fn roots(&self) -> &Roots {
        &self.0.roots
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.system.supervisor.shutdown.do_send(Shutdown(Some(self.id)));
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub").field("tools", &self.tools().len()).finish_non_exhaustive()
    }
}
