//! What a client's request carries on its way to a server and back.

pub(crate) mod continuations;
pub(crate) mod notifier;
pub(crate) mod questions;
pub(crate) mod request;
pub(crate) mod signer;
pub(crate) mod task;
pub(crate) mod task_table;
