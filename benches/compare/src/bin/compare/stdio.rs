//! A client of a gateway on stdio.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use compare::echo::Echo;
use compare::scan::field;
use compare::timing::Timing;
use serde_json::{Value, json};

use crate::gateway::Gateway;
use crate::load::Load;
use crate::mcp::{self, HELLO, LIST, READY};
use crate::process::Process;

pub struct Session {
    pipes: Pipes,
    pub process: Process,
    /// From the launch until the last byte of `listing` was read.
    pub listed_after: Duration,
    pub listing: String,
    echo_tool: String,
}

impl Session {
    /// Starts the gateway, which must list this many tools.
    pub fn open(gateway: &Gateway, tools: usize) -> Result<Self> {
        let session = Self::start(gateway)?;
        let names = mcp::tool_names(&session.listing)?;
        ensure!(names.len() == tools, "{} tools were listed, not {tools}", names.len());
        Ok(Self { echo_tool: mcp::echo_tool(&names)?, ..session })
    }

    /// Starts a gateway with tool search, and waits until it has every server's tools.
    pub fn open_searching(gateway: &Gateway) -> Result<Self> {
        let mut session = Self::start(gateway)?;
        // A name that no tool has waits for the first listing, and builds no index.
        session.call("describe_tool", json!({"name": "none"}))?;
        Ok(session)
    }

    /// Starts a gateway or a server, whatever tools it lists.
    pub fn start(gateway: &Gateway) -> Result<Self> {
        let (mut command, launched) = (gateway.command(), Instant::now());
        let (process, input, output) = Process::spawn(&mut command)?;
        let mut pipes = Pipes { input, output: BufReader::with_capacity(64 << 10, output) };
        let listing = pipes.list().map_err(|error| process.explain(error))?;
        Ok(Self { pipes, process, listed_after: launched.elapsed(), listing, echo_tool: String::new() })
    }

    /// The reply, and how long it took.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<(String, Duration)> {
        let params = json!({"name": tool, "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": "call", "method": "tools/call", "params": params});
        let (line, began) = (format!("{request}\n"), Instant::now());
        let reply = self.pipes.send(&line).and_then(|()| self.pipes.reply());
        Ok((reply.map_err(|error| self.process.explain(error))?, began.elapsed()))
    }

    pub fn drive(&mut self, load: Load) -> Result<Timing> {
        self.pipes.drive(&self.echo_tool, load).map_err(|error| self.process.explain(error))
    }
}

struct Pipes {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Pipes {
    fn list(&mut self) -> Result<String> {
        self.send(&format!("{HELLO}\n"))?;
        self.reply()?;
        self.send(&format!("{READY}\n{LIST}\n"))?;
        self.reply()
    }

    fn drive(&mut self, tool: &str, Load { calls, width, bytes }: Load) -> Result<Timing> {
        let echo = Echo::of(bytes);
        // One call that is not timed, since a gateway may list tools before their server runs.
        self.send(&echo.request(tool, calls))?;
        echo.verify(&self.reply()?, calls)?;

        let (mut sent, mut times, began) =
            (Vec::with_capacity(calls), Vec::with_capacity(calls), Instant::now());
        while times.len() < calls {
            while sent.len() < calls.min(times.len() + width) {
                let request = echo.request(tool, sent.len());
                sent.push(Some(Instant::now()));
                self.send(&request)?;
            }
            let reply = self.reply()?;
            let id: usize = field(&reply, "id").unwrap_or_default().parse()?;
            let call = sent.get_mut(id).and_then(Option::take);
            times.push(call.with_context(|| format!("call {id} was not waiting for a reply"))?.elapsed());
            echo.verify(&reply, id)?;
        }
        Ok(Timing::new(times, began.elapsed()))
    }

    fn send(&mut self, lines: &str) -> Result<()> {
        self.input.write_all(lines.as_bytes()).context("the gateway does not read")
    }

    /// The next line that is not a notification.
    fn reply(&mut self) -> Result<String> {
        let mut line = String::new();
        while self.output.read_line(&mut line)? > 0 {
            if field(&line, "id").is_some() {
                return Ok(line);
            }
            line.clear();
        }
        bail!("the gateway has exited, or has run out of time")
    }
}
