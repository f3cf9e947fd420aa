//! What a hundred rules cost a call.

use anyhow::Result;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::gateway::Gateway;
use crate::load::Load;
use crate::stdio::Session;
use crate::table::{Row, Target, Unit};

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let (load, none) = (Load::one_at_a_time(bench, 20_000), Gateway::ours(bench, 1)?);
    let row = |what, on_the_tool: usize, target| {
        let rule = |number: usize| match number {
            _ if number < on_the_tool => {
                json!({"deny": "s0.echo", "when": {"text": format!("*secret-{number}*")}})
            }
            _ if number.is_multiple_of(2) => json!({"ask": format!("*.merge_{number}_*")}),
            _ => json!({"deny": format!("s0.write_{number}*"), "unless": {"path": "/srv/notes/**"}}),
        };
        let ruled = Gateway::ours(bench, 1)?.with_setting("rules", (0..100).map(rule).collect::<Value>())?;
        let [[ours], [none]] =
            bench.pair(&ruled, &none, |it| Ok([load.figure(&Session::open(it, 1)?.drive(load)?)]))?;
        Ok(Row::new(format!("100 rules, {what}, a call, p50"), Unit::Seconds, ours, target)
            .against("none", none))
    };
    [
        row("on other tools", 0, Target::RatioUnder(1.05)),
        row("one with a condition on the tool", 1, Target::RatioUnder(1.05)),
        row("all with conditions on the tool", 100, Target::RatioUnder(1.05)),
    ]
    .into_iter()
    .collect()
}
