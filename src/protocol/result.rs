//! Results on their way to a client: unchanged if valid in its revision, mended if not.

use super::era::{IMPLEMENTATION, Revision, meta};
use super::json::{Json, Object};
use super::tool::are_icons;

/// A content block of text.
pub fn text_block(text: &str) -> Json {
    Object::new().with("type", Json::literal(r#""text""#)).with("text", Json::string(text)).into()
}

/// Marks a result as the stateless revision wants it, or takes those marks off. Says whether it changed.
pub fn stamp(result: &mut Object, revision: Revision) -> bool {
    let mut meta = result.object("_meta").unwrap_or_default();
    if revision.is_stateless() {
        result.set("resultType", Json::literal(r#""complete""#));
        result.set("_meta", meta.with(meta::SERVER_INFO, IMPLEMENTATION));
        return true;
    }
    let was_signed = meta.retain(|key, _| key != meta::SERVER_INFO);
    let was_marked = result.retain(|key, _| key != "resultType" && !(key == "_meta" && was_signed));
    if was_signed && !meta.is_empty() {
        result.set("_meta", meta);
    }
    was_marked
}

/// The result of a `tools/call`, valid in `revision`.
pub fn tool_result(given: Json, revision: Revision) -> Json {
    let (mut result, mut changed) = match given.to_object() {
        Some(result) => (result, false),
        None => (Object::new().with("content", given.clone()), true),
    };
    changed |= result.retain(|key, value| match key {
        "_meta" => value.is_object(),
        "isError" | "structuredContent" => !value.is_null(),
        _ => true,
    });
    if let Some(flag) = result.get("isError").filter(|flag| flag.to_bool().is_none()) {
        let is_error = !matches!(flag.to_prose().to_lowercase().as_str(), "false" | "0" | "");
        result.set("isError", serde_json::Value::Bool(is_error));
        changed = true;
    }

    let content = result.get("content");
    let list = content.and_then(Json::to_array);
    let mut content_changed = list.is_none();
    let mut blocks = list.unwrap_or_else(|| content.into_iter().cloned().collect());
    for block in &mut blocks {
        if let Some(mended) = mend_block(block, revision) {
            (*block, content_changed) = (mended, true);
        }
    }
    // The handshake era allows only an object here, so anything else is delivered as text.
    if !revision.is_stateless()
        && result.get("structuredContent").is_some_and(|value| !value.is_object())
        && let Some(value) = result.remove("structuredContent")
    {
        let block = text_block(value.as_str());
        if !blocks.contains(&block) {
            blocks.push(block);
        }
        content_changed = true;
    }
    if content_changed {
        result.set("content", Json::array(blocks));
    }
    changed |= stamp(&mut result, revision) | content_changed;
    if changed { result.into() } else { given }
}

/// `None` for a block that is valid as it is. One that cannot be mended is delivered as its JSON text.
fn mend_block(given: &Json, revision: Revision) -> Option<Json> {
    let Some(mut block) = given.to_object() else { return Some(text_block(&given.to_prose())) };
    let mut changed = block.retain(is_valid_field);
    let has =
        |block: &Object, keys: &[&str]| keys.iter().all(|key| block.get(key).is_some_and(Json::is_string));
    let is_whole = match block.text("type").as_deref() {
        Some("text") | None if block.has_key("text") && !has(&block, &["type", "text"]) => {
            return Some(text_block(&block.get("text").map(Json::to_prose).unwrap_or_default()));
        }
        Some("text") => has(&block, &["text"]),
        Some("image") => has(&block, &["data", "mimeType"]),
        Some("audio") => has(&block, &["data", "mimeType"]) && revision >= Revision::V2025_03_26,
        Some("resource_link") => has(&block, &["uri", "name"]) && revision >= Revision::V2025_06_18,
        Some("resource") => {
            let mut resource = block.object("resource").unwrap_or_default();
            if resource.retain(|key, value| !value.is_null() && is_valid_field(key, value)) {
                block.set("resource", resource.clone());
                changed = true;
            }
            has(&resource, &["uri", "text"]) || has(&resource, &["uri", "blob"])
        }
        _ => false,
    };
    if !is_whole {
        return Some(text_block(given.as_str()));
    }
    if let Some(mut annotations) = block.object("annotations")
        && annotations.retain(is_valid_annotation)
    {
        block.set("annotations", annotations);
        changed = true;
    }
    changed.then(|| block.into())
}

fn is_valid_field(key: &str, value: &Json) -> bool {
    match key {
        "annotations" | "_meta" => value.is_object(),
        "mimeType" | "title" | "description" => value.is_string(),
        "size" => value.is_number(),
        "icons" => are_icons(value),
        _ => true,
    }
}

fn is_valid_annotation(key: &str, value: &Json) -> bool {
    match key {
        "priority" => value.deserialize::<f64>().is_ok_and(|priority| (0.0..=1.0).contains(&priority)),
        "audience" => value
            .deserialize::<Vec<String>>()
            .is_ok_and(|roles| roles.iter().all(|role| role == "user" || role == "assistant")),
        "lastModified" => value.to_text().is_some_and(|time| time.parse::<jiff::Timestamp>().is_ok()),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn passed(result: Value, revision: Revision) -> Value {
        tool_result(result.into(), revision).deserialize().unwrap()
    }

    fn text(text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    #[test]
    fn a_valid_result_keeps_its_bytes() {
        let given = r#"{ "content": [ {"type": "text", "text": "a", "annotations": {"priority": 0.60}} ], "x": null }"#;
        assert_eq!(tool_result(Json::parse(given).unwrap(), Revision::HANDSHAKE).as_str(), given);
    }

    #[test]
    fn an_invalid_result_is_mended_and_loses_nothing() {
        for (given, wanted) in [
            (
                json!({"content": null, "isError": null, "structuredContent": null, "_meta": null}),
                json!({"content": []}),
            ),
            (json!("plain"), json!({"content": [text("plain")]})),
            (
                json!({"content": "plain", "isError": "true"}),
                json!({"content": [text("plain")], "isError": true}),
            ),
            (json!({"content": {"text": 7}}), json!({"content": [text("7")]})),
            (
                json!({"content": [{"type": "video"}, text("a")]}),
                json!({"content": [text(r#"{"type":"video"}"#), text("a")]}),
            ),
            (json!({"content": [], "structuredContent": [1]}), json!({"content": [text("[1]")]})),
            (
                json!({"content": [{"type": "text", "text": "a", "_meta": null, "annotations": {"audience": ["system"]}}]}),
                json!({"content": [{"type": "text", "text": "a", "annotations": {}}]}),
            ),
            (
                json!({"content": [{"type": "resource", "resource": {"uri": "u", "text": "a", "blob": null}}]}),
                json!({"content": [{"type": "resource", "resource": {"uri": "u", "text": "a"}}]}),
            ),
        ] {
            assert_eq!(passed(given, Revision::HANDSHAKE), wanted);
        }
    }

    #[test]
    fn marks_of_the_other_era_are_translated() {
        let stateless = passed(json!({"content": [], "_meta": {"trace": 1}}), Revision::STATELESS);
        assert_eq!(stateless["resultType"], "complete");
        assert_eq!(stateless["_meta"][meta::SERVER_INFO]["name"], "hermes-mcp");
        assert_eq!(passed(stateless, Revision::HANDSHAKE), json!({"content": [], "_meta": {"trace": 1}}));
    }

    #[test]
    fn a_block_that_an_old_client_cannot_know_becomes_text() {
        let link = json!({"type": "resource_link", "uri": "u", "name": "n"});
        assert_eq!(passed(json!({"content": [link]}), Revision::V2025_06_18)["content"][0], link);
        assert_eq!(
            passed(json!({"content": [link]}), Revision::V2025_03_26)["content"][0],
            text(&link.to_string())
        );
    }
}
