//! Answers `status`, `restart` and the like for all clients, with one reply for each config, or wrapped
//! server, and directory.

use std::rc::Rc;

use futures_util::future::join_all;
use indexmap::IndexMap;

use super::client_scopes::{ClientScope, ClientScopes};
use crate::api::status::Changes;
use crate::config::Server;
use crate::gateway::admin::control::{self, Action, Reply, Request, Sharing};

pub(crate) async fn answer(client_scopes: &ClientScopes, request: Request) -> Vec<Reply> {
    let mut meant = client_scopes.all();
    if meant.is_empty() && request.config.is_none() {
        return vec![Reply::bare()];
    }
    meant.retain(|client_scope| request.means(client_scope.hub()));
    let changes = match &request.action {
        Action::Restart { server } => restart(&meant, server.as_deref()).await,
        action => join_all(meant.iter().map(|client_scope| act(action, client_scope))).await,
    };

    let mut replies = IndexMap::new();
    let mut shown: Vec<(usize, Server)> = Vec::new();
    for (client_scope, changes) in meant.iter().zip(changes) {
        let own = control::report(&client_scope.reloader, changes).await;
        let (config, directory) = (client_scope.hub().config(), client_scope.directory.clone());
        let wrapped = own.wrapped_for.as_ref().and(own.servers.first()).map(|server| server.name.clone());
        let entry = replies.entry((own.config.clone(), directory.clone(), wrapped));
        let group = entry.index();
        let reply = entry.or_insert_with(|| Reply {
            config: own.config,
            wrapped_for: own.wrapped_for,
            ..Reply::bare()
        });
        let directory = directory.display().to_string();
        reply.sharing.get_or_insert(Sharing { directory, clients: 0 }).clients +=
            usize::from(client_scope.is_attached.get());
        reply.config_error = reply.config_error.take().or(own.config_error);
        reply.tools = reply.tools.take().or_else(|| control::listed(&request.action, client_scope.hub()));
        merge(&mut reply.changes, own.changes);
        for status in own.servers {
            let server = config.servers().find(|server| *server.name == status.name);
            let is_shown = match server {
                Some(server) => {
                    shown.iter().any(|(at, it)| *at == group && it.shares_connection_with(server))
                }
                None => reply.servers.iter().any(|it| it.name == status.name && it.state == status.state),
            };
            if !is_shown {
                shown.extend(server.map(|server| (group, server.clone())));
                reply.servers.push(status);
            }
        }
    }
    replies.into_values().collect()
}

async fn act(action: &Action, client_scope: &ClientScope) -> Changes {
    match action {
        // It would bring back the servers that only a client has a use for.
        Action::Reload if !client_scope.is_attached.get() => Changes::default(),
        action => control::act(action, &client_scope.reloader).await,
    }
}

/// Restarts each connection once, however many clients share it.
async fn restart(tenancies: &[Rc<ClientScope>], name: Option<&str>) -> Vec<Changes> {
    let (mut done, mut all) = (Vec::<Server>::new(), Vec::new());
    for client_scope in tenancies {
        let (config, mut changes) = (client_scope.hub().config(), Changes::default());
        for server in config.servers().filter(|server| name.is_none_or(|name| name == &*server.name)) {
            if !done.iter().any(|done| done.shares_connection_with(server)) {
                client_scope.hub().restart(Some(&server.name)).await;
                done.push(server.clone());
            }
            changes.restarted.push(server.name.to_string());
        }
        all.push(changes);
    }
    all
}

fn merge(all: &mut Changes, Changes { added, removed, restarted, updated }: Changes) {
    let lists = [&mut all.added, &mut all.removed, &mut all.restarted, &mut all.updated];
    for (list, mut names) in lists.into_iter().zip([added, removed, restarted, updated]) {
        names.retain(|name| !list.contains(name));
        list.append(&mut names);
    }
}
