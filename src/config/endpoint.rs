//! One server, with the settings of its config that concern it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::config::load::source::{MemoryFiles, Source};
use crate::config::safety::secrets::header_secrets;
use crate::config::{
    ChildEnvironment, Config, Environment, HistorySettings, Launch, RemoteLaunch, SecretValues, Server, User,
};
use crate::util::slug::digest;

/// A thousand users must not keep a thousand streams open, and probed, for good.
const USER_IDLE_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Everything that it takes to reach one server.
#[derive(Clone)]
pub struct Endpoint {
    pub server: Arc<Server>,
    pub child_environment: Arc<ChildEnvironment>,
    pub max_message_size: usize,
    pub malware_check: bool,
    pub history: Option<Arc<HistorySettings>>,
    /// The client whose entry it is, if it is wrapped.
    pub wrapped_for: Option<Arc<str>>,
    source: Arc<Source>,
}

impl Endpoint {
    pub fn new(config: &Config, server: &Arc<Server>) -> Self {
        let (child_environment, max_message_size) =
            (config.child_environment().clone(), config.settings().max_message_size);
        Self {
            server: server.clone(),
            child_environment,
            max_message_size,
            malware_check: config.settings().malware_check,
            history: config.settings().history.clone(),
            wrapped_for: config.wrapped_for.clone(),
            source: config.source.clone(),
        }
    }

    /// A remote server is then the user's own. Any other stays the one that all share.
    pub(crate) fn of_user(self, user: Option<&User>) -> Self {
        let (Some(user), Launch::Remote(shared)) = (user, &self.server.launch) else { return self };
        let mut launch = RemoteLaunch { user: Some(user.id.clone()), ..RemoteLaunch::clone(shared) };
        launch.user_headers = user.headers.get(&*self.server.name).cloned().unwrap_or_default();
        launch.headers.extend(launch.user_headers.clone());
        let mut server = Server::clone(&self.server);
        server.redactor = server
            .redactor
            .and(&header_secrets(launch.user_headers.iter().map(|(name, value)| (&**name, &**value))));
        server.connection_settings.idle_timeout.get_or_insert(USER_IDLE_TIMEOUT);
        server.launch = Launch::Remote(launch.into());
        Self { server: server.into(), ..self }
    }

    /// Where its logins and its cached lists are kept: the home, or a user's folder in it.
    pub(crate) fn own_folder(&self) -> Option<PathBuf> {
        let user = match &self.server.launch {
            Launch::Remote(launch) => launch.user.as_deref(),
            Launch::Stdio(_) => None,
            // What it lists says nothing about the next transport of that name.
            Launch::Custom(_) => return None,
        };
        self.child_environment.home.as_deref().map(|home| folder_of(home, user))
    }

    pub(crate) fn memory_files(&self) -> &MemoryFiles {
        &self.source.location.memory_files
    }

    /// What the user's own commands run with. Unlike a server, they are given every variable.
    pub(crate) fn command_environment(&self) -> Environment {
        self.source.variables.all()
    }

    pub(crate) fn secret_values(&self) -> &SecretValues {
        &self.source.location.secret_values
    }

    /// Has the commands of the server's secrets run again when it next connects.
    pub(crate) fn forget_secrets(&self) {
        let values = self.secret_values();
        self.server
            .secret_commands
            .iter()
            .for_each(|command| values.forget(command, &values.run_of(command)));
    }
}

/// The home, or that of one of its users.
pub(crate) fn folder_of(home: &Path, user: Option<&str>) -> PathBuf {
    user.map_or(home.into(), |id| home.join("mcp-users").join(format!("{:.32}", digest(id))))
}
