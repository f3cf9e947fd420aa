//! Describes a hub, and starts it.

use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, io};

use tokio::sync::{SetOnce, watch};

use super::changes::report_faults;
use super::system::{ConnectorFactory, Extensions, System, real_deps};
use super::{Hub, Scope};
use crate::actors::{Advertised, SystemDeps};
use crate::api::call_hook::{CallHook, CallHooks};
use crate::api::event::ScopeSink;
use crate::api::hooks::prompter::Prompter;
use crate::api::hooks::sampler::Sampler;
use crate::api::hooks::{Hooks, HostHooks};
use crate::api::roots::Roots;
use crate::catalog::names::Naming;
use crate::catalog::tools::Tools;
use crate::config::{Config, User};
use crate::messages::registry::{OpenView, Snapshot};
use crate::messages::supervisor::OpenScope;
use crate::observe::Observer;
use crate::policy::Policy;
use crate::protocol::json::Json;

/// Describes a [`Hub`].
#[must_use]
pub struct HubBuilder {
    config: Config,
    options: ScopeOptions,
    advertising: Advertising,
    extensions: Extensions,
}

/// What a hub's further scopes have in common with it.
#[derive(Clone, Default)]
pub(super) struct ScopeOptions {
    pub naming: Naming,
    reserved: Vec<Arc<str>>,
    host: HostHooks,
    pub roots: Option<Json>,
    pub call_hooks: CallHooks,
    pub user: Option<Arc<User>>,
    /// The scope that a user's follows.
    pub owner: Weak<Scope>,
}

enum Advertising {
    WhatHooksServe,
    Given(Json),
    Later,
}

impl HubBuilder {
    pub(super) fn new(config: Config) -> Self {
        Self {
            config,
            options: ScopeOptions::default(),
            advertising: Advertising::WhatHooksServe,
            extensions: Extensions::default(),
        }
    }

    /// Lets servers ask the user, and lets the user approve writes on untrusted servers. Without it, both
    /// are refused.
    pub fn prompter(mut self, prompter: impl Prompter) -> Self {
        let prompter = Arc::new(prompter);
        self.options.host.prompter = Some(Arc::new(move |prompt| {
            let prompter = prompter.clone();
            Box::pin(async move { prompter.ask(prompt).await })
        }));
        self
    }

    /// Lets servers use the host's model, within the `sampling` limits of their entries.
    pub fn sampler(mut self, sampler: impl Sampler) -> Self {
        let sampler = Arc::new(sampler);
        self.options.host.sampler = Some(Arc::new(move |request| {
            let sampler = sampler.clone();
            Box::pin(async move { sampler.sample(request).await })
        }));
        self
    }

    /// Has `hook` see each tool call, to change or refuse it, and then its outcome. The first that is added is the first
    /// before a call, and the last after it.
    pub fn call_hook(mut self, hook: impl CallHook) -> Self {
        self.options.call_hooks.add(hook);
        self
    }

    /// Records calls and changes of state in the home's history, as the config's `history` keys say. `hermes-mcp history`,
    /// `stats` and the dashboard then show them. [`Hub::shutdown`] waits for the last records to be written.
    #[cfg(feature = "history")]
    pub fn history(self) -> Self {
        self.observer(Arc::new(crate::observe::history::Recorder::new(true)))
    }

    /// For a copy of a server that is started for one call. Its states say nothing about the one that agents use.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn history_of_calls(self) -> Self {
        self.observer(Arc::new(crate::observe::history::Recorder::new(false)))
    }

    /// Exports spans of tool calls, prompts and resource reads over OTLP, if the config's environment or `.env` has
    /// `OTEL_EXPORTER_OTLP_ENDPOINT` or `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT`. It installs no global. A call joins the trace that
    /// [`Caller::meta`](crate::Caller::meta) names as `traceparent`, and [`Hub::shutdown`] waits a second at most for the
    /// last spans.
    #[cfg(feature = "traces")]
    pub fn traces(self) -> Self {
        self.observer(Arc::new(crate::observe::traces::Traces::default()))
    }

    /// The folders that servers are told to work in. Without it, roots are not offered at all.
    pub fn roots(mut self, folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        (self.options.roots, self.options.host.has_roots) = (Some(Roots::result_for(folders)), true);
        self
    }

    /// The names of the host's own tools. A server's tool that would get one of them gets another.
    pub fn reserve_names(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.options.reserved.extend(names.into_iter().map(|name| name.as_ref().into()));
        self
    }

    /// The MCP `ClientCapabilities` that servers are told of, for a host that answers their questions
    /// itself through [`Hub::request`].
    pub fn advertise(self, capabilities: impl Into<Json>) -> Self {
        Self { advertising: Advertising::Given(capabilities.into()), ..self }
    }

    /// Starts the actors on a thread of their own, and the servers with them. It does not wait for those.
    pub fn start(self) -> io::Result<Hub> {
        let system = System::on_own_thread(self.advertised(), self.extensions.clone())?;
        Ok(self.open(system))
    }

    /// Starts the actors on the calling thread, which saves a hop between threads on each call.
    ///
    /// # Panics
    ///
    /// Outside an actix system.
    pub fn start_here(self) -> Hub {
        let deps = real_deps(self.advertised());
        self.start_with(deps)
    }

    /// Servers are started, but not greeted until [`Hub::advertise`].
    #[doc(hidden)]
    pub fn advertise_later(self) -> Self {
        Self { advertising: Advertising::Later, ..self }
    }

    #[doc(hidden)]
    pub fn naming(mut self, naming: Naming) -> Self {
        self.options.naming = naming;
        self
    }

    #[doc(hidden)]
    pub fn policy(mut self, policy: Arc<dyn Policy>) -> Self {
        self.extensions.policies.add(policy);
        self
    }

    #[doc(hidden)]
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.extensions.observers.add(observer);
        self
    }

    #[doc(hidden)]
    pub fn connector(mut self, factory: ConnectorFactory) -> Self {
        self.extensions.connector = Some(factory);
        self
    }

    #[doc(hidden)]
    pub fn start_with(self, deps: SystemDeps) -> Hub {
        let system = System::on_this_thread(deps, self.extensions.clone());
        self.open(system)
    }

    pub(super) fn for_user(mut self, user: Option<Arc<User>>) -> Self {
        self.options.user = user;
        self
    }

    fn advertised(&self) -> Advertised {
        Arc::new(SetOnce::new_with(match &self.advertising {
            Advertising::WhatHooksServe => Some(self.options.host.capabilities()),
            Advertising::Given(capabilities) => Some(capabilities.clone()),
            Advertising::Later => None,
        }))
    }

    fn open(self, system: System) -> Hub {
        open(Arc::new(system), self.config, self.options)
    }
}

impl fmt::Debug for HubBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HubBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}

pub(super) fn open(system: Arc<System>, config: Config, options: ScopeOptions) -> Hub {
    if options.user.is_none() {
        report_faults(&config, None);
        system.observers.notify(|observer| observer.hub_opened(&config));
    }
    system.budget.set_limit(config.settings().memory_budget);
    let (id, sink) = (system.new_scope(), ScopeSink::default());
    let empty =
        Snapshot { tools: Tools { series: fastrand::u64(..), ..Tools::default() }, ..Snapshot::default() };
    let ((publisher, snapshots), events) = (watch::channel(Arc::new(empty)), sink.source());
    let roots = sink.roots.clone();
    options.roots.iter().for_each(|given| roots.set(given.clone()));
    let user = options.user.as_ref().map(|user| user.id.clone());
    let hooks = Hooks::new(options.host.clone(), user, roots.clone(), system.runtime.clone());
    let view =
        OpenView { scope: id, naming: options.naming, reserved: options.reserved.clone(), publisher, sink };
    let (user, owner) = (options.user.clone(), options.owner.upgrade().map(|owner| owner.id));
    system.supervisor.open.do_send(OpenScope { view, config: config.clone(), user, owner });
    let (config, changing, subscriptions) = (Mutex::new(config), Default::default(), Mutex::default());
    Hub(Arc::new(Scope {
        id,
        system,
        options,
        hooks,
        roots,
        config,
        changing,
        snapshots,
        events,
        subscriptions,
        users: Mutex::default(),
        is_shut_down: false.into(),
    }))
}
