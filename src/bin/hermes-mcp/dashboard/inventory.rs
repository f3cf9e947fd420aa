//! Which servers there are, by the config, the clients' files and the running gateways. Nothing here starts one.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::ValueEnum as _;
use hermes_mcp::internal::auth::can_log_in;
use hermes_mcp::internal::config::rules::Rules;
use hermes_mcp::internal::config::{self, EntryState, ServerEntry};
use hermes_mcp::internal::gateway::control::{self, Action, Reply};
use hermes_mcp::internal::util::lock;
use hermes_mcp::{Config, ServerState, ServerStatus};

use super::Dashboard;
use super::text::Badge;
use crate::cli::Options;
use crate::clients::Client;
use crate::clients::entry::{self, ClientEntry};
use crate::exit::Exit;
use crate::support::gateways;

/// A gateway whose agent has been suspended never answers, and must not hold up a page.
const GATEWAY_WAIT: Duration = Duration::from_millis(600);

/// Clients' files can have megabytes, and are not read for each refresh.
const ENTRIES_LAST: Duration = Duration::from_secs(15);

/// All that goes by one name, as in the history and the logs.
#[derive(Default)]
pub struct Server {
    pub name: String,
    /// The gravest state first.
    pub instances: Vec<Instance>,
    pub entry: Option<ServerEntry>,
    /// The config with that entry, if it is not the dashboard's own: a project's, say.
    pub other_file: Option<PathBuf>,
    /// The titles of those that have it wrapped.
    pub clients: BTreeSet<String>,
    /// Those of its config.
    rules: Rules,
    /// Its entry in one of their files, if that can be found from here.
    wrapped: Option<WrappedEntry>,
}

/// A server in one gateway.
pub struct Instance {
    pub gateway: u32,
    /// Whom that gateway serves.
    pub purpose: String,
    pub status: ServerStatus,
}

impl Server {
    pub fn status(&self) -> Option<&ServerStatus> {
        self.instances.first().map(|instance| &instance.status)
    }

    pub fn badge(&self) -> Badge {
        let by_entry = || match self.entry.as_ref()?.state {
            EntryState::Enabled(_) => None,
            EntryState::Disabled => Some(ServerState::Disabled),
            EntryState::Blocked(_) => Some(ServerState::Blocked),
        };
        Badge::of(self.status().map(|status| status.state).or_else(by_entry))
    }

    /// `None` unless a config has it, and it can be started.
    pub fn settings(&self) -> Option<&config::Server> {
        match &self.entry.as_ref()?.state {
            EntryState::Enabled(server) => Some(server),
            _ => None,
        }
    }

    pub fn is_disabled(&self) -> bool {
        self.entry.as_ref().is_some_and(|entry| entry.state == EntryState::Disabled)
    }

    /// Whether the dashboard knows how to start a copy of its own.
    pub fn can_start(&self) -> bool {
        self.settings().is_some() || self.entry.is_none() && self.wrapped.is_some()
    }

    pub fn can_restart(&self) -> bool {
        self.instances
            .iter()
            .any(|it| !matches!(it.status.state, ServerState::Disabled | ServerState::Blocked))
    }

    pub fn can_log_in(&self) -> bool {
        self.settings()
            .map_or_else(|| self.can_start() && self.wrapped.iter().any(|it| it.is_remote), can_log_in)
    }

    /// A wrapped server's tools are turned off by rules, and any other's by its filter.
    pub fn can_switch(&self, tool: &str) -> bool {
        self.is_only_wrapped()
            || self.settings().is_some() && (self.denial(tool).is_none() || self.wrapped.is_some())
    }

    pub fn is_only_wrapped(&self) -> bool {
        self.entry.is_none() && !self.clients.is_empty()
    }

    /// The rule that refuses every call of this tool.
    pub fn denial(&self, tool: &str) -> Option<String> {
        self.rules.for_tool(&self.name, tool).denial().map(|verdict| verdict.reason.clone())
    }

    pub fn is_on(&self, tool: &str) -> bool {
        // No filter of ours holds for a wrapped copy.
        let passes_filter = self.settings().is_none_or(|settings| settings.filter.allows(tool));
        (passes_filter || !self.clients.is_empty()) && self.denial(tool).is_none()
    }

    /// What a command would need to find it.
    pub fn options(&self, own: &Options) -> Options {
        Options { config: self.other_file.clone().or(own.config.clone()), ..own.clone() }
    }
}

pub struct Inventory {
    pub servers: BTreeMap<String, Server>,
    pub gateways: BTreeSet<u32>,
    /// `None` if it cannot be read.
    pub config: Option<Config>,
    pub problems: Vec<Exit>,
}

pub async fn ask(dashboard: &Dashboard, action: Action) -> Vec<io::Result<Reply>> {
    match gateways::request(action, &dashboard.options) {
        Ok(request) => control::ask_all_within(GATEWAY_WAIT, &dashboard.home, &request).await,
        Err(error) => vec![Err(error)],
    }
}

impl Inventory {
    /// `replies` are to [`Action::Status`]. It blocks.
    pub fn new(dashboard: &Dashboard, replies: Vec<io::Result<Reply>>) -> Self {
        let (servers, gateways, problems) = Default::default();
        let mut all = Self { servers, gateways, config: None, problems };
        match dashboard.options.load(None) {
            Ok(config) => {
                all.config = Some(config.clone());
                config.entries().iter().for_each(|entry| all.server(&entry.name).entry = Some(entry.clone()));
            }
            Err(exit) => all.problems.push(exit),
        }
        for entry in dashboard.wrapped_entries.get(&dashboard.options) {
            let server = all.server(&entry.name);
            server.clients.insert(entry.client.title().into());
            server.wrapped.get_or_insert(entry);
        }
        for reply in replies {
            match reply {
                Ok(reply) => all.add(reply, &dashboard.options),
                Err(error) => all.problems.push(
                    Exit::usage(error.to_string())
                        .with_hint(Some("its agent may be suspended, or very busy")),
                ),
            }
        }
        let order = ["bad", "warn", "busy", "good", "calm", "off"];
        for server in all.servers.values_mut() {
            let gravity = |it: &Instance| order.iter().position(|tone| *tone == it.badge().tone);
            server.instances.sort_by_key(|instance| (gravity(instance), instance.gateway));
        }
        all
    }

    pub fn server(&mut self, name: &str) -> &mut Server {
        let rules = || self.config.as_ref().map(|config| config.settings().rules.clone()).unwrap_or_default();
        self.servers.entry(name.into()).or_insert_with(|| Server {
            name: name.into(),
            rules: rules(),
            ..Server::default()
        })
    }

    fn add(&mut self, reply: Reply, options: &Options) {
        self.gateways.insert(reply.pid);
        if let (Some(error), Some(_)) = (&reply.config_error, &self.config) {
            self.problems
                .push(Exit::usage(format!("gateway {} keeps the config that it had: {error}", reply.pid)));
        }
        let title =
            |id: &String| Client::from_str(id, true).map_or(id.clone(), |client| client.title().into());
        let client = reply.wrapped_for.as_ref().map(title);
        let purpose = match (&reply.sharing, &client, reply.address) {
            (Some(sharing), ..) if sharing.clients == 0 => "kept warm".into(),
            (Some(sharing), ..) => format!("shared by {} in {}", sharing.clients, sharing.directory),
            (_, Some(client), _) => client.clone(),
            (.., Some(address)) => format!("HTTP at {address}"),
            _ => "an agent on stdio".into(),
        };
        let is_own = reply.config.as_deref() == self.config.as_ref().and_then(Config::file);
        let other_file = reply.config.filter(|_| !is_own && client.is_none());
        let other = other_file
            .clone()
            .and_then(|file| Options { config: Some(file), ..options.clone() }.load_all().ok());
        for status in reply.servers {
            let server = self.server(&status.name);
            if let (None, Some(config)) = (&server.entry, &other)
                && let Some(entry) = config.entries().iter().find(|entry| *entry.name == status.name)
            {
                server.rules = config.settings().rules.clone();
                (server.entry, server.other_file) = (Some(entry.clone()), other_file.clone());
            }
            server.clients.extend(client.clone());
            server.instances.push(Instance { gateway: reply.pid, purpose: purpose.clone(), status });
        }
    }
}

impl Instance {
    pub fn badge(&self) -> Badge {
        Badge::of(Some(self.status.state))
    }
}

#[derive(Clone)]
struct WrappedEntry {
    name: String,
    client: Client,
    is_remote: bool,
}

#[derive(Default)]
pub struct WrappedEntries(Mutex<Option<(Instant, Vec<WrappedEntry>)>>);

impl WrappedEntries {
    fn get(&self, options: &Options) -> Vec<WrappedEntry> {
        let read = || {
            let brief = |it: ClientEntry| WrappedEntry {
                is_remote: it.is_remote(),
                client: it.client,
                name: it.server.name,
            };
            (Instant::now(), entry::wrapped(options).map(brief).collect())
        };
        let mut kept = lock(&self.0);
        kept.take_if(|(time, _)| time.elapsed() > ENTRIES_LAST);
        kept.get_or_insert_with(read).1.clone()
    }
}
