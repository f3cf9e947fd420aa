//! Aligned columns. On a terminal the last one is cut to fit.

use std::io;

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use hermes_mcp::internal::render::one_line;

use crate::terminal::output;

const GAP: usize = 2;

/// The last column keeps this much, even if the line then wraps.
const NARROWEST: usize = 20;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
    least_widths: &'static [usize],
}

impl Table {
    /// For rows that are printed as they come, and should stand under the earlier ones.
    pub fn with_least_widths(least_widths: &'static [usize]) -> Self {
        Self { rows: Vec::new(), least_widths }
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| one_line(cell.as_ref())).collect());
    }

    pub fn print(&self) -> io::Result<()> {
        self.lines().iter().try_for_each(|line| output::line(line))
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines_within(Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into()))
    }

    pub fn lines_within(&self, limit: usize) -> Vec<String> {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column: usize| {
            self.rows
                .iter()
                .filter_map(|row| Some(measure_text_width(row.get(column)?)))
                .max()
                .max(self.least_widths.get(column).copied())
        };
        let widths: Vec<usize> = (0..columns).filter_map(widest).collect();
        let render = |row: &Vec<String>| {
            let Some((last, others)) = row.split_last() else { return String::new() };
            let cells = others.iter().zip(&widths);
            let start: String =
                cells.map(|(cell, width)| pad_str(cell, width + GAP, Alignment::Left, None)).collect();
            let end =
                truncate_str(last, limit.saturating_sub(measure_text_width(&start)).max(NARROWEST), "…");
            (start + &end).trim_end().to_owned()
        };
        self.rows.iter().map(render).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_display_width_and_the_last_is_cut() {
        let mut table = Table::default();
        table.add(["日本", "short"]);
        table.add(["a\x1b[31m", "a description\nthat runs on and on"]);
        assert_eq!(table.lines_within(30), ["日本  short", "a     a description that runs…"]);
    }
}
