//! `sample`: a small MCP server, so that the product can be tried with nothing else installed.

use std::io::{self, BufRead, Write};
use std::time::Duration;

use serde_json::{Value, json};

use crate::exit::Exit;

const LONGEST_COUNTDOWN: u64 = 60;

pub fn run() -> Result<(), Exit> {
    for line in io::stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line?).unwrap_or_default();
        let (Some(id), Some(method)) = (request.get("id"), request["method"].as_str()) else { continue };
        let reply = match method {
            "initialize" => json!({"result": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "hermes-mcp-sample", "version": env!("CARGO_PKG_VERSION")},
            }}),
            "ping" => json!({"result": {}}),
            "tools/list" => json!({"result": {"tools": tools()}}),
            "tools/call" => {
                let outcome = call(&request["params"])?;
                let (is_error, text) = (outcome.is_err(), outcome.unwrap_or_else(Into::into));
                json!({"result": {"content": [{"type": "text", "text": text}], "isError": is_error}})
            }
            _ => json!({"error": {"code": -32601, "message": "Method not found"}}),
        };
        send(reply, Some(id))?;
    }
    Ok(())
}

fn tools() -> Value {
    let tool = |name: &str, description: &str, properties: Value| {
        let required: Vec<_> =
            properties.as_object().into_iter().flat_map(|all| all.keys().cloned()).collect();
        json!({
            "name": name,
            "description": description,
            "inputSchema": {"type": "object", "properties": properties, "required": required},
            "annotations": {"readOnlyHint": true},
        })
    };
    json!([
        tool("echo", "Repeats the text.", json!({"text": {"type": "string"}})),
        tool("add", "Adds the numbers a and b.", json!({"a": {"type": "number"}, "b": {"type": "number"}})),
        tool(
            "countdown",
            "Counts down from a number, and reports its progress.",
            json!({"from": {"type": "integer", "minimum": 0, "maximum": LONGEST_COUNTDOWN}}),
        ),
    ])
}

fn call(params: &Value) -> io::Result<Result<String, &'static str>> {
    let arguments = &params["arguments"];
    Ok(match params["name"].as_str() {
        Some("echo") => arguments["text"].as_str().map(Into::into).ok_or("`text` must be a string"),
        Some("add") => {
            let terms = arguments["a"].as_f64().zip(arguments["b"].as_f64());
            terms.map(|(a, b)| (a + b).to_string()).ok_or("`a` and `b` must be numbers")
        }
        Some("countdown") => match arguments["from"].as_u64().filter(|from| *from <= LONGEST_COUNTDOWN) {
            Some(from) => Ok(count_down(from, &params["_meta"]["progressToken"])?),
            None => Err("`from` must be a whole number from 0 to 60"),
        },
        _ => Err("there is no such tool"),
    })
}

fn count_down(from: u64, token: &Value) -> io::Result<String> {
    for done in 0..from {
        if !token.is_null() {
            let params = json!({"progressToken": token, "progress": done + 1, "total": from, "message": (from - done).to_string()});
            send(json!({"method": "notifications/progress", "params": params}), None)?;
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok("Lift-off.".into())
}

fn send(mut message: Value, id: Option<&Value>) -> io::Result<()> {
    message["jsonrpc"] = "2.0".into();
    if let Some(id) = id {
        message["id"] = id.clone();
    }
    writeln!(io::stdout(), "{message}")
}
