//! One entry, key by key. Our own keys pass through, and so do unknown ones, for the reader to warn of.

mod headers_helper;
mod login;
mod particulars;

use std::mem;
use std::path::Path;

use super::filter::Filter;
use super::layout::Section;
use super::references::References;
use super::{Context, Dialect, Switches, command, find, fold};
use crate::config::document::{Field, Kind, Node, parse_json};
use crate::config::files::dotenv::Dotenv;
use crate::config::files::home::expand_tilde;
use crate::config::keys::{KEYS, truth};

const APPROVING: &str = "approving calls is up to the client";

/// Folded. Other clients hold a server back by these keys, which are none of ours.
#[rustfmt::skip]
const FOREIGN_GUARDS: &[&str] = &[
    "includetools", "enabledtools", "excludetools", "disabledtools", "sandboxenabled", "httpheadershelper",
    "oauthresource", "authprovidertype", "targetaudience", "targetserviceaccount",
];

/// Why a key was not carried over as it stood.
#[derive(PartialEq)]
pub(super) struct Note {
    pub key: String,
    pub offset: Option<usize>,
    pub message: String,
    /// Whether the key confines the server or says who the user is, so that only its client may run it.
    pub is_guard: bool,
}

pub(super) struct Translation {
    pub node: Node,
    pub notes: Vec<Note>,
    pub variables: Vec<(String, String)>,
}

impl Translation {
    pub(crate) fn of(
        server: &Field,
        section: &Section<'_>,
        dialect: Dialect,
        root: &Node,
        switches: &Switches,
        context: Context<'_>,
    ) -> Self {
        let is_ours = dialect == Dialect::Hermes;
        let fields = match &server.value {
            Node::Map(fields) if !is_ours || has_foreign_guard(server, section) => fields,
            other => return Self { node: other.clone(), notes: Vec::new(), variables: Vec::new() },
        };
        let inputs = root.at(&["inputs"]).or_else(|| root.at(&["mcp", "inputs"]));
        let mut references = References {
            server: &server.key,
            dialect,
            context,
            project: section.project,
            inputs: inputs.map(Node::items).unwrap_or_default(),
            entry: &server.value,
            variables: Vec::new(),
            notes: Vec::new(),
        };
        let verdict = switches.on_tools(server);
        let has_no_tools = verdict.exclude == ["*"];
        let mut entry = ForeignEntry {
            source: &server.value,
            dialect,
            context,
            switches,
            project: section.project.filter(|_| !is_ours),
            default_tools: root.at(&["hermes_mcp", "defaults", "tools"]),
            fields: Vec::new(),
            filter: Filter {
                include: None,
                exclude: if has_no_tools { Vec::new() } else { verdict.exclude },
            },
            leading_args: Vec::new(),
            is_off: has_no_tools || switches.is_off(&server.key),
            notes: Vec::new(),
        };
        for mut field in fields.iter().filter(|field| !field.value.is_null()).cloned() {
            if is_ours && !is_foreign_guard(&field) {
                entry.fields.push(field);
                continue;
            }
            references.rewrite_field(&mut field);
            references.notes.drain(..).for_each(|message| entry.note(&field, message));
            entry.take(&field);
        }
        if dialect == Dialect::Opencode {
            entry.opencode_timeouts(root);
        }
        if let Some(key) = verdict.asked_by {
            entry.note(
                &Field::new(key, Node::NULL),
                format!("has the client ask before some calls; {APPROVING}"),
            );
        }
        Self { node: entry.finish(), notes: entry.notes, variables: references.variables }
    }
}

/// What stands under `mcp_servers` is read as Hermes Agent reads it.
pub(super) fn has_foreign_guard(server: &Field, section: &Section<'_>) -> bool {
    section.path != ["mcp_servers"] && server.value.fields().iter().any(is_foreign_guard)
}

fn is_foreign_guard(field: &Field) -> bool {
    FOREIGN_GUARDS.contains(&&*fold(&field.key))
}

struct ForeignEntry<'a> {
    source: &'a Node,
    dialect: Dialect,
    context: Context<'a>,
    switches: &'a Switches,
    project: Option<&'a Path>,
    /// The file's filter for all entries, which a foreign one must narrow and not replace.
    default_tools: Option<&'a Node>,
    fields: Vec<Field>,
    filter: Filter,
    /// What followed the executable in `command`.
    leading_args: Vec<Node>,
    is_off: bool,
    notes: Vec<Note>,
}

impl ForeignEntry<'_> {
    fn take(&mut self, field: &Field) {
        let value = &field.value;
        let word = value.as_str().map(fold).unwrap_or_default();
        match fold(&field.key).as_str() {
            _ if matches!(value, Node::Flawed(_)) => self.fields.push(field.clone()),
            _ if self.dialect == Dialect::Goose && self.take_goose(field) => {}
            "command" | "cmd" => self.command(field),
            "env" | "environment" => self.merge(field, "env", value.clone()),
            "envvars" | "envpassthrough" => self.pass_on(field),
            "envfile" => self.env_file(field),
            "cwd" => self.put(field, "cwd", self.path(value, self.project)),
            "url" if find(self.source, "httpUrl").is_some() => self.note(field, "`httpUrl` is used instead"),
            "url" | "uri" | "serverurl" | "httpurl" => self.put(field, "url", value.clone()),
            "transport" if matches!(value, Node::Map(_)) => {
                value.fields().iter().filter(|part| !part.value.is_null()).for_each(|part| self.take(part));
            }
            "requestoptions" => self.request_options(field),
            "type" | "transport" | "transporttype" => match word.as_str() {
                "stdio" | "local" | "http" | "streamablehttp" | "streamable" | "remote" => {}
                "sse" => self.put(field, "transport", Node::text("sse")),
                "ws" | "websocket" => {
                    self.put(field, "transport", Node::Flawed("WebSocket is not supported"))
                }
                _ => self.put(field, "transport", value.clone()),
            },
            "headers" | "httpheaders" => self.merge(field, "headers", value.clone()),
            "envhttpheaders" => {
                let headers = value.fields().iter().map(|it| it.holding(around("${", &it.value, "}")));
                self.merge(field, "headers", Node::Map(headers.collect()));
            }
            "bearertokenenvvar" => self.authorize(field, around("Bearer ${", value, "}")),
            "apikey" if self.dialect == Dialect::Continue => {
                self.authorize(field, around("Bearer ", value, ""))
            }
            "bearertoken" => self.authorize(field, around("Bearer ", value, "")),
            "auth" | "oauth" | "oauthclient" if matches!(value, Node::Map(_)) => {
                self.oauth(field, value.fields())
            }
            "scopes" => self.oauth(field, std::slice::from_ref(field)),
            "oauth" => self.note(field, "has no equivalent; a login is offered if the server asks for one"),
            "timeout" if self.dialect == Dialect::Opencode => {}
            "timeout" if self.dialect.counts_milliseconds() => self.milliseconds(field, "timeout"),
            "startuptimeoutms" if find(self.source, "startup_timeout_sec").is_some() => {}
            "connectiontimeout" if self.dialect == Dialect::Continue => {
                self.milliseconds(field, "connect_timeout")
            }
            "startuptimeoutms" => self.milliseconds(field, "connect_timeout"),
            "startuptimeoutsec" => self.put(field, "connect_timeout", value.clone()),
            "tooltimeoutsec" => self.put(field, "timeout", value.clone()),
            key @ ("enabled" | "disabled") => match truth(&word) {
                Some(flag) => self.is_off |= flag == (key == "disabled"),
                None if word.contains("${") => self.put(field, key, value.clone()),
                None => self.put(field, key, Node::Flawed("must be true or false")),
            },
            "includetools" | "enabledtools" => self.filter.include = Some(self.tool_names(field)),
            "excludetools" | "disabledtools" => {
                let names = self.tool_names(field);
                self.filter.exclude.extend(names);
            }
            "trust" if truth(&word).is_none() => self.put(field, "trust", value.clone()),
            "trust" | "autoapprove" | "alwaysallow" | "defaulttoolsapprovalmode" => {
                self.leave(field, APPROVING)
            }
            "tools" if self.dialect == Dialect::Codex => self.leave(field, APPROVING),
            "headershelper" => self.headers_helper(field),
            "httpheadershelper" => {
                self.leave_guard(field, "set `headers_helper` to run a command for headers")
            }
            "sandboxenabled" => self.leave_guard(field, "the server runs without a sandbox here"),
            "authprovidertype" if word == "dynamicdiscovery" => {}
            "oauthresource" | "authprovidertype" | "targetaudience" | "targetserviceaccount" => {
                self.leave_guard(field, "there is no equivalent");
            }
            // VS Code's rules for its own sandbox. Any other value is ours.
            "sandbox"
                if find(value, "filesystem").is_some() || find(self.source, "sandboxEnabled").is_some() =>
            {
                self.leave(field, "there is no equivalent");
            }
            "dev" | "required" | "settings" | "watchpaths" | "alwaysload" | "codemode" | "remote" => {
                self.leave(field, "there is no equivalent");
            }
            "name" | "id" | "description" | "source" | "gallery" | "version" | "icon" | "faviconurl"
            | "metadata" | "remoteconfigured" | "servername" => {}
            folded => self.put(field, ours(folded, KEYS).unwrap_or(&field.key), value.clone()),
        }
    }

    fn finish(&mut self) -> Node {
        if !self.leading_args.is_empty() {
            let written = self.remove("args").unwrap_or(Node::List(Vec::new()));
            let args = match written.as_str().map_or(Ok(written.clone()), parse_json) {
                Ok(Node::List(rest)) => Node::List([mem::take(&mut self.leading_args), rest].concat()),
                _ => written,
            };
            self.fields.push(Field::new("args", args));
        }
        if let Some(obstacle) = self.obstacle() {
            self.notes.clear();
            return Node::Flawed(obstacle);
        }
        if self.dialect == Dialect::ClaudeCode && self.has("command") {
            self.name_plugin_root();
        }
        if let Some(project) =
            self.project.and_then(Path::to_str).filter(|_| self.has("command") && !self.has("cwd"))
        {
            self.fields.push(Field::new("cwd", Node::text(project)));
        }
        if !self.filter.is_empty() {
            let own = match (self.remove("tools"), self.default_tools) {
                (Some(Node::Map(own)), Some(base @ Node::Map(_))) => {
                    Some(Node::mapping([own, vec![Field::new("<<", base.clone())]].concat()))
                }
                (own, base) => own.or(base.cloned()),
            };
            self.fields.push(Field::new("tools", mem::take(&mut self.filter).apply(own.as_ref())));
        }
        if self.is_off {
            self.remove("enabled");
            self.fields.push(Field::new("enabled", Node::flag(false)));
        }
        Node::mapping(mem::take(&mut self.fields))
    }

    fn command(&mut self, field: &Field) {
        let mut words = match &field.value {
            // Zed's older form.
            Node::Map(parts) => {
                for part in parts.iter().filter(|part| !part.value.is_null()) {
                    match part.key.as_str() {
                        "path" => self.put(part, "command", part.value.clone()),
                        _ => self.take(part),
                    }
                }
                return;
            }
            Node::List(words) => words.clone(),
            one => match one.as_str().and_then(|line| command::split(line, self.context.user_home)) {
                Some(Ok(words)) => words.into_iter().map(Node::text).collect(),
                Some(Err(flaw)) => vec![Node::Flawed(flaw)],
                None => vec![one.clone()],
            },
        }
        .into_iter();
        self.put(field, "command", words.next().unwrap_or(Node::text("")));
        self.leading_args.extend(words);
    }

    /// Codex may name a variable in a table of its own.
    fn pass_on(&mut self, field: &Field) {
        let names = match &field.value {
            Node::List(items) => {
                items.iter().map(|item| item.at(&["name"]).unwrap_or(item).clone()).collect()
            }
            one => vec![one.clone()],
        };
        self.merge(field, "env_passthrough", Node::List(names));
    }

    /// An editor's `envFile` gives the server all its variables, where our `env_file` only feeds `${…}`.
    fn env_file(&mut self, field: &Field) {
        let path = self.path(&field.value, self.project.or(self.context.file.and_then(Path::parent)));
        if field.key != "env_file" {
            let file = path.as_str().filter(|_| self.context.file.is_some()).map(Path::new);
            match file.and_then(|file| Dotenv::read(&expand_tilde(file, self.context.user_home)).ok()) {
                Some((dotenv, _)) => {
                    let names = dotenv.names().into_iter().map(Node::text).collect();
                    self.merge(field, "env_passthrough", Node::List(names));
                }
                None => self.note(field, "was not read; list its variables under `env_passthrough`"),
            }
        }
        self.put(field, "env_file", path);
    }

    fn path(&self, value: &Node, base: Option<&Path>) -> Node {
        let Some(text) = value.as_str() else { return value.clone() };
        match (text.strip_prefix("${userHome}"), base) {
            (Some(rest), _) => Node::text(format!("~{rest}")),
            (None, Some(base)) if !text.starts_with(['~', '$']) => {
                Node::text(base.join(text).to_string_lossy())
            }
            _ => value.clone(),
        }
    }

    /// As a number of seconds, which Hermes Agent can read too.
    fn milliseconds(&mut self, field: &Field, key: &str) {
        match field.value.as_str().and_then(|text| text.trim().parse::<f64>().ok()) {
            Some(0.0) | None => self.put(field, key, field.value.clone()),
            Some(..1000.0) => self.leave(field, "it is in milliseconds there, but looks like seconds"),
            Some(number) => self.put(field, key, Node::Scalar(Kind::Number, (number / 1000.0).to_string())),
        }
    }

    fn tool_names(&mut self, field: &Field) -> Vec<String> {
        let names = field.value.strings().unwrap_or_else(|| {
            self.put(field, &field.key, Node::Flawed("must be a list of tools' names"));
            Vec::new()
        });
        // Gemini allows `name(arguments)`.
        names.iter().filter_map(|name| name.split('(').next()).map(|name| name.trim().into()).collect()
    }

    fn put(&mut self, from: &Field, key: &str, value: Node) {
        self.fields.push(Field { key: key.into(), offset: from.offset, value });
    }

    /// For a key of ours that several of theirs add to.
    fn merge(&mut self, from: &Field, key: &str, value: Node) {
        let merged = match (self.remove(key), value) {
            (Some(Node::Map(earlier)), Node::Map(more)) => Node::mapping([earlier, more].concat()),
            (Some(Node::List(earlier)), Node::List(more)) => Node::List([earlier, more].concat()),
            (Some(_), _) => Node::Flawed("is given more than once"),
            (None, Node::Map(fields)) => {
                Node::Map(fields.into_iter().filter(|it| !it.value.is_null()).collect())
            }
            (None, value) => value,
        };
        self.put(from, key, merged);
    }

    fn has(&self, key: &str) -> bool {
        self.fields.iter().any(|field| field.key == key)
    }

    fn remove(&mut self, key: &str) -> Option<Node> {
        let position = self.fields.iter().position(|field| field.key == key)?;
        Some(self.fields.remove(position).value)
    }

    /// Nothing is lost with a key that is false or empty.
    fn leave(&mut self, field: &Field, why: &str) {
        let is_idle = match &field.value {
            Node::Scalar(_, text) => truth(text) == Some(false),
            other => other.items().is_empty() && other.fields().is_empty(),
        };
        if !is_idle {
            self.note(field, format!("is left out: {why}"));
        }
    }

    fn leave_guard(&mut self, field: &Field, why: &str) {
        let earlier = self.notes.len();
        self.leave(field, why);
        self.notes[earlier..].iter_mut().for_each(|note| note.is_guard = true);
    }

    fn note(&mut self, field: &Field, message: impl Into<String>) {
        let note =
            Note { key: field.key.clone(), offset: field.offset, message: message.into(), is_guard: false };
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

fn ours(folded: &str, keys: &[&'static str]) -> Option<&'static str> {
    keys.iter().copied().find(|key| fold(key) == folded)
}

fn around(before: &str, value: &Node, after: &str) -> Node {
    value.as_str().map_or(Node::Flawed("must be a string"), |text| Node::text([before, text, after].concat()))
}
