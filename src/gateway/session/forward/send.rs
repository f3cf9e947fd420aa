//! Finds the server of a request, and sends it there.

use std::future::ready;
use std::sync::Arc;

use super::{Ending, Forward};
use crate::api::caller::Caller;
use crate::gateway::resources::uris;
use crate::gateway::session::{Work, instructions};
use crate::gateway::{Reply, replies};
use crate::hub::dispatch::{CallContext, Dispatched};
use crate::hub::subscriptions::Location;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;

impl Forward {
    fn ask_for_roots(&self, server: Option<&str>) -> Option<Ending> {
        self.may_ask_for_roots.then(|| self.session.ask_for_roots(server))?.map(Ending::Paused)
    }

    /// The call is sent before this returns if its route is known, so that calls keep their order.
    pub(super) fn call_tool(mut self: Box<Self>, mut call: CallContext) -> Work {
        if let Some(ending) = self.ending_without_server(&call) {
            self.call = Some(call);
            return Work::later(async move { self.reply(ending).await });
        }
        // The hub's own tools need not wait their turn.
        let is_first_in_line = Arc::strong_count(&self.session.early_calls) == 1
            || call.server().is_none() && !call.is_unknown();
        if call.is_resolved() && is_first_in_line {
            let dispatched = self.dispatch(call);
            return Work::later(async move { self.finish(dispatched).await });
        }
        let queue = self.session.early_calls.clone();
        Work::later(async move {
            let place = queue.lock_owned().await;
            // Only a cancellation fails it, and ours drops this future.
            let _ = self.hub().resolve(&mut call).await;
            let dispatched = self.dispatch(call);
            drop(place);
            self.finish(dispatched).await
        })
    }

    /// A server's instructions, or the question for the client's roots.
    fn ending_without_server(&self, call: &CallContext) -> Option<Ending> {
        if call.is_unknown()
            && let Some(result) = instructions::read(self.hub(), &call.tool)
        {
            return Some(Ending::Complete(result));
        }
        let may_reach_server = call.server().is_some() || !call.is_resolved();
        may_reach_server.then(|| self.ask_for_roots(call.server().map(|server| &**server)))?
    }

    fn dispatch(&mut self, mut call: CallContext) -> Dispatched {
        if self.shows_apps
            && self.is_merged()
            && let Err(error) = self.session.open_apps(self.revision).route(&mut call)
        {
            self.call = Some(call);
            return Dispatched::Local(Box::pin(ready(Err(error))));
        }
        self.server = call.server().cloned();
        self.session.service.hub.dispatch(self.call.insert(call))
    }

    pub(super) async fn get_prompt(mut self: Box<Self>, params: Object, caller: Caller) -> Reply {
        let name = &self.subject.name;
        let found = self.session.service.merged_lists.find_prompt(name).await;
        let (server, name) =
            found.ok_or_else(|| replies::invalid_params(format!("Unknown prompt: {name:.200}")))?;
        if let Some(question) = self.ask_for_roots(Some(&server)) {
            return self.reply(question).await;
        }
        let params = params.with("name", Json::string(&name));
        let dispatched = self.hub().send_request(&server, method::GET_PROMPT, params, caller);
        self.server = Some(server);
        self.finish(dispatched).await
    }

    /// `pinned` is the server that an earlier round went to. No other may see its state and answers.
    pub(super) async fn read_resource(
        mut self: Box<Self>,
        params: Object,
        caller: Caller,
        pinned: Option<String>,
    ) -> Reply {
        let mut locations = self.session.service.merged_lists.locate(&self.subject.name).await;
        locations.retain(|location| pinned.as_deref().is_none_or(|pinned| *location.server == *pinned));
        if let Some(question) =
            locations.iter().find_map(|location| self.ask_for_roots(Some(&location.server)))
        {
            return self.reply(question).await;
        }
        let mut first_failure = None;
        for Location { server, uri } in locations {
            if uri.starts_with(uris::VIEW_SCHEME) {
                self.session.open_apps(self.revision).note_view(&server);
            }
            self.server = Some(server.clone());
            let params = params.clone().with("uri", Json::string(&uri));
            let dispatched = self.hub().send_request(&server, method::READ_RESOURCE, params, caller.clone());
            match self.converse(dispatched.outcome().await).await {
                Ending::Failed(error) => first_failure = first_failure.or(Some(error)),
                ending => return self.reply(ending).await,
            }
        }
        match first_failure {
            Some(error) => self.reply(Ending::Failed(error)).await,
            None => Err(replies::no_such_resource(&self.subject.name, self.revision)),
        }
    }
}
