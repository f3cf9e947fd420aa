//! `remove`: an entry, and its login.

use clap::Args;
use hermes_mcp::internal::auth::{Logout, Store};
use hermes_mcp::internal::config::edit::Servers;
use serde_json::json;

use super::login;
use crate::cli::Options;
use crate::clients::entry;
use crate::exit::Exit;
use crate::support::managed;
use crate::terminal::{output, prompt};

#[derive(Args)]
#[command(after_help = "Examples:\n  hermes-mcp remove github\n  hermes-mcp remove github --yes")]
pub struct Arguments {
    /// The server
    name: String,
}

pub async fn run(Arguments { name }: Arguments, options: &Options) -> Result<(), Exit> {
    let config = options.load(None)?;
    let mut servers = Servers::open(&config)?;
    entry::own(&config, &name, options)?;
    if servers.get(&name, &[]).is_none() {
        managed::require_free(&config, &name, managed::LAUNCH)?;
    }
    servers.remove(&name, &[])?;
    let rest = servers.preview(&[])?;
    let is_managed = config.managed_entry(&name).is_some_and(|it| it.is_server());
    if rest.only(&name).is_ok() && !is_managed {
        return Err(Exit::by_hand(&config, &name));
    }
    let file = output::file_of(&config);
    if !prompt::confirm(options, &format!("Remove {name} from {file}?"), true).await? {
        return Err(Exit::declined());
    }
    servers.save()?;

    // Names such as `a.b` and `a_b` share their files, and so do the same names in all configs of a home.
    let token_file = |name: &str| Store::new(config.home(), name).token_file();
    let default = options.loader().load().ok();
    let is_shared = default
        .iter()
        .chain([&rest])
        .flat_map(|it| it.entries())
        .any(|it| token_file(&it.name) == token_file(&name));
    let had_login = !is_shared && login::forget(&config, &name).await? != Logout::NoLogin;
    if options.json {
        let mut json = json!({"name": name, "file": file, "logged_out": had_login});
        if is_managed {
            json["managed"] = true.into();
        }
        output::json(&json)?;
    } else if is_managed {
        output::line(&format!(
            "Removed your entry for {name} from {file}; the administrator's server stays"
        ))?;
    } else {
        let login = if had_login { ", and deleted its login" } else { "" };
        output::line(&format!("Removed {name} from {file}{login}"))?;
    }
    Ok(())
}
