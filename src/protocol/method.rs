//! The names of MCP's methods.

use super::json::Object;

pub(crate) const INITIALIZE: &str = "initialize";
pub(crate) const DISCOVER: &str = "server/discover";
pub(crate) const PING: &str = "ping";
pub(crate) const LIST_TOOLS: &str = "tools/list";
pub(crate) const CALL_TOOL: &str = "tools/call";
pub(crate) const LIST_PROMPTS: &str = "prompts/list";
pub(crate) const LIST_RESOURCES: &str = "resources/list";
pub(crate) const LIST_TEMPLATES: &str = "resources/templates/list";
pub(crate) const READ_RESOURCE: &str = "resources/read";
pub(crate) const GET_PROMPT: &str = "prompts/get";
pub(crate) const SUBSCRIBE: &str = "resources/subscribe";
pub(crate) const UNSUBSCRIBE: &str = "resources/unsubscribe";
pub(crate) const COMPLETE: &str = "completion/complete";
pub(crate) const SET_LOG_LEVEL: &str = "logging/setLevel";
pub(crate) const LISTEN: &str = "subscriptions/listen";
pub(crate) const GET_TASK: &str = "tasks/get";
pub(crate) const UPDATE_TASK: &str = "tasks/update";
pub(crate) const CANCEL_TASK: &str = "tasks/cancel";
pub(crate) const TASK_RESULT: &str = "tasks/result";
pub(crate) const LIST_TASKS: &str = "tasks/list";

pub(crate) const ELICIT: &str = "elicitation/create";
pub(crate) const SAMPLE: &str = "sampling/createMessage";
pub(crate) const LIST_ROOTS: &str = "roots/list";

pub(crate) const INITIALIZED: &str = "notifications/initialized";
pub(crate) const CANCELLED: &str = "notifications/cancelled";
pub(crate) const PROGRESS: &str = "notifications/progress";
pub(crate) const LOG: &str = "notifications/message";
pub(crate) const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
pub(crate) const PROMPTS_CHANGED: &str = "notifications/prompts/list_changed";
pub(crate) const RESOURCES_CHANGED: &str = "notifications/resources/list_changed";
pub(crate) const RESOURCE_UPDATED: &str = "notifications/resources/updated";
pub(crate) const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
pub(crate) const ELICITED: &str = "notifications/elicitation/complete";
pub(crate) const TASK_CHANGED: &str = "notifications/tasks";
pub(crate) const TASK_STATUS: &str = "notifications/tasks/status";
pub(crate) const LISTENING: &str = "notifications/subscriptions/acknowledged";

/// Whether only an extension can have defined it. A server may read a name loosely, so nothing that looks like a way to
/// a tool or a task counts.
pub(crate) fn is_of_extension(method: &str) -> bool {
    const RESERVED: [&str; 17] = [
        "tools/",
        "tasks/",
        TASK_CHANGED,
        "hermes-mcp/",
        INITIALIZE,
        INITIALIZED,
        DISCOVER,
        PING,
        SUBSCRIBE,
        UNSUBSCRIBE,
        SET_LOG_LEVEL,
        LISTEN,
        LISTENING,
        PROGRESS,
        ELICIT,
        SAMPLE,
        LIST_ROOTS,
    ];
    let method = method.to_ascii_lowercase();
    let is_reserved = |reserved: &&str| match reserved.contains('/') {
        true => method
            .match_indices(&reserved.to_ascii_lowercase())
            .any(|(at, _)| !method[..at].ends_with(|it: char| it.is_ascii_alphanumeric())),
        false => method == *reserved,
    };
    method.bytes().all(|byte| byte.is_ascii_graphic()) && !RESERVED.iter().any(is_reserved)
}

/// The client capability that a server's question needs.
pub(crate) fn capability_for(method: &str) -> Option<&'static str> {
    match method {
        ELICIT => Some("elicitation"),
        SAMPLE => Some("sampling"),
        LIST_ROOTS => Some("roots"),
        _ => None,
    }
}

/// The part of its capability that a question needs, if the client's `offer` lacks it.
pub(crate) fn undeclared(offer: &Object, method: &str, params: &Object) -> Option<&'static str> {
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
pub(crate) fn never_asks(method: &str) -> bool {
    matches!(method, LIST_PROMPTS | LIST_RESOURCES | LIST_TEMPLATES | SUBSCRIBE | UNSUBSCRIBE | COMPLETE)
}

/// Whether it would be wrong to run such a request twice. A method that we do not know might write.
pub(crate) fn may_write(method: &str) -> bool {
    method == CALL_TOOL || method != PING && !only_clients_send(method)
}

/// From a server, such a request is its log of what we sent.
pub(crate) fn only_clients_send(method: &str) -> bool {
    const FAMILIES: [&str; 7] =
        ["server", "tools", "resources", "prompts", "logging", "completion", "subscriptions"];
    method == INITIALIZE || method.split_once('/').is_some_and(|(family, _)| FAMILIES.contains(&family))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_core_method_is_an_extensions() {
        for method in
            [SAMPLE, ELICIT, LIST_ROOTS, SET_LOG_LEVEL, PING, "Tools/Call", "/tools/call", "tool\u{17f}/call"]
        {
            assert!(!is_of_extension(method), "{method}");
        }
        for method in ["dice/roll", "mapping/get", "resources/directory/read"] {
            assert!(is_of_extension(method), "{method}");
        }
    }
}
