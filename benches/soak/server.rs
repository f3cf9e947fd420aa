//! The server under test: this program again, with `serve` as its first argument.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};

use crate::Result;

pub const ROLE: &str = "serve";

/// A write lingers between taking effect and answering, where a fault is most likely to cause a repeat.
const AFTER_WRITE: Duration = Duration::from_millis(1);

pub fn arguments(startup_ms: u64, writes: &Path) -> [String; 3] {
    [ROLE.into(), startup_ms.to_string(), writes.display().to_string()]
}

pub fn entry(startup_ms: u64, writes: &Path) -> Result<Value> {
    Ok(json!({"command": env::current_exe()?, "args": arguments(startup_ms, writes)}))
}

/// Both tools answer with their `key`. `write` also appends it to the file.
pub fn serve(startup: Duration, writes: &Path) -> Result<()> {
    thread::sleep(startup);
    let mut writes = File::options().create(true).append(true).open(writes)?;
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let params = &request["params"];
        let result = match request["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "soak", "version": "1"},
            }),
            Some("tools/list") => json!({"tools": [
                {"name": "read", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}},
                {"name": "write", "inputSchema": {"type": "object"}},
            ]}),
            Some("tools/call") => {
                let key = params["arguments"]["key"].to_string();
                if params["name"] == "write" {
                    // One system call, so that all servers can share the file. A kill can still cut it at
                    // a page's end, so each record has a width that divides a page.
                    writes.write_all(format!("{key:>15}\n").as_bytes())?;
                    thread::sleep(AFTER_WRITE);
                }
                json!({"content": [{"type": "text", "text": key}]})
            }
            _ => json!({}),
        };
        let reply = json!({"jsonrpc": "2.0", "id": id, "result": result});
        io::stdout().write_all(format!("{reply}\n").as_bytes())?;
    }
    Ok(())
}
