//! From the launch until 10,000 cached tools are listed, against the least work that reading them takes.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::bench::Bench;
use crate::gateway::{Gateway, TOOLS_PER_SERVER};
use crate::stdio::Session;
use crate::table::{Row, Target, Unit};

const SERVERS: usize = 200;
const TOOLS: usize = SERVERS * TOOLS_PER_SERVER;

/// Time for a gateway to do what it may have left until after the listing.
const AFTERMATH: Duration = Duration::from_millis(300);

enum Side {
    Ours,
    Parse,
}

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let gateway = Gateway::with_catalog(bench, SERVERS, true)?;
    let list = || {
        let session = Session::open(&gateway, TOOLS)?;
        thread::sleep(AFTERMATH);
        anyhow::Ok((session.listing, session.listed_after))
    };
    let ((live, _), starts) = (list()?, gateway.starts()?);
    ensure!(starts >= SERVERS as u64, "only {starts} servers were seen to start while the cache was filled");

    let [[ours], [parse]] = bench.pair(Side::Ours, Side::Parse, |side| {
        let time = match side {
            Side::Ours => {
                let (listing, time) = list()?;
                ensure!(listing == live, "the cached listing differs from the live one");
                time
            }
            Side::Parse => parse(&live)?,
        };
        Ok([time.as_secs_f64()])
    })?;

    let what = format!("200 cached lazy servers, 10,000 tools ({:.1} MB) listed", live.len() as f64 / 1e6);
    let started = (gateway.starts()? - starts) as f64;
    Ok(vec![
        Row::new(what, Unit::Seconds, ours, Target::RatioAtMost(3.0)).against("one plain parse", parse),
        Row::new("200 cached lazy servers, processes started", Unit::Count, started, Target::Exactly(0.0)),
    ])
}

/// Freeing the value is not timed.
fn parse(listing: &str) -> Result<Duration> {
    let began = Instant::now();
    let _value: Value = black_box(serde_json::from_str(listing)?);
    Ok(began.elapsed())
}
