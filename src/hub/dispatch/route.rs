//! Waiting for a name's route, and the reason why it has none.

use std::sync::Arc;

use crate::api::error::{Error, ErrorKind};
use crate::hub::Hub;
use crate::messages::connection::Revive;
use crate::messages::registry::{ScopedServer, Snapshot};
use crate::util::suggest::suggest;

impl Hub {
    /// Completes once a call by this name can be routed or refused.
    pub(crate) async fn await_route(&self, tool: &str) {
        let _ = self.0.snapshots.clone().wait_for(|snapshot| snapshot.knows(tool)).await;
    }

    /// Completes once a request to this server can be routed or refused.
    pub(crate) async fn await_server(&self, server: &str) {
        let is_known = |snapshot: &Arc<Snapshot>| snapshot.is_settled || snapshot.server(server).is_some();
        let _ = self.0.snapshots.clone().wait_for(is_known).await;
    }

    pub(crate) fn server_in(&self, snapshot: &Snapshot, server: &str) -> Result<Arc<ScopedServer>, Error> {
        let scoped = snapshot.server(server).map(|view| view.scoped.clone());
        scoped.ok_or_else(|| self.unless_shut_down(no_server(snapshot, server)))
    }

    pub(super) fn unknown_tool(&self, snapshot: &Snapshot, tool: &str) -> Error {
        let server = unavailable_owner(snapshot, tool).and_then(|(server, _)| snapshot.server(server));
        server.inspect(|view| view.scoped.calls.revive.do_send(Revive));
        self.unless_shut_down(
            self.denial_of_owner(snapshot, tool).unwrap_or_else(|| no_route(snapshot, tool)),
        )
    }

    /// A server that the rules deny altogether has no routes.
    fn denial_of_owner(&self, snapshot: &Snapshot, tool: &str) -> Option<Error> {
        self.lock_config().servers().find_map(|server| {
            let tool = tool.strip_prefix(&snapshot.naming.prefix(&server.name))?;
            let denial = snapshot.rules.denial_of_server(&server.name)?;
            // An agent that has servers of its own is not to learn the names of others by guessing.
            (denial.rule.is_some() || snapshot.servers.is_empty())
                .then(|| Error::denied(&server.name, tool, &denial.reason))
        })
    }

    /// A hub that has shut down knows no names, which is no reason to tell the caller that theirs is wrong.
    pub(crate) fn unless_shut_down(&self, error: Error) -> Error {
        match self.0.snapshots.has_changed() {
            Ok(_) => error,
            Err(_) => Error::shut_down(),
        }
    }
}

/// A name that would belong to a server which never listed its tools gets that server's reason.
pub(super) fn no_route(snapshot: &Snapshot, tool: &str) -> Error {
    unavailable_owner(snapshot, tool).map(|(_, error)| error.clone()).unwrap_or_else(|| {
        let names = snapshot.catalog.iter().map(|tool| tool.name()).filter(|_| tool.len() <= 200);
        Error::unknown(ErrorKind::UnknownTool, tool, suggest(tool, names))
    })
}

fn unavailable_owner<'a>(snapshot: &'a Snapshot, tool: &str) -> Option<&'a (Arc<str>, Error)> {
    snapshot.unavailable.iter().find(|(server, _)| tool.starts_with(&snapshot.naming.prefix(server)))
}

pub(crate) fn no_server(snapshot: &Snapshot, server: &str) -> Error {
    let down = snapshot.unavailable.iter().find(|(down, _)| &**down == server);
    down.map(|(_, error)| error.clone()).unwrap_or_else(|| {
        let names = snapshot.servers.iter().map(|view| &*view.scoped.server.name);
        Error::unknown(ErrorKind::UnknownServer, server, suggest(server, names))
    })
}
