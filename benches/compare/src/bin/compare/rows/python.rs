//! The stdio gateway beside the Python programs that it can replace. They are slow to start and to answer, so
//! one process takes all three loads, with fewer calls.

use anyhow::Result;

use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::install::Peer;
use crate::load::Load;
use crate::stdio::Session;
use crate::table::{Row, Target, Unit};

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let loads = [Load::one_at_a_time(bench, 200), Load::concurrent(bench, 320), Load::large(bench, 10)];
    let peers = [
        Gateway::python(bench, Peer::Fastmcp, "fastmcp_proxy.py")?,
        Gateway::python(bench, Peer::HermesAgent, "hermes_agent_front.py")?,
    ];
    let (ours, peers) = bench.compare(Gateway::ours(bench, 1)?, peers, |gateway| {
        let mut session = Session::open(gateway, 1)?;
        let [one, many, large] = loads.map(|load| session.drive(load).map(|timing| load.figure(&timing)));
        Ok([one?, many?, large?, session.process.peak_bytes()?])
    })?;

    let kinds = loads.iter().map(|load| (load.label(), load.unit()));
    let mut rows = Vec::new();
    for (at, (what, unit)) in kinds.chain([("peak memory".to_owned(), Unit::Bytes)]).enumerate() {
        for (peer, figures) in [Peer::Fastmcp, Peer::HermesAgent].into_iter().zip(peers) {
            let row = Row::new(format!("Short stdio run, {what}"), unit, ours[at], Target::None);
            rows.extend(figures.map(|figures| row.against(peer.name(), figures[at])));
        }
    }
    Ok(rows)
}
