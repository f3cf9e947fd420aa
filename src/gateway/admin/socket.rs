//! Where the local sockets of a home's gateways are, and the JSON lines on them.

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

pub(crate) use crate::sys::socket::{Listener, Stream, connect};

/// The same for all gateways of a home, whatever environment they were started in.
pub(crate) fn folder(home: &Path) -> PathBuf {
    home.join("run/hermes-mcp")
}

pub(crate) async fn send(stream: &mut Stream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await
}

pub(crate) async fn receive<T: DeserializeOwned>(stream: &mut Stream, limit: u64) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(limit)).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}
