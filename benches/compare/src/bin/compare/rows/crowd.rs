//! A thousand HTTP clients at once, with the gateway's default limits.

use anyhow::Result;

use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::http::Listener;
use crate::load::Load;
use crate::table::{Row, Target, Unit};

const CLIENTS: usize = 1000;
const CALLS_EACH: usize = 10;

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let gateway = Gateway::ours(bench, 1)?;
    let runs =
        Listener::ours(&gateway)?.crowd(Load { calls: CLIENTS * CALLS_EACH, width: CLIENTS, bytes: 100 });
    if let Some(error) = runs.iter().find_map(|run| run.as_ref().err()) {
        eprintln!("a client was not served: {error:#}");
    }
    let served = runs.iter().flatten().count() as f64;
    Ok(vec![Row::new(
        "HTTP clients served, of 1,000 at once",
        Unit::Count,
        served,
        Target::Exactly(CLIENTS as f64),
    )])
}
