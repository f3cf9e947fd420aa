//! `login` and `logout`.

use clap::Args;
use hermes_mcp::internal::auth::{self, Logout, Store};
use hermes_mcp::internal::hub::one_attempt;
use hermes_mcp::internal::util::name_of_url;
use hermes_mcp::{Config, ErrorKind, Hub, LoginPrompt, ServerStatus};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};
use tokio_util::sync::CancellationToken;

use crate::cli::Options;
use crate::clients::entry::{self, ClientEntry};
use crate::exit::{Exit, Status, require_usable};
use crate::support::{browser, signals, trial};
use crate::terminal::output;

const WAYS_TO_CANCEL: &[&str] = &["skip", "cancel", "s", "n", "no", "q", "quit"];

/// One reader serves all logins, since a read that is given up would still take the next line.
type Typed = Lines<BufReader<Stdin>>;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  hermes-mcp login notion\n  hermes-mcp login https://example.com/mcp\n  hermes-mcp login --all"
)]
pub struct Arguments {
    /// The server, or its URL
    #[arg(required_unless_present = "all")]
    pub name: Option<String>,
    /// Log in to each server that needs it, one after another
    #[arg(long, conflicts_with = "name")]
    pub all: bool,
    /// Only print the address to open
    #[arg(long)]
    pub no_browser: bool,
}

pub async fn run(Arguments { name, no_browser, .. }: Arguments, options: &Options) -> Result<(), Exit> {
    let typed = &mut BufReader::new(tokio::io::stdin()).lines();
    let Some(name) = name else { return log_in_to_all(no_browser, typed, options).await };
    let (config, name) = load(&name, options)?;
    require_usable(&config)?;
    let row = log_in(&config, &name, no_browser, typed, options).await?;
    if options.json {
        output::json(&row)?;
    }
    Ok(())
}

/// A login that fails or is cancelled does not stop the others.
async fn log_in_to_all(no_browser: bool, typed: &mut Typed, options: &Options) -> Result<(), Exit> {
    let config = options.load(None)?.retain(auth::can_log_in);
    let (mut rows, mut gravest) = (Vec::new(), Status::Done);
    for report in trial::reports(&config).await? {
        let name = &report.server;
        let outcome = match report.tools {
            Ok(_) if !Store::new(config.home(), name).was_challenged() => continue,
            Err(error) if error.kind() != ErrorKind::LoginNeeded => Err(error.into()),
            _ => {
                output::note(&format!("{name} needs a login."));
                log_in(&config.only(name)?, name, no_browser, typed, options).await
            }
        };
        match outcome {
            Ok(row) => rows.push(row),
            Err(exit) if exit.status == Status::Interrupted => return Err(exit),
            Err(exit) => {
                rows.push(json!({"name": name, "logged_in": false, "error": exit.message()}));
                gravest = gravest.max(exit.status);
                exit.report(false);
            }
        }
    }
    if options.json {
        output::json(&rows)?;
    } else if rows.is_empty() {
        output::line("No server needs a login")?;
    }
    if gravest == Status::Done { Ok(()) } else { Err(Exit::quietly(gravest)) }
}

/// Returns what `--json` says of it.
async fn log_in(
    config: &Config,
    name: &str,
    no_browser: bool,
    typed: &mut Typed,
    options: &Options,
) -> Result<Value, Exit> {
    let (hub, cancelled) = (Hub::builder(one_attempt(config)).start_here(), CancellationToken::new());
    signals::then_shut_down(&hub, async {
        let login = hub.login(name, |prompt| attend(prompt, !no_browser, typed, &cancelled));
        let Some(status) = cancelled.run_until_cancelled(login).await.transpose()? else {
            return Err(Exit::new(Status::LoginNeeded, "cancelled", "the login was cancelled"));
        };
        require_connected(&hub, &status).inspect_err(|_| {
            output::note(&format!("The login to {name} is stored, but connecting failed."));
        })?;
        if !options.json {
            output::line(&format!("Logged in to {name}: {}", output::counted(status.tools, "tool")))?;
        }
        Ok(json!({"name": name, "logged_in": true, "tools": status.tools}))
    })
    .await
}

/// `status` is what a login on `hub` gave.
pub fn require_connected(hub: &Hub, status: &ServerStatus) -> Result<(), Exit> {
    match hub.snapshot().unavailable.first() {
        _ if status.connected => Ok(()),
        Some((_, error)) => Err(error.clone().into()),
        None => Err(Exit::new(Status::Unavailable, "unavailable", "logged in, but not connected")),
    }
}

/// Starts no hub, which would connect with the login that is to go.
pub async fn logout(name: &str, options: &Options) -> Result<(), Exit> {
    let (config, name) = load(name, options)?;
    match forget(&config, &name).await? {
        logout if options.json => {
            let (had_login, is_revoked) = (logout != Logout::NoLogin, logout == Logout::Revoked);
            output::json(&json!({"name": name, "logged_out": had_login, "revoked": is_revoked}))?;
        }
        Logout::NoLogin => output::line(&format!("There was no login to {name}"))?,
        Logout::Revoked => output::line(&format!("Logged out of {name}, and revoked its tokens"))?,
        Logout::Deleted | Logout::NotRevoked(_) => output::line(&format!("Logged out of {name}"))?,
    }
    Ok(())
}

/// Says so if the tokens may still work.
pub async fn forget(config: &Config, name: &str) -> Result<Logout, Exit> {
    let logout = auth::logout(config, name, None).await?;
    if let Logout::NotRevoked(why) = &logout {
        output::note(&format!("The tokens of {name} are deleted, but were not revoked: {why}"));
    }
    Ok(logout)
}

/// A client's remote entry can be logged in to before it is wrapped. The name that is made from a URL works too,
/// once there is a login under it.
pub fn load(word: &str, options: &Options) -> Result<(Config, String), Exit> {
    let config = entry::load(word, options, ClientEntry::is_remote).or_else(|exit| {
        let url =
            Store::new(options.without_file()?.home(), word).url().filter(|url| name_of_url(url) == word);
        options.load(Some(&url.ok_or(exit)?))
    })?;
    let name = config.entries().first().map_or(word, |entry| &entry.name).to_owned();
    Ok((config, name))
}

async fn attend(prompt: LoginPrompt, may_open: bool, typed: &mut Typed, cancelled: &CancellationToken) {
    output::note(&format!("Open this address to log in:\n\n  {}\n", prompt.url()));
    match prompt.user_code() {
        Some(code) => output::note(&format!("Enter the code {code} there, or type `cancel` here.")),
        None => output::note(
            "If the browser cannot get back here, paste the address it ends at. Or type `cancel`.",
        ),
    }
    if may_open {
        browser::open(prompt.url());
    }
    while let Ok(Some(line)) = typed.next_line().await {
        match line.trim() {
            "" => {}
            word if WAYS_TO_CANCEL.contains(&word.to_lowercase().as_str()) => return cancelled.cancel(),
            pasted if prompt.deliver(pasted) => return,
            _ => output::note("That is not the answer to this login: it needs its `code` and `state`."),
        }
    }
}
