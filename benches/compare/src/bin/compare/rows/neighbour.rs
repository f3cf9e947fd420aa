//! Calls to one server while another misbehaves.
//!
//! The two have different HTTP clients. On stdio they would share a pipe, where any gateway has to finish one
//! reply before it begins the next.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use compare::echo::Echo;
use compare::timing::Timing;
use serde_json::json;

use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::http::{Client, Listener};
use crate::table::{Row, Target, Unit};

const TIME: Duration = Duration::from_secs(2);
const INTERVAL: Duration = Duration::from_millis(1);
const BULK_BYTES: usize = 50_000_000;

#[derive(Clone, Copy)]
enum Neighbour {
    Quiet,
    /// With the name of the tool that does it.
    Floods(&'static str),
    Bulky,
    /// The same behind a gateway of its own, which shows what the load on the machine alone costs.
    BulkyElsewhere,
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (gateway, time) = (Gateway::with_neighbour(bench)?, bench.time(TIME));
    let p99 = |&neighbour: &Neighbour| {
        let listener = Listener::ours(&gateway)?;
        let elsewhere =
            matches!(neighbour, Neighbour::BulkyElsewhere).then(|| Listener::ours(&gateway)).transpose()?;
        let timings = beside(neighbour, &listener, elsewhere.as_ref().unwrap_or(&listener), time);
        Ok(timings.map_err(|error| listener.process.explain(error))?.map(|timing| timing.percentile(99)))
    };
    let cases = [
        ("a flood of junk", Neighbour::Floods("s1__junk"), "quiet", Neighbour::Quiet),
        ("a flood of notifications", Neighbour::Floods("s1__notifications"), "quiet", Neighbour::Quiet),
        ("50 MB results", Neighbour::Bulky, "behind another gateway", Neighbour::BulkyElsewhere),
    ];
    let mut rows = Vec::new();
    for (what, neighbour, name, control) in cases {
        let (ours, [control]) = bench.compare(neighbour, [Some(control)], p99)?;
        for (place, start) in ["sent", "due"].into_iter().enumerate() {
            let row = Row::new(
                format!("p99 beside {what}, from when {start}"),
                Unit::Seconds,
                ours[place],
                Target::Under(0.010),
            );
            rows.push(row.against(name, control.map(|figures| figures[place])));
        }
    }
    Ok(rows)
}

fn beside(neighbour: Neighbour, ours: &Listener, theirs: &Listener, time: Duration) -> Result<[Timing; 2]> {
    let (mut caller, mut other, echo) = (ours.connect()?, theirs.connect()?, Echo::of(100));
    caller.echo(&echo, 0)?;
    other.call("s1__bulk", json!({"bytes": 1}))?;
    thread::scope(|scope| {
        let disturbance = scope.spawn(|| disturb(neighbour, &mut other, time));
        let timing = call_steadily(&mut caller, &echo, time);
        disturbance.join().map_err(|_| anyhow!("the neighbour's client panicked"))?.and(timing)
    })
}

fn disturb(neighbour: Neighbour, client: &mut Client, time: Duration) -> Result<()> {
    match neighbour {
        Neighbour::Quiet => {}
        Neighbour::Floods(tool) => {
            client.call(tool, json!({"ms": time.as_millis()}))?;
            thread::sleep(time);
            let bytes: usize = client.call("s1__flooded", json!({}))?.parse()?;
            ensure!(bytes > 0, "the neighbour wrote nothing");
        }
        Neighbour::Bulky | Neighbour::BulkyElsewhere => {
            let end = Instant::now() + time;
            while Instant::now() < end {
                let bytes = client.call("s1__bulk", json!({"bytes": BULK_BYTES}))?.len();
                ensure!(bytes == BULK_BYTES, "a result had {bytes} bytes, not {BULK_BYTES}");
            }
        }
    }
    Ok(())
}

/// Calls fall due at a steady rate. Each is timed from when it was sent, and from when it was due: by the first
/// measure a stall of any length is one slow call in thousands, which p99 does not see.
fn call_steadily(client: &mut Client, echo: &Echo, time: Duration) -> Result<[Timing; 2]> {
    let (began, mut from_sent, mut from_due) = (Instant::now(), Vec::new(), Vec::new());
    for number in 0..time.div_duration_f64(INTERVAL) as u32 {
        let (due, now) = (began + INTERVAL * number, Instant::now());
        thread::sleep(due.saturating_duration_since(now));
        let took = client.echo(echo, number as usize)?;
        from_sent.push(took);
        from_due.push(now.saturating_duration_since(due) + took);
    }
    Ok([from_sent, from_due].map(|times| Timing::new(times, began.elapsed())))
}
