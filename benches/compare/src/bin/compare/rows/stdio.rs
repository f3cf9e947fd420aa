//! The stdio gateway against a relay that only copies bytes.

use anyhow::Result;

use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::load::Load;
use crate::stdio::Session;
use crate::table::{Row, Target};

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (ours, relay) = (Gateway::ours(bench, 1)?, Gateway::relay(bench)?);
    let cases = [
        (Load::one_at_a_time(bench, 10_000), Target::RatioAtMost(1.5)),
        (Load::concurrent(bench, 50_000), Target::RatioAtLeast(0.5)),
        (Load::large(bench, 60), Target::RatioAtMost(1.8)),
    ];
    let row = |(load, target): (Load, Target)| {
        let [[ours], [relay]] = bench
            .pair(&ours, &relay, |gateway| Ok([load.figure(&Session::open(gateway, 1)?.drive(load)?)]))?;
        Ok(Row::new(format!("stdio, {}", load.label()), load.unit(), ours, target).against("relay", relay))
    };
    cases.into_iter().map(row).collect()
}
