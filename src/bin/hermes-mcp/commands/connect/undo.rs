//! `connect --undo`.

use std::fs;
use std::path::{Path, PathBuf};

use hermes_mcp::internal::config::edit::Draft;
use hermes_mcp::internal::util::digest;
use serde_json::{Value, json};

use super::hermes;
use crate::cli::Options;
use crate::clients::backup::{Backups, Edited, Moved};
use crate::clients::change::Step;
use crate::clients::{Client, Scope};
use crate::exit::{Exit, Status};
use crate::terminal::output::{self, say};

pub fn run(client: Client, backups: &Backups, scope: &Scope, options: &Options) -> Result<(), Exit> {
    let title = client.title();
    let nothing =
        || Exit::new(Status::SaidNo, "nothing_to_undo", format!("{title} has no `connect` to undo"));
    let mut backup = backups.latest()?.ok_or_else(nothing)?;

    let moved = backup.record.moved.take().filter(|moved| moved.file.exists());
    let mut has_news = false;
    if let Some(Moved { file, digest: written }) = &moved
        && digest(Draft::open(file)?.before()) != *written
    {
        // The servers go back as they are now.
        has_news = true;
        for Edited { steps, digest, .. } in &mut backup.record.edited {
            steps.retain(|step| step.is_gateway);
            steps.splice(..0, hermes::contents(file, scope)?);
            digest.clear();
        }
    }
    let files = backup.restore(scope, options, |draft, steps| put_back(draft, steps, options))?;
    match &moved {
        Some(Moved { file, .. }) if has_news => {
            let kept = spare_name(file);
            fs::rename(file, &kept)?;
            say(
                options,
                &format!("{}: had changed, so it is kept as {}", scope.show(file), scope.show(&kept)),
            )?;
        }
        Some(Moved { file, .. }) => fs::remove_file(file)?,
        None => {}
    }
    backup.delete()?;
    say(options, &format!("Restart {title} to finish."))?;
    if options.json {
        output::json(&json!({"client": client.id(), "changed": true, "files": files}))?;
    }
    Ok(())
}

fn put_back(draft: &mut Draft, steps: &[Step], options: &Options) -> Result<(), Exit> {
    // The gateway first, since a server that moved may have had its name.
    for step in steps.iter().rev().filter(|step| step.is_gateway) {
        match &step.old {
            Some(old) => draft.set(&step.keys(), old.clone())?,
            None => draft.remove(&step.keys())?,
        }
    }
    for step in steps.iter().filter(|step| !step.is_gateway) {
        match (draft.get(&step.keys()).cloned(), &step.old, &step.added) {
            (Some(Value::Array(mut items)), _, Some(added)) => {
                items.retain(|item| item != added);
                draft.set(&step.keys(), items)?;
            }
            (None, Some(old), _) => draft.set(&step.keys(), old.clone())?,
            (Some(_), Some(_), _) => {
                say(options, &format!("{} is there again, and stays", step.path.join(".")))?
            }
            _ => {}
        }
    }
    Ok(())
}

/// What an earlier `--undo` kept is not overwritten.
fn spare_name(file: &Path) -> PathBuf {
    let (mut name, mut number) = (file.with_extension("yaml.bak"), 1_u64);
    while name.exists() {
        number += 1;
        name = file.with_extension(format!("yaml.{number}.bak"));
    }
    name
}
