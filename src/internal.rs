//! What the binary, the tests and the fuzz targets use beside the public API. None of it carries a promise.

pub mod actors {
    pub use crate::actors::SystemDeps;
    pub use crate::actors::connection::{Connection, ConnectionDeps, ConnectionInit};
    pub use crate::actors::discovery_lock::DiscoveryLock;
    pub use crate::actors::keepalive::Keepalive;
    pub use crate::actors::registry::Registry;
    pub use crate::actors::restart::supervise;
    pub use crate::actors::supervisor::{Supervisor, SupervisorDeps};
}

pub mod api {
    pub use crate::api::event::ScopeSink;
    pub use crate::api::failure::Failure;
    pub use crate::api::roots::Roots;
}

#[cfg(feature = "oauth")]
pub mod auth {
    pub use crate::auth::{Logout, Store, can_log_in, logout, tokens_changed};
}

pub mod catalog {
    pub use crate::catalog::cache::ListingCache;
    #[cfg(feature = "cli")]
    pub use crate::catalog::cache::last_listing;
    pub use crate::catalog::definition::ToolDefinition;
    pub use crate::catalog::listing::Listing;
    pub use crate::catalog::names::Naming;
    pub use crate::catalog::pins::Pins;
    pub use crate::catalog::scan::Findings;
    pub use crate::catalog::schema::{Renames, derive, without_hidden_text};
    pub use crate::catalog::schema_report;
}

pub mod config {
    pub use crate::config::dialect::duplicates::names_our_program;
    pub use crate::config::dialect::{
        Context, Conversion, Converted, convert_file, convert_snippet, each_string,
    };
    pub use crate::config::files::file::decode;
    pub use crate::config::rules;
    pub use crate::config::{
        CallSettings, Concurrency, ConnectionSettings, Endpoint, EntryState, EraChoice, HistorySettings,
        LINEAGE, Launch, OWN_FILE, PROJECT_FILE, RemoteLaunch, RemoteTransport, Retries, Selection, Server,
        ServerEntry, Settings, StdioLaunch, ToolFilter, Trust, Verification, Wrapped, are_wrapping,
        default_file, own_executable, wrapped_command, wrapped_sandbox,
    };
    pub use crate::config::{HostPattern, Network, Sandbox};
    #[cfg(feature = "cli")]
    pub use crate::config::{ManagedEntry, SandboxFlags, edit};
}

#[cfg(feature = "cli")]
pub mod gateway {
    pub use crate::gateway::ClientMode;
    pub use crate::gateway::admin::control;
    pub use crate::gateway::admin::reload::Reloader;
    pub use crate::gateway::serve::{daemon, http, stdio};
}

pub mod hub {
    pub use crate::hub::{one_attempt, probe, warm};
}

pub mod lifecycle {
    pub use crate::lifecycle::state::Fault;
}

pub mod messages {
    pub use crate::messages::connection::{
        Activity, Call, CallHandle, CallId, Cancel, ControlHandle, CooldownEnded, Discover, FromTransport,
        Generation, Health, HealthHandle, HealthReport, Inspect, NeedsStart, Probe, ProbeKind, Reconnect,
        Recycle, Report, Resume, Retire, Revive, Step, UpdateSettings, UseCachedListing,
    };
    pub use crate::messages::discovery_lock::{Acquire, LockHandle, LockTicket, Release};
    pub use crate::messages::keepalive::{KeepaliveHandle, KeepaliveInit, ProbeNow, StopKeepalive};
    pub use crate::messages::registry::{
        CacheLoaded, CloseView, ConnectionId, Define, Deregister, Flush, OpenView, Register, Registrar,
        ScopeId, ScopedServer, Snapshot, StartFailed, Unlisted, ViewHandle,
    };
    pub use crate::messages::supervisor::{Apply, DiscoverServers, OpenScope, Restart, Shutdown};
}

pub mod observe {
    #[cfg(feature = "cli")]
    pub use crate::observe::call_log::{CALL_LOG, CallLog};
    #[cfg(feature = "cli")]
    pub use crate::observe::metrics::Metrics;
    #[cfg(feature = "history")]
    pub mod history {
        pub use crate::observe::history::*;
    }
    #[cfg(feature = "cli")]
    pub use crate::observe::traces::check_trace_variables;
    pub use crate::observe::{CallRecord, Observer, Observers, StateChange};
}

pub mod policy {
    pub use crate::policy::{Approval, CallInfo, Permit, Policies, Policy};
}

pub mod protocol {
    pub use crate::protocol::codec::{Line, Lines};
    pub use crate::protocol::decode::{Incoming, decode};
    pub use crate::protocol::era::Revision;
    pub use crate::protocol::frame::Frame;
    pub use crate::protocol::handshake::ServerInfo;
    pub use crate::protocol::json::Object;
    pub use crate::protocol::outbox::Receipt;
}

pub mod render {
    pub use crate::render::arguments::for_approval;
    pub use crate::render::invisible::strip_description;
    pub use crate::render::redact::Redactor;
    pub use crate::render::repair_result;
    pub use crate::render::text::{one_line, printable, printable_json, shorten};
}

#[cfg(feature = "cli")]
pub mod sys {
    pub use crate::sys::sandbox::Abilities;
    pub use crate::sys::signals::{Reloads, stop};
    pub use crate::sys::terminal::{SavedModes, discard_typed};
    pub use crate::sys::{conventions, daemon, descriptors, disk, places, ports};
}

pub mod fork {
    pub use crate::sys::watchdog::inherited_watchdog_pipes;
}

pub mod transport {
    pub use crate::transport::stdio::log;
    pub use crate::transport::{Connector, Delivery, Teardown, Transport, TransportEvent};
}

pub mod util {
    pub use crate::util::budget::MemoryBudget;
    pub use crate::util::glob::Glob;
    pub use crate::util::offload::off_thread;
    #[cfg(feature = "cli")]
    pub use crate::util::random::secret;
    pub use crate::util::runtime::new_runtime;
    pub use crate::util::slug::{digest, name_of_url};
    pub use crate::util::suggest::suggest;
    pub use crate::util::sync::lock;
}
