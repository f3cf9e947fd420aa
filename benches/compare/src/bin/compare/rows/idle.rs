//! How often a gateway with a client and running servers wakes, when it has nothing to do.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use compare::echo::Echo;

use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::http::Listener;
use crate::load::Load;
use crate::stdio::Session;
use crate::table::{Row, Target, Unit};

const SERVERS: usize = 20;

/// Long enough for tokio's blocking threads to time out, which they do after ten seconds.
const SETTLING: Duration = Duration::from_secs(12);
const WATCH: Duration = Duration::from_secs(5);

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (on_stdio, on_http) = (Gateway::ours(bench, SERVERS)?, Gateway::ours(bench, SERVERS)?);
    let (mut session, listener) = (Session::open(&on_stdio, SERVERS)?, Listener::ours(&on_http)?);
    let mut client = listener.connect()?;
    session.drive(Load { calls: 1, width: 1, bytes: 100 })?;
    client.echo(&Echo::of(100), 0)?;
    thread::sleep(SETTLING);

    let switches = || anyhow::Ok([session.process.context_switches()?, listener.process.context_switches()?]);
    let before = switches()?;
    thread::sleep(WATCH);
    let after = switches()?;

    // A gateway that has hung would not wake either.
    session.drive(Load { calls: 1, width: 1, bytes: 100 })?;
    client.echo(&Echo::of(100), 1)?;
    let rows = ["stdio", "HTTP"].into_iter().zip(before).zip(after).map(|((transport, before), after)| {
        let what = format!("Wake-ups in {} idle seconds, {transport}", WATCH.as_secs());
        Row::new(what, Unit::Count, wake_ups(&before, &after) as f64, Target::Exactly(0.0))
    });
    Ok(rows.collect())
}

/// A thread that has ended woke at least once.
fn wake_ups(before: &BTreeMap<OsString, u64>, after: &BTreeMap<OsString, u64>) -> u64 {
    let ended = before.keys().filter(|thread| !after.contains_key(*thread)).count() as u64;
    ended + after.iter().map(|(thread, count)| count - before.get(thread).unwrap_or(&0)).sum::<u64>()
}
