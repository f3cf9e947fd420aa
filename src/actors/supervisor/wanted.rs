//! The connections that a config asks for, and how two such lists differ.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::api::status::Changes;
use crate::config::{
    Config, Endpoint, EntryState, EraChoice, Launch, SecretCommand, Server, ShareGroup, User,
};

/// Entries that agree in all of this share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    home: PathBuf,
    pub name: Arc<str>,
    launch: Launch,
    secret_commands: Vec<SecretCommand>,
    era: EraChoice,
    pub share_group: Option<ShareGroup>,
    /// Whose own it is: any remote server of a user, and whatever they have registered.
    pub user: Option<Arc<str>>,
}

impl Identity {
    pub(crate) fn is_namesake(&self, other: &Self) -> bool {
        self.name == other.name && self.home == other.home && self.user == other.user
    }
}

pub(super) fn wanted(config: &Config, user: Option<&User>) -> IndexMap<Identity, Endpoint> {
    let pair = |server: &Arc<Server>| {
        let endpoint = Endpoint::new(config, server).of_user(user);
        let server = &endpoint.server;
        let is_own = matches!(server.launch, Launch::Remote(_)) || config.is_users_own(&server.name);
        let identity = Identity {
            user: user.filter(|_| is_own).map(|user| user.id.clone()),
            home: config.home().to_owned(),
            name: server.name.clone(),
            launch: server.launch.clone(),
            secret_commands: server.secret_commands.clone(),
            era: server.era,
            share_group: server.share_group.clone(),
        };
        (identity, endpoint)
    };
    let enabled = config.entries().iter().filter_map(|entry| match &entry.state {
        EntryState::Enabled(server) => Some(server),
        EntryState::Disabled | EntryState::Blocked(_) => None,
    });
    let usable = enabled.filter(|server| config.settings().rules.denial_of_server(&server.name).is_none());
    let mut wanted: IndexMap<_, _> = usable.map(pair).collect();
    // An entry is large, and each of a thousand users has such a map.
    wanted.shrink_to_fit();
    wanted
}

pub(super) fn compare(
    before: &IndexMap<Identity, Endpoint>,
    after: &IndexMap<Identity, Endpoint>,
) -> Changes {
    let mut changes = Changes::default();
    for (identity, endpoint) in after {
        let list = match before.get(identity) {
            Some(old) if old.server == endpoint.server => continue,
            Some(_) => &mut changes.updated,
            None if before.keys().any(|old| old.is_namesake(identity)) => &mut changes.restarted,
            None => &mut changes.added,
        };
        list.push(identity.name.to_string());
    }
    let removed = before.keys().filter(|old| !after.keys().any(|new| new.is_namesake(old)));
    changes.removed.extend(removed.map(|old| old.name.to_string()));
    changes
}
