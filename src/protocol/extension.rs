//! The extensions that a client or a server declares among its capabilities.

use super::json::{Json, Object};

pub(crate) const APPS: &str = "io.modelcontextprotocol/ui";
pub(crate) const TASKS: &str = "io.modelcontextprotocol/tasks";

/// What servers are told when their client could be anybody.
pub(crate) const CAPABILITIES_OF_ANYBODY: Json = Json::literal(concat!(
    r#"{"elicitation":{"form":{},"url":{}},"sampling":{},"#,
    r#""extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}"#
));

/// The extensions among `capabilities`, each with its settings.
pub(crate) fn declared(capabilities: Option<&Json>) -> Object {
    // Most requests have none, and are spared the parsing.
    let capabilities = capabilities.filter(|all| all.as_str().contains("extensions"));
    capabilities.and_then(|all| all.to_object()?.object("extensions")).unwrap_or_default()
}

/// Whether it is one that we know nothing about, and can only carry.
pub(crate) fn is_other(name: &str) -> bool {
    !matches!(name, APPS | TASKS)
}

/// Takes the extensions that `keep` does not accept out of `capabilities`.
pub(crate) fn retain(capabilities: &mut Object, keep: impl Fn(&str) -> bool) {
    let mut extensions = capabilities.object("extensions").unwrap_or_default();
    extensions.retain(|name, settings| settings.is_object() && keep(name));
    if extensions.is_empty() {
        capabilities.remove("extensions");
    } else {
        capabilities.set("extensions", extensions);
    }
}

pub(crate) fn with_tasks(capabilities: &Json) -> Json {
    let extensions = declared(Some(capabilities)).with(TASKS, Json::EMPTY_OBJECT);
    capabilities.to_object().unwrap_or_default().with("extensions", extensions).into()
}

/// Whether these capabilities are one client's own, and have an extension among them.
pub(crate) fn are_particular(capabilities: &Json) -> bool {
    let given = capabilities.to_object().unwrap_or_default();
    let anybodys = CAPABILITIES_OF_ANYBODY.to_object().unwrap_or_default();
    given.has_key("extensions") && anybodys.iter().any(|(name, details)| given.get(name) != Some(details))
}
