//! Servers as `wrap` leaves them: a gateway for each.

use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::start::{LAUNCHES, typical};
use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::install::Peer;
use crate::load::Load;
use crate::mcp;
use crate::stdio::Session;
use crate::table::{MIB, Row, Target, Unit};

const SERVERS: usize = 10;

/// Until each has written its history, and has its database open.
const SETTLING: Duration = Duration::from_millis(500);

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let gateway = Gateway::wrapping(bench, &[text(&bench.stand_in)?, "echo"])?;
    let ([bytes], []) = bench.compare(&gateway, [], |gateway| memory(bench, gateway))?;
    let memory =
        Row::new("Ten wrapped servers, all our processes", Unit::Bytes, bytes, Target::Under(30.0 * MIB));
    let start = bench.peer(Peer::Npx).map(|folder| start(bench, text(folder)?)).transpose()?;
    Ok([memory].into_iter().chain(start).collect())
}

fn memory(bench: &Bench, gateway: &Gateway) -> Result<[f64; 1]> {
    let mut sessions = (0..SERVERS).map(|_| Session::open(gateway, 1)).collect::<Result<Vec<_>>>()?;
    sessions.iter_mut().try_for_each(|it| it.drive(Load::one_at_a_time(bench, 100)).map(drop))?;
    thread::sleep(SETTLING);
    Ok([sessions.iter().map(|it| it.process.proportional_bytes(&bench.stand_in)).sum::<Result<_>>()?])
}

fn start(bench: &Bench, folder: &str) -> Result<Row> {
    let arguments = ["--prefix", folder, "--offline", "mcp-server-filesystem", folder];
    let direct = Gateway::direct("npx", &arguments)?;
    let ours = Gateway::wrapping(bench, &[&["npx"], &arguments[..]].concat())?;
    let tools = mcp::tool_names(&Session::start(&direct)?.listing)?;
    // This fills the cache.
    Session::start(&ours)?;

    let [[cached], [own]] = bench.pair((&ours, LAUNCHES), (&direct, 3), |&(gateway, launches)| {
        typical(launches, || {
            let session = Session::start(gateway)?;
            ensure!(mcp::tool_names(&session.listing)? == tools, "other tools were listed");
            Ok(session.listed_after.as_secs_f64())
        })
    })?;
    let row = Row::new(
        "A wrapped server's tools listed, cached",
        Unit::Seconds,
        cached,
        Target::RatioAtMost(1.0 / 50.0),
    );
    Ok(row.against(Peer::Npx.name(), own))
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}
