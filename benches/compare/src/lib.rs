//! What the benchmark's three programs share.

pub mod echo;
pub mod scan;
pub mod timing;
