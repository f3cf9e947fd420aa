//! Prompts, resources and completions on their way to a client: valid in its revision, and otherwise as they
//! were.

use serde_json::json;

use super::uris;
use crate::gateway::replies;
use crate::protocol::era::Revision;
use crate::protocol::json::{Json, Object};
use crate::render::invisible::strip_description;
use crate::render::repair_result::{is_valid_field, repair_block};

/// An entry of a list of prompts, resources or templates, or an argument of a prompt.
pub(crate) fn entry(mut entry: Object, default_name: &str) -> Object {
    tidy(&mut entry);
    if entry.text("name").is_none() {
        entry.set("name", Json::string(default_name));
    }
    if let Some(description) = entry.text("description") {
        entry.set("description", Json::string(&strip_description(&description)));
    }
    if let Some(arguments) = entry.get("arguments") {
        let named = objects(Some(arguments)).filter(|argument| argument.text("name").is_some());
        let arguments = named.map(|mut argument| {
            tidy(&mut argument);
            argument.retain(|key, value| key != "required" || value.to_bool().is_some());
            argument.into()
        });
        entry.set("arguments", Json::array(arguments));
    }
    entry
}

pub(crate) fn prompt(given: &Json, revision: Revision) -> Json {
    let result = open(given);
    let messages = objects(result.get("messages")).flat_map(|mut message| {
        tidy(&mut message);
        if message.text("role").is_none_or(|role| role != "assistant") {
            message.set("role", json!("user"));
        }
        // A message holds one block, so a list of them becomes several messages.
        let content = message.get("content");
        let blocks =
            content.and_then(Json::to_array).unwrap_or_else(|| content.into_iter().cloned().collect());
        blocks.into_iter().map(move |block| {
            message.clone().with("content", repair_block(&block, revision).unwrap_or(block)).into()
        })
    });
    let messages = Json::array(messages);
    replies::finish(result.with("messages", messages), revision)
}

/// `asked` is the URI that the server was given. With `alias_of`, the client knows that server's URIs by
/// their aliases.
pub(crate) fn resource(given: &Json, asked: &str, alias_of: Option<&str>, revision: Revision) -> Json {
    let mut result = open(given);
    let parts = objects(result.get("contents")).map(|mut part| {
        tidy(&mut part);
        let uri = part.text("uri").unwrap_or_else(|| asked.into());
        part.set(
            "uri",
            Json::string(&alias_of.map_or_else(|| uri.to_string(), |server| uris::alias(server, &uri))),
        );
        if !["text", "blob"].iter().any(|key| part.get(key).is_some_and(Json::is_string)) {
            part.set("text", Json::string(&part.get("text").map(Json::to_plain_text).unwrap_or_default()));
        }
        part.into()
    });
    let parts = Json::array(parts);
    result.set("contents", parts);
    let (lifetime, _) = (result.remove("ttlMs"), result.remove("cacheScope"));
    if revision.is_stateless() {
        // Private whatever the server says: only the holder of our token may see it.
        let lifetime = lifetime.filter(|ms| ms.deserialize::<u64>().is_ok()).unwrap_or(Json::number(0));
        result = result.with("ttlMs", lifetime).with("cacheScope", json!("private"));
    }
    replies::finish(result, revision)
}

pub(crate) fn completion(given: &Json, revision: Revision) -> Json {
    const MAX_VALUES: usize = 100;
    let result = open(given);
    let mut completion = result.object("completion").unwrap_or_default();
    tidy(&mut completion);
    let mut values = completion.get("values").and_then(Json::to_array).unwrap_or_default();
    if values.len() > MAX_VALUES {
        values.truncate(MAX_VALUES);
        completion.set("hasMore", json!(true));
    }
    completion.set("values", Json::array(values.iter().map(|value| Json::string(&value.to_plain_text()))));
    replies::finish(result.with("completion", completion), revision)
}

fn open(result: &Json) -> Object {
    let mut result = result.to_object().unwrap_or_default();
    tidy(&mut result);
    result
}

/// Strict clients refuse a null, or a value of the wrong type, where the specification has an optional one.
fn tidy(object: &mut Object) {
    object.retain(|key, value| !value.is_null() && is_valid_field(key, value));
}

fn objects(list: Option<&Json>) -> impl Iterator<Item = Object> + use<> {
    list.and_then(Json::to_array).unwrap_or_default().into_iter().filter_map(|item| item.to_object())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn value(json: impl Into<Json>) -> Value {
        json.into().deserialize().unwrap()
    }

    #[test]
    fn an_entry_loses_its_nulls_and_gains_a_name() {
        let given = json!({"uri": "a:b", "title": null, "size": "big", "x": 1, "arguments": [{"name": "n", "required": null}, {}]});
        assert_eq!(
            value(entry(Json::from(given).to_object().unwrap(), "a:b")),
            json!({"uri": "a:b", "x": 1, "name": "a:b", "arguments": [{"name": "n"}]})
        );
    }

    #[test]
    fn a_bent_prompt_becomes_valid_messages() {
        let given =
            json!({"description": null, "messages": [{"role": "system", "content": ["a", {"text": "b"}]}]});
        let message = |text| json!({"role": "user", "content": {"type": "text", "text": text}});
        assert_eq!(
            value(prompt(&given.into(), Revision::HANDSHAKE)),
            json!({"messages": [message("a"), message("b")]})
        );
    }

    #[test]
    fn a_resource_has_cache_hints_only_in_the_stateless_era() {
        let given =
            json!({"contents": [{"text": "t", "blob": null}], "ttlMs": 5, "cacheScope": "public"}).into();
        assert_eq!(
            value(resource(&given, "a:b", Some("s"), Revision::HANDSHAKE)),
            json!({"contents": [{"text": "t", "uri": "hermes-mcp://s/a:b"}]})
        );
        let stateless = value(resource(&given, "a:b", None, Revision::STATELESS));
        assert_eq!((&stateless["ttlMs"], &stateless["cacheScope"]), (&json!(5), &json!("private")));
    }
}
