//! The gateway's own memory, without that of its servers.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::load::Load;
use crate::stdio::Session;
use crate::table::{KIB, MIB, Row, Target, Unit};

const FURTHER: usize = 100;
const SETTLING: Duration = Duration::from_millis(300);

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let [[idle, peak, private], [idle_with_many, ..]] = bench.pair(1, 1 + FURTHER, |&servers| {
        // With nothing cached, the listing waits until every server runs.
        let gateway = Gateway::ours(bench, servers)?;
        let mut session = Session::open(&gateway, servers)?;
        thread::sleep(SETTLING);
        let idle = session.process.resident_bytes()?;
        session.drive(Load::one_at_a_time(bench, 10_000))?;
        Ok([idle, session.process.peak_bytes()?, session.process.private_bytes()?])
    })?;
    let each = (idle_with_many - idle) / FURTHER as f64;
    Ok(vec![
        Row::new("Peak memory, one server", Unit::Bytes, peak, Target::Under(16.0 * MIB)),
        Row::new("Private memory, one server", Unit::Bytes, private, Target::Under(3.0 * MIB)),
        Row::new("Memory for each further idle server", Unit::Bytes, each, Target::Under(100.0 * KIB)),
    ])
}
