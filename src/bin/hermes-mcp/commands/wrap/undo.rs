//! `wrap --undo`.

use hermes_mcp::internal::config::edit::Draft;
use hermes_mcp::internal::config::wrapped_sandbox;
use serde_json::{Value, json};

use super::shape::CommandLine;
use super::{backups, remote};
use crate::cli::Options;
use crate::clients::change::{Field, Step, field, keys, set_fields};
use crate::clients::entry::ClientEntry;
use crate::clients::{Client, Scope, wrapper};
use crate::exit::{Exit, Status};
use crate::terminal::output::{self, counted, say};

pub fn run(clients: &[Client], scope: &Scope, options: &Options) -> Result<(), Exit> {
    let mut rows = Vec::new();
    for &client in clients {
        let files = match backups(client, scope).latest()? {
            Some(backup) => {
                let files = backup.restore(scope, options, put_back)?;
                backup.delete()?;
                files
            }
            None => unwrap_all(client, scope, options)?,
        };
        if files.is_empty() {
            continue;
        }
        let remark = match wrapped_entries(client, scope).len() {
            0 => String::new(),
            count => format!(" It still has {} from an earlier `wrap`.", counted(count, "wrapped server")),
        };
        say(options, &format!("Restart {} to finish.{remark}", client.title()))?;
        rows.push(json!({"client": client.id(), "files": files}));
    }
    if rows.is_empty() {
        return Err(Exit::new(Status::SaidNo, "nothing_to_undo", "there is no `wrap` to undo"));
    }
    if options.json {
        output::json(&json!({"changed": true, "clients": rows}))?;
    }
    Ok(())
}

fn put_back(draft: &mut Draft, steps: &[Step]) -> Result<(), Exit> {
    for step in steps {
        let fields = draft.get(&step.keys()).and_then(|now| unwrapping(now, step.old.as_ref()));
        set_fields(draft, &step.path, &fields.unwrap_or_default())?;
    }
    Ok(())
}

/// For entries that have no backup here, as in a colleague's clone. Returns the files.
fn unwrap_all(client: Client, scope: &Scope, options: &Options) -> Result<Vec<String>, Exit> {
    let mut files = Vec::new();
    for ClientEntry { file, server, .. } in wrapped_entries(client, scope) {
        let (mut draft, place) = (Draft::open(&file)?, scope.show(&file));
        let Some(fields) = draft.get(&keys(&server.path)).and_then(|now| unwrapping(now, None)) else {
            output::warn(&format!("{place}: {} is remote, and has no backup to put back", server.name));
            continue;
        };
        set_fields(&mut draft, &server.path, &fields)?;
        draft.save()?;
        say(options, &format!("{place}: {} is no longer wrapped", server.name))?;
        files.push(file.to_string_lossy().into_owned());
    }
    files.dedup();
    Ok(files)
}

fn wrapped_entries(client: Client, scope: &Scope) -> Vec<ClientEntry> {
    let entries = ClientEntry::find(client, scope).unwrap_or_default().entries;
    entries.into_iter().filter(ClientEntry::is_wrapped).collect()
}

/// What takes the wrapping off the entry as it is `now`, and keeps what the user has changed in it since.
fn unwrapping(now: &Value, old: Option<&Value>) -> Option<Vec<Field>> {
    let mut line = CommandLine::of(now).filter(|line| wrapper::is_wrapped(&line.texts()))?;
    match (old.and_then(CommandLine::of), wrapper::command_start(&line.texts())) {
        // Only the path of hermes-mcp was repaired, or a sandbox added.
        (Some(old), start) if wrapper::is_wrapped(&old.texts()) => {
            let is_confined = |line: &CommandLine| wrapped_sandbox(&line.texts()[1..]).is_some();
            let ends = start.zip(wrapper::command_start(&old.texts()));
            let (end, old_end) = ends.filter(|_| is_confined(&line) && !is_confined(&old)).unwrap_or((1, 1));
            line.words.splice(..end, old.words[..old_end].iter().cloned());
        }
        (_, Some(start)) => _ = line.words.drain(..start),
        (_, None) => {
            let old = old?;
            return Some(
                remote::CHANGED_KEYS.concat().iter().map(|key| field(&[key], old[key].clone())).collect(),
            );
        }
    }
    let was_split = |old: &CommandLine| old.clone().split_command().words == line.words;
    let mut fields = old.and_then(CommandLine::of).filter(was_split).as_ref().unwrap_or(&line).fields();
    // An empty list that was there stays.
    if line.words.len() == 1 && old.is_some_and(|old| old["args"] == json!([])) {
        fields.push(field(&["args"], json!([])));
    }
    Some(fields)
}
