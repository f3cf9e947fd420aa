//! Kills and freezes real servers and gateways under load, and checks that the promises are kept.
//!
//! `docs/testing.md` describes the method. It reads `/proc`, so it runs on Linux.

mod client;
mod fates;
mod process;
mod recovery;
mod server;
mod shared;
mod storm;

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use hermes_mcp::{Config, Hub};
use serde_json::{Value, json};

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// Anything that takes this long counts as never happening.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Parser)]
struct Options {
    /// Server processes.
    #[arg(long, default_value_t = 50, value_parser = at_least_one)]
    servers: usize,
    /// Calls in all, half of them writes.
    #[arg(long, default_value_t = 100_000, value_parser = at_least_one)]
    calls: usize,
    /// Kills and freezes in all.
    #[arg(long, default_value_t = 1000)]
    faults: usize,
    /// Calls through the shared daemon.
    #[arg(long, default_value_t = 40_000, value_parser = at_least_one)]
    shared_calls: usize,
    /// Faults among those. A fifth of them hit the daemon.
    #[arg(long, default_value_t = 100)]
    shared_faults: usize,
    /// Rounds in each measurement of recovery.
    #[arg(long, default_value_t = 21, value_parser = at_least_one)]
    rounds: usize,
    /// How long the slow server takes to start, in milliseconds.
    #[arg(long, default_value_t = 300)]
    startup_ms: u64,
    /// Chooses the calls and the faults. Their timing still varies.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn at_least_one(text: &str) -> Result<usize> {
    Ok(text.parse::<std::num::NonZeroUsize>()?.get())
}

/// Prints each invariant as it is checked, and remembers whether all held.
#[derive(Default)]
struct Verdict {
    is_broken: bool,
}

impl Verdict {
    fn check(&mut self, holds: bool, finding: String) {
        println!("{} {finding}", if holds { "ok    " } else { "BROKEN" });
        self.is_broken |= !holds;
    }
}

fn main() -> Result<ExitCode> {
    if let [_, role, startup_ms, writes] = &Vec::from_iter(std::env::args())[..]
        && role == server::ROLE
    {
        server::serve(Duration::from_millis(startup_ms.parse()?), Path::new(writes))?;
        return Ok(ExitCode::SUCCESS);
    }
    let (options, mut verdict) = (Options::parse(), Verdict::default());
    tokio::runtime::Runtime::new()?.block_on(async {
        storm::run(options, &mut verdict).await?;
        recovery::measure(options.startup_ms, options.rounds).await?;
        recovery::measure(0, options.rounds).await
    })?;
    shared::run(options, &mut verdict)?;
    Ok(if verdict.is_broken { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn start_hub(home: &Path, servers: Value) -> Result<Hub> {
    let config = json!({"hermes_mcp": {"startup_wait": TIMEOUT.as_secs()}, "mcp_servers": servers});
    let hub = Hub::builder(Config::loader().home(home).parse(&config.to_string())?).start()?;
    hub.ready().await;
    Ok(hub)
}

/// Whether `holds` comes true in time.
async fn eventually(mut holds: impl AsyncFnMut() -> bool) -> bool {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(TIMEOUT, wait).await.is_ok()
}

fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values.get(values.len() / 2).copied()
}
