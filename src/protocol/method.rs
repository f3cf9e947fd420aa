//! The names of MCP's methods.

use super::json::Object;

pub const INITIALIZE: &str = "initialize";
pub const DISCOVER: &str = "server/discover";
pub const PING: &str = "ping";
pub const LIST_TOOLS: &str = "tools/list";
pub const CALL_TOOL: &str = "tools/call";
pub const LIST_PROMPTS: &str = "prompts/list";
pub const LIST_RESOURCES: &str = "resources/list";
pub const LIST_TEMPLATES: &str = "resources/templates/list";
pub const READ_RESOURCE: &str = "resources/read";
pub const GET_PROMPT: &str = "prompts/get";
pub const SUBSCRIBE: &str = "resources/subscribe";
pub const UNSUBSCRIBE: &str = "resources/unsubscribe";
pub const COMPLETE: &str = "completion/complete";
pub const SET_LOG_LEVEL: &str = "logging/setLevel";
pub const LISTEN: &str = "subscriptions/listen";

pub const ELICIT: &str = "elicitation/create";
pub const SAMPLE: &str = "sampling/createMessage";
pub const LIST_ROOTS: &str = "roots/list";

pub const INITIALIZED: &str = "notifications/initialized";
pub const CANCELLED: &str = "notifications/cancelled";
pub const PROGRESS: &str = "notifications/progress";
pub const LOG: &str = "notifications/message";
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
pub const PROMPTS_CHANGED: &str = "notifications/prompts/list_changed";
pub const RESOURCES_CHANGED: &str = "notifications/resources/list_changed";
pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
pub const LISTENING: &str = "notifications/subscriptions/acknowledged";

/// The client capability that a server's question needs.
pub fn capability_for(method: &str) -> Option<&'static str> {
    match method {
        ELICIT => Some("elicitation"),
        SAMPLE => Some("sampling"),
        LIST_ROOTS => Some("roots"),
        _ => None,
    }
}

/// The part of its capability that a question needs, if the client's `offer` lacks it.
pub fn undeclared(offer: &Object, method: &str, params: &Object) -> Option<&'static str> {
    let lacks = |part| offer.get(part).is_none();
    match (method, params.text("mode").as_deref()) {
        // An offer that names no mode is one of forms.
        (ELICIT, None | Some("form")) => (lacks("form") && !lacks("url")).then_some("elicitation.form"),
        (ELICIT, Some("url")) => lacks("url").then_some("elicitation.url"),
        (ELICIT, Some(_)) => Some("that mode of elicitation"),
        (SAMPLE, _) => {
            let wants_tools = params.get("tools").or(params.get("toolChoice")).is_some();
            (wants_tools && lacks("tools")).then_some("sampling.tools")
        }
        _ => None,
    }
}

/// A server has no questions about such a request, so one that comes meanwhile is about another.
pub fn never_asks(method: &str) -> bool {
    matches!(method, LIST_PROMPTS | LIST_RESOURCES | LIST_TEMPLATES | SUBSCRIBE | UNSUBSCRIBE | COMPLETE)
}

/// From a server, such a request is its log of what we sent.
pub fn only_clients_send(method: &str) -> bool {
    const FAMILIES: [&str; 7] =
        ["server", "tools", "resources", "prompts", "logging", "completion", "subscriptions"];
    method == INITIALIZE || method.split_once('/').is_some_and(|(family, _)| FAMILIES.contains(&family))
}
