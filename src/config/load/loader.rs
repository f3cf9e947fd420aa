//! Choosing where a config comes from.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt};

use super::managed;
use super::source::{ConfigLocation, Content, HomeFileLocation};
use crate::config::files::home::{Home, absolute, default_file, expand_tilde};
use crate::config::{Config, ConfigError, DaemonClient, Environment, SecretValues};
use crate::sys::conventions::{USER_HOME, variable_name};

/// Where a project's own servers stand, in its folder.
pub const PROJECT_FILE: &str = ".hermes-mcp.yaml";

/// Loads a [`Config`] from somewhere other than the usual place. Start with [`Config::loader`].
///
/// ```
/// # use hermes_mcp::Config;
/// let config = Config::loader()
///     .home("/srv/agent")
///     .environment([("PATH", "/usr/bin"), ("NOTES", "/srv/notes")])
///     .parse("mcp_servers: {files: {command: file-server, args: ['${NOTES}']}}")?;
/// assert!(config.warnings().is_empty());
/// # Ok::<(), hermes_mcp::ConfigError>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Loader {
    home: Option<PathBuf>,
    has_no_home: bool,
    profile: Option<String>,
    file: Option<PathBuf>,
    workspace: Option<PathBuf>,
    own_command: Option<PathBuf>,
    environment: Option<Environment>,
    daemon_client: Option<DaemonClient>,
    is_unmanaged: bool,
    heeds_home_file: bool,
    pub(super) is_wrapped: bool,
}

impl Loader {
    /// Uses this Hermes home, whatever `HERMES_HOME` and the `active_profile` file say.
    pub fn home(self, path: impl Into<PathBuf>) -> Self {
        Self { home: Some(path.into()), has_no_home: false, ..self }
    }

    /// Uses no home at all: no `.env` is read, and nothing is written anywhere. There are then no logs, no cached
    /// tools, no saved media and no stored logins, and pins last as long as the config.
    pub fn without_home(self) -> Self {
        Self { home: None, has_no_home: true, ..self }
    }

    /// Uses the home of this profile, which must exist.
    pub fn profile(self, name: impl Into<String>) -> Self {
        Self { profile: Some(name.into()), ..self }
    }

    /// Reads this file in place of the home's own. The home still supplies `.env`.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        Self { file: Some(path.into()), ..self }
    }

    /// Sets what `${workspaceFolder}` stands for.
    pub fn workspace(self, path: impl Into<PathBuf>) -> Self {
        Self { workspace: Some(path.into()), ..self }
    }

    /// Replaces the process environment: for finding the home and the administrator's files, for `${…}`, and for
    /// what servers inherit.
    pub fn environment<K, V>(self, variables: impl IntoIterator<Item = (K, V)>) -> Self
    where
        K: Into<OsString>,
        V: Into<OsString>,
    {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { environment: Some(environment_of(variables)), ..self }
    }

    /// Loads for a client of the shared daemon: from its directory, and with the `share` key in force.
    #[doc(hidden)]
    pub fn daemon_client(self, daemon_client: DaemonClient) -> Self {
        Self { daemon_client: Some(daemon_client), ..self }
    }

    /// What `${hermesMcp}` stands for, where the running executable is an interpreter.
    #[doc(hidden)]
    pub fn own_command(self, command: PathBuf) -> Self {
        Self { own_command: Some(command), ..self }
    }

    /// Leaves the administrator's files out, for a server that is another client's and under its rules.
    #[doc(hidden)]
    pub fn unmanaged(self) -> Self {
        Self { is_unmanaged: true, ..self }
    }

    /// Gives the home's own file its say, whichever file is read: its rules hold, and its `history` keys.
    #[doc(hidden)]
    pub fn heeding_home_file(self) -> Self {
        Self { heeds_home_file: true, ..self }
    }

    /// Reads the config file.
    ///
    /// # Errors
    ///
    /// If there is no home or no such profile, or the file is unreadable or broken. A missing file is an error
    /// only if it was named with [`file`](Self::file); a home without one has no servers, and a warning.
    pub fn load(self) -> Result<Config, ConfigError> {
        self.load_as(Content::NamedFile)
    }

    /// Like [`load`](Self::load), but a named file may be missing too, since it is about to be created.
    #[doc(hidden)]
    pub fn load_or_start(self) -> Result<Config, ConfigError> {
        self.load_as(Content::DefaultFile)
    }

    fn load_as(self, named: Content<'_>) -> Result<Config, ConfigError> {
        let file = self.file.clone();
        let mut location = self.locate()?;
        let (file, content) = match file {
            Some(file) => (location.absolute(&expand_tilde(&file, location.user_home.as_deref())), named),
            None if location.home.folder().is_none() => return Err(ConfigError::HomeTurnedOff),
            None => (default_file(&location.home.path), Content::DefaultFile),
        };
        if file.ends_with(PROJECT_FILE) {
            location.workspace = location.workspace.or_else(|| file.parent().map(Path::to_owned));
        }
        location.file = Some(file);
        Config::read(location, content)
    }

    /// Reads YAML or JSON text in place of a file.
    ///
    /// # Errors
    ///
    /// If there is no home or no such profile, or the text is broken.
    pub fn parse(self, text: &str) -> Result<Config, ConfigError> {
        Config::read(self.locate()?, Content::Text(text))
    }

    /// Makes a config with no file and no servers, to be filled by [`Config::with_server`].
    ///
    /// # Errors
    ///
    /// If there is no home or no such profile.
    pub fn empty(self) -> Result<Config, ConfigError> {
        Config::read(self.locate()?, Content::Empty)
    }

    fn locate(self) -> Result<ConfigLocation, ConfigError> {
        let user_home = match &self.environment {
            Some(environment) => environment.get(OsStr::new(USER_HOME)).map(PathBuf::from),
            None => env::home_dir(),
        };
        let user_home = user_home.filter(|path| !path.as_os_str().is_empty());
        let environment = Arc::new(self.environment.unwrap_or_else(|| environment_of(env::vars_os())));
        let directory = self
            .daemon_client
            .as_ref()
            .map(|daemon_client| daemon_client.directory.clone())
            .unwrap_or_default();
        let (given, profile) = (self.home.as_deref(), self.profile.as_deref());
        let home = match (self.has_no_home, profile) {
            (true, Some(_)) => return Err(ConfigError::HomeTurnedOff),
            (true, None) => Home::none(),
            (false, _) => Home::find(given, profile, &environment, user_home.as_deref(), &directory)?,
        };
        let workspace = self.workspace.as_deref().map(absolute);
        let managed_folder = managed::folder(&environment, &directory);
        Ok(ConfigLocation {
            home,
            file: None,
            managed_folder: managed_folder.clone().filter(|_| !self.is_unmanaged),
            home_file: self.heeds_home_file.then_some(HomeFileLocation { managed_folder }),
            is_wrapped: self.is_wrapped,
            workspace,
            own_command: self.own_command,
            user_home,
            environment,
            daemon_client: self.daemon_client,
            secret_values: SecretValues::default(),
            memory_files: Arc::default(),
        })
    }
}

fn environment_of(variables: impl Iterator<Item = (OsString, OsString)>) -> Environment {
    let spelled =
        |name: OsString| name.into_string().map_or_else(|name| name, |name| variable_name(&name).into());
    variables.map(|(name, value)| (spelled(name), value)).collect()
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("home", &self.home)
            .field("profile", &self.profile)
            .field("file", &self.file)
            .field("workspace", &self.workspace)
            .finish_non_exhaustive()
    }
}
