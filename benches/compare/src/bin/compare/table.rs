//! Figures, their targets, and the table that shows them.

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    CallsPerSecond,
    Bytes,
    Count,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        let (value, suffix) = match self {
            Self::Seconds if value < 1e-3 => (value * 1e6, " µs"),
            Self::Seconds if value < 1.0 => (value * 1e3, " ms"),
            Self::Seconds => (value, " s"),
            Self::CallsPerSecond => (value, " calls/s"),
            Self::Bytes if value < MIB => (value / KIB, " KiB"),
            Self::Bytes => (value / MIB, " MiB"),
            Self::Count => return grouped(value),
        };
        rounded(value) + suffix
    }
}

pub const KIB: f64 = 1024.0;
pub const MIB: f64 = KIB * KIB;

#[derive(Clone, Copy)]
pub enum Target {
    /// Of our figure to the peer's.
    RatioAtMost(f64),
    RatioAtLeast(f64),
    RatioUnder(f64),
    Under(f64),
    Exactly(f64),
    /// The row is there for orientation.
    None,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Met,
    Missed,
    Unjudged,
}

pub struct Row {
    pub what: String,
    pub unit: Unit,
    pub ours: f64,
    /// A name, and a figure unless that peer was skipped.
    pub peer: Option<(&'static str, Option<f64>)>,
    pub target: Target,
}

impl Row {
    pub fn new(what: impl Into<String>, unit: Unit, ours: f64, target: Target) -> Self {
        Self { what: what.into(), unit, ours, peer: None, target }
    }

    pub fn against(self, peer: &'static str, figure: impl Into<Option<f64>>) -> Self {
        Self { peer: Some((peer, figure.into())), ..self }
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.ours / self.peer?.1?)
    }

    pub fn verdict(&self) -> Verdict {
        let is_met = match self.target {
            Target::RatioAtMost(limit) => self.ratio().map(|ratio| ratio <= limit),
            Target::RatioAtLeast(limit) => self.ratio().map(|ratio| ratio >= limit),
            Target::RatioUnder(limit) => self.ratio().map(|ratio| ratio < limit),
            Target::Under(limit) => Some(self.ours < limit),
            Target::Exactly(value) => Some(self.ours == value),
            Target::None => None,
        };
        is_met.map_or(Verdict::Unjudged, |is_met| if is_met { Verdict::Met } else { Verdict::Missed })
    }

    fn cells(&self) -> [String; 6] {
        let peer = self.peer.map(|(name, figure)| {
            format!("{name}: {}", figure.map_or("skipped".to_owned(), |figure| self.unit.show(figure)))
        });
        let target = match self.target {
            Target::RatioAtMost(limit) => format!("at most {}", times(limit)),
            Target::RatioAtLeast(limit) => format!("at least {}", times(limit)),
            Target::RatioUnder(limit) => format!("under {}", times(limit)),
            Target::Under(limit) => format!("under {}", self.unit.show(limit)),
            Target::Exactly(value) => self.unit.show(value),
            Target::None => String::new(),
        };
        let verdict = match self.verdict() {
            Verdict::Met => "met",
            Verdict::Missed => "**missed**",
            Verdict::Unjudged => "",
        };
        let (ours, ratio) = (self.unit.show(self.ours), self.ratio().map(times).unwrap_or_default());
        [self.what.clone(), ours, peer.unwrap_or_default(), ratio, target, verdict.to_owned()]
    }
}

pub fn markdown(rows: &[Row]) -> String {
    let head = "| What | hermes-mcp | Against | Ratio | Target | Result |\n|---|--:|--:|--:|---|---|\n";
    rows.iter().fold(head.to_owned(), |table, row| format!("{table}| {} |\n", row.cells().join(" | ")))
}

fn times(ratio: f64) -> String {
    if ratio < 0.1 { format!("1/{}", grouped(1.0 / ratio)) } else { rounded(ratio) + "x" }
}

/// To three digits at most, which is more than the noise allows.
fn rounded(value: f64) -> String {
    if value < 100.0 {
        let decimals = if value < 10.0 { 2 } else { 1 };
        return format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned();
    }
    let step = 10_f64.powf(value.log10().floor() - 2.0);
    grouped((value / step).round() * step)
}

fn grouped(value: f64) -> String {
    let mut digits = format!("{value:.0}");
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}
