//! What is recorded of calls, and for how long.

use std::path::PathBuf;
use std::time::Duration;

/// The `history` keys, unless they turn it off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistorySettings {
    /// The home whose history it is.
    pub home: PathBuf,
    /// `history: full`: arguments and results too.
    pub keeps_contents: bool,
    /// `None` when off.
    pub max_age: Option<Duration>,
    /// In bytes. `usize::MAX` when off.
    pub max_size: usize,
}
