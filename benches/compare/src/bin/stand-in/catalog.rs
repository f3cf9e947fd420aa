//! Tools of the size and shape that published servers have: prose, two to seven parameters, some nesting.

use serde_json::{Map, Value, json};

use crate::server::ECHO;

const VERBS: [&str; 5] = ["get", "search", "create", "update", "archive"];
const NOUNS: [&str; 7] = ["issue", "document", "invoice", "channel", "deployment", "contact", "dashboard"];

/// `count` tools, of which the first is `echo`. No two servers or tools have the same definition.
pub fn tools(server: usize, count: usize) -> String {
    let others = (1..count).map(|number| tool(server, number).to_string());
    [ECHO.to_owned()].into_iter().chain(others).collect::<Vec<_>>().join(",")
}

fn tool(server: usize, number: usize) -> Value {
    let (verb, noun) = (VERBS[number % VERBS.len()], NOUNS[(server + number) % NOUNS.len()]);
    let properties: Map<_, _> = parameters(noun).take(2 + number % 6).collect();
    json!({
        "name": format!("{verb}_{noun}_{number}"),
        "description": format!(
            "Use this to {verb} one {noun} in workspace {server}. The result has its \"id\", owner and \
             last change.\nResults come in pages: pass the cursor of one page to get the next."
        ),
        "inputSchema": {
            "type": "object",
            "properties": properties,
            "required": ["id"],
            "additionalProperties": false,
        },
        "annotations": {"readOnlyHint": matches!(verb, "get" | "search")},
    })
}

fn parameters(noun: &str) -> impl Iterator<Item = (String, Value)> {
    let text = |description: &str| json!({"type": "string", "description": description});
    let date = json!({"type": "string", "format": "date-time"});
    let all = [
        ("id", text(&format!("The {noun}'s identifier, as shown in its address"))),
        ("query", text("Words to look for in the title and the body")),
        ("limit", json!({"type": "integer", "minimum": 1, "maximum": 100, "description": "Page size"})),
        ("state", json!({"type": "string", "enum": ["open", "closed", "all"], "default": "open"})),
        ("labels", json!({"type": "array", "items": text("The name of a label that exists")})),
        ("cursor", json!({"anyOf": [text("Where the last page ended"), {"type": "null"}]})),
        ("period", json!({"type": "object", "properties": {"from": date, "until": date}})),
    ];
    all.into_iter().map(|(name, schema)| (name.to_owned(), schema))
}
