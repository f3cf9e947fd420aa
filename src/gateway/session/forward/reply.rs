//! Makes the client's reply from how its request has ended.

use super::{Ending, Forward};
use crate::api::error::{Error, ErrorKind};
use crate::gateway::calls::questions;
use crate::gateway::calls::task::End;
use crate::gateway::resources::results;
use crate::gateway::session::restart_note;
use crate::gateway::{Reply, replies};
use crate::hub::subscriptions::Location;
use crate::observe;
use crate::protocol::frame::RpcError;
use crate::protocol::json::Json;
use crate::protocol::method;
use crate::util::offload::off_thread_if_large;

impl Forward {
    pub(super) async fn reply(&mut self, ending: Ending) -> Reply {
        if let Some(call) = &mut self.call {
            call.end(|| match &ending {
                Ending::Complete(result) => observe::Ending::Result { result, is_error: false },
                Ending::Paused(_) => observe::Ending::InputRequired,
                Ending::Failed(error) => observe::Ending::Failed(error),
            });
        }
        if let (Some(span), Ending::Failed(error)) = (&self.span, &ending) {
            span.fail(error);
        }
        let (method, revision) = (&*self.subject.method, self.revision);
        let is_tool_result = method == method::CALL_TOOL && matches!(ending, Ending::Complete(_));
        let restarted = self
            .server
            .as_ref()
            .filter(|server| restart_note::is_due(&self.session, server, is_tool_result, &self.outbox))
            .cloned();
        let reply = match (ending, method) {
            (Ending::Paused(reply), _) => reply,
            (Ending::Failed(error), _) if let Some(task) = self.handed_on() => {
                if error.kind() == ErrorKind::Cancelled {
                    task.end(End::Cancelled(error.to_string()));
                }
                Err(replies::failure(&error, revision))
            }
            (Ending::Failed(error), method::CALL_TOOL) => replies::failed_call(&error, revision),
            (Ending::Failed(error), method::READ_RESOURCE) if is_not_found(&error) => {
                let missing = replies::no_such_resource(&self.subject.name, revision);
                Err(RpcError { message: replies::failure(&error, revision).message, ..missing })
            }
            (Ending::Failed(error), _) => Err(replies::failure(&error, revision)),
            (Ending::Complete(raw), _)
                if self.is_extended && revision.is_stateless() && is_of_other_type(&raw) =>
            {
                Ok(raw)
            }
            (Ending::Complete(raw), _) if let Some(call) = &mut self.call => {
                let (result, is_error) = replies::tool_result(call, raw, revision).await;
                call.end(|| observe::Ending::Result { result: &result, is_error });
                Ok(match restarted {
                    Some(server) => {
                        off_thread_if_large(result.len(), move || restart_note::append(result, &server)).await
                    }
                    None => result,
                })
            }
            (Ending::Complete(raw), method::GET_PROMPT) => {
                Ok(off_thread_if_large(raw.len(), move || results::prompt(&raw, revision)).await)
            }
            (Ending::Complete(raw), method::READ_RESOURCE) => {
                let (uri, alias) =
                    (self.subject.name.clone(), self.session.service.merged_lists.alias(&self.subject.name));
                let repair = move |raw: &Json| match alias {
                    Some(Location { server, uri }) => results::resource(raw, &uri, Some(&server), revision),
                    None => results::resource(raw, &uri, None, revision),
                };
                Ok(off_thread_if_large(raw.len(), move || repair(&raw)).await)
            }
            (Ending::Complete(raw), _) => Ok(replies::finish(raw.to_object().unwrap_or_default(), revision)),
        };
        if let (Err(error), Some(server)) = (&reply, &self.server) {
            self.session.client_requests.note_urls_in(error, server);
        }
        reply.map_err(|error| match &self.server {
            Some(server) if self.is_merged() => questions::name_asker_in(error, server),
            _ => error,
        })
    }
}

fn is_of_other_type(result: &Json) -> bool {
    result.to_object().and_then(|result| result.text("resultType")).is_some_and(|kind| kind != "complete")
}

/// In either era's words.
fn is_not_found(error: &Error) -> bool {
    let names_uri = |data: &Json| data.to_object().is_some_and(|data| data.has_key("uri"));
    error.kind() == ErrorKind::UnknownServer
        || error.rpc().is_some_and(|error| {
            error.code == replies::RESOURCE_NOT_FOUND
                || error.code == replies::INVALID_PARAMS && error.data.as_ref().is_some_and(names_uri)
        })
}
