//! The `sandbox` key. Any fault in it blocks the server, which must not run with less confinement than was meant.

use std::path::{Path, PathBuf};

use super::item::{Item, Origin};
use super::section::Section;
use super::stdio;
use crate::config::document::{Kind, Node};
use crate::config::error::Problem;
use crate::config::keys::{SANDBOX_KEYS, is_misspelt_sandbox, truth};
use crate::config::{Network, Sandbox, wrapped_sandbox};
use crate::sys::sandbox::Abilities;
use crate::util::suggest::suggest;

/// For a server that we do not start. A default is meant for those that we do.
pub(super) fn refuse(keys: &Section<'_>) -> Result<(), Problem> {
    match keys.get("sandbox").filter(|item| item.origin != Origin::Shared && flag(item) != Some(false)) {
        Some(item) => Err(item.problem("applies only to a server with a `command`; remove it")),
        None => Ok(()),
    }
}

/// The strongest layer's value counts as a whole, so that no weaker one can add a grant to it.
pub(super) fn read(entry: &Item<'_>, keys: &Section<'_>) -> Result<Option<Sandbox>, Problem> {
    check_spelling(entry, keys)?;
    let written = keys.get("sandbox");
    // The wrapper that Hermes Agent's entry names is not started, so its flags count here.
    let args = keys.get("args").filter(|_| written.is_none_or(|item| !item.is_managed));
    let flags = args.and_then(|args| Some((args, Node::from(wrapped_sandbox(&stdio::args(args).ok()?)?))));
    let flags = flags.as_ref().map(|(args, node)| (*args).clone().holding(node));
    let Some(item) = flags.as_ref().or(written) else { return Ok(None) };
    if let Some(own) = keys.all("sandbox").find(|own| item.is_managed && !own.is_managed) {
        own.warn("is ignored, because the administrator's config sets it");
    }

    let mut sandbox = match (item.node, flag(item)) {
        (_, Some(false)) => return Ok(None),
        (_, Some(true)) => Sandbox::default(),
        (Node::Map(_), _) => grants(item)?,
        _ => return Err(item.problem("must be true, false, or a mapping with `read`, `write` and `network`")),
    };
    if let Some((_, stray)) = keys.fields().find(|(key, _)| SANDBOX_KEYS.contains(key)) {
        return Err(stray.problem("belongs under `sandbox`"));
    }
    check_enforceable(&sandbox).map_err(|reason| item.problem(format!("cannot be enforced: {reason}")))?;
    (sandbox.closed, sandbox.has_cwd) =
        (item.reader.source.location.own_folders(), keys.get("cwd").is_some());
    Ok(Some(sandbox))
}

fn check_spelling(entry: &Item<'_>, keys: &Section<'_>) -> Result<(), Problem> {
    for (key, item) in keys.fields() {
        if is_misspelt_sandbox(key) {
            return Err(item.problem("is unknown; did you mean `sandbox`?"));
        }
        if key == "sandbox" && item.node.is_null() {
            return Err(item.problem("has no value; write true or false, or indent its grants under it"));
        }
    }
    let mut settings = entry.reader.roots().filter_map(|root| root.field("hermes_mcp")?.field("sandbox"));
    settings.next().map_or(Ok(()), |stray| Err(stray.problem("belongs under `hermes_mcp.defaults`")))
}

fn check_enforceable(sandbox: &Sandbox) -> Result<(), String> {
    let abilities = Abilities::of_machine().map_err(|(reason, fix)| format!("{reason}; {fix}"))?;
    let Network::Listed(_) = sandbox.network else { return Ok(()) };
    abilities.check_host_list().map_err(|reason| {
        format!("no list of hosts holds here, because {reason}; lift that, or set `network` to true or false")
    })
}

fn grants(mapping: &Item<'_>) -> Result<Sandbox, Problem> {
    mapping.check_sound()?;
    let mut sandbox = Sandbox::default();
    for (key, item) in mapping.fields() {
        match key {
            "read" => sandbox.read = each(&item, path)?,
            "write" => sandbox.write = each(&item, path)?,
            "network" => sandbox.network = network(&item)?,
            _ => {
                return Err(item.problem(match suggest(key, SANDBOX_KEYS.iter().copied()) {
                    Some(near) => format!("is unknown; did you mean `{near}`?"),
                    None => "is unknown; a sandbox has `read`, `write` and `network`".into(),
                }));
            }
        }
    }
    Ok(sandbox)
}

fn network(item: &Item<'_>) -> Result<Network, Problem> {
    if let Some(is_on) = flag(item) {
        return Ok(if is_on { Network::All } else { Network::None });
    }
    // Taken for a host's name, `none` or `flase` would never be noticed.
    let is_word = |text: String| !text.contains(['.', ':']) && text != "localhost";
    if item.node.is_null() || item.word().is_some_and(is_word) {
        return Err(item.problem("must be true, false, or a list of hosts"));
    }
    let hosts = each(item, |item, text| text.parse().map_err(|expected| item.problem(expected)))?;
    Ok(if hosts.is_empty() { Network::None } else { Network::Listed(hosts) })
}

fn path(item: &Item<'_>, text: &str) -> Result<PathBuf, Problem> {
    match text.trim() {
        text if text.is_empty() || text.contains('\0') => Err(item.problem("must be a path")),
        text => {
            let (path, home) = (item.absolute_path(text), item.reader.source.location.user_home.as_deref());
            let real = |path: &Path| path.canonicalize().ok();
            let has_home =
                home.and_then(real).zip(real(&path)).is_some_and(|(home, path)| home.starts_with(path));
            match has_home && item.expand_path(text).is_relative() {
                // `.` was meant for a project, and the client has been started somewhere else.
                true => {
                    Err(item
                        .problem("is your whole home folder from here; start in a project, or write `\"~\"`"))
                }
                false => Ok(path),
            }
        }
    }
}

/// A list of strings, or one.
fn each<T>(
    item: &Item<'_>,
    parse: impl Fn(&Item<'_>, &str) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    let one = |item: &Item<'_>| match item.node {
        Node::Scalar(Kind::Text, _) => parse(item, &item.resolved()?),
        node if node.is_null() => {
            Err(item.problem("has no value; for your home folder, write `\"~\"` in quotes"))
        }
        _ => Err(item.problem("must be a string, or a list of strings")),
    };
    match item.node {
        Node::List(_) => item.elements().map(|element| one(&element)).collect(),
        _ => Ok(vec![one(item)?]),
    }
}

fn flag(item: &Item<'_>) -> Option<bool> {
    truth(&item.scalar()?)
}
