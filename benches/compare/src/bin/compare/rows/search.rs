//! Tool search among 10,000 tools.

use std::time::Instant;

use anyhow::{Result, ensure};
use compare::timing::Timing;
use serde_json::json;

use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::stdio::Session;
use crate::table::{Row, Target, Unit};

const SERVERS: usize = 200;

/// Each has a word that every tool has, so that all are scored and sorted. Beside it is how the best one's name starts.
const QUERIES: [(&str, &str); 3] = [
    ("archive invoice workspace", "archive_invoice"),
    ("updating the dashboards, with a cursor", "update_dashboard"),
    (
        "Could you create a contact for me in one of our workspaces, and tell me its id and who its owner is?",
        "create_contact",
    ),
];

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let gateway = Gateway::with_catalog(bench, SERVERS, true)?.with_setting("tool_search", json!(true))?;
    // Fills the cache, so that no server starts while searches are timed.
    drop(Session::open_searching(&gateway)?);
    let ([first, p50, p99], []) = bench.compare((), [], |()| {
        let (mut session, began) = (Session::open_searching(&gateway)?, Instant::now());
        let mut search = |(query, best): (&str, &str)| {
            let (reply, time) = session.call("find_tools", json!({"query": query, "limit": 1}))?;
            ensure!(reply.contains(best), "`{query}` did not find {best}: {reply:.300}");
            Ok(time)
        };
        let first = search(QUERIES[0])?;
        let later = QUERIES.into_iter().cycle().take(bench.calls(600)).map(search).collect::<Result<_>>()?;
        let later = Timing::new(later, began.elapsed());
        Ok([first.as_secs_f64(), later.percentile(50), later.percentile(99)])
    })?;
    let row =
        |what, time, target| Row::new(format!("Search of 10,000 tools, {what}"), Unit::Seconds, time, target);
    Ok(vec![
        row("p50", p50, Target::Under(0.01)),
        row("p99", p99, Target::Under(0.01)),
        row("the first, which builds the index", first, Target::None),
    ])
}
