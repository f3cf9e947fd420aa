//! What `run` serves: which servers, under which names.

use std::env;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use hermes_mcp::Config;
use hermes_mcp::internal::catalog::Naming;
use hermes_mcp::internal::config::{PROJECT_FILE, Selection, Wrapped};
use serde_json::{Map, Value, json};

use crate::cli::{AgentFlag, Options, is_url};
use crate::clients::{Client, rules};
use crate::exit::{Exit, Status, require_usable};
use crate::support::sandbox;

#[derive(Args)]
#[command(group = ArgGroup::new("one").args(["url", "url_env", "command"]).conflicts_with("server"))]
pub struct Target {
    /// Serve the remote server at this address, under its own tool names, with no config
    #[arg(value_parser = url)]
    url: Option<String>,
    /// Serve only this server, under its own tool names
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Serve the .hermes-mcp.yaml of this folder, or of the nearest one above
    #[arg(long, conflicts_with = "one")]
    project: bool,
    #[command(flatten)]
    agent: AgentFlag,
    /// Offer only these tools of a server. The tool may be a glob
    #[arg(long, value_name = "SERVER.TOOL", allow_hyphen_values = true)]
    include: Vec<String>,
    /// Leave out a server, or some of its tools
    #[arg(long, value_name = "SERVER[.TOOL]", allow_hyphen_values = true)]
    exclude: Vec<String>,
    /// Cut tool names to this length, to leave room for a prefix that the client adds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(16..))]
    max_name_length: Option<u16>,
    /// Give the command this variable: our own value of it, or the one stated
    #[arg(short, long, value_name = "NAME[=VALUE]", requires = "command")]
    env: Vec<String>,
    /// Serve this command, under its own tool names, with no config
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// Offer the servers' own tools, whatever `tool_search` says
    #[arg(long, hide = true)]
    no_tool_search: bool,
    #[command(flatten)]
    sandbox: sandbox::Arguments,
    #[command(flatten)]
    entry: Entry,
}

#[derive(Args)]
#[command(next_help_heading = "Written by `wrap` and `connect`")]
struct Entry {
    /// The client whose entry this is. Tools that its project's rules restrict by their old names are left out
    #[arg(long, value_name = "CLIENT", hide_possible_values = true)]
    client: Option<Client>,
    /// The entry's name. The server gets our whole environment, and the client alone sets its time limits
    #[arg(long, value_name = "NAME", allow_hyphen_values = true, requires_all = ["client", "one"])]
    wrapped: Option<String>,
    /// Refuse the client if the server does not start, and offer no cached tools until it has
    #[arg(long, requires = "wrapped")]
    required: bool,
    /// The Hermes home, in place of HERMES_HOME
    #[arg(long, value_name = "FOLDER")]
    home: Option<PathBuf>,
    /// Serve the remote server whose address is in this variable
    #[arg(long, value_name = "VARIABLE", requires = "wrapped")]
    url_env: Option<String>,
    /// Send the remote server a header whose value is in a variable
    #[arg(long, value_name = "HEADER=VARIABLE", value_parser = header, requires = "wrapped")]
    header_env: Vec<(String, String)>,
    /// Send the remote server the token in this variable
    #[arg(long, value_name = "VARIABLE", requires = "wrapped")]
    bearer_token_env_var: Option<String>,
}

impl Target {
    /// `directory` is that of whoever gave the arguments, which need not be this process.
    pub fn configure(&self, options: &Options, directory: &Path) -> Result<(Config, Naming), Exit> {
        if self.sandbox.flags().value().is_some() && self.command.is_empty() {
            return Err(Exit::usage("--sandbox and its grants are only for `-- COMMAND`")
                .with_hint(Some("in a config, give the server the key `sandbox`")));
        }
        let mut options = options.clone();
        if let Some(home) = &self.entry.home {
            options.loader = options.loader.home(home);
        }
        if self.project {
            options.config = Some(project_file(directory)?);
        }
        let one = self.url.as_deref().or(self.server.as_deref());
        let (mut config, naming) = match (&self.entry.wrapped, self.command.first()) {
            (Some(name), _) => (self.wrapped(name, &options, directory)?, Naming::Own),
            (None, Some(program)) => {
                let name = Path::new(program).file_name().and_then(|name| name.to_str()).unwrap_or("server");
                (options.without_file()?.with_server(name, self.local_entry(directory)), Naming::Own)
            }
            (None, None) if one.is_some() => (options.load(one)?, Naming::Own),
            (None, None) => (options.load(None)?, Naming::Gateway),
        };
        config = self.agent.narrow(config)?;
        if self.no_tool_search {
            config = config.without_tool_search();
        }
        let mut selection = Selection { include: self.include.clone(), exclude: self.exclude.clone() };
        for item in selection.unmatched(config.entries()) {
            tracing::warn!("`{item}` in --include or --exclude names no server");
        }
        if let (Some(client), Naming::Gateway) = (self.entry.client, naming) {
            selection.exclude.extend(rules::at_start::exclusions(client, directory, &config));
        }
        let config =
            config.select(selection).limit_names(self.max_name_length.map_or(usize::MAX, usize::from));
        refuse_recursion(&config)?;
        if naming == Naming::Own {
            require_usable(&config)?;
        }
        Ok((config, naming))
    }

    fn wrapped(&self, name: &str, options: &Options, directory: &Path) -> Result<Config, Exit> {
        let entry = if self.command.is_empty() {
            self.remote_entry(&options.without_file()?)?
        } else {
            self.local_entry(directory)
        };
        let client = self.entry.client.map(Client::id).unwrap_or_default();
        let keeps_path = self.entry.client != Some(Client::HermesAgent);
        let is_required = self.entry.required;
        Ok(options.loader().wrapped(Wrapped {
            client: &client,
            name,
            entry,
            directory,
            keeps_path,
            is_required,
        })?)
    }

    fn local_entry(&self, directory: &Path) -> Value {
        let stated = self.env.iter().filter_map(|variable| variable.split_once('='));
        let stated: Map<_, _> = stated.map(|(name, value)| (name.to_owned(), value.into())).collect();
        let passed: Vec<_> = self.env.iter().filter(|variable| !variable.contains('=')).collect();
        let (command, args) = (self.command.first(), self.command.get(1..));
        let mut entry = json!({"command": command, "args": args, "env": stated, "env_passthrough": passed});
        if let Some(sandbox) = self.sandbox.flags().starting_in(directory).value() {
            entry["sandbox"] = sandbox;
        }
        entry
    }

    fn remote_entry(&self, empty: &Config) -> Result<Value, Exit> {
        let Entry { url_env, header_env, bearer_token_env_var, .. } = &self.entry;
        let required = |name: &String| {
            let unset = || Exit::new(Status::Usage, "config", format!("the variable `{name}` is unset"));
            empty.environment_variable(name).ok_or_else(unset)
        };
        // Codex, too, leaves out a header whose variable is unset.
        let value = |(header, name): &(String, String)| {
            Some((header.clone(), empty.environment_variable(name)?.into()))
        };
        let mut headers: Map<_, _> = header_env.iter().filter_map(value).collect();
        if let Some(name) = bearer_token_env_var {
            headers.insert("Authorization".into(), format!("Bearer {}", required(name)?).into());
        }
        let url = url_env.as_ref().map(required).transpose()?.or(self.url.clone());
        Ok(json!({"url": url, "headers": headers}))
    }
}

pub fn working_directory() -> PathBuf {
    env::current_dir().unwrap_or_else(|_| "/".into())
}

fn project_file(directory: &Path) -> Result<PathBuf, Exit> {
    directory.ancestors().map(|folder| folder.join(PROJECT_FILE)).find(|file| file.exists()).ok_or_else(
        || {
            Exit::new(
                Status::Usage,
                "config",
                format!("there is no {PROJECT_FILE} in or above {}", directory.display()),
            )
            .with_hint(Some("`hermes-mcp import --project` makes one"))
        },
    )
}

fn url(word: &str) -> Result<String, &'static str> {
    is_url(word)
        .then(|| word.to_owned())
        .ok_or("not an http or https URL; use `--server NAME` or `-- COMMAND`")
}

fn header(word: &str) -> Result<(String, String), &'static str> {
    word.split_once('=')
        .map(|(header, name)| (header.into(), name.into()))
        .ok_or("not of the form HEADER=VARIABLE")
}

fn refuse_recursion(config: &Config) -> Result<(), Exit> {
    match config.file().filter(|_| config.is_served_by_ancestor()) {
        None => Ok(()),
        Some(file) => {
            let message = format!(
                "hermes-mcp will not start itself: it is listed as a server in {}, the config that it serves",
                file.display()
            );
            Err(Exit::new(Status::Usage, "config", message)
                .with_hint(Some("remove that entry, or give it another file with `--config`")))
        }
    }
}
