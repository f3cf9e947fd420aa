//! `completion/complete`, at the server that has the prompt or the template.

use std::sync::Arc;

use super::Session;
use crate::api::caller::Caller;
use crate::gateway::resources::results;
use crate::gateway::{Reply, replies};
use crate::protocol::era::Revision;
use crate::protocol::frame::RpcError;
use crate::protocol::json::{Json, Object};
use crate::protocol::method;

/// A server without the method has nothing to suggest.
pub(crate) async fn complete(session: Arc<Session>, mut params: Object, revision: Revision) -> Reply {
    let (service, mut reference) = (&session.service, params.object("ref").unwrap_or_default());
    let (key, found) =
        match (reference.text("type").as_deref(), reference.text("name"), reference.text("uri")) {
            (Some("ref/prompt"), Some(name), _) => ("name", service.merged_lists.find_prompt(&name).await),
            (Some("ref/resource"), _, Some(uri)) => (
                "uri",
                service.merged_lists.locate(&uri).await.into_iter().next().map(|it| (it.server, it.uri)),
            ),
            _ => return Err(replies::invalid_params("`ref` must name a prompt or a resource template")),
        };
    let (server, handle) =
        found.ok_or_else(|| replies::invalid_params("`ref` names no known prompt or template"))?;
    reference.set(key, Json::string(&handle));
    params.set("ref", reference);
    let caller = Caller::new().conversation(session.conversation);
    match service.hub.send_request(&server, method::COMPLETE, params, caller).complete().await {
        Ok(raw) => Ok(results::completion(&raw, revision)),
        Err(error) if error.rpc().is_some_and(RpcError::is_unknown_method) => {
            Ok(results::completion(&Json::EMPTY_OBJECT, revision))
        }
        Err(error) => Err(replies::failure(&error, revision)),
    }
}
