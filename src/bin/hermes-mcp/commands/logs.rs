//! `logs`: what a server wrote outside the protocol.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use clap::Args;
use hermes_mcp::internal::transport::log;
use serde_json::json;

use crate::cli::Options;
use crate::clients::entry::{self, ClientEntry};
use crate::exit::Exit;
use crate::terminal::output;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
#[command(after_help = "Examples:\n  hermes-mcp logs github\n  hermes-mcp logs github -f")]
pub struct Arguments {
    /// The server
    name: String,
    /// Keep printing as more is written, until Ctrl-C
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines to start with
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 200)]
    lines: usize,
}

pub async fn run(Arguments { name, follow, lines }: Arguments, options: &Options) -> Result<(), Exit> {
    let path = log::path(options.without_file()?.home(), &name);
    if !path.exists() {
        // A mistyped name is an error, and a server that has never run is not.
        entry::load(&name, options, ClientEntry::is_wrapped)?;
        output::note(&format!("server '{name}' has not written anything yet"));
    }
    let (mut position, mut wanted) = (0, lines);
    loop {
        let text = read_new_lines(&path, &mut position)?;
        for line in text.lines().skip(text.lines().count().saturating_sub(wanted)) {
            if options.json {
                output::json_line(&json!({"server": name, "line": line}))?;
            } else {
                output::line(line)?;
            }
        }
        if !follow {
            return Ok(());
        }
        wanted = usize::MAX;
        tokio::time::sleep(FOLLOW_INTERVAL).await;
    }
}

/// The whole lines from `position` on, which it moves past them.
pub fn read_new_lines(path: &Path, position: &mut u64) -> io::Result<String> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(String::new()),
        file => file?,
    };
    // A file that has shrunk was trimmed. Some lines are then shown twice, and none is missed.
    if file.metadata()?.len() < *position {
        *position = 0;
    }
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(*position))?;
    file.read_to_end(&mut bytes)?;
    bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |newline| newline + 1));
    *position += bytes.len() as u64;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
