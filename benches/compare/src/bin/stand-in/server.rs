//! An MCP server on stdio that does as little as it can.

use std::io::{self, BufRead, BufReader, Write};

use anyhow::{Context, Result};
use compare::scan::field;

pub const ECHO: &str = r#"{"name":"echo","description":"Repeats","inputSchema":{"type":"object","properties":{"text":{"type":"string"}}}}"#;

const GREETING: &str = r#""result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}"#;
const BUFFER: usize = 64 << 10;

/// Lists `tools`, which are JSON objects with commas between them. `call` gets a call's parameters, and writes
/// the text of its result as a JSON string.
pub fn serve(tools: &str, mut call: impl FnMut(&str, &mut Vec<u8>) -> Result<()>) -> Result<()> {
    let mut input = BufReader::with_capacity(BUFFER, io::stdin());
    let (mut line, mut output) = (String::new(), Vec::new());
    while input.read_line(&mut line)? > 0 {
        if let (Some(id), Some(method)) = (field(&line, "id"), field(&line, "method")) {
            write!(output, r#"{{"jsonrpc":"2.0","id":{id},"#)?;
            match method.trim_matches('"') {
                "tools/call" => {
                    output.extend(br#""result":{"content":[{"type":"text","text":"#);
                    call(field(&line, "params").context("a call has no parameters")?, &mut output)?;
                    output.extend(b"}]}");
                }
                "initialize" => output.extend(GREETING.as_bytes()),
                "tools/list" => write!(output, r#""result":{{"tools":[{tools}]}}"#)?,
                "ping" => output.extend(br#""result":{}"#),
                _ => output.extend(br#""error":{"code":-32601,"message":"Method not found"}"#),
            }
            output.extend(b"}\n");
        }
        line.clear();
        if input.buffer().is_empty() || output.len() > BUFFER {
            io::stdout().write_all(&output)?;
            output.clear();
        }
    }
    Ok(())
}

pub fn echo(parameters: &str, output: &mut Vec<u8>) -> Result<()> {
    output.extend(argument(parameters, "text")?.as_bytes());
    Ok(())
}

pub fn argument<'a>(parameters: &'a str, name: &str) -> Result<&'a str> {
    let value = field(parameters, "arguments").and_then(|arguments| field(arguments, name));
    value.with_context(|| format!("a call has no `{name}`"))
}
