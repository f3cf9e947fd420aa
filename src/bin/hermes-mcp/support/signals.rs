//! Signals, as futures.

use std::io;

use hermes_mcp::Hub;
use tokio::signal::unix::{SignalKind, signal};

use crate::exit::{Exit, Status};

/// Completes at SIGINT or SIGTERM. They are caught from this call on.
pub fn stop() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

/// Runs `work`, which Ctrl-C cancels, and then stops the hub's servers.
pub async fn then_shut_down(hub: &Hub, work: impl Future<Output = Result<(), Exit>>) -> Result<(), Exit> {
    let stop = stop()?;
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = stop => Err(Exit::quietly(Status::Interrupted)),
    };
    hub.shutdown().await;
    outcome
}
