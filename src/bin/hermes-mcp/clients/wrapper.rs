//! The words that `wrap` puts before an entry's command.

use hermes_mcp::config::dialect::Converted;
use serde_json::json;

use super::Client;

/// Up to the flags that only some entries need.
pub fn start(executable: &str, client: Client, name: &str) -> Vec<String> {
    [executable, "run", "--client", &client.id(), "--wrapped", name].map(String::from).into()
}

/// Whether `wrap` wrote this command line. The executable may have any name.
pub fn is_wrapped(words: &[impl AsRef<str>]) -> bool {
    let mut ours = words.iter().map(AsRef::as_ref).skip(1).take_while(|word| *word != "--");
    let (is_run, flags): (_, Vec<_>) = (ours.next() == Some("run"), ours.collect());
    is_run && flags.contains(&"--client") && flags.contains(&"--wrapped")
}

/// Where the server's own command starts, if these words wrap a local server.
pub fn command_start(words: &[impl AsRef<str>]) -> Option<usize> {
    let start = words.iter().position(|word| word.as_ref() == "--")? + 1;
    (is_wrapped(words) && start < words.len()).then_some(start)
}

/// The server as it was before it was wrapped, if it is local.
pub fn unwrapped(mut server: Converted) -> Converted {
    let words = server.words();
    if let Some([command, args @ ..]) = command_start(&words).map(|start| &words[start..]) {
        let (command, args) = (json!(command), (!args.is_empty()).then(|| json!(args)));
        server.entry.insert("command".into(), command);
        match args {
            Some(args) => server.entry.insert("args".into(), args),
            None => server.entry.shift_remove("args"),
        };
    }
    server
}
