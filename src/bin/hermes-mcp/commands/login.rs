//! `login` and `logout`.

use std::env;

use clap::Args;
use hermes_mcp::internal::auth::{self, Store};
use hermes_mcp::internal::hub::one_attempt;
use hermes_mcp::internal::util::name_of_url;
use hermes_mcp::{Config, Hub, LoginPrompt};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::sync::CancellationToken;

use crate::cli::Options;
use crate::clients::entry::{self, ClientEntry};
use crate::exit::{Exit, Status, require_usable};
use crate::support::signals;
use crate::terminal::output;

const WAYS_TO_CANCEL: &[&str] = &["skip", "cancel", "s", "n", "no", "q", "quit"];

#[derive(Args)]
#[command(after_help = "Examples:\n  hermes-mcp login notion\n  hermes-mcp login https://example.com/mcp")]
pub struct Arguments {
    /// The server, or its URL
    pub name: String,
    /// Only print the address to open
    #[arg(long)]
    pub no_browser: bool,
}

pub async fn run(Arguments { name, no_browser }: Arguments, options: &Options) -> Result<(), Exit> {
    let (config, name) = load(&name, options)?;
    require_usable(&config)?;
    let (hub, cancelled) = (Hub::builder(one_attempt(&config)).start_here(), CancellationToken::new());
    signals::then_shut_down(&hub, async {
        let login = hub.login(&name, |prompt| attend(prompt, !no_browser, &cancelled));
        let Some(status) = cancelled.run_until_cancelled(login).await.transpose()? else {
            return Err(Exit::new(Status::LoginNeeded, "cancelled", "the login was cancelled"));
        };
        if !status.connected {
            let Some((_, error)) = hub.snapshot().unavailable.first().cloned() else {
                return Err(Exit::new(Status::Unavailable, "unavailable", "logged in, but not connected"));
            };
            output::note(&format!("The login to {name} is stored, but connecting failed."));
            return Err(error.into());
        }
        if options.json {
            output::json(&json!({"name": name, "logged_in": true, "tools": status.tools}))?;
        } else {
            output::line(&format!("Logged in to {name}: {}", output::counted(status.tools, "tool")))?;
        }
        Ok(())
    })
    .await
}

/// Starts no hub, which would connect with the login that is to go.
pub async fn logout(name: &str, options: &Options) -> Result<(), Exit> {
    let (config, name) = load(name, options)?;
    let had_login = auth::logout(config.home(), &name).await?;
    match (options.json, had_login) {
        (true, _) => output::json(&json!({"name": name, "logged_out": had_login}))?,
        (false, true) => output::line(&format!("Logged out of {name}"))?,
        (false, false) => output::line(&format!("There was no login to {name}"))?,
    }
    Ok(())
}

/// A client's remote entry can be logged in to before it is wrapped. The name that is made from a URL works too,
/// once there is a login under it.
fn load(word: &str, options: &Options) -> Result<(Config, String), Exit> {
    let config = entry::load(word, options, ClientEntry::is_remote).or_else(|exit| {
        let url =
            Store::new(options.without_file()?.home(), word).url().filter(|url| name_of_url(url) == word);
        options.load(Some(&url.ok_or(exit)?))
    })?;
    let name = config.entries().first().map_or(word, |entry| &entry.name).to_owned();
    Ok((config, name))
}

async fn attend(prompt: LoginPrompt, may_open: bool, cancelled: &CancellationToken) {
    output::note(&format!("Open this address to log in:\n\n  {}\n", prompt.url()));
    match prompt.user_code() {
        Some(code) => output::note(&format!("Enter the code {code} there, or type `cancel` here.")),
        None => output::note(
            "If the browser cannot get back here, paste the address it ends at. Or type `cancel`.",
        ),
    }
    if may_open
        && has_browser()
        && let Err(error) = open::that_detached(prompt.url())
    {
        tracing::info!("cannot open a browser: {error}");
    }
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        match line.trim() {
            "" => {}
            word if WAYS_TO_CANCEL.contains(&word.to_lowercase().as_str()) => return cancelled.cancel(),
            pasted if prompt.deliver(pasted) => return,
            _ => output::note("That is not the answer to this login: it needs its `code` and `state`."),
        }
    }
}

fn has_browser() -> bool {
    let any_set =
        |names: [&str; 2]| names.iter().any(|name| env::var_os(name).is_some_and(|it| !it.is_empty()));
    !any_set(["SSH_CLIENT", "SSH_TTY"])
        && (cfg!(target_os = "macos") || any_set(["DISPLAY", "WAYLAND_DISPLAY"]))
}
