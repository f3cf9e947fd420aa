//! The config of a wrapped server: one that stays in a client's own config, and runs under us.
//!
//! It must get what it got from the client alone. So it has the whole environment, its own tool names and
//! schemas, and none of the limits that the client sets itself.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::config::files::dotenv::Dotenv;
use crate::config::model::child_environment::{DISPLAY, is_inherited};
use crate::config::model::sandbox::flags::SandboxFlags;
use crate::config::{Config, ConfigError, EntryState, Launch, Loader, Provider, Settings};

/// Variables that differ between two terminals, or two launches of an agent, and say nothing to a server.
#[rustfmt::skip]
const SESSION_NAMES: &[&str] = &[
    "_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "COLORTERM", "COLORFGBG", "WINDOWID", "STY", "WINDOW",
    "GPG_TTY", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "SECURITYSESSIONID", "LaunchInstanceID",
    "DESKTOP_STARTUP_ID", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "SSH_AGENT_PID", "TERMINFO", "AGENT",
    "AI_AGENT", "CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "OPENCODE", "OPENCODE_PID",
    "npm_config_user_agent", "NoDefaultCurrentDirectoryInExePath", "COREPACK_ENABLE_AUTO_PIN",
];
#[rustfmt::skip]
const SESSION_PREFIXES: &[&str] = &[
    "TERM_", "TMUX", "ZELLIJ", "ITERM_", "KITTY_", "WEZTERM_", "ALACRITTY_", "GHOSTTY_", "KONSOLE_",
    "GNOME_TERMINAL_", "WT_", "VSCODE_", "STARSHIP_", "ATUIN_", "CLAUDE_CODE_", "GEMINI_CLI",
];

/// A client's entry, as the client has just started it.
pub struct Wrapped<'a> {
    /// The client, as the command line names it.
    pub client: &'a str,
    pub name: &'a str,
    /// `command` and `args`, or `url` and `headers`.
    pub entry: Value,
    pub directory: &'a Path,
    /// Whether the client leaves `PATH` as it is, and does not put the command's folder into it.
    pub keeps_path: bool,
    /// Whether the client would rather not start than go without it.
    pub is_required: bool,
}

impl Loader {
    /// Makes the config of one wrapped server. Of the user's file, only the rules count, and settings that cannot
    /// change what the client sees.
    #[doc(hidden)]
    pub fn wrapped(mut self, wrapped: Wrapped<'_>) -> Result<Config, ConfigError> {
        // A broken file is no reason for a server that is not in it to fail.
        let settings = self.clone().load().map(|own| own.settings).unwrap_or_default();
        self.is_wrapped = true;
        let mut config = self.unmanaged().empty()?;
        config.settings = Settings {
            tool_search: false,
            schemas: Provider::Mcp,
            discovery_lock_wait: Default::default(),
            history: config.settings.history,
            rules: config.settings.rules,
            ..settings
        };
        (config.wrapped_for, config.warnings) = (Some(wrapped.client.into()), Vec::new());
        config.is_required = wrapped.is_required;

        let source = Arc::get_mut(&mut config.source).expect("nobody else has this config yet");
        (source.variables.dotenv, source.safe_mode) = (Dotenv::default(), false);
        let child_environment = Arc::make_mut(&mut source.child_environment);
        child_environment.inherited.clone_from(&source.location.environment);
        child_environment.keeps_path = wrapped.keeps_path;

        let mut entry = wrapped.entry;
        if entry.get("command").is_some() {
            // These are masked if secret, and decide which cached tools and which shared process it gets.
            let names = source.location.environment.keys().filter_map(|name| name.to_str());
            entry["env_passthrough"] = names.filter(|name| may_matter(name)).collect();
        }
        entry["timeout"] = json!(0);
        entry["connect_timeout"] = json!("5m");
        entry["elicitation"] = json!({"timeout": 0});
        entry["sampling"] = json!({"expose_client_tools": true});
        entry["supports_parallel_tool_calls"] = json!(true);

        let mut config = config.with_server(wrapped.name, entry);
        for entry in &mut config.entries {
            if let EntryState::Enabled(server) = &mut entry.state
                && let Launch::Stdio(launch) = &mut Arc::make_mut(server).launch
            {
                // `./server.js` is another server in each project.
                launch.cwd = Some(wrapped.directory.into());
            }
        }
        Ok(config)
    }
}

/// Whether `wrap` put these arguments before a server's own. The executable may have any name.
pub fn are_wrapping(args: &[impl AsRef<str>]) -> bool {
    let mut ours = args.iter().map(AsRef::as_ref).take_while(|word| *word != "--");
    let (is_run, flags): (_, Vec<_>) = (ours.next() == Some("run"), ours.collect());
    is_run && flags.contains(&"--client") && flags.contains(&"--wrapped")
}

/// The server's own command and arguments, if these arguments wrap a local server.
pub fn wrapped_command<T: AsRef<str>>(args: &[T]) -> Option<(&T, &[T])> {
    let end = args.iter().position(|word| word.as_ref() == "--").filter(|_| are_wrapping(args))?;
    args.get(end + 1..)?.split_first()
}

/// The `sandbox` that the flags of a wrapped server stand for.
pub fn wrapped_sandbox(args: &[impl AsRef<str>]) -> Option<Value> {
    let mut words = args.iter().map(AsRef::as_ref).take_while(|word| *word != "--");
    let mut flags = SandboxFlags::default();
    while let Some(word) = words.next() {
        let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
        let mut value = || attached.or_else(|| words.next()).unwrap_or_default().to_owned();
        match flag {
            "--sandbox" => flags.is_on = true,
            "--no-network" => flags.has_no_network = true,
            "--allow-read" => flags.read.push(value()),
            "--allow-write" => flags.write.push(value()),
            "--allow-net" => flags.hosts.push(value()),
            // A server's name may look like a flag.
            "--wrapped" => _ = value(),
            _ => {}
        }
    }
    flags.value().filter(|_| are_wrapping(args))
}

fn may_matter(variable: &str) -> bool {
    (!is_inherited(variable) || DISPLAY.contains(&variable))
        && !SESSION_NAMES.contains(&variable)
        && !SESSION_PREFIXES.iter().any(|prefix| variable.starts_with(prefix))
}
