//! The commands, and the flags that they share.

use std::env;
use std::path::PathBuf;

use clap::{ArgAction, Args, CommandFactory as _, Parser, Subcommand};
use hermes_mcp::internal::util::name_of_url;
use hermes_mcp::{Config, ConfigError, Loader};

use crate::commands::{
    add, approve, call, completions, configure, connect, dashboard, doctor, enable, explain, history, import,
    list, login, logs, pending, remove, run, shared, stats, status, test, token, tools, wrap,
};
use crate::exit::Exit;
use crate::help;

/// Keeps an AI agent's MCP servers working.
#[derive(Parser)]
#[command(
    version,
    after_help = "To get started:
  hermes-mcp wrap      look after the servers that your agents have
  hermes-mcp status    see how they are doing

To serve one list of servers to all your agents instead: `import` or `add`, then `connect CLIENT`.

Exit codes: 0 done, 1 the tool or a check said no, 2 usage or config, 3 server unavailable, 4 login needed."
)]
pub struct Cli {
    #[command(flatten)]
    pub options: Options,
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// Parses the command line, or exits with clap's message.
    pub fn read() -> Self {
        let mut line: Vec<_> = env::args_os().collect();
        loop {
            let cli = Self::try_parse_from(&line)
                .unwrap_or_else(|error| help::for_line(Self::command(), &line).unwrap_or(error).exit());
            if !matches!(&cli.command, Command::Add(arguments) if arguments.clarify(&mut line)) {
                return cli;
            }
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Have your agents' own servers run under hermes-mcp, with nothing else changed
    Wrap(wrap::Arguments),
    /// Serve all servers as one MCP server, on stdio or HTTP
    #[command(visible_alias = "serve")]
    Run(Box<run::Arguments>),
    /// List tools with their descriptions
    Tools(tools::Arguments),
    /// Call one tool
    Call(call::Arguments),
    /// Test a new server, and save it
    Add(Box<add::Arguments>),
    /// List the configured servers, without connecting
    #[command(visible_alias = "ls", after_help = "Examples:\n  hermes-mcp list\n  hermes-mcp list --json")]
    List,
    /// Show one server's entry
    Get(list::Arguments),
    /// Turn servers on
    Enable(enable::Arguments),
    /// Turn servers off, and keep their entries
    Disable(enable::Arguments),
    /// Choose which of a server's tools are offered
    #[command(alias = "config")]
    Configure(configure::Arguments),
    /// Delete a server's entry and its login
    #[command(visible_alias = "rm")]
    Remove(remove::Arguments),
    /// Say what is wrong, and how to fix it
    Doctor(doctor::Arguments),
    /// Connect to servers once, and report how it went
    Test(test::Arguments),
    /// Log in to a remote server with OAuth
    #[command(alias = "reauth")]
    Login(login::Arguments),
    /// Delete the stored login to a server, and revoke its tokens
    #[command(after_help = "Example:\n  hermes-mcp logout notion")]
    Logout {
        /// The server, or its URL
        name: String,
    },
    /// Show the servers of the running gateways
    Status(status::Arguments),
    /// Watch and manage your servers and their calls in a browser
    Dashboard(dashboard::Arguments),
    /// Show the calls that your agents have made
    History(history::Arguments),
    /// Show how much each tool is used, how it fares and what it costs
    Stats(stats::Arguments),
    /// Show what a server wrote to stderr
    Logs(logs::Arguments),
    /// Make the running gateways reconnect one server, or all
    #[command(after_help = "Examples:\n  hermes-mcp restart\n  hermes-mcp restart github")]
    Restart {
        /// The server [default: all]
        name: Option<String>,
    },
    /// Make the running gateways read their config again
    #[command(after_help = "Example:\n  hermes-mcp reload")]
    Reload,
    /// End the shared daemon and its servers
    #[command(after_help = "Example:\n  hermes-mcp stop")]
    Stop,
    /// Show how pinned tools have changed, and approve them
    Approve(approve::Arguments),
    /// Show the calls that wait for a yes, and answer them
    Pending(pending::Arguments),
    /// Say what the rules would do with a call, without making it
    Explain(explain::Arguments),
    /// Manage the tokens by which `run --listen` knows each agent
    Token(token::Arguments),
    /// Take the servers of other MCP clients into the config
    Import(import::Arguments),
    /// Put the gateway into an MCP client's config
    Connect(connect::Arguments),
    /// Be a small MCP server on stdio, to try things with
    #[command(after_help = "Example:\n  hermes-mcp add demo -- hermes-mcp sample")]
    Sample,
    /// Be the daemon that `run --shared` starts
    #[command(hide = true)]
    Daemon(shared::Arguments),
    /// Print a script that completes commands in your shell
    Completions(completions::Arguments),
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// The config file [default: mcp-servers.yaml or else config.yaml, in the Hermes home]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The Hermes profile [default: the active one]
    #[arg(short, long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Go ahead without asking
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Say more on stderr; twice for debugging
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Has the environment and directory of whoever gave these options, if that is another process.
    #[arg(skip)]
    pub loader: Loader,
}

impl Options {
    /// The config, or only one server of it. A URL stands for a server that is in no config.
    pub fn load(&self, server: Option<&str>) -> Result<Config, Exit> {
        if let Some(url) = server.filter(|server| is_url(server)) {
            return Ok(self.without_file()?.with_server(&name_of_url(url), serde_json::json!({"url": url})));
        }
        let config = self.load_all()?;
        match server {
            Some(server) => Ok(config.only(server)?),
            None => Ok(config),
        }
    }

    pub fn load_all(&self) -> Result<Config, ConfigError> {
        self.config.iter().fold(self.loader(), Loader::file).load()
    }

    /// The config, or an empty one if its file is yet to be created.
    pub fn load_or_start(&self) -> Result<Config, ConfigError> {
        self.config.iter().fold(self.loader(), Loader::file).load_or_start()
    }

    /// The home alone, for commands that must work while the file is broken.
    pub fn without_file(&self) -> Result<Config, Exit> {
        Ok(self.loader().empty()?)
    }

    /// The home alone, to read another client's entry as that client would.
    pub fn for_client(&self) -> Result<Config, Exit> {
        Ok(self.loader().unmanaged().empty()?)
    }

    pub fn loader(&self) -> Loader {
        self.profile.iter().fold(self.loader.clone().heeding_home_file(), Loader::profile)
    }
}

#[derive(Args, Clone)]
pub struct AgentFlag {
    /// As this one of `hermes_mcp.agents`: with its tools, and under its rules
    #[arg(long = "agent", id = "agent", value_name = "NAME", allow_hyphen_values = true)]
    pub name: Option<String>,
}

impl AgentFlag {
    pub fn narrow(&self, config: Config) -> Result<Config, ConfigError> {
        self.name.as_ref().map_or(Ok(config.clone()), |name| config.for_agent(name))
    }

    /// For a `run` that is to be the same agent.
    pub fn words(&self) -> Vec<String> {
        self.name.iter().flat_map(|name| ["--agent".into(), name.clone()]).collect()
    }
}

pub fn is_url(word: &str) -> bool {
    word.split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].contains(&scheme.to_lowercase().as_str()))
}
