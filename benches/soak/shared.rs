//! Several clients of one daemon, with local and remote servers and large messages, while the gateway is killed.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::client::Client;
use crate::fates::{self, Fate};
use crate::server::{self, Remote};
use crate::{Options, Result, TIMEOUT, Verdict, process};

const CLIENTS: usize = 8;
const CALLS_AT_ONCE: usize = 8;
const LOCAL_SERVERS: usize = 8;
const REMOTE_SERVERS: usize = 4;

const BUDGET_MIB: usize = 64;
const LARGE: usize = 12 << 20;

/// Now and then all clients send or ask for large messages, which would take several times the budget.
const LARGE_EVERY: usize = 2000;

struct Run<'a> {
    home: &'a Path,
    is_write: Vec<bool>,
    fates: Mutex<Vec<Fate>>,
    next_key: AtomicUsize,
    lost_daemons: AtomicUsize,
}

pub fn run(options: Options, verdict: &mut Verdict) -> Result<()> {
    let Options { shared_calls: calls, shared_faults: faults, seed, .. } = options;
    println!("{CLIENTS} clients of one daemon, {calls} calls, {faults} faults, a budget of {BUDGET_MIB} MiB");
    let (folder, mut rng, began) = (tempfile::tempdir()?, fastrand::Rng::with_seed(seed), Instant::now());
    let (home, writes) = (folder.path(), folder.path().join("writes"));
    let remotes = (0..REMOTE_SERVERS).map(|_| Remote::start(&writes)).collect::<Result<Vec<_>>>()?;
    fs::write(home.join("config.yaml"), config(&remotes, &writes)?.to_string())?;
    let run = Run {
        home,
        is_write: (0..calls).map(|_| rng.bool()).collect(),
        fates: vec![Fate::Unanswered; calls].into(),
        next_key: AtomicUsize::new(0),
        lost_daemons: AtomicUsize::new(0),
    };

    let peak_mib = thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(|| run.call())).collect();
        let peak = run.strike(faults, &remotes, &clients, &mut rng);
        clients.into_iter().try_for_each(|client| client.join().expect("no client panics")).map(|()| peak)
    })?;
    println!(
        "{} daemons were killed or frozen in {:.1} s",
        run.lost_daemons.load(Relaxed),
        began.elapsed().as_secs_f64()
    );
    verdict.check(
        (1..2 * BUDGET_MIB).contains(&peak_mib),
        format!("the daemons' peak memory was {peak_mib} MiB"),
    );

    let began = Instant::now();
    while !process::naming(home).is_empty() && began.elapsed() < TIMEOUT {
        thread::sleep(Duration::from_millis(50));
    }
    let left = process::naming(home).len();
    verdict.check(left == 0, format!("{left} daemons or servers left"));
    let fates = run.fates.lock().expect("no client panics");
    fates::check(&fates, &run.is_write, &fs::read_to_string(writes)?, verdict)
}

fn config(remotes: &[Arc<Remote>], writes: &Path) -> Result<Value> {
    let local = std::iter::repeat_n(server::entry(0, writes)?, LOCAL_SERVERS);
    let remote = remotes.iter().map(|remote| json!({"url": remote.url, "protocol": "legacy"}));
    let servers: Value = local.chain(remote).enumerate().map(|(n, entry)| (format!("s{n}"), entry)).collect();
    let lifecycle = json!({"backoff_initial": "20ms", "backoff_max": "200ms", "breaker_cooldown": "200ms"});
    Ok(json!({"mcp_servers": servers, "hermes_mcp": {
        "memory_budget": BUDGET_MIB << 20,
        "linger": "1s",
        "restart_note": false,
        "defaults": {"timeout": "30s", "lifecycle": lifecycle},
    }}))
}

impl Run<'_> {
    /// One client. With each third daemon that is lost, its own process is killed too, with calls open.
    fn call(&self) -> Result<()> {
        let (mut client, mut kills) = (Client::start(self.home)?, 0);
        loop {
            let first = self.next_key.fetch_add(CALLS_AT_ONCE, Relaxed);
            let keys = first..self.is_write.len().min(first + CALLS_AT_ONCE);
            if keys.is_empty() {
                return Ok(());
            }
            keys.clone().try_for_each(|key| client.send(key, "tools/call", self.params(key)))?;
            let due = self.lost_daemons.load(Relaxed) / 3;
            if std::mem::replace(&mut kills, due) < due {
                self.fates.lock().expect("no client panics")[keys].fill(Fate::Abandoned);
                drop(client);
                client = Client::start(self.home)?;
                continue;
            }
            for reply in keys.clone().map_while(|_| client.reply()) {
                let key = reply["id"]
                    .as_u64()
                    .and_then(|id| usize::try_from(id).ok())
                    .filter(|key| keys.contains(key));
                let key = key.ok_or("a reply to no open call")?;
                self.fates.lock().expect("no client panics")[key] = fate(key, &reply);
            }
        }
    }

    fn params(&self, key: usize) -> Value {
        let tool = format!(
            "s{}__{}",
            key % (LOCAL_SERVERS + REMOTE_SERVERS),
            if self.is_write[key] { "write" } else { "read" }
        );
        let (sent, wanted) = sizes(key);
        json!({"name": tool, "arguments": {"key": key, "padding": " ".repeat(sent), "spaces": wanted}})
    }

    /// Spreads the faults over the calls, and returns the peak memory of the daemons in MiB.
    fn strike(
        &self,
        faults: usize,
        remotes: &[Arc<Remote>],
        clients: &[ScopedJoinHandle<Result<()>>],
        rng: &mut fastrand::Rng,
    ) -> usize {
        let (mut landed, mut peak, mut struck) = (0, 0, None);
        while !clients.iter().all(ScopedJoinHandle::is_finished) {
            thread::sleep(Duration::from_millis(10));
            let (daemons, servers): (Vec<_>, Vec<_>) =
                process::naming(self.home).into_iter().partition(|(_, is_daemon)| *is_daemon);
            peak = daemons.iter().filter_map(|(pid, _)| process::peak_mib(*pid)).fold(peak, usize::max);
            let is_due = landed < faults
                && self.next_key.load(Relaxed) * (faults + 1) >= (landed + 1) * self.is_write.len();
            // Only a daemon that has started its servers is of interest.
            let (&[(daemon, _)], Some((server, _)), true) = (&daemons[..], rng.choice(servers), is_due)
            else {
                continue;
            };
            if struck == Some(daemon) {
                continue;
            }
            match landed % 20 {
                1 | 6 | 11 | 16 => {
                    process::signal(daemon, if landed % 40 == 6 { Signal::STOP } else { Signal::KILL });
                    struck = Some(daemon);
                    self.lost_daemons.fetch_add(1, Relaxed);
                }
                odd if odd % 2 == 1 => remotes[rng.usize(..remotes.len())].forget_sessions(),
                _ => _ = process::signal(server, Signal::KILL),
            }
            landed += 1;
        }
        peak
    }
}

/// How many bytes a call sends, and asks for.
fn sizes(key: usize) -> (usize, usize) {
    match (key % LARGE_EVERY < CLIENTS * CALLS_AT_ONCE, key % 4) {
        (true, 0) => (LARGE, 0),
        (true, 1 | 2) => (0, LARGE),
        _ => (0, 0),
    }
}

fn fate(key: usize, reply: &Value) -> Fate {
    let code = [&reply["result"]["_meta"], &reply["error"]["data"]]
        .into_iter()
        .find_map(|it| it["hermes-mcp/code"].as_str());
    match (code, reply["result"]["content"][0]["text"].as_str()) {
        (Some(code), _) => Fate::Failed(code.into()),
        (None, None) => Fate::Failed("server_error".into()),
        (None, Some(text)) if text == key.to_string() + &" ".repeat(sizes(key).1) => Fate::Good,
        (None, Some(_)) => Fate::Crossed,
    }
}
