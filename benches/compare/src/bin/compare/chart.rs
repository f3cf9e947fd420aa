//! Draws our figure beside the peer's, for each row whose target is a ratio.

use crate::table::{Row, Target, Unit};

const WIDTH: usize = 720;
const MARGIN: usize = 16;
const ROW_HEIGHT: usize = 64;
const BARS_START: f64 = 130.0;
const LONGEST_BAR: f64 = 460.0;

pub fn svg(rows: &[Row]) -> String {
    let pairs: Vec<_> = rows.iter().filter_map(pair).collect();
    let place = |(at, pair)| {
        format!("<g transform=\"translate({MARGIN} {})\">\n{pair}</g>\n", MARGIN + at * ROW_HEIGHT)
    };
    let (body, height): (String, _) =
        (pairs.iter().enumerate().map(place).collect(), MARGIN + pairs.len() * ROW_HEIGHT);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>hermes-mcp beside its peers. Each pair of bars has its own scale.</title>
<rect width="{WIDTH}" height="{height}" fill="#ffffff"/>
{body}</svg>
"##
    )
}

fn pair(row: &Row) -> Option<String> {
    let (
        Some((peer, Some(theirs))),
        Target::RatioAtMost(_) | Target::RatioAtLeast(_) | Target::RatioUnder(_),
    ) = (row.peer, row.target)
    else {
        return None;
    };
    let bar = |top: usize, name: &str, figure: f64, colour: &str| {
        let length = (LONGEST_BAR * figure / row.ours.max(theirs)).max(1.0);
        let (baseline, end, figure) = (top + 11, BARS_START + length + 6.0, row.unit.show(figure));
        format!(
            r#"<text y="{baseline}">{name}</text>
<rect x="{BARS_START}" y="{top}" width="{length:.0}" height="13" fill="{colour}"/>
<text x="{end:.0}" y="{baseline}">{figure}</text>
"#
        )
    };
    let better = if matches!(row.unit, Unit::CallsPerSecond) { "longer" } else { "shorter" };
    Some(format!(
        "<text y=\"11\"><tspan font-weight=\"bold\">{}</tspan> ({better} is better)</text>\n{}{}",
        row.what,
        bar(18, "hermes-mcp", row.ours, "#0969da"),
        bar(34, peer, theirs, "#afb8c1"),
    ))
}
