//! Describes a hub, and starts it.

use std::io;
use std::sync::{Arc, Mutex};

use tokio::sync::{SetOnce, watch};

use super::system::{System, real_edges};
use super::{Hub, Scope, report_faults};
use crate::actors::{Advertised, Edges};
use crate::catalog::names::Naming;
use crate::config::Config;
use crate::host::event::Audience;
use crate::messages::registry::{OpenView, Snapshot};
use crate::messages::supervisor::OpenScope;
use crate::protocol::json::Json;

/// Describes a [`Hub`].
#[derive(Debug)]
#[must_use]
pub struct HubBuilder {
    config: Config,
    naming: Naming,
    reserved: Vec<Arc<str>>,
    advertised: Advertised,
}

impl HubBuilder {
    pub(super) fn new(config: Config) -> Self {
        let advertised = Arc::new(SetOnce::from(Json::EMPTY_OBJECT));
        Self { config, naming: Naming::default(), reserved: Vec::new(), advertised }
    }

    /// The names of the host's own tools. A server's tool that would get one of them gets another.
    pub fn reserve_names(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.reserved.extend(names.into_iter().map(|name| name.as_ref().into()));
        self
    }

    /// The MCP `ClientCapabilities` that servers are told of, for a host that answers their questions
    /// itself through [`Hub::request`].
    pub fn advertise(self, capabilities: impl Into<Json>) -> Self {
        Self { advertised: Arc::new(SetOnce::from(capabilities.into())), ..self }
    }

    /// Starts the actors on a thread of their own, and the servers with them. It does not wait for those.
    pub fn start(self) -> io::Result<Hub> {
        let system = System::on_own_thread(self.advertised.clone())?;
        Ok(self.open(system))
    }

    /// Starts the actors on the calling thread, which saves a hop between threads on each call.
    ///
    /// # Panics
    ///
    /// Outside an actix system.
    pub fn start_here(self) -> Hub {
        let edges = real_edges(self.advertised.clone());
        self.start_with(edges)
    }

    #[doc(hidden)]
    pub fn naming(self, naming: Naming) -> Self {
        Self { naming, ..self }
    }

    #[doc(hidden)]
    pub fn start_with(self, edges: Edges) -> Hub {
        self.open(System::on_this_thread(edges))
    }

    fn open(self, system: System) -> Hub {
        open(Arc::new(system), self.config, self.naming, self.reserved)
    }
}

pub(super) fn open(system: Arc<System>, config: Config, naming: Naming, reserved: Vec<Arc<str>>) -> Hub {
    report_faults(&config, None);
    let (id, audience) = (system.new_scope(), Audience::default());
    let ((publisher, snapshots), events) = (watch::channel(Arc::<Snapshot>::default()), audience.entrance());
    let view = OpenView { scope: id, naming, reserved: reserved.clone(), publisher, audience };
    system.supervisor.open.do_send(OpenScope { view, config: config.clone() });
    Hub(Arc::new(Scope {
        id,
        system,
        naming,
        reserved,
        config: Mutex::new(config),
        changing: Default::default(),
        snapshots,
        events,
    }))
}
