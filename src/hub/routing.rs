//! From a public name to its connection, or to the reason why there is none.

use std::sync::Arc;

use bytestring::ByteString;

use super::{Exchange, Hub};
use crate::api::caller::Caller;
use crate::api::error::{Error, ErrorKind};
use crate::messages::registry::{Route, Snapshot};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;
use crate::util::suggest::suggest;

impl Hub {
    #[cfg(feature = "cli")]
    pub(crate) fn knows(&self, tool: &str) -> bool {
        self.0.snapshots.borrow().knows(tool)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn has_route(&self, tool: &str) -> bool {
        self.0.snapshots.borrow().routes.contains_key(tool)
    }

    pub(crate) async fn await_route(&self, tool: &str) {
        let _ = self.0.snapshots.clone().wait_for(|snapshot| snapshot.knows(tool)).await;
    }

    /// Sends the call before it returns, so that calls keep their order.
    #[cfg(feature = "cli")]
    pub(crate) fn begin_call(&self, tool: &str, params: Object, caller: Caller) -> Result<Exchange, Error> {
        let snapshot = self.0.snapshots.borrow();
        self.begin_routed(&snapshot, self.route(&snapshot, tool)?, params, caller)
    }

    pub(super) fn begin_routed(
        &self,
        snapshot: &Snapshot,
        route: &Route,
        mut params: Object,
        caller: Caller,
    ) -> Result<Exchange, Error> {
        let caller = self.attach_hooks(caller);
        if let Some(utility) = route.utility {
            return Ok(self.begin_utility(&route.scoped, utility, &params, caller));
        }
        params.set("name", route.definition.quoted_name.clone());
        if snapshot.may_rename()
            && let Some(restored) = params.get("arguments").and_then(|it| route.definition.restore_names(it))
        {
            params.set("arguments", restored);
        }
        let (method, tool) = (ByteString::from_static(method::CALL_TOOL), route.definition.name.clone());
        Ok(Exchange::begin(&route.scoped, method, with_arguments(params)?, Some(tool), caller))
    }

    pub(crate) fn begin_request(
        &self,
        server: &str,
        method: ByteString,
        params: Object,
        caller: Caller,
    ) -> Result<Exchange, Error> {
        let caller = self.attach_hooks(caller);
        let snapshot = self.snapshot();
        let scoped = &snapshot
            .server(server)
            .ok_or_else(|| self.unless_shut_down(no_server(&snapshot, server)))?
            .scoped;
        if method != method::CALL_TOOL {
            return Ok(Exchange::begin(scoped, method, params, None, caller));
        }
        let tool = params.text("name").unwrap_or_default();
        if !scoped.server.filter.allows(&tool) {
            return Err(Error::unknown(ErrorKind::UnknownTool, &tool, None));
        }
        Ok(Exchange::begin(scoped, method, with_arguments(params)?, Some((*tool).into()), caller))
    }

    /// A caller that does not answer questions itself gets the host's hooks.
    pub(super) fn attach_hooks(&self, mut caller: Caller) -> Caller {
        if let (None, Some(hooks)) = (&caller.capabilities, &self.0.hooks) {
            (caller.capabilities, caller.hooks) = (Some(hooks.capabilities.clone()), Some(hooks.clone()));
        }
        caller
    }

    pub(super) fn route<'a>(&self, snapshot: &'a Snapshot, tool: &str) -> Result<&'a Route, Error> {
        snapshot
            .routes
            .get(tool)
            .map(Arc::as_ref)
            .ok_or_else(|| self.unless_shut_down(no_route(snapshot, tool)))
    }

    /// A hub that has shut down knows no names, which is no reason to tell the caller that theirs is wrong.
    pub(super) fn unless_shut_down(&self, error: Error) -> Error {
        match self.0.snapshots.has_changed() {
            Ok(_) => error,
            Err(_) => Error::shut_down(),
        }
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
pub(super) fn no_route(snapshot: &Snapshot, tool: &str) -> Error {
    let down =
        snapshot.unavailable.iter().find(|(server, _)| tool.starts_with(&snapshot.naming.prefix(server)));
    down.map(|(_, error)| error.clone()).unwrap_or_else(|| {
        let names = snapshot.catalog.iter().map(|tool| tool.name()).filter(|_| tool.len() <= 200);
        Error::unknown(ErrorKind::UnknownTool, tool, suggest(tool, names))
    })
}

pub(super) fn no_server(snapshot: &Snapshot, server: &str) -> Error {
    let down = snapshot.unavailable.iter().find(|(down, _)| &**down == server);
    down.map(|(_, error)| error.clone()).unwrap_or_else(|| {
        let names = snapshot.servers.iter().map(|view| &*view.scoped.server.name);
        Error::unknown(ErrorKind::UnknownServer, server, suggest(server, names))
    })
}
