//! What ten times the servers and tools cost.

use anyhow::Result;

use crate::bench::Bench;
use crate::gateway::{Gateway, TOOLS_PER_SERVER};
use crate::load::Load;
use crate::stdio::Session;
use crate::table::{Row, Target, Unit};

/// "The same", with room for noise.
const SAME: Target = Target::RatioAtMost(1.1);
const LINEAR: Target = Target::RatioAtMost(10.0);

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let [large, small] = bench.pair(200, 20, |&servers| {
        let (gateway, tools) = (Gateway::with_catalog(bench, servers, true)?, servers * TOOLS_PER_SERVER);
        // Even lazy servers all start when nothing is cached.
        let mut session = Session::open(&gateway, tools)?;
        let call = session.drive(Load::one_at_a_time(bench, 10_000))?.percentile(50);
        let (first_start, memory) = (session.listed_after, session.process.peak_bytes()?);
        drop(session);
        let cached_start = Session::open(&gateway, tools)?.listed_after;
        Ok([call, first_start.as_secs_f64(), cached_start.as_secs_f64(), memory])
    })?;
    let kinds = [
        ("a call, p50", Unit::Seconds, SAME),
        ("start, no cache", Unit::Seconds, LINEAR),
        ("start, cached", Unit::Seconds, LINEAR),
        ("peak memory", Unit::Bytes, LINEAR),
    ];
    let rows = kinds.into_iter().zip(large).zip(small).map(|(((what, unit, target), large), small)| {
        Row::new(format!("200 servers and 10,000 tools, {what}"), unit, large, target)
            .against("20 and 1,000", small)
    });
    Ok(rows.collect())
}
