//! The calls that wait for a yes, in any process of this home.

use hermes_mcp::Hub;
pub use hermes_mcp::internal::gateway::control::WaitingCall;
use hermes_mcp::internal::gateway::control::{Action, ControlSocket, Reply};

use super::gateways;
use crate::cli::Options;
use crate::exit::{Exit, Status};

/// The one that has waited longest comes first.
pub async fn list(options: &Options) -> Result<Vec<WaitingCall>, Exit> {
    ask(Action::Pending, options).await
}

/// The calls in these replies to [`Action::Pending`], in the order of [`list`].
pub fn among(replies: impl IntoIterator<Item = Reply>) -> Vec<WaitingCall> {
    let mut calls: Vec<_> = replies.into_iter().flat_map(|reply| reply.waiting).collect();
    calls.sort_by(|one, other| other.waited_seconds.total_cmp(&one.waited_seconds));
    calls
}

pub async fn answer(id: &str, is_allowed: bool, options: &Options) -> Result<WaitingCall, Exit> {
    ask(Action::Answer { id: id.into(), is_allowed }, options).await?.pop().ok_or_else(|| {
        let message = format!("no call '{id}' is waiting: it has had its answer, has ended, or never was");
        Exit::new(Status::SaidNo, "not_pending", message)
            .with_hint(Some("`hermes-mcp pending` lists those that are"))
    })
}

/// Lets others see and answer the hub's waiting calls, during `work` of a process that is no gateway.
pub async fn while_listed<T>(hub: &Hub, work: impl Future<Output = T>) -> T {
    let socket = ControlSocket::open(hub).await;
    tokio::select! {
        outcome = work => outcome,
        () = socket.serve_pending() => unreachable!("it serves for good"),
    }
}

async fn ask(action: Action, options: &Options) -> Result<Vec<WaitingCall>, Exit> {
    gateways::ask(action, options).await.map(among)
}
