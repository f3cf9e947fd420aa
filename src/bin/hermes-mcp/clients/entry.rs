//! A server as it stands in a client's file.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::ValueEnum as _;
use hermes_mcp::internal::config::{Converted, Launch, Server, are_wrapping};
use hermes_mcp::{Config, ConfigError};

use super::{Client, Scope, executable, wrapper};
use crate::cli::{Options, is_url};
use crate::commands::run;
use crate::exit::{Exit, Status, require_usable};
use crate::terminal::output;

pub struct ClientEntry {
    pub client: Client,
    pub file: PathBuf,
    pub server: Converted,
    /// Whether it is in a project's own file, which other people may use too.
    pub is_portable: bool,
}

/// What a client's files hold for one scope.
#[derive(Default)]
pub struct Found {
    pub entries: Vec<ClientEntry>,
    /// `name: reason` for each entry that cannot be read.
    pub refused: Vec<String>,
}

impl ClientEntry {
    pub fn find(client: Client, scope: &Scope) -> Result<Found, ConfigError> {
        let mut found = Found::default();
        for file in scope.files(client) {
            let (conversion, is_portable) = (scope.read(&file)?, scope.is_portable(&file));
            let servers =
                conversion.servers.into_iter().filter(|it| it.project.is_some() == scope.is_project);
            found.entries.extend(servers.map(|server| Self {
                client,
                file: file.clone(),
                server,
                is_portable,
            }));
            found.refused.extend(conversion.refused);
        }
        Ok(found)
    }

    /// Those of every client whose files can be read: first the project's in this folder, then the user's.
    /// None with `--config`, which names all that a command is about.
    pub fn all(options: &Options) -> Vec<Self> {
        if options.config.is_some() {
            return Vec::new();
        }
        let scopes = [true, false].into_iter().flat_map(|is_project| Scope::new(is_project, options));
        let of_scope = |scope: Scope| {
            Client::value_variants().iter().flat_map(move |&client| Self::find(client, &scope))
        };
        scopes.flat_map(of_scope).flat_map(|found| found.entries).collect()
    }

    pub fn is_wrapped(&self) -> bool {
        wrapper::is_wrapped(&self.server.words())
    }

    pub fn is_remote(&self) -> bool {
        let words = self.server.words();
        words.is_empty() || self.is_wrapped() && wrapper::command_start(&words).is_none()
    }

    /// The `PATH` that the entry sets.
    pub fn path(&self, config: &Config) -> Option<String> {
        self.server.resolved(config)["env"]["PATH"].as_str().map(Into::into)
    }

    /// What `run` serves for this entry, once it is wrapped, if a client in this shell starts it.
    pub fn config(&self, options: &Options) -> Result<Config, Exit> {
        self.config_with(&[], options)
    }

    /// The same, with more flags for `run`.
    pub fn config_with(&self, flags: &[String], options: &Options) -> Result<Config, Exit> {
        let (empty, name) = (options.for_client()?, &self.server.name);
        let resolved = self.server.resolved(&empty);
        let own = empty.with_server(name, resolved.clone());
        require_usable(&own)?;
        let Some(Launch::Stdio(launch)) = own.servers().next().map(|server| &server.launch) else {
            return Ok(own);
        };
        // A grant may hold a variable.
        let resolved =
            Converted { entry: resolved.as_object().cloned().unwrap_or_default(), ..self.server.clone() };
        let written = resolved.words();
        let mut words = match wrapper::command_start(&written) {
            Some(start) => written[..start].iter().map(|&word| word.into()).collect(),
            None if self.is_wrapped() || self.server.is_gateway() => Vec::new(),
            None => [wrapper::start(executable::NAME, self.client, name), vec!["--".into()]].concat(),
        };
        let end = words.len().saturating_sub(1);
        words.splice(end..end, flags.iter().cloned());
        words.extend([&launch.command].into_iter().chain(&launch.args).cloned());
        let added = launch.env.iter().map(|(name, value)| (OsString::from(name), value.clone()));
        let loader = options.loader().environment(env::vars_os().chain(added));
        let directory = launch.cwd.clone().map_or_else(env::current_dir, Ok)?;
        Ok(run::configure_line(&words, loader, &directory)?.0)
    }
}

/// The server of this name or URL in our config, or else the first such entry that `is_wanted` in a client's.
pub fn load(name: &str, options: &Options, is_wanted: fn(&ClientEntry) -> bool) -> Result<Config, Exit> {
    let own = options.load(Some(name));
    // Hermes Agent's file is ours too, and its entry for a wrapped remote server only starts another gateway.
    let is_wrapper = |server: &Server| matches!(&server.launch, Launch::Stdio(it) if are_wrapping(&it.args));
    let is_found = own.as_ref().is_ok_and(|config| !config.servers().any(is_wrapper));
    if is_found || is_url(name) {
        return own;
    }
    let entry = ClientEntry::all(options).into_iter().find(|it| it.server.name == name && is_wanted(it));
    entry.map_or(own, |entry| entry.config(options))
}

/// The server of this name in our config, for a command that only reads or changes that.
pub fn own(config: &Config, name: &str, options: &Options) -> Result<Config, Exit> {
    config.only(name).map_err(|error| match wrapped(options).find(|it| it.server.name == name) {
        None => error.into(),
        Some(entry) => {
            let message = format!("'{name}' is a wrapped server, whose entry is in {}", entry.file.display());
            let hint = format!(
                "change it in {}; `configure --off` and `--on` switch its tools",
                entry.client.title()
            );
            Exit::new(Status::Usage, "config", message).with_hint(Some(hint))
        }
    })
}

/// Says why a command has nothing to show, and with no servers in our config, where others are or how to get some.
pub fn nothing(config: &Config, why: &str, options: &Options) {
    output::note(why);
    if config.entries().is_empty() {
        let names: BTreeSet<_> = wrapped(options).map(|entry| entry.server.name).collect();
        output::hint(&match Vec::from_iter(names).join(", ") {
            none if none.is_empty() => output::GET_STARTED.into(),
            names => {
                format!("your clients have wrapped servers, which `tools NAME` and `status` show: {names}")
            }
        });
    }
}

pub fn wrapped(options: &Options) -> impl Iterator<Item = ClientEntry> {
    ClientEntry::all(options).into_iter().filter(ClientEntry::is_wrapped)
}
