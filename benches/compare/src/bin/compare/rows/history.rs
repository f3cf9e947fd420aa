//! What the history costs a call and a start, and how fast it answers when it is large and busy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::start::{LAUNCHES, launch, typical};
use crate::bench::{Bench, median};
use crate::gateway::Gateway;
use crate::load::Load;
use crate::process::Process;
use crate::stdio::Session;
use crate::table::{Row, Target, Unit};

const WRITERS: usize = 10;

/// Each writer makes this many calls, and then pauses: about 10,000 calls a second in all.
const BURST: Load = Load { calls: 10, width: 1, bytes: 100 };
const PAUSE: Duration = Duration::from_millis(10);

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (ours, off) =
        (Gateway::ours(bench, 1)?, Gateway::ours(bench, 1)?.with_setting("history", json!("off"))?);
    let load = Load::one_at_a_time(bench, 20_000);
    let [[call], [call_off]] =
        bench.pair(&ours, &off, |it| Ok([load.figure(&Session::open(it, 1)?.drive(load)?)]))?;
    let [[start], [start_off]] = bench.pair(&ours, &off, |gateway| typical(LAUNCHES, || launch(gateway)))?;
    let mut rows = vec![
        Row::new("History, a call, p50", Unit::Seconds, call, Target::RatioUnder(1.1))
            .against("off", call_off),
        Row::new(
            "History, added to the start",
            Unit::Seconds,
            (start - start_off).max(0.0),
            Target::Under(1e-3),
        ),
    ];

    fill(&ours, bench.calls(1_000_000))?;
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let writers: Vec<_> = (0..WRITERS).map(|_| scope.spawn(|| keep_calling(&ours, &is_over))).collect();
        let queries = queries(&ours).and_then(|queries| Ok(queries.into_iter().chain(screens(&ours)?)));
        is_over.store(true, Ordering::Relaxed);
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().map_err(|_| anyhow!("a writer panicked"))?)?;
        queries.map(|queries| rows.extend(queries))
    })?;
    Ok(rows)
}

fn fill(gateway: &Gateway, records: usize) -> Result<()> {
    let mut session = Session::open(gateway, 1)?;
    while ask(gateway, &["stats"])?[0]["calls"].as_u64() < Some(records as u64) {
        session.drive(Load { calls: records / 10, width: 32, bytes: 100 })?;
    }
    Ok(())
}

fn keep_calling(gateway: &Gateway, is_over: &AtomicBool) -> Result<()> {
    let mut session = Session::open(gateway, 1)?;
    while !is_over.load(Ordering::Relaxed) {
        session.drive(BURST)?;
        thread::sleep(PAUSE);
    }
    Ok(())
}

fn queries(gateway: &Gateway) -> Result<Vec<Row>> {
    // A filter that nothing matches has to read every record.
    let commands: [(_, &[_]); 3] = [
        ("`history`", &["history"]),
        ("`history`, matching none", &["history", "--tool", "s0.other", "--since", "1d"]),
        ("`stats`", &["stats"]),
    ];
    let row = |(name, words): (&str, &[&str])| timed(name, || seconds(|| ask(gateway, words)));
    commands.into_iter().map(row).collect()
}

/// Each view is the first of a new dashboard, which has nothing to build on.
fn screens(gateway: &Gateway) -> Result<Vec<Row>> {
    let screens = [
        ("the dashboard's servers", "/?"),
        ("one of them", "/server?server=s0&"),
        ("its calls, matching none", "/calls?tool=other*&since=1d&"),
    ];
    let first_view = |path: &str| {
        let (_process, _input, output) =
            Process::spawn(&mut gateway.other_command(&["dashboard", "--no-browser"]))?;
        let link = BufReader::new(output).lines().next().context("it printed no link")??;
        let (host, secret) =
            link.trim_start_matches("http://").split_once("/?").context("an unknown link")?;
        seconds(|| {
            let (mut stream, mut page) = (TcpStream::connect(host)?, String::new());
            write!(stream, "GET {path}{secret} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n")?;
            stream.read_to_string(&mut page)?;
            ensure!(
                page.starts_with("HTTP/1.1 200") && !page.contains("Cannot use the history"),
                "{page:.300}"
            );
            Ok(())
        })
    };
    screens.into_iter().map(|(name, path)| timed(name, || first_view(path))).collect()
}

fn timed(what: &str, time: impl Fn() -> Result<f64>) -> Result<Row> {
    let time = median((0..5).map(|_| time()).collect::<Result<_>>()?);
    Ok(Row::new(
        format!("A million records and ten writers, {what}"),
        Unit::Seconds,
        time,
        Target::Under(1.0),
    ))
}

fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let began = Instant::now();
    work().map(|_| began.elapsed().as_secs_f64())
}

fn ask(gateway: &Gateway, words: &[&str]) -> Result<Value> {
    let output = gateway.other_command(words).arg("--json").output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}
