//! One server's entry.

use std::sync::Arc;

use super::item::{Item, Origin};
use super::section::Section;
use super::{defaults, limits, managed, remote, sandbox, secret_commands, stdio, tools};
use crate::config::document::Node;
use crate::config::error::Problem;
use crate::config::files::dotenv::Dotenv;
use crate::config::keys::{ELICITATION_KEYS, KEYS, TOOLS_KEYS};
use crate::config::safety::suspicious;
use crate::config::{
    CustomTransport, EntryState, EraChoice, Launch, RemoteTransport, Server, ServerEntry, Share, ShareGroup,
    StdioLaunch,
};
use crate::util::suggest::fold;

pub(crate) fn read(name: Arc<str>, item: &Item<'_>, custom: Option<&CustomTransport>) -> ServerEntry {
    let (reader, own) = (item.reader, Some(item.clone()).filter(|item| !item.is_managed));
    let managed = [managed::entry(reader, &name), reader.managed_root().and_then(defaults)];
    let layers = managed.iter().cloned().chain([own, reader.root().and_then(defaults)]);
    let keys = Section::new(layers.flatten()).with_aliases().defend("command", "url");
    let transport = custom.map_or_else(|| Transport::of(&keys), Transport::custom);
    read_env_file(&keys);

    // A disabled entry is read no further: its variables, say, are often not set yet.
    let state = if is_enabled(&keys) {
        let checked = managed.iter().flatten().try_for_each(check_managed);
        match checked.and_then(|()| server(Arc::clone(&name), item, &keys, &transport)) {
            Ok(server) => EntryState::Enabled(Arc::new(server)),
            Err(problem) => EntryState::Blocked(problem.to_string()),
        }
    } else {
        item.reader.take_warnings();
        EntryState::Disabled
    };
    ServerEntry { name, transport: transport.word, state }
}

/// A server must not run without a restriction that was meant for it.
fn check_managed(layer: &Item<'_>) -> Result<(), Problem> {
    layer.check_sound()?;
    if matches!(layer.node, Node::Map(_)) { Ok(()) } else { Err(layer.problem("must be a mapping")) }
}

fn server(
    name: Arc<str>,
    item: &Item<'_>,
    keys: &Section<'_>,
    transport: &Transport,
) -> Result<Server, Problem> {
    item.check_sound()?;
    if !matches!(item.node, Node::Map(_)) {
        return Err(item.problem("must be a mapping with a `command` or a `url`"));
    }
    if name.trim().is_empty() || name.contains(char::is_control) {
        return Err(item.problem("a server's name must not be blank or hold control characters"));
    }
    keys.check_keys(KEYS);

    let launch = launch(&name, item, keys, transport)?;
    let secret_commands = secret_commands::used_by(item.reader)?;
    let runs_commands = !secret_commands.is_empty()
        || matches!(&launch, Launch::Remote(remote) if remote.headers_helper.is_some());
    let is_remote = transport.remote.is_some();
    let (tools, elicitation) =
        (keys.section_or("tools", "include"), keys.section_or("elicitation", "enabled"));
    tools.check_keys(TOOLS_KEYS);
    elicitation.check_keys(ELICITATION_KEYS);
    let call_settings =
        limits::call_settings(keys, &elicitation, super::default_timeout(item.reader), is_remote);
    let (share, location) = (keys.read("share", share).unwrap_or_default(), &item.reader.source.location);
    let mut server = Server {
        name,
        era: keys.read("protocol", era).unwrap_or_default(),
        share_group: location.daemon_client.as_ref().map(|daemon_client| {
            ShareGroup::of(
                share,
                &launch,
                daemon_client,
                &location.environment,
                location.user_home.as_deref(),
            )
        }),
        connection_settings: limits::connection_settings(keys, is_remote, call_settings.trust),
        filter: tools::filter(keys, &tools),
        resource_tools: tools.read("resources", Item::flag),
        prompt_tools: tools.read("prompts", Item::flag),
        sampling: limits::sampling(&keys.section_or("sampling", "enabled"), call_settings.trust),
        elicitation: elicitation.read("enabled", Item::flag).unwrap_or(true),
        call_settings: Arc::new(call_settings),
        // After all the rest, which may use variables.
        redactor: item.reader.secrets.take().into_redactor(&launch, &item.reader.source.child_environment),
        launch,
        secret_commands,
    };
    if runs_commands {
        server.redactor = server.redactor.learning(&location.home.path, &server.name);
    }
    Ok(server)
}

fn launch(name: &str, item: &Item<'_>, keys: &Section<'_>, transport: &Transport) -> Result<Launch, Problem> {
    if transport.custom.is_some() || transport.remote.is_some() {
        sandbox::refuse(keys)?;
    }
    if let Some(custom) = &transport.custom {
        return match item.field("command").or_else(|| item.field("url")) {
            Some(other) => Err(other.problem("cannot be used with a transport of the host's own")),
            None => Ok(Launch::Custom(custom.clone())),
        };
    }
    if let Some((url, transport)) = keys.get("url").zip(transport.remote) {
        if let Some(command) = keys.get("command").filter(|command| command.rank() == url.rank()) {
            command.warn("is ignored, because the entry has a `url` too");
        }
        return remote::launch(name, url, transport, keys).map(|launch| Launch::Remote(launch.into()));
    }
    let command = keys.get("command").ok_or_else(|| item.problem("has neither a `command` nor a `url`"))?;
    if let Some(header) = keys.get("identity_header").filter(|header| header.origin != Origin::Shared) {
        header.warn("is ignored, because it applies only to a server with a `url`");
    }
    let launch = StdioLaunch { sandbox: sandbox::read(item, keys)?, ..stdio::launch(command, keys)? };
    match suspicious::reasons(&launch).as_slice() {
        [] => Ok(Launch::Stdio(launch)),
        reasons => Err(item.problem(format!("is suspicious: {}", reasons.join(", and ")))),
    }
}

/// Where `enabled` and `disabled` disagree, the stronger layer wins, and otherwise off beats on.
fn is_enabled(keys: &Section<'_>) -> bool {
    let vote = |key, means| keys.read(key, |item| Some((item.rank(), item.flag()? == means)));
    let votes = vote("enabled", true).into_iter().chain(vote("disabled", false));
    votes.min().is_none_or(|(_, enabled)| enabled)
}

fn era(item: &Item<'_>) -> Option<EraChoice> {
    match item.word().as_deref() {
        Some("auto") => Some(EraChoice::Auto),
        Some("stateless" | "modern" | "2026-07-28") => Some(EraChoice::Stateless),
        Some("legacy" | "handshake") => Some(EraChoice::Legacy),
        _ => item.reject("`auto`, `stateless` or `legacy`"),
    }
}

/// A word that is not understood must not share what was meant to be kept apart.
fn share(item: &Item<'_>) -> Option<Share> {
    match item.word().as_deref() {
        Some("project") => Some(Share::Project),
        Some("all") => Some(Share::All),
        Some("none") => Some(Share::None),
        _ => {
            item.warn("should be `project`, `all` or `none`; using `none`");
            Some(Share::None)
        }
    }
}

/// A relative path starts beside the config file, so that it does not depend on who starts us, and where.
fn read_env_file(keys: &Section<'_>) {
    let Some((item, text)) = keys.read("env_file", |item| Some((item.clone(), item.text()?))) else { return };
    match Dotenv::read(&item.folder().join(item.expand_path(&text))) {
        Ok((dotenv, problems)) => {
            problems.iter().for_each(|problem| item.report(problem));
            item.reader.env_file.get_or_init(|| (dotenv, item.is_managed));
        }
        Err(error) => item.warn(format!("cannot be read: {error}")),
    }
}

/// `url` and `command` decide between remote and local; the `transport` key only chooses among the remote ones.
struct Transport {
    word: String,
    remote: Option<RemoteTransport>,
    custom: Option<CustomTransport>,
}

impl Transport {
    fn custom(transport: &CustomTransport) -> Self {
        Self { word: "custom".into(), remote: None, custom: Some(transport.clone()) }
    }

    fn of(keys: &Section<'_>) -> Self {
        let declared = keys.read("transport", |item| Some((item.clone(), item.text()?)));
        if keys.get("url").is_none() {
            if let Some((item, word)) = declared
                && item.origin != Origin::Shared
                && keys.get("command").is_some()
                && !matches!(word.trim().to_lowercase().as_str(), "stdio" | "local")
            {
                item.warn("is ignored, because an entry without a `url` uses stdio");
            }
            return Self { word: "stdio".into(), remote: None, custom: None };
        }
        let http = |word: &str| Self {
            word: word.into(),
            remote: Some(RemoteTransport::StreamableHttp),
            custom: None,
        };
        let Some((item, word)) = declared else { return http("http") };
        match fold(word.trim()).as_str() {
            "sse" if word == "sse" => Self { word, remote: Some(RemoteTransport::Sse), custom: None },
            "http" | "streamablehttp" | "streamable" | "remote" => http("http"),
            _ => {
                item.warn("should be `http` or `sse` in an entry with a `url`; using Streamable HTTP");
                // As written, since a variable's value may be a secret.
                http(if let Node::Scalar(_, written) = item.node { written } else { "http" })
            }
        }
    }
}
