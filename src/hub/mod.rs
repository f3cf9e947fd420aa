//! The handle through which a host reaches the actors.

pub mod actor;
mod blocking;
mod builder;
mod exchange;
#[cfg(feature = "oauth")]
mod login;
mod output;
mod pins;
mod probe;
mod resources;
mod search;
mod sequel;
mod system;

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytestring::ByteString;
use tokio::sync::watch;

pub use self::blocking::BlockingHub;
pub use self::builder::HubBuilder;
pub use self::exchange::{Exchange, InputRequired, Outcome};
pub use self::probe::{ProbeReport, one_attempt, probe, warm};
pub(crate) use self::search::Detour;
use self::system::System;
pub use self::system::new_runtime;
use crate::catalog::search::SearchTool;
use crate::catalog::tools::Tools;
use crate::config::{Concurrency, Config, ConfigError, Standing, suggest};
use crate::host::caller::Caller;
use crate::host::error::{Error, ErrorKind};
use crate::host::event::{Entrance, Events};
use crate::host::hooks::Hooks;
use crate::host::output::ToolOutput;
use crate::host::roots::Roots;
use crate::host::status::{Changes, ServerStatus};
use crate::messages::registry::{Route, ScopeId, Snapshot};
use crate::messages::supervisor::{Apply, DiscoverAll, GetStatus, Restart, Shutdown};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::render::text::one_line;

/// One config's servers, kept working.
///
/// Clones share those servers, and work from any thread and any async runtime. When the last clone is
/// dropped they are shut down in the background; [`Hub::shutdown`] waits for that.
#[derive(Clone)]
pub struct Hub(Arc<Scope>);

struct Scope {
    id: ScopeId,
    system: Arc<System>,
    style: builder::Style,
    hooks: Option<Arc<Hooks>>,
    roots: Roots,
    config: Mutex<Config>,
    /// Held from reading the config until its successor is on its way, so that no change undoes another.
    changing: tokio::sync::Mutex<()>,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    events: Entrance,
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

    /// The tools on offer now.
    pub fn tools(&self) -> Tools {
        self.0.snapshots.borrow().tools.clone()
    }

    /// Waits until the tools on offer differ from `known`. `None` once the hub has shut down.
    pub async fn tools_changed(&self, known: &Tools) -> Option<Tools> {
        let mut snapshots = self.0.snapshots.clone();
        let changed = snapshots.wait_for(|snapshot| snapshot.tools.generation != known.generation).await;
        changed.ok().map(|snapshot| snapshot.tools.clone())
    }

    /// Calls a tool by its public name. Dropping the future cancels the call.
    pub async fn call(&self, tool: &str, arguments: impl Into<Json>) -> Result<ToolOutput, Error> {
        self.call_as(Caller::new(), tool, arguments).await
    }

    /// [`Hub::call`], for a caller who wants progress, logs or a way to cancel.
    pub async fn call_as(
        &self,
        caller: Caller,
        tool: &str,
        arguments: impl Into<Json>,
    ) -> Result<ToolOutput, Error> {
        let mut params = Object::new().with("arguments", arguments);
        let tool = match self.detour(tool, &mut params) {
            None => Cow::Borrowed(tool),
            Some(Detour::Tool(inner)) => Cow::Owned(inner),
            Some(Detour::Hub(lookup)) => {
                let raw = caller.unless_cancelled(self.look_up(lookup)).await??;
                return Ok(self.output(&self.snapshot(), None, raw).await);
            }
        };
        let tool = &*tool;
        if !self.knows(tool) {
            caller.unless_cancelled(self.await_route(tool)).await?;
        }
        let snapshot = self.snapshot();
        let route = self.route(&snapshot, tool)?;
        let raw = self.begin_call(tool, params, caller)?.complete().await?;
        Ok(self.output(&snapshot, Some(route), raw).await)
    }

    /// Sends a request of any kind to a server, and gives its result or its questions as they are.
    ///
    /// A `tools/call` names its tool as the server does, and is subject to the same filters and policy as
    /// [`Hub::call`].
    pub async fn request(
        &self,
        caller: Caller,
        server: &str,
        method: &str,
        params: impl Into<Json>,
    ) -> Result<Outcome, Error> {
        let params = params.into().to_object();
        let params =
            params.ok_or_else(|| Error::new(ErrorKind::InvalidRequest, "`params` must be a JSON object"))?;
        if self.snapshot().server(server).is_none() {
            caller.unless_cancelled(self.ready()).await?;
        }
        self.begin_request(server, method.into(), params, caller)?.outcome().await
    }

    /// Whether calls to this tool may run together with others from the same turn of the model.
    pub fn is_parallel_safe(&self, tool: &str) -> bool {
        if let Some(tool) = self.search_tool(tool) {
            return tool != SearchTool::Call;
        }
        let snapshot = self.snapshot();
        snapshot.routes.get(tool).is_some_and(|route| match route.member.server.policy.concurrency {
            Concurrency::All => true,
            Concurrency::ReadsOnly => route.definition.hints.read_only,
            Concurrency::OneAtATime => false,
        })
    }

    /// Whether this tool is on offer: its server is running, or will be started for a call.
    pub fn is_available(&self, tool: &str) -> bool {
        let snapshot = self.snapshot();
        let is_down = |server: &Arc<str>| snapshot.unavailable.iter().any(|(down, _)| down == server);
        snapshot.routes.get(tool).is_some_and(|route| !route.is_held && !is_down(&route.member.server.name))
            || self.search_tool(tool).is_some()
    }

    /// How each configured server is doing, in config order. It starts nothing.
    pub async fn status(&self) -> Vec<ServerStatus> {
        let mut all = self.0.system.supervisor.status.send(GetStatus(self.0.id)).await.unwrap_or_default();
        let snapshot = self.snapshot();
        for status in &mut all {
            if let (Some(hooks), Some(view)) = (&self.0.hooks, snapshot.server(&status.name)) {
                hooks.add_counters(&view.member.server, status);
            }
        }
        all
    }

    /// Follows state changes, tool changes, progress and the servers' logs, from now on.
    pub fn events(&self) -> Events {
        self.0.events.subscribe()
    }

    /// Starts whatever is not running and not resting, probes parked servers whose cooldown has passed, and
    /// waits until each is ready or parked, for two minutes at most.
    pub async fn discover(&self) -> Tools {
        let _ = self.0.system.supervisor.discover.send(DiscoverAll(self.0.id)).await;
        self.tools()
    }

    /// Adds a server of the host's own, written like an entry of the config file, and waits until it is
    /// ready or parked. It survives reloads.
    pub async fn register(&self, name: &str, entry: serde_json::Value) -> Tools {
        self.change_config(|config| config.with_server(name, entry)).await;
        self.discover().await
    }

    /// Drops a server's connection, with the calls on it, and makes a new one. Parked servers too.
    /// Returns false if no enabled server has that name.
    pub async fn reconnect(&self, server: &str) -> bool {
        !self.restart(Some(server)).await.is_empty()
    }

    /// Reads the config file again and applies it. A file that is missing, empty or broken changes nothing.
    pub async fn reload(&self) -> Result<Changes, ConfigError> {
        let applied = {
            let _turn = self.0.changing.lock().await;
            let current = self.config();
            match self.0.system.off_thread(move || current.reload()).await {
                Some(fresh) => self.put_in_force(fresh?),
                None => return Ok(Changes::default()),
            }
        };
        Ok(applied.await)
    }

    /// Replaces the config. Only servers that differ are touched, and their calls in flight finish.
    pub async fn apply(&self, config: Config) -> Changes {
        self.change_config(|_| config).await
    }

    /// The config in force.
    pub fn config(&self) -> Config {
        self.lock_config().clone()
    }

    /// Serves another config from the same actors: another profile, say. The new hub sees only its own
    /// servers and shuts down by itself. Entries with the same home, name and launch settings share a
    /// connection.
    pub fn scope(&self, config: Config) -> Hub {
        builder::open(self.0.system.clone(), config, self.0.style.clone())
    }

    #[doc(hidden)]
    pub fn scope_with_naming(&self, config: Config, naming: crate::catalog::names::Naming) -> Hub {
        let mut style = self.0.style.clone();
        style.naming = naming;
        builder::open(self.0.system.clone(), config, style)
    }

    /// Changes this scope's roots, and tells its servers. See [`HubBuilder::roots`].
    pub fn set_roots(&self, folders: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.0.roots.set(Roots::result_for(folders));
    }

    /// Gives calls in flight two seconds, stops the servers that no other scope uses, and waits until their
    /// processes are gone.
    pub async fn shutdown(&self) {
        self.0.system.order(&self.0.system.supervisor.shutdown, Shutdown(Some(self.0.id))).await;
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

    /// Completes at each snapshot after the present one.
    #[cfg(feature = "cli")]
    pub(crate) fn snapshots(&self) -> watch::Receiver<Arc<Snapshot>> {
        let mut snapshots = self.0.snapshots.clone();
        snapshots.mark_unchanged();
        snapshots
    }

    pub(crate) fn knows(&self, tool: &str) -> bool {
        self.0.snapshots.borrow().knows(tool)
    }

    pub(crate) async fn await_route(&self, tool: &str) {
        let _ = self.0.snapshots.clone().wait_for(|snapshot| snapshot.knows(tool)).await;
    }

    /// Sends the call before it returns, so that calls keep their order.
    pub(crate) fn begin_call(
        &self,
        tool: &str,
        mut params: Object,
        caller: Caller,
    ) -> Result<Exchange, Error> {
        let caller = self.equip(caller);
        let snapshot = self.0.snapshots.borrow();
        let route = self.route(&snapshot, tool)?;
        if let Some(utility) = route.utility {
            return Ok(self.begin_utility(&route.member, utility, &params, caller));
        }
        params.set("name", route.definition.quoted_name.clone());
        if snapshot.may_rename()
            && let Some(restored) = params.get("arguments").and_then(|it| route.definition.restore_names(it))
        {
            params.set("arguments", restored);
        }
        let (method, tool) = (ByteString::from_static(method::CALL_TOOL), route.definition.name.clone());
        Ok(Exchange::begin(&route.member, method, with_arguments(params)?, Some(tool), caller))
    }

    pub(crate) fn begin_request(
        &self,
        server: &str,
        method: ByteString,
        params: Object,
        caller: Caller,
    ) -> Result<Exchange, Error> {
        let caller = self.equip(caller);
        let snapshot = self.snapshot();
        let member = &snapshot
            .server(server)
            .ok_or_else(|| self.unless_shut_down(no_server(&snapshot, server)))?
            .member;
        if method != method::CALL_TOOL {
            return Ok(Exchange::begin(member, method, params, None, caller));
        }
        let tool = params.text("name").unwrap_or_default();
        if !member.server.filter.allows(&tool) {
            return Err(Error::unknown(ErrorKind::UnknownTool, &tool, None));
        }
        Ok(Exchange::begin(member, method, with_arguments(params)?, Some((*tool).into()), caller))
    }

    /// A caller that does not answer questions itself gets the host's hooks.
    fn equip(&self, mut caller: Caller) -> Caller {
        if let (None, Some(hooks)) = (&caller.capabilities, &self.0.hooks) {
            (caller.capabilities, caller.hooks) = (Some(hooks.capabilities.clone()), Some(hooks.clone()));
        }
        caller
    }

    /// Lets the handshakes go ahead, if they were waiting to hear what to advertise.
    #[doc(hidden)]
    pub fn advertise(&self, capabilities: Json) {
        let _ = self.0.system.advertised.set(capabilities);
    }

    #[doc(hidden)]
    pub fn roots(&self) -> &Roots {
        &self.0.roots
    }

    async fn change_config(&self, change: impl FnOnce(&Config) -> Config) -> Changes {
        let applied = {
            let _turn = self.0.changing.lock().await;
            self.put_in_force(change(&self.config()))
        };
        applied.await
    }

    fn put_in_force(&self, config: Config) -> impl Future<Output = Changes> + use<> {
        let before = std::mem::replace(&mut *self.lock_config(), config.clone());
        report_faults(&config, Some(&before));
        self.0.system.order(&self.0.system.supervisor.apply, Apply { scope: self.0.id, config })
    }

    fn route<'a>(&self, snapshot: &'a Snapshot, tool: &str) -> Result<&'a Route, Error> {
        snapshot
            .routes
            .get(tool)
            .map(Arc::as_ref)
            .ok_or_else(|| self.unless_shut_down(no_route(snapshot, tool)))
    }

    /// A hub that has shut down knows no names, which is no reason to tell the caller that theirs is wrong.
    fn unless_shut_down(&self, error: Error) -> Error {
        match self.0.snapshots.has_changed() {
            Ok(_) => error,
            Err(_) => Error::new(ErrorKind::Unavailable, "the MCP hub has been shut down"),
        }
    }

    fn lock_config(&self) -> MutexGuard<'_, Config> {
        self.0.config.lock().unwrap_or_else(PoisonError::into_inner)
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

/// Some servers refuse a call without `arguments`.
fn with_arguments(params: Object) -> Result<Object, Error> {
    match params.get("arguments") {
        None => Ok(params.with("arguments", Json::EMPTY_OBJECT)),
        Some(arguments) if arguments.is_object() => Ok(params),
        Some(_) => Err(Error::new(ErrorKind::InvalidRequest, "a tool's `arguments` must be a JSON object")),
    }
}

/// A name that would belong to a server which never listed its tools gets that server's reason.
fn no_route(snapshot: &Snapshot, tool: &str) -> Error {
    let down =
        snapshot.unavailable.iter().find(|(server, _)| tool.starts_with(&snapshot.naming.prefix(server)));
    down.map(|(_, error)| error.clone()).unwrap_or_else(|| {
        let names = snapshot.catalog.iter().map(|tool| tool.name()).filter(|_| tool.len() <= 200);
        Error::unknown(ErrorKind::UnknownTool, tool, suggest(tool, names))
    })
}

fn no_server(snapshot: &Snapshot, server: &str) -> Error {
    let down = snapshot.unavailable.iter().find(|(down, _)| &**down == server);
    down.map(|(_, error)| error.clone()).unwrap_or_else(|| {
        let names = snapshot.servers.iter().map(|view| &*view.member.server.name);
        Error::unknown(ErrorKind::UnknownServer, server, suggest(server, names))
    })
}

/// Logs what is wrong with a config, unless it was wrong before too.
fn report_faults(config: &Config, before: Option<&Config>) {
    for warning in
        config.warnings().iter().filter(|it| before.is_none_or(|before| !before.warnings().contains(it)))
    {
        tracing::warn!("{}", one_line(&warning.to_string()));
    }
    for entry in config.entries() {
        if let Standing::Blocked(reason) = &entry.standing
            && before.is_none_or(|before| !before.entries().contains(entry))
        {
            tracing::warn!("{}", one_line(&format!("server '{}' is blocked: {reason}", entry.name)));
        }
    }
}
