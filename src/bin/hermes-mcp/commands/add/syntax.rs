//! The ways in which Claude Code, Codex and Hermes Agent spell a new server, and the entry that each means.

use std::ffi::OsString;
use std::{io, path};

use clap::{Args, ValueEnum};
use hermes_mcp::internal::config::{Converted, convert_snippet};
use serde_json::{Map, Value, json};

use crate::cli::is_url;
use crate::exit::Exit;
use crate::support::sandbox;
use crate::terminal::output;

const MAX_SNIPPET_BYTES: u64 = 4 << 20;

#[derive(Args)]
#[command(after_help = r#"Examples:
  hermes-mcp add demo -- hermes-mcp sample
  hermes-mcp add github -e GITHUB_TOKEN=ghp_… -- npx -y @modelcontextprotocol/server-github
  hermes-mcp add docs https://example.com/mcp -H "Authorization: Bearer …"
  hermes-mcp add time --command uvx --args mcp-server-time
  hermes-mcp add '{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"]}}}'"#)]
pub struct Arguments {
    /// What to call the server
    name: Option<String>,
    /// A command with its arguments, a URL, or a JSON snippet (`-` reads one from stdin)
    #[arg(value_name = "SERVER", trailing_var_arg = true)]
    words: Vec<String>,
    /// The address of a remote server
    #[arg(long, conflicts_with_all = ["command", "args", "snippet"])]
    url: Option<String>,
    /// The executable of a local server
    #[arg(long, conflicts_with = "snippet")]
    command: Option<String>,
    /// The arguments of --command; takes the rest of the line
    #[arg(long, value_name = "ARG", num_args = 0.., allow_hyphen_values = true)]
    args: Vec<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    snippet: Option<String>,
    /// A well-known server
    #[arg(long)]
    preset: Option<Preset>,
    /// A variable for a local server
    #[arg(short, long, value_name = "KEY=VALUE")]
    env: Vec<String>,
    /// A header for a remote server
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// How to reach the server [default: stdio for a command, http for a URL]
    #[arg(short, long, ignore_case = true)]
    transport: Option<Transport>,
    /// Log in with OAuth, or send a token that is asked for and kept in .env
    #[arg(long)]
    pub auth: Option<Auth>,
    /// Send the token in this variable
    #[arg(long, value_name = "VARIABLE", conflicts_with = "auth")]
    bearer_token_env_var: Option<String>,
    /// The OAuth client, for a server that registers none itself
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The port that an OAuth login returns to
    #[arg(long, value_name = "PORT")]
    callback_port: Option<u16>,
    /// How long the server may take to start
    #[arg(long, value_name = "TIME", value_parser = time)]
    connect_timeout: Option<Value>,
    #[arg(short, long, hide = true, value_parser = ["user", "local", "project"])]
    pub scope: Option<String>,
    /// Save it without connecting first
    #[arg(long)]
    pub no_test: bool,
    #[command(flatten)]
    sandbox: sandbox::Arguments,
}

#[derive(Clone, Copy, ValueEnum)]
enum Preset {
    Codex,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Transport {
    Stdio,
    #[value(aliases = ["streamable-http", "streamable_http", "streamableHttp"])]
    Http,
    Sse,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Auth {
    Oauth,
    Header,
}

impl Arguments {
    /// All that follows a command is the command's, but flags may follow a URL, a snippet or a further
    /// `KEY=VALUE`. So this puts a flag before the first such word in `line`, to be parsed again.
    pub fn clarify(&self, line: &mut Vec<OsString>) -> bool {
        let start = line.len().saturating_sub(self.words.len());
        let is_escaped = line.iter().take(start).any(|word| word == "--");
        let is_variable = |word: &str| !self.env.is_empty() && variable(word).is_some();
        let flag = |word: &str| match word {
            _ if is_snippet(word) => Some("--snippet"),
            _ if is_url(word) => Some("--url"),
            _ => is_variable(word).then_some("--env"),
        };
        let name = self.name.as_deref().and_then(|name| {
            // What follows `--args` is the command's too, and may repeat the name.
            let end = line.iter().take(start).position(|word| word == "--args").unwrap_or(start);
            let at = (0..end).rfind(|&at| line.get(at).is_some_and(|word| word == name))?;
            Some((at, flag(name)?))
        });
        let first = self.words.first().filter(|_| !is_escaped).and_then(|word| Some((start, flag(word)?)));
        if let Some((at, flag)) = name.or(first).filter(|&(at, _)| !line.iter().take(at).any(|it| it == "--"))
        {
            line.insert(at, flag.into());
            return true;
        }
        // `add NAME npx -- -y package`
        if !is_escaped && self.words.get(1).is_some_and(|word| word == "--") {
            line.swap(start, start + 1);
            return true;
        }
        false
    }

    pub fn servers(&self) -> Result<Vec<Converted>, Exit> {
        let name = self.name.as_deref().unwrap_or_default();
        if !self.words.is_empty() && (self.url.is_some() || self.command.is_some() || self.snippet.is_some())
        {
            return Err(Exit::usage("give one of a command, a URL and a snippet, and nothing after it")
                .with_hint(Some("the arguments of --command go after --args")));
        }
        let mut servers = match &self.snippet {
            Some(snippet) => pasted(snippet, name)?,
            None => vec![Converted {
                name: name.into(),
                entry: self.launch()?,
                variables: Vec::new(),
                notes: Vec::new(),
                lost_guards: Vec::new(),
                path: Vec::new(),
                project: None,
            }],
        };
        for server in &mut servers {
            if server.name.trim().is_empty() {
                return Err(Exit::usage("the server needs a name")
                    .with_hint(Some("put one first: `hermes-mcp add NAME …`")));
            }
            self.apply_flags(&mut server.entry)?;
        }
        Ok(servers)
    }

    fn launch(&self) -> Result<Map<String, Value>, Exit> {
        let (command, first_args) = match (self.words.split_first(), &self.command, self.preset) {
            _ if let Some(url) = &self.url => return Ok(Map::from_iter([("url".into(), json!(url))])),
            (Some((url, [])), ..) if is_url(url) => return Ok(Map::from_iter([("url".into(), json!(url))])),
            (Some((command, args)), ..) => (command.as_str(), args.to_vec()),
            (_, Some(command), _) => (command.as_str(), Vec::new()),
            (.., Some(Preset::Codex)) => ("codex", vec!["mcp-server".into()]),
            _ => {
                return Err(Exit::usage("say how to reach the server").with_hint(Some(
                    "`hermes-mcp add NAME -- COMMAND [ARG…]`, or `hermes-mcp add NAME URL`",
                )));
            }
        };
        let escape = usize::from(self.args.first().is_some_and(|first| first == "--"));
        let args: Vec<_> = first_args.iter().chain(self.args.iter().skip(escape)).collect();
        // The gateway will be started in other directories than this one.
        let is_relative = command.contains(path::is_separator) && !command.starts_with(['/', '~', '$']);
        let is_here = is_relative
            && ["", "exe", "cmd", "bat"]
                .iter()
                .any(|it| path::Path::new(command).with_added_extension(it).exists());
        let command = if is_here { path::absolute(command)?.display().to_string() } else { command.into() };
        let mut entry = Map::from_iter([("command".into(), json!(command))]);
        if !args.is_empty() {
            entry.insert("args".into(), json!(args));
        }
        Ok(entry)
    }

    fn apply_flags(&self, entry: &mut Map<String, Value>) -> Result<(), Exit> {
        self.check_fit(entry.contains_key("url"))?;
        for pair in &self.env {
            let (name, value) = variable(pair).ok_or_else(|| {
                Exit::usage(
                    "--env takes KEY=VALUE, with a KEY of letters, digits and `_` that starts with no digit",
                )
            })?;
            put(entry, "env", name, value);
        }
        for header in &self.header {
            let (name, value) =
                header.split_once(':').ok_or_else(|| Exit::usage("--header takes \"NAME: VALUE\""))?;
            put(entry, "headers", name.trim(), value.trim());
        }
        if let Some(variable) = &self.bearer_token_env_var {
            put(entry, "headers", "Authorization", format!("Bearer ${{{variable}}}"));
        }
        self.client_id.iter().for_each(|id| put(entry, "oauth", "client_id", id.as_str()));
        self.callback_port.iter().for_each(|&port| put(entry, "oauth", "redirect_port", port));
        let keys = [
            ("transport", (self.transport == Some(Transport::Sse)).then(|| "sse".into())),
            ("auth", (self.auth == Some(Auth::Oauth)).then(|| "oauth".into())),
            ("connect_timeout", self.connect_timeout.clone()),
            ("sandbox", self.sandbox.flags_for_keeping()?.value()),
        ];
        entry.extend(keys.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
        Ok(())
    }

    fn check_fit(&self, is_remote: bool) -> Result<(), Exit> {
        let local = [
            ("--env", !self.env.is_empty()),
            ("--sandbox", self.sandbox.flags().value().is_some()),
            ("--transport stdio", self.transport == Some(Transport::Stdio)),
        ];
        let remote = [
            ("--transport http", self.transport == Some(Transport::Http)),
            ("--transport sse", self.transport == Some(Transport::Sse)),
            ("--header", !self.header.is_empty()),
            ("--auth", self.auth.is_some()),
            ("--bearer-token-env-var", self.bearer_token_env_var.is_some()),
            ("--client-id", self.client_id.is_some()),
            ("--callback-port", self.callback_port.is_some()),
        ];
        let (misfits, needs) =
            if is_remote { (&local[..], "a command") } else { (&remote[..], "an http:// or https:// URL") };
        match misfits.iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => Err(Exit::usage(format!("{flag} is only for a server with {needs}"))),
            None => Ok(()),
        }
    }
}

/// Sets a key in one of the entry's mappings.
pub fn put(entry: &mut Map<String, Value>, section: &str, key: &str, value: impl Into<Value>) {
    let mut fields = entry.get(section).and_then(Value::as_object).cloned().unwrap_or_default();
    fields.insert(key.into(), value.into());
    entry.insert(section.into(), fields.into());
}

/// With a `name`, one server: the only one, which gets that name, or else the one that has it.
fn pasted(snippet: &str, name: &str) -> Result<Vec<Converted>, Exit> {
    let text = match snippet {
        "-" => {
            let mut bytes = Vec::new();
            io::Read::read_to_end(&mut io::Read::take(io::stdin(), MAX_SNIPPET_BYTES), &mut bytes)?;
            hermes_mcp::internal::config::decode(&bytes)
                .map_err(|_| Exit::usage("the input is neither UTF-8 nor UTF-16"))?
        }
        _ => snippet.into(),
    };
    let conversion = convert_snippet(&text, name)?;
    if let Some(refusal) = conversion.refused.first() {
        return Err(Exit::usage(format!("the snippet cannot be used: {refusal}")));
    }
    let mut servers = conversion.servers;
    match &mut servers[..] {
        [] => return Err(Exit::usage("the snippet has no servers")),
        _ if name.is_empty() => {}
        [only] => only.name = name.into(),
        several if several.iter().any(|server| server.name == name) => servers.retain(|it| it.name == name),
        several => {
            let count = output::counted(several.len(), "server");
            return Err(Exit::usage(format!("the snippet has {count}, and none is named '{name}'"))
                .with_hint(Some("leave the name out to add them all")));
        }
    }
    Ok(servers)
}

fn is_snippet(word: &str) -> bool {
    word == "-" || word.trim_start().starts_with(['{', '"', '`'])
}

fn variable(pair: &str) -> Option<(&str, &str)> {
    pair.split_once('=').filter(|(name, _)| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    })
}

fn time(text: &str) -> Result<Value, &'static str> {
    let number = text.parse::<Value>().ok().filter(|it| it.as_f64().is_some_and(|seconds| seconds >= 0.0));
    let words = || humantime_serde::re::humantime::parse_duration(text).ok().map(|_| text.into());
    number.or_else(words).ok_or("it must be a number of seconds, or a time such as `2m`")
}
