//! Between MCP's sampling messages and the form of OpenAI's Chat Completions.

use serde_json::{Value, json};

use super::sample::{Sample, ToolCall};
use crate::catalog::schema;
use crate::config::Provider;
use crate::render::redact::Redactor;

fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn of_type<'a>(content: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    list(content).iter().filter(move |block| block["type"] == kind)
}

fn joined_text(content: &Value) -> String {
    of_type(content, "text").filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

pub(crate) fn messages(params: &Value) -> Vec<Value> {
    let system = params["systemPrompt"].as_str().filter(|prompt| !prompt.is_empty());
    let mut messages: Vec<_> =
        system.map(|prompt| json!({"role": "system", "content": prompt})).into_iter().collect();
    for message in list(&params["messages"]) {
        // A server must not be able to speak in any other role.
        let (role, content) =
            (if message["role"] == "assistant" { "assistant" } else { "user" }, &message["content"]);
        messages.extend(of_type(content, "tool_result").map(|result| {
            json!({"role": "tool", "tool_call_id": result["toolUseId"], "content": joined_text(&result["content"])})
        }));
        let calls: Vec<_> = of_type(content, "tool_use").map(function_call).collect();
        let parts: Vec<_> = list(content).iter().filter_map(part).collect();
        messages.extend(match &parts[..] {
            _ if !calls.is_empty() => {
                let text = Some(joined_text(content)).filter(|text| !text.is_empty());
                Some(json!({"role": role, "content": text, "tool_calls": calls}))
            }
            [] => None,
            [only] if only["type"] == "text" => Some(json!({"role": role, "content": only["text"]})),
            _ => Some(json!({"role": role, "content": parts})),
        });
    }
    messages
}

fn function_call(block: &Value) -> Value {
    let arguments = block.get("input").map_or("{}".into(), Value::to_string);
    json!({"id": block["id"], "type": "function", "function": {"name": block["name"], "arguments": arguments}})
}

fn part(block: &Value) -> Option<Value> {
    match (block["type"].as_str(), block["mimeType"].as_str(), block["data"].as_str()) {
        _ if block.is_string() => Some(json!({"type": "text", "text": block})),
        (Some("text"), ..) => Some(json!({"type": "text", "text": block["text"].as_str()?})),
        (Some("image"), Some(mime), Some(data)) => {
            Some(json!({"type": "image_url", "image_url": {"url": format!("data:{mime};base64,{data}")}}))
        }
        (Some("tool_use" | "tool_result"), ..) => None,
        (kind, ..) => {
            tracing::warn!(
                "a block of type {:.40?} is left out of a sampling request",
                kind.unwrap_or_default()
            );
            None
        }
    }
}

pub(crate) fn functions(params: &Value) -> Vec<Value> {
    let function = |tool: &Value| {
        let description = tool["description"].as_str().unwrap_or_default();
        let parameters = schema::derive(&tool["inputSchema"].clone().into(), Provider::Hermes).schema;
        json!({"type": "function", "function": {"name": tool["name"], "description": description, "parameters": parameters}})
    };
    list(&params["tools"]).iter().map(function).collect()
}

/// How many answers in a row have already called tools, by the request's own history.
pub(crate) fn tool_rounds(params: &Value) -> usize {
    let answers = list(&params["messages"]).iter().rev().filter(|message| message["role"] == "assistant");
    answers.take_while(|message| of_type(&message["content"], "tool_use").next().is_some()).count()
}

/// Only known secrets are masked, since guessing would mangle ordinary text.
pub(crate) fn result(
    Sample { model, text, tool_calls, was_cut_short, .. }: Sample,
    redactor: &Redactor,
) -> Value {
    let words = json!({"type": "text", "text": redactor.mask_known(&text)});
    let use_tool = |ToolCall { id, name, arguments }| {
        let input = serde_json::from_str(&arguments).ok().filter(Value::is_object);
        json!({"type": "tool_use", "id": id, "name": name, "input": input.unwrap_or_else(|| json!({"_raw": arguments}))})
    };
    let (content, stop_reason) = if tool_calls.is_empty() {
        (words, if was_cut_short { "maxTokens" } else { "endTurn" })
    } else {
        let blocks =
            (!text.is_empty()).then_some(words).into_iter().chain(tool_calls.into_iter().map(use_tool));
        (blocks.collect(), "toolUse")
    };
    json!({"role": "assistant", "content": content, "model": model, "stopReason": stop_reason})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_content_takes_its_chat_form() {
        let text = |text: &str| json!({"type": "text", "text": text});
        let params = json!({"systemPrompt": "Be brief.", "messages": [
            {"role": "system", "content": text("one")},
            {"role": "user", "content": [text("see"), {"type": "image", "mimeType": "image/png", "data": "AA=="}, {"type": "audio"}]},
            {"role": "assistant", "content": [text("wait"), {"type": "tool_use", "id": "1", "name": "f", "input": {"a": 1}}]},
            {"role": "user", "content": [text("go on"), {"type": "tool_result", "toolUseId": "1", "content": [text("x"), text("y")]}]},
        ]});
        let wanted = json!([
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "one"},
            {"role": "user", "content": [text("see"), {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}]},
            {"role": "assistant", "content": "wait", "tool_calls": [
                {"id": "1", "type": "function", "function": {"name": "f", "arguments": r#"{"a":1}"#}},
            ]},
            {"role": "tool", "tool_call_id": "1", "content": "x\ny"},
            {"role": "user", "content": "go on"},
        ]);
        assert_eq!(Value::from(messages(&params)), wanted);
        assert_eq!(tool_rounds(&params), 1);
    }

    #[test]
    fn an_offered_tool_gets_the_portable_schema() {
        let function =
            json!({"name": "f", "description": "", "parameters": {"type": "object", "properties": {}}});
        assert_eq!(
            functions(&json!({"tools": [{"name": "f"}]})),
            [json!({"type": "function", "function": function})]
        );
    }

    #[test]
    fn an_answer_says_why_it_stopped() {
        let redactor = Redactor::new(["hunter2"]);
        let cut = result(Sample::new("m", "key=1 hunter2").cut_short(), &redactor);
        assert_eq!(
            (&cut["content"]["text"], &cut["stopReason"]),
            (&json!("key=1 [REDACTED]"), &json!("maxTokens"))
        );
        let calls = result(Sample::new("m", "").tool_call("1", "f", "{oops"), &redactor);
        assert_eq!(
            calls["content"],
            json!([{"type": "tool_use", "id": "1", "name": "f", "input": {"_raw": "{oops"}}])
        );
        assert_eq!(calls["stopReason"], "toolUse");
    }
}
