//! Stands in for `sandbox` where nothing can be confined. The config has blocked such an entry already.

use std::sync::Arc;

use crate::api::failure::Failure;
use crate::config::{Endpoint, Sandbox, StdioLaunch};
use crate::sys::process::{Pipes, Process};
use crate::sys::watchdog::Watchdog;

pub(super) struct Confinement;

impl Confinement {
    pub(super) fn new(_: &Endpoint, _: Sandbox, _: impl Fn(&str)) -> Self {
        Self
    }

    pub(super) async fn start(&self, _: StdioLaunch, _: Arc<Watchdog>) -> Result<(Process, Pipes), Failure> {
        Err(Failure::permanent("it cannot be confined here"))
    }

    pub(super) fn explain(&self, failure: Failure) -> Failure {
        failure
    }
}
