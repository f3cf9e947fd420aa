//! How commands open the history, and say what is amiss with it.

use std::path::Path;

use hermes_mcp::internal::observe::history::reader::Reader;
use hermes_mcp::internal::observe::history::{self, Cause, Dropped, HistoryError};

use crate::cli::Options;
use crate::exit::{Exit, Status};
use crate::terminal::output::{self, counted};

/// `None` if nothing has been recorded.
pub fn read<T>(
    home: &Path,
    query: impl FnOnce(&Reader) -> Result<T, HistoryError>,
) -> Result<Option<T>, Exit> {
    Reader::open(home)
        .and_then(|reader| reader.as_ref().map(query).transpose())
        .map_err(|error| failure(home, &error))
}

pub fn failure(home: &Path, error: &HistoryError) -> Exit {
    let hint = match error.cause() {
        Cause::Damaged => {
            Some("a gateway starts it anew with its next record, and so does `hermes-mcp history clear`")
        }
        Cause::Locked => Some("close the program that has it open"),
        Cause::Newer => Some("use that hermes-mcp, or start anew with `hermes-mcp history clear`"),
        _ => None,
    };
    let message = format!("cannot use the history in {}: {error}", history::file(home).display());
    Exit::new(Status::SaidNo, "history", message).with_hint(hint)
}

/// A sentence for each cause of dropped records.
pub fn losses(home: &Path) -> Vec<String> {
    let describe = |Dropped { count, cause }| {
        format!("the history has dropped {}, because {}", counted(count as usize, "record"), cause.reason())
    };
    history::dropped(home).into_iter().map(describe).collect()
}

/// Why there may be no records.
pub fn explain_emptiness(options: &Options) {
    output::note(match options.load_all().is_ok_and(|config| config.settings().history.is_none()) {
        true => "no calls are recorded, since `hermes_mcp.history` is `off`",
        false => {
            "no calls have been recorded yet; those of your agents are, once you have run `wrap` or `connect`"
        }
    });
}
