//! Results on their way to a client: unchanged if valid in its revision, repaired if not.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::plain::Plain;
use super::text::shorten;
use super::{file_name, media, old_result};
use crate::protocol::era::{IMPLEMENTATION, Revision, meta};
use crate::protocol::json::{Json, Object};

/// How much is shown of a block whose base64 cannot be delivered as such.
const LONGEST_REMNANT: usize = 1000;

/// A content block of text.
pub fn text_block(text: &str) -> Json {
    Object::new().with("type", Json::literal(r#""text""#)).with("text", Json::string(text)).into()
}

/// Marks a result as the stateless revision wants it, or takes those marks off. Says whether it changed.
pub fn set_result_envelope(result: &mut Object, revision: Revision) -> bool {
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

/// The result of a `tools/call` as a strict client of `revision` takes it, and whether it is marked as an error.
pub fn strict_tool_result(given: Json, revision: Revision, owes_structure: bool) -> (Json, bool) {
    if let Some(plain) = Plain::read(&given).filter(|it| it.is_valid_in(revision, owes_structure)) {
        let is_error = plain.is_error;
        return (given, is_error);
    }
    let valid = tool_result(given, revision);
    let result = if owes_structure { owing_structure(valid) } else { valid };
    let is_error = is_error(&result);
    (result, is_error)
}

/// The result of a `tools/call`, valid in `revision`.
pub fn tool_result(given: Json, revision: Revision) -> Json {
    let (mut result, mut changed) = match given.to_object() {
        Some(result) => (result, false),
        None => (Object::new().with("content", given.clone()), true),
    };
    changed |= old_result::upgrade(&mut result);
    changed |= result.retain(|key, value| match key {
        "_meta" => value.is_object(),
        "isError" | "structuredContent" => !value.is_null(),
        _ => true,
    });
    if let Some(flag) = result.get("isError").filter(|flag| flag.to_bool().is_none()) {
        result.set("isError", serde_json::Value::Bool(is_raised(flag)));
        changed = true;
    }

    let content = result.get("content");
    let list = content.and_then(Json::to_array);
    let mut content_changed = list.is_none();
    let mut blocks = list.unwrap_or_else(|| content.into_iter().cloned().collect());
    for block in &mut blocks {
        if let Some(repaired) = repair_block(block, revision) {
            (*block, content_changed) = (repaired, true);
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
    changed |= set_result_envelope(&mut result, revision) | content_changed;
    if changed { result.into() } else { given }
}

/// Whether the result of a `tools/call`, repaired or not, says that the tool failed.
pub fn is_error(result: &Json) -> bool {
    match Plain::read(result) {
        Some(plain) => plain.is_error,
        None => old_result::members(result).get("isError").is_some_and(is_raised),
    }
}

fn is_raised(flag: &Json) -> bool {
    flag.to_bool()
        .unwrap_or_else(|| !matches!(flag.to_plain_text().to_lowercase().as_str(), "false" | "0" | ""))
}

/// For a valid result of a tool with an `outputSchema`. Strict clients throw away one that has no structured
/// content, unless it is marked as an error.
fn owing_structure(given: Json) -> Json {
    const NOTE: &str = "The tool ran and reported no failure, so do not repeat the call. This is marked as \
                        an error only because it lacks the structured content that the tool declares.";
    let result = given.to_object().unwrap_or_default();
    if result.has_key("structuredContent") || result.get("isError").is_some_and(is_raised) {
        return given;
    }
    with_last_text(&result, NOTE).with("isError", Json::literal("true")).into()
}

/// A valid result of a tool, with one more block of text.
pub fn with_last_text(result: &Object, text: &str) -> Object {
    let blocks = result.get("content").and_then(Json::to_array).unwrap_or_default();
    result.copy_with("content", Json::array(blocks.into_iter().chain([text_block(text)])))
}

/// `None` for a block that is valid as it is. One that cannot be repaired is delivered as its JSON text.
pub fn repair_block(given: &Json, revision: Revision) -> Option<Json> {
    let Some(mut block) = given.to_object() else { return Some(text_block(&given.to_plain_text())) };
    let mut changed = block.retain(is_valid_field);
    let has =
        |block: &Object, keys: &[&str]| keys.iter().all(|key| block.get(key).is_some_and(Json::is_string));
    let is_whole = match block.text("type").as_deref() {
        Some("text") | None if block.has_key("text") && !has(&block, &["type", "text"]) => {
            return Some(text_block(&block.get("text").map(Json::to_plain_text).unwrap_or_default()));
        }
        Some("text") => has(&block, &["text"]),
        Some("image") => {
            let is_whole = has(&block, &["mimeType"]) && repair_base64(&mut block, "data", &mut changed);
            changed |= is_whole && repair_image_type(&mut block);
            is_whole
        }
        Some("audio") => {
            has(&block, &["mimeType"])
                && revision >= Revision::V2025_03_26
                && repair_base64(&mut block, "data", &mut changed)
        }
        Some("resource_link") => has(&block, &["uri", "name"]) && revision >= Revision::V2025_06_18,
        Some("resource") => {
            let mut resource = block.object("resource").unwrap_or_default();
            changed |= resource.retain(|key, value| !value.is_null() && is_valid_field(key, value));
            let is_whole = has(&resource, &["uri"])
                && (has(&resource, &["text"]) || repair_base64(&mut resource, "blob", &mut changed));
            if changed {
                block.set("resource", resource);
            }
            is_whole
        }
        _ => false,
    };
    if !is_whole {
        let is_binary = block.text("data").or_else(|| block.object("resource")?.text("blob")).is_some();
        let limit = if is_binary { LONGEST_REMNANT } else { usize::MAX };
        return Some(text_block(&shorten(given.as_str(), limit)));
    }
    if let Some(mut annotations) = block.object("annotations")
        && annotations.retain(is_valid_annotation)
    {
        block.set("annotations", annotations);
        changed = true;
    }
    changed.then(|| block.into())
}

/// Rewrites sloppy base64, for which strict clients refuse the whole result. False if it is not base64 at all.
fn repair_base64(holder: &mut Object, key: &'static str, changed: &mut bool) -> bool {
    let Some(data) = holder.text(key) else { return false };
    let symbols = data.strip_suffix("==").or(data.strip_suffix('=')).unwrap_or(&data);
    let is_symbol = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/');
    // Without an early exit, the loop is vectorised.
    if data.len().is_multiple_of(4) && symbols.bytes().fold(true, |all, byte| all & is_symbol(byte)) {
        return true;
    }
    let Ok(bytes) = media::decode(&data) else { return false };
    holder.set(key, Json::string(&STANDARD.encode(bytes)));
    *changed = true;
    true
}

/// Providers refuse an image whose label is wrong, in every later turn too. Says whether it was.
fn repair_image_type(image: &mut Object) -> bool {
    let start = image.text("data").and_then(|data| media::decode(data.get(..16).unwrap_or(&data)).ok());
    let actual = start.and_then(|start| file_name::image_type(&start));
    let Some(actual) = actual.filter(|actual| image.text("mimeType").is_some_and(|label| label != *actual))
    else {
        return false;
    };
    image.set("mimeType", Json::string(actual));
    true
}

pub fn is_valid_field(key: &str, value: &Json) -> bool {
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

pub fn are_icons(list: &Json) -> bool {
    let is_valid = |(key, value): (&str, &Json)| match key {
        "src" | "mimeType" => value.is_string(),
        "sizes" => value.deserialize::<Vec<String>>().is_ok(),
        "theme" => matches!(value.as_str(), r#""light""# | r#""dark""#),
        _ => true,
    };
    let is_icon =
        |icon: &Json| icon.to_object().is_some_and(|icon| icon.has_key("src") && icon.iter().all(is_valid));
    list.to_array().is_some_and(|icons| icons.iter().all(is_icon))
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
