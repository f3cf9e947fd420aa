//! Whether two entries are one server, and what that server then is.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::Converted;
use super::filter::Filter;
use crate::config::Config;
use crate::config::document::Node;
use crate::config::files::dotenv::Dotenv;
use crate::config::keys::truth;

/// Our keys that hold a server back or say who the user is, apart from `tools` and those in its identity.
#[rustfmt::skip]
const GUARD_KEYS: &[&str] = &[
    "trust", "pin_tools", "sampling", "elicitation", "oauth", "identity_header", "client_cert", "client_key",
    "ssl_verify", "strict_redirect_headers", "sandbox",
];
const LIMIT_KEYS: &[&str] = &["timeout", "max_call_time"];

/// Whether it is the name or the path of `hermes-mcp`, in any of the spellings that Windows takes.
pub fn names_our_program(word: &str) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default();
    ["hermes-mcp", "hermes-mcp.exe", "hermes-mcp.cmd"].iter().any(|ours| name.eq_ignore_ascii_case(ours))
}

impl Converted {
    /// Equal for entries that reach the same server as the same user, given the variables of `config`. It
    /// holds secrets.
    pub fn identity(&self, config: &Config) -> Value {
        let mut own = Dotenv::default();
        own.extend(self.variables.clone());
        let resolve = |value: &Value| {
            let text = value.as_str().unwrap_or_default().trim().replace(":-}", "}");
            config.source.variables.expand(&text, Some(&own)).text.replace("${env:", "${")
        };
        let field = |key| self.entry.get(key).unwrap_or(&Value::Null);
        let pairs = |key, name: fn(&str) -> String| -> BTreeMap<_, _> {
            field(key)
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, value)| (name(key), resolve(value)))
                .collect()
        };
        if self.entry.contains_key("url") {
            let helper = self.entry.get("headers_helper").map(|script| (script, resolve(field("cwd"))));
            return json!([
                resolve(field("url")).trim_end_matches('/'),
                pairs("headers", str::to_lowercase),
                helper
            ]);
        }
        let args: Vec<_> = field("args").as_array().into_iter().flatten().map(resolve).collect();
        let [command, cwd, env_file] = ["command", "cwd", "env_file"].map(|key| resolve(field(key)));
        json!([command, args, pairs("env", str::to_owned), cwd, env_file])
    }

    pub fn is_disabled(&self) -> bool {
        let flag = |key| truth(Node::from(self.entry.get(key)?.clone()).as_str()?);
        flag("enabled") == Some(false) || flag("disabled") == Some(true)
    }

    /// The entry with its references filled in from the variables of `config`. It holds secrets.
    pub fn resolved(&self, config: &Config) -> Value {
        let mut own = Dotenv::default();
        own.extend(self.variables.clone());
        let mut server = self.clone();
        server.each_template(&|text| config.source.variables.expand(text, Some(&own)).text);
        Value::Object(server.entry)
    }

    /// Replaces each string in which `${…}` is a reference of ours. In a script it is the shell's.
    pub fn each_template(&mut self, change: &impl Fn(&str) -> String) {
        let values = self.entry.iter_mut().filter(|(key, _)| *key != "headers_helper");
        values.for_each(|(_, value)| each_string(value, change));
    }

    /// The names or globs of the only tools that it offers, if it has such a list, and of those that it hides.
    pub fn tool_filter(&self) -> (Option<Vec<String>>, Vec<String>) {
        let filter = self.filter();
        (filter.include, filter.exclude)
    }

    /// The guards that it sets, and that `other` lacks or sets otherwise.
    pub fn guards_unmet_by(&self, other: &Self, config: &Config) -> Vec<&'static str> {
        self.unmet(GUARD_KEYS, other, config)
    }

    /// The same for its limits on a call.
    pub fn limits_unmet_by(&self, other: &Self, config: &Config) -> Vec<&'static str> {
        self.unmet(LIMIT_KEYS, other, config)
    }

    fn unmet(&self, keys: &[&'static str], other: &Self, config: &Config) -> Vec<&'static str> {
        fn is_met(own: &Value, other: &Value) -> bool {
            match own {
                Value::Object(fields) => fields.iter().all(|(key, value)| is_met(value, &other[key])),
                _ => own.is_null() || own == other,
            }
        }
        let (own, other) = (self.resolved(config), other.resolved(config));
        // In a sandbox, a key that only the other has is a further grant.
        let is_wider = |key: &str| key == "sandbox" && own[key].is_object() && own[key] != other[key];
        keys.iter().copied().filter(|key| !is_met(&own[key], &other[key]) || is_wider(key)).collect()
    }

    /// Whether it may hide a tool that `other` offers.
    pub fn hides_more_than(&self, other: &Self) -> bool {
        !other.filter().is_within(&self.filter())
    }

    /// Takes in another client's entry for the same server. Only what both turn off stays off; otherwise this
    /// one's keys win.
    pub fn absorb(&mut self, other: &Self) {
        let (is_off, is_other_off) = (self.is_disabled(), other.is_disabled());
        let filter = match (is_off, is_other_off) {
            (true, false) => other.filter(),
            (false, true) => self.filter(),
            _ => self.filter().union(other.filter()),
        };
        let is_own = |key: &str| matches!(key, "env" | "headers" | "tools" | "enabled" | "disabled");
        for (key, value) in other.entry.iter().filter(|(key, _)| !is_own(key)) {
            self.entry.entry(key).or_insert_with(|| value.clone());
        }
        if !is_other_off {
            self.entry.retain(|key, _| !matches!(key.as_str(), "enabled" | "disabled"));
        }
        match filter {
            Filter { include: Some(names), .. } => {
                self.entry.insert("tools".into(), json!({"include": names}))
            }
            Filter { exclude, .. } if exclude.is_empty() => self.entry.shift_remove("tools"),
            Filter { exclude, .. } => self.entry.insert("tools".into(), json!({"exclude": exclude})),
        };
    }

    fn filter(&self) -> Filter {
        self.entry.get("tools").map(|tools| Filter::of(&tools.clone().into())).unwrap_or_default()
    }

    /// Whether it starts a gateway for a config, even through a shell. `run -- COMMAND` serves no config.
    pub fn is_gateway(&self) -> bool {
        let words = self.words();
        let own = std::env::current_exe().ok();
        let is_ours = |word: &&str| {
            names_our_program(word) || *word == "${hermesMcp}" || Some(Path::new(word)) == own.as_deref()
        };
        let whole = words.iter().copied().skip_while(|word| !is_ours(word)).collect::<Vec<_>>();
        let split = words.iter().flat_map(|word| word.split_whitespace()).skip_while(|word| !is_ours(word));
        [whole, split.collect()].iter().any(|rest| {
            rest.iter().any(|word| matches!(*word, "run" | "serve"))
                && !rest.iter().any(|word| matches!(*word, "--" | "--wrapped") || word.contains("://"))
        })
    }

    /// Whether we would expand text that its client passes on as it is.
    pub fn has_literal_reference(&self) -> bool {
        self.notes.iter().any(|note| note.ends_with(super::references::LITERAL_REFERENCE))
    }

    /// The command and its arguments.
    pub fn words(&self) -> Vec<&str> {
        let args = self.entry.get("args").and_then(Value::as_array).into_iter().flatten();
        self.entry.get("command").into_iter().chain(args).filter_map(Value::as_str).collect()
    }
}

/// Replaces each string in `value`, at any depth.
pub fn each_string(value: &mut Value, change: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| each_string(field, change)),
        _ => {}
    }
}
