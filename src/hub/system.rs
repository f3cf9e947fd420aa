//! The running actors, and the thread that they run on.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use actix::{Message, Recipient};
use tokio::runtime;
use tokio::sync::oneshot;

use super::pending::Pending;
use crate::actors::{self, Advertised, SystemDeps, discovery_lock, restart};
use crate::catalog::cache::{DiskCache, IsProbed};
use crate::messages::registry::ScopeId;
use crate::messages::supervisor::{Shutdown, SupervisorHandle};
use crate::observe::Observers;
use crate::policy::Policies;
use crate::transport::{Connector, Transports};
use crate::util::budget::MemoryBudget;
use crate::util::runtime::start_thread;

/// Makes the transports, from the built-in ones. It runs on the actors' thread.
pub(crate) type ConnectorFactory = Arc<dyn Fn(Rc<dyn Connector>) -> Rc<dyn Connector> + Send + Sync>;

/// What features plug into a system, and all its scopes share.
#[derive(Clone, Default)]
pub(crate) struct Extensions {
    pub policies: Policies,
    pub observers: Observers,
    pub connector: Option<ConnectorFactory>,
}

pub(crate) struct System {
    pub policies: Policies,
    pub observers: Observers,
    pub pending: Arc<Pending>,
    pub supervisor: SupervisorHandle,
    pub advertised: Advertised,
    pub is_probed: IsProbed,
    pub budget: MemoryBudget,
    pub runtime: runtime::Handle,
    scopes: AtomicU64,
    /// Dropping it lets the actors' own thread end.
    _in_use: Option<oneshot::Sender<()>>,
}

impl System {
    pub(crate) fn on_this_thread(
        mut deps: SystemDeps,
        Extensions { policies, observers, connector }: Extensions,
    ) -> Self {
        if let Some(make) = connector {
            deps.connector = make(deps.connector);
        }
        let (advertised, is_probed, budget) =
            (deps.advertised.clone(), deps.is_probed.clone(), deps.budget.clone());
        let supervisor = SupervisorHandle::of(&restart::supervise(actors::assemble(deps, observers.clone())));
        Self {
            policies,
            observers,
            pending: Arc::default(),
            supervisor,
            advertised,
            is_probed,
            budget,
            runtime: runtime::Handle::current(),
            scopes: AtomicU64::new(0),
            _in_use: None,
        }
    }

    pub(crate) fn on_own_thread(advertised: Advertised, extensions: Extensions) -> io::Result<Self> {
        start_thread("hermes-mcp", move || {
            let (in_use, unused) = oneshot::channel();
            let system =
                Self { _in_use: Some(in_use), ..Self::on_this_thread(real_deps(advertised), extensions) };
            let shutdown = system.supervisor.shutdown.clone();
            let until_unused = async move {
                let _ = unused.await;
                let _ = shutdown.send(Shutdown(None)).await;
            };
            (system, until_unused)
        })
    }

    pub(crate) fn new_scope(&self) -> ScopeId {
        ScopeId(self.scopes.fetch_add(1, Ordering::Relaxed))
    }

    /// Sends a message now, to be acted on even if the future is dropped. Actix would skip it in that case.
    pub(crate) fn order<M>(
        &self,
        recipient: &Recipient<M>,
        message: M,
    ) -> impl Future<Output = M::Result> + use<M>
    where
        M: Message<Result: Default + Send> + Send + 'static,
    {
        // A fresh sender is never held back by a full mailbox, so orders keep their sequence.
        let reply = self.runtime.spawn(recipient.clone().send(message));
        async { reply.await.ok().and_then(Result::ok).unwrap_or_default() }
    }

    /// Runs `work` for a caller that may have no runtime, and drops it with the future. `None` if ours has ended.
    #[cfg(feature = "oauth")]
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let wanted = tokio_util::sync::CancellationToken::new();
        let _while_awaited = wanted.clone().drop_guard();
        self.runtime.spawn(wanted.run_until_cancelled_owned(work)).await.ok().flatten()
    }

    /// Runs blocking work for a caller that may have no runtime. `None` if ours has ended.
    pub(crate) async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        self.runtime.spawn_blocking(work).await.ok()
    }
}

pub(crate) fn real_deps(advertised: Advertised) -> SystemDeps {
    let (budget, is_probed) = (MemoryBudget::default(), IsProbed::default());
    SystemDeps {
        connector: Rc::new(Transports::new(budget.clone())),
        budget,
        cache: Rc::new(DiskCache { is_probed: is_probed.clone() }),
        is_probed,
        locker: Rc::new(discovery_lock::lock_file),
        advertised,
        seed: fastrand::u64(..),
    }
}
