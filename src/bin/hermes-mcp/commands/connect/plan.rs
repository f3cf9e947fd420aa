//! What `connect` would change.

use std::path::Path;

use hermes_mcp::Config;
use hermes_mcp::internal::config::edit::Draft;
use serde_json::Value;

use super::carry::{Carried, Carrier, Permission};
use super::gateway::Gateway;
use super::trial::Trial;
use super::{Arguments, hermes};
use crate::cli::{AgentFlag, Options};
use crate::clients::change::{Change, keys};
use crate::clients::entry::ClientEntry;
use crate::clients::rules::Rules;
use crate::clients::{Client, Scope, executable, wrapper};
use crate::exit::{Exit, Status};
use crate::terminal::output::say;
use crate::terminal::prompt;

pub async fn make(arguments: &Arguments, scope: &Scope, options: &Options) -> Result<(Change, Trial), Exit> {
    let (client, name, config) = (arguments.client, arguments.name()?, scope.load(options)?);
    let main = scope.main_file(client);
    let main =
        main.ok_or_else(|| Exit::usage(format!("{} has no servers of a project's own", client.title())))?;
    let is_moving = client == Client::HermesAgent && scope.is_our_file(&main);
    check_config(client, is_moving, &config, scope)?;

    let (gateways, mut theirs): (Vec<_>, Vec<_>) =
        ClientEntry::find(client, scope)?.entries.into_iter().partition(|it| it.server.is_gateway());
    if theirs.iter().any(|entry| entry.file == main && entry.server.path.len() == 1) {
        let message = format!("the servers in {} are not under `mcpServers`", scope.show(&main));
        return Err(Exit::usage(message).with_hint(Some("move them there first")));
    }
    let wrapped_as = theirs.iter().filter(|entry| entry.is_wrapped()).find_map(agent_of);
    theirs.iter_mut().for_each(|entry| entry.server = wrapper::unwrapped(entry.server.clone()));
    let earlier = gateways.iter().find(|it| it.file == main && it.server.name == name);
    let ours: Vec<_> = scope.read(&scope.file)?.servers.into_iter().map(wrapper::unwrapped).collect();
    // Leaving the flag out must not give an agent back what it was denied.
    let was = earlier.and_then(agent_of).or(wrapped_as);
    let is_given_to_run = arguments.flags.iter().any(|flag| flag.starts_with("--agent"));
    let agent = AgentFlag { name: arguments.agent.name.clone().or(was.filter(|_| !is_given_to_run)) };
    agent.narrow(config.clone())?;
    let trial = match arguments.no_test {
        true => Trial::skipped(client, &config),
        false => Trial::run(client, scope, options).await?,
    };
    let flags =
        [Vec::from_iter(arguments.shared.then(|| "--shared".into())), agent.words(), arguments.flags.clone()]
            .concat();
    let gateway = Gateway { client, name, config: &config, scope, options, flags };
    let carrier = Carrier { gateway: &gateway, rules: Rules::read(client, scope), trial: &trial, scope };
    let mut carried = carrier.carry(&ours, &theirs);
    earlier.iter().for_each(|earlier| keep_choices(earlier, &theirs, &mut carried));
    // So that a second `connect` finds nothing to change.
    carried.include.sort();
    carried.exclude.sort();
    carried.remarks.iter().try_for_each(|remark| say(options, remark))?;
    if config.entries().iter().all(|entry| carried.exclude.contains(&*entry.name)) {
        let advice = format!("`hermes-mcp wrap {}` keeps the servers' names and rules", client.id());
        say(options, &format!("The gateway has no server for {} so far. {advice}.", client.title()))?;
    }

    let mut change = Change::default();
    if is_moving {
        hermes::move_servers(&mut change, scope, |server| carried.exclude.contains(server))?;
    } else if !arguments.keep && is_taking_out(&carried, options).await? {
        take_out(&mut change, &carried)?;
    } else {
        carried.leaving.clear();
    }
    let draft = change.edits.iter().find(|edit| edit.draft.file() == main).map(|edit| edit.draft.clone());
    let draft = draft.map_or_else(|| Draft::open(&main), Ok)?;
    let place = gateway.path(&draft);
    if earlier.is_none() && draft.get(&keys(&place)).is_some() {
        let message = format!("{} has another server called `{name}`", main.display());
        return Err(Exit::usage(message).with_hint(Some("give the gateway a name with `--name`")));
    }
    let stale = earlier.and_then(|it| executable::staleness(&it.path(&config)?, &config));
    let path = trial.path.clone().or_else(|| stale.map(|_| executable::shell_path()));
    let file = change.moved().map_or(scope.file.clone(), Path::to_owned);
    // Last, and so saved first: a failure halfway must not leave the client with nothing.
    change.set(&main, &place, &gateway.fields(&file, path.as_deref(), &carried)?)?;
    Ok((change, trial))
}

fn check_config(client: Client, is_moving: bool, config: &Config, scope: &Scope) -> Result<(), Exit> {
    let import = format!("run `hermes-mcp import{}` first", if scope.is_project { " --project" } else { "" });
    if !is_moving && scope.files(client).iter().any(|file| scope.is_our_file(file)) {
        return Err(Exit::usage("the gateway cannot serve the file that starts it").with_hint(Some(import)));
    }
    if config.entries().is_empty() {
        let message = format!("there are no servers in {}", scope.show(&scope.file));
        return Err(
            Exit::new(Status::Usage, "config", message).with_hint(Some(import + ", or `hermes-mcp add`"))
        );
    }
    Ok(())
}

/// Once a server has left the client, the gateway's entry is all that remembers what was off there.
fn keep_choices(earlier: &ClientEntry, theirs: &[ClientEntry], carried: &mut Carried<'_>) {
    let is_decided_anew = |item: &str| {
        let mut rests = theirs.iter().filter_map(|entry| item.strip_prefix(&entry.server.name));
        rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    for pair in earlier.server.words().windows(2).filter(|pair| !is_decided_anew(pair[1])) {
        match pair[0] {
            "--include" => _ = carried.include.insert(pair[1].into()),
            "--exclude" => _ = carried.exclude.insert(pair[1].into()),
            _ => {}
        }
    }
}

fn agent_of(entry: &ClientEntry) -> Option<String> {
    let words = entry.server.words();
    let ours = words.split(|word| *word == "--").next()?;
    let joined = || ours.iter().find_map(|word| word.strip_prefix("--agent="));
    ours.windows(2).find(|pair| pair[0] == "--agent").map(|pair| pair[1]).or_else(joined).map(Into::into)
}

async fn is_taking_out(carried: &Carried<'_>, options: &Options) -> Result<bool, Exit> {
    let names: Vec<_> = carried.leaving.iter().map(|(entry, _)| entry.server.name.as_str()).collect();
    let question = format!("Take out of the client what the gateway now runs ({})?", names.join(", "));
    Ok(!names.is_empty() && (!prompt::can_ask(options) || prompt::offer(options, &question, true).await?))
}

fn take_out(change: &mut Change, carried: &Carried<'_>) -> Result<(), Exit> {
    for (entry, permissions) in &carried.leaving {
        for permission in permissions {
            if let Permission::Item { file, path, text } = permission {
                change.append(file, path, Value::from(text.as_str()))?;
            }
        }
        change.remove(&entry.file, &entry.server.path)?;
    }
    Ok(())
}
