//! What the user asked for: the config file, read into typed entries.
//!
//! `load` finds the text and the variables, `document` parses the text, and `read` turns it into the types of
//! `model`. Nothing here logs: faults come back as values.

pub(crate) mod dialect;
mod document;
#[cfg(feature = "cli")]
pub mod edit;
mod endpoint;
mod error;
pub(crate) mod files;
pub(crate) mod keys;
pub(crate) mod load;
#[cfg(feature = "cli")]
mod managed_entry;
pub(crate) mod model;
mod read;
pub mod rules;
pub(crate) mod safety;
#[cfg(test)]
mod schema;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

pub use self::endpoint::Endpoint;
#[cfg(feature = "oauth")]
pub(crate) use self::endpoint::folder_of;
use self::error::Problem;
pub use self::error::{ConfigError, Warning};
pub use self::files::home::{OWN_FILE, default_file};
pub use self::load::loader::{Loader, PROJECT_FILE};
pub(crate) use self::load::source::MemoryFiles;
use self::load::source::{ConfigLocation, Content, Source};
use self::load::traces::TraceVariables;
pub use self::load::variables::own_executable;
pub use self::load::wrapped::{Wrapped, are_wrapping, wrapped_command, wrapped_sandbox};
#[cfg(feature = "cli")]
pub use self::managed_entry::ManagedEntry;
pub(crate) use self::model::child_environment::ChildEnvironment;
pub use self::model::child_environment::LINEAGE;
pub use self::model::custom::CustomTransport;
pub use self::model::filter::ToolFilter;
pub use self::model::history::HistorySettings;
pub(crate) use self::model::launch::{ClientCert, HeadersHelper, basic_credentials};
pub use self::model::launch::{Launch, RemoteLaunch, RemoteTransport, StdioLaunch, Verification};
pub(crate) use self::model::oauth::{Assertion, Flow, IdentityProvider, OAuth, Resource};
pub use self::model::provider::Provider;
#[cfg(feature = "cli")]
pub use self::model::sandbox::flags::SandboxFlags;
pub use self::model::sandbox::{HostPattern, Network, Sandbox};
pub(crate) use self::model::secret_commands::{SecretCommand, SecretValues};
pub use self::model::selection::Selection;
pub(crate) use self::model::server::Sampling;
pub use self::model::server::{
    CallSettings, Concurrency, ConnectionSettings, EntryState, EraChoice, Retries, Server, ServerEntry, Trust,
};
pub use self::model::settings::Settings;
pub(crate) use self::model::sharing::{DaemonClient, Share, ShareGroup};
pub use self::model::user::User;
use self::read::Hosted;

/// The process environment, or what the host gave in its place.
pub(crate) type Environment = BTreeMap<OsString, OsString>;

/// The servers to run and how to treat them, as read at one moment.
///
/// Loading is lenient. An entry that cannot be used blocks only its own server, and anything that was worked
/// around is in [`warnings`](Self::warnings). `Debug` shows no secrets.
#[derive(Clone)]
pub struct Config {
    source: Arc<Source>,
    /// For a config without a file: what its rules were last read from.
    reread: Option<Arc<Source>>,
    settings: Settings,
    entries: Vec<ServerEntry>,
    warnings: Vec<Warning>,
    /// What `with_server` and `only` were given, to be applied again after a reload.
    hosted: IndexMap<Arc<str>, Arc<Hosted>>,
    only: Option<Arc<str>>,
    /// What `limit_names` was given.
    name_limit: usize,
    /// What `select` was given.
    selection: Selection,
    wrapped_for: Option<Arc<str>>,
    is_required: bool,
    trace_variables: Option<Arc<TraceVariables>>,
}

impl Config {
    /// Loads `config.yaml` from the active profile's home: `HERMES_HOME`, or else `~/.hermes`. If that
    /// home has an `mcp-servers.yaml`, that is loaded instead.
    ///
    /// # Errors
    ///
    /// As [`Loader::load`]. A missing file gives no servers and a warning.
    pub fn load_default() -> Result<Self, ConfigError> {
        Self::loader().load()
    }

    /// Loads the given file, which may be another MCP client's.
    ///
    /// # Errors
    ///
    /// As [`Loader::load`]. The file must exist.
    pub fn load(path: impl Into<PathBuf>) -> Result<Self, ConfigError> {
        Self::loader().file(path).load()
    }

    /// Starts a load with a choice of home, profile, file or environment.
    pub fn loader() -> Loader {
        Loader::default()
    }

    /// Reads the file, `.env` and the administrator's files again, with the same home and environment. The effects of
    /// [`with_server`](Self::with_server) and [`only`](Self::only) carry over. A config that has no file
    /// comes back as it is.
    ///
    /// # Errors
    ///
    /// If the file is missing, empty or broken. Editors pass through those states, so keep the config you have.
    pub fn reload(&self) -> Result<Self, ConfigError> {
        if self.file().is_none() {
            return self.with_home_file_read_again();
        }
        // A user may have the administrator's servers, and no file at all.
        let has_no_file = self.source.document.is_none() && self.file().is_some_and(|file| !file.exists());
        let content =
            if has_no_file && self.is_managed() { Content::DefaultFile } else { Content::ChangedFile };
        let mut config = Self::read(self.source.location.clone(), content)?.limit_names(self.name_limit);
        self.source.check_successor(&config.source)?;
        for (name, entry) in &self.hosted {
            config.host(Arc::clone(name), Arc::clone(entry));
        }
        config.settings.rules = config.settings.rules.for_agent(self.settings.rules.agent().cloned());
        config.only.clone_from(&self.only);
        config.selection.clone_from(&self.selection);
        config.restrict();
        if let Some(name) = &self.only
            && config.entries.is_empty()
        {
            config
                .warnings
                .push(Problem::new(self.file(), format!("no longer has the server `{name}`")).into());
        }
        Ok(config)
    }

    /// Adds a server of the host's own, or replaces one that was added under the same name.
    ///
    /// `entry` has the keys of an entry in the file. The file's `defaults` apply to it, but `${…}` in it is
    /// plain text. If the file has a server of that name, the file wins, with a warning. What the
    /// administrator has set for that name is laid over it.
    #[must_use]
    pub fn with_server(&self, name: &str, entry: serde_json::Value) -> Self {
        self.with_hosted(name, Hosted::new(entry, None))
    }

    /// [`with_server`](Self::with_server), for a server that the host reaches by means of its own. `settings` has
    /// the keys of an entry but for `command` and `url`: `timeout`, `trust` or `tools`, say.
    #[must_use]
    pub fn with_custom_server(
        &self,
        name: &str,
        transport: CustomTransport,
        settings: serde_json::Value,
    ) -> Self {
        self.with_hosted(name, Hosted::new(settings, Some(transport)))
    }

    /// Takes away a server of the host's own. A server of the file stays.
    #[must_use]
    pub fn without_server(&self, name: &str) -> Self {
        let mut config = self.clone();
        if let Some((name, _)) = config.hosted.shift_remove_entry(name) {
            match read::clash(&self.source, &name) {
                Some(clash) => config.warnings.retain(|warning| *warning != clash),
                None => {
                    config.entries.retain(|entry| entry.name != name);
                    config.warnings.retain(|warning| warning.server() != Some(&name));
                }
            }
        }
        config
    }

    /// Keeps one server, and drops the others along with their warnings.
    ///
    /// # Errors
    ///
    /// If no entry has that name.
    pub fn only(&self, name: &str) -> Result<Self, ConfigError> {
        if !self.entries.iter().any(|entry| &*entry.name == name) {
            let configured = self.entries.iter().map(|entry| entry.name.to_string()).collect();
            return Err(ConfigError::UnknownServer { name: name.into(), configured });
        }
        let mut config = Self { only: Some(name.into()), ..self.clone() };
        config.restrict();
        Ok(config)
    }

    /// The same config for one of `hermes_mcp.agents`, which has only its own tools, under its own rules too. This
    /// lasts through reloads. Should one take the agent away, it has no tools.
    ///
    /// # Errors
    ///
    /// If no agent has that name.
    pub fn for_agent(&self, name: &str) -> Result<Self, ConfigError> {
        let configured: IndexSet<_> =
            self.settings.rules.agents().map(|agent| agent.name.to_string()).collect();
        if configured.contains(name) {
            return Ok(self.with_agent(Some(name.into())));
        }
        Err(match self.source.faults_about("agents").next() {
            Some(fault) => Problem::new(None, fault).into(),
            None => ConfigError::UnknownAgent { name: name.into(), configured: Vec::from_iter(configured) },
        })
    }

    /// One that the config does not have gets no tools.
    pub(crate) fn with_agent(&self, agent: Option<Arc<str>>) -> Self {
        let mut config = self.clone();
        config.settings.rules = self.settings.rules.for_agent(agent);
        config
    }

    /// For trying servers, and never for calling them.
    pub(crate) fn without_rules(mut self) -> Self {
        self.settings.rules = rules::Rules::default();
        self
    }

    /// The Hermes home, which holds `.env`, logs and caches. It need not exist yet, and is empty after
    /// [`Loader::without_home`].
    pub fn home(&self) -> &Path {
        &self.source.location.home.path
    }

    /// The absolute path of the config file, even if it is the default one and does not exist yet.
    pub fn file(&self) -> Option<&Path> {
        self.source.location.file.as_deref()
    }

    /// The profile's name: `default` for the root home, and `custom` for a home that is no profile.
    pub fn profile(&self) -> &str {
        &self.source.location.home.profile
    }

    /// What loading worked around. Nothing is logged or printed, so show these to the user.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    #[doc(hidden)]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The file's entries in its order, then the host's.
    #[doc(hidden)]
    pub fn entries(&self) -> &[ServerEntry] {
        &self.entries
    }

    /// The entries that can be used.
    #[doc(hidden)]
    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        self.entries.iter().filter_map(|entry| match &entry.state {
            EntryState::Enabled(server) => Some(&**server),
            EntryState::Disabled | EntryState::Blocked(_) => None,
        })
    }

    /// Drops every entry but these servers. A reload undoes it.
    #[doc(hidden)]
    #[must_use]
    pub fn retain(mut self, is_kept: impl Fn(&Server) -> bool) -> Self {
        self.entries.retain(|entry| matches!(&entry.state, EntryState::Enabled(server) if is_kept(server)));
        self
    }

    /// Changes the connection settings of every server that there is now. A reload undoes it.
    #[doc(hidden)]
    #[must_use]
    pub fn tune(&self, mut change: impl FnMut(&mut ConnectionSettings)) -> Self {
        let mut config = self.clone();
        for entry in &mut config.entries {
            if let EntryState::Enabled(server) = &mut entry.state {
                change(&mut Arc::make_mut(server).connection_settings);
            }
        }
        config
    }

    /// Offers the servers' own tools, whatever `tool_search` says. A reload undoes it.
    #[doc(hidden)]
    #[must_use]
    pub fn without_tool_search(mut self) -> Self {
        self.settings.tool_search = false;
        self
    }

    /// Lowers `max_name_length`, also after a reload.
    #[doc(hidden)]
    #[must_use]
    pub fn limit_names(mut self, length: usize) -> Self {
        self.name_limit = length;
        self.settings.max_name_length = self.settings.max_name_length.min(length);
        self
    }

    /// Narrows the servers and tools to one client's choice, also after a reload.
    #[doc(hidden)]
    #[must_use]
    pub fn select(mut self, selection: Selection) -> Self {
        self.selection = selection;
        self.restrict();
        self
    }

    /// The client whose entry this is, if it is the config of a wrapped server.
    #[doc(hidden)]
    pub fn wrapped_for(&self) -> Option<&str> {
        self.wrapped_for.as_deref()
    }

    /// Whether its variables name an endpoint for traces.
    #[doc(hidden)]
    pub fn has_traces(&self) -> bool {
        self.trace_variables.is_some()
    }

    #[cfg(feature = "traces")]
    pub(crate) fn trace_variables(&self) -> Option<&Arc<TraceVariables>> {
        self.trace_variables.as_ref()
    }

    /// Whether that client must be refused unless the server starts.
    #[cfg(feature = "cli")]
    pub(crate) fn is_required(&self) -> bool {
        self.is_required
    }

    /// Keeps the servers whose names are `wanted`. A reload undoes it.
    #[doc(hidden)]
    #[must_use]
    pub fn among(&self, wanted: impl Fn(&str) -> bool) -> Self {
        let mut config = self.clone();
        config.entries.retain(|entry| wanted(&entry.name));
        config.warnings.retain(|warning| warning.server().is_none_or(&wanted));
        config
    }

    /// The home's `.env`.
    #[doc(hidden)]
    pub fn dotenv_file(&self) -> PathBuf {
        self.source.location.home.dotenv_file()
    }

    /// The folder of the administrator's files, which need not exist.
    #[doc(hidden)]
    pub fn managed_folder(&self) -> Option<&Path> {
        self.source.location.managed_folder.as_deref()
    }

    /// Whether the administrator has a say, or had one when this config was read.
    #[doc(hidden)]
    pub fn is_managed(&self) -> bool {
        self.source.managed.document.is_some() || self.managed_folder().is_some_and(Path::is_dir)
    }

    /// From `.env`, or else the environment.
    #[doc(hidden)]
    pub fn variable(&self, name: &str) -> Option<String> {
        self.source.variables.get(name, None).map(|value| value.to_string_lossy().into_owned())
    }

    /// From the environment alone.
    #[doc(hidden)]
    pub fn environment_variable(&self, name: &str) -> Option<String> {
        self.source
            .location
            .environment
            .get(std::ffi::OsStr::new(name))
            .map(|it| it.to_string_lossy().into_owned())
    }

    #[doc(hidden)]
    pub fn child_environment(&self) -> &Arc<ChildEnvironment> {
        &self.source.child_environment
    }

    /// Whether this process descends from one that serves the same file.
    #[doc(hidden)]
    pub fn is_served_by_ancestor(&self) -> bool {
        self.source.is_served_by_ancestor
    }

    /// The files whose change calls for a reload, beside `.env` and the administrator's.
    #[cfg(feature = "cli")]
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.file().into_iter().chain(self.source.home_file.as_ref().map(|home_file| home_file.path()))
    }

    fn with_home_file_read_again(&self) -> Result<Self, ConfigError> {
        let mut config = self.clone();
        if self.source.home_file.is_some() {
            let fresh = Self::read(self.source.location.clone(), Content::Empty)?;
            config
                .reread
                .replace(fresh.source.clone())
                .as_ref()
                .unwrap_or(&self.source)
                .check_successor(&fresh.source)?;
            config.settings.history = fresh.settings.history;
            config.settings.rules = fresh.settings.rules.for_agent(self.settings.rules.agent().cloned());
        }
        Ok(config)
    }

    fn read(location: ConfigLocation, content: Content<'_>) -> Result<Self, ConfigError> {
        let mut warnings = Vec::new();
        let source = Source::gather(location, content, &mut warnings)?;
        let (settings, entries) = read::document(&source, content == Content::ChangedFile, &mut warnings)?;
        let mut config = Self {
            trace_variables: TraceVariables::among(&source.variables).map(Arc::new),
            source: Arc::new(source),
            reread: None,
            settings,
            entries,
            warnings,
            hosted: IndexMap::new(),
            only: None,
            name_limit: usize::MAX,
            selection: Selection::default(),
            wrapped_for: None,
            is_required: false,
        };
        config.drop_repeated_warnings();
        Ok(config)
    }

    /// A server with this config's defaults and environment, even if an entry has that name.
    #[cfg(feature = "oauth")]
    pub(crate) fn unlisted_server(&self, name: &str, entry: serde_json::Value) -> Option<Arc<Server>> {
        match read::hosted_entry(&self.source, &name.into(), &Hosted::new(entry, None), &mut Vec::new()).state
        {
            EntryState::Enabled(server) => Some(server),
            _ => None,
        }
    }

    /// `None` after [`Loader::without_home`].
    pub(crate) fn home_folder(&self) -> Option<&Path> {
        self.source.child_environment.home.as_deref()
    }

    pub(crate) fn memory_files(&self) -> &MemoryFiles {
        &self.source.location.memory_files
    }

    /// Whether the host has added a server of this name.
    pub(crate) fn is_hosted(&self, name: &str) -> bool {
        self.hosted.contains_key(name)
    }

    pub(crate) fn is_users_own(&self, name: &str) -> bool {
        self.hosted.get(name).is_some_and(|hosted| hosted.is_users_own)
    }

    pub(crate) fn mark_as_users_own(&mut self, name: &str) {
        self.hosted.get_mut(name).into_iter().for_each(|hosted| Arc::make_mut(hosted).is_users_own = true);
    }

    /// With the servers that the host has added to `own`, which began as a copy of `base`.
    pub(crate) fn with_additions(mut self, own: &Self, base: &Self) -> Self {
        let is_added = |name, entry| base.hosted.get(name).is_none_or(|known| !Arc::ptr_eq(known, entry));
        for (name, entry) in own.hosted.iter().filter(|(name, entry)| is_added(*name, entry)) {
            self.host(name.clone(), entry.clone());
        }
        self.restrict();
        self
    }

    fn with_hosted(&self, name: &str, hosted: Hosted) -> Self {
        let mut config = self.clone();
        config.host(name.into(), Arc::new(hosted));
        config.restrict();
        config
    }

    fn host(&mut self, name: Arc<str>, node: Arc<Hosted>) {
        self.hosted.insert(Arc::clone(&name), Arc::clone(&node));
        self.warnings.retain(|warning| !warning.says_no_servers());
        if self.source.safe_mode {
            return;
        }
        if let Some(clash) = read::clash(&self.source, &name) {
            self.warnings.push(clash);
        } else {
            self.warnings.retain(|warning| warning.server() != Some(&name));
            let entry = read::hosted_entry(&self.source, &name, &node, &mut self.warnings);
            match self.entries.iter_mut().find(|earlier| earlier.name == name) {
                Some(earlier) => *earlier = entry,
                None => self.entries.push(entry),
            }
        }
        self.drop_repeated_warnings();
    }

    fn restrict(&mut self) {
        self.selection.apply(&mut self.entries);
        let Some(name) = self.only.as_deref() else { return };
        self.entries.retain(|entry| &*entry.name == name);
        self.warnings.retain(|warning| warning.server().is_none_or(|server| server == name));
    }

    /// Every server finds the same faults in `defaults`.
    fn drop_repeated_warnings(&mut self) {
        self.warnings = self.warnings.drain(..).collect::<IndexSet<_>>().into_iter().collect();
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("home", &self.home())
            .field("file", &self.file())
            .field("profile", &self.profile())
            .field("servers", &self.entries.iter().map(|entry| &entry.name).collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
