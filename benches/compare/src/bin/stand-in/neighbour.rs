//! A server that makes life hard for the others.

use std::io::{self, Write};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use compare::scan::field;

use crate::server::{self, argument};

const TOOLS: [&str; 4] = ["junk", "notifications", "flooded", "bulk"];
const JUNK: &str = "DEBUG worker 7 is still waiting for the index, and says so on the wrong stream\n";
const NOTIFICATION: &str = concat!(
    r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"still waiting"}}"#,
    "\n"
);

/// `junk` and `notifications` answer at once, and flood for `ms`. `flooded` waits for the end of that, and says
/// how many bytes it was. `bulk` returns `bytes` of text.
pub fn serve() -> Result<()> {
    let tools = TOOLS.map(|name| format!(r#"{{"name":"{name}","inputSchema":{{"type":"object"}}}}"#));
    let mut flooding = None;
    server::serve(&tools.join(","), |parameters, output| {
        let time = || anyhow::Ok(Duration::from_millis(argument(parameters, "ms")?.parse()?));
        output.push(b'"');
        match field(parameters, "name").unwrap_or_default().trim_matches('"') {
            "junk" => flooding = Some(flood(JUNK, time()?)),
            "notifications" => flooding = Some(flood(NOTIFICATION, time()?)),
            "flooded" => {
                let flood = flooding.take().context("there was no flood")?;
                write!(output, "{}", flood.join().map_err(|_| anyhow!("the flood panicked"))??)?;
            }
            "bulk" => output.resize(output.len() + argument(parameters, "bytes")?.parse::<usize>()?, b'x'),
            other => bail!("there is no tool `{other}`"),
        }
        output.push(b'"');
        Ok(())
    })
}

fn flood(line: &str, time: Duration) -> JoinHandle<io::Result<usize>> {
    let (lines, end) = (line.repeat(500), Instant::now() + time);
    thread::spawn(move || {
        // The lock on stdout is not fair, so the reply has to be out first.
        thread::sleep(Duration::from_millis(20));
        let mut written = 0;
        while Instant::now() < end {
            io::stdout().write_all(lines.as_bytes())?;
            written += lines.len();
        }
        Ok(written)
    })
}
