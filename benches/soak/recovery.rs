//! The time from a kill to the next good call, against the time that the server needs by itself.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use hermes_mcp::Hub;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{Result, median, process, server, start_hub};

const TARGET: f64 = 1.2;

/// A ratio of times depends on the machine, so missing the target is reported and is no failure.
pub async fn measure(startup_ms: u64, rounds: usize) -> Result<()> {
    let home = tempfile::tempdir()?;
    let writes = home.path().join("writes");
    let hub = start_hub(home.path(), json!({"s": server::entry(startup_ms, &writes)?})).await?;
    let (mut alone, mut by_hand, mut recovered) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..rounds {
        let began = Instant::now();
        let mut first = start_directly(startup_ms, &writes)?;
        alone.push(began.elapsed());

        let began = Instant::now();
        first.kill()?;
        first.wait()?;
        let mut second = start_directly(startup_ms, &writes)?;
        by_hand.push(began.elapsed());
        second.wait()?;

        recovered.push(recover(&hub).await?);
    }
    hub.shutdown().await;

    let millis = |times| median::<Duration>(times).unwrap_or_default().as_secs_f64() * 1000.0;
    let (alone, by_hand, recovered) = (millis(alone), millis(by_hand), millis(recovered));
    let ratio = recovered / alone;
    println!(
        "{} recovery with a {startup_ms} ms start-up: {recovered:.2} ms from a kill to a good call, \
         {alone:.2} ms alone, {ratio:.2}x (target {TARGET}x; {:.2}x with no hub; medians of {rounds})",
        if ratio <= TARGET { "ok    " } else { "over  " },
        by_hand / alone,
    );
    Ok(())
}

async fn recover(hub: &Hub) -> Result<Duration> {
    let read = || hub.call("mcp__s__read", json!({"key": 0}));
    // An answer proves the connection.
    read().await?;
    let pid = hub.status().await.first().and_then(|status| status.pid).ok_or("the server has no process")?;
    let began = Instant::now();
    if !process::strike(pid, Signal::KILL) {
        return Err("the server died by itself".into());
    }
    read().await?;
    let took = began.elapsed();
    if hub.status().await.first().is_some_and(|status| status.pid == Some(pid)) {
        return Err("the killed server answered".into());
    }
    Ok(took)
}

/// The least that any client must do: spawn, shake hands, call.
fn start_directly(startup_ms: u64, writes: &Path) -> Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(server::arguments(startup_ms, writes)).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn()?;
    let (input, output) = child.stdin.as_mut().zip(child.stdout.as_mut()).ok_or("it has no pipes")?;
    let mut replies = BufReader::new(output).lines();
    let mut send = |message: Value| input.write_all(format!("{message}\n").as_bytes());

    send(json!({"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}))?;
    replies.next().ok_or("it did not shake hands")??;
    send(json!({"method": "notifications/initialized"}))?;
    send(json!({"id": 2, "method": "tools/call", "params": {"name": "read", "arguments": {"key": 0}}}))?;
    replies.next().ok_or("it did not answer")??;
    Ok(child)
}
