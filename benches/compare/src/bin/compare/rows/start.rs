//! From the launch of a gateway with one server until its tools are listed.

use anyhow::Result;

use crate::bench::{Bench, median};
use crate::gateway::Gateway;
use crate::install::Peer;
use crate::load::Load;
use crate::stdio::Session;
use crate::table::{Row, Target, Unit};

/// How many launches make one round, of a program that starts in milliseconds.
pub const LAUNCHES: usize = 15;

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (ours, relay) = (Gateway::ours(bench, 1)?, Gateway::relay(bench)?);
    let fastmcp = Gateway::python(bench, Peer::Fastmcp, "fastmcp_proxy.py")?;
    let peers = [Some((&relay, LAUNCHES)), fastmcp.as_ref().map(|fastmcp| (fastmcp, 1))];
    let ([first], [first_relay, fastmcp]) =
        bench.compare((&ours, LAUNCHES), peers, |&(gateway, launches)| {
            typical(launches, || gateway.forget_cache().and_then(|()| launch(gateway)))
        })?;
    let [[cached], [relay]] = bench.pair(&ours, &relay, |gateway| typical(LAUNCHES, || launch(gateway)))?;

    let row = |cache, figure, limit| {
        Row::new(format!("Start to tools listed, {cache}"), Unit::Seconds, figure, Target::RatioAtMost(limit))
    };
    Ok(vec![
        row("cached", cached, 5.0).against("relay", relay),
        row("no cache", first, 5.0).against("relay", first_relay.map(|[time]| time)),
        row("no cache", first, 1.0 / 50.0).against(Peer::Fastmcp.name(), fastmcp.map(|[time]| time)),
    ])
}

pub fn typical(launches: usize, launch: impl Fn() -> Result<f64>) -> Result<[f64; 1]> {
    Ok([median((0..launches).map(|_| launch()).collect::<Result<_>>()?)])
}

/// The tool that was listed must also work.
pub fn launch(gateway: &Gateway) -> Result<f64> {
    let mut session = Session::open(gateway, 1)?;
    session.drive(Load { calls: 1, width: 1, bytes: 100 })?;
    Ok(session.listed_after.as_secs_f64())
}
