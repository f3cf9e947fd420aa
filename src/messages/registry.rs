//! What the `Registry` receives, and the snapshots that it publishes.

use std::sync::{Arc, OnceLock};

use actix::Message;
use foldhash::HashMap;
use tokio::sync::watch;

use super::connection::CallHandle;
use crate::api::error::Error;
use crate::api::event::ScopeSink;
use crate::api::failure::Failure;
use crate::builtin_tools::index::Index;
use crate::builtin_tools::utility::Utility;
use crate::catalog::definition::ToolDefinition;
use crate::catalog::listing::Listing;
use crate::catalog::names::Naming;
use crate::catalog::tools::{Tool, Tools};
use crate::config::rules::{Rules, ToolRules};
use crate::config::{Provider, Server, Settings};

handle! {
    /// The registry as connections see it.
    Registrar { register: Register, deregister: Deregister, start_failed: StartFailed }
}

handle! {
    /// The registry as the supervisor sees it.
    ViewHandle { open: OpenView, define: Define, cache_loaded: CacheLoaded, unlisted: Unlisted, close: CloseView, flush: Flush }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

/// Gives a scope its own view of the registry.
#[derive(Message)]
#[rtype(result = "()")]
pub struct OpenView {
    pub scope: ScopeId,
    pub naming: Naming,
    /// The names of the host's own tools.
    pub reserved: Vec<Arc<str>>,
    pub publisher: watch::Sender<Arc<Snapshot>>,
    pub sink: ScopeSink,
}

/// Says which servers a scope has, in config order.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Define {
    pub scope: ScopeId,
    pub scoped_servers: Vec<Arc<ScopedServer>>,
    /// Entries that cannot be started, with the reason.
    pub blocked: Vec<(Arc<str>, Failure)>,
    pub settings: Settings,
}

/// Whatever the cache had for a scope's servers has been registered.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct CacheLoaded(pub ScopeId);

/// These servers were started in an earlier launch, and did not list.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Unlisted(pub Vec<ConnectionId>);

/// An attempt to connect has failed. There may be more.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct StartFailed(pub ConnectionId);

/// A scope's entry, and the connection that serves it.
pub struct ScopedServer {
    pub server: Arc<Server>,
    pub connection: ConnectionId,
    pub calls: CallHandle,
}

#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct CloseView(pub ScopeId);

/// Offers a server's tools, in place of any that it offered before.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Register {
    pub connection: ConnectionId,
    pub listing: Arc<Listing>,
}

/// Withdraws a server's tools. Their routes stay, so that a call to one learns why.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Deregister {
    pub connection: ConnectionId,
    pub cause: Failure,
}

/// Answered once everything that the registry has received is published.
#[derive(Debug, Message)]
#[rtype(result = "()")]
pub struct Flush;

/// One scope's view at one moment.
#[derive(Default)]
pub struct Snapshot {
    pub tools: Tools,
    /// The servers' tools. They are `tools` too, unless tool search stands in for them.
    pub catalog: Arc<[Tool]>,
    /// Of `catalog`, once it has been searched. Snapshots with the same catalog share it.
    pub search_index: Arc<OnceLock<Index>>,
    /// The tools that only an app may call. They are in neither `tools` nor `catalog`.
    pub app_tools: Vec<Tool>,
    pub max_result_chars: usize,
    /// The first listing is complete, or has waited long enough.
    pub is_settled: bool,
    /// No server that is awaited is missing, so lists can go out. A call to an unknown
    /// name waits for `is_settled`, which may come later.
    pub is_listable: bool,
    pub naming: Naming,
    /// The `schemas` setting.
    pub schemas: Provider,
    pub rules: Rules,
    pub routes: HashMap<Arc<str>, Arc<Route>>,
    pub servers: Vec<ServerView>,
    /// Parked and blocked servers, with the error that a call to them gets.
    pub unavailable: Vec<(Arc<str>, Error)>,
}

/// Where a public name leads.
pub struct Route {
    pub scoped: Arc<ScopedServer>,
    pub definition: Arc<ToolDefinition>,
    /// It differs from its pin, so it is not on offer.
    pub is_held: bool,
    pub rules: ToolRules,
    /// The rules always deny it, so it is not on offer. It has a route so that a call learns why.
    pub is_denied: bool,
    /// Set if the tool is ours and not the server's.
    pub utility: Option<Utility>,
    /// The tool that reads resources from the same server.
    pub reader: Option<Arc<str>>,
}

pub struct ServerView {
    pub scoped: Arc<ScopedServer>,
    pub listing: Option<Arc<Listing>>,
    /// Whether a list waits for it while it starts. One that has failed to start would only hold up the rest.
    pub is_awaited: bool,
    pub tools_offered: usize,
    pub notes: Vec<String>,
}

impl Route {
    pub fn is_offered(&self) -> bool {
        !self.is_held && !self.is_denied
    }
}

impl Snapshot {
    /// Whether a call by this name can be routed, or refused, without waiting for the first listing.
    pub fn knows(&self, tool: &str) -> bool {
        self.is_settled || self.routes.contains_key(tool)
    }

    /// Whether callers may have been given other names for some parameters.
    pub fn may_rename(&self) -> bool {
        self.naming == Naming::Library || self.schemas != Provider::Mcp
    }

    /// The servers whose tools may yet come, or come back.
    pub fn awaited(&self) -> Arc<[Arc<str>]> {
        let silent = self.servers.iter().filter(|view| view.listing.is_none());
        let down = self.unavailable.iter().map(|(server, _)| server);
        silent.map(|view| &view.scoped.server.name).chain(down).cloned().collect()
    }

    /// Blocks while it is built.
    pub(crate) fn search_index(&self) -> &Index {
        self.search_index.get_or_init(|| Index::new(&self.catalog))
    }

    pub fn server(&self, name: &str) -> Option<&ServerView> {
        self.servers.iter().find(|view| &*view.scoped.server.name == name)
    }
}
