//! Which questions a server may ask.

use crate::api::caller::Caller;
use crate::config::{Server, ShareGroup};
use crate::protocol::json::{Json, Object};
use crate::protocol::{extension, method};

/// `capabilities` without those that the server's entry turns off.
pub(crate) fn permitted(server: &Server, capabilities: Option<&Json>) -> Json {
    let Some(mut capabilities) = capabilities.and_then(Json::to_object) else {
        return Json::EMPTY_OBJECT;
    };
    capabilities.retain(|name, _| match name {
        "sampling" => server.sampling.enabled,
        "elicitation" => server.elicitation,
        "roots" => !server.share_group.as_ref().is_some_and(ShareGroup::spans_projects),
        _ => true,
    });
    // Strict servers refuse a handshake that mentions it.
    if let Some(mut sampling) =
        capabilities.object("sampling").filter(|_| !server.sampling.expose_client_tools)
    {
        sampling.remove("tools");
        capabilities.set("sampling", sampling);
    }
    capabilities.into()
}

/// The capability that covers a question with this method, if `capabilities` have it.
pub(crate) fn covering(capabilities: &Json, method: &str) -> Option<Object> {
    capabilities.to_object()?.object(method::capability_for(method)?)
}

/// Whether the caller may understand questions and results that we do not.
pub(crate) fn has_other_extension(caller: &Caller) -> bool {
    extension::declared(caller.capabilities.as_ref()).keys().any(extension::is_other)
}

pub(crate) fn may_ask(server: &Server, caller: &Caller, method: &str, params: &Object) -> bool {
    if method::is_of_extension(method) {
        return has_other_extension(caller);
    }
    covering(&permitted(server, caller.capabilities.as_ref()), method)
        .is_some_and(|offer| method::undeclared(&offer, method, params).is_none())
}
