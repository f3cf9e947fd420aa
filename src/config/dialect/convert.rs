//! A file's servers as JSON entries of ours, ready to be saved.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::folders::{Folders, Moved};
use super::layout::{self, Section};
use super::{Context, Dialect, Switches, Translation, list};
use crate::config::document::{Document, Field, Kind, Node, parse_json};
use crate::config::error::Problem;
use crate::config::files::file;
use crate::config::keys::{ALIASES, KEYS, SECTIONS, is_misspelt_sandbox};
use crate::config::safety::suspicious;
use crate::config::{ConfigError, StdioLaunch};
use crate::util::suggest::suggest;

/// Under these keys a number is text, and keeps its spelling.
const TEXTUAL: &[&str] = &[
    "command",
    "args",
    "env",
    "headers",
    "client_id",
    "client_secret",
    "idp_client_id",
    "idp_client_secret",
];

#[derive(Default)]
pub struct Conversion {
    pub dialect: Dialect,
    pub servers: Vec<Converted>,
    /// The entries that could not be converted, each with the reason.
    pub refused: Vec<String>,
    /// Other projects for which the file holds servers.
    pub other_projects: Vec<String>,
    /// The name and the folder of the plugin of Claude Code's whose servers these are.
    pub plugin: Option<(String, PathBuf)>,
    /// By a server's `path`, the keys that its notes are about: its entry's, and that of a setting which asks.
    pub noted_keys: HashMap<Vec<String>, Vec<String>>,
}

/// It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Converted {
    pub name: String,
    /// In our keys and units, with its references unresolved.
    pub entry: Map<String, Value>,
    /// Variables that the entry refers to, and that belong in `.env`.
    pub variables: Vec<(String, String)>,
    /// What was not carried over. No note quotes a value.
    pub notes: Vec<String>,
    /// The keys among those that confine the server or say who the user is.
    pub lost_guards: Vec<String>,
    /// The keys that lead to it in its file.
    pub path: Vec<String>,
    /// The project that it belongs to.
    pub project: Option<PathBuf>,
}

/// Converts the servers in `file`, which takes the place of the context's.
pub fn convert_file(file: &Path, context: Context<'_>) -> Result<Conversion, ConfigError> {
    Conversion::of_file(file, context, |_| None)
}

impl Conversion {
    /// As [`convert_file`], for a user whose variables may have `moved` a client's settings.
    pub fn of_file(file: &Path, context: Context<'_>, moved: Moved) -> Result<Self, ConfigError> {
        let bytes = file::read(file)
            .map_err(|error| ConfigError::Unreadable { file: file.into(), cause: Arc::new(error) })?;
        let document = Document::parse(Some(file), &bytes, SECTIONS)?;
        let (context, dialect) =
            (Context { file: Some(file), ..context }, Dialect::of(&document, Some(file)));
        if !document.root.is_map_or_null() && !list::is_of_servers(&document.root) {
            return Err(Problem::new(Some(file), "the config must be a mapping").into());
        }
        Ok(convert(&document.root, dialect, context, Folders::of(context, moved)))
    }
}

/// Converts pasted text: a whole file, a mapping from names to entries (with or without its outer braces), or
/// one entry, which is then called `name`. It reads no files.
pub fn convert_snippet(text: &str, name: &str) -> Result<Conversion, ConfigError> {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("```")).collect();
    let mut text = lines.join("\n");
    if text.trim_start().starts_with('"') {
        text = format!("{{{text}\n}}");
    }
    let document = Document::parse(None, text.as_bytes(), &[])?;
    let (root, dialect, context) = (&document.root, Dialect::of(&document, None), Context::default());
    let is_section = |section: &Section<'_>| !section.path.is_empty();
    if list::is_of_servers(root) || layout::sections(root, dialect, context).iter().any(is_section) {
        return Ok(convert(root, dialect, context, Folders::default()));
    }
    let servers = if list::is_entry(root) {
        let own_name = root.at(&["name"]).and_then(Node::as_str).filter(|_| name.is_empty());
        Node::Map(vec![Field::new(own_name.unwrap_or(name), root.clone())])
    } else if list::has_entries(root) {
        root.clone()
    } else {
        return Err(Problem::new(None, "there is no server with a `command` or a `url` in the text").into());
    };
    let dialect = if dialect == Dialect::Hermes { dialect } else { Dialect::by_entries(&servers) };
    Ok(convert(&Node::Map(vec![Field::new("mcpServers", servers)]), dialect, context, Folders::default()))
}

fn convert(root: &Node, dialect: Dialect, context: Context<'_>, folders: Folders) -> Conversion {
    let switches = Switches::gather(root, dialect, context, folders);
    let mut conversion = Conversion {
        dialect,
        servers: Vec::new(),
        refused: switches.faults.clone(),
        other_projects: layout::other_projects(root, context),
        plugin: switches.plugin.clone(),
        noted_keys: HashMap::new(),
    };
    for section in layout::sections(root, dialect, context) {
        match &section.servers {
            Node::Flawed(flaw) => conversion.refused.push(format!("{}: {flaw}", section.label())),
            node if node.is_map_or_null() => {}
            _ => conversion.refused.push(format!("{}: must be a mapping", section.label())),
        }
        for server in section.servers.fields() {
            let translation = Translation::of(server, &section, dialect, root, &switches, context);
            let keys = translation.notes.iter().map(|note| note.key.clone()).collect();
            match converted(&server.key, translation, &section) {
                Ok(converted) => {
                    conversion.noted_keys.insert(converted.path.clone(), keys);
                    conversion.servers.push(converted);
                }
                Err(why) => conversion.refused.push(format!("{}: {why}", server.key)),
            }
        }
    }
    conversion
}

fn converted(name: &str, translation: Translation, section: &Section<'_>) -> Result<Converted, String> {
    let Translation { node, notes, variables } = translation;
    let lost_guards = notes.iter().filter(|note| note.is_guard).map(|note| note.key.clone()).collect();
    let mut notes: Vec<_> = notes.iter().map(|note| format!("`{}` {}", note.key, note.message)).collect();
    if let Node::Flawed(flaw) = node {
        return Err(flaw.into());
    }
    let mut entry = Map::new();
    for Field { key, value, .. } in node.fields() {
        let json = to_json(key, value, false).map_err(|flaw| format!("`{key}` {flaw}"))?;
        let key = our_key(key);
        if is_misspelt_sandbox(key) {
            return Err(format!("`{key}` is unknown; did you mean `sandbox`?"));
        } else if !KEYS.contains(&key) {
            let near = suggest(key, KEYS.iter().copied()).map(|near| format!("; did you mean `{near}`?"));
            notes.push(format!("`{key}` is left out: it is unknown{}", near.unwrap_or_default()));
        } else if !is_idle(key, &json) {
            entry.entry(key).or_insert(json);
        }
    }
    if !entry.contains_key("command") && !entry.contains_key("url") {
        return Err("has neither a `command` nor a `url`".into());
    }
    let reasons = suspicious::reasons(&launch(&entry));
    if !reasons.is_empty() {
        return Err(format!("is suspicious: {}", reasons.join(", and ")));
    }
    let path = section.path.iter().chain([&name]).map(|key| (*key).to_owned()).collect();
    let project = section.project.map(Path::to_owned);
    Ok(Converted { name: name.into(), entry, variables, notes, lost_guards, path, project })
}

/// Whatever can be read of an entry of ours, which may be only a part of one.
#[cfg(feature = "cli")]
pub(crate) fn entry_json(entry: &Node) -> Map<String, Value> {
    let read = |Field { key, value, .. }: &Field| {
        let json = to_json(key, value, false).ok().filter(|json| !is_idle(key, json))?;
        Some((our_key(key).to_owned(), json))
    };
    entry.fields().iter().filter_map(read).filter(|(key, _)| KEYS.contains(&key.as_str())).collect()
}

fn our_key(key: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, ours)| ours)
}

/// As written, with its references unresolved.
fn launch(entry: &Map<String, Value>) -> StdioLaunch {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let env = entry.get("env").and_then(Value::as_object).into_iter().flatten();
    StdioLaunch {
        command: entry.get("command").map(text).unwrap_or_default(),
        args: entry.get("args").and_then(Value::as_array).into_iter().flatten().map(text).collect(),
        env: env.map(|(name, value)| (name.clone(), text(value).into())).collect(),
        ..StdioLaunch::default()
    }
}

/// An empty `tools` is not idle: it offers none. An empty `sandbox` grants nothing.
fn is_idle(key: &str, value: &Value) -> bool {
    let is_empty =
        value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty);
    key != "sandbox" && (value.is_null() || (is_empty && key != "tools"))
}

fn to_json(key: &str, node: &Node, is_text: bool) -> Result<Value, &'static str> {
    let is_text = is_text || TEXTUAL.contains(&key);
    Ok(match node {
        Node::Flawed(flaw) => return Err(flaw),
        Node::Scalar(Kind::Null, _) => Value::Null,
        Node::Scalar(_, text) if key == "args" => match parse_json(text) {
            Ok(list @ Node::List(_)) => to_json(key, &list, true)?,
            _ if text.trim().is_empty() => Value::Null,
            _ => return Err("must be a list with one element for each argument"),
        },
        Node::Scalar(kind, text) if is_text || *kind == Kind::Text => text.as_str().into(),
        Node::Scalar(_, text) => text.to_lowercase().parse().unwrap_or_else(|_| text.as_str().into()),
        Node::List(items) => items.iter().map(|item| to_json("", item, is_text)).collect::<Result<_, _>>()?,
        Node::Map(fields) => {
            let field = |field: &Field| {
                let key = if is_text { "" } else { &field.key };
                Ok((field.key.clone(), to_json(key, &field.value, is_text)?))
            };
            Value::Object(fields.iter().map(field).collect::<Result<_, &str>>()?)
        }
    })
}
