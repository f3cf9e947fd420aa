//! The server under test: this program again, with `serve` as its first argument. On HTTP it is a thread.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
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

pub fn serve(startup: Duration, writes: &Path) -> Result<()> {
    thread::sleep(startup);
    let writes = File::options().create(true).append(true).open(writes)?;
    for line in io::stdin().lines() {
        if let Some(reply) = answer(&serde_json::from_str(&line?)?, &writes)? {
            io::stdout().write_all(format!("{reply}\n").as_bytes())?;
        }
    }
    Ok(())
}

/// Both tools answer with their `key`, and then `spaces` spaces. `write` also appends the key to the file.
fn answer(request: &Value, mut writes: &File) -> Result<Option<Value>> {
    let (Some(id), params) = (request.get("id"), &request["params"]) else { return Ok(None) };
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
            let spaces = params["arguments"]["spaces"].as_u64().unwrap_or(0).try_into()?;
            json!({"content": [{"type": "text", "text": key + &" ".repeat(spaces)}]})
        }
        _ => json!({}),
    };
    Ok(Some(json!({"jsonrpc": "2.0", "id": id, "result": result})))
}

/// Streamable HTTP with sessions. Of each fifty calls, one is run and then answered with 404 under its own id, and
/// one is run and loses its connection.
pub struct Remote {
    pub url: String,
    /// Any session that began under another number is forgotten.
    session: AtomicU64,
    writes: File,
}

impl Remote {
    pub fn start(writes: &Path) -> Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (url, writes) = (
            format!("http://{}/mcp", listener.local_addr()?),
            File::options().create(true).append(true).open(writes)?,
        );
        let remote = Arc::new(Self { url, session: AtomicU64::new(0), writes });
        let serving = remote.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serving = serving.clone();
                thread::spawn(move || serving.respond(stream));
            }
        });
        Ok(remote)
    }

    pub fn forget_sessions(&self) {
        self.session.fetch_add(1, Relaxed);
    }

    fn respond(&self, mut stream: TcpStream) -> Result<()> {
        let mut input = BufReader::new(&stream);
        let head: Vec<_> =
            input.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok());
        let mut body = Vec::new();
        input.take(header("content-length: ").unwrap_or(0)).read_to_end(&mut body)?;
        let (request, session) = (serde_json::from_slice::<Value>(&body), self.session.load(Relaxed));
        let (status, body) = match request {
            Err(_) => (405, None),
            Ok(_) if header("mcp-session-id: ").is_some_and(|theirs| theirs != session) => (404, None),
            Ok(request) => match (
                answer(&request, &self.writes)?,
                request["params"]["arguments"]["key"].as_u64().map(|key| key % 50),
            ) {
                (_, Some(1)) => (
                    404,
                    Some(
                        json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": 1, "message": "No such session"}}),
                    ),
                ),
                (_, Some(2)) => return Ok(()),
                (None, _) => (202, None),
                (reply, _) => (200, reply),
            },
        };
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        let head = format!(
            "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-type: application/json\r\nmcp-session-id: {session}"
        );
        Ok(stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())?)
    }
}
