//! Joins each connection's report to what the config and the registry know of its server.

use std::collections::HashMap;

use actix::prelude::*;
use futures_util::future::join_all;

use super::{Supervisor, blocked};
use crate::api::status::{ServerState, ServerStatus};
use crate::catalog::schema_report;
use crate::config::{EntryState, ServerEntry};
use crate::messages::connection::Report;
use crate::messages::registry::Flush;
use crate::messages::supervisor::GetStatus;

impl Handler<GetStatus> for Supervisor {
    type Result = ResponseFuture<Vec<ServerStatus>>;

    fn handle(&mut self, GetStatus(id): GetStatus, _: &mut Context<Self>) -> Self::Result {
        let Some(scope) = self.scopes.get(&id) else { return Box::pin(async { Vec::new() }) };
        let (config, snapshots) = (scope.config.clone(), scope.snapshots.clone());
        let managed = scope.servers.keys().filter_map(|identity| self.connections.get(identity));
        let reports = join_all(managed.map(|managed| managed.control.report.send(Report)));
        let flush = self.deps.views.flush.clone();
        Box::pin(async move {
            let mut reports: HashMap<_, _> =
                reports.await.into_iter().flatten().map(|it| (it.name.clone(), it)).collect();
            let _ = flush.send(Flush).await;
            let snapshot = snapshots.borrow().clone();
            let losses = schema_report::notes(&snapshot.catalog, snapshot.schemas).await;
            let status = |entry: &ServerEntry| {
                let bare = |state, error| ServerStatus::new(&entry.name, &entry.transport, state, error);
                let mut status = match &entry.state {
                    EntryState::Disabled => bare(ServerState::Disabled, None),
                    EntryState::Blocked(reason) => ServerStatus {
                        hint: blocked(reason).hint,
                        ..bare(ServerState::Blocked, Some(reason.clone()))
                    },
                    EntryState::Enabled(_)
                        if let Some(denial) = config.settings().rules.denial_of_server(&entry.name) =>
                    {
                        let notes = vec![format!("is not started, because {}", denial.reason)];
                        ServerStatus { notes, ..bare(ServerState::Disabled, None) }
                    }
                    EntryState::Enabled(_) => {
                        reports.remove(&*entry.name).unwrap_or_else(|| bare(ServerState::Stopped, None))
                    }
                };
                if let EntryState::Enabled(server) = &entry.state {
                    status.sandbox = server.sandbox_summary();
                }
                status.transport.clone_from(&entry.transport);
                if let Some(view) = snapshot.server(&entry.name) {
                    (status.tools_offered, status.notes) = (view.tools_offered, view.notes.clone());
                    let lost = losses.get(&*entry.name).into_iter().flatten();
                    status.notes.extend(lost.map(|note| view.scoped.server.redactor.mask_known(note).into()));
                    status.tools = if status.connected { view.tools_offered } else { 0 };
                }
                status
            };
            config.entries().iter().map(status).collect()
        })
    }
}
