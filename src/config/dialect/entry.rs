//! One entry, key by key. Our own keys pass through, and so do unknown ones, for the reader to warn of.

use std::mem;
use std::path::Path;

use super::filter::Filter;
use super::layout::Section;
use super::references::References;
use super::{Context, Dialect, Switches, command, find, fold};
use crate::config::document::{Field, Kind, Node, parse_json};
use crate::config::files::dotenv::Dotenv;
use crate::config::files::home::expand_tilde;
use crate::config::keys::{KEYS, OAUTH_KEYS, truth};

/// Why a key was not carried over as it stood.
pub(super) struct Note {
    pub key: String,
    pub offset: Option<usize>,
    pub message: String,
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
        let Node::Map(fields) = &server.value else {
            return Self { node: server.value.clone(), notes: Vec::new(), variables: Vec::new() };
        };
        let inputs = root.at(&["inputs"]).or_else(|| root.at(&["mcp", "inputs"]));
        let mut references = References {
            server: &server.key,
            dialect,
            context,
            project: section.project,
            inputs: inputs.map(Node::items).unwrap_or_default(),
            env: find(&server.value, "env").map(|field| &field.value),
            variables: Vec::new(),
            notes: Vec::new(),
        };
        let mut entry = ForeignEntry {
            source: &server.value,
            dialect,
            context,
            project: section.project,
            fields: Vec::new(),
            filter: Filter { include: None, exclude: switches.denied_tools(&server.key) },
            leading_args: Vec::new(),
            is_off: switches.is_off(&server.key),
            notes: Vec::new(),
        };
        for mut field in fields.iter().filter(|field| !field.value.is_null()).cloned() {
            references.rewrite(&mut field.value);
            references.notes.drain(..).for_each(|message| entry.note(&field, message));
            entry.take(&field);
        }
        Self { node: entry.finish(), notes: entry.notes, variables: references.variables }
    }
}

struct ForeignEntry<'a> {
    source: &'a Node,
    dialect: Dialect,
    context: Context<'a>,
    project: Option<&'a Path>,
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
            "command" => self.command(field),
            "env" | "environment" => self.merge(field, "env", value.clone()),
            "envvars" | "envpassthrough" => self.pass_on(field),
            "envfile" => self.env_file(field),
            "cwd" => self.put(field, "cwd", self.path(value, self.project)),
            "url" if find(self.source, "httpUrl").is_some() => self.note(field, "`httpUrl` is used instead"),
            "url" | "serverurl" | "httpurl" => self.put(field, "url", value.clone()),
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
            "bearertoken" => self.authorize(field, around("Bearer ", value, "")),
            "auth" | "oauth" if matches!(value, Node::Map(_)) => self.oauth(field, value.fields()),
            "scopes" => self.oauth(field, std::slice::from_ref(field)),
            "oauth" => self.note(field, "has no equivalent; a login is offered if the server asks for one"),
            "timeout" if self.dialect == Dialect::Opencode => self.milliseconds(field, "connect_timeout"),
            "timeout" if self.dialect.counts_milliseconds() => self.milliseconds(field, "timeout"),
            "startuptimeoutms" if find(self.source, "startup_timeout_sec").is_some() => {}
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
                self.leave(field, "approving calls is up to the client")
            }
            "tools" if self.dialect == Dialect::Codex => {
                self.leave(field, "approving calls is up to the client")
            }
            "headershelper" => self.leave(field, "no command is run for headers; set them under `headers`"),
            "sandboxenabled" => self.leave(field, "the server runs without a sandbox here"),
            "dev" | "required" | "settings" | "watchpaths" | "oauthresource" | "authprovidertype" => {
                self.leave(field, "there is no equivalent");
            }
            "name" | "description" | "source" | "gallery" | "version" | "icon" => {}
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
        let has = |key| self.fields.iter().any(|field| field.key == key);
        if self.dialect == Dialect::Zed && !has("command") && !has("url") {
            self.notes.clear();
            return Node::Flawed("belongs to a Zed extension, so only Zed can start it");
        }
        if let Some(project) = self.project.and_then(Path::to_str).filter(|_| has("command") && !has("cwd")) {
            self.fields.push(Field::new("cwd", Node::text(project)));
        }
        if !self.filter.is_empty() {
            let own = self.remove("tools");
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

    fn authorize(&mut self, field: &Field, value: Node) {
        self.merge(field, "headers", Node::Map(vec![Field::new("Authorization", value)]));
    }

    fn oauth(&mut self, field: &Field, parts: &[Field]) {
        let mut kept = Vec::new();
        for part in parts {
            match (fold(&part.key).as_str(), part.value.strings()) {
                ("enabled", _) => {}
                ("scopes", Some(scopes)) => kept.push(Field::new("scope", Node::text(scopes.join(" ")))),
                ("callbackport", _) => {
                    kept.push(Field::new("redirect_port", part.value.clone()));
                    // The address that was registered for Claude Code has this name in it.
                    kept.push(Field::new("redirect_host", Node::text("localhost")));
                }
                (folded, _) => match ours(folded, OAUTH_KEYS) {
                    Some(key) => kept.push(Field { key: key.into(), ..part.clone() }),
                    None => self.note(field, format!("`{}` is left out: there is no equivalent", part.key)),
                },
            }
        }
        if !kept.is_empty() {
            self.merge(field, "oauth", Node::Map(kept));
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

    fn note(&mut self, field: &Field, message: impl Into<String>) {
        self.notes.push(Note { key: field.key.clone(), offset: field.offset, message: message.into() });
    }
}

fn ours(folded: &str, keys: &[&'static str]) -> Option<&'static str> {
    keys.iter().copied().find(|key| fold(key) == folded)
}

fn around(before: &str, value: &Node, after: &str) -> Node {
    value.as_str().map_or(Node::Flawed("must be a string"), |text| Node::text([before, text, after].concat()))
}
