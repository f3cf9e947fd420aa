//! What `wrap` would do to one client's entries.

use std::path::PathBuf;

use futures_util::future::join_all;
use hermes_mcp::internal::config::edit::{Draft, EditError};
use hermes_mcp::internal::config::{SandboxFlags, names_our_program, wrapped_sandbox};
use hermes_mcp::internal::render::Redactor;
use hermes_mcp::{Config, ErrorKind};
use serde_json::{Value, json};

use super::shape::CommandLine;
use super::{Arguments, remote};
use crate::cli::Options;
use crate::clients::change::{Change, Field, keys};
use crate::clients::entry::ClientEntry;
use crate::clients::rules::{Rules, Subject};
use crate::clients::{Client, Scope, executable, installation, wrapper};
use crate::exit::Exit;
use crate::support::trial;
use crate::terminal::output::{self, say};

pub struct Plan {
    pub client: Client,
    pub new: Vec<Planned>,
    /// The names of the entries that run under hermes-mcp already.
    pub present: Vec<String>,
    /// Whether one of those has the very path that a new entry would get.
    has_our_path: bool,
    /// `name: reason` for each entry that stays as it is.
    left: Vec<String>,
    /// The projects that have servers of their own.
    projects: Vec<PathBuf>,
    tests: Vec<Value>,
    pub backup: Option<PathBuf>,
}

pub struct Planned {
    pub entry: ClientEntry,
    fields: Vec<Field>,
    /// The flags that confine it, if it gains any.
    sandbox: Vec<String>,
    /// The client would not start it, so neither does the test.
    is_off: bool,
}

struct Planner<'a> {
    arguments: &'a Arguments,
    scope: &'a Scope,
    /// It has no servers, and resolves variables.
    empty: Config,
    rules: Rules,
    executable: String,
}

impl Plan {
    pub fn new(
        client: Client,
        arguments: &Arguments,
        scope: &Scope,
        options: &Options,
    ) -> Result<Self, Exit> {
        let (found, projects) = (ClientEntry::find(client, scope)?, scope.projects_with_servers(client));
        let (new, present, has_our_path, tests) = Default::default();
        let mut plan =
            Self { client, new, present, has_our_path, left: found.refused, projects, tests, backup: None };
        if found.entries.is_empty() {
            return Ok(plan);
        }
        let (empty, rules) = (options.for_client()?, Rules::read(client, scope));
        let planner = Planner { arguments, scope, empty, rules, executable: installation::command(scope)? };
        let mut change = Change::default();
        for entry in found.entries {
            let (draft, name) = (Draft::open(&entry.file)?, entry.server.name.clone());
            let written = draft.get(&keys(&entry.server.path)).unwrap_or(&Value::Null);
            let sandbox = planner.sandbox(&entry);
            let fields = sandbox.clone().and_then(|sandbox| planner.fields(&entry, written, sandbox));
            match fields {
                Ok(None) => {
                    plan.has_our_path |= entry.server.words().first() == Some(&planner.executable.as_str());
                    plan.present.push(name);
                }
                Ok(Some(fields)) => match change.set(&entry.file, &entry.server.path, &fields) {
                    Ok(()) => {
                        let is_off = entry.server.is_disabled() || planner.rules.blocks(&name);
                        plan.new.push(Planned {
                            entry,
                            fields,
                            sandbox: sandbox.unwrap_or_default(),
                            is_off,
                        });
                    }
                    Err(error) => plan.left.push(format!("{name}: {error}")),
                },
                Err(why) => plan.left.push(format!("{name}: {why}")),
            }
        }
        Ok(plan)
    }

    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.present.is_empty() && self.left.is_empty() && self.projects.is_empty()
    }

    pub fn starts_us_by_path(&self) -> bool {
        self.has_our_path || self.new.iter().any(|planned| !planned.entry.is_portable)
    }

    /// Fails if an entry is no longer the one that was planned for, as after another `wrap`.
    pub fn change(&self, scope: &Scope) -> Result<Change, Exit> {
        let mut change = Change::default();
        for Planned { entry, fields, .. } in &self.new {
            change.set(&entry.file, &entry.server.path, fields)?;
        }
        let present = ClientEntry::find(self.client, scope)?.entries;
        for Planned { entry: ClientEntry { file, server, .. }, .. } in &self.new {
            let is_same = |now: &ClientEntry| {
                now.file == *file && now.server.path == server.path && now.server.entry == server.entry
            };
            if !present.iter().any(is_same) {
                return Err(EditError::Conflict { file: file.clone(), key: server.path.join(".") }.into());
            }
        }
        Ok(change)
    }

    pub fn describe(&self, scope: &Scope) -> Vec<String> {
        let mut lines = vec![format!("{}:", self.client.title())];
        for Planned { entry, sandbox, .. } in &self.new {
            let mut server = wrapper::unwrapped(entry.server.clone());
            server.extract_secrets(|_| None);
            let url = server.entry.get("url").and_then(Value::as_str);
            // In full, even if it wraps: these commands are about to be run.
            let target = url.map_or_else(|| server.words().join(" "), String::from).replace('\n', " ");
            let verb = match (sandbox.is_empty(), entry.is_wrapped()) {
                (false, _) => "confine",
                (true, true) => "repair ",
                (true, false) => "wrap   ",
            };
            let file = scope.show(&entry.file);
            lines.push(format!(
                "  {verb} {} in {file}: {}",
                server.name,
                Redactor::default().redact(&target)
            ));
        }
        lines.extend(self.present.iter().map(|name| format!("  done    {name}")));
        lines.extend(self.left.iter().map(|why| format!("  leave   {why}")));
        let elsewhere = |project: &PathBuf| {
            format!("  leave   the servers of {}: run `hermes-mcp wrap --project` there", scope.show(project))
        };
        lines.extend(self.projects.iter().map(elsewhere));
        lines
    }

    pub fn to_json(&self) -> Value {
        let names: Vec<_> = self.new.iter().map(|planned| &planned.entry.server.name).collect();
        let mut files: Vec<_> = self.new.iter().map(|planned| planned.entry.file.to_string_lossy()).collect();
        files.dedup();
        json!({
            "client": self.client.id(),
            "files": files,
            "wrapped": names,
            "present": self.present,
            "skipped": self.left,
            "tests": self.tests,
            "backup": self.backup.as_deref().map(|folder| folder.to_string_lossy()),
        })
    }
}

impl Planner<'_> {
    /// The flags that it is to gain: those of its own `sandbox` key, which its client ignores, or else ours.
    fn sandbox(&self, entry: &ClientEntry) -> Result<Vec<String>, String> {
        let asked = self.arguments.sandbox.flags();
        let present = wrapped_sandbox(entry.server.words().get(1..).unwrap_or_default());
        match (present, entry.server.entry.get("sandbox")) {
            _ if entry.is_remote() || entry.server.is_gateway() => Ok(Vec::new()),
            (Some(present), _) if asked.value().is_some_and(|asked| asked != present) => {
                Err("it is confined with other grants; edit its flags, or run `wrap --undo` first".into())
            }
            (Some(_), _) => Ok(Vec::new()),
            (None, Some(own)) if *own != false => {
                SandboxFlags::of(own).map(|own| own.words()).ok_or("its `sandbox` is not understood".into())
            }
            (None, _) => Ok(asked.words()),
        }
    }

    /// `None` if there is nothing to do. The error says why the entry must stay as it is.
    fn fields(
        &self,
        entry: &ClientEntry,
        written: &Value,
        sandbox: Vec<String>,
    ) -> Result<Option<Vec<Field>>, String> {
        let (words, path) = (entry.server.words(), entry.path(&self.empty));
        let command = if entry.is_portable { executable::NAME } else { &self.executable };
        if entry.is_wrapped() {
            let is_gone = words[0] != command && executable::find(words[0], path.as_deref()).is_none();
            let has_changed = is_gone || !sandbox.is_empty();
            let change = |mut line: CommandLine| {
                if is_gone {
                    line.words[0] = command.into();
                }
                let end = wrapper::command_start(&line.texts()).map_or(0, |start| start - 1);
                line.words.splice(end..end, sandbox.into_iter().map(Into::into));
                line.fields()
            };
            return Ok(CommandLine::of(written).filter(|_| has_changed).map(change));
        }
        if entry.server.is_gateway() || matches!(words[..], [own, "run", ..] if names_our_program(own)) {
            let is_confined = words.iter().take_while(|word| **word != "--").any(|word| *word == "--sandbox");
            return match self.arguments.sandbox.flags().value() {
                Some(_) if !is_confined => {
                    Err("it runs hermes-mcp already; ask for its sandbox there".into())
                }
                _ => Ok(None),
            };
        }
        if entry.is_remote() && !self.arguments.remote {
            return Err("it is remote, and the client holds its login; `--remote` wraps it too".into());
        }
        let own = self.empty.with_server(&entry.server.name, entry.server.resolved(&self.empty));
        let subject = Subject::new(&entry.server.name, own.servers().next());
        if let Some(rule) = self.rules.on_command(&subject, &entry.file) {
            return Err(format!("{} depends on how it is started", rule.place(self.scope)));
        }
        if entry.is_portable && path.is_some() && executable::find(command, path.as_deref()).is_none() {
            return Err("`hermes-mcp` is not on the `PATH` that it sets".into());
        }

        let start = self.start(command, entry, written);
        if entry.is_remote() {
            return remote::fields(entry.client, written, &entry.server, start).map(Some);
        }
        let mut line = CommandLine::of(written).ok_or("its `command` and `args` are laid out unusually")?;
        if line.words.len() < words.len() {
            line = line.split_command();
        } else if entry.client == Client::HermesAgent {
            // Written anew, a YAML `3.10` would lose its zero.
            line.words = words.iter().map(|&word| word.into()).collect();
        }
        line.words.splice(..0, start.into_iter().chain(sandbox).chain(["--".into()]).map(Into::into));
        Ok(Some(line.fields()))
    }

    fn start(&self, command: &str, entry: &ClientEntry, written: &Value) -> Vec<String> {
        let mut words = wrapper::start(command, entry.client, &entry.server.name);
        // Few clients pass `HERMES_HOME` on, and an entry's own is meant for its server.
        let variables = entry.server.entry.get("env");
        let moves_home = ["HOME", "USERPROFILE", "LOCALAPPDATA", "HERMES_HOME"]
            .iter()
            .any(|name| variables.is_some_and(|it| it.get(name).is_some()));
        if !entry.is_portable && (moves_home || self.scope.unusual_home().is_some()) {
            words.extend(["--home".into(), self.scope.home.to_string_lossy().into()]);
        }
        words.extend(self.arguments.agent.words());
        words.extend(self.arguments.shared.then(|| "--shared".into()));
        words.extend(
            (entry.client == Client::Codex && written["required"] == true).then(|| "--required".into()),
        );
        words
    }
}

/// Starts each server that is turned on, as it would be once wrapped. One that fails stays as it is.
pub async fn test(plans: &mut [Plan], options: &Options) -> Result<(), Exit> {
    let trials = plans.iter().flat_map(|plan| &plan.new).map(|planned| try_once(planned, options));
    let mut outcomes = join_all(trials).await.into_iter();
    for plan in plans {
        for (planned, outcome) in std::mem::take(&mut plan.new).into_iter().zip(&mut outcomes) {
            let verdict = outcome?;
            match verdict.as_ref().and_then(|verdict| verdict["error"].as_str()) {
                None => plan.new.push(planned),
                Some(_) => {
                    let why = format!(
                        "{}: it failed the test; `--no-test` wraps it anyway",
                        planned.entry.server.name
                    );
                    say(options, &format!("  leave   {why}"))?;
                    plan.left.push(why);
                }
            }
            plan.tests.extend(verdict);
        }
    }
    Ok(())
}

/// A row for `--json`, if the server was tried.
async fn try_once(
    Planned { entry, sandbox, is_off, .. }: &Planned,
    options: &Options,
) -> Result<Option<Value>, Exit> {
    let name = &entry.server.name;
    let config = match entry.config_with(sandbox, options) {
        _ if *is_off => return Ok(None),
        Ok(_) if entry.is_portable && !installation::is_on_path() => {
            Err("a project's entries start `hermes-mcp` by name, and it is not on PATH".to_owned())
        }
        config => config.map_err(|exit| exit.message().to_owned()),
    };
    let config = match config {
        Ok(config) => config,
        Err(error) => {
            say(options, &format!("  FAIL   {name}: {error}"))?;
            return Ok(Some(
                json!({"name": name, "ok": false, "error": error, "code": "config", "hint": null}),
            ));
        }
    };
    let Some(report) = trial::reports(&config).await?.pop() else { return Ok(None) };
    trial::announce(&report, options)?;
    if report.tools.as_ref().is_err_and(|error| error.kind() == ErrorKind::LoginNeeded) {
        output::note(&format!("         then run `hermes-mcp wrap {} --remote` again", entry.client.id()));
    }
    Ok(Some(trial::verdict(name, report.tools.as_ref().err())))
}
