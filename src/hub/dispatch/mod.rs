//! The one path of a request, from the library, the gateway or a command: resolve the route once, ask the
//! policies, send, observe.

pub(crate) mod exchange;
mod record;
pub(crate) mod route;
mod search;

use std::future::ready;
use std::hash::BuildHasher;
use std::mem::take;
use std::sync::Arc;

use bytestring::ByteString;
use foldhash::quality::FixedState;
use futures_util::future::BoxFuture;

use self::exchange::paging::FollowUp;
use self::exchange::{Exchange, NamedTool, Outcome};
use self::search::{Lookup, SearchRoute};
use super::Hub;
use crate::api::call_hook::ToolCall;
use crate::api::caller::Caller;
use crate::api::error::{Error, ErrorKind};
use crate::builtin_tools::common::refusal;
use crate::config::rules::ToolRules;
use crate::messages::registry::{Route, ScopedServer, Snapshot};
use crate::observe::{Ending, ObservedCall};
use crate::protocol::json::{Json, Object};
use crate::protocol::method;

/// One request, from its arrival until its caller has the outcome. Dropping it ends the observers' record.
pub(crate) struct CallContext {
    /// The public name, for a call through tool search that of the inner tool. In a request to a server, its own.
    pub tool: ByteString,
    pub is_through_search: bool,
    /// The one in which the route was looked up. A reload after the call has left does not change it.
    pub snapshot: Arc<Snapshot>,
    target: Target,
    params: Object,
    caller: Caller,
    pub(super) observed: Option<Box<ObservedCall>>,
}

enum Target {
    Tool(Arc<Route>),
    /// The name has no route, or none before the first listing.
    Unknown,
    /// The hub answers by itself.
    Search(Box<Lookup>),
    Server {
        server: Result<Arc<ScopedServer>, Error>,
        method: ByteString,
    },
}

/// A request that has left the hub. Dropping it cancels the request.
pub(crate) enum Dispatched {
    Sent(Exchange),
    /// It is answered, or refused, without a server.
    Local(BoxFuture<'static, Result<Json, Error>>),
}

impl Hub {
    /// A call by public name. `snapshot` is the one that the caller has checked the request against, if any.
    pub(crate) fn tool_call(
        &self,
        snapshot: Option<Arc<Snapshot>>,
        tool: ByteString,
        mut params: Object,
        mut caller: Caller,
    ) -> CallContext {
        let snapshot = snapshot.unwrap_or_else(|| self.snapshot());
        let search = self.search_route(&snapshot, &tool, &mut params, &mut caller);
        let is_through_search = search.is_some();
        let (target, tool) = match search {
            None => (Target::of(&snapshot, &tool), tool),
            Some(SearchRoute::Tool(inner)) => (Target::of(&snapshot, &inner), inner.into()),
            Some(SearchRoute::Hub(lookup)) => (Target::Search(Box::new(lookup)), tool),
        };
        self.observe(CallContext {
            tool,
            is_through_search,
            snapshot,
            target,
            params,
            caller,
            observed: None,
        })
    }

    /// A request of any kind to a server. A `tools/call` names its tool as the server does.
    pub(crate) fn server_request(
        &self,
        server: &str,
        method: ByteString,
        params: Object,
        caller: Caller,
    ) -> CallContext {
        let (snapshot, is_tool_call) = (self.snapshot(), method == method::CALL_TOOL);
        let tool = params.text("name").filter(|_| is_tool_call).unwrap_or_default();
        let target = Target::Server { server: self.server_in(&snapshot, server), method };
        let call =
            CallContext { tool, is_through_search: false, snapshot, target, params, caller, observed: None };
        if is_tool_call { self.observe(call) } else { call }
    }

    /// [`Hub::server_request`] and [`Hub::dispatch`], for a request that no observer follows.
    pub(crate) fn send_request(
        &self,
        server: &str,
        method: &'static str,
        params: Object,
        caller: Caller,
    ) -> Dispatched {
        self.dispatch(&mut self.server_request(server, ByteString::from_static(method), params, caller))
    }

    /// For a call by name that cannot be sent at once: waits until the name is known, and takes its route as it is then.
    pub(crate) async fn resolve(&self, call: &mut CallContext) -> Result<(), Error> {
        call.caller.unless_cancelled(self.await_route(&call.tool)).await?;
        call.snapshot = self.snapshot();
        call.target = Target::of(&call.snapshot, &call.tool);
        call.record_route();
        Ok(())
    }

    /// Sends the request before it returns, so that requests keep their order.
    pub(crate) fn dispatch(&self, call: &mut CallContext) -> Dispatched {
        let (params, caller) = (take(&mut call.params), self.attach_hooks(take(&mut call.caller)));
        let sent = match &call.target {
            // A client cannot see what a model calls through tool search, so it cannot keep it from an app's tools.
            Target::Tool(route) if call.is_through_search && !route.definition.app.is_for_model => Err(
                Error::denied(&route.scoped.server.name, &route.definition.name, "it is only for its app"),
            ),
            Target::Tool(route) => self.send_to_tool(&call.snapshot, route, params, caller),
            Target::Unknown => Err(self.unknown_tool(&call.snapshot, &call.tool)),
            Target::Search(lookup) => {
                let (hub, lookup) = (self.clone(), (**lookup).clone());
                Ok(Dispatched::Local(Box::pin(
                    async move { caller.unless_cancelled(hub.look_up(lookup)).await? },
                )))
            }
            Target::Server { server: Ok(server), method } => {
                let rules = (*method == method::CALL_TOOL)
                    .then(|| call.snapshot.rules.for_tool(&server.server.name, &call.tool));
                self.send(
                    server,
                    method.clone(),
                    rules.as_ref().map(|rules| ((*call.tool).into(), rules)),
                    params,
                    caller,
                )
            }
            Target::Server { server: Err(error), .. } => Err(error.clone()),
        };
        sent.unwrap_or_else(|error| {
            tracing::debug!(
                tool = format!("{:.200}", call.tool),
                "a request is refused: {}",
                error.kind().code()
            );
            Dispatched::Local(Box::pin(ready(Err(error))))
        })
    }

    fn send_to_tool(
        &self,
        snapshot: &Snapshot,
        route: &Route,
        mut params: Object,
        caller: Caller,
    ) -> Result<Dispatched, Error> {
        if let Some(utility) = route.utility {
            // Bad arguments are answered without waking the server.
            return Ok(match utility.params(&params.object("arguments").unwrap_or_default()) {
                Ok(params) => Dispatched::Sent(
                    FollowUp::utility(&self.0.system, utility, caller).begin(&route.scoped, params),
                ),
                Err(mistake) => Dispatched::Local(Box::pin(ready(Ok(refusal(&mistake))))),
            });
        }
        params.set("name", route.definition.quoted_name.clone());
        if snapshot.may_rename()
            && let Some(restored) = params.get("arguments").and_then(|it| route.definition.restore_names(it))
        {
            params.set("arguments", restored);
        }
        let (method, tool) = (ByteString::from_static(method::CALL_TOOL), route.definition.name.clone());
        self.send(&route.scoped, method, Some((tool, &route.rules)), params, caller)
    }

    fn send(
        &self,
        server: &Arc<ScopedServer>,
        method: ByteString,
        tool: Option<(Arc<str>, &ToolRules)>,
        params: Object,
        caller: Caller,
    ) -> Result<Dispatched, Error> {
        let params = if tool.is_some() { with_arguments(unambiguous(params))? } else { params };
        let tool = tool.map(|(name, rules)| NamedTool { name, rules, scope: self.0.id });
        Ok(Dispatched::Sent(Exchange::begin(&self.0.system, server, method, tool, params, caller)))
    }

    /// A caller that does not answer questions itself gets the host's hooks.
    pub(super) fn attach_hooks(&self, mut caller: Caller) -> Caller {
        if self.0.options.user.is_some() {
            // A host may number each user's conversations from one.
            caller.conversation = FixedState::default().hash_one((self.0.id.0, caller.given_conversation));
        }
        if let (None, Some(hooks)) = (&caller.capabilities, &self.0.hooks) {
            (caller.capabilities, caller.hooks) = (Some(hooks.capabilities.clone()), Some(hooks.clone()));
        }
        caller
    }
}

impl Target {
    fn of(snapshot: &Snapshot, tool: &str) -> Self {
        snapshot.routes.get(tool).cloned().map_or(Self::Unknown, Self::Tool)
    }
}

impl CallContext {
    /// Whether it can be sent, or refused, without waiting for the first listing.
    pub(crate) fn is_resolved(&self) -> bool {
        self.snapshot.is_settled || !self.is_unknown()
    }

    pub(crate) fn is_unknown(&self) -> bool {
        matches!(self.target, Target::Unknown)
    }

    pub(crate) fn route(&self) -> Option<&Route> {
        match &self.target {
            Target::Tool(route) => Some(route),
            _ => None,
        }
    }

    pub(crate) fn server(&self) -> Option<&Arc<str>> {
        match &self.target {
            Target::Tool(route) => Some(&route.scoped.server.name),
            Target::Server { server: Ok(scoped), .. } => Some(&scoped.server.name),
            _ => None,
        }
    }

    /// For a call whose name has no route, and stands for this tool.
    #[cfg(feature = "cli")]
    pub(crate) fn set_route(&mut self, route: Arc<Route>) {
        self.target = Target::Tool(route);
        self.record_route();
    }

    pub(super) fn as_tool_call(&self, user: Option<Arc<str>>) -> ToolCall {
        ToolCall {
            name: self.tool.to_string(),
            server: self.server().map(ToString::to_string).unwrap_or_default(),
            raw_name: self.route().map_or(self.tool.to_string(), |route| route.definition.name.to_string()),
            user,
            arguments: self.params.get("arguments").cloned().unwrap_or(Json::EMPTY_OBJECT),
            caller: self.caller.clone(),
        }
    }

    /// Takes over what hooks may change.
    pub(super) fn adopt(&mut self, call: &ToolCall) {
        self.params.set("arguments", call.arguments.clone());
        // A caller that is made anew must not lift what tool search has imposed.
        let may_only_read = self.caller.may_only_read;
        let span = self.caller.span.take();
        self.caller = call.caller.clone();
        self.caller.may_only_read = may_only_read;
        self.caller.span = span;
    }

    /// What observers are told. The caller decides, since the gateway knows a `tool_error` only after its repairs.
    pub(crate) fn end<'a>(&mut self, ending: impl FnOnce() -> Ending<'a>) {
        if let Some(observed) = &mut self.observed {
            observed.end(ending());
        }
    }
}

impl Dispatched {
    /// The result, or the first questions.
    pub(crate) async fn outcome(self) -> Result<Outcome, Error> {
        match self {
            Self::Sent(exchange) => exchange.outcome().await,
            Self::Local(result) => result.await.map(Outcome::Complete),
        }
    }

    /// The result. What is asked on the way goes to the host's hooks.
    pub(crate) async fn complete(self) -> Result<Json, Error> {
        match self {
            Self::Sent(exchange) => exchange.complete().await,
            Self::Local(result) => result.await,
        }
    }
}

/// The server must read the name and the arguments that the policies have. Its parser may take the first of two keys,
/// or one in another case.
fn unambiguous(mut params: Object) -> Object {
    const JUDGED: [&str; 2] = ["name", "arguments"];
    let is_judged =
        |key: &str| !key.is_ascii() || JUDGED.iter().any(|judged| key.eq_ignore_ascii_case(judged));
    if params.keys().filter(|key| is_judged(key)).count()
        > JUDGED.iter().filter(|key| params.has_key(key)).count()
    {
        let kept = JUDGED.map(|key| params.get(key).cloned());
        params.retain(|key, _| !JUDGED.iter().any(|judged| key.to_uppercase().eq_ignore_ascii_case(judged)));
        JUDGED
            .into_iter()
            .zip(kept)
            .for_each(|(key, value)| value.into_iter().for_each(|value| params.set(key, value)));
    }
    params
}

/// Some servers refuse a call without `arguments`.
fn with_arguments(params: Object) -> Result<Object, Error> {
    match params.get("arguments") {
        None => Ok(params.with("arguments", Json::EMPTY_OBJECT)),
        Some(arguments) if arguments.is_object() => Ok(params),
        Some(_) => Err(Error::new(ErrorKind::InvalidRequest, "a tool's `arguments` must be a JSON object")),
    }
}
