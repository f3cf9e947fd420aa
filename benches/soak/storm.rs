//! Calls from many tasks, while faults land on the servers.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use hermes_mcp::{Hub, ServerState};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::fates::{self, Fate};
use crate::process::{self, Usage};
use crate::{Options, Result, TIMEOUT, Verdict, eventually, median, server, start_hub};

const CALLERS_PER_SERVER: usize = 3;
const SAMPLES: usize = 20;

/// Without a pause, one server that refuses at once would use up all the calls.
const AFTER_ERROR: Duration = Duration::from_millis(50);

/// How far memory may grow after the warm-up and still count as flat.
const MEMORY_SLACK_KIB: usize = 2048;

/// A call's number is its key, and its place in `fates`.
struct Storm {
    hub: Hub,
    options: Options,
    is_write: Vec<bool>,
    fates: std::sync::Mutex<Vec<Fate>>,
    next_key: AtomicUsize,
    /// Calls from this key on wait for the next fault, which spreads the faults over the whole run.
    allowed: watch::Sender<usize>,
    begun: watch::Sender<usize>,
}

pub async fn run(options: Options, verdict: &mut Verdict) -> Result<()> {
    let Options { servers, calls, faults, seed, .. } = options;
    println!("{servers} servers, {calls} calls, {faults} faults, seed {seed}");
    let (home, mut rng) = (tempfile::tempdir()?, fastrand::Rng::with_seed(seed));
    let writes = home.path().join("writes");
    let storm = Arc::new(Storm {
        hub: start_hub(home.path(), entries(servers, &writes)?).await?,
        options,
        is_write: (0..calls).map(|_| rng.bool()).collect(),
        fates: vec![Fate::Unanswered; calls].into(),
        next_key: AtomicUsize::new(0),
        allowed: watch::Sender::new(0),
        begun: watch::Sender::new(0),
    });
    let (before, began) = (Usage::now()?, Instant::now());

    let callers = (0..servers * CALLERS_PER_SERVER).map(|n| tokio::spawn(storm.clone().call(n % servers)));
    let callers = async { Ok(try_join_all(callers).await?) };
    let (_, kills, samples) = tokio::try_join!(callers, storm.strike(rng), storm.sample())?;
    println!("{kills} kills and {} freezes in {:.1} s", faults - kills, began.elapsed().as_secs_f64());

    let has_healed = eventually(async || storm.all_answer().await).await;
    verdict.check(has_healed, "every server answers again afterwards".into());
    // The last teardowns may still hold their pipes.
    let is_level = |now: Usage| now.descriptors <= before.descriptors && now.children == before.children;
    eventually(async || Usage::now().is_ok_and(is_level)).await;
    let after = Usage::now()?;
    verdict.check(
        is_level(after),
        format!(
            "at rest, before and after: {} and {} descriptors, {} and {} children",
            before.descriptors, after.descriptors, before.children, after.children
        ),
    );
    check_samples(&samples, before, verdict);

    storm.hub.shutdown().await;
    fates::check(
        &storm.fates.lock().expect("no caller panics"),
        &storm.is_write,
        &fs::read_to_string(writes)?,
        verdict,
    )?;
    // The watchdog leaves with the last handle.
    drop(storm);
    eventually(async || process::children().is_empty()).await;
    let left = process::children();
    verdict.check(left.is_empty(), format!("{} processes or zombies left", left.len()));
    Ok(())
}

/// The limits are short, so that a freeze costs seconds and not minutes.
fn entries(servers: usize, writes: &Path) -> Result<Value> {
    let mut entry = server::entry(0, writes)?;
    entry["timeout"] = "1s".into();
    entry["keepalive_interval"] = "5s".into();
    entry["lifecycle"] = json!({
        "keepalive_timeout": "250ms",
        "backoff_initial": "20ms",
        "backoff_max": "200ms",
        "parked_retry": "500ms",
        "breaker_cooldown": "500ms",
    });
    Ok((0..servers).map(|n| (format!("s{n}"), entry.clone())).collect())
}

impl Storm {
    async fn call(self: Arc<Self>, server: usize) {
        loop {
            let key = self.next_key.fetch_add(1, Relaxed);
            let Some(&is_write) = self.is_write.get(key) else { return };
            let _ = self.allowed.subscribe().wait_for(|allowed| key < *allowed).await;
            self.begun.send_modify(|begun| *begun += 1);
            let tool = format!("mcp__s{server}__{}", if is_write { "write" } else { "read" });
            let fate = match timeout(TIMEOUT, self.hub.call(&tool, json!({"key": key}))).await {
                Ok(Ok(output)) if output.text() == key.to_string() => Fate::Good,
                Ok(Ok(_)) => Fate::Crossed,
                Ok(Err(error)) => Fate::Failed(error.kind().code().into()),
                Err(_) => Fate::Unanswered,
            };
            self.fates.lock().expect("no caller panics")[key] = fate.clone();
            if fate != Fate::Good {
                sleep(AFTER_ERROR).await;
            }
        }
    }

    /// Lands each fault on a ready process that has had none, and returns how many were kills.
    async fn strike(&self, mut rng: fastrand::Rng) -> Result<usize> {
        let Options { calls, faults, .. } = self.options;
        let (mut last_struck, mut kills) = (HashMap::new(), 0);
        for fault in 1..=faults {
            let due = fault * calls / (faults + 1);
            self.allowed.send_replace((fault + 1) * calls / (faults + 1));
            self.begun.subscribe().wait_for(|begun| *begun >= due).await?;
            let signal = if rng.bool() { Signal::KILL } else { Signal::STOP };
            let land = async || {
                let mut targets = self.hub.status().await;
                targets.retain(|it| {
                    it.state == ServerState::Ready && last_struck.get(&it.name) != Some(&it.pid)
                });
                let Some(target) = rng.choice(targets) else { return false };
                last_struck.insert(target.name, target.pid);
                target.pid.is_some_and(|pid| process::strike(pid, signal))
            };
            if !eventually(land).await {
                return Err("no server came back".into());
            }
            kills += usize::from(signal == Signal::KILL);
        }
        self.allowed.send_replace(calls);
        Ok(kills)
    }

    async fn sample(&self) -> Result<Vec<Usage>> {
        let mut samples = Vec::new();
        for n in 1..=SAMPLES {
            self.begun.subscribe().wait_for(|begun| *begun >= n * self.options.calls / SAMPLES).await?;
            samples.push(tokio::task::spawn_blocking(Usage::now).await??);
        }
        Ok(samples)
    }

    async fn all_answer(&self) -> bool {
        let read = async |n| self.hub.call(&format!("mcp__s{n}__read"), json!({"key": 0})).await;
        try_join_all((0..self.options.servers).map(read)).await.is_ok()
    }
}

/// The first quarter is the warm-up. Memory in the last is compared with the second.
fn check_samples(samples: &[Usage], at_rest: Usage, verdict: &mut Verdict) {
    let descriptors = Vec::from_iter(samples.iter().map(|usage| usage.descriptors));
    // A server that is being spawned holds both ends of its pipes for a moment.
    let is_bounded = descriptors.iter().all(|&count| count <= 2 * at_rest.descriptors);
    verdict.check(is_bounded, format!("descriptors along the way: {descriptors:?}"));

    let memory = Vec::from_iter(samples.iter().map(|usage| usage.memory_kib));
    let quarter = |n| median(memory.iter().skip(n * SAMPLES / 4).take(SAMPLES / 4).copied()).unwrap_or(0);
    let growth = quarter(3).saturating_sub(quarter(1));
    verdict.check(growth <= MEMORY_SLACK_KIB, format!("memory grew {growth} KiB; along the way: {memory:?}"));
}
