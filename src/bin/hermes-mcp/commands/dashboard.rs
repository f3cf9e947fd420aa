//! `dashboard`: the servers and their calls, in a browser.

use std::io::{self, Write as _};
use std::net::Ipv4Addr;

use clap::Args;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

use crate::cli::Options;
use crate::dashboard::Dashboard;
use crate::exit::Exit;
use crate::support::{browser, signals};
use crate::terminal::output;

#[derive(Args)]
#[command(after_help = "Examples:\n  hermes-mcp dashboard\n  hermes-mcp dashboard --no-browser --port 8766")]
pub struct Arguments {
    /// Only print the link
    #[arg(long)]
    no_browser: bool,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

pub async fn run(Arguments { no_browser, port }: Arguments, options: &Options) -> Result<(), Exit> {
    let (stop, dashboard) = (signals::stop()?, Dashboard::new(options)?);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        Exit::usage(format!("cannot listen on port {port}: {error}"))
            .with_hint(Some("without `--port`, a free one is taken"))
    })?;
    let link = dashboard.link(listener.local_addr()?);
    if options.json { output::json_line(&json!({"url": link})) } else { output::line(&link) }?;
    output::note("Whoever has this link can run your tools. It works until you press Ctrl-C here.");
    let _kept_until_the_end = (!no_browser).then(|| open_privately(&link));
    Ok(dashboard.serve(listener, stop).await?)
}

/// Through a file that only this user can read, since others could read the link on the browser's command line.
fn open_privately(link: &str) -> Option<NamedTempFile> {
    let write = || {
        let mut page = tempfile::Builder::new().prefix("hermes-mcp-").suffix(".html").tempfile()?;
        write!(page, r#"<!doctype html><meta http-equiv="refresh" content="0; url={link}">"#)?;
        write!(page, r#"<title>hermes-mcp</title><a href="{link}">Open the dashboard</a>"#)?;
        io::Result::Ok(page)
    };
    let page = write().inspect_err(|error| output::warn(&format!("cannot open a browser: {error}"))).ok()?;
    browser::open(page.path());
    Some(page)
}
