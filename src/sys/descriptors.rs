//! The limit on open files, which is 256 or 1,024 unless a process asks for more.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Enough for any number of servers that a machine can run, and the most that macOS is sure to allow.
pub const PLENTY: usize = 10_240;

/// Servers inherit the limit, and some close every possible descriptor when they start.
const MOST: usize = 1 << 20;

/// Raises the limit towards `wanted`, and returns how many files may be open.
pub fn allow(wanted: usize) -> usize {
    for wanted in [PLENTY, wanted.min(MOST)].map(|count| count as u64) {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let current = current.map(|current| current.max(wanted.min(maximum.unwrap_or(wanted))));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
    getrlimit(Resource::Nofile).current.and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX)
}
