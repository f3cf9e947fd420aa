//! The HTTP gateway against the crate mcp-proxy.

use std::path::Path;

use anyhow::Result;

use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::http::Listener;
use crate::install::Peer;
use crate::load::Load;
use crate::table::{Row, Target};

enum Side<'a> {
    Ours,
    Proxy(&'a Path),
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let gateway = Gateway::ours(bench, 1)?;
    let cases = [
        (Load::one_at_a_time(bench, 5_000), Target::RatioAtMost(0.5)),
        (Load::concurrent(bench, 20_000), Target::RatioAtLeast(3.0)),
        (Load::large(bench, 60), Target::RatioAtMost(1.0 / 3.0)),
    ];
    let row = |(load, target): (Load, Target)| {
        let proxy = bench.peer(Peer::McpProxy).map(|program| Side::Proxy(program));
        let ([ours], [proxy]) = bench.compare(Side::Ours, [proxy], |side| {
            let listener = match side {
                Side::Ours => Listener::ours(&gateway)?,
                Side::Proxy(program) => Listener::mcp_proxy(program, &bench.stand_in)?,
            };
            listener.drive(Load { calls: 1, width: 1, ..load })?;
            Ok([load.figure(&listener.drive(load)?)])
        })?;
        let row = Row::new(format!("HTTP, {}", load.label()), load.unit(), ours, target);
        Ok(row.against(Peer::McpProxy.name(), proxy.map(|[figure]| figure)))
    };
    cases.into_iter().map(row).collect()
}
