//! The words that `wrap` puts before an entry's command.

use hermes_mcp::internal::config::{Converted, are_wrapping, wrapped_command, wrapped_sandbox};
use serde_json::json;

use super::Client;

/// Up to the flags that only some entries need.
pub fn start(executable: &str, client: Client, name: &str) -> Vec<String> {
    [executable, "run", "--client", &client.id(), "--wrapped", name].map(String::from).into()
}

/// Whether `wrap` wrote this command line.
pub fn is_wrapped(words: &[impl AsRef<str>]) -> bool {
    words.get(1..).is_some_and(are_wrapping)
}

/// Where the server's own command starts, if these words wrap a local server.
pub fn command_start(words: &[impl AsRef<str>]) -> Option<usize> {
    wrapped_command(words.get(1..)?).map(|(_, args)| words.len() - args.len() - 1)
}

/// The server as it was before it was wrapped, if it is local.
pub fn unwrapped(mut server: Converted) -> Converted {
    let words = server.words();
    if let Some([command, args @ ..]) = command_start(&words).map(|start| &words[start..]) {
        let (command, args) = (json!(command), (!args.is_empty()).then(|| json!(args)));
        let sandbox = wrapped_sandbox(&words[1..]);
        server.entry.extend(sandbox.map(|sandbox| ("sandbox".into(), sandbox)));
        server.entry.insert("command".into(), command);
        match args {
            Some(args) => server.entry.insert("args".into(), args),
            None => server.entry.shift_remove("args"),
        };
    }
    server
}
