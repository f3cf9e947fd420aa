//! One session on one keep-alive connection. A general HTTP client would cost as much as the gateway does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use compare::echo::Echo;
use serde_json::{Value, json};

use crate::mcp::{self, HELLO, LIST, READY, VERSION};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Client {
    link: BufReader<TcpStream>,
    head: String,
    has_session: bool,
    echo_tool: String,
}

impl Client {
    pub fn connect(address: SocketAddr, path: &str) -> Result<Self> {
        let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {VERSION}\r\n"
        );
        let mut client =
            Self { link: BufReader::new(stream), head, has_session: false, echo_tool: String::new() };
        client.post(HELLO)?;
        client.post(READY)?;
        client.echo_tool = mcp::echo_tool(&mcp::tool_names(message(&client.post(LIST)?))?)?;
        Ok(client)
    }

    /// Makes one call, checks the reply, and says how long it took.
    pub fn echo(&mut self, echo: &Echo, id: usize) -> Result<Duration> {
        let sent = Instant::now();
        let reply = self.post(&echo.request(&self.echo_tool, id))?;
        let time = sent.elapsed();
        echo.verify(&reply, id)?;
        Ok(time)
    }

    /// The text that a tool returns.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<String> {
        let parameters = json!({"name": tool, "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": parameters});
        let body = self.post(&request.to_string())?;
        let mut result = serde_json::from_str::<Value>(message(&body))?["result"].take();
        match result.pointer_mut("/content/0/text").map(Value::take) {
            Some(Value::String(text)) if result["isError"] != true => Ok(text),
            _ => bail!("`{tool}` failed: {body:.300}"),
        }
    }

    fn post(&mut self, body: &str) -> Result<String> {
        let request = format!("{}Content-Length: {}\r\n\r\n{body}", self.head, body.len());
        self.link.get_mut().write_all(request.as_bytes())?;

        let (status, mut length, mut is_chunked) = (self.line()?, 0, false);
        while let Some((name, value)) = self.line()?.split_once(": ") {
            match name.to_ascii_lowercase().as_str() {
                "content-length" => length = value.parse()?,
                "transfer-encoding" => is_chunked = true,
                "mcp-session-id" if !self.has_session => {
                    self.head += &format!("Mcp-Session-Id: {value}\r\n");
                    self.has_session = true;
                }
                _ => {}
            }
        }
        let mut reply = String::new();
        self.link.by_ref().take(length).read_to_string(&mut reply)?;
        while is_chunked {
            length = u64::from_str_radix(&self.line()?, 16).context("not the size of a chunk")?;
            self.link.by_ref().take(length).read_to_string(&mut reply)?;
            self.line()?;
            is_chunked = length > 0;
        }
        ensure!(status.starts_with("HTTP/1.1 2"), "{status}: {reply:.300}");
        Ok(reply)
    }

    fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.link.read_line(&mut line)? > 0, "the gateway has closed the connection");
        line.truncate(line.trim_end().len());
        Ok(line)
    }
}

/// A body that is JSON, or else the last message in a stream of events.
fn message(body: &str) -> &str {
    if body.starts_with('{') {
        body
    } else {
        body.lines().rev().find_map(|line| line.strip_prefix("data:")).unwrap_or(body)
    }
}
