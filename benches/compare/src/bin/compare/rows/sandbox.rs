//! A confined server against the same server unconfined.

use anyhow::Result;
use serde_json::json;

use super::start::{LAUNCHES, launch, typical};
use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::load::Load;
use crate::stdio::Session;
use crate::table::{Row, Target, Unit};

/// Two runs of one gateway differ by about this much.
const NOISE: f64 = 1.05;

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let free = Gateway::ours(bench, 1)?;
    let mut rows = Vec::new();
    for (label, sandbox) in
        [("Sandbox", json!(true)), ("Sandbox with a host list", json!({"network": ["a.test"]}))]
    {
        let confined = Gateway::confining(bench, sandbox)?;
        // With a cached listing, nobody would wait for the server.
        let [[with], [without]] = bench.pair(&confined, &free, |gateway| {
            typical(LAUNCHES, || gateway.forget_cache().and_then(|()| launch(gateway)))
        })?;
        rows.push(Row::new(
            format!("{label}, added to a start"),
            Unit::Seconds,
            with - without,
            Target::Under(0.010),
        ));

        let load = Load::one_at_a_time(bench, 10_000);
        let [[with], [without]] = bench
            .pair(&confined, &free, |gateway| Ok([load.figure(&Session::open(gateway, 1)?.drive(load)?)]))?;
        let row =
            Row::new(format!("{label}, {}", load.label()), load.unit(), with, Target::RatioAtMost(NOISE));
        rows.push(row.against("unconfined", without));
    }
    Ok(rows)
}
