//! Aligned columns. On a terminal the last one is cut to fit.

use std::io;

use hermes_mcp::render::text::one_line;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal::output;

const GAP: usize = 2;

/// The last column keeps this much, even if the line then wraps.
const NARROWEST: usize = 20;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn add(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| one_line(cell.as_ref())).collect());
    }

    pub fn print(&self) -> io::Result<()> {
        self.lines().iter().try_for_each(|line| output::line(line))
    }

    pub fn lines(&self) -> Vec<String> {
        let terminal = rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| usize::from(size.ws_col));
        self.lines_within(terminal.filter(|columns| *columns > 0).unwrap_or(usize::MAX))
    }

    pub fn lines_within(&self, limit: usize) -> Vec<String> {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| {
            self.rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max()
        };
        let widths: Vec<usize> = (0..columns).filter_map(widest).collect();
        let render = |row: &Vec<String>| {
            let Some((last, others)) = row.split_last() else { return String::new() };
            let pad =
                |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width - cell.width() + GAP);
            let start: String = others.iter().zip(&widths).map(pad).collect();
            let end = fit(last, limit.saturating_sub(start.width()).max(NARROWEST));
            (start + &end).trim_end().to_owned()
        };
        self.rows.iter().map(render).collect()
    }
}

fn fit(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < room
    };
    text.chars().take_while(fits).chain(['…']).collect()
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
